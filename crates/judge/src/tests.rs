//! Judges made-up moments that a real cluster passes through too quickly to catch in a test.

use std::sync::Arc;

use kubetrial_model::simulation::VolumeOutlook;
use kubetrial_model::{
    Check, ConditionCheck, Entry, Expect, Json, Located, Pattern, PlacementCheck, Unschedulable, kind,
};
use serde_json::{Value, json};

use crate::*;

fn located<T>(value: T) -> Located<T> {
    Located { value, at: Default::default() }
}

fn object(kind: &Kind, name: &str, owner: Option<&Value>, fields: Value) -> Value {
    let owners = owner.map(|owner| {
        json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "uid": owner.uid(), "controller": true}])
    });
    let mut object = json!({"apiVersion": kind.api_version(), "kind": kind.name, "metadata": {
        "name": name, "namespace": "n", "uid": name, "generation": 1, "resourceVersion": "10", "ownerReferences": owners,
    }});
    json_patch::merge(&mut object, &fields);
    object
}

fn running(name: &str, owner: &Value) -> Value {
    let conditions = ["PodScheduled", "Ready"].map(|name| json!({"type": name, "status": "True"}));
    let status = json!({"phase": "Running", "conditions": conditions});
    object(&kind::POD, name, Some(owner), json!({"spec": {"nodeName": "a"}, "status": status}))
}

fn pending(name: &str, owner: &Value, message: &str) -> Value {
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
    let fields = json!({"spec": {"nodeSelector": {"pool": "none"}}, "status": {"conditions": [condition]}});
    object(&kind::POD, name, Some(owner), fields)
}

fn job() -> Value {
    let fields = json!({"spec": {"parallelism": 1, "completions": 1}, "status": {"startTime": "now", "active": 1}});
    object(&kind::JOB, "gate", None, fields)
}

/// These objects, on the healthy nodes `a` and `b`, which were last changed at revision 5.
fn moment(objects: &[&Value]) -> Observation {
    let node = |name| {
        let status = json!({"allocatable": {"pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]});
        Entry::new(
            object(&kind::NODE, name, None, json!({"metadata": {"resourceVersion": "5"}, "status": status})),
            None,
        )
    };
    let seen = |object: &&Value| {
        let kind = kind::WORKLOADS.iter().find(|kind| kind.describes(object)).unwrap();
        Seen { key: kind.key_of(object), entry: Entry::new((*object).clone(), None), reach: Reach::Own }
    };
    Observation { objects: objects.iter().map(seen).collect(), nodes: vec![node("a"), node("b")], ..Default::default() }
}

fn accept(seen: &mut Observation, pod: &str, nodes: &[&str]) {
    let accepted = Some(Arc::new(nodes.iter().map(ToString::to_string).collect()));
    seen.attempts.insert(pod.to_owned(), Attempts { accepted, ..Default::default() });
}

fn judge(expect: Expect, seen: &Observation) -> Finding {
    let subject = Some(seen.objects[0].key.clone());
    Question { expect: &expect, subject, targets: vec![], since: 0, has_stand_in: false }.judge(seen, Detail::Full)
}

fn placement(check: PlacementCheck) -> Expect {
    Expect { checks: vec![located(Check::Placement(check))], ..Default::default() }
}

fn fits(nodes: &[&str]) -> Expect {
    placement(PlacementCheck { fits: Some(nodes.iter().map(ToString::to_string).collect()), ..Default::default() })
}

fn unschedulable() -> Expect {
    placement(PlacementCheck { unschedulable: Some(Unschedulable::All), ..Default::default() })
}

fn available() -> Expect {
    let pattern = |text: &str| Pattern::new(text.into()).unwrap();
    let check = ConditionCheck {
        kind: pattern("Available"),
        status: Some(pattern("True")),
        reason: None,
        message: None,
        of: None,
    };
    Expect { checks: vec![located(Check::Condition(check))], ..Default::default() }
}

#[test]
fn an_operator_is_not_judged_while_its_pods_are_on_their_way() {
    let (expect, kennel) = (available(), Kind { name: "Kennel".into(), ..kind::POD.clone() });
    let status = json!({"status": {"conditions": [{"type": "Available", "status": "True"}]}});
    let input = object(&kennel, "yard", None, status);
    let judged = |pod: &Value, has_stand_in| {
        let mut seen = moment(&[&job(), pod]);
        seen.objects.push(Seen {
            key: kennel.key_of(&input),
            entry: Entry::new(input.clone(), None),
            reach: Reach::Own,
        });
        let subject = Some(kennel.key_of(&input));
        Question { expect: &expect, subject, targets: vec![], since: 0, has_stand_in }.judge(&seen, Detail::Full)
    };
    let unbound = object(&kind::POD, "pod", Some(&job()), json!({}));
    assert!(kubetrial_report::summary(&judged(&unbound, true).unwrap_err()).ends_with("waits for the scheduler"));
    assert_eq!(judged(&unbound, false), Ok(Doubts::new()));
    assert_eq!(judged(&running("pod", &job()), true), Ok(Doubts::new()));
}

#[test]
fn a_lucky_binding_is_shown_node_by_node() {
    let mut seen = moment(&[&job(), &running("pod", &job())]);
    accept(&mut seen, "pod", &["a", "b"]);
    let failure = judge(fits(&["a"]), &seen).unwrap_err();
    assert_eq!(kubetrial_report::summary(&failure), "placement of Job/gate: fits 1 node that it should not");
    assert_eq!(
        kubetrial_report::detail(&failure),
        "node  expected  actual  why\na     fits      fits\nb     -         FITS"
    );
    assert_eq!(judge(fits(&["a", "b"]), &seen), Ok(Doubts::new()));
}

#[test]
fn fits_is_unknown_once_a_node_changes_after_the_binding() {
    let mut seen = moment(&[&job(), &running("pod", &job())]);
    accept(&mut seen, "pod", &["a"]);
    seen.nodes[1].placed = 11;
    assert!(
        kubetrial_report::summary(&judge(fits(&["a"]), &seen).unwrap_err())
            .ends_with("Pod/pod was bound before the nodes changed")
    );
}

#[test]
fn a_pod_that_we_hold_back_is_not_unschedulable() {
    let real = moment(&[&job(), &pending("pod", &job(), "0/2 nodes are available")]);
    assert_eq!(judge(unschedulable(), &real), Ok(Doubts::new()));
    let held = moment(&[&job(), &pending("pod", &job(), "0/2 nodes are available: 2 held back by kubetrial")]);
    assert!(
        kubetrial_report::summary(&judge(unschedulable(), &held).unwrap_err())
            .contains("neither bound nor unschedulable")
    );
}

#[test]
fn an_unschedulable_verdict_that_nothing_explains_is_doubted() {
    let mut pod = pending("pod", &job(), "0/2 nodes are available");
    pod["spec"]["nodeSelector"] = json!({});
    assert_eq!(judge(unschedulable(), &moment(&[&job(), &pod])), Ok([Doubt::Scheduler].into()));
}

#[test]
fn a_rejection_for_a_volume_counts_only_as_far_as_it_will_last() {
    let mut pod = pending("pod", &job(), "pod has unbound immediate PersistentVolumeClaims");
    pod["spec"]["nodeSelector"] = json!({});
    let with = |outlook| {
        let mut seen = moment(&[&job(), &pod]);
        seen.attempts.insert("pod".to_owned(), Attempts { volumes: Some(outlook), ..Default::default() });
        judge(unschedulable(), &seen)
    };
    assert!(
        kubetrial_report::summary(&with(VolumeOutlook::Provided).unwrap_err())
            .ends_with("waits for the scheduler to see its volumes")
    );
    assert_eq!(with(VolumeOutlook::Open), Ok([Doubt::Scheduler, Doubt::Derived(kind::CLAIM.clone())].into()));
    assert_eq!(with(VolumeOutlook::Hopeless), Ok(Doubts::new()));
}

#[test]
fn a_daemon_set_with_only_some_of_its_pods_has_not_settled() {
    let status = json!({"observedGeneration": 1, "desiredNumberScheduled": 2, "currentNumberScheduled": 1,
        "numberReady": 1, "numberAvailable": 1, "updatedNumberScheduled": 1});
    let set = object(&kind::DAEMON_SET, "agent", None, json!({"status": status}));
    let check = PlacementCheck { bound_to: Some(["a".to_owned()].into()), count: Some(1), ..Default::default() };
    let failure = judge(placement(check), &moment(&[&set, &running("pod", &set)])).unwrap_err();
    assert_eq!(kubetrial_report::summary(&failure), "DaemonSet/agent has not settled: it is creating pods");
}

/// An update from one running pod to one that no node takes.
fn rolling_update(max_unavailable: u32) -> Observation {
    let controller = |kind, name, owner, revision: &str, mut fields: Value| {
        fields["metadata"] = json!({"annotations": {"deployment.kubernetes.io/revision": revision}});
        fields["spec"]["replicas"] = 1.into();
        fields["status"]["observedGeneration"] = 1.into();
        object(kind, name, owner, fields)
    };
    let fields = json!({
        "spec": {"strategy": {"rollingUpdate": {"maxSurge": "25%", "maxUnavailable": max_unavailable}}},
        "status": {"replicas": 2, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
            "conditions": [{"type": "Available", "status": "True"}]},
    });
    let web = controller(&kind::DEPLOYMENT, "web", None, "2", fields);
    let serving = json!({"status": {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}});
    let old = controller(&kind::REPLICA_SET, "old", Some(&web), "1", serving);
    let new = controller(&kind::REPLICA_SET, "new", Some(&web), "2", json!({"status": {"replicas": 1}}));
    moment(&[&web, &old, &new, &running("old-pod", &old), &pending("new-pod", &new, "0/2 nodes are available")])
}

#[test]
fn a_rolling_update_is_judged_only_once_its_limits_stop_it() {
    assert_eq!(judge(available(), &rolling_update(0)), Ok(Doubts::new()));
    let failure = judge(available(), &rolling_update(1)).unwrap_err();
    assert_eq!(kubetrial_report::summary(&failure), "Deployment/web has not settled: it is rolling out");
}

#[test]
fn a_pod_whose_maker_is_gone_is_a_passing_moment() {
    let failure =
        judge(placement(PlacementCheck { count: Some(1), ..Default::default() }), &moment(&[&running("pod", &job())]));
    assert_eq!(kubetrial_report::summary(&failure.unwrap_err()), "Pod/pod has not settled: its Job is gone");
}
