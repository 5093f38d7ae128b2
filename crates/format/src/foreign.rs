//! Another tool's YAML, read as kubectl reads it. Each value keeps its line, so that an import can say where it gave up.

use std::path::Path;
use std::time::Duration;

use kubetrial_model::{Json, Location, did_you_mean, shortened};
use serde_json::Value;

use crate::LoadError;
use crate::decode::Result;
use crate::yaml::{self, Dialect, Node, TextFile};

/// A value in a file. Clones share their content.
#[derive(Clone, Debug)]
pub struct Yaml(Node);

impl Yaml {
    /// The documents that are not empty.
    pub fn read(path: &Path) -> Result<Vec<Self>> {
        Self::parse(&TextFile::read(path)?, path)
    }

    pub fn parse(content: &TextFile, path: &Path) -> Result<Vec<Self>> {
        let documents = yaml::parse(content, path, Dialect::Manifest)?;
        Ok(documents.into_iter().filter(|document| !document.is_empty()).map(Self).collect())
    }

    pub fn at(&self) -> Location {
        self.0.at()
    }

    pub fn error(&self, message: impl Into<String>) -> LoadError {
        self.0.error(message)
    }

    pub fn json(&self) -> Value {
        self.0.to_json()
    }

    pub fn is_map(&self) -> bool {
        self.0.is_map()
    }

    pub fn is_list(&self) -> bool {
        self.0.is_list()
    }

    /// Null, `[]` or `{}`.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A map's keys as kubectl sends them, each with its own place and its value.
    pub fn entries(&self) -> impl Iterator<Item = (String, Location, Self)> {
        self.0.entries().iter().map(|entry| (entry.json_key().into_owned(), entry.key.at(), Self(entry.value.clone())))
    }

    /// The value of a key, unless it is null.
    pub fn get(&self, key: &str) -> Option<Self> {
        self.0.get(key).cloned().map(Self)
    }

    pub fn required(&self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.error(format!("`{key}` is missing")))
    }

    /// Fails unless it is a map of these keys alone. `known` is separated by spaces.
    pub fn only(&self, known: &str) -> Result<&Self> {
        if !self.is_map() {
            return Err(self.0.expected("a map"));
        }
        match self.0.entries().iter().find(|entry| !known.split(' ').any(|key| key == entry.name())) {
            None => Ok(self),
            Some(entry) => {
                let (name, hint) = (shortened(entry.name()), did_you_mean(entry.name(), known.split(' ')));
                Err(entry.key.error(format!("unknown key `{name}`{hint}")))
            }
        }
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        if self.is_list() { self.0.list(|item| Ok(Self(item.clone()))) } else { Err(self.0.expected("a list")) }
    }

    /// The items of a key's list; none if it is not set.
    pub fn list(&self, key: &str) -> Result<Vec<Self>> {
        self.get(key).map_or(Ok(Vec::new()), |list| list.items())
    }

    /// Any scalar, as it was typed.
    pub fn text(&self) -> Result<String> {
        self.0.text()
    }

    /// A key's text, unless it is empty, which Go takes for not set.
    pub fn text_of(&self, key: &str) -> Result<Option<String>> {
        Ok(self.0.get(key).map(Node::text).transpose()?.filter(|text| !text.is_empty()))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.0.get(key).map(Node::flag).transpose()
    }

    /// A bare number counts seconds.
    pub fn duration(&self, key: &str) -> Result<Option<Duration>> {
        self.0.get(key).map(Node::duration).transpose()
    }
}

/// Whether it is a `TestAssert` that checks nothing itself. kuttl keeps a step's time limit so, among its expected objects.
pub fn is_kuttl_setting(document: &Value) -> bool {
    let is_a_setting =
        |key: &String| ["apiVersion", "kind", "metadata", "timeout", "collectors"].contains(&key.as_str());
    (document.group(), document.kind()) == ("kuttl.dev", "TestAssert")
        && document.as_object().is_some_and(|keys| keys.keys().all(is_a_setting))
}
