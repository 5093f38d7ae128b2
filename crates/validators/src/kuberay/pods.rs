//! Builds the pods that a RayCluster asks for, so that a scenario can see whether the controller acted on it.

use serde_json::{Value, json};

use crate::shell::json::{items, text};

/// Each pod with its name, the head first. Lazy, as `replicas` can be any number.
pub fn wanted(cluster: &Value) -> impl Iterator<Item = (String, Value)> {
    let name = text(&cluster["metadata"]["name"]);
    let pod = move |pod_name: String, node_type: &str, group_name: &str, group: &Value| {
        let template = &group["template"];
        let mut labels = template["metadata"]["labels"].as_object().cloned().unwrap_or_default();
        for (key, value) in [("ray.io/cluster", name), ("ray.io/node-type", node_type), ("ray.io/group", group_name)] {
            labels.insert(key.into(), value.into());
        }
        let metadata = json!({"name": pod_name, "labels": labels, "annotations": template["metadata"]["annotations"]});
        (pod_name, json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}))
    };
    let head = pod(format!("{name}-head"), "head", "headgroup", &cluster["spec"]["headGroupSpec"]);
    let workers = items(&cluster["spec"]["workerGroupSpecs"]).iter().flat_map(move |group| {
        let group_name = text(&group["groupName"]);
        // A label value, such as a group's name, allows more than a pod's name does.
        let stem = group_name.to_lowercase().replace('_', "-");
        (0..group["replicas"].as_u64().unwrap_or(0))
            .map(move |index| pod(format!("{name}-{stem}-worker-{index}"), "worker", group_name, group))
    });
    std::iter::once(head).chain(workers)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::shell::json::yaml;

    fn pods(groups: &str) -> Vec<(String, Value)> {
        wanted(&json!({"metadata": {"name": "ray"}, "spec": {"workerGroupSpecs": yaml(groups)}})).collect()
    }

    #[rstest]
    #[case::head_only("null", &["ray-head"])]
    #[case::no_replicas("[{groupName: a}, {groupName: b, replicas: -1}]", &["ray-head"])]
    #[case::two("[{groupName: a, replicas: 2}]", &["ray-head", "ray-a-worker-0", "ray-a-worker-1"])]
    #[case::odd_group_name("[{groupName: Big_GPU, replicas: 1}]", &["ray-head", "ray-big-gpu-worker-0"])]
    fn one_pod_for_each_replica(#[case] groups: &str, #[case] names: &[&str]) {
        assert_eq!(pods(groups).iter().map(|(name, _)| name).collect::<Vec<_>>(), names);
    }

    #[test]
    fn a_worker_is_its_template_with_rays_labels() {
        let (_, pod) =
            &pods("[{groupName: a, replicas: 1, template: {metadata: {labels: {team: ml}}, spec: {priority: 1}}}]")[1];
        assert_eq!(
            pod["metadata"]["labels"],
            yaml("{team: ml, ray.io/cluster: ray, ray.io/node-type: worker, ray.io/group: a}")
        );
        assert_eq!(pod["spec"], yaml("priority: 1"));
    }
}
