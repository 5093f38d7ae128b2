//! Brings a pod before the scheduler again that it turned away on an old view of the pod's volumes.
//!
//! The scheduler's queue and its cache of volumes hear of a change separately. When the queue is first, the pod
//! is rejected once more, and then lies for five minutes (kubernetes pull request 73305).

use std::sync::Arc;
use std::time::Duration;

use kubetrial_kube::{Api, Request, Result, Store, WatchCache};
use kubetrial_model::simulation::VolumeOutlook;
use kubetrial_model::{Json, kind};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::volume_outlook;

/// Nearly always the scheduler has come back by itself before this.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(1600);

pub(super) async fn run(api: Api, cache: Arc<WatchCache>) {
    let (_, mut changes) = cache.subscribe();
    let (mut pause, mut due) = (FIRST_PAUSE, None);
    loop {
        let change = match due {
            Some(due) => timeout_at(due, changes.recv()).await,
            None => Ok(changes.recv().await),
        };
        match change {
            Ok(None) => return,
            Ok(Some(change)) => {
                let is_waiting_pod =
                    change.key.kind == kind::POD && change.entry.is_some_and(|pod| pod.object.node_name().is_empty());
                if is_waiting_pod || [&kind::CLAIM, &kind::VOLUME, &kind::STORAGE_CLASS].contains(&&change.key.kind) {
                    pause = FIRST_PAUSE;
                    due = due.into_iter().chain([Instant::now() + pause]).min();
                }
            }
            Err(_) if cache.read(has_pod_to_retry) => {
                // One that fails, or comes too early, is followed by another.
                super::logged("volume provisioner", nudge(&api).await);
                pause = (pause * 2).min(LONGEST_PAUSE);
                due = Some(Instant::now() + pause);
            }
            Err(_) => due = None,
        }
    }
}

fn has_pod_to_retry(store: &Store) -> bool {
    let mut outlooks = store.all(&kind::POD).filter_map(|pod| volume_outlook(store, &pod.object));
    outlooks.any(|outlook| outlook != VolumeOutlook::Hopeless)
}

/// Any new CSINode requeues the pods that were rejected for their volumes, and it changes no object of the case.
pub(super) async fn nudge(api: &Api) -> Result<()> {
    let object = json!({"metadata": {"generateName": "kubetrial-nudge-"}, "spec": {"drivers": []}});
    let created = api.send_ok(Request::create(&kind::CSI_NODE, &object)).await?;
    api.remove(&kind::CSI_NODE.key_of(&created), created.uid()).await
}
