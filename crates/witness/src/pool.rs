//! The values to try in a field: those that a rule names, their neighbours, and then ever odder ones.

use std::rc::Rc;

use itertools::Itertools;
use kubetrial_model::Json;
use kubetrial_variants::{Edit, Node, Path, Type};
use serde_json::{Value, json};

use crate::cel::{Expr, name};
use crate::strings::generate_strings;

/// What functions parse, by a word of their names.
const PARSED: &[(&str, &[&str])] = &[
    ("url", &["https://a.example/a", "http://b.example:8080", "ftp://a.example/a", "https://a.example/?b=c", "/a"]),
    ("hostname", &["https:///a"]),
    ("uri", &["https://a.example/a"]),
    ("uuid", &["9b2f6c1e-4d3a-4b5c-8d7e-0f1a2b3c4d5e"]),
    ("date", &["2030-01-02"]),
    ("datetime", &["2030-01-02T03:04:05Z"]),
    ("quantity", &["1", "0", "-1", "100m", "1Gi", "1Ei"]),
    ("duration", &["1s", "0s", "1h", "1ms", "9999h", "9999m", "-1s"]),
    ("timestamp", &["2030-01-02T03:04:05Z", "1970-01-01T00:00:00Z"]),
    ("cidr", &["192.0.2.0/24", "2001:db8::/32", "192.0.2.1/32", "192.0.2.1/24", "0.0.0.0/0"]),
    ("ip", &["192.0.2.1", "2001:db8::1", "192.0.2.2", "2001:db8::2", "127.0.0.1", "0.0.0.0"]),
    ("semver", &["1.2.3", "0.0.1", "99.0.0", "v1"]),
    ("double", &["1", "0", "-1", "0.5", "1000"]),
    ("int", &["1", "0", "-1", "1000"]),
];

/// No string, list or map is made larger.
const LARGEST: usize = 100_000;
/// So many items are made with care; the rest are numbered copies.
const DISTINCT_ITEMS: usize = 40;

pub type Values<'a> = Box<dyn Iterator<Item = Value> + 'a>;

/// What a rule or a keyword says of the values that matter to it.
#[derive(Clone, Debug, Default)]
pub struct Clues {
    pub values: Vec<Value>,
    pub patterns: Vec<String>,
}

impl Clues {
    pub fn of(expr: &Expr) -> Self {
        let mut clues = Self::default();
        let parts = expr.parts();
        let mut unspoken = Vec::new();
        for (function, args) in parts.iter().filter_map(|part| part.as_call()) {
            if let ("matches" | "find" | "findAll", [_, Expr::Literal(Value::String(pattern)), ..]) = (function, args) {
                clues.patterns.push(pattern.clone());
                unspoken.push(&args[1]);
            }
            unspoken.extend(args.get(1).filter(|_| function == name::INDEX));
            let function = function.to_lowercase();
            let parsed = PARSED
                .iter()
                .filter(|(word, _)| function != "validate" && function.ends_with(word))
                .flat_map(|(_, texts)| *texts);
            clues.values.extend(parsed.copied().map(Value::from));
        }
        let spoken = parts.into_iter().filter(|part| !unspoken.iter().any(|other| std::ptr::eq(*other, *part)));
        let literals = spoken.filter_map(|part| if let Expr::Literal(value) = part { Some(value) } else { None });
        clues.values = literals.cloned().chain(clues.values).unique().collect();
        clues
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.values = self.values.into_iter().chain(other.values.iter().cloned()).unique().collect();
        self.patterns.extend(other.patterns.iter().cloned());
        self
    }

    /// Each number, and the whole numbers beside it.
    pub fn numbers(&self) -> impl Iterator<Item = i64> + use<> {
        let numbers = self.values.iter().filter_map(Value::as_f64).map(|number| number as i64).collect_vec();
        numbers.into_iter().flat_map(|number| [number, number.saturating_add(1), number.saturating_sub(1)])
    }

    /// The numbers that can be the size of a string, a list or a map.
    pub fn sizes(&self) -> impl Iterator<Item = usize> + use<> {
        self.numbers().filter_map(|size| usize::try_from(size).ok()).filter(|&size| size <= LARGEST)
    }
}

/// Distinct values that the node admits, other than the present one.
pub fn values<'a>(node: Node<'a>, present: Option<&Value>, clues: Rc<Clues>) -> Values<'a> {
    let present = present.cloned();
    let start = present.clone().unwrap_or_else(|| node.usual(0));
    // A literal is not valid base64 by itself.
    let literals = if node.json["format"] == "byte" { Vec::new() } else { clues.values.clone() };
    let named = [start.clone()].into_iter().chain(literals);
    let others: Values = match node.ty() {
        _ if !node.choices().is_empty() => Box::new(node.choices().iter().cloned()),
        Type::Boolean => Box::new(node.ordinary_scalars()),
        Type::Integer | Type::Number => numbers(node, &clues),
        Type::String => generate_strings(node, &start, clues),
        Type::IntOrString => Box::new(numbers(node, &clues).chain(generate_strings(node, &start, clues))),
        Type::Array | Type::Object => containers(node, start, clues),
        Type::Any => {
            Box::new([json!("a"), json!(1), json!(0.5), json!(true), json!({"a": "a"}), json!(["a"])].into_iter())
        }
    };
    let is_of_use = move |value: &Value| !value.is_null() && Some(value) != present.as_ref() && node.admits(value);
    Box::new(named.chain(others).unique().filter(is_of_use))
}

/// Defers `work` until its first value is requested.
pub fn later<'a, I: IntoIterator<Item = Value> + 'a>(
    work: impl FnOnce() -> I + 'a,
) -> impl Iterator<Item = Value> + 'a {
    std::iter::once_with(work).flatten()
}

fn numbers<'a>(node: Node<'a>, clues: &Clues) -> Values<'a> {
    let near = clues.values.iter().filter_map(Value::as_f64).flat_map(|number| [number + 0.5, number - 0.5]);
    let far = [i64::from(i32::MAX), 1 << 31, -(1 << 31) - 1].map(Value::from);
    let guided = clues.numbers().map(Value::from).chain(node.ordinary_scalars().take(4));
    let edges = later(move || node.edge_scalars().into_iter().chain(node.bounds()));
    Box::new(guided.chain(near.map(Value::from).collect_vec()).chain(edges).chain([json!(1000)]).chain(far))
}

/// Other sizes, a change to one field or item, and then a list in reverse or with an item twice.
fn containers<'a>(node: Node<'a>, present: Value, clues: Rc<Clues>) -> Values<'a> {
    let (count, start) = (Path::default().children(&present).len(), present.clone());
    let sizes = clues.sizes().chain([count + 1, count.saturating_sub(1), 0, 2]);
    let sizes = sizes.chain(node.size().1.filter(|&most| most <= DISTINCT_ITEMS)).unique();
    let is_allowed = move |&size: &usize| node.element().is_some() && node.size().1.is_none_or(|most| size <= most);
    let sized = sizes.filter(is_allowed).map(move |size| resized(node, &start, size));

    let pair =
        present.is_array().then(|| present.clone()).into_iter().map(move |list| resized(node, &list, count.max(2)));
    let reordered = pair.flat_map(|list| [list.items().iter().rev().cloned().collect(), json!([list[0], list[0]])]);

    let absent = node.properties().map(|child| Path::default().key(child.name));
    let places = Path::default().children(&present).into_iter().chain(absent).unique().collect_vec();
    let changed = places.into_iter().filter_map(move |place| Some((node.child(place.0.first()?)?, place)));
    let changed = changed.flat_map(move |(child, place)| {
        let others = values(child, place.get(&present), Rc::default()).take(2);
        let edits = others.map(|value| Edit::set(place.clone(), value)).chain([Edit::remove(place.clone())]);
        edits.map(|edit| edit.applied_to(&present)).collect_vec()
    });
    Box::new(sized.chain(changed).chain(reordered))
}

/// A list or a map with this many items, distinct where that is easy.
pub fn resized(node: Node, present: &Value, size: usize) -> Value {
    match node.grown(present, size.min(DISTINCT_ITEMS)) {
        Value::Object(map) => {
            let filler = map.values().next().cloned().unwrap_or_default();
            let copies = (0..).map(|number| (format!("b{number}"), filler.clone()));
            map.into_iter().chain(copies).unique_by(|(key, _)| key.clone()).take(size).collect()
        }
        list => {
            let first = list.get(0).cloned().unwrap_or_default();
            let copies = (list.items().len()..).map(|number| numbered(node, &first, number));
            list.items().iter().cloned().chain(copies).take(size).collect()
        }
    }
}

fn numbered(list: Node, item: &Value, number: usize) -> Value {
    let mut item = item.clone();
    let key = list.list_keys().find(|key| item.get(key).is_some());
    match key.map_or_else(Path::default, |key| Path::default().key(key)).get_mut(&mut item) {
        _ if list.list_type() == "atomic" => {}
        Some(Value::String(text)) => *text += &number.to_string(),
        Some(value @ Value::Number(_)) => *value = value.int().saturating_add(number as i64).into(),
        _ => {}
    }
    item
}
