//! One change to an object. It carries the ancestors that it may need, so that edits combine without a schema.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{Path, Segment};

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub path: Path,
    /// `None` removes.
    pub value: Option<Value>,
    /// What to put at each of the path's last ancestors, outermost first, if it is missing.
    pub(crate) ancestors: Arc<[Value]>,
}

impl Edit {
    /// Missing ancestors start empty. [`Schema::set`](crate::Schema::set) gives them their required fields.
    pub fn set(path: Path, value: Value) -> Self {
        Self { path, value: Some(value), ancestors: Arc::default() }
    }

    pub fn remove(path: Path) -> Self {
        Self { path, value: None, ancestors: Arc::default() }
    }

    /// An index past the end of its list adds an item.
    pub fn apply(&self, object: &mut Value) {
        let Some(value) = &self.value else { return remove(object, &self.path) };
        let segments = &self.path.0;
        let mut place = object;
        for (depth, segment) in segments.iter().enumerate() {
            place = slot(place, segment);
            let ancestor = (self.ancestors.len() + depth + 1).checked_sub(segments.len());
            if let Some(ancestor) = ancestor.and_then(|index| self.ancestors.get(index)).filter(|_| place.is_null()) {
                *place = ancestor.clone();
            }
        }
        *place = value.clone();
    }

    pub fn applied_to(&self, object: &Value) -> Value {
        let mut changed = object.clone();
        self.apply(&mut changed);
        changed
    }
}

fn slot<'a>(parent: &'a mut Value, segment: &Segment) -> &'a mut Value {
    let index = match segment {
        Segment::Key(key) => {
            if !parent.is_object() {
                *parent = json!({});
            }
            return &mut parent[key];
        }
        Segment::Index(index) => *index,
        Segment::Each => 0,
    };
    let mut items = if let Value::Array(items) = parent.take() { items } else { Vec::new() };
    let index = index.min(items.len());
    items.resize(items.len().max(index + 1), Value::Null);
    *parent = items.into();
    &mut parent[index]
}

fn remove(object: &mut Value, path: &Path) {
    match (path.parent().and_then(|parent| parent.get_mut(object)), path.0.last()) {
        (Some(Value::Object(map)), Some(Segment::Key(key))) => drop(map.shift_remove(key)),
        (Some(Value::Array(items)), Some(&Segment::Index(index))) if index < items.len() => drop(items.remove(index)),
        _ => {}
    }
}
