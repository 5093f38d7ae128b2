//! The `$` operators of a pattern, and the uses of them that are refused because they could never fail or never hold.

use std::cmp::Ordering;

use serde_json::{Map, Value};

use super::spelling::amount;
use crate::{Pattern, did_you_mean};

pub const OPERATORS: [&str; 12] = [
    "$exactly",
    "$literally",
    "$contains",
    "$regex",
    "$not",
    "$length",
    "$yaml",
    "$changed",
    "$gt",
    "$gte",
    "$lt",
    "$lte",
];
/// These may share a map, to give a range.
pub const COMPARISONS: [&str; 4] = ["$gt", "$gte", "$lt", "$lte"];
/// A key of an item of `objects`, and no part of its pattern.
pub const COUNT: &str = "$count";

#[derive(Clone, Copy)]
pub enum Operator<'a> {
    Exactly(&'a Value),
    Literally(&'a Value),
    Not(&'a Value),
    Contains(&'a Value),
    Regex(&'a Value),
    Length(&'a Value),
    Yaml(&'a Value),
    Changed(&'a Value),
    Bounds(Bounds<'a>),
}

impl<'a> Operator<'a> {
    pub fn of(pattern: &'a Value) -> Option<Self> {
        let map = pattern.as_object()?;
        let (name, operand) = map.iter().next()?;
        if map.keys().all(|key| COMPARISONS.contains(&key.as_str())) {
            return Some(Self::Bounds(Bounds(map)));
        }
        let operator = match name.as_str() {
            "$exactly" => Self::Exactly,
            "$literally" => Self::Literally,
            "$not" => Self::Not,
            "$contains" => Self::Contains,
            "$regex" => Self::Regex,
            "$length" => Self::Length,
            "$yaml" => Self::Yaml,
            "$changed" => Self::Changed,
            _ => return None,
        };
        (map.len() == 1).then(|| operator(operand))
    }
}

/// One or more comparisons.
#[derive(Clone, Copy)]
pub struct Bounds<'a>(&'a Map<String, Value>);

impl Bounds<'_> {
    /// What is no number or quantity is within no bounds.
    pub(super) fn contain(self, live: &Value) -> bool {
        amount(live).is_some_and(|live| self.contain_amount(live))
    }

    fn contain_amount(self, live: i128) -> bool {
        self.0.iter().all(|(name, bound)| match amount(bound).map(|bound| live.cmp(&bound)) {
            Some(Ordering::Greater) => name.starts_with("$gt"),
            Some(Ordering::Less) => name.starts_with("$lt"),
            Some(Ordering::Equal) => name.ends_with('e'),
            None => false,
        })
    }

    pub(super) fn has_upper(self) -> bool {
        self.0.keys().any(|name| name.starts_with("$lt"))
    }

    fn check(self) -> Result<(), String> {
        let mut edges = Vec::new();
        for (name, bound) in self.0 {
            let edge = amount(bound).ok_or(format!("`{name}` takes a number, or a quantity such as 500m or 16Gi"))?;
            edges.extend([edge.saturating_sub(1), edge, edge.saturating_add(1)]);
        }
        let is_possible = edges.into_iter().any(|edge| self.contain_amount(edge));
        if is_possible { Ok(()) } else { Err("no number is within these bounds".to_owned()) }
    }
}

pub(super) fn check(pattern: &Value) -> Result<(), String> {
    let text = |name: &str, operand: &Value| match operand.as_str() {
        None => Err(format!("`{name}` takes a string")),
        Some("") => Err(format!("an empty `{name}` matches any text; `{{$not: null}}` says that a value is set")),
        Some(_) => Ok(()),
    };
    match (Operator::of(pattern), pattern) {
        (Some(Operator::Exactly(inner) | Operator::Literally(inner) | Operator::Not(inner)), _) => check(inner),
        (Some(Operator::Contains(part)), _) => text("$contains", part),
        (Some(Operator::Regex(source)), _) => {
            text("$regex", source).and_then(|()| super::regex(source.as_str().unwrap_or_default()).map(drop))
        }
        (Some(Operator::Length(length)), _) => Pattern::of_count("$length", length.clone()).map(drop),
        (Some(Operator::Yaml(Value::Null)), _) => Err("`$yaml` is empty: fill it in, or remove it".to_owned()),
        (Some(Operator::Yaml(inner)), _) => check(inner),
        (Some(Operator::Changed(Value::Bool(_))), _) => Ok(()),
        (Some(Operator::Changed(_)), _) => Err("`$changed` takes true or false".to_owned()),
        (Some(Operator::Bounds(bounds)), _) => bounds.check(),
        (None, Value::Object(map)) => check_keys(map).and_then(|()| map.values().try_for_each(check)),
        (None, Value::Array(items)) => items.iter().try_for_each(check),
        (None, _) => Ok(()),
    }
}

fn check_keys(map: &Map<String, Value>) -> Result<(), String> {
    /// JSON Schema's own keys, which occur in CRDs.
    const DATA_KEYS: [&str; 4] = ["$ref", "$schema", "$id", "$defs"];
    let strays = || map.keys().map(String::as_str).filter(|key| key.starts_with('$') && !DATA_KEYS.contains(key));
    Err(match strays().find(|key| !OPERATORS.contains(key)).or(strays().next()) {
        None => return Ok(()),
        Some(COUNT) => "`$count` stands beside the `kind` of an item of `objects`; a list has a `$length`".to_owned(),
        Some(key) if OPERATORS.contains(&key) => format!("`{key}` must be the only key of its map"),
        Some(key) => format!(
            "unknown operator `{key}`{}\nThe operators are: {}",
            did_you_mean(key, OPERATORS.into_iter().chain([COUNT])),
            OPERATORS.join(", ")
        ),
    })
}

/// Counts in rising order, with one on each side of every number that `pattern` names.
pub(super) fn telling_counts(pattern: &Value) -> Option<Vec<u64>> {
    let mut counts = match (Operator::of(pattern), pattern) {
        (Some(Operator::Exactly(inner) | Operator::Not(inner)), _) => return telling_counts(inner),
        (Some(Operator::Bounds(Bounds(bounds))), _) => bounds.values().map(Value::as_u64).collect::<Option<_>>()?,
        (None, count) => vec![count.as_u64()?],
        (Some(_), _) => return None,
    };
    counts =
        counts.into_iter().flat_map(|count| [0, count.saturating_sub(1), count, count.saturating_add(1)]).collect();
    counts.sort_unstable();
    Some(counts)
}

/// The value of a text of YAML or JSON, with words and numbers read as in a pattern. Several documents are a list.
pub(super) fn read_yaml(text: &str) -> Option<Value> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
    };
    let mut documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options).ok()?;
    Some(if documents.len() > 1 { documents.into() } else { documents.pop().unwrap_or_default() })
}
