//! The Pod of a sidecar task: the user's spec, with what the platform adds.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Rules;
use crate::shell::json::items;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Task {
    name: String,
    primary_container_name: String,
    #[serde(default)]
    interruptible: bool,
    pod_spec: PodSpec,
    #[serde(default)]
    platform: Platform,
}

/// The fields that the platform adds to. The API server judges the rest.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSpec {
    tolerations: Option<Vec<Value>>,
    node_selector: Option<Map<String, Value>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Platform {
    resource_tolerations: BTreeMap<String, Vec<Value>>,
    interruptible_tolerations: Vec<Value>,
    interruptible_node_selector: Map<String, Value>,
    default_tolerations: Vec<Value>,
}

#[derive(Debug, thiserror::Error)]
#[error("the primary container {0:?} is not in podSpec.containers")]
pub struct NoPrimaryContainer(String);

impl Task {
    pub fn pod(self, rules: Rules) -> Result<Value, NoPrimaryContainer> {
        let Self { name, primary_container_name: primary, interruptible, pod_spec, platform } = self;
        let mut spec = Value::Object(pod_spec.rest);
        if !items(&spec["containers"]).iter().any(|container| container["name"] == primary) {
            return Err(NoPrimaryContainer(primary));
        }

        let mut selector = pod_spec.node_selector.unwrap_or_default();
        let needed = platform.resource_tolerations.into_iter().filter(|(resource, _)| uses(&spec, resource));
        let mut tolerations: Vec<_> = needed.flat_map(|(_, tolerations)| tolerations).collect();
        if interruptible {
            tolerations.extend(platform.interruptible_tolerations);
            selector.extend(platform.interruptible_node_selector);
        }
        tolerations.extend(platform.default_tolerations);
        // The bug: the platform's list took the place of the user's.
        if rules == Rules::Fixed {
            tolerations.extend(pod_spec.tolerations.into_iter().flatten());
        }

        if !tolerations.is_empty() {
            spec["tolerations"] = tolerations.into();
        }
        if !selector.is_empty() {
            spec["nodeSelector"] = selector.into();
        }
        if spec["restartPolicy"].is_null() {
            spec["restartPolicy"] = "Never".into();
        }
        let metadata = json!({"name": name, "annotations": {"primary_container_name": primary}});
        Ok(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
    }
}

fn uses(spec: &Value, resource: &str) -> bool {
    let mut containers = items(&spec["initContainers"]).iter().chain(items(&spec["containers"]));
    containers
        .any(|container| ["requests", "limits"].iter().any(|side| !container["resources"][side][resource].is_null()))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::shell::json::{text, yaml};

    const PLATFORM: &str = "
        resourceTolerations: {gpu: [{key: gpu}], fpga: [{key: fpga}]}
        interruptibleTolerations: [{key: spot}]
        interruptibleNodeSelector: {capacity: spot}
        defaultTolerations: [{key: default}]";

    fn task(interruptible: bool, sidecar_resources: &str) -> Task {
        let containers = json!([{"name": "main"}, {"name": "sidecar", "resources": yaml(sidecar_resources)}]);
        let spec = json!({
            "containers": containers, "nodeSelector": {"zone": "a"}, "tolerations": [{"key": "z"}, {"key": "a"}],
        });
        let task = json!({
            "name": "train", "primaryContainerName": "main", "interruptible": interruptible,
            "podSpec": spec, "platform": yaml(PLATFORM),
        });
        serde_json::from_value(task).unwrap()
    }

    #[rstest]
    #[case::plain(Rules::Fixed, false, "{}", "default z a")]
    #[case::requested(Rules::Fixed, false, "requests: {gpu: 1}", "gpu default z a")]
    #[case::once_each(Rules::Fixed, false, "{requests: {gpu: 1}, limits: {gpu: 1}}", "gpu default z a")]
    #[case::by_resource_name(Rules::Fixed, false, "limits: {gpu: 1, fpga: 1}", "fpga gpu default z a")]
    #[case::interruptible(Rules::Fixed, true, "limits: {gpu: 1}", "gpu spot default z a")]
    #[case::unfixed(Rules::Unfixed, true, "limits: {gpu: 1}", "gpu spot default")]
    fn tolerations_in_order(#[case] rules: Rules, #[case] spot: bool, #[case] resources: &str, #[case] expected: &str) {
        let pod = task(spot, resources).pod(rules).unwrap();
        let keys: Vec<_> =
            items(&pod["spec"]["tolerations"]).iter().map(|toleration| text(&toleration["key"])).collect();
        assert_eq!(keys.join(" "), expected);
    }

    #[rstest]
    #[case(false, "{zone: a}")]
    #[case(true, "{zone: a, capacity: spot}")]
    fn an_interruptible_task_adds_to_the_selector(#[case] interruptible: bool, #[case] expected: &str) {
        assert_eq!(task(interruptible, "{}").pod(Rules::Fixed).unwrap()["spec"]["nodeSelector"], yaml(expected));
    }

    #[test]
    fn a_missing_primary_container_is_named() {
        let task = Task { primary_container_name: "trainer".into(), ..task(false, "{}") };
        assert!(task.pod(Rules::Fixed).unwrap_err().to_string().contains("\"trainer\""));
    }
}
