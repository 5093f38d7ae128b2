//! Makes up an audit's nodes: plain, tainted and broken ones, so that each mistake in a toleration has one to show on.

use std::collections::BTreeMap;

use kubetrial_model::{Node, NodeState, Taint};
use serde_json::Value;

use super::prepare::ChartWorkload;

const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
pub const BROKEN: [(NodeState, &str); 3] =
    [(NodeState::NotReady, "not-ready"), (NodeState::Unreachable, "unreachable"), (NodeState::Cordoned, "cordoned")];

pub struct AuditNodes {
    /// The pool's taints. Without any, there is no pool.
    pub taints: Vec<Taint>,
    pub members: Vec<Member>,
}

pub struct Member {
    pub node: Node,
    pub in_pool: bool,
}

impl Member {
    pub fn is_broken(&self) -> bool {
        self.node.state != NodeState::Ready
    }
}

impl AuditNodes {
    pub fn new(taints: &[Taint], labels: &[(String, String)], workloads: &[ChartWorkload]) -> Self {
        let mut distinct: Vec<Taint> = Vec::new();
        for taint in taints {
            if !distinct.contains(taint) {
                distinct.push(taint.clone());
            }
        }
        let capacity = special_resources(workloads);
        let mut members = Vec::new();
        for in_pool in [false, true].into_iter().filter(|&in_pool| !in_pool || !taints.is_empty()) {
            let (group, prefix) = if in_pool { ("pool", "pool-") } else { ("plain", "") };
            let healthy = (0..3).map(|index| (NodeState::Ready, format!("{group}-{index}")));
            let broken = BROKEN.map(|(state, name)| (state, format!("{prefix}{name}")));
            for ((state, name), zone) in healthy.chain(broken).zip(ZONES.iter().cycle()) {
                // Charts spread over zones, and a node with none would fit none of those.
                let place = [("zone", *zone), ("region", "region-a")];
                let place = place.map(|(key, value)| (format!("topology.kubernetes.io/{key}"), value.to_owned()));
                let node = Node {
                    name,
                    labels: place.into_iter().chain(labels.iter().cloned()).collect(),
                    taints: if in_pool { distinct.clone() } else { Vec::new() },
                    capacity: capacity.clone(),
                    state,
                };
                members.push(Member { node, in_pool });
            }
        }
        Self { taints: distinct, members }
    }

    pub fn nodes(&self) -> Vec<Node> {
        self.members.iter().map(|member| member.node.clone()).collect()
    }

    /// The node without the pool's taints that is otherwise like this one.
    pub fn plain_twin(&self, index: usize) -> &Member {
        &self.members[index % (2 * ZONES.len())]
    }
}

/// Plenty of each device and huge page that a pod asks for: the audit is about taints, not about hardware.
fn special_resources(workloads: &[ChartWorkload]) -> BTreeMap<String, String> {
    let containers = workloads.iter().flat_map(|workload| {
        ["initContainers", "containers"].map(|key| workload.pod_spec[key].as_array()).into_iter().flatten().flatten()
    });
    // Neither kind can be requested without a limit.
    let names = containers.filter_map(|container: &Value| container["resources"]["limits"].as_object()).flatten();
    let plenty = |(name, _): (&String, _)| match name {
        _ if name.starts_with("hugepages-") => Some((name.clone(), "64Gi".into())),
        _ if name.contains('/') => Some((name.clone(), "1000000".into())),
        _ => None,
    };
    names.filter_map(plenty).collect()
}
