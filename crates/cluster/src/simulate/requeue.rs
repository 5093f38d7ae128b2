//! Brings held pods before the scheduler again. It retries a rejected pod only after some change
//! to a node that would take it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kubetrial_kube::{Api, Request, Result, WatchCache};
use kubetrial_model::simulation::is_held;
use kubetrial_model::{Json, kind};
use serde_json::json;
use tokio::sync::Notify;

use super::{Extender, Gate};

const TOUCH_LABEL: &str = "kubetrial.test/touch";

pub(super) async fn run(api: Api, cache: Arc<WatchCache>, extender: Arc<Extender>, released: Arc<Notify>) {
    let mut touches = 0_u64;
    loop {
        released.notified().await;
        let mut round = 0;
        while let Some(nodes) = super::logged("extender", nodes_to_touch(&cache, &extender).await)
            && !nodes.is_empty()
        {
            touches += 1;
            let patch = json!({"metadata": {"labels": {TOUCH_LABEL: touches.to_string()}}});
            // From 1.32 a change to any node will do, so a large cluster is spared most of these.
            for node in nodes.iter().take(8 << round) {
                super::logged("extender", api.send(Request::patch(&kind::NODE.key("", node), &patch)).await);
            }
            // A touch is lost on a pod whose rejection the scheduler is still handling, so look again.
            let pause = Duration::from_millis(40 << round.min(3));
            let is_new_release = tokio::time::timeout(pause, released.notified()).await.is_ok();
            round = if is_new_release { 0 } else { (round + 1).min(10) };
        }
    }
}

async fn nodes_to_touch(cache: &WatchCache, extender: &Extender) -> Result<BTreeSet<String>> {
    let (gate, mut nodes) = (extender.gate(), BTreeSet::new());
    let held = if gate == Gate::Shut { Vec::new() } else { extender.held() };
    if held.iter().any(|held| cache.get(&held.pod).is_none()) {
        // The scheduler may have seen the pod before our watch did.
        cache.refresh(&kind::POD, "").await?;
    }
    for held in held {
        let pod = cache.get(&held.pod).filter(|pod| pod.uid() == held.uid && pod.node_name().is_empty());
        let Some(pod) = pod else {
            extender.forget_held(&held.uid);
            continue;
        };
        if gate == Gate::Open || extender.accepted(&held.uid).is_none() {
            nodes.insert(held.node);
        }
        // The scheduler has tried it since, and its own filters left no node.
        if !is_held(&pod) && pod.revision() > held.revision && !pod.condition("PodScheduled").is_null() {
            extender.forget_held(&held.uid);
        }
    }
    Ok(nodes)
}
