//! Serves a review function as a validating admission webhook over TLS, so that the rules need know nothing of HTTP.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use axum::{Json, Router};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::log;
use crate::{Rules, RulesFlag};

/// The review of an update holds two objects, of up to 3 MB each.
const MAX_REVIEW_BYTES: usize = 7 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flag: RulesFlag,
    /// The address to listen on. In a container, use 0.0.0.0.
    #[arg(long, default_value = "127.0.0.1")]
    address: IpAddr,
    /// The port to listen on.
    #[arg(long, default_value_t = 9443)]
    port: u16,
    /// The folder with tls.crt and tls.key [default: where controller-runtime looks].
    #[arg(long)]
    cert_dir: Option<PathBuf>,
}

/// Admits an object, or says why not.
pub type Review = fn(&Value, Rules) -> Result<(), String>;

pub fn serve(args: &Args, path: &str, review: Review) -> Result<()> {
    let rules = args.flag.rules;
    let handler = async move |Json(body): Json<Value>| Json(answer(&body["request"], review, rules));
    let router = Router::new().route(path, post(handler)).layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES));
    let default_dir = || std::env::temp_dir().join("k8s-webhook-server/serving-certs");
    super::block_on(async {
        let tls = acceptor(&args.cert_dir.clone().unwrap_or_else(default_dir))?;
        let address = SocketAddr::new(args.address, args.port);
        let tcp = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        log(format_args!("serving https://{}{path}", tcp.local_addr()?));
        Ok(axum::serve(TlsListener { tcp, tls, handshakes: JoinSet::new() }, router).await?)
    })
}

fn answer(request: &Value, review: Review, rules: Rules) -> Value {
    let object = &request["object"];
    // An object that predates a rule must still be able to go: deletes and finalizer removals pass.
    let leaving = object.is_null() || !object["metadata"]["deletionTimestamp"].is_null();
    let verdict = if leaving { Ok(()) } else { review(object, rules) };
    let mut response = json!({"uid": request["uid"], "allowed": verdict.is_ok()});
    if let Err(message) = verdict {
        response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message});
    }
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

fn acceptor(dir: &Path) -> Result<TlsAcceptor> {
    let (chain, key) = (dir.join("tls.crt"), dir.join("tls.key"));
    let chain = CertificateDer::pem_file_iter(&chain)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read {}", chain.display()))?;
    let key = PrivateKeyDer::from_pem_file(&key).with_context(|| format!("cannot read {}", key.display()))?;
    let builder = rustls::ServerConfig::builder_with_provider(super::crypto().into());
    let config = builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key);
    Ok(Arc::new(config.with_context(|| format!("cannot use the certificate in {}", dir.display()))?).into())
}

/// Handshakes run side by side, so that a silent client holds up no other.
struct TlsListener {
    tcp: TcpListener,
    tls: TlsAcceptor,
    handshakes: JoinSet<std::io::Result<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (stream, peer) = axum::serve::Listener::accept(&mut self.tcp) => {
                    let tls = self.tls.clone();
                    self.handshakes.spawn(async move {
                        stream.set_nodelay(true)?;
                        Ok((tls.accept(stream).await?, peer))
                    });
                }
                Some(Ok(handshake)) = self.handshakes.join_next() => match handshake {
                    Ok(connection) => return connection,
                    // A probe that only opens the port.
                    Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {}
                    Err(error) => log(format_args!("TLS handshake failed: {error}")),
                },
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::shell::json::yaml;

    #[rstest]
    #[case::create("{uid: a, object: {metadata: {}}}", false)]
    #[case::delete("{uid: a, object: null}", true)]
    #[case::finalizer_removal("{uid: a, object: {metadata: {deletionTimestamp: now}}}", true)]
    fn an_invalid_object_can_only_leave(#[case] request: &str, #[case] allowed: bool) {
        let response = &answer(&yaml(request), |_, _| Err("invalid".into()), Rules::Fixed)["response"];
        assert_eq!(response["uid"], "a");
        assert_eq!(response["allowed"], allowed);
        assert_eq!(response["status"]["message"] == "invalid", !allowed);
    }
}
