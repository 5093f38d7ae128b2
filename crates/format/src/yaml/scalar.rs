//! What an unquoted word means to kubectl, whose parser follows YAML 1.1.

use serde_json::Number;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scalar {
    Null,
    Bool(bool),
    Number(Number),
    Text,
}

impl Scalar {
    /// `None` for infinity and not-a-number, which JSON cannot hold.
    pub fn of_plain(text: &str) -> Option<Self> {
        if !matches!(text.as_bytes().first(), Some(b'0'..=b'9' | b'+' | b'-' | b'.')) {
            return Some(match text {
                "" | "~" | "null" | "Null" | "NULL" => Self::Null,
                "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Self::Bool(true),
                "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
                    Self::Bool(false)
                }
                _ => Self::Text,
            });
        }
        if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN") {
            return None;
        }
        let digits = text.replace('_', "");
        Some(integer(&digits).or_else(|| float(&digits)).map_or(Self::Text, Self::Number))
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn integer(text: &str) -> Option<Number> {
    let body = unsigned(text);
    let (radix, digits) = match body.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &body[2..]),
        [b'0', b'o' | b'O', ..] => (8, &body[2..]),
        [b'0', b'b' | b'B', ..] => (2, &body[2..]),
        [b'0', _, ..] => (8, &body[1..]),
        _ => (10, body),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let size = i128::from_str_radix(digits, radix).ok()?;
    Number::from_i128(if text.starts_with('-') { -size } else { size })
}

fn float(text: &str) -> Option<Number> {
    // Rust would also take `inf` and `nan`.
    unsigned(text).starts_with(|c: char| c.is_ascii_digit() || c == '.').then(|| number(text.parse().ok()?))?
}

/// A whole float is an integer once kubectl has written it as JSON.
pub(crate) fn number(float: f64) -> Option<Number> {
    let whole = float.fract() == 0.0 && float.abs() < i64::MAX as f64;
    if whole { Some((float as i64).into()) } else { Number::from_f64(float) }
}
