//! Tests the kind backend against a scripted `docker`, so that it needs no node image.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// kind does everything through `docker`. This one has every image, notes its calls, and plays a node
/// up to the point where kubeadm would run.
const DOCKER: &str = r#"#!/bin/sh
notes=${0%/*}
echo "$*" >>"$notes/calls"
case "$*" in
  -v) echo 'Docker version 28.0.0' ;;
  'info --format {{json .}}') echo '{"CgroupVersion": "2", "MemoryLimit": true, "PidsLimit": true, "CPUShares": true}' ;;
  'network ls'*) echo 0123456789ab ;;
  run*) : >"$notes/running" ;;
  ps*) [ ! -e "$notes/running" ] || echo trial-control-plane ;;
  logs*) echo 'Reached target Multi-User System.' ;;
  inspect*kind.role*) echo control-plane ;;
  inspect*IPAddress*) echo 192.0.2.2, ;;
  *'cat /kind/version') echo v1.34.3 ;;
  *'/kind/kubeadm.conf') cat >"$notes/kubeadm.conf" ;;
  *'kubeadm init'*) echo 'there is no node'; exit 1 ;;
esac
"#;

#[test]
fn the_real_kind_turns_our_config_into_kubeadms() {
    let dir = tempfile::tempdir().unwrap();
    let file = |name: &str, content: &str| {
        std::fs::write(dir.path().join(name), content).unwrap();
        dir.path().join(name)
    };
    std::fs::set_permissions(file("docker", DOCKER), std::fs::Permissions::from_mode(0o755)).unwrap();
    let elsewhere = file("pods.yaml", "{}");
    let spec = ClusterSpec {
        admission_plugins: vec!["ExtendedResourceToleration".into()],
        feature_gates: [("MutatingAdmissionPolicy".into(), true)].into(),
        admission_config: Some(file("admission.yaml", &json!({"plugins": [{"path": elsewhere}]}).to_string())),
        ..Default::default()
    };
    let setup = Mounted::new(&spec, SCHEDULER_KUBECONFIG, &Callbacks::unused()).unwrap();
    let config = file("kind.yaml", &config(&setup, Path::new("/shared")));

    let output =
        create(&binaries::tool(Tool::Kind, None).unwrap(), "trial", "a-node", &config, &dir.path().join("out"))
            .env("PATH", format!("{}:/usr/bin:/bin", dir.path().display()))
            .as_std_mut()
            .output()
            .unwrap();
    let calls = std::fs::read_to_string(dir.path().join("calls")).unwrap_or_default();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("there is no node"), "{said}\n{calls}");

    let run = calls.lines().find(|call| call.starts_with("run ")).unwrap();
    for part in ["--name trial-control-plane", "=/shared:/kubetrial:ro", "--publish=127.0.0.1:", "kind.cluster=trial"] {
        assert!(run.contains(part), "no {part} in {run}");
    }
    let kubeadm = std::fs::read_to_string(dir.path().join("kubeadm.conf")).unwrap();
    let documents: Vec<Value> = kubeadm.split("---\n").map(|text| serde_yaml::from_str(text).unwrap()).collect();
    let of_kind = |kind: &str| documents.iter().find(|document| document["kind"] == kind).unwrap();
    let cluster = of_kind("ClusterConfiguration");
    let api_server = &cluster["apiServer"]["extraArgs"];
    assert_eq!(api_server["enable-admission-plugins"], "NodeRestriction,ExtendedResourceToleration");
    assert_eq!(api_server["runtime-config"], "admissionregistration.k8s.io/v1beta1=true");
    assert_eq!(cluster["apiServer"]["extraVolumes"][1]["mountPath"], json!(elsewhere));
    assert_eq!(cluster["scheduler"]["extraArgs"]["config"], "/kubetrial/scheduler.yaml");
    assert_eq!(cluster["controllerManager"]["extraArgs"]["feature-gates"], "MutatingAdmissionPolicy=true");
    assert_eq!(of_kind("InitConfiguration")["skipPhases"], json!(["preflight", "addon/coredns", "addon/kube-proxy"]));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn clearing_removes_what_kind_puts_in_a_cluster() {
    let plane = crate::control_plane::ControlPlane::start(&ClusterSpec::default(), axum::Router::new()).await.unwrap();
    plane.start_controllers().await.unwrap();
    let client: kube::Client = plane.config().try_into().unwrap();
    let containers = json!([{"name": "main", "image": "main"}]);
    let labels = json!({"app": "provisioner"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"nodeName": "node", "containers": containers}});
    let objects = [
        ("/api/v1/nodes", json!({"metadata": {"name": "node"}})),
        ("/api/v1/namespaces", json!({"metadata": {"name": "local-path-storage"}})),
        ("/apis/storage.k8s.io/v1/storageclasses", json!({"metadata": {"name": "standard"}, "provisioner": "local"})),
        (
            "/apis/apps/v1/namespaces/local-path-storage/deployments",
            json!({"metadata": {"name": "provisioner"}, "spec": {"selector": {"matchLabels": labels}, "template": template}}),
        ),
        (
            "/api/v1/namespaces/kube-system/pods",
            json!({"metadata": {"name": "etcd", "annotations": {"kubernetes.io/config.mirror": "-"}}, "spec": template["spec"]}),
        ),
    ];
    for (path, object) in objects {
        let request = http::Request::post(path).header("content-type", "application/json");
        client.request_text(request.body(object.to_string().into()).unwrap()).await.unwrap();
    }

    let cleared = async { while clear(&client).await.is_err() {} };
    tokio::time::timeout(START_LIMIT, cleared).await.unwrap();
    for path in ["/api/v1/nodes", "/api/v1/pods", "/apis/apps/v1/deployments", "/apis/storage.k8s.io/v1/storageclasses"]
    {
        let list: Value = client.request(http::Request::get(path).body(Vec::new()).unwrap()).await.unwrap();
        assert_eq!(list["items"], json!([]), "{path}");
    }
    plane.stop().await;
}
