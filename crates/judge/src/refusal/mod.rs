//! Why the API server refused an object, and whether that is the denial that was expected.

mod classify;
mod denied;
mod echo;
mod fault;
mod rules;
#[cfg(test)]
mod tests;

use kubetrial_model::{Cause, ObjectRef, Refusal, Validator};
use serde_json::Value;

pub use self::classify::is_crash_warning;
pub use self::denied::judge;

/// What the server's answer alone does not tell.
pub struct Circumstances<'a> {
    /// The object as it was sent, or as a patch would have left it. `None` for a delete.
    pub sent: Option<&'a Value>,
    /// The kind's CustomResourceDefinition, unless it is built in.
    pub crd: Option<&'a Value>,
}

/// `status` is the body of an answer that was no success.
pub fn from_status(of: ObjectRef, code: u16, status: &Value, circumstances: &Circumstances) -> Refusal {
    let (message, causes) = classify::read(code, status, circumstances);
    let reason = status["reason"].as_str().unwrap_or_default().to_owned();
    let fault = causes.iter().all(|cause| cause.by.is_none()).then(|| fault::of_answer(code, &reason, &message));
    Refusal { of: Some(of), code, reason, message, causes, fault }
}

/// A source's program ran and exited with `code`, which is not 0.
pub fn from_command(program: &str, code: i32, stderr: &str) -> Refusal {
    let (message, fault) = (stderr.trim().to_owned(), fault::of_command(code, stderr));
    let cause = Cause::new(fault.is_none().then_some(Validator::Command), &message);
    let causes = vec![Cause { source: Some(program.to_owned()), ..cause }];
    Refusal { of: None, code: u16::try_from(code).unwrap_or(u16::MAX), reason: String::new(), message, causes, fault }
}

/// The validator's own words: a cause's message less its leading `Invalid value: "…": ` or the like.
pub fn own_words(cause: &Cause) -> &str {
    echo::after_value(&cause.message)
}
