//! A program with `runs`, as far as one scenario cannot show it: its build, the host's side of its sandbox, and its end.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use rstest::rstest;
use rustix::process::Signal;

use crate::common::Ran;
use crate::site::{PASSES, SOON, Site, turn, wait_for};

const WORKLOAD: &str = "
apiVersion: apps/v1
kind: KIND
metadata: {name: operator, namespace: ops}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - name: main
          image: operator
          args: [--leader-elect, --config=/etc/operator/color]
          readinessProbe: PROBE
          volumeMounts: [{name: settings, mountPath: /etc/operator}]
      volumes: [{name: settings, configMap: {name: settings}}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: ops}, data: {color: red}}
";

/// Writes what it was given to the suite's directory.
const REPORTER: &str =
    r#"echo "$(hostname) $# $(cat "$(echo "$*" | cut -d= -f2)") ${CLOUD_TOKEN-unset}" > report; exec sleep 7011"#;

/// `keys` are further keys of the `process`, whose `command` runs `script` in a shell.
fn build_site(kind: &str, script: &str, keys: &str) -> Site {
    let process = format!("{{command: [sh, script.sh], runs: {kind}/operator, {keys}}}");
    Site::new(&[
        ("s/kubetrial.yaml", &format!("install:\n  - file: workload.yaml\n  - process: {process}")),
        ("s/workload.yaml", &WORKLOAD.replace("KIND", kind).replace("PROBE", "null")),
        ("s/script.sh", script),
        ("s/x.scenario.yaml", PASSES),
    ])
}

fn list_processes_with_argument(argument: &str) -> Vec<String> {
    let directories = std::fs::read_dir("/proc").unwrap().flatten();
    let command_lines = directories.filter_map(|entry| std::fs::read_to_string(entry.path().join("cmdline")).ok());
    command_lines.filter(|line| line.split('\0').any(|word| word.starts_with(argument))).collect()
}

#[rstest]
fn each_kind_of_workload_has_its_pod(#[values("StatefulSet", "DaemonSet")] kind: &str) {
    let _turn = turn();
    let site = build_site(kind, REPORTER, "");
    let query = "{.status.phase} {.metadata.ownerReferences[0].kind}";
    let kubectl = kubetrial_cluster::binaries::tool(kubetrial_cluster::binaries::Tool::Kubectl, None).unwrap();
    let command = format!("[{kubectl:?}, get, pod, operator-0, -n, ops, '-ojsonpath={query}']");
    site.write(
        "s/x.scenario.yaml",
        format!("then:\n  - run: {{command: {command}}}\n    expect: {{stdout: Running {kind}}}"),
    );
    Ran::from(site.command(&["run"]).env("CLOUD_TOKEN", "secret").output().unwrap()).exits(0);
    assert_eq!(site.read("s/report"), "operator-0 2 red unset\n");
}

#[rstest]
#[case::by_request("sandbox: false", 0)]
#[case::without_user_namespaces("", 1)]
fn on_the_host_its_arguments_are_rewritten_and_its_environment_is_clean(
    #[case] keys: &str,
    #[case] warning_count: usize,
) {
    let _turn = turn();
    let site = build_site("Deployment", REPORTER, keys);
    site.write("bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2; exit 1");
    std::fs::set_permissions(site.path("bin/bwrap"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", site.path("bin").display(), std::env::var("PATH").unwrap());
    let ran = Ran::from(site.command(&["run"]).env("PATH", path).env("CLOUD_TOKEN", "secret").output().unwrap());
    assert_eq!(ran.exits(0).stderr.matches("Allow user namespaces").count(), warning_count, "{}", ran.stderr);
    assert!(site.read("s/report").ends_with(" 1 red unset\n"), "{}", site.read("s/report"));
}

#[test]
fn only_a_forwarded_port_of_the_host_can_be_reached() {
    let _turn = turn();
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [forwarded, other] = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
    let connect = format!("[socket.socket().connect_ex(('127.0.0.1', port)) == 0 for port in ({forwarded}, {other})]");
    let script = format!("python3 -c \"import socket; print({connect})\" > report; exec sleep 7012");
    let site = build_site("Deployment", &script, &format!("forward: [{forwarded}]"));
    site.run(&["run"]).exits(0);
    assert_eq!(site.read("s/report"), "[True, False]\n");
    let has_connection =
        |listener: &TcpListener| listener.set_nonblocking(true).and_then(|()| listener.accept()).is_ok();
    assert_eq!(listeners.each_ref().map(has_connection), [true, false]);
}

#[test]
fn a_failed_start_names_the_blocked_connection() {
    let _turn = turn();
    let site =
        build_site("Deployment", "exec python3 -c \"import socket; socket.create_connection(('localhost', 1))\"", "");
    site.run(&["run"]).exits(3).shows("exited with code 1").shows("connect to 127.0.0.1:1: nothing listens there");
}

#[test]
fn a_build_runs_once_with_the_users_environment_and_shows_its_failure() {
    let _turn = turn();
    let site = build_site("Deployment", "exec sleep 7013", "build: {command: [sh, build.sh], dir: ..}");
    site.write("build.sh", "echo \"$CLOUD_TOKEN\" >> builds; echo main.go:7: undefined >&2; exit $EXIT_CODE");
    let suite = site
        .read("s/kubetrial.yaml")
        .replace("workload.yaml", "../s/workload.yaml")
        .replace("script.sh", "../s/script.sh");
    site.write("t/kubetrial.yaml", suite);
    site.write("t/x.scenario.yaml", PASSES);
    let run = |code| {
        Ran::from(site.command(&["run"]).envs([("CLOUD_TOKEN", "secret"), ("EXIT_CODE", code)]).output().unwrap())
    };
    run("0").exits(0).shows("2 passed");
    assert_eq!(site.read("builds"), "secret\n");
    run("3")
        .exits(3)
        .shows("build: `sh build.sh` exited with 3")
        .shows("main.go:7: undefined")
        .shows("kubetrial.yaml:3:");
}

#[rstest]
fn a_kill_leaves_nothing(
    #[values("--kubetrial-supervisor", "run")] victim: &str,
    #[values(false, true)] is_started: bool,
) {
    let _turn = turn();
    let site = build_site("Deployment", "setsid env -i sleep 7014 & touch started; exec sleep 7014", "");
    site.write("s/x.scenario.yaml", PASSES.replace("admitted: true", "objects: [{kind: ConfigMap}], for: 10m"));
    let mut job = site.start(&["run"]);
    let temp = site.temp().to_str().unwrap();
    let has_root_directory =
        || std::fs::read_dir(temp).unwrap().flatten().any(|entry| entry.path().join("program-0").exists());
    job.until(|| if is_started { site.path("s/started").exists() } else { has_root_directory() });
    assert!(!std::fs::read_to_string("/proc/self/mounts").unwrap().contains(temp));
    match victim {
        "run" => job.kill(),
        _ => site.descendant(&job, victim).signal(Signal::KILL),
    }
    let has_ended = || [temp, "7014"].iter().all(|argument| list_processes_with_argument(argument).is_empty());
    wait_for("the sandbox to end", SOON, || has_ended().then_some(()));
    site.is_soon_clean();
}
