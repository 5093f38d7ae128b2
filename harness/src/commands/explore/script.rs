//! A trial as a scenario file. What is run and what is saved are the same text, so that a finding is a test.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use kubetrial_model::{Json, Node, NodeState};
use kubetrial_variants::Placement;
use serde_json::{Map, Value, json};

use super::samples::Sample;
use crate::writing::patch;

const DEFAULT_WITHIN: Duration = Duration::from_secs(10);

/// What is done to an input.
#[derive(Clone, Debug, Default)]
pub struct Journey {
    /// It is created as the first, and updated to each other. They have no marks yet.
    pub states: Vec<Value>,
    pub marks: Vec<Placement>,
    pub deletes: bool,
    /// The write of the last step, from 1, at which the program is killed.
    pub kill: Option<usize>,
}

impl Journey {
    pub fn through(states: &[&Value], marks: &[Placement]) -> Self {
        Self { states: states.iter().copied().cloned().collect(), marks: marks.to_vec(), ..Self::default() }
    }

    pub fn last(&self) -> &Value {
        &self.states[self.states.len() - 1]
    }

    pub fn steps(&self) -> usize {
        self.states.len() + usize::from(self.deletes)
    }

    pub fn first_steps(&self, count: usize) -> Self {
        let states = self.states.iter().take(count.max(1)).cloned().collect();
        Self { states, deletes: count > self.states.len(), ..self.clone() }
    }
}

/// Each step expects `handled`.
#[derive(Clone)]
pub struct Script {
    /// With their marks.
    pub states: Vec<Value>,
    pub deletes: bool,
    pub interrupts: bool,
    pub nodes: Vec<Node>,
    pub within: Duration,
    /// What the last step expects besides.
    pub expect: Map<String, Value>,
}

impl Script {
    /// From `folder` it refers to the sample's file, if there is one.
    pub fn document(&self, sample: &Sample, folder: Option<&Path>) -> Map<String, Value> {
        let (input, mut document) = (&self.states[0], Map::new());
        let mut add = |key: &str, value: Value| document.extend(filled(key, value));
        add("nodes", self.nodes.iter().map(node).collect());
        let namespace = [("labels", &sample.namespace.labels), ("annotations", &sample.namespace.annotations)];
        add("namespace", namespace.into_iter().flat_map(|(key, map)| filled(key, json!(map))).collect());
        add("given", json!(sample.given));
        match sample.file.as_ref().zip(folder) {
            Some(((file, original), folder)) => {
                add("input", json!({"file": pathdiff::diff_paths(file, folder).as_deref().unwrap_or(file)}));
                add("patch", patch(original, input));
            }
            None => add("input", input.clone()),
        }
        let mut steps = [vec![json!({})], self.later_actions()].concat();
        let last = steps.len() - 1;
        for (index, step) in steps.iter_mut().enumerate() {
            if index == last && self.interrupts {
                step["interrupt"] = true.into();
            }
            step["expect"] = json!({"handled": true});
            if self.within > DEFAULT_WITHIN {
                step["expect"]["within"] = format!("{}s", self.within.as_secs()).into();
            }
            self.expect.iter().filter(|_| index == last).for_each(|(key, value)| step["expect"][key] = value.clone());
        }
        steps.remove(0).as_object().into_iter().flatten().for_each(|(key, value)| add(key, value.clone()));
        add("then", steps.into());
        document
    }

    pub fn later_actions(&self) -> Vec<Value> {
        let updates =
            self.states.iter().tuple_windows().map(|(old, new)| json!({"update": {"patch": patch(old, new)}}));
        let delete = json!({"delete": format!("{}/{}", self.states[0].kind(), self.states[0].name())});
        updates.chain(self.deletes.then_some(delete)).collect()
    }
}

fn filled(key: &str, value: Value) -> Option<(String, Value)> {
    (value != json!([]) && value != json!({})).then(|| (key.to_owned(), value))
}

fn node(node: &Node) -> Value {
    let state = if node.state == NodeState::Ready { json!({}) } else { json!(node.state) };
    let taints = node.taints.iter().map(ToString::to_string).collect();
    let keys = [("name", json!(node.name)), ("labels", json!(node.labels)), ("taints", taints)];
    let keys = keys.into_iter().chain([("capacity", json!(node.capacity)), ("state", state)]);
    keys.flat_map(|(key, value)| filled(key, value)).collect()
}
