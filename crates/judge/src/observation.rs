//! The cluster at one moment, as far as a case may see it. It is plain data, so that judging needs no cluster.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use kubetrial_model::simulation::VolumeOutlook;
use kubetrial_model::{Entry, Failure, Json, Key, Kind, Note, ObjectRef, Problem, kind};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The scenario made it, or owns it.
    Own,
    /// It is in one of the scenario's namespaces, or is one of its nodes.
    Nearby,
    /// It is seen only because the expectation names it, or its namespace.
    Elsewhere,
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub key: Key,
    pub entry: Entry,
    pub reach: Reach,
}

impl Json for Seen {
    fn json(&self) -> &Value {
        &self.entry.object
    }
}

impl Seen {
    pub fn reference(&self) -> ObjectRef {
        ObjectRef { kind: self.key.kind.name.to_string(), name: self.key.name.clone() }
    }

    pub fn is_named(&self, reference: &ObjectRef) -> bool {
        self.key.name == reference.name && self.key.kind.name == reference.kind
    }
}

/// What is known of the scheduler's and the kubelet's attempts at a pod.
#[derive(Clone, Debug, Default)]
pub struct Attempts {
    /// `None` if no node ever passed the scheduler's filters.
    pub accepted: Option<Arc<BTreeSet<String>>>,
    pub has_preempted: bool,
    /// `None` unless the last one failed for want of a volume.
    pub volumes: Option<VolumeOutlook>,
    /// Its kubelet has yet to write its status.
    pub is_status_due: bool,
    /// Why its kubelet cannot start it, or call it ready.
    pub waits_for: Option<String>,
}

/// The one run that a selected CronJob is given.
#[derive(Clone, Debug)]
pub struct CronRun {
    pub generation: i64,
    /// The Job's key and UID, or why it was refused.
    pub job: Result<(Key, String), String>,
}

/// Why a controller is about to delete an object that is not terminating yet.
#[derive(Clone, Debug)]
pub struct PendingRemoval {
    cause: String,
    /// It no longer applies once the object has been orphaned or adopted.
    owner_uids: Vec<String>,
}

impl PendingRemoval {
    /// `cause` is a clause, as in "its owner StatefulSet/db is deleted".
    pub fn new(object: &Value, cause: String) -> Self {
        Self { cause, owner_uids: object.owner_uids().map(str::to_owned).collect() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// An object may be here in several versions of its kind.
    pub objects: Vec<Seen>,
    /// The objects as they were before the step, if it has a check that needs them.
    pub before: Arc<[Seen]>,
    /// One for each `can` and `cannot` of the step.
    pub reviews: Vec<crate::Review>,
    pub nodes: Vec<Entry>,
    /// Every pod in the cluster that takes up room on a node.
    pub bound_pods: Vec<Arc<Value>>,
    pub namespaces: Vec<Arc<Value>>,
    pub events: Vec<Arc<Value>>,
    /// The revision just after the action of a `then` step.
    pub acted: u64,
    /// By pod UID.
    pub attempts: HashMap<String, Attempts>,
    /// By the CronJob's UID.
    pub cron_runs: HashMap<String, CronRun>,
    /// The key and UID of each object that the scenario made, even if it is gone.
    pub made: Vec<(Key, String)>,
    /// By UID, as of the latest consistent read.
    pub pending_removals: Arc<HashMap<String, PendingRemoval>>,
    /// The objects that the scenario's `delete` steps name.
    pub delete_targets: Vec<ObjectRef>,
    /// `None` if the suite has no controller, or the wait is not about what they do.
    pub conduct: Option<crate::conduct::Conduct>,
}

impl Observation {
    pub fn of_kind<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = &'a Seen> {
        self.objects.iter().filter(move |seen| seen.key.kind == *kind)
    }

    pub fn get(&self, key: &Key) -> Option<&Seen> {
        self.objects.iter().find(|seen| seen.key == *key)
    }

    /// Why `object` will not last: it is terminating, or a controller is about to delete it.
    pub(crate) fn get_removal_cause(&self, object: &Seen) -> Option<String> {
        if object.is_terminating() {
            let finalizers = object.json()["metadata"]["finalizers"].items().iter().map(Json::text).join(", ");
            return Some(match finalizers.as_str() {
                "" => "it is terminating".to_owned(),
                _ => format!("it is terminating, and only the finalizer {finalizers} holds it"),
            });
        }
        let removal = self.pending_removals.get(object.uid())?;
        object.owner_uids().eq(&removal.owner_uids).then(|| removal.cause.clone())
    }

    /// Fails if `object` will not last, unless it is terminating and the check `allows_terminating`.
    pub(crate) fn require_lasting(&self, object: &Seen, allows_terminating: bool) -> Result<(), Failure> {
        match self.get_removal_cause(object).filter(|_| !(allows_terminating && object.is_terminating())) {
            Some(cause) => Err(Failure::expectation(Problem::BeingDeleted { of: object.key.to_string(), cause })),
            None => Ok(()),
        }
    }

    pub fn pod_revisions(&self) -> Vec<u64> {
        self.of_kind(&kind::POD).map(Json::revision).collect()
    }

    /// The pods that their kubelet cannot start or call ready. They are the likely cause of any failure.
    pub fn waiting_pods(&self) -> Option<Note> {
        let waiting = |pod: &Seen| Some(format!("{}: {}", pod.key, self.attempts.get(pod.uid())?.waits_for.as_ref()?));
        let items: Vec<String> = self.of_kind(&kind::POD).filter_map(waiting).collect();
        (!items.is_empty()).then(|| Note::List { heading: "pods that are not ready".into(), items })
    }

    pub fn node(&self, name: &str) -> Option<&Entry> {
        self.nodes.binary_search_by(|node| node.object.name().cmp(name)).ok().map(|index| &self.nodes[index])
    }

    /// The nearest object of this kind and name.
    pub fn find(&self, reference: &ObjectRef) -> Result<&Seen, Failure> {
        let named = || self.objects.iter().filter(|seen| seen.is_named(reference));
        let Some(nearest) = named().min_by_key(|seen| seen.reach) else {
            let others = self.objects.iter().filter(|seen| seen.reach == Reach::Own);
            let names: BTreeSet<String> = others.map(|seen| seen.key.to_string()).collect();
            let failure = Failure::expectation(Problem::NotFound { of: reference.to_string() });
            return Err(failure.list("the scenario's objects", names));
        };
        match named().find(|other| other.reach == nearest.reach && other.uid() != nearest.uid()) {
            None => Ok(nearest),
            Some(other) => {
                let place = |seen: &Seen| format!("{} in namespace {:?}", seen.api_version(), seen.namespace());
                let summary = format!("{reference} is ambiguous: {}, or {}", place(nearest), place(other));
                Err(Failure::scenario(summary).detail("Give them different names."))
            }
        }
    }

    /// The UIDs of `owner` and of all that it owns, through any chain.
    pub fn family<'a>(&'a self, owner: &'a Seen) -> HashSet<&'a str> {
        let mut family = HashSet::from([owner.uid()]);
        loop {
            let known = family.len();
            for seen in &self.objects {
                if seen.owner_uids().any(|uid| family.contains(uid)) {
                    family.insert(seen.uid());
                }
            }
            if family.len() == known {
                return family;
            }
        }
    }
}
