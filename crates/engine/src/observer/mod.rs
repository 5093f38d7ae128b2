//! The observer: gathers what a case may see of the cluster, and leaves out what belongs to other cases.

mod access;
mod before;
mod hold;
mod identity;
mod question;
mod removal;
pub mod wait;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use futures::future::try_join_all;
use kubetrial_cluster::simulate::{NEEDED_KINDS, due_status, volume_outlook, waits_for};
use kubetrial_judge::{Attempts, Observation, PendingRemoval, Reach, Seen};
use kubetrial_kube::{Collection, Store};
use kubetrial_model::simulation::is_simulation_event;
use kubetrial_model::{AccessCheck, Action, Entry, Failure, Json, Key, Kind, ObjectRef, PlacementCheck, kind, lock};

pub use self::access::Reviews;
use crate::case::Case;
use crate::cluster::existing;
use crate::created::CreatedObjects;
use crate::programs::Programs;
use crate::stand_in::is_parked;

pub struct Observer<'o, 'a> {
    pub case: Case<'a>,
    /// It grows by what the case's objects are seen to own.
    pub created: &'o mut CreatedObjects,
    pub programs: &'o mut Programs<'a>,
}

/// What a wait is about, beyond the scenario's own objects.
#[derive(Default)]
pub struct Scope {
    /// These are watched, and read afresh before anything is concluded.
    pub kinds: BTreeSet<Kind>,
    /// Those among `kinds` of which a check needs an object to exist.
    pub asserted_kinds: BTreeSet<Kind>,
    /// The objects of `asserted_kinds` that a controller is about to delete, by UID.
    pub pending_removals: Mutex<Arc<HashMap<String, PendingRemoval>>>,
    /// Other namespaces that partial objects name.
    pub namespaces: BTreeSet<String>,
    /// The cluster-wide objects that partial objects name, whoever made them.
    pub cluster_wide: Vec<Key>,
    /// Objects that may be the install's.
    pub references: Vec<ObjectRef>,
    /// The checks whose CronJobs are run.
    pub checks: Vec<PlacementCheck>,
    /// Each with the `spec` of its access review.
    pub reviews: Vec<(AccessCheck, serde_json::Value)>,
    pub has_every_workload: bool,
    /// It is also about what the controllers do.
    pub has_conduct: bool,
    /// It need not wait for real containers to start.
    pub is_blind_to_start: bool,
}

impl Observer<'_, '_> {
    /// The kinds that decide whether the case's workloads have settled.
    pub fn workload_scope(&self) -> Scope {
        let mut kinds = self.created.kinds();
        kinds.retain(|kind| kind.is_workload() || *kind == kind::CLAIM);
        if self.case.installed.has_programs() || self.case.installed.has_workloads {
            kinds.extend(kind::WORKLOADS.into_iter().chain([&kind::NODE, &kind::CLAIM]).cloned());
        }
        kinds.insert(kind::POD.clone());
        Scope { kinds, ..Scope::default() }
    }

    pub async fn add_reference(&self, scope: &mut Scope, reference: &ObjectRef) -> Result<(), Failure> {
        let kinds = self.kinds_named(&reference.kind).await?;
        scope.kinds.extend(kinds);
        scope.references.push(reference.clone());
        Ok(())
    }

    /// Where the scope's objects may be.
    pub fn collections(&self, scope: &Scope) -> Vec<Collection> {
        let mut collections = Vec::new();
        for kind in &scope.kinds {
            // A program's objects may be anywhere. Otherwise, listing every namespace would only cost time.
            let is_anywhere = !kind.namespaced || kind.name == kind::EVENT.name;
            if is_anywhere || self.case.installed.has_programs() || self.case.installed.has_workloads {
                collections.push((kind.clone(), String::new()));
            } else {
                let namespaces = self.created.namespaces.union(&scope.namespaces);
                collections.extend(namespaces.map(|namespace| (kind.clone(), namespace.clone())));
            }
        }
        collections
    }

    pub async fn refresh(&self, scope: &Scope) -> Result<(), Failure> {
        let cache = &self.case.cluster.cache;
        try_join_all(self.collections(scope).iter().map(|(kind, namespace)| cache.refresh(kind, namespace))).await?;
        let made: BTreeSet<Kind> = if scope.has_conduct { self.programs.leftover_kinds().collect() } else { [].into() };
        try_join_all(made.iter().map(|kind| cache.refresh(kind, ""))).await?;
        // A pod stays Pending only if what it waits for is still missing.
        let mut pending = if scope.kinds.contains(&kind::POD) { cache.all(&kind::POD) } else { Vec::new() };
        pending.retain(|pod| pod["status"]["phase"] == "Pending" && !pod["status"]["containerStatuses"].is_null());
        let namespaces: BTreeSet<&str> = pending.iter().map(|pod| pod.namespace()).collect();
        try_join_all(namespaces.iter().flat_map(|place| NEEDED_KINDS.map(|kind| cache.refresh(kind, place)))).await?;
        Ok(())
    }

    pub fn observe(&mut self, scope: &Scope) -> Observation {
        let cache = self.case.cluster.cache.clone();
        cache.read(|store| self.observe_in(store, scope))
    }

    pub fn observe_in(&mut self, store: &Store, scope: &Scope) -> Observation {
        let own = self.created.own_objects(store);
        let created = &*self.created;
        let mut objects = Objects::default();
        for (key, entry) in own {
            objects.add(key, &entry, Reach::Own);
        }
        for (key, object) in &created.unstored {
            objects.add(key.clone(), &Entry::new(object.clone(), None), Reach::Own);
        }
        for (changed, _) in &created.originals {
            for kind in scope.kinds.iter().filter(|kind| kind.is_version_of(&changed.kind)) {
                objects.add_family(store, kind.key(&changed.namespace, &changed.name), Reach::Nearby);
            }
        }
        let past = lock(&self.case.cluster.past);
        // An earlier case's event, one that asking for `fits` caused, what a slow controller made for a past owner,
        // or the Pod of a program.
        let is_left_over = |kind: &Kind, entry: &Entry| {
            kind.name == kind::EVENT.name && entry.appeared <= created.began && entry.object.revision() <= created.began
                || kind.name == kind::EVENT.name && is_simulation_event(&entry.object)
                || entry.owners().any(|owner| past.removed_uids.contains(owner))
                || is_program_pod(kind, entry)
        };
        for kind in &scope.kinds {
            let mut add_all = |entries: Vec<&Entry>, reach| {
                for entry in entries.into_iter().filter(|entry| !is_left_over(kind, entry)) {
                    objects.add(kind.key_of(&entry.object), entry, reach);
                }
            };
            if kind.name == kind::EVENT.name {
                // One about a cluster-scoped object is kept in `default`. Its two API groups name the subject differently.
                let is_about_ours = |event: &&Entry| {
                    ["involvedObject", "regarding"]
                        .iter()
                        .any(|about| created.uids.contains(event.object[*about]["uid"].text()))
                };
                add_all(store.all(kind).filter(is_about_ours).collect(), Reach::Nearby);
            }
            if kind.namespaced {
                created.namespaces.iter().for_each(|namespace| add_all(store.within(kind, namespace), Reach::Nearby));
                scope.namespaces.iter().for_each(|namespace| add_all(store.within(kind, namespace), Reach::Elsewhere));
            } else if *kind == kind::NAMESPACE {
                add_all(
                    created.namespaces.iter().filter_map(|name| store.get(&kind.key("", name))).collect(),
                    Reach::Nearby,
                );
            } else if *kind == kind::NODE {
                add_all(store.all(kind).collect(), Reach::Nearby);
            } else if self.case.isolation.is_alone && self.case.installed.has_programs() {
                // A namespaced object cannot own these, so what appears while the case runs alone counts as its own.
                let is_new = |it: &&Entry| it.appeared > created.began && !self.case.cluster.is_foreign(&it.object);
                add_all(store.all(kind).filter(is_new).collect(), Reach::Nearby);
            }
            let is_named = |entry: &Entry| {
                scope.references.iter().any(|named| named.kind == kind.name && named.name == entry.object.name())
            };
            let may_be_named = scope.references.iter().any(|named| named.kind == kind.name);
            if may_be_named || scope.has_every_workload {
                for entry in store
                    .all(kind)
                    .filter(|entry| scope.has_every_workload && !is_parked(&entry.object) || is_named(entry))
                {
                    let is_installed = self.case.installed.uids.contains(entry.object.uid());
                    // A namesake in somebody else's namespace is not what is meant.
                    let is_foreign = kind.namespaced && self.case.cluster.is_foreign(&entry.object);
                    if is_installed || self.case.isolation.is_alone && !is_foreign && !is_left_over(kind, entry) {
                        objects.add_family(store, kind.key_of(&entry.object), Reach::Elsewhere);
                    }
                }
            }
        }
        for key in &scope.cluster_wide {
            if let Some(entry) = store.get(key).filter(|entry| !is_left_over(&key.kind, entry)) {
                objects.add(key.clone(), entry, Reach::Elsewhere);
            }
        }
        let mut objects = objects.list;
        objects.retain(|object| !created.hidden_uids.contains(object.uid()));

        let extender = &self.case.cluster.extender;
        let attempts = objects.iter().filter(|seen| seen.key.kind == kind::POD).map(|pod| {
            if self.case.cluster.is_existing() {
                return (pod.uid().to_owned(), existing::pods::attempts(pod.json(), !scope.is_blind_to_start));
            }
            let attempts = Attempts {
                accepted: extender.accepted(pod.uid()),
                has_preempted: extender.has_preempted(pod.uid()),
                volumes: volume_outlook(store, pod.json()),
                is_status_due: due_status(pod.json(), store).is_some(),
                waits_for: waits_for(pod.json(), store),
            };
            (pod.uid().to_owned(), attempts)
        });
        // An event about a cluster-scoped object may be in any namespace.
        let is_cluster_wide = objects.iter().any(|seen| !seen.key.kind.namespaced) || self.case.isolation.is_alone;
        let places: BTreeSet<&str> =
            objects.iter().map(Json::namespace).chain(created.namespaces.iter().map(String::as_str)).collect();
        let places = if is_cluster_wide { BTreeSet::from([""]) } else { places };
        let events = places.iter().flat_map(|namespace| store.within(&kind::EVENT, namespace));
        let takes_room = |pod: &&Entry| !pod.object.node_name().is_empty() && !pod.object.has_finished();
        let namespaces = created.namespaces.iter().filter_map(|name| store.get(&kind::NAMESPACE.key("", name)));
        let delete_targets = self.case.plan.scenario.steps.iter().filter_map(|step| match &step.action {
            Action::Delete(target) => Some(target.clone()),
            _ => None,
        });
        Observation {
            pending_removals: lock(&scope.pending_removals).clone(),
            delete_targets: delete_targets.collect(),
            attempts: attempts.collect(),
            acted: self.created.acted,
            before: self.created.before.clone(),
            reviews: self.created.reviews.answers.clone(),
            events: events.map(|event| event.object.clone()).filter(|event| !is_simulation_event(event)).collect(),
            nodes: store.all(&kind::NODE).cloned().collect(),
            bound_pods: store.all(&kind::POD).filter(takes_room).map(|pod| pod.object.clone()).collect(),
            namespaces: namespaces.map(|namespace| namespace.object.clone()).collect(),
            cron_runs: self.created.cron_runs.clone(),
            made: created.made.clone(),
            conduct: None,
            objects,
        }
    }
}

/// Whether it is the Pod or ReplicaSet of a program with `runs`, which no case may take for its own.
fn is_program_pod(kind: &Kind, entry: &Entry) -> bool {
    (*kind == kind::POD || *kind == kind::REPLICA_SET) && is_parked(&entry.object)
}

/// Each key once, with the first reach that it was added with.
#[derive(Default)]
struct Objects {
    list: Vec<Seen>,
    keys: HashSet<Key>,
}

impl Objects {
    fn add(&mut self, key: Key, entry: &Entry, reach: Reach) {
        if !self.keys.contains(&key) {
            self.keys.insert(key.clone());
            self.list.push(Seen { key, entry: entry.clone(), reach });
        }
    }

    /// Adds an object and all that it owns.
    fn add_family(&mut self, store: &Store, key: Key, reach: Reach) {
        let (mut due, mut done) = (vec![key], HashSet::new());
        while let Some(key) = due.pop() {
            if let Some(entry) =
                store.get(&key).filter(|entry| done.insert(key.clone()) && !is_program_pod(&key.kind, entry))
            {
                due.extend(store.owned_by(entry.object.uid()).map(|(key, _)| key.clone()));
                self.add(key, entry, reach);
            }
        }
    }
}
