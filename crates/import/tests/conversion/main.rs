//! Imports tests from a temporary folder, and reads the scenarios or the reasons. No cluster is started.

mod chainsaw;
mod kuttl;
mod properties;

use std::path::PathBuf;

use kubetrial_format::{LoadOptions, discover, read_value};
use kubetrial_import::{File, Import, Request, Tool, import};
use kubetrial_model::{Scenario, Source};
use serde_json::Value;

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

/// The tests are in `in`, and the suite in `out`.
struct Imported {
    root: PathBuf,
    import: Import,
    _dir: tempfile::TempDir,
}

impl Imported {
    fn new(tool: Tool, files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let save = |File { path, text }: &File| {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        files.iter().for_each(|(path, text)| save(&File { path: root.join("in").join(path), text: (*text).into() }));
        let import =
            import(&Request { tool, paths: &[root.join("in")], config: None, output: &root.join("out") }).unwrap();
        import.tests.iter().flat_map(|test| &test.files).flatten().chain([&import.suite]).for_each(save);
        Self { root, import, _dir: dir }
    }

    fn names(&self) -> Vec<&str> {
        self.import.tests.iter().map(|test| test.name.as_str()).collect()
    }

    #[track_caller]
    fn files(&self) -> &[File] {
        self.import.tests[0].files.as_ref().unwrap_or_else(|error| panic!("left out: {error}"))
    }

    #[track_caller]
    fn scenario(&self) -> Scenario<Source> {
        let File { path, text } = &self.files()[0];
        let case = discover(std::slice::from_ref(path), &LoadOptions::default()).unwrap().remove(0).cases.remove(0);
        case.scenario.unwrap_or_else(|error| panic!("{error}\n{text}"))
    }

    fn yaml(&self, text: &str) -> Value {
        let path = self.root.join("wanted.yaml");
        std::fs::write(&path, text.replace("MAP", MAP).replace("NS", "\"${{ namespace }}\"")).unwrap();
        read_value(&path).unwrap()
    }

    /// The first scenario loads, and has this at this JSON pointer. `MAP` and `NS` stand for an object and the namespace.
    #[track_caller]
    fn has(&self, pointer: &str, wanted: &str) {
        self.scenario();
        let File { path, text } = &self.files()[0];
        assert_eq!(read_value(path).unwrap().pointer(pointer), Some(&self.yaml(wanted)), "\n{text}");
    }

    /// As `file:line: reason`.
    #[track_caller]
    fn is_left_out(&self, start: &str) {
        let Err(error) = &self.import.tests[0].files else { panic!("converted:\n{}", self.files()[0].text) };
        let reason = format!("{}:{}: {}", error.at.file.file_name().unwrap().display(), error.at.line, error.message);
        assert!(reason.starts_with(start), "{reason}");
    }
}
