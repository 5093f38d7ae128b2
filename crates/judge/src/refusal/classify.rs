//! Splits the API server's answer into causes, and says who made each.
//!
//! A Status names no author, so this goes by the server's wording. What is not recognised has no author,
//! and so can never satisfy a `denied`.

use std::sync::LazyLock;

use itertools::Itertools;
use kubetrial_model::{Cause, RULES_NOT_CHECKED, Validator};
use regex::Regex;
use serde_json::Value;

use super::{Circumstances, echo, rules};

/// The refusals that a plugin returns as a bare error, which the server sends with code 500.
const PLUGIN_ERRORS: [&str; 2] = [
    "pod tolerations (possibly merged with namespace default tolerations) conflict with",
    "This pod has more than one PodDisruptionBudget",
];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}

static WEBHOOK: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?s)^admission webhook "([^"]*)" denied the request:? ?(.*)"#));
static POLICY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?s)^(?:ValidatingAdmissionPolicy|policy) '([^']*)'(?: with binding '[^']*')? denied request: (.*)")
});
static POLICY_WARNING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)^Validation failed for ValidatingAdmissionPolicy '[^']*' with binding '[^']*': (.*)"));
static FORBIDDEN: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?s)^(?:\S+ (?:".*?" )?is )?forbidden: (.*)"#));
static UNDECODABLE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?s)^\S* in version "[^"]*" cannot be handled as a \S+: (.*)"#));
static STRICT_FIELD: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?:unknown|duplicate) field "((?:[^"\\]|\\.)*)""#));
static MISTYPED_FIELD: LazyLock<Regex> = LazyLock::new(|| regex(r"into Go struct field (\w*)\.(\S+) of type"));

/// The whole message, and at least one cause.
pub fn read(code: u16, status: &Value, circumstances: &Circumstances) -> (String, Vec<Cause>) {
    // A path that the server does not have is answered in plain text.
    let message = status["message"].as_str().or(status.as_str()).unwrap_or_default().trim();
    let message = if message.is_empty() { format!("HTTP {code}") } else { message.to_owned() };
    let listed: Vec<_> = status["details"]["causes"].as_array().into_iter().flatten().map(listed_cause).collect();
    let forbidden = FORBIDDEN.captures(&message).map(|found| found.extract::<1>().1[0]);

    let causes = if let Some(found) = WEBHOOK.captures(&message) {
        webhook(code, &found[1], &found[2], listed)
    } else if let Some(found) = POLICY.captures(forbidden.unwrap_or(&message)) {
        vec![policy(&found[1], &found[2])]
    } else if let Some(budget) = listed.iter().find(|cause| cause.reason.as_deref() == Some("DisruptionBudget")) {
        let message = format!("{message} {}", budget.message);
        return (message.clone(), vec![Cause { by: Some(Validator::Plugin), message, ..budget.clone() }]);
    } else if let (403, Some(words)) = (code, forbidden) {
        vec![Cause::new(forbidder(words), words)]
    } else if let (400, Some(found)) = (code, UNDECODABLE.captures(&message)) {
        undecodable(&found[1])
    } else if let (422, [only]) = (code, listed.as_slice())
        && only.field.as_deref() == Some("patch")
        && status["details"]["kind"].is_null()
    {
        // The message repeats the whole patched object, which may be a Secret.
        return (
            format!("the patched object is invalid: {}", super::own_words(only)),
            undecodable(super::own_words(only)),
        );
    } else if code == 422 && !listed.is_empty() {
        let causes = listed.into_iter().map(|cause| Cause { by: field_error(&cause, circumstances), ..cause });
        // The server goes through an object's fields in no fixed order, and a failure should read the same each time.
        // It checks the schema, then a scale subresource, whose fields begin with a dot, and then the CEL rules.
        let place = |cause: &Cause| {
            let is_later = cause.field.as_ref().is_none_or(|field| field.starts_with('.'));
            (cause.by.is_none(), cause.by != Some(Validator::Schema), is_later, cause.field.clone())
        };
        causes.sorted_by_key(place).collect()
    } else {
        vec![Cause::new(unlisted(code, &message), &message)]
    };
    (message, causes)
}

fn listed_cause(cause: &Value) -> Cause {
    let text = |key: &str| cause[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    Cause {
        field: text("field").filter(|field| field != "<nil>"),
        reason: text("reason"),
        ..Cause::new(None, &text("message").unwrap_or_default())
    }
}

fn webhook(code: u16, name: &str, words: &str, mut causes: Vec<Cause>) -> Vec<Cause> {
    // controller-runtime turns a handler's panic into a denial with code 500.
    let is_broken = code >= 500 || code == 429 || words.starts_with("panic: ");
    if causes.is_empty() || !causes.iter().all(|cause| words.contains(&cause.line())) {
        causes.push(Cause::new(None, words));
    }
    for cause in &mut causes {
        let is_verdict = !is_broken && cause.reason.as_deref() != Some("InternalError");
        cause.by = is_verdict.then_some(Validator::Webhook);
        cause.source = Some(name.to_owned());
    }
    causes
}

fn policy(name: &str, words: &str) -> Cause {
    let by = if words.starts_with("failed to configure ") {
        None
    } else if is_crashed_expression(words) {
        Some(Validator::Error)
    } else {
        Some(Validator::Policy)
    };
    Cause { source: Some(name.to_owned()), ..Cause::new(by, words) }
}

/// Whether a warning tells that a CEL expression crashed: a policy's, or a CRD's on a value that did not change.
pub fn is_crash_warning(warning: &str) -> bool {
    match POLICY_WARNING.captures(warning) {
        Some(found) => is_crashed_expression(&found[1]),
        None => warning.contains(": Invalid value: ") && rules::CRASHES.iter().any(|crash| warning.contains(crash)),
    }
}

fn is_crashed_expression(words: &str) -> bool {
    // Several match conditions that crash are listed in brackets.
    let words = words.strip_prefix('[').unwrap_or(words);
    let starts = [
        "compilation error: ",
        "compilation failed: ",
        "unexpected internal error compiling expression",
        "validation failed due to running out of cost budget",
        "runtime cost could not be calculated",
        "failed messageExpression",
        "failed to prepare ",
        "error applying patch: ",
        "JSON Patch: ",
    ];
    (words.starts_with("expression '") && words.contains("' resulted in error: "))
        || starts.iter().any(|start| words.starts_with(start))
}

/// Who is behind `pods "x" is forbidden: <words>`.
fn forbidder(words: &str) -> Option<Validator> {
    let is_rbac = (words.starts_with("User \"") && words.contains("\" cannot "))
        || (words.starts_with("user \"") && words.contains("is attempting to grant RBAC permissions"))
        || words.starts_with("must have cluster-admin privileges");
    let not_ready = [
        "error looking up ",
        "no PriorityClass with name ",
        "status unknown for quota",
        "unable to create new content in namespace",
        "create not allowed while custom resource definition is terminating",
        "not yet ready to handle request",
        "caches not synchronized",
        "unable to ",
        "failed to ",
    ];
    if is_rbac {
        Some(Validator::Rbac)
    } else if is_crashed_expression(words) {
        Some(Validator::Error)
    } else if words.ends_with(" not found") || not_ready.iter().any(|start| words.starts_with(start)) {
        None
    } else {
        Some(Validator::Plugin)
    }
}

/// An object that the server could not read into its type.
fn undecodable(words: &str) -> Vec<Cause> {
    if let Some(fields) = words.strip_prefix("strict decoding error: ") {
        let strict = |message: &str| Cause::new(Some(Validator::Strict), message);
        let one = |found: regex::Captures| Cause { field: Some(found[1].to_owned()), ..strict(&found[0]) };
        let causes: Vec<_> = STRICT_FIELD.captures_iter(fields).map(one).collect();
        return if causes.is_empty() { vec![strict(fields)] } else { causes };
    }
    let is_unknown_kind = words.starts_with("no kind ") || words.starts_with("converting (");
    let field = MISTYPED_FIELD.captures(words).map(|found| match (&found[1], &found[2]) {
        // A custom resource's metadata is decoded apart from the rest.
        ("ObjectMeta", path) if !path.contains("metadata.") => format!("metadata.{path}"),
        (_, path) => path.to_owned(),
    });
    vec![Cause { field, ..Cause::new((!is_unknown_kind).then_some(Validator::Schema), words) }]
}

fn field_error(cause: &Cause, circumstances: &Circumstances) -> Option<Validator> {
    let is_note = cause.field.is_none() && echo::after_value(&cause.message).starts_with(RULES_NOT_CHECKED);
    if is_note || cause.field.as_deref() == Some("metadata.resourceVersion") {
        return None;
    }
    match rules::author(cause, circumstances) {
        Validator::Schema if cause.reason.as_deref() == Some("InternalError") => None,
        author => Some(author),
    }
}

/// An answer with no causes of its own.
fn unlisted(code: u16, message: &str) -> Option<Validator> {
    let is_too_large = code == 413
        || message.starts_with("etcdserver: request is too large")
        || message.starts_with("rpc error: code = ResourceExhausted desc = trying to send message larger than max");
    // Server-side apply reads the object by its schema before anything else does.
    let is_unappliable = message.starts_with("failed to create typed patch object");
    if code == 500 && PLUGIN_ERRORS.iter().any(|start| message.starts_with(start)) {
        Some(Validator::Plugin)
    } else if is_unappliable && message.contains("field not declared in schema") {
        Some(Validator::Strict)
    } else {
        (is_too_large || is_unappliable).then_some(Validator::Schema)
    }
}
