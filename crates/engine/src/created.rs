//! What a case has made and changed, so that it can be observed and undone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use kubetrial_judge::{CronRun, Seen};
use kubetrial_kube::Store;
use kubetrial_model::{Entry, Json, Key, Kind, kind};
use serde_json::Value;

use crate::observer::Reviews;
use crate::secrets::Secrets;

#[derive(Default)]
pub struct CreatedObjects {
    /// Each object's key and UID, in the order of creation.
    pub made: Vec<(Key, String)>,
    /// The UIDs of these, and of all that they were ever seen to own.
    pub uids: HashSet<String>,
    /// Objects that are not the case's, as they were before it changed or deleted them.
    pub originals: Vec<(Key, Value)>,
    /// What a dry run answered for objects that would block the cluster.
    pub unstored: Vec<(Key, Value)>,
    /// The hooks that Helm would not leave, and that are stored only for the pods of other hooks. No check sees them.
    pub hidden_uids: HashSet<String>,
    /// Every namespace that one of its objects is in, and its own.
    pub namespaces: BTreeSet<String>,
    /// Those among them that it made. All that is in them is its own.
    pub own_namespaces: BTreeSet<String>,
    /// The namespaces that are known to have their default ServiceAccount.
    pub accounts: BTreeSet<String>,
    /// The revision at which the case began.
    pub began: u64,
    /// The revision just after the latest `then` step's action.
    pub acted: u64,
    /// What could be seen before the latest step, if it has a check that needs that.
    pub before: Arc<[Seen]>,
    /// The Jobs that were made for CronJobs, by the CronJob's UID.
    pub cron_runs: HashMap<String, CronRun>,
    /// Its writes since they were last taken.
    pub written: Vec<Written>,
    pub reviews: Reviews,
    /// A program of its steps has changed something that cannot be put back.
    pub has_spoilt_cluster: bool,
    pub secrets: Secrets,
}

/// A write of a case, as a controller would be sent it.
pub struct Written {
    pub key: Key,
    pub uid: String,
    /// `None` once the object is gone.
    pub revision: Option<u64>,
    pub is_delete: bool,
    /// It is new, or has a new generation.
    pub calls_for_work: bool,
}

/// Kubernetes puts these in every namespace.
pub fn is_namespace_default(key: &Key) -> bool {
    (key.kind == kind::SERVICE_ACCOUNT && key.name == "default")
        || (key.kind == kind::CONFIG_MAP && key.name == "kube-root-ca.crt")
}

impl CreatedObjects {
    pub fn add(&mut self, key: &Key, object: &Value) {
        self.made.push((key.clone(), object.uid().to_owned()));
        self.uids.insert(object.uid().to_owned());
    }

    /// Call before changing or deleting `object`.
    pub fn keep_original(&mut self, key: &Key, object: &Value) {
        let is_own = self.uids.contains(object.uid())
            || self.own_namespaces.contains(&key.namespace) && !is_namespace_default(key);
        if !is_own && key.kind != kind::NODE && !self.originals.iter().any(|(known, _)| known.is_same_object(key)) {
            self.originals.push((key.clone(), object.clone()));
        }
    }

    pub fn has_made(&self, kind: &Kind) -> bool {
        self.made.iter().any(|(key, _)| key.kind == *kind)
    }

    /// The case's objects that are in the store: what it made, all that is in its own namespaces, and all that these own.
    pub fn own_objects(&mut self, store: &Store) -> Vec<(Key, Entry)> {
        let mut found: Vec<(Key, Entry)> = Vec::new();
        let mut listed: HashSet<Key> = HashSet::new();
        let mut add = |found: &mut Vec<(Key, Entry)>, key: Key, entry: &Entry| {
            if listed.insert(key.clone()) {
                found.push((key, entry.clone()));
            }
        };
        for kind in store.kinds().filter(|kind| **kind != kind::EVENT) {
            for (made, uid) in self.made.iter().filter(|(made, _)| made.kind.is_version_of(kind)) {
                let key = kind.key(&made.namespace, &made.name);
                if let Some(entry) = store.get(&key).filter(|entry| entry.object.uid() == uid) {
                    add(&mut found, key, entry);
                }
            }
            for namespace in self.namespaces.iter().filter(|_| kind.namespaced) {
                // Kubernetes gives no owner to a StatefulSet's claims, or to a Service's Endpoints.
                let is_left_ownerless = *kind == kind::CLAIM || *kind == kind::ENDPOINTS;
                let is_own_namespace = self.own_namespaces.contains(namespace);
                for entry in store.within(kind, namespace) {
                    let key = kind.key_of(&entry.object);
                    if is_own_namespace && !is_namespace_default(&key)
                        || is_left_ownerless && entry.appeared > self.began
                    {
                        add(&mut found, key, entry);
                    }
                }
            }
        }
        self.uids.extend(found.iter().map(|(_, entry)| entry.object.uid().to_owned()));
        let mut owners: Vec<String> = self.uids.iter().cloned().collect();
        while let Some(owner) = owners.pop() {
            for (key, entry) in store.owned_by(&owner) {
                add(&mut found, key.clone(), entry);
                if !self.uids.contains(entry.object.uid()) {
                    self.uids.insert(entry.object.uid().to_owned());
                    owners.push(entry.object.uid().to_owned());
                }
            }
        }
        found.sort_by(|one, other| one.0.cmp(&other.0));
        found
    }

    /// The kinds that it made, and those that Kubernetes makes from them.
    pub fn kinds(&self) -> BTreeSet<Kind> {
        let made = self.made.iter().map(|(key, _)| key).chain(self.originals.iter().map(|(key, _)| key));
        made.flat_map(|key| offspring(&key.kind).iter().map(|kind| (*kind).clone()).chain([key.kind.clone()])).collect()
    }
}

pub fn offspring(of: &Kind) -> &'static [&'static Kind] {
    static OFFSPRING: [(&Kind, &[&Kind]); 9] = [
        (&kind::DEPLOYMENT, &[&kind::REPLICA_SET, &kind::POD]),
        (&kind::CRON_JOB, &[&kind::JOB, &kind::POD]),
        (&kind::JOB, &[&kind::POD]),
        (&kind::REPLICA_SET, &[&kind::POD]),
        (&kind::REPLICATION_CONTROLLER, &[&kind::POD]),
        (&kind::DAEMON_SET, &[&kind::CONTROLLER_REVISION, &kind::POD]),
        (&kind::STATEFUL_SET, &[&kind::CONTROLLER_REVISION, &kind::POD, &kind::CLAIM, &kind::VOLUME]),
        (&kind::CLAIM, &[&kind::VOLUME]),
        (&kind::SERVICE, &[&kind::ENDPOINTS, &kind::ENDPOINT_SLICE]),
    ];
    OFFSPRING.iter().find(|(kind, _)| *kind == of).map_or(&[], |(_, offspring)| offspring)
}
