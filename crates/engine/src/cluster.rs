//! A running cluster, with the parts that are started only once a case needs them.

pub mod existing;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kubetrial_cluster::control_plane::{ClusterSpec, ControlPlane};
use kubetrial_cluster::simulate::{Extender, Fleet};
use kubetrial_kube::barrier::{Barriers, Pending, Write, simulator};
use kubetrial_kube::{Api, Catalog, Request, WatchCache};
use kubetrial_model::{Failure, HelmVersion, Json, Kind, kind, lock};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::Needs;
use crate::plan::ClusterInfo;

/// Cases that are only a dry run leave nothing, so they share this namespace.
const SHARED_NAMESPACE: &str = "kubetrial-dry-runs";
const HEARTBEAT: Duration = Duration::from_secs(2);
/// Under the 34 s at which the API server would fail a write itself, and less clearly.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub struct Cluster {
    pub plane: ControlPlane,
    /// For what is on trial.
    pub admin: Api,
    /// For everything else. Policies and webhooks skip it.
    pub simulator: Api,
    pub catalog: Arc<Catalog>,
    pub cache: Arc<WatchCache>,
    pub barriers: Barriers,
    pub extender: Arc<Extender>,
    version: String,
    helm: Option<HelmVersion>,
    fleet: OnceCell<Fleet>,
    scheduler: OnceCell<()>,
    controllers: OnceCell<()>,
    shared_namespace: OnceCell<()>,
    /// A CRD was made after the controller manager had started.
    controllers_are_behind: AtomicBool,
    /// The kinds that the garbage collector is known to know.
    collected: Mutex<BTreeSet<Kind>>,
    /// The server's OpenAPI documents, by group and version.
    openapi: tokio::sync::Mutex<HashMap<String, Arc<Value>>>,
    pub past: Mutex<Past>,
}

/// What earlier cases leave for later ones to know.
#[derive(Default)]
pub struct Past {
    pub removed_uids: HashSet<String>,
    pub case_namespaces: HashSet<String>,
    /// On an existing cluster: the pods and claims that a step has waited for until its timeout.
    pub timed_out_uids: HashSet<String>,
}

impl Cluster {
    pub async fn start(spec: &ClusterSpec) -> Result<Self, Failure> {
        let extender = Arc::new(Extender::default());
        let plane = ControlPlane::start_serving(spec, extender.router()).await?;
        let connect = async {
            let admin = Api::new(plane.config())?;
            let (catalog, version) =
                futures::try_join!(Catalog::discover(admin.clone()), admin.send_ok(Request::get("/version")))?;
            let catalog = Arc::new(catalog);
            let barriers = Barriers::new(simulator(&admin), catalog.clone()).await?;
            Ok::<_, Failure>((admin, catalog, barriers, version))
        };
        let (admin, catalog, barriers, version) = match connect.await {
            Ok(connected) => connected,
            Err(failure) => {
                plane.stop().await;
                return Err(failure);
            }
        };
        let version = version["gitVersion"].text().trim_start_matches('v');
        Ok(Self {
            version: version.split(['+', '-']).next().unwrap_or(version).to_owned(),
            helm: spec.helm,
            simulator: simulator(&admin),
            cache: WatchCache::new(admin.clone()),
            plane,
            admin,
            catalog,
            barriers,
            extender,
            fleet: OnceCell::new(),
            scheduler: OnceCell::new(),
            controllers: OnceCell::new(),
            shared_namespace: OnceCell::new(),
            controllers_are_behind: AtomicBool::new(false),
            collected: Mutex::default(),
            openapi: Default::default(),
            past: Mutex::default(),
        })
    }

    pub fn info(&self) -> ClusterInfo {
        let kinds = self.catalog.all();
        let names = kinds.iter().flat_map(|kind| [kind.api_version(), format!("{}/{}", kind.api_version(), kind.name)]);
        ClusterInfo {
            version: self.version.clone(),
            api_versions: names.collect::<BTreeSet<_>>().into_iter().collect(),
            kubeconfig: self.plane.kubeconfig().to_owned(),
            helm: self.helm,
        }
    }

    pub async fn fleet(&self) -> Result<&Fleet, Failure> {
        if self.is_existing() {
            return Err(Failure::cluster("this cluster has nodes of its own, so none can be simulated"));
        }
        let start = || Fleet::start(self.simulator.clone(), self.cache.clone(), self.extender.clone(), &self.version);
        Ok(self.fleet.get_or_try_init(start).await?)
    }

    /// `None` while no case has needed one, and so there is no node.
    pub fn started_fleet(&self) -> Option<&Fleet> {
        self.fleet.get()
    }

    pub async fn provide(&self, needs: Needs) -> Result<(), Failure> {
        if self.is_existing() {
            return Ok(());
        }
        if needs.scheduler {
            self.scheduler.get_or_try_init(|| self.plane.start_scheduler()).await?;
            self.fleet().await?;
        }
        if needs.controllers {
            self.controllers.get_or_try_init(|| self.launch_controllers()).await?;
        }
        Ok(())
    }

    async fn launch_controllers(&self) -> Result<(), Failure> {
        self.controllers_are_behind.store(false, SeqCst);
        self.plane.restart_controllers().await?;
        Ok(self.fleet().await?.await_controllers().await?)
    }

    /// Spares the wait of up to 30 s until they learn of a new CRD. Only for a case that runs alone.
    pub async fn renew_controllers(&self) -> Result<(), Failure> {
        let is_due = self.controllers.initialized()
            && self.controllers_are_behind.load(SeqCst)
            && self.plane.capabilities().restarts_controllers;
        if is_due && self.cache.all(&kind::NODE).is_empty() { self.launch_controllers().await } else { Ok(()) }
    }

    pub async fn await_garbage_collector(&self, owner: &Kind) -> Result<(), Failure> {
        if !lock(&self.collected).contains(owner) {
            self.barriers.await_garbage_collector(owner).await?;
            lock(&self.collected).insert(owner.clone());
        }
        Ok(())
    }

    /// Returns once these writes have propagated.
    pub async fn propagate(&self, pending: &mut Pending) -> Result<(), Failure> {
        for (name, write) in pending.crds() {
            if write == Write::Created {
                self.controllers_are_behind.store(true, SeqCst);
            }
            let kinds = self.catalog.all().into_iter().filter(|kind| kind.resource() == name);
            for kind in kinds.filter(|_| write == Write::Deleted) {
                self.cache.unwatch(&kind);
                lock(&self.collected).remove(&kind);
            }
        }
        self.provide(Needs::controllers_if(pending.needs_controllers())).await?;
        Ok(self.barriers.pass(pending).await?)
    }

    /// Resolves once the API server has read nothing from its storage for too long. That counts as a death.
    pub async fn outage(&self) -> Failure {
        let mut answered = Instant::now();
        while answered.elapsed() < LONGEST_SILENCE {
            sleep(HEARTBEAT).await;
            if let Ok(Ok(_)) = timeout_at(answered + LONGEST_SILENCE, self.admin.revision()).await {
                answered = Instant::now();
            }
        }
        let is_serving =
            timeout(HEARTBEAT, self.admin.send(Request::get("/version"))).await.is_ok_and(|got| got.is_ok());
        let silent = if is_serving { "etcd" } else { "kube-apiserver" };
        self.plane.give_up(format!("{silent} has stopped answering: no read succeeded for {LONGEST_SILENCE:?}"));
        self.plane.death().await.into()
    }

    pub async fn shared_namespace(&self) -> Result<&'static str, Failure> {
        let create = || async {
            let namespace = self.create_namespace(json!({"name": SHARED_NAMESPACE})).await?;
            let mut pending = Pending::default();
            pending.note(&kind::NAMESPACE.key_of(&namespace), &namespace, Write::Created);
            self.propagate(&mut pending).await
        };
        self.shared_namespace.get_or_try_init(create).await?;
        Ok(SHARED_NAMESPACE)
    }

    pub async fn create_namespace(&self, metadata: Value) -> kubetrial_kube::Result<Value> {
        self.simulator.send_ok(Request::create(&kind::NAMESPACE, &json!({"metadata": metadata}))).await
    }

    /// A pod is refused until its namespace has this, and the controller that makes it may not be running.
    pub async fn create_default_account(&self, namespace: &str) -> Result<(), Failure> {
        let account = json!({"metadata": {"name": "default", "namespace": namespace}});
        self.simulator.send(Request::create(&kind::SERVICE_ACCOUNT, &account)).await?.success_or(&[409])?;
        Ok(())
    }

    pub async fn openapi(&self, kind: &Kind) -> Result<Arc<Value>, Failure> {
        let (root, mut documents) = (kind.root(), self.openapi.lock().await);
        if let Some(document) = documents.get(&root) {
            return Ok(document.clone());
        }
        let mut document = self.admin.send_ok(Request::get(format!("/openapi/v3/{root}"))).await?;
        // Most of it is about requests, not kinds.
        document["paths"] = Value::Null;
        Ok(documents.entry(root).or_insert(Arc::new(document)).clone())
    }

    /// A program may make anything. CRDs are left out for their size.
    pub async fn watch_everything(&self) -> Result<(), Failure> {
        let mut kinds = self.catalog.preferred();
        kinds.retain(|kind| {
            *kind != kind::CRD && kind.group != "flowcontrol.apiserver.k8s.io" && *kind != kind::API_SERVICE
        });
        Ok(self.cache.watch(&kinds).await?)
    }
}
