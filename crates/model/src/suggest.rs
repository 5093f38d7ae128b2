//! Hints for misspelt names, and lists cut to size, so that every crate's errors offer them in the same words.

/// `; did you mean "x"?` for the candidate nearest to `word`, or nothing when none is near.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    if word.len() > 256 {
        return String::new();
    }
    let word = word.to_lowercase();
    let allowed = (word.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() <= 256)
        .map(|candidate| {
            let lower = candidate.to_lowercase();
            let extends = word.len().min(lower.len()) >= 4 && (lower.starts_with(&word) || word.starts_with(&lower));
            let distance = strsim::damerau_levenshtein(&word, &lower);
            let starts_otherwise = word.chars().next() != lower.chars().next();
            (if extends { distance.min(allowed) } else { distance }, distance, starts_otherwise, candidate)
        })
        .filter(|(score, ..)| *score <= allowed)
        .min()
        .map_or_else(String::new, |(.., nearest)| format!("; did you mean `{nearest}`?"))
}

/// The first few of `words`, for a message.
pub fn listed<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 20;
    let mut words: Vec<_> = words.into_iter().take(SHOWN + 1).collect();
    if let Some(beyond) = words.get_mut(SHOWN) {
        *beyond = "…";
    }
    words.join(", ")
}

/// `text`, cut to a length that suits a message.
pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
