//! Finds the input values that a field error repeats, as in `Invalid value: "x": must be shorter`.

use std::ops::Range;

const BEFORE_A_VALUE: [&str; 5] =
    ["Invalid value: ", "Unsupported value: ", "Duplicate value: ", "Not found: ", "Too many: "];
const BEFORE_NO_VALUE: [&str; 4] = ["Required value", "Forbidden", "Too long", "Internal error"];

/// The bytes of `text` that only repeat the input. A webhook may join many field errors into one text.
pub fn ranges(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for label in BEFORE_A_VALUE {
        for (at, _) in text.match_indices(label) {
            let start = at + label.len();
            let Some(length) = value_length(&text[start..]) else { continue };
            ranges.push(start..start + length);
            // A failed `format` quotes the value a second time.
            let value = &text[start..start + length];
            let again = format!(": {value}");
            if value.starts_with('"') && text[start + length..].contains(" in body ") && text.ends_with(&again) {
                ranges.push(text.len() - length..text.len());
            }
        }
    }
    ranges
}

/// What follows a field error's label and value; empty if nothing does.
pub fn after_value(message: &str) -> &str {
    let after_label = |label: &&str| message.strip_prefix(*label);
    if let Some(rest) = BEFORE_A_VALUE.iter().find_map(after_label) {
        let rest = &rest[value_length(rest).unwrap_or(0)..];
        return rest.strip_prefix(": ").unwrap_or(rest);
    }
    match BEFORE_NO_VALUE.iter().find_map(after_label) {
        Some("") => "",
        Some(rest) => rest.strip_prefix(": ").unwrap_or(message),
        None => message,
    }
}

/// The length of the value that `text` starts with: JSON, or up to Kubernetes 1.33 Go syntax such as
/// `map[string]interface {}{"a":1}`. An error may also leave its value out and go straight to its words.
fn value_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut depth, mut quoted, mut end) = (0_usize, false, 0);
    while let Some(&byte) = bytes.get(end) {
        match byte {
            b'\\' if quoted => end += 1,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            b':' | b',' | b']' | b';' | b'\n' => break,
            b' ' if !text[..end].ends_with("interface") => return None,
            _ => {}
        }
        end += 1;
    }
    let value = text.get(..end)?;
    let is_value = value.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit())
        || value.ends_with(['}', ']', ')'])
        || matches!(value, "true" | "false" | "null");
    is_value.then_some(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_ends_where_the_validators_words_begin() {
        for value in [
            r#""a: b""#,
            r#""say \"é\": \\""#,
            "-1.5",
            "null",
            r#"{"a":"}: ","b":[1]}"#,
            r#"core.Toleration{Key:"a", Value:"b: c", TolerationSeconds:(*int64)(nil)}"#,
            r#"map[string]interface {}{"name":"a"}"#,
            "[]string(nil)",
        ] {
            let message = format!("Invalid value: {value}: not so: really");
            assert_eq!(after_value(&message), "not so: really");
            assert_eq!(ranges(&message).into_iter().map(|range| &message[range]).collect::<Vec<_>>(), [value]);
        }
    }

    #[test]
    fn words_are_not_taken_for_a_value() {
        for (message, words) in [
            ("Invalid value: size is too big: really", "size is too big: really"),
            ("Invalid value: immutable", "immutable"),
            ("Required value", ""),
            ("Forbidden: not here", "not here"),
            ("Forbidden fruit", "Forbidden fruit"),
            ("Invalid value: \"cut short\\", "\"cut short\\"),
        ] {
            assert_eq!((after_value(message), ranges(message)), (words, vec![]));
        }
    }
}
