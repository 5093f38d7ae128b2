//! Does to pods what their nodes' kubelets would, without running a container.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kubetrial_kube::{Api, Change, Request, Result, WatchCache};
use kubetrial_model::{Json, Key, PodChange, kind};
use serde_json::{Value, json};

use super::pod_needs::{NEEDED_KINDS, Obstacle};
use super::pod_status::{Due, due_status, finished, probed};
use super::{address, logged, now};

const PARALLEL_WRITES: usize = 8;

struct Kubelet {
    api: Api,
    cache: Arc<WatchCache>,
    addresses: AtomicU32,
}

pub(super) async fn run(api: Api, cache: Arc<WatchCache>) {
    let (store, mut changes) = cache.subscribe();
    let mut due: Vec<Key> = store.all(&kind::POD).map(|pod| kind::POD.key_of(&pod.object)).collect();
    drop(store);
    let kubelet = Kubelet { api, cache, addresses: AtomicU32::new(0) };
    let mut syncs = FuturesUnordered::new();
    loop {
        while syncs.len() < PARALLEL_WRITES
            && let Some(key) = due.pop()
        {
            syncs.push(kubelet.sync(key));
        }
        tokio::select! {
            Some(synced) = syncs.next() => drop(logged("kubelet", synced)),
            change = changes.recv() => match change {
                Some(change) => due.extend(kubelet.concerned(change)),
                None => return,
            },
        }
    }
}

impl Kubelet {
    /// The pods whose status may have to follow a change.
    fn concerned(&self, Change { key, entry }: Change) -> Vec<Key> {
        let pods = |namespace, is_meant: &dyn Fn(&Value) -> bool| {
            self.cache.read(|store| {
                let pods = store.within(&kind::POD, namespace).into_iter().filter(|pod| is_meant(&pod.object));
                pods.map(|pod| kind::POD.key_of(&pod.object)).collect()
            })
        };
        if NEEDED_KINDS.contains(&&key.kind) {
            pods(&key.namespace, &|pod| pod["status"]["phase"] == "Pending")
        } else if key.kind == kind::NODE && entry.is_some() {
            pods("", &|pod| pod.node_name() == key.name)
        } else {
            Vec::from_iter(entry.filter(|_| key.kind == kind::POD).map(|_| key.clone()))
        }
    }

    fn due(&self, key: &Key) -> Option<(Arc<Value>, Due)> {
        self.cache.read(|store| {
            let pod = &store.get(key)?.object;
            Some((pod.clone(), due_status(pod, store)?))
        })
    }

    /// A write that loses a race fails on its precondition, and the winner's change brings the pod back here.
    async fn sync(&self, key: Key) -> Result<()> {
        let is_in_grace = |pod: &Arc<Value>| pod["metadata"]["deletionGracePeriodSeconds"].int() > 0;
        if let Some(pod) = self.cache.get(&key).filter(is_in_grace) {
            return self.api.send(Request::delete_now(&key, pod.uid())).await?.success_or(&[404, 409]).map(drop);
        }
        if self.due(&key).is_some_and(|(_, due)| !due.obstacles.is_empty()) {
            // What seems to be missing may only be late in its watch.
            self.cache.watch(NEEDED_KINDS).await?;
            futures::future::try_join_all(NEEDED_KINDS.map(|kind| self.cache.refresh(kind, &key.namespace))).await?;
        }
        let Some((pod, Due { mut status, obstacles, has_network })) = self.due(&key) else { return Ok(()) };
        self.add_addresses(&mut status, &pod, has_network);
        if let Some(obstacle) = obstacles.first() {
            self.api.send(Request::create(&kind::EVENT, &warning(&pod, obstacle))).await?.success_or(&[403, 404])?;
        }
        let patch = json!({"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status});
        let answer = self.api.send(Request::strategic_patch(&key, &patch).subresource("status")).await?;
        answer.success_or(&[404, 409]).map(drop)
    }

    fn add_addresses(&self, status: &mut Value, pod: &Value, has_network: bool) {
        let node = self.cache.get(&kind::NODE.key("", pod.node_name())).unwrap_or_default();
        let host = node["status"]["addresses"].items().iter().find(|address| address["type"] == "InternalIP");
        let host = host.map(|host| host["address"].text().to_owned());
        let own = match &host {
            _ if !pod["status"]["podIP"].is_null() => None,
            Some(host) if pod["spec"]["hostNetwork"] == true => Some(host.clone()),
            _ => has_network.then(|| address(19, self.addresses.fetch_add(1, Ordering::Relaxed))),
        };
        for (field, address) in [("hostIP", host.filter(|_| pod["status"]["hostIP"].is_null())), ("podIP", own)] {
            if let Some(address) = address {
                status[format!("{field}s")] = json!([{"ip": address}]);
                status[field] = address.into();
            }
        }
    }
}

/// A real kubelet names a missing volume only in an event.
fn warning(pod: &Value, obstacle: &Obstacle) -> Value {
    let (reason, message) = match obstacle {
        Obstacle::OtherOs { reason, message } => (*reason, (*message).to_owned()),
        Obstacle::Mount(message) => ("FailedMount", message.clone()),
        Obstacle::Config { message, .. } => ("Failed", format!("Error: {message}")),
    };
    json!({
        "metadata": {"name": format!("{}.{:x}", pod.uid(), fastrand::u64(..)), "namespace": pod.namespace()},
        "involvedObject":
            {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace(), "name": pod.name(), "uid": pod.uid()},
        "type": "Warning",
        "reason": reason,
        "message": message,
        "source": {"component": "kubelet", "host": pod.node_name()},
        "count": 1,
        "firstTimestamp": now(),
        "lastTimestamp": now(),
    })
}

/// Ends a running pod's containers, or has their readiness probes pass or fail.
pub async fn change_pod(api: &Api, pod: &Value, change: PodChange) -> Result<Value> {
    let status = match change {
        PodChange::Exit(code) => finished(pod, code),
        PodChange::Ready(is_ready) => probed(pod, is_ready),
    };
    let patch = json!({"metadata": {"uid": pod.uid()}, "status": status});
    api.send_ok(Request::strategic_patch(&kind::POD.key_of(pod), &patch).subresource("status")).await
}
