//! The JSON report. These types are a public format: a key may be added, with a default,
//! but none is renamed, removed or given another meaning without a new `version`.

use std::path::Path;

use anyhow::{Context, bail};
use kubetrial_model::{FailureKind, Location, Moment, NodeRow, Note};
use serde::{Deserialize, Serialize};

use crate::{CaseResult, text};

const VERSION: u64 = 1;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u64,
    /// The release that wrote it.
    pub kubetrial: String,
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub backend: String,
    /// As it was asked for.
    pub kubernetes: Option<String>,
    pub shard: Option<Shard>,
    /// RFC 3339.
    pub started: String,
    pub seconds: f64,
    pub cases: Vec<Case>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    pub suite: String,
    pub kubernetes: String,
    pub at: Place,
    pub description: Option<String>,
    pub links: Vec<String>,
    pub tags: Vec<String>,
    pub outcome: Outcome,
    pub seconds: f64,
    /// Why it was ignored.
    pub reason: Option<String>,
    pub failure: Option<Failure>,
    pub placement: Vec<Workload>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Failed,
    Ignored,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub summary: String,
    pub at: Option<Place>,
    pub detail: String,
    /// What the programs did. `detail` has it too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Moment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    /// From 1.
    pub step: usize,
    /// `Kind/name`.
    pub workload: String,
    /// Why `fits` is not known; the nodes then show only bindings.
    pub unknown: Option<String>,
    pub nodes: Vec<NodeRow>,
}

impl Report {
    pub fn new(runs: Vec<Run>) -> Self {
        Self { version: VERSION, kubetrial: env!("CARGO_PKG_VERSION").into(), runs }
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&bytes)
            .with_context(|| format!("cannot use {} as a report of `kubetrial run --json`", path.display()))
    }

    fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let Head { version } = serde_json::from_str(&text)?;
        if version != VERSION {
            bail!("its format is version {version}, and this kubetrial reads version {VERSION}");
        }
        let report: Self = serde_json::from_str(&text)?;
        for case in report.runs.iter().flat_map(|run| &run.cases) {
            if (case.outcome == Outcome::Failed) != case.failure.is_some() {
                bail!("the `outcome` and the `failure` of {} disagree", text::one_line(&case.name));
            }
        }
        Ok(report)
    }
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Ignored => "ignored",
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::join_place(&self.file, self.line, self.column))
    }
}

impl Failure {
    /// As the terminal showed it.
    pub fn text(&self) -> String {
        text::layout(&self.summary, self.at.as_ref().map(Place::to_string).as_deref(), &self.detail)
    }
}

fn to_the_millisecond(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}

impl From<&super::Run> for Run {
    fn from(run: &super::Run) -> Self {
        let mut cases: Vec<Case> = run.cases.iter().map(Case::from).collect();
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        Self {
            backend: run.backend.clone(),
            kubernetes: run.kubernetes.clone(),
            shard: run.shard.map(|(index, count)| Shard { index, count }),
            started: humantime::format_rfc3339_seconds(run.started).to_string(),
            seconds: to_the_millisecond(run.seconds),
            cases,
        }
    }
}

impl From<&CaseResult> for Case {
    fn from(case: &CaseResult) -> Self {
        let (outcome, reason, failure) = match &case.verdict.outcome {
            kubetrial_model::Outcome::Passed => (Outcome::Passed, None, None),
            kubetrial_model::Outcome::Ignored { reason } => (Outcome::Ignored, Some(reason.clone()), None),
            kubetrial_model::Outcome::Failed(failure) => (Outcome::Failed, None, Some(failure.into())),
        };
        let steps = case.verdict.steps.iter().zip(1..);
        let placement = steps.flat_map(|(facts, step)| facts.workloads.iter().map(move |facts| workload(step, facts)));
        Self {
            name: case.name.clone(),
            suite: case.suite.clone(),
            kubernetes: case.version.clone(),
            at: (&case.at).into(),
            description: case.description.clone(),
            links: case.links.clone(),
            tags: case.tags.clone(),
            outcome,
            seconds: to_the_millisecond(case.verdict.seconds),
            reason,
            failure,
            placement: placement.collect(),
        }
    }
}

fn workload(step: usize, facts: &kubetrial_model::WorkloadFacts) -> Workload {
    Workload {
        step,
        workload: facts.workload.to_string(),
        unknown: facts.fits_unknown.clone(),
        nodes: facts.nodes.clone(),
    }
}

impl From<&kubetrial_model::Failure> for Failure {
    fn from(failure: &kubetrial_model::Failure) -> Self {
        let at = failure.at.as_ref().map(Place::from);
        let moments = failure
            .notes
            .iter()
            .flat_map(|note| if let Note::Timeline { moments, .. } = note { &moments[..] } else { &[] });
        let timeline = moments.cloned().collect();
        Self { kind: failure.kind, summary: crate::summary(failure), at, detail: crate::detail(failure), timeline }
    }
}

impl From<&Location> for Place {
    fn from(at: &Location) -> Self {
        Self { file: text::relative(&at.file), line: at.line, column: at.column }
    }
}
