//! Custom resources and their definitions. Serving a large CRD takes the API server seconds, and an audit learns
//! nothing from one that no object uses.

use kubetrial_engine::plan::ClusterInfo;
use kubetrial_model::{Json, kind};
use serde_json::Value;

use super::findings::{Remark, Rule};
use super::prepare::group;

/// An object with one of these keys describes pods.
const POD_KEYS: [&str; 7] =
    ["tolerations", "nodeSelector", "affinity", "containers", "podTemplate", "replicas", "image"];
/// Kinds whose names end so describe something else, unless they have such a key.
const PODLESS_ENDINGS: [&str; 17] = [
    "Binding",
    "Certificate",
    "Class",
    "Config",
    "Dashboard",
    "Issuer",
    "Middleware",
    "Monitor",
    "Policy",
    "Probe",
    "Route",
    "Rule",
    "Scaler",
    "ScaledObject",
    "Secret",
    "Store",
    "VirtualService",
];

/// `of` has an `apiVersion` and a `kind`.
fn defines(crd: &Value, of: &Value) -> bool {
    kind::CRD.describes(crd) && crd["spec"]["group"] == of.group() && crd["spec"]["names"]["kind"] == of.kind()
}

/// A built-in kind at a version that is gone is not such an object: the API server is left to refuse it.
pub fn lacks_definition(object: &Value, all: &[&Value], cluster: &ClusterInfo) -> bool {
    is_custom(object, cluster) && !all.iter().any(|crd| defines(crd, object))
}

pub fn is_custom(object: &Value, cluster: &ClusterInfo) -> bool {
    let own = object.group();
    own.contains('.') && !cluster.api_versions.iter().any(|served| group(served) == own)
}

/// Whether it is a CRD of which there is no object, and whose kind is no policy's parameter.
pub fn is_unused(object: &Value, all: &[&Value]) -> bool {
    let uses = |other: &&Value| defines(object, other) || defines(object, &other["spec"]["paramKind"]);
    kind::CRD.describes(object) && !all.iter().any(uses)
}

/// Descriptions are most of a CRD, and no validator reads them.
pub fn drop_descriptions(object: &mut Value) {
    fn from_schema(schema: &mut Value) {
        let Some(keywords) = schema.as_object_mut() else { return };
        keywords.retain(|keyword, value| keyword != "description" || !value.is_string());
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("properties", Value::Object(fields)) => fields.values_mut().for_each(from_schema),
                ("items" | "additionalProperties", value) => from_schema(value),
                _ => {}
            }
        }
    }
    if kind::CRD.describes(object) {
        let versions = object.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten();
        versions.filter_map(|version| version.pointer_mut("/schema/openAPIV3Schema")).for_each(from_schema);
    }
}

pub fn not_audited(resource: &Value) -> Option<Remark> {
    let kind = resource.kind().to_lowercase();
    let is_podless = PODLESS_ENDINGS.iter().any(|ending| kind.ends_with(&ending.to_lowercase()));
    (!is_podless || has_pod_key(&resource["spec"], 0))
        .then(|| Remark::new(Rule::NotAudited, "may yield pods, which the audit cannot see without its operator", []))
}

/// Deeper down, such a key is part of a rule about other objects.
fn has_pod_key(value: &Value, depth: usize) -> bool {
    let mut fields = value.as_object().into_iter().flatten().filter(|_| depth < 2);
    fields.any(|(key, value)| POD_KEYS.contains(&key.as_str()) || has_pod_key(value, depth + 1))
}

#[test]
fn a_field_or_a_default_that_is_called_description_stays() {
    let crd = |text: Option<&str>| {
        let mut field = serde_json::json!({"default": {"description": "kept"}});
        field.as_object_mut().unwrap().extend(text.map(|text| ("description".into(), text.into())));
        let schema = serde_json::json!({"openAPIV3Schema": {"properties": {"description": {"items": field}}}});
        serde_json::json!({"apiVersion": kind::CRD.api_version(), "kind": kind::CRD.name, "spec": {"versions": [{"schema": schema}]}})
    };
    let mut long = crd(Some("dropped"));
    drop_descriptions(&mut long);
    assert_eq!(long, crd(None));
}
