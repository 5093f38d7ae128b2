//! KubeRay's RayCluster: <https://github.com/ray-project/kuberay/pull/2749>.
//!
//! One set of rules serves both a webhook and a controller.

mod pods;
mod rules;

use std::collections::BTreeSet;

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::Rules;
use crate::shell::controller::{Controller, Kind};
use crate::shell::owner::{Error, Owner};

pub const WEBHOOK_PATH: &str = "/validate-ray-io-v1-raycluster";

pub const CONTROLLER: Controller = Controller {
    name: "raycluster-controller",
    owner: Kind { group: "ray.io", version: "v1", kind: "RayCluster" },
    child: Kind { group: "", version: "v1", kind: "Pod" },
    child_namespace: None,
    reconcile: |cluster, rules| Box::pin(reconcile(cluster, rules)),
};

pub fn review(cluster: &Value, mode: Rules) -> Result<(), String> {
    rules::check(cluster, mode).map_err(|invalid| invalid.to_string())
}

async fn reconcile(cluster: &Owner, mode: Rules) -> Result<(), Error> {
    if let Err(invalid) = review(&cluster.object, mode) {
        return report(cluster, Some(("InvalidRayClusterSpec", &invalid))).await;
    }
    match scale(cluster).await {
        Ok(()) => report(cluster, None).await,
        Err(error @ (Error::Refused(_) | Error::Taken(_))) => {
            report(cluster, Some(("FailedToCreatePod", &error.to_string()))).await?;
            Err(error)
        }
        Err(error) => Err(error),
    }
}

/// Pods are made and removed, never changed: as upstream, a new template reaches new pods only.
async fn scale(cluster: &Owner) -> Result<(), Error> {
    let live = cluster.children().await?;
    let mut surplus: BTreeSet<_> = live.iter().map(ResourceExt::name_any).collect();
    for (name, pod) in pods::wanted(&cluster.object) {
        if !surplus.remove(&name) {
            cluster.create(&pod).await?;
        }
    }
    for pod in live.iter().filter(|pod| surplus.contains(&pod.name_any())) {
        cluster.delete(pod).await?;
    }
    Ok(())
}

/// An annotation can break a cluster without a new generation, so the status keeps the message too.
async fn report(cluster: &Owner, warning: Option<(&str, &str)>) -> Result<(), Error> {
    let generation = &cluster.object["metadata"]["generation"];
    let status = json!({"observedGeneration": generation, "reason": warning.map(|(_, message)| message)});
    cluster.report(status, warning).await
}
