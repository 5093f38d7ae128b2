//! The entry for a test target with `harness = false`, through which `cargo test` sees each case as a test.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use super::{Caller, RunArgs};
use crate::cli::{self, Exit};

/// libtest's exit code for a failed test.
const TEST_FAILED: u8 = 101;

/// Runs scenarios as the tests of a Cargo test target with `harness = false`.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     kubetrial::Runner::new("tests/cluster").run()
/// }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "nothing runs until `run` is called"]
pub struct Runner {
    paths: Vec<PathBuf>,
    vars: BTreeMap<String, String>,
}

/// Runs this package's kubetrial scenarios.
#[derive(clap::Parser)]
#[command(after_help = "Cargo passes flags to every test target, so prefer the variables:\n  \
    KUBETRIAL_KUBERNETES=1.33 cargo test")]
struct TestArgs {
    /// Only cases whose name contains one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
}

impl Runner {
    /// The scenarios at `path`: a suite, a folder above or inside one, or a scenario file.
    ///
    /// Cargo runs a test in its package's folder, so a relative path starts there.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { paths: vec![path.into()], vars: BTreeMap::new() }
    }

    /// Adds the scenarios at another path.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    /// Overrides a suite's variable. `--var` and `KUBETRIAL_VAR` override this in turn.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.vars.insert(name.into(), value.into());
        self
    }

    /// Reads libtest's flags and the `KUBETRIAL_*` variables, runs the cases, and gives the code for `main` to return.
    ///
    /// Call it once, from `main`, and do nothing there that must not happen twice: each cluster is
    /// owned by a second process of this executable, which gets its job from this same call.
    #[must_use = "return it from `main`, or a failed run looks like a pass"]
    pub fn run(self) -> ExitCode {
        if let Some(code) = crate::supervisor::serve_if_asked() {
            return code;
        }
        let exit = cli::enter(|TestArgs { filters, mut run }| {
            if !filters.is_empty() {
                run.choice.filter = filters;
            }
            super::run(Caller::Cargo, &self.paths, self.vars, &run)
        });
        ExitCode::from(if exit == Exit::Failed { TEST_FAILED } else { exit as u8 })
    }
}
