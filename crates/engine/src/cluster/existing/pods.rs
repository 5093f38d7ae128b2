//! Tells when a pod has come to rest under a real kubelet and a scheduler that kubetrial cannot question.

use kubetrial_judge::{Attempts, Doubt, Finding};
use kubetrial_model::{About, Check, Expect, Failure, Json, Problem};
use serde_json::Value;

/// `awaits_start` is whether a pod whose containers are still starting is unsettled.
pub fn attempts(pod: &Value, awaits_start: bool) -> Attempts {
    let waits_for = waits_for(pod);
    let is_starting = !pod.node_name().is_empty() && !pod.is("Ready") && waits_for.is_none();
    Attempts { is_status_due: awaits_start && is_starting, waits_for, ..Attempts::default() }
}

/// Why a pod is not ready, once that is more than a matter of time.
pub fn waits_for(pod: &Value) -> Option<String> {
    let containers =
        ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|key| pod["status"][key].items());
    let is_stuck = |state: &&Value| !["", "ContainerCreating", "PodInitializing"].contains(&state["reason"].text());
    let gates = Some(pod.condition("Ready")).filter(|ready| ready["reason"] == "ReadinessGatesNotReady");
    let cause = containers.map(|container| &container["state"]["waiting"]).find(is_stuck).or(gates)?;
    Some(format!("{}: {}", cause["reason"].text(), cause["message"].text()))
}

/// Whether it holds or fails alike before and after the containers have started, and so need not wait for an image.
pub fn is_blind_to_start(expect: &Expect) -> bool {
    expect.checks.iter().all(|check| match &check.value {
        Check::Object(partial) => {
            let (is_negative, partial) = (partial.is_negative(), partial.as_value());
            !is_negative
                && partial["status"].is_null()
                && partial["$count"].is_null()
                && !partial.kind().starts_with("Endpoint")
        }
        other => matches!(other.about(), About::Answer | About::Pods(_)),
    })
}

/// A canary pod would run on somebody's node, so a doubt about the scheduler is settled only by the pod being bound.
pub fn without_canary(finding: Finding) -> Finding {
    if !finding.as_ref().is_ok_and(|doubts| doubts.contains(&Doubt::Scheduler)) {
        return finding;
    }
    let why = "the scheduler may yet place it, and with --context it cannot be made to try again".to_owned();
    Err(Failure::expectation(Problem::Unsettled { of: "an unschedulable pod".into(), why }))
}

#[test]
fn a_pod_has_settled_once_it_is_ready_or_stuck() {
    let is_due =
        |status: Value| attempts(&serde_json::json!({"spec": {"nodeName": "a"}, "status": status}), true).is_status_due;
    let waiting = |reason| serde_json::json!({"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]});
    let ready =
        |status, reason| serde_json::json!({"conditions": [{"type": "Ready", "status": status, "reason": reason}]});
    let starting = [Value::Null, waiting("ContainerCreating"), ready("False", "ContainersNotReady")];
    assert_eq!(starting.map(is_due), [true; 3]);
    let settled = [ready("True", ""), waiting("ImagePullBackOff"), ready("False", "ReadinessGatesNotReady")];
    assert_eq!(settled.map(is_due), [false; 3]);
}
