//! Waits until a pod's program is ready for the first case: its readiness probe passes, its webhooks are served, and
//! it has filled its caches.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kubetrial_model::traffic::{IdleTime, Verb};
use kubetrial_model::{Json, kind, lock};
use rustls::CertificateError;
use rustls::pki_types::ServerName;
use serde_json::Value;

use super::RunningPod;
use crate::control_plane::Error;
use crate::control_plane::host::net::{Listener, Route, relay_stream};
use crate::control_plane::program::ready::{self, build_tls_connector};
use crate::control_plane::program::workload::Runtime;
use crate::proxy::Traffic;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// A program that has been idle for this long in total, and is still not ready, waits for something that never comes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// A script that replaces an operator need not serve the probe of that operator's container.
const PROBE_SERVER_TIMEOUT: Duration = Duration::from_secs(5);
const START_TIMEOUT: Duration = Duration::from_secs(180);

enum ProbeResult {
    Passed,
    NotListening,
    Failed(String),
}

impl RunningPod {
    /// `started` is when this run began. The error completes "the program …".
    pub(in crate::control_plane::program) async fn wait_until_ready(
        self: &Arc<Self>,
        traffic: &Traffic,
        idle_time: &Mutex<IdleTime>,
        started: Instant,
    ) -> Result<(), String> {
        let mut has_waited = false;
        loop {
            let total_idle_time = lock(idle_time).between(started, Instant::now());
            let has_timed_out = total_idle_time > IDLE_TIMEOUT || started.elapsed() > START_TIMEOUT;
            let is_settled = has_settled(traffic, &lock(idle_time), started, started);
            // A probe is work for the program, so it is sent only once that has paused.
            if is_settled || has_timed_out {
                match self.check_servers(total_idle_time).await {
                    Err(cause) if has_timed_out => {
                        return Err(format!("is not ready after {} s: {cause}", started.elapsed().as_secs()));
                    }
                    Err(_) => has_waited = true,
                    Ok(()) => break,
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        // Becoming ready may start its controllers.
        let ready_time = Instant::now();
        while has_waited
            && !has_settled(traffic, &lock(idle_time), started, ready_time)
            && ready_time.elapsed() < ready::CHATTER_LIMIT
        {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    async fn check_servers(self: &Arc<Self>, total_idle_time: Duration) -> Result<(), String> {
        match self.run_probe().await {
            ProbeResult::Passed => {}
            ProbeResult::Failed(cause) => return Err(format!("its readiness probe fails: {cause}")),
            ProbeResult::NotListening if self.lacks_probe_server.load(Relaxed) => {}
            ProbeResult::NotListening if total_idle_time > PROBE_SERVER_TIMEOUT => {
                tracing::warn!("nothing listens on the port of the readiness probe of {}", self.workload.key);
                self.lacks_probe_server.store(true, Relaxed);
            }
            ProbeResult::NotListening => return Err("nothing listens on its readiness probe's port".to_owned()),
        }
        let mut servers = self.list_webhook_servers().await.map_err(|error| error.0)?;
        servers.extend(self.container_webhook_port.map(|port| (port, String::new(), Vec::new())));
        for (port, host, ca_bundle) in servers {
            let handshake = tokio::time::timeout(REQUEST_TIMEOUT, self.check_tls(port, &host, &ca_bundle)).await;
            let result = handshake.unwrap_or_else(|_| Err("the TLS handshake times out".to_owned()));
            result.map_err(|cause| format!("it does not serve its webhooks on port {port}: {cause}"))?;
        }
        Ok(())
    }

    /// The container port, host name and `caBundle` of each stored webhook that leads to this pod.
    async fn list_webhook_servers(&self) -> Result<BTreeSet<(u16, String, Vec<u8>)>, Error> {
        let kinds = [&kind::MUTATING_WEBHOOKS, &kind::VALIDATING_WEBHOOKS];
        futures::future::try_join_all(kinds.iter().chain([&&kind::SERVICE]).map(|kind| self.cache.refresh(kind, "")))
            .await?;
        let configurations: Vec<_> = kinds.iter().flat_map(|kind| self.cache.all(kind)).collect();
        let webhooks = configurations.iter().flat_map(|configuration| configuration["webhooks"].items());
        let servers = webhooks.map(|webhook| &webhook["clientConfig"]).filter_map(|client| {
            let service = &client["service"];
            let host = format!("{}.{}.svc", service["name"].text(), service["namespace"].text());
            let ca_bundle = BASE64_STANDARD.decode(client["caBundle"].text()).unwrap_or_default();
            Some((self.resolve_service_reference(service)?, host, ca_bundle))
        });
        Ok(servers.collect())
    }

    /// An operator that rotates its certificate may listen before it has written the `caBundle`. Any other
    /// fault of the certificate is for the API server to report: Go accepts some that rustls rejects.
    async fn check_tls(&self, port: u16, host: &str, ca_bundle: &[u8]) -> Result<(), String> {
        let stream = self.connect(port).await.map_err(|error| error.to_string())?;
        let name = ServerName::try_from(host.to_owned()).unwrap_or(self.address().into());
        let Err(error) = build_tls_connector(ca_bundle).connect(name, stream).await else { return Ok(()) };
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) if !host.is_empty() => {
                Err(format!("the `caBundle` of the webhook that calls {host} did not sign its certificate"))
            }
            Some(rustls::Error::InvalidMessage(_)) => Err("it responds without TLS".to_owned()),
            Some(_) => Ok(()),
            None => Err(error.to_string()),
        }
    }

    /// An `exec` probe needs the image, so it passes. A gRPC probe passes once its port is open.
    async fn run_probe(self: &Arc<Self>) -> ProbeResult {
        let container = self.container();
        let probe =
            Some(&container["readinessProbe"]).filter(|probe| !probe.is_null()).unwrap_or(&container["startupProbe"]);
        let resolve_port = |port: &Value| {
            let named_port =
                container["ports"].items().iter().find(|declared| port.is_string() && declared["name"] == *port);
            u16::try_from(named_port.map_or(port, |declared| &declared["containerPort"]).as_u64()?).ok()
        };
        let Some(port) = ["httpGet", "tcpSocket", "grpc"].iter().find_map(|key| resolve_port(&probe[key]["port"]))
        else {
            return ProbeResult::Passed;
        };
        match self.connect(port).await {
            Err(_) => ProbeResult::NotListening,
            Ok(_) if probe["httpGet"].is_null() => ProbeResult::Passed,
            Ok(stream) => {
                drop(stream);
                self.send_http_probe(port, &probe["httpGet"]).await
            }
        }
    }

    async fn send_http_probe(self: &Arc<Self>, port: u16, action: &Value) -> ProbeResult {
        let pod = self.clone();
        let relay_connection = move |stream| {
            let pod = pod.clone();
            relay_stream(stream, async move { pod.connect(port).await })
        };
        let relay = match Listener::serve(&Route::loopback(), relay_connection).await {
            Ok(relay) => relay,
            Err(error) => return ProbeResult::Failed(error.0),
        };
        let path = action["path"].text().trim_start_matches('/');
        let url = if action["scheme"] == "HTTPS" { relay.url.clone() } else { relay.url.replacen("https", "http", 1) };
        let send_request = async {
            // A kubelet verifies no certificate either.
            let client = reqwest::Client::builder()
                .no_proxy()
                .tls_danger_accept_invalid_certs(true)
                .redirect(reqwest::redirect::Policy::none())
                .build()?;
            let request = client.get(format!("{url}/{path}")).timeout(REQUEST_TIMEOUT);
            let headers = action["httpHeaders"].items().iter();
            headers
                .fold(request, |request, header| request.header(header["name"].text(), header["value"].text()))
                .send()
                .await
        };
        match send_request.await {
            Ok(response) if response.status().as_u16() < 400 => ProbeResult::Passed,
            Ok(response) => ProbeResult::Failed(format!("GET /{path} on port {port} returns {}", response.status())),
            // Docker accepts a connection to a published port even if nothing listens in the container.
            Err(error) if self.runtime == Runtime::Container && !error.is_timeout() => ProbeResult::NotListening,
            Err(error) => ProbeResult::Failed(format!("GET /{path} on port {port}: {}", error.without_url())),
        }
    }
}

/// Whether the program has paused after `since`, as a controller does once its caches are full. One that has opened no watch may
/// be between two steps of its start, so it must pause for longer.
fn has_settled(traffic: &Traffic, idle_time: &IdleTime, started: Instant, since: Instant) -> bool {
    let mut requests = traffic.since(started).items;
    requests.retain(|request| request.began >= started && request.get_election_lock().is_none());
    let first_watch = requests.iter().find(|request| request.verb == Verb::Watch).map(|request| request.began);
    let now = Instant::now();
    // Some programs never pause.
    if idle_time.between(first_watch.unwrap_or(started).max(since), now) >= ready::CHATTER_LIMIT {
        return true;
    }
    let last_activity = requests.iter().try_fold(since, |last, request| {
        Some(last.max(if request.is_stream { request.began } else { request.ended? }))
    });
    let required_pause = if first_watch.is_some() { ready::QUIET } else { ready::IDLE_LIMIT };
    last_activity.is_some_and(|last| idle_time.between(last, now) >= required_pause)
}
