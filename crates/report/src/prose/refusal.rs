//! Puts a refusal into words: each cause, why it is not the expected one, and what to change.

use std::fmt::Write;

use itertools::Itertools;
use kubetrial_model::{Cause, Fault, Objection, RULES_NOT_CHECKED, Refusal, Validator};

const LONGEST_GIST: usize = 200;
const LONGEST_TEXT: usize = 4000;

const ADD_IT: &str = "Add it under `given`, or to the suite's `install`.";
const SEE_THE_PROGRAM: &str = "Check the program that serves it: its port, its certificates and its log.";
const NO_DENIAL: &str = "A crash is not a denial. Fix it; its log says more.";

/// `verb` says what became of it, unless no validator was involved.
pub fn summary(refusal: &Refusal, verb: &str) -> String {
    let program = refusal.causes.first().and_then(|cause| cause.source.as_deref()).unwrap_or("the source");
    let subject = refusal.of.as_ref().map_or_else(|| format!("`{program}`"), ToString::to_string);
    match refusal.fault {
        Some(fault) => format!("{subject} was refused, though by no validator: {}", meaning(fault).0),
        None => format!("{subject} {verb}: {}", gist(refusal)),
    }
}

/// What it is, and what to change.
fn meaning(fault: Fault) -> (&'static str, &'static str) {
    use Fault::*;
    match fault {
        UnknownKind => {
            ("the cluster has no such kind", "Check `apiVersion` and `kind`, or add the CRD to the suite's `install`.")
        }
        Conversion => ("a conversion webhook failed", SEE_THE_PROGRAM),
        NoServiceAccount => ("its ServiceAccount does not exist", ADD_IT),
        NoPriorityClass => ("its PriorityClass does not exist", ADD_IT),
        NoRuntimeClass => ("its RuntimeClass does not exist", ADD_IT),
        NoParameter => ("a policy's parameter does not exist", ADD_IT),
        PolicySetUp => ("a policy could not be set up", "Check its `paramKind` and its binding."),
        QuotaStatus => ("a quota has no status yet", "Check that the quota counts what exists."),
        NamespaceTerminating => ("its namespace is being deleted", "Use another namespace."),
        ResourceVersion => ("its resourceVersion is wrong", "Leave `metadata.resourceVersion` out."),
        PatchFails => ("the patch cannot be applied", "Check that each path of the patch exists."),
        PatchUnreadable => ("the patch cannot be read", "A list is a JSON patch: give `op` and `path`."),
        WebhookError => ("a webhook panicked, or answered with an error of its own", NO_DENIAL),
        WebhookTimeout => ("a webhook timed out", SEE_THE_PROGRAM),
        WebhookCrash => ("a webhook crashed", NO_DENIAL),
        WebhookUnreachable => ("a webhook could not be called", SEE_THE_PROGRAM),
        NameTaken => ("the name is taken", "Give it another name, or change the existing object with `update`."),
        Conflict => ("the object had changed meanwhile", "Leave `resourceVersion` and `uid` out."),
        NotFound => ("something that it needs does not exist", "Check the name, or create the object first."),
        Overloaded => {
            ("the API server was overloaded or timed out", "This says nothing about the input. Run the case again.")
        }
        Internal => ("the API server failed on it", "An internal error says nothing about the input's rules."),
        BadRequest => ("the request could not be judged", "Correct what the server's message names."),
        NotStarted => ("it could not start a program", "Check that program's path."),
        Signal => ("it died of a signal", "Run it by hand to see why."),
        Panic => ("it panicked", NO_DENIAL),
    }
}

fn remark(objection: &Objection) -> String {
    match objection {
        Objection::NoValidator => "no validator made this, so it never matches".into(),
        Objection::NeedsBy(by) => format!("this matches only with `by: {by}`"),
        Objection::NeedsMessage => "a program can fail in many ways, so this matches only with a `message`".into(),
        Objection::OnlyInEcho => "the text is only in the echoed input value, which does not count".into(),
        Objection::OnlyInPreamble => "the text is only in what the server puts before the cause".into(),
        Objection::Differs(keys) => format!("differs in `{}`", keys.join("`, `")),
    }
}

/// The first real cause, on one line.
fn gist(refusal: &Refusal) -> String {
    let mut real = refusal.causes.iter().filter(|cause| cause.by.is_some());
    let first = real.next().map_or_else(|| refusal.message.clone(), Cause::line);
    let gist = shortened(first.lines().next().unwrap_or("it gave no reason"), LONGEST_GIST);
    match real.count() {
        0 => gist,
        more => format!("{gist} (and {more} more)"),
    }
}

/// Every cause, each with its objection, and then the whole answer.
pub fn causes(refusal: &Refusal, objections: &[Objection]) -> String {
    let mut text = String::new();
    let indented = |text: &str| shortened(text, LONGEST_TEXT).replace('\n', "\n    ");
    if refusal.fault.is_none() {
        for (index, cause) in refusal.causes.iter().enumerate() {
            let about = [
                cause.by.map(|by| format!("by: {by}")),
                cause.source.as_ref().map(|source| format!("from {source}")),
                cause.reason.as_ref().filter(|_| cause.by.is_some()).map(|reason| format!("reason: {reason}")),
            ];
            let about = [
                Some(about.into_iter().flatten().join(", ")).filter(|about| !about.is_empty()),
                objections.get(index).map(remark),
            ];
            let about = about.into_iter().flatten().join("; ");
            let _ = writeln!(text, "- {}", indented(&cause.line()));
            if !about.is_empty() {
                let _ = writeln!(text, "  ({about})");
            }
        }
    }
    let status = format!("{} {}", refusal.code, refusal.reason);
    let _ = match &refusal.of {
        Some(_) => write!(text, "the server answered {}: {}", status.trim_end(), indented(&refusal.message)),
        None if text.is_empty() => write!(text, "it exited with code {}: {}", refusal.code, indented(&refusal.message)),
        None => write!(text, "it exited with code {}", refusal.code),
    };
    text
}

/// What to change; may be empty.
pub fn advice(refusal: &Refusal) -> &'static str {
    let any_by = |by| refusal.causes.iter().any(|cause| cause.by == Some(by));
    if let Some(fault) = refusal.fault {
        meaning(fault).1
    } else if any_by(Validator::Strict) {
        "Correct the field's name. To send it anyway, set `strict: false`; to test this refusal, say `by: strict`."
    } else if any_by(Validator::Rbac) {
        "Give the user a role under `given`. To test this refusal, say `by: rbac`."
    } else if any_by(Validator::Error) {
        "A rule crashed instead of deciding: guard optional fields with `has()`. To test the crash, say `by: error`."
    } else if refusal.causes.iter().any(|cause| cause.by.is_none() && cause.message.contains(RULES_NOT_CHECKED)) {
        "The object breaks the schema, so the CEL rules did not run."
    } else {
        ""
    }
}

/// Cuts out the middle: an echoed value comes first, and the validator's words last.
fn shortened(text: &str, longest: usize) -> String {
    if text.len() <= longest {
        return text.to_owned();
    }
    let (start, end) = (text.floor_char_boundary(longest / 2), text.ceil_char_boundary(text.len() - longest / 2));
    format!("{} … {}", &text[..start], &text[end..])
}
