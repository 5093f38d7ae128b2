//! Provides a volume for each claim that has no storage class and no selector. The real controller binds the two.

use std::sync::Arc;

use kubetrial_kube::{Api, Request, Store, WatchCache};
use kubetrial_model::simulation::{OLD_CLASS, VOLUME_LABEL, awaits_simulated_volume};
use kubetrial_model::{Json, kind};
use serde_json::{Value, json};

/// The storage class of a claim or a volume. The old annotation goes first, as in Kubernetes.
pub(super) fn class_of(object: &Value) -> &str {
    let annotated = object["metadata"]["annotations"][OLD_CLASS].as_str();
    annotated.unwrap_or_else(|| object["spec"]["storageClassName"].text())
}

fn is_classless(object: &Value) -> bool {
    class_of(object).is_empty()
}

pub(super) async fn run(api: Api, cache: Arc<WatchCache>) {
    let (_, mut changes) = cache.subscribe();
    loop {
        for volume in cache.read(missing_volumes) {
            let created = api.send(Request::create(&kind::VOLUME, &volume)).await.and_then(|it| it.success_or(&[409]));
            if let Some(created) = super::logged("volume provisioner", created).flatten() {
                cache.wrote(&kind::VOLUME, created);
            }
        }
        loop {
            let Some(change) = changes.recv().await else { return };
            let is_failed_binding = change.entry.is_some_and(|event| event.object["reason"] == "FailedBinding");
            if change.key.kind == kind::CLAIM || change.key.kind == kind::VOLUME || is_failed_binding {
                break;
            }
        }
    }
}

fn missing_volumes(store: &Store) -> Vec<Value> {
    let claims = store.all(&kind::CLAIM).map(|claim| &*claim.object);
    claims.filter(|claim| awaits_simulated_volume(claim) && needs_volume(store, claim)).map(volume_for).collect()
}

/// A volume that the scenario brings goes first: ours is made once the controller has found that none fits.
fn needs_volume(store: &Store, claim: &Value) -> bool {
    let volumes = || store.all(&kind::VOLUME).map(|volume| &*volume.object);
    let is_reserved = volumes().map(|volume| &volume["spec"]["claimRef"]).any(|held| {
        let is_named = held["name"] == claim.name() && held["namespace"] == claim.namespace();
        is_named && (held["uid"].is_null() || held["uid"] == claim.uid())
    });
    let has_offer = volumes().any(|volume| is_classless(volume) && volume["spec"]["claimRef"].is_null());
    let was_turned_down = || {
        let mut events = store.within(&kind::EVENT, claim.namespace()).into_iter().map(|event| &event.object);
        events.any(|event| event["reason"] == "FailedBinding" && event["involvedObject"]["uid"] == claim.uid())
    };
    !is_reserved && claim["spec"]["volumeName"].is_null() && (!has_offer || was_turned_down())
}

fn volume_for(claim: &Value) -> Value {
    let spec = &claim["spec"];
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": format!("pvc-{}", claim.uid()), "labels": {VOLUME_LABEL: claim.uid()}},
        "spec": {
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim",
                "namespace": claim.namespace(), "name": claim.name(), "uid": claim.uid()},
            "csi": {"driver": "kubetrial.test", "volumeHandle": claim.uid()},
        },
    })
}
