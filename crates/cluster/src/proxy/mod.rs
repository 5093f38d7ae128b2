//! The recording proxy between a program and the API server. What an operator does shows only in its requests.
//!
//! It passes the program's own token on and adds none, so the server decides as if there were no proxy.

mod changes;
mod sent;
mod tap;
#[cfg(test)]
mod tests;
mod traffic;
pub(crate) mod wire;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::header::TRANSFER_ENCODING;
use http::{Request, Response, StatusCode, Version};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::upgrade::OnUpgrade;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use kubetrial_model::lock;
use kubetrial_model::traffic::Exchange;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use tap::Tap;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::io::InspectReader;

pub(crate) use traffic::ElectionLocks;
pub use traffic::{Traffic, Trip};

/// How long a program may take to finish a handshake or a request that it has begun to send.
const STALL_LIMIT: Duration = Duration::from_secs(10);
/// Above the API server's own 3 MB, so that the refusal is the server's.
pub(crate) const MOST_REQUEST_BYTES: usize = 8 << 20;
const MOST_CONNECTIONS: usize = 400;

type Body = UnsyncBoxBody<Bytes, hyper::Error>;
pub(crate) type Broken = Box<dyn std::error::Error + Send + Sync>;

pub(crate) struct Proxy {
    traffic: Traffic,
    acceptor: TlsAcceptor,
    /// HTTP/1.1: it can be upgraded, and a watch that nobody reads holds up no other request.
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    server: String,
    connections: Semaphore,
}

impl Proxy {
    /// It shows `certificate`, and trusts the API server at the URL `server` by `authority`. All are PEM.
    pub fn new(
        traffic: Traffic,
        certificate: &str,
        key: &str,
        server: String,
        authority: &str,
    ) -> Result<Self, Broken> {
        let provider = crate::binaries::choose_tls_provider();
        let roots = crate::control_plane::parse_roots(authority.as_bytes());
        let outward = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = HttpsConnectorBuilder::new().with_tls_config(outward).https_only().enable_http1().wrap_connector(tcp);
        // The server closes a connection that has been idle for 90 s.
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(60))
            .build(tls);
        let connections = Semaphore::new(MOST_CONNECTIONS);
        Ok(Self { traffic, acceptor: acceptor(certificate, key)?, client, server, connections })
    }

    /// Serves one connection to its end.
    pub async fn serve(self: Arc<Self>, stream: TcpStream) {
        if let Err(what) = self.converse(stream).await {
            self.traffic.fault(what);
        }
    }

    async fn converse(self: &Arc<Self>, stream: TcpStream) -> Result<(), String> {
        let run = self.traffic.connect();
        let _counted =
            self.connections.try_acquire().map_err(|_| format!("has over {MOST_CONNECTIONS} connections open"))?;
        // A client may connect ahead of its need, or only to see that the port is open.
        if !matches!(stream.peek(&mut [0]).await, Ok(1)) {
            return Ok(());
        }
        let stream = match timeout(STALL_LIMIT, self.acceptor.accept(stream)).await {
            Ok(Ok(stream)) => stream,
            Ok(Err(error)) if error.kind() != std::io::ErrorKind::InvalidData => return Ok(()),
            Ok(Err(error)) => return Err(format!("failed at TLS with the API server: {error}")),
            Err(_) => return Err(stalled("a TLS handshake")),
        };
        // hyper's own limit on a request's head would also close idle connections, which simple clients do not expect.
        let is_http1 = stream.get_ref().1.alpn_protocol() != Some(b"h2");
        let unfinished = Arc::new(Mutex::new(None::<Instant>));
        let (begun, finished) = (unfinished.clone(), unfinished.clone());
        let stream = InspectReader::new(stream, move |bytes: &[u8]| {
            if is_http1 && !bytes.is_empty() {
                lock(&begun).get_or_insert_with(Instant::now);
            }
        });
        let stalls = async {
            while lock(&unfinished).is_none_or(|begun| begun.elapsed() < STALL_LIMIT) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let proxy = self.clone();
        let service = hyper::service::service_fn(move |request| proxy.clone().forward(request, run, finished.clone()));
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().auto_date_header(false);
        builder.http2().auto_date_header(false).max_concurrent_streams(1000);
        tokio::select! {
            biased;
            end = builder.serve_connection_with_upgrades(TokioIo::new(stream), service) => match end {
                Err(error) if error.downcast_ref().is_some_and(hyper::Error::is_parse) => {
                    Err(format!("sent something that is not HTTP: {error}"))
                }
                // Hanging up is no fault.
                _ => Ok(()),
            },
            () = stalls => Err(stalled("a request")),
        }
    }

    /// An error breaks off the connection or the stream, as the loss of the server would.
    async fn forward(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        run: u32,
        unfinished: Arc<Mutex<Option<Instant>>>,
    ) -> Result<Response<Body>, Broken> {
        let fault = |what: String| {
            self.traffic.fault(what.clone());
            Broken::from(what)
        };
        let exchange = Exchange { run, ..Exchange::of(request.method(), request.uri()) };
        let (what, is_plain_write) =
            (format!("{} {}", request.method(), exchange.path), exchange.verb.is_write() && !exchange.is_stream);
        let mut tap = Tap::begin(&self.traffic, exchange).ok_or_else(|| fault("has too many requests open".into()))?;
        let upgrade = hyper::upgrade::on(&mut request);
        let (mut head, body) = request.into_parts();
        tap.request = match timeout(STALL_LIMIT, Limited::new(body, MOST_REQUEST_BYTES).collect()).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(fault(format!("sent over 8 MB in {what}"))),
            Ok(Err(error)) => return Err(error),
            Err(_) => return Err(fault(stalled(&what))),
        };
        lock(&unfinished).take();
        if self.traffic.is_held().await {
            return Err("interrupted".into());
        }
        head.uri = format!("{}{}", self.server, head.uri.path_and_query().map_or("/", |path| path.as_str())).parse()?;
        head.version = Version::HTTP_11;
        head.headers.remove(TRANSFER_ENCODING);
        let mut response = self.client.request(Request::from_parts(head, Full::new(tap.request.clone()))).await?;
        tap.head(&response);

        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            join(upgrade, hyper::upgrade::on(&mut response), tap);
            return Ok(response.map(BodyExt::boxed_unsync));
        }
        let (head, body) = response.into_parts();
        let body = body.map_frame(move |frame| {
            frame.data_ref().into_iter().for_each(|chunk| tap.data(chunk));
            frame
        });
        if !is_plain_write {
            return Ok(Response::from_parts(head, body.boxed_unsync()));
        }
        // A write is on record before the program hears of it, so that a trip can come between.
        let answer = body.collect().await?.to_bytes();
        if self.traffic.is_held().await {
            return Err("interrupted".into());
        }
        Ok(Response::from_parts(head, Full::new(answer).map_err(|never| match never {}).boxed_unsync()))
    }
}

/// `certificate` and `key` are PEM.
pub(crate) fn build_server_config(
    certificate: &str,
    key: &str,
    client_verifier: Arc<dyn ClientCertVerifier>,
) -> Result<rustls::ServerConfig, Broken> {
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes())?];
    Ok(rustls::ServerConfig::builder_with_provider(crate::binaries::choose_tls_provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(client_verifier)
        .with_single_cert(chain, PrivateKeyDer::from_pem_slice(key.as_bytes())?)?)
}

/// Both are PEM.
pub(crate) fn acceptor(certificate: &str, key: &str) -> Result<TlsAcceptor, Broken> {
    let mut config = build_server_config(certificate, key, WebPkiClientVerifier::no_client_auth())?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// Joins two upgraded connections, and keeps `held` until they end.
pub(crate) fn join(client: OnUpgrade, server: OnUpgrade, held: impl Send + 'static) {
    tokio::spawn(async move {
        let _until_the_end = held;
        let (client, server) = tokio::try_join!(client, server).ok()?;
        tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server)).await.ok()
    });
}

fn stalled(what: &str) -> String {
    format!("began to send {what}, and had not finished after {} s", STALL_LIMIT.as_secs())
}
