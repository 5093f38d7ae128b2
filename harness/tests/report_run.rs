//! Every output of one real run.

mod common;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use common::{Project, Ran};
use serde_json::{Value, json};

const PASSWORD: &str = "swordfish-4711";

const PLACED: &str = "\
description: Lands on the pool.
links: [https://example.com/1]
nodes: [{name: pool}, {name: gpu, taints: ['gpu:NoSchedule']}]
input: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: web}]}}
expect: {placement: [{fits: [pool]}]}
";

/// Each case fails where a careless message would quote the Secret.
const SECRETS: &str = "\
input: {file: secret.yaml}
cases:
  - {name: other-value, expect: {objects: [{kind: Secret, data: {password: b3RoZXI=}}]}}
  - {name: other-keys, expect: {objects: [{kind: Secret, data: {$exactly: {user: b3RoZXI=}}}]}}
  - {name: present, expect: {objects: [{kind: Secret}], absent: [{kind: Secret}], within: 100ms}}
  - {name: admitted, expect: {denied: no way}}
  - {name: refused, patch: {type: kubernetes.io/dockerconfigjson}, expect: {admitted: true}}
  - {name: echoed, patch: {metadata: {name: echoed}}, expect: {admitted: true}}
";

/// A policy that quotes the value, as a validator may.
const SUITE: &str = r#"
install:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: echo}
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
      validations:
        - {expression: "object.metadata.name != 'echoed'", messageExpression: "'weak: ' + string(object.data.password)"}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: echo}
    spec: {policyName: echo, validationActions: [Deny]}
"#;

#[test]
fn a_run_fills_every_report_and_none_holds_a_secrets_value() {
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"},
        "stringData": {"password": PASSWORD, ".dockerconfigjson": PASSWORD},
    });
    let project = Project::new(&[
        ("tests/app/kubetrial.yaml", SUITE),
        ("tests/app/placed.scenario.yaml", PLACED),
        ("tests/app/secret.scenario.yaml", SECRETS),
        ("tests/app/secret.yaml", &secret.to_string()),
        ("tests/app/later.scenario.yaml", &format!("{PLACED}requires: {{kubernetes: '>=1.99'}}")),
    ]);
    let mut command = project.command(&["run", "--timeout", "2s", "--json", "run.json"]);
    command.args(["--junit", "junit.xml", "--html", "page.html"]).current_dir(project.path("tests"));
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", project.root()).env("GITHUB_STEP_SUMMARY", "step.md");
    let ran = Ran::from(command.output().unwrap());
    ran.exits(1).shows("\n  --> app/secret.scenario.yaml:6:").shows("weak: ");

    let annotation = ran.stderr.lines().find(|line| line.contains("title=app%3A%3Asecret%3A%3Aadmitted::")).unwrap();
    assert!(annotation.starts_with("::error file=tests/app/secret.scenario.yaml,line=6,col="), "{annotation}");
    assert!(project.read("tests/step.md").contains("| app | 6 failed, 1 passed, 1 ignored |"));

    let report: Value = project.read("tests/run.json").parse().unwrap();
    let cases = &report["runs"][0]["cases"];
    assert_eq!([&cases[0]["name"], &cases[0]["outcome"]], ["app::later", "ignored"]);
    assert_eq!([&cases[1]["description"], &cases[1]["links"][0]], ["Lands on the pool.", "https://example.com/1"]);
    let nodes = cases[1]["placement"][0]["nodes"].as_array().unwrap();
    let fits = |name: &str| &nodes.iter().find(|node| node["node"] == name).unwrap()["fits"];
    assert_eq!([fits("pool"), fits("gpu")], [true, false]);

    let files = ["run.json", "junit.xml", "page.html", "step.md"].map(|file| project.read(&format!("tests/{file}")));
    for output in files.iter().chain([&ran.stdout, &ran.stderr]) {
        assert!(output.contains("other-value"), "this output lacks the failures:\n{output}");
        for value in [PASSWORD, BASE64_STANDARD.encode(PASSWORD).trim_end_matches('=')] {
            assert!(!output.contains(value), "{value} is in:\n{output}");
        }
    }
}

#[test]
fn failures_past_ten_annotations_are_in_the_job_summary() {
    let project = Project::new(&[("kubetrial.yaml", "description: None of these loads.")]);
    (10..22).for_each(|number| project.write(&format!("case-{number}.scenario.yaml"), format!("typo{number}: 1")));
    let mut command = project.command(&["run"]);
    let ran = Ran::from(command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "step.md").output().unwrap());
    ran.shows("::warning title=kubetrial::The job summary has 2 more failures.");
    assert_eq!(ran.stderr.matches("::error ").count(), 10);
    let summary = project.read("step.md");
    assert!((10..22).all(|number| summary.contains(&format!("typo{number}"))), "{summary}");
}
