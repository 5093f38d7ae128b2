//! The whole terminal output, JUnit, JSON and HTML of one mixed run, so that no change to them goes unseen.
//!
//! After a change on purpose, run with `INSTA_UPDATE=always` and read the diff of `snapshots/`.

mod common;

use common::{Project, without_run_details};
use regex::Regex;
use serde_json::Value;

const PLACEMENT: &str = r#"
description: Lands on the pool & <nowhere> else.
links: ["https://example.com/?a=1&b=2", "javascript:alert(1)"]
tags: [regression]
nodes: [{name: pool}, {name: gpu, taints: ["gpu:NoSchedule"]}, {name: down, state: NotReady}]
input: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: web}]}}
cases:
  - {name: right, expect: {placement: [{fits: [pool]}]}}
  - {name: wrong, expect: {placement: [{fits: [gpu]}], within: 5s}}
"#;

const SETTINGS: &str = r#"
input: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {motto: "<b>fish & \"chips\"</b>"}}
cases:
  - {name: "café <b>&\"'`]]>", expect: {admitted: true}}
  - {name: "admitted <i>&\"'", expect: {denied: no way}}
  - {name: other-value, expect: {objects: [{kind: ConfigMap, metadata: {name: settings}, data: {motto: "]]>\e[2J"}}], within: 2s}}
  - {name: refused, patch: {dta: 1}, expect: {admitted: true}}
  - {name: no-file, input: null, given: {file: missing.yaml}, expect: {objects: [{kind: ConfigMap}]}}
  - {name: later, requires: {kubernetes: ">=1.99"}, expect: {admitted: true}}
"#;

/// Also hides the clock, the machine and the releases.
fn steady(text: &str) -> String {
    let details = [
        (r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)", "<date>"),
        (r#"(time="|"seconds": )[\d.]+"#, "$1<time>"),
        (r"\b[\d.]+ (ms|s|min)\b", "<time>"),
        (r"\b1\.[3-8]\d(\.\d+)?\b", "<version>"),
        (&regex::escape(env!("CARGO_PKG_VERSION")), "<release>"),
    ];
    details.iter().fold(without_run_details(text), |text, (pattern, placeholder)| {
        Regex::new(pattern).unwrap().replace_all(&text, *placeholder).into_owned()
    })
}

#[test]
fn a_mixed_run() {
    let project = Project::new(&[
        ("app/kubetrial.yaml", ""),
        ("app/placement.scenario.yaml", PLACEMENT),
        ("app/settings.scenario.yaml", SETTINGS),
        ("app/typo.scenario.yaml", "input: {file: pod.yaml}\nexpct: {admitted: true}\n"),
        ("broken/kubetrial.yaml", "install: [{apiVersion: shop.test/v1, kind: Shelf, metadata: {name: pantry}}]"),
        (
            "broken/settings.scenario.yaml",
            "{input: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, expect: {admitted: true}}",
        ),
    ]);
    let reports = ["--junit", "junit.xml", "--json", "run.json", "--html", "page.html"];
    let ran = project.run(&[&["run", "--backend", "local", "--test-threads", "1"][..], &reports].concat());
    ran.exits(3);
    insta::assert_snapshot!("text", steady(&ran.stdout));
    insta::assert_snapshot!("junit", steady(&project.read("junit.xml")));
    insta::assert_snapshot!("json", steady(&format!("{:#}", project.read("run.json").parse::<Value>().unwrap())));
    insta::assert_snapshot!("html", steady(&project.read("page.html")));
}
