//! Every single change to a sample, ranked. A run ends with its budget, so the order decides what it finds.

use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use kubetrial_model::Json;
use serde_json::{Value, json};

use crate::schema::ENVELOPE;
use crate::values::MOST_ITEMS;
use crate::{Edit, Hints, Node, Path, Role, Schema, Segment, Type, embedded};

pub struct Single {
    pub edit: Edit,
    pub why: String,
    /// It turns a feature on or picks a mode, so the fields beside it may matter only together with it.
    pub is_switch: bool,
}

/// Ranks: the lower, the sooner. A field's later values, and each ancestor that must be made, add to them.
const SET: usize = 0;
const REMOVED: usize = 0;
const CHOICE: usize = 0;
const EMPTY: usize = 1;
const EDGE: usize = 1;
const COLLISION: usize = 1;
const SEVERAL: usize = 2;
const FULL: usize = 3;
/// Operators seldom read a free string, or what is inside an embedded type.
const PASSED_ON: usize = 2;

/// Of a sample's list, so many items are varied.
const ITEMS_VARIED: usize = 2;

pub fn ranked(schema: &Schema, sample: &Value, hints: &Hints, seed: u64) -> Vec<Single> {
    let mut walk = Walk { hints, found: Vec::new() };
    let root = Place { path: Path::default(), node: schema.root(), value: Some(sample), made: Arc::default(), cost: 0 };
    walk.metadata(&root);
    walk.below(&root);

    let mut random = Rng::with_seed(seed);
    random.shuffle(&mut walk.found);
    walk.found.sort_by_key(|(rank, _)| *rank);
    // A large CRD repeats a block for each component. Other changes come before the same one in yet another block.
    let mut repeats: HashMap<_, usize> = HashMap::new();
    for (rank, single) in walk.found.iter_mut().filter(|(_, single)| !single.is_switch) {
        let count = repeats.entry((single.edit.path.name().to_owned(), single.edit.value.clone())).or_default();
        *count += 1;
        *rank += count.ilog2() as usize / 2;
    }
    walk.found.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, single)| single).collect()
}

struct Walk<'a> {
    hints: &'a Hints,
    found: Vec<(usize, Single)>,
}

#[derive(Clone)]
struct Place<'a> {
    path: Path,
    node: Node<'a>,
    /// What is here once the ancestors are made.
    value: Option<&'a Value>,
    /// The ancestors from the first missing one on.
    made: Arc<[Value]>,
    cost: usize,
}

impl Walk<'_> {
    fn metadata(&mut self, root: &Place) {
        let open = json!({"type": "string"});
        let declared = root.node.property("metadata").and_then(|metadata| metadata.property("name"));
        let place = |path, node| Place { path, node, value: None, made: Arc::default(), cost: 0 };
        let metadata = Path::default().key("metadata");
        let name = place(metadata.key("name"), declared.unwrap_or(Node::new(&open, "name")));
        let longest = name.node.size().1.unwrap_or(253).min(253);
        for (rank, text) in
            ["a".repeat(63.min(longest)), "a.b".into(), "a".repeat(longest), "1a".into()].iter().enumerate()
        {
            self.set(&name, EDGE + rank / 2, text.as_str().into());
        }
        for (map, role) in [("labels", Role::Label), ("annotations", Role::Annotation)] {
            for (rank, key) in ["a"].into_iter().chain(self.hints.named(role)).enumerate() {
                self.set(&place(metadata.key(map).key(key), Node::new(&open, "")), SEVERAL + rank / 2, json!("a"));
            }
        }
    }

    fn visit(&mut self, place: &Place, is_optional: bool) {
        if self.is_left_alone(&place.path) {
            return;
        }
        let node = place.node;
        if is_optional && place.value.is_some() && place.value != node.default() && place.made.is_empty() {
            self.add(place, REMOVED, Edit::remove(place.path.clone()), "is removed");
        }
        match node.ty() {
            _ if !node.choices().is_empty() => self.choices(place),
            Type::Boolean => self.choices(place),
            Type::Object => self.object(place),
            Type::Array => self.list(place),
            Type::Any => self.set(place, SET, node.usual(0)),
            _ => self.scalar(place),
        }
    }

    fn choices(&mut self, place: &Place) {
        for (number, choice) in place.node.ordinary_scalars().enumerate() {
            self.set(place, CHOICE + number / 4, choice);
        }
    }

    fn scalar(&mut self, place: &Place) {
        let node = place.node;
        let is_text = node.ty() == Type::String;
        let delay = if is_text && !node.is_about(&["name"]) { PASSED_ON } else { 0 };
        let current = place.value.or(node.default());
        if let Some(other) = node.ordinary_scalars().find(|value| Some(value) != current) {
            self.set(place, SET + usize::from(is_text), other);
        }
        for (number, edge) in node.edge_scalars().into_iter().enumerate() {
            self.set(place, EDGE + delay + number / if is_text { 1 } else { 3 }, edge);
        }
        for (number, name) in self.names_for(&place.path, node).into_iter().enumerate() {
            self.set(place, COLLISION + number / 4, name);
        }
    }

    /// The operator's own names that this string or number could repeat.
    fn names_for(&self, path: &Path, node: Node) -> Vec<Value> {
        if node.ty() == Type::String {
            return Role::at(path, false)
                .into_iter()
                .flat_map(|role| self.hints.named(role))
                .map(Value::from)
                .collect();
        }
        let ports = self.hints.named(Role::PortNumber).filter(|_| node.is_about(&["port"]));
        ports.filter_map(|port| port.parse::<i64>().ok()).map(Value::from).collect()
    }

    fn object(&mut self, place: &Place) {
        let node = place.node;
        let is_item = matches!(place.path.0.last(), Some(Segment::Index(_)));
        // An item that had to be made is its list's business.
        if !is_item || (place.value.is_some() && place.made.is_empty()) {
            self.set(place, if place.value.is_some() { EMPTY } else { SET }, node.least());
        }
        for (number, example) in embedded::examples(node).enumerate().filter(|_| !is_item) {
            self.set(place, SET + number, example);
        }
        if node.element().is_some() {
            self.map(place);
        } else if !embedded::is_embedded(node) {
            self.set(place, if place.value.is_some() { FULL } else { SEVERAL }, node.full(place.value));
        }
        self.below(place);
    }

    fn map(&mut self, place: &Place) {
        let node = place.node;
        let present = place.value.filter(|value| value.is_object()).cloned().unwrap_or(json!({}));
        self.sizes(place, &present, present.as_object().map_or(0, |map| map.len()));
        let Some(element) = node.element() else { return };
        let role = Role::at(&place.path.key(""), true);
        let own = role.into_iter().flat_map(|role| self.hints.named(role)).enumerate();
        let keys = own.map(|(number, key)| (COLLISION + number / 4, key)).chain([(FULL, "a.example/b")]);
        for (rank, key) in keys.collect_vec() {
            let mut map = present.clone();
            map[key] = element.usual(0);
            self.set_as(place, rank, map, &format!("has the key {key}"));
        }
    }

    fn list(&mut self, place: &Place) {
        let node = place.node;
        let present = place.value.map_or(&[][..], Json::items);
        if present.is_empty() || !place.made.is_empty() {
            self.set(place, SEVERAL, json!([]));
        } else {
            // Code that was written with the sample in mind takes the first item, however deep the list is.
            self.set(&Place { cost: 0, ..place.clone() }, REMOVED, json!([]));
        }
        self.sizes(place, &present.into(), present.len());
        let Some(element) = node.element() else { return };
        let with = |item: Value| present.iter().cloned().chain([item]).collect::<Value>();
        let one = node.grown(&present.into(), 1);
        let repeated = one.items().iter().chain(one.get(0)).cloned().collect();
        self.set_as(place, SEVERAL, repeated, "repeats an item");
        if present.len() > 1 {
            self.set_as(place, SEVERAL, present[..1].into(), "has only its first item");
            self.set_as(place, FULL, present.iter().rev().cloned().collect(), "is reversed");
        }
        self.set_as(place, SEVERAL, with(element.least()), "has an item with only what is required");
        let examples = embedded::examples(element).collect_vec();
        for (number, example) in examples.iter().enumerate().skip(1) {
            self.set_as(place, SET + number, with(example.clone()), &format!("has {example}"));
        }
        // The fields of an embedded item are not walked, so its collisions are made here.
        for (key, _) in examples.first().and_then(Value::as_object).into_iter().flatten() {
            let names = element.property(key).map(|child| self.names_for(&place.path.key(key), child));
            for (number, name) in names.into_iter().flatten().enumerate() {
                let why = format!("has an item whose {key} is {name}");
                let item = Edit::set(Path::default().key(key), name).applied_to(&examples[0]);
                self.set_as(place, COLLISION + number / 4, with(item), &why);
            }
        }
        self.below(place);
    }

    fn sizes(&mut self, place: &Place, present: &Value, count: usize) {
        let (least, most) = place.node.size();
        let one_more = (count + 1).max(least);
        let full = most.filter(|&most| most <= MOST_ITEMS).map(|most| (FULL, most));
        for (rank, count) in
            [(SET, one_more), (SEVERAL, one_more.max(2))].into_iter().chain(full).unique_by(|size| size.1)
        {
            let why = if count == 1 { "has one item".into() } else { format!("has {count} items") };
            self.set_as(place, rank, place.node.grown(present, count), &why);
        }
    }

    /// Visits the fields of an object, and the first items of a list or a map.
    fn below(&mut self, place: &Place) {
        let node = place.node;
        let fresh;
        let (value, made) = match place.value.filter(|value| !value.is_null()) {
            Some(value) if place.made.is_empty() => (value, Arc::default()),
            present => {
                fresh = present.cloned().unwrap_or_else(|| node.as_ancestor());
                (&fresh, place.made.iter().chain([&fresh]).cloned().collect::<Arc<[_]>>())
            }
        };
        let cost = place.cost + usize::from(place.value.is_none() && node.ty() == Type::Object);
        let inner_cost = cost + if embedded::is_embedded(node) && place.cost == 0 { PASSED_ON / 2 } else { 0 };
        for child in embedded::varied(node).filter(|child| !place.path.0.is_empty() || !ENVELOPE.contains(&child.name))
        {
            let (path, made) = (place.path.key(child.name), made.clone());
            let is_optional =
                !node.requires(child.name) && value.as_object().is_some_and(|map| map.len() > node.size().0);
            self.visit(&Place { path, node: child, value: value.get(child.name), made, cost: inner_cost }, is_optional);
        }
        let Some(element) = node.element() else { return };
        let own = value.as_object().map(|map| map.keys().map(|key| place.path.key(key)).collect_vec());
        let mut items = own.unwrap_or_else(|| (0..value.items().len()).map(|index| place.path.index(index)).collect());
        let is_optional = items.len() > node.size().0.max(1);
        if items.is_empty() && node.size().1 != Some(0) {
            items.push(if node.ty() == Type::Array { place.path.index(0) } else { place.path.key(&node.map_key(0)) });
        }
        // A list's first item is made with its keys.
        let first = (node.ty() == Type::Array).then(|| node.grown(&json!([]), 1)[0].clone());
        for (number, path) in items.into_iter().take(ITEMS_VARIED).enumerate() {
            let present = path.0.last().and_then(|last| last.get(value));
            let mut item = Place { path, node: element, value: present, made: made.clone(), cost: cost + number };
            if let (None, Some(first @ Value::Object(_))) = (present, &first) {
                item.made = if made.is_empty() { [value.clone()].into() } else { made.clone() };
                (item.value, item.cost) = (Some(first), item.cost + 1);
            } else if element.ty() != Type::Object && element.choices().is_empty() {
                item.cost += 1;
            }
            self.visit(&item, is_optional);
        }
    }

    fn set(&mut self, place: &Place, rank: usize, value: Value) {
        let why = match &value {
            Value::String(text) if text.len() > 40 => format!("has {} characters", text.chars().count()),
            _ if value.to_string().len() > 60 => "is set".into(),
            _ => format!("is {value}"),
        };
        self.set_as(place, rank, value, &why);
    }

    fn set_as(&mut self, place: &Place, rank: usize, value: Value, why: &str) {
        if place.value.or(place.node.default()) != Some(&value) && place.node.admits(&value) {
            self.add(
                place,
                rank,
                Edit { path: place.path.clone(), value: Some(value), ancestors: place.made.clone() },
                why,
            );
        }
    }

    fn add(&mut self, place: &Place, rank: usize, edit: Edit, why: &str) {
        if !self.is_left_alone(&edit.path) {
            let is_switch =
                edit.value.is_some() && (place.node.ty() == Type::Boolean || !place.node.choices().is_empty());
            self.found.push((rank + place.cost, Single { why: format!("{} {why}", edit.path), edit, is_switch }));
        }
    }

    fn is_left_alone(&self, path: &Path) -> bool {
        self.hints.leave_alone.iter().any(|spared| path.starts_with(spared))
    }
}
