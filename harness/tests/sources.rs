//! A `command` source, or a `run` step, that hangs.

mod common;

use std::io::Read;
use std::process::{Command, Stdio};

use common::Project;

/// The command and its child hold the pipe `alive` open for as long as they live.
fn hanging() -> Project {
    let project = Project::new(&[
        ("kubetrial.yaml", "install: {command: [sh, -c, 'exec 3> alive; sleep 600 & echo started >&3; wait']}"),
        ("a.scenario.yaml", "input: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\nexpect: {admitted: true}"),
    ]);
    assert!(Command::new("mkfifo").arg(project.path("alive")).status().unwrap().success());
    project
}

#[test]
fn it_is_ended_at_the_time_limit() {
    let project = hanging();
    let mut command = project.command(&["run"]);
    let run =
        command.env("KUBETRIAL_COMMAND_TIMEOUT", "2s").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(project.read("alive"), "started\n");
    common::Ran::from(run.wait_with_output().unwrap()).exits(3).shows("did not end within the limit of 2s");
}

#[test]
fn it_does_not_outlive_a_killed_run() {
    assert_ends_with_the_run(&hanging());
}

#[test]
#[cfg(target_os = "linux")]
fn nor_does_a_steps_child_in_a_session_of_its_own() {
    let project = hanging();
    project.write("kubetrial.yaml", "");
    project.write(
        "a.scenario.yaml",
        "then: {run: {command: [setsid, -fw, sh, -c, 'exec >alive; echo started; sleep 600']}}",
    );
    assert_ends_with_the_run(&project);
}

fn assert_ends_with_the_run(project: &Project) {
    let mut run = project.command(&["run"]).stdout(Stdio::null()).spawn().unwrap();
    let mut alive = std::fs::File::open(project.path("alive")).unwrap();
    alive.read_exact(&mut [0; b"started\n".len()]).unwrap();
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(alive.read(&mut [0]).unwrap(), 0);
}
