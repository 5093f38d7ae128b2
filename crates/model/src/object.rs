//! Reads Kubernetes objects as plain JSON. A field that is not set reads as Go's zero value.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads JSON of any depth. A manifest may be as deep as serde_json's own limit, and a list, an event or
/// a message around it adds to that.
pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    reader.disable_recursion_limit();
    let value = T::deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

/// Edits every string. Where some keys are `spared` the value is a struct, whose keys stay; otherwise they are edited too.
pub fn map_strings(value: Value, spared: &[&str], edit: &impl Fn(&str) -> String) -> Value {
    let below = |child| map_strings(child, spared, edit);
    match value {
        Value::String(text) => edit(&text).into(),
        Value::Array(items) => items.into_iter().map(below).collect(),
        Value::Object(map) => {
            let entry = |(key, child): (String, _)| match spared {
                [] => (edit(&key), below(child)),
                _ if spared.contains(&&*key) => (key, child),
                _ => (key, below(child)),
            };
            map.into_iter().map(entry).collect()
        }
        other => other,
    }
}

pub trait Json {
    fn json(&self) -> &Value;

    fn text(&self) -> &str {
        self.json().as_str().unwrap_or_default()
    }

    fn int(&self) -> i64 {
        self.json().as_i64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.json().as_array().map_or(&[], Vec::as_slice)
    }

    fn kind(&self) -> &str {
        self.json()["kind"].text()
    }

    fn api_version(&self) -> &str {
        self.json()["apiVersion"].text()
    }

    fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    fn name(&self) -> &str {
        self.json()["metadata"]["name"].text()
    }

    fn namespace(&self) -> &str {
        self.json()["metadata"]["namespace"].text()
    }

    fn uid(&self) -> &str {
        self.json()["metadata"]["uid"].text()
    }

    fn generation(&self) -> i64 {
        self.json()["metadata"]["generation"].int()
    }

    /// The resource version. Every backend keeps all kinds in one store, so these are ordered across kinds.
    fn revision(&self) -> u64 {
        self.json()["metadata"]["resourceVersion"].text().parse().unwrap_or_default()
    }

    fn is_terminating(&self) -> bool {
        !self.json()["metadata"]["deletionTimestamp"].is_null()
    }

    /// The owner reference that has `controller: true`.
    fn controller_reference(&self) -> Option<&Value> {
        self.json()["metadata"]["ownerReferences"].items().iter().find(|owner| owner["controller"] == true)
    }

    fn owner_uids(&self) -> impl Iterator<Item = &str> {
        self.json()["metadata"]["ownerReferences"].items().iter().map(|owner| owner["uid"].text())
    }

    fn conditions(&self) -> &[Value] {
        self.json()["status"]["conditions"].items()
    }

    fn condition(&self, name: &str) -> &Value {
        self.conditions().iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
    }

    fn is(&self, condition: &str) -> bool {
        self.condition(condition)["status"] == "True"
    }

    /// The node that a pod is bound to, or nothing.
    fn node_name(&self) -> &str {
        self.json()["spec"]["nodeName"].text()
    }

    fn has_finished(&self) -> bool {
        matches!(self.json()["status"]["phase"].text(), "Succeeded" | "Failed")
    }

    /// Whether this map holds every entry of `wanted`.
    fn includes(&self, wanted: &Value) -> bool {
        wanted.as_object().into_iter().flatten().all(|(key, value)| self.json()[key] == *value)
    }
}

impl Json for Value {
    fn json(&self) -> &Value {
        self
    }
}
