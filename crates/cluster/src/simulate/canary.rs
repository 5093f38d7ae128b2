//! Proves that the scheduler has caught up, by what it does with a pod that is never bound.

use kubetrial_kube::{Api, Probe, Request, Result, SYSTEM_NAMESPACE, WatchCache};
use kubetrial_model::{Json, kind};
use serde_json::{Value, json};

use super::Extender;

pub(super) const REVISION_LABEL: &str = "kubetrial.test/revision";
/// The start of the name of a canary that gets an error from the extender, and so backs off.
pub(super) const BACKS_OFF: &str = "slow-canary-";
const PRIORITY_CLASS: &str = "kubetrial-canary";

/// Without a class of its own, a canary would take a suite's default one, and might preempt.
pub(super) async fn prepare(api: &Api) -> Result<()> {
    let class = json!({"metadata": {"name": PRIORITY_CLASS}, "value": -2_000_000_000, "preemptionPolicy": "Never"});
    api.upsert(&kind::PRIORITY_CLASS, &class).await.map(drop)
}

/// Returns once the scheduler knows the node that carries this revision or, for `None`, knows that there
/// is no node. Its watch is in order, so it then knows every earlier change to any node.
pub(super) async fn fly(api: &Api, cache: &WatchCache, extender: &Extender, revision: Option<u64>) -> Result<()> {
    let probe = Probe::start();
    loop {
        // A new pod is tried at once, where one that has failed would first back off.
        let name = format!("canary-{:x}", fastrand::u64(..));
        let answer = api.send(Request::create(&kind::POD, &pod(&name, revision))).await?;
        if !answer.message().contains("no PriorityClass with name") {
            let pod = answer.success()?;
            let key = kind::POD.key_of(&pod);
            let caught_up = cache.until("the scheduler to try a pod", |store| {
                if extender.canary_attempts(&name) > 0 {
                    return Some(revision.is_some());
                }
                let message = store.get(&key)?.object.condition("PodScheduled")["message"].as_str()?;
                // The selector is checked before these, so they are said of the labelled node only.
                let is_found = ["Too many pods", "anti-affinity"].iter().any(|cause| message.contains(cause));
                Some(if revision.is_some() { is_found } else { message.contains("no nodes available") })
            });
            let caught_up = caught_up.await?;
            api.remove(&key, pod.uid()).await?;
            if caught_up {
                return Ok(());
            }
        }
        probe.again("the scheduler to see the nodes").await?;
    }
}

/// Returns once a canary has sat out the scheduler's back-off and was tried again. It has the lowest priority, so
/// every pod that began its back-off earlier has been tried again before it.
pub(super) async fn back_off(api: &Api, cache: &WatchCache, extender: &Extender) -> Result<()> {
    let name = format!("{BACKS_OFF}{:x}", fastrand::u64(..));
    let mut pod = pod(&name, None);
    pod["spec"]["nodeSelector"].take();
    let pod = api.send_ok(Request::create(&kind::POD, &pod)).await?;
    let key = kind::POD.key_of(&pod);
    let was_retried = cache.until("the scheduler to try a pod again", |store| {
        // Nodes that are too full even for a canary take no other pod either.
        let has_no_room = store.get(&key)?.object.condition("PodScheduled")["reason"] == "Unschedulable";
        (extender.canary_attempts(&name) > 1 || has_no_room).then_some(())
    });
    was_retried.await?;
    api.remove(&key, pod.uid()).await
}

fn pod(name: &str, revision: Option<u64>) -> Value {
    json!({
        "metadata": {"name": name, "namespace": SYSTEM_NAMESPACE},
        "spec": {
            "priorityClassName": PRIORITY_CLASS,
            "automountServiceAccountToken": false,
            "nodeSelector": {REVISION_LABEL: revision.unwrap_or_default().to_string()},
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "canary", "image": "canary"}],
        },
    })
}
