//! NVIDIA's ClusterPolicy: <https://github.com/NVIDIA/gpu-operator/pull/3081>.

mod device_plugin;
mod rules;

use serde_json::{Value, json};

use crate::Rules;
use crate::shell::controller::{Controller, Kind};
use crate::shell::owner::{Error, Owner};

const NAMESPACE: &str = "gpu-operator";

pub const CONTROLLER: Controller = Controller {
    name: "gpu-operator",
    owner: Kind { group: "nvidia.com", version: "v1", kind: "ClusterPolicy" },
    child: Kind { group: "apps", version: "v1", kind: "DaemonSet" },
    child_namespace: Some(NAMESPACE),
    reconcile: |policy, rules| Box::pin(reconcile(policy, rules)),
};

async fn reconcile(policy: &Owner, mode: Rules) -> Result<(), Error> {
    let spec = &policy.object["spec"];
    let conflict = rules::conflict(spec, mode);
    let warning = conflict.as_deref().map(|message| ("ConflictingDeviceConfig", message));
    if let Err(invalid) = rules::check(spec, mode) {
        return policy.report(failed(policy, &invalid.to_string()), warning).await;
    }
    match deploy(policy, spec).await {
        Ok(()) => policy.report(ready(policy), warning).await,
        Err(error @ (Error::Refused(_) | Error::Taken(_))) => {
            policy.report(failed(policy, &error.to_string()), warning).await?;
            Err(error)
        }
        Err(error) => Err(error),
    }
}

async fn deploy(policy: &Owner, spec: &Value) -> Result<(), Error> {
    let wanted = rules::device_plugin_enabled(spec).then(|| device_plugin::daemon_set(spec));
    match (policy.children().await?.first(), wanted) {
        (None, Some(wanted)) => policy.create(&wanted).await,
        (Some(live), Some(wanted)) => policy.update(live, &wanted).await,
        (Some(live), None) => policy.delete(live).await,
        (None, None) => Ok(()),
    }
}

fn ready(policy: &Owner) -> Value {
    let conditions = [policy.condition("Ready", true, "Reconciled", ""), policy.condition("Error", false, "Ready", "")];
    json!({"state": "ready", "namespace": NAMESPACE, "conditions": conditions})
}

fn failed(policy: &Owner, message: &str) -> Value {
    let conditions =
        [policy.condition("Ready", false, "Error", ""), policy.condition("Error", true, "ReconcileFailed", message)];
    json!({"state": "notReady", "namespace": NAMESPACE, "conditions": conditions})
}
