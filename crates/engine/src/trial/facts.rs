//! What a trial reports beside its verdict, so that one run can be compared with another.

use kubetrial_model::Breach;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TrialFacts {
    /// One for each step that was begun, passed or not.
    pub traces: Vec<Trace>,
    pub was_alone: bool,
    /// A program died, of this case or of one beside it: its name, and its last words as a panic.
    pub death: Option<(String, Breach)>,
    /// A program's last request was for this case.
    pub was_served_last: bool,
    /// What a program broke meanwhile for no case that can be told.
    pub strays: Vec<Breach>,
}

/// What the programs had made of the input by the end of a step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    pub uid: String,
    /// In the order of their creation, each with only the fields that a program wrote. A Secret has no values.
    pub objects: Vec<Value>,
    /// Those of this step that `interrupt` would kill at, as in `create Secret/web`.
    pub writes: Vec<String>,
    /// By the input's status, or a Warning event of this step.
    pub reports_failure: bool,
    /// The types of the input's conditions that are `True`.
    pub true_conditions: Vec<String>,
    /// A write that the server kept refusing, whether or not the input says so.
    pub refused: Option<Breach>,
    pub seconds: f64,
}
