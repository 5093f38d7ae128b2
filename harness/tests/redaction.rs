//! No output of a run holds a Secret's value, however long it is and however it was escaped.

mod common;

use common::Project;
use itertools::Itertools;
use serde_json::{Value, json};

/// Each part of the value has this in it, and no escaping changes it.
const MARKER: &str = "zq7x";

fn build_value() -> String {
    (0..300).map(|number| format!("{MARKER}{number}/<é \"")).join("")
}

fn build_secret() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"key": build_value()}})
}

/// A command that prints a Python expression of `value` to standard error, and fails.
fn build_command(expression: &str) -> Value {
    let script = format!(
        "import json, sys, urllib.parse; value = open('value', encoding='utf-8').read(); sys.exit({expression})"
    );
    json!(["python3", "-B", "-c", script])
}

#[track_caller]
fn assert_redacted(project: &Project, failure_count: usize) {
    let ran = project.run(&["run", "--json", "run.json", "--junit", "junit.xml", "--html", "page.html"]);
    ran.shows(&format!("0 passed; {failure_count} failed")).hides(MARKER);
    let mut failures = ran.verdicts().into_keys().map(|name| ran.failure(name));
    assert_eq!(failures.find(|failure| !failure.contains("<a Secret's value>")), None);
    for file in ["run.json", "junit.xml", "page.html"] {
        let report = project.read(file);
        assert!(report.contains("a Secret") && !report.contains(MARKER), "{file}:\n{report}");
    }
}

#[test]
fn a_long_or_escaped_value_is_in_no_report() {
    let copy = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "copy"}, "data": {"url": format!("db://{}", build_value())}});
    let mismatch = json!({"objects": [{"kind": "ConfigMap", "data": {"url": "other"}}], "within": "100ms"});
    let mut cases = vec![json!({"name": "mismatch", "expect": mismatch})];
    for (name, expression) in [
        ("query", "urllib.parse.quote_plus(value)"),
        ("path", "urllib.parse.quote(value)"),
        ("json", "json.dumps({'message': json.dumps(value)})"),
        ("truncated", "value[:50]"),
    ] {
        cases.push(json!({"name": name, "then": [{"run": {"command": build_command(expression)}}]}));
    }
    let scenario = json!({"given": build_secret(), "input": copy, "cases": cases}).to_string();
    assert_redacted(
        &Project::new(&[("kubetrial.yaml", ""), ("a.scenario.yaml", &scenario), ("value", &build_value())]),
        5,
    );
}

#[test]
fn the_log_of_a_program_that_fails_to_start_is_redacted() {
    let suite = json!({"install": [build_secret(), {"process": {"command": build_command("value")}}]}).to_string();
    let scenario = "{input: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, expect: {admitted: true}}";
    assert_redacted(
        &Project::new(&[("kubetrial.yaml", &suite), ("a.scenario.yaml", scenario), ("value", &build_value())]),
        1,
    );
}
