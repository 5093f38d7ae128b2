//! Every single change to some kinds, from one moment on.
//!
//! The [`WatchCache`] jumps ahead at each consistent read, and so can skip a state that lasted only briefly. A history
//! has watches of its own for these kinds, and never skips: if a watch cannot go on where it stopped, it fails.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::future::try_join_all;
use kubetrial_model::{Entry, Json, Kind, kind};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::{Api, Change, Error, PATIENCE, Probe, Result, SYSTEM_NAMESPACE, Store, WatchCache};

/// A kind, and a namespace or nothing for all.
pub type Collection = (Kind, String);

pub struct History {
    api: Api,
    /// The state after the last change that was handed out.
    pub store: Store,
    collections: Vec<Collection>,
    kinds: BTreeSet<Kind>,
    events: mpsc::UnboundedReceiver<Result<WatchEvent>>,
    /// The other kinds follow the cache.
    others: mpsc::UnboundedReceiver<Change>,
    _watches: JoinSet<()>,
}

struct WatchEvent {
    kind: Kind,
    object: Value,
    is_deleted: bool,
}

/// What each collection held at one moment, and at which revision.
pub struct Checkpoint(Vec<(Vec<Value>, u64)>);

impl History {
    pub async fn begin(api: &Api, cache: &WatchCache, mut collections: Vec<Collection>) -> Result<Self> {
        collections.push((kind::POD_TEMPLATE.clone(), SYSTEM_NAMESPACE.to_owned()));
        let (mut store, others) = cache.subscribe();
        let lists = try_join_all(collections.iter().map(|(kind, namespace)| api.list(kind, namespace))).await?;
        let ((sender, events), mut watches) = (mpsc::unbounded_channel(), JoinSet::new());
        for ((kind, namespace), (listed, mut revision)) in collections.iter().cloned().zip(lists) {
            store.replace(&kind, &namespace, listed);
            let (api, sender) = (api.clone(), sender.clone());
            watches.spawn(async move {
                let error = loop {
                    let take =
                        |object, is_deleted| _ = sender.send(Ok(WatchEvent { kind: kind.clone(), object, is_deleted }));
                    let ended = api.watch(&kind, &namespace, &mut revision, take).await;
                    if let Err(error) = ended.and(Probe::start().again("a watch").await) {
                        break error;
                    }
                };
                _ = sender.send(Err(error));
            });
        }
        let kinds = collections.iter().map(|(kind, _)| kind.clone()).collect();
        Ok(Self { api: api.clone(), store, collections, kinds, events, others, _watches: watches })
    }

    /// The next change, and the object as it was before. Safe to cancel.
    pub async fn next(&mut self) -> Result<(Change, Option<Arc<Value>>)> {
        loop {
            let change = tokio::select! {
                Some(event) = self.events.recv() => self.change_by(event?),
                Some(change) = self.others.recv() => Some(change).filter(|change| !self.kinds.contains(&change.key.kind)),
                else => std::future::pending().await,
            };
            if let Some(change) = change {
                let before = self.store.get(&change.key).map(|entry| entry.object.clone());
                self.store.apply(&change);
                return Ok((change, before));
            }
        }
    }

    /// `None` for what is known already.
    fn change_by(&self, WatchEvent { kind, object, is_deleted }: WatchEvent) -> Option<Change> {
        let key = kind.key_of(&object);
        let earlier = self.store.get(&key);
        let known = earlier.map_or(0, |earlier| earlier.object.revision());
        let is_new = object.revision() > known || is_deleted && object.revision() == known;
        is_new.then(|| Change { entry: (!is_deleted).then(|| Entry::new(object, earlier)), key })
    }

    /// Reads the present. An object that came and went is in no list, so a sentinel also has to come through.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let annotations = json!({"kubetrial.test/checkpoint": fastrand::u64(..).to_string()});
        let sentinel = json!({
            "metadata": {"name": "kubetrial-history", "namespace": SYSTEM_NAMESPACE, "annotations": annotations},
            "template": {"spec": {"containers": [{"name": "none", "image": "none"}]}},
        });
        self.api.upsert(&kind::POD_TEMPLATE, &sentinel).await?;
        let lists = self.collections.iter().map(|(kind, namespace)| self.api.list(kind, namespace));
        try_join_all(lists).await.map(Checkpoint)
    }

    /// The next change up to a checkpoint, or `None` once the history has reached it.
    pub async fn next_before(&mut self, end: &mut Checkpoint) -> Result<Option<(Change, Option<Arc<Value>>)>> {
        if self.has_reached(end) {
            return Ok(None);
        }
        let late = |_| Error::TimedOut { what: "a watch to catch up".into(), seconds: PATIENCE.as_secs() };
        tokio::time::timeout(PATIENCE, self.next()).await.map_err(late)?.map(Some)
    }

    /// A collection that has been reached is emptied, since its objects may go later.
    fn has_reached(&self, Checkpoint(lists): &mut Checkpoint) -> bool {
        for ((kind, namespace), (listed, revision)) in self.collections.iter().zip(lists.iter_mut()) {
            let known = self.store.within(kind, namespace);
            let is_past = known.iter().any(|entry| entry.object.revision() > *revision);
            let states =
                |objects: &mut dyn Iterator<Item = &Value>| objects.map(Json::revision).collect::<HashSet<_>>();
            if is_past || states(&mut known.iter().map(|entry| &*entry.object)) == states(&mut listed.iter()) {
                (*listed, *revision) = (Vec::new(), 0);
            }
        }
        lists.iter().all(|(_, revision)| *revision == 0)
    }
}
