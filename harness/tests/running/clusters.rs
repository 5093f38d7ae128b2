//! Which clusters a run starts, and what it leaves.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use crate::common::Ran;
use crate::site::{Job, PASSES, Site, turn};

fn installs(name: &str) -> String {
    format!("install:\n  - {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: default}}}}\n")
}

/// Passes where `name` is installed and `other` is not.
fn sees(name: &str, other: &str) -> String {
    let partial = |name| format!("[{{kind: ConfigMap, metadata: {{name: {name}, namespace: default}}}}]");
    PASSES.replace("admitted: true", &format!("objects: {}, absent: {}, for: 100ms", partial(name), partial(other)))
}

#[test]
fn suites_share_a_cluster_only_when_they_install_the_same() {
    let _turn = turn();
    let site = Site::new(&[
        ("a/kubetrial.yaml", &installs("first")),
        ("a/x.scenario.yaml", &sees("first", "second")),
        ("b/kubetrial.yaml", &installs("second")),
        ("b/x.scenario.yaml", &sees("second", "first")),
        ("c/kubetrial.yaml", &format!("description: On other lines.\n{}", installs("first"))),
        ("c/x.scenario.yaml", &sees("first", "second")),
        ("d/kubetrial.yaml", &installs("skipped")),
        ("d/x.scenario.yaml", PASSES),
    ]);
    let (mut servers, mut most_at_once) = (BTreeSet::new(), 0);
    let ran = std::thread::scope(|scope| {
        let run = scope.spawn(|| site.run(&["run", "--skip", "d::", "--max-clusters", "1"]));
        while !run.is_finished() {
            let now = site.ids_of("kube-apiserver");
            most_at_once = most_at_once.max(now.len());
            servers.extend(now);
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        run.join().unwrap()
    });
    ran.exits(0).shows("3 passed; 0 failed; 0 ignored; 0 measured; 1 filtered out");
    assert_eq!((servers.len(), most_at_once), (2, 1));
    assert_eq!(site.leftovers(), [""; 0], "nothing outlives the run, even for a moment");

    let is_libtests = |line: &str| line.is_empty() || line.starts_with("test ") || line == "running 3 tests";
    assert!(ran.stdout.lines().all(is_libtests), "{ran:?}");
    assert!(ran.stderr.lines().all(|line| line.to_lowercase().contains("download")), "{ran:?}");
}

#[test]
fn a_cluster_is_replaced_for_what_a_program_leaves_and_for_nothing_else() {
    const POLICY: &str = "
given:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: idle}
  spec:
    matchConstraints: {resourceRules: [{apiGroups: [none.test], apiVersions: [v1], resources: [x], operations: [CREATE]}]}
    validations: [{expression: 'true'}]
";
    const LIT: &str = "input: {file: lamp.yaml}\nexpect: {conditions: [{type: Lit, status: True}]}\n";
    const TIDY: &str = "{absent: [{kind: ConfigMap, metadata: {name: litter, namespace: default}}], for: 10ms}";
    let _turn = turn();
    let site = Site::new(&[
        ("s/kubetrial.yaml", include_str!("../suites/programs/kubetrial.yaml")),
        ("s/install.yaml", include_str!("../suites/programs/install.yaml")),
        ("s/lamps.py", include_str!("../suites/programs/lamps.py")),
        ("s/lamp.yaml", include_str!("../suites/programs/lamp.yaml")),
        ("s/policy.scenario.yaml", &format!("{LIT}{POLICY}")),
        ("s/litters.scenario.yaml", &format!("{LIT}patch: {{spec: {{fault: litter}}}}")),
        ("s/tidy.scenario.yaml", &PASSES.replace("{admitted: true}", TIDY)),
    ]);
    let servers_after = |case| {
        site.run(&["run", "--reuse", "--filter", case]).exits(0).shows("1 passed");
        site.ids_of("kube-apiserver")
    };
    let first = servers_after("policy");
    assert_eq!(servers_after("litters"), first);
    assert_ne!(servers_after("tidy"), first);
    site.run(&["down"]).exits(0);
    site.is_soon_clean();
}

#[test]
fn a_cluster_that_does_not_come_up_is_tried_once_and_exits_3() {
    let cases = format!("{PASSES}cases: [{{name: a}}, {{name: b}}, {{name: c}}]");
    let site = Site::new(&[("s/kubetrial.yaml", "{}"), ("s/x.scenario.yaml", &cases)]);
    let tries = site.path("tries");
    for program in ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"] {
        let script = format!(
            "#!/bin/sh\n[ \"$1\" = --version ] && exec echo Kubernetes v1.34.3\necho >> '{}'\necho disk is full\nexit 1\n",
            tries.display()
        );
        site.write(&format!("bin/{program}"), script);
        std::fs::set_permissions(site.path(&format!("bin/{program}")), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let ran = site.run(&["run", "s", "--bin-dir", "bin", "--test-threads", "1", "--reuse"]);
    for name in ["s::x::a", "s::x::b", "s::x::c"] {
        assert!(ran.exits(3).failure(name).contains("disk is full"), "{ran:?}");
    }
    assert_eq!(site.read("tries").lines().count(), 1);
    site.is_soon_clean();

    site.run(&["run", "s", "--bin-dir", "nowhere"]).exits(3).shows("nowhere");
}

#[test]
fn two_checkouts_run_at_once_without_meeting() {
    let _turn = turn();
    let site = Site::new(&[]);
    // Too long for a socket's path.
    let temp = site.temp().join("long".repeat(30));
    std::fs::create_dir(&temp).unwrap();
    let jobs = [("first", "second"), ("second", "first")].map(|(name, other)| {
        site.write(&format!("{name}/s/kubetrial.yaml"), installs(name));
        site.write(&format!("{name}/s/x.scenario.yaml"), sees(name, other));
        let mut command = site.command(&["run"]);
        command.current_dir(site.path(name)).env("TMPDIR", &temp);
        Job::start(command)
    });
    for ran in jobs.map(Job::ends) {
        Ran::exits(&ran, 0).shows("1 passed");
    }
    std::fs::remove_dir(temp).unwrap();
    site.is_soon_clean();
}

#[test]
fn the_first_case_of_a_cluster_finds_what_the_api_server_makes_last() {
    let _turn = turn();
    let critical = "
input:
  apiVersion: v1
  kind: Pod
  metadata: {name: agent}
  spec: {priorityClassName: system-node-critical, containers: [{name: agent, image: agent}]}
expect: {admitted: true}
";
    let site = Site::new(&[("s/kubetrial.yaml", "description: Empty."), ("s/first.scenario.yaml", critical)]);
    site.run(&["run"]).exits(0).shows("1 passed");
}
