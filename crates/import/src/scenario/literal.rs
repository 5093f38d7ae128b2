//! Both tools compare literally: lists in order and by length, and each value as it is stored. A scenario does so under
//! `$literally`, which is written only where it could make a difference.

use kubetrial_format::LoadError;
use kubetrial_model::{Json, Location, Manifest, kind, shortened};
use serde_json::{Value, json};

use crate::Result;

/// Marks a list that may have other items too, in any order.
pub const AMONG: &str = "$among";
/// Marks a value that is null or missing.
pub const UNSET: &str = "$unset";
/// Marks a `$length` for which a missing value is empty, as it is not under `$literally`.
pub const LENGTH_OR_ZERO: &str = "$lengthOrZero";

fn is_special(key: &str) -> bool {
    key.starts_with('$') && !["$ref", "$schema", "$id", "$defs"].contains(&key)
}

/// A matcher or a mark.
pub fn is_operator(value: &Value) -> bool {
    value.as_object().is_some_and(|map| map.keys().any(|key| is_special(key)))
}

pub fn check_key(key: &str, at: &Location) -> Result<()> {
    let message = || format!("a partial object would take this key for a matcher: {}", shortened(key));
    if is_special(key) { Err(LoadError { at: at.clone(), message: message() }) } else { Ok(()) }
}

pub fn check_keys(value: &Value, at: &Location) -> Result<()> {
    value.as_object().into_iter().flatten().try_for_each(|(key, _)| check_key(key, at))?;
    children(value).try_for_each(|child| check_keys(child, at))
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.items().iter().chain(value.as_object().into_iter().flat_map(|map| map.values()))
}

pub fn has_mark(value: &Value) -> bool {
    [AMONG, UNSET, LENGTH_OR_ZERO].iter().any(|mark| value.get(mark).is_some()) || children(value).any(has_mark)
}

/// Refuses what kubetrial reads more kindly even under `$literally`.
pub fn check(partial: &Manifest) -> Result<()> {
    fn has_flag_as_status(value: &Value) -> bool {
        let conditions = value["conditions"].items().iter().chain(value["conditions"][AMONG].items());
        conditions.into_iter().any(|condition| condition["status"].is_boolean())
            || children(value).any(has_flag_as_status)
    }
    let message = if kind::SECRET.describes(&partial.object) && partial.object.get("stringData").is_some() {
        "the original can never match a Secret's `stringData`, and a scenario would"
    } else if has_flag_as_status(&partial.object) {
        "the original can never match a condition's `status` without quotes, and a scenario would"
    } else {
        return Ok(());
    };
    Err(LoadError { at: partial.at.clone(), message: message.to_owned() })
}

/// Whether the usual matching could accept more than this value. `keys` lead to it.
pub fn is_needed(value: &Value, keys: &[&str]) -> bool {
    match value {
        Value::Null | Value::Array(_) | Value::Bool(false) => true,
        Value::Bool(true) => false,
        // Any other may be a quantity, a time or a duration, which have several spellings.
        Value::String(text) => {
            let is_free_text =
                matches!(keys, ["data", _] | [.., "labels" | "annotations", _] | [.., "name" | "namespace"]);
            text.is_empty() || !is_free_text && !text.starts_with(|c: char| c.is_alphabetic() || c == '/')
        }
        Value::Number(number) => {
            let is_count = matches!(keys, ["status", _] | [.., "replicas" | "generation" | "port"]);
            !is_count || number.as_u64().is_none_or(|count| count == 0)
        }
        Value::Object(map) => map.iter().any(|(key, inner)| match key.as_str() {
            "$contains" | "$regex" => false,
            "$not" => !inner.is_null(),
            "$gt" | "$gte" => inner.as_u64().is_none_or(|bound| bound == 0),
            _ => is_special(key) || is_needed(inner, &[keys, &[key]].concat()),
        }),
    }
}

/// A partial object as a scenario writes it in place.
pub fn pattern(partial: &Manifest) -> Result<Value> {
    let message = "no matcher finds an item by its name within a list that is compared in order".to_owned();
    resolve(&partial.object, &[]).ok_or(LoadError { at: partial.at.clone(), message })
}

fn resolve(value: &Value, keys: &[&str]) -> Option<Value> {
    // The kind, the name and the namespace say what to look at, and must stay plain.
    if keys == ["metadata", "namespace"] && !has_mark(value) {
        return Some(value.clone());
    }
    let is_outline = matches!(keys, [] | ["metadata"]) && value.is_object();
    if !is_outline && !has_mark(value) {
        return Some(if is_needed(value, keys) { json!({"$literally": value}) } else { value.clone() });
    }
    if let Some(items) = value[AMONG].as_array() {
        return items
            .iter()
            .map(|item| if item.is_string() { Some(item.clone()) } else { resolve(item, keys) })
            .collect();
    }
    if value.get(UNSET).is_some() {
        return Some(Value::Null);
    }
    if let Some(length) = value.get(LENGTH_OR_ZERO) {
        return Some(json!({"$length": length}));
    }
    value.as_object()?.iter().map(|(key, inner)| Some((key, resolve(inner, &[keys, &[key]].concat())?))).collect()
}

/// Whether it would hold where nothing is set.
pub fn holds_for_nothing(pattern: &Value) -> bool {
    match pattern.as_object() {
        Some(map) if map.contains_key(LENGTH_OR_ZERO) => true,
        Some(map) if is_operator(pattern) => map.contains_key(UNSET) || map.get("$not").is_some_and(|it| !it.is_null()),
        Some(map) => !map.is_empty() && map.values().all(holds_for_nothing),
        None => false,
    }
}
