//! Holds suites that are not written yet, and tries their cases, so that one that fails is left out with its reason.

use std::path::{Path, PathBuf};

use kubetrial_engine::Needs;
use kubetrial_engine::plan::CasePlan;
use kubetrial_format::write::{literal, scalar};
use kubetrial_format::{Case, LoadOptions, TextFile, cases_of_text, suite_of_text};
use kubetrial_model::{Failure, FailureKind, Install, Located, Location, Note, Source, SourcePart, Suite};
use kubetrial_report::one_line;

use crate::recording::try_out;
use crate::session::{ClusterArgs, Session, run_all};

/// What `init` has made so far.
#[derive(Default)]
pub struct Draft {
    pub files: Vec<(PathBuf, String)>,
    /// What was left out or not tried, and why.
    pub notes: Vec<String>,
}

impl Draft {
    pub fn append(&mut self, other: Self) {
        self.files.extend(other.files);
        self.notes.extend(other.notes);
    }

    /// Returns the reason, for a comment in the file.
    pub fn leave_out(&mut self, what: &str, failure: &Failure) -> String {
        let reason = describe_failure(failure);
        self.notes.push(format!("left out {what}: {reason}"));
        reason
    }
}

/// One line, with Helm's or kustomize's own error if there is one.
pub fn describe_failure(failure: &Failure) -> String {
    let output = failure.notes.iter().find_map(|note| if let Note::Output(text) = note { Some(text) } else { None });
    let tool_error = output.and_then(|text| text.lines().find(|line| line.starts_with("Error: ")));
    let cause = tool_error.map_or_else(|| kubetrial_report::summary(failure), str::to_owned);
    one_line(&format!("{cause:.200}"))
}

/// A suite's folder, and its cluster if there is one to try cases on.
pub struct DraftSuite {
    pub dir: PathBuf,
    suite: Suite,
    pub session: Option<Session>,
}

impl DraftSuite {
    pub fn open(
        dir: PathBuf,
        install: &[PathBuf],
        needs: Needs,
        cluster: Option<&ClusterArgs>,
        draft: &mut Draft,
    ) -> Self {
        let file = dir.join("kubetrial.yaml");
        let at = Location { file: file.clone(), line: 1, column: 1 };
        let install = install.iter().map(|path| {
            let parts = vec![Located { value: SourcePart::File(path.clone()), at: at.clone() }];
            Located { value: Install::Objects(Source { parts, patch: None, at: at.clone() }), at: at.clone() }
        });
        let suite = Suite {
            name: dir.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            file,
            description: None,
            requires: Default::default(),
            cluster: Default::default(),
            vars: Default::default(),
            install: install.collect(),
            unfixed: 0,
            accept: Vec::new(),
        };
        let session = cluster.and_then(|cluster| {
            let session = cluster.suite_plan(&suite).and_then(|plan| Session::open(plan, needs, cluster));
            let note = |failure: Failure| {
                format!("the suite {} was not tried: {}", suite.name, kubetrial_report::summary(&failure))
            };
            session.map_err(|failure| draft.notes.push(note(failure))).ok()
        });
        Self { dir, suite, session }
    }

    /// A suite with no install and no cluster.
    pub fn untried(dir: PathBuf) -> Self {
        Self::open(dir, &[], Needs::default(), None, &mut Draft::default())
    }

    /// Builds and starts the suite whose `kubetrial.yaml` has this text.
    pub fn from_text(dir: PathBuf, text: &str, needs: Needs, cluster: &ClusterArgs) -> Result<Self, Failure> {
        let suite =
            suite_of_text(&TextFile::decode(text.as_bytes()), &dir.join("kubetrial.yaml"), &LoadOptions::default())?;
        let session = Session::open(cluster.suite_plan(&suite)?, needs, cluster)?;
        Ok(Self { dir, suite, session: Some(session) })
    }

    /// The plan of the scenario that has this text, and the cluster for it.
    pub fn plan_case(&self, text: &str) -> Result<(&Session, CasePlan), Failure> {
        let (session, case) =
            self.session.as_ref().zip(self.case(text)).ok_or_else(|| Failure::cluster("there is no cluster"))?;
        Ok((session, session.plan(&case.name, &case.scenario?)?))
    }

    /// Whether the scenario that has this text passes.
    pub fn run_case(&self, text: &str) -> Result<(), Failure> {
        let (session, plan) = self.plan_case(text)?;
        session.facts(&plan).map(drop)
    }

    /// The one case of a scenario that has this text.
    pub fn case(&self, text: &str) -> Option<Case> {
        let options = LoadOptions { expect_optional: true, ..LoadOptions::default() };
        let file = self.dir.join("draft.scenario.yaml");
        cases_of_text(&TextFile::decode(text.as_bytes()), &file, &self.suite, &options).pop()
    }

    /// Whether each of these scenarios passes. A cluster that is missing or broken says nothing against one.
    pub fn try_all(&self, texts: Vec<String>) -> Vec<Result<(), Failure>> {
        run_all(texts, |text| {
            let Some((session, case)) = self.session.as_ref().zip(self.case(&text)) else { return Ok(()) };
            try_out(session, &case)
                .or_else(|failure| if failure.kind == FailureKind::Cluster { Ok(()) } else { Err(failure) })
        })
    }

    /// The `install` key for these files, or nothing.
    pub fn format_install(&self, paths: &[PathBuf]) -> String {
        let entries: String = paths.iter().map(|path| format!("  - file: {}\n", scalar(&self.path_to(path)))).collect();
        if entries.is_empty() { entries } else { format!("install:\n{entries}") }
    }

    /// A path as a file in this suite's folder writes it.
    pub fn path_to(&self, path: &Path) -> String {
        literal(&pathdiff::diff_paths(path, &self.dir).as_deref().unwrap_or(path).to_string_lossy())
    }
}

/// A file name made from the end of `path`, that `taken` lacks so far.
pub fn free_name(path: &Path, taken: &mut Vec<String>) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "-");
    let stem = stem.trim_matches('-');
    let mut names = (1..).map(|number| if number == 1 { stem.to_owned() } else { format!("{stem}-{number}") });
    let name = names.find(|name| !name.is_empty() && !taken.contains(name)).unwrap_or_default();
    taken.push(name.clone());
    name
}
