//! Finds a well-typed value that no live object can have, in a part of a partial object that is expected not to match.

use kubetrial_model::{Failure, Field, Json, Kind, PathStep, Pattern, did_you_mean, kind};
use serde_json::Value;

use crate::paths_check::{Leaf, follow, leaves, shown, values_at};

/// Fails on such a value under `$not`, or anywhere in `partial` if it `is_absent`. A value that one of the `inputs`
/// has is accepted: the check is then that the server did not store it.
pub fn check_excluded_values(
    partial: &Pattern,
    kind: &Kind,
    root: Field,
    is_absent: bool,
    inputs: &[&Value],
) -> Result<(), Failure> {
    for Leaf { path, value, .. } in leaves(partial, is_absent).into_iter().filter(|leaf| leaf.is_negated) {
        let Some(text) = value.as_str().filter(|text| !text.is_empty()) else { continue };
        if let Some(advice) = explain_impossible(kind, root, &path, text)
            && !inputs.iter().any(|input| values_at(input, &path).contains(&value))
        {
            let summary = format!("`{}` of a {} is never {value}{advice}", shown(&path), kind.name);
            return Err(Failure::scenario(summary));
        }
    }
    Ok(())
}

/// The end of the error message, if the field at `path` never holds `text`.
fn explain_impossible(kind: &Kind, root: Field, path: &[PathStep], text: &str) -> Option<String> {
    const CONDITION_STATUSES: [&str; 3] = ["True", "False", "Unknown"];
    let field = follow(root, path).unwrap_or_default();
    let allowed: Vec<&str> = field.schema()["enum"].items().iter().map(Json::text).collect();
    if !allowed.is_empty() {
        return (!allowed.contains(&text)).then(|| format!(": it is one of {}", allowed.join(", ")));
    }
    match shown(path).as_str() {
        "metadata.name" | "metadata.namespace" => {
            let is_invalid =
                text.contains(['/', '%']) || kind.group != kind::RBAC && text.contains(['*', '^', '$', ' ']);
            is_invalid.then(|| ": write a plain name, or a `$regex`".to_owned())
        }
        "status.conditions[].status" if !CONDITION_STATUSES.contains(&text) => {
            Some(did_you_mean(text, CONDITION_STATUSES)).filter(|hint| !hint.is_empty())
        }
        _ => None,
    }
}
