//! The `kind` backend: a one-node kind cluster, from which that node is then taken away.
//!
//! kind's own program makes the node, since most of a cluster is what it does to the container after starting it.
//! Paths in comments are those of github.com/kubernetes-sigs/kind at v0.31.0.

pub mod images;

use std::path::{Path, PathBuf};

use http::Method;
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::contained::{self, Mounted, ROOT, START_LIMIT};
use super::settings::{self, Callbacks, Flags};
use crate::binaries::{self, Tool};
use crate::control_plane::access::{Access, yaml};
use crate::control_plane::host::folder::Folder;
use crate::control_plane::host::process::{self, Children};
use crate::control_plane::host::running::Running;
use crate::control_plane::{ClusterSpec, Error, blocking};

/// Written by kubeadm, and mounted at the same path in the scheduler's pod.
const SCHEDULER_KUBECONFIG: &str = "/etc/kubernetes/scheduler.conf";
/// The part of the cluster's folder that the node sees as [`ROOT`].
const SHARED: &str = "node";
/// Below [`ROOT`], the files that the API server expects at paths of their own.
const ELSEWHERE: &str = "elsewhere";

/// Without a kubelet nothing restarts a component, so this ends when one has gone. `comm` holds 15 letters.
const WATCH_COMPONENTS: &str = r#"while sleep 0.5; do
    for name in etcd kube-apiserver kube-scheduler kube-controller; do
        grep -qsx "$name" /proc/[0-9]*/comm && continue
        tail -qn 20 /var/log/containers/"$name"*.log; echo "$name has ended"; exit 1
    done
done"#;

/// Finds the kind program, downloading it if need be. Blocks.
pub fn program(spec: &ClusterSpec) -> Result<PathBuf, Error> {
    binaries::on_path("docker").ok_or_else(|| Error("kind needs the `docker` program on PATH".into()))?;
    Ok(binaries::tool(Tool::Kind, spec.bin_dir.as_deref())?)
}

/// The node carries `name` as a label, by which the caller removes it. That is all that
/// `kind delete cluster` does, but for editing a kubeconfig (pkg/cluster/internal/delete/delete.go).
pub async fn start(
    spec: &ClusterSpec,
    image: &str,
    name: &str,
    folder: &Folder,
    callbacks: &Callbacks,
) -> Result<(Running, Access), Error> {
    let setup = Mounted::new(spec, SCHEDULER_KUBECONFIG, callbacks)?;
    for (path, content) in &setup.files {
        folder.write(format!("{SHARED}{}", below_root(path)), content)?;
    }
    let config = folder.write("kind.yaml", config(&setup, &folder.path().join(SHARED)))?;
    let kubeconfig = folder.path().join("kind.kubeconfig");
    let spec_for_lookup = spec.clone();
    let kind = blocking(move || program(&spec_for_lookup)).await?;
    let create = create(&kind, name, image, &config, &kubeconfig);
    process::run("kind", create, folder.path().join("kind.log"), START_LIMIT).await?;
    let written = std::fs::read_to_string(&kubeconfig).map_err(|error| error.to_string());
    let access = written.and_then(|text| Access::from_kubeconfig(&text, setup.tokens));
    let access = access.map_err(|why| Error(format!("cannot use the kubeconfig that kind wrote: {why}")))?;

    // The name is from pkg/cluster/internal/providers/common/namer.go.
    let in_node = |words: &[&str]| {
        let mut command = Command::new("docker");
        command.arg("exec").arg(format!("{name}-control-plane")).args(words);
        command
    };
    let log = folder.path().join("node.log");
    // The components belong to containerd, and go on running.
    process::run("stopping kind's kubelet", in_node(&["systemctl", "stop", "kubelet"]), log.clone(), START_LIMIT)
        .await?;
    let watch = in_node(&["sh", "-c", WATCH_COMPONENTS]);
    let (node, _) = process::spawn("kind's control plane", watch, log, Children::StayInGroup).await?;
    contained::wait_until_ready(spec, image, &access, &node).await?;
    let client = access.client()?;
    node.until_ready(START_LIMIT, || clear(&client)).await?;
    Ok((node, access))
}

fn create(kind: &Path, name: &str, image: &str, config: &Path, kubeconfig: &Path) -> Command {
    let mut create = Command::new(kind);
    create.args(["create", "cluster", "--name", name, "--image", image]);
    create.arg("--config").arg(config).arg("--kubeconfig").arg(kubeconfig);
    create.env("KUBECONFIG", kubeconfig).env("KIND_EXPERIMENTAL_PROVIDER", "docker");
    // kind hands these on to the node (pkg/cluster/internal/providers/common/proxy.go), where they
    // would divert the calls to webhooks and to the extender.
    for variable in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
        create.env_remove(variable);
    }
    create
}

fn below_root(path: &str) -> String {
    let inside = path.strip_prefix(ROOT).filter(|rest| rest.starts_with('/'));
    inside.map_or_else(|| format!("/{ELSEWHERE}{path}"), str::to_owned)
}

/// The fields are those of pkg/apis/config/v1alpha4/types.go.
fn config(setup: &Mounted, shared: &Path) -> String {
    let volume = |name: String, host_path: String, mount_path: &str| json!({"name": name, "hostPath": host_path, "mountPath": mount_path, "readOnly": true});
    let ours = volume("kubetrial".to_owned(), ROOT.to_owned(), ROOT);
    let elsewhere = setup.files.iter().map(|(path, _)| (format!("{ROOT}{}", below_root(path)), path));
    let elsewhere = elsewhere.filter(|(kept_at, path)| kept_at != *path).enumerate();
    let mut volumes = vec![ours.clone()];
    volumes.extend(elsewhere.map(|(index, (kept_at, path))| volume(format!("kubetrial-{index}"), kept_at, path)));

    // kind 0.31 writes kubeadm's v1beta3, and later ones may write v1beta4, which has lists of flags
    // in place of maps. A patch for another version is skipped (pkg/internal/patch/resource.go).
    let as_map = |flags: &Flags| -> Value {
        flags.iter().map(|(name, value)| ((*name).to_owned(), json!(value))).collect::<Map<_, _>>().into()
    };
    let as_list = |flags: &Flags| flags.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    let components = |version: &str, written: &dyn Fn(&Flags) -> Value| {
        yaml(&json!({
            "apiVersion": format!("kubeadm.k8s.io/{version}"),
            "kind": "ClusterConfiguration",
            "apiServer": {"extraArgs": written(&setup.api_server), "extraVolumes": volumes},
            "scheduler": {"extraArgs": written(&setup.scheduler), "extraVolumes": [ours]},
            "controllerManager": {"extraArgs": written(&setup.controller_manager)},
        }))
    };
    // This replaces kind's own list, which has `preflight` (pkg/cluster/internal/kubeadm/config.go).
    let no_add_ons =
        json!({"kind": "InitConfiguration", "skipPhases": ["preflight", "addon/coredns", "addon/kube-proxy"]});
    yaml(&json!({
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        "networking": {
            "apiServerAddress": "127.0.0.1",
            "serviceSubnet": settings::SERVICE_RANGE,
            // Both are DaemonSets, which would put pods on the simulated nodes.
            "disableDefaultCNI": true,
            "kubeProxyMode": "none",
        },
        "nodes": [{
            "role": "control-plane",
            "extraMounts": [{"hostPath": shared.to_string_lossy(), "containerPath": ROOT, "readOnly": true}],
        }],
        "kubeadmConfigPatches": [components("v1beta3", &as_map), components("v1beta4", &as_list), yaml(&no_add_ons)],
    }))
}

/// Deletes the node, the components' cache pods, and the storage that kind always installs
/// (pkg/build/nodeimage/const_storage.go). Fails while any of it is left.
async fn clear(client: &kube::Client) -> Result<(), String> {
    const STORAGE: &str = "/api/v1/namespaces/local-path-storage";
    const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";
    let send = |method: Method, path: String| async move {
        let request = http::Request::builder().method(method).uri(&path).body(Vec::new());
        match client.request::<Value>(request.map_err(|error| error.to_string())?).await {
            Ok(answer) => Ok(Some(answer)),
            Err(kube::Error::Api(status)) if [404, 409].contains(&status.code) => Ok(None),
            Err(error) => Err(format!("{path}: {error}")),
        }
    };
    for path in [STORAGE, &format!("{STORAGE}/pods"), "/api/v1/namespaces/kube-system/pods", "/api/v1/nodes", CLASSES] {
        send(Method::DELETE, format!("{path}?gracePeriodSeconds=0")).await?;
    }
    for path in [STORAGE, "/api/v1/pods", "/api/v1/nodes", CLASSES] {
        if send(Method::GET, path.to_owned()).await?.is_some_and(|answer| answer["items"] != json!([])) {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            return Err(format!("{path} still holds kind's own objects"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod real_programs;
