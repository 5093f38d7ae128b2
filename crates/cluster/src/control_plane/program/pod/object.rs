//! Creates the Pod object of a program: Running, Ready and owned by its workload. It is bound to no node, since one
//! more node would change the placement of every case's pods.

use kubetrial_kube::{Api, Probe, Request, Result};
use kubetrial_model::{Json, Key, Kind, kind};
use serde_json::{Value, json};

use crate::simulate::build_running_status;

/// Marks a workload that a program runs, and its ReplicaSet and Pod.
pub const STAND_IN_ANNOTATION: &str = "kubetrial.test/stood-in-for";
/// The longest host name.
const MAX_NAME_LENGTH: usize = 63;

/// Returns the Pod, which another program may have created for another container. `index` selects its address.
pub async fn create_pod(api: &Api, workload_key: &Key, index: usize) -> Result<Value> {
    let workload = api.send_ok(Request::get(workload_key.path())).await?;
    let prefix = &workload_key.name[..workload_key.name.floor_char_boundary(MAX_NAME_LENGTH - 2)];
    let key = kind::POD.key(&workload_key.namespace, &format!("{prefix}-0"));
    let pod = match api.get(&key).await? {
        Some(pod) if pod["status"]["phase"] == "Running" => return Ok(pod),
        _ if workload_key.kind == kind::STATEFUL_SET => wait_for_pod(api, workload_key).await?,
        _ => {
            let mut pod = workload["spec"]["template"].clone();
            pod["metadata"]["name"] = key.name.as_str().into();
            pod["metadata"]["namespace"] = key.namespace.as_str().into();
            if workload_key.kind == kind::DAEMON_SET {
                pod["metadata"]["ownerReferences"] = build_owner_references(&workload_key.kind, &workload);
            }
            api.send_ok(Request::create(&kind::POD, &pod)).await?
        }
    };
    // From the range that is reserved for documentation, which no simulated pod uses.
    let address = format!("198.51.100.{}", index % 254 + 1);
    let mut status = build_running_status(&pod);
    status["podIPs"] = json!([{"ip": address}]);
    status["podIP"] = address.into();
    let key = kind::POD.key_of(&pod);
    let pod = api.send_ok(Request::patch(&key, &json!({"status": status})).subresource("status")).await?;
    if workload_key.kind != kind::DEPLOYMENT {
        return Ok(pod);
    }
    // The Deployment is paused, so its controller creates no ReplicaSet. This one comes after the Pod, to find it there.
    let template = &workload["spec"]["template"];
    let replica_set = json!({
        "metadata": {
            "name": prefix,
            "namespace": key.namespace,
            "labels": template["metadata"]["labels"],
            "annotations": {STAND_IN_ANNOTATION: "true"},
            "ownerReferences": build_owner_references(&kind::DEPLOYMENT, &workload),
        },
        "spec": {"replicas": 1, "selector": workload["spec"]["selector"], "template": template},
    });
    let replica_set = api.send_ok(Request::create(&kind::REPLICA_SET, &replica_set)).await?;
    let patch = json!({"metadata": {"ownerReferences": build_owner_references(&kind::REPLICA_SET, &replica_set)}});
    api.send_ok(Request::patch(&key, &patch)).await
}

/// A StatefulSet's controller replaces a pod that lacks its identity and claims, so it creates this one itself.
async fn wait_for_pod(api: &Api, stateful_set: &Key) -> Result<Value> {
    let key = kind::POD.key(&stateful_set.namespace, &format!("{}-0", stateful_set.name));
    let probe = Probe::start();
    loop {
        if let Some(pod) = api.get(&key).await? {
            return Ok(pod);
        }
        probe.again(format!("the controller of {stateful_set} to create {key}")).await?;
    }
}

pub(super) fn build_owner_references(kind: &Kind, owner: &Value) -> Value {
    json!([{"apiVersion": kind.api_version(), "kind": kind.name, "name": owner.name(), "uid": owner.uid(), "controller": true}])
}
