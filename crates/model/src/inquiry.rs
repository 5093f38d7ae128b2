//! Many custom resources, put to the API server at once and with no expectation: what a search asks, and is told.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Manifest, Refusal};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inquiry {
    pub attempts: Vec<Attempt>,
    /// CRDs that replace the installed ones, after every attempt has stored its object and before any is sent. Those
    /// objects then need distinct names, except that consecutive attempts share an equal one.
    pub upgrade: Vec<Manifest>,
}

/// One write of a custom resource. It leaves nothing behind.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Attempt {
    /// What is stored first, with its status, so that `sent` is an update.
    pub stored: Option<Value>,
    pub sent: Value,
    /// It goes to the `status` subresource.
    pub is_status: bool,
    /// The status of `stored` takes a write of its own, to the `status` subresource.
    pub is_status_separate: bool,
    /// An unknown field is refused, and not dropped.
    pub is_strict: bool,
}

impl Attempt {
    pub fn create(sent: Value) -> Self {
        Self { stored: None, sent, is_status: false, is_status_separate: false, is_strict: true }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ruling {
    /// As the server would store it.
    Admitted(Value),
    Refused(Box<Refusal>),
    /// The object that was to be updated was refused itself.
    NotStored(Box<Refusal>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rulings {
    /// One for each attempt.
    pub attempts: Vec<Ruling>,
    /// The CRDs of the upgrade that were refused.
    pub upgrade: Vec<Refusal>,
}
