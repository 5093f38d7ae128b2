//! `blocks-drain`: a disruption budget that allows no eviction although all its pods are healthy.
//!
//! The budget's own status would speak of the audit's pods, which are fewer than asked for, include every hook's, and
//! may wait for a Secret. So this counts the pods that the objects ask for.

use kubetrial_judge::explain::selects;
use kubetrial_model::{Hook, Json, ObjectRef, kind};
use kubetrial_report::count;
use serde_json::Value;

use super::findings::{Remark, Rule};
use super::prepare::{ChartWorkload, Prepared};

/// The budgets that block the eviction of this workload's pods. `namespace` is the release's.
pub fn blocks_drain(prepared: &Prepared, workload: &ChartWorkload, namespace: &str) -> Vec<Remark> {
    let home = |object: &Value| Some(object.namespace()).filter(|own| !own.is_empty()).unwrap_or(namespace).to_owned();
    let own = &prepared.rendered[workload.index].object;
    let all = prepared.rendered.iter().chain(&prepared.given).map(|manifest| &manifest.object);
    let near: Vec<&Value> = all.filter(|object| home(object) == home(own)).collect();
    let budgets =
        near.iter().filter(|it| kind::BUDGET.describes(it) && covers(it, own) && replicas(own, &near) > Some(0));
    let remark = |budget: &&Value| {
        let covered = near.iter().filter(|object| covers(budget, object));
        let pods: u64 = covered.map(|object| replicas(object, &near)).sum::<Option<u64>>()?;
        let why = obstacle(&budget["spec"], pods)?;
        let budget = ObjectRef { kind: budget.kind().into(), name: budget.name().into() };
        let details = [format!("{budget} {why}, so none of {} may be evicted", count(pods as usize, "healthy pod"))];
        let mut remark = Remark::new(Rule::BlocksDrain, "blocks the drain of its node", details);
        remark.fix = Some("give the budget `maxUnavailable: 1`, or run more replicas than it keeps".into());
        remark.cause = Some(budget);
        Some(remark)
    };
    budgets.filter_map(remark).collect()
}

/// Only pods that are there for good count.
fn covers(budget: &Value, object: &Value) -> bool {
    let labels = &if kind::POD.describes(object) { object } else { &object["spec"]["template"] }["metadata"]["labels"];
    let is_lasting = |kind: &&kind::Kind| kind.describes(object) && **kind != kind::JOB && **kind != kind::CRON_JOB;
    kind::WORKLOADS.iter().any(is_lasting)
        && Hook::all_of(object).is_empty()
        && selects(&budget["spec"]["selector"], labels)
}

/// The fewest that it has. A DaemonSet's number depends on the cluster.
fn replicas(object: &Value, near: &[&Value]) -> Option<u64> {
    let scales_it = |scaler: &&&Value| {
        let target = &scaler["spec"]["scaleTargetRef"];
        target["name"] == object.name() && target["kind"].as_str().unwrap_or("Deployment") == object.kind()
    };
    let least = |spec: &Value| spec["minReplicas"].as_u64().or(spec["minReplicaCount"].as_u64()).unwrap_or(1);
    let scaled = near.iter().find(scales_it).map(|scaler| least(&scaler["spec"]));
    (!kind::DAEMON_SET.describes(object)).then(|| scaled.or(object["spec"]["replicas"].as_u64()).unwrap_or(1))
}

/// As the disruption controller reckons: it rounds a percentage up.
fn obstacle(spec: &Value, pods: u64) -> Option<String> {
    let amount = |limit: &Value| match limit.text().strip_suffix('%') {
        Some(percent) => Some(pods.saturating_mul(percent.parse().ok()?).div_ceil(100)),
        None => limit.as_u64(),
    };
    let (field, is_blocking) = match (&spec["maxUnavailable"], &spec["minAvailable"]) {
        (Value::Null, Value::Null) => return Some("has neither minAvailable nor maxUnavailable".into()),
        (Value::Null, least) => ("minAvailable", amount(least)? >= pods),
        (most, _) => ("maxUnavailable", amount(most)? == 0),
    };
    is_blocking.then(|| format!("has {field}: {}", spec[field].to_string().trim_matches('"')))
}
