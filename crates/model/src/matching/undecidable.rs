//! Finds an operator that cannot be evaluated on a live value, such as `$yaml` on invalid YAML. It reports a mismatch
//! whatever the value says, so `$not` and `absent` would turn it into a pass.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::operator::{Operator, read_yaml};
use super::pattern::{PathStep, Place, holds, length, within_yaml};
use super::spelling::amount;

/// An operator that cannot be evaluated, and on which the result of a match depends.
#[derive(Clone, Debug, PartialEq)]
pub struct Undecidable {
    /// The field that the operator is applied to.
    pub path: Vec<PathStep>,
    /// What is wrong with its value.
    pub reason: UndecidableReason,
}

/// Why an operator cannot be evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UndecidableReason {
    /// A comparison is applied to something other than a number or a quantity.
    NotANumber,
    /// `$length` is applied to a scalar.
    NotACollection,
    /// `$yaml` is applied to something that does not parse.
    InvalidYaml,
    /// `$yaml` expects a map, and the text parses as a scalar, a list or several documents.
    NotAYamlMap,
    /// `$yaml` expects a list, and the text parses as a scalar or a map.
    NotAYamlList,
    /// `$changed` is applied to a field that is unset both before and after the step.
    NeverSet,
}

/// `None` if `operator` can be evaluated on `live`.
pub(super) fn get_reason(operator: Operator, live: &Value, place: Place) -> Option<UndecidableReason> {
    match operator {
        Operator::Changed(_) => {
            let is_unset = live.is_null() && place.before.is_null() && place.zero(live).is_none();
            is_unset.then_some(UndecidableReason::NeverSet)
        }
        _ if live.is_null() => None,
        Operator::Bounds(_) => amount(live).is_none().then_some(UndecidableReason::NotANumber),
        Operator::Length(_) => length(live).is_none().then_some(UndecidableReason::NotACollection),
        Operator::Yaml(pattern) => match live.as_str().and_then(read_yaml) {
            Some(document) => compare_structure(pattern, &document),
            None => Some(UndecidableReason::InvalidYaml),
        },
        Operator::Exactly(_) | Operator::Literally(_) | Operator::Not(_) => None,
        Operator::Contains(_) | Operator::Regex(_) => None,
    }
}

/// Most text of another format, such as `debug=true`, is a valid YAML scalar.
fn compare_structure(pattern: &Value, document: &Value) -> Option<UndecidableReason> {
    match (Operator::of(pattern), pattern) {
        _ if document.is_null() => None,
        (Some(Operator::Exactly(inner) | Operator::Literally(inner) | Operator::Not(inner)), _) => {
            compare_structure(inner, document)
        }
        (None, Value::Object(_)) if !document.is_object() => Some(UndecidableReason::NotAYamlMap),
        (None, Value::Array(_)) if !document.is_array() => Some(UndecidableReason::NotAYamlList),
        _ => None,
    }
}

/// The first operator for which `place.assumed_result` changes whether `pattern` matches `live`.
pub(super) fn find_undecidable(pattern: &Value, live: &Value, place: Place) -> Option<Undecidable> {
    if holds(pattern, live, place) == holds(pattern, live, place.without_assumption()) {
        return None;
    }
    let prepend = |step: PathStep, mut found: Undecidable| {
        found.path.insert(0, step);
        found
    };
    match (Operator::of(pattern), pattern) {
        (Some(operator), _) if let Some(reason) = get_reason(operator, live, place) => {
            Some(Undecidable { path: Vec::new(), reason })
        }
        (Some(Operator::Not(inner)), _) => find_undecidable(inner, live, place.negate()),
        (Some(Operator::Exactly(inner)), _) => find_undecidable(inner, live, place.exactly()),
        (Some(Operator::Literally(inner)), _) => find_undecidable(inner, live, place.literally()),
        (Some(Operator::Yaml(inner)), _) => {
            let found = within_yaml(live, place, |document, place| find_undecidable(inner, document, place))??;
            Some(prepend(PathStep::Key("$yaml".into()), found))
        }
        (None, Value::Object(fields)) => fields.iter().find_map(|(key, expected)| {
            let field = if live.is_null() { place.key(key).without_schema() } else { place.key(key) };
            Some(prepend(PathStep::Key(key.clone()), find_undecidable(expected, &live[key], field)?))
        }),
        (None, Value::Array(expected_items)) => {
            let items = live.as_array()?;
            let found = expected_items.iter().find_map(|expected| {
                (0..items.len()).find_map(|index| find_undecidable(expected, &items[index], place.item(items, index)))
            });
            Some(prepend(PathStep::AnyItem, found?))
        }
        _ => None,
    }
}
