//! Cuts an object down to what a program wrote, by the server's record of field ownership. The rest depends on the
//! object's history: a default stays when the field that it came from changes, and controllers count revisions.

use kubetrial_model::{Json, kind};
use serde_json::{Map, Value};

const OTHER_MANAGERS: [&str; 4] = ["kube-controller-manager", "kube-scheduler", "k3s", "kubetrial"];

pub fn written_part(object: &Value) -> Value {
    let managers = object["metadata"]["managedFields"].items().iter();
    let owned: Vec<&Value> = managers
        .filter(|it| it["subresource"] != "status" && !OTHER_MANAGERS.contains(&it["manager"].text()))
        .map(|it| &it["fieldsV1"])
        .filter(|fields| fields.as_object().is_some_and(|fields| !fields.is_empty()))
        .collect();
    let mut part = if owned.is_empty() { Value::Object(Map::new()) } else { owned_part(object, &owned) };
    if let Some(part) = part.as_object_mut() {
        part.shift_remove("status");
    }
    for key in ["apiVersion", "kind"] {
        part[key] = object[key].clone();
    }
    for key in ["name", "namespace"] {
        part["metadata"][key] = object["metadata"][key].clone();
    }
    if kind::SECRET.describes(object) {
        // What came as `stringData` is owned under that name.
        let keys = object["data"].as_object().into_iter().flatten();
        part["data"] = keys.map(|(key, _)| (key.clone(), Value::Bool(true))).collect();
    }
    part
}

/// `owned` are sets of fields, as in `{"f:ports": {"k:{\"port\":80}": {}}}`. An empty one stands for a whole value.
fn owned_part(value: &Value, owned: &[&Value]) -> Value {
    let entries = || owned.iter().filter_map(|set| set.as_object()).flatten();
    match value {
        _ if entries().next().is_none() => value.clone(),
        Value::Object(fields) => {
            let kept = fields.iter().filter_map(|(key, value)| {
                let below: Vec<&Value> = owned.iter().filter_map(|set| set.get(format!("f:{key}"))).collect();
                (!below.is_empty()).then(|| (key.clone(), owned_part(value, &below)))
            });
            kept.collect()
        }
        Value::Array(items) => {
            let selectors: Vec<(Value, &Value)> =
                entries().filter_map(|(key, below)| Some((serde_json::from_str(key.get(2..)?).ok()?, below))).collect();
            let kept = items.iter().filter_map(|item| {
                let selects = |selector: &Value| selector == item || selector.is_object() && item.includes(selector);
                let below: Vec<&Value> = selectors.iter().filter(|it| selects(&it.0)).map(|it| it.1).collect();
                (!below.is_empty()).then(|| owned_part(item, &below))
            });
            kept.collect()
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn defaults_and_the_fields_of_other_controllers_are_left_out() {
        let container = json!({"k:{\"name\":\"web\"}": {".": {}, "f:name": {}, "f:args": {}}});
        let object = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "a", "namespace": "b", "uid": "c", "annotations": {"revision": "2"}, "managedFields": [
                {"manager": "operator", "fieldsV1": {"f:spec": {"f:containers": container}}},
                {"manager": "kube-controller-manager", "fieldsV1": {"f:metadata": {"f:annotations": {"f:revision": {}}}}},
            ]},
            "spec": {"paused": false, "containers": [{"name": "web", "args": ["x"], "pull": "Always"}, {"name": "mesh"}]},
        });
        let expected = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a", "namespace": "b"},
            "spec": {"containers": [{"name": "web", "args": ["x"]}]}});
        assert_eq!(written_part(&object), expected);
    }

    #[test]
    fn a_secret_keeps_its_keys_and_no_value() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"password": "aHVudGVyMg=="},
            "metadata": {"managedFields": [{"manager": "operator", "fieldsV1": {"f:data": {"f:password": {}}}}]}});
        assert_eq!(written_part(&secret)["data"], json!({"password": true}));
    }
}
