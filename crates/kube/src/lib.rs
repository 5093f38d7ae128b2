//! Talks to an API server: an untyped client that shows exactly what it answered, a watch cache, and barriers
//! that wait until a write has propagated to its caches.
//!
//! This crate is a part of `kubetrial` and has no stable interface of its own.
#![allow(missing_docs)]

pub mod barrier;
mod client;
mod discovery;
mod history;
mod probe;
mod resources;
mod store;
mod watch_cache;

pub use client::{Answer, Api, Request};
pub use discovery::Catalog;
pub use history::{Collection, History};
use kubetrial_model::Failure;
pub use probe::{PATIENCE, Probe};
pub use resources::Resource;
pub use store::{Change, Store};
pub use watch_cache::WatchCache;

/// The namespace of kubetrial's own probes. Policies and webhooks are made to skip it.
pub const SYSTEM_NAMESPACE: &str = "kubetrial-system";

/// The reasons with which the gateway to an existing cluster answers in the server's place.
pub const FOREIGN: &str = "KubetrialForeign";
pub const UNREACHED: &str = "KubetrialUnreached";

/// A fault of the cluster, or of a request that kubetrial made for itself. Never a verdict.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the API server did not answer {request}: {cause}")]
    Unanswered { request: String, cause: String },
    #[error("the API server refused {request}: {message}")]
    Refused { request: String, code: u16, message: String },
    #[error("timed out after {seconds}s, waiting for {what}")]
    TimedOut { what: String, seconds: u64 },
    /// It was not sent, as it would change somebody else's object.
    #[error("{0}")]
    Foreign(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Foreign(why) => Self::scenario(why),
            other => Self::cluster(other.to_string()),
        }
    }
}
