//! `kubetrial import` as a user meets it. What each key becomes is tested in the `import` crate, without a cluster.

mod common;

use std::os::unix::fs::PermissionsExt;

use common::Project;

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

fn chainsaw(operations: &str) -> String {
    let head = "apiVersion: chainsaw.kyverno.io/v1alpha1\nkind: Test\nmetadata: {name: t}\n";
    format!("{head}spec: {{timeouts: {{exec: 1m}}, steps: [{{try: [{operations}]}}]}}\n")
}

#[test]
fn the_exit_code_says_whether_all_some_or_none_were_found_and_converted() {
    let project = Project::new(&[
        ("e2e/good/chainsaw-test.yaml", &chainsaw(&format!("{{apply: {{resource: {MAP}}}}}"))),
        ("e2e/odd/chainsaw-test.yaml", &chainsaw("{proxy: {}}")),
        ("e2e/unloadable/deep/chainsaw-test.yaml", &chainsaw("{apply: {file: kindless.yaml}}")),
        ("e2e/unloadable/deep/kindless.yaml", "apiVersion: v1"),
    ]);
    let import = |tool, path, output| project.run(&["import", tool, path, "--output", output]);
    import("chainsaw", "e2e/good", "one").exits(0).shows("converted 1 of 1 test");
    import("chainsaw", "e2e", "some")
        .exits(1)
        .shows("left out odd: e2e/odd/chainsaw-test.yaml:4:")
        .shows("its scenario would not load: this object has no `kind` (e2e/unloadable/deep/kindless.yaml:1:1)");
    project.run(&["check", "some"]).exits(0).shows("1 case, 0 errors");
    assert!(!project.path("some/unloadable").exists());

    import("chainsaw", "e2e/odd", "none/at/all").exits(1);
    import("kuttl", "e2e", "none").exits(2).shows("found no test");
    import("kuttl", "e3e", "none").exits(2).shows("there is no file e3e");
    assert!(!project.path("none").exists());
}

#[test]
fn nothing_is_overwritten() {
    let suite = "name: mine\n";
    let project =
        Project::new(&[("e2e/a/00-map.yaml", MAP), ("e2e/b/00-map.yaml", MAP), ("out/kubetrial.yaml", suite)]);
    let import = || project.run(&["import", "kuttl", "e2e", "--output", "out"]);
    import().exits(0);
    import().exits(0).shows("converted 2 of 2 tests");
    project.write("out/a.scenario.yaml", "# mine");
    import().exits(1).shows("another file is in its place: out/a.scenario.yaml");
    assert_eq!([project.read("out/a.scenario.yaml"), project.read("out/kubetrial.yaml")], ["# mine", suite]);
}

/// Each `fail` test fails in its own tool, and most would pass under the usual matching.
#[test]
fn an_imported_test_passes_and_fails_as_the_original_does() {
    let pod = |args: &str, more: &str| {
        let container = format!("{{name: a, args: {args}{more}}}");
        format!("{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{containers: [{container}]}}}}")
    };
    let made = pod("[a, b]", ", image: a, resources: {limits: {cpu: 500m}}");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: none}}";
    let invalid = "{apiVersion: v1, kind: ConfigMap, metadata: {name: Not_A_Name}}";
    let project = Project::new(&[
        (
            "kuttl/kuttl-test.yaml",
            "{apiVersion: kuttl.dev/v1beta1, kind: TestSuite, timeout: 1, testDirs: [pass, fail]}",
        ),
        ("bad.yaml", &format!("{invalid}\n---\n{}", invalid.replace("Name", "Word"))),
        ("mixed.yaml", &format!("{invalid}\n---\n{MAP}")),
        ("map.yaml", MAP),
    ]);
    let timed = "{apiVersion: kuttl.dev/v1beta1, kind: TestAssert, timeout: 20}";
    for (test, file, text) in [
        ("pass/same", "00-assert.yaml", format!("{timed}\n---\n{}", pod("[a, b]", ""))),
        ("pass/other-order-is-no-error", "00-errors.yaml", pod("[b, a]", "")),
        ("pass/asserted-again", "01-assert.yaml", format!("{timed}\n---\n{made}")),
        ("fail/order", "00-assert.yaml", pod("[b, a]", "")),
        ("fail/length", "00-assert.yaml", pod("[a]", "")),
        ("fail/spelling", "00-assert.yaml", pod("[a, b]", ", resources: {limits: {cpu: '0.5'}}")),
        ("fail/zero", "00-assert.yaml", pod("[a, b]", ", tty: false")),
        ("fail/second-error", "00-errors.yaml", format!("{secret}\n---\n{}", pod("[a, b]", ""))),
        ("fail/command", "00-assert.yaml", timed.replace("timeout: 20", "commands: [{script: exit 1}]")),
    ] {
        project.write(&format!("kuttl/{test}/00-pod.yaml"), &made);
        project.write(&format!("kuttl/{test}/{file}"), text);
    }
    project.write("kuttl/pass/asserted-again/01-map.yaml", MAP);
    project.write("kuttl/pass/other-order-is-no-error/00-assert.yaml", timed);
    let refused =
        |file| format!("{{apply: {{file: ../../../{file}, expect: [{{check: {{($error != null): true}}}}]}}}}");
    let says =
        |word| format!("{{script: {{content: 'ls; exit 3', check: {{\"(contains($stdout, '{word}'))\": true}}}}}}");
    let on_map = |operation| format!("{{{operation}: {{file: ../../../map.yaml}}}}");
    for (test, operations) in [
        ("pass/refused", refused("bad.yaml")),
        ("pass/script", says("chainsaw-test.yaml")),
        ("pass/life", ["apply", "assert", "patch", "update", "delete", "error"].map(on_map).join(", ")),
        ("fail/one-admitted", refused("mixed.yaml")),
        ("fail/script", says("something else")),
        ("fail/patch-of-nothing", on_map("patch")),
    ] {
        project.write(&format!("chainsaw/{test}/chainsaw-test.yaml"), chainsaw(&operations));
    }
    for tool in ["kuttl", "chainsaw"] {
        project.run(&["import", tool, tool, "--output", "out"]).exits(0);
    }

    let ran = project.run(&["run", "out", "--timeout", "2s"]);
    let verdicts = ran.verdicts();
    assert_eq!(verdicts.len(), 15, "{ran:?}");
    for (name, verdict) in verdicts {
        assert_eq!(verdict, if name.contains("::pass::") { "ok" } else { "FAILED" }, "{name}\n{}", ran.stdout);
    }
    for (name, cause) in [
        ("order", "args[0]"),
        ("length", "args"),
        ("spelling", "limits.cpu"),
        ("zero", "tty"),
        ("second-error", "Pod/p"),
        ("command", "1s"),
        ("one-admitted", "ConfigMap/a"),
        ("script", "something else"),
        ("patch-of-nothing", "no ConfigMap"),
    ] {
        let failure = ran.failure(&format!("out::fail::{name}"));
        assert!(failure.contains(cause), "{name}:\n{failure}");
    }
}

#[test]
fn an_assertion_looks_only_in_the_tests_namespace() {
    let build_crd = |kind: &str, plural: &str, scope: &str| {
        let version = "{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}";
        let head = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition";
        let spec = format!("group: a.test, scope: {scope}, names: {{kind: {kind}, plural: {plural}}}");
        format!("{{{head}, metadata: {{name: {plural}.a.test}}, spec: {{{spec}, versions: [{version}]}}}}")
    };
    let suite =
        format!("install: [{}, {}]", build_crd("Tray", "trays", "Namespaced"), build_crd("Hall", "halls", "Cluster"));
    let project = Project::new(&[("out/kubetrial.yaml", &suite), ("create.py", include_str!("import-create.py"))]);
    let create =
        |path: &str, kind: &str| format!("{{script: {{content: 'python3 -B ../../../create.py {path} {kind}'}}}}");
    let create_map = |namespace| create(&format!("api/v1/namespaces/{namespace}/configmaps"), "v1 ConfigMap");
    let create_tray = |namespace| create(&format!("apis/a.test/v1/namespaces/{namespace}/trays"), "a.test/v1 Tray");
    let check = |operation: &str, object: &str| format!("{{{operation}: {{timeout: 1s, resource: {object}}}}}");
    let tray = "{apiVersion: a.test/v1, kind: Tray, metadata: {name: a}}";
    for (test, operations) in [
        ("pass/map", [create_map("$NAMESPACE"), check("assert", MAP)]),
        ("pass/tray", [create_tray("$NAMESPACE"), check("assert", tray)]),
        (
            "pass/hall",
            [create("apis/a.test/v1/halls", "a.test/v1 Hall"), check("assert", &tray.replace("Tray", "Hall"))],
        ),
        ("pass/no-error", [create_map("default"), check("error", MAP)]),
        ("fail/map", [create_map("default"), check("assert", MAP)]),
        ("fail/tray", [create_tray("default"), check("assert", tray)]),
        ("fail/update", [create_map("default"), check("update", &MAP.replace("name: a", "name: a, labels: {b: c}"))]),
    ] {
        project.write(&format!("chainsaw/{test}/chainsaw-test.yaml"), chainsaw(&operations.join(", ")));
    }
    project.run(&["import", "chainsaw", "chainsaw", "--output", "out"]).exits(0);

    let ran = project.run(&["run", "out", "--timeout", "2s"]);
    ran.shows("4 passed; 3 failed");
    for name in ["map", "tray", "update"] {
        let failure = ran.failure(&format!("out::fail::{name}"));
        assert!(failure.contains("metadata.namespace: is \"default\""), "{name}:\n{failure}");
    }
}

#[test]
fn a_kuttl_script_finds_the_programs_in_bin_first() {
    let step = "{apiVersion: kuttl.dev/v1beta1, kind: TestStep, commands: [{script: 'cd / && uname'}]}";
    let project = Project::new(&[("e2e/shadowed/00-step.yaml", step), ("bin/uname", "#!/bin/sh\nexit 7")]);
    std::fs::set_permissions(project.path("bin/uname"), std::fs::Permissions::from_mode(0o700)).unwrap();
    project.run(&["import", "kuttl", "e2e", "--output", "out"]).exits(0);
    project.run(&["run", "out"]).exits(1).shows("is 7, and should be 0");
}
