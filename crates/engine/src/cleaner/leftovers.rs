//! Finds what a program under test has made beyond a case's clean-up, so that the next case does not see it.

use std::collections::HashSet;

use kubetrial_kube::Store;
use kubetrial_kube::barrier::SENTINEL;
use kubetrial_model::{Entry, Failure, Json, Key, Kind, kind, lock};

use crate::case::Case;
use crate::created::is_namespace_default;

/// Removes what a program made for an earlier case after that case's clean-up.
pub async fn remove_late_orphans(case: Case<'_>) -> Result<(), Failure> {
    if !case.isolation.is_alone || case.cluster.is_existing() {
        return Ok(());
    }
    let late_orphans: Vec<(Key, String)> = case.cluster.cache.read(|store| {
        let past = lock(&case.cluster.past);
        let all = store.kinds().flat_map(|kind| store.all(kind).map(move |entry| (kind, entry)));
        let orphans = all.filter(|(_, entry)| entry.owners().any(|owner| past.removed_uids.contains(owner)));
        orphans.map(|(kind, entry)| (kind.key_of(&entry.object), entry.object.uid().to_owned())).collect()
    });
    for (key, uid) in late_orphans {
        case.cluster.simulator.remove(&key, &uid).await?;
        lock(&case.cluster.past).removed_uids.insert(uid);
    }
    Ok(())
}

/// Whether a program has made something during this case that nothing owns, in a place that cases share.
/// What it made `for_others` is left to their own clean-up.
pub fn has_leftovers(case: Case<'_>, began: u64, for_others: &HashSet<String>) -> bool {
    case.cluster.cache.read(|store| {
        let past = lock(&case.cluster.past);
        let is_shared =
            |namespace: &str| !past.case_namespaces.contains(namespace) && !namespace.starts_with("kubetrial-");
        let is_leftover = |kind: &Kind, entry: &Entry| {
            let object = &*entry.object;
            entry.appeared > began
                && is_shared(if *kind == kind::NAMESPACE { object.name() } else { object.namespace() })
                && !past.removed_uids.contains(object.uid())
                && !case.cluster.is_foreign(object)
                && !for_others.contains(object.uid())
                && entry.owners().next().is_none()
                && !is_from_the_cluster(store, &kind.key_of(object), entry)
        };
        store
            .kinds()
            .filter(|kind| !is_bookkeeping(kind))
            .any(|kind| store.all(kind).any(|entry| is_leftover(kind, entry)))
    })
}

pub fn is_bookkeeping(kind: &Kind) -> bool {
    ["Event", "Lease", "Node", "IPAddress", "Endpoints"].contains(&kind.name.as_ref())
}

/// Whether Kubernetes or kubetrial made it.
pub fn is_from_the_cluster(store: &Store, key: &Key, entry: &Entry) -> bool {
    let writer = entry.object["metadata"]["managedFields"][0]["manager"].text();
    // The controller manager makes one for each controller, with no field that would name a manager.
    let is_controller_account = key.kind == kind::SERVICE_ACCOUNT
        && key.namespace == "kube-system"
        && store.get(&kind::CLUSTER_ROLE.key("", &format!("system:controller:{}", key.name))).is_some();
    ["kubetrial", "kube-controller-manager", "kube-apiserver", "k3s"].contains(&writer)
        // A policy's first manager can be the controller that writes its status.
        || key.name == SENTINEL
        || is_controller_account
        || is_namespace_default(key)
}

#[cfg(test)]
mod tests {
    use kubetrial_kube::Change;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_account_of_a_built_in_controller_is_the_clusters() {
        let entry = |namespace, name| {
            Entry::new(json!({"metadata": {"name": name, "namespace": namespace, "uid": name}}), None)
        };
        let (mut store, role) = (Store::default(), "system:controller:job-controller");
        store.apply(&Change { key: kind::CLUSTER_ROLE.key("", role), entry: Some(entry("", role)) });
        for (namespace, name, expected) in [
            ("kube-system", "job-controller", true),
            ("kube-system", "lamps", false),
            ("default", "job-controller", false),
        ] {
            let key = kind::SERVICE_ACCOUNT.key(namespace, name);
            assert_eq!(is_from_the_cluster(&store, &key, &entry(namespace, name)), expected, "{key}");
        }
    }
}
