//! Which fields differ from one write of an object to the next. Only keyed hashes are kept, never a value.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use kubetrial_model::traffic::cut;
use serde_json::Value;

/// Of one object. A part that would take more counts as one field.
const MOST_FIELDS: usize = 500;
/// Between this many fields and twice as many are remembered: those of the objects that were written last.
const REMEMBERED: usize = 40_000;
const MOST_NAMED: usize = 12;
/// These change with every write, and say nothing of its cause.
const BOOKKEEPING: [&str; 3] = ["metadata.resourceVersion", "metadata.generation", "metadata.managedFields"];

static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// A hash for each field's path.
#[derive(Default)]
pub struct Fields(BTreeMap<String, u64>);

impl Fields {
    pub fn of_json(object: &Value) -> Self {
        let mut fields = Self::default();
        fields.walk(String::new(), object);
        fields
    }

    pub fn add(&mut self, path: &str, value: impl Hash) {
        self.0.insert(cut(path, 200), KEY.hash_one(value));
    }

    fn walk(&mut self, path: String, value: &Value) {
        let has_room =
            |parts: usize| parts > 0 && self.0.len() + parts <= MOST_FIELDS || path.is_empty() && parts <= 50;
        match value {
            _ if BOOKKEEPING.contains(&path.as_str()) => {}
            Value::Object(map) if has_room(map.len()) => {
                let dot = if path.is_empty() { "" } else { "." };
                map.iter().for_each(|(key, value)| self.walk(format!("{path}{dot}{key}"), value));
            }
            Value::Array(items) if has_room(items.len()) => {
                items.iter().enumerate().for_each(|(index, item)| self.walk(format!("{path}[{index}]"), item));
            }
            _ => self.add(&path, value),
        }
    }
}

#[derive(Default)]
pub struct Changes {
    recent: HashMap<String, Fields>,
    older: HashMap<String, Fields>,
    recent_fields: usize,
}

impl Changes {
    /// The paths that differ from the last time, if that is remembered.
    pub fn note(&mut self, uid: &str, now: Fields, of_status: bool) -> Vec<String> {
        let before = self.recent.remove(uid).inspect(|before| self.recent_fields -= before.0.len() + 1);
        let mut changed = Vec::new();
        if let Some(before) = before.or_else(|| self.older.remove(uid)) {
            changed.extend(
                now.0.iter().filter(|(path, hash)| before.0.get(*path) != Some(hash)).map(|(path, _)| path.clone()),
            );
            changed.extend(before.0.into_keys().filter(|path| !now.0.contains_key(path)));
        }
        // What a write to one part cannot change, somebody else did.
        let is_its_part = |path: &String| path.starts_with("status") == of_status;
        if changed.iter().any(is_its_part) {
            changed.retain(is_its_part);
        }
        changed.truncate(MOST_NAMED);
        changed.shrink_to_fit();
        if self.recent_fields >= REMEMBERED {
            (self.older, self.recent_fields) = (std::mem::take(&mut self.recent), 0);
        }
        self.recent_fields += now.0.len() + 1;
        self.recent.insert(uid.to_owned(), now);
        changed
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_names_what_changed_in_the_part_that_was_written() {
        let object = |n: u8, spec| {
            Fields::of_json(&json!({"metadata": {"resourceVersion": n}, "spec": spec, "status": {"list": [{"at": n}]}}))
        };
        let mut changes = Changes::default();
        assert!(changes.note("a", object(1, json!({"a": 1, "b": 1, "c": 1})), false).is_empty());
        assert_eq!(changes.note("a", object(2, json!({"a": 1, "b": 2})), false), ["spec.b", "spec.c"]);
        assert_eq!(changes.note("a", object(3, json!({"a": 2})), true), ["status.list[0].at"]);
    }

    #[test]
    fn many_objects_and_huge_ones_take_bounded_room() {
        let mut changes = Changes::default();
        for uid in 0..1000 {
            changes.note(
                &uid.to_string(),
                Fields::of_json(&json!({"small": vec![0; 400], "big": vec![0; 600]})),
                false,
            );
        }
        let kept: Vec<_> = changes.recent.values().chain(changes.older.values()).map(|fields| fields.0.len()).collect();
        assert!(kept.iter().all(|fields| *fields == 401) && kept.len() * 401 < 2 * (REMEMBERED + MOST_FIELDS));
    }
}
