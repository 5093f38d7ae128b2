//! Holds the explanation and `evicted_after` against the real scheduler and controllers, on generated objects.
//!
//! `KUBETRIAL_SEED` draws other objects, and `KUBETRIAL_KUBERNETES` chooses another version.

mod generate;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use generate::{Dice, NAMESPACES};
use kubetrial_cluster::binaries::DEFAULT_VERSION;
use kubetrial_cluster::control_plane::{ClusterSpec, ControlPlane};
use kubetrial_cluster::simulate::{Extender, Gate, SimulatedNode};
use kubetrial_judge::explain::{Explanation, Scene, daemon_set_on_nodes, evicted_after, pod_on_nodes};
use kubetrial_kube::{Api, Probe, Request};
use kubetrial_model::{Effect, Json, Kind, Node, Taint, kind};
use serde_json::{Value, json};

/// A control plane whose scheduler tries every pod and binds none, so that all pods meet the same scene.
struct Bench {
    plane: ControlPlane,
    api: Api,
    extender: Arc<Extender>,
    dice: Dice,
}

impl Bench {
    async fn start() -> Self {
        let extender = Arc::new(Extender::default());
        extender.set_gate(Gate::Gathering);
        let spec = ClusterSpec { version: std::env::var("KUBETRIAL_KUBERNETES").ok(), ..ClusterSpec::default() };
        spec.prepare().unwrap();
        let plane = ControlPlane::start(&spec, extender.router()).await.unwrap();
        let seed = std::env::var("KUBETRIAL_SEED").map_or(1, |seed| seed.parse().expect("the seed is a number"));
        let bench = Self { api: Api::new(plane.config()).unwrap(), plane, extender, dice: Dice::new(seed) };

        let heavy = json!({"metadata": {"name": "heavy"}, "handler": "vm", "overhead": {"podFixed": {"cpu": "750m"}}});
        let runtime_class = Kind {
            name: "RuntimeClass".into(),
            group: "node.k8s.io".into(),
            plural: "runtimeclasses".into(),
            ..kind::NODE.clone()
        };
        bench.create(&runtime_class, [heavy]).await;
        let namespaces = NAMESPACES.map(|name| json!({"metadata": {"name": name, "labels": {"coast": name}}}));
        bench.create(&kind::NAMESPACE, namespaces).await;
        let accounts = NAMESPACES.map(|name| json!({"metadata": {"name": "default", "namespace": name}}));
        bench.create(&kind::SERVICE_ACCOUNT, accounts).await;
        bench
    }

    async fn create(&self, kind: &Kind, objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let create = async |object: Value| self.api.send_ok(Request::create(kind, &object)).await.unwrap();
        stream::iter(objects).map(create).buffered(8).collect().await
    }

    async fn list(&self, kind: &Kind) -> Vec<Value> {
        self.api.list(kind, "").await.unwrap().0
    }

    fn pod(&self, name: String, spec: Value) -> Value {
        let mut labels = self.dice.labels();
        if spec["nodeName"].is_null() && spec.to_string().contains("lonely") && !self.dice.one_in(4) {
            // No resident has it, so an affinity for it can only be for the pod's own kind.
            labels["app"] = json!("lonely");
        }
        json!({"metadata": {"name": name, "namespace": self.dice.pick(&NAMESPACES), "labels": labels}, "spec": spec})
    }

    /// Waits until the scheduler has tried each of these pods, of which there are to be `count`.
    async fn tried(&self, count: usize, selector: &str) -> Vec<Value> {
        let probe = Probe::start();
        loop {
            let request = Request::get(kind::POD.collection("")).query(&format!("labelSelector={selector}"));
            let pods = self.api.send_ok(request).await.unwrap()["items"].items().to_vec();
            let is_tried = |pod: &&Value| pod.condition("PodScheduled")["reason"] == "Unschedulable";
            let tried = pods.iter().filter(is_tried).count();
            if tried == count {
                return pods;
            }
            probe.again(format!("{count} pods to be tried; {tried} are")).await.unwrap();
        }
    }

    fn accepted(&self, pod: &Value) -> BTreeSet<String> {
        self.extender.accepted(pod.uid()).map(Arc::unwrap_or_clone).unwrap_or_default()
    }
}

#[track_caller]
fn assert_agree(subject: &Value, accepted: &BTreeSet<String>, explanations: &[Explanation], scene: &Scene) {
    for (node, Explanation { fits, why }) in scene.nodes.iter().zip(explanations) {
        assert_eq!(
            accepted.contains(node.name()),
            *fits,
            "Kubernetes (left) and the explanation (right, {why:?}) differ for {} on {}\n{}\n{}",
            subject.name(),
            node.name(),
            subject["spec"],
            node["spec"],
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_explanation_agrees_with_the_scheduler_and_the_daemon_set_controller() {
    const PODS: usize = 400;
    let bench = Bench::start().await;
    let dice = &bench.dice;
    let nodes = bench.create(&kind::NODE, (0..24).map(|index| dice.node(index).object(DEFAULT_VERSION))).await;
    let resident = |index| bench.pod(format!("resident-{index}"), dice.resident(dice.pick(&nodes).name()));
    let residents = bench.create(&kind::POD, (0..36).map(resident)).await;
    let probe = |index| {
        let mut pod = bench.pod(format!("probe-{index}"), dice.spec());
        pod["metadata"]["labels"]["probe"] = json!("yes");
        pod
    };
    bench.create(&kind::POD, (0..PODS).map(probe)).await;
    let daemon_set = |index| {
        let name = format!("daemon-{index}");
        let (labels, mut spec) = (json!({"daemon": name}), dice.spec());
        // The controller rewrites a pod's node affinity, which topology spread counts by; and only a pod gets overhead.
        spec["topologySpreadConstraints"] = Value::Null;
        spec["runtimeClassName"] = Value::Null;
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let metadata = json!({"name": name, "namespace": dice.pick(&NAMESPACES)});
        json!({"metadata": metadata, "spec": {"selector": {"matchLabels": labels}, "template": template}})
    };
    bench.create(&kind::DAEMON_SET, (0..24).map(daemon_set)).await;
    let namespaces = bench.list(&kind::NAMESPACE).await;
    let [nodes, pods, namespaces] = [&nodes, &residents, &namespaces].map(Vec::from_iter);
    let scene = Scene { nodes: &nodes, pods: &pods, namespaces: &namespaces };

    // Started last, each has all of the scene in its cache before it decides anything.
    bench.plane.start_scheduler().await.unwrap();
    bench.plane.start_controllers().await.unwrap();
    let mut reasons = String::new();
    for pod in bench.tried(PODS, "probe").await {
        let explanations = pod_on_nodes(&pod, &scene);
        assert_agree(&pod, &bench.accepted(&pod), &explanations, &scene);
        // Only a reason that stands alone has been put to the test.
        reasons
            .extend(explanations.iter().map(|explanation| explanation.why.as_str()).filter(|why| !why.contains("; ")));
    }
    for reason in [
        "untolerated taint",
        "its toleration",
        "lacks the label zone=",
        "node affinity",
        "Insufficient cpu",
        "Insufficient example.com/gpu",
        "Too many pods",
        "host port",
        "its pod affinity finds",
        "its pod anti-affinity",
        "the pod anti-affinity of",
        "topology spread allows",
    ] {
        assert!(reasons.contains(reason), "no generated pod was decided by {reason:?}");
    }

    let probe = Probe::start();
    let daemon_sets = loop {
        let daemon_sets = bench.list(&kind::DAEMON_SET).await;
        if daemon_sets.iter().all(|set| set["status"]["observedGeneration"] == 1) {
            break daemon_sets;
        }
        probe.again("the DaemonSets' status").await.unwrap();
    };
    let wanted = daemon_sets.iter().map(|set| set["status"]["desiredNumberScheduled"].int() as usize).sum();
    let daemons = bench.tried(wanted, "daemon").await;
    assert!(wanted > daemon_sets.len());
    for set in &daemon_sets {
        let own = daemons.iter().filter(|pod| pod.owner_uids().any(|owner| owner == set.uid()));
        let accepted = own.flat_map(|pod| bench.accepted(pod)).collect();
        assert_agree(set, &accepted, &daemon_set_on_nodes(set, &scene), &scene);
    }
    bench.plane.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn evicted_after_agrees_with_the_eviction_controller() {
    const SOON: Duration = Duration::from_secs(2);
    let bench = Bench::start().await;
    let dice = &bench.dice;
    let taints: HashMap<String, Taint> =
        (0..6).map(|index| (format!("node-{index}"), dice.taint(Effect::NoExecute))).collect();
    let node = |name: &String| Node { name: name.clone(), ..Node::default() }.object(DEFAULT_VERSION);
    bench.create(&kind::NODE, taints.keys().map(node)).await;
    let containers = json!([{"name": "main", "image": "app"}]);
    let pod = |index: usize| {
        // One pod on each node outlasts all that go soon, so when it has gone the controller has dealt with the rest.
        let last = json!([{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": SOON.as_secs() + 1}]);
        let tolerations = if index < taints.len() { last } else { json!(dice.tolerations(&[-1, 0, 2, 2, 3600, 3600])) };
        let node = format!("node-{}", index % taints.len());
        bench.pod(
            format!("pod-{index}"),
            json!({"nodeName": node, "tolerations": tolerations, "containers": containers}),
        )
    };
    let pods = bench.create(&kind::POD, (0..150).map(pod)).await;
    let after: HashMap<&str, Option<Duration>> =
        pods.iter().map(|pod| (pod.name(), evicted_after(pod, &taints[pod.node_name()]))).collect();
    for outcome in [Some(Duration::ZERO), Some(SOON), Some(Duration::from_secs(3600)), None] {
        assert!(after.values().any(|after| *after == outcome), "no generated pod is evicted after {outcome:?}");
    }

    // A first eviction shows that the controller is at work, so that its start is not mistaken for patience.
    let mut first = node(&"first".into());
    first["spec"]["taints"] = json!([{"key": "first", "effect": "NoExecute"}]);
    bench.create(&kind::NODE, [first]).await;
    let first = bench.pod("first".into(), json!({"nodeName": "first", "containers": containers}));
    let first = kind::POD.key_of(&bench.create(&kind::POD, [first]).await[0]);
    bench.plane.start_controllers().await.unwrap();
    let probe = Probe::start();
    while bench.api.get(&first).await.unwrap().is_some_and(|pod| !pod.is_terminating()) {
        probe.again("the first eviction").await.unwrap();
    }

    let tainted = Instant::now();
    for (name, taint) in &taints {
        bench
            .api
            .send_ok(Request::patch(&kind::NODE.key("", name), &json!({"spec": {"taints": [taint]}})))
            .await
            .unwrap();
    }
    let probe = Probe::start();
    loop {
        // With no kubelet, an evicted pod stays, terminating.
        let live = bench.list(&kind::POD).await;
        let elapsed = tainted.elapsed();
        let mut due = Vec::new();
        for (pod, after) in live.iter().filter_map(|pod| Some((pod, *after.get(pod.name())?))) {
            if pod.is_terminating() {
                assert!(
                    after.is_some_and(|after| after <= elapsed),
                    "evicted after {elapsed:?}, not {after:?}: {}",
                    pod["spec"]
                );
            } else if after.is_some_and(|after| after < 2 * SOON) {
                due.push(pod);
            }
        }
        let Some(pod) = due.first() else { break };
        probe.again(format!("the eviction of {}", pod["spec"])).await.unwrap();
    }
    bench.plane.stop().await;
}
