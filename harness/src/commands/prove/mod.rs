//! `kubetrial prove`: a regression case must pass now, and fail against the subject as it was.

mod proof;
mod revision;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use anyhow::ensure;
use kubetrial_engine::plan::SuitePlan;
use kubetrial_format::{FoundSuite, LoadOptions, discover};
use kubetrial_model::{Failure, FailureKind, Outcome, Suite, lock};
use kubetrial_report::{count, failure_text, one_line, print};

use self::proof::{Proof, catches};
use self::revision::Revisions;
use super::Exit;
use crate::runner;
use crate::session::{ClusterArgs, Runnable, Session, run_all, runnable};
use crate::supervisor::{identity, memory};

const TAG: &str = "regression";
/// Against an unfixed subject many cases wait out their `within`, which leaves the cores idle.
const SUITES_AT_ONCE: usize = 4;

/// Show that each case tagged `regression` passes now, and fails against the unfixed subject
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubetrial prove                         against each suite's `unfixed`
  kubetrial prove tests/chart --ref v1.2  against the repository as it was at v1.2")]
pub struct Args {
    /// Folders above, at or inside a suite, or scenario files [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The unfixed subject is the repository at this revision, with today's suite folder copied in.
    #[arg(long = "ref", value_name = "GIT_REF")]
    revision: Option<String>,
    /// How many clusters are up at once [default: 4, or fewer if memory is short]
    #[arg(long, env = "KUBETRIAL_MAX_CLUSTERS", value_name = "N")]
    max_clusters: Option<NonZeroUsize>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// One form of a suite's unfixed subject.
struct Form {
    label: String,
    /// The suite, as loaded for this form.
    found: Result<FoundSuite, Failure>,
}

struct OpenCluster {
    plan: SuitePlan,
    session: Session,
    /// Last, so that it is let go only once the cluster has ended.
    _ports: Option<MutexGuard<'static, ()>>,
}

impl OpenCluster {
    /// Those whose programs have fixed ports take turns.
    fn open(plan: SuitePlan, cases: &[Runnable], args: &ClusterArgs) -> Result<Self, Failure> {
        static FIXED_PORTS: Mutex<()> = Mutex::new(());
        let _ports = (!identity::fixed_ports(&plan).is_empty()).then(|| lock(&FIXED_PORTS));
        Ok(Self { session: Session::open_for(cases, plan.clone(), args)?, plan, _ports })
    }
}

pub fn run(mut args: Args) -> anyhow::Result<Exit> {
    args.cluster.max_clusters = args.max_clusters;
    let found = runner::discover(&args.paths, &args.cluster.load_options())?;
    // A file that does not load may hold a regression case, so it cannot be passed over.
    let mut faults = Vec::new();
    let mut suites: Vec<_> = found.iter().filter_map(|found| runnable(found, &mut faults)).collect();
    for (suite, cases) in &mut suites {
        cases.retain(|case| case.scenario.tags.iter().any(|tag| tag == TAG));
        cases.retain(|case| {
            let reason = args.cluster.ignore_reason(suite, case.scenario);
            reason.map(|reason| print(one_line(&format!("{}: ignored, {reason}\n", case.name)))).is_none()
        });
    }
    suites.retain(|(_, cases)| !cases.is_empty());
    ensure!(
        !suites.is_empty() || !faults.is_empty(),
        "nothing to prove: no case that can run here has `tags: [{TAG}]`"
    );
    let today = suites.iter().map(|(suite, _)| *suite);
    let revisions = args.revision.as_deref().map(|revision| Revisions::export(revision, today)).transpose()?;

    let at_once = args.max_clusters.map_or_else(|| memory::room_for_clusters().min(SUITES_AT_ONCE), NonZeroUsize::get);
    let prove_suite = |(suite, cases): (&Suite, Vec<Runnable>)| {
        let forms = forms(suite, revisions.as_ref(), &args.cluster);
        let proofs = prove(suite, &cases, &forms, &args.cluster);
        let text = suite_text(suite, &forms, &proofs);
        print(revisions.as_ref().map_or_else(|| text.clone(), |revisions| revisions.name_files(&text)));
        proofs.iter().map(Proof::exit).collect::<Vec<_>>()
    };
    let exits = crate::parallel::in_parallel(at_once, suites, prove_suite).concat();

    let (proven, total) = (exits.iter().filter(|&&exit| exit == Exit::Passed).count(), exits.len());
    let mut exit = exits.into_iter().max().unwrap_or(Exit::Passed);
    if args.cluster.context.as_deref().is_some_and(crate::session::report_leftovers) {
        exit = Exit::Cluster;
    }
    for (name, failure) in &faults {
        print(format!("{}\n{}\n", one_line(&format!("{name} does not load:")), failure_text(failure)));
        exit = exit.max(Exit::Failed);
    }
    let unloaded =
        if faults.is_empty() { String::new() } else { format!("; {} not loaded", count(faults.len(), "file")) };
    print(format!("{proven} of {} proven{unloaded}", count(total, "regression case")));
    Ok(exit)
}

fn suite_text(suite: &Suite, forms: &[Form], proofs: &[Proof]) -> String {
    let mut paragraphs: Vec<_> = proofs.iter().map(Proof::text).collect();
    for (index, form) in forms.iter().enumerate().filter(|_| forms.len() > 1) {
        if !proofs.iter().any(|proof| proof.unfixed.get(index).is_some_and(|(_, outcome)| catches(outcome))) {
            paragraphs.push(one_line(&format!("note: none of these cases catches {} of {}", form.label, suite.name)));
        }
    }
    paragraphs.join("\n\n") + "\n"
}

fn forms(suite: &Suite, revisions: Option<&Revisions>, args: &ClusterArgs) -> Vec<Form> {
    let load = |label, file: PathBuf, unfixed| {
        let folder = file.parent().unwrap_or(&file).to_owned();
        let found = discover(&[folder], &LoadOptions { unfixed, ..args.load_options() }).map_err(Failure::from);
        // Suites nested in this one are found too.
        let is_it = |found: &FoundSuite| found.suite.as_ref().map_or(found.name == suite.name, |it| it.file == file);
        let missing = || Failure::scenario("the suite does not load in this form");
        Form { label, found: found.and_then(|found| found.into_iter().find(is_it).ok_or_else(missing)) }
    };
    if let Some(revisions) = revisions {
        return vec![load(format!("at {}", revisions.name()), revisions.file_of(suite), None)];
    }
    let label = |index: usize| if suite.unfixed == 1 { "unfixed".into() } else { format!("unfixed {}", index + 1) };
    (0..suite.unfixed).map(|index| load(label(index), suite.file.clone(), Some(index))).collect()
}

fn prove<'a>(suite: &Suite, cases: &[Runnable<'a>], forms: &'a [Form], args: &ClusterArgs) -> Vec<Proof<'a>> {
    let mut open = None;
    let fixed = outcomes(&mut open, suite, cases, args, args.keep);
    let mut proofs: Vec<_> =
        cases.iter().zip(fixed).map(|(case, fixed)| Proof { name: case.name, fixed, unfixed: Vec::new() }).collect();
    // A case that fails today proves nothing by failing again.
    let mut passed: Vec<_> = proofs.iter_mut().filter(|proof| proof.fixed == Outcome::Passed).collect();
    for form in forms {
        let twins: Vec<_> = passed.iter().map(|proof| form.twin(proof.name)).collect();
        let (suites, cases): (Vec<_>, Vec<_>) = twins.iter().flatten().copied().unzip();
        let mut ran = suites.first().map(|suite| outcomes(&mut open, suite, &cases, args, false)).into_iter().flatten();
        for (proof, twin) in passed.iter_mut().zip(twins) {
            let outcome = twin.map_or_else(|failure| Some(Outcome::Failed(failure)), |_| ran.next());
            proof.unfixed.extend(outcome.map(|outcome| (form.label.as_str(), outcome)));
        }
    }
    proofs
}

impl Form {
    /// The case of this name, in this form.
    fn twin(&self, name: &str) -> Result<(&Suite, Runnable<'_>), Failure> {
        let found = self.found.as_ref().map_err(Clone::clone)?;
        let suite = found.suite.as_ref().map_err(Clone::clone)?;
        // A file that does not load is one case, named after the file.
        let holds_it = |file: &str| name.strip_prefix(file).is_some_and(|rest| rest.starts_with("::"));
        let case = found.cases.iter().find(|case| case.name == name || case.scenario.is_err() && holds_it(&case.name));
        let case = case.ok_or_else(|| Failure::scenario("there is no case of this name"))?;
        Ok((suite, Runnable { name: &case.name, scenario: case.scenario.as_ref().map_err(Clone::clone)? }))
    }
}

/// `open` holds the last cluster: forms that install the same, and differ only in what their cases render, share it.
/// `keep` leaves the objects of a case that fails.
fn outcomes(
    open: &mut Option<OpenCluster>,
    suite: &Suite,
    cases: &[Runnable],
    args: &ClusterArgs,
    keep: bool,
) -> Vec<Outcome> {
    let opened = args.suite_plan(suite).and_then(|plan| match open.take().filter(|last| last.plan == plan) {
        Some(same) => Ok(same),
        None => OpenCluster::open(plan, cases, args),
    });
    match opened.map(|opened| &open.insert(opened).session) {
        Ok(session) => run_all(cases, |&case| match args.ignore_reason(suite, case.scenario) {
            Some(reason) => Outcome::Ignored { reason },
            None => session.run_case(case, |plan| plan.keep = keep).outcome,
        }),
        // Whatever went wrong, it was no case's `expect`.
        Err(failure) if failure.kind == FailureKind::Expectation => {
            vec![Outcome::Failed(failure.blaming(FailureKind::Cluster)); cases.len()]
        }
        Err(failure) => vec![Outcome::Failed(failure); cases.len()],
    }
}
