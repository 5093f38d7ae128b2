//! Builds the device plugin's DaemonSet: the work that the controller must hold back for an invalid ClusterPolicy.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::rules::{STRATEGY, strategy};
use crate::shell::json::items;

const NAME: &str = "nvidia-device-plugin-daemonset";

pub fn daemon_set(spec: &Value) -> Value {
    let mut env = vec![json!({"name": STRATEGY, "value": strategy(spec)})];
    for entry in items(&spec["devicePlugin"]["env"]) {
        env.retain(|earlier| earlier["name"] != entry["name"]);
        env.push(entry.clone());
    }
    let tolerations = match items(&spec["daemonsets"]["tolerations"]) {
        [] => json!([{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]),
        given => given.into(),
    };
    let pod = json!({
        "nodeSelector": {"nvidia.com/gpu.deploy.device-plugin": "true"},
        "tolerations": tolerations,
        "containers": [{"name": "nvidia-device-plugin", "image": "k8s-device-plugin", "env": env}],
    });
    // Comparing fields cannot tell one that the user removed from one that the API server added. A hash can.
    let mut hash = DefaultHasher::new();
    pod.to_string().hash(&mut hash);
    json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": NAME, "annotations": {"nvidia.com/last-applied-hash": hash.finish().to_string()}},
        "spec": {
            "selector": {"matchLabels": {"app": NAME}},
            "template": {"metadata": {"labels": {"app": NAME}}, "spec": pod},
        },
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::shell::json::{covers, yaml};

    fn pod(spec: &str) -> Value {
        daemon_set(&yaml(spec))["spec"]["template"]["spec"].take()
    }

    #[rstest]
    #[case::cdi_on("{}", "cdi-annotations,cdi-cri")]
    #[case::cdi_off("cdi: {enabled: false}", "envvar")]
    #[case::last_wins(
        "devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY}, {name: DEVICE_LIST_STRATEGY, value: b}]}",
        "b"
    )]
    fn the_strategy_is_there_once(#[case] spec: &str, #[case] value: &str) {
        assert_eq!(pod(spec)["containers"][0]["env"], json!([{"name": STRATEGY, "value": value}]));
    }

    #[rstest]
    #[case::unset("{}", "[{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]")]
    #[case::empty("daemonsets: {tolerations: []}", "[{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]")]
    #[case::replaced("daemonsets: {tolerations: [{key: team}]}", "[{key: team}]")]
    fn given_tolerations_replace_the_default(#[case] spec: &str, #[case] expected: &str) {
        assert_eq!(pod(spec)["tolerations"], yaml(expected));
    }

    #[test]
    fn a_removed_field_is_a_change() {
        let live = daemon_set(&yaml("daemonsets: {tolerations: [{key: team, effect: NoSchedule}]}"));
        assert!(!covers(&live, &daemon_set(&yaml("daemonsets: {tolerations: [{key: team}]}"))));
    }
}
