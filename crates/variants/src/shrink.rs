//! The way back from a changed object to its sample, in steps, so that a finding can be cut to the change that matters.

use std::cmp::Reverse;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{Edit, Path};

/// The edits that turn `sample` into `changed`. A list that lost items is replaced as a whole.
pub fn differences(sample: &Value, changed: &Value) -> Vec<Edit> {
    fn compare(path: &Path, old: Option<&Value>, new: Option<&Value>, edits: &mut Vec<Edit>) {
        match (old, new) {
            _ if old == new => {}
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                for key in new.keys().chain(old.keys()).unique() {
                    compare(&path.key(key), old.get(key), new.get(key), edits);
                }
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() <= new.len() => {
                for (index, item) in new.iter().enumerate() {
                    compare(&path.index(index), old.get(index), Some(item), edits);
                }
            }
            (_, Some(new)) => edits.push(Edit::set(path.clone(), new.clone())),
            (_, None) => edits.push(Edit::remove(path.clone())),
        }
    }
    let mut edits = Vec::new();
    compare(&Path::default(), Some(sample), Some(changed), &mut edits);
    edits
}

/// Objects that are one step nearer to `sample` than `changed` is, the greatest step first. The sample is not among
/// them. Taking any of them again and again comes to an end. Some may be invalid.
pub fn shrink(sample: &Value, changed: &Value) -> Vec<Value> {
    let edits = differences(sample, changed);
    let with = |edits: &mut dyn Iterator<Item = &Edit>| {
        let mut object = sample.clone();
        edits.for_each(|edit| edit.apply(&mut object));
        object
    };
    let mut candidates = Vec::new();
    if edits.len() > 2 {
        candidates.extend(edits.chunks(edits.len().div_ceil(2)).map(|half| with(&mut half.iter())));
    }
    let by_size = |edit: &&Edit| Reverse(edit.value.as_ref().map_or(0, |value| value.to_string().len()));
    for undone in edits.iter().sorted_by_key(by_size) {
        candidates.push(with(&mut edits.iter().filter(|edit| edit.path != undone.path)));
    }
    let mut cuts = Vec::new();
    for edit in &edits {
        let old = edit.path.get(sample);
        edit.value.iter().for_each(|value| simplify(&edit.path, value, old, &mut cuts));
    }
    cuts.sort_by_key(|cut| cut.path.0.len());
    candidates.extend(cuts.iter().map(|cut| cut.applied_to(changed)));
    candidates.into_iter().filter(|object| object != sample && object != changed).unique().collect()
}

/// Smaller forms of a value that the sample lacks. `old` is what it replaced.
fn simplify(path: &Path, value: &Value, old: Option<&Value>, cuts: &mut Vec<Edit>) {
    match value {
        // It lost items already, and losing more would lead away from the sample.
        Value::Array(_) if old.is_some_and(Value::is_array) => {}
        Value::Array(items) => {
            if items.len() > 2 {
                cuts.extend([1, 2, items.len() / 2].map(|count| Edit::set(path.clone(), items[..count].into())));
            }
            for (index, item) in items.iter().enumerate() {
                cuts.push(Edit::remove(path.index(index)));
                simplify(&path.index(index), item, None, cuts);
            }
        }
        Value::Object(map) => {
            for (key, entry) in map {
                cuts.push(Edit::remove(path.key(key)));
                simplify(&path.key(key), entry, None, cuts);
            }
        }
        // One more than a label holds.
        Value::String(text) if text.chars().count() > 64 => {
            cuts.push(Edit::set(path.clone(), text.chars().take(64).collect::<String>().into()));
        }
        Value::Number(number) if number.as_i64().is_some_and(|number| number > 2) => {
            cuts.push(Edit::set(path.clone(), json!(2)));
        }
        _ => {}
    }
}
