//! `kubetrial prove`.

mod common;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use common::{Project, Ran};

/// A regression case on a ConfigMap that is `fixed` or not, as the suite's variable says.
fn scenario(expect: &str) -> String {
    let input = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {mode: '${{ mode }}'}}";
    format!("tags: [regression]\ninput: {input}\nexpect: {{within: 200ms, {expect}}}\n")
}

const IS_FIXED: &str = "objects: [{kind: ConfigMap, data: {mode: fixed}}]";

#[test]
fn only_a_case_that_fails_its_own_expect_is_proven() {
    let suite = "vars: {mode: fixed}\nunfixed: [{vars: {mode: old}}, {vars: {extra: harmless}}]";
    let in_given = "tags: [regression]\ngiven: {file: '${{ mode }}.yaml'}\ninput: {file: fixed.yaml}\n\
                    patch: {metadata: {name: other}}\nexpect: {admitted: true}";
    let project = Project::new(&[
        ("app/kubetrial.yaml", suite),
        ("app/fixed.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}"),
        ("app/old.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: Not_A_Name}}"),
        ("app/catches.scenario.yaml", &scenario(IS_FIXED)),
        ("app/blind.scenario.yaml", &scenario("admitted: true")),
        ("app/red.scenario.yaml", &scenario("denied: never")),
        ("app/given.scenario.yaml", in_given),
        ("app/untagged.scenario.yaml", &scenario("denied: never").replace("regression", "other")),
        ("app/unread.scenario.yaml", "expct: {}"),
    ]);
    let ran = project.run(&["prove"]);
    ran.exits(1).shows("app::catches: proven\n  fixed      passes\n  unfixed 1  fails: ").hides("untagged");
    ran.shows(
        "app::blind: NOT PROVEN, it catches nothing\n  fixed      passes\n  unfixed 1  passes\n  unfixed 2  passes",
    );
    ran.shows("app::red: NOT PROVEN, it does not pass today");
    ran.shows("app::given: NOT PROVEN, only a failure of its own `expect` counts");
    ran.shows("note: none of these cases catches unfixed 2 of app").shows("app::unread does not load");
    ran.shows("1 of 4 regression cases proven; 1 file not loaded");
}

#[test]
fn a_broken_install_or_no_unfixed_subject_proves_nothing() {
    let project = Project::new(&[
        ("broken/kubetrial.yaml", "vars: {mode: fixed}\nunfixed: {vars: {mode: old}, install: [{file: gone.yaml}]}"),
        ("broken/case.scenario.yaml", &scenario(IS_FIXED)),
        ("plain/kubetrial.yaml", "vars: {mode: fixed}"),
        ("plain/case.scenario.yaml", &scenario(IS_FIXED)),
    ]);
    let ran = project.run(&["prove"]);
    ran.exits(1).shows("broken::case: NOT PROVEN, only a failure of its own `expect` counts").shows("gone.yaml");
    ran.shows("plain::case: NOT PROVEN, its suite has no `unfixed`").shows("0 of 2 regression cases proven");
}

#[test]
fn finding_no_regression_case_is_an_error() {
    let untagged = scenario(IS_FIXED).replace("regression", "other");
    let project = Project::new(&[("kubetrial.yaml", "vars: {mode: fixed}"), ("case.scenario.yaml", &untagged)]);
    project.run(&["prove"]).exits(2).shows("nothing to prove");
}

fn git(project: &Project, args: &[&str]) {
    let mut git = Command::new("git");
    git.current_dir(project.root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
    git.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"]);
    Ran::from(git.args(args).output().unwrap()).exits(0);
}

fn every_file(project: &Project) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(project.root()).into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().into(), std::fs::read(entry.path()).unwrap_or_default())).collect()
}

/// A chart whose hook gains its tolerations in the second commit; the suite is in no commit.
fn repository() -> Project {
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}\n\
               spec:\n  template:\n    spec:\n      restartPolicy: Never\n      containers: [{name: main, image: app}]\n";
    let project = Project::new(&[
        ("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
        ("chart/templates/hook.yaml", job),
        (".gitattributes", "chart export-ignore"),
    ]);
    git(&project, &["init"]);
    git(&project, &["add", "."]);
    git(&project, &["commit", "-m", "Add the chart"]);
    project
        .write("chart/templates/hook.yaml", format!("{job}      tolerations: {{{{ toJson .Values.tolerations }}}}\n"));
    git(&project, &["commit", "-am", "Pass the tolerations on"]);
    project.write("tests/my suite/kubetrial.yaml", "name: chart");
    project.write(
        "tests/my suite/hook.scenario.yaml",
        "tags: [regression]\nnodes: [{name: pool, taints: ['pool:NoSchedule']}]\n\
         input: {helm: {chart: ../../chart, values: {tolerations: [{key: pool, operator: Exists}]}}}\n\
         expect: {placement: [{fits: [pool]}], within: 3s}",
    );
    project.write("staged.txt", "work in progress");
    git(&project, &["add", "staged.txt"]);
    project
}

#[test]
fn a_git_revision_is_the_unfixed_subject_and_the_repository_is_untouched() {
    let project = repository();
    let before = every_file(&project);
    let ran = project.run(&["prove", "tests", "--ref", "HEAD~1"]);
    ran.exits(0).shows("chart::hook: proven\n  fixed      passes\n  at HEAD~1  fails: placement of Job/migrate");
    assert!(every_file(&project) == before, "the work tree or .git changed");
}

#[test]
fn a_revision_that_cannot_be_used_is_refused_and_leaves_nothing() {
    let project = repository();
    let temporary = tempfile::tempdir().unwrap();
    let prove = |path, revision| -> Ran {
        project.command(&["prove", path, revision]).env("TMPDIR", temporary.path()).output().unwrap().into()
    };
    prove("tests", "--ref=v9").exits(2).shows("cannot prove chart against v9").shows("git knows no such revision");
    prove("tests", "--ref=--all").exits(2).shows("git knows no such revision");

    project.write("kubetrial.yaml", "vars: {mode: fixed}");
    project.write("top.scenario.yaml", scenario(IS_FIXED));
    prove("top.scenario.yaml", "--ref=HEAD~1").exits(2).shows("the suite's folder is the whole repository");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}
