//! A simulated node is written with its conditions and taints in place. They must be those that the real
//! node lifecycle controller, which kubetrial's clusters keep idle, would arrive at.

use std::collections::BTreeSet;
use std::process::Stdio;

use kubetrial_cluster::binaries::Servers;
use kubetrial_cluster::control_plane::{ClusterSpec, ControlPlane};
use kubetrial_cluster::simulate::SimulatedNode;
use kubetrial_kube::{Api, Probe, Request};
use kubetrial_model::{Json, Node, NodeState, kind};
use serde_json::{Value, json};

/// All that says what state a node is in, without the times.
fn state_of(node: &Value) -> BTreeSet<String> {
    let taints = node["spec"]["taints"].items().iter().map(|taint| format!("{}:{}", taint["key"], taint["effect"]));
    let conditions = node
        .conditions()
        .iter()
        .map(|condition| ["type", "status", "reason", "message"].map(|field| condition[field].text()).join(" "));
    taints.chain(conditions).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_state_is_what_the_node_lifecycle_controller_makes_of_it() {
    let spec = ClusterSpec { version: std::env::var("KUBETRIAL_KUBERNETES").ok(), ..ClusterSpec::default() };
    spec.prepare().unwrap();
    let version = spec.expected_version().unwrap();
    let plane = ControlPlane::start(&spec, axum::Router::new()).await.unwrap();
    let api = Api::new(plane.config()).unwrap();

    let states = [NodeState::Ready, NodeState::NotReady, NodeState::Unreachable, NodeState::Cordoned];
    let name = |state: NodeState| format!("{state:?}").to_lowercase();
    let simulated = |state| Node { name: name(state), state, ..Node::default() }.object(&version);
    for state in states {
        // Only what a kubelet or `kubectl cordon` writes. An unreachable node was Ready, and then fell silent.
        let mut node = simulated(if state == NodeState::Unreachable { NodeState::Ready } else { state });
        node["metadata"]["name"] = json!(name(state));
        node["spec"] = json!({"unschedulable": state == NodeState::Cordoned});
        api.send_ok(Request::create(&kind::NODE, &node)).await.unwrap();
    }

    let mut controller = tokio::process::Command::new(Servers::of_release(&version).unwrap().controller_manager)
        .arg("--kubeconfig")
        .arg(plane.kubeconfig())
        .args(["--controllers=node-lifecycle-controller", "--leader-elect=false", "--secure-port=0"])
        .args(["--node-monitor-period=100ms", "--node-monitor-grace-period=3s", "--node-eviction-rate=1000"])
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();

    // The silent node takes longest, so by the time that it agrees the controller has finished with the others.
    let probe = Probe::start();
    loop {
        let mut differences = Vec::new();
        for state in states {
            let (ours, key) = (simulated(state), kind::NODE.key("", &name(state)));
            let real = if state == NodeState::Unreachable {
                api.get(&key).await.unwrap().unwrap()
            } else {
                let heartbeat = json!({"status": {"conditions": ours.conditions()}});
                api.send_ok(Request::patch(&key, &heartbeat).subresource("status")).await.unwrap()
            };
            differences
                .extend(state_of(&ours).symmetric_difference(&state_of(&real)).map(|one| format!("{state:?}: {one}")));
        }
        if differences.is_empty() {
            break;
        }
        assert_eq!(controller.try_wait().unwrap(), None, "the controller manager ended");
        probe.again(format!("the controller to agree on {differences:#?}")).await.unwrap();
    }
    controller.kill().await.unwrap();
    plane.stop().await;
}
