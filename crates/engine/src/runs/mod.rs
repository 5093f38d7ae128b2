//! Starts a program with `runs`: its Pod first, and afterwards whatever the API server calls in it.

mod live_webhooks;

use kubetrial_cluster::control_plane::Program;
use kubetrial_kube::barrier::{Pending, Write};
use kubetrial_kube::{Probe, Request};
use kubetrial_model::{Failure, Json, Key, kind};
use serde_json::{Value, json};

pub use self::live_webhooks::LiveWebhooks;
use crate::actor::writer::Writer;
use crate::cluster::Cluster;
use crate::plan::SuitePlan;
use crate::{Needs, stand_in};

/// `index` is the program's index in `install`. It does nothing for one without `runs`.
pub async fn create_pod(
    cluster: &Cluster,
    plan: &SuitePlan,
    index: usize,
    program: &Program,
    writer: &mut Writer<'_>,
) -> Result<(), Failure> {
    let Some(found) = stand_in::find(&plan.install, index)? else { return Ok(()) };
    // A request that came before its role had propagated would be refused, and the program blamed.
    writer.propagate().await?;
    cluster.provide(Needs::controllers_if(found.workload.key.kind == kind::STATEFUL_SET)).await?;
    if stand_in::objects(&plan.install[..index]).any(relies_on_aggregation) {
        cluster.provide(Needs::controllers_if(true)).await?;
        cluster.barriers.await_aggregated_roles().await?;
    }
    program.create_pod(&cluster.simulator, &cluster.cache).await.map_err(|error| Failure::from(error).at(&found.at))
}

fn relies_on_aggregation(object: &Value) -> bool {
    let is_built_in = matches!(object["roleRef"]["name"].text(), "admin" | "edit" | "view");
    object.group() == kind::RBAC && (is_built_in || object["aggregationRule"].is_object())
}

/// Starts or restarts `program`, and returns once the API server reaches all that its pod serves.
pub async fn start_program(cluster: &Cluster, program: &Program, webhooks: &LiveWebhooks) -> Result<(), Failure> {
    let Some(pod) = program.pod() else { return Ok(program.start().await?) };
    webhooks.restore_failure_policies(cluster).await?;
    program.start().await?;
    if cluster.is_existing() {
        return Ok(());
    }
    // The program may have written a new `caBundle` to these.
    let mut pending = Pending::default();
    webhooks.list_converted_crds().for_each(|crd| pending.note(crd, &Value::Null, Write::Updated));
    let (mut api_services, _) = cluster.simulator.list(&kind::API_SERVICE, "").await?;
    api_services.retain(|api_service| pod.resolve_service_reference(&api_service["spec"]["service"]).is_some());
    for api_service in &api_services {
        wait_for_api_service(cluster, &kind::API_SERVICE.key_of(api_service)).await?;
    }
    webhooks.synchronize(cluster, program).await?;
    Ok(cluster.barriers.pass(&mut pending).await?)
}

/// Waits until the APIService is available, and discovery has its resources.
async fn wait_for_api_service(cluster: &Cluster, key: &Key) -> Result<(), Failure> {
    let probe = Probe::start();
    loop {
        // The API server backs off after a failed check, and repeats it at once for a changed object.
        let patch = json!({"metadata": {"annotations": {"kubetrial.test/probe": fastrand::u64(..).to_string()}}});
        let api_service = cluster.simulator.send_ok(Request::patch(key, &patch)).await?;
        if api_service.is("Available") {
            let spec = &api_service["spec"];
            let api_version = format!("{}/{}", spec["group"].text(), spec["version"].text());
            let response = cluster.simulator.send(Request::get(format!("/apis/{api_version}"))).await?;
            cluster.catalog.rediscover().await?;
            let is_discovered = cluster.catalog.all().iter().any(|kind| kind.api_version() == api_version);
            if response.is_success() && (is_discovered || response.body["resources"].items().is_empty()) {
                return Ok(());
            }
        }
        let message = api_service.condition("Available")["message"].text();
        probe.again(format!("{key} to be available: {message}")).await?;
    }
}
