//! A Kubernetes program that gets little time changes no verdict.

use std::time::Duration;

use rstest::rstest;
use rustix::process::Signal;

use crate::site::{Site, turn};

/// Runs suite `s`, whose input touches `rendered`, while `program` is stopped for most of the time.
fn passes_while_starving(site: &Site, program: &str, stopped_millis: u64) {
    // Warm, so that the program is still there for the last signal.
    let mut job = site.start(&["run", "--reuse"]);
    job.until(|| site.path("s/rendered").exists() && !site.ids_of(program).is_empty());
    let starved = site.descendant(&job, program);
    while !job.has_ended() {
        for (signal, millis) in [(Signal::STOP, stopped_millis), (Signal::CONT, 15)] {
            starved.signal(signal);
            std::thread::sleep(Duration::from_millis(millis));
        }
    }
    let ran = job.ends();
    site.run(&["down"]).exits(0);
    ran.exits(0);
    site.is_soon_clean();
}

/// A scheduler that gets its news in bursts can reject a pod on an old view of its claim, and then leave it lying.
#[test]
fn a_starved_scheduler_forgets_no_pod_with_a_volume() {
    const REPLICAS_IN_TURN: &str = "
nodes: [{name: only}]
input: {command: [sh, -c, 'cat store.yaml; touch rendered']}
patch: {spec: {replicas: 60}}
expect: {placement: [{count: 60}], within: 100s}
";
    let _turn = turn();
    let site = Site::new(&[
        ("s/kubetrial.yaml", "{}"),
        ("s/store.yaml", include_str!("../suites/pods/statefulset.yaml")),
        ("s/x.scenario.yaml", REPLICAS_IN_TURN),
    ]);
    passes_while_starving(&site, "kube-scheduler", 60);
}

#[test]
fn a_starved_quota_controller_still_frees_what_was_deleted() {
    const ONE_AT_A_TIME: &str = "
given: {apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: 1}}}
input: {command: [sh, -c, 'cat pod.yaml; touch rendered']}
then:
  - &delete {delete: Pod/till}
  - &create {input: {file: pod.yaml}}
  - *delete
  - *create
  - *delete
  - *create
";
    let _turn = turn();
    let site = Site::new(&[
        ("s/kubetrial.yaml", "{}"),
        ("s/pod.yaml", include_str!("../suites/rules/pod.yaml")),
        ("s/x.scenario.yaml", ONE_AT_A_TIME),
    ]);
    passes_while_starving(&site, "kube-controller-manager", 150);
}

/// It is rendered once the test has stopped a program.
const HELD_SOURCE: &str = "{command: [sh, -c, 'touch rendered; until [ -e go ]; do sleep 0.05; done; cat held.yaml']}";

/// Each scenario expects what is true only for as long as the program has not had its turn.
#[rstest]
#[case::volume_binder("kube-controller-manager", STAYS_UNSCHEDULABLE, "0 of 1 pod unschedulable")]
#[case::scheduler("kube-scheduler", STAYS_UNSCHEDULABLE, "0 of 1 pod unschedulable")]
#[case::quota("kube-controller-manager", QUOTA_STAYS_FULL, "should be denied, but was admitted")]
fn a_long_silence_is_no_answer(#[case] program: &str, #[case] scenario: &str, #[case] failure: &str) {
    let _turn = turn();
    let site = Site::new(&[
        ("s/kubetrial.yaml", "{}"),
        ("s/pod.yaml", include_str!("../suites/rules/pod.yaml")),
        ("s/pod-with-claim.yaml", include_str!("../suites/pods/pod-with-claim.yaml")),
        ("s/held.yaml", include_str!("../suites/pods/own-volume.yaml")),
        ("s/x.scenario.yaml", &scenario.replace("HELD", HELD_SOURCE)),
    ]);
    let mut job = site.start(&["run"]);
    job.until(|| site.path("s/rendered").exists());
    let stopped = site.descendant(&job, program);
    stopped.signal(Signal::STOP);
    site.write("s/go", "");
    std::thread::sleep(Duration::from_secs(5));
    stopped.signal(Signal::CONT);
    job.ends().exits(1).shows(failure);
    site.is_soon_clean();
}

const STAYS_UNSCHEDULABLE: &str = "
nodes: [{name: only}]
input: {file: pod-with-claim.yaml}
then:
  - input: HELD
    expect: {placement: [{unschedulable: 1}], objects: [{kind: PersistentVolume}], within: 12s}
";
const QUOTA_STAYS_FULL: &str = "
given: {apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: 1}}}
input: {file: pod.yaml}
then:
  - input: HELD
  - delete: Pod/till
  - input: {file: pod.yaml}
    expect: {denied: exceeded quota}
";
