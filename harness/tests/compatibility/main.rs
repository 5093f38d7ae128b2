//! What users wrote for the first release, and what it wrote for them, keeps its meaning.
//!
//! `v1/files` uses every key of the scenario and suite formats. `v1/reports` holds what that release made of those
//! files. Neither folder is ever edited.

#[path = "../common/mod.rs"]
mod common;

use std::path::{Path, PathBuf};

use common::{Project, Ran, kubetrial};
use json_patch::PatchOperation;
use serde_json::Value;
use walkdir::WalkDir;

/// Keys whose values are prose, or depend on the run or the release. They keep only their type.
const FREE: [&str; 15] = [
    "backend",
    "bound",
    "detail",
    "details",
    "fix",
    "killedBy",
    "kubernetes",
    "kubetrial",
    "message",
    "reason",
    "seconds",
    "started",
    "summary",
    "text",
    "why",
];

fn v1(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compatibility/v1").join(path)
}

fn run(args: &[&str]) -> Ran {
    kubetrial(args).current_dir(v1("files")).output().unwrap().into()
}

/// The files, less the suite's `sleep`. That `for`, `quiet` and `$not` held against a program that never heard of the
/// input was a wrong pass, and the `conduct` suite pins its correction.
fn without_the_sleeper() -> Project {
    let (project, files) = (Project::new(&[]), v1("files"));
    for file in WalkDir::new(&files).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file()) {
        let path = file.path().strip_prefix(&files).unwrap().to_str().unwrap();
        project.write(path, std::fs::read(file.path()).unwrap());
    }
    let suite = project.read("every-key/kubetrial.yml");
    project.write("every-key/kubetrial.yml", suite.replace("  - process:", "  # process:"));
    project
}

fn recorded(name: &str) -> Value {
    std::fs::read_to_string(v1("reports").join(name)).unwrap().parse().unwrap()
}

/// Where `new` lacks a key of `old`, or has another value. It may have more keys.
fn breaks(path: &str, old: &Value, new: Option<&Value>) -> Vec<String> {
    let key = path.rsplit('/').next().unwrap();
    let is_free = FREE.contains(&key) || path == "/notes";
    match (old, new) {
        (Value::Null, Some(_)) if is_free => Vec::new(),
        (_, Some(new)) if is_free && std::mem::discriminant(old) == std::mem::discriminant(new) => Vec::new(),
        (Value::Object(old), Some(Value::Object(new))) => {
            old.iter().flat_map(|(key, old)| breaks(&format!("{path}/{key}"), old, new.get(key))).collect()
        }
        (Value::Array(old), Some(Value::Array(new))) if old.len() == new.len() => {
            let pairs = old.iter().zip(new).enumerate();
            pairs.flat_map(|(index, (old, new))| breaks(&format!("{path}/{index}"), old, Some(new))).collect()
        }
        _ if Some(old) == new => Vec::new(),
        (_, Some(new)) => vec![format!("{path} was {old}, and is {new}")],
        (_, None) => vec![format!("{path} is gone")],
    }
}

#[track_caller]
fn assert_keeps(name: &str, new: &str) {
    let breaks = breaks("", &recorded(name), Some(&new.parse().unwrap()));
    assert!(breaks.is_empty(), "{}\n\n{new}", breaks.join("\n"));
}

#[test]
fn only_added_keys_and_reworded_prose_are_no_break() {
    let old = serde_json::json!({"name": "a", "why": "so", "reason": null, "tags": ["b"], "line": 1, "seconds": 1});
    let new = serde_json::json!({"name": "b", "why": "thus", "tags": [], "line": 1, "seconds": "1", "more": 1});
    let paths: Vec<_> =
        breaks("", &old, Some(&new)).iter().map(|text| text.split(' ').next().unwrap().to_owned()).collect();
    assert_eq!(paths, ["/name", "/reason", "/tags", "/seconds"]);
}

#[test]
fn the_files_give_the_same_test_names_verdicts_and_report() {
    let (files, out) = (without_the_sleeper(), Project::new(&[]));
    files.run(&["run", ".", "--shard", "1/1", "--json", out.path("run.json").to_str().unwrap()]).exits(1);
    assert_keeps("run.json", &out.read("run.json"));
}

#[test]
fn unfixed_brings_the_bug_back() {
    // The exit code is for the case that must not load.
    run(&["prove", "every-key"]).exits(1).shows("v1::admission::denied: proven").shows("1 of 1");
}

#[test]
fn the_report_is_read_whole() {
    let out = Project::new(&[]);
    run(&["report", "../reports/run.json", "--json", out.path("again.json").to_str().unwrap()]).exits(1);
    let again: Value = out.read("again.json").parse().unwrap();
    let changes = json_patch::diff(&recorded("run.json")["runs"], &again["runs"]);
    assert!(changes.iter().all(|change| matches!(change, PatchOperation::Add(_))), "{changes}");
}

#[test]
fn audit_gives_the_same_json() {
    assert_keeps("audit.json", &run(&["audit", "audited", "--taint", "team=a:NoExecute", "--json"]).exits(1).stdout);
}

#[test]
fn coverage_gives_the_same_json() {
    let ran = without_the_sleeper().run(&["coverage", "--mutate", "--json", "every-key/admission.scenario.yaml"]);
    assert_keeps("coverage.json", &ran.exits(1).stdout);
}
