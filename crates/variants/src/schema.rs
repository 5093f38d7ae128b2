//! One version of a CRD: its fields, and the least object that it admits.

use std::sync::Arc;

use kubetrial_model::Json;
use serde_json::{Map, Value, json};

use crate::{Edit, Node, Path, Segment, Type, embedded};

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Schema {
    pub api_version: String,
    pub kind: String,
    root: Arc<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlacementField {
    /// It may have `[*]`: see [`Path::within`].
    pub path: Path,
    pub kind: Placement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Tolerations,
    NodeSelector,
}

/// What an object's author does not choose, or chooses the same for every kind.
pub(crate) const ENVELOPE: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];

impl Schema {
    /// `version` is as in `v1`. A version that has no schema, or that the CRD lacks, admits anything.
    pub fn of_crd(crd: &Value, version: &str) -> Self {
        let spec = &crd["spec"];
        let entry = spec["versions"].items().iter().find(|entry| entry["name"] == version);
        let root = entry.map(|entry| &entry["schema"]["openAPIV3Schema"]).filter(|root| root.is_object());
        let open = || json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        Self {
            api_version: format!("{}/{version}", spec["group"].text()),
            kind: spec["names"]["kind"].text().into(),
            root: Arc::new(root.map_or_else(open, without_prose)),
        }
    }

    /// This schema, with the sample's own values standing in where it keeps unknown fields.
    pub fn with(&self, sample: &Value) -> Self {
        let mut root = Value::clone(&self.root);
        learn(&mut root, sample);
        self.with_root(root)
    }

    /// The same kind, with another `openAPIV3Schema`.
    pub fn with_root(&self, root: Value) -> Self {
        Self { root: Arc::new(root), ..self.clone() }
    }

    pub fn root(&self) -> Node<'_> {
        Node::new(&self.root, "")
    }

    pub fn node(&self, path: &Path) -> Option<Node<'_>> {
        path.0.iter().try_fold(self.root(), |node, segment| node.child(segment))
    }

    /// Every field that variants reach, parents first. An embedded Kubernetes type has only its telling ones.
    pub fn fields(&self) -> Vec<Path> {
        let mut fields = Vec::new();
        self.walk(|path, _| fields.extend(matches!(path.0.last(), Some(Segment::Key(_))).then(|| path.clone())));
        fields
    }

    /// A place as a field: with `[*]` for its indexes and the keys of its maps.
    pub fn field_of(&self, place: &Path) -> Path {
        let mut node = Some(self.root());
        let general = |segment: &Segment| {
            let is_element = match segment {
                Segment::Key(key) => node.is_some_and(|node| node.property(key).is_none() && node.element().is_some()),
                _ => true,
            };
            node = node.and_then(|node| node.child(segment));
            if is_element { Segment::Each } else { segment.clone() }
        };
        place.0.iter().map(general).collect()
    }

    /// The lists of tolerations and the node selectors.
    pub fn placement_fields(&self) -> Vec<PlacementField> {
        let mut fields = Vec::new();
        self.walk(|path, node| {
            let name = path.name().to_lowercase();
            let element = node.element().map(Node::ty);
            let is_untold = |word: &str| name.ends_with(word) && node.is_open() && node.properties().next().is_none();
            let kind = match (node.ty(), element) {
                (Type::Array, Some(Type::Object | Type::Any)) if name.ends_with("tolerations") => {
                    Placement::Tolerations
                }
                (Type::Array, _) if node.element().is_some_and(embedded::is_toleration) => Placement::Tolerations,
                (Type::Object, Some(Type::String)) if name.contains("nodeselector") => Placement::NodeSelector,
                (Type::Object, None) if is_untold("nodeselector") => Placement::NodeSelector,
                _ => return,
            };
            fields.extend(
                matches!(path.0.last(), Some(Segment::Key(_))).then(|| PlacementField { path: path.clone(), kind }),
            );
        });
        fields
    }

    fn walk(&self, mut visit: impl FnMut(&Path, Node)) {
        fn below(path: &Path, node: Node, visit: &mut impl FnMut(&Path, Node)) {
            let fields = embedded::varied(node).filter(|child| !path.0.is_empty() || !ENVELOPE.contains(&child.name));
            let children = fields.map(|child| (path.key(child.name), child));
            for (path, child) in children.chain(node.element().map(|element| (path.join(Segment::Each), element))) {
                visit(&path, child);
                below(&path, child, visit);
            }
        }
        below(&Path::default(), self.root(), &mut visit);
    }

    /// An object named `sample`, with a `spec` and what is required. A CEL rule may still refuse it.
    pub fn least_object(&self) -> Value {
        let mut object = json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": "sample"}});
        let root = self.root();
        let is_wanted = |node: &Node| node.name == "spec" || root.requires(node.name);
        for node in root.properties().filter(is_wanted).filter(|node| !ENVELOPE[..3].contains(&node.name)) {
            object[node.name] = node.usual(0);
        }
        object
    }

    /// An edit that gives each missing ancestor of the place its required fields, or its default.
    pub fn set(&self, place: Path, value: Value) -> Edit {
        let mut node = Some(self.root());
        let ancestor = |segment| {
            node = node.and_then(|node| node.child(segment));
            node.map_or(Value::Null, Node::as_ancestor)
        };
        let ancestors = place.0[..place.0.len().saturating_sub(1)].iter().map(ancestor).collect();
        Edit { path: place, value: Some(value), ancestors }
    }
}

/// Descriptions are most of a large CRD.
fn without_prose(schema: &Value) -> Value {
    let keyword = |(key, value): (&String, &Value)| {
        let value = match (key.as_str(), value) {
            ("description" | "title" | "externalDocs", _) => return None,
            ("properties", Value::Object(map)) => {
                map.iter().map(|(name, child)| (name.clone(), without_prose(child))).collect()
            }
            ("items" | "additionalProperties" | "not", _) => without_prose(value),
            ("allOf" | "anyOf" | "oneOf", _) => value.items().iter().map(without_prose).collect(),
            _ => value.clone(),
        };
        Some((key.clone(), value))
    };
    schema.as_object().map_or_else(|| schema.clone(), |map| map.iter().filter_map(keyword).collect())
}

fn learn(schema: &mut Value, value: &Value) {
    if !schema.is_object() {
        *schema = json!({"x-kubernetes-preserve-unknown-fields": true});
    }
    let node = Node::new(schema, "");
    let is_open = node.is_open();
    if node.ty() == Type::Any && !value.is_null() {
        schema["type"] = Type::of(value).word().into();
    }
    for item in value.items() {
        learn(&mut schema["items"], item);
    }
    for (key, child) in value.as_object().into_iter().flatten() {
        let is_known = schema["properties"].get(key).is_some();
        if !is_known && schema["additionalProperties"].is_object() {
            learn(&mut schema["additionalProperties"], child);
        } else if is_known || is_open {
            if !schema["properties"].is_object() {
                schema["properties"] = Map::new().into();
            }
            let property = &mut schema["properties"][key];
            let is_string_map = ["labels", "annotations", "nodeSelector"].contains(&key.as_str()) && child.is_object();
            if !is_known && is_string_map {
                *property = json!({"type": "object", "additionalProperties": {"type": "string"}});
            }
            learn(property, child);
        }
    }
}
