//! Finds the hooks that Helm would wait for in vain. It waits for a Job or a Pod to end, and for no other kind.

use kubetrial_model::{Failure, HookObstacle, Json, Key, ObjectRef, PodNeed, kind};
use serde_json::Value;

use super::turns::Turn;
use crate::Needs;
use crate::cluster::Cluster;

/// The spec of the pod whose end Helm waits for.
pub fn awaited_pod<'a>(key: &Key, hook: &'a Value) -> Option<&'a Value> {
    let spec = &hook["spec"];
    if key.kind == kind::JOB { Some(&spec["template"]["spec"]) } else { (key.kind == kind::POD).then_some(spec) }
}

/// Waits until the hook, which has just been written, has its pod. `later` are the turns that Helm has yet to take.
pub async fn obstacle(
    cluster: &Cluster,
    key: &Key,
    phase: &str,
    later: &[Turn<'_>],
) -> Result<Option<HookObstacle>, Failure> {
    let Some(hook) = cluster.cache.get(key) else { return Ok(None) };
    let Some(pod) = awaited_pod(key, &hook) else { return Ok(None) };
    let spec = &hook["spec"];
    if key.kind == kind::POD {
        let restarts = (spec["restartPolicy"] == "Always").then_some(HookObstacle::Restarts);
        return Ok(made_later(cluster, &key.namespace, pod, later).await?.map(HookObstacle::MadeLater).or(restarts));
    }
    let is_foreign = spec["managedBy"].as_str().is_some_and(|manager| manager != "kubernetes.io/job-controller");
    if spec["suspend"] == true || spec["parallelism"] == 0 || is_foreign {
        // After the release, something that it has brought may well start the Job.
        return Ok((phase.starts_with("pre-") && !is_foreign).then_some(HookObstacle::Suspended));
    }
    let refusal = pod_refusal(cluster, key, &hook).await?;
    let late = made_later(cluster, &key.namespace, pod, later).await?;
    Ok(late.map(HookObstacle::MadeLater).or(refusal.map(HookObstacle::PodRefused)))
}

/// What the Job's controller is told when it tries to make a pod, unless it may.
async fn pod_refusal(cluster: &Cluster, key: &Key, job: &Value) -> Result<Option<String>, Failure> {
    cluster.provide(Needs::controllers_if(cluster.plane.capabilities().owns_nodes)).await?;
    cluster.cache.watch([&kind::EVENT]).await?;
    let outcome = cluster.cache.until(format!("the hook {key} to get its pod"), |store| {
        let has_ended = store.get(key).is_none_or(|job| job.object.is("Complete") || job.object.is("Failed"));
        if has_ended || store.owned_by(job.uid()).any(|(owned, _)| owned.kind == kind::POD) {
            return Some(None);
        }
        let mut events = store.within(&kind::EVENT, &key.namespace).into_iter().map(|event| &event.object);
        let refusal = events.find(|it| it["reason"] == "FailedCreate" && it["involvedObject"]["uid"] == job.uid())?;
        Some(Some(refusal["message"].text().trim_start_matches("Error creating: ").to_owned()))
    });
    Ok(outcome.await?)
}

/// What the chart never makes does not count: its user may be meant to, and a pod waits for it.
pub async fn made_later(
    cluster: &Cluster,
    namespace: &str,
    pod_spec: &Value,
    later: &[Turn<'_>],
) -> Result<Option<ObjectRef>, Failure> {
    for need in PodNeed::all_of(pod_spec) {
        let is_here = |object: &&Value| ["", namespace].contains(&object.namespace());
        let mut objects = later.iter().map(|turn| &turn.manifest.object).filter(is_here);
        if let Some(kind) = objects.find(|object| need.is_met_by(object)).and_then(|it| cluster.catalog.kind_of(it)) {
            let live = cluster.admin.get(&kind.key(namespace, &need.object.name)).await?;
            if !live.is_some_and(|live| need.is_met_by(&live)) {
                return Ok(Some(need.object));
            }
        }
    }
    Ok(None)
}
