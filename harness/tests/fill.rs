//! `kubetrial coverage --fill`.

mod common;

use common::Project;
use serde_json::{Value, json};

const CRD: &str = r#"apiVersion: apiextensions.k8s.io/v1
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
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-validations:
            - {rule: size(self.metadata.name) <= 20, message: the name is too long}
          properties:
            status:
              type: object
              required: [level]
              properties:
                level: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf, message: it never sinks}]}
            spec:
              type: object
              required: [size, manual]
              x-kubernetes-validations:
                - {rule: self.size <= 100, message: too large}
                - {rule: self.size != 13, messageExpression: "self.size > 0 ? 'unlucky' : 'odd'"}
                - {rule: self.size < 500, message: hidden behind the other}
                - {rule: "has(self.lid) == (self.mode == 'Shut')", message: 'a lid is for ${{ Shut }}', fieldPath: .lid}
              properties:
                size: {type: integer}
                mode: {type: string, enum: [Open, Shut], default: Open}
                lid: {type: string}
                manual: {type: string, maxLength: 99, x-kubernetes-validations: [{rule: isURL(self), message: no URL}]}
                site: {type: string, default: a, x-kubernetes-validations: [{rule: self == oldSelf, message: it cannot move}]}
                pipes:
                  type: array
                  maxItems: 4
                  x-kubernetes-validations:
                    - {rule: "self.all(p, self.exists_one(q, p.port == q.port))", message: ports must differ}
                  items:
                    type: object
                    required: [port]
                    properties: {port: {type: integer, x-kubernetes-validations: [{rule: self > 0}]}}
"#;

const SAMPLE: &str = "\
input: {apiVersion: example.com/v1, kind: Tank, metadata: {name: blue}, spec: {size: 3, manual: 'https://a.example'}}
cases:
  - {name: fine, expect: {admitted: true}}
  - {name: large, patch: {spec: {size: 200}}, expect: {denied: too large}}
";

#[test]
fn each_untested_rule_gets_a_short_case_from_a_sample() {
    let project = Project::new(&[
        ("s/kubetrial.yaml", "install: [{file: crd.yaml}]"),
        ("s/crd.yaml", CRD),
        ("s/own.scenario.yaml", SAMPLE),
        ("s/rules/tank-v1-blue.scenario.yaml", SAMPLE),
    ]);
    let ran = project.run(&["coverage", "s", "--fill", "s/rules"]);
    ran.exits(0).shows("9 of 10 rules tested").shows("wrote 8 cases to s/rules; found none for 1 rule");
    ran.shows("hidden behind the other\n  NO CASE     no change was found that only this rule refuses");
    assert_eq!(project.read("s/rules/tank-v1-blue.scenario.yaml"), SAMPLE);
    let written = project.read("s/rules/tank-v1-blue-2.scenario.yaml");
    for case in [
        "name: site-it-cannot-move\n    then: [{update: {patch: {spec: {site: b}}}, expect:",
        "patch: {spec: {size: 13}}",
        "expect: {denied: {field: spec.pipes, message: ports must differ}}",
    ] {
        assert!(written.contains(case), "{written}");
    }

    // This would fail if both of its rules were off at once, and so must not vouch for the hidden one.
    project.write("s/both.scenario.yaml", SAMPLE.replace("200", "600").replace("too large", "{reason: Invalid}"));
    let ran = project.run(&["coverage", "s", "--mutate", "--fill", "s/rules"]);
    ran.exits(0).shows("9 of 10 rules tested (90%); 1 survived").shows("wrote 0 cases");
}

#[test]
fn with_no_sample_the_least_object_is_built_and_a_folder_outside_becomes_a_suite() {
    let project = Project::new(&[("s/kubetrial.yaml", "install: [{file: crd.yaml}]"), ("s/crd.yaml", CRD)]);
    let data: Value = project.run_in_action("coverage", "s", "--fill out --json").exits(0).stdout.parse().unwrap();
    assert_eq!([&data["tested"], &data["filled"]["cases"]], [9, 9], "{data:#}");
    assert!(project.read("out/kubetrial.yaml").contains("{file: ../s/crd.yaml}"));
    project.run(&["run", "out"]).exits(0).shows("9 passed; 0 failed");
    project.run(&["coverage", "s", "--fill", "s/crd.yaml"]).exits(2).shows("crd.yaml is not a folder");
}

/// A CRD of the kind Tank whose only version has this `openAPIV3Schema.properties`.
fn build_crd(properties: &str) -> String {
    let (header, _) = CRD.split_once("          x-kubernetes-validations:").unwrap();
    format!("{header}          properties:{}\n", properties.replace('\n', "\n            "))
}

fn create_project(crd: &str) -> Project {
    Project::new(&[("s/kubetrial.yaml", "install: [{file: crd.yaml}]"), ("s/crd.yaml", crd)])
}

fn run_fill(project: &Project, exit_code: i32) -> Value {
    project.run(&["coverage", "s", "--fill", "s/rules", "--json"]).exits(exit_code).stdout.parse().unwrap()
}

/// For each defect, the field of its rule, its kind, and the `spec` or `status` of each write.
fn list_defects(report: &Value) -> Value {
    let defects = report["rules"].as_array().unwrap().iter().flat_map(|rule| {
        rule["defects"].as_array().unwrap().iter().map(move |defect| {
            assert_eq!(rule["tested"], false, "{rule:#}");
            let section = defect["subresource"].as_str().unwrap_or("spec");
            let writes = [&defect["object"]].into_iter().chain(defect["updates"].as_array().unwrap());
            json!([rule["field"], defect["kind"], writes.map(|object| &object[section]).collect::<Vec<_>>()])
        })
    });
    defects.collect()
}

/// Each `«…»` is the guard that fixes a rule.
const UNGUARDED: &str = r#"
spec:
  type: object
  properties:
    source:
      type: object
      properties: {path: {type: string}, inline: {type: boolean}}
      x-kubernetes-validations: [{rule: "(«has(self.path) && »self.path != '') != has(self.inline)"}]
    pipes:
      type: array
      maxItems: 4
      items: {type: object, properties: {port: {type: integer}}}
      x-kubernetes-validations: [{rule: "self.all(p, «!has(p.port) || »p.port < 100)"}]
    seal:
      type: object
      properties: {ring: {type: object, properties: {size: {type: integer}}}}
      x-kubernetes-validations: [{rule: "self.«?»ring.?size.orValue(0) < 9"}]
    image:
      type: string
      maxLength: 20
      x-kubernetes-validations: [{rule: "«!self.contains(':') || »self.split(':')[1] != 'latest'"}]
    surge:
      x-kubernetes-int-or-string: true
      x-kubernetes-validations: [{rule: "«type(self) == string || »self < 5"}]
    timeout:
      type: string
      x-kubernetes-validations: [{rule: "duration(self) > duration('1s')"}]"#;

fn remove_guards(text: &str) -> String {
    text.split(['«', '»']).step_by(2).collect()
}

fn keep_guards(text: &str) -> String {
    text.replace(['«', '»'], "")
}

#[test]
fn a_rule_that_crashes_on_a_valid_object_is_defective_until_it_is_guarded() {
    let project = create_project(&build_crd(&remove_guards(UNGUARDED)));
    let report = run_fill(&project, 1);
    let expected = json!([
        ["spec.source", "crash", [{"source": {"inline": true}}]],
        ["spec.pipes", "crash", [{"pipes": [{}]}]],
        ["spec.seal", "crash", [{"seal": {}}]],
        ["spec.image", "crash", [{"image": "A"}]],
        ["spec.surge", "crash", [{"surge": "50%"}]],
    ]);
    assert_eq!(list_defects(&report), expected);
    assert_eq!([&report["tested"], &report["filled"]["cases"]], [1, 6], "{report:#}");

    // The defects remain once every rule has a case.
    let ran = project.run(&["coverage", "s", "--fill", "s/rules"]);
    ran.exits(1).shows("DEFECTIVE  s/crd.yaml:").shows("5 defective").shows("wrote 0 cases");
    ran.shows("no such key: path").shows("spec: {source: {inline: true}}");

    let report = run_fill(&create_project(&build_crd(&keep_guards(UNGUARDED))), 0);
    assert_eq!([&report["tested"], &list_defects(&report)], [&json!(6), &json!([])], "{report:#}");
}

const REMOVABLE: &str = r#"
spec:
  type: object
  «x-kubernetes-validations: [{rule: has(self.site) == has(oldSelf.site)}]»
  required: [«disk, »owner]
  properties:
    site: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: it cannot move}]}
    disk:
      type: object
      required: [class]
      properties: {class: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}
    owner:
      type: object
      properties: {id: {type: integer}}
      x-kubernetes-validations:
        - rule: "«has(oldSelf.id) && !has(self.id) ? false : »!has(self.id) || !has(oldSelf.id) || self.id == oldSelf.id"
    pipes:
      type: array
      maxItems: 4
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [port]
      items:
        type: object
        required: [port, width]
        properties:
          port: {type: integer}
          width: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}
status:
  type: object
  «required: [level]»
  properties: {level: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]}}"#;

#[test]
fn a_transition_rule_whose_field_can_be_removed_and_set_again_is_defective_until_that_is_rejected() {
    let report = run_fill(&create_project(&build_crd(&remove_guards(REMOVABLE))), 1);
    let expected = json!([
        ["spec.site", "bypass", [{"owner": {}, "site": "a"}, {"owner": {}}, {"owner": {}, "site": "b"}]],
        [
            "spec.disk.class",
            "bypass",
            [{"owner": {}, "disk": {"class": "a"}}, {"owner": {}}, {"owner": {}, "disk": {"class": "b"}}],
        ],
        ["spec.owner", "bypass", [{"owner": {"id": 1}}, {"owner": {}}, {"owner": {"id": 2}}]],
        ["status.level", "bypass", [{"level": 1}, {}, {"level": 0}]],
    ]);
    assert_eq!(list_defects(&report), expected);

    let report = run_fill(&create_project(&build_crd(&keep_guards(REMOVABLE))), 0);
    assert_eq!([&report["tested"], &list_defects(&report)], [&json!(6), &json!([])], "{report:#}");
}

#[test]
fn a_transition_rule_that_crashes_on_an_unrelated_update_is_defective_but_a_missing_spec_is_no_defect() {
    let crd = build_crd(
        "
spec:
  type: object
  properties: {site: {type: string}, size: {type: integer}}
  x-kubernetes-validations: [{rule: self.site == oldSelf.site}]",
    );
    let project =
        create_project(&format!("{crd}          x-kubernetes-validations: [{{rule: '!has(self.spec.size)'}}]\n"));
    let report = run_fill(&project, 1);
    assert_eq!(list_defects(&report), json!([["spec", "crash", [{}, {}]]]));
    assert_eq!([&report["tested"], &report["filled"]["cases"]], [1, 2], "{report:#}");
}

#[test]
fn a_rule_that_depends_on_the_stored_status_gets_a_case_that_writes_it_first() {
    let crd = build_crd(
        "
spec: {type: object, required: [size], properties: {size: {type: integer}}}
status: {type: object, properties: {full: {type: boolean}}}",
    );
    let rule = "!oldSelf.?status.full.orValue(false) || self.spec.size == oldSelf.spec.size";
    let project = create_project(&format!("{crd}          x-kubernetes-validations: [{{rule: '{rule}'}}]\n"));
    assert_eq!(run_fill(&project, 0)["tested"], 1);
    let written = project.read("s/rules/tank-v1-sample.scenario.yaml");
    assert!(written.contains("{patch: {status: {full: true}}, subresource: status}"), "{written}");
}

#[test]
fn a_bypass_that_the_suites_policy_rejects_is_no_defect() {
    let site = "site: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}";
    let project = create_project(&build_crd(&format!("\nspec: {{type: object, properties: {{{site}}}}}")));
    let ran = project.run(&["coverage", "s", "--fill", "s/rules"]);
    ran.exits(1).shows("BYPASSED    the change that it rejects is admitted in two updates, if spec.site is removed");

    project.write("s/kubetrial.yaml", "install: [{file: crd.yaml}, {file: policy.yaml}]");
    project.write(
        "s/policy.yaml",
        "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep-site}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [UPDATE], resources: [tanks]}]
  validations: [{expression: '!has(oldObject.spec.site) || has(object.spec.site)'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep-site}
spec: {policyName: keep-site, validationActions: [Deny]}
",
    );
    project.run(&["coverage", "s", "--fill", "s/rules"]).exits(0).shows("1 of 2 rules tested").hides("DEFECTIVE");
}

/// No object is valid without a union's member, a PEM block, a URL and a qualified name.
const CONSTRAINED: &str = r#"
spec:
  type: object
  required: [trust, endpoint, claim]
  properties:
    trust:
      type: object
      required: [type]
      x-kubernetes-validations:
        - {rule: "self.type == 'Key' ? has(self.key) : !has(self.key)", message: key is for Key}
        - {rule: "self.type == 'Host' ? has(self.host) : !has(self.host)", message: host is for Host}
      properties:
        type: {type: string, enum: [Key, Host]}
        key:
          type: string
          format: byte
          maxLength: 400
          x-kubernetes-validations:
            - {rule: "string(self).startsWith('-----BEGIN KEY-----')", message: no PEM header}
            - {rule: "string(self).endsWith('-----END KEY-----')", message: no PEM footer}
        host:
          type: string
          minLength: 11
          maxLength: 11
          x-kubernetes-validations:
            - {rule: "self.startsWith('vm-')", message: no prefix}
            - {rule: "self.matches('-[0-9a-f]{8}$')", message: no identifier}
    endpoint:
      type: string
      maxLength: 99
      x-kubernetes-validations:
        - {rule: "isURL(self) && url(self).getScheme() == 'https'", message: not HTTPS}
        - {rule: "!isURL(self) || url(self).getQuery() == {}", message: has a query}
        - {rule: "self.find('@') == ''", message: has a user}
    claim:
      type: string
      maxLength: 99
      x-kubernetes-validations:
        - {rule: "self.contains('/') && !format.qualifiedName().validate(self).hasValue()", message: not qualified}
        - {rule: "self.split('/', 2)[0] != 'tanks.io'", message: reserved domain}"#;

#[test]
fn with_no_sample_a_union_and_strings_that_rules_constrain_are_built() {
    let report = run_fill(&create_project(&build_crd(CONSTRAINED)), 0);
    assert_eq!([&report["total"], &report["tested"], &report["filled"]["cases"]], [11, 11, 11], "{report:#}");
}

#[test]
fn each_version_of_a_crd_with_a_conversion_webhook_gets_cases() {
    let crd = build_crd(
        "\nspec: {type: object, properties: {size: {type: integer, x-kubernetes-validations: [{rule: self < 9}]}}}",
    );
    let (_, version) = crd.split_once("  versions:\n").unwrap();
    let other = version.replace("name: v1", "name: v1beta1").replace("storage: true", "storage: false");
    let webhook = "{conversionReviewVersions: [v1], clientConfig: {service: {name: converter, namespace: tanks}}}";
    let crd =
        format!("{crd}{}  conversion: {{strategy: Webhook, webhook: {webhook}}}\n", other.replace("size", "litres"));
    let project = create_project(&crd);
    let report = run_fill(&project, 0);
    assert_eq!([&report["total"], &report["tested"]], [2, 2], "{report:#}");
    assert!(project.read("s/rules/tank-v1beta1-sample.scenario.yaml").contains("patch: {spec: {litres: 9}}"));
}
