//! `kubetrial report`: merges shards and versions into one table.

mod shards;

use std::path::PathBuf;

use anyhow::{bail, ensure};
use kubetrial_report::json::{Report, Run};
use kubetrial_report::{Change, ReportArgs, Table, aligned, one_line, print};

use super::Exit;

/// Merge the JSON reports of shards and versions into one table
///
/// Exits with 1 if a case failed in any of them, and with 2 if a shard is missing or given twice.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubetrial report shard-1.json shard-2.json --html report.html
  kubetrial report runs/*.json --baseline yesterday.json --json today.json")]
pub struct Args {
    /// Reports written by `kubetrial run --json`, or merged ones.
    #[arg(required = true, value_name = "RUN.json")]
    runs: Vec<PathBuf>,
    /// Mark what newly fails, and what is fixed, since this report. Repeat it for several files.
    #[arg(long, value_name = "FILE")]
    baseline: Vec<PathBuf>,
    #[command(flatten)]
    files: ReportArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let runs = read(&args.runs)?;
    shards::check(&runs)?;
    let merged = merge(runs);
    let mut table = Table::new(&merged);
    if let Some((case, column)) = &table.doubled {
        bail!(one_line(&format!("two of these runs hold {case} on {column}: give each run once")));
    }
    ensure!(!table.suites.is_empty(), "these reports hold no case");
    if !args.baseline.is_empty() {
        table.compare(&Table::new(&merge(read(&args.baseline)?)));
    }

    print(aligned(&table.overview()));
    let failures = table.failures();
    if !failures.is_empty() {
        print("");
    }
    for (column, cell) in &failures {
        let verb = if cell.change == Some(Change::NewlyFails) { "newly fails" } else { "fails" };
        let summary = cell.case.failure.as_ref().map_or("", |failure| &failure.summary);
        print(one_line(&format!("{} {verb} on {column}: {summary}", cell.case.name)));
    }
    print(format!("\n{}", table.total()));
    kubetrial_report::write_step_summary(&table);
    kubetrial_report::write_files(&table, &args.files)?;
    Ok(if failures.is_empty() { Exit::Passed } else { Exit::Failed })
}

/// Each run, with the file that it came from.
fn read(files: &[PathBuf]) -> anyhow::Result<Vec<(&PathBuf, Run)>> {
    let mut runs = Vec::new();
    for file in files {
        runs.extend(Report::read(file)?.runs.into_iter().map(|run| (file, run)));
    }
    Ok(runs)
}

fn merge(runs: Vec<(&PathBuf, Run)>) -> Report {
    Report::new(runs.into_iter().map(|(_, run)| run).collect())
}
