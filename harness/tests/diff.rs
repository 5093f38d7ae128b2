//! `kubetrial diff`.

mod common;

use std::process::Command;

use common::{Project, Ran};
use serde_json::{Value, json};

/// Both releases of a CRD: a line that starts with `-` is only the old one's, and one with `+` only the new one's.
const BREAKING: &str = r#"
 apiVersion: apiextensions.k8s.io/v1
 kind: CustomResourceDefinition
 metadata: {name: tanks.example.com}
 spec:
   group: example.com
   scope: Namespaced
   names: {plural: tanks, kind: Tank}
   versions:
     - name: v1beta1
-      served: true
+      served: false # unserved
       storage: false
       schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}
     - name: v1
       served: true
       storage: true
       subresources: {status: {}}
       schema:
         openAPIV3Schema:
           type: object
           properties:
             status:
               type: object
               properties:
-                level: {type: integer}
+                level: {type: integer, minimum: 0} # status
             spec:
               type: object
+              required: [owner] # required
               properties:
                 owner: {type: string}
-                size: {type: integer, maximum: 10}
+                size: {type: integer, maximum: 5} # bound
-                hoses: {type: array, maxItems: 4, items: {type: string}}
+                hoses: {type: array, maxItems: 2, items: {type: string}} # length
-                code: {type: string, pattern: "^[a-z0-9]+$"}
+                code: {type: string, pattern: "^[a-z]+$"} # pattern
-                since: {type: string}
+                since: {type: string, format: date-time} # format
-                mode: {type: string, enum: [Open, Half, Shut]}
+                mode: {type: string, enum: [Open, Shut]} # enum
-                depth: {type: string}
+                depth: {type: integer} # type
-                tags: {type: array, items: {type: string}}
+                tags: {type: array, items: {type: string}, x-kubernetes-list-type: set} # set
                 pipes:
                   type: array
+                  x-kubernetes-list-type: map # map
+                  x-kubernetes-list-map-keys: [name]
                   items: {type: object, required: [name], properties: {name: {type: string}}}
                 paint: # removed
                   type: object
                   properties:
-                    colour: {type: string}
                     coats: {type: integer}
                 pump:
                   type: object
                   properties:
-                    speed: {type: integer, default: 1}
+                    speed: {type: integer, default: 2} # default
                 range:
                   type: object
                   required: [low, high]
                   properties: {low: {type: integer}, high: {type: integer}}
                   x-kubernetes-validations:
-                    - {rule: self.low <= self.high, message: upside down}
+                    - {rule: self.low < self.high, message: upside down} # changed-rule
                 lid:
                   type: object
                   properties: {weight: {type: integer}}
+                  x-kubernetes-validations: [{rule: "type(self.weight) == int"}] # crashing-rule
                 site:
                   type: string
+                  x-kubernetes-validations: [{rule: self == oldSelf, message: cannot move}] # transition
                 valve:
                   type: integer
+                  x-kubernetes-validations: [{rule: self > 0, message: shut valve}] # new-rule
                 seal:
                   type: integer
+                  x-kubernetes-validations: [{rule: "self != 7 || oldSelf.orValue(0) == 1", optionalOldSelf: true}] # frozen
"#;

const HARMLESS: &str = r#"
 apiVersion: apiextensions.k8s.io/v1
 kind: CustomResourceDefinition
 metadata: {name: lakes.example.com}
 spec:
   group: example.com
   scope: Cluster
   names: {plural: lakes, kind: Lake}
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
-              description: A lake.
+              description: A body of water.
-              required: [size, mode]
+              required: [size]
               x-kubernetes-validations:
-                - {rule: "self.size > 2 && self.size != 7", message: too small}
+                - {rule: "!(self.size == 7 || self.size <= 2)", message: not large enough}
               properties:
-                size: {type: integer, maximum: 10}
+                size: {type: integer, maximum: 20}
-                mode: {type: string, enum: [Open]}
+                mode: {type: string, enum: [Open, Shut]}
-                code: {type: string, pattern: "^[a-z]+$"}
+                code: {type: string, pattern: "^[a-z0-9]+$"}
+                shore: {type: string, default: sand}
"#;

/// Only a conversion webhook could keep `litres` when it is stored as `v2`.
const CONVERTED: &str = r#"
 apiVersion: apiextensions.k8s.io/v1
 kind: CustomResourceDefinition
 metadata: {name: wells.example.com}
 spec:
   group: example.com
   scope: Namespaced
   names: {plural: wells, kind: Well}
   conversion:
     strategy: Webhook
     webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: converter, namespace: wells}}}
   versions:
-    - {name: v0, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
     - name: v1
       served: true
       storage: false
       schema:
         openAPIV3Schema:
           type: object
-          properties: {spec: {type: object, properties: {litres: {type: integer, default: 1}}}}
+          properties: {spec: {type: object, properties: {litres: {type: integer, default: 2}}}}
+    - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
"#;

fn release(both: &str, mark: char) -> String {
    both.lines().filter_map(|line| line.strip_prefix([' ', mark])).map(|line| format!("{line}\n")).collect()
}

fn project(both: &str) -> Project {
    Project::new(&[("old.yaml", &release(both, '-')), ("new.yaml", &release(both, '+'))])
}

fn line_of(comment: &str) -> usize {
    release(BREAKING, '+').lines().position(|line| line.ends_with(&format!("# {comment}"))).unwrap() + 1
}

#[test]
fn each_kind_of_change_has_its_witness_on_its_line() {
    let project = project(BREAKING);
    let ran = project.run_in_action("diff", "old.yaml\nnew.yaml", "--json --save saved");
    let data: Value = ran.exits(1).stdout.parse().unwrap();
    let findings = data["findings"].as_array().unwrap();
    assert_eq!([&data["version"], &data["notes"]], [&json!(1), &json!([])]);

    // The comment on its line, its field, the witness's value there, what is said, and what becomes of a stored one.
    let expected = [
        ("unserved", "", json!("example.com/v1beta1"), "no matches for kind", None),
        ("status", "status.level", json!(-1), "greater than or equal to 0", Some("updatable")),
        ("required", "spec.owner", Value::Null, "Required value", Some("metadata-only")),
        ("bound", "spec.size", json!(6), "less than or equal to 5", Some("updatable")),
        ("length", "spec.hoses", json!(["a", "b", "c"]), "at most 2 items", Some("updatable")),
        ("pattern", "spec.code", json!("1"), "should match", Some("updatable")),
        ("format", "spec.since", json!("not so"), "must be of type date-time", Some("updatable")),
        ("enum", "spec.mode", json!("Half"), "Unsupported value", Some("updatable")),
        ("type", "spec.depth", json!("a"), "must be of type integer", Some("updatable")),
        ("set", "spec.tags", json!(["1.2.3", "1.2.3"]), "Duplicate value", Some("updatable")),
        ("map", "spec.pipes", json!([{"name": "a"}, {"name": "a"}]), "Duplicate value", Some("updatable")),
        ("removed", "spec.paint.colour", json!("a"), "spec.paint.colour is not set, and was a", None),
        ("default", "spec.pump.speed", Value::Null, "spec.pump.speed is 2, and was 1", None),
        ("changed-rule", "spec.range", json!({"low": 1, "high": 1}), "upside down", Some("updatable")),
        ("crashing-rule", "spec.lid", json!({}), "no such key: weight", Some("frozen")),
        ("transition", "spec.site", json!("a"), "cannot move", None),
        ("new-rule", "spec.valve", json!(0), "shut valve", Some("updatable")),
        ("frozen", "spec.seal", json!(7), "failed rule", Some("frozen")),
    ];
    assert_eq!(findings.len(), expected.len(), "{data:#}");
    for (finding, (comment, field, value, words, stored)) in findings.iter().zip(expected) {
        let pointer = format!("/{}", if field.is_empty() { "apiVersion" } else { field }.replace('.', "/"));
        let seen = json!([finding["line"], finding["field"], finding["witness"].pointer(&pointer), finding["stored"]]);
        assert_eq!(seen, json!([line_of(comment), field, value, stored]), "{finding:#}");
        assert!(finding["message"].as_str().unwrap().contains(words), "{finding:#}");
        assert_eq!(finding["update"].is_null(), comment != "transition", "{finding:#}");
        assert_eq!(finding["crd"], "tanks.example.com");
    }
    ran.shows(&format!("::error file=new.yaml,line={},", line_of("bound"))).shows("The log has 8 more findings.");

    // The ordinary runner agrees with every witness, on both sides.
    project.run(&["run", "saved"]).exits(1).shows("0 passed; 18 failed");
    project.write("new.yaml", project.read("old.yaml"));
    project.run(&["run", "saved"]).exits(0).shows("18 passed; 0 failed");
    project.run(&["diff", "old.yaml", "new.yaml", "--save", "saved"]).exits(2).shows("--save overwrites nothing");
}

#[test]
fn a_revision_is_compared_and_the_samples_that_break_are_named() {
    let project = Project::new(&[]);
    let releases = |mark| {
        project.write("crds/tanks.yaml", release(BREAKING, mark));
        project.write("crds/lakes.yaml", release(HARMLESS, mark));
    };
    releases('-');
    let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@a.example commit -qm old";
    Ran::from(Command::new("sh").args(["-c", commit]).current_dir(project.root()).output().unwrap()).exits(0);
    releases('+');
    let tank = |spec| format!("{{apiVersion: example.com/v1, kind: Tank, metadata: {{name: t}}, spec: {spec}}}\n---\n");
    let specs = ["{owner: me, size: 9}", "{owner: me, size: 2}", "{owner: me, size: 11}", "{owner: me, size: 8}"];
    project.write("samples.yaml", specs.map(tank).concat());

    let ran = project.run(&["diff", "git:HEAD:crds", "crds", "--from", "samples.yaml"]);
    ran.exits(1).shows(&format!("BREAKS  crds/tanks.yaml:{}:", line_of("bound")));
    ran.shows("  change   maximum is now 5, and was 10\n  witness  samples.yaml:1:1, samples.yaml:7:1\n");
    ran.shows("note  samples.yaml:5:1  tanks.example.com v1\n  the old CRD refuses this sample already");
    ran.shows("2 CRDs compared: 18 findings, 3 notes").hides("BREAKS  crds/lakes");
    project.run(&["diff", "git:HEAD:crds/none.yaml", "crds"]).exits(2).shows("cannot read git:HEAD:crds/none.yaml");
}

#[test]
fn loosenings_and_new_spellings_are_no_finding() {
    let ran = project(HARMLESS).run(&["diff", "old.yaml", "new.yaml"]);
    ran.exits(0).shows("1 CRD compared: 0 findings, 2 notes");
    ran.shows("pattern is now ^[a-z0-9]+$, and was ^[a-z]+$; no object was found that this breaks");
}

#[test]
fn each_version_behind_a_conversion_webhook_is_judged_as_it_would_be_stored() {
    let ran = project(CONVERTED).run(&["diff", "old.yaml", "new.yaml"]);
    ran.exits(1).shows("spec.litres is 2, and was 1").shows("the version is removed").shows("3 findings, 0 notes");
    ran.shows("the new CRD cannot be applied over the old one").shows("status.storedVersions[0]");
}

#[test]
fn a_change_that_a_crd_repeats_is_shown_once() {
    let blocks = |item: &str| ["a", "b", "c", "d"].map(|name| format!("{name}: {{type: object, {item}}}")).join(", ");
    let crd = |item| {
        release(HARMLESS, '-').replace(
            "code: {",
            &format!("pods: {{type: object, properties: {{{}}}}}\n                code: {{", blocks(item)),
        )
    };
    let open = "x-kubernetes-preserve-unknown-fields: true";
    let typed = format!("{open}, properties: {{port: {{type: integer}}}}");
    let project = Project::new(&[("old.yaml", &crd(open)), ("new.yaml", &crd(&typed))]);
    let ran = project.run(&["diff", "old.yaml", "new.yaml"]);
    ran.exits(1).shows("spec.pods.a.port\n  change   type is now integer, and was any").hides("spec.pods.b.port");
    ran.shows("likewise at 3 other fields of this name").shows("4 findings, 0 notes");
}

/// A CRD with a `status` subresource, whose schema has these lines, marked as in [`BREAKING`].
fn build_releases(schema: &str) -> String {
    let (header, _) = HARMLESS.split_once("       schema:").unwrap();
    let lines = schema.lines().filter_map(|line| line.split_at_checked(1));
    let schema: String = lines.map(|(mark, line)| format!("{mark}          {line}\n")).collect();
    format!("{header}       subresources: {{status: {{}}}}\n       schema:\n         openAPIV3Schema:\n{schema}")
}

/// The values of `keys` in each finding.
fn list_findings(schema: &str, keys: &[&str]) -> Value {
    let ran = project(&build_releases(schema)).run(&["diff", "old.yaml", "new.yaml", "--json"]);
    let report: Value = ran.exits(1).stdout.parse().unwrap();
    let findings = report["findings"].as_array().unwrap().iter();
    findings.map(|finding| keys.iter().map(|key| finding.pointer(key).cloned()).collect::<Value>()).collect()
}

#[test]
fn a_removed_guard_has_a_witness_whose_siblings_satisfy_their_rules() {
    let schema = r#"
 type: object
 properties:
   spec:
     type: object
     required: [gates]
     properties:
       gates:
         type: array
         minItems: 1
         maxItems: 3
         items:
           type: object
           required: [drive]
           x-kubernetes-validations: [{rule: "self.drive == 'Motor' ? has(self.motor) : !has(self.motor)"}]
           properties:
             drive: {type: string, enum: [Motor, Hand]}
             motor:
               type: object
               properties: {volts: {type: integer}, bars: {type: integer}}
               x-kubernetes-validations: [{rule: has(self.volts) != has(self.bars)}]
       inlet:
         type: object
         properties: {river: {type: string}, rain: {type: boolean}}
-        x-kubernetes-validations: [{rule: "(has(self.river) && self.river != '') != has(self.rain)"}]
+        x-kubernetes-validations: [{rule: "(self.river != '') != has(self.rain)"}]
       boats:
         type: array
         maxItems: 3
         items: {type: object, properties: {seats: {type: integer}}}
-        x-kubernetes-validations: [{rule: "self.all(b, !has(b.seats) || b.seats > 0)"}]
+        x-kubernetes-validations: [{rule: "self.all(b, b.seats > 0)"}]
       dam:
         type: object
         properties: {wall: {type: object, properties: {height: {type: integer}}}}
-        x-kubernetes-validations: [{rule: "self.?wall.?height.orValue(0) < 9"}]
+        x-kubernetes-validations: [{rule: "self.wall.?height.orValue(0) < 9"}]
       drain:
         type: string
-        x-kubernetes-validations: [{rule: "self == 'never' || duration(self) > duration('1s')"}]
+        x-kubernetes-validations: [{rule: "duration(self) > duration('1s')"}]
"#;
    let findings = list_findings(schema, &["/field", "/witness/spec"]);
    let values = findings.as_array().unwrap().iter().map(|finding| {
        let field = finding[0].as_str().unwrap().trim_start_matches("spec.");
        (field, finding[1][field].clone())
    });
    let expected = json!({"inlet": {"rain": true}, "boats": [{}], "dam": {}, "drain": "never"});
    assert_eq!(values.collect::<Value>(), expected);
}

#[test]
fn a_stored_object_whose_status_cannot_change_is_not_updatable() {
    let schema = r#"
 type: object
 properties:
   spec:
     type: object
     properties:
       depth: {type: integer}
-      width: {type: integer}
+      width: {type: integer, maximum: 5}
   status:
     type: object
+    required: [clarity]
     properties:
       clarity: {type: string}
-      fish: {type: integer}
+      fish: {type: integer, minimum: 0}
"#;
    let expected = json!([
        ["spec.width", "updatable", []],
        ["status.clarity", "status-frozen", ["status"]],
        ["status.fish", "updatable", []]
    ]);
    assert_eq!(list_findings(schema, &["/field", "/stored", "/rejectedUpdates"]), expected);
}

#[test]
fn a_new_rule_blocks_the_status_of_a_singleton_with_no_subresource() {
    let schema = r#"
 type: object
 x-kubernetes-validations: [{rule: "self.metadata.name == 'main'"}]
 properties:
   spec: {type: object, properties: {depth: {type: integer}}}
   status:
     type: object
     properties: {clarity: {type: string}, fish: {type: integer}}
+    x-kubernetes-validations: [{rule: has(self.clarity)}]
"#;
    let releases = build_releases(schema).replace("subresources: {status: {}}", "subresources: {}");
    let ran = project(&releases).run(&["diff", "old.yaml", "new.yaml"]);
    ran.exits(1).shows("each update of such an object's status is rejected").hides("can still be updated");
}

#[test]
fn bad_input_is_named() {
    let project = project(HARMLESS);
    project.write("map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    project.write("tanks.yaml", release(BREAKING, '-'));
    project.write("refused.yaml", release(HARMLESS, '+').replace("self.size <= 2", "self.depth <= 2"));
    let diff = |args: &[&str]| project.run(&[&["diff", "old.yaml"], args].concat());
    diff(&["map.yaml"]).exits(2).shows("map.yaml has no CustomResourceDefinition, only: ConfigMap");
    diff(&["tanks.yaml"]).exits(2).shows("the old side has lakes.example.com, and the new side has tanks.example.com");
    diff(&["new.yaml", "--from", "map.yaml"]).exits(2).shows("--from has no object of a kind that the old CRDs define");
    diff(&["git:main"]).exits(2).shows("write git:REF:PATH");
    let refused = diff(&["refused.yaml"]);
    refused.exits(2).shows("refused.yaml:1:1: the API server refuses this CRD").shows("undefined field 'depth'");
}
