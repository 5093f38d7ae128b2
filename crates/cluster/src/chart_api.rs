//! The API server as Helm sees it while it renders a chart: read-only, on loopback, and for one render.
//!
//! Helm takes `.Capabilities` from a server's discovery or else from a list of its own, and a real install has put the
//! chart's `crds` folder there first. A render must write nothing, so this lists the APIs that the cluster will have by
//! then. Every other request is a `lookup`, which is noted, and answered by the cluster itself.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::response::IntoResponse;
use http::{HeaderMap, StatusCode, Uri, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kubetrial_kube::{Api, Request};
use kubetrial_model::{Json, lock};
use serde_json::{Value, json};
use tokio::sync::{OnceCell, oneshot};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
/// The same document, under the name by which Helm 3.13 and 3.14 know it.
const AGGREGATED_BETA: &str = "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

/// It stops when this is dropped.
pub struct ChartApi {
    url: String,
    view: Arc<View>,
    _stop: oneshot::Sender<()>,
}

struct View {
    version: String,
    /// The kinds of each `group/version`.
    kinds: BTreeMap<String, BTreeSet<String>>,
    kubeconfig: Option<PathBuf>,
    cluster: OnceCell<Api>,
    lookups: Mutex<Vec<String>>,
    fault: Mutex<Option<String>>,
}

impl ChartApi {
    /// `api_versions` are as Helm lists them. Without a `kubeconfig`, no `lookup` finds anything.
    pub fn serve<'a>(
        version: &str,
        api_versions: impl IntoIterator<Item = &'a String>,
        kubeconfig: Option<&Path>,
    ) -> io::Result<Self> {
        let mut kinds: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (api_version, kind) in api_versions.into_iter().filter_map(|name| name.rsplit_once('/')) {
            if kind.starts_with(char::is_uppercase) {
                kinds.entry(api_version.into()).or_default().insert(kind.into());
            }
        }
        let (version, kubeconfig) = (version.to_owned(), kubeconfig.map(Path::to_owned));
        let (cluster, lookups, fault) = Default::default();
        let view = Arc::new(View { version, kinds, kubeconfig, cluster, lookups, fault });

        // Helm sends no token over plain HTTP, so the path keeps the machine's other users out.
        let random = ring::rand::generate(&ring::rand::SystemRandom::new()).map_err(|_| io::Error::other("no entropy"));
        let secret = format!("/{:032x}", u128::from_le_bytes(random?.expose()));
        let routes = axum::Router::new().route("/{*path}", axum::routing::get(answer)).with_state(view.clone());
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}{secret}", listener.local_addr()?);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener)?;
                tokio::select! {
                    result = axum::serve(listener, axum::Router::new().nest(&secret, routes)) => result,
                    _ = stopped => Ok(()),
                }
            })
        });
        Ok(Self { url, view, _stop: stop })
    }

    pub fn kubeconfig(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.url}}],
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        })
    }

    /// The paths that the chart has looked up; or why the cluster did not answer, which the chart would be blamed for.
    pub fn lookups(&self) -> Result<Vec<String>, String> {
        lock(&self.view.fault).clone().map_or_else(|| Ok(lock(&self.view.lookups).clone()), Err)
    }
}

async fn answer(State(view): State<Arc<View>>, uri: Uri, headers: HeaderMap) -> impl IntoResponse {
    let (code, content_type, body) = match uri.path() {
        "/version" => {
            let minor = view.version.split('.').nth(1);
            (200, "application/json", json!({"major": "1", "minor": minor, "gitVersion": format!("v{}", view.version)}))
        }
        root @ ("/api" | "/apis") => {
            let accepted = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or_default();
            let content_type = if accepted.contains(AGGREGATED) { AGGREGATED } else { AGGREGATED_BETA };
            (200, content_type, view.discovery(root == "/api"))
        }
        path => {
            let (code, body) = view.look_up(path).await.unwrap_or_else(|error| {
                *lock(&view.fault) = Some(error.to_string());
                (502, Value::Null)
            });
            (code, "application/json", body)
        }
    };
    (StatusCode::from_u16(code).unwrap_or_default(), [(header::CONTENT_TYPE, content_type)], body.to_string())
}

/// Right for `secrets`. For a kind that the cluster lacks any name will do, as there is nothing to find.
fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
}

impl View {
    fn discovery(&self, is_core: bool) -> Value {
        let mut groups: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        for (api_version, kinds) in &self.kinds {
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            let resource = |kind: &String| {
                let of = json!({"group": group, "version": version, "kind": kind});
                json!({"resource": plural(kind), "responseKind": of, "scope": "Namespaced"})
            };
            if group.is_empty() == is_core {
                let resources: Value = kinds.iter().map(resource).collect();
                groups.entry(group).or_default().push(json!({"version": version, "resources": resources}));
            }
        }
        let group = |(name, versions)| json!({"metadata": {"name": name}, "versions": versions});
        let items: Value = groups.into_iter().map(group).collect();
        json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": items})
    }

    async fn look_up(&self, path: &str) -> Result<(u16, Value), Box<dyn std::error::Error + Send + Sync>> {
        let (code, body) = match &self.kubeconfig {
            Some(kubeconfig) => {
                let connect = || async {
                    let options = KubeConfigOptions::default();
                    let config = kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &options);
                    crate::binaries::choose_tls_provider();
                    Ok::<_, Box<dyn std::error::Error + Send + Sync>>(Api::new(config.await?)?)
                };
                let answer = self.cluster.get_or_try_init(connect).await?.send(Request::get(path)).await?;
                (answer.code, answer.body)
            }
            None => (404, json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound"})),
        };
        // Each `lookup` first asks for the resources of its API version.
        let api_version = path.strip_prefix("/apis/").or(path.strip_prefix("/api/")).unwrap_or(path);
        let Some(kinds) = self.kinds.get(api_version) else {
            lock(&self.lookups).push(path.to_owned());
            return Ok((code, body));
        };
        let to_come = kinds.iter().map(|kind| json!({"name": plural(kind), "kind": kind, "namespaced": true}));
        let resources: Value = body["resources"].items().iter().cloned().chain(to_come).collect();
        Ok((200, json!({"apiVersion": "v1", "kind": "APIResourceList", "resources": resources})))
    }
}
