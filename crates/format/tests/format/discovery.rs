//! Which cases there are, and what they are called.

use kubetrial_format::{LoadOptions, discover};
use kubetrial_model::SourcePart;
use rstest::rstest;

use crate::{PASSES, Tree, assert_has, input};

#[test]
fn a_name_is_the_suite_the_folders_the_file_and_the_case() {
    let tree = Tree::new(&[
        ("a/kubetrial.yaml", ""),
        ("a/déjà vu/v1.2.scenario.yml", &format!("{PASSES}cases: [{{name: no}}, {{name: 007}}]")),
        ("a/inner/kubetrial.yml", "name: b"),
        ("a/inner/x.Scenario.YAML", PASSES),
        ("a/.hidden/x.scenario.yaml", "broken: ["),
        ("a/._x.scenario.yaml", "broken: ["),
        ("target/CACHEDIR.TAG", ""),
        ("target/kubetrial.yaml", "broken: ["),
    ]);
    std::os::unix::fs::symlink(tree.path("a"), tree.path("a/loop")).unwrap();
    assert_eq!(tree.names(), ["a::déjà vu::v1.2::007", "a::déjà vu::v1.2::no", "b::x"]);

    let count = |paths: &[&str]| {
        let paths: Vec<_> = paths.iter().map(|path| tree.path(path)).collect();
        discover(&paths, &LoadOptions::default())
            .map(|suites| suites.iter().map(|found| found.cases.len()).sum::<usize>())
    };
    assert_eq!(count(&["a/déjà vu"]), Ok(2));
    assert_eq!(count(&["a/inner/x.Scenario.YAML", "a/inner/../inner", "a/inner/kubetrial.yml"]), Ok(1));
    assert_has(&count(&["a/iner"]).unwrap_err().message, "did you mean `inner`?");
    assert_has(&count(&["target/CACHEDIR.TAG"]).unwrap_err().message, "is not a scenario");
}

#[rstest]
#[case("cases: [{name: a}, {name: b, tgas: []}, {name: c, tags: '${{ x }}'}]", &["s::x::a", "s::x::b!", "s::x::c!"])]
#[case("cases: [{name: a, tgas: []}]", &["s::x::a!"])]
#[case("cases: [{name: a}, {name: b}]\nnodes: {nmae: a}", &["s::x!"])]
#[case("cases: [{name: a}, {name: b, nodes: []}]\nnodes: {nmae: a}", &["s::x::a!", "s::x::b"])]
#[case("cases: [{name: a}, {name: b}", &["s::x!"])]
fn a_fault_fails_the_cases_that_have_it(#[case] more: &str, #[case] names: &[&str]) {
    let tree = Tree::of_scenario(format!("{PASSES}{more}"));
    assert_eq!(tree.names(), names);
    // nextest lists the names, and then asks for each alone.
    for case in tree.cases() {
        let only = LoadOptions { only: Some(case.name.clone()), ..LoadOptions::default() };
        let [alone] = tree.suites(&only).remove(0).cases.try_into().unwrap();
        assert_eq!((alone.name, alone.scenario), (case.name, case.scenario));
    }
}

#[rstest]
#[case("'../in/**/*.yaml'", &["s::x::a", "s::x::old::b", "s::x::old::c.v1"])]
#[case("'../in/*'", &["s::x::a", "s::x::j"])]
#[case("../in/old", &["s::x::b", "s::x::c.v1"])]
#[case("['../in/**/*.yaml', '!../in/old/b.yaml', ../in/j.json]", &["s::x::a", "s::x::j", "s::x::old::c.v1"])]
#[case("\n- ../in/**/*.yaml\n- !old/*\n- '!**/kustomization.yaml'", &["s::x::a"])]
#[case("['../in/*.yaml', '!../in/typo.yaml']", &["s::x!"])]
#[case("['../in/*.yaml', '!../in/a.yaml']", &["s::x!"])]
#[case("['../in/*.yaml', '../in/*.yml']", &["s::x!"])]
fn each_names_a_case_after_its_file(#[case] each: &str, #[case] names: &[&str]) {
    let tree = Tree::of_scenario(format!("expect: {{admitted: true}}\neach: {each}"));
    for file in ["a.yaml", "j.json", "README.md", "kustomization.yaml", "old/b.yaml", "old/c.v1.yaml"] {
        tree.write(&format!("in/{file}"), "");
    }
    assert_eq!(tree.names(), names);
    if let ("s::x::a", Ok(scenario)) = (names[0], &tree.cases()[0].scenario) {
        assert_eq!(input(scenario), &SourcePart::File(tree.path("in/a.yaml")));
    }
}

#[test]
fn a_scenario_that_would_not_run_fails() {
    let tree = Tree::new(&[
        ("s/kubetrial.yaml", ""),
        ("s/plain.yaml", PASSES),
        ("s/typo.scenaro.yaml", "cases: [{name: a, expect: {admitted: true}}]"),
        ("s/manifest.yaml", "apiVersion: v1\nkind: A\nexpect: 1"),
        ("s/values.yaml", "probe: {expect: 200}"),
        ("outside/x.scenario.yaml", PASSES),
    ]);
    assert_eq!(tree.names(), ["outside::x!", "s::plain!", "s::typo.scenaro!"]);
    let errors: Vec<String> = tree.cases().into_iter().map(|case| case.scenario.unwrap_err().to_string()).collect();
    assert_has(&errors[0], "no kubetrial.yaml");
    assert_has(&errors[1], "plain.yaml:2:1: this file has `expect` and no `apiVersion`");
}

#[rstest]
#[case("s/x.scenario.yml")]
#[case("other/s/x.scenario.yaml")]
fn two_cases_cannot_share_a_name(#[case] other: &str) {
    let tree = Tree::of_scenario(PASSES);
    tree.write("other/s/kubetrial.yaml", "");
    tree.write(other, PASSES);
    assert_eq!(tree.names(), ["s::x!"]);
    assert_has(&tree.error(), "two cases are named `s::x`");
}

#[test]
fn two_files_of_an_each_cannot_share_a_name() {
    let tree = Tree::of_scenario("expect: {admitted: true}\neach: '../in/*'");
    tree.write("in/a.yaml", "");
    tree.write("in/a.json", "");
    assert_has(&tree.error(), "two cases are named `a`");
}

#[test]
fn ten_thousand_cases_load() {
    let cases: String = (0..10_000).map(|n| format!("- {{name: c{n}, patch: {{spec: {{size: {n}}}}}}}\n")).collect();
    let names = Tree::of_scenario(format!("{PASSES}cases:\n{cases}")).names();
    assert_eq!(names.iter().filter(|name| !name.ends_with('!')).count(), 10_000);
}
