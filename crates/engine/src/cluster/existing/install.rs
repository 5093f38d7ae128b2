//! Checks an install against what an existing cluster holds, and waits for its containers.

use std::time::Duration;

use kubetrial_kube::Request;
use kubetrial_model::{Failure, Install, Json, Key, Manifest, kind};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::cluster::Cluster;
use crate::plan::SuitePlan;
use crate::stand_in;

/// Images may have to be pulled.
const START_LIMIT: Duration = Duration::from_secs(180);

/// Refuses an install that would overwrite something, before any of it is made.
pub async fn check_names(cluster: &Cluster, plan: &SuitePlan) -> Result<(), Failure> {
    let mut taken = Vec::new();
    for entry in &plan.install {
        let Install::Objects(manifests) = &entry.value else { continue };
        for Manifest { object, at, .. } in manifests.iter().filter(|manifest| !manifest.object.name().is_empty()) {
            let Some(kind) = cluster.catalog.kind_of(object) else { continue };
            let key =
                kind.key(if object.namespace().is_empty() { "default" } else { object.namespace() }, object.name());
            if cluster.simulator.send(Request::get(key.path()).metadata_only()).await?.is_success() {
                taken.push((key, at));
            }
        }
    }
    let Some(((key, at), others)) = taken.split_first() else { return Ok(()) };
    let failure = Failure::cluster(format!("install: it would overwrite {key}, which this run did not make"));
    Err(failure
        .list("also there already", others.iter().map(|(key, _)| key.to_string()))
        .detail("Leave it out of `install` to test with the cluster's own, or give it another name.")
        .at(at))
}

/// An operator that has yet to start does nothing wrong, and its webhook refuses nothing or everything.
pub async fn await_containers(cluster: &Cluster, made: &[(Key, String)]) -> Result<(), Failure> {
    let end = Instant::now() + START_LIMIT;
    for (key, _) in made.iter().filter(|(key, _)| stand_in::KINDS.contains(&&key.kind)) {
        cluster.cache.watch([&key.kind, &kind::POD]).await?;
        let mut changes = cluster.cache.changes();
        while cluster.cache.get(key).is_some_and(|workload| !stand_in::is_parked(&workload) && !is_available(&workload))
        {
            if timeout_at(end, changes.changed()).await.is_err() {
                let pods = cluster.cache.all(&kind::POD);
                let its =
                    pods.iter().filter(|pod| pod.namespace() == key.namespace && pod.name().starts_with(&key.name));
                let causes =
                    its.filter_map(|pod| Some(format!("Pod/{}: {}", pod.name(), super::pods::waits_for(pod)?)));
                let summary = format!("install: {key} has not become available in {START_LIMIT:?}");
                return Err(Failure::cluster(summary).list("pods that are not ready", causes));
            }
        }
    }
    Ok(())
}

fn is_available(workload: &Value) -> bool {
    let status = &workload["status"];
    let (available, wanted) = if kind::DAEMON_SET.describes(workload) {
        (&status["numberAvailable"], &status["desiredNumberScheduled"])
    } else {
        (&status["availableReplicas"], &workload["spec"]["replicas"])
    };
    status["observedGeneration"].int() >= workload.generation() && available.int() >= wanted.int()
}
