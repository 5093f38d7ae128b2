//! The searches, with no cluster: what they choose to send. What a server makes of it is tested with the commands.

mod changes;
mod guesses;

use serde_json::{Value, json};

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

/// A CRD with one version, whose `spec` has this schema.
fn crd(spec: &Value) -> Value {
    let root = json!({"type": "object", "properties": {"spec": spec}});
    json!({
        "metadata": {"name": "tanks.example.com"},
        "spec": {
            "group": "example.com",
            "names": {"kind": "Tank"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": root}}],
        },
    })
}
