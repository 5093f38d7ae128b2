//! Renders the subject, and has the cluster say what comes of it on the audit's nodes.

use std::cell::RefCell;

use anyhow::bail;
use kubetrial_engine::plan::{CasePlan, ClusterInfo, Rendered};
use kubetrial_engine::render::{self, Context};
use kubetrial_model::{Action, Failure, Manifest, StepFacts, pod_spec_pointer};

use super::fleet::AuditNodes;
use super::prepare::Prepared;
use super::subject::Subject;
use super::{Args, Stopped, stay};
use crate::session::Session;

const WITHOUT_LOOKUP: &str =
    "the chart does not render on this cluster, so it is audited as `helm template` renders it";

pub struct Survey {
    pub prepared: Prepared,
    pub fleet: AuditNodes,
    pub facts: StepFacts,
    pub notes: Vec<String>,
}

pub fn run(session: &Session, plan: &mut CasePlan, subject: &Subject, args: &Args) -> anyhow::Result<Survey> {
    let given = plan.scenario.given.clone().map(objects).transpose()?.unwrap_or_default();
    let prepare = |rendered: Vec<Manifest>| Prepared::new(rendered, given.clone(), session.info());
    let mut notes = Vec::new();
    let mut cluster = session.info().clone();
    cluster.api_versions.extend(given.iter().flat_map(render::api_versions_of));
    let rendered =
        render_leniently(subject, &Context { cluster: &cluster, ..session.context(&plan.namespace) }, &mut notes);

    // A chart may look up what is given, so it is rendered again once that is there.
    let sees_given = subject.helm().is_some() && !given.is_empty();
    let prepared = prepare(if sees_given { rendered.unwrap_or_default() } else { rendered? });
    let fleet = AuditNodes::new(&args.taint, &args.label, &prepared.workloads);
    plan.scenario.nodes = fleet.nodes();
    let input =
        if sees_given { Rendered::Later(subject.input.clone()) } else { Rendered::Objects(prepared.objects.clone()) };
    plan.scenario.steps[0].action = Action::Input(input);
    let outcome = RefCell::new((anyhow::Ok(prepared), notes));
    let facts = session.facts_rendering(plan, |_, context| {
        let mut notes = Vec::new();
        let prepared = render_leniently(subject, context, &mut notes).map(prepare);
        let objects =
            prepared.as_ref().map(|it| it.objects.clone()).map_err(|error| Failure::scenario(error.to_string()));
        drop(outcome.replace((prepared, notes)));
        objects.map(Rendered::Objects)
    });
    let (prepared, notes) = outcome.into_inner();
    let (prepared, mut facts) = (prepared?, facts.map_err(Stopped)?);
    facts.workloads.iter_mut().for_each(stay::restore);
    add_hidden_refusals(&mut facts, session, plan, &prepared).map_err(Stopped)?;
    Ok(Survey { prepared, fleet, facts, notes })
}

/// A chart may insist on an API or an object that its users' clusters have, and this bare one lacks.
fn render_leniently(subject: &Subject, context: &Context, notes: &mut Vec<String>) -> anyhow::Result<Vec<Manifest>> {
    let mut rendered = render::source(&subject.input, context).map_err(Stopped)?;
    if let Rendered::Refused { stderr, .. } = &rendered {
        let cluster = &ClusterInfo { kubeconfig: Default::default(), ..context.cluster.clone() };
        if let Ok(offline @ Rendered::Objects(_)) = render::source(&subject.input, &Context { cluster, ..*context }) {
            notes.push(format!("{WITHOUT_LOOKUP}: {}", stderr.trim()));
            rendered = offline;
        }
    }
    let objects = objects(rendered)?;
    require_workloads(&objects).map(|()| objects)
}

/// What was taken out of a workload may be just what makes it invalid, so the API server sees each as it was,
/// too. With no nodes, that settles at once.
fn add_hidden_refusals(
    facts: &mut StepFacts,
    session: &Session,
    plan: &CasePlan,
    prepared: &Prepared,
) -> Result<(), Failure> {
    let uncut: Vec<Manifest> = prepared.workloads.iter().filter_map(|workload| workload.uncut.clone()).collect();
    if uncut.is_empty() {
        return Ok(());
    }
    let mut plan = CasePlan { namespace: kubetrial_engine::plan::new_namespace(), ..plan.clone() };
    (plan.scenario.nodes, plan.scenario.given) = (Vec::new(), None);
    plan.scenario.steps[0].action = Action::Input(Rendered::Objects(uncut));
    for refusal in session.facts(&plan)?.refusals {
        let is_invalid = matches!(refusal.code, 400 | 422);
        if is_invalid && !facts.refusals.iter().any(|known| known.of == refusal.of) {
            facts.workloads.retain(|seen| Some(&seen.workload) != refusal.of.as_ref());
            facts.refusals.push(refusal);
        }
    }
    Ok(())
}

pub fn objects(rendered: Rendered) -> anyhow::Result<Vec<Manifest>> {
    match rendered {
        Rendered::Objects(objects) => Ok(objects),
        Rendered::Later(_) => unreachable!("an audit runs no command"),
        Rendered::Refused { stderr, .. } => {
            bail!(
                "the chart does not render:\n\n{}\n\nIf it needs values, give them with -f FILE or --set.",
                kubetrial_report::harmless(stderr.trim_end())
            )
        }
    }
}

pub fn require_workloads(objects: &[Manifest]) -> anyhow::Result<()> {
    if !objects.iter().any(|manifest| pod_spec_pointer(&manifest.object).is_some()) {
        bail!(
            "no workload to audit among {}: there is no Pod, Deployment, StatefulSet, DaemonSet, Job or CronJob",
            kubetrial_report::count(objects.len(), "object")
        );
    }
    Ok(())
}
