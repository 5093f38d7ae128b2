//! The mounted files and the readiness check that k3s and kind share, as neither's container sees this machine's files.

use std::time::Duration;

use super::settings::{self, Callbacks, Flags};
use crate::binaries::Version;
use crate::control_plane::access::{Access, Tokens};
use crate::control_plane::host::running::Running;
use crate::control_plane::{ClusterSpec, Error};

pub const START_LIMIT: Duration = Duration::from_secs(300);
/// The folder of our files, as the components see it.
pub const ROOT: &str = "/kubetrial";

/// The components' flags, and the files that those name.
pub struct Mounted {
    pub tokens: Tokens,
    /// By absolute path in the container.
    pub files: Vec<(String, Vec<u8>)>,
    pub api_server: Flags,
    pub scheduler: Flags,
    pub controller_manager: Flags,
}

impl Mounted {
    pub fn new(spec: &ClusterSpec, scheduler_kubeconfig: &str, callbacks: &Callbacks) -> Result<Self, Error> {
        let tokens = Tokens::new();
        let (token_file, scheduler_file) =
            (format!("{ROOT}/{}", settings::TOKEN_FILE), format!("{ROOT}/scheduler.yaml"));
        let admission = spec.admission_files()?.into_iter();
        let mut files: Vec<_> =
            admission.map(|file| (file.below(&format!("{ROOT}/admission")), file.content)).collect();
        let admission_file = files.first().map(|(path, _)| path.clone());
        let api_server = settings::api_server(spec, spec.expected()?, &format!("{ROOT}/"), admission_file);
        let scheduler = settings::scheduler(spec, &scheduler_file);
        files.push((token_file, tokens.file().into()));
        files.push((scheduler_file, settings::scheduler_config(scheduler_kubeconfig, &callbacks.extender_url).into()));
        files.extend(callbacks.egress.build_files(&format!("{ROOT}/")).map(|(path, content)| (path, content.into())));
        Ok(Self { tokens, files, api_server, scheduler, controller_manager: settings::controller_manager(spec) })
    }
}

/// Waits for the API server and the controllers, and checks that the image holds the version asked for.
pub async fn wait_until_ready(spec: &ClusterSpec, image: &str, access: &Access, server: &Running) -> Result<(), Error> {
    access.wait_for("/readyz", server, START_LIMIT).await?;
    let answer = access.wait_for("/version", server, START_LIMIT).await?;
    let build: serde_json::Value = serde_json::from_str(&answer).unwrap_or_default();
    let version = build["gitVersion"].as_str().and_then(Version::of_build);
    let version = version.ok_or_else(|| server.blame(&format!("names no Kubernetes version: {answer}")))?;
    spec.accept(version, &format!("the image {image}"))?;
    access.wait_for("/api/v1/namespaces/default/serviceaccounts/default", server, START_LIMIT).await.map(drop)
}
