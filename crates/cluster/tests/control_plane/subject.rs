//! A small operator, played by this test program: it makes a ConfigMap, and may serve a webhook.

use std::sync::Arc;

use kubetrial_cluster::control_plane::ProgramSpec;
use kubetrial_model::Launch;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{send, this_test};

pub const ROLE: &str = "CONTROL_PLANE_TEST_ROLE";

/// The ConfigMap is called `name`, and holds the subject's user name. The test must begin with [`play`].
pub fn spec(name: &str, image: Option<&str>, serves_webhooks: bool) -> ProgramSpec {
    let program = std::env::current_exe().unwrap().to_str().unwrap().to_owned();
    let launch = match image {
        Some(image) => Launch::Container { image: image.to_owned(), args: this_test() },
        None => Launch::Process { command: [vec![program], this_test()].concat(), dir: "/".into() },
    };
    let host = if image.is_some() { "0.0.0.0" } else { "127.0.0.1" };
    let mut env = vec![(ROLE, "subject".to_owned()), ("NAME", name.to_owned())];
    env.extend(serves_webhooks.then(|| ("LISTEN", format!("{host}:${{{{ webhookPort }}}}"))));
    let env = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    ProgramSpec { launch, env, serves_webhooks, webhook_port: None, workload: None }
}

/// Never returns in a process that was started from [`spec`].
pub async fn play() {
    if !std::env::var(ROLE).is_ok_and(|role| role == "subject") {
        return;
    }
    #[allow(deprecated, reason = "ring is the one provider that is built")]
    let provider = rustls::crypto::ring::default_provider();
    provider.clone().install_default().unwrap();
    let client: kube::Client = kube::Config::from_kubeconfig(&Default::default()).await.unwrap().try_into().unwrap();
    let review = send(&client, "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", json!({})).await.unwrap();
    let data = json!({"user": review["status"]["userInfo"]["username"]});
    let map = json!({"metadata": {"name": std::env::var("NAME").unwrap()}, "data": data});
    let made = send(&client, "POST", "/api/v1/namespaces/default/configmaps", map).await;
    println!("first run: {}", made.is_ok());

    let Ok(address) = std::env::var("LISTEN") else { return std::future::pending().await };
    let certs = std::env::temp_dir().join("k8s-webhook-server/serving-certs");
    let chain = vec![CertificateDer::from_pem_file(certs.join("tls.crt")).unwrap()];
    let tls = rustls::ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let key = PrivateKeyDer::from_pem_file(certs.join("tls.key")).unwrap();
    let tls = Arc::new(tls.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap());
    let router = axum::Router::new().route("/check", axum::routing::post(deny));
    axum::serve(Tls(TcpListener::bind(address).await.unwrap(), tls.into()), router).await.unwrap();
}

async fn deny(axum::Json(review): axum::Json<Value>) -> axum::Json<Value> {
    if review["request"]["name"] == "fatal" {
        println!("last words");
        std::process::exit(7);
    }
    let response =
        json!({"uid": review["request"]["uid"], "allowed": false, "status": {"message": "the subject says no"}});
    axum::Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

struct Tls(TcpListener, tokio_rustls::TlsAcceptor);

impl axum::serve::Listener for Tls {
    type Io = tokio_rustls::server::TlsStream<TcpStream>;
    type Addr = ();

    async fn accept(&mut self) -> (Self::Io, ()) {
        loop {
            if let Ok(stream) = self.1.accept(self.0.accept().await.unwrap().0).await {
                return (stream, ());
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<()> {
        Ok(())
    }
}
