//! Barriers for what the built-in admission plugins read from caches: namespaces, priority classes, limit ranges and
//! quotas. Without them a request could slip past a limit that was just made.

use kubetrial_model::{Json, Key, Kind, kind};
use serde_json::{Value, json};

use super::{Barriers, SENTINEL, probe_metadata, probe_pod_spec, probe_template};
use crate::{Answer, Probe, Request, Result, SYSTEM_NAMESPACE};

fn sentinel_metadata(revision: u64) -> Value {
    json!({"name": format!("{SENTINEL}-{revision}"), "namespace": SYSTEM_NAMESPACE})
}

fn probe_claim() -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Ti"}}});
    json!({"metadata": probe_metadata("claim"), "spec": spec})
}

fn probe_pod() -> Value {
    json!({"metadata": probe_metadata("pod"), "spec": probe_pod_spec()})
}

impl Barriers {
    /// Pod Security's warning names the version that it read from the namespace's label.
    pub(super) async fn await_namespaces(&self, revision: u64) -> Result<()> {
        let version = format!("v1.{revision}");
        let labels = json!({

            "pod-security.kubernetes.io/warn": "restricted",
            "pod-security.kubernetes.io/warn-version": version,
        });
        self.api.upsert(&kind::NAMESPACE, &json!({"metadata": {"name": SYSTEM_NAMESPACE, "labels": labels}})).await?;
        let is_warned = |answer: &Answer| answer.warnings.iter().any(|warning| warning.contains(&version));
        self.probe("a namespace's labels", &kind::POD_TEMPLATE, &probe_template("namespaces"), is_warned).await
    }

    pub(super) async fn await_priority_classes(&self, revision: u64) -> Result<()> {
        let class = json!({"metadata": {"name": sentinel_metadata(revision)["name"]}, "value": 0});
        let mut pod = probe_pod();
        pod["spec"]["priorityClassName"] = class.name().into();
        let is_known = |answer: &Answer| !answer.message().contains("no PriorityClass with name");
        self.probe_with(&kind::PRIORITY_CLASS, &class, &kind::POD, &pod, is_known).await
    }

    pub(super) async fn await_limit_ranges(&self, revision: u64) -> Result<()> {
        // Odd, so that the server does not print it as so many thousands.
        let most = revision * 2 + 1;
        let limits = json!([{"type": "PersistentVolumeClaim", "max": {"storage": most.to_string()}}]);
        let range = json!({"metadata": sentinel_metadata(revision), "spec": {"limits": limits}});
        let is_refused = |answer: &Answer| answer.message().contains(&format!("is {most},"));
        self.probe_with(&kind::LIMIT_RANGE, &range, &kind::CLAIM, &probe_claim(), is_refused).await
    }

    pub(super) async fn await_quotas(&self, revision: u64) -> Result<()> {
        let hard = json!({"count/configmaps": "0"});
        let quota = json!({"metadata": sentinel_metadata(revision), "spec": {"hard": hard}});
        let is_refused = |answer: &Answer| answer.message().contains(quota.name());
        self.probe_with(
            &kind::QUOTA,
            &quota,
            &kind::CONFIG_MAP,
            &json!({"metadata": probe_metadata("quota")}),
            is_refused,
        )
        .await
    }

    /// Probes while a sentinel exists.
    async fn probe_with(
        &self,
        sentinel_kind: &Kind,
        sentinel: &Value,
        kind: &Kind,
        object: &Value,
        is_wanted: impl Fn(&Answer) -> bool,
    ) -> Result<()> {
        // Where its cache has nothing for a namespace, a plugin reads the storage and keeps that answer.
        // Asking first makes it keep one without the sentinel, so that only the cache can show it.
        self.api.send(Request::create(kind, object).dry_run()).await?;
        let created = self.api.send_ok(Request::create(sentinel_kind, sentinel)).await?;
        self.probe(&format!("a {}", sentinel_kind.name), kind, object, is_wanted).await?;
        self.api.remove(&sentinel_kind.key_of(&created), created.uid()).await
    }

    /// A quota limits nothing until its controller has copied the limits into its status, and counted.
    pub(super) async fn await_quota_status(&self, key: &Key) -> Result<()> {
        let probe = Probe::start();
        while let Some(quota) = self.api.get(key).await? {
            let (hard, status) = (&quota["spec"]["hard"], &quota["status"]);
            let is_served = |name: &str| {
                let resource = name.strip_prefix("count/");
                resource.is_none_or(|resource| {
                    let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
                    self.catalog.all().iter().any(|kind| kind.plural == plural && kind.group == group)
                })
            };
            // The controller never counts a name that means nothing to it; only `count/` names come late.
            let is_counted =
                |name: &String| !name.starts_with("count/") || !is_served(name) || !status["used"][name].is_null();
            if status["hard"] == *hard && hard.as_object().into_iter().flatten().all(|(name, _)| is_counted(name)) {
                break;
            }
            probe.again(format!("the status of {key}")).await?;
        }
        Ok(())
    }

    pub(super) async fn await_default_storage_class(&self) -> Result<()> {
        let annotation = "storageclass.kubernetes.io/is-default-class";
        self.await_default(&kind::STORAGE_CLASS, annotation, &kind::CLAIM, &probe_claim(), "storageClassName").await
    }

    pub(super) async fn await_default_ingress_class(&self) -> Result<()> {
        let backend = json!({"service": {"name": "nobody", "port": {"number": 80}}});
        let ingress = json!({"metadata": probe_metadata("ingress"), "spec": {"defaultBackend": backend}});
        let annotation = "ingressclass.kubernetes.io/is-default-class";
        self.await_default(&kind::INGRESS_CLASS, annotation, &kind::INGRESS, &ingress, "ingressClassName").await
    }

    /// A sentinel class would become the default, so this probes for the real one.
    async fn await_default(
        &self,
        class: &Kind,
        annotation: &str,
        kind: &Kind,
        object: &Value,
        field: &str,
    ) -> Result<()> {
        let (mut defaults, _) = self.api.list(class, "").await?;
        let beta = annotation.replace(".kubernetes.io", ".beta.kubernetes.io");
        defaults.retain(|class| [annotation, &beta].iter().any(|key| class["metadata"]["annotations"][key] == "true"));
        let is_applied = |answer: &Answer| match answer.body["spec"][field].as_str() {
            Some(name) => defaults.iter().any(|class| class.name() == name),
            None => answer.is_success() && defaults.is_empty(),
        };
        self.probe(&format!("the default {}", class.name), kind, object, is_applied).await
    }
}
