//! Checks the syntax of label keys and values, which taints share, so that a bad one is refused before it is sent.

const MAX_NAME: usize = 63;
const MAX_PREFIX: usize = 253;

pub fn is_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_name(name),
        None => is_name(key),
    }
}

pub fn is_value(value: &str) -> bool {
    value.is_empty() || is_name(value)
}

fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME && is_word(name, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// Unlike DNS, Kubernetes limits only the whole, not each part.
fn is_subdomain(prefix: &str) -> bool {
    let lower = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    prefix.len() <= MAX_PREFIX && prefix.split('.').all(|part| is_word(part, lower, "-"))
}

fn is_word(word: &str, letter: fn(char) -> bool, inside: &str) -> bool {
    word.starts_with(letter) && word.ends_with(letter) && word.chars().all(|c| letter(c) || inside.contains(c))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::plain("Pool_1.a-b", true, true)]
    #[case::empty("", false, true)]
    #[case::prefixed("nvidia.com/gpu", true, false)]
    #[case::upper_case_prefix("Nvidia.com/gpu", false, false)]
    #[case::empty_prefix("/gpu", false, false)]
    #[case::two_slashes("a/b/c", false, false)]
    #[case::ends_in_a_dash("pool-", false, false)]
    #[case::accent("zoné", false, false)]
    #[case::template("{{ .Values.x }}", false, false)]
    #[case::longest_name(&"a".repeat(63), true, true)]
    #[case::name_too_long(&"a".repeat(64), false, false)]
    #[case::longest_prefix(&("a".repeat(253) + "/a"), true, false)]
    #[case::prefix_too_long(&("a".repeat(254) + "/a"), false, false)]
    fn syntax(#[case] text: &str, #[case] key: bool, #[case] value: bool) {
        assert_eq!((is_key(text), is_value(text)), (key, value));
    }
}
