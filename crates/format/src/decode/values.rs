//! Decodes strings, numbers, durations and lists, so that every key reads them, and reports a wrong one, alike.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use kubetrial_model::{ObjectRef, did_you_mean, shortened};

use super::Result;
use crate::LoadError;
use crate::load::resolve_path;
use crate::yaml::{Kind, Node, Scalar};

impl Node {
    pub(crate) fn described(&self) -> String {
        match &self.kind {
            Kind::Scalar { value: Scalar::Null, .. } => "nothing".to_owned(),
            Kind::Scalar { text, .. } => format!("{:?}", shortened(text)),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "a map".to_owned(),
        }
    }

    pub(crate) fn expected(&self, what: &str) -> LoadError {
        self.error(format!("expected {what}, and found {}", self.described()))
    }

    /// Any scalar, as it was typed.
    pub(crate) fn text(&self) -> Result<String> {
        match self.scalar_text() {
            Some(text) if !self.is_null() => Ok(text.to_owned()),
            _ if self.is_map() => {
                Err(self.error("expected a string, and found a map; a string with \": \" needs quotes"))
            }
            _ => Err(self.expected("a string")),
        }
    }

    /// A string that is not blank.
    pub(crate) fn name(&self) -> Result<String> {
        self.text()
            .and_then(|text| if text.trim().is_empty() { Err(self.error("this text is empty")) } else { Ok(text) })
    }

    pub(crate) fn list<'a, T>(&'a self, decode: impl FnMut(&'a Node) -> Result<T>) -> Result<Vec<T>> {
        self.items().iter().map(decode).collect()
    }

    pub(crate) fn texts(&self) -> Result<Vec<String>> {
        self.list(Self::text)
    }

    pub(crate) fn names(&self) -> Result<Vec<String>> {
        self.list(Self::name)
    }

    pub(crate) fn dictionary<T>(&self, decode: impl Fn(&Node) -> Result<T>) -> Result<BTreeMap<String, T>> {
        if !self.is_map() {
            return Err(self.expected("a map"));
        }
        self.entries().iter().map(|entry| Ok((entry.name().to_owned(), decode(&entry.value)?))).collect()
    }

    /// A key with no value has the empty string, as a label does in kubectl.
    pub(crate) fn text_map(&self) -> Result<BTreeMap<String, String>> {
        self.dictionary(|value| if value.is_null() { Ok(String::new()) } else { value.text() })
    }

    /// A boolean, quoted or not.
    pub(crate) fn as_flag(&self) -> Option<bool> {
        match (self.scalar()?, self.scalar_text()?) {
            (Scalar::Bool(flag), _) => Some(*flag),
            (_, text) => text.to_ascii_lowercase().parse().ok(),
        }
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        self.as_flag().ok_or_else(|| self.expected("true or false"))
    }

    pub(crate) fn count(&self) -> Result<usize> {
        let count = match self.scalar() {
            Some(Scalar::Number(number)) => number.as_u64().and_then(|count| count.try_into().ok()),
            _ => self.scalar_text().and_then(|text| text.trim().parse().ok()),
        };
        count.ok_or_else(|| self.expected("a whole number, 0 or more"))
    }

    /// A bare number counts seconds.
    pub(crate) fn duration(&self) -> Result<Duration> {
        let text = self.scalar_text().unwrap_or_default().trim().to_lowercase();
        let seconds = match self.scalar() {
            Some(Scalar::Number(number)) => number.as_f64(),
            _ => text.parse().ok(),
        };
        match seconds {
            Some(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            None => humantime::parse_duration(&text).ok(),
        }
        .ok_or_else(|| self.expected("a duration such as 500ms, 30s or 1m30s"))
    }

    /// The value that stands at the same index in `values` as this word does in `words`.
    pub(crate) fn word<T: Copy, const N: usize>(&self, words: [&str; N], values: [T; N]) -> Result<T> {
        let text = self.text()?;
        let folded = |text: &str| text.replace([' ', '-', '_'], "");
        match words.iter().position(|word| folded(word).eq_ignore_ascii_case(&folded(&text))) {
            Some(index) => Ok(values[index]),
            None => Err(self.error(format!(
                "{} is not one of {}{}",
                self.described(),
                words.join(", "),
                did_you_mean(&text, words)
            ))),
        }
    }

    pub(crate) fn reference(&self) -> Result<ObjectRef> {
        match self.scalar_text().and_then(|text| text.split_once('/')).map(|(kind, name)| (kind.trim(), name.trim())) {
            Some((kind, name)) if !kind.is_empty() && !name.is_empty() && !name.contains('/') => {
                Ok(ObjectRef { kind: kind.to_owned(), name: name.to_owned() })
            }
            _ => Err(self.expected("Kind/name, such as Deployment/web")),
        }
    }

    /// Relative to the file that names it.
    pub(crate) fn path(&self) -> Result<PathBuf> {
        Ok(resolve_path(self.dir(), &self.name()?))
    }

    /// A program and its arguments.
    pub(crate) fn command(&self) -> Result<Vec<String>> {
        self.items().first().ok_or_else(|| self.expected("a program"))?.name()?;
        self.texts()
    }
}
