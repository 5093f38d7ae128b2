//! Prepares, starts and stops the chosen backend, so that nothing outside this folder depends on which one it is.

mod contained;
mod k3s;
mod kind;
mod local;
mod settings;
mod unserved;

use super::access::Access;
use super::existing::Guest;
use super::host::docker;
use super::host::net::{Listener, Route};
use super::host::running::{Deaths, Running};
use super::{Backend, ClusterSpec, Error, Site, blocking, egress};
use crate::binaries::{Check, block_on};
pub use kind::images::published as kind_image;
use local::Local;
use settings::Callbacks;

/// The API server and the other components.
pub enum Components {
    Local(Box<Local>),
    /// They are somebody else's.
    Existing(Guest),
    /// They all start and end together.
    Contained {
        running: Running,
        spec: Box<ClusterSpec>,
        deaths: Deaths,
    },
}

pub struct Started {
    pub components: Components,
    pub access: Access,
    /// How the API server and the scheduler reach this machine.
    pub route: Route,
    /// The scheduler's extender and the API server's egress proxy.
    pub listeners: [Listener; 2],
}

/// Blocks.
pub fn prepare(spec: &ClusterSpec) -> Result<(), Error> {
    if spec.context.is_some() {
        return Ok(());
    }
    let Some(image) = image(spec)? else { return spec.servers(Check::Quick).map(drop) };
    if spec.backend == Backend::Kind && spec.bin_dir.is_none() {
        kind::images::ensure_startable(spec.expected()?)?;
    }
    block_on(async { docker::ensure_image(&docker::connect().await?, &image, "--image").await })?;
    if spec.backend == Backend::Kind {
        kind::program(spec)?;
    }
    Ok(())
}

/// The image that a backend runs, if it runs one. Blocks.
pub fn image(spec: &ClusterSpec) -> Result<Option<String>, Error> {
    let asked = spec.asked()?.unwrap_or_default();
    Ok(match (spec.backend, &spec.image) {
        _ if spec.context.is_some() => None,
        (Backend::Local, _) => None,
        (_, Some(image)) => Some(image.clone()),
        (Backend::K3s, None) => Some(format!("rancher/k3s:v{}-k3s1", asked.release()?)),
        (Backend::Kind, None) => Some(kind_image(asked)?.1),
    })
}

pub async fn start(spec: &ClusterSpec, site: &Site, router: axum::Router) -> Result<Started, Error> {
    let wanted = spec.clone();
    let image = blocking(move || wanted.prepare().and_then(|()| image(&wanted))).await?;
    let route = if image.is_some() { site.engine().await?.route.clone() } else { Route::loopback() };
    let extender = Listener::extender(&route, router).await?;
    let (egress_proxy, egress) = egress::start_proxy(&route, site.service_router.clone()).await?;
    let callbacks = Callbacks { extender_url: extender.url.clone(), egress };
    let (components, access) = if let Some(context) = &spec.context {
        let (guest, access) = Guest::arrive(context, &site.deaths).await?;
        (Components::Existing(guest), access)
    } else if let Some(image) = image {
        let engine = site.engine().await?;
        let (running, access) = if spec.backend == Backend::Kind {
            kind::start(spec, &image, &engine.name, &site.folder, &callbacks).await?
        } else {
            k3s::start(spec, &image, engine, &site.folder, &callbacks).await?
        };
        site.deaths.watch(&running);
        (Components::Contained { running, spec: Box::new(spec.clone()), deaths: site.deaths.clone() }, access)
    } else {
        let (local, access) = Local::start(spec, &site.folder, &callbacks, &site.deaths).await?;
        (Components::Local(Box::new(local)), access)
    };
    Ok(Started { components, access, route, listeners: [extender, egress_proxy] })
}

impl Components {
    pub async fn await_bootstrap(&self) -> Result<(), Error> {
        if let Self::Local(local) = self { local.await_bootstrap().await } else { Ok(()) }
    }

    pub async fn start_scheduler(&self) -> Result<(), Error> {
        match self {
            Self::Local(local) => local.start_scheduler().await,
            Self::Existing(_) => Ok(()),
            Self::Contained { running, spec, deaths } => {
                unserved::watch(spec, running, deaths);
                Ok(())
            }
        }
    }

    pub async fn start_controllers(&self, afresh: bool) -> Result<(), Error> {
        match self {
            Self::Local(local) => local.start_controllers(afresh).await,
            Self::Existing(_) => Ok(()),
            Self::Contained { .. } => Ok(()),
        }
    }

    pub async fn stop(&self) {
        match self {
            Self::Local(local) => local.stop().await,
            Self::Existing(guest) => guest.leave().await,
            Self::Contained { running, .. } => running.stop().await,
        }
    }
}
