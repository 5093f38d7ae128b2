//! The library, through the example that stands for a user's test target.

use std::path::Path;
use std::process::Command;

use crate::common::Ran;
use crate::site::{FAILS, Job, PASSES, Site, turn};

/// The example, started as Cargo starts a test.
fn test_target(site: &Site, args: &[&str]) -> Command {
    let program = Path::new(env!("CARGO_BIN_EXE_kubetrial")).with_file_name("examples").join("cargo_test");
    assert!(program.exists(), "build it first, with `cargo build -p kubetrial --examples`");
    let mut command = Command::new(program);
    for (name, value) in site.command(&[]).get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.args(args).current_dir(site.root()).env("CARGO_PKG_NAME", "my-operator");
    command
}

fn run(site: &Site, args: &[&str]) -> Ran {
    test_target(site, args).output().unwrap().into()
}

#[test]
fn a_filter_may_choose_nothing_but_a_folder_may_not_be_empty() {
    let site = Site::new(&[("tests/cluster/kubetrial.yaml", "{}")]);
    run(&site, &[]).exits(2).shows("no scenario");
    run(&site, &["--exact", "other"]).exits(2).shows("no scenario");
    site.write("tests/cluster/a.scenario.yaml", PASSES);
    run(&site, &["other"]).exits(0).shows("running 0 tests");
    run(&site, &["--exact", "other"]).exits(0).shows("running 0 tests");
    run(&site, &["--list", "other", "::a"]).exits(0).shows("cluster::a: test");
}

#[test]
fn nextest_never_sees_a_pass_for_a_case_that_did_not_run() {
    let site = Site::new(&[("tests/cluster/kubetrial.yaml", "{}"), ("tests/cluster/a.scenario.yaml", "{")]);
    let run = |name| {
        let variables = [("NEXTEST_RUN_ID", "one"), ("KUBETRIAL_SHARD", "2/2")];
        Ran::from(test_target(&site, &["--exact", name]).envs(variables).output().unwrap())
    };
    run("cluster::a").exits(101).shows("1 failed");
    run("cluster::removed").exits(2).shows("nothing to run");
}

#[test]
fn the_rerun_line_is_cargos() {
    let site = Site::new(&[("tests/cluster/kubetrial.yaml", "vars: {a: x}"), ("tests/cluster/a.scenario.yaml", "{")]);
    run(&site, &[]).exits(101).shows(" cargo test -p my-operator -- --exact cluster::a\n");
    run(&site, &["--timeout", "5s", "--var", "a=b,c=d"])
        .shows(r" KUBETRIAL_TIMEOUT=5s KUBETRIAL_VAR='a=b\,c=d' cargo test -p my-operator -- --exact");
}

#[test]
fn the_processes_of_a_nextest_run_share_a_cluster_that_ends_with_it() {
    let _turn = turn();
    // Each rendering of this install differs, as a chart's made-up certificates do.
    let install = r#"echo $$ >> rendered; echo "{apiVersion: v1, kind: Namespace, metadata: {name: n$$}}""#;
    let site = Site::new(&[
        ("tests/cluster/kubetrial.yaml", &format!("install:\n  - command: [sh, -c, '{install}']")),
        ("tests/cluster/a.scenario.yaml", PASSES),
        ("tests/cluster/b.scenario.yaml", PASSES),
        ("tests/cluster/c.scenario.yaml", FAILS),
    ]);
    // Two at once, and then a third when neither is left.
    let script = r#""$0" --exact cluster::a & "$0" --exact cluster::b; wait; "$0" --exact cluster::c; exit $?"#;
    let target = test_target(&site, &[]);
    let mut nextest = Command::new("sh");
    nextest.args(["-c", script]).arg(target.get_program()).current_dir(site.root());
    nextest.envs(target.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("NEXTEST_RUN_ID", "one");

    let ran = Job::start(nextest).ends();
    ran.exits(101).shows("rerun: ").shows("cargo nextest run -p my-operator -- --exact cluster::c");
    assert_eq!(ran.stdout.matches("test result: ok. 1 passed").count(), 2, "{ran:?}");
    assert_eq!(site.read("tests/cluster/rendered").lines().count(), 1);
    site.is_soon_clean();
}
