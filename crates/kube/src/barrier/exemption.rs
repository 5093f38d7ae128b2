//! Keeps a suite's policies and webhooks off what kubetrial does for itself: nodes, kubelets, probes, clean-up.

use kubetrial_model::{Json, User, kind};
use serde_json::{Value, json};

use crate::{Api, SYSTEM_NAMESPACE};

const SIMULATOR: &str = "kubetrial:simulator";
const CONDITION_NAME: &str = "kubetrial.test/not-the-simulator";

/// The identity for requests that are not on trial.
pub fn simulator(admin: &Api) -> Api {
    admin.as_user(User { user: SIMULATOR.into(), groups: vec!["system:masters".into()], ..User::default() })
}

/// Edits a policy or a webhook configuration; any other object stays as it is. So does a malformed
/// one, for the API server to refuse. Entries are appended, so that the user's keep their indexes.
pub fn exempt_simulator(object: &mut Value) {
    if object.group() != kind::ADMISSION {
        return;
    }
    if object.kind().ends_with("AdmissionPolicy") {
        if let Some(spec) = object.get_mut("spec") {
            skip_user(spec);
            // A missing parameter is refused before any condition is looked at.
            spec.get_mut("matchConstraints").into_iter().for_each(skip_namespace);
        }
    } else if let Some(Value::Array(webhooks)) = object.get_mut("webhooks") {
        for webhook in webhooks {
            skip_user(webhook);
            skip_namespace(webhook);
        }
    }
}

fn skip_user(holder: &mut Value) {
    // The barriers for nodes rely on these two controllers. The controller manager, which may start after
    // the install, first makes a ServiceAccount for each controller.
    let controller = "system:serviceaccount:kube-system";
    let expression = format!(
        "!(request.userInfo.username in ['{SIMULATOR}', '{controller}:ttl-controller', '{controller}:node-controller'] \
         || request.userInfo.username == 'system:kube-controller-manager' && request.resource.resource == 'serviceaccounts')"
    );
    append(holder, "matchConditions", json!({"name": CONDITION_NAME, "expression": expression}));
}

fn skip_namespace(holder: &mut Value) {
    let Some(holder) = holder.as_object_mut() else { return };
    let selector = holder.entry("namespaceSelector").or_insert(Value::Null);
    if selector.is_null() {
        *selector = json!({});
    }
    let term = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [SYSTEM_NAMESPACE]});
    append(selector, "matchExpressions", term);
}

fn append(holder: &mut Value, key: &str, item: Value) {
    let Some(holder) = holder.as_object_mut() else { return };
    match holder.entry(key).or_insert(Value::Null) {
        Value::Array(items) if !items.contains(&item) => items.push(item),
        unset @ Value::Null => *unset = json!([item]),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(spec: Value) -> Value {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "spec": spec})
    }

    #[test]
    fn the_users_conditions_stay_first_and_ours_is_added_once() {
        let mut object = policy(json!({"matchConstraints": {}, "matchConditions": [{"name": "theirs"}]}));
        exempt_simulator(&mut object);
        exempt_simulator(&mut object);
        let names: Vec<_> = object["spec"]["matchConditions"].items().iter().map(|c| c["name"].text()).collect();
        assert_eq!(names, ["theirs", CONDITION_NAME]);
    }

    #[test]
    fn a_malformed_policy_is_left_for_the_server_to_refuse() {
        for spec in [json!("text"), json!({"matchConstraints": 3, "matchConditions": "x"})] {
            let mut object = policy(spec.clone());
            exempt_simulator(&mut object);
            assert_eq!(object, policy(spec));
        }
    }
}
