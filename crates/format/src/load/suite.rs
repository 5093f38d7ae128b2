//! Reads a suite's file and its variables. One that does not load still has a name, so that its cases keep theirs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kubetrial_model::Suite;

use super::LoadOptions;
use super::discover::name_of;
use super::include::Includes;
use super::overlay::overlay;
use super::vars::{BUILT_IN, VarScope, Vars};
use crate::LoadError;
use crate::decode::{self, Result};
use crate::grammar::SUITE;
use crate::yaml::{self, Node, TextFile};

pub(super) const FILE_NAMES: [&str; 3] = ["kubetrial.yaml", "kubetrial.yml", "kubetrial.json"];

/// A suite, and as much as is known of one that does not load, so that its cases keep their names.
pub(super) struct Loaded {
    pub name: String,
    pub vars: BTreeMap<String, String>,
    pub suite: Result<Suite>,
}

/// The suite files in a folder, in every spelling. A suite has one.
pub fn files_in(dir: &Path) -> Vec<PathBuf> {
    FILE_NAMES.iter().map(|name| dir.join(name)).filter(|file| file.symlink_metadata().is_ok()).collect()
}

pub(super) fn load(dir: &Path, options: &LoadOptions) -> Loaded {
    let mut name = name_of(dir.file_name().map_or(Path::new("suite"), Path::new));
    let mut vars = BTreeMap::new();
    let suite = match files_in(dir).as_slice() {
        [file] => yaml::read_one(file).and_then(|root| decode_suite(root, options, &mut name, &mut vars)),
        [first, second, ..] => {
            Err(LoadError::in_file(second, format!("a suite has one file, and there is also {}", first.display())))
        }
        [] => Err(no_suite(dir)),
    };
    Loaded { name, vars, suite }
}

pub(super) fn no_suite(dir: &Path) -> LoadError {
    let message = format!(
        "there is no kubetrial.yaml in or above {}; an empty one makes a folder a suite, and `kubetrial init` writes one",
        dir.display()
    );
    LoadError::in_file(dir, message)
}

/// Loads a suite that is not written yet, as if `file` held `text`.
pub fn suite_of_text(text: &TextFile, file: &Path, options: &LoadOptions) -> Result<Suite> {
    let mut name = name_of(file.parent().and_then(Path::file_name).map_or(Path::new("suite"), Path::new));
    decode_suite(yaml::only_document(text, file)?, options, &mut name, &mut BTreeMap::new())
}

fn decode_suite(
    root: Node,
    options: &LoadOptions,
    name: &mut String,
    values: &mut BTreeMap<String, String>,
) -> Result<Suite> {
    if let Some(given) = root.get("name") {
        *name = super::cases::test_name(given)?;
    }
    let fields = root.fields(&SUITE)?;
    let unfixed = fields.filled_list("unfixed", |entry| {
        entry.fields(&SUITE)?.forbid(&["name", "unfixed"], "cannot be changed by `unfixed`")?;
        if entry.is_empty() { Err(entry.error("this `unfixed` changes nothing")) } else { Ok(entry) }
    })?;
    let chosen = options.unfixed.and_then(|index| unfixed.get(index));
    let root = chosen.map_or_else(|| root.clone(), |entry| overlay(&root, entry));

    if let Some(declared) = root.get("vars") {
        let pinned = |name: &str| chosen.and_then(|entry| entry.get("vars")?.entry(name)).is_some();
        declare(declared, values, |name| options.vars.get(name).filter(|_| !pinned(name)))?;
    }
    let vars = Vars::new(values);
    let filled = vars.fill(&root.without(&["name", "vars", "unfixed"]), VarScope::Suite)?;
    let resolved = Includes::new(&vars, VarScope::Suite).resolve(&filled, &SUITE)?;
    decode::suite(&resolved, name, values.clone(), unfixed.len())
}

/// A variable may use those above it.
fn declare<'a>(
    declared: &Node,
    values: &mut BTreeMap<String, String>,
    overridden: impl Fn(&str) -> Option<&'a String>,
) -> Result<()> {
    declared.text_map()?;
    let mut bytes = 0;
    for entry in declared.entries() {
        let name = entry.name();
        if BUILT_IN.contains(&name) || name.starts_with("env.") {
            return Err(entry.key.error(format!("`{name}` is built in; give this variable another name")));
        }
        let value = match overridden(name) {
            Some(value) => value.clone(),
            None if entry.value.is_null() => String::new(),
            None => Vars::new(values).fill(&entry.value, VarScope::Scenario)?.text()?,
        };
        bytes += value.len();
        if bytes > crate::limits::FILE_BYTES {
            let limit = crate::limits::FILE_MEGABYTES;
            return Err(entry.key.error(format!("the variables hold more than the limit of {limit} MB a file")));
        }
        values.insert(name.to_owned(), value);
    }
    Ok(())
}
