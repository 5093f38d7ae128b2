//! The objects of one file, and whether a scenario can still point at that file.

use std::path::{Component, Path, PathBuf};

use kubetrial_format::foreign::Yaml;
use kubetrial_format::{LoadError, not_found};
use kubetrial_model::{Json, Location, Manifest};
use serde_json::Value;

use crate::Result;

#[derive(Clone)]
pub struct Documents {
    pub objects: Vec<Manifest>,
    pub origin: Origin,
}

#[derive(Clone, PartialEq)]
pub enum Origin {
    /// They are all of this file, as it has them.
    File(PathBuf),
    /// They are some of this file, or were changed.
    Copy(PathBuf),
    Inline,
}

impl Documents {
    pub fn inline(object: Value, at: Location) -> Self {
        Self { objects: vec![Manifest::new(object, at)], origin: Origin::Inline }
    }

    /// Other objects in place of these.
    pub fn with(&self, objects: Vec<Manifest>) -> Self {
        let origin = match &self.origin {
            Origin::File(path) if objects != self.objects => Origin::Copy(path.clone()),
            origin => origin.clone(),
        };
        Self { objects, origin }
    }

    pub fn edit(&mut self, mut edit: impl FnMut(&mut Manifest)) {
        let mut objects = self.objects.clone();
        objects.iter_mut().for_each(&mut edit);
        *self = self.with(objects);
    }
}

pub fn objects_of(files: &[Documents]) -> impl Iterator<Item = &Value> + Clone {
    files.iter().flat_map(|file| &file.objects).map(|manifest| &manifest.object)
}

/// Documents as they are written, with each list taken apart.
pub struct Written {
    pub documents: Vec<Yaml>,
    pub origin: Origin,
}

impl Written {
    pub fn new(documents: Vec<Yaml>, origin: Origin) -> Result<Self> {
        let mut items = Vec::new();
        for document in documents {
            match document.get("items").filter(Yaml::is_list) {
                Some(list) if document.json().kind().ends_with("List") => items.extend(list.items()?),
                _ => items.push(document),
            }
        }
        Ok(Self { documents: items, origin })
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::new(Yaml::read(path)?, Origin::File(path.to_owned()))
    }

    pub fn as_it_is(&self) -> Documents {
        let objects = self.documents.iter().map(|document| Manifest::new(document.json(), document.at()));
        Documents { objects: objects.collect(), origin: self.origin.clone() }
    }
}

/// A path that a test names, which need not exist.
pub fn join(dir: &Path, path: &str) -> PathBuf {
    let mut joined = PathBuf::new();
    for component in dir.join(path).components() {
        // As Go joins paths: by their text alone.
        if component == Component::ParentDir {
            joined.pop();
        } else {
            joined.push(component);
        }
    }
    joined
}

/// The same for one that must be on this machine.
pub fn existing(dir: &Path, path: &str, named_by: &Yaml) -> Result<PathBuf> {
    if path.contains("://") {
        return Err(named_by.error("a file must be on this machine: save it beside the test"));
    }
    let path = join(dir, path);
    if path.exists() { Ok(path) } else { Err(named_by.error(not_found(&path))) }
}

/// What a folder holds, in name order.
pub fn children(dir: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |error| LoadError::in_file(dir, format!("cannot read {}: {error}", dir.display()));
    let entries = dir.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut children: Vec<PathBuf> = entries.map_err(unreadable)?;
    children.sort();
    Ok(children)
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
