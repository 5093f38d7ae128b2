//! Builds the Node object of a simulated node. Its conditions and taints must agree, or a real controller changes them.

use std::collections::BTreeMap;

use kubetrial_model::{Json, Node, NodeState};
use serde_json::{Value, json};

use super::now;
use crate::binaries::Version;

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

/// A condition, its taint, and the kubelet's reason when it is false and when it is true.
const PRESSURES: [[&str; 4]; 3] = [
    ["MemoryPressure", "memory-pressure", "KubeletHasSufficientMemory", "KubeletHasInsufficientMemory"],
    ["DiskPressure", "disk-pressure", "KubeletHasNoDiskPressure", "KubeletHasDiskPressure"],
    ["PIDPressure", "pid-pressure", "KubeletHasSufficientPID", "KubeletHasInsufficientPID"],
];

/// From 1.35 a kubelet lists what it can do, and the scheduler and a resize go by that list. A simulated node can do
/// all that 1.37 knows (`nodedeclaredfeatures/features` in k8s.io/component-helpers). The list must be sorted.
const DECLARED_FEATURES: [&str; 10] = [
    "DRANodeAllocatableResources",
    "DRAOptionalNodeOperations",
    "ExtendWebSocketsToKubelet",
    "GuaranteedQoSPodCPUResize",
    "InPlacePodLevelResourcesVerticalScaling",
    "InPlacePodVerticalScalingInitContainers",
    "InPlacePodVerticalScalingMemoryBackedVolumes",
    "RestartAllContainersOnContainerExits",
    "UserNamespacesHostNetworkSupport",
    "VolumeBindMountOptions",
];

pub trait SimulatedNode {
    /// `version` is the kubelet's, as in `v1.34.3`. There is no pod CIDR, which would crash kindnet.
    fn object(&self, version: &str) -> Value;
    /// Whether the two differ only in ways that leave a node's status as it is.
    fn has_status_of(&self, other: &Self) -> bool;
    fn all_labels(&self) -> BTreeMap<String, String>;
}

impl SimulatedNode for Node {
    fn object(&self, version: &str) -> Value {
        let labels = self.all_labels();
        let mut capacity = json!({"cpu": "32", "memory": "128Gi", "ephemeral-storage": "1Ti", "pods": "110"});
        for (resource, quantity) in &self.capacity {
            capacity[resource] = quantity.as_str().into();
        }
        let taints = all_taints(self);
        let mut node = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "labels": labels},
            "spec": {"unschedulable": has_taint(&taints, UNSCHEDULABLE), "taints": taints},
            "status": {
                "capacity": capacity,
                "allocatable": capacity,
                "conditions": conditions(&taints),
                "nodeInfo": {
                    "architecture": labels["kubernetes.io/arch"],
                    "operatingSystem": labels["kubernetes.io/os"],
                    "osImage": "Ubuntu 24.04 LTS",
                    "kernelVersion": "6.8.0-generic",
                    "containerRuntimeVersion": "containerd://2.0.0",
                    "kubeletVersion": version,
                },
            },
        });
        if Version::of_build(version).is_some_and(|version| version.minor >= 35) {
            node["status"]["declaredFeatures"] = json!(DECLARED_FEATURES);
        }
        node
    }

    fn has_status_of(&self, other: &Self) -> bool {
        let traits = |node: &Self| {
            let labels = node.all_labels();
            let platform = ["kubernetes.io/os", "kubernetes.io/arch"].map(|key| labels.get(key).cloned());
            let mut taints = node.taints.clone();
            taints.retain(|taint| taint.key.starts_with("node.kubernetes.io/"));
            (node.state, platform, taints)
        };
        self.capacity == other.capacity && traits(self) == traits(other)
    }

    fn all_labels(&self) -> BTreeMap<String, String> {
        let mut labels = self.labels.clone();
        // A node's name may be longer than a label's value.
        let hostname = self.name.get(..63).unwrap_or(&self.name).trim_end_matches(['-', '.']);
        labels.entry("kubernetes.io/hostname".into()).or_insert_with(|| hostname.into());
        for (key, default) in [("kubernetes.io/os", "linux"), ("kubernetes.io/arch", "amd64")] {
            let beta = format!("beta.{key}");
            let value = labels.get(key).or(labels.get(&beta)).map_or(default, String::as_str).to_owned();
            // The node lifecycle controller would copy it there, at a moment of its own choosing.
            labels.insert(beta, value.clone());
            labels.insert(key.into(), value);
        }
        labels
    }
}

fn all_taints(node: &Node) -> Vec<Value> {
    let of_state: &[(&str, &str)] = match node.state {
        NodeState::Ready => &[],
        NodeState::NotReady => &[(NOT_READY, "NoSchedule"), (NOT_READY, "NoExecute")],
        NodeState::Unreachable => &[(UNREACHABLE, "NoSchedule"), (UNREACHABLE, "NoExecute")],
        NodeState::Cordoned => &[(UNSCHEDULABLE, "NoSchedule")],
    };
    let mut taints: Vec<Value> = node.taints.iter().map(|taint| json!(taint)).collect();
    for (key, effect) in of_state {
        if !taints.iter().any(|taint| taint["key"] == *key && taint["effect"] == *effect) {
            taints.push(json!({"key": key, "effect": effect, "timeAdded": now()}));
        }
    }
    taints
}

fn has_taint(taints: &[Value], key: &str) -> bool {
    taints.iter().any(|taint| taint["key"].text() == key && taint["effect"] == "NoSchedule")
}

/// The conditions follow from the taints, because the node lifecycle controller, idle as it is,
/// removes any of its own `NoSchedule` taints that no condition explains.
fn conditions(taints: &[Value]) -> Vec<Value> {
    let time = now();
    let condition = |name: &str, status: &str, reason: &str, message: &str| {
        json!({"type": name, "status": status, "reason": reason, "message": message,
            "lastHeartbeatTime": time, "lastTransitionTime": time})
    };
    let unknown = |name| condition(name, "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.");
    let unreachable = has_taint(taints, UNREACHABLE);
    let mut conditions = Vec::new();
    for [name, taint, calm, pressed] in PRESSURES {
        conditions.push(if has_taint(taints, &format!("node.kubernetes.io/{taint}")) {
            condition(name, "True", pressed, "")
        } else if unreachable {
            unknown(name)
        } else {
            condition(name, "False", calm, "")
        });
    }
    if has_taint(taints, "node.kubernetes.io/network-unavailable") {
        conditions.push(condition("NetworkUnavailable", "True", "NoRouteCreated", ""));
    }
    conditions.push(if unreachable {
        unknown("Ready")
    } else if has_taint(taints, NOT_READY) {
        condition("Ready", "False", "KubeletNotReady", "container runtime is down")
    } else {
        condition("Ready", "True", "KubeletReady", "kubelet is posting ready status")
    });
    conditions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pressure_taint_brings_the_condition_that_keeps_it_in_place() {
        let taints =
            serde_json::from_value(json!([{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}]))
                .unwrap();
        let node = Node { name: "a".into(), taints, ..Node::default() }.object("v1.34.3");
        assert!(node.is("DiskPressure") && node.is("Ready") && !node.is("MemoryPressure"));
    }

    #[test]
    fn features_are_declared_in_order_where_the_server_knows_the_field() {
        let declared = |version| Node::default().object(version)["status"]["declaredFeatures"].take();
        assert!(declared("v1.34.3").is_null());
        let features = declared("v1.36.1");
        assert!(features.items().contains(&json!("RestartAllContainersOnContainerExits")));
        assert!(features.items().is_sorted_by_key(|feature| feature.text()));
    }

    #[test]
    fn an_overridden_os_reaches_every_place_that_tells_it() {
        let labels = [("kubernetes.io/os".to_owned(), "windows".to_owned())].into();
        let node = Node { name: "a".into(), labels, ..Node::default() }.object("v1.34.3");
        assert_eq!(node["metadata"]["labels"]["beta.kubernetes.io/os"], "windows");
        assert_eq!(node["status"]["nodeInfo"]["operatingSystem"], "windows");
    }
}
