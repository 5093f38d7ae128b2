//! The stored webhooks that call a program's pod. The program may register or rewrite them at any time, so they get
//! kubetrial's edits, and a barrier, before each step.

use std::collections::{BTreeSet, HashMap};

use kubetrial_cluster::control_plane::Program;
use kubetrial_kube::Request;
use kubetrial_kube::barrier::{Pending, Write, exempt_simulator};
use kubetrial_model::{Failure, Json, Key, Kind, kind};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::cluster::Cluster;

static KINDS: [&Kind; 2] = [&kind::MUTATING_WEBHOOKS, &kind::VALIDATING_WEBHOOKS];

/// One for each program.
#[derive(Default)]
pub struct LiveWebhooks {
    /// The installed CRDs whose conversion webhook the program serves.
    converted_crds: Vec<Key>,
    /// Held during a barrier, so that every case waits for it.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The revision of each configuration that has propagated.
    revisions: HashMap<Key, u64>,
    /// The configurations and names of the webhooks that had `failurePolicy: Ignore`.
    ignored_webhooks: BTreeSet<(Key, String)>,
}

impl LiveWebhooks {
    pub fn new(converted_crds: Vec<Key>) -> Self {
        Self { converted_crds, state: Mutex::default() }
    }

    pub(super) fn list_converted_crds(&self) -> impl Iterator<Item = &Key> {
        self.converted_crds.iter()
    }

    /// Edits each configuration that has changed, and waits until it has propagated. A broken webhook must admit
    /// nothing, so `failurePolicy` becomes `Fail`.
    pub async fn synchronize(&self, cluster: &Cluster, program: &Program) -> Result<(), Failure> {
        let Some(pod) = program.pod().filter(|_| !cluster.is_existing()) else { return Ok(()) };
        let calls_pod = |webhook: &Value| pod.resolve_service_reference(&webhook["clientConfig"]["service"]).is_some();
        let State { revisions, ignored_webhooks } = &mut *self.state.lock().await;
        let mut pending = Pending::default();
        let mut new_revisions = HashMap::new();
        for (kind, cached) in
            KINDS.iter().flat_map(|kind| cluster.cache.all(kind).into_iter().map(move |object| (kind, object)))
        {
            let key = kind.key_of(&cached);
            if !cached["webhooks"].items().iter().any(calls_pod) {
                continue;
            }
            if revisions.get(&key).is_some_and(|revision| *revision >= cached.revision()) {
                new_revisions.insert(key, cached.revision());
                continue;
            }
            let edit = |configuration: &mut Value| {
                exempt_simulator(configuration);
                for webhook in configuration["webhooks"].as_array_mut().into_iter().flatten() {
                    if calls_pod(webhook) && webhook["failurePolicy"] == "Ignore" {
                        ignored_webhooks.insert((key.clone(), webhook["name"].text().to_owned()));
                        webhook["failurePolicy"] = "Fail".into();
                    }
                }
            };
            let revision = edit_configuration(cluster, &key, edit, &mut pending).await?;
            new_revisions.extend(revision.map(|revision| (key, revision)));
        }
        for key in revisions.keys().filter(|key| !new_revisions.contains_key(key)) {
            pending.note(key, &Value::Null, Write::Deleted);
        }
        cluster.barriers.pass(&mut pending).await?;
        *revisions = new_revisions;
        Ok(())
    }

    /// A starting operator may write an object that its own webhook matches, and rely on `Ignore` for that.
    pub(super) async fn restore_failure_policies(&self, cluster: &Cluster) -> Result<(), Failure> {
        let mut pending = Pending::default();
        let ignored_webhooks = std::mem::take(&mut self.state.lock().await.ignored_webhooks);
        for key in BTreeSet::from_iter(ignored_webhooks.iter().map(|(key, _)| key)) {
            let edit = |configuration: &mut Value| {
                for webhook in configuration["webhooks"].as_array_mut().into_iter().flatten() {
                    if ignored_webhooks.contains(&(key.clone(), webhook["name"].text().to_owned())) {
                        webhook["failurePolicy"] = "Ignore".into();
                    }
                }
            };
            edit_configuration(cluster, key, edit, &mut pending).await?;
        }
        Ok(cluster.barriers.pass(&mut pending).await?)
    }
}

/// Returns the configuration's revision after `edit`, unless it has been deleted.
async fn edit_configuration(
    cluster: &Cluster,
    key: &Key,
    mut edit: impl FnMut(&mut Value),
    pending: &mut Pending,
) -> Result<Option<u64>, Failure> {
    let probe = kubetrial_kube::Probe::start();
    while let Some(live) = cluster.simulator.get(key).await? {
        let mut edited = live.clone();
        edit(&mut edited);
        let stored = match edited == live {
            true => Some(live),
            false => cluster.simulator.send(Request::replace(key, &edited)).await?.success_or(&[404, 409])?,
        };
        if let Some(stored) = stored {
            let revision = stored.revision();
            pending.note(key, &stored, Write::Updated);
            cluster.cache.wrote(&key.kind, stored);
            return Ok(Some(revision));
        }
        probe.again(format!("a moment at which {key} is not being written")).await?;
    }
    pending.note(key, &Value::Null, Write::Deleted);
    Ok(None)
}
