//! Makes the suite's `failurePolicy: Ignore` webhooks fail closed for the run's requests, so that none admits by being
//! unreachable. Other people's requests keep `Ignore`, or a broken webhook under test would block the cluster.

use kubetrial_cluster::control_plane::existing::RUN_MARKER;
use kubetrial_kube::barrier::{Pending, Write};
use kubetrial_kube::{Probe, Request};
use kubetrial_model::{Failure, Json, kind};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::cluster::Cluster;

const CONDITION_NAME: &str = "kubetrial.test/requester";
/// Of the name of the copy that handles other people's requests.
const COPY_PREFIX: &str = "others.";

/// Held until an edit has propagated, so that a case which finds nothing left to edit does not overtake it.
static EDIT_LOCK: Mutex<()> = Mutex::const_new(());

/// Call before each action: an earlier one, or an operator, may have written a configuration. The install runs with
/// `Ignore`, since its webhooks may precede their servers.
pub async fn fail_closed(cluster: &Cluster) -> Result<(), Failure> {
    if !cluster.is_existing() {
        return Ok(());
    }
    let _guard = EDIT_LOCK.lock().await;
    let mut pending = Pending::default();
    for kind in [&kind::VALIDATING_WEBHOOKS, &kind::MUTATING_WEBHOOKS] {
        let probe = Probe::start();
        loop {
            let configurations = cluster.simulator.list(kind, "").await?.0;
            let Some(mut configuration) = configurations.into_iter().find(|configuration| {
                !cluster.is_foreign(configuration) && configuration["webhooks"].items().iter().any(fails_open)
            }) else {
                break;
            };
            let key = kind.key_of(&configuration);
            configuration["webhooks"] =
                split_webhooks(configuration["webhooks"].items(), &build_condition(cluster).await?);
            let response = cluster.simulator.send(Request::replace(&key, &configuration)).await?;
            if let Some(stored) = response.success_or(&[404, 409])? {
                pending.note(&key, &stored, Write::Updated);
            }
            probe.again(format!("{key} to keep `failurePolicy: Fail`")).await?;
        }
    }
    cluster.propagate(&mut pending).await
}

/// A CEL expression that is true for a request through the gateway, and for any request in a case's namespace.
async fn build_condition(cluster: &Cluster) -> Result<String, Failure> {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let kind = cluster.catalog.kind_of(&review).ok_or_else(|| Failure::cluster("SelfSubjectReview is not served"))?;
    let review = cluster.admin.send_ok(Request::create(&kind, &review)).await?;
    let username = &review["status"]["userInfo"]["username"];
    Ok(format!(
        "request.userInfo.username == {username} \
         || has(request.userInfo.extra) && '{RUN_MARKER}' in request.userInfo.extra \
         || has(request.namespace) && request.namespace.matches('^kt-[a-z0-9]{{10}}$')"
    ))
}

fn is_split(webhook: &Value) -> bool {
    webhook["matchConditions"].items().iter().any(|condition| condition["name"] == CONDITION_NAME)
}

fn is_copy(webhook: &Value) -> bool {
    is_split(webhook) && webhook["name"].text().starts_with(COPY_PREFIX)
}

fn fails_open(webhook: &Value) -> bool {
    webhook["failurePolicy"] == "Ignore" && !is_copy(webhook)
}

/// Each webhook that fails open keeps its name and index for the requests that meet `condition`, and a copy takes the
/// rest. So exactly one of the two is called.
fn split_webhooks(webhooks: &[Value], condition: &str) -> Value {
    let restrict = |webhook: &Value, expression: String| {
        let mut conditions = webhook["matchConditions"].items().to_vec();
        conditions.retain(|condition| condition["name"] != CONDITION_NAME);
        conditions.push(json!({"name": CONDITION_NAME, "expression": expression}));
        let mut restricted = webhook.clone();
        restricted["matchConditions"] = conditions.into();
        restricted
    };
    let mut split = webhooks.to_vec();
    let mut copies = Vec::new();
    for webhook in split.iter_mut().filter(|webhook| fails_open(webhook)) {
        let copy = copies.push_mut(restrict(webhook, format!("!({condition})")));
        copy["name"] = format!("{COPY_PREFIX}{}", webhook["name"].text()).into();
        *webhook = restrict(webhook, condition.to_owned());
        webhook["failurePolicy"] = "Fail".into();
    }
    // A patch may have restored `Ignore` on a webhook that has its copy already.
    split.retain(|webhook| copies.iter().all(|copy| copy["name"] != webhook["name"]));
    split.into_iter().chain(copies).collect()
}

#[test]
fn a_webhook_is_split_once_even_if_ignore_is_restored() {
    let webhooks =
        [json!({"name": "a.test", "failurePolicy": "Ignore"}), json!({"name": "b.test", "failurePolicy": "Fail"})];
    let split = split_webhooks(&webhooks, "ours");
    let build_conditions = |expression| json!([{"name": CONDITION_NAME, "expression": expression}]);
    let expected = json!([
        {"name": "a.test", "failurePolicy": "Fail", "matchConditions": build_conditions("ours")},
        {"name": "b.test", "failurePolicy": "Fail"},
        {"name": "others.a.test", "failurePolicy": "Ignore", "matchConditions": build_conditions("!(ours)")},
    ]);
    assert_eq!(split, expected);
    assert!(!split.items().iter().any(fails_open));

    let mut restored = split;
    restored[0]["failurePolicy"] = "Ignore".into();
    assert_eq!(split_webhooks(restored.items(), "ours"), expected);
}
