//! Writes a test as a scenario.

mod containers;
pub mod literal;
mod namespaces;
mod sources;
mod steps;

use std::path::Path;

use kubetrial_format::LoadError;
use kubetrial_model::Location;
use serde_json::{Map, Value, json};

pub use self::namespaces::installed_crds;
use self::sources::Sources;
use crate::original::{Original, SetUp};
use crate::{File, Result, folders, layout};

/// The scenario, and then the manifests that had to be rewritten. `stem` is its path without the ending.
pub fn write(mut test: Original, at: &Location, stem: &Path, set_up: &SetUp) -> Result<Vec<File>> {
    test.operations.iter().try_for_each(containers::check)?;
    let scopes = namespaces::settle(&mut test, at, set_up)?;
    let mut sources = Sources::new(stem);
    let mut steps = steps::write(&test, &scopes, &mut sources)?;
    if steps.is_empty() {
        return Err(LoadError { at: at.clone(), message: "this test checks nothing".to_owned() });
    }

    let mut scenario = Map::new();
    let mut set = |key: &str, value: Option<Value>| scenario.extend(value.map(|value| (key.to_owned(), value)));
    set("description", test.description.as_deref().map(|text| text.trim().into()));
    set("tags", (!test.tags.is_empty()).then(|| json!(test.tags)));
    set("nodes", containers::needs_a_node(&test).then(|| json!([{"name": "worker"}])));
    set("namespace", (!test.namespace_metadata.is_empty()).then(|| test.namespace_metadata.into()));
    if steps[0].contains_key("input") || steps[0].keys().eq(["expect"]) {
        scenario.extend(steps.remove(0));
    }
    if !steps.is_empty() {
        scenario.insert("then".into(), steps.into());
    } else if !scenario.contains_key("expect") {
        scenario.insert("expect".into(), json!({"admitted": true}));
    }

    let origin = folders::relative(&at.file, sources.dir()).replace(|c: char| c.is_control() || c.is_whitespace(), " ");
    let text = format!("# From {origin}\n{}", layout::document(&scenario.into()));
    let scenario = File { path: stem.with_added_extension("scenario.yaml"), text };
    Ok([scenario].into_iter().chain(sources.into_copies()).collect())
}
