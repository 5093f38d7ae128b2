//! Barriers for what a controller derives from other objects: a quota's usage, a budget, endpoints, a refused pod.
//!
//! Nothing shows that a controller has looked and found no change. So each barrier makes a harmless change that the
//! controller must answer, in a pass that also recomputes all the rest, and waits for that answer.

use kubetrial_model::{Json, Key, Kind, kind};
use serde_json::{Value, json};

use super::{Barriers, probe_pod_spec};
use crate::{Probe, Request, Result, SYSTEM_NAMESPACE};

const MARK: &str = "kubetrial.test/resync";
/// A limit on a kind that does not exist.
const NO_LIMIT: &str = "count/resyncs.kubetrial.test";

impl Barriers {
    /// Returns once the controller of each object has gone over it again, knowing today's pods.
    pub async fn resync(&self, objects: &[Key]) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        self.await_pod_cache().await?;
        // A sentinel of another case could be taken for ours.
        let _locked = self.sentinels.lock().await;
        futures::future::try_join_all(objects.iter().map(|key| self.resync_one(key))).await.map(drop)
    }

    /// The controllers share one cache of pods with the garbage collector.
    pub async fn await_pod_cache(&self) -> Result<()> {
        let mut spec = probe_pod_spec();
        spec["schedulerName"] = "kubetrial-nobody".into();
        self.await_collected(&kind::POD, json!({"spec": spec}), &kind::POD_TEMPLATE).await
    }

    async fn resync_one(&self, key: &Key) -> Result<()> {
        let Some(object) = self.api.get(key).await?.filter(|object| !object.is_terminating()) else { return Ok(()) };
        if key.kind == kind::QUOTA {
            // Its controller heeds no other change to a quota.
            for limit in [json!("1"), Value::Null] {
                self.edit(key, "", json!({"spec": {"hard": {NO_LIMIT: limit}}})).await?;
                self.await_quota_status(key).await?;
            }
        } else if key.kind == kind::SERVICE {
            if object["spec"]["selector"].is_object() && object["spec"]["type"] != "ExternalName" {
                for mark in [json!("1"), Value::Null] {
                    self.edit(key, "", json!({"metadata": {"labels": {MARK: mark}}})).await?;
                    self.await_endpoints(key).await?;
                }
            }
        } else if key.kind == kind::CLAIM {
            if object["status"]["phase"] == "Pending" {
                self.await_volume_controller(key).await?;
            }
        } else {
            // Each pass of its controller writes this field.
            let field = if key.kind == kind::JOB { "ready" } else { "observedGeneration" };
            if !object["status"][field].is_null() {
                self.edit(key, "status", json!({"status": {field: null}})).await?;
                let probe = Probe::start();
                while self.api.get(key).await?.is_some_and(|now| now["status"][field].is_null()) {
                    probe.again(format!("the controller manager to go over {key}")).await?;
                }
            }
        }
        Ok(())
    }

    async fn edit(&self, key: &Key, subresource: &str, patch: Value) -> Result<()> {
        self.api.send(Request::patch(key, &patch).subresource(subresource)).await?.success_or(&[404]).map(drop)
    }

    /// Both controllers copy a Service's labels, in the write that also has the addresses.
    async fn await_endpoints(&self, key: &Key) -> Result<()> {
        let probe = Probe::start();
        let labels = |object: &Value| object["metadata"]["labels"].clone();
        while let Some(service) = self.api.get(key).await? {
            let (mut slices, _) = self.api.list(&kind::ENDPOINT_SLICE, &key.namespace).await?;
            slices.retain(|slice| slice.owner_uids().any(|uid| uid == service.uid()));
            let endpoints = self.api.get(&kind::ENDPOINTS.key(&key.namespace, &key.name)).await?;
            let follows = |copy: &Value| labels(copy)[MARK] == labels(&service)[MARK];
            if !slices.is_empty() && slices.iter().all(follows) && endpoints.as_ref().is_some_and(follows) {
                break;
            }
            probe.again(format!("the endpoints of {key}")).await?;
        }
        Ok(())
    }

    /// It takes volumes and claims one at a time, so a sentinel claim that is queued last is also done last.
    async fn await_volume_controller(&self, claim: &Key) -> Result<()> {
        let (probe, waiting) = (Probe::start(), format!("the volume controller to go over {claim}"));
        while self.api.list(&kind::VOLUME, "").await?.0.iter().any(|volume| volume["status"]["phase"] == "Pending") {
            probe.again(&waiting).await?;
        }
        for mark in [json!("1"), Value::Null] {
            self.edit(claim, "", json!({"metadata": {"labels": {MARK: mark}}})).await?;
        }
        let sentinel = json!({
            "metadata": {"generateName": "sentinel-", "namespace": SYSTEM_NAMESPACE},
            "spec": {"storageClassName": "kubetrial-none", "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "1"}}},
        });
        let sentinel = self.api.send_ok(Request::create(&kind::CLAIM, &sentinel)).await?;
        let about_it = format!("fieldSelector=involvedObject.uid%3D{}", sentinel.uid());
        let events = Request::get(kind::EVENT.collection(SYSTEM_NAMESPACE)).query(&about_it);
        while self.api.send_ok(events.clone()).await?["items"].items().is_empty() {
            probe.again(&waiting).await?;
        }
        self.api.remove(&kind::CLAIM.key_of(&sentinel), sentinel.uid()).await
    }

    /// Returns once the garbage collector knows this kind. It learns of new CRDs at its start, and every 30 s.
    pub async fn await_garbage_collector(&self, owner: &Kind) -> Result<()> {
        self.await_collected(&kind::CONFIG_MAP, json!({}), owner).await
    }

    /// Makes an orphan, whose owner does not exist, and waits for the garbage collector to remove it.
    async fn await_collected(&self, kind: &Kind, mut orphan: Value, owner: &Kind) -> Result<()> {
        let reference = json!({"apiVersion": owner.api_version(), "kind": owner.name, "name": "kubetrial-nobody",
            "uid": format!("{:032x}", fastrand::u128(..))});
        orphan["metadata"] =
            json!({"generateName": "orphan-", "namespace": SYSTEM_NAMESPACE, "ownerReferences": [reference]});
        let (probe, create) = (Probe::start(), Request::create(kind, &orphan));
        loop {
            // A new orphan each time, as the collector backs off from one that it has failed on.
            let created = self.api.send_ok(create.clone()).await?;
            let key = kind.key_of(&created);
            for _ in 0..20 {
                probe.again(format!("the controller manager to collect a {} of a {}", kind.name, owner.name)).await?;
                if self.api.get(&key).await?.is_none() {
                    return Ok(());
                }
            }
            self.api.remove(&key, created.uid()).await?;
        }
    }
}
