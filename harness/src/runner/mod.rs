//! The libtest runner behind `kubetrial run` and `cargo test`. Each case is a test, so that Cargo, nextest and CI can
//! list, filter and report it.

mod agenda;
mod args;
mod clusters;
mod library;
mod rerun;
mod select;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Instant, SystemTime};

use agenda::{Agenda, Item, Work};
use anyhow::{Context, bail};
use clusters::Clusters;
use kubetrial_format::{FoundSuite, LoadOptions};
use kubetrial_model::{Failure, FailureKind, Outcome, Verdict};
use kubetrial_report::CaseResult;
use libtest_mimic::{Arguments, Completion, Conclusion, Failed, Trial};
use rerun::Rerun;

use crate::cli::Exit;
use crate::session::Runnable;

pub use args::{RunArgs, parse_shard};
pub use library::Runner;
pub use select::discover;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Command,
    Cargo,
}

/// What the cases of a run share.
struct Shared {
    clusters: Clusters,
    rerun: Rerun,
    results: Mutex<Vec<CaseResult>>,
    bring_up_failed: AtomicBool,
}

/// `vars` lie under those of `args`.
pub fn run(
    caller: Caller,
    paths: &[PathBuf],
    mut vars: BTreeMap<String, String>,
    args: &RunArgs,
) -> anyhow::Result<Exit> {
    let (started, clock) = (SystemTime::now(), Instant::now());
    args.reports.check()?;
    vars.extend(args.cluster.load_options().vars);
    let options = LoadOptions { vars, only: args.choice.only().cloned(), ..LoadOptions::default() };
    let selection = args.choice.select(discover(paths, &options)?, &args.cluster);
    // Cargo gives one filter to every test target, and expects those that it misses to pass.
    // nextest asks for a case that it has seen listed, and would take that for the case's pass.
    let may_be_empty = args.output.list || (caller == Caller::Cargo && args.choice.nextest_run().is_none());
    if selection.chose_nothing && !may_be_empty {
        bail!("nothing to run: none of the {} cases is chosen; `--list` alone names them", selection.left_out);
    }
    if let Some(path) = &args.output.logfile {
        std::fs::File::create(path).with_context(|| format!("cannot write {path}"))?;
    }
    if args.output.list || args.output.bench {
        let _ = libtest(args, names(selection.suites), selection.left_out);
        return Ok(Exit::Passed);
    }

    let Agenda { clusters: wanted, items } = Agenda::new(selection.suites, args, shuffle_seed(args));
    let visited = args.cluster.context.as_deref().filter(|_| !wanted.is_empty() && args.choice.nextest_run().is_none());
    let shared = Arc::new(Shared {
        clusters: Clusters::new(&wanted),
        rerun: Rerun::new(caller, paths, args),
        results: Mutex::default(),
        bring_up_failed: false.into(),
    });
    let trial = |item: Item| {
        let shared = shared.clone();
        Trial::ignorable_test(item.result.name.clone(), move || shared.run(item))
    };
    let trials = items.into_iter().map(trial).collect();
    let conclusion = std::thread::scope(|scope| {
        scope.spawn(|| shared.clusters.tend(wanted, args.pace.max_clusters));
        libtest(args, trials, selection.left_out)
    });

    let mut cases = std::mem::take(&mut *shared.results.lock().unwrap_or_else(PoisonError::into_inner));
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    let run = kubetrial_report::Run {
        backend: args.cluster.backend_name(),
        kubernetes: args.cluster.kubernetes.clone(),
        shard: args.choice.shard,
        started,
        seconds: clock.elapsed().as_secs_f64(),
        cases,
    };
    kubetrial_report::write(&run, &args.reports)?;
    let has_left_something = visited.is_some_and(crate::session::report_leftovers);
    Ok(match conclusion.has_failed() {
        _ if has_left_something || shared.bring_up_failed.load(Ordering::SeqCst) => Exit::Cluster,
        true => Exit::Failed,
        false => Exit::Passed,
    })
}

impl Shared {
    fn run(&self, Item { mut result, work }: Item) -> Result<Completion, Failed> {
        match work {
            Work::None => {}
            Work::Blocked(failure) => result.verdict = self.not_brought_up(failure),
            Work::Run { cluster, scenario } => {
                let ran = self.clusters.lend(cluster, |session| {
                    result.version.clone_from(&session.info().version);
                    session.run_case(Runnable { name: &result.name, scenario: &scenario }, |_| ())
                });
                result.verdict = ran.unwrap_or_else(|failure| self.not_brought_up(failure));
            }
        }
        if let Some(lapse) = &result.verdict.lapse {
            let heading = format!("warning: {} passes, but what it expects no longer held when it ended", result.name);
            let advice = "Give the program `runs` to have it judged at rest, or add `for`.";
            let text = kubetrial_report::failure_text(&lapse.clone().detail(advice));
            eprintln!("{}:\n{text}\n", kubetrial_report::one_line(&heading));
        }
        let completion = match &result.verdict.outcome {
            Outcome::Passed => Ok(Completion::Completed),
            Outcome::Ignored { reason } => Ok(Completion::ignored_with(reason)),
            Outcome::Failed(failure) => Err(format!(
                "{}\n\n{}",
                kubetrial_report::failure_text(failure).trim_end(),
                self.rerun.line(&result.name)
            )
            .into()),
        };
        self.results.lock().unwrap_or_else(PoisonError::into_inner).push(result);
        completion
    }

    fn not_brought_up(&self, failure: Failure) -> Verdict {
        self.bring_up_failed.fetch_or(failure.kind == FailureKind::Cluster, Ordering::SeqCst);
        failure.into()
    }
}

fn shuffle_seed(args: &RunArgs) -> Option<u64> {
    args.pace.shuffle_seed.or_else(|| {
        let seed = args.pace.shuffle.then(|| fastrand::u64(..))?;
        eprintln!("shuffled with --shuffle-seed {seed}");
        Some(seed)
    })
}

/// Trials that are only listed, never run.
fn names(suites: Vec<FoundSuite>) -> Vec<Trial> {
    suites.into_iter().flat_map(|found| found.cases).map(|case| unrun(case.name)).collect()
}

fn unrun(name: String) -> Trial {
    Trial::test(name, || Err("the case was not run".into()))
}

/// Runs or lists the trials, with libtest's output.
fn libtest(args: &RunArgs, mut trials: Vec<Trial>, left_out: usize) -> Conclusion {
    // libtest-mimic knows no tags or shards, and counts as filtered out only what it skips itself.
    trials.extend((0..left_out).map(|_| unrun(String::new())));
    let output = &args.output;
    let arguments = Arguments {
        exact: true,
        skip: vec![String::new()],
        list: output.list,
        bench: output.bench,
        quiet: output.quiet,
        format: output.format,
        color: output.color,
        logfile: output.logfile.clone(),
        test_threads: Some(args.pace.threads().min(trials.len() - left_out).max(1)),
        ..Arguments::default()
    };
    libtest_mimic::run(&arguments, trials)
}
