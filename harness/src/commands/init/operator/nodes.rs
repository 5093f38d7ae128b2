//! The nodes for an operator's sample: they have the labels and resources that the sample and the operator ask for.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use kubetrial_model::Json;
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::commands::init::project::walk_own_files;

/// Operators of hardware act only on nodes that Node Feature Discovery has labelled.
static FEATURE_LABEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(feature\.node\.kubernetes\.io/([\w.-]+))""#).expect("it is a valid pattern"));
const FEATURE_VALUES: [(&str, &str); 3] = [
    ("system-os_release.ID", "ubuntu"),
    ("system-os_release.VERSION_ID", "24.04"),
    ("kernel-version.full", "6.8.0-generic"),
];

/// The labels of Node Feature Discovery that the Go sources of `module` name, with a plausible value for each.
pub fn find_feature_labels(module: &Path) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::new();
    for path in walk_own_files(module, usize::MAX) {
        let name = path.strip_prefix(module).unwrap_or(&path).to_string_lossy();
        if !name.ends_with(".go") || name.contains("test") {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        // `contains` is much quicker than the regular expression in a debug build.
        for captures in FEATURE_LABEL.captures_iter(if text.contains("feature.node.") { &text } else { "" }) {
            let (_, [label, feature]) = captures.extract();
            let known_value = FEATURE_VALUES.iter().find(|(known, _)| *known == feature).map(|(_, value)| *value);
            let value = known_value.or(feature.ends_with(".present").then_some("true"));
            labels.extend(value.map(|value| (label.to_owned(), value.to_owned())));
        }
    }
    labels
}

/// The entry of `nodes` for a sample's `objects`.
pub fn build_node_group<'a>(
    objects: impl Iterator<Item = &'a Value>,
    feature_labels: &BTreeMap<String, String>,
) -> Value {
    let mut labels: Map<_, _> = feature_labels.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    let mut capacity = Map::new();
    let mut pending: Vec<&Value> = objects.collect();
    while let Some(value) = pending.pop() {
        pending.extend(value.items());
        for (key, child) in value.as_object().into_iter().flatten() {
            let entries = child.as_object().into_iter().flatten();
            match key.as_str() {
                "nodeSelector" => labels.extend(
                    entries.filter(|(_, value)| value.is_string()).map(|(name, value)| (name.clone(), value.clone())),
                ),
                "limits" | "requests" => capacity.extend(
                    entries.filter(|(name, _)| name.contains('/')).map(|(name, _)| (name.clone(), json!("64"))),
                ),
                _ => pending.push(child),
            }
        }
    }
    let mut group = json!({"name": "worker", "count": 3});
    for (key, entries) in
        [("labels", labels), ("capacity", capacity)].into_iter().filter(|(_, entries)| !entries.is_empty())
    {
        group[key] = entries.into();
    }
    group
}
