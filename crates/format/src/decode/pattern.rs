//! Decodes messages, patterns and partial objects, giving each value the type that the live one will have.

use kubetrial_model::{COMPARISONS, COUNT, Check, OPERATORS, Pattern, Text, regex};
use serde_json::{Value, json};

use super::Result;
use crate::yaml::{Kind, Node, Scalar};

pub(super) fn is_operator(node: &Node) -> bool {
    node.entries().iter().any(|entry| entry.name().starts_with('$'))
}

fn operator(node: &Node) -> Option<(&str, &Node)> {
    match node.entries() {
        [only] if OPERATORS.contains(&only.name()) => Some((only.name(), &only.value)),
        _ => None,
    }
}

fn is_comparison(node: &Node) -> bool {
    is_operator(node) && node.entries().iter().all(|entry| COMPARISONS.contains(&entry.name()))
}

fn pattern(node: &Node, value: Value) -> Result<Pattern> {
    Pattern::new(value).map_err(|message| node.error(message))
}

/// For a place that has nothing earlier to compare with.
fn timeless(node: &Node, pattern: Pattern) -> Result<Pattern> {
    if pattern.looks_back() { Err(node.error("`$changed` works only in `objects` and `absent`")) } else { Ok(pattern) }
}

pub(super) fn message(node: &Node) -> Result<Text> {
    let part = |node: &Node| match node.text()? {
        text if text.trim().is_empty() => Err(node.error("this text is empty, and so would be found in any message")),
        text => Ok(text),
    };
    match operator(node) {
        Some(("$not", inner)) => Ok(Text::Not(Box::new(message(inner)?))),
        Some(("$exactly", whole)) => whole.text().map(Text::Exactly),
        Some(("$contains", inner)) => part(inner).map(Text::Contains),
        Some(("$regex", source)) => {
            let regex = regex(&part(source)?).map_err(|message| source.error(message))?;
            if ["", "\u{1}", "a 0\n\u{1}"].iter().all(|probe| regex.is_match(probe)) {
                return Err(source.error("this `$regex` matches any message, even an empty one"));
            }
            Ok(Text::Regex(regex.as_str().to_owned()))
        }
        Some(("$yaml", _)) => timeless(node, pattern(node, partial_value(node, Within::Other)?)?).map(Text::Yaml),
        _ if is_operator(node) => Err(unfit(node, "a string")),
        _ => part(node).map(Text::Contains),
    }
}

/// The error for an operator that is wrong in itself, or else has no meaning for `what`.
fn unfit(node: &Node, what: &str) -> crate::LoadError {
    let name = node.entries().first().map_or("", |entry| entry.name());
    let checked = pattern(node, node.to_json()).and_then(|pattern| timeless(node, pattern));
    checked.err().unwrap_or_else(|| node.error(format!("`{name}` does not apply to {what}")))
}

pub(super) fn name_pattern(node: &Node) -> Result<Pattern> {
    text_pattern(node, &|name| Ok(name.name()?.into()))
}

/// A pattern for one string, which `leaf` spells as the live one is.
pub(super) fn text_pattern(node: &Node, leaf: &dyn Fn(&Node) -> Result<Value>) -> Result<Pattern> {
    scalar_pattern(node, &|node| if is_operator(node) { Err(unfit(node, "a string")) } else { leaf(node) })
}

/// A pattern for a whole number.
pub(super) fn number_pattern(node: &Node) -> Result<Pattern> {
    let bound = |entry: &crate::yaml::Entry| Ok((entry.name().to_owned(), Value::from(entry.value.count()?)));
    scalar_pattern(node, &|node| match is_operator(node) {
        true if is_comparison(node) => node.entries().iter().map(bound).collect(),
        true => Err(unfit(node, "a number")),
        false => Ok(node.count()?.into()),
    })
}

fn scalar_pattern(node: &Node, leaf: &dyn Fn(&Node) -> Result<Value>) -> Result<Pattern> {
    let value = match operator(node) {
        Some((name @ ("$not" | "$exactly"), inner)) => json!({ name: scalar_pattern(inner, leaf)?.as_value() }),
        Some((name @ ("$contains" | "$regex"), text)) => json!({ name: text.text()? }),
        None if node.is_null() => Value::Null,
        _ => leaf(node)?,
    };
    pattern(node, value)
}

pub(super) fn count_pattern(name: &str, node: &Node) -> Result<Pattern> {
    Pattern::of_count(name, number_pattern(node)?.as_value().clone()).map_err(|message| node.error(message))
}

/// An item of `objects`.
pub(super) fn object(node: &Node) -> Result<Check> {
    let Some(count) = node.entry(COUNT) else { return partial_object(node).map(Check::Object) };
    Ok(Check::Count { partial: partial_object(&node.without(&[COUNT]))?, count: count_pattern(COUNT, &count.value)? })
}

pub(super) fn partial_object(node: &Node) -> Result<Pattern> {
    if node.get("kind").is_none_or(|kind| kind.name().is_err()) {
        return Err(node.error("a partial object is a map with a `kind`, such as {kind: Pod}, or {file: PATH}"));
    }
    pattern(node, partial_value(node, Within::Other)?)
}

pub(super) fn condition_status(node: &Node) -> Result<Value> {
    const STATUSES: [&str; 3] = ["True", "False", "Unknown"];
    Ok(match node.as_flag() {
        Some(flag) => STATUSES[usize::from(!flag)].into(),
        // Some operators have statuses of their own.
        None => node.word(STATUSES, STATUSES).map(Value::from).or_else(|_| node.name().map(Value::from))?,
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Conditions,
    ConditionStatus,
    /// Under `$yaml`, where keys are as they were typed.
    Text,
    Other,
}

/// `status: True` in a list of conditions is `"True"` here too; as a boolean it would always be absent.
fn partial_value(node: &Node, within: Within) -> Result<Value> {
    let value = match (operator(node), &node.kind) {
        // Of a scalar, `$exactly` says no more than the scalar; and a name or namespace is looked up only if it is one.
        (Some(("$exactly", inner)), _) if inner.scalar().is_some() => return partial_value(inner, within),
        (Some((name @ ("$not" | "$exactly" | "$literally"), inner)), _) => {
            json!({ name: partial_value(inner, within)? })
        }
        (Some((name @ ("$contains" | "$regex"), text)), _) => json!({ name: text.text()? }),
        (Some((name @ "$yaml", inner)), _) => json!({ name: partial_value(inner, Within::Text)? }),
        (Some((name @ "$length", length)), _) => json!({ name: count_pattern(name, length)?.as_value() }),
        (Some((name @ "$changed", flag)), _) => json!({ name: flag.flag()? }),
        (_, Kind::Scalar { value: Scalar::Bool(_), .. }) if within == Within::ConditionStatus => {
            condition_status(node)?
        }
        (_, Kind::Scalar { .. }) => node.to_json(),
        (_, Kind::List(items)) => items.each().map(|item| partial_value(&item, within)).collect::<Result<_>>()?,
        (_, Kind::Map(entries)) => {
            let entries = entries.iter().map(|entry| {
                let (key, within) = match entry.name() {
                    name if within == Within::Text => (name.into(), within),
                    "conditions" => (entry.json_key(), Within::Conditions),
                    "status" if within == Within::Conditions => (entry.json_key(), Within::ConditionStatus),
                    _ => (entry.json_key(), Within::Other),
                };
                Ok((key.into_owned(), partial_value(&entry.value, within)?))
            });
            Value::Object(entries.collect::<Result<_>>()?)
        }
    };
    // Checked here, an operator's error has its own line.
    if is_operator(node) { Ok(pattern(node, value)?.as_value().clone()) } else { Ok(value) }
}
