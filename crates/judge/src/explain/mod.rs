//! The two things that kubetrial computes itself: why a pod fits a node or not, and when it is evicted.
//!
//! Each file follows one or two of the scheduler's filter plugins. The engine's `differential` test holds them against the real programs.

mod labels;
mod neighbours;
mod node_affinity;
mod ports;
mod resources;
mod spread;
mod taints;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde_json::{Value, json};

pub use labels::selects;
pub use node_affinity::objections as unmet_selectors;
pub use taints::{describe as describe_toleration, evicted_after, toleration_of};

/// The rest of the cluster, as live objects.
pub struct Scene<'a> {
    pub nodes: &'a [&'a Value],
    /// The pods that take up room: bound, and not finished. The pod being explained may be among them.
    pub pods: &'a [&'a Value],
    /// For a `namespaceSelector`. One that is missing has only the label with its name.
    pub namespaces: &'a [&'a Value],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    pub fits: bool,
    /// Where it does not fit, every reason; where it does, the tolerations that let it. May be empty.
    pub why: String,
}

/// One explanation for each of the scene's nodes, in order.
pub fn pod_on_nodes(pod: &Value, scene: &Scene) -> Vec<Explanation> {
    let is_itself = |other: &Value| name(other) == name(pod) && namespace(other) == namespace(pod);
    on_nodes(pod, scene, is_itself)
}

/// The same for a DaemonSet, as its controller decides: from the template, with the tolerations that it adds.
/// The scheduler then still has to find room on each node.
pub fn daemon_set_on_nodes(daemon_set: &Value, scene: &Scene) -> Vec<Explanation> {
    let template = &daemon_set["spec"]["template"];
    let mut pod = json!({
        "metadata": {"namespace": namespace(daemon_set), "labels": template["metadata"]["labels"]},
        "spec": template["spec"].as_object().cloned().unwrap_or_default(),
    });
    pod["spec"]["tolerations"] = taints::of_daemon_pod(&pod["spec"]);
    let is_its_own = |other: &Value| {
        namespace(other) == namespace(daemon_set)
            && list(&other["metadata"]["ownerReferences"])
                .iter()
                .any(|owner| owner["kind"] == "DaemonSet" && owner["name"] == name(daemon_set))
    };
    on_nodes(&pod, scene, is_its_own)
}

/// A node and the other pods on it.
struct OccupiedNode<'a> {
    node: &'a Value,
    pods: Vec<&'a Value>,
}

impl<'a> OccupiedNode<'a> {
    fn label(&self, key: &str) -> Option<&'a str> {
        self.node["metadata"]["labels"][key].as_str()
    }
}

fn on_nodes(pod: &Value, scene: &Scene, is_own: impl Fn(&Value) -> bool) -> Vec<Explanation> {
    if let Some(pinned) = pinned_node(pod) {
        let explain =
            |node: &&Value| Explanation { fits: name(node) == pinned, why: format!("its nodeName is {pinned}") };
        return scene.nodes.iter().map(explain).collect();
    }

    let mut by_node: HashMap<&str, Vec<&Value>> = HashMap::new();
    for other in scene.pods.iter().filter(|other| !is_own(other)) {
        by_node.entry(text(&other["spec"]["nodeName"])).or_default().push(other);
    }
    let host = |&node| OccupiedNode { node, pods: by_node.remove(name(node)).unwrap_or_default() };
    let hosts: Vec<OccupiedNode> = scene.nodes.iter().map(host).collect();

    // All that looks beyond one node is counted once, here.
    let spec = &pod["spec"];
    let requests = resources::Requests::of(spec);
    let neighbours = neighbours::Neighbours::count(pod, &hosts, scene.namespaces);
    let spread = spread::Spread::count(pod, &hosts);

    let explain = |host: &OccupiedNode| {
        let mut reasons = node_affinity::objections(spec, host.node, "");
        reasons.extend(taints::objections(spec, host.node));
        reasons.extend(requests.objections(host));
        reasons.extend(ports::objections(spec, host));
        reasons.extend(neighbours.objections(host));
        reasons.extend(spread.objections(host));
        let fits = reasons.is_empty();
        Explanation { fits, why: if fits { taints::tolerated(spec, host.node) } else { reasons }.join("; ") }
    };
    hosts.iter().map(explain).collect()
}

/// The node that the pod's author named. A binding also sets `nodeName`, but claims no managed field, and
/// adds the condition `PodScheduled`.
fn pinned_node(pod: &Value) -> Option<&str> {
    let node = pod["spec"]["nodeName"].as_str().filter(|node| !node.is_empty())?;
    let pinned = match list(&pod["metadata"]["managedFields"]) {
        [] => !list(&pod["status"]["conditions"]).iter().any(|condition| condition["type"] == "PodScheduled"),
        managers => managers.iter().any(|manager| !manager["fieldsV1"]["f:spec"]["f:nodeName"].is_null()),
    };
    pinned.then_some(node)
}

fn is_sidecar(init_container: &Value) -> bool {
    init_container["restartPolicy"] == "Always"
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}
