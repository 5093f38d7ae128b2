//! Follows `docs/guide.md` in the project beside this file.

#[path = "../common/mod.rs"]
mod common;

use std::path::Path;

use common::{Project, Ran, without_run_details};

#[test]
fn the_guide_works_as_written() {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (fixture, project) = (here.join("tests/guide/project"), Project::new(&[]));
    for entry in walkdir::WalkDir::new(&fixture).into_iter().map(Result::unwrap) {
        let copy = project.root().join(entry.path().strip_prefix(&fixture).unwrap());
        match entry.file_type().is_dir() {
            true => std::fs::create_dir_all(copy).unwrap(),
            false => drop(std::fs::copy(entry.path(), copy).unwrap()),
        }
    }

    let guide = std::fs::read_to_string(here.join("../docs/guide.md")).unwrap();
    let mut runs: Vec<Ran> = Vec::new();
    for block in guide.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        let file = text.strip_prefix("# ").and_then(|text| text.split_once('\n'));
        match (language, file) {
            ("yaml", Some((path, body))) if project.path(path).exists() => {
                assert!(project.read(path).ends_with(body), "init wrote another {path}:\n{}", project.read(path));
            }
            ("yaml", Some((path, _))) => project.write(path, text),
            ("diff", Some((path, diff))) => apply(&project, path, diff),
            ("diff", None) => drop(runs.last().unwrap().shows(text)),
            ("sh", _) => text.lines().for_each(|command| follow(&project, command, &mut runs)),
            // Before the first command, it is the project's layout.
            ("text", _) => runs.last().into_iter().for_each(|run| shows_excerpt(run, text)),
            _ => panic!("nothing tests this block:\n{block}"),
        }
    }

    runs[0].shows("left out config/samples/unfinished.yaml").hides("not tried");
    assert!(
        project
            .read("scenarios/charts/cache-operator.scenario.yaml")
            .contains("{pods: Job/release-migrate, fits: [worker]}")
    );
    let passed: Vec<_> = runs.last().unwrap().verdicts().into_iter().filter(|(_, verdict)| *verdict == "ok").collect();
    assert_eq!(
        passed.into_iter().map(|(name, _)| name).collect::<Vec<_>>(),
        [
            "charts::cache-operator",
            "charts::infra-pool",
            "crds::rules::engine-cannot-change",
            "crds::rules::nine-replicas",
            "crds::rules::ten-replicas",
            "crds::samples::cache",
            "crds::schema::cache-without-replicas",
            "operator::quorum::even",
            "operator::quorum::odd",
            "operator::resize",
            "operator::sample",
        ]
    );
}

fn follow(project: &Project, command: &str, runs: &mut Vec<Ran>) {
    let (command, code) = command.strip_suffix("  # fails").map_or((command, 0), |command| (command, 1));
    let words: Vec<_> = command.strip_prefix("kubetrial ").unwrap().split(' ').collect();
    let path = format!("{}:{}", project.path("toolchain").display(), std::env::var("PATH").unwrap());
    runs.push(project.command(&words).env("PATH", path).output().unwrap().into());
    runs.last().unwrap().exits(code);
}

fn apply(project: &Project, path: &str, diff: &str) {
    let without = |sign: char| -> String {
        diff.split_inclusive('\n').filter(|line| !line.starts_with(sign)).map(|line| &line[1..]).collect()
    };
    let (text, before, after) = (project.read(path), without('+'), without('-'));
    assert!(text.contains(&before), "{path} lacks:\n{before}");
    project.write(path, text.replace(&before, &after));
}

/// The run printed each line, in this order, though at other times. `…` stands for what is left out.
fn shows_excerpt(run: &Ran, excerpt: &str) {
    let (printed, excerpt) = (without_run_details(&run.stdout), without_run_details(excerpt));
    let mut rest = printed.as_str();
    for part in excerpt.split(['\n', '…']).map(str::trim) {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{printed}")).1;
    }
}
