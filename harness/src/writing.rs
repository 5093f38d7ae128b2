//! Objects and scenarios as short YAML, for the commands that write them.

use itertools::Itertools;
use kubetrial_format::write::{flow, literal, scalar};
use kubetrial_model::{Json, NAMESPACE, map_strings};
use serde_json::{Value, json};

const LINE_WIDTH: usize = 120;

/// A merge patch, unless that cannot say it or must repeat a long list.
pub fn patch(old: &Value, new: &Value) -> Value {
    fn merge_patch(old: &Value, new: &Value) -> Value {
        let (Value::Object(old_map), Value::Object(new_map)) = (old, new) else { return new.clone() };
        let keys = new_map.keys().chain(old_map.keys()).unique().filter(|key| old.get(key) != new.get(key));
        keys.map(|key| (key.clone(), merge_patch(&old[key], &new[key]))).collect()
    }
    let (merge, operations, mut merged) = (merge_patch(old, new), json!(json_patch::diff(old, new)), old.clone());
    json_patch::merge(&mut merged, &merge);
    let is_short = merge.to_string().len() < operations.to_string().len() + LINE_WIDTH;
    if merged == *new && is_short { merge } else { operations }
}

/// A scenario or suite file, in which no text is taken for a variable.
pub fn yaml(document: impl Into<Value>) -> String {
    let document = map_strings(document.into(), &[], &|text| literal(text).replace(NAMESPACE, "${{ namespace }}"));
    manifest_yaml(&document)
}

pub fn manifest_yaml(object: &Value) -> String {
    lines(object, 0).into_iter().map(|line| line + "\n").collect()
}

/// A map or a list as a block. What fits on a line stays on it.
fn lines(value: &Value, indent: usize) -> Vec<String> {
    let entry = |(lead, child): (String, &Value)| {
        let line = format!("{lead} {}", flow(child));
        let is_scalar = !child.is_object() && !child.is_array();
        let is_listing = indent == 0 && child.items().len() > 1 && child[0].is_object();
        let inner = if is_scalar || indent + line.len() <= LINE_WIDTH && !is_listing {
            Vec::new()
        } else {
            lines(child, indent + 2)
        };
        match inner.split_first() {
            None => vec![line],
            Some((first, rest)) if lead == "-" => {
                [format!("- {first}")].into_iter().chain(rest.iter().map(|line| format!("  {line}"))).collect()
            }
            Some(_) => [lead].into_iter().chain(inner.iter().map(|line| format!("  {line}"))).collect(),
        }
    };
    let keys = value.as_object().into_iter().flatten().map(|(key, child)| (format!("{}:", scalar(key)), child));
    keys.chain(value.items().iter().map(|item| ("-".to_owned(), item))).flat_map(entry).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use kubetrial_format::{TextFile, parse_manifests};
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(json!({"a": {"b": 1, "c": 2}}), json!({"a": {"b": 1}, "d": {}}), json!({"a": {"c": null}, "d": {}}))]
    #[case(json!({"a": 1}), json!({"a": null}), json!([{"op": "replace", "path": "/a", "value": null}]))]
    #[case(json!({"a": ["x".repeat(200), 1]}), json!({"a": ["x".repeat(200), 2]}), json!([{"op": "replace", "path": "/a/1", "value": 2}]))]
    fn a_patch_is_a_merge_where_that_is_right_and_short(
        #[case] old: Value,
        #[case] new: Value,
        #[case] expected: Value,
    ) {
        assert_eq!(patch(&old, &new), expected);
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        let item = json!({"name": "a".repeat(130), "on": ["no", "- x\n# y", 0.5, [[], {}], [["b".repeat(130)]]]});
        let object = json!({"apiVersion": "v1", "kind": "A", "spec": {"list": [item, item], "": "1e3"}});
        let text = yaml(object.as_object().unwrap().clone());
        let read = parse_manifests(&TextFile::decode(text.as_bytes()), Path::new("a.yaml")).unwrap();
        assert_eq!(read[0].object, object, "{text}");
    }
}
