//! Reads Kubernetes objects from files and programs' output as kubectl does. Each keeps its location, for errors.

use std::path::Path;

use kubetrial_model::{Location, Manifest, did_you_mean};
use serde_json::Value;

use super::manifest_files;
use crate::LoadError;
use crate::decode::Result;
use crate::yaml::{self, Dialect, Kind, Node, TextFile};

/// The objects in a file, folder or glob, read as kubectl reads them.
pub fn read_manifests(path: &Path) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for file in manifest_files(path).map_err(|message| LoadError::in_file(path, message))? {
        manifests.extend(parse_manifests(&TextFile::read(&file)?, &file)?);
    }
    Ok(manifests)
}

/// The objects in YAML or JSON text. Their locations name `path`.
pub fn parse_manifests(file: &TextFile, path: &Path) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    match json_documents(&file.text, path) {
        Some(documents) => {
            for document in documents {
                manifests.extend(flatten_lists(document)?);
            }
        }
        None => {
            for document in yaml::parse(file, path, Dialect::Manifest)? {
                add_document(&document, &mut manifests)?;
            }
        }
    }
    Ok(manifests)
}

/// The documents of a file, with each `List` taken apart. Unlike manifests, they need not be whole objects.
pub(super) fn read_documents(path: &Path, dialect: Dialect) -> Result<Vec<Node>> {
    fn flatten(document: &Node) -> Vec<Node> {
        match listed_items(document) {
            Some(items) => items.items().iter().flat_map(flatten).collect(),
            None => Vec::from_iter((!document.is_empty()).then(|| document.clone())),
        }
    }
    let (file, name) = (TextFile::read(path)?, path.to_owned().into());
    let as_node =
        |Manifest { object, at, .. }| Node::new(Kind::Map([].into()), &name, at.line, at.column).with_json(&object);
    let documents = match json_documents(&file.text, path) {
        Some(documents) => documents.into_iter().map(as_node).collect(),
        None => yaml::parse(&file, path, dialect)?,
    };
    Ok(documents.iter().flat_map(flatten).collect())
}

/// The first document of any YAML file, such as a chart's values, as kubectl and Helm read it. Null if it has none.
pub fn read_value(path: &Path) -> Result<Value> {
    Ok(yaml::parse(&TextFile::read(path)?, path, Dialect::Manifest)?.first().map_or(Value::Null, Node::to_json))
}

/// Where the values at these JSON pointers into the object are written: for a key of a map, where the key is.
/// `None` for one that is not there, and for all when a program printed the object.
pub fn locate(manifest: &Manifest, pointers: &[String]) -> Vec<Option<Location>> {
    fn object_at<'a>(node: &'a Node, at: &Location) -> Option<&'a Node> {
        match &node.kind {
            Kind::Map(_) if (node.line, node.column) == (at.line, at.column) && node.get("kind").is_some() => {
                Some(node)
            }
            Kind::Map(entries) => entries.iter().find_map(|entry| object_at(&entry.value, at)),
            Kind::List(items) => items.iter().find_map(|item| object_at(item, at)),
            Kind::Scalar { .. } => None,
        }
    }
    fn follow(object: &Node, pointer: &str) -> Option<Location> {
        let (mut place, mut node) = (object, object);
        for step in pointer.split('/').skip(1) {
            (place, node) = if node.is_list() {
                node.items().get(step.parse::<usize>().ok()?).map(|item| (item, item))?
            } else {
                node.entry(&step.replace("~1", "/").replace("~0", "~")).map(|entry| (&entry.key, &entry.value))?
            };
        }
        Some(place.at())
    }
    let path = &manifest.at.file;
    let parse = |file: TextFile| {
        yaml::parse(&file, path, Dialect::Manifest).or_else(|_| yaml::parse(&file, path, Dialect::Own))
    };
    let documents = TextFile::read(path).and_then(parse).unwrap_or_default();
    let object = documents.iter().find_map(|document| object_at(document, &manifest.at)).and_then(|found| {
        let is_it = |node: &&Node| {
            let name = node.get("metadata").and_then(|metadata| metadata.get("name")?.scalar_text());
            name == manifest.object["metadata"]["name"].as_str()
                && node.get("kind").is_none_or(|kind| kind.scalar_text() == manifest.object["kind"].as_str())
        };
        // The items of a list in JSON, or in place, all have the place of the list.
        let is_list = found.get("kind")?.scalar_text()?.ends_with("List");
        found.get("items").filter(|_| is_list).map_or(Some(found), |items| items.items().iter().find(is_it))
    });
    pointers.iter().map(|pointer| follow(object?, pointer)).collect()
}

/// Taken apart as YAML, the items of a list keep their own lines.
fn listed_items(document: &Node) -> Option<&Node> {
    let is_list = document.get("kind").and_then(Node::scalar_text) == Some("List");
    if document.is_list() { Some(document) } else { document.get("items").filter(|_| is_list) }
}

fn add_document(document: &Node, manifests: &mut Vec<Manifest>) -> Result<()> {
    match listed_items(document) {
        Some(items) => items.items().iter().try_for_each(|item| add_document(item, manifests)),
        None if document.is_empty() => Ok(()),
        None => flatten_lists(Manifest::new(document.to_json(), document.at())).map(|found| manifests.extend(found)),
    }
}

/// The items of a `List`, a `PodList` and the like; or else the object itself.
pub fn flatten_lists(Manifest { mut object, at, .. }: Manifest) -> Result<Vec<Manifest>> {
    let item_kind = object["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    let Some(item_kind) = item_kind.filter(|kind| kind.is_empty() || object["items"].is_array()) else {
        return match identity_fault(&object) {
            Some(message) => Err(LoadError { at, message }),
            None => Ok(vec![Manifest::new(object, at)]),
        };
    };
    let items = match object["items"].take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        only => vec![only],
    };
    let mut manifests = Vec::new();
    for mut item in items {
        if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
            item["apiVersion"] = object["apiVersion"].clone();
            item["kind"] = item_kind.as_str().into();
        }
        manifests.extend(flatten_lists(Manifest::new(item, at.clone()))?);
    }
    Ok(manifests)
}

/// Why this is no Kubernetes object, if it is none.
pub(crate) fn identity_fault(object: &Value) -> Option<String> {
    let Some(map) = object.as_object() else {
        let found = kubetrial_model::shortened(&object.to_string());
        return Some(format!("expected a Kubernetes object, and found {found}"));
    };
    let missing = ["apiVersion", "kind"].into_iter().find(|key| object[key].as_str().is_none_or(str::is_empty))?;
    Some(match map.keys().find(|key| *key != missing && !did_you_mean(key, [missing]).is_empty()) {
        Some(typo) => format!("this object has the key `{typo}`; did you mean `{missing}`?"),
        None => format!("this object has no `{missing}`"),
    })
}

/// JSON documents may follow each other with nothing between, which is not YAML.
fn json_documents(text: &str, path: &Path) -> Option<Vec<Manifest>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut documents = Vec::new();
    let (mut counted, mut line) = (0, 1);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        let Some(document) = stream.next() else { return Some(documents) };
        line += text[counted..start].matches('\n').count() as u32;
        counted = start;
        let column = text[..start].chars().rev().take(256).take_while(|c| *c != '\n').count() as u32 + 1;
        let mut object = document.ok()?;
        make_whole_numbers(&mut object);
        if object.as_object().is_none_or(|map| !map.is_empty()) {
            documents.push(Manifest::new(object, Location { file: path.to_owned(), line, column }));
        }
    }
}

fn make_whole_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            *number = number.as_f64().and_then(yaml::number).unwrap_or_else(|| number.clone());
        }
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers),
        Value::Object(map) => map.values_mut().for_each(make_whole_numbers),
        _ => {}
    }
}
