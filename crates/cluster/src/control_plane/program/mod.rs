//! A program under test: an operator or a webhook server, as a process or in a container.

mod activity;
mod launch;
mod pod;
mod ready;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use futures::FutureExt;
use kubetrial_kube::{Api, WatchCache};
use kubetrial_model::traffic::{IdleTime, Line};
use kubetrial_model::{Launch, lock};
use tokio::sync::{Mutex, watch};

use super::backend::Started;
use super::host::container::Follower;
use super::host::log::Output;
use super::host::net::{Listener, Port, Route, connect_loopback, relay_stream};
use super::host::running::Running;
use super::{Error, Site, host, pki};
use crate::Window;
use crate::log::Log;
use crate::proxy::{Proxy, Traffic};

use pod::PodInputs;
use workload::Runtime;

pub use pod::{RunningPod, STAND_IN_ANNOTATION, find_target_port};
pub use workload::Workload;

/// How long a cluster waits for another to finish with a fixed port.
const TURN_LIMIT: Duration = Duration::from_secs(120);
const MAX_BLOCKED_LINES: usize = 10;

/// `${{ webhookPort }}` and `${{ certDir }}`, spelt just so, are filled in in arguments and `env`.
#[derive(Clone, Debug)]
pub struct ProgramSpec {
    /// The first word of a command is resolved already.
    pub launch: Launch,
    pub env: BTreeMap<String, String>,
    pub serves_webhooks: bool,
    pub webhook_port: Option<u16>,
    /// The container that it `runs`.
    pub workload: Option<Workload>,
}

/// It runs until it or its cluster is stopped.
#[derive(Clone)]
pub struct Program(Arc<Prepared>);

struct Prepared {
    spec: ProgramSpec,
    site: Arc<Site>,
    /// Its index among the cluster's programs.
    index: usize,
    runtime: Runtime,
    /// The directory that holds its files.
    root: PathBuf,
    serving: pki::Serving,
    /// Of the proxy, as PEM.
    authority: String,
    admin_token: String,
    pod: Arc<OnceLock<Arc<RunningPod>>>,
    /// The port at which its webhooks answer: on loopback, or else in its sandbox.
    port: u16,
    /// Leads from an API server in another network namespace to that port.
    webhook_relay: Option<Listener>,
    /// Its way to the API server, on which we see its `traffic`.
    proxy: Arc<Proxy>,
    /// A sandbox has a listener of its own.
    proxy_listener: Listener,
    blocked_connections: Log,
    traffic: Traffic,
    log: Log,
    /// The process group of its latest run.
    group: Arc<std::sync::Mutex<Option<i32>>>,
    idle_time: std::sync::Mutex<Weak<std::sync::Mutex<IdleTime>>>,
    /// Of its latest container.
    follower: std::sync::Mutex<Option<Follower>>,
    state: Mutex<State>,
    /// Set when the cluster stops, which cuts a start short.
    retired: watch::Sender<bool>,
}

struct State {
    running: Option<Running>,
    claim: Option<Port>,
}

impl Program {
    pub(super) async fn prepare(
        spec: ProgramSpec,
        site: Arc<Site>,
        cluster: &Started,
        others: &[Self],
    ) -> Result<Self, Error> {
        let runtime = match (&spec.launch, &spec.workload) {
            (Launch::Container { .. }, _) => Runtime::Container,
            (_, Some(workload)) if workload.options.is_sandboxed => Runtime::Sandbox,
            _ => Runtime::Host,
        };
        let is_taken = |port| others.iter().any(|other| other.0.runtime != Runtime::Sandbox && other.0.port == port);
        let claim = match (runtime, spec.webhook_port) {
            (_, Some(0)) => return Err(Error("`webhookPort` cannot be 0: leave it out to get a free port".into())),
            (Runtime::Sandbox, _) => None,
            (Runtime::Host, Some(port)) if is_taken(port) => {
                return Err(Error(format!("two programs of this suite have webhookPort {port}")));
            }
            (Runtime::Host, Some(port)) => Some(Port::fixed(port, TURN_LIMIT).await?),
            _ => Some(Port::any().await?),
        };
        let port =
            claim.as_ref().map(|claim| claim.number).or(spec.webhook_port).unwrap_or(launch::DEFAULT_WEBHOOK_PORT);
        let pod = Arc::new(OnceLock::<Arc<RunningPod>>::new());
        let sandboxed_pod = pod.clone();
        let relay_connection = move |stream| {
            let pod = sandboxed_pod.get().filter(|_| runtime == Runtime::Sandbox).cloned();
            relay_stream(stream, async move {
                if let Some(pod) = pod { pod.connect(port).await } else { connect_loopback(port).await }
            })
        };
        let webhook_relay =
            match spec.serves_webhooks && (runtime == Runtime::Sandbox || cluster.route != Route::loopback()) {
                true => Some(Listener::serve(&cluster.route, relay_connection).await?),
                false => None,
            };
        let route_to_us = match &spec.launch {
            Launch::Process { .. } => Route::loopback(),
            Launch::Container { image, .. } => {
                let engine = site.engine().await?;
                host::docker::ensure_image(&engine.api, image, "`image`").await?;
                engine.route.clone()
            }
        };
        let (access, traffic) = (&cluster.access, Traffic::default());
        let pki::Serving { authority, certificate, key, .. } =
            pki::Serving::new(&[&launch::API_SERVER_NAMES[..], &[&route_to_us.host]].concat())?;
        let proxy = Proxy::new(traffic.clone(), &certificate, &key, access.url(), &access.authority)
            .map(Arc::new)
            .map_err(|error| Error(format!("cannot make a proxy for the program: {error}")))?;
        let served_proxy = proxy.clone();
        let proxy_listener = Listener::serve(&route_to_us, move |stream| served_proxy.clone().serve(stream)).await?;
        let namespace = spec.workload.as_ref().map_or("default", |workload| &workload.key.namespace);
        let service_names = [format!("*.{namespace}.svc"), format!("*.{namespace}.svc.cluster.local")];
        Ok(Self(Arc::new(Prepared {
            index: others.len(),
            runtime,
            root: site.folder.path().join(format!("program-{}", others.len())),
            serving: pki::Serving::new(&[&cluster.route.host, &service_names[0], &service_names[1]])?,
            authority,
            admin_token: access.tokens.program.clone(),
            pod,
            blocked_connections: Log::default(),
            log: Log::default(),
            follower: Default::default(),
            group: Default::default(),
            idle_time: Default::default(),
            state: Mutex::new(State { running: None, claim }),
            retired: watch::Sender::default(),
            spec,
            site,
            port,
            webhook_relay,
            proxy,
            proxy_listener,
            traffic,
        })))
    }

    /// `https://host:port`, as the API server reaches it. The same after every restart.
    pub fn webhook_url(&self) -> String {
        match &self.0.webhook_relay {
            Some(relay) => relay.url.clone(),
            None => format!("https://127.0.0.1:{}", self.0.port),
        }
    }

    /// The PEM of the authority behind its certificate.
    pub fn ca_bundle(&self) -> String {
        self.0.serving.authority.clone()
    }

    /// Creates the Pod of the workload that it runs, if any. Call it once, before the first start.
    pub async fn create_pod(&self, api: &Api, cache: &Arc<WatchCache>) -> Result<(), Error> {
        let Prepared { spec, runtime, serving, authority, root, port, index, .. } = &*self.0;
        let Some(workload) = &spec.workload else { return Ok(()) };
        let inputs = PodInputs {
            spec,
            runtime: *runtime,
            credentials: serving,
            api_authority: authority,
            root: root.clone(),
            webhook_port: *port,
            index: *index,
        };
        let pod = RunningPod::create(workload, inputs, api, cache).await;
        let pod = pod.map_err(|error| Error(format!("cannot stand in for {}: {error}", workload.key)))?;
        self.0.site.service_router.add_pod(&pod);
        self.0.pod.set(pod).map_err(|_| Error("a program runs only one workload".into()))
    }

    /// `None` without `runs`, and before [`Self::create_pod`].
    pub fn pod(&self) -> Option<&RunningPod> {
        self.0.pod.get().map(Arc::as_ref)
    }

    /// Starts it, ending the earlier run first, and returns once it is ready: when it serves
    /// webhooks, a TLS handshake succeeds; otherwise it has reached the API server and gone quiet.
    /// With a pod, both hold, and its readiness probe passes.
    pub async fn start(&self) -> Result<(), Error> {
        let mut state = self.0.state.lock().await;
        state.stop().await;
        let mut retired = self.0.retired.subscribe();
        let outcome = tokio::select! {
            biased;
            _ = retired.wait_for(|retired| *retired) => Err(Error("the cluster has been stopped".into())),
            outcome = self.0.run(&mut state.running) => outcome,
        };
        if outcome.is_err() {
            state.stop().await;
        }
        outcome
    }

    /// Kills it with SIGKILL, and returns once it is gone. That is no death, and it can be started again.
    pub async fn stop(&self) {
        self.0.state.lock().await.stop().await;
    }

    /// Its requests to the API server, over all its runs.
    pub fn traffic(&self) -> &Traffic {
        &self.0.traffic
    }

    /// Its output, over all its runs. That of a container lags a little: see [`Self::log_since`].
    pub fn log(&self) -> &Log {
        &self.0.log
    }

    /// The lines that arrived at or after `from`, up to the last that it has written by now.
    pub async fn log_since(&self, from: Instant) -> Window<Line> {
        let follower = lock(&self.0.follower).clone();
        if let Some(follower) = follower {
            follower.catch_up().await;
        }
        self.0.log.since(from)
    }

    /// Recorded only while somebody holds it, so that an idle cluster costs nothing.
    pub fn idle_time(&self) -> Arc<std::sync::Mutex<IdleTime>> {
        self.0.record_idle_time()
    }

    /// A line for each connection or name lookup that its sandbox has blocked at or after `from`.
    pub fn list_blocked_connections(&self, from: Instant) -> Vec<Arc<Line>> {
        self.0.blocked_connections.since(from).items
    }

    pub fn has_died(&self) -> bool {
        self.0.state.try_lock().is_ok_and(|state| state.running.as_ref().is_some_and(Running::has_died))
    }

    pub fn log_tail(&self) -> String {
        self.0.output().tail()
    }

    /// Stops it for good, and frees its ports.
    pub(super) async fn retire(&self) {
        self.0.retired.send_replace(true);
        let mut state = self.0.state.lock().await;
        state.stop().await;
        state.claim.take();
        self.pod().inspect(|pod| pod.shut_down());
        self.0.webhook_relay.iter().chain([&self.0.proxy_listener]).for_each(Listener::close);
    }
}

impl State {
    async fn stop(&mut self) {
        if let Some(running) = &self.running {
            running.stop().await;
        }
        self.running = None;
    }
}

impl Prepared {
    async fn run(&self, slot: &mut Option<Running>) -> Result<(), Error> {
        if let Some(pod) = self.pod.get() {
            pod.release_locks(self.traffic.take_election_locks()).await?;
        }
        self.traffic.begin_run();
        self.log.begin_run();
        let earlier_connections = *self.traffic.changes().borrow();
        let started = Instant::now();
        let (running, group) = self.launch().await?;
        *lock(&self.group) = group;
        let running = slot.insert(running);
        let describe_failure = |error: Error| self.add_blocked_connections(error, started);
        if let Some(pod) = self.pod.get() {
            let idle_time = self.record_idle_time();
            let readiness = pod.wait_until_ready(&self.traffic, &idle_time, started);
            let readiness = readiness.map(|result| result.map_err(|cause| running.blame(&cause)));
            running.during(readiness).await.map_err(describe_failure)?;
        } else if self.spec.serves_webhooks {
            ready::serves(running, group, self.port, &self.serving.authority, &launch::webhook_hint(&self.spec.launch))
                .await?;
        } else {
            running.during(ready::settles(self.traffic.changes(), earlier_connections, group).map(Ok)).await?;
        }
        self.site.deaths.watch(running);
        Ok(())
    }

    fn record_idle_time(&self) -> Arc<std::sync::Mutex<IdleTime>> {
        let mut shared = lock(&self.idle_time);
        let idle = shared.upgrade().unwrap_or_else(|| activity::record_idle_time(self.group.clone()));
        *shared = Arc::downgrade(&idle);
        idle
    }

    /// A blocked connection may be why a start has failed.
    fn add_blocked_connections(&self, error: Error, started: Instant) -> Error {
        let lines = self.blocked_connections.since(started).items;
        let lines: BTreeSet<String> = lines.iter().map(|line| format!("\n  {}", line.text)).collect();
        let heading = if lines.is_empty() { "" } else { "\nIt tried to:" };
        Error(format!("{error}{heading}{}", lines.into_iter().take(MAX_BLOCKED_LINES).collect::<String>()))
    }

    fn output(&self) -> Output {
        Output::Followed(self.log.clone())
    }
}
