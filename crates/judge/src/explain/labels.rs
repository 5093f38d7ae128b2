//! Evaluates and describes label selectors. Node affinity, pod affinity and spreading share these requirements.

use serde_json::Value;

use super::{entries, list, text};

/// A selector that is not set matches nothing; an empty one matches everything.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    !selector.is_null()
        && entries(&selector["matchLabels"]).all(|(key, value)| labels[key] == *value)
        && list(&selector["matchExpressions"]).iter().all(|rule| holds(rule, labels[text(&rule["key"])].as_str()))
}

/// Whether a `{key, operator, values}` holds for this value of its key.
pub fn holds(requirement: &Value, actual: Option<&str>) -> bool {
    let values = list(&requirement["values"]);
    let listed = || actual.is_some_and(|actual| values.iter().any(|value| value == actual));
    let order = || Some(actual?.parse::<i64>().ok()?.cmp(&text(values.first()?).parse().ok()?));
    match text(&requirement["operator"]) {
        "In" => listed(),
        "NotIn" => !listed(),
        "Exists" => actual.is_some(),
        "DoesNotExist" => actual.is_none(),
        "Gt" => order().is_some_and(|order| order.is_gt()),
        "Lt" => order().is_some_and(|order| order.is_lt()),
        _ => false,
    }
}

/// A requirement much as `kubectl --selector` takes it.
pub fn describe(requirement: &Value) -> String {
    let key = text(&requirement["key"]);
    let values: Vec<&str> = list(&requirement["values"]).iter().map(text).collect();
    match (text(&requirement["operator"]), values.as_slice()) {
        ("In", [value]) => format!("{key}={value}"),
        ("NotIn", [value]) => format!("{key}!={value}"),
        ("In", _) => format!("{key} in ({})", values.join(", ")),
        ("NotIn", _) => format!("{key} notin ({})", values.join(", ")),
        ("Gt", _) => format!("{key}>{}", values.join(", ")),
        ("Lt", _) => format!("{key}<{}", values.join(", ")),
        ("DoesNotExist", _) => format!("no label {key}"),
        _ => format!("the label {key}"),
    }
}
