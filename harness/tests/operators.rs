//! What an operator does to a whole run: deaths, garbled requests, warnings, proofs and the log.

mod common;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use common::Project;
use serde_json::Value;

const PROCESS: &str = "install:\n  - file: install.yaml\n  - process: {command: [python3, -B, kennels.py]";

fn project(suite: &str, scenario: &str) -> Project {
    Project::new(&[
        ("s/kubetrial.yaml", &format!("{PROCESS}{suite}")),
        ("s/install.yaml", include_str!("suites/conduct/install.yaml")),
        ("s/kennels.py", include_str!("suites/conduct/kennels.py")),
        ("s/kennel.yaml", include_str!("suites/conduct/kennel.yaml")),
        ("s/x.scenario.yaml", &format!("input: {{file: kennel.yaml}}\n{scenario}")),
    ])
}

#[test]
fn a_death_or_a_garbled_request_fails_its_case_with_the_cause() {
    let cases = "expect: {handled: true}
cases: [{name: dies, patch: {spec: {fault: dies}}}, {name: garbles, patch: {spec: {fault: garbles}}}]";
    let project = project(", runs: Deployment/kennels}", cases);
    let ran = project.run(&["run", "--test-threads", "1", "--json", "run.json", "--html", "run.html"]);
    let death = ran.exits(1).failure("s::x::dies");
    assert!(death.starts_with("crash: ") && death.contains("out of kibble"), "{death}");
    assert!(ran.failure("s::x::garbles").contains("failed at TLS"), "{}", ran.stdout);

    let report: Value = project.read("run.json").parse().unwrap();
    let failure = &report["runs"][0]["cases"][0]["failure"];
    assert_eq!(failure["kind"], "expectation");
    let first_write = failure["timeline"][0]["text"].as_str().unwrap();
    assert!(first_write.starts_with("patch Kennel/yard: 200") && project.read("run.html").contains(first_write));
}

#[test]
fn a_case_in_the_queue_of_a_silent_program_is_not_judged() {
    let cases = "patch: {spec: {fault: ponders}}
expect: {objects: [{kind: Kennel}], absent: [{kind: ConfigMap, metadata: {name: bowl}}], within: 6s}
cases: [{name: a}, {name: b}, {name: c}, {name: d}]";
    let project = project(", runs: Deployment/kennels}", cases);
    project.run(&["run", "--test-threads", "4"]).exits(1).shows("0 passed; 4 failed");
}

#[test]
fn without_runs_a_passing_moment_counts_and_is_warned_of() {
    let scenario = "patch: {spec: {fault: dawdles}}\nexpect: {conditions: [{type: Ready, reason: Confused}]}";
    let project = project(", rest: 4s}", scenario);
    let mut run = project.command(&["run", "-vv"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = String::new();
    for line in BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap) {
        if line.contains("lingers") {
            project.write("s/judged", "");
        }
        log += &line;
    }
    assert!(run.wait().unwrap().success(), "{log}");
    assert!(
        log.contains("warning: s::x passes, but what it expects no longer held") && log.contains("Ready=True"),
        "{log}"
    );
    assert!(log.contains(r#"begins case="s::x""#) && !log.contains("TRACE"), "{log}");
    project.run(&["run", "--log", "loud"]).exits(2).shows("`loud` is neither a level");
}

#[test]
fn an_unfixed_program_that_never_worked_proves_nothing() {
    let suite = "}\nunfixed: {install: [{file: install.yaml}, {process: {command: [sleep, '600']}}]}";
    let project = project(suite, "tags: [regression]\nexpect: {conditions: [{type: Ready, status: True}], within: 6s}");
    project.run(&["prove"]).exits(1).shows("NOT PROVEN, the unfixed program was never sent the input");
}
