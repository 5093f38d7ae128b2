//! A cluster's users, tokens and kubeconfigs. Every backend has the same users, so a request has one author on all.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use super::host::running::Running;
use super::{ADMIN_USER, Error, PROGRAM_USER, pki};

/// A bearer token for each user. Every backend loads them, so a request has the same author on all.
#[derive(Clone)]
pub struct Tokens {
    pub admin: String,
    pub program: String,
    pub scheduler: String,
    pub controllers: String,
}

impl Tokens {
    pub fn new() -> Self {
        Self { admin: pki::secret(), program: pki::secret(), scheduler: pki::secret(), controllers: pki::secret() }
    }

    /// For the API server's `--token-auth-file`.
    pub fn file(&self) -> String {
        let Self { admin, program, scheduler, controllers } = self;
        format!(
            "{admin},{ADMIN_USER},{ADMIN_USER},system:masters\n\
             {program},{PROGRAM_USER},{PROGRAM_USER},system:masters\n\
             {scheduler},system:kube-scheduler,kube-scheduler\n\
             {controllers},system:kube-controller-manager,kube-controller-manager\n"
        )
    }
}

/// An API server on a loopback port. Its authority is its own, so no other can be taken for it.
#[derive(Clone)]
pub struct Access {
    pub port: u16,
    /// PEM.
    pub authority: String,
    pub tokens: Tokens,
}

impl Access {
    /// Takes the port and the authority from a kubeconfig that k3s or kind wrote.
    pub fn from_kubeconfig(text: &str, tokens: Tokens) -> Result<Self, String> {
        let file: serde_json::Value = serde_yaml::from_str(text).map_err(|error| error.to_string())?;
        let field = |name| file["clusters"][0]["cluster"][name].as_str();
        let port = field("server").and_then(|url| url.parse::<http::Uri>().ok()?.port_u16());
        let authority = field("certificate-authority-data").and_then(|data| BASE64_STANDARD.decode(data).ok());
        let (port, authority) = port.zip(authority).ok_or("its kubeconfig lacks a port or an authority")?;
        Ok(Self { port, authority: String::from_utf8_lossy(&authority).into_owned(), tokens })
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// Made by hand, as reading a kubeconfig would bring in the proxy variables.
    pub fn config(&self) -> kube::Config {
        let mut config = kube::Config::new(self.url().parse().expect("a loopback address is a URI"));
        let authorities = CertificateDer::pem_slice_iter(self.authority.as_bytes());
        config.root_cert = Some(authorities.flatten().map(|authority| authority.to_vec()).collect());
        config.auth_info.token = Some(self.tokens.admin.clone().into());
        config
    }

    pub fn kubeconfig(&self, url: &str, token: &str) -> String {
        kubeconfig(url, &self.authority, token, "default")
    }

    pub fn client(&self) -> Result<kube::Client, Error> {
        crate::binaries::choose_tls_provider();
        let mut config = self.config();
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        config.try_into().map_err(|error| Error(format!("cannot make a client for {}: {error}", self.url())))
    }

    /// Waits until `server` answers a GET of `path`, and returns the answer.
    pub async fn wait_for(&self, path: &str, server: &Running, limit: Duration) -> Result<String, Error> {
        let client = self.client()?;
        let probe = || async {
            let request = http::Request::get(path).body(Vec::new()).map_err(|error| error.to_string())?;
            client.request_text(request).await.map_err(|error| format!("{path}: {}", unmet(&error)))
        };
        server.until_ready(limit, probe).await
    }
}

pub fn kubeconfig(url: &str, authority: &str, token: &str, namespace: &str) -> String {
    let mut cluster = json!({"server": url, "certificate-authority-data": BASE64_STANDARD.encode(authority)});
    if !url.starts_with("https://127.0.0.1:") {
        cluster["tls-server-name"] = json!("localhost");
    }
    yaml(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "kubetrial", "cluster": cluster}],
        "users": [{"name": "kubetrial", "user": {"token": token}}],
        "contexts": [{"name": "kubetrial", "context": {"cluster": "kubetrial", "user": "kubetrial", "namespace": namespace}}],
        "current-context": "kubetrial",
    }))
}

/// `/readyz` lists every check, and marks those that fail with `[-]`.
fn unmet(error: &kube::Error) -> String {
    let kube::Error::Api(status) = error else { return error.to_string() };
    let lines = status.message.split('\n').flat_map(|line| line.split("\\n"));
    let failed: Vec<&str> = lines.filter_map(|line| line.strip_prefix("[-]")).collect();
    if failed.is_empty() { status.message.clone() } else { failed.join(", ") }
}

pub fn yaml(value: &serde_json::Value) -> String {
    serde_yaml::to_string(value).expect("JSON is YAML")
}
