//! `kubetrial coverage`.

mod common;

use common::Project;
use serde_json::Value;

/// Each rule is on a line of its own, and is known below by the comment there.
const RULES: &str = r#"apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tanks.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: tanks, kind: Tank}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - {rule: self.size != 1, message: bad size} # twin-tripped
                - {rule: self.size != 2, message: bad size} # twin-idle
                - {rule: self.size != 3, messageExpression: "self.size == 3 ? 'three' : 'other'"} # computed-tripped
                - {rule: self.size != 4, messageExpression: "self.size == 4 ? 'three' : 'other'"} # computed-idle
                - {rule: self.size != 5, message: masked} # masked
                - {rule: self.size % 10 != 5, message: masking, fieldPath: .size} # masking
                - {rule: self.size != 6 || self.lid == 'shut', message: open lid} # crashes
                - {rule: self.size != 7, message: seven} # only-in-a-failing-case
              properties:
                size: {type: integer}
                lid: {type: string}
                pipes:
                  type: array
                  maxItems: 4
                  items:
                    type: integer
                    x-kubernetes-validations:
                      - {rule: self > 0} # item
    - name: v2
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - {rule: self.size != 5, message: masked} # other-version
              properties: {size: {type: integer}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: names}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [example.com, apiextensions.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: ["*"]}
  validations:
    - {expression: "object.metadata.name != 'old'", message: bad name} # policy-tripped
    - {expression: "object.metadata.name != 'older'", message: bad name} # policy-idle
    - {expression: "object.kind == 'Tank' || !object.metadata.name.startsWith('tanks')", message: frozen} # guards-the-crd
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: names}
spec: {policyName: names, validationActions: [Deny]}
"#;

const CASES: &str = "\
input: {apiVersion: example.com/v1, kind: Tank, metadata: {name: tank}, spec: {size: 0}}
cases:
  - {name: fine, expect: {admitted: true}}
  - name: two-steps
    patch: {spec: {size: 1}}
    expect: {denied: bad size}
    then:
      - input: {apiVersion: example.com/v1, kind: Tank, metadata: {name: second}, spec: {size: 3}}
        expect: {denied: three}
  - {name: loose, patch: {spec: {size: 5}}, expect: {denied: {reason: Invalid}}}
  - {name: fifteen, patch: {spec: {size: 15}}, expect: {denied: masking}}
  - {name: pipe, patch: {spec: {pipes: [1, 0]}}, expect: {denied: self > 0}}
  - {name: old, patch: {metadata: {name: old}}, expect: {denied: bad name}}
";

const FAILING: &str = "\
input: {apiVersion: example.com/v1, kind: Tank, metadata: {name: tank}, spec: {size: 6}}
expect: {admitted: true}
cases: [{name: crash}, {name: seven, patch: {spec: {size: 7}}}]
";

fn project() -> Project {
    Project::new(&[
        ("s/kubetrial.yaml", "install: [{file: rules.yaml}]"),
        ("s/rules.yaml", RULES),
        ("s/c.scenario.yaml", CASES),
        ("s/failing.scenario.yaml", FAILING),
    ])
}

fn line_of(comment: &str) -> usize {
    RULES.lines().position(|line| line.ends_with(&format!("# {comment}"))).unwrap() + 1
}

/// For each rule whose `key` is set: its comment, and that value.
fn by_comment(data: &Value, key: &str) -> Vec<String> {
    let rules = data["rules"].as_array().unwrap().iter();
    let set = rules.filter(|rule| !rule[key].is_null() && rule[key] != Value::Array(Vec::new()));
    set.map(|rule| {
        let line = RULES.lines().nth(rule["line"].as_u64().unwrap() as usize - 1).unwrap();
        format!("{} {}", line.rsplit_once("# ").unwrap().1, rule[key].to_string().replace('"', ""))
    })
    .collect()
}

#[test]
fn each_refusal_goes_to_the_rule_that_made_it() {
    let ran = project().run(&["coverage", "--json", "s"]);
    let data: Value = ran.exits(1).stdout.parse().unwrap();
    let tripped = [
        "twin-tripped [s::c::two-steps]",
        "computed-tripped [s::c::two-steps]",
        "masked [s::c::loose]",
        "masking [s::c::fifteen,s::c::loose]",
        "item [s::c::pipe]",
        "policy-tripped [s::c::old]",
    ];
    assert_eq!(by_comment(&data, "trippedBy"), tripped);
    assert_eq!(by_comment(&data, "crashedIn"), ["crashes [s::failing::crash]"]);
    assert_eq!([&data["tested"], &data["total"]], [6, 13]);
    assert_eq!(data["rules"][0]["file"], "s/rules.yaml");
    assert_eq!(
        [&data["failures"][0]["name"], &data["failures"][1]["name"]],
        ["s::failing::crash", "s::failing::seven"]
    );
}

#[test]
fn a_rule_that_no_case_misses_survives() {
    let project = project();
    // 6 rules of 13 are tripped, but only 5 are missed.
    let ran = project.run(&["coverage", "s/c.scenario.yaml", "--mutate", "--min", "40", "--json", "data.json"]);
    ran.exits(1).shows("5 of 13 rules tested (38.4%); 8 survived; 7 tripped by no case\nthat is below --min 40");
    ran.shows(&format!("SURVIVED  s/rules.yaml:{}:", line_of("masked")));
    ran.shows("  tripped by  s::c::loose\n  without it  they still pass");
    let killed = [
        "twin-tripped s::c::two-steps",
        "computed-tripped s::c::two-steps",
        "masking s::c::fifteen",
        "item s::c::pipe",
        "policy-tripped s::c::old",
    ];
    assert_eq!(by_comment(&project.read("data.json").parse().unwrap(), "killedBy"), killed);
}

#[test]
fn a_case_that_brings_its_own_rule_does_not_test_the_installed_one() {
    let project = project();
    let crd = RULES.split("---").next().unwrap();
    project.write("s/rules.yaml", crd);
    project.write("s/own.yaml", crd.replace("self > 0}", "self > 0, message: 'failed rule: self > 0'}"));
    let case = "input: {apiVersion: example.com/v1, kind: Tank, metadata: {name: tank}, spec: {size: 0, pipes: [0]}}";
    project.write("s/own.scenario.yaml", format!("given: {{file: own.yaml}}\n{case}\nexpect: {{denied: self > 0}}"));
    let ran = project.run(&["coverage", "s/own.scenario.yaml", "--min", "0"]);
    ran.exits(0).shows("0 of 10 rules tested (0%)").shows(&format!("UNTESTED  s/rules.yaml:{}:", line_of("item")));
}

#[test]
fn no_rule_at_all_or_a_wrong_percentage_is_wrong_usage() {
    let project = project();
    project.run(&["coverage", "--min", "101"]).exits(2).shows("give a number from 0 to 100");
    project.write("s/kubetrial.yaml", "description: Installs nothing.");
    project.run(&["coverage", "--min", "100"]).exits(2).shows("nothing to measure");
}
