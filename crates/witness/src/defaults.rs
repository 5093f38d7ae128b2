//! Rules see an object with its defaults, so a search puts them in, and takes them out of what it sends.

use kubetrial_variants::{Node, Segment};
use serde_json::Value;

/// Only along this path and below its end, as the rest has them already.
pub fn fill(node: Node, value: &mut Value, along: &[Segment]) {
    if let Value::Object(map) = value {
        for child in node.properties() {
            if let Some(default) = child.default().filter(|_| !map.contains_key(child.name)) {
                fill(child, map.entry(child.name).or_insert(default.clone()), &[]);
            }
        }
    }
    if let Some((segment, rest)) = along.split_first() {
        if let Some((node, value)) = node.child(segment).zip(segment.get_mut(value)) {
            fill(node, value, rest);
        }
        return;
    }
    for (segment, value) in children(value) {
        node.child(&segment).into_iter().for_each(|node| fill(node, value, &[]));
    }
}

/// Takes out the defaults, except those that `written` spells out.
pub fn strip(node: Node, value: &mut Value, written: &Value) {
    if let Value::Object(map) = value {
        let is_default = |key: &str, value: &Value| {
            node.property(key).and_then(|child| Some((child, child.default()?.clone()))).is_some_and(
                |(child, mut default)| {
                    fill(child, &mut default, &[]);
                    default == *value
                },
            )
        };
        map.retain(|key, value| written.get(key).is_some() || !is_default(key, value));
    }
    for (segment, value) in children(value) {
        let written = segment.get(written).unwrap_or(&Value::Null);
        node.child(&segment).into_iter().for_each(|node| strip(node, value, written));
    }
}

fn children(value: &mut Value) -> Vec<(Segment, &mut Value)> {
    match value {
        Value::Object(map) => map.iter_mut().map(|(key, value)| (Segment::Key(key.clone()), value)).collect(),
        Value::Array(items) => items.iter_mut().enumerate().map(|(at, item)| (Segment::Index(at), item)).collect(),
        _ => Vec::new(),
    }
}
