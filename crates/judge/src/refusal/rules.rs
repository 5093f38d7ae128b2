//! Tells a CRD's CEL rules from its schema: the server gives both the same reasons.

use kubetrial_model::{Cause, Validator};
use serde_json::Value;

use super::Circumstances;

/// How the server words a rule that gave neither true nor false.
pub const CRASHES: [&str; 6] = [
    " evaluating rule: ",
    "call arguments did not match a supported operator",
    "no further validation rules will be run",
    "rule compile error: ",
    "rule compiler initialization error: ",
    "runtime cost could not be calculated",
];

/// How it words a failed schema keyword.
const KEYWORDS: [&str; 4] = [" in body ", "\" must validate ", "\" must not validate ", " accessor error: "];

/// Who made a field error.
pub fn author(cause: &Cause, circumstances: &Circumstances) -> Validator {
    let Some(crd) = circumstances.crd else { return Validator::Schema };
    let version = circumstances.sent.and_then(|sent| sent["apiVersion"].as_str()?.rsplit('/').next());
    let versions = list(&crd["spec"]["versions"]);
    let is_known = versions.iter().any(|served| served["name"].as_str() == version);
    let mut rules = Vec::new();
    for served in versions.iter().filter(|served| !is_known || served["name"].as_str() == version) {
        collect(&served["schema"]["openAPIV3Schema"], cause.field.as_deref().unwrap_or_default(), &mut rules);
    }

    let words = super::own_words(cause);
    let reason = cause.reason.as_deref().unwrap_or_default();
    let has_reason = |rule: &&Value| rule["reason"].as_str().unwrap_or("FieldValueInvalid") == reason;
    let says_so = |rule: &Value| match rule["message"].as_str().filter(|message| !message.is_empty()) {
        Some(message) => message.trim() == words,
        None => words.strip_prefix("failed rule: ") == rule["rule"].as_str().map(str::trim),
    };
    // The server drops the message of a rule whose reason is this one.
    let is_duplicate = reason == "FieldValueDuplicate";
    let is_free_text = !words.is_empty() && !KEYWORDS.iter().any(|keyword| words.contains(keyword));
    let could_say_so = |rule: &Value| is_duplicate || (is_free_text && rule["messageExpression"].is_string());

    if rules.iter().copied().filter(has_reason).any(says_so) {
        Validator::Cel
    } else if CRASHES.iter().any(|crash| words.contains(crash)) {
        Validator::Error
    } else if rules.iter().copied().filter(has_reason).any(could_say_so) {
        Validator::Cel
    } else {
        Validator::Schema
    }
}

/// The rules that can report on `path` below `schema`: those there, and those above with a `fieldPath`.
fn collect<'a>(schema: &'a Value, path: &str, rules: &mut Vec<&'a Value>) {
    let points_here = |rule: &&Value| match rule["fieldPath"].as_str().filter(|target| !target.is_empty()) {
        Some(target) => names(target).eq(names(path)),
        None => path.is_empty(),
    };
    rules.extend(list(&schema["x-kubernetes-validations"]).iter().filter(points_here));
    for part in list(&schema["allOf"]) {
        collect(part, path, rules);
    }
    // Keys may hold dots and brackets, so try every reading.
    let ends_a_step = |rest: &&str| rest.is_empty() || rest.starts_with(['.', '[']);
    if path.starts_with('[') {
        let Some(child) = schema.get("items").or(schema.get("additionalProperties")) else { return };
        for rest in path.match_indices(']').map(|(at, _)| &path[at + 1..]).filter(ends_a_step) {
            collect(child, rest, rules);
        }
    } else if let Some(properties) = schema["properties"].as_object() {
        let path = path.strip_prefix('.').unwrap_or(path);
        for (name, child) in properties {
            if let Some(rest) = path.strip_prefix(name.as_str()).filter(ends_a_step) {
                collect(child, rest, rules);
            }
        }
    }
}

/// Makes `.tags['a']`, `.tags.a` and `tags[a]` alike.
fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[', ']', '\'']).filter(|name| !name.is_empty())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
