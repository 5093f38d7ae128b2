//! The `local` backend: etcd and Kubernetes' three servers as processes of this machine. It needs no Docker, and starts
//! the scheduler and the controllers only when a case needs them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::{Mutex, OnceCell};

use super::settings::{self, Callbacks, Flags, flags};
use super::unserved;
use crate::binaries::{Check, Servers, Version};
use crate::control_plane::access::{Access, Tokens};
use crate::control_plane::host::folder::Folder;
use crate::control_plane::host::net::{self, Port};
use crate::control_plane::host::process::{self, Children};
use crate::control_plane::host::running::{Deaths, Running};
use crate::control_plane::{ClusterSpec, Error, blocking, pki};

const START_LIMIT: Duration = Duration::from_secs(120);
const PORT_ATTEMPTS: usize = 4;

/// Ready but for the built-in roles and priority classes, which the API server makes only after an idle second.
const SERVING: &str = "/readyz?exclude=poststarthook/rbac/bootstrap-roles\
    &exclude=poststarthook/scheduling/bootstrap-system-priority-classes";

/// etcd listens on Unix sockets in the private folder, so no other user or cluster can reach it.
/// It wants their names to look like `host:port`. Being relative, they fit however long TMPDIR is.
const ETCD_SOCKET: &str = "etcd-client:0";
const ETCD_PEER_URL: &str = "unix://etcd-peer:0";

pub struct Local {
    launcher: Launcher,
    deaths: Deaths,
    etcd: Running,
    api_server: Running,
    access: Access,
    bootstrap: OnceCell<()>,
    later: Mutex<Later>,
    memory: Option<Folder>,
    _port: Port,
}

/// The components that start on demand.
#[derive(Default)]
struct Later {
    scheduler: Option<Running>,
    controllers: Option<Running>,
    stopped: bool,
}

/// Components run in the cluster's folder, and name its files by relative paths.
struct Launcher {
    spec: ClusterSpec,
    version: Version,
    servers: Servers,
    folder: PathBuf,
}

impl Local {
    pub async fn start(
        spec: &ClusterSpec,
        folder: &Folder,
        callbacks: &Callbacks,
        deaths: &Deaths,
    ) -> Result<(Self, Access), Error> {
        let attempt = async |check| {
            let (spec, path) = (spec.clone(), folder.path().to_owned());
            let launcher = blocking(move || {
                Ok(Launcher { servers: spec.servers(check)?, version: spec.expected()?, spec, folder: path })
            });
            Ok::<_, Error>(Self::boot(launcher.await?, Port::any().await?, folder, callbacks, deaths).await)
        };
        match attempt(Check::Quick).await? {
            // Damage that kept a program's size and time shows only now. A thorough check mends it.
            Err(error) if spec.bin_dir.is_none() && looks_like_damage(&error) => attempt(Check::Thorough).await?,
            outcome => outcome,
        }
    }

    async fn boot(
        launcher: Launcher,
        port: Port,
        folder: &Folder,
        callbacks: &Callbacks,
        deaths: &Deaths,
    ) -> Result<(Self, Access), Error> {
        let memory = Folder::in_memory();
        let etcd = launcher.etcd(memory.as_ref().unwrap_or(folder).path()).await?;
        let served = async {
            let (authority, tokens) = (write_keys(folder)?, Tokens::new());
            folder.write(settings::TOKEN_FILE, tokens.file())?;
            for (name, content) in callbacks.egress.build_files("") {
                folder.write(name, content)?;
            }
            // An API server that finds no socket waits a second before it tries again.
            let socket = folder.path().join(ETCD_SOCKET);
            let listens = || async { if socket.exists() { Ok(()) } else { Err("it has no socket".to_owned()) } };
            etcd.until_ready(START_LIMIT, listens).await?;
            let (api_server, port, access) = etcd.during(launcher.serve(port, authority, tokens)).await?;
            folder.write("scheduler.kubeconfig", access.kubeconfig(&access.url(), &access.tokens.scheduler))?;
            folder.write("controllers.kubeconfig", access.kubeconfig(&access.url(), &access.tokens.controllers))?;
            folder
                .write("scheduler.yaml", settings::scheduler_config("scheduler.kubeconfig", &callbacks.extender_url))?;
            Ok((api_server, port, access))
        };
        match served.await {
            Ok((api_server, _port, access)) => {
                deaths.watch(&etcd);
                deaths.watch(&api_server);
                let (deaths, shared, (bootstrap, later)) = (deaths.clone(), access.clone(), Default::default());
                Ok((Self { launcher, deaths, etcd, api_server, access, bootstrap, later, memory, _port }, shared))
            }
            Err(error) => {
                stop_etcd(&etcd, memory.as_ref()).await;
                let _never_made = std::fs::remove_file(folder.path().join(ETCD_SOCKET));
                Err(error)
            }
        }
    }

    pub async fn await_bootstrap(&self) -> Result<(), Error> {
        let ready = || async { self.access.wait_for("/readyz", &self.api_server, START_LIMIT).await.map(drop) };
        self.bootstrap.get_or_try_init(ready).await.copied()
    }

    pub async fn start_scheduler(&self) -> Result<(), Error> {
        self.await_bootstrap().await?;
        let mut later = self.later.lock().await;
        if later.scheduler.is_none() && !later.stopped {
            let scheduler = later.scheduler.insert(self.launcher.scheduler().await?);
            self.deaths.watch(scheduler);
            unserved::watch(&self.launcher.spec, scheduler, &self.deaths);
        }
        Ok(())
    }

    pub async fn start_controllers(&self, afresh: bool) -> Result<(), Error> {
        self.await_bootstrap().await?;
        let mut later = self.later.lock().await;
        if let Some(earlier) = later.controllers.take_if(|_| afresh) {
            earlier.stop().await;
        }
        if later.controllers.is_none() && !later.stopped {
            self.deaths.watch(later.controllers.insert(self.launcher.controller_manager().await?));
        }
        Ok(())
    }

    pub async fn stop(&self) {
        let mut later = self.later.lock().await;
        later.stopped = true;
        let clients = later.scheduler.iter().chain(&later.controllers).chain([&self.api_server]);
        tokio::join!(
            futures::future::join_all(clients.map(Running::stop)),
            stop_etcd(&self.etcd, self.memory.as_ref())
        );
    }
}

async fn stop_etcd(etcd: &Running, memory: Option<&Folder>) {
    etcd.stop().await;
    if let Some(memory) = memory {
        memory.remove().await;
    }
}

/// A server that merely dislikes its options exits with 1.
fn looks_like_damage(error: &Error) -> bool {
    let headline = error.0.lines().next().unwrap_or_default();
    !headline.contains("exited with code 1.") && !headline.contains("was not ready")
}

/// Returns the authority's certificate.
fn write_keys(folder: &Folder) -> Result<String, Error> {
    let serving = pki::Serving::new(&["kubernetes", "kubernetes.default", "kubernetes.default.svc"])?;
    let (signing_key, verifying_key) = pki::signing_key()?;
    folder.write("ca.crt", &serving.authority)?;
    folder.write("ca.key", serving.authority_key)?;
    folder.write("server.crt", serving.certificate)?;
    folder.write("server.key", serving.key)?;
    let front_proxy = pki::Serving::new(&[])?;
    folder.write("front-proxy-ca.crt", front_proxy.authority)?;
    folder.write("front-proxy.crt", front_proxy.certificate)?;
    folder.write("front-proxy.key", front_proxy.key)?;
    folder.write("accounts.key", signing_key)?;
    folder.write("accounts.pub", verifying_key)?;
    Ok(serving.authority)
}

impl Launcher {
    async fn etcd(&self, data: &Path) -> Result<Running, Error> {
        let client_url = format!("unix://{ETCD_SOCKET}");
        let all = flags([
            ("data-dir", &data.join(format!("etcd-{}", &pki::secret()[..8])).to_string_lossy()),
            ("listen-client-urls", &client_url),
            ("advertise-client-urls", &client_url),
            ("listen-peer-urls", ETCD_PEER_URL),
            ("initial-advertise-peer-urls", ETCD_PEER_URL),
            ("initial-cluster", &format!("default={ETCD_PEER_URL}")),
            ("unsafe-no-fsync", "true"),
            // A lone member still waits out an election, which this fits into the API server's own start.
            // A quicker beat would only cost CPU for as long as the cluster is up.
            ("heartbeat-interval", "30"),
            ("election-timeout", "150"),
            ("enable-grpc-gateway", "false"),
            ("logger", "zap"),
            ("log-level", "error"),
        ]);
        self.launch("etcd", &self.servers.etcd, all).await
    }

    /// Starts the API server and waits for it, on another port if a stranger takes this one first.
    async fn serve(&self, mut port: Port, authority: String, tokens: Tokens) -> Result<(Running, Port, Access), Error> {
        let mut access = Access { port: port.number, authority, tokens };
        let mut attempts = 1..PORT_ATTEMPTS;
        loop {
            let server = self.api_server(port.number).await?;
            let Err(error) = access.wait_for(SERVING, &server, START_LIMIT).await else {
                return Ok((server, port, access));
            };
            server.stop().await;
            let taken = error.0.contains("address already in use") || net::is_served(port.number).await;
            if !taken || attempts.next().is_none() {
                return Err(error);
            }
            port = Port::any().await?;
            access.port = port.number;
        }
    }

    async fn api_server(&self, port: u16) -> Result<Running, Error> {
        let admission = self.spec.admission_files()?.first().map(|config| config.below(""));
        let mut all = settings::api_server(&self.spec, self.version, "", admission);
        all.extend(flags([
            ("etcd-servers", &format!("unix://{ETCD_SOCKET}")),
            ("bind-address", "127.0.0.1"),
            ("advertise-address", "127.0.0.1"),
            ("secure-port", &port.to_string()),
            // A loopback address may not be an endpoint of the `kubernetes` Service.
            ("endpoint-reconciler-type", "none"),
            ("tls-cert-file", "server.crt"),
            ("tls-private-key-file", "server.key"),
            ("client-ca-file", "ca.crt"),
            // An aggregated API server takes the user from these headers, if they come with this certificate.
            ("proxy-client-cert-file", "front-proxy.crt"),
            ("proxy-client-key-file", "front-proxy.key"),
            ("requestheader-client-ca-file", "front-proxy-ca.crt"),
            ("requestheader-username-headers", "X-Remote-User"),
            ("requestheader-group-headers", "X-Remote-Group"),
            ("requestheader-extra-headers-prefix", "X-Remote-Extra-"),
            ("authorization-mode", "Node,RBAC"),
            ("service-account-issuer", "https://kubernetes.default.svc.cluster.local"),
            ("service-account-key-file", "accounts.pub"),
            ("service-account-signing-key-file", "accounts.key"),
            ("service-cluster-ip-range", settings::SERVICE_RANGE),
            ("allow-privileged", "true"),
            ("profiling", "false"),
        ]));
        self.launch("kube-apiserver", &self.servers.api_server, all).await
    }

    async fn scheduler(&self) -> Result<Running, Error> {
        let mut all = settings::scheduler(&self.spec, "scheduler.yaml");
        all.extend(flags([("secure-port", "0")]));
        self.launch("kube-scheduler", &self.servers.scheduler, all).await
    }

    async fn controller_manager(&self) -> Result<Running, Error> {
        let mut spec = self.spec.clone();
        // It switches this gate on for itself, whatever the environment says. See `launch`.
        if (30..=34).contains(&self.version.minor) {
            spec.feature_gates.entry("WatchListClient".to_owned()).or_insert(false);
        }
        let mut all = settings::controller_manager(&spec);
        all.extend(flags([
            ("kubeconfig", "controllers.kubeconfig"),
            ("secure-port", "0"),
            ("root-ca-file", "ca.crt"),
            ("service-account-private-key-file", "accounts.key"),
            ("cluster-signing-cert-file", "ca.crt"),
            ("cluster-signing-key-file", "ca.key"),
            // It creates this folder, by default under /usr/libexec.
            ("flex-volume-plugin-dir", "volume-plugins"),
        ]));
        self.launch("kube-controller-manager", &self.servers.controller_manager, all).await
    }

    async fn launch(&self, name: &str, program: &Path, flags: Flags) -> Result<Running, Error> {
        let mut command = Command::new(program);
        command
            .args(flags.iter().map(|(name, value)| format!("--{name}={value}")))
            .current_dir(&self.folder)
            // No proxy, kubeconfig or `ETCD_*` setting of the user's applies here.
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", &self.folder)
            .env("TMPDIR", &self.folder)
            // Collecting garbage half as often saves processor time, for about 100 MB more memory.
            .env("GOGC", "200")
            // etcd 3.4 cannot stream lists, and clients would log each fallback.
            .env("KUBE_FEATURE_WatchListClient", "false");
        let log = self.folder.join(format!("{name}.log"));
        Ok(process::spawn(name, command, log, Children::StayInGroup).await?.0)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod real_programs {
    use super::*;

    #[tokio::test]
    async fn a_port_that_is_taken_after_it_was_chosen_is_replaced() {
        let (spec, folder) = (ClusterSpec::default(), Folder::temporary().unwrap());
        let (servers, version) = (spec.servers(Check::Quick).unwrap(), Version::default());
        let launcher = Launcher { spec, version, servers, folder: folder.path().to_owned() };
        let port = Port::any().await.unwrap();
        let stranger = std::net::TcpListener::bind((net::LOOPBACK, port.number)).unwrap();

        let (local, access) =
            Local::boot(launcher, port, &folder, &Callbacks::unused(), &Deaths::default()).await.unwrap();
        local.stop().await;
        folder.remove().await;
        assert_ne!(access.port, stranger.local_addr().unwrap().port());
    }
}
