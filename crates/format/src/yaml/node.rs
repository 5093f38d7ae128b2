//! A YAML value with its location and its spelling, so that errors name a line and `1.30` can still be a version.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use kubetrial_model::{Located, Location};
use serde_json::Value;

use super::Scalar;
use super::items::Items;
use crate::LoadError;

/// A YAML value. Clones share their content, so that aliases and overlays cost little.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub file: Rc<PathBuf>,
    pub line: u32,
    pub column: u32,
    /// How many values it holds with every alias expanded.
    pub weight: usize,
    pub depth: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// `text` is as it was typed, so that `1.30` and `no` can still be a version and a name.
    Scalar {
        text: Rc<str>,
        value: Scalar,
        plain: bool,
    },
    List(Items),
    Map(Rc<[Entry]>),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    /// A scalar.
    pub key: Node,
    pub value: Node,
}

impl Entry {
    /// The key as it was typed.
    pub fn name(&self) -> &str {
        self.key.scalar_text().unwrap_or_default()
    }

    /// The key as kubectl sends it: `on` is `true`.
    pub fn json_key(&self) -> Cow<'_, str> {
        match &self.key.kind {
            Kind::Scalar { value: Scalar::Bool(flag), .. } => flag.to_string().into(),
            Kind::Scalar { value: Scalar::Number(number), .. } => number.to_string().into(),
            _ => self.name().into(),
        }
    }
}

impl Node {
    pub fn new(kind: Kind, file: &Rc<PathBuf>, line: u32, column: u32) -> Self {
        /// About the memory that one value takes.
        const BYTES_PER_VALUE: usize = 64;
        let (weight, depth) = match &kind {
            Kind::Scalar { text, .. } => (1 + text.len() / BYTES_PER_VALUE, 0),
            Kind::List(items) => {
                let (weight, depth) = items.weight_and_depth();
                (weight + 1, depth + 1)
            }
            Kind::Map(entries) => entries.iter().fold((1, 1), |(weight, depth), Entry { key, value }| {
                (weight + key.weight + value.weight, depth.max(value.depth + 1))
            }),
        };
        Self { kind, file: file.clone(), line, column, weight, depth }
    }

    /// Another value at this place.
    pub fn with(&self, kind: Kind) -> Self {
        Self::new(kind, &self.file, self.line, self.column)
    }

    pub fn with_text(&self, text: &str) -> Self {
        self.with(Kind::Scalar { text: text.into(), value: Scalar::Text, plain: false })
    }

    pub fn with_entries(&self, entries: impl IntoIterator<Item = Entry>) -> Self {
        self.with(Kind::Map(entries.into_iter().collect()))
    }

    pub fn without(&self, keys: &[&str]) -> Self {
        self.with_entries(self.entries().iter().filter(|entry| !keys.contains(&entry.name())).cloned())
    }

    pub fn at(&self) -> Location {
        Location { file: PathBuf::clone(&self.file), line: self.line, column: self.column }
    }

    pub fn locate<T>(&self, value: T) -> Located<T> {
        Located { value, at: self.at() }
    }

    pub fn error(&self, message: impl Into<String>) -> LoadError {
        LoadError { at: self.at(), message: message.into() }
    }

    /// The folder of its file.
    pub fn dir(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new("/"))
    }

    pub fn scalar(&self) -> Option<&Scalar> {
        match &self.kind {
            Kind::Scalar { value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn scalar_text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.scalar(), Some(Scalar::Null))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    /// Null, `[]` or `{}`.
    pub fn is_empty(&self) -> bool {
        match &self.kind {
            Kind::Scalar { .. } => self.is_null(),
            Kind::List(items) => items.each().next().is_none(),
            Kind::Map(entries) => entries.is_empty(),
        }
    }

    /// None, unless it is a map.
    pub fn entries(&self) -> &[Entry] {
        match &self.kind {
            Kind::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.name() == key)
    }

    /// The value of a key, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    /// A list's items. Any other value stands for a list of one, and null for a list of none.
    pub fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// `value`, with all of its parts at this place.
    pub fn with_json(&self, value: &Value) -> Self {
        let scalar = |typed| Kind::Scalar { text: value.to_string().into(), value: typed, plain: false };
        let entry = |(key, value): (&String, _)| Entry { key: self.with_text(key), value: self.with_json(value) };
        self.with(match value {
            Value::Null => scalar(Scalar::Null),
            Value::Bool(flag) => scalar(Scalar::Bool(*flag)),
            Value::Number(number) => scalar(Scalar::Number(number.clone())),
            Value::String(text) => return self.with_text(text),
            Value::Array(items) => Kind::List(items.iter().map(|item| self.with_json(item)).collect()),
            Value::Object(map) => Kind::Map(map.iter().map(entry).collect()),
        })
    }

    pub fn to_json(&self) -> Value {
        match &self.kind {
            Kind::Scalar { text, value, .. } => match value {
                Scalar::Null => Value::Null,
                Scalar::Bool(flag) => Value::Bool(*flag),
                Scalar::Number(number) => Value::Number(number.clone()),
                Scalar::Text => Value::String(text.to_string()),
            },
            Kind::List(items) => items.each().map(|item| item.to_json()).collect(),
            Kind::Map(entries) => Value::Object(
                entries.iter().map(|entry| (entry.json_key().into_owned(), entry.value.to_json())).collect(),
            ),
        }
    }
}
