//! Whether the scheduler's word on a pod's volumes will last. This decides only when to ask and to judge.

use kubetrial_kube::Store;
use kubetrial_model::simulation::{VolumeOutlook, awaits_simulated_volume};
use kubetrial_model::{Json, kind};
use serde_json::Value;

use super::volumes::class_of;

/// How the scheduler says that a claim or its volume is not there.
const MISSING_VOLUME: [&str; 6] = [
    "unbound immediate PersistentVolumeClaims",
    "didn't find available persistent volumes",
    "bound to non-existent pv",
    "persistentvolumeclaim \"",
    "persistentvolume \"",
    "waiting for ephemeral volume controller",
];

/// `None` unless that is why the scheduler last turned the pod away.
pub fn volume_outlook(store: &Store, pod: &Value) -> Option<VolumeOutlook> {
    let message = pod.condition("PodScheduled")["message"].text();
    if !pod.node_name().is_empty() || !MISSING_VOLUME.iter().any(|cause| message.contains(cause)) {
        return None;
    }
    let claim = |name: String| store.get(&kind::CLAIM.key(pod.namespace(), &name)).map(|claim| &*claim.object);
    let claims: Vec<Option<&Value>> = claim_names(pod).map(claim).collect();
    let is_provided = |claim: &Value| {
        claim["status"]["phase"] == "Bound" && !claim.is_terminating() || awaits_simulated_volume(claim)
    };
    Some(if claims.iter().all(|claim| claim.is_some_and(is_provided)) {
        VolumeOutlook::Provided
    } else if claims.iter().flatten().any(|claim| !is_provided(claim) && !may_be_bound(store, claim)) {
        VolumeOutlook::Hopeless
    } else {
        VolumeOutlook::Open
    })
}

fn claim_names(pod: &Value) -> impl Iterator<Item = String> {
    pod["spec"]["volumes"].items().iter().filter_map(|volume| {
        let ephemeral = volume["ephemeral"].is_object().then(|| format!("{}-{}", pod.name(), volume["name"].text()));
        volume["persistentVolumeClaim"]["claimName"].as_str().map(str::to_owned).or(ephemeral)
    })
}

fn may_be_bound(store: &Store, claim: &Value) -> bool {
    let class = store.get(&kind::STORAGE_CLASS.key("", class_of(claim)));
    let is_candidate = |volume: &Value| {
        let holder = &volume["spec"]["claimRef"];
        let is_reserved = holder["name"] == claim.name() && holder["namespace"] == claim.namespace();
        is_reserved || claim["spec"]["volumeName"] == volume.name() || class_of(volume) == class_of(claim)
    };
    class.is_some_and(|class| class.object["volumeBindingMode"] == "WaitForFirstConsumer")
        || store.all(&kind::VOLUME).any(|volume| is_candidate(&volume.object))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::VolumeOutlook::{Hopeless, Open, Provided};
    use super::*;
    use kubetrial_kube::Change;
    use kubetrial_model::{Entry, Kind};

    const UNBOUND: &str = "0/6 nodes are available: pod has unbound immediate PersistentVolumeClaims.";

    fn outlook(message: &str, objects: &[(&Kind, Value)]) -> Option<VolumeOutlook> {
        let mut store = Store::default();
        for (kind, object) in objects {
            store.apply(&Change { key: kind.key_of(object), entry: Some(Entry::new(object.clone(), None)) });
        }
        let pod = json!({
            "metadata": {"name": "db", "namespace": "n"},
            "spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "disk"}}, {"name": "tmp", "ephemeral": {}}]},
            "status": {"conditions": [{"type": "PodScheduled", "message": message}]},
        });
        volume_outlook(&store, &pod)
    }

    fn claim(name: &str, class: &str, phase: &str) -> (&'static Kind, Value) {
        let metadata = json!({"name": name, "namespace": "n", "uid": name});
        let class = Some(class).filter(|class| !class.is_empty());
        (&kind::CLAIM, json!({"metadata": metadata, "spec": {"storageClassName": class}, "status": {"phase": phase}}))
    }

    #[test]
    fn a_rejection_is_out_of_date_once_every_claim_is_provided_for() {
        let (disk, scratch) = (claim("disk", "fast", "Bound"), claim("db-tmp", "", "Pending"));
        assert_eq!(outlook(UNBOUND, &[disk.clone(), scratch.clone()]), Some(Provided));
        assert_eq!(outlook("0/6 nodes are available: 6 Insufficient cpu.", &[disk.clone(), scratch]), None);
        assert_eq!(outlook(UNBOUND, &[disk]), Some(Open));
    }

    #[test]
    fn a_pending_claim_is_hopeless_only_with_nothing_on_offer() {
        let volume = |spec| (&kind::VOLUME, json!({"metadata": {"name": "v"}, "spec": spec}));
        let class = |mode| (&kind::STORAGE_CLASS, json!({"metadata": {"name": "fast"}, "volumeBindingMode": mode}));
        for (offer, expected) in [
            (volume(json!({"storageClassName": "slow"})), Hopeless),
            (volume(json!({"storageClassName": "fast"})), Open),
            (volume(json!({"claimRef": {"name": "disk", "namespace": "n"}})), Open),
            (class("Immediate"), Hopeless),
            (class("WaitForFirstConsumer"), Open),
        ] {
            assert_eq!(
                outlook(UNBOUND, &[claim("disk", "fast", "Pending"), offer.clone()]),
                Some(expected),
                "{offer:?}"
            );
        }
    }
}
