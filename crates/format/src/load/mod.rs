//! Finds and loads suites, scenarios and manifests. A fault stays with its case, so that the other cases still run.

mod cases;
mod discover;
mod files;
mod include;
mod manifests;
mod overlay;
mod suite;
mod vars;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kubetrial_model::{Failure, Location, Scenario, Source, Suite, did_you_mean, listed};

pub use cases::cases_of_text;
pub use discover::discover;
pub(crate) use files::resolve_path;
pub use files::{manifest_files, not_found, scenario_stem};
pub(crate) use manifests::identity_fault;
pub use manifests::{flatten_lists, locate, parse_manifests, read_manifests, read_value};
pub use suite::{files_in as suite_files, suite_of_text};
pub(crate) use vars::namespace_as_typed;

pub use crate::yaml::TextFile;

/// A fault in a user's file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{at}: {message}")]
pub struct LoadError {
    pub at: Location,
    pub message: String,
}

impl LoadError {
    /// A fault of a file as a whole.
    pub fn in_file(file: &Path, message: impl Into<String>) -> Self {
        Self { at: Location { file: file.to_owned(), line: 1, column: 1 }, message: message.into() }
    }
}

impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Self {
        Self::scenario(error.message).at(&error.at)
    }
}

#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// `--var`. A suite takes those that it has.
    pub vars: BTreeMap<String, String>,
    /// Lay this entry of each suite's `unfixed` over it, where it has one. Its `vars` win over `--var`.
    pub unfixed: Option<usize>,
    /// For `record`: the first step may lack `expect`.
    pub expect_optional: bool,
    /// Skip the files that cannot hold a case of exactly this name.
    pub only: Option<String>,
}

impl LoadOptions {
    /// The usage error for a `--var` that none of these suites has.
    pub fn unknown_var(&self, suites: &[FoundSuite]) -> Option<String> {
        // A suite that does not load may have any variable, and fails by itself.
        let suites: Vec<&Suite> = suites.iter().map(|found| found.suite.as_ref().ok()).collect::<Option<_>>()?;
        let known: std::collections::BTreeSet<&str> =
            suites.iter().flat_map(|suite| suite.vars.keys()).map(String::as_str).collect();
        let name = self.vars.keys().find(|name| !known.contains(name.as_str()))?;
        let hint = did_you_mean(name, known.iter().copied());
        let known = if known.is_empty() { "none".to_owned() } else { listed(known) };
        Some(format!("--var {name}: no suite here has this variable{hint}\nTheir `vars` are: {known}"))
    }
}

/// A suite and those of its cases that the paths chose. Two suites may share a name; two cases never do.
#[derive(Clone, Debug)]
pub struct FoundSuite {
    pub name: String,
    /// When it is an error, every case fails with it.
    pub suite: Result<Suite, LoadError>,
    pub cases: Vec<Case>,
}

/// One libtest case. A file that does not load is one case with an error.
#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub file: PathBuf,
    /// Its entry in the file's `cases`, if it comes from one.
    pub case_index: Option<usize>,
    /// `${{ namespace }}` is still a placeholder here: see [`Scenario::in_namespace`].
    pub scenario: Result<Scenario<Source>, LoadError>,
}
