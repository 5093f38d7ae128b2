//! Partial values, and where a live value differs from one. A check names only what matters, as servers add much more.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::operator::{Operator, check, read_yaml, telling_counts};
use super::undecidable::{Undecidable, find_undecidable, get_reason};
use crate::{Field, Json, shortened};

/// An expected value: maps as subsets, lists in any order, and the `$` operators.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    /// In a field of its own, so that `Some` of a null pattern does not come back from JSON as `None`.
    pattern: Value,
}

/// One place where a live value differs from a pattern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    /// As in `spec.ports[0].name`.
    pub path: String,
    pub expected: String,
    pub actual: String,
}

/// A step of a path into an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathStep {
    Key(String),
    AnyItem,
}

impl Pattern {
    /// Checks the operators in `value`.
    pub fn new(value: Value) -> Result<Self, String> {
        check(&value)?;
        Ok(Self { pattern: value })
    }

    /// A pattern for a number of things, under the key `name`. It must hold for some numbers, and not for all.
    pub fn of_count(name: &str, value: Value) -> Result<Self, String> {
        let pattern = Self::new(value)?;
        let counts = telling_counts(&pattern.pattern)
            .ok_or_else(|| format!("`{name}` takes a whole number, 0 or more, or a comparison with one"))?;
        match counts.iter().filter(|&&count| pattern.matches(&count.into())).count() {
            0 => Err(format!("no `{name}` is {pattern}")),
            all if all == counts.len() => Err(format!("any `{name}` is {pattern}, so this checks nothing")),
            _ => Ok(pattern),
        }
    }

    /// For a count: whether it may hold now, and no longer once there are more.
    pub fn limits_count(&self) -> bool {
        limits_count(&self.pattern)
    }

    pub fn as_value(&self) -> &Value {
        &self.pattern
    }

    /// `Value::Null` stands for "not set".
    pub fn matches(&self, live: &Value) -> bool {
        self.matches_as(Field::default(), live)
    }

    /// Compares values by what they mean in `field`, however they are spelt.
    pub fn matches_as(&self, field: Field, live: &Value) -> bool {
        self.matches_since(field, &Value::Null, live)
    }

    /// `before` is what `$changed` compares with.
    pub fn matches_since(&self, field: Field, before: &Value, live: &Value) -> bool {
        holds(&self.pattern, live, Place { field, before, ..Place::default() })
    }

    /// An operator that cannot be evaluated on `live`, and without which the match might not have its `result`.
    pub fn find_undecidable(&self, field: Field, before: &Value, live: &Value, result: bool) -> Option<Undecidable> {
        let is_partial_function = |part: &Value| {
            use Operator::*;
            matches!(Operator::of(part), Some(Bounds(_) | Length(_) | Yaml(_) | Changed(_))).then_some(true)
        };
        let place = Place { field, before, assumed_result: Some(!result), ..Place::default() };
        any_part(&self.pattern, &is_partial_function).then(|| find_undecidable(&self.pattern, live, place))?
    }

    /// Whether it is a `$not` of some value, and so says only what must not be there.
    pub fn is_exclusion(&self) -> bool {
        matches!(Operator::of(&self.pattern), Some(Operator::Not(inner)) if !inner.is_null())
    }

    /// Empty exactly when it matches.
    pub fn mismatches(&self, field: Field, live: &Value) -> Vec<Mismatch> {
        self.mismatches_since(field, &Value::Null, live)
    }

    pub fn mismatches_since(&self, field: Field, before: &Value, live: &Value) -> Vec<Mismatch> {
        differences(&self.pattern, live, Place { field, before, ..Place::default() }, "")
    }

    /// Whether some part of it is met by a value that is missing, or that has yet to grow or to change.
    pub fn is_negative(&self) -> bool {
        any_part(&self.pattern, &|part| match Operator::of(part) {
            Some(Operator::Not(inner)) => Some(!inner.is_null()),
            Some(Operator::Length(length)) => Some(limits_count(length)),
            Some(Operator::Bounds(bounds)) => Some(bounds.has_upper()),
            Some(Operator::Changed(has_changed)) => Some(*has_changed == false),
            _ => (part.is_null() || part.as_array().is_some_and(Vec::is_empty)).then_some(true),
        })
    }

    /// Whether it has a `$changed`.
    pub fn looks_back(&self) -> bool {
        any_part(&self.pattern, &|part| matches!(Operator::of(part), Some(Operator::Changed(_))).then_some(true))
    }

    /// The path of every leaf, looking through operators.
    pub fn paths(&self) -> Vec<Vec<PathStep>> {
        let mut paths = Vec::new();
        leaves(&self.pattern, &mut Vec::new(), &mut paths);
        paths
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pattern.fmt(f)
    }
}

/// Looks inside each part for which `test` has no answer.
fn any_part(pattern: &Value, test: &dyn Fn(&Value) -> Option<bool>) -> bool {
    test(pattern).unwrap_or_else(|| match pattern {
        Value::Array(items) => items.iter().any(|item| any_part(item, test)),
        Value::Object(map) => map.values().any(|value| any_part(value, test)),
        _ => false,
    })
}

fn limits_count(pattern: &Value) -> bool {
    let counts = telling_counts(pattern).unwrap_or_default().into_iter();
    !counts.map(|count| holds(pattern, &count.into(), Place::default())).is_sorted()
}

/// Where in an object a value is compared.
#[derive(Clone, Copy, Default)]
pub(super) struct Place<'a> {
    field: Field<'a>,
    /// What was here before the step.
    pub before: &'a Value,
    /// It is under `$exactly`.
    is_exact: bool,
    /// It is under `$literally`.
    is_literal: bool,
    /// The result to assume for an operator that cannot be evaluated. Unset, it gives its own.
    assumed_result: Option<bool>,
    /// It is in one of several list items, and the pattern has no string that says which is meant.
    is_ambiguous_item: bool,
}

impl Place<'_> {
    pub fn key(self, key: &str) -> Self {
        Self { field: self.field.key(key), before: &self.before[key], ..self }
    }

    /// An item's earlier self is the one with its name, wherever that stood.
    pub fn item(self, items: &[Value], index: usize) -> Self {
        let before = self.before.as_array().and_then(|earlier| {
            let declared = self.field.schema()["x-kubernetes-list-map-keys"].as_array();
            let is_name = |key: &&str| {
                items.iter().all(|item| item[key].is_string()) && items.iter().map(|item| &item[key]).all_unique()
            };
            let keys: Vec<&str> = match declared {
                Some(keys) => keys.iter().filter_map(Value::as_str).collect(),
                None => ["name", "type"].into_iter().filter(is_name).take(1).collect(),
            };
            let is_namesake = |other: &&Value| keys.iter().all(|key| other[key] == items[index][key]);
            if keys.is_empty() { earlier.get(index) } else { earlier.iter().find(is_namesake) }
        });
        Self { field: self.field.item(), before: before.unwrap_or_default(), is_ambiguous_item: false, ..self }
    }

    pub fn negate(self) -> Self {
        Self { assumed_result: self.assumed_result.map(|result| !result), ..self }
    }

    pub fn without_assumption(self) -> Self {
        Self { assumed_result: None, ..self }
    }

    pub fn exactly(self) -> Self {
        Self { is_exact: true, ..self }
    }

    pub fn literally(self) -> Self {
        Self { is_literal: true, ..self.without_schema() }
    }

    fn keeps_order(self) -> bool {
        self.is_exact || self.is_literal
    }

    pub fn without_schema(self) -> Self {
        Self { field: Field::default(), ..self }
    }

    /// The number or flag that a missing value stands for. A string that is left out stands for nothing here:
    /// `.*` would find it.
    pub fn zero(self, live: &Value) -> Option<Value> {
        self.field.left_out().filter(|zero| live.is_null() && !zero.is_string())
    }
}

/// The server drops a list or a map that is empty.
pub(super) fn length(live: &Value) -> Option<usize> {
    match live {
        Value::Null => Some(0),
        Value::Array(items) => Some(items.len()),
        Value::Object(map) => Some(map.values().filter(|value| !value.is_null()).count()),
        _ => None,
    }
}

/// Reads the text, and what it was before, and hands both on. `None` if it is no YAML.
pub(super) fn within_yaml<T>(live: &Value, place: Place, then: impl FnOnce(&Value, Place) -> T) -> Option<T> {
    let before = place.before.as_str().and_then(read_yaml).unwrap_or_default();
    Some(then(&read_yaml(live.as_str()?)?, Place { before: &before, ..place.without_schema() }))
}

fn operator_holds(operator: Operator, live: &Value, place: Place) -> bool {
    // Only some of a list's items need be numbers, or YAML.
    if let Some(result) = place.assumed_result.filter(|result| !(*result && place.is_ambiguous_item))
        && get_reason(operator, live, place).is_some()
    {
        return result;
    }
    let zero = place.zero(live);
    let value = zero.as_ref().unwrap_or(live);
    match operator {
        Operator::Exactly(inner) => holds(inner, live, place.exactly()),
        Operator::Literally(inner) => holds(inner, live, place.literally()),
        Operator::Not(inner) => !holds(inner, live, place.negate()),
        Operator::Contains(part) => {
            any_text(value, place.field, &|text, field| text.contains(part.text()) || field.is_same(part, &text.into()))
        }
        Operator::Regex(source) => {
            super::regex(source.text()).is_ok_and(|regex| any_text(value, place.field, &|text, _| regex.is_match(text)))
        }
        Operator::Length(_) if place.is_literal && live.is_null() => false,
        Operator::Length(wanted) => length(live).is_some_and(|length| holds(wanted, &length.into(), Place::default())),
        Operator::Yaml(inner) => within_yaml(live, place, |read, place| holds(inner, read, place)) == Some(true),
        Operator::Changed(wanted) => *wanted == (live != place.before && !place.field.is_same(live, place.before)),
        Operator::Bounds(bounds) => bounds.contain(value),
    }
}

pub(super) fn holds(pattern: &Value, live: &Value, place: Place) -> bool {
    if let Some(operator) = Operator::of(pattern) {
        return operator_holds(operator, live, place);
    }
    match (pattern, live) {
        (Value::Object(wanted), Value::Object(map)) => {
            wanted.iter().all(|(key, wanted)| entry_holds(wanted, live.get(key), place.key(key)))
                && (!place.is_exact || extra_keys(wanted, map).next().is_none())
        }
        (Value::Object(_) | Value::Array(_), Value::Null) if place.is_literal => false,
        // `{}` asks for a map to be there, as in `emptyDir: {}`. Below a map that is not set, nothing is set,
        // not even to zero: a running container has no `terminated.exitCode` of 0.
        (Value::Object(wanted), Value::Null) => {
            (place.is_exact || !wanted.is_empty())
                && wanted.iter().all(|(key, wanted)| entry_holds(wanted, None, place.key(key).without_schema()))
        }
        (Value::Array(wanted), Value::Null) => wanted.is_empty(),
        (Value::Null, _) => live.is_null(),
        (_, Value::Null) => place.field.left_out().is_some_and(|zero| holds(pattern, &zero, place)),
        (Value::Array(wanted), Value::Array(items)) if place.keeps_order() || wanted.is_empty() => {
            wanted.len() == items.len()
                && (0..items.len()).all(|index| holds(&wanted[index], &items[index], place.item(items, index)))
        }
        (Value::Array(wanted), Value::Array(items)) => {
            wanted.len() <= items.len() && assign(wanted, items, place).iter().flatten().count() == wanted.len()
        }
        (Value::Number(wanted), Value::Number(number)) if wanted.is_f64() || number.is_f64() => {
            wanted.as_f64() == number.as_f64()
        }
        _ => pattern == live || place.field.is_same(pattern, live),
    }
}

/// A literal `null` is one that the server has stored, and not a key that it has left out.
fn entry_holds(pattern: &Value, live: Option<&Value>, place: Place) -> bool {
    match (Operator::of(pattern), live) {
        (Some(Operator::Literally(inner)), _) => entry_holds(inner, live, place.literally()),
        (_, None) if place.is_literal && pattern.is_null() => false,
        _ => holds(pattern, live.unwrap_or_default(), place),
    }
}

/// A list is searched item by item: otherwise `args: {$not: {$contains: --debug}}` would always hold.
fn any_text(live: &Value, field: Field, test: &dyn Fn(&str, Field) -> bool) -> bool {
    match live {
        Value::String(text) => test(text, field),
        Value::Number(_) | Value::Bool(_) => test(&live.to_string(), field),
        Value::Array(items) => items.iter().any(|item| any_text(item, field.item(), test)),
        Value::Object(map) => map.iter().any(|(key, value)| any_text(value, field.key(key), test)),
        Value::Null => false,
    }
}

fn extra_keys<'a>(wanted: &Map<String, Value>, live: &'a Map<String, Value>) -> impl Iterator<Item = &'a String> {
    live.iter().filter(|(key, value)| !value.is_null() && !wanted.contains_key(*key)).map(|(key, _)| key)
}

/// For each live item, the wanted item that it serves, with as many served as can be.
/// Taking the first fit would let a loose pattern use up the only item that a strict one matches.
fn assign(wanted: &[Value], items: &[Value], list: Place) -> Vec<Option<usize>> {
    let places: Vec<Place> = (0..items.len()).map(|index| list.item(items, index)).collect();
    let fits: Vec<Vec<usize>> = wanted
        .iter()
        .map(|expected| {
            let has_identifier = expected
                .as_object()
                .into_iter()
                .flatten()
                .any(|(key, value)| !key.starts_with('$') && value.is_string());
            let is_ambiguous_item = items.len() > 1 && !has_identifier;
            let is_match =
                |&index: &usize| holds(expected, &items[index], Place { is_ambiguous_item, ..places[index] });
            (0..items.len()).filter(is_match).collect()
        })
        .collect();
    let mut serves = vec![None; items.len()];
    let mut served_by: Vec<Option<usize>> = vec![None; wanted.len()];
    for first in 0..wanted.len() {
        // A breadth-first search for a free item, through items whose holders could move.
        let mut reached_from = vec![None; items.len()];
        let mut queue = std::collections::VecDeque::from([first]);
        let mut free = None;
        while let Some(asking) = queue.pop_front().filter(|_| free.is_none()) {
            for &item in &fits[asking] {
                if reached_from[item].is_none() {
                    reached_from[item] = Some(asking);
                    match serves[item] {
                        Some(holder) => queue.push_back(holder),
                        None => free = free.or(Some(item)),
                    }
                }
            }
        }
        while let Some((item, asking)) = free.and_then(|item| Some((item, reached_from[item]?))) {
            serves[item] = Some(asking);
            free = served_by[asking].replace(item);
        }
    }
    serves
}

fn differences(pattern: &Value, live: &Value, place: Place, path: &str) -> Vec<Mismatch> {
    if holds(pattern, live, place) {
        return Vec::new();
    }
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let inner: Vec<Mismatch> = match (Operator::of(pattern), pattern, live) {
        (Some(Operator::Exactly(inner)), ..) => differences(inner, live, place.exactly(), path),
        (Some(Operator::Literally(inner)), ..) => return differences(inner, live, place.literally(), path),
        (Some(Operator::Yaml(inner)), ..) => {
            within_yaml(live, place, |read, place| differences(inner, read, place, &below("$yaml"))).unwrap_or_default()
        }
        (None, Value::Object(wanted), Value::Object(_) | Value::Null) => {
            let place = if live.is_null() { place.without_schema() } else { place };
            let extra = live.as_object().filter(|_| place.is_exact).into_iter();
            let extra = extra.flat_map(|map| extra_keys(wanted, map)).map(|key| (key, &Value::Null));
            wanted
                .iter()
                .chain(extra)
                .filter(|(key, wanted)| !entry_holds(wanted, live.get(key), place.key(key)))
                .flat_map(|(key, wanted)| {
                    let found = differences(wanted, &live[key], place.key(key), &below(key));
                    let left_out = || Mismatch { path: below(key), expected: "null".into(), actual: "left out".into() };
                    if found.is_empty() { vec![left_out()] } else { found }
                })
                .collect()
        }
        (None, Value::Array(wanted), Value::Array(items)) if !place.keeps_order() => {
            unserved(wanted, items, place, path)
        }
        (None, Value::Array(wanted), Value::Array(items)) if wanted.len() == items.len() => (0..items.len())
            .flat_map(|index| {
                differences(&wanted[index], &items[index], place.item(items, index), &format!("{path}[{index}]"))
            })
            .collect(),
        _ => Vec::new(),
    };
    if !inner.is_empty() {
        return inner;
    }
    let actual = place.zero(live).map_or_else(|| shown(live), |zero| format!("{zero} (not set)"));
    let actual = match (Operator::of(pattern), length(live)) {
        (Some(Operator::Length(_)), Some(length)) => format!("{actual} (of length {length})"),
        (Some(Operator::Changed(_)), _) => format!("{actual} (and was {})", shown(place.before)),
        (Some(Operator::Yaml(_)), _) if live.is_string() => format!("{actual} (which is no YAML)"),
        _ => actual,
    };
    vec![Mismatch { path: path.to_owned(), expected: shown(pattern), actual }]
}

/// For each wanted item that no live item serves: how the nearest differs, or the whole list where none is near.
fn unserved(wanted: &[Value], items: &[Value], list: Place, path: &str) -> Vec<Mismatch> {
    let serves = assign(wanted, items, list);
    let explain = |wanted: &Value| {
        let shared_keys = |index: usize| {
            let (keys, place) = (wanted.as_object().into_iter().flatten(), list.item(items, index));
            keys.filter(|(key, wanted)| holds(wanted, &items[index][key], place.key(key))).count()
        };
        let free = (0..items.len()).rev().filter(|&index| serves[index].is_none());
        match free.max_by_key(|&index| shared_keys(index)) {
            Some(index) if wanted.is_object() && (items.len() == 1 || shared_keys(index) > 0) => {
                differences(wanted, &items[index], list.item(items, index), &format!("{path}[{index}]"))
            }
            _ => {
                let taken = (0..items.len()).any(|index| holds(wanted, &items[index], list.item(items, index)));
                let expected = format!("{} item {}", if taken { "another" } else { "an" }, shown(wanted));
                vec![Mismatch { path: path.to_owned(), expected, actual: shown(&items.into()) }]
            }
        }
    };
    (0..wanted.len())
        .filter(|&index| !serves.contains(&Some(index)))
        .flat_map(|index| explain(&wanted[index]))
        .collect()
}

fn shown(value: &Value) -> String {
    if value.is_null() { "not set".to_owned() } else { shortened(&value.to_string()) }
}

fn leaves(pattern: &Value, path: &mut Vec<PathStep>, paths: &mut Vec<Vec<PathStep>>) {
    let children: Vec<(PathStep, &Value)> = match (Operator::of(pattern), pattern) {
        (Some(Operator::Exactly(inner) | Operator::Literally(inner) | Operator::Not(inner)), _) => {
            return leaves(inner, path, paths);
        }
        (None, Value::Object(map)) => map.iter().map(|(key, value)| (PathStep::Key(key.clone()), value)).collect(),
        (None, Value::Array(items)) => items.iter().map(|item| (PathStep::AnyItem, item)).collect(),
        _ => Vec::new(),
    };
    if children.is_empty() {
        paths.push(path.clone());
    }
    for (step, child) in children {
        path.push(step);
        leaves(child, path, paths);
        path.pop();
    }
}
