//! Runs a container through testcontainers. Its ports are published on loopback only, and its files are copied in, as
//! Docker may run in a virtual machine.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::mem::ManuallyDrop;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use testcontainers::bollard::Docker;
use testcontainers::bollard::errors::Error as DockerError;
use testcontainers::bollard::models::PortBinding;
use testcontainers::bollard::query_parameters::{DownloadFromContainerOptionsBuilder, LogsOptionsBuilder};
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerRequest, GenericImage, ImageExt};
use tokio::sync::watch;

use super::docker::{DockerEngine, LABEL};
use super::log::Output;
use super::net::LOOPBACK;
use super::running::{Ended, Running};
use crate::control_plane::Error;

pub struct Container {
    pub running: Running,
    id: String,
    api: Docker,
    pub follower: Follower,
}

/// Knows how far a container's output has been copied.
#[derive(Clone)]
pub struct Follower {
    id: String,
    api: Docker,
    /// Docker's timestamps have one width, so they sort as bytes.
    copied_until: watch::Receiver<Vec<u8>>,
}

impl Follower {
    /// Waits until all that Docker has by now is copied, or for a second if the container floods.
    pub async fn catch_up(mut self) {
        let options = LogsOptionsBuilder::new().stdout(true).stderr(true).timestamps(true).tail("1").build();
        let caught_up = async {
            let last = self.api.logs(&self.id, Some(options)).next().await?.ok()?;
            self.copied_until.wait_for(|until| until.as_slice() >= stamped(last.as_ref()).0).await.ok().map(drop)
        };
        let _at_best = tokio::time::timeout(Duration::from_secs(1), caught_up).await;
    }
}

/// A container's TCP port that is published on loopback.
#[derive(Clone, Copy)]
pub struct Published {
    pub inside: u16,
    /// By default, Docker chooses.
    pub outside: Option<u16>,
}

impl Container {
    /// Files are copied in, so they need no folder that the engine's virtual machine shares.
    pub async fn start(
        engine: &DockerEngine,
        name: &str,
        request: ContainerRequest<GenericImage>,
        files: impl IntoIterator<Item = (String, Vec<u8>)>,
        ports: Vec<Published>,
        log: impl Into<Output>,
    ) -> Result<Self, Error> {
        let failed = |error: &dyn std::fmt::Display| Error(format!("{name} could not start: {error}"));
        let mut request =
            files.into_iter().fold(request, |request, (path, content)| request.with_copy_to(path, content));
        for port in &ports {
            // This exposes the port. Its binding is replaced below.
            request = request.with_mapped_port(0, port.inside.into());
        }
        let request = request.with_label(LABEL, &engine.name).with_host_config_modifier(move |config| {
            // By default testcontainers publishes every port of the image, on every interface.
            config.publish_all_ports = Some(false);
            config.port_bindings = Some(ports.iter().copied().map(Published::binding).collect::<HashMap<_, _>>());
        });
        let log = log.into();
        let write: Sink = match log.clone() {
            Output::File(file) => {
                let mut file = File::create(file).map_err(|error| failed(&error))?;
                Box::new(move |bytes| drop(file.write_all(bytes)))
            }
            Output::Followed(log) => Box::new(move |bytes| log.append(bytes)),
        };
        // Its own `drop` blocks on the runtime, which may be shutting down. The janitor sees to that case.
        let container = ManuallyDrop::new(request.start().await.map_err(|error| failed(&error))?);
        let (id, api) = (container.id().to_owned(), engine.api.clone());
        let (running, mut keeper) = Running::new(name, log);
        let (copied, copied_until) = watch::channel(Vec::new());
        let follower = Follower { id: id.clone(), api: api.clone(), copied_until };
        let exit = follow(api.clone(), id.clone(), write, copied);
        tokio::spawn(async move {
            let end = keeper.until(exit).await;
            let _removed_by_label_later = ManuallyDrop::into_inner(container).rm().await;
            keeper.report(end);
        });
        Ok(Self { running, id, api, follower })
    }

    /// The loopback port that leads to the container's published one.
    pub async fn outside_port(&self) -> Result<u16, String> {
        let found = self.api.inspect_container(&self.id, None).await.map_err(|error| error.to_string())?;
        let ports = found.network_settings.and_then(|settings| settings.ports).unwrap_or_default();
        let port = ports.into_values().flatten().flatten().find_map(|binding| binding.host_port?.parse().ok());
        port.ok_or_else(|| "its port is not published".to_owned())
    }

    pub async fn read(&self, path: &str) -> Result<String, String> {
        let options = DownloadFromContainerOptionsBuilder::new().path(path).build();
        let chunks = self.api.download_from_container(&self.id, Some(options)).try_collect::<Vec<_>>().await;
        let archive = chunks.map_err(|error| format!("{path}: {error}"))?.concat();
        let mut text = String::new();
        let read = tar::Archive::new(archive.as_slice())
            .entries()
            .and_then(|mut entries| entries.next().map_or(Ok(0), |entry| entry?.read_to_string(&mut text)));
        read.map(|_| text).map_err(|error| format!("{path}: {error}"))
    }
}

impl Published {
    fn binding(self) -> (String, Option<Vec<PortBinding>>) {
        let host_port = self.outside.map(|port| port.to_string());
        (format!("{}/tcp", self.inside), Some(vec![PortBinding { host_ip: Some(LOOPBACK.to_string()), host_port }]))
    }
}

type Sink = Box<dyn FnMut(&[u8]) + Send>;

/// A piece of output's timestamp, and the piece.
fn stamped(chunk: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = chunk.splitn(2, |byte| *byte == b' ');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

/// Copies a container's output until it ends, and says how it did.
async fn follow(api: Docker, id: String, mut write: Sink, copied: watch::Sender<Vec<u8>>) -> Ended {
    let options = LogsOptionsBuilder::new().follow(true).stdout(true).stderr(true).timestamps(true).build();
    let mut output = api.logs(&id, Some(options));
    while let Some(Ok(chunk)) = output.next().await {
        let (stamp, bytes) = stamped(chunk.as_ref());
        write(bytes);
        copied.send_modify(|until| *until = stamp.max(until.as_slice()).to_vec());
    }
    match api.wait_container(&id, None).next().await {
        Some(Ok(exit)) => Ended::Code(exit.status_code),
        Some(Err(DockerError::DockerContainerWaitError { code, .. })) => Ended::Code(code),
        Some(Err(error)) => Ended::Lost(error.to_string()),
        None => Ended::Lost("Docker gave no answer".to_owned()),
    }
}
