//! Says where a step's objects come from: the test's own file where that will do, and otherwise in place or in a copy.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};

use super::literal;
use crate::documents::{Documents, Origin};
use crate::{File, Result, folders, layout};

/// Objects of more lines than this would drown the steps.
const MOST_LINES_IN_PLACE: usize = 16;

pub struct Sources {
    /// The scenario's path without its ending, which is also the folder of its copies.
    stem: PathBuf,
    copies: Vec<File>,
    taken: HashSet<String>,
}

impl Sources {
    pub fn new(stem: &Path) -> Self {
        // A file of that name would make the folder a suite.
        Self { stem: stem.to_owned(), copies: Vec::new(), taken: ["kubetrial".to_owned()].into() }
    }

    pub fn dir(&self) -> &Path {
        self.stem.parent().unwrap_or(&self.stem)
    }

    pub fn path(&self, path: &Path) -> String {
        folders::relative(path, self.dir())
    }

    pub fn into_copies(self) -> Vec<File> {
        self.copies
    }

    /// A source.
    pub fn manifests(&mut self, files: &[Documents]) -> Value {
        let parts = files.iter().flat_map(|file| match &file.origin {
            Origin::File(path) => vec![json!({"file": self.path(path)})],
            _ => self.rewritten(file, file.objects.iter().map(|manifest| manifest.object.clone()).collect()),
        });
        parts.exactly_one().unwrap_or_else(Iterator::collect)
    }

    /// Items of `objects` or `absent`.
    pub fn partials(&mut self, files: &[Documents]) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        for file in files {
            file.objects.iter().try_for_each(literal::check)?;
            items.extend(match &file.origin {
                Origin::File(path) if file.objects.iter().any(|partial| literal::is_needed(&partial.object, &[])) => {
                    vec![json!({"file": self.path(path), "literally": true})]
                }
                Origin::File(path) => vec![json!({"file": self.path(path)})],
                _ => self.rewritten(file, file.objects.iter().map(literal::pattern).collect::<Result<_>>()?),
            });
        }
        Ok(items)
    }

    fn rewritten(&mut self, file: &Documents, objects: Vec<Value>) -> Vec<Value> {
        let text = objects.iter().map(layout::document).join("---\n");
        let Origin::Copy(original) = &file.origin else { return objects };
        if text.lines().count() <= MOST_LINES_IN_PLACE {
            return objects;
        }
        let path =
            self.copies.iter().find(|copy| copy.text == text).map(|copy| copy.path.clone()).unwrap_or_else(|| {
                let name =
                    folders::file_name(&original.file_stem().unwrap_or_default().to_string_lossy()).replace('.', "-");
                let path = self.stem.join(folders::free_name(&name, &mut self.taken) + ".yaml");
                self.copies.push(File { path: path.clone(), text });
                path
            });
        vec![json!({"template": self.path(&path)})]
    }
}
