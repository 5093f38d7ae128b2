//! Finds suites and scenarios, and names their tests. A scenario that would never run is an error, not passed over.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::files::{has_manifest_extension, is_hidden, not_found, scenario_stem};
use super::{Case, FoundSuite, LoadError, LoadOptions, cases, suite};
use crate::decode::Result;
use crate::yaml::{self, Dialect, Node, TextFile};

/// The suites and cases at these paths: folders above, at or inside a suite, or single files. Sorted by name.
pub fn discover(paths: &[PathBuf], options: &LoadOptions) -> Result<Vec<FoundSuite>> {
    let mut found = Found::default();
    for path in paths {
        found.add_path(path)?;
    }
    if let Some(file) = found.outside.keys().next().filter(|_| found.suites.is_empty()) {
        return Err(suite::no_suite(file));
    }
    // A scenario outside every suite fails, for want of one, rather than being passed over.
    let mut suites: Vec<_> =
        found.suites.iter().chain(&found.outside).map(|(dir, files)| load_suite(dir, files, options)).collect();
    suites.sort_by(|one, other| one.name.cmp(&other.name));
    fail_namesakes(&mut suites);
    Ok(suites)
}

/// Files by folder.
#[derive(Default)]
struct Found {
    suites: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    outside: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    is_suite: HashMap<PathBuf, bool>,
}

impl Found {
    fn add_path(&mut self, given: &Path) -> Result<()> {
        let path = absolute(given)?;
        let is_suite_file = |file: &Path| suite::FILE_NAMES.iter().any(|name| file.ends_with(name));
        if !path.is_dir() && !is_suite_file(&path) {
            if scenario_stem(&path).is_none() && lookalike(&path).is_none() {
                let message = format!("{} is not a scenario, whose name would end in .scenario.yaml", given.display());
                return Err(LoadError::in_file(&path, message));
            }
            self.add_file(path, true);
            return Ok(());
        }

        let root = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
        for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(|entry| !is_passed_over(entry)) {
            let file = match entry {
                Ok(entry) if entry.file_type().is_file() => entry.into_path(),
                Ok(_) => continue,
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => match error.path().filter(|path| path.is_symlink()) {
                    Some(link) if link.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) => {
                        continue;
                    }
                    Some(broken_link) => broken_link.to_owned(),
                    None => return Err(LoadError::in_file(error.path().unwrap_or(root), error.to_string())),
                },
            };
            if is_suite_file(&file) {
                self.suites.entry(file.parent().unwrap_or(root).to_owned()).or_default();
            } else if has_manifest_extension(&file) || file.extension().is_some_and(|end| end == "scenario") {
                let is_scenario = scenario_stem(&file).is_some();
                self.add_file(file, is_scenario);
            }
        }
        Ok(())
    }

    fn add_file(&mut self, file: PathBuf, is_meant_to_run: bool) {
        let mut folders = file.ancestors().skip(1);
        let parent = folders.clone().next().unwrap_or(&file).to_owned();
        let home = folders.find(|dir| match self.is_suite.get(*dir) {
            Some(known) => *known,
            None => *self.is_suite.entry(dir.to_path_buf()).or_insert(!suite::files_in(dir).is_empty()),
        });
        match home {
            Some(dir) => drop(self.suites.entry(dir.to_owned()).or_default().insert(file)),
            None if is_meant_to_run => drop(self.outside.entry(parent).or_default().insert(file)),
            None => {}
        }
    }
}

/// A linked file stays where the link is, as it does when its folder is walked.
fn absolute(given: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(given).unwrap_or_else(|_| given.to_owned());
    let resolved = match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if path.is_file() => parent.canonicalize().map(|parent| parent.join(name)),
        _ => path.canonicalize(),
    };
    resolved.map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => LoadError::in_file(&path, not_found(&path)),
        _ => LoadError::in_file(&path, format!("cannot read {}: {error}", given.display())),
    })
}

/// Hidden files, and the folders of tools that hold copies and links, such as Cargo's `target`.
fn is_passed_over(entry: &DirEntry) -> bool {
    let is_cache = || entry.file_name() == "node_modules" || entry.path().join("CACHEDIR.TAG").exists();
    is_hidden(entry) || (entry.depth() > 0 && entry.file_type().is_dir() && is_cache())
}

/// A relative path as a part of a test name.
pub(super) fn name_of(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy().replace(char::is_control, "_")).collect();
    parts.join("::")
}

/// `<suite>::<folders>::<file stem>`.
pub(super) fn test_name_of(suite: &str, dir: &Path, file: &Path) -> String {
    let stem = scenario_stem(file).or(file.file_stem()).unwrap_or_default();
    format!("{suite}::{}", name_of(&file.strip_prefix(dir).unwrap_or(file).with_file_name(stem)))
}

/// Whether a test of this name, or one below it, may be wanted.
pub(super) fn may_hold(name: &str, only: Option<&str>) -> bool {
    let below = |only: &str| only.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"));
    only.is_none_or(below)
}

fn load_suite(dir: &Path, files: &BTreeSet<PathBuf>, options: &LoadOptions) -> FoundSuite {
    let suite::Loaded { name, vars, suite } = suite::load(dir, options);
    let failed =
        |name, file: &Path, error| Case { name, file: file.to_owned(), case_index: None, scenario: Err(error) };
    let mut cases = Vec::new();
    for file in files {
        let test = test_name_of(&name, dir, file);
        match scenario_stem(file) {
            _ if !may_hold(&test, options.only.as_deref()) => {}
            Some(_) if file.to_str().is_none() => {
                cases.push(failed(test, file, LoadError::in_file(file, "this path is not valid UTF-8; rename it")));
            }
            Some(_) => cases.extend(cases::load(TextFile::read(file).as_ref(), file, &test, &vars, options)),
            None => cases.extend(lookalike(file).map(|error| failed(test, file, error))),
        }
    }
    if let Err(error) = &suite {
        cases.iter_mut().for_each(|case| case.scenario = Err(error.clone()));
        if cases.is_empty() && options.only.as_ref().is_none_or(|only| *only == name) {
            cases.push(failed(name.clone(), &error.at.file, error.clone()));
        }
    }
    cases.sort_by(|one, other| one.name.cmp(&other.name));
    FoundSuite { name, suite, cases }
}

/// The error for a scenario that would never run, because its file's name does not say that it is one.
fn lookalike(file: &Path) -> Option<LoadError> {
    let content = TextFile::read(file).ok()?;
    let text = &content.text;
    // Most files here are manifests, some of them large: parse only the likely ones.
    let has_key = text
        .match_indices("expect")
        .any(|(at, key)| text[at + key.len()..].trim_start_matches(['"', '\'', ' ']).starts_with(':'));
    if !has_key || text.starts_with("apiVersion:") || text.contains("\napiVersion:") {
        return None;
    }
    fn expectation(node: &Node) -> Option<&Node> {
        let inner =
            || ["cases", "then"].iter().filter_map(|key| node.get(key)).flat_map(Node::items).find_map(expectation);
        node.entry("expect").map(|entry| &entry.key).or_else(inner)
    }
    let message = format!(
        "this file has `expect` and no `apiVersion`, but would never run: name it {}.scenario.yaml",
        file.file_stem()?.to_string_lossy()
    );
    let documents =
        yaml::parse(&content, file, Dialect::Own).or_else(|_| yaml::parse(&content, file, Dialect::Manifest));
    match documents {
        Ok(documents) => {
            let key = documents.iter().filter(|document| document.get("apiVersion").is_none()).find_map(expectation)?;
            Some(key.error(message))
        }
        Err(_) => text.lines().any(|line| line.starts_with("expect:")).then(|| LoadError::in_file(file, message)),
    }
}

/// Cases that share a name become one that fails, since a report or a filter could show only one of them.
fn fail_namesakes(suites: &mut [FoundSuite]) {
    let mut seen = BTreeSet::new();
    let mut clashes = HashMap::new();
    for suite in suites.iter_mut() {
        suite.cases.retain(|case| {
            let is_first = seen.insert(case.name.clone());
            if !is_first {
                clashes.insert(case.name.clone(), case.file.clone());
            }
            is_first
        });
    }
    for case in suites.iter_mut().flat_map(|suite| &mut suite.cases) {
        if let Some(other) = clashes.get(&case.name) {
            let message = format!(
                "two cases are named `{}`: the other is in {}\nRename one, or give its suite another `name`.",
                case.name,
                other.display()
            );
            case.scenario = Err(LoadError::in_file(&case.file, message));
        }
    }
}
