//! Objects that the old CRD is likely to admit, and that one change is likely to break.

use std::iter::empty;
use std::rc::Rc;

use itertools::Itertools;
use kubetrial_model::Json;
use kubetrial_variants::{Node, Path, Segment, Type};
use serde_json::{Value, json};

use super::changes::{BOUNDS, Change, Kind, is_tighter};
use crate::cel::{Side, Spot};
use crate::draft::{Draft, Drafts, in_turn, lazily};
use crate::pool::{self, Clues};
use crate::version::{Rule, Version};

/// The values that are tried at one place.
const VALUES: usize = 12;

/// The old schema, which now names the fields that it kept without a name and that the new one describes.
pub fn widened(old: Node, new: Node) -> Value {
    let mut wide = old.json.clone();
    for child in new.properties().filter(|_| old.json != new.json) {
        wide["properties"][child.name] = match old.property(child.name) {
            Some(before) => widened(before, child),
            None if old.is_open() && old.element().is_none() => json!({"x-kubernetes-preserve-unknown-fields": true}),
            None => continue,
        };
    }
    if let Some((before, now)) = old.element().zip(new.element()) {
        wide[element_keyword(old)] = widened(before, now);
    }
    wide
}

fn element_keyword(node: Node) -> &'static str {
    if node.ty() == Type::Array { "items" } else { "additionalProperties" }
}

/// The old schema with what the new one demands besides. The server runs no rule on an object that lacks a required
/// field, so one change would otherwise hide the others.
pub fn common(old: Node, new: Node) -> Value {
    let mut both = old.json.clone();
    if old.json == new.json || old.ty() != new.ty() {
        return both;
    }
    for (keyword, ..) in BOUNDS.into_iter().filter(|bound| is_tighter(old, new, *bound)) {
        both[keyword] = new.json[keyword].clone();
    }
    let kept: Vec<_> = new.choices().iter().filter(|choice| old.admits(choice)).cloned().collect();
    if !kept.is_empty() {
        both["enum"] = kept.into();
    }
    for keyword in ["pattern", "format"].into_iter().filter(|it| old.json.get(it).is_none()) {
        new.json.get(keyword).into_iter().for_each(|value| both[keyword] = value.clone());
    }
    both["x-kubernetes-validations"] = old.rules().iter().chain(new.rules()).unique().cloned().collect();
    let known = new.required().filter(|name| new.requires(name) && old.property(name).is_some());
    both["required"] = old.required().chain(known).unique().collect();
    for child in new.properties() {
        let mut merged = match (old.property(child.name), child.default()) {
            (Some(before), _) => common(before, child),
            // The new rules see it, but no old object can choose it.
            (None, Some(default)) if !old.is_open() && old.element().is_none() => {
                json!({"default": default, "enum": [default]})
            }
            (None, _) => continue,
        };
        if let Some(keywords) = merged.as_object_mut().filter(|_| new.requires(child.name)) {
            keywords.shift_remove("default");
        }
        both["properties"][child.name] = merged;
    }
    if let Some((before, now)) = old.element().zip(new.element()) {
        both[element_keyword(old)] = common(before, now);
    }
    both
}

/// `start` may be of the old version or of the common one.
pub fn breaking<'a>(start: Draft<'a>, change: &'a Change, old: &'a Version, new: &'a Version) -> Drafts<'a> {
    let holder = || change.field.parent().unwrap_or_default();
    match &change.kind {
        Kind::Unserved => start.mended(),
        Kind::Behaviour | Kind::Unexplained => Box::new(empty()),
        Kind::Rule(entry) => {
            let rule = Rule { entry, at: change.field.clone() };
            in_turn([start.clone().tripping(rule.clone()), start.crashing(rule)])
        }
        Kind::Required | Kind::Default => at(start, holder(), old, |draft, holder| {
            let place = holder.key(change.field.name());
            let mut draft = draft.setting(&spot(&place), None).unwrap_or(draft).holding(holder);
            draft.left_out = Some(place.clone());
            let default = place.get(&draft.objects.new).cloned();
            draft.promising(move |objects| place.get(&objects.new) == default.as_ref()).mended()
        }),
        Kind::Pruned => at(start, holder(), old, |draft, holder| {
            let key = if let Some(Segment::Key(key)) = change.field.0.last() { key } else { "unknown" };
            let place = holder.key(key);
            // A field that only has its default would not be sent.
            let values: Vec<_> = match draft.node(&place) {
                Some(node) => pool::values(node, node.default(), Rc::default()).take(3).collect(),
                None => vec![json!("a")],
            };
            with_each(draft, place, values, |_, _| true)
        }),
        Kind::NotNullable => at(start, change.field.clone(), old, |draft, place| {
            with_each(draft, place, vec![Value::Null], |value, _| value.is_null())
        }),
        Kind::Format => at(start, change.field.clone(), old, |draft, place| {
            // A value that only its format can be against.
            let fits = |value: &Value| new.schema.node(&place).is_some_and(|node| admits_but_for_format(node, value));
            let extremes = Clues { values: vec![json!(1_i64 << 31), json!(1e39), json!("not so")], ..Clues::default() };
            let values = values_at(&draft, &place, extremes).filter(fits).take(VALUES).collect();
            with_each(draft, place, values, |value, chosen| value == chosen)
        }),
        Kind::Narrowed(keywords) => at(start, change.field.clone(), old, move |draft, place| {
            let is_outside = |value: &Value| !Node::new(keywords, "").admits_itself(value);
            let bounds = keywords.as_object().into_iter().flatten().map(|(_, it)| it).filter(|it| it.is_number());
            let patterns = keywords["pattern"].as_str().map(String::from).into_iter().collect();
            let values = values_at(&draft, &place, Clues { values: bounds.cloned().collect(), patterns });
            let values = repetitions(&draft, &place, keywords).into_iter().chain(values).filter(is_outside);
            with_each(draft, place.clone(), values.take(VALUES).collect(), move |value, _| is_outside(value))
        }),
    }
}

pub fn admits_but_for_format(node: Node, value: &Value) -> bool {
    let mut schema = node.json.clone();
    schema["format"].take();
    Node::new(&schema, node.name).admits_itself(value)
}

fn spot(place: &Path) -> Spot {
    Spot { side: Side::New, path: place.clone() }
}

/// Brings a valid draft to each of a few places of a field, and goes on there under the old schema alone.
fn at<'a>(
    start: Draft<'a>,
    field: Path,
    old: &'a Version,
    then: impl Fn(Draft<'a>, Path) -> Drafts<'a> + 'a,
) -> Drafts<'a> {
    lazily(move || {
        let ways = start.reaching(&field).into_iter().filter_map(|(draft, place)| {
            let valid = draft.holding(place.clone()).mended().next()?;
            let mut draft = Draft::new(old, &valid.attempt().sent);
            draft.sample = valid.sample;
            Some(then(draft, place))
        });
        in_turn(ways.collect_vec())
    })
}

/// The present value, and then others.
fn values_at<'a>(draft: &Draft<'a>, place: &Path, clues: Clues) -> impl Iterator<Item = Value> + use<'a> {
    let present = place.get(&draft.objects.new).cloned();
    let others = draft.node(place).map(|node| pool::values(node, present.as_ref(), clues.into()));
    present.into_iter().chain(others.into_iter().flatten())
}

/// Lists whose first item comes twice: as it is, and with other values in the keys that the new list lacks.
fn repetitions(draft: &Draft, place: &Path, keywords: &Value) -> Vec<Value> {
    let list = draft.node(place).filter(|node| node.ty() == Type::Array).zip(place.get(&draft.objects.new));
    let Some((node, present)) = list.filter(|_| keywords.get("x-kubernetes-list-type").is_some()) else {
        return Vec::new();
    };
    let mut items = node.grown(present, 1).items().to_vec();
    let Some((first, element)) = items.first_mut().zip(node.element()) else { return Vec::new() };
    let keys = Node::new(keywords, "").list_keys().collect_vec();
    for key in keys.iter().filter_map(|key| element.property(key)) {
        if let Some(fields) = first.as_object_mut() {
            fields.entry(key.name).or_insert_with(|| key.usual(0));
        }
    }
    let mut other = node.grown(&json!([first]), 2)[1].clone();
    keys.iter().filter_map(|key| Some((key, first.get(key)?))).for_each(|(key, value)| other[key] = value.clone());
    let twins = [first.clone(), other];
    twins.into_iter().map(|twin| items.iter().cloned().chain([twin]).collect()).filter(|it| node.admits(it)).collect()
}

/// With each value at this place. A mend may change it only to one for which `stays(value, chosen)` holds.
fn with_each<'a>(
    draft: Draft<'a>,
    place: Path,
    values: Vec<Value>,
    stays: impl Fn(&Value, &Value) -> bool + Copy + 'a,
) -> Drafts<'a> {
    Box::new(values.into_iter().flat_map(move |value| {
        let is_there = place.get(&draft.objects.new) == Some(&value);
        let changed = if is_there { Some(draft.clone()) } else { draft.setting(&spot(&place), Some(value.clone())) };
        let place = place.clone();
        let kept = changed.map(|it| it.promising(move |now| place.get(&now.new).is_some_and(|it| stays(it, &value))));
        kept.and_then(|draft| draft.mended().next())
    }))
}
