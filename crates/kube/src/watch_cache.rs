//! Keeps a [`Store`] up to date by watches.
//!
//! A watch lags, and each kind's lags differently. So the cache says when to look, and
//! [`WatchCache::refresh`] makes sure of what is there before anything is concluded.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::sync::{Arc, Mutex, Weak};

use futures::future::try_join_all;
use kubetrial_model::{Entry, Json, Key, Kind, lock};
use serde_json::Value;
use tokio::sync::{OnceCell, mpsc, watch};
use tokio::task::AbortHandle;

use crate::{Api, Change, Error, PATIENCE, Probe, Result, Store};

pub struct WatchCache {
    api: Api,
    state: Mutex<State>,
    watches: Mutex<BTreeMap<Kind, Arc<OnceCell<Watch>>>>,
    changed: watch::Sender<()>,
}

struct Watch(AbortHandle);

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[derive(Default)]
struct State {
    store: Store,
    /// By kind and namespace (empty for all): the revision up to which the store is complete.
    complete: BTreeMap<Kind, HashMap<String, u64>>,
    subscribers: Vec<mpsc::UnboundedSender<Change>>,
}

impl State {
    fn complete_to(&self, kind: &Kind, namespace: &str) -> u64 {
        let of = |namespace| self.complete.get(kind).and_then(|by| by.get(namespace)).copied().unwrap_or_default();
        of("").max(of(namespace))
    }

    fn mark_complete(&mut self, kind: &Kind, namespace: &str, revision: u64) {
        let marks = self.complete.entry(kind.clone()).or_default();
        let mark = marks.entry(namespace.to_owned()).or_default();
        *mark = revision.max(*mark);
        if namespace.is_empty() {
            marks.retain(|namespace, mark| namespace.is_empty() || *mark > revision);
        }
    }

    fn publish(&mut self, change: Change) {
        self.store.apply(&change);
        self.subscribers.retain(|subscriber| subscriber.send(change.clone()).is_ok());
    }

    /// Takes in an object's state, unless something later is known of it.
    fn learn(&mut self, kind: &Kind, object: Value, deleted: bool) {
        let key = kind.key_of(&object);
        let earlier = self.store.get(&key);
        let known = earlier.map_or(0, |earlier| earlier.object.revision());
        let revision = object.revision();
        if revision > self.complete_to(kind, &key.namespace) && (revision > known || deleted && revision == known) {
            let entry = (!deleted).then(|| Entry::new(object, earlier));
            self.publish(Change { key, entry });
        }
    }

    fn learn_list(&mut self, kind: &Kind, namespace: &str, objects: Vec<Value>, revision: u64) {
        let listed: HashSet<&str> = objects.iter().map(Json::uid).collect();
        let known = self.store.within(kind, namespace).into_iter().map(|entry| &*entry.object);
        let gone = known.filter(|object| object.revision() <= revision && !listed.contains(object.uid()));
        for key in gone.map(|object| kind.key_of(object)).collect::<Vec<_>>() {
            self.publish(Change { key, entry: None });
        }
        for object in objects {
            self.learn(kind, object, false);
        }
        self.mark_complete(kind, namespace, revision);
    }
}

impl WatchCache {
    pub fn new(api: Api) -> Arc<Self> {
        Arc::new(Self { api, state: Mutex::default(), watches: Mutex::default(), changed: watch::Sender::new(()) })
    }

    /// Returns once the store holds these kinds.
    pub async fn watch<'a>(self: &Arc<Self>, kinds: impl IntoIterator<Item = &'a Kind>) -> Result<()> {
        let mut starts = Vec::new();
        for kind in kinds {
            let cell = lock(&self.watches).entry(kind.clone()).or_default().clone();
            if !cell.initialized() {
                starts.push(self.start_watch(kind.clone(), cell));
            }
        }
        try_join_all(starts).await.map(drop)
    }

    async fn start_watch(self: &Arc<Self>, kind: Kind, cell: Arc<OnceCell<Watch>>) -> Result<()> {
        let start = || async {
            let revision = self.refresh(&kind, "").await?;
            let task = tokio::spawn(follow(Arc::downgrade(self), self.api.clone(), kind.clone(), revision));
            Ok(Watch(task.abort_handle()))
        };
        cell.get_or_try_init(start).await.map(drop)
    }

    /// For a kind that is no longer served, or is served anew. Returns whether it was watched.
    pub fn unwatch(&self, kind: &Kind) -> bool {
        let was_watched = lock(&self.watches).remove(kind).is_some();
        self.forget(kind, "");
        lock(&self.state).complete.remove(kind);
        was_watched
    }

    /// Drops objects from memory that nothing will ask for again.
    pub fn forget(&self, kind: &Kind, namespace: &str) {
        self.update(|state| {
            let entries = state.store.within(kind, namespace);
            for key in entries.iter().map(|entry| kind.key_of(&entry.object)).collect::<Vec<_>>() {
                state.publish(Change { key, entry: None });
            }
        });
    }

    /// Afterwards the store holds every write to this kind, in `namespace` or in all, that was made before the call.
    pub async fn refresh(&self, kind: &Kind, namespace: &str) -> Result<u64> {
        let namespace = if kind.namespaced { namespace } else { "" };
        let known = self.read(|store| store.within(kind, namespace).iter().map(|it| it.object.revision()).max());
        let (objects, revision) = self.api.list(kind, namespace).await?;
        // On kine an empty list's revision can be behind what was known before it.
        let revision = revision.max(known.unwrap_or_default());
        self.update(|state| state.learn_list(kind, namespace, objects, revision));
        Ok(revision)
    }

    /// Takes in the answer to a write, ahead of the watch.
    pub fn wrote(&self, kind: &Kind, object: Value) {
        if lock(&self.watches).contains_key(kind) {
            self.update(|state| state.learn(kind, object, false));
        }
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.wake();
    }

    /// Makes every waiter look again.
    pub fn wake(&self) {
        self.changed.send_replace(());
    }

    pub fn read<T>(&self, read: impl FnOnce(&Store) -> T) -> T {
        read(&lock(&self.state).store)
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Value>> {
        self.read(|store| store.get(key).map(|entry| entry.object.clone()))
    }

    pub fn all(&self, kind: &Kind) -> Vec<Arc<Value>> {
        self.read(|store| store.all(kind).map(|entry| entry.object.clone()).collect())
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// The store as it is now, and then each change to it.
    pub fn subscribe(&self) -> (Store, mpsc::UnboundedReceiver<Change>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut state = lock(&self.state);
        state.subscribers.push(sender);
        (state.store.clone(), receiver)
    }

    /// Waits until `found` gives something.
    pub async fn until<T>(&self, what: impl Display, mut found: impl FnMut(&Store) -> Option<T>) -> Result<T> {
        let mut changes = self.changes();
        let wait = async {
            loop {
                if let Some(found) = self.read(&mut found) {
                    return found;
                }
                let _ = changes.changed().await;
            }
        };
        let result = tokio::time::timeout(PATIENCE, wait).await;
        result.map_err(|_| Error::TimedOut { what: what.to_string(), seconds: PATIENCE.as_secs() })
    }
}

/// Runs until it is aborted.
async fn follow(cache: Weak<WatchCache>, api: Api, kind: Kind, mut revision: u64) {
    let mut pace = Probe::start();
    loop {
        let take = |object: Value, is_deleted| {
            pace = Probe::start();
            let Some(cache) = cache.upgrade() else { return };
            cache.update(|state| {
                let revision = object.revision();
                state.learn(&kind, object, is_deleted);
                state.mark_complete(&kind, "", revision);
            });
        };
        // It ends with an error whenever its CRD changes, or it falls too far behind. A list then catches up.
        if let Err(error) = api.watch(&kind, "", &mut revision, take).await {
            tracing::info!(%error, "a watch has ended");
        }
        if pace.again("a watch").await.is_err() {
            pace = Probe::start();
        }
        let Some(cache) = cache.upgrade() else { return };
        revision = cache
            .refresh(&kind, "")
            .await
            .inspect_err(|error| tracing::info!(%error, "a list has failed"))
            .unwrap_or(revision);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use kubetrial_model::kind::POD;

    fn pod(name: &str, revision: u64) -> Value {
        json!({"metadata": {"name": name, "namespace": "n", "uid": name, "resourceVersion": revision.to_string()}})
    }

    fn names(state: &State) -> Vec<&str> {
        state.store.all(&POD).map(|entry| entry.object.name()).collect()
    }

    #[test]
    fn a_late_event_does_not_bring_back_what_a_list_showed_gone() {
        let mut state = State::default();
        state.learn(&POD, pod("old", 3), false);
        state.learn_list(&POD, "n", vec![], 10);
        state.learn(&POD, pod("old", 4), false);
        assert!(names(&state).is_empty());
    }

    #[test]
    fn a_late_list_neither_removes_nor_brings_back_what_the_watch_knows_better() {
        let mut state = State::default();
        state.learn(&POD, pod("gone", 11), true);
        state.learn(&POD, pod("new", 12), false);
        state.mark_complete(&POD, "", 12);
        state.learn_list(&POD, "n", vec![pod("gone", 5)], 10);
        assert_eq!(names(&state), ["new"]);
    }
}
