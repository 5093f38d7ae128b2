use kubetrial_import::Tool;
use rstest::rstest;

use crate::{Imported, MAP};

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a}]}}";

fn own(kind: &str, keys: &str) -> String {
    format!("apiVersion: kuttl.dev/v1beta1\nkind: {kind}\n{keys}\n")
}

fn import(files: &[(&str, &str)]) -> Imported {
    Imported::new(Tool::Kuttl, files)
}

#[test]
fn steps_go_by_their_numbers_and_point_at_their_files() {
    let (overruled, last) =
        (own("TestAssert", "timeout: 5"), own("TestAssert", "timeout: 7\ncollectors: [{type: events}]"));
    let timed = format!("{overruled}---\n{POD}\n---\n{last}");
    let files = [
        ("t/2-install.yaml", POD),
        ("t/02-assert.yaml", &timed),
        ("t/02-errors-too.yaml", MAP),
        ("t/10-later/more.yaml", MAP),
        ("t/10-later/assert.yaml", MAP),
        ("t/11-ignored.yml", POD),
        ("t/data/00-no-test.yaml", POD),
    ];
    let imported = import(&files);
    assert_eq!(imported.names(), ["t"]);
    imported.has(
        "",
        "{nodes: [{name: worker}], input: {file: ../in/t/2-install.yaml}, strict: false, \
          expect: {objects: [{file: ../in/t/02-assert.yaml, literally: true}], absent: [{file: ../in/t/02-errors-too.yaml}], within: 7s}, \
          then: [{apply: {file: ../in/t/10-later/more.yaml}, strict: false, expect: {objects: [{file: ../in/t/10-later/assert.yaml}], within: 30s}}]}",
    );
}

#[test]
fn a_step_deletes_then_runs_then_applies() {
    let keys = "apply: [map.yaml]\ndelete: [{apiVersion: v1, kind: Pod, name: p}]\n\
        commands: [{command: \"kubectl label 'a b' $$HOME\", namespaced: true, ignoreFailure: true, timeout: 4}]";
    let imported = import(&[("t/00-pod.yaml", POD), ("t/01-step.yaml", &own("TestStep", keys)), ("t/map.yaml", MAP)]);
    imported.has(
        "/then",
        "[{delete: Pod/p, expect: {absent: [{apiVersion: v1, kind: Pod, metadata: {name: p}}], within: 30s}}, \
          {run: {command: [kubectl, label, a b, $HOME, --namespace, NS], env: {NAMESPACE: NS}, dir: ../in/t, timeout: 4s}, \
           expect: {exitCode: {$gte: 0}}}, \
          {apply: {file: ../in/t/map.yaml}, strict: false}]",
    );
}

#[test]
fn an_assertions_commands_are_tried_again_between_two_looks_at_its_objects() {
    let assertion = format!("{}---\n{MAP}", own("TestAssert", "commands: [{script: test -e a}, {command: ls 'b c'}]"));
    let imported = import(&[("t/00-assert.yaml", &assertion)]);
    imported.has("/expect/objects", "[MAP]");
    let retry = r#"[sh, -c, 'until sh -c "${1}" && sh -c "${2}"; do sleep 1; done', retry, test -e a, "ls 'b c'"]"#;
    imported.has("/then/0/run/command", retry);
    imported.has("/then/1/expect/objects/0/metadata", "{name: a, namespace: NS}");
}

#[test]
fn the_test_suite_gives_the_tests_the_time_and_the_install() {
    let keys = "testDirs: [e2e]\ntimeout: 12\ncrdDir: crds\ncommands:\n- command: kubectl apply -f rules.yaml\n- command: make run";
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
        spec: {group: a.test, scope: Cluster, names: {kind: Shelf}}}";
    let imported = import(&[
        ("kuttl-test.yaml", &own("TestSuite", keys)),
        ("crds/00-shelf.yaml", crd),
        ("rules.yaml", MAP),
        ("e2e/01-first/00-assert.gotmpl.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: {{ .Namespace }}}}"),
        ("e2e/02-second/00-errors.yaml", "{apiVersion: a.test/v1, kind: Shelf}"),
    ]);
    assert_eq!(imported.names(), ["01-first", "02-second"]);
    imported.has("/expect", "{objects: [{apiVersion: v1, kind: Namespace, metadata: {name: NS}}], within: 12s}");
    assert!(imported.import.suite.text.contains("install: [{file: ../in/crds}, {file: ../in/rules.yaml}]"));
    assert_eq!(imported.import.notes.iter().map(|note| note.at.line).collect::<Vec<_>>(), [8]);
    assert!(imported.import.tests[1].files.as_ref().is_err_and(|error| error.message.contains("cluster-wide")));
}

#[test]
fn the_commands_before_clean_up_are_the_last_steps() {
    let test_case = own("TestCase", "preCleanup: [{command: echo $KUTTL_TEST_CASE_NAME $KUTTL_TEST_CASE_STEP_NAME}]");
    let imported = import(&[("t/00-test-case.yaml", &test_case), ("t/01-first-map.yaml", MAP)]);
    imported.has("/input", "{file: ../in/t/01-first-map.yaml}");
    imported.has("/then/0/run/command", "[echo, t, first-map]");
}

#[test]
fn a_script_in_bin_is_searched_for_what_needs_a_container() {
    let files = [
        ("kuttl-test.yaml", &*own("TestSuite", "")),
        ("bin/probe", "#!/bin/sh\nkubectl exec p -- ls"),
        ("t/00-step.yaml", &own("TestStep", "commands: [{script: probe}]")),
    ];
    import(&files).is_left_out("00-step.yaml:3: no container runs");
}

#[test]
fn a_bare_control_plane_has_no_node() {
    let suite = own("TestSuite", "startControlPlane: true");
    let nodes = |files: &[(&str, &str)]| import(files).scenario().nodes.len();
    assert_eq!(
        [nodes(&[("t/0-assert.yaml", POD)]), nodes(&[("t/0-assert.yaml", POD), ("kuttl-test.yaml", &suite)])],
        [1, 0]
    );
}

#[rstest]
#[case("01-step.yaml", own("TestStep", "comands: []"), "3: unknown key `comands`")]
#[case("01-step.yaml", own("TestStep", "commands: [{script: ls, background: true}]"), "3: `background`")]
#[case("01-step.yaml", own("TestStep", "commands: [{command: ls $DIR}]"), "3: this is filled in from")]
#[case("01-step.yaml", own("TestStep", "commands: [{command: kubectl exec p -- ls}]"), "3: no container runs")]
#[case("01-step.yaml", own("TestStep", "kubeconfig: other"), "3: a case runs on one cluster")]
#[case("01-step.yaml", own("TestStep", "assert: [none.yaml]"), "3: there is no file")]
#[case("01-step.yaml", own("TestAssert", "timeout: 1"), "1: kuttl takes no TestAssert")]
#[case("01-step.yaml", own("TestFile", "testRunSelector: {matchLabels: {a: b}}"), "3: `testRunSelector`")]
#[case("01-case.yaml", own("TestCase", "testRunSelector: {matchLabels: {a: b}}"), "3: `testRunSelector`")]
#[case("01-case.yaml", [own("TestCase", ""), own("TestCase", "")].join("---\n"), "5: this test has another TestCase")]
#[case("01-step.gotmpl.yaml", "a: b\nc: {{ .Vars.c }}".to_owned(), "2: of a Go template")]
#[case("01-assert.yaml", own("TestAssert", "assertAll: [{celExpr: 'true'}]"), "3: expressions in CEL")]
#[case("01-assert.yaml", "{apiVersion: batch/v1, kind: Job, status: {succeeded: 1}}".to_owned(), "1: no container runs")]
#[case("01-assert.yaml", "{apiVersion: v1, kind: Pod, spec: {$not: 1}}".to_owned(), "1: a partial object would take")]
fn one_file_leaves_the_whole_test_out(#[case] name: &str, #[case] text: String, #[case] reason: &str) {
    import(&[("t/00-map.yaml", MAP), (&format!("t/{name}"), &text)]).is_left_out(&format!("{name}:{reason}"));
}
