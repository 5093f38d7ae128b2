use kubetrial_import::Tool;
use rstest::rstest;

use crate::{Imported, MAP};

const HEAD: &str = "apiVersion: chainsaw.kyverno.io/v1alpha1\nkind: Test\nmetadata: {name: t}\n";
const PAIR: &str =
    "{apiVersion: v1, kind: Secret, metadata: {name: a}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: b}}";

/// `spec` is on line 4.
fn with_spec(spec: &str, files: &[(&str, &str)]) -> Imported {
    let test = format!("{HEAD}spec: {}\n", spec.replace("MAP", MAP));
    let own = [("t/chainsaw-test.yaml", &*test), ("t/map.yaml", MAP), ("t/pair.yaml", PAIR)];
    Imported::new(Tool::Chainsaw, &[&own, files].concat())
}

fn trying(operations: &str) -> Imported {
    with_spec(&format!("{{steps: [{{try: [{operations}]}}]}}"), &[])
}

/// An assertion about a custom resource.
fn asserting(operation: &str, body: &str) -> Imported {
    trying(&format!(
        "{{{operation}: {{resource: {{apiVersion: a.test/v1, kind: Shelf, metadata: {{name: s}}, {body}}}}}}}"
    ))
}

#[test]
fn a_plain_test_reads_as_if_written_by_hand() {
    let spec = "\n  description: Bad ones stay out.\n  steps:\n  - try:\n    - apply: {file: map.yaml}\n    - assert: {file: map.yaml}\n    \
        - apply: {file: pair.yaml, expect: [{check: {($error != null): true}}]}\n    - script: {content: \"date\\nls\\n\"}\n    \
        catch: [{podLogs: {}}]";
    let wanted = r#"# From ../in/t/chainsaw-test.yaml
description: Bad ones stay out.
nodes: [{name: worker}]
input: {file: ../in/t/map.yaml}
expect: {objects: [{file: ../in/t/map.yaml}], within: 30s}
then:
  - apply: {file: ../in/t/pair.yaml}
    expect: {denied: {of: each}}
  - run:
      command:
        - sh
        - -c
        - |
          date
          ls
      env: {NAMESPACE: "${{ namespace }}"}
      dir: ../in/t
      timeout: 5s
"#;
    let imported = with_spec(spec, &[]);
    imported.scenario();
    assert_eq!(imported.files()[0].text, wanted);
}

#[rstest]
#[case("{create: {file: map.yaml, expect: [{check: {($error != null): true}}]}}", "/expect", "{denied: true}")]
#[case("{apply: {file: map.yaml, expect: [{check: {($error): null}}]}}", "/expect", "{admitted: true}")]
#[case("{apply: {file: map.yaml, expect: [{check: {($error): too big}}]}}", "/expect/denied", "{$exactly: too big}")]
#[case(
    r#"{apply: {file: pair.yaml, expect: [{check: {"(contains($error, 'unknown field'))": true}}]}}"#,
    "/expect/denied",
    "{of: each, by: strict, message: unknown field}"
)]
#[case::no_node_for_what_no_controller_touches(
    "{apply: {file: map.yaml}}, {assert: {file: map.yaml, timeout: 10s}}",
    "",
    "{input: {file: ../in/t/map.yaml}, expect: {objects: [{file: ../in/t/map.yaml}]}}"
)]
#[case::each_part_of_a_message(
    r#"{apply: {file: map.yaml, expect: [{check: {"(contains($error, 'too'))": true, "(contains($error, 'big'))": true}}]}}"#,
    "/then/0/expect",
    "{denied: big}"
)]
#[case::only_the_matched_object(
    "{apply: {file: pair.yaml, expect: [{match: {metadata: {name: b}}, check: {($error != null): true}}]}}",
    "/then",
    "[{apply: {apiVersion: v1, kind: Secret, metadata: {name: b}}, expect: {denied: true}}]"
)]
#[case::a_patch_needs_its_object(
    "{patch: {file: map.yaml}}",
    "",
    "{expect: {objects: [MAP]}, then: [{apply: {file: ../in/t/map.yaml}}]}"
)]
#[case(
    "{apply: {file: map.yaml}}, {update: {file: map.yaml}}",
    "/then",
    "[{update: {with: {file: ../in/t/map.yaml}}}]"
)]
#[case::a_delete_waits(
    "{apply: {file: map.yaml}}, {delete: {file: map.yaml}}",
    "/then",
    "[{delete: ConfigMap/a, expect: {absent: [MAP], within: 15s}}]"
)]
#[case::an_object_that_comes_back(
    "{apply: {file: map.yaml}}, {delete: {file: map.yaml}}, {assert: {file: map.yaml}}",
    "/then/0/expect/objects/0/metadata",
    "{name: a, uid: {$changed: true}}"
)]
#[case::a_delete_by_label(
    "{apply: {file: map.yaml}}, {delete: {ref: {apiVersion: apps/v1, kind: Deployment, namespace: shop, labels: {a: b}}}}",
    "/then/0/run/command",
    "[kubectl, delete, Deployment.v1.apps, --selector=a=b, --ignore-not-found, --namespace=shop]"
)]
#[case::what_may_be_true_already_is_its_own_step(
    "{apply: {file: map.yaml}}, {apply: {file: pair.yaml}}, {assert: {file: map.yaml, timeout: 10s}}",
    "/then/1",
    "{expect: {objects: [{file: ../in/t/map.yaml}]}}"
)]
#[case::one_object_in_two_states(
    "{assert: {file: map.yaml}}, {error: {file: map.yaml}}",
    "/then",
    "[{expect: {absent: [{file: ../in/t/map.yaml}], within: 30s, for: 1s}}]"
)]
#[case("{apply: {file: map.yaml}}, {sleep: {duration: 7s}}, {error: {file: pair.yaml}}", "/expect/for", "7s")]
#[case(
    "{apply: {file: map.yaml}}, {sleep: {duration: 7s}}, {assert: {file: pair.yaml}}",
    "/then/0/run/command",
    "[sleep, '7']"
)]
#[case(
    "{script: {content: ls, check: {(trim_space($stdout)): a.b}}}",
    "/then/0/expect/stdout",
    r"{$regex: '^\s*a\.b\s*\z'}"
)]
#[case::a_line_end_counts(
    "{script: {content: ls, check: {($stdout): a}}}",
    "/then/0/expect/stdout",
    r"[{$exactly: a}, {$not: {$regex: '[\r\n]$'}}]"
)]
#[case("{script: {content: ls, check: {($error != null): true}}}", "/then/0/expect", "{exitCode: {$not: 0}}")]
#[case(
    r#"{script: {content: ls, check: {($error): ~, "(contains($stdout, 'a'))": true, "(contains($stdout, 'b'))": false}}}"#,
    "/then/0/expect",
    "{stdout: [a, {$not: b}]}"
)]
#[case(
    "{command: {entrypoint: echo, args: [$NAMESPACE, $$A, '${B}'], env: [{name: B, value: b}]}}",
    "/then/0/run/command",
    "[echo, NS, $A, b]"
)]
#[case(
    "{wait: {apiVersion: v1, kind: Pod, name: p, for: {condition: {name: Ready, value: 'false'}}}}",
    "/expect/objects/0/status",
    "{conditions: [{type: Ready, status: 'False'}]}"
)]
#[case::every_pod_and_not_just_one(
    "{wait: {apiVersion: v1, kind: Pod, namespace: a, selector: b=c, timeout: 90s, for: {condition: {name: Ready}}}}",
    "/then/0/run/command",
    "[kubectl, wait, Pod, --selector=b=c, --namespace=a, --for=condition=Ready, --timeout=1m30s]"
)]
#[case::the_same_name_in_another_namespace(
    "{apply: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: b}}}}, {assert: {file: map.yaml}}",
    "/then/0/expect/objects/0/metadata",
    "{name: a, namespace: NS}"
)]
#[case::a_kind_that_may_be_cluster_wide(
    "{error: {resource: {apiVersion: a.test/v1, kind: Shelf}}}",
    "/expect/absent/0/metadata",
    "{namespace: NS}"
)]
#[case::a_script_may_write_to_any_namespace(
    "{script: {content: ls}}, {assert: {file: map.yaml}}",
    "/then/1/expect/objects/0/metadata",
    "{name: a, namespace: NS}"
)]
#[case::an_operator_may_put_a_dependent_into_any_namespace(
    "{apply: {resource: {apiVersion: a.test/v1, kind: Shelf, metadata: {name: s}}}}, {assert: {file: map.yaml}}",
    "/expect/objects/0/metadata",
    "{name: a, namespace: NS}"
)]
#[case::an_update_needs_its_object_in_the_tests_namespace(
    "{script: {content: ls}}, {update: {file: map.yaml}}",
    "/then/1/expect/objects/0/metadata",
    "{name: a, namespace: NS}"
)]
#[case::escapes_in_a_raw_string(
    r"{apply: {file: map.yaml, expect: [{check: {'(contains($error, ''\''a\'' \\ \d''))': true}}]}}",
    "/expect/denied",
    r"'''a'' \ \d'"
)]
fn an_operation_keeps_its_meaning(#[case] operations: &str, #[case] pointer: &str, #[case] wanted: &str) {
    trying(operations).has(pointer, wanted);
}

#[rstest]
#[case("spec: {sizes: [1, 2]}", "spec: {$literally: {sizes: [1, 2]}}")]
#[case("spec: {colour: red}", "spec: {colour: red}")]
#[case(r"spec: {'\(a)\': '\(b)\'}", "spec: {$literally: {(a): (b)}}")]
#[case("spec: {home: ($namespace)}", "spec: {home: NS}")]
#[case(r#"spec: {home: "(join('-', ['at', $namespace]))"}"#, "spec: {home: 'at-${{ namespace }}'}")]
#[case("status: {'(size >= `2`)': true}", "status: {size: {$gte: 2}}")]
#[case("status: {'(size >= `2`)': false}", "status: {$literally: {size: {$lt: 2}}}")]
#[case("(status.size != null): true", "status: {size: {$not: null}}")]
#[case("(status.error): null", "status: {error: null}")]
#[case("spec: {rules: {(parse_yaml(@)): {a: [b]}}}", "spec: {$literally: {rules: {$yaml: {a: [b]}}}}")]
#[case("spec: {(length(boards)): 2}", "spec: {$literally: {boards: {$length: 2}}}")]
#[case(r#"spec: {"(contains(args, '-v'))": true}"#, "spec: {args: [-v]}")]
#[case(r#"status: {message: {"(contains(@, 'full'))": true}}"#, "status: {message: {$contains: full}}")]
#[case(r#"spec: {"(starts_with(image, 'a.b'))": true}"#, r"spec: {image: {$regex: '^a\.b'}}")]
#[case(
    r#"status: {"(conditions[?type == 'A'])": [{reason: R}], "(conditions[?type=='B'] | [0].reason)": S}"#,
    "status: {conditions: [{type: A, reason: R}, {type: B, reason: S}]}"
)]
#[case("'(length(spec.boards || `[]`))': 0", "spec: {boards: {$length: 0}}")]
#[case("'(length(spec.pins || `{}`) < `2`)': true", "spec: {pins: {$length: {$lt: 2}}}")]
#[case(r#"'(spec."a\"b")': c"#, r#"spec: {'a"b': c}"#)]
fn an_assertion_becomes_a_matcher(#[case] body: &str, #[case] wanted: &str) {
    let wanted = format!("[{{apiVersion: a.test/v1, kind: Shelf, metadata: {{name: s}}, {wanted}}}]");
    asserting("assert", body).has("/expect/objects", &wanted);
}

#[test]
fn what_one_pattern_cannot_say_is_said_by_another() {
    let filter = asserting("assert", r#"status: {"(conditions[?type == 'A'])": [{reason: R}]}"#);
    filter.has("/expect/absent/0/status", "{conditions: [{type: A}, {type: A}]}");
    let both = asserting("assert", r#"status: {message: {"(contains(@, 'a'))": true, "(contains(@, 'b'))": true}}"#);
    both.has(
        "/expect/objects/1",
        "{apiVersion: a.test/v1, kind: Shelf, metadata: {name: s}, status: {message: {$contains: b}}}",
    );
    asserting("assert", "status: {(error): null}").has("/expect/objects/1/status", "{}");
}

#[rstest]
#[case("assert", "(status.ready == spec.size): true", "no matcher says")]
#[case("assert", "spec: {~.boards: {width: 1}}", "no matcher says")]
#[case("assert", "spec->it: {size: 1}", "no matcher says")]
#[case("assert", r#"spec: {"(contains(tags, 'a'))": true}"#, "no matcher says")]
#[case("assert", r#"spec: {"(contains(image, 'a'))": false}"#, "no matcher says")]
#[case("assert", r#"spec: {"(boards[?a == 'b'])": []}"#, "no matcher says")]
#[case("assert", r#"spec: {"(boards[?a == 'b'].width)": [1]}"#, "no matcher says")]
#[case("assert", "'(length(spec.boards || `[1]`))': 1", "no matcher says")]
#[case("error", "spec: {(length(name)): 2}", "no matcher says")]
#[case("assert", r#"spec: {boards: [{"(pins[?a == 'b'])": [{}]}]}"#, "no matcher finds")]
#[case("assert", "spec: {size: ($values.size)}", "this expression's value is not known")]
#[case("assert", "spec: {size: (cel;1 + 1)}", "this expression's value is not known")]
#[case("assert", "spec: {$not: 1}", "a partial object would take this key for a matcher")]
#[case("assert", "status: {conditions: [{status: true}]}", "the original can never match")]
fn an_assertion_that_would_be_weaker_is_left_out(#[case] operation: &str, #[case] body: &str, #[case] reason: &str) {
    asserting(operation, body).is_left_out(&format!("chainsaw-test.yaml:4: {reason}"));
}

#[rstest]
#[case("{asert: {file: map.yaml}}", "unknown key `asert`; did you mean `assert`?")]
#[case("{apply: {file: map.yaml, expects: []}}", "unknown key `expects`")]
#[case("{apply: {file: map.yaml}, assert: {file: map.yaml}}", "an operation has one action")]
#[case("{apply: {file: none.yaml}}", "there is no file")]
#[case("{apply: {file: 'https://example.test/a.yaml'}}", "a file must be on this machine")]
#[case("{apply: {file: map.yaml, dryRun: true}}", "`dryRun`")]
#[case("{apply: {file: map.yaml, cluster: other}}", "a case runs on one cluster")]
#[case("{apply: {file: map.yaml, expect: [{check: {data: {a: b}}}]}}", "no matcher says")]
#[case(r#"{apply: {file: map.yaml, expect: [{check: {"(contains($error, 'a'))": false}}]}}"#, "`denied` cannot rule")]
#[case("{script: {content: ls, outputs: [{name: a, value: ($stdout)}]}}", "`outputs`")]
#[case("{script: {content: 'if kubectl -n a exec p -- ls; then exit 1; fi'}}", "no container runs here")]
#[case("{script: {content: '! kubectl debug -it p'}}", "no container runs here")]
#[case("{command: {entrypoint: echo, args: [$HOME]}}", "this is filled in from the tool's own environment")]
#[case("{proxy: {apiVersion: v1, kind: Pod, name: p}}", "no container runs here")]
#[case("{error: {resource: {apiVersion: v1, kind: Pod, status: {phase: Failed}}}}", "no container runs here")]
#[case("{error: {resource: {apiVersion: v1, kind: PersistentVolume}}}", "`absent` sees a cluster-wide object")]
#[case("{assert: {resource: {(`1`): 1}}}", "this checks an expression")]
#[case("{assert: {resource: {apiVersion: v1, kind: Secret, stringData: {a: b}}}}", "the original can never match")]
fn one_operation_leaves_the_whole_test_out(#[case] operation: &str, #[case] reason: &str) {
    trying(&format!("{{apply: {{file: map.yaml}}}}, {operation}"))
        .is_left_out(&format!("chainsaw-test.yaml:4: {reason}"));
}

#[test]
fn a_reason_names_the_file_that_has_it() {
    let spec = "{steps: [{try: [{assert: {file: odd.yaml}}]}]}";
    with_spec(spec, &[("t/odd.yaml", "apiVersion: v1\nkind: Pod\n(a || b): true")])
        .is_left_out("odd.yaml:3: no matcher");
    with_spec(spec, &[("t/odd.yaml", "a: b\nc: [")]).is_left_out("odd.yaml:2: this is not valid YAML");
    with_spec("{skip: true, steps: []}", &[]).is_left_out("chainsaw-test.yaml:4: chainsaw skips");
    with_spec("{steps: [{try: [{sleep: {duration: 1s}}]}]}", &[])
        .is_left_out("chainsaw-test.yaml:1: this test checks nothing");
    with_spec("{steps: [{try: [{script: {content: ./look.sh}}]}]}", &[("t/look.sh", "kubectl \\\n logs p")])
        .is_left_out("chainsaw-test.yaml:4: no container runs here");
}

#[test]
fn each_scenario_is_a_file_with_its_bindings_and_step_templates() {
    let template = "{apiVersion: chainsaw.kyverno.io/v1alpha1, kind: StepTemplate, spec: {bindings: [{name: b, value: old}], \
        try: [{apply: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: ($a.name)}, data: {b: ($b)}}}}]}}";
    let spec = "{scenarios: [{name: ../one, bindings: [{name: a, value: {name: first}}]}, {bindings: [{name: a, value: {name: z}}]}], \
        bindings: [{name: unused, value: (x_k8s_get())}], steps: [{use: {template: step.yaml, with: {bindings: [{name: b, value: new}]}}}]}";
    let imported = with_spec(spec, &[("t/step.yaml", template)]);
    imported.has("/input", "{apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {b: new}}");
    let paths: Vec<_> = imported.files().iter().map(|file| file.path.strip_prefix(&imported.root).unwrap()).collect();
    assert_eq!(paths, ["out/t/one.scenario.yaml", "out/t/scenario-2.scenario.yaml"].map(std::path::Path::new));
}

#[rstest]
#[case("v1alpha1", "{timeouts: {assert: 3s}, template: false, namespaceTemplate: {metadata: {labels: {a: b}}}}")]
#[case(
    "v1alpha2",
    "{timeouts: {assert: 3s}, templating: {enabled: false}, namespace: {template: {metadata: {labels: {a: b}}}}}"
)]
fn the_nearest_configuration_counts(#[case] version: &str, #[case] settings: &str) {
    let config = format!("{{apiVersion: chainsaw.kyverno.io/{version}, kind: Configuration, spec: {settings}}}");
    let files =
        [(".chainsaw.yaml", &*config), ("t/cel.yaml", "{apiVersion: v1, kind: ConfigMap, data: {rule: (a || b)}}")];
    with_spec("{steps: [{try: [{apply: {file: cel.yaml}}, {assert: {file: map.yaml}}]}]}", &files).has(
        "",
        "{nodes: [{name: worker}], namespace: {labels: {a: b}}, input: {file: ../in/t/cel.yaml}, expect: {objects: [{file: ../in/t/map.yaml}], within: 3s}}",
    );
}

#[test]
fn a_fixed_namespace_is_kept_only_if_something_could_name_it() {
    let steps = |last: &str| format!("{{namespace: shop, steps: [{{try: [{{apply: {{file: map.yaml}}}}, {last}]}}]}}");
    with_spec(&steps("{assert: {file: map.yaml}}"), &[]).has("/input", "{file: ../in/t/map.yaml}");
    let fixed = with_spec(&steps("{script: {content: ls}}"), &[]);
    fixed.has("/then/0/apply", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}");
    fixed.has("/then/1/apply/metadata", "{name: a, namespace: shop}");
    fixed.has("/then/2/run/env", "{NAMESPACE: shop}");
}

#[test]
fn a_long_file_that_must_change_is_copied() {
    let keys: String = (0..20).map(|number| format!("  key{number}: ($namespace)\n")).collect();
    let long = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n{keys}");
    let imported = with_spec("{steps: [{try: [{apply: {file: kubetrial.yaml}}]}]}", &[("t/kubetrial.yaml", &long)]);
    imported.has("/input", "{template: t/kubetrial-2.yaml}");
}

#[test]
fn finally_follows_its_step_and_cleanups_come_last_in_reverse() {
    let run = |word: &str| format!("[{{command: {{entrypoint: {word}}}}}]");
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(run);
    let imported =
        with_spec(&format!("{{steps: [{{try: {a}, cleanup: {e}, finally: {b}}}, {{try: {c}, cleanup: {d}}}]}}"), &[]);
    for (index, word) in ["a", "b", "c", "d", "e"].into_iter().enumerate() {
        imported.has(&format!("/then/{index}/run/command/0"), word);
    }
}

#[test]
fn tests_are_named_after_their_visible_folders() {
    let test = format!("{HEAD}spec: {{steps: [{{try: [{{apply: {{resource: {MAP}}}}}]}}]}}\n");
    let two = format!("{test}---\n{test}");
    let files = [("a/.tests/chainsaw-test.yml", &*test), ("b/c/chainsaw-test.yaml", &two), ("d/01-assert.yaml", MAP)];
    assert_eq!(Imported::new(Tool::Chainsaw, &files).names(), ["a", "b/c/t", "b/c/t-2", "d"]);
}
