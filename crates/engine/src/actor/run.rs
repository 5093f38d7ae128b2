//! `run`: has the test process run a program, and takes what it wrote for the case's own writes, so that barriers,
//! the rules for news and the clean-up hold as after any other action.
//!
//! The program talks to the API server itself. What it wrote is the difference between two lists of everything, which
//! is sound because such a case runs alone.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use kubetrial_cluster::simulate::Gate;
use kubetrial_kube::barrier::{SENTINEL, Write};
use kubetrial_kube::{Request, SYSTEM_NAMESPACE};
use kubetrial_model::{Entry, Failure, Json, Key, Kind, Run, kind};
use serde_json::{Value, json};

use super::writer::Reply;
use super::{Actor, keep_exemption};
use crate::cleaner::leftovers::{is_bookkeeping, is_from_the_cluster};
use crate::created::offspring;

const PARALLEL_LISTS: usize = 4;

/// The metadata of every object, by UID. On a cluster that exists, other people's are left out.
type Inventory = BTreeMap<String, (Key, Value)>;

impl Actor<'_> {
    pub(super) async fn run(&mut self, run: &Run) -> Result<Reply, Failure> {
        if let Some(fleet) = self.case.own_fleet() {
            // It may wait for its pods.
            fleet.set_gate(Gate::Open);
        }
        // Every Secret that it could print must be known, even one that it deletes. The roles tell a controller's account.
        self.case.cluster.cache.watch([&kind::SECRET, &kind::CLUSTER_ROLE]).await?;
        let (store, mut changes) = self.case.cluster.cache.subscribe();
        let mut secrets: Vec<Entry> = store.all(&kind::SECRET).cloned().collect();
        drop(store);

        let before = self.inventory().await?;
        let ran = self.case.run(run, self.render).await;
        self.case.cluster.cache.refresh(&kind::SECRET, "").await?;
        while let Ok(change) = changes.try_recv() {
            secrets.extend(change.entry.filter(|_| change.key.kind == kind::SECRET));
        }
        // Other people's short values would only garble a failure. Their long ones are hidden in any case.
        secrets.retain(|secret| !self.case.cluster.is_foreign(&secret.object));
        secrets.iter().for_each(|secret| self.writer.created.secrets.note(&secret.object));
        drop(changes);

        self.case.cluster.catalog.rediscover().await?;
        let mut reply = self.take_in(&before, &self.inventory().await?).await?;
        reply.ran = Some(ran?);
        Ok(reply)
    }

    async fn inventory(&self) -> Result<Inventory, Failure> {
        let cluster = self.case.cluster;
        let mut kinds = cluster.catalog.preferred();
        kinds.retain(|kind| *kind != kind::EVENT);
        let list = |kind: Kind| async move {
            let answer = cluster.simulator.send(Request::get(kind.collection("")).metadata_of_items()).await?;
            // Its CRD may be gone, or its API server away.
            let list = answer.success_or(&[403, 404, 503])?.unwrap_or_default();
            let entry = |object: &Value| (object.uid().to_owned(), (kind.key_of(object), object.clone()));
            Ok::<_, Failure>(list["items"].items().iter().map(entry).collect::<Vec<_>>())
        };
        let lists: Vec<_> = stream::iter(kinds).map(list).buffer_unordered(PARALLEL_LISTS).try_collect().await?;
        let is_probe = |key: &Key| key.namespace == SYSTEM_NAMESPACE || key.name.starts_with(SENTINEL);
        Ok(lists
            .into_iter()
            .flatten()
            .filter(|(_, (key, object))| !is_probe(key) && !cluster.is_foreign(object))
            .collect())
    }

    async fn take_in(&mut self, before: &Inventory, after: &Inventory) -> Result<Reply, Failure> {
        let gone = before.iter().filter(|(uid, _)| !after.contains_key(*uid));
        let mut writes: Vec<_> = gone.map(|(_, (key, old))| (key, Some(old), None)).collect();
        for (uid, (key, new)) in after {
            let old = before.get(uid).map(|(_, old)| old);
            writes.extend(old.is_none_or(|old| old.revision() != new.revision()).then_some((key, old, Some(new))));
        }
        // What is in a new namespace is the case's, as the namespace is.
        writes.sort_by_key(|(key, _, new)| (key.kind != kind::NAMESPACE, new.map(Json::revision)));
        let gate = self.case.shut_for(writes.iter().any(|(key, ..)| key.kind == kind::NODE));
        let mut reply = Reply::default();
        for (key, old, new) in writes {
            let is_in_own_namespace = self.writer.created.own_namespaces.contains(&key.namespace);
            if is_in_own_namespace || !is_bookkeeping(&key.kind) {
                self.take_in_one(key, old, new, &mut reply).await?;
            }
        }
        self.case.reopen(gate).await?;
        Ok(reply)
    }

    async fn take_in_one(
        &mut self,
        key: &Key,
        old: Option<&Value>,
        new: Option<&Value>,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let (cluster, has_programs) = (self.case.cluster, self.case.installed.has_programs());
        let Some(latest) = new.or(old) else { return Ok(()) };
        let created = &mut self.writer.created;
        let is_own = created.uids.contains(latest.uid()) || created.own_namespaces.contains(&key.namespace);
        let has_owner = latest.owner_uids().next().is_some();
        let is_the_clusters =
            cluster.cache.read(|store| is_from_the_cluster(store, key, &Entry::new(latest.clone(), None)));
        let is_made = old.is_none() && !has_owner && !is_the_clusters;
        let has_no_controller = cluster.catalog.is_custom(&key.kind) && !has_programs;
        let is_edited = old.is_some_and(|old| has_no_controller || new.is_none_or(|new| is_edit(old, new)));
        // Nothing tells what another's object was like, or whether a program under test needs a new one to stay.
        created.has_spoilt_cluster |= !is_own && !has_owner && (is_edited || is_made && has_programs);
        created.namespaces.extend((is_made && key.kind.namespaced).then(|| key.namespace.clone()));

        if key.kind != kind::CRD {
            cluster.cache.watch(offspring(&key.kind).iter().copied().chain([&key.kind]).collect::<Vec<_>>()).await?;
        }
        let Some(live) = cluster.simulator.get(key).await?.filter(|live| live.uid() == latest.uid()) else {
            if key.kind != kind::CRD {
                cluster.cache.refresh(&key.kind, &key.namespace).await?;
            }
            self.writer.record(key, latest.clone(), Write::Deleted);
            return Ok(());
        };
        let has_advanced = is_made || old.is_some_and(|old| live.generation() > old.generation());
        let has_advanced = has_advanced && !has_owner && !live.is_terminating();
        let live = self.exempt(key, live).await?;
        self.writer.record(key, live, if is_made { Write::Created } else { Write::Updated });
        if has_advanced {
            self.writer.note_advance(key, reply);
        }
        Ok(())
    }

    /// A policy or webhook of the program's must let kubetrial's own requests through, as any other.
    async fn exempt(&self, key: &Key, live: Value) -> Result<Value, Failure> {
        let mut patch = json!({});
        if key.kind.group == kind::ADMISSION {
            keep_exemption(&mut patch, &live);
        }
        if patch == json!({}) {
            return Ok(live);
        }
        Ok(self.case.cluster.simulator.send_ok(Request::patch(key, &patch)).await?)
    }
}

/// Whether more than its status has changed, as far as its metadata shows. Kubernetes fills an aggregated role.
fn is_edit(old: &Value, new: &Value) -> bool {
    let differs = |field: &&str| old["metadata"][field] != new["metadata"][field];
    let by_hand = |object: &Value| -> Vec<Value> {
        let entries = object["metadata"]["managedFields"].items().iter();
        entries.filter(|entry| entry["manager"] != "clusterrole-aggregation-controller").cloned().collect()
    };
    let is_aggregated = by_hand(new).len() < new["metadata"]["managedFields"].items().len();
    ["generation", "labels", "annotations", "finalizers", "deletionTimestamp"].iter().any(differs)
        || new.generation() == 0 && (!is_aggregated || by_hand(old) != by_hand(new))
}
