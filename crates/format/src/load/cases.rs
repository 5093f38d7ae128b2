//! Expands a scenario file into its cases. A file that does not load becomes a failing case, so it is never skipped.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use kubetrial_model::{Action, Scenario, Source, Suite};

use super::discover::{may_hold, name_of, test_name_of};
use super::files::Glob;
use super::include::Includes;
use super::overlay::overlay;
use super::vars::{VarScope, Vars};
use super::{Case, LoadOptions};
use crate::decode::{self, Context, NodeFiles, Result};
use crate::grammar::SCENARIO;
use crate::yaml::{self, Node, TextFile};
use crate::{LoadError, limits};

/// The cases that a scenario file of this suite would have with this text.
pub fn cases_of_text(content: &TextFile, file: &Path, suite: &Suite, options: &LoadOptions) -> Vec<Case> {
    let name = test_name_of(&suite.name, suite.file.parent().unwrap_or(file), file);
    load(Ok(content), file, &name, &suite.vars, options)
}

/// `name` is the test name up to the file's stem.
pub(super) fn load(
    content: std::result::Result<&TextFile, &LoadError>,
    file: &Path,
    name: &str,
    vars: &BTreeMap<String, String>,
    options: &LoadOptions,
) -> Vec<Case> {
    // Whether a file fails as one case shows only once all of it is read.
    let only = options.only.as_deref().filter(|only| *only != name);
    let expect_optional = options.expect_optional;
    let vars = Vars::new(vars);
    let includes = Includes::new(&vars, VarScope::Scenario);
    let mut loader =
        Loader { file, only, expect_optional, includes, node_files: NodeFiles::new(), weight: 0, cases: Vec::new() };
    let root = content.map_err(Clone::clone).and_then(|content| yaml::only_document(content, file));
    if let Err(error) = root.and_then(|root| loader.read(&root, name, &vars)) {
        loader.cases.clear();
        loader.push(name.to_owned(), None, Err(error));
    }
    loader.cases
}

pub(super) fn test_name(node: &Node) -> Result<String> {
    let name = node.name()?.trim().to_owned();
    if name.contains(char::is_control) { Err(node.expected("a name on one line")) } else { Ok(name) }
}

struct Loader<'a> {
    file: &'a Path,
    only: Option<&'a str>,
    expect_optional: bool,
    includes: Includes<'a>,
    node_files: NodeFiles,
    weight: usize,
    cases: Vec<Case>,
}

impl Loader<'_> {
    /// An error here is the file's as a whole.
    fn read(&mut self, root: &Node, name: &str, vars: &Vars) -> Result<()> {
        if root.get("apiVersion").is_some() {
            return Err(
                root.error("this is a Kubernetes object, not a scenario: put it under `input`, and add `expect`")
            );
        }
        let entries = root.fields(&SCENARIO)?.filled_list("cases", Ok)?;
        let base = vars.fill(&root.without(&["cases"]), VarScope::Scenario)?;
        if entries.is_empty() {
            let files = each(&base)?;
            return self.add(name, None, &base, files);
        }

        self.check_weight(base.weight.saturating_mul(entries.len()), root)?;
        let mut lines = HashMap::new();
        for (index, entry) in entries.into_iter().enumerate() {
            let label = entry.get("name").ok_or_else(|| entry.error("each entry of `cases` is a map with a `name`"))?;
            let case = super::namespace_as_typed(&test_name(&vars.fill(label, VarScope::Scenario)?)?);
            if let Some(line) = lines.insert(case.clone(), label.line) {
                return Err(label.error(format!("two cases are named `{case}`: the other is on line {line}")));
            }
            let name = format!("{name}::{case}");
            if !may_hold(&name, self.only) {
                continue;
            }
            match lay_over(&base, entry, vars).and_then(|merged| Ok((each(&merged)?, merged))) {
                Ok((files, merged)) => self.add(&name, Some(index), &merged, files)?,
                Err(error) => self.push(name, Some(index), Err(error)),
            }
        }
        self.shared_fault(root).map_or(Ok(()), Err)
    }

    fn add(&mut self, name: &str, index: Option<usize>, node: &Node, files: Option<Files>) -> Result<()> {
        let Some(files) = files else { return self.decode(name.to_owned(), index, node, None) };
        self.check_weight(node.weight.saturating_mul(files.len()), node)?;
        let first = self.cases.len();
        for (suffix, file) in &files {
            let name = format!("{name}::{suffix}");
            if may_hold(&name, self.only) {
                self.decode(name, index, node, Some(file))?;
            }
        }
        // The files differ only in their input, which is not read here: one fault is everyone's.
        match self.cases.get(first).map(|case| &case.scenario) {
            Some(Err(error)) if index.is_none() && self.only.is_none() => Err(error.clone()),
            _ => Ok(()),
        }
    }

    fn decode(&mut self, name: String, index: Option<usize>, node: &Node, each: Option<&Path>) -> Result<()> {
        let resolved = self.includes.resolve(node, &SCENARIO);
        let weight = resolved.as_ref().unwrap_or(node).weight;
        self.check_weight(weight, node)?;
        let context = Context { each, expect_optional: self.expect_optional, node_files: &mut self.node_files };
        let scenario = resolved.and_then(|resolved| decode::scenario(&resolved, context));
        let nodes = scenario.as_ref().map_or(0, |scenario| {
            let later =
                scenario.steps.iter().map(|step| if let Action::Nodes(all) = &step.action { all.len() } else { 0 });
            scenario.nodes.len() + later.sum::<usize>()
        });
        /// One line can make thousands of nodes, and each takes far more memory than a value.
        const NODE_WEIGHT: usize = 50;
        let weight = weight + nodes * NODE_WEIGHT;
        self.check_weight(weight, node)?;
        self.weight += weight;
        self.push(name, index, scenario);
        Ok(())
    }

    fn push(&mut self, name: String, case_index: Option<usize>, scenario: Result<Scenario<Source>>) {
        self.cases.push(Case { name, file: self.file.to_owned(), case_index, scenario });
    }

    fn check_weight(&self, added: usize, node: &Node) -> Result<()> {
        if self.weight.saturating_add(added) <= limits::CASE_VALUES {
            return Ok(());
        }
        Err(node.error(format!(
            "the cases of this file hold more than the limit of {} values: split it, or move the input to a file",
            limits::CASE_VALUES
        )))
    }

    /// A fault outside `cases` that every case has is the file's.
    fn shared_fault(&self, root: &Node) -> Option<LoadError> {
        let error = self.cases.first()?.scenario.as_ref().err()?;
        let place = |node: &Node| (node.line, node.column);
        let keys = root.entries().iter().filter(|entry| place(&entry.key) <= (error.at.line, error.at.column));
        let in_cases = error.at.file == self.file && keys.max_by_key(|entry| place(&entry.key))?.name() == "cases";
        let shared = self.cases.iter().all(|case| case.scenario.as_ref().err() == Some(error));
        // With `only`, the other cases are unknown, and the name that was asked for must stay.
        (shared && !in_cases && self.only.is_none()).then(|| error.clone())
    }
}

fn lay_over(base: &Node, entry: &Node, vars: &Vars) -> Result<Node> {
    let over = vars.fill(&entry.without(&["name"]), VarScope::Scenario)?;
    over.fields(&SCENARIO)?.forbid(&["cases"], "cannot be nested")?;
    Ok(overlay(base, &over))
}

/// By the last part of their test names.
type Files = BTreeMap<String, PathBuf>;

fn each(scenario: &Node) -> Result<Option<Files>> {
    if scenario.entry("each").is_none() {
        return Ok(None);
    }
    let fields = scenario.fields(&SCENARIO)?;
    let patterns = fields.filled_list("each", |item| Ok((item, item.name()?)))?;
    let (excluding, including): (Vec<_>, Vec<_>) = patterns.iter().partition(|(_, text)| text.starts_with('!'));

    // Each file, with its path below the fixed part of the first glob that finds it.
    let mut found = BTreeMap::new();
    for (item, text) in including {
        let glob = Glob::new(item.dir(), text).map_err(|message| item.error(message))?;
        for file in glob.files().map_err(|message| item.error(message))? {
            let below = file.strip_prefix(glob.base()).unwrap_or(&file).to_owned();
            found.entry(file).or_insert((below, true));
        }
    }
    for (item, text) in excluding {
        let glob = Glob::new(item.dir(), &text[1..]).map_err(|message| item.error(message))?;
        let mut matched = glob.files().is_ok() || glob.names_skipped_files();
        for (_, (_, kept)) in
            found.iter_mut().filter(|(file, (below, _))| glob.matches(file) || glob.matches(&item.dir().join(below)))
        {
            (*kept, matched) = (false, true);
        }
        if !matched {
            return Err(item.error(format!("the glob `{text}` matches no file, and so excludes nothing")));
        }
    }

    let mut files = Files::new();
    for (file, (below, _)) in found.into_iter().filter(|(_, (_, kept))| *kept) {
        let name = name_of(&below.with_extension(""));
        if let Some(other) = files.insert(name.clone(), file.clone()) {
            let message = format!("two cases are named `{name}`: {} and {}", other.display(), file.display());
            return Err(fields.error("each", message));
        }
    }
    if files.is_empty() { Err(fields.error("each", "these globs leave no file")) } else { Ok(Some(files)) }
}
