//! Decides whether a request may reach an existing cluster: it may create, and change only what the suite made.
//!
//! This prevents accidents. It does not confine a hostile suite, whose programs can read the kubeconfig themselves.

use hyper::body::Bytes;
use kubetrial_kube::{Error, Result, SYSTEM_NAMESPACE};
use kubetrial_model::traffic::{Exchange, Verb};
use kubetrial_model::{Json, Key, kind, listed};
use serde_json::Value;

use super::dependents::{OwnerGraph, list_created_claims, may_adopt};
use super::ledger::{Ledger, describe_key};
use crate::proxy::wire;

/// What they are sent is only answered, and never stored.
const REVIEW_GROUPS: [&str; 2] = ["authorization.k8s.io", "authentication.k8s.io"];

pub enum Leave {
    Pass,
    /// It may create this object, which then belongs in the ledger.
    Enter(Key),
}

/// Once the last policy with such parameters is deleted, later ones find none until the API server is restarted
/// (Kubernetes issue 133827). That would break other people's policies.
pub fn has_built_in_parameters(object: &Value) -> bool {
    let parameters = &object["spec"]["paramKind"];
    let is_built_in = !parameters.group().contains('.') || parameters.group().ends_with(".k8s.io");
    object.group() == kind::ADMISSION && parameters.is_object() && is_built_in
}

/// It changes nothing, whatever it is aimed at.
pub fn is_harmless(request: &Exchange, body: &Bytes) -> bool {
    match request.verb {
        _ if ["exec", "attach"].contains(&request.subresource.as_str()) => false,
        Verb::Get | Verb::List | Verb::Watch => true,
        // With options in its body, the server ignores those in the query.
        Verb::Delete | Verb::DeleteCollection => wire::is_dry_delete(body) || request.dry_run && body.is_empty(),
        Verb::Create | Verb::Update | Verb::Patch => {
            request.dry_run && !request.is_stream || REVIEW_GROUPS.contains(&request.group.as_str())
        }
    }
}

/// The error for a request to `key` that is not forwarded.
pub fn build_rejection(request: &Exchange, key: &Key, reason: &str) -> Error {
    let target = if key.name.is_empty() { request.path.clone() } else { describe_key(key) };
    Error::Foreign(format!("with --context, kubetrial will not {} {target}: {reason}", request.verb))
}

pub async fn check(ledger: &Ledger, request: &Exchange, body: &Bytes) -> Result<Leave> {
    if is_harmless(request, body) {
        return Ok(Leave::Pass);
    }
    let mut key = ledger.key_of(request);
    let mut is_create = request.verb == Verb::Create && key.name.is_empty();
    let sent = wire::object(body, request).unwrap_or_default();
    if is_create {
        key.name = sent.name;
    }
    // A Binding is not stored: it changes the pod of its name.
    if request.group.is_empty() && request.resource == "bindings" {
        key.kind = kind::POD.clone();
        is_create = false;
    }
    let refuse = |why: &str| Err(build_rejection(request, &key, why));
    if key.kind == kind::NODE {
        return refuse("it touches no Node");
    }
    if key.kind.group == kind::ADMISSION && serde_yaml::from_slice(body).is_ok_and(|it| has_built_in_parameters(&it)) {
        return refuse("removing a policy with parameters of a built-in kind can break the cluster's later policies");
    }
    let is_system_namespace = key.kind == kind::NAMESPACE && key.name == SYSTEM_NAMESPACE;
    if is_system_namespace && request.verb != Verb::Delete || ledger.owns_namespace(&key.namespace).await? {
        return Ok(Leave::Pass);
    }
    // As an operator does that has found somebody else's custom resource, or a check that runs their CronJob.
    let is_for_another = sent.owner_uids.iter().any(|owner| !ledger.has_uid(owner));
    let enter =
        || if is_for_another { refuse("this run did not make its owner") } else { Ok(Leave::Enter(key.clone())) };
    if is_create {
        // The server refuses a name that is taken.
        return enter();
    }
    if key.name.is_empty() {
        return refuse("that reaches beyond the run's own namespaces");
    }
    match ledger.look_up(&key).await? {
        None if request.verb == Verb::Delete || !request.subresource.is_empty() => Ok(Leave::Pass),
        None => enter(),
        Some(live) if !ledger.owns(&live).await? => refuse("this run did not make it"),
        Some(live) if request.verb == Verb::Delete && may_adopt(ledger, &key) => {
            let dependents = OwnerGraph::list(ledger, [&key].into_iter()).await?.find_dependents(ledger, live.uid());
            // The policy is a plain string in JSON and in protobuf.
            if String::from_utf8_lossy(body).contains("Orphan") {
                ledger.enter_all(&dependents.created).await?;
            } else if !dependents.adopted.is_empty() {
                let names: Vec<String> = dependents.adopted.iter().map(describe_key).collect();
                let names = listed(names.iter().map(String::as_str));
                return refuse(&format!("that would also delete {names}, which this run did not make"));
            }
            ledger.enter_all(&list_created_claims(ledger, &key, live.uid()).await?).await?;
            Ok(Leave::Pass)
        }
        Some(_) => Ok(Leave::Pass),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("GET /api/v1/nodes?watch=true", "", true)]
    #[case("POST /api/v1/nodes?dryRun=All", "{}", true)]
    #[case("POST /apis/authorization.k8s.io/v1/subjectaccessreviews", "{}", true)]
    #[case("DELETE /api/v1/namespaces/a", r#"{"dryRun": ["All"]}"#, true)]
    #[case("DELETE /api/v1/namespaces/a?dryRun=All", r#"{"gracePeriodSeconds": 0}"#, false)]
    #[case("GET /api/v1/namespaces/a/pods/b/exec", "", false)]
    #[case("POST /api/v1/nodes/a/proxy/run?dryRun=All", "", false)]
    #[case("PATCH /api/v1/nodes/a", "{}", false)]
    fn only_what_cannot_change_anything_passes_unchecked(
        #[case] line: &str,
        #[case] body: &'static str,
        #[case] expected: bool,
    ) {
        let (method, uri) = line.split_once(' ').unwrap();
        let request = Exchange::of(&method.parse().unwrap(), &uri.parse().unwrap());
        assert_eq!(is_harmless(&request, &body.into()), expected);
    }

    #[test]
    fn parameters_of_a_custom_kind_are_safe_to_remove() {
        let policy = |api_version: &str| {
            let spec = json!({"paramKind": {"apiVersion": api_version, "kind": "Limit"}});
            has_built_in_parameters(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "spec": spec}))
        };
        assert_eq!(["v1", "apps/v1", "storage.k8s.io/v1", "example.com/v1"].map(policy), [true, true, true, false]);
    }
}
