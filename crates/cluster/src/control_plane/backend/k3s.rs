//! The `k3s` backend: k3s's server without its agent, in an unprivileged container.
//!
//! Paths in comments are those of github.com/k3s-io/k3s.

use std::time::Duration;

use testcontainers::ImageExt;
use testcontainers::core::Mount;

use super::contained::{self, Mounted};
use super::settings::{self, Callbacks, Flags};
use crate::control_plane::access::Access;
use crate::control_plane::host::container::{Container, Published};
use crate::control_plane::host::docker::{self, DockerEngine};
use crate::control_plane::host::folder::Folder;
use crate::control_plane::host::running::Running;
use crate::control_plane::{ClusterSpec, Error};

/// The default of `--https-listen-port` (pkg/cli/cmds/server.go).
const API_PORT: u16 = 6443;
/// Where root's kubeconfig goes (`GlobalConfig` in pkg/datadir/datadir.go).
const KUBECONFIG: &str = "/etc/rancher/k3s/k3s.yaml";
/// Below `DefaultDataDir` (pkg/datadir/datadir.go); the names are from pkg/daemons/control/deps/deps.go.
const SCHEDULER_KUBECONFIG: &str = "/var/lib/rancher/k3s/server/cred/scheduler.kubeconfig";
const DATABASE: &str = "/var/lib/rancher/k3s/server/db";
/// What k3s would install (manifests/, and `DisableItems` in pkg/cli/cmds/stage.go). It would bring
/// pods, an APIService, a default StorageClass and RuntimeClasses that no other backend has.
const ADD_ONS: &str =
    "coredns,servicelb,traefik,local-storage,metrics-server,runtimes,snapshot-controller,gateway-api-crd";

pub async fn start(
    spec: &ClusterSpec,
    image: &str,
    engine: &DockerEngine,
    folder: &Folder,
    callbacks: &Callbacks,
) -> Result<(Running, Access), Error> {
    let setup = Mounted::new(spec, SCHEDULER_KUBECONFIG, callbacks)?;
    // The image's entry point is `/bin/k3s` (package/Dockerfile).
    let request = docker::image(image).with_cmd(arguments(&setup)).with_mount(Mount::tmpfs_mount(DATABASE));
    let (name, port) = (format!("k3s ({image})"), Published { inside: API_PORT, outside: None });
    let k3s = Container::start(engine, &name, request, setup.files, vec![port], folder.path().join("k3s.log")).await?;

    // Without an agent k3s never logs its usual "ready" line.
    let written = || async {
        // Docker mounts the container's file system for each read.
        tokio::time::sleep(Duration::from_millis(100)).await;
        let access = Access::from_kubeconfig(&k3s.read(KUBECONFIG).await?, setup.tokens.clone())?;
        Ok(Access { port: k3s.outside_port().await?, ..access })
    };
    let ready = async {
        let access = k3s.running.until_ready(contained::START_LIMIT, written).await?;
        contained::wait_until_ready(spec, image, &access, &k3s.running).await.map(|()| access)
    };
    match ready.await {
        Ok(access) => Ok((k3s.running, access)),
        Err(error) => {
            k3s.running.stop().await;
            Err(error)
        }
    }
}

/// Every flag is in `ServerFlags` (pkg/cli/cmds/server.go).
fn arguments(setup: &Mounted) -> Vec<String> {
    let own = [
        "server",
        // The embedded etcd (`assignManagedDriver` in pkg/cluster/managed.go). The default store, kine on SQLite,
        // orders its revisions more loosely, and admits objects that etcd refuses as too large.
        "--cluster-init",
        "--etcd-disable-snapshots",
        // No kubelet, so no node and no need for privileges.
        "--disable-agent",
        // Otherwise the API server dials webhooks through an agent's tunnel, and not through our egress proxy
        // (pkg/daemons/control/server.go).
        "--egress-selector-mode=disabled",
        // With it, the scheduler waits for an untainted node (`scheduler` in pkg/daemons/control/server.go).
        "--disable-cloud-controller",
        "--disable-helm-controller",
        "--disable-kube-proxy",
        "--disable-network-policy",
        &format!("--disable={ADD_ONS}"),
        &format!("--service-cidr={}", settings::SERVICE_RANGE),
    ];
    // Each replaces k3s's own value for that flag (`GetArgs` in pkg/util/args.go), and is not split
    // at its commas (`DisableSliceFlagSeparator` in cmd/).
    let passed = |option: &str, flags: &Flags| -> Vec<String> {
        flags.iter().map(|(name, value)| format!("--{option}-arg={name}={value}")).collect()
    };
    [
        own.map(str::to_owned).to_vec(),
        passed("kube-apiserver", &setup.api_server),
        passed("kube-scheduler", &setup.scheduler),
        passed("kube-controller-manager", &setup.controller_manager),
    ]
    .concat()
}
