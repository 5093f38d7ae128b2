//! A watched object. Whether a pod was bound before a node changed cannot be read from either, so it is kept here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use crate::simulation::{LABEL_PREFIX, VOLUME_LABEL};
use crate::{Json, kind};

/// An object, and what its present state no longer tells of its past.
#[derive(Clone, Debug)]
pub struct Entry {
    pub object: Arc<Value>,
    /// The revision at which it was first seen.
    pub appeared: u64,
    /// For a pod, the revision at which it was bound; for a node, that of the last change that a scheduler heeds.
    pub placed: u64,
    /// The revision at which a pod's tolerations or a controller's template were last seen to change, or 0.
    pub edited: u64,
}

impl Entry {
    pub fn new(object: Value, earlier: Option<&Entry>) -> Self {
        let revision = object.revision();
        let earlier = earlier.filter(|earlier| earlier.object.uid() == object.uid());
        let is_placed_as = |earlier: &&Entry| {
            if kind::NODE.describes(&object) {
                schedules_alike(&earlier.object, &object)
            } else {
                earlier.object.node_name() == object.node_name()
            }
        };
        let is_edited =
            |earlier: &Value| ["tolerations", "template"].iter().any(|key| earlier["spec"][key] != object["spec"][key]);
        Self {
            appeared: earlier.map_or(revision, |earlier| earlier.appeared),
            placed: earlier.filter(is_placed_as).map_or(revision, |earlier| earlier.placed),
            edited: earlier.map_or(0, |earlier| if is_edited(&earlier.object) { revision } else { earlier.edited }),
            object: Arc::new(object),
        }
    }

    /// Its owners. A simulated volume belongs to its claim, which the API cannot express.
    pub fn owners(&self) -> impl Iterator<Item = &str> {
        let claim = self.object["metadata"]["labels"][VOLUME_LABEL].as_str();
        self.object.owner_uids().chain(claim)
    }
}

fn schedules_alike(one: &Value, other: &Value) -> bool {
    fn labels(node: &Value) -> BTreeMap<&String, &Value> {
        let all = node["metadata"]["labels"].as_object().into_iter().flatten();
        all.filter(|(key, _)| !key.starts_with(LABEL_PREFIX)).collect()
    }
    fn taints(node: &Value) -> BTreeSet<[&str; 3]> {
        let all = node["spec"]["taints"].items().iter();
        all.map(|taint| [taint["key"].text(), taint["value"].text(), taint["effect"].text()]).collect()
    }
    labels(one) == labels(other)
        && taints(one) == taints(other)
        && one["spec"]["unschedulable"] == other["spec"]["unschedulable"]
        && one["status"]["allocatable"] == other["status"]["allocatable"]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(revision: u64, labels: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "Node",
            "metadata": {"name": "a", "uid": "u", "resourceVersion": revision.to_string(), "labels": labels}})
    }

    #[test]
    fn our_own_labels_are_no_change_to_a_node() {
        let first = Entry::new(node(1, json!({"pool": "a"})), None);
        let touched = Entry::new(node(2, json!({"pool": "a", "kubetrial.test/touch": "1"})), Some(&first));
        let moved = Entry::new(node(3, json!({"pool": "b"})), Some(&touched));
        assert_eq!((touched.placed, moved.placed, moved.appeared), (1, 3, 1));
    }
}
