//! Drives the real `kubetrial` program on files in a temporary folder.
#![allow(dead_code, reason = "each test program uses a part of this")]

#[path = "../../../crates/cluster/tests/control_plane/foreground.rs"]
pub mod foreground;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use regex::Regex;

pub struct Project {
    dir: tempfile::TempDir,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self { dir: tempfile::tempdir().unwrap() };
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    pub fn root(&self) -> &Path {
        self.dir.path()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// A chart with one `template`, and a file of `file_size` bytes that do not compress.
    pub fn write_large_chart(&self, name: &str, file_size: usize, template: &str) {
        let mut random = fastrand::Rng::with_seed(1);
        self.write(&format!("{name}/Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
        self.write(&format!("{name}/templates/all.yaml"), template);
        self.write(&format!("{name}/logo.png"), (0..file_size).map(|_| random.u8(..)).collect::<Vec<_>>());
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = kubetrial(args);
        command.current_dir(self.root());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    /// As the GitHub action runs it, with these inputs.
    pub fn run_in_action(&self, command: &str, paths: &str, args: &str) -> Ran {
        let bin = self.path("runner/kubetrial/bin");
        std::fs::create_dir_all(&bin).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kubetrial"), bin.join("kubetrial")).unwrap();
        let mut bash = Command::new("bash");
        bash.args([concat!(env!("CARGO_MANIFEST_DIR"), "/../ci/action"), "run"]).current_dir(self.root());
        bash.env("RUNNER_TEMP", self.path("runner")).env("GITHUB_WORKSPACE", self.root());
        bash.envs([
            ("GITHUB_ACTIONS", "true"),
            ("INPUT_COMMAND", command),
            ("INPUT_PATHS", paths),
            ("INPUT_ARGS", args),
        ]);
        bash.env_remove("GITHUB_STEP_SUMMARY").output().unwrap().into()
    }
}

/// The program, without the settings of whatever runs these tests.
pub fn kubetrial(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubetrial"));
    command.args(args).stdin(Stdio::null()).env("NO_COLOR", "1");
    for name in ["GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "NEXTEST", "NEXTEST_RUN_ID", "RUST_TEST_THREADS"] {
        command.env_remove(name);
    }
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// The text is on standard output or standard error.
    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        assert!(self.has(text), "no {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn hides(&self, text: &str) -> &Self {
        assert!(!self.has(text), "{text:?} is in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    fn has(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// `ok`, `FAILED` or `ignored`, by test name.
    pub fn verdicts(&self) -> BTreeMap<&str, &str> {
        self.stdout
            .lines()
            .filter_map(|line| line.strip_prefix("test ")?.split_once(" ... "))
            .map(|(name, verdict)| (name.trim_end(), verdict.split([',', ' ']).next().unwrap()))
            .collect()
    }

    /// What is printed under a failed case's heading.
    #[track_caller]
    pub fn failure(&self, name: &str) -> &str {
        let heading = format!("---- {name} ----\n");
        let (_, rest) =
            self.stdout.split_once(&heading).unwrap_or_else(|| panic!("{name} did not fail:\n{}", self.stdout));
        let end = [rest.find("\n---- "), rest.find("\nfailures:")].into_iter().flatten().min();
        &rest[..end.unwrap_or(rest.len())]
    }
}

/// Puts a `<placeholder>` for each part of a message that differs from run to run.
pub fn without_run_details(text: &str) -> String {
    static DETAILS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let details = [
            // Kubernetes and kubetrial generate names from these letters.
            (r"\bkt-[bcdfghj-np-tv-xz24-9]{10}\b", "<namespace>"),
            (r"(-[bcdf4-9]{6,10})?-[bcdfghj-np-tv-xz24-9]{5}\b", "-<suffix>"),
            // A measured time. One from a scenario is in whole seconds, and stays.
            (r"\b(\d+s )?\d+ms\b|\b\d+\.\d+s\b", "<time>"),
            (r"(127\.0\.0\.1|localhost):\d+", "$1:<port>"),
            (r"[^\s'\x22]*/\.tmp\w{6}", "<temp>"),
        ];
        details.map(|(pattern, placeholder)| (Regex::new(pattern).unwrap(), placeholder)).into()
    });
    let programs = Path::new(env!("CARGO_BIN_EXE_kubetrial")).parent().unwrap().to_str().unwrap();
    let text = text.replace(programs, "<programs>").replace(env!("CARGO_MANIFEST_DIR"), "<harness>");
    DETAILS.iter().fold(text, |text, (pattern, placeholder)| pattern.replace_all(&text, *placeholder).into_owned())
}
