//! The cluster's set of simulated nodes. Each change waits until the scheduler and the controllers have seen it, so
//! that no pod is placed on an old view.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures::{StreamExt, TryStreamExt, stream};
use kubetrial_kube::{Api, Probe, Request, Result, WatchCache};
use kubetrial_model::{Json, Node, kind};
use serde_json::json;
use tokio::sync::{Mutex, Notify};
use tokio::task::JoinSet;

use super::canary::{self, REVISION_LABEL};
use super::{Extender, Gate, SimulatedNode, address, kubelet, requeue, volume_retry, volumes};

/// The controller manager's TTL controller puts this on every node that lacks it.
const TTL: &str = "node.alpha.kubernetes.io/ttl";
const PARALLEL_WRITES: usize = 8;

pub struct Fleet {
    api: Api,
    cache: Arc<WatchCache>,
    extender: Arc<Extender>,
    kubelet_version: String,
    state: Mutex<State>,
    released: Arc<Notify>,
    addresses: AtomicU32,
    _tasks: JoinSet<()>,
}

#[derive(Default)]
struct State {
    nodes: Vec<Node>,
    /// The label on the node that was written last, if there is a node.
    revision: Option<u64>,
    counter: u64,
    /// Each node as it was after our last change: by name, its UID and [`kubetrial_model::Entry::placed`].
    written: BTreeMap<String, (String, u64)>,
    /// The next `reset` must start afresh.
    is_spent: bool,
}

/// What an edit does to a node's `managedFields`. Without them the API server has less to do for each patch, but a
/// program that applies to the node needs its own.
#[derive(Clone, Copy, PartialEq)]
enum FieldOwners {
    Kept,
    Dropped,
}

impl Fleet {
    /// Starts the kubelets and the volume provisioner. `api` must be exempt from the suite's policies.
    pub async fn start(api: Api, cache: Arc<WatchCache>, extender: Arc<Extender>, version: &str) -> Result<Self> {
        let watched = [&kind::NODE, &kind::POD, &kind::CLAIM, &kind::VOLUME, &kind::STORAGE_CLASS, &kind::EVENT];
        futures::try_join!(cache.watch(watched), canary::prepare(&api))?;
        let released = Arc::new(Notify::new());
        let mut tasks = JoinSet::new();
        tasks.spawn(kubelet::run(api.clone(), cache.clone()));
        tasks.spawn(volumes::run(api.clone(), cache.clone()));
        tasks.spawn(volume_retry::run(api.clone(), cache.clone()));
        tasks.spawn(requeue::run(api.clone(), cache.clone(), extender.clone(), released.clone()));
        let (mut asked, woken) = (extender.asked(), cache.clone());
        tasks.spawn(async move {
            while asked.changed().await.is_ok() {
                woken.wake();
            }
        });
        let kubelet_version = format!("v{version}");
        let (state, addresses) = Default::default();
        Ok(Self { api, cache, extender, kubelet_version, state, released, addresses, _tasks: tasks })
    }

    /// Returns once a controller manager that was just launched is at work. There must be no node yet:
    /// in its one pass, at start, the node lifecycle controller takes the `NoExecute` taints off broken nodes.
    pub async fn await_controllers(&self) -> Result<()> {
        // Held throughout, so that no case clears the probe away.
        let mut state = self.state.lock().await;
        let mut node = Node { name: "kubetrial-probe".into(), ..Node::default() }.object(&self.kubelet_version);
        node["spec"]["taints"] = json!([{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]);
        let key = kind::NODE.key_of(&node);
        self.extender.set_gate(Gate::Shut);
        let created = self.api.send_ok(Request::create(&kind::NODE, &node)).await?;
        let untainted = self.cache.until("the controller manager to start", |store| {
            let node = &store.get(&key)?.object;
            (node.uid() == created.uid() && node["spec"]["taints"].items().is_empty()).then_some(())
        });
        untainted.await?;
        self.api.remove(&key, created.uid()).await?;
        self.cache.refresh(&kind::NODE, "").await?;
        state.is_spent = true;
        self.set_gate(Gate::Open);
        Ok(())
    }

    pub fn set_gate(&self, gate: Gate) {
        self.extender.set_gate(gate);
        if gate == Gate::Open {
            self.released.notify_one();
        }
    }

    /// Gives the cluster these nodes and no others, as new. With `may_reuse`, the last case's nodes of the
    /// same names are edited rather than replaced, if nothing else has changed them.
    pub async fn reset(&self, nodes: &[Node], may_reuse: bool) -> Result<()> {
        let mut state = self.state.lock().await;
        let is_intact = !state.is_spent && state.written == self.live();
        let is_in_place = is_intact && state.nodes == nodes;
        if is_in_place && nodes.is_empty() {
            return Ok(());
        }
        self.shut();
        if !(is_in_place && may_reuse) {
            let wanted: BTreeMap<&str, &Node> = nodes.iter().map(|node| (node.name.as_str(), node)).collect();
            // Changing a status takes two writes, and the node lifecycle controller may act late on the state between them.
            let is_editable = |node: &Node| wanted.get(node.name.as_str()).is_some_and(|new| new.has_status_of(node));
            state.is_spent = true;
            state.nodes.retain(|node| is_intact && may_reuse && is_editable(node));
            self.remove_all_but(&state.nodes).await?;
            self.write(&mut state, nodes, FieldOwners::Dropped).await?;
            state.is_spent = false;
        }
        // Also for nodes that stay: the scheduler must know that the last case's pods are gone.
        canary::fly(&self.api, &self.cache, &self.extender, state.revision).await?;
        self.set_gate(Gate::Open);
        Ok(())
    }

    /// Removes every node, without waiting for anything to notice.
    pub async fn clear(&self) -> Result<()> {
        let mut state = self.state.lock().await;
        if !self.live().is_empty() {
            self.remove_all_but(&[]).await?;
            state.is_spent = true;
        }
        Ok(())
    }

    /// Keeps pods from being bound until `changed` or `change` has returned.
    pub fn shut(&self) {
        self.extender.set_gate(Gate::Shut);
        let pods = self.cache.all(&kind::POD);
        self.extender
            .remember_only(&pods.iter().filter(|pod| !pod.node_name().is_empty()).map(|pod| pod.uid()).collect());
    }

    /// Adds and changes nodes. Until the scheduler knows them all, no pod is bound; then the gate is `then`.
    pub async fn change(&self, nodes: &[Node], then: Gate) -> Result<()> {
        let mut state = self.state.lock().await;
        self.shut();
        self.write(&mut state, nodes, FieldOwners::Kept).await?;
        // What a case or its program did to a node outlives a `change`, so these must not be reused.
        state.is_spent = true;
        self.catch_up(&state, then).await
    }

    /// The barrier after somebody else's write to a node. Call `shut` before that write.
    pub async fn changed(&self, then: Gate) -> Result<()> {
        let mut state = self.state.lock().await;
        self.cache.refresh(&kind::NODE, "").await?;
        let first = self.live().into_keys().next();
        self.stamp(&mut state, first).await?;
        state.is_spent = true;
        self.catch_up(&state, then).await
    }

    /// Returns once the scheduler knows of the pods that were bound or removed before the call.
    pub async fn await_scheduler(&self) -> Result<()> {
        let state = self.state.lock().await;
        canary::fly(&self.api, &self.cache, &self.extender, state.revision).await
    }

    /// Returns once the scheduler has tried again each pod that it means to, and has bound none meanwhile.
    /// "Unschedulable" stays on a pod while the pod backs off, even if its cause has gone.
    pub async fn await_retries(&self) -> Result<()> {
        let (state, probe) = (self.state.lock().await, Probe::start());
        if state.revision.is_none() {
            return canary::fly(&self.api, &self.cache, &self.extender, None).await;
        }
        loop {
            let passes = self.extender.passes();
            volume_retry::nudge(&self.api).await?;
            canary::fly(&self.api, &self.cache, &self.extender, state.revision).await?;
            canary::back_off(&self.api, &self.cache, &self.extender).await?;
            if self.extender.passes() == passes {
                return Ok(());
            }
            probe.again("the scheduler to run out of pods to bind").await?;
        }
    }

    async fn catch_up(&self, state: &State, then: Gate) -> Result<()> {
        canary::fly(&self.api, &self.cache, &self.extender, state.revision).await?;
        self.extender.set_gate(then);
        // Even while gathering: a pod that was turned away during the change has yet to be written down.
        self.released.notify_one();
        self.resync_daemon_sets().await
    }

    /// A DaemonSet's generation does not change with the nodes. Setting its status back makes
    /// "at its generation" mean, once more, that its controller has acted on all that it knows.
    async fn resync_daemon_sets(&self) -> Result<()> {
        for daemon_set in self.api.list(&kind::DAEMON_SET, "").await?.0 {
            let patch = json!({"status": {"observedGeneration": 0}});
            let request = Request::patch(&kind::DAEMON_SET.key_of(&daemon_set), &patch).subresource("status");
            if let Some(patched) = self.api.send(request).await?.success_or(&[404])? {
                self.cache.wrote(&kind::DAEMON_SET, patched);
            }
        }
        Ok(())
    }

    fn live(&self) -> BTreeMap<String, (String, u64)> {
        self.cache.read(|store| {
            let nodes = store.all(&kind::NODE);
            nodes.map(|node| (node.object.name().to_owned(), (node.object.uid().to_owned(), node.placed))).collect()
        })
    }

    async fn remove_all_but(&self, kept: &[Node]) -> Result<()> {
        let (mut nodes, pods) = (self.cache.all(&kind::NODE), self.cache.all(&kind::POD));
        let kept: HashSet<&str> = kept.iter().map(|node| node.name.as_str()).collect();
        nodes.retain(|node| !kept.contains(node.name()));
        if nodes.is_empty() {
            return Ok(());
        }
        let bound = pods.iter().filter(|pod| !pod.node_name().is_empty()).map(|pod| (kind::POD.key_of(pod), pod));
        let removals: Vec<_> = nodes.iter().map(|node| (kind::NODE.key_of(node), node)).chain(bound).collect();
        let removals: Vec<_> = removals.iter().map(|(key, object)| self.api.remove(key, object.uid())).collect();
        in_parallel(removals).await?;
        self.cache.refresh(&kind::NODE, "").await.map(drop)
    }

    /// Writes the nodes that differ from `state`'s, and waits until the controller manager knows them.
    async fn write(&self, state: &mut State, nodes: &[Node], owners: FieldOwners) -> Result<()> {
        let live = self.live();
        let earlier: BTreeMap<&str, &Node> = state.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
        let mut writes = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let earlier = earlier.get(node.name.as_str()).copied();
            if earlier != Some(node) {
                writes.push(self.write_node(node, earlier.filter(|_| live.contains_key(&node.name)), index, owners));
            }
        }
        in_parallel(writes).await?;
        state.nodes = nodes.to_vec();
        let first = self.live().into_keys().next();
        self.stamp(state, first).await?;
        state.written = self.live();
        Ok(())
    }

    async fn write_node(&self, node: &Node, earlier: Option<&Node>, index: usize, owners: FieldOwners) -> Result<()> {
        let mut object = node.object(&self.kubelet_version);
        let written = if let Some(earlier) = earlier {
            // What is no longer there becomes null, which a merge patch removes.
            for label in earlier.all_labels().keys() {
                object["metadata"]["labels"][label] = object["metadata"]["labels"][label].take();
            }
            for resource in earlier.capacity.keys() {
                for field in ["capacity", "allocatable"] {
                    object["status"][field][resource] = object["status"][field][resource].take();
                }
            }
            if owners == FieldOwners::Dropped {
                object["metadata"]["managedFields"] = json!([{}]);
            }
            let key = kind::NODE.key_of(&object);
            // Conditions first: the node lifecycle controller undoes a taint that they do not explain.
            if !node.has_status_of(earlier) {
                self.api
                    .send_ok(Request::patch(&key, &json!({"status": object["status"]})).subresource("status"))
                    .await?;
            }
            self.api
                .send_ok(Request::patch(&key, &json!({"metadata": object["metadata"], "spec": object["spec"]})))
                .await?
        } else {
            let address = address(18, self.addresses.fetch_add(1, Ordering::Relaxed));
            object["status"]["addresses"] =
                json!([{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": node.name}]);
            object["metadata"]["annotations"] = json!({TTL: ttl_seconds(index + 1).to_string()});
            self.api.send_ok(Request::create(&kind::NODE, &object)).await?
        };
        self.cache.wrote(&kind::NODE, written);
        Ok(())
    }

    /// The last write of a change: a new revision for the canary to select, and no TTL. The controllers
    /// share one cache of nodes, so when the TTL is back, the DaemonSet controller knows every node too.
    async fn stamp(&self, state: &mut State, node: Option<String>) -> Result<()> {
        state.counter += 1;
        state.revision = node.is_some().then_some(state.counter);
        let Some(node) = node else { return Ok(()) };
        let key = kind::NODE.key("", &node);
        let patch =
            json!({"metadata": {"labels": {REVISION_LABEL: state.counter.to_string()}, "annotations": {TTL: null}}});
        let stamped = self.api.send_ok(Request::patch(&key, &patch)).await?.revision();
        let known = self.cache.until("the controller manager to see the nodes", |store| {
            let node = &store.get(&key)?.object;
            (node.revision() > stamped && !node["metadata"]["annotations"][TTL].is_null()).then_some(())
        });
        known.await
    }
}

/// What the TTL controller would write in a cluster of this size; presetting it saves a write for each node.
fn ttl_seconds(nodes: usize) -> u32 {
    [(100, 0), (500, 15), (1000, 30), (2000, 60)]
        .into_iter()
        .find(|(most, _)| nodes <= *most)
        .map_or(300, |step| step.1)
}

async fn in_parallel(work: Vec<impl Future<Output = Result<()>>>) -> Result<()> {
    stream::iter(work).buffer_unordered(PARALLEL_WRITES).try_collect().await
}
