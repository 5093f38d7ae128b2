//! `kubetrial record`: writes what happened into the cases that have no `expect`, so that nobody need guess a message.

mod recorder;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use kubetrial_engine::Needs;
use kubetrial_format::{Case, LoadOptions, TextFile};
use kubetrial_model::{Failure, Suite};
use kubetrial_report::{count, failure_text, harmless, one_line, print, relative};

use super::Exit;
use crate::runner;
use crate::session::{ClusterArgs, Session};

/// Run the cases that have no `expect`, and write into their files what happened
///
/// It writes the denial, or else the warnings, the settled conditions and the nodes that each workload fits.
/// Whatever differs between two runs is left out, and the result must pass a third. Nothing else in the file changes.
/// A crash, a typo and a broken cluster are never recorded. Read the diff: it shows what is, not what should be.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  kubetrial record scenarios/webhook/limits.scenario.yaml\n\n\
    Exit codes: 0 all recorded; 1 a case could not be; 2 nothing to record; 3 no cluster.")]
pub struct Args {
    /// Scenario files, or folders of them
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let options = LoadOptions { expect_optional: true, ..args.cluster.load_options() };
    let mut tally = Progress { recorded: 0, exit: Exit::Passed };
    for found in runner::discover(&args.paths, &options)? {
        let suite = match found.suite {
            Ok(suite) => suite,
            Err(error) => {
                tally.fail(&found.name, &error.into());
                continue;
            }
        };
        let mut files: BTreeMap<PathBuf, Vec<Case>> = BTreeMap::new();
        for case in found.cases {
            match &case.scenario {
                Err(error) => tally.fail(&case.name, &error.clone().into()),
                Ok(scenario) if scenario.steps[0].expect.is_some() => {}
                Ok(scenario) => match args.cluster.ignore_reason(&suite, scenario) {
                    Some(reason) => print(one_line(&format!("{} is not recorded: it {reason}", case.name))),
                    None => files.entry(case.file.clone()).or_default().push(case),
                },
            }
        }
        if !files.is_empty() {
            record_suite(&suite, &files, &args.cluster, &mut tally);
        }
    }
    if tally.recorded == 0 && tally.exit == Exit::Passed {
        bail!("nothing to record: every case that can run here has an `expect`; remove one to record it anew");
    }
    print(format!("recorded {}", count(tally.recorded, "case")));
    Ok(tally.exit)
}

struct Progress {
    recorded: usize,
    exit: Exit,
}

impl Progress {
    fn fail(&mut self, name: &str, failure: &Failure) {
        print(format!("\n---- {} ----\nnot recorded: {}\n", one_line(name), failure_text(failure)));
        self.exit = self.exit.max(failure.into());
    }
}

fn record_suite(suite: &Suite, files: &BTreeMap<PathBuf, Vec<Case>>, cluster: &ClusterArgs, tally: &mut Progress) {
    let needs = Needs::of(files.values().flatten().filter_map(|case| case.scenario.as_ref().ok()));
    let session = match cluster.suite_plan(suite).and_then(|plan| Session::open(plan, needs, cluster)) {
        Ok(session) => session,
        Err(failure) => return tally.fail(&suite.name, &failure),
    };
    for (file, cases) in files {
        let recording = match recorder::record(&session, suite, file, cases) {
            Ok(recording) => recording,
            Err(failure) => {
                tally.fail(&relative(file), &failure);
                continue;
            }
        };
        for (name, failure) in &recording.failures {
            tally.fail(name, failure);
        }
        if recording.recorded == 0 {
            continue;
        }
        match replace(file, &recording.before, &recording.after) {
            Ok(()) => {
                print(diff(file, &recording.before.text, &recording.after.text));
                tally.recorded += recording.recorded;
            }
            Err(error) => tally.fail(&relative(file), &Failure::scenario(format!("{error:#}"))),
        }
    }
}

/// A reader sees the old file or the new one, and a link stays a link.
fn replace(file: &Path, before: &TextFile, after: &TextFile) -> anyhow::Result<()> {
    let write = || {
        let real = file.canonicalize()?;
        let permissions = real.metadata()?.permissions();
        ensure!(!permissions.readonly(), "it is read-only");
        let mut new = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
        new.write_all(&after.encode())?;
        new.as_file().set_permissions(permissions)?;
        new.as_file().sync_all()?;
        ensure!(std::fs::read(&real)? == before.encode(), "it was changed while its cases ran");
        new.persist(&real)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", relative(file)))
}

fn diff(file: &Path, before: &str, after: &str) -> String {
    let name = relative(file);
    harmless(similar::TextDiff::from_lines(before, after).unified_diff().header(&name, &name).to_string().trim_end())
}
