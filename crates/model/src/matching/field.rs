//! What the server's schema says of each field of a kind: what it can hold, how else a value of it may be
//! spelt, and what it means when it is left out.

use std::sync::{Arc, LazyLock};

use super::Operator;
use super::spelling::Spelling;
use serde_json::{Value, json};

use crate::PathStep;

/// What every object has, though a CRD's schema leaves it out.
static OBJECT: LazyLock<Value> = LazyLock::new(|| {
    let scalar = json!({"type": "string"});
    let fields = |names: &str| {
        let properties: serde_json::Map<_, _> = names.split(' ').map(|name| (name.into(), json!({}))).collect();
        json!({"type": "object", "properties": properties})
    };
    let list = |items: Value| json!({"type": "array", "items": items});
    let mut metadata =
        fields("name generateName namespace selfLink uid resourceVersion generation deletionGracePeriodSeconds");
    for (name, schema) in [
        ("creationTimestamp", json!({"format": "date-time"})),
        ("deletionTimestamp", json!({"format": "date-time"})),
        ("labels", json!({"type": "object", "additionalProperties": scalar})),
        ("annotations", json!({"type": "object", "additionalProperties": scalar})),
        ("finalizers", list(scalar.clone())),
        ("ownerReferences", list(fields("apiVersion kind name uid controller blockOwnerDeletion"))),
        ("managedFields", list(json!({"x-kubernetes-preserve-unknown-fields": true}))),
    ] {
        metadata["properties"][name] = schema;
    }
    json!({"apiVersion": scalar, "kind": scalar, "metadata": metadata})
});

/// The flags and numbers outside `status` that the server drops when they are zero. Its schema does not tell them
/// from those, such as `allowPrivilegeEscalation` and `runAsUser`, for which "not set" is a value of its own.
const DROPPED_AT_ZERO: &str = "chapAuthDiscovery chapAuthSession clusterScope deprecated exclusiveMaximum \
    exclusiveMinimum globalDefault healthCheckNodePort hostIPC hostNetwork hostPID hostPort initialDelaySeconds \
    insecureSkipTLSVerify minReadySeconds nodePort nullable partition paused preserveUnknownFields \
    publishNotReadyAddresses readOnly sslEnabled stdin stdinOnce tty uniqueItems unschedulable \
    x-kubernetes-embedded-resource x-kubernetes-int-or-string";

/// The schema of one version of a kind. The default knows nothing.
#[derive(Clone, Debug, Default)]
pub struct KindSchema {
    document: Arc<Value>,
    /// Where the kind is in `document`, as a JSON pointer.
    root: String,
}

impl KindSchema {
    /// `openapi` is the server's OpenAPI v3 document for the kind's group and version.
    pub fn built_in(openapi: Arc<Value>, kind: &str) -> Self {
        let is_kind = |schema: &Value| items(&schema["x-kubernetes-group-version-kind"]).any(|it| it["kind"] == kind);
        let mut schemas = openapi["components"]["schemas"].as_object().into_iter().flatten();
        let root = schemas.find(|(_, schema)| is_kind(schema)).map(|(name, _)| format!("/components/schemas/{name}"));
        root.map_or_else(Self::default, |root| Self { document: openapi, root })
    }

    pub fn custom(crd: Arc<Value>, version: &str) -> Self {
        let index = items(&crd["spec"]["versions"]).position(|served| served["name"] == version);
        let root = index.map(|index| format!("/spec/versions/{index}/schema/openAPIV3Schema"));
        root.map_or_else(Self::default, |root| Self { document: crd, root })
    }

    /// The whole object.
    pub fn root(&self) -> Field<'_> {
        let schema = self.document.pointer(&self.root).unwrap_or(&Value::Null);
        Field { schema, named: self.document.pointer("/components/schemas"), place: Position::Root, ..Field::default() }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Position {
    Root,
    Status,
    #[default]
    Other,
}

/// One place in a kind's schema. The default is a place of which nothing is known.
#[derive(Clone, Copy, Default)]
pub struct Field<'a> {
    schema: &'a Value,
    /// What `$ref` refers to. Only a built-in kind has it.
    named: Option<&'a Value>,
    /// The last part of the name that `$ref` gave, as `Quantity`.
    type_name: &'a str,
    place: Position,
    is_map_entry: bool,
    is_dropped_at_zero: bool,
}

impl<'a> Field<'a> {
    pub fn schema(self) -> &'a Value {
        self.schema
    }

    /// `None` if the schema has no such place, and allows none.
    pub fn follow(self, step: &PathStep) -> Option<Self> {
        let child = match step {
            PathStep::Key(key) => self.key(key),
            PathStep::AnyItem => self.item(),
        };
        (!child.schema.is_null() || self.takes_anything()).then_some(child)
    }

    pub(super) fn key(self, key: &str) -> Self {
        let is_resource = self.place == Position::Root || self.schema["x-kubernetes-embedded-resource"] == true;
        let common = OBJECT.get(key).filter(|_| is_resource && self.named.is_none());
        let Some(property) = common.or(self.schema["properties"].get(key)) else {
            let values = self.schema.get("additionalProperties").filter(|values| values.is_object());
            return Self { is_map_entry: true, ..self.child(values.unwrap_or_default()) };
        };
        let mut child = self.child(property);
        if self.place == Position::Root && key == "status" {
            child.place = Position::Status;
        }
        child.is_dropped_at_zero = self.named.is_some()
            && match child.schema["type"].as_str() {
                // A claim with no class gets the default one, and a claim with `""` gets none.
                Some("string") => self.type_name != "PersistentVolumeClaimSpec" || key != "storageClassName",
                Some("integer") if child.place == Position::Status => true,
                _ => DROPPED_AT_ZERO.split(' ').any(|name| name == key),
            };
        child
    }

    pub(super) fn item(self) -> Self {
        self.child(&self.schema["items"])
    }

    fn child(self, schema: &'a Value) -> Self {
        // The server wraps a `$ref` that has a description or a default in an `allOf`.
        let reference = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str());
        let name = reference.and_then(|reference| reference.rsplit('/').next()).unwrap_or_default();
        Self {
            schema: self.named.and_then(|named| named.get(name)).unwrap_or(schema),
            named: self.named,
            type_name: name.rsplit('.').next().unwrap_or_default(),
            place: if self.place == Position::Root { Position::Other } else { self.place },
            ..Self::default()
        }
    }

    fn takes_anything(self) -> bool {
        let schema = self.schema;
        // A built-in type with no fields, such as RawExtension, holds any JSON; a CRD's would be pruned.
        let is_raw = self.named.is_some()
            && schema.get("properties").or(schema.get("additionalProperties")).or(schema.get("oneOf")).is_none()
            && schema.get("type").is_none_or(|kind| kind == "object");
        is_raw
            || schema.is_null()
            || schema["x-kubernetes-preserve-unknown-fields"] == true
            || schema["additionalProperties"] == true
    }

    fn spelling(self) -> Option<Spelling> {
        // The suffixes, as controller-gen and as Kubernetes' own documentation list them.
        let pattern = self.schema["pattern"].as_str().unwrap_or_default();
        let has_quantity_pattern = pattern.contains("[KMGTPE]i") || pattern.contains("[eEinumkKMGTP]");
        Some(match (self.type_name, self.schema["format"].as_str()) {
            ("Quantity", _) if self.is_map_entry => Spelling::Resource,
            ("Quantity", _) => Spelling::Quantity,
            ("Time", _) => Spelling::Seconds,
            (_, Some("date-time" | "datetime")) => Spelling::Time,
            (_, Some("duration")) => Spelling::Duration,
            (_, Some("byte")) => Spelling::Base64,
            _ if has_quantity_pattern => Spelling::Quantity,
            _ if self.schema["x-kubernetes-int-or-string"] == true => Spelling::IntOrString,
            _ => return None,
        })
    }

    /// Whether two scalars are spellings of one value.
    pub(super) fn is_same(self, one: &Value, other: &Value) -> bool {
        self.spelling().is_some_and(|spelling| spelling.is_same(one, other))
    }

    /// The value that this field has when the server leaves it out.
    pub(super) fn left_out(self) -> Option<Value> {
        match self.schema["type"].as_str().filter(|_| self.is_dropped_at_zero)? {
            "string" => Some("".into()),
            "integer" => Some(0.into()),
            "boolean" => Some(false.into()),
            _ => None,
        }
    }

    /// What the field holds, if that is never the scalar `value`.
    pub fn rules_out(self, value: &Value) -> Option<&'static str> {
        if let Some(spelling) = self.spelling()
            && (value.is_string() || matches!(spelling, Spelling::Quantity | Spelling::Resource))
        {
            return spelling.rules_out(value);
        }
        if self.type_name == "IntOrString" {
            let is_quoted_number = value.as_str().is_some_and(|text| text.parse::<u32>().is_ok());
            return is_quoted_number.then_some("a number without quotes, a name or a percentage");
        }
        let (name, fits) = match self.schema["type"].as_str()? {
            "string" => (Self::TEXT, value.is_string()),
            "integer" | "number" => ("a number", value.is_number()),
            "boolean" => ("true or false", value.is_boolean()),
            "array" => ("a list", false),
            _ => ("a map", self.takes_anything()),
        };
        (!fits).then_some(name)
    }

    /// What the field holds, if `operator` can never match that.
    pub fn rules_out_operator(self, operator: Operator) -> Option<&'static str> {
        let is_amount =
            matches!(self.type_name, "Quantity" | "IntOrString") || self.schema["x-kubernetes-int-or-string"] == true;
        let (is_collection, is_number, is_text) = ((true, false, false), (false, true, false), (false, true, true));
        let is_other = (false, false, false);
        let (name, (has_length, has_amount, has_text)) = match (self.spelling(), self.schema["type"].as_str()) {
            (Some(Spelling::Seconds | Spelling::Time), _) => ("a time", is_other),
            (Some(Spelling::Duration), _) => ("a duration", is_other),
            (Some(Spelling::Base64), _) => ("base64", is_other),
            _ if is_amount => ("a number or a quantity", is_number),
            (_, Some("string")) => (Self::TEXT, is_text),
            (_, Some("integer" | "number")) => ("a number", is_number),
            (_, Some("boolean")) => ("true or false", is_other),
            (_, Some("array")) => ("a list", is_collection),
            (_, Some(_)) if !self.takes_anything() => ("a map", is_collection),
            _ => return None,
        };
        let fits = match operator {
            Operator::Length(_) => has_length,
            Operator::Bounds(_) => has_amount,
            Operator::Yaml(_) => has_text,
            _ => true,
        };
        (!fits).then_some(name)
    }

    pub const TEXT: &'static str = "a string";
}
