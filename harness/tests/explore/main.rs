//! `kubetrial explore` on a small operator, with bugs and without.

#[path = "../common/mod.rs"]
mod common;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use common::foreground::Foreground;
use common::{Project, Ran};
use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

const SUITE: &str = include_str!("greenhouse/kubetrial.yaml");
const BRISK: [&str; 4] = ["--var", "rest=100ms", "--timeout", "2s"];

fn project(more_of_the_suite: &str) -> Project {
    Project::new(&[
        ("kubetrial.yaml", &format!("{SUITE}{more_of_the_suite}")),
        ("greenhouses.py", include_str!("greenhouse/greenhouses.py")),
        ("rights.yaml", include_str!("greenhouse/rights.yaml")),
        ("sample.yaml", include_str!("greenhouse/sample.yaml")),
    ])
}

/// Presses Ctrl-C at the last of so many findings, so that no test depends on the machine's speed.
fn explore_until(project: &Project, findings: usize, args: &[&str]) -> (Ran, Value) {
    let mut command = project.command(&[&["explore", "--json", "--seed", "1"], &BRISK[..], args].concat());
    let mut child = command.foreground().stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut log, mut found) = (String::new(), 0);
    for line in BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap) {
        found += usize::from(line.starts_with("found after"));
        if line.starts_with("found after") && found == findings {
            kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        }
        log += &(line + "\n");
    }
    let ran = Ran { stderr: log, ..child.wait_with_output().unwrap().into() };
    let json = ran.stdout.parse().unwrap_or_else(|_| panic!("{ran:?}"));
    (ran, json)
}

fn patches(list: &Value) -> Value {
    let each = list.as_array().unwrap().iter().map(|it| (it["rule"].as_str().unwrap(), it["patch"].clone()));
    each.sorted_by_key(|(rule, _)| *rule).collect()
}

#[test]
fn each_bug_is_one_small_finding_whose_scenario_fails_until_it_is_mended() {
    let project = project("accept: [{rule: forbidden, field: spec.port, reason: Ports are not released yet.}]\n");
    let bugs = ["--var", "bugs=keeps-heater drops-selector skips-plan needs-rights"];
    let reports = ["--from", "sample.yaml", "--save", "found", "--junit", "junit.xml", "--html", "report.html"];
    let (ran, json) = explore_until(&project, 3, &[&bugs[..], &reports].concat());
    ran.exits(1);
    let marked = json!({"spec": {"heater": {}, "nodeSelector": {"example.com/pool": "marked"}}});
    let expected = json!({"dropped-placement": marked, "not-crash-safe": {}, "stale-update": {"spec": {"heater": {}}}});
    assert_eq!(patches(&json["findings"]), expected, "{}", ran.stdout);
    ran.shows("a kill at `create Secret/south-key`").shows("ConfigMap/south-heater is there, and should not be");
    ran.shows("stopped before its budget was spent");
    ran.shows(r#""reason": "Ports are not released yet.""#);
    assert_eq!(project.read("junit.xml").matches("<failure").count(), 3);
    assert!(project.read("report.html").contains("ConfigMap/south-plan is missing"));

    let run = |bugs: &[&str]| project.run(&[&["run", "found", "--tag", "regression"], &BRISK[..2], bugs].concat());
    std::thread::scope(|scope| {
        scope.spawn(|| _ = run(&[]).exits(0).shows("3 passed"));
        run(&[&bugs[..], &BRISK[2..]].concat()).exits(1).shows("0 passed; 3 failed");
    });
}

#[test]
fn a_death_is_traced_to_its_input_among_cluster_wide_ones_from_the_suites_cases() {
    let project = project("");
    project.write("a.scenario.yaml", "input: {file: sample.yaml}\nexpect: {handled: true}");
    project.write("found/crash-heater.scenario.yaml", "# mine");
    let (ran, json) =
        explore_until(&project, 1, &["--var=bugs=dies", "--var=scope=Cluster", "--rule=crash", "--save=found"]);
    ran.exits(1).shows("died: KeyError: 'fuel'").hides("one at a time");
    assert_eq!(patches(&json["findings"]), json!({"crash": {"spec": {"heater": {}}}}));
    assert_eq!(project.read("found/crash-heater.scenario.yaml"), "# mine");
    assert!(project.read("found/crash-heater-2.scenario.yaml").contains("patch: {spec: {heater: {}}}"));
}

#[test]
fn a_healthy_operator_gives_no_finding_and_a_refused_sample_is_passed_over() {
    let project = project("");
    project.write("bad.yaml", "apiVersion: garden.test/v1\nkind: Greenhouse\nmetadata: {name: north}\nspec: {port: 0}");
    let ran = project.run(&["explore", "--from", "bad.yaml", "sample.yaml", "--budget", "10s", "--var", "rest=100ms"]);
    ran.exits(0).shows("warning: Greenhouse/north cannot be explored").shows("spec.port").shows("0 findings");
}

#[test]
fn what_cannot_be_explored_is_refused_with_the_cause() {
    let project = project("");
    let explore = |args: &[&str]| project.run(&[&["explore"], args].concat());
    explore(&[]).exits(2).shows("name a sample with --from");
    explore(&["--from", "rights.yaml"]).exits(2).shows("no custom resource");
    explore(&["--from", "none.yaml"]).exits(2).shows("none.yaml");
    explore(&["--from", "sample.yaml", "--save", "sample.yaml/found"]).exits(2).shows("is a file");
    explore(&["--rule", "crashes"]).exits(2).shows("not-crash-safe");
    explore(&["--from", "sample.yaml", "--var", "bugs=never-starts"]).exits(3).shows("the boiler is out");
    for (entry, error) in [("{rule: crash}", "reason"), ("{rule: crush, reason: x}", "crash")] {
        project.write("kubetrial.yaml", format!("accept: [{entry}]\n"));
        explore(&[]).exits(2).shows("kubetrial.yaml:1:").shows(error);
    }
    project.write("kubetrial.yaml", "");
    explore(&[]).exits(2).shows("no operator to explore");
}

#[test]
fn a_saved_scenario_holds_no_secrets_value_and_still_fails() {
    let build_object = |kind: &str, name: &str, field: &str, value: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, field: {"key": value}});
    let project = project("");
    project.write("token.yaml", build_object("Secret", "token", "stringData", "from-a-file-zq7x").to_string());
    let secret = build_object("Secret", "login", "stringData", "in/place-zq7x");
    let given =
        json!([{"file": "token.yaml"}, secret, build_object("ConfigMap", "url", "data", "db://a:in%2Fplace-zq7x@b")]);
    project
        .write("a.scenario.yaml", format!("given: {given}\ninput: {{file: sample.yaml}}\nexpect: {{handled: true}}"));
    let (ran, _) = explore_until(&project, 1, &["--var=bugs=dies", "--rule=crash", "--save=found"]);
    ran.exits(1).hides("-zq7x");

    let saved = project.read("found/crash-heater.scenario.yaml");
    assert!(!saved.contains("zq7x"), "{saved}");
    for expected in ["{file: ../token.yaml}", "stringData: {key: redacted}", "db://a:redacted@b"] {
        assert!(saved.contains(expected), "no {expected} in:\n{saved}");
    }
    project.run(&["run", "found", "--var=bugs=dies", "--var=rest=100ms"]).shows("KeyError: 'fuel'").shows("1 failed");
}
