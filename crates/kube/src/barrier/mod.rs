//! Waits until what was written has propagated.
//!
//! The API server admits requests by caches that lag its storage, by up to a second. Each cache is fed
//! in order, so a sentinel that is written after the user's object, and is seen to act, proves that the
//! user's object acts too, or has ceased to.

mod crds;
mod exemption;
mod plugins;
mod policies;
mod rbac;
mod resync;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use futures::future::try_join_all;
use kubetrial_model::{Json, Key, Kind, kind, lock};
use serde_json::{Value, json};

use crate::{Answer, Api, Catalog, Probe, Request, Result, SYSTEM_NAMESPACE};

pub use exemption::{exempt_simulator, simulator};

/// The name of the sentinel policies, webhooks and roles, and the prefix of the admission plugins' sentinels.
pub const SENTINEL: &str = "kubetrial-barrier";
const PROBE_LABEL: &str = "kubetrial.test/probe";

/// One of the API server's caches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ServerCache {
    Crds,
    Namespaces,
    Roles,
    ClusterRoles,
    PriorityClasses,
    StorageClasses,
    IngressClasses,
    LimitRanges,
    Quotas,
    Webhooks(Kind),
    Policies,
    /// With the API version that serves them.
    MutatingPolicies(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    Created,
    Updated,
    Deleted,
}

/// Writes that may not have propagated yet.
#[derive(Default)]
pub struct Pending {
    caches: BTreeSet<ServerCache>,
    crds: BTreeMap<String, Write>,
    quotas: Vec<Key>,
    parameter_kinds: BTreeSet<(String, String)>,
    /// Each object that may be a policy's parameter, and its revision unless it is deleted.
    objects: BTreeMap<Key, Option<u64>>,
}

impl Pending {
    pub fn note(&mut self, key: &Key, object: &Value, write: Write) {
        self.objects.insert(key.clone(), (write != Write::Deleted).then(|| object.revision()));
        let of = &key.kind;
        if *of == kind::CRD {
            self.crds.insert(key.name.clone(), write);
        }
        if *of == kind::QUOTA && write != Write::Deleted {
            self.quotas.push(key.clone());
        }
        if of.group == kind::ADMISSION && write != Write::Deleted && !object["spec"]["paramKind"].is_null() {
            let parameters = &object["spec"]["paramKind"];
            self.parameter_kinds.insert((parameters.api_version().to_owned(), parameters.kind().to_owned()));
        }
        self.caches.extend(match (of.group.as_ref(), of.name.as_ref()) {
            _ if *of == kind::CRD => (write != Write::Created).then_some(ServerCache::Crds),
            ("", "Namespace") => Some(ServerCache::Namespaces),
            ("", "LimitRange") => Some(ServerCache::LimitRanges),
            ("", "ResourceQuota") => Some(ServerCache::Quotas),
            (kind::RBAC, _) => Some(if of.namespaced { ServerCache::Roles } else { ServerCache::ClusterRoles }),
            ("scheduling.k8s.io", "PriorityClass") => Some(ServerCache::PriorityClasses),
            ("storage.k8s.io", "StorageClass") => Some(ServerCache::StorageClasses),
            ("networking.k8s.io", "IngressClass") => Some(ServerCache::IngressClasses),
            (kind::ADMISSION, name) if name.ends_with("WebhookConfiguration") => {
                Some(ServerCache::Webhooks(of.clone()))
            }
            (kind::ADMISSION, name) if name.starts_with("Mutating") => {
                Some(ServerCache::MutatingPolicies(of.api_version()))
            }
            (kind::ADMISSION, _) => Some(ServerCache::Policies),
            _ => None,
        });
    }

    /// No request will come from these namespaces again, so nothing in them need be waited for.
    pub fn forget_objects_in(&mut self, namespaces: &BTreeSet<String>) {
        self.objects.retain(|key, _| !namespaces.contains(&key.namespace));
    }

    /// Whether a wait for these needs the controller manager.
    pub fn needs_controllers(&self) -> bool {
        !self.quotas.is_empty()
    }

    pub fn crds(&self) -> impl Iterator<Item = (&str, Write)> {
        self.crds.iter().map(|(name, write)| (name.as_str(), *write))
    }
}

pub struct Barriers {
    api: Api,
    catalog: Arc<Catalog>,
    /// Sentinels have fixed names, so one caller uses them at a time.
    sentinels: tokio::sync::Mutex<()>,
    counter: AtomicU64,
    /// The kinds that some policy has taken as parameters.
    parameter_kinds: Mutex<BTreeSet<Kind>>,
}

impl Barriers {
    /// `api` is the [`simulator`]'s.
    pub async fn new(api: Api, catalog: Arc<Catalog>) -> Result<Self> {
        // Overrides each cluster-wide default that a suite's `admissionConfig` can set for pods.
        let metadata = json!({
            "name": SYSTEM_NAMESPACE,
            "labels": {"pod-security.kubernetes.io/enforce": "privileged"},
            "annotations": {
                "scheduler.alpha.kubernetes.io/node-selector": "",
                "scheduler.alpha.kubernetes.io/defaultTolerations": "[]",
                "scheduler.alpha.kubernetes.io/tolerationsWhitelist": "[]",
            },
        });
        api.upsert(&kind::NAMESPACE, &json!({"metadata": metadata})).await?;
        let account = json!({"metadata": {"name": "default", "namespace": SYSTEM_NAMESPACE}});
        api.send(Request::create(&kind::SERVICE_ACCOUNT, &account)).await?.success_or(&[409])?;
        let sentinels = tokio::sync::Mutex::default();
        Ok(Self { api, catalog, sentinels, counter: AtomicU64::new(100), parameter_kinds: Mutex::default() })
    }

    pub fn has_parameters(&self) -> bool {
        !lock(&self.parameter_kinds).is_empty()
    }

    pub fn is_parameter_kind(&self, kind: &Kind) -> bool {
        lock(&self.parameter_kinds).iter().any(|known| known.is_version_of(kind))
    }

    /// Returns once every pending write has propagated, and the catalog knows the CRDs among them.
    pub async fn pass(&self, pending: &mut Pending) -> Result<()> {
        let Pending { mut caches, crds, quotas, parameter_kinds, mut objects } = std::mem::take(pending);
        objects.retain(|key, _| self.is_parameter_kind(&key.kind));
        if caches.is_empty() && crds.is_empty() && objects.is_empty() {
            return Ok(());
        }
        tracing::debug!(?caches, ?crds, "waiting for writes to propagate");
        try_join_all(crds.iter().map(|(name, write)| self.await_crd(name, *write))).await?;
        try_join_all(quotas.iter().map(|quota| self.await_quota_status(quota))).await?;

        let _locked = self.sentinels.lock().await;
        let new_kinds = self.add_witnesses(&parameter_kinds).await?;
        if !new_kinds.is_empty() {
            caches.insert(ServerCache::Policies);
        }
        try_join_all(caches.iter().map(|cache| self.await_cache(cache))).await?;
        try_join_all(new_kinds.iter().map(|kind| self.await_witness(kind))).await?;
        for (key, revision) in &objects {
            self.await_parameter(key, *revision).await?;
        }
        Ok(())
    }

    async fn await_cache(&self, cache: &ServerCache) -> Result<()> {
        let revision = self.counter.fetch_add(1, Ordering::Relaxed);
        match cache {
            ServerCache::Crds => self.await_crd_handlers(revision).await,
            ServerCache::Namespaces => self.await_namespaces(revision).await,
            ServerCache::Roles => self.await_roles(&kind::ROLE, &kind::ROLE_BINDING, revision).await,
            ServerCache::ClusterRoles => {
                self.await_roles(&kind::CLUSTER_ROLE, &kind::CLUSTER_ROLE_BINDING, revision).await
            }
            ServerCache::PriorityClasses => self.await_priority_classes(revision).await,
            ServerCache::StorageClasses => self.await_default_storage_class().await,
            ServerCache::IngressClasses => self.await_default_ingress_class().await,
            ServerCache::LimitRanges => self.await_limit_ranges(revision).await,
            ServerCache::Quotas => self.await_quotas(revision).await,
            ServerCache::Webhooks(kind) => self.await_webhooks(kind, revision).await,
            ServerCache::Policies => self.await_policies(revision).await,
            ServerCache::MutatingPolicies(api_version) => self.await_mutating_policies(api_version, revision).await,
        }
    }

    /// Repeats a dry run of `object` until `is_wanted` says so of the answer.
    async fn probe(&self, what: &str, kind: &Kind, object: &Value, is_wanted: impl Fn(&Answer) -> bool) -> Result<()> {
        let (probe, request) = (Probe::start(), Request::create(kind, object).dry_run());
        loop {
            let answer = self.api.send(request.clone()).await?;
            if is_wanted(&answer) {
                return Ok(());
            }
            probe.again(format!("{what} to propagate (last answer: {} {})", answer.code, answer.message())).await?;
        }
    }
}

fn probe_metadata(label: &str) -> Value {
    json!({"name": "kubetrial-probe", "namespace": SYSTEM_NAMESPACE, "labels": {PROBE_LABEL: label}})
}

fn probe_pod_spec() -> Value {
    json!({"automountServiceAccountToken": false, "containers": [{"name": "probe", "image": "probe"}]})
}

/// Probes are PodTemplates where they can be: nothing else uses that kind.
fn probe_template(label: &str) -> Value {
    json!({"metadata": probe_metadata(label), "template": {"spec": probe_pod_spec()}})
}

fn template_rule() -> Value {
    json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["podtemplates"]})
}

fn probe_selector(label: &str) -> Value {
    json!({"matchLabels": {PROBE_LABEL: label}})
}
