//! A control plane on any backend, and the programs under test that run against it. The engine sees only this
//! interface, so that no verdict depends on the backend.

mod access;
mod admission;
mod backend;
mod egress;
pub mod existing;
mod host;
mod pki;
mod program;
mod sandbox;
mod spec;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::{Mutex, OnceCell};

pub use host::janitor::janitor_shell;
pub(crate) use pki::parse_roots;
pub use program::{Program, ProgramSpec, RunningPod, STAND_IN_ANNOTATION, Workload, find_target_port};
pub use sandbox::{check_sandbox_support, run_launcher_if_requested};
pub use spec::{Backend, ClusterSpec};

use crate::binaries::block_on;
use backend::Started;
use host::docker::{self, DockerEngine};
use host::folder::Folder;
use host::running::Deaths;

/// The user behind [`ControlPlane::config`] and [`ControlPlane::kubeconfig`].
pub const ADMIN_USER: &str = "kubetrial-admin";
/// The user behind the `KUBECONFIG` of a program that stands in for no workload: an administrator too.
pub const PROGRAM_USER: &str = "kubetrial-program";

/// Its text is for the user: it says what to do, and holds the end of the guilty log.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<crate::binaries::Error> for Error {
    fn from(error: crate::binaries::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<Error> for kubetrial_model::Failure {
    fn from(error: Error) -> Self {
        Self::cluster(error.0)
    }
}

/// What a cluster lets kubetrial do beyond requests in a case's own namespace.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Every node is a simulated one, so all of them may be removed.
    pub owns_nodes: bool,
    /// A new controller manager knows today's CRDs at once, and an old one only after up to 30 s.
    pub restarts_controllers: bool,
}

/// All methods take `&self` and may be called from several tasks at once.
///
/// Dropping it ends everything too, but without waiting for that.
pub struct ControlPlane {
    site: Arc<Site>,
    started: Started,
    kubeconfig: PathBuf,
    programs: Mutex<Vec<Program>>,
}

/// What a cluster's components and programs share on this machine.
struct Site {
    folder: Folder,
    engine: OnceCell<DockerEngine>,
    deaths: Deaths,
    service_router: egress::ServiceRouter,
    bin_dir: Option<PathBuf>,
}

impl Site {
    /// Docker is not touched until something needs it.
    async fn engine(&self) -> Result<&DockerEngine, Error> {
        self.engine.get_or_try_init(|| DockerEngine::open(&self.folder)).await
    }

    async fn clear(&self) {
        if let Some(engine) = self.engine.get() {
            engine.remove_all().await;
        }
        self.folder.remove().await;
    }
}

impl ControlPlane {
    /// Returns once the API server is ready and, unless the cluster exists, it has no node. `extender` is served
    /// where the scheduler reaches it; the scheduler posts to its routes `/filter` and `/preempt`.
    pub async fn start(spec: &ClusterSpec, extender: axum::Router) -> Result<Self, Error> {
        let plane = Self::start_serving(spec, extender).await?;
        if let Err(error) = plane.await_bootstrap().await {
            plane.stop().await;
            return Err(error);
        }
        Ok(plane)
    }

    /// As [`Self::start`], but a second sooner. Until [`Self::await_bootstrap`] has returned, the built-in roles and
    /// priority classes may be missing, so only an administrator's CRDs and custom resources are judged rightly.
    pub async fn start_serving(spec: &ClusterSpec, extender: axum::Router) -> Result<Self, Error> {
        let site = Arc::new(Site {
            folder: Folder::temporary()?,
            engine: OnceCell::new(),
            deaths: Deaths::default(),
            service_router: Default::default(),
            bin_dir: spec.bin_dir.clone(),
        });
        let outcome = backend::start(spec, &site, extender).await.and_then(|started| {
            let access = &started.access;
            let kubeconfig = site.folder.write("kubeconfig", access.kubeconfig(&access.url(), &access.tokens.admin))?;
            Ok(Self { site: site.clone(), started, kubeconfig, programs: Mutex::default() })
        });
        if outcome.is_err() {
            site.clear().await;
        }
        outcome
    }

    pub async fn await_bootstrap(&self) -> Result<(), Error> {
        self.started.components.await_bootstrap().await
    }

    /// An administrator's access, with no proxy.
    pub fn config(&self) -> kube::Config {
        self.started.access.config()
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Launches the scheduler unless it is running. The caller probes for its effect.
    pub async fn start_scheduler(&self) -> Result<(), Error> {
        self.started.components.start_scheduler().await
    }

    /// Launches the controller manager unless it is running. The caller probes for its effect.
    pub async fn start_controllers(&self) -> Result<(), Error> {
        self.started.components.start_controllers(false).await
    }

    pub fn capabilities(&self) -> Capabilities {
        let restarts_controllers = matches!(self.started.components, backend::Components::Local(_));
        Capabilities { owns_nodes: self.guest().is_none(), restarts_controllers }
    }

    /// `None` unless the cluster is one that exists.
    pub fn guest(&self) -> Option<&existing::Guest> {
        if let backend::Components::Existing(guest) = &self.started.components { Some(guest) } else { None }
    }

    /// Launches the controller manager, in place of one that is running where the backend can.
    pub async fn restart_controllers(&self) -> Result<(), Error> {
        self.started.components.start_controllers(true).await
    }

    /// Resolves, for every caller, once a component or a started program has ended unasked.
    pub async fn death(&self) -> Error {
        self.site.deaths.first().await
    }

    /// Forgets the death of a program, so that it can be started again. Call it only after one.
    pub async fn pardon(&self) {
        self.death().await;
        self.site.deaths.forget();
    }

    /// Counts as a death: a component that hangs is of no more use than one that has ended.
    pub fn give_up(&self, why: String) {
        self.site.deaths.report(Error(why));
    }

    /// Reserves a port and makes certificates for a program, without starting it.
    pub async fn prepare_program(&self, spec: ProgramSpec) -> Result<Program, Error> {
        let mut programs = self.programs.lock().await;
        let program = Program::prepare(spec, self.site.clone(), &self.started, &programs).await?;
        programs.push(program.clone());
        Ok(program)
    }

    /// Ends every process and container, programs too, and removes every file.
    pub async fn stop(&self) {
        // Programs go first, or they might die of the loss of their API server.
        futures::future::join_all(self.programs.lock().await.iter().map(Program::retire)).await;
        self.started.components.stop().await;
        self.started.listeners.iter().for_each(host::net::Listener::close);
        self.site.clear().await;
    }
}

/// What Docker has under an image's name now, if anything: it changes with each build. Blocks.
pub fn image_id(reference: &str) -> Result<Option<String>, Error> {
    block_on(async { Ok(docker::image_id(&docker::connect().await?, reference).await) })
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(Error(error.to_string())))
}
