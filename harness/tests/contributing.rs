//! Follows CONTRIBUTING.md, from `new-scenario.sh` to a proven scenario.

mod common;

use std::process::{Command, Stdio};

use common::{Project, Ran};
use rstest::rstest;

fn repository_file(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn checkout() -> Project {
    Project::new(&[
        ("scenarios/new-scenario.sh", &repository_file("scenarios/new-scenario.sh")),
        ("scenarios/ray/webhook/kubetrial.yaml", "name: ray-webhook"),
        ("scenarios/ray/webhook/old.scenario.yml", "mine"),
        ("scenarios/ray/webhook/data.scenario.json", "mine"),
    ])
}

fn bash(project: &Project, args: &[&str]) -> Ran {
    Command::new("bash").args(args).current_dir(project.root()).stdin(Stdio::null()).output().unwrap().into()
}

fn new_scenario(project: &Project, suite: &str, name: &str) -> Ran {
    bash(project, &["scenarios/new-scenario.sh", suite, name])
}

/// The text of the first code block after `lead`.
fn block_after<'a>(guide: &'a str, lead: &str) -> &'a str {
    let (_, rest) = guide.split_once(lead).unwrap_or_else(|| panic!("the guide no longer says {lead:?}"));
    rest.split("```").nth(1).unwrap().split_once('\n').unwrap().1
}

#[test]
fn the_guide_leads_from_a_failing_template_to_a_proof() {
    let (project, guide) = (checkout(), repository_file("CONTRIBUTING.md"));
    new_scenario(&project, "backup", "retention").exits(0);
    project.run(&["run", "scenarios/backup"]).exits(1).shows("TODO fill in this scenario");

    for file in ["unfixed.yaml", "kubetrial.yaml", "retention.scenario.yaml"] {
        let path = format!("scenarios/backup/{file}");
        project.write(&path, block_after(&guide, &format!("`{path}`:")));
    }
    bash(&project, &["-ec", block_after(&guide, "with the rule added:")]).exits(0);
    project.run(&["run", "scenarios/backup"]).exits(0).shows("3 passed");
    project.run(&["prove", "scenarios/backup"]).exits(0).shows("2 of 2");
}

#[rstest]
fn an_existing_suite_gets_only_the_scenario(
    #[values("ray/webhook", "ray-webhook", "scenarios/ray/webhook/")] suite: &str,
) {
    let project = checkout();
    new_scenario(&project, suite, "new").exits(0);
    assert!(project.read("scenarios/ray/webhook/new.scenario.yaml").contains("TODO"));
    assert_eq!(project.read("scenarios/ray/webhook/kubetrial.yaml"), "name: ray-webhook");
}

#[rstest]
fn a_suite_file_of_another_spelling_gets_no_twin(#[values("yml", "json")] extension: &str) {
    let project = checkout();
    project.write(&format!("scenarios/flyte/task/kubetrial.{extension}"), "{}");
    new_scenario(&project, "flyte-task", "new").exits(0).hides("kubetrial.yaml");
    project.run(&["check", "scenarios/flyte"]).exits(0).shows("task::new");
    new_scenario(&project, "flyte", "new").exits(2).shows("holds these: flyte/task");
}

#[test]
fn nothing_is_overwritten() {
    let project = checkout();
    project.write("scenarios/ray/webhook/new.scenario.yaml", "mine");
    new_scenario(&project, "ray/webhook", "new").exits(2).shows("exists already");
    assert_eq!(project.read("scenarios/ray/webhook/new.scenario.yaml"), "mine");
}

#[rstest]
#[case::taken_with_the_other_extension("ray/webhook", "old", "exists already")]
#[case::taken_as_json("ray/webhook", "data", "exists already")]
#[case::folder_of_suites("ray", "new", "holds these: ray/webhook")]
#[case::outside("../backup", "new", "SUITE is a folder below")]
#[case::rust_folder("src", "new", "for Rust code")]
#[case::name_with_a_space("backup", "my case", "NAME is of letters")]
fn a_bad_request_is_explained(#[case] suite: &str, #[case] name: &str, #[case] message: &str) {
    new_scenario(&checkout(), suite, name).exits(2).shows(message).hides("wrote");
}
