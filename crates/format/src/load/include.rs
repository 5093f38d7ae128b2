//! Puts the content of templates, expected files and files of steps in the place of the keys that name them.
//!
//! It is done before decoding, and on YAML, so that all else sees only what could have been written in place, and
//! every value keeps the line of its own file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kubetrial_model::{COUNT, Operator};

use super::manifests::read_documents;
use super::vars::{VarScope, Vars};
use super::{identity_fault, manifest_files, not_found};
use crate::decode::{Result, decode_exclusions, source_kind};
use crate::foreign::is_kuttl_setting;
use crate::grammar::{EXPECTED_FILE, SOURCE, STEP, Shape, Type};
use crate::yaml::{self, Dialect, Entry, Kind, Node};
use crate::{LoadError, limits};

pub(super) struct Includes<'a> {
    vars: &'a Vars<'a>,
    scope: VarScope,
    /// Each file is read once for all the cases of a scenario.
    read: HashMap<(PathBuf, Dialect), Result<Vec<Node>>>,
    /// The files of steps that are being included, outermost first.
    open: Vec<PathBuf>,
    included_steps: usize,
}

impl<'a> Includes<'a> {
    pub fn new(vars: &'a Vars<'a>, scope: VarScope) -> Self {
        Self { vars, scope, read: HashMap::new(), open: Vec::new(), included_steps: 0 }
    }

    /// `root` is a whole case or suite.
    pub fn resolve(&mut self, root: &Node, shape: &Shape) -> Result<Node> {
        (self.open, self.included_steps) = (Vec::new(), 0);
        self.in_map(root, shape)
    }

    /// What does not fit the grammar is left as it is, for the decoder to refuse.
    fn in_map(&mut self, node: &Node, shape: &Shape) -> Result<Node> {
        if !node.is_map() {
            return Ok(node.clone());
        }
        let entries = node.entries().iter().map(|entry| match shape.keys.iter().find(|key| key.name == entry.name()) {
            Some(key) => Ok(Entry { key: entry.key.clone(), value: self.in_value(&entry.value, &key.takes)? }),
            None => Ok(entry.clone()),
        });
        Ok(node.with_entries(entries.collect::<Result<Vec<_>>>()?))
    }

    fn in_value(&mut self, node: &Node, takes: &Type) -> Result<Node> {
        match takes {
            _ if node.scalar().is_some() => Ok(node.clone()),
            Type::Map(shape) => self.in_map(node, shape),
            Type::Either([Type::Source, ..]) => self.in_value(node, &Type::Source),
            Type::Source if !node.is_list() => self.template(node),
            Type::Source => self.in_list(node, |this, item| Ok(vec![this.in_value(item, takes)?])),
            Type::List(item @ Type::Either([Type::Source, ..])) => {
                self.in_list(node, |this, entry| Ok(vec![this.in_value(entry, item)?]))
            }
            Type::List(Type::PartialObject) => self.in_list(node, Self::expected),
            Type::List(Type::Step) => self.in_list(node, Self::steps),
            _ => Ok(node.clone()),
        }
    }

    fn in_list(&mut self, list: &Node, items_for: impl Fn(&mut Self, &Node) -> Result<Vec<Node>>) -> Result<Node> {
        if list.is_empty() {
            return Ok(list.clone());
        }
        let items = list.items().iter().map(|item| items_for(self, item)).collect::<Result<Vec<_>>>()?;
        Ok(list.with(Kind::List(items.concat().into())))
    }

    fn template(&mut self, source: &Node) -> Result<Node> {
        if source_kind(source) != Some("template") || source.get("metadata").is_some() {
            return Ok(source.clone());
        }
        let fields = source.fields(&SOURCE)?;
        let others: Vec<&str> =
            SOURCE.keys.iter().map(|key| key.name).filter(|key| !["template", "exclude"].contains(key)).collect();
        fields.forbid(&others, "cannot stand beside `template`")?;
        let mut objects = fields.required("template", |paths| self.documents(paths, Dialect::Template))?;
        let values: Vec<_> = objects.iter().map(Node::to_json).collect();
        for (object, value) in objects.iter().zip(&values) {
            identity_fault(value).map_or(Ok(()), |fault| Err(object.error(fault)))?;
        }
        let exclusions = decode_exclusions(fields)?;
        exclusions.validate(values.iter()).map_err(|error| LoadError { at: error.at, message: error.value })?;
        objects.retain(|object| !exclusions.contains(&object.to_json()));
        Ok(source.with(Kind::List(objects.into())))
    }

    /// The partial objects that an item of `objects` or `absent` stands for.
    fn expected(&mut self, item: &Node) -> Result<Vec<Node>> {
        if item.entry("kind").is_some() || item.entry("file").or(item.entry("template")).is_none() {
            return Ok(vec![item.clone()]);
        }
        let fields = item.fields(&EXPECTED_FILE)?;
        let key = fields.one_of(&["file", "template"])?;
        let dialect = if key == "file" { Dialect::Manifest } else { Dialect::Template };
        let mut documents = fields.required(key, |paths| self.documents(paths, dialect))?;
        documents.retain(|document| !is_kuttl_setting(&document.to_json()));
        if documents.is_empty() {
            return Err(fields.error(key, "this holds no object, but only kuttl's settings"));
        }
        if fields.written("literally", Node::flag)? == Some(true) {
            documents = documents.iter().map(literally).collect();
        }
        documents.iter().map(|document| expected_object(document, item.entry(COUNT))).collect()
    }

    /// The documents of these files, folders and globs, each of which must have some.
    fn documents(&mut self, paths: &Node, dialect: Dialect) -> Result<Vec<Node>> {
        let mut documents = Vec::new();
        for item in paths.items() {
            let (path, known) = (item.path()?, documents.len());
            for file in manifest_files(&path).map_err(|message| item.error(message))? {
                documents.extend(self.read(&file, dialect)?);
            }
            if documents.len() == known {
                return Err(item.error(format!("{} holds no object", path.display())));
            }
        }
        Ok(documents)
    }

    fn read(&mut self, file: &Path, dialect: Dialect) -> Result<Vec<Node>> {
        let fill = |document: &Node| self.vars.fill(document, self.scope);
        let read = || match dialect {
            Dialect::Manifest => read_documents(file, dialect),
            Dialect::Template => read_documents(file, dialect)?.iter().map(fill).collect(),
            Dialect::Own => Ok(vec![fill(&yaml::read_one(file)?)?]),
        };
        self.read.entry((file.to_owned(), dialect)).or_insert_with(read).clone()
    }

    /// The steps that an entry of `then` stands for.
    fn steps(&mut self, step: &Node) -> Result<Vec<Node>> {
        if step.entry("steps").is_none() {
            return Ok(vec![self.in_map(step, &STEP)?]);
        }
        let fields = step.fields(&STEP)?;
        let others: Vec<&str> = STEP.keys.iter().map(|key| key.name).filter(|key| *key != "steps").collect();
        fields.forbid(&others, "cannot stand beside `steps`: give it to a step in that file")?;
        let path = fields.required("steps", Node::path)?;
        let real = path.canonicalize().ok().filter(|real| real.is_file());
        let real = real.ok_or_else(|| fields.error("steps", not_found(&path)))?;
        if self.open.contains(&real) {
            return Err(fields.error("steps", format!("{} includes itself, by way of this step", path.display())));
        }
        let list = self.read(&path, Dialect::Own)?.remove(0);
        if list.is_empty() || !list.is_list() {
            return Err(list.error("a file of `steps` holds a list of at least one step, each starting with `- `"));
        }
        self.included_steps += list.items().len();
        if self.included_steps > limits::INCLUDED_STEPS || self.open.len() >= limits::NESTING {
            let (steps, levels) = (limits::INCLUDED_STEPS, limits::NESTING);
            return Err(fields
                .error("steps", format!("this includes more than the limit of {steps} steps, or of {levels} levels")));
        }
        self.open.push(real);
        let steps = self.in_list(&list, Self::steps)?;
        self.open.pop();
        Ok(steps.items().to_vec())
    }
}

/// Puts each value under `$literally`, but for those that say which objects to look at.
fn literally(map: &Node) -> Node {
    let entry = |entry: &Entry| {
        let value = match entry.name() {
            "apiVersion" | "kind" | "name" | "namespace" | COUNT => entry.value.clone(),
            "metadata" if Operator::of(&entry.value.to_json()).is_none() => literally(&entry.value),
            _ => {
                entry.value.with_entries([Entry { key: entry.key.with_text("$literally"), value: entry.value.clone() }])
            }
        };
        Entry { key: entry.key.clone(), value }
    };
    if map.is_map() { map.with_entries(map.entries().iter().map(entry)) } else { map.clone() }
}

/// `count` is the `$count` beside the file's name.
fn expected_object(document: &Node, count: Option<&Entry>) -> Result<Node> {
    if !document.is_map() {
        return Err(document.expected("a partial object"));
    }
    if let Some(own) = count.and(document.entry(COUNT)) {
        return Err(own.key.error("this has a `$count`, and there is another beside the name of its file"));
    }
    // Generators write `creationTimestamp: null`, which no live object has: `absent` would hold for ever.
    let entry = |entry: &Entry| match entry.name() {
        "metadata" if entry.value.is_map() && entry.value.get("creationTimestamp").is_none() => {
            Entry { key: entry.key.clone(), value: entry.value.without(&["creationTimestamp"]) }
        }
        _ => entry.clone(),
    };
    Ok(document.with_entries(document.entries().iter().map(entry).chain(count.cloned())))
}
