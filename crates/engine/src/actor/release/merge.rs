//! The patches of Helm 3, which works out by itself what an upgrade takes away. The server merges them.

use kubetrial_model::{Json, Kind};
use serde_json::{Map, Value, json};

/// For a custom resource: only what differs between the two renders.
pub fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Some(before), Some(after)) = (old.as_object(), new.as_object()) else { return new.clone() };
    let changed = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
    changed.map(|(key, value)| (key.clone(), merge_patch(&old[key], value))).chain(removals(before, after)).collect()
}

/// For a built-in kind: all of the new render, and the removal of what only the old one had.
/// `openapi` is the document of its group and version.
pub fn strategic_patch(old: &Value, new: &Value, kind: &Kind, openapi: &Value) -> Value {
    let schemas = &openapi["components"]["schemas"];
    let is_it = |of: &Value| of["kind"] == *kind.name && of["group"] == *kind.group;
    let mut all = schemas.as_object().into_iter().flat_map(Map::values);
    let schema = all.find(|schema| schema["x-kubernetes-group-version-kind"].items().iter().any(is_it));
    Schemas(schemas).patch(old, new, schema.unwrap_or(&Value::Null), false)
}

fn removals<'a>(old: &'a Map<String, Value>, new: &'a Map<String, Value>) -> impl Iterator<Item = (String, Value)> {
    old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null))
}

struct Schemas<'a>(&'a Value);

impl<'a> Schemas<'a> {
    fn resolve(&self, schema: &'a Value) -> &'a Value {
        let reference = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str());
        reference.and_then(|path| path.rsplit('/').next()).map_or(schema, |name| &self.0[name])
    }

    /// `is_union` is for a map, such as a volume, of which only the keys that are written may stay.
    fn patch(&self, old: &Value, new: &Value, schema: &'a Value, is_union: bool) -> Value {
        let (Some(before), Some(after)) = (old.as_object(), new.as_object()) else { return new.clone() };
        let mut patch: Map<String, Value> = removals(before, after).collect();
        for (key, value) in after {
            let field = &self.resolve(schema)["properties"][key];
            let strategy = field["x-kubernetes-patch-strategy"].text();
            let (was, is_union) = (&old[key], strategy.contains("retainKeys"));
            let patched = match field["x-kubernetes-patch-merge-key"].as_str() {
                _ if !strategy.contains("merge") || !value.is_array() => self.patch(was, value, field, is_union),
                Some(id) => {
                    let twin = |item: &Value, list: &Value| list.items().iter().position(|it| it[id] == item[id]);
                    let kept = value.items().iter().map(|item| {
                        let old = twin(item, was).map_or(&Value::Null, |index| &was[index]);
                        self.patch(old, item, &field["items"], is_union)
                    });
                    let gone = was.items().iter().filter(|item| twin(item, value).is_none());
                    if !value.items().is_empty() {
                        let order = value.items().iter().map(|item| json!({id: item[id]}));
                        patch.insert(format!("$setElementOrder/{key}"), order.collect());
                    }
                    kept.chain(gone.map(|item| json!({id: item[id], "$patch": "delete"}))).collect()
                }
                None => {
                    let gone: Vec<_> = was.items().iter().filter(|it| !value.items().contains(it)).cloned().collect();
                    patch.extend((!gone.is_empty()).then(|| (format!("$deleteFromPrimitiveList/{key}"), gone.into())));
                    value.clone()
                }
            };
            patch.insert(key.clone(), patched);
        }
        let written: Vec<&String> = after.keys().filter(|key| !after[*key].is_null()).collect();
        patch.extend((is_union && !written.is_empty()).then(|| ("$retainKeys".to_owned(), json!(written))));
        patch.into()
    }
}
