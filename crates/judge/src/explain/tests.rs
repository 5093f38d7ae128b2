//! The wording. Whether a pod fits is tested against the real scheduler.

use std::time::Duration;

use kubetrial_model::{Effect, Taint};
use rstest::rstest;
use serde_json::{Value, json};

use super::*;

fn node(name: &str, spec: Value) -> Value {
    json!({
        "metadata": {"name": name, "labels": {"host": name, "zone": "a", "cores": "8"}},
        "spec": spec,
        "status": {"allocatable": {"cpu": "2", "memory": "1Gi", "pods": "2"}},
    })
}

fn pod(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name, "namespace": "shop", "labels": {"app": "web"}}, "spec": spec})
}

fn requesting(requests: Value) -> Value {
    json!({"resources": {"requests": requests}})
}

fn affinity(kind: &str, required: Value) -> Value {
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
}

fn term(app: &str) -> Value {
    json!([{"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": app}}}])
}

fn on_first(pod: &Value, nodes: &[&Value], pods: &[&Value]) -> Explanation {
    pod_on_nodes(pod, &Scene { nodes, pods, namespaces: &[] }).remove(0)
}

#[rstest]
#[case(json!({"nodeSelector": {"pool": "system", "zone": "a"}}), "lacks the label pool=system")]
#[case(json!({"nodeName": "two"}), "its nodeName is two")]
#[case(
    affinity("nodeAffinity", json!({"nodeSelectorTerms": [
        {"matchExpressions": [
            {"key": "zone", "operator": "In", "values": ["b", "c"]},
            {"key": "cores", "operator": "Gt", "values": ["4"]},
            {"key": "cores", "operator": "Lt", "values": ["8"]},
        ]},
        {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["one"]}]},
    ]})),
    "its node affinity needs zone in (b, c) and cores<8, or else metadata.name!=one"
)]
#[case(
    json!({"containers": [requesting(json!({"cpu": "1600m", "memory": "1Gi"}))]}),
    "Insufficient cpu: it requests 1600m, and the node has 1500m of 2 left"
)]
#[case(
    json!({"containers": [{"resources": {"limits": {"nvidia.com/gpu": "3"}}}]}),
    "Insufficient nvidia.com/gpu: it requests 3, and the node has 0"
)]
#[case(
    json!({
        "initContainers": [{"restartPolicy": "Always", "resources": {"requests": {"memory": "512Mi"}}}, requesting(json!({"memory": "1Gi"}))],
        "containers": [requesting(json!({"memory": "256Mi"}))],
        "overhead": {"memory": "0.5Gi"},
    }),
    "Insufficient memory: it requests 2Gi, and the node has 1Gi"
)]
#[case(
    json!({"hostNetwork": true, "containers": [{"ports": [{"containerPort": 80}, {"containerPort": 80, "protocol": "UDP"}]}]}),
    "its host port 80/TCP is taken by Pod/old"
)]
#[case(affinity("podAffinity", term("db")), "its pod affinity finds no matching pod in zone=a")]
#[case(affinity("podAntiAffinity", term("web")), "its pod anti-affinity keeps it from Pod/old in zone=a")]
#[case(
    json!({"topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": "host", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}},
    ]}),
    "its topology spread allows a skew of 1, and host=one would have 2"
)]
fn only_the_true_reasons_are_named(#[case] spec: Value, #[case] why: &str) {
    let mut container = requesting(json!({"cpu": "500m"}));
    container["ports"] = json!([{"hostPort": 80}]);
    let old = pod("old", json!({"nodeName": "one", "containers": [container]}));
    let nodes = [&node("one", json!({})), &node("two", json!({}))];
    assert_eq!(on_first(&pod("new", spec), &nodes, &[&old]), Explanation { fits: false, why: why.into() });
}

#[test]
fn a_full_node_and_a_hostile_pod_are_both_named() {
    let mut hostile = pod("hostile", affinity("podAntiAffinity", term("web")));
    hostile["spec"]["nodeName"] = json!("one");
    let other = pod("other", json!({"nodeName": "one"}));
    assert_eq!(
        on_first(&pod("new", json!({})), &[&node("one", json!({}))], &[&hostile, &other]).why,
        "Too many pods: holds 2 of 2; the pod anti-affinity of Pod/hostile keeps it out of zone=a"
    );
}

#[test]
fn a_bound_pod_is_neither_pinned_nor_in_its_own_way() {
    let mut bound = pod("bound", json!({"nodeName": "one", "containers": [requesting(json!({"cpu": "2"}))]}));
    bound["status"] = json!({"conditions": [{"type": "PodScheduled", "status": "True"}]});
    let scene = Scene { nodes: &[&node("one", json!({})), &node("two", json!({}))], pods: &[&bound], namespaces: &[] };
    assert!(pod_on_nodes(&bound, &scene).iter().all(|explanation| explanation.fits));
}

#[test]
fn a_broken_node_names_the_taint_or_the_toleration() {
    let key = "node.kubernetes.io/not-ready";
    let taints = json!([{"key": key, "effect": "NoExecute"}, {"key": key, "effect": "NoSchedule"}]);
    let broken = node("broken", json!({"taints": taints}));
    let tolerating = |toleration: Value| on_first(&pod("new", json!({"tolerations": [toleration]})), &[&broken], &[]);
    assert_eq!(
        tolerating(json!({"operator": "Exists"})),
        Explanation { fits: true, why: format!("its toleration {{operator: Exists}} matches {key}:NoSchedule") }
    );
    assert_eq!(
        tolerating(json!({"operator": "Exists", "effect": "NoExecute"})),
        Explanation { fits: false, why: format!("has the untolerated taint {key}:NoSchedule") }
    );
}

#[test]
fn only_a_daemon_set_passes_a_cordon() {
    let cordoned = node("cordoned", json!({"unschedulable": true}));
    let scene = Scene { nodes: &[&cordoned], pods: &[], namespaces: &[] };
    assert_eq!(pod_on_nodes(&pod("new", json!({})), &scene)[0].why, "is cordoned");
    assert!(daemon_set_on_nodes(&json!({"spec": {"template": {"spec": {}}}}), &scene)[0].fits);
}

#[rstest]
#[case(json!([]), Some(0))]
#[case(json!([{"key": "k", "value": "other"}]), Some(0))]
#[case(json!([{"key": "k", "value": "v"}]), None)]
#[case(json!([{"key": "k", "operator": "Exists", "effect": "NoSchedule"}]), Some(0))]
#[case(json!([{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": -5}]), Some(0))]
#[case(json!([{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}, {"operator": "Exists"}]), Some(60))]
#[case(json!([{"operator": "Exists"}, {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}]), None)]
fn the_first_matching_toleration_decides_an_eviction(#[case] tolerations: Value, #[case] seconds: Option<u64>) {
    let taint = Taint { key: "k".into(), value: "v".into(), effect: Effect::NoExecute };
    assert_eq!(evicted_after(&json!({"spec": {"tolerations": tolerations}}), &taint), seconds.map(Duration::from_secs));
}

#[rstest]
#[case("100m", Some(100_000_000))]
#[case("1.5Ki", Some(1_536_000_000_000))]
#[case("12e-3", Some(12_000_000))]
#[case("1E", Some(10_u128.pow(27)))]
#[case(".1n", Some(1))]
#[case("1e999", Some(u128::MAX))]
#[case("lots", None)]
fn quantities_are_read_in_billionths(#[case] text: &str, #[case] amount: Option<u128>) {
    assert_eq!(kubetrial_model::quantity(text), amount);
}
