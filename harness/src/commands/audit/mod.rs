//! `kubetrial audit`: where each workload of a chart, overlay or manifest may run, with no scenario.
//!
//! `prepare` makes the objects fit for a bare cluster, `survey` tries them on the `fleet`'s nodes, and `rules`,
//! `references`, `budgets`, `own_policy` and `crds` turn the facts into `findings`.
//! `print` and `save` render that one result.

mod accept;
mod budgets;
mod chart;
mod crds;
mod findings;
mod fleet;
mod own_policy;
mod prepare;
mod print;
mod references;
mod rules;
mod save;
mod stay;
mod subject;
mod survey;
mod upgrade;
mod values_keys;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use findings::Audit;
use kubetrial_engine::plan::{CasePlan, new_namespace};
use kubetrial_engine::{Needs, render};
use kubetrial_model::{Action, Failure, FailureKind, Scenario, Source, Step, Taint};
use subject::Subject;
use survey::{Survey, objects, require_workloads};

use super::Exit;
use crate::session::{ClusterArgs, Session};

/// A survey ends as soon as all has settled, so a generous limit costs nothing.
const PATIENCE: Duration = Duration::from_secs(60);

const EXAMPLES: &str = "\
Examples:
  kubetrial audit --helm charts/app
  kubetrial audit --helm charts/app -f prod.yaml --taint dedicated=infra:NoSchedule
  kubetrial audit --helm charts/app --set replicas=3 --upgrade-from app-1.2.0.tgz --strict
  kubetrial audit --kustomize config/default --save tests/placement.scenario.yaml
  kubetrial audit deploy/*.yaml --json

Exit codes: 0 no finding that fails; 1 such a finding; 2 wrong usage, or no workload; 3 no cluster could be brought up.";

/// Show where each workload of a chart, overlay or manifest can run, and flag the ones that mishandle taints
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    subject: subject::Args,
    /// Add a pool of nodes with this taint, which every workload must reach. Repeat it for a pool with several
    #[arg(long, value_name = "KEY[=VALUE]:EFFECT", value_parser = kubetrial_format::parse_taint)]
    taint: Vec<Taint>,
    /// Give every node this label, for workloads that select it
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Make the findings of a rule notes: all of them, or those about one object. May be repeated
    #[arg(long, value_name = "RULE[=Kind/name]", value_parser = accept::parse)]
    accept: Vec<accept::Accepted>,
    /// Fail on every finding, also on blocks-drain and on a hook that no install runs
    #[arg(long)]
    strict: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Write a scenario that fails for as long as the findings remain
    #[arg(long, value_name = "NAME.scenario.yaml")]
    save: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

/// A failure that ends the audit.
#[derive(Debug, thiserror::Error)]
#[error("{}", kubetrial_report::failure_text(.0))]
struct Stopped(Failure);

pub fn run(args: Args) -> anyhow::Result<Exit> {
    audit(&args).or_else(|error| match error.downcast_ref() {
        Some(Stopped(failure)) if failure.kind != FailureKind::Scenario => {
            let _ = writeln!(std::io::stderr(), "error: {error}");
            Ok(Exit::Cluster)
        }
        _ => Err(error),
    })
}

fn audit(args: &Args) -> anyhow::Result<Exit> {
    let mut subject = Subject::new(&args.subject)?;
    let target = args.save.as_deref().map(|file| save::SaveTarget::new(file, &subject)).transpose()?;
    let suite = args.cluster.empty_plan();
    let (bin_dir, helm) = (suite.cluster.bin_dir.clone(), suite.cluster.helm);
    if subject.helm().is_none() {
        // Only a chart asks about the cluster, so a fault in anything else need not wait for one.
        let context =
            render::Context { namespace: "default", cluster: &Default::default(), bin_dir: bin_dir.as_deref() };
        require_workloads(&objects(render::source(&subject.input, &context).map_err(Stopped)?)?)?;
    }

    let session = Session::open(suite, Needs::EVERYTHING, &args.cluster).map_err(Stopped)?;
    // The objects are edited before they are sent, so the plan gets them afterwards.
    let mut plan = session.plan("audit", &scenario(&subject)).map_err(Stopped)?;
    (plan.survey, plan.timeout) = (true, args.cluster.timeout.unwrap_or(PATIENCE));
    let Survey { prepared, fleet, facts, notes } = survey::run(&session, &mut plan, &subject, args)?;
    let mut audit = Audit::new(&prepared, &fleet, &facts, &plan.namespace);
    audit.notes.extend(notes);
    audit.add_policy_denials(&own_policy::find_denials(&session, &plan, &prepared).map_err(Stopped)?, &plan.namespace);
    if let Some((old, new)) = subject.upgrade_from.as_ref().zip(subject.helm()) {
        let namespace = new_namespace();
        let plan = CasePlan { namespace: namespace.clone(), ..plan.clone() };
        audit.add_upgrade(&upgrade::survey(&session, plan, new, old, &prepared).map_err(Stopped)?, &facts, &namespace);
    }
    accept::apply(&args.accept, &mut audit);
    if args.strict {
        audit.make_all_fatal();
    }
    let context = session.context(&plan.namespace);
    subject.resolve_settings(&context).map_err(Stopped)?;
    if let Some(helm) = subject.helm() {
        values_keys::attach(&mut audit, helm, &prepared.workloads, &context);
    }
    drop(session);

    let text = if args.json { print::json(&audit) } else { print::text(&audit, &fleet) };
    kubetrial_report::print_result(&text)?;
    if let Some(target) = target {
        let saved = target.write(&save::SavedScenario {
            audit: &audit,
            subject: &subject,
            prepared: &prepared,
            fleet: &fleet,
            namespace: &plan.namespace,
            helm,
        })?;
        let _ = writeln!(std::io::stderr(), "{saved}");
    }
    Ok(if audit.fatal_findings() == 0 { Exit::Passed } else { Exit::Failed })
}

fn scenario(subject: &Subject) -> Scenario<Source> {
    let at = subject.input.at.clone();
    let action = Action::Observe;
    Scenario {
        at: at.clone(),
        description: None,
        links: Vec::new(),
        tags: Vec::new(),
        requires: Default::default(),
        nodes: Vec::new(),
        namespace: Default::default(),
        given: subject.given.clone(),
        steps: vec![Step { at, action, user: None, strict: true, interrupt: false, expect: None }],
    }
}
