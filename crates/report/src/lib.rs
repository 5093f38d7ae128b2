//! Renders verdicts: for the terminal, JUnit, JSON, HTML and GitHub Actions.
//!
//! A [`Run`] becomes a [`json::Report`], reports become a [`Table`], and every file is drawn from that.
//!
//! This crate is a part of `kubetrial` and has no stable interface of its own.
#![allow(missing_docs)]

mod github;
mod html;
pub mod json;
mod junit;
mod prose;
mod table;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use kubetrial_model::{Location, Verdict};

pub use self::github::{Annotation, annotate_log, write_step_summary};
pub use self::prose::{detail, explain_release_error, summary};
pub use self::table::{Change, Table};
pub use self::text::{aligned, count, failure_text, harmless, one_line, place, print, print_result, relative};

/// `--junit`, `--json` and `--html`, each also a `KUBETRIAL_*` variable.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ReportArgs {
    /// Write a JUnit report to this file.
    #[arg(long, env = "KUBETRIAL_JUNIT", value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write a JSON report to this file.
    #[arg(long, env = "KUBETRIAL_JSON", value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write a self-contained HTML report to this file.
    #[arg(long, env = "KUBETRIAL_HTML", value_name = "FILE")]
    pub html: Option<PathBuf>,
}

/// One run of the runner.
pub struct Run {
    /// `local`, `k3s` or `kind`.
    pub backend: String,
    /// `--kubernetes`, as given.
    pub kubernetes: Option<String>,
    /// `--shard 2/5` is `(2, 5)`.
    pub shard: Option<(usize, usize)>,
    pub started: std::time::SystemTime,
    pub seconds: f64,
    pub cases: Vec<CaseResult>,
}

pub struct CaseResult {
    pub suite: String,
    pub name: String,
    /// The version of its cluster, as in `1.34.3`, or the one that it would have had.
    pub version: String,
    pub at: Location,
    pub description: Option<String>,
    pub links: Vec<String>,
    pub tags: Vec<String>,
    pub verdict: Verdict,
}

impl ReportArgs {
    /// Refuses, before any case is run, what cannot give a true report.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            !(self.names_a_file() && is_nextest()),
            "nextest runs each case in a process of its own, so a report would hold only the last one: \
             use nextest's own JUnit report, or run with `cargo test` or `kubetrial run`"
        );
        Ok(())
    }

    fn names_a_file(&self) -> bool {
        self.junit.is_some() || self.json.is_some() || self.html.is_some()
    }
}

fn is_nextest() -> bool {
    std::env::var_os("NEXTEST").is_some()
}

/// Writes the reports that were asked for and, under GitHub Actions, annotations and the step summary.
pub fn write(run: &Run, args: &ReportArgs) -> anyhow::Result<()> {
    github::annotate(run);
    args.check()?;
    if args.names_a_file() || github::is_active() && !is_nextest() {
        let report = json::Report::new(vec![run.into()]);
        let table = Table::new(&report);
        write_step_summary(&table);
        write_files(&table, args)?;
    }
    Ok(())
}

/// A file that cannot be written does not cost the others.
pub fn write_files(table: &Table, args: &ReportArgs) -> anyhow::Result<()> {
    let written = [
        args.json.as_deref().map(|path| save(path, &serde_json::to_string(table.report)?)),
        args.junit.as_deref().map(|path| save(path, &junit::render(table)?)),
        args.html.as_deref().map(|path| save(path, &html::render(table))),
    ];
    written.into_iter().flatten().collect()
}

/// Writes in place, not by renaming, so that a pipe or `/dev/stdout` can be named.
pub fn save(path: &Path, text: &str) -> anyhow::Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| std::fs::write(path, format!("{}\n", text.trim_end())))
        .with_context(|| format!("cannot write the report {}", path.display()))
}
