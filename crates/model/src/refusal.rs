//! An answer that was no success, taken apart: who refused, and for which causes.

use serde::{Deserialize, Serialize};

use crate::{Failure, FailureKind, ObjectRef, Problem, Validator};

/// The server's note that the CEL rules did not run.
pub const RULES_NOT_CHECKED: &str = "some validation rules were not checked";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// `None` when a source refused to render.
    pub of: Option<ObjectRef>,
    pub code: u16,
    pub reason: String,
    /// The server's whole message.
    pub message: String,
    /// Never empty.
    pub causes: Vec<Cause>,
    /// What went wrong, when no validator made any of the causes.
    pub fault: Option<Fault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    /// `None` when no validator made it: such a cause never matches.
    pub by: Option<Validator>,
    pub field: Option<String>,
    pub reason: Option<String>,
    /// As the server gives it, without the field, and without the words that introduce a webhook, policy or plugin.
    pub message: String,
    /// The name of the policy or webhook that made it.
    pub source: Option<String>,
}

/// A refusal that no validator chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    UnknownKind,
    Conversion,
    NoServiceAccount,
    NoPriorityClass,
    NoRuntimeClass,
    NoParameter,
    PolicySetUp,
    QuotaStatus,
    NamespaceTerminating,
    ResourceVersion,
    PatchFails,
    PatchUnreadable,
    WebhookError,
    WebhookTimeout,
    WebhookCrash,
    WebhookUnreachable,
    NameTaken,
    Conflict,
    NotFound,
    Overloaded,
    Internal,
    BadRequest,
    NotStarted,
    Signal,
    Panic,
}

/// Why a cause is not the one that `denied` describes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Objection {
    NoValidator,
    NeedsBy(Validator),
    NeedsMessage,
    OnlyInEcho,
    OnlyInPreamble,
    /// In these keys.
    Differs(Vec<String>),
}

impl Fault {
    pub fn kind(self) -> FailureKind {
        match self {
            // The subject broke on this input. That is a bug which a case can catch, though never a denial.
            Self::WebhookError | Self::WebhookCrash | Self::Panic => FailureKind::Expectation,
            Self::Overloaded => FailureKind::Cluster,
            _ => FailureKind::Scenario,
        }
    }
}

impl Refusal {
    /// The failure of a step that should have been admitted.
    pub fn unexpected(&self) -> Failure {
        Failure::new(self.fault.map_or(FailureKind::Expectation, Fault::kind), Problem::Refused(self.clone()))
    }
}

impl Cause {
    pub fn new(by: Option<Validator>, message: &str) -> Self {
        Self { by, field: None, reason: None, message: message.to_owned(), source: None }
    }

    /// `<field>: <message>`, as kubectl prints it.
    pub fn line(&self) -> String {
        match &self.field {
            Some(field) => format!("{field}: {}", self.message),
            None => self.message.clone(),
        }
    }
}
