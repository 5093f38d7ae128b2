//! `kubetrial record`.

mod common;

use std::os::unix::fs::PermissionsExt;

use common::Project;

const SUITE: &str = "install:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: boxes.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Box, plural: boxes}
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
                  required: [size]
                  properties: {size: {type: integer}, lid: {type: object, properties: {colour: {type: string}}}}
                  x-kubernetes-validations:
                    - {rule: self.size < 10, message: 'too big: use a crate'}
                    - {rule: \"!has(self.lid) || self.lid.colour != 'red'\", message: no red lids}
";

/// In these files, what `record` is to add stands between `«` and `»`.
const BOXES: &str = r#"# Comments stay.
input: {apiVersion: example.com/v1, kind: Box, metadata: {name: a}, spec: {size: 1}}
cases:
  - name: small  # and so does this«
    expect:
      admitted: true
      warnings: []»

  - {name: big, patch: {spec: {size: 10}}«, expect: {denied: {by: cel, field: spec, message: "too big: use a crate"}}»}
  - name: no-size
    patch: {spec: {size: null}}«
    expect:
      denied: {by: schema, field: spec.size, reason: FieldValueRequired}»
  - name: pruned
    strict: false
    patch: {spec: {colour: red}}
    «expect:
      admitted: true
      warnings: ["unknown field \"spec.colour\""]
    »then: [{delete: Box/a}]
  - {name: written, expect: {admitted: true}}
  - {name: crash, patch: {spec: {lid: {}}}}
  - {name: typo, patch: {spec: {sise: 2}}}
  - {name: unknown-kind, patch: {kind: Bag}}
"#;

const JOB: &str = r#"nodes: [{name: worker, count: 2}, {name: gpu, taints: ["gpu:NoSchedule"]}]
input:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: a}
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}«
expect:
  admitted: true
  warnings: []
  placement:
    - {pods: Job/a, fits: [worker]}»
"#;

const COMMAND: &str = r#"input: {command: [sh, -c, 'echo "process $$: no room in $0" >&2; exit 1', "${{ namespace }}"]}«
expect:
  denied: {by: command, message: "no room in ${{ namespace }}"}»
"#;

const EACH: &str = "each: 'big/*'«\nexpect:\n  denied: {by: cel, field: spec, message: \"too big: use a crate\"}»\n";

const ALL: &str = r#"input: {file: big}«
expect:
  denied: {by: cel, field: spec, message: "too big: use a crate", of: each}»
"#;

#[test]
fn it_writes_outcomes_and_refuses_faults() {
    let sized =
        |size: u8| format!("{{apiVersion: example.com/v1, kind: Box, metadata: {{name: a}}, spec: {{size: {size}}}}}");
    let project = Project::new(&[("s/kubetrial.yaml", SUITE), ("s/small/a.yaml", &sized(1))]);
    project.write("s/big/a.yaml", sized(10));
    project.write("s/big/b.yaml", sized(11));
    let mixed = "each: '*/*.yaml'\n";
    let files = [("boxes", BOXES), ("job", JOB), ("command", COMMAND), ("each", EACH), ("all", ALL), ("mixed", mixed)];
    let path = |name: &str| format!("s/{name}.scenario.yaml");
    for (name, marked) in files {
        project.write(&path(name), marked.split(['«', '»']).step_by(2).collect::<String>());
    }
    std::fs::set_permissions(project.path(&path("job")), PermissionsExt::from_mode(0o640)).unwrap();

    let ran = project.run(&["record", "s"]);
    for (name, marked) in files {
        assert_eq!(project.read(&path(name)), marked.replace(['«', '»'], ""), "{}", ran.stdout);
    }
    assert_eq!(project.path(&path("job")).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    ran.exits(1).shows("+    - {pods: Job/a, fits: [worker]}").shows("recorded 9 cases");
    for (case, why) in [
        ("boxes::crash", "no such key"),
        ("boxes::typo", "spec.sise"),
        ("boxes::unknown-kind", "Bag"),
        ("mixed::small::a", "another outcome"),
    ] {
        assert!(ran.failure(&format!("s::{case}")).contains(why), "{}", ran.stdout);
    }
    project.run(&["record", &path("job")]).exits(2).shows("nothing to record");
}

#[test]
fn a_broken_install_is_not_recorded() {
    let scenario = "input: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n";
    let project = Project::new(&[("kubetrial.yaml", "install: {file: missing.yaml}"), ("a.scenario.yaml", scenario)]);
    project.run(&["record", "a.scenario.yaml"]).exits(3).shows("missing.yaml");
    assert_eq!(project.read("a.scenario.yaml"), scenario);
}
