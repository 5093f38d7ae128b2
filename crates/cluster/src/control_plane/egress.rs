//! The API server's egress proxy. It sends `CONNECT <cluster IP>:<port>` here for each webhook and APIService behind a
//! Service, so TLS stays end to end and no object needs rewriting.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, Weak};

use http::{Request, Response, StatusCode};
use http_body_util::Empty;
use hyper::body::{Bytes, Incoming};
use hyper::ext::ReasonPhrase;
use hyper_util::rt::TokioIo;
use kubetrial_model::lock;
use rustls::server::WebPkiClientVerifier;
use serde_json::json;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::access::yaml;
use super::host::net::{Listener, Route};
use super::program::RunningPod;
use super::{Error, pki};
use crate::proxy::{Broken, build_server_config};

/// The name of the API server's `--egress-selector-config-file`, among [`EgressConfig::build_files`].
pub const CONFIG_FILE: &str = "egress.yaml";

/// The pods that programs run. A handle: its clones share one list.
#[derive(Clone, Default)]
pub struct ServiceRouter(Arc<Mutex<Vec<Weak<RunningPod>>>>);

impl ServiceRouter {
    pub fn add_pod(&self, pod: &Arc<RunningPod>) {
        lock(&self.0).push(Arc::downgrade(pod));
    }

    async fn connect(&self, service_address: SocketAddr) -> io::Result<TcpStream> {
        let pods: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        for pod in pods {
            if let Some(port) = pod.resolve_service_address(service_address).await {
                return pod.connect(port).await;
            }
        }
        Err(io::Error::other("no program runs behind this Service"))
    }

    async fn serve_request(self, mut request: Request<Incoming>) -> Result<Response<Empty<Bytes>>, Infallible> {
        let stream = match request.uri().to_string().parse() {
            Ok(address) => self.connect(address).await,
            Err(error) => Err(io::Error::other(error)),
        };
        let mut response = Response::new(Empty::new());
        match stream {
            Ok(mut server) => {
                let upgrade = hyper::upgrade::on(&mut request);
                tokio::spawn(async move {
                    let mut client = TokioIo::new(upgrade.await.ok()?);
                    tokio::io::copy_bidirectional(&mut client, &mut server).await.ok()
                });
            }
            Err(error) => {
                *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
                // The API server quotes the status line, and not the body.
                if let Ok(reason) = ReasonPhrase::try_from(error.to_string()) {
                    response.extensions_mut().insert(reason);
                }
            }
        }
        Ok(response)
    }
}

/// How the API server reaches the proxy: over TCP, which also works from a container, and so with mutual TLS.
pub struct EgressConfig {
    pub url: String,
    pub credentials: pki::Serving,
}

impl EgressConfig {
    /// The configuration and the files that it names, by their paths. Each path begins with `prefix`.
    pub fn build_files(&self, prefix: &str) -> [(String, String); 4] {
        let [authority, certificate, key] =
            ["egress-ca.crt", "egress.crt", "egress.key"].map(|name| format!("{prefix}{name}"));
        let tls = json!({"caBundle": authority, "clientCert": certificate, "clientKey": key});
        let config = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{
                "name": "cluster",
                "connection": {"proxyProtocol": "HTTPConnect", "transport": {"tcp": {"url": self.url, "tlsConfig": tls}}},
            }],
        });
        [
            (format!("{prefix}{CONFIG_FILE}"), yaml(&config)),
            (authority, self.credentials.authority.clone()),
            (certificate, self.credentials.certificate.clone()),
            (key, self.credentials.key.clone()),
        ]
    }
}

/// Starts the proxy where an API server on `route` reaches it.
pub async fn start_proxy(route: &Route, router: ServiceRouter) -> Result<(Listener, EgressConfig), Error> {
    let credentials = pki::Serving::new(&[&route.host])?;
    let acceptor =
        build_acceptor(&credentials).map_err(|error| Error(format!("cannot start the egress proxy: {error}")))?;
    let serve_connection = move |stream| {
        let handshake = acceptor.accept(stream);
        let router = router.clone();
        async move {
            let Ok(stream) = handshake.await else { return };
            let service = hyper::service::service_fn(|request| router.clone().serve_request(request));
            let connection = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
            let _client_may_disconnect = connection.with_upgrades().await;
        }
    };
    let listener = Listener::serve(route, serve_connection).await?;
    let url = listener.url.clone();
    Ok((listener, EgressConfig { url, credentials }))
}

fn build_acceptor(credentials: &pki::Serving) -> Result<TlsAcceptor, Broken> {
    let provider = crate::binaries::choose_tls_provider();
    let roots = Arc::new(pki::parse_roots(credentials.authority.as_bytes()));
    let verifier = WebPkiClientVerifier::builder_with_provider(roots, provider).build()?;
    let config = build_server_config(&credentials.certificate, &credentials.key, verifier)?;
    Ok(Arc::new(config).into())
}
