//! The proxy before a real API server. The test makes the requests itself, with a program's kubeconfig.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use futures::FutureExt;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kubetrial_cluster::control_plane::{ClusterSpec, Program};
use kubetrial_cluster::proxy::Traffic;
use kubetrial_model::traffic::{Exchange, Verb};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::every_backend::DEFAULT;
use crate::support::{eventually, shell, start};

const JSON: &str = "application/json";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

struct Client {
    kubeconfig: Value,
    traffic: Traffic,
    began: Instant,
    is_http2: bool,
    format: &'static str,
}

impl Client {
    async fn of(program: &Program, began: Instant, is_http2: bool, format: &'static str) -> Self {
        let printed = async || {
            let text: String =
                program.log_since(began).await.items.iter().map(|line| format!("{}\n", line.text)).collect();
            Ok(text.strip_suffix("end\n").ok_or("no kubeconfig")?.to_owned())
        };
        let kubeconfig = serde_yaml::from_str(&eventually(printed).await).unwrap();
        Self { kubeconfig, traffic: program.traffic().clone(), began, is_http2, format }
    }

    fn cluster(&self, key: &str) -> &str {
        self.kubeconfig["clusters"][0]["cluster"][key].as_str().unwrap()
    }

    async fn tcp(&self) -> TcpStream {
        TcpStream::connect(self.cluster("server").trim_start_matches("https://")).await.unwrap()
    }

    async fn tls(&self) -> TlsStream<TcpStream> {
        let authority = base64::prelude::BASE64_STANDARD.decode(self.cluster("certificate-authority-data")).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&authority).unwrap()).unwrap();
        #[allow(deprecated, reason = "ring is the one provider that is built")]
        let config = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let mut config =
            config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols.extend(self.is_http2.then(|| b"h2".to_vec()));
        let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
        connector.connect("127.0.0.1".try_into().unwrap(), self.tcp().await).await.unwrap()
    }

    /// JSON is sent with no `Content-Type`, as Python's client does.
    async fn open(&self, method: &str, path: &str, body: Bytes) -> hyper::Result<http::Response<Incoming>> {
        let origin = if self.is_http2 { self.cluster("server") } else { "" };
        let token = self.kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
        let mut request = http::Request::builder().method(method).uri(format!("{origin}{DEFAULT}/{path}"));
        request = request.header("authorization", format!("Bearer {token}")).header("accept", self.format);
        if body.starts_with(b"k8s") {
            request = request.header("content-type", PROTOBUF);
        }
        let (request, stream) = (request.body(Full::new(body)).unwrap(), TokioIo::new(self.tls().await));
        if self.is_http2 {
            let (mut sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
            tokio::spawn(connection);
            sender.send_request(request).await
        } else {
            let (mut sender, connection) = http1::handshake(stream).await?;
            tokio::spawn(connection);
            sender.send_request(request).await
        }
    }

    /// The answer, and its record.
    async fn send(&self, method: &str, path: &str, body: impl Into<Bytes>) -> (Bytes, Arc<Exchange>) {
        let answer = self.open(method, path, body.into()).await.unwrap().collect().await.unwrap().to_bytes();
        (answer, self.until(|traffic| traffic.since(self.began).items.pop().filter(|it| it.ended.is_some())).await)
    }

    async fn until<T>(&self, probe: impl Fn(&Traffic) -> Option<T>) -> T {
        let mut changes = self.traffic.changes();
        loop {
            if let Some(found) = probe(&self.traffic) {
                return found;
            }
            tokio::time::timeout(Duration::from_secs(60), changes.changed()).await.expect("no news").unwrap();
        }
    }
}

fn map(name: &str, value: &str) -> String {
    json!({"metadata": {"name": name, "labels": {"a": "b"}}, "data": {"key": value}}).to_string()
}

#[tokio::test]
async fn every_request_of_a_program_is_carried_and_recorded() {
    let plane = start(&ClusterSpec::default()).await;
    let program = plane.prepare_program(shell("cat $KUBECONFIG; echo end; exec sleep 600")).await.unwrap();
    let began = Instant::now();
    program.start().await.unwrap();
    let wrong = Client::of(&program, began, false, JSON).await;
    let (mut half_a_head, mut half_a_body) = (wrong.tls().await, wrong.tls().await);
    half_a_head.write_all(b"GET /api HT").await.unwrap();
    half_a_body.write_all(b"POST /api HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n{").await.unwrap();
    let (mut no_http, mut no_tls) = (wrong.tls().await, wrong.tcp().await);
    no_http.write_all(b"\x01\x02 hello\r\n\r\n").await.unwrap();
    no_tls.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();

    for (name, is_http2, format) in [("one", false, JSON), ("two", true, JSON), ("three", true, PROTOBUF)] {
        an_objects_life(&Client::of(&program, began, is_http2, format).await, name).await;
    }
    a_trip(&Client::of(&program, began, true, JSON).await).await;

    let faults = wrong.until(|traffic| Some(traffic.faults_since(wrong.began).items).filter(|it| it.len() >= 4)).await;
    for words in ["not HTTP", "failed at TLS", "had not finished"] {
        assert!(faults.iter().any(|fault| fault.what.contains(words)), "{faults:?}");
    }
    // No client is left, so nothing may count as open.
    wrong.until(|traffic| traffic.since(wrong.began).items.iter().all(|it| it.ended.is_some()).then_some(())).await;
    plane.stop().await;
}

async fn an_objects_life(client: &Client, name: &str) {
    let path = format!("configmaps/{name}");
    let (body, created) = client.send("POST", "configmaps", map(name, "1")).await;
    let object = created.object.clone().unwrap();
    assert_eq!(body.starts_with(b"k8s"), client.format == PROTOBUF);
    assert_eq!((created.verb, created.code, created.stored, &*created.name), (Verb::Create, Some(201), true, name));
    assert_eq!((&*object.kind, &*object.labels["a"]), ("ConfigMap", "b"));

    assert_eq!(client.traffic.was_sent(&object.uid, 0), None);
    client.send("GET", "configmaps", "").await;
    assert!(client.traffic.was_sent(&object.uid, object.revision).is_some());

    let (_, idle) = client.send("PUT", &path, body).await;
    let (_, dry) = client.send("PUT", &format!("{path}?dryRun=All"), map(name, "2")).await;
    assert_eq!([idle, dry].map(|it| (it.code, it.stored)), [(Some(200), false); 2]);
    let (_, refused) = client.send("POST", "configmaps", map(name, "1")).await;
    assert_eq!(refused.refusal.as_ref().unwrap().message, format!("configmaps \"{name}\" already exists"));

    let watch = format!("configmaps?watch=1&resourceVersion={}", object.revision);
    let mut events = client.open("GET", &watch, Bytes::new()).await.unwrap();
    let (_, updated) = client.send("PUT", &path, map(name, "2")).await;
    assert_eq!(updated.changed, [if client.format == JSON { "data.key" } else { "data" }]);
    let revision = updated.object.as_ref().unwrap().revision;
    assert!(events.frame().await.unwrap().unwrap().is_data());
    client.until(|traffic| traffic.was_sent(&object.uid, revision)).await;

    assert!(client.traffic.has_watched() && client.traffic.was_sent_deletion(&object.uid).is_none());
    assert!(client.send("DELETE", &path, "").await.1.stored);
    client.until(|traffic| traffic.was_sent_deletion(&object.uid)).await;
}

async fn a_trip(client: &Client) {
    let mut trip = client.traffic.trip(2, |write| write.resource == "secrets");
    let secret = |name| json!({"metadata": {"name": name}, "stringData": {"key": "open-sesame"}}).to_string();
    client.send("POST", "secrets", secret("first")).await;
    client.send("POST", "secrets", secret("first")).await;
    client.send("POST", "configmaps", map("other", "")).await;
    assert!(trip.sprung().now_or_never().is_none());

    let mut held = Box::pin(client.open("POST", "secrets", secret("second").into()));
    tokio::select! {
        write = trip.sprung() => assert_eq!(write.name, "second"),
        answer = &mut held => panic!("it heard {answer:?}"),
    }
    drop(trip);
    assert!(held.await.is_err());
    assert_eq!(client.send("GET", "secrets/second", "").await.1.code, Some(200));
    let record = format!("{:?}", client.traffic.since(client.began));
    assert!(!record.contains("open-sesame") && !record.contains("b3Blbi1zZXNhbWU"), "{record}");
}
