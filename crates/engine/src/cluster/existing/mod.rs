//! What the engine does otherwise on a cluster that exists, where nodes, kubelets and most objects are not its own.
//!
//! No safety rests on this module: the cluster's gateway refuses any write to what the suite did not make.

mod clean_up;
pub mod install;
pub mod pods;
mod settle;
pub mod webhooks;

use kubetrial_cluster::control_plane::existing::has_built_in_parameters;
use kubetrial_kube::{Request, SYSTEM_NAMESPACE};
use kubetrial_model::{About, Action, Expect, Failure, Install, Json, Scenario, Webhooks, kind};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::plan::{CasePlan, SuitePlan};
use crate::{isolation, stand_in};

const NODES: &str = "simulated nodes, which --context does not give";
const KUBELET: &str = "a simulated kubelet, which --context does not give";
const FITS: &str = "`fits`, which --context does not give";
/// Such a webhook would fail everybody's requests.
const WEBHOOKS: &str = "a way from the API server to a program's webhooks, which --context does not give";
const PARAMETERS: &str = "a cluster of its own: removing a policy with built-in parameters can break later ones";
const EVENTS: &str = "a cluster that stores events with its other objects";

/// What a case needs that no existing cluster gives, as far as that shows before its sources are rendered.
pub fn case_needs<S>(scenario: &Scenario<S>) -> Option<&'static str> {
    let in_steps = scenario.steps.iter().find_map(|step| match step.action {
        Action::Nodes(_) | Action::Drain(_) => Some(NODES),
        Action::Pods { .. } => Some(KUBELET),
        _ => step.expect.iter().flat_map(Expect::placement).any(|check| check.fits.is_some()).then_some(FITS),
    });
    (!scenario.nodes.is_empty()).then_some(NODES).or(in_steps)
}

/// The same for an entry of `install`.
pub fn entry_needs<S>(entry: &Install<S>) -> Option<&'static str> {
    matches!(entry, Install::Program(program) if program.webhooks != Webhooks::None).then_some(WEBHOOKS)
}

fn object_needs(object: &Value) -> Option<&'static str> {
    kind::NODE.describes(object).then_some(NODES).or(has_built_in_parameters(object).then_some(PARAMETERS))
}

/// What one existing cluster cannot give a suite's cases.
#[derive(Default)]
pub struct Limits {
    suite_needs: Option<&'static str>,
    /// Large clusters keep events in a store of their own, whose revisions say nothing of when a step began.
    has_events_apart: bool,
}

impl Limits {
    pub async fn of(cluster: &Cluster, plan: &SuitePlan) -> Result<Self, Failure> {
        if !cluster.is_existing() {
            return Ok(Self::default());
        }
        let in_entries = plan.install.iter().find_map(|entry| entry_needs(&entry.value));
        let suite_needs = in_entries.or_else(|| stand_in::objects(&plan.install).find_map(object_needs));
        let api = &cluster.simulator;
        let event = json!({
            "metadata": {"name": "kubetrial-probe", "namespace": SYSTEM_NAMESPACE},
            "involvedObject": {"namespace": SYSTEM_NAMESPACE},
        });
        let before = api.revision().await?;
        let written = api.send_ok(Request::create(&kind::EVENT, &event)).await?.revision();
        Ok(Self { suite_needs, has_events_apart: !(before + 1..=api.revision().await?).contains(&written) })
    }

    /// Then nothing is installed.
    pub fn ignores_suite(&self) -> bool {
        self.suite_needs.is_some()
    }

    pub fn exceeded_by(&self, CasePlan { scenario, .. }: &CasePlan) -> Option<&'static str> {
        let is_about_events = |about| match about {
            About::Partial(partial) => partial.as_value().kind() == kind::EVENT.name,
            about => matches!(about, About::Events(_)),
        };
        let mut topics = scenario.steps.iter().flat_map(|step| &step.expect).flat_map(Expect::topics);
        self.suite_needs
            .or_else(|| case_needs(scenario))
            .or_else(|| isolation::objects(scenario).find_map(object_needs))
            .or_else(|| (self.has_events_apart && topics.any(is_about_events)).then_some(EVENTS))
    }
}

impl Cluster {
    pub fn is_existing(&self) -> bool {
        self.plane.guest().is_some()
    }

    /// Whether an object is outside the suite's namespaces on an existing cluster, and not of its making.
    pub fn is_foreign(&self, object: &Value) -> bool {
        self.plane.guest().is_some_and(|guest| !guest.has_made(object))
    }
}
