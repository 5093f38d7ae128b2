//! The pod of a program with `runs`, for as long as its cluster is up: it does for that one pod what a kubelet and a
//! cluster's network would.

mod certificates;
mod filesystem;
mod object;
mod readiness;
mod services;

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use kubetrial_kube::{Api, Request, WatchCache};
use kubetrial_model::traffic::LEADER_ANNOTATION;
use kubetrial_model::{Json, Key, kind, lock};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::ProgramSpec;
use super::launch::DEFAULT_WEBHOOK_PORT;
use super::workload::{Files, Pod, Runtime, Settings, Workload};
use crate::control_plane::host::net::{Port, connect_loopback};
use crate::control_plane::sandbox::Network;
use crate::control_plane::{Error, pki};
use crate::proxy::ElectionLocks;

pub use filesystem::RootDirectory;
pub use object::STAND_IN_ANNOTATION;
pub use services::find_target_port;

const TOKEN_SECONDS: u32 = 365 * 24 * 3600;

/// A Pod object, and the connection between it and the program that runs one of its containers.
pub struct RunningPod {
    api: Api,
    cache: Arc<WatchCache>,
    /// As it was stored.
    object: Value,
    pub(super) workload: Workload,
    pub(super) runtime: Runtime,
    own_env: BTreeMap<String, String>,
    pub(super) token: String,
    /// Of the recording proxy.
    api_authority: String,
    pub(super) image_files: Files,
    pub(super) root: RootDirectory,
    /// Where each container port really is: on the host's loopback, or else in the sandbox.
    pub(super) port_map: BTreeMap<u16, u16>,
    /// `None` if no installed webhook calls it.
    container_webhook_port: Option<u16>,
    /// That of the present sandbox.
    pub(super) network: Mutex<Option<Arc<Network>>>,
    /// Nothing listened on the readiness probe's port in an earlier run.
    lacks_probe_server: AtomicBool,
    tasks: Mutex<JoinSet<()>>,
    _port_claims: Vec<Port>,
}

/// What [`RunningPod::create`] takes from its program.
pub(super) struct PodInputs<'a> {
    pub spec: &'a ProgramSpec,
    pub runtime: Runtime,
    pub credentials: &'a pki::Serving,
    pub api_authority: &'a str,
    pub root: PathBuf,
    /// The port that reaches its webhooks: on the host's loopback, or else in the sandbox.
    pub webhook_port: u16,
    /// The program's index in its suite.
    pub index: usize,
}

impl RunningPod {
    /// Creates the Pod and issues its certificates. The error says what would keep the container from starting.
    pub(super) async fn create(
        workload: &Workload,
        inputs: PodInputs<'_>,
        api: &Api,
        cache: &Arc<WatchCache>,
    ) -> Result<Arc<Self>, Error> {
        let PodInputs { spec, runtime, credentials, api_authority, root, webhook_port, index } = inputs;
        let kinds =
            [&kind::CONFIG_MAP, &kind::SECRET, &kind::SERVICE, &kind::MUTATING_WEBHOOKS, &kind::VALIDATING_WEBHOOKS];
        let (object, ()) = futures::try_join!(object::create_pod(api, &workload.key, index), cache.watch(kinds))?;
        let (token, ()) = futures::try_join!(
            request_token(api, &object),
            certificates::issue_certificates(
                api,
                &object,
                workload,
                spec.serves_webhooks || !workload.service_ports.is_empty(),
                credentials
            ),
        )?;
        let container_webhook_port = workload.webhook_port.or(spec.webhook_port).unwrap_or(DEFAULT_WEBHOOK_PORT);
        let container_webhook_port = spec.serves_webhooks.then_some(container_webhook_port);
        let mut pod = Self {
            api: api.clone(),
            cache: cache.clone(),
            object,
            workload: workload.clone(),
            runtime,
            own_env: spec.env.clone(),
            token,
            api_authority: api_authority.to_owned(),
            image_files: filesystem::read_image_files(&workload.options.files)?,
            root: RootDirectory::new(root, runtime),
            port_map: BTreeMap::from_iter(container_webhook_port.map(|port| (port, webhook_port))),
            container_webhook_port,
            network: Mutex::default(),
            lacks_probe_server: AtomicBool::new(false),
            tasks: Mutex::default(),
            _port_claims: Vec::new(),
        };
        let settings = pod.load_settings().await?;
        for port in settings.ports.union(&workload.service_ports).filter(|_| runtime != Runtime::Sandbox) {
            if !pod.port_map.contains_key(port) {
                let claim = Port::any().await?;
                pod.port_map.insert(*port, claim.number);
                pod._port_claims.push(claim);
            }
        }
        let pod = Arc::new(pod);
        lock(&pod.tasks).spawn(follow_objects(Arc::downgrade(&pod), cache.clone()));
        Ok(pod)
    }

    pub(super) fn namespace(&self) -> &str {
        self.object.namespace()
    }

    pub(super) fn hostname(&self) -> &str {
        self.object["spec"]["hostname"].as_str().unwrap_or(self.object.name())
    }

    pub(super) fn address(&self) -> Ipv4Addr {
        self.object["status"]["podIP"].text().parse().unwrap_or(Ipv4Addr::LOCALHOST)
    }

    fn container(&self) -> &Value {
        super::workload::named(&self.object["spec"]["containers"], &self.workload.container)
    }

    /// Resolves the container's arguments, variables and volumes from the cluster as it is now.
    pub(super) async fn load_settings(&self) -> Result<Settings, Error> {
        let refresh = |kind| self.cache.refresh(kind, self.namespace());
        futures::try_join!(refresh(&kind::CONFIG_MAP), refresh(&kind::SECRET))?;
        self.resolve_settings().map_err(Error)
    }

    fn resolve_settings(&self) -> Result<Settings, String> {
        let sources = self.cache.read(|store| {
            let entries =
                [&kind::CONFIG_MAP, &kind::SECRET].into_iter().flat_map(|kind| store.within(kind, self.namespace()));
            entries.map(|entry| entry.object.clone()).collect()
        });
        // A program may listen at the address that the downward API gives it.
        let address = match self.runtime {
            Runtime::Sandbox => self.address(),
            Runtime::Host => Ipv4Addr::LOCALHOST,
            Runtime::Container => Ipv4Addr::UNSPECIFIED,
        };
        let mut object = self.object.clone();
        object["spec"]["nodeName"] = "kubetrial".into();
        object["status"] = json!({"podIP": address, "podIPs": address, "hostIP": address, "hostIPs": address});
        let pod = Pod::new(object, &self.workload.container, sources, &self.token, &self.api_authority);
        pod.resolve_settings(self.workload.args.as_deref(), self.runtime, &self.own_env)
    }

    /// Connects to a port of the container.
    pub(in crate::control_plane) async fn connect(&self, container_port: u16) -> io::Result<TcpStream> {
        let mapped_port = self.port_map.get(&container_port).copied();
        let network = lock(&self.network).clone();
        match (self.runtime, network, mapped_port) {
            (Runtime::Sandbox, Some(network), _) => network.connect(mapped_port.unwrap_or(container_port)).await,
            (Runtime::Sandbox, None, _) | (Runtime::Container, _, None) => Err(io::ErrorKind::ConnectionRefused.into()),
            _ => connect_loopback(mapped_port.unwrap_or(container_port)).await,
        }
    }

    /// Puts the leader election locks of an earlier run back as it found them, so that the next run leads at once.
    pub(super) async fn release_locks(&self, locks: ElectionLocks) -> Result<(), Error> {
        for (key, was_created) in locks {
            let Some(object) = self.api.get(&key).await? else { continue };
            let owners = object["metadata"]["ownerReferences"].items();
            let is_child = owners.iter().any(|owner| !kind::WORKLOADS.iter().any(|kind| kind.describes(owner)));
            if is_child || key.kind == kind::LEASE && object["spec"]["holderIdentity"].text().is_empty() {
                continue;
            }
            let request = match was_created {
                true => Request::delete_now(&key, object.uid()),
                false if key.kind == kind::LEASE => Request::patch(&key, &json!({"spec": {"holderIdentity": ""}})),
                false => Request::patch(&key, &json!({"metadata": {"annotations": {LEADER_ANNOTATION: null}}})),
            };
            self.api.send(request).await?.success_or(&[404, 409])?;
        }
        Ok(())
    }

    /// Stops following the cluster, which is about to end.
    pub(super) fn shut_down(&self) {
        lock(&self.tasks).abort_all();
        lock(&self.network).take();
        self.root.stop_updates();
    }

    async fn apply_change(&self, key: &Key) -> Result<(), Error> {
        if key.kind == kind::SERVICE {
            self.publish_endpoints(key).await?;
        } else if key.kind == kind::CONFIG_MAP || key.kind == kind::SECRET {
            // As under a kubelet, a volume keeps its files when its object is deleted.
            self.root.update_volumes(|| self.resolve_settings().ok())?;
        }
        Ok(())
    }
}

async fn request_token(api: &Api, pod: &Value) -> kubetrial_kube::Result<String> {
    let account = pod["spec"]["serviceAccountName"].as_str().unwrap_or("default");
    let body = json!({
        "metadata": {"name": account, "namespace": pod.namespace()},
        "spec": {"expirationSeconds": TOKEN_SECONDS},
    });
    let request = Request::create(&kind::SERVICE_ACCOUNT, &body).subresource(&format!("{account}/token"));
    Ok(api.send_ok(request).await?["status"]["token"].text().to_owned())
}

/// Keeps the pod's volumes and its Services' endpoints up to date.
async fn follow_objects(pod: Weak<RunningPod>, cache: Arc<WatchCache>) {
    let (store, mut changes) = cache.subscribe();
    let mut keys: Vec<Key> = store.all(&kind::SERVICE).map(|entry| kind::SERVICE.key_of(&entry.object)).collect();
    drop(store);
    loop {
        let Some(pod) = pod.upgrade() else { return };
        for key in keys.drain(..).filter(|key| key.namespace == pod.namespace()) {
            if let Err(error) = pod.apply_change(&key).await {
                tracing::warn!(%error, "cannot apply a change of {key} to the pod of a program");
            }
        }
        drop(pod);
        let Some(change) = changes.recv().await else { return };
        keys.push(change.key);
    }
}
