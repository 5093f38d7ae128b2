//! The Docker engine: its images, its way back to this machine, and the removal of our containers, for which
//! testcontainers has no reaper.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};
use testcontainers::GenericImage;
use testcontainers::bollard::Docker;
use testcontainers::bollard::query_parameters::{
    InspectImageOptions, ListContainersOptionsBuilder, RemoveContainerOptionsBuilder,
};
use testcontainers::runners::AsyncRunner;
use tokio::sync::Mutex;

use super::folder::{self, Folder};
use super::janitor::Janitor;
use super::net::{LOOPBACK, Route};
use crate::binaries::{is_remote, sha256_hex};
use crate::control_plane::Error;

/// On every container that we start. Its value is the cluster's name.
pub const LABEL: &str = "kubetrial.cluster";
/// The same for a node that kind starts (kind: pkg/cluster/internal/providers/docker/constants.go).
const KIND_LABEL: &str = "io.x-k8s.kind.cluster";

const ANSWER_LIMIT: Duration = Duration::from_secs(20);

/// Later rounds catch a container that was still being created.
const REMOVE: &str = r#"for pause in 0 1 3; do sleep "$pause"; for label in "$@"; do
    for id in $(docker ps -aq --filter "label=$label"); do docker rm -fv "$id"; done; done; done"#;

/// One cluster's use of Docker. testcontainers has no reaper, so removal is ours to see to.
pub struct DockerEngine {
    pub api: Docker,
    /// The cluster's name: who made it, and which folder is its own.
    pub name: String,
    /// How a container reaches this machine.
    pub route: Route,
    janitor: Mutex<Option<Janitor>>,
}

impl DockerEngine {
    pub async fn open(folder: &Folder) -> Result<Self, Error> {
        let api = connect().await?;
        let owner = owner();
        remove_where(&api, |name| name.strip_prefix(&owner).is_some_and(folder::is_abandoned)).await;
        let name = format!("{owner}{}", folder.id());
        let labels = [LABEL, KIND_LABEL].map(|label| format!("{label}={name}"));
        let route = route(&api).await?;
        let janitor = Janitor::hire(REMOVE, &labels.each_ref().map(AsRef::as_ref))?;
        Ok(Self { api, name, route, janitor: Mutex::new(Some(janitor)) })
    }

    pub async fn remove_all(&self) {
        let Some(janitor) = self.janitor.lock().await.take() else { return };
        if remove_where(&self.api, |name| name == self.name).await {
            janitor.dismiss().await;
        }
    }
}

pub async fn connect() -> Result<Docker, Error> {
    if let Some(host) = std::env::var("DOCKER_HOST").ok().filter(|host| is_remote(host)) {
        return Err(Error(format!(
            "DOCKER_HOST is {host}, but kubetrial needs Docker on this machine: ports are published on loopback only"
        )));
    }
    let answer = async {
        let api = testcontainers::core::client::docker_client_instance().await.map_err(|error| error.to_string())?;
        api.ping().await.map_err(|error| error.to_string())?;
        Ok(api)
    };
    let answer = tokio::time::timeout(ANSWER_LIMIT, answer).await.unwrap_or_else(|_| Err("timed out".to_owned()));
    answer.map_err(|why| {
        Error(format!(
            "Docker does not answer: {why}\n\
             Start Docker, or set DOCKER_HOST to its socket. On Linux, --backend local with `process` programs needs none."
        ))
    })
}

/// `None` if the engine does not have the image.
pub async fn image_id(api: &Docker, reference: &str) -> Option<String> {
    api.inspect_image(reference, None::<InspectImageOptions>).await.ok()?.id
}

/// Pulls an image unless it is there. `option` is where the user names another.
pub async fn ensure_image(api: &Docker, reference: &str, option: &str) -> Result<(), Error> {
    if image_id(api, reference).await.is_some() {
        return Ok(());
    }
    let spinner = ProgressBar::new_spinner().with_message(format!("pulling {reference}"));
    let spinner = spinner.with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    image(reference).pull_image().await.map(drop).map_err(|error| {
        Error(format!(
            "Docker has no image {reference}, and cannot pull it: {error}\n\
             Build or pull it yourself, or name another with {option}."
        ))
    })
}

/// testcontainers joins name and tag with a colon, which restores a digest too.
pub fn image(reference: &str) -> GenericImage {
    let (name, tag) = reference.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((reference, "latest"));
    GenericImage::new(name, tag)
}

/// Where Docker runs in a virtual machine, a name leads to this machine's loopback. Elsewhere nothing
/// does, and the narrowest address that a container can reach is ours on the default bridge.
async fn route(api: &Docker) -> Result<Route, Error> {
    let system = api.info().await.ok().and_then(|info| info.operating_system).unwrap_or_default();
    if cfg!(target_os = "macos") || system.contains("Docker Desktop") {
        return Ok(Route { listen_on: LOOPBACK, host: "host.docker.internal".to_owned() });
    }
    let bridge = api.inspect_network("bridge", None).await.ok().and_then(|network| network.ipam?.config);
    let gateway = bridge.into_iter().flatten().find_map(|range| {
        // An engine that has never been restarted names no gateway. It is then the subnet's first address.
        let first =
            || Some(Ipv4Addr::from_bits(range.subnet?.split('/').next()?.parse::<Ipv4Addr>().ok()?.to_bits() + 1));
        range.gateway.and_then(|gateway| gateway.parse().ok()).or_else(first)
    });
    match gateway.filter(|gateway| UdpSocket::bind((*gateway, 0)).is_ok()) {
        Some(gateway) => Ok(Route { listen_on: IpAddr::V4(gateway), host: gateway.to_string() }),
        None => Err(Error(
            "containers cannot reach kubetrial, as Docker's default bridge is not on its network. That is so with \
             rootless Docker, and inside a container without `--network host`. \
             --backend local with `process` programs needs no Docker"
                .into(),
        )),
    }
}

/// The start of the name of every cluster whose folder we could see. An engine may serve other
/// users and machines, and their containers are not ours to judge.
fn owner() -> String {
    let host = std::process::Command::new("uname").arg("-n").output().map(|output| output.stdout).ok();
    let view = (host, std::fs::read_link("/proc/self/ns/mnt").ok(), rustix::process::geteuid(), std::env::temp_dir());
    format!("kubetrial-{}-", &sha256_hex(format!("{view:?}").as_bytes())[..8])
}

/// Removes the containers of the chosen clusters, and says whether that worked.
async fn remove_where(api: &Docker, chosen: impl Fn(&str) -> bool) -> bool {
    let mut worked = true;
    for label in [LABEL, KIND_LABEL] {
        let labelled = ListContainersOptionsBuilder::new().all(true).filters(&HashMap::from([("label", vec![label])]));
        let Ok(containers) = api.list_containers(Some(labelled.build())).await else { return false };
        for container in containers {
            let name = container.labels.as_ref().and_then(|labels| labels.get(label));
            if let Some(id) = container.id.filter(|_| name.is_some_and(|name| chosen(name))) {
                let with_volumes = RemoveContainerOptionsBuilder::new().force(true).v(true).build();
                worked &= api.remove_container(&id, Some(with_volumes)).await.is_ok();
            }
        }
    }
    worked
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use testcontainers::ContainerRequest;

    use super::*;

    #[rstest]
    #[case("operator", "operator:latest")]
    #[case("localhost:5000/operator", "localhost:5000/operator:latest")]
    #[case("localhost:5000/operator:v1", "localhost:5000/operator:v1")]
    #[case("operator:v1@sha256:0a1b", "operator:v1@sha256:0a1b")]
    fn a_reference_reaches_docker_whole(#[case] reference: &str, #[case] expected: &str) {
        assert_eq!(ContainerRequest::from(image(reference)).descriptor(), expected);
    }

    #[rstest]
    #[case("unix:///run/docker.sock", false)]
    #[case("tcp://127.0.0.1:2375", false)]
    #[case("tcp://builder.invalid:2375", true)]
    #[case("ssh://me@builder.invalid", true)]
    fn an_engine_elsewhere_is_known_by_its_address(#[case] host: &str, #[case] remote: bool) {
        assert_eq!(is_remote(host), remote);
    }
}
