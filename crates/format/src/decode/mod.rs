//! From YAML to the model, refusing whatever would check less than its author thinks.

mod access;
mod action;
mod expect;
pub(crate) mod nodes;
mod pattern;
mod placement;
mod program;
mod scenario;
mod source;
mod suite;
mod upgrade;
mod values;

pub(crate) use nodes::NodeFiles;
pub(crate) use scenario::{Context, scenario};
pub(crate) use source::{decode_exclusions, source_kind};
pub(crate) use suite::suite;

use kubetrial_model::{did_you_mean, listed, shortened};

use crate::LoadError;
use crate::grammar::Shape;
use crate::yaml::{Entry, Node};

pub(crate) type Result<T> = std::result::Result<T, LoadError>;

/// A map that has only the keys of its shape.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a> {
    node: &'a Node,
    shape: &'static Shape,
}

impl Node {
    pub(crate) fn fields(&self, shape: &'static Shape) -> Result<Fields<'_>> {
        let known = || shape.keys.iter().map(|key| key.name);
        if !self.is_map() {
            let message =
                format!("{} is a map, not {}\nIts keys are: {}", shape.name, self.described(), listed(known()));
            return Err(self.error(message));
        }
        // Editors find the schema of a JSON file by `$schema`.
        let unknown = |entry: &&Entry| entry.name() != "$schema" && !known().any(|name| name == entry.name());
        if let Some(entry) = self.entries().iter().find(unknown) {
            let name = shortened(entry.name());
            let hint = match did_you_mean(&name, known()) {
                hint if !hint.is_empty() || !entry.value.is_null() => hint,
                _ => "; inside { }, a string with a comma needs quotes".to_owned(),
            };
            let message = format!("unknown key `{name}` in {}{hint}\nIts keys are: {}", shape.name, listed(known()));
            return Err(entry.key.error(message));
        }
        Ok(Fields { node: self, shape })
    }
}

impl<'a> Fields<'a> {
    /// For a key that may as well be null as missing.
    pub fn optional<T>(self, key: &str, decode: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
        self.entry(key).map(|entry| &entry.value).filter(|value| !value.is_null()).map(decode).transpose()
    }

    pub fn or_default<T: Default>(self, key: &str, decode: impl FnOnce(&'a Node) -> Result<T>) -> Result<T> {
        self.optional(key, decode).map(Option::unwrap_or_default)
    }

    /// For a key that must have a value if it is written: one left blank would silently check nothing.
    pub fn written<T>(self, key: &str, decode: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
        match self.entry(key) {
            Some(entry) if entry.value.is_null() => Err(self.empty(key)),
            entry => entry.map(|entry| decode(&entry.value)).transpose(),
        }
    }

    /// Like [`Self::written`], and `[]` and `{}` are refused too.
    pub fn filled<T>(self, key: &str, decode: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
        self.written(key, |value| if value.is_empty() { Err(self.empty(key)) } else { decode(value) })
    }

    pub fn filled_list<T>(self, key: &str, decode: impl FnMut(&'a Node) -> Result<T>) -> Result<Vec<T>> {
        self.filled(key, |list| list.list(decode)).map(Option::unwrap_or_default)
    }

    pub fn required<T>(self, key: &str, decode: impl FnOnce(&'a Node) -> Result<T>) -> Result<T> {
        self.filled(key, decode)?.ok_or_else(|| self.node.error(format!("{} needs `{key}`", self.shape.name)))
    }

    pub fn has(self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    /// The place of a key, or of the map if it lacks it.
    pub fn place(self, key: &str) -> &'a Node {
        self.entry(key).map_or(self.node, |entry| &entry.key)
    }

    pub fn error(self, key: &str, message: impl Into<String>) -> LoadError {
        self.place(key).error(message)
    }

    /// The one of `keys` that it has.
    pub fn one_of(self, keys: &[&'static str]) -> Result<&'static str> {
        let mut present = keys.iter().copied().filter(|key| self.has(key));
        match (present.next(), present.next()) {
            (Some(only), None) => Ok(only),
            (Some(first), Some(second)) => {
                Err(self.error(second, format!("{} cannot have both `{first}` and `{second}`", self.shape.name)))
            }
            _ => Err(self.node.error(format!("{} needs one of: {}", self.shape.name, keys.join(", ")))),
        }
    }

    /// Refuses these keys, which mean nothing here.
    pub fn forbid(self, keys: &[&str], why: &str) -> Result<()> {
        keys.iter().find(|key| self.has(key)).map_or(Ok(()), |key| Err(self.error(key, format!("`{key}` {why}"))))
    }

    fn entry(self, key: &str) -> Option<&'a Entry> {
        self.node.entry(key)
    }

    fn empty(self, key: &str) -> LoadError {
        self.error(key, format!("`{key}` is empty: fill it in, or remove it"))
    }
}
