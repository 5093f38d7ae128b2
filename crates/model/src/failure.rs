//! Why a case failed, as facts. Commands decide by these, and `kubetrial-report` alone puts them into words.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Location, Mismatch, NodeRow, Objection, Refusal, ReleaseError, StuckHook, UndecidableReason};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    /// What was being done, outermost first, such as `given`.
    pub context: Vec<String>,
    pub problem: Box<Problem>,
    pub at: Option<Location>,
    pub notes: Vec<Note>,
}

/// The JSON report has it as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureKind {
    /// The subject did something other than `expect` says. Only this kind catches a bug.
    Expectation,
    /// The test is wrong: it does not load, its `given` is refused, or it checks nothing.
    Scenario,
    /// The cluster or an install could not be brought up, or broke.
    Cluster,
}

/// `of` is a `Kind/name`, and `expected` is a check as its author wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", content = "facts")]
pub enum Problem {
    /// The error of a file, a program or a component, in its own words.
    Error(String),
    /// `of` is `None` for a whole input.
    Admitted {
        of: Option<String>,
        expected: String,
    },
    Refused(Refusal),
    /// An object that is not on trial was refused.
    SetUpRefused(Refusal),
    HookStuck(StuckHook),
    /// Helm would fail before it writes any object of the release.
    ReleaseRejected(ReleaseError),
    /// With one objection for each cause.
    DeniedOtherwise {
        refusal: Refusal,
        expected: String,
        objections: Vec<Objection>,
    },
    NoWarning {
        expected: String,
        is_in_crash: bool,
    },
    Warned,
    NotFound {
        of: String,
    },
    Gone {
        of: String,
    },
    NoCondition {
        of: String,
        expected: String,
    },
    NoEvent {
        of: String,
        expected: String,
    },
    /// What matches is about an earlier generation: this condition, or else the status.
    Stale {
        of: String,
        condition: Option<String>,
        observed: i64,
        generation: i64,
    },
    NoMatch {
        kind: String,
    },
    /// `found` objects match a partial object with a `$count`.
    Count {
        kind: String,
        found: usize,
        expected: String,
    },
    /// The check would hold only because an operator cannot be evaluated on the value at `path`.
    Undecidable {
        of: String,
        path: String,
        reason: UndecidableReason,
    },
    /// The object matches, but is terminating, or a controller is about to delete it.
    BeingDeleted {
        of: String,
        cause: String,
    },
    /// A condition, an event or a warning is what the `$not` in `expected` rules out.
    Excluded {
        expected: String,
    },
    Present {
        kind: String,
    },
    Placement {
        of: String,
        wrong: Misplacement,
    },
    Unsettled {
        of: String,
        why: String,
    },
    /// The pods changed during each confirmation.
    Restless,
    /// All held before the action, and nothing shows that a controller has seen it.
    AlreadyTrue,
    /// `paths` is `None` for a deletion.
    Written {
        of: String,
        after: Duration,
        quiet: Duration,
        paths: Option<Vec<String>>,
    },
    /// None of these controllers was sent the step's change.
    NotTold {
        programs: Vec<String>,
    },
    /// It was sent the change, and made no request.
    Ignored {
        program: String,
    },
    NotAtRest {
        program: String,
    },
    Breach {
        program: String,
        breach: Breach,
    },
    /// A `pods` step found this pod not running, or else no pod.
    NotRunning {
        of: String,
        pod: Option<String>,
    },
    /// The program of a `run` step ended with this code.
    ExitCode {
        program: String,
        code: i32,
        expected: String,
    },
    /// `stream` is `stdout` or `stderr`.
    NotPrinted {
        program: String,
        stream: String,
        expected: String,
    },
    /// An access review answered otherwise. `request` is as in `get pods`.
    Access {
        user: String,
        request: String,
        is_allowed: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", content = "facts")]
pub enum Misplacement {
    NothingSelected,
    NoPod,
    PodsRefused,
    Count {
        found: usize,
        expected: usize,
    },
    Incomplete {
        found: usize,
        wanted: usize,
    },
    Fits {
        extra: usize,
        missing: usize,
    },
    FitsUnknown(String),
    Bound {
        extra: usize,
        missing: usize,
    },
    ForeignNode(String),
    Undecided {
        pod: String,
        why: String,
    },
    Unschedulable {
        found: usize,
        pods: usize,
        expected: usize,
    },
    OtherReason {
        expected: String,
    },
    NoneUnschedulable,
    NoPodToEvict {
        of: String,
    },
    EvictionUnknown,
    /// `None` is never.
    Eviction {
        taint: String,
        found: Option<Duration>,
        expected: Option<Duration>,
    },
}

/// A rule that any operator should keep, broken. `request` is as in `patch Deployment/web`, and `message` is the server's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", content = "facts")]
pub enum Breach {
    Panic { message: String, frames: Vec<String> },
    Forbidden { request: String, message: String, missing: Vec<Right> },
    SilentFailure { request: String, message: String },
    HotLoop { request: String, times: usize, fields: Vec<String>, message: String },
    StuckDelete { of: String, finalizers: Vec<String> },
    Leftover { of: String, objects: Vec<String> },
}

/// A rule of an RBAC role.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Right {
    pub group: String,
    pub resource: String,
    pub verbs: Vec<String>,
}

/// A line of a timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    /// From the case's start to the first time.
    pub seconds: f64,
    pub text: String,
    pub times: usize,
}

/// Evidence or advice: a paragraph below the summary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", content = "facts")]
pub enum Note {
    Text(String),
    /// The end of a program's standard error.
    Output(String),
    /// All of it, as a Secret in it can be found only while it is whole.
    Printed {
        stream: String,
        text: String,
    },
    List {
        heading: String,
        items: Vec<String>,
    },
    /// Where an object differs. A Secret's mismatches have no values.
    Mismatches {
        object: String,
        mismatches: Vec<Mismatch>,
    },
    Nodes {
        rows: Vec<NodeRow>,
        is_about_binding: bool,
    },
    SchedulerSays(String),
    PodRefused(String),
    Waited(Duration),
    HeldBriefly {
        held: Duration,
        wanted: Duration,
    },
    Also(Failure),
    /// The wait ran out while the controllers had not been sent any input, or else were still at work.
    Inconclusive {
        has_heard: bool,
    },
    Timeline {
        program: String,
        moments: Vec<Moment>,
        has_served_others: bool,
    },
    /// The program was killed at this write.
    Interrupted(String),
}

impl Failure {
    /// The keys of its JSON below which no server or program can have put a word.
    pub const FIXED_KEYS: [&str; 7] = ["is", "kind", "at", "of", "by", "fault", "objections"];

    pub fn new(kind: FailureKind, problem: Problem) -> Self {
        Self { kind, context: Vec::new(), problem: Box::new(problem), at: None, notes: Vec::new() }
    }

    pub fn expectation(problem: Problem) -> Self {
        Self::new(FailureKind::Expectation, problem)
    }

    pub fn scenario(error: impl Into<String>) -> Self {
        Self::new(FailureKind::Scenario, Problem::Error(error.into()))
    }

    pub fn cluster(error: impl Into<String>) -> Self {
        Self::new(FailureKind::Cluster, Problem::Error(error.into()))
    }

    pub fn from_panic(panic: &(dyn std::any::Any + Send)) -> Self {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Self::cluster("kubetrial panicked, which is a bug in kubetrial").detail(message.unwrap_or_default())
    }

    /// Points at a place, unless it already points at one.
    pub fn at(mut self, at: &Location) -> Self {
        self.at.get_or_insert_with(|| at.clone());
        self
    }

    pub fn during(mut self, context: &str) -> Self {
        self.context.insert(0, context.to_owned());
        self
    }

    pub fn blaming(self, kind: FailureKind) -> Self {
        Self { kind, ..self }
    }

    pub fn notes(mut self, notes: impl IntoIterator<Item = Note>) -> Self {
        self.notes.extend(notes);
        self
    }

    pub fn note(self, note: Note) -> Self {
        self.notes([note])
    }

    /// Adds a paragraph, unless it is empty.
    pub fn detail(self, text: impl AsRef<str>) -> Self {
        let text = text.as_ref().trim_end();
        self.notes((!text.is_empty()).then(|| Note::Text(text.to_owned())))
    }

    pub fn list(self, heading: &str, items: impl IntoIterator<Item = String>) -> Self {
        self.note(Note::List { heading: heading.to_owned(), items: items.into_iter().collect() })
    }

    /// Whether it shows a bug of the subject. A program that never worked proves nothing.
    pub fn is_evidence(&self) -> bool {
        self.kind == FailureKind::Expectation
            && !self.notes.iter().any(|note| matches!(note, Note::Inconclusive { .. }))
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        match &*self.problem {
            Problem::Refused(refusal) | Problem::SetUpRefused(refusal) => Some(refusal),
            Problem::DeniedOtherwise { refusal, .. } => Some(refusal),
            _ => None,
        }
    }
}
