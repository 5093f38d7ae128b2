//! Keeps the values of a sample's Secrets out of what `explore` writes.

use std::path::Path;

use kubetrial_engine::secrets::{Secrets, list_entries};
use kubetrial_format::read_manifests;
use kubetrial_model::{kind, map_strings};
use serde_json::{Map, Value, json};

use super::samples::Sample;

/// It is also valid as a name, a host or a label's value.
pub const PLACEHOLDER: &str = "redacted";
/// A shorter value of lower-case letters, such as `postgres`, is likely to be in other objects in its own right.
const MIN_WORD_BYTES: usize = 12;

/// Replaces each Secret in `given` with a reference from `directory` to its file, if all of that file is given as it is.
pub fn reference_secret_files(given: &mut Vec<Value>, sample: &Sample, directory: &Path) {
    for file in &sample.secret_files {
        let objects = read_manifests(file).unwrap_or_default().into_iter().map(|manifest| manifest.object);
        let objects: Vec<Value> = objects.collect();
        let first_index = given.iter().position(|object| objects.contains(object));
        if let Some(index) = first_index.filter(|_| objects.iter().all(|object| given.contains(object))) {
            given.retain(|object| !objects.contains(object));
            given.insert(index, json!({"file": pathdiff::diff_paths(file, directory).as_deref().unwrap_or(file)}));
        }
    }
}

/// Gives a Secret placeholders under the same keys. Any other object stays as it is.
pub fn replace_secret_values(object: &mut Value) {
    let build_entry = |(key, value): (&str, Vec<u8>)| {
        let placeholder = match key {
            _ if value.is_empty() => "",
            // The API server parses these.
            ".dockerconfigjson" | ".dockercfg" => "{}",
            _ => PLACEHOLDER,
        };
        (key.to_owned(), Value::from(placeholder))
    };
    let placeholders: Map<String, Value> = list_entries(object).into_iter().map(build_entry).collect();
    if kind::SECRET.describes(object) && !placeholders.is_empty() {
        let last_applied = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        last_applied.map(|annotations| annotations.shift_remove("kubectl.kubernetes.io/last-applied-configuration"));
        json_patch::merge(object, &json!({"data": null, "stringData": placeholders}));
    }
}

/// Replaces the values of the sample's Secrets wherever else `document` repeats them.
pub fn redact_copies(document: Value, sample: &Sample) -> Value {
    let mut secrets = Secrets::default();
    for (_, value) in sample.given.iter().flat_map(list_entries) {
        if value.len() >= MIN_WORD_BYTES || !value.iter().all(u8::is_ascii_lowercase) {
            secrets.add_value(&value);
        }
    }
    secrets.forget_short();
    map_strings(document, &["apiVersion", "kind", "file"], &secrets.build_redactor(PLACEHOLDER))
}
