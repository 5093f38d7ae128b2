//! The result of a case. The terminal and every report render this one value.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Failure, ObjectRef, Problem, Refusal, ReleaseError, StuckHook};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    /// The case's own time, without its wait for a cluster or a lock.
    pub seconds: f64,
    /// What was seen, for each step that was begun. No value of a Secret is in it.
    pub steps: Vec<StepFacts>,
    /// What held when it was judged, and no longer at the end of the case.
    pub lapse: Option<Failure>,
    /// A program did something that may be this case's doing or another's. Only a run alone can tell.
    pub is_in_doubt: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Passed,
    Ignored { reason: String },
    Failed(Failure),
}

impl From<Failure> for Verdict {
    fn from(failure: Failure) -> Self {
        Outcome::Failed(failure).into()
    }
}

impl From<Outcome> for Verdict {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, seconds: 0.0, steps: Vec::new(), lapse: None, is_in_doubt: false }
    }
}

/// What a step saw.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StepFacts {
    /// The objects that the action wrote or tried to.
    pub inputs: Vec<ObjectRef>,
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<String>,
    /// Only a survey goes on after one.
    pub stuck_hooks: Vec<StuckHook>,
    /// Why Helm would reject a release. Only a survey goes on after one.
    pub release_errors: Vec<ReleaseError>,
    /// Under `interrupt`: how many writes of the controllers were stored.
    pub writes: usize,
    /// In a survey: the settled, current conditions of each input object that has some.
    pub conditions: Vec<(ObjectRef, Vec<Value>)>,
    /// The workloads that `placement` selected; in a survey, all of them.
    pub workloads: Vec<WorkloadFacts>,
}

impl StepFacts {
    /// Why Helm would not complete the step's install or upgrade, whatever the API server admits.
    pub fn get_helm_failure(&self) -> Option<Failure> {
        let rejection = self.release_errors.first().cloned().map(Problem::ReleaseRejected);
        rejection.or_else(|| self.stuck_hooks.first().cloned().map(Problem::HookStuck)).map(Failure::expectation)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkloadFacts {
    /// The outermost built-in owner of its pods, or the pod itself.
    pub workload: ObjectRef,
    pub namespace: String,
    /// Whether the scenario made it, as against an operator.
    pub is_input: bool,
    /// In a survey: one of its pods as it was admitted; an unschedulable one, if there is any.
    pub pod: Option<Value>,
    pub pods: usize,
    pub unschedulable: usize,
    /// Why its controller could not create a pod.
    pub pods_refused: Option<String>,
    /// Why `fits` cannot be known for it; the rows then show only bindings.
    pub fits_unknown: Option<String>,
    pub nodes: Vec<NodeRow>,
}

/// The JSON report has it as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeRow {
    pub node: String,
    /// What `fits` said of this node.
    pub expected: Option<bool>,
    pub fits: bool,
    pub bound: bool,
    pub why: String,
}
