//! Precomputes, bottom-up, values that satisfy the CEL rules of each schema node.
//!
//! A search that adds a field then gets a valid subtree at once. Otherwise it would solve the same union or string
//! rules for every candidate, and backtrack through them whenever an unrelated goal fails.

use std::collections::HashMap;

use itertools::Itertools;
use kubetrial_variants::{EXAMPLES, Node, Path, Type};
use serde_json::{Value, json};

use crate::draft::Draft;
use crate::version::Version;

/// The number of distinct examples of a scalar, which a list needs for distinct items.
const SCALAR_EXAMPLE_COUNT: usize = 12;
/// A scalar needs no examples if this many of its ordinary values satisfy its rules.
const CHECKED_SCALAR_COUNT: usize = 3;

impl Version {
    /// Returns this version with [`EXAMPLES`] on each node whose rules reject its usual value.
    pub fn with_examples(&self) -> Self {
        let mut root = self.schema.root().json.clone();
        Annotator { version: self, cache: HashMap::new() }.annotate_children(&mut root, "");
        self.with_root(root)
    }
}

struct Annotator<'a> {
    version: &'a Version,
    /// The examples by their wrapped schema, since a CRD repeats its types.
    cache: HashMap<Value, Vec<Value>>,
}

impl Annotator<'_> {
    fn annotate_children(&mut self, schema: &mut Value, name: &str) {
        for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("properties", Value::Object(properties)) => {
                    properties.iter_mut().for_each(|(name, property)| self.annotate(property, name));
                }
                ("items" | "additionalProperties", element) => self.annotate(element, name),
                _ => {}
            }
        }
    }

    fn annotate(&mut self, schema: &mut Value, name: &str) {
        self.annotate_children(schema, name);
        if Node::new(schema, name).rules().is_empty() {
            return;
        }
        let wrapper = json!({"type": "object", "properties": {name: schema}});
        let examples = self.cache.entry(wrapper).or_insert_with_key(|wrapper| {
            let mut version = self.version.with_root(wrapper.clone());
            version.has_status = false;
            find_examples(&version, name).unwrap_or_default()
        });
        if !examples.is_empty() {
            schema[EXAMPLES] = examples.clone().into();
        }
    }
}

/// `version` has the single property `name`. Returns `None` if it needs no example, or if none was found.
fn find_examples(version: &Version, name: &str) -> Option<Vec<Value>> {
    let field = Path::default().key(name);
    let node = version.schema.node(&field)?;
    let create_draft = |value: &Value| Draft::new(version, &json!({name: value})).holding(field.clone());
    let usual = node.usual(0);
    let repair = || create_draft(&usual).mended().next().and_then(|draft| field.get(&draft.attempt().sent).cloned());
    if matches!(node.ty(), Type::Object | Type::Array | Type::Any) {
        return repair().filter(|example| *example != usual).map(|example| vec![example]);
    }
    let draft = create_draft(&usual);
    let is_valid = |value: &Value| draft.satisfies_own_rules(&field, value);
    if node.ordinary_scalars().take(CHECKED_SCALAR_COUNT).all(|value| is_valid(&value)) {
        return None;
    }
    let first = repair()?;
    let others = draft.generate_values(&field, node, Some(&first), Default::default()).filter(is_valid);
    Some([first.clone()].into_iter().chain(others).take(SCALAR_EXAMPLE_COUNT).collect_vec())
}
