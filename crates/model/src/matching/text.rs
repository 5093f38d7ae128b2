//! What a message must contain. A substring is the default, since servers wrap a validator's words in their own.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Field, Pattern, Undecidable};

/// An expected `message`, `because` or warning: a substring, or an operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Text {
    Contains(String),
    Exactly(String),
    Regex(String),
    Not(Box<Text>),
    /// The whole `{$yaml: V}`.
    Yaml(Pattern),
}

impl Text {
    /// Never true only because a `$yaml` cannot be evaluated on `text`.
    pub fn matches(&self, text: &str) -> bool {
        self.evaluate(text) && self.find_undecidable(text, true).is_none()
    }

    /// As [`Pattern::find_undecidable`].
    pub fn find_undecidable(&self, text: &str, result: bool) -> Option<Undecidable> {
        match self {
            Self::Not(inner) => inner.find_undecidable(text, !result),
            Self::Yaml(pattern) => pattern.find_undecidable(Field::default(), &Value::Null, &text.into(), result),
            Self::Contains(_) | Self::Exactly(_) | Self::Regex(_) => None,
        }
    }

    /// Whether it is a `$not`, and so says only what must not be there.
    pub fn is_exclusion(&self) -> bool {
        matches!(self, Self::Not(_))
    }

    fn evaluate(&self, text: &str) -> bool {
        match self {
            Self::Contains(part) => text.contains(part),
            Self::Exactly(whole) => text == whole,
            Self::Regex(source) => super::regex(source).is_ok_and(|regex| regex.is_match(text)),
            Self::Not(inner) => !inner.evaluate(text),
            Self::Yaml(pattern) => pattern.matches(&text.into()),
        }
    }

    /// Whether some part of it is met by what is missing.
    pub fn is_negative(&self) -> bool {
        self.is_exclusion() || matches!(self, Self::Yaml(pattern) if pattern.is_negative())
    }

    /// The bytes of each match, overlapping ones too. All but a substring and a `$regex` match the whole text or nothing.
    pub fn find_all(&self, text: &str) -> Vec<Range<usize>> {
        match self {
            Self::Contains(part) => {
                overlapping(text, |from| text[from..].find(part).map(|at| from + at..from + at + part.len()))
            }
            Self::Regex(source) => super::regex(source)
                .map(|regex| overlapping(text, |from| regex.find_at(text, from).map(|found| found.range())))
                .unwrap_or_default(),
            Self::Exactly(_) | Self::Not(_) | Self::Yaml(_) => {
                self.matches(text).then_some(0..text.len()).into_iter().collect()
            }
        }
    }
}

fn overlapping(text: &str, find_from: impl Fn(usize) -> Option<Range<usize>>) -> Vec<Range<usize>> {
    let next = |last: &Range<usize>| find_from(last.start + text[last.start..].chars().next()?.len_utf8());
    std::iter::successors(find_from(0), next).collect()
}

/// As a scenario would write it.
impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Contains(part) => write!(f, "{part:?}"),
            Self::Exactly(whole) => write!(f, "{{$exactly: {whole:?}}}"),
            Self::Regex(source) => write!(f, "{{$regex: {source:?}}}"),
            Self::Not(inner) => write!(f, "{{$not: {inner}}}"),
            Self::Yaml(pattern) => pattern.fmt(f),
        }
    }
}
