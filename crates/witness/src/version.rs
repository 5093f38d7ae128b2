//! One version of a CRD, as a search reads it: its schema, its parsed rules, and the places at which they apply.

use std::cell::RefCell;
use std::collections::HashMap;

use kubetrial_model::Json;
use kubetrial_variants::{Node, Path, Schema, Segment};
use serde_json::{Value, json};

use crate::cel::Expr;

/// What the server asks of every name.
const NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

pub struct Version {
    pub schema: Schema,
    /// Its status is a subresource.
    pub has_status: bool,
    trees: RefCell<HashMap<String, Expr>>,
}

/// An entry of `x-kubernetes-validations`, at a field or at one place of it.
#[derive(Clone, Debug)]
pub struct Rule<'a> {
    pub entry: &'a Value,
    pub at: Path,
}

impl Rule<'_> {
    pub fn is(&self, other: &Rule) -> bool {
        self.at.0.len() == other.at.0.len() && self.at.starts_with(&other.at) && self.entry == other.entry
    }

    pub fn text(&self) -> &str {
        self.entry["rule"].text()
    }

    /// It runs even where there is no earlier value.
    pub fn has_optional_old_self(&self) -> bool {
        self.entry["optionalOldSelf"] == true
    }
}

impl Version {
    pub fn of(crd: &Value, name: &str) -> Self {
        let schema = Schema::of_crd(crd, name);
        let has_status = entry_of(crd, name).is_some_and(|(_, entry)| entry["subresources"]["status"].is_object());
        let root = with_envelope(schema.root().json.clone());
        Self { schema: schema.with_root(root), has_status, trees: RefCell::default() }
    }

    pub fn with_root(&self, root: Value) -> Self {
        Self { schema: self.schema.with_root(root), has_status: self.has_status, trees: self.trees.clone() }
    }

    pub fn tree(&self, rule: &Rule) -> Expr {
        self.trees.borrow_mut().entry(rule.text().into()).or_insert_with(|| Expr::parse(rule.text())).clone()
    }

    /// The rules that an object meets, the innermost first.
    pub fn rules_in(&self, object: &Value) -> Vec<Rule<'_>> {
        fn walk<'a>(node: Node<'a>, value: &Value, at: &mut Path, rules: &mut Vec<Rule<'a>>) {
            let entries = value.as_object().into_iter().flatten().map(|(key, it)| (Segment::Key(key.clone()), it));
            let items = value.items().iter().enumerate().map(|(index, item)| (Segment::Index(index), item));
            for (segment, value) in entries.chain(items).filter(|(_, value)| !value.is_null()) {
                let Some(child) = node.child(&segment) else { continue };
                at.0.push(segment);
                walk(child, value, at, rules);
                at.0.pop();
            }
            rules.extend(node.rules().iter().map(|entry| Rule { entry, at: at.clone() }));
        }
        let mut rules = Vec::new();
        walk(self.schema.root(), object, &mut Path::default(), &mut rules);
        rules
    }

    /// The samples of this kind in this version, each with its index. One that was written in another version may do,
    /// so those come last.
    pub fn samples(&self, samples: &[Value]) -> Vec<(usize, Value)> {
        let group = self.schema.api_version.split('/').next().unwrap_or_default();
        let of_kind = samples.iter().enumerate().filter(|(_, it)| it.kind() == self.schema.kind && it.group() == group);
        let (own, others): (Vec<_>, Vec<_>) = of_kind.partition(|(_, it)| it.api_version() == self.schema.api_version);
        let adapted = |(index, sample): (usize, &Value)| {
            let mut sample = as_sample(sample);
            sample["apiVersion"] = self.schema.api_version.as_str().into();
            if let Some(fields) = sample.as_object_mut().filter(|_| self.has_status) {
                fields.shift_remove("status");
            }
            (index, sample)
        };
        own.into_iter().chain(others).map(adapted).collect()
    }
}

/// An entry of `versions`, and its index.
pub fn entry_of<'a>(crd: &'a Value, name: &str) -> Option<(usize, &'a Value)> {
    crd["spec"]["versions"].items().iter().enumerate().find(|(_, entry)| entry["name"] == name)
}

/// An object without the metadata that ties it to a namespace or a cluster.
pub fn as_sample(object: &Value) -> Value {
    let mut sample = object.clone();
    sample["metadata"] = json!({"name": if object.name().is_empty() { "sample" } else { object.name() }});
    for key in ["labels", "annotations"].into_iter().filter(|key| object["metadata"][key].is_object()) {
        sample["metadata"][key] = object["metadata"][key].clone();
    }
    sample
}

/// Every object has these fields, whether or not its schema lists them. A rule may read its name.
fn with_envelope(mut root: Value) -> Value {
    let declared = root["properties"]["metadata"]["properties"]["name"].as_object().cloned().unwrap_or_default();
    let mut name = json!({"type": "string", "allOf": [{"pattern": NAME, "maxLength": 253}]});
    declared.into_iter().for_each(|(keyword, value)| name[keyword] = value);
    let mut properties = root["properties"].as_object().cloned().unwrap_or_default();
    properties.insert("metadata".into(), json!({"type": "object", "required": ["name"], "properties": {"name": name}}));
    for fixed in ["apiVersion", "kind"] {
        properties.shift_remove(fixed);
    }
    root["properties"] = properties.into();
    root
}
