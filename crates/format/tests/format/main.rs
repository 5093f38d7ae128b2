//! The format, as the loader's callers see it.

mod discovery;
mod includes;
mod manifests;
mod matching;
mod meaning;
mod mistakes;
mod properties;
mod schema;
mod writing;

use std::path::PathBuf;

use kubetrial_format::{Case, FoundSuite, LoadOptions, discover};
use kubetrial_model::{Action, Scenario, Source, SourcePart};
use serde_json::Value;

const INPUT: &str = "input: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n";
const PASSES: &str = "input: {file: a.yaml}\nexpect: {admitted: true}\n";

/// Files in a temporary folder.
struct Tree {
    dir: tempfile::TempDir,
}

impl Tree {
    fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self { dir: tempfile::tempdir().unwrap() };
        files.iter().for_each(|(path, text)| tree.write(path, text));
        tree
    }

    /// The suite `s`, with the scenario `x`.
    fn of_scenario(content: impl AsRef<[u8]>) -> Self {
        let tree = Self::new(&[("s/kubetrial.yaml", "vars: {size: 3, word: 'a: [b', blank: ''}")]);
        tree.write("s/x.scenario.yaml", content);
        tree
    }

    fn path(&self, path: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(path)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn suites(&self, options: &LoadOptions) -> Vec<FoundSuite> {
        discover(&[self.path("")], options).unwrap()
    }

    fn cases(&self) -> Vec<Case> {
        self.suites(&LoadOptions::default()).into_iter().flat_map(|found| found.cases).collect()
    }

    /// Test names, with `!` after those that do not load.
    fn names(&self) -> Vec<String> {
        self.cases().into_iter().map(|case| case.name + if case.scenario.is_ok() { "" } else { "!" }).collect()
    }

    #[track_caller]
    fn scenario(&self) -> Scenario<Source> {
        let [case] = self.cases().try_into().unwrap();
        case.scenario.unwrap()
    }

    /// As `line:column: message`.
    #[track_caller]
    fn error(&self) -> String {
        let error = self.cases().into_iter().find_map(|case| case.scenario.err()).expect("it loads");
        format!("{}:{}: {}", error.at.line, error.at.column, error.message)
    }
}

#[track_caller]
fn load(text: &str) -> Scenario<Source> {
    Tree::of_scenario(text).scenario()
}

fn input(scenario: &Scenario<Source>) -> &SourcePart {
    let Action::Input(source) = &scenario.steps[0].action else { panic!("no input") };
    &source.parts[0]
}

fn inline(scenario: &Scenario<Source>) -> &Value {
    let SourcePart::Inline(object) = input(scenario) else { panic!("not inline") };
    object
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in: {text}");
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}
