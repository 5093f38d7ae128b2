//! Templates, expected files and files of steps.

use kubetrial_model::{About, Action, Check, Install, NAMESPACE, SourcePart};
use rstest::rstest;
use serde_json::json;

use crate::{INPUT, Tree, assert_has, inline};

fn tree(scenario: &str, files: &[(&str, &str)]) -> Tree {
    let tree = Tree::of_scenario(scenario);
    files.iter().for_each(|(path, text)| tree.write(&format!("s/{path}"), text));
    tree
}

const TEMPLATE: &str = "{apiVersion: v1, kind: A, size: ${{ size }}, text: '${{ size }}', word: ${{ word }}}";

#[test]
fn a_template_is_filled_in_and_keeps_its_structure() {
    let scenario = tree("input: {template: t.yaml}\nexpect: {admitted: true}", &[("t.yaml", TEMPLATE)]).scenario();
    assert_eq!(inline(&scenario), &json!({"apiVersion": "v1", "kind": "A", "size": 3, "text": "3", "word": "a: [b"}));
}

#[test]
fn an_install_takes_a_template() {
    let suite = "vars: {size: 1, word: a}\ninstall: [{template: t.yaml}]";
    let suite = tree(crate::PASSES, &[("t.yaml", TEMPLATE), ("kubetrial.yaml", suite)]).suites(&Default::default());
    let Install::Objects(source) = &suite[0].suite.as_ref().unwrap().install[0].value else { panic!() };
    assert!(matches!(&source.parts[0].value, SourcePart::Inline(object) if object["size"] == 1));
}

#[test]
fn a_case_still_merges_into_the_template_of_an_object() {
    let text = "input: {apiVersion: v1, kind: PodTemplate, template: {a: 1}}\nexpect: {admitted: true}\n\
                cases: [{name: a, input: {template: {b: 2}}}]";
    assert_eq!(inline(&crate::load(text))["template"], json!({"a": 1, "b": 2}));
}

#[test]
fn each_document_of_an_expected_file_is_a_check_at_its_own_line() {
    let documents = "kind: A\nmetadata: {creationTimestamp: null}\n---\n---\nkind: List\nitems:\n- {kind: B, a: '${{ namespace }}'}";
    let expect = "expect: {objects: [{file: e.yaml}, {template: e.yaml, $count: 2}], absent: {file: e.json}}";
    let files = [("e.yaml", documents), ("e.json", "{\"kind\": \"C\"}{\"kind\": \"D\"}")];
    let scenario = tree(&format!("{INPUT}{expect}"), &files).scenario();
    let checks = scenario.steps[0].expect.as_ref().unwrap().checks.iter().map(|check| {
        let About::Partial(partial) = check.about() else { panic!() };
        (check.at.line, matches!(check.value, Check::Count { .. }), partial.as_value().clone())
    });
    let (a, b) = (json!({"kind": "A", "metadata": {}}), |a: &str| json!({"kind": "B", "a": a}));
    let from_yaml = [(1, false, a.clone()), (7, false, b("${{ namespace }}")), (1, true, a), (7, true, b(NAMESPACE))];
    let from_json = ["C", "D"].map(|kind| (1, false, json!({"kind": kind})));
    assert_eq!(checks.collect::<Vec<_>>(), [&from_yaml[..], &from_json].concat());
}

#[test]
fn an_expected_file_may_be_taken_literally_and_may_hold_kuttls_time_limit() {
    let timed = "{apiVersion: kuttl.dev/v1beta1, kind: TestAssert, timeout: 9}\n---\n\
                 {kind: A, metadata: {name: a, finalizers: [b]}, spec: {c: 0}}";
    let expect = "expect: {objects: [{file: e.yaml, literally: true}]}";
    let scenario = tree(&format!("{INPUT}{expect}"), &[("e.yaml", timed)]).scenario();
    let [check] = &scenario.steps[0].expect.as_ref().unwrap().checks[..] else { panic!() };
    let About::Partial(partial) = check.about() else { panic!() };
    let metadata = json!({"name": "a", "finalizers": {"$literally": ["b"]}});
    assert_eq!(partial.as_value(), &json!({"kind": "A", "metadata": metadata, "spec": {"$literally": {"c": 0}}}));
}

#[test]
fn steps_are_taken_in_place_with_paths_from_their_own_file() {
    let files = [("in/a.yaml", "- steps: b.yaml\n- input: {file: c.yaml}"), ("in/b.yaml", "- delete: A/${{ size }}")];
    let tree = tree("then: [{steps: in/a.yaml}, {steps: in/b.yaml}]", &files);
    let actions = tree.scenario().steps.into_iter().skip(1).map(|step| match step.action {
        Action::Delete(target) => target.to_string(),
        Action::Input(source) if *source.parts[0] == SourcePart::File(tree.path("s/in/c.yaml")) => "c".to_owned(),
        other => panic!("{other:?}"),
    });
    assert_eq!(actions.collect::<Vec<_>>(), ["A/3", "c", "A/3"]);
}

#[rstest]
#[case("expect: {absent: {file: a.yaml}, for: 1s}", "# none\n---\n", "a.yaml holds no object")]
#[case("expect: {objects: {file: a.yaml}}", "kind: List\nitems: []", "a.yaml holds no object")]
#[case("expect: {objects: {file: a.yml}}", "", "2:26: there is no file")]
#[case("expect: {objects: {file: }}", "", "`file` is empty")]
#[case("expect: {objects: {file: a.yaml, spec: {}}}", "kind: A", "unknown key `spec` in an expected file")]
#[case("expect: {objects: {file: a.yaml}}", "kind: A\n---\nfile: a.yaml", "3:1: a partial object is a map")]
#[case("expect: {objects: {file: a.yaml, $count: 1}}", "kind: A\n$count: 2", "2:1: this has a `$count`")]
#[case("expect: {objects: {template: a.yaml}}", "kind: A\nb: ${{ sise }}", "2:4: unknown variable `sise`")]
#[case("then: {input: {template: a.yaml}}", "command: [a]", "1:1: this object has no `apiVersion`")]
#[case("then: {input: {template: a.yaml, env: {}}}", "", "`env` cannot stand beside `template`")]
#[case("then: {input: {template: }}", "", "`template` is empty")]
#[case("then: {steps: a.yaml}", "- delete: A/a\n- steps: ./b.yaml", "1:3: ")]
#[case("then: {steps: a.yaml}", "- steps: b.yaml", "a.yaml includes itself")]
#[case("then: {steps: a.yaml}", "[]", "a list of at least one step")]
#[case("then: {steps: a.yaml}", "delete: A/a", "a list of at least one step")]
#[case("then: {steps: a.yaml}", "- delete: A/a\n- delet: A/a", "2:3: unknown key `delet`")]
#[case("then: {steps: c.yaml}", "", "2:8: there is no file")]
#[case("then: {steps: a.yaml, expect: {admitted: true}}", "- delete: A/a", "`expect` cannot stand beside `steps`")]
fn a_fault_names_its_line(#[case] more: &str, #[case] included: &str, #[case] error: &str) {
    assert_has(&tree(&format!("{INPUT}{more}"), &[("a.yaml", included), ("b.yaml", "- steps: a.yaml")]).error(), error);
}

#[test]
fn steps_that_multiply_are_refused() {
    let tree = tree("then: {steps: 0.yaml}", &[("40.yaml", "- delete: A/a")]);
    (0..40)
        .for_each(|level| tree.write(&format!("s/{level}.yaml"), format!("- steps: {}.yaml\n", level + 1).repeat(2)));
    assert_has(&tree.error(), "more than the limit of 1000 steps");
}
