//! The scheduler extender. The real scheduler hands it exactly the nodes that passed all of its
//! filters for a pod; it writes them down, and can keep the pod from being bound.
//! It is also asked before each preemption, and forbids one that only its own rejection has caused.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use kubetrial_kube::SYSTEM_NAMESPACE;
use kubetrial_model::simulation::HELD;
use kubetrial_model::{Json, Key, kind, lock};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::canary::BACKS_OFF;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gate {
    #[default]
    Open,
    /// Pods are written down but not bound, so that they take no room from each other.
    Gathering,
    /// The nodes are changing, so an attempt says nothing.
    Shut,
}

#[derive(Default)]
pub struct Extender {
    notes: Mutex<Notes>,
    asked: watch::Sender<()>,
}

#[derive(Default)]
struct Notes {
    gate: Gate,
    /// By pod UID: the nodes of all of its attempts.
    accepted: HashMap<String, Arc<BTreeSet<String>>>,
    /// The UIDs of pods that the scheduler tried on one nominated node, or only after it had made room there.
    preemptors: HashSet<String>,
    /// By pod UID.
    held: HashMap<String, Held>,
    /// The UID of the pod whose attempt is under way, if it was turned away. The scheduler tries one at a time.
    just_rejected: Option<String>,
    rejections: u64,
    passes: u64,
    /// Its name, and how often it was tried.
    last_canary: (String, usize),
    /// The namespaces and UIDs of cases that have ended.
    ended: HashSet<String>,
}

/// A pod that was turned away.
#[derive(Clone)]
pub(super) struct Held {
    pub uid: String,
    pub pod: Key,
    /// A node that it could have had.
    pub node: String,
    /// The pod's revision when the scheduler tried it.
    pub revision: u64,
}

impl Extender {
    pub fn router(self: &Arc<Self>) -> axum::Router {
        async fn filter(State(extender): State<Arc<Extender>>, body: axum::Json<Value>) -> axum::Json<Value> {
            let answer = extender.filter(&body["Pod"], body["NodeNames"].items());
            extender.asked.send_replace(());
            axum::Json(answer)
        }
        async fn preempt(State(extender): State<Arc<Extender>>, body: axum::Json<Value>) -> axum::Json<Value> {
            axum::Json(extender.preempt(&body["Pod"], &body["NodeNameToMetaVictims"]))
        }
        let routes = axum::Router::new().route("/filter", post(filter)).route("/preempt", post(preempt));
        routes.layer(DefaultBodyLimit::disable()).with_state(self.clone())
    }

    fn filter(&self, pod: &Value, nodes: &[Value]) -> Value {
        let mut notes = lock(&self.notes);
        if pod.namespace() == SYSTEM_NAMESPACE {
            let earlier = if notes.last_canary.0 == pod.name() { notes.last_canary.1 } else { 0 };
            notes.last_canary = (pod.name().to_owned(), earlier + 1);
            return if pod.name().starts_with(BACKS_OFF) { json!({"Error": HELD}) } else { notes.reject(pod, nodes) };
        }
        // A controller with a stale cache can make one more pod for a case that has been cleaned up.
        if notes.ended.contains(pod.namespace()) || pod.owner_uids().any(|owner| notes.ended.contains(owner)) {
            return notes.reject(pod, nodes);
        }
        let uid = pod.uid().to_owned();
        // A pod is also nominated while its volume is bound, but by then it has been tried on every node.
        if !pod["status"]["nominatedNodeName"].text().is_empty() && !notes.accepted.contains_key(&uid) {
            notes.preemptors.insert(uid.clone());
        }
        if notes.gate != Gate::Shut {
            let accepted = Arc::make_mut(notes.accepted.entry(uid.clone()).or_default());
            accepted.extend(nodes.iter().map(|node| node.text().to_owned()));
        }
        if notes.gate == Gate::Open {
            notes.held.remove(&uid);
            (notes.just_rejected, notes.passes) = (None, notes.passes + 1);
            return json!({"NodeNames": nodes});
        }
        let node = nodes.first().map_or("", Json::text).to_owned();
        notes.held.insert(uid.clone(), Held { uid, pod: kind::POD.key_of(pod), node, revision: pod.revision() });
        notes.reject(pod, nodes)
    }

    fn preempt(&self, pod: &Value, victims: &Value) -> Value {
        let mut notes = lock(&self.notes);
        if notes.just_rejected.take().is_some_and(|uid| uid == pod.uid()) {
            return json!({"NodeNameToMetaVictims": {}});
        }
        notes.preemptors.insert(pod.uid().to_owned());
        json!({"NodeNameToMetaVictims": victims})
    }

    pub fn gate(&self) -> Gate {
        lock(&self.notes).gate
    }

    pub fn set_gate(&self, gate: Gate) {
        lock(&self.notes).gate = gate;
    }

    /// The nodes that the scheduler's filters accepted for a pod, over all of its attempts.
    pub fn accepted(&self, pod_uid: &str) -> Option<Arc<BTreeSet<String>>> {
        lock(&self.notes).accepted.get(pod_uid).cloned()
    }

    pub fn has_preempted(&self, pod_uid: &str) -> bool {
        lock(&self.notes).preemptors.contains(pod_uid)
    }

    /// How often a pod was let through.
    pub(super) fn passes(&self) -> u64 {
        lock(&self.notes).passes
    }

    pub(super) fn asked(&self) -> watch::Receiver<()> {
        self.asked.subscribe()
    }

    pub(super) fn canary_attempts(&self, name: &str) -> usize {
        let (last, attempts) = &lock(&self.notes).last_canary;
        if last == name { *attempts } else { 0 }
    }

    pub(super) fn held(&self) -> Vec<Held> {
        lock(&self.notes).held.values().cloned().collect()
    }

    pub(super) fn forget_held(&self, pod_uid: &str) {
        lock(&self.notes).held.remove(pod_uid);
    }

    /// Forgets the attempts of every pod but these.
    pub(super) fn remember_only(&self, pod_uids: &HashSet<&str>) {
        let mut notes = lock(&self.notes);
        notes.accepted.retain(|uid, _| pod_uids.contains(uid.as_str()));
        notes.preemptors.retain(|uid| pod_uids.contains(uid.as_str()));
    }

    /// From now on no pod is bound that is in one of these namespaces, or is owned by one of these UIDs.
    pub fn end(&self, namespaces_and_uids: impl IntoIterator<Item = String>) {
        lock(&self.notes).ended.extend(namespaces_and_uids);
    }
}

impl Notes {
    fn reject(&mut self, pod: &Value, nodes: &[Value]) -> Value {
        (self.just_rejected, self.rejections) = (Some(pod.uid().to_owned()), self.rejections + 1);
        // A new message is a new revision of the pod, so that a later, real failure gets an event of its own.
        let reason = Value::from(format!("{HELD} ({})", self.rejections));
        let reasons: serde_json::Map<_, _> =
            nodes.iter().map(|node| (node.text().to_owned(), reason.clone())).collect();
        json!({"NodeNames": [], "FailedAndUnresolvableNodes": reasons})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod() -> Value {
        json!({"metadata": {"uid": "p", "namespace": "n", "ownerReferences": [{"uid": "job"}]}})
    }

    #[test]
    fn attempts_add_up_except_while_the_nodes_change() {
        let extender = Extender::default();
        for (gate, node, passed) in [(Gate::Shut, "a", 0), (Gate::Gathering, "b", 0), (Gate::Open, "c", 1)] {
            extender.set_gate(gate);
            assert_eq!(extender.filter(&pod(), &[node.into()])["NodeNames"].items().len(), passed);
        }
        assert_eq!(*extender.accepted("p").unwrap(), ["b".to_owned(), "c".to_owned()].into());
    }

    #[test]
    fn only_a_pod_that_the_scheduler_itself_rejected_may_preempt() {
        let (extender, victims) = (Extender::default(), json!({"full": {"Pods": [{"UID": "victim"}]}}));
        extender.set_gate(Gate::Gathering);
        extender.filter(&pod(), &["free".into()]);
        assert_eq!(extender.preempt(&pod(), &victims)["NodeNameToMetaVictims"], json!({}));
        assert!(!extender.has_preempted("p"));
        assert_eq!(extender.preempt(&pod(), &victims)["NodeNameToMetaVictims"], victims);
        assert!(extender.has_preempted("p"));
    }

    #[test]
    fn a_straggler_of_an_ended_case_takes_no_room() {
        let extender = Extender::default();
        extender.end(["job".to_owned()]);
        assert_eq!(extender.filter(&pod(), &["a".into()])["NodeNames"], json!([]));
    }
}
