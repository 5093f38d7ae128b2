//! Variants of a custom resource, from its CRD's schema and a sample: pure, seeded, and likeliest to find a bug first.
//!
//! A variant keeps to the schema as far as this crate can tell. That only saves requests: the API server decides what
//! is admitted, and it alone runs CEL rules and webhooks.
//!
//! This crate is a part of `kubetrial` and has no stable interface of its own.
#![allow(missing_docs)]

mod admits;
mod edit;
mod embedded;
mod hints;
mod node;
mod pairs;
mod path;
mod pattern;
mod scalars;
mod schema;
mod shrink;
mod singles;
mod values;

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::Value;

pub use edit::Edit;
pub use hints::{Hints, Name, Role};
pub use node::{EXAMPLES, Node, Type};
pub use path::{Path, Segment};
pub use pattern::Pattern;
pub use schema::{Placement, PlacementField, Schema};
pub use shrink::{differences, shrink};

/// A sample with one or two changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    pub edits: Vec<Edit>,
    /// As in `spec.replicas is 0`.
    pub why: String,
}

impl Variant {
    pub fn apply(&self, sample: &Value) -> Value {
        let mut object = sample.clone();
        self.edits.iter().for_each(|edit| edit.apply(&mut object));
        object
    }
}

/// Single changes, and then pairs of them. No two give the same object, and none gives the sample. The seed orders
/// those that are equally likely.
pub fn variants(
    schema: &Schema,
    sample: &Value,
    hints: &Hints,
    seed: u64,
) -> impl Iterator<Item = Variant> + Send + use<> {
    let singles = singles::ranked(&schema.with(sample), sample, hints, seed);
    let sample = sample.clone();
    let mut seen = HashSet::from([fingerprint(&sample)]);
    pairs::after_singles(singles).filter(move |variant| seen.insert(fingerprint(&variant.apply(&sample))))
}

/// Equal for equal objects, whatever the order of their keys.
pub fn fingerprint(object: &Value) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(object)
}
