//! Whatever dies in mid-run, the run ends soon: never in a pass, a hang or a leftover.

use rstest::rstest;
use rustix::process::Signal;

use crate::site::{Job, PASSES, SOON, Site, turn, wait_for};

const SUPERVISOR: &str = "--kubetrial-supervisor";
const PROGRAM: &str = "install:\n  - process: {command: [sh, -c, 'echo my last words; exec sleep 7001']}\n";

/// It would pass after ten minutes. Its input is rendered once the cluster is up.
const SLOW: &str = "
nodes: [{name: only}]
input: {command: [sh, -c, 'cat pod.yaml; touch rendered']}
expect:
  placement: [{boundTo: [only]}]
  for: 10m
";
const HANGS: &str = "
input: {command: [sh, -c, 'echo no >&2; sleep 7002 & sleep 7003']}
expect: {denied: {by: command, message: 'no'}}
";
const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}";

/// A run with one case open and another still to come.
fn mid_run(suite: &str, options: &[&str]) -> (Site, Job) {
    let site = Site::new(&[
        ("s/kubetrial.yaml", suite),
        ("s/pod.yaml", POD),
        ("s/open.scenario.yaml", SLOW),
        ("s/waiting.scenario.yaml", PASSES),
    ]);
    let mut job = site.start(&[&["run", "--test-threads", "1"], options].concat());
    job.until(|| site.path("s/rendered").exists() && !site.ids_of("kube-scheduler").is_empty());
    (site, job)
}

#[rstest]
fn a_dead_component_fails_the_open_case(#[values("etcd", "kube-apiserver", "kube-scheduler")] component: &str) {
    let _turn = turn();
    // Even a cluster that was to stay warm is not left behind.
    let (site, job) = mid_run("{}", &["--filter", "open", "--reuse"]);
    site.descendant(&job, component).signal(Signal::KILL);
    let ran = job.ends_soon();
    assert!(ran.exits(1).failure("s::open").contains(&format!("{component} was killed")), "{}", ran.stdout);
    site.is_soon_clean();
}

/// Both at once, as each only waits.
#[test]
fn a_component_that_stops_answering_fails_the_open_case() {
    let stopped = ["etcd", "kube-apiserver"].map(|component| {
        let _turn = turn();
        let (site, job) = mid_run("{}", &["--filter", "open"]);
        site.descendant(&job, component).signal(Signal::STOP);
        (component, site, job)
    });
    for (component, site, job) in stopped {
        let ran = job.ends();
        let summary = format!("{component} has stopped answering");
        assert!(ran.exits(1).failure("s::open").contains(&summary), "{}", ran.stdout);
        site.is_soon_clean();
    }
}

#[test]
fn a_dead_program_fails_the_open_case_and_the_next_gets_a_new_cluster() {
    let _turn = turn();
    let (site, job) = mid_run(PROGRAM, &[]);
    site.descendant(&job, "7001").signal(Signal::KILL);
    let ran = job.ends();
    assert!(ran.exits(1).failure("s::open").contains("my last words"), "{}", ran.stdout);
    assert_eq!(ran.verdicts()["s::waiting"], "ok");
    site.is_soon_clean();
}

#[test]
fn a_dead_supervisor_fails_every_case() {
    let _turn = turn();
    let (site, job) = mid_run(PROGRAM, &[]);
    let data = site.data_folders();
    site.descendant(&job, SUPERVISOR).signal(Signal::KILL);
    let ran = job.ends_soon();
    for name in ["s::open", "s::waiting"] {
        assert!(ran.exits(1).failure(name).contains("supervisor has ended"), "{}", ran.stdout);
    }
    site.is_soon_clean();
    wait_for("etcd's data to go", SOON, || data.iter().all(|folder| !folder.exists()).then_some(()));
}

#[test]
fn a_killed_runner_leaves_nothing() {
    let _turn = turn();
    let (site, mut job) = mid_run(PROGRAM, &[]);
    let data = site.data_folders();
    job.kill();
    site.is_soon_clean();
    assert!(!data.is_empty() && data.iter().all(|folder| !folder.exists()), "{data:?}");
}

#[rstest]
fn ctrl_c_during_a_start_leaves_nothing(#[values(SUPERVISOR, "etcd", "kube-apiserver")] once_there_is: &str) {
    let _turn = turn();
    let site = Site::new(&[("s/kubetrial.yaml", "{}"), ("s/x.scenario.yaml", SLOW), ("s/pod.yaml", POD)]);
    let job = site.start(&["run", "--reuse"]);
    site.descendant(&job, once_there_is);
    job.interrupt();
    assert_eq!(job.ends_soon().hides("test result").code, None);
    site.is_soon_clean();
}

#[test]
fn a_hanging_command_times_out() {
    let _turn = turn();
    let site =
        Site::new(&[("s/kubetrial.yaml", "{}"), ("s/hangs.scenario.yaml", HANGS), ("s/x.scenario.yaml", PASSES)]);
    let mut command = site.command(&["run"]);
    command.env("KUBETRIAL_COMMAND_TIMEOUT", "1s");
    let ran = Job::start(command).ends();
    assert!(ran.exits(1).shows("1 passed").failure("s::hangs").contains("timed out"), "{}", ran.stdout);
    site.is_soon_clean();
}

#[test]
fn ctrl_c_in_mid_run_ends_the_cluster_and_a_hanging_command() {
    let _turn = turn();
    let site = Site::new(&[("s/kubetrial.yaml", "{}"), ("s/hangs.scenario.yaml", HANGS)]);
    let job = site.start(&["run"]);
    site.descendant(&job, "7003");
    job.interrupt();
    assert_eq!(job.ends_soon().hides("test result").code, None);
    site.is_soon_clean();
}
