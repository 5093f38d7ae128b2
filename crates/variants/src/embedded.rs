//! Kubernetes types that a CRD embeds. They have thousands of fields, which an operator only copies, and whose rules
//! their schema does not show. So each gets a few valid values, from `embedded.json`.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::Node;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shape {
    name: String,
    /// The fields that tell it from other types, separated by spaces.
    has: String,
    /// A word that the field's own name must have too, where those are few.
    called: Option<String>,
    /// Its fields that are not varied one by one, or `*`. A field that a project has added is not among them.
    skip: String,
    /// The first is the ordinary one.
    examples: Vec<Value>,
}

static SHAPES: LazyLock<Vec<Shape>> =
    LazyLock::new(|| serde_json::from_str(include_str!("embedded.json")).expect("embedded.json is a list of shapes"));

fn shape(node: Node) -> Option<&'static Shape> {
    node.json.get("properties")?;
    let has = |field: &str| field.split('.').try_fold(node, Node::property).is_some();
    let is_called = |shape: &Shape| shape.called.as_ref().is_none_or(|word| node.is_about(&[word]));
    SHAPES.iter().find(|shape| shape.has.split(' ').all(has) && is_called(shape))
}

pub fn is_embedded(node: Node) -> bool {
    shape(node).is_some()
}

pub fn is_toleration(node: Node) -> bool {
    shape(node).is_some_and(|shape| shape.name == "Toleration")
}

/// The properties that are varied one by one.
pub fn varied<'a>(node: Node<'a>) -> impl Iterator<Item = Node<'a>> {
    let skip = shape(node).map_or("", |shape| &shape.skip);
    node.properties().filter(move |child| !skip.split(' ').any(|skipped| skipped == "*" || skipped == child.name))
}

/// The telling values of an embedded type, less the fields that this copy of it lacks.
pub fn examples(node: Node) -> impl Iterator<Item = Value> {
    let examples = shape(node).into_iter().flat_map(|shape| &shape.examples);
    examples.map(move |example| fitted(node, example)).filter(move |example| node.admits(example))
}

fn fitted(node: Node, value: &Value) -> Value {
    match (value, node.element()) {
        (Value::Array(items), Some(element)) => items.iter().map(|item| fitted(element, item)).collect(),
        (Value::Object(map), None) if !node.is_open() => {
            let known = map.iter().filter_map(|(key, entry)| Some((key.as_str(), fitted(node.property(key)?, entry))));
            let missing = node.properties().filter(|child| node.requires(child.name) && !map.contains_key(child.name));
            known.chain(missing.map(|child| (child.name, child.usual(0)))).collect()
        }
        _ => value.clone(),
    }
}
