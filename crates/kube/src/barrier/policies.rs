//! Barriers for admission policies, their parameters, and webhooks. Until one has propagated, the server admits what it
//! would deny.

use std::collections::BTreeSet;

use kubetrial_model::{Json, Key, Kind, kind, lock};
use serde_json::{Value, json};

use super::{Barriers, SENTINEL, probe_selector, probe_template, template_rule};
use crate::{Answer, Result, SYSTEM_NAMESPACE};

const ASKED: &str = "kubetrial.test/parameter";

fn policy(name: &str, label: &str) -> Value {
    let constraints = json!({"resourceRules": [template_rule()], "objectSelector": probe_selector(label)});
    json!({"metadata": {"name": name}, "spec": {"failurePolicy": "Fail", "matchConstraints": constraints}})
}

fn binding(name: &str, label: &str) -> Value {
    let spec = json!({"policyName": name, "matchResources": {"objectSelector": probe_selector(label)}});
    json!({"metadata": {"name": name}, "spec": spec})
}

fn witness_name(kind: &Kind) -> String {
    let hash =
        std::hash::BuildHasher::hash_one(&std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new(), kind);
    format!("kubetrial-witness-{hash:x}")
}

impl Barriers {
    /// Policies and bindings have a cache each, so the sentinel acts only when both have its new label.
    pub(super) async fn await_policies(&self, revision: u64) -> Result<()> {
        let label = format!("policy-{revision}");
        let (mut policy, mut binding) = (policy(SENTINEL, &label), binding(SENTINEL, &label));
        policy["spec"]["validations"] = json!([{"expression": "false"}]);
        binding["spec"]["validationActions"] = json!(["Deny"]);
        futures::try_join!(self.api.upsert(&kind::POLICY, &policy), self.api.upsert(&kind::POLICY_BINDING, &binding))?;
        let is_denied = |answer: &Answer| answer.message().contains(SENTINEL);
        self.probe("the policies", &kind::POD_TEMPLATE, &probe_template(&label), is_denied).await
    }

    pub(super) async fn await_mutating_policies(&self, api_version: &str, revision: u64) -> Result<()> {
        let label = format!("mutation-{revision}");
        let (mut policy, binding) = (policy(SENTINEL, &label), binding(SENTINEL, &label));
        let expression = "[JSONPatch{op: 'add', path: '/metadata/labels/mutated', value: 'yes'}]";
        policy["spec"]["reinvocationPolicy"] = "Never".into();
        policy["spec"]["mutations"] = json!([{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}]);
        for (name, object) in [("MutatingAdmissionPolicy", policy), ("MutatingAdmissionPolicyBinding", binding)] {
            if let Some(kind) = self.catalog.find(api_version, name) {
                self.api.upsert(&kind, &object).await?;
            }
        }
        let is_mutated = |answer: &Answer| answer.body["metadata"]["labels"]["mutated"] == "yes";
        self.probe("the mutating policies", &kind::POD_TEMPLATE, &probe_template(&label), is_mutated).await
    }

    /// The sentinel's Service does not exist, so the server fails the probe without calling anything.
    pub(super) async fn await_webhooks(&self, configuration: &Kind, revision: u64) -> Result<()> {
        let label = format!("webhook-{revision}");
        let name = format!("{label}.kubetrial.test");
        let webhook = json!({
            "name": name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "clientConfig": {"service": {"namespace": SYSTEM_NAMESPACE, "name": "nobody"}},
            "objectSelector": probe_selector(&label),
            "rules": [template_rule()],
        });
        self.api.upsert(configuration, &json!({"metadata": {"name": SENTINEL}, "webhooks": [webhook]})).await?;
        let was_called = |answer: &Answer| answer.message().contains(&name);
        self.probe("the webhooks", &kind::POD_TEMPLATE, &probe_template(&label), was_called).await
    }

    /// A witness is a policy that tells a probe which revision of a parameter the server has cached.
    /// It stays for good: once the last policy with a built-in parameter kind is deleted, later ones
    /// find no parameters (Kubernetes issue 133827). Returns the kinds that had none yet.
    pub(super) async fn add_witnesses(&self, kinds: &BTreeSet<(String, String)>) -> Result<Vec<Kind>> {
        let mut added = Vec::new();
        for (api_version, name) in kinds {
            let Some(kind) = self.catalog.find(api_version, name) else { continue };
            if !lock(&self.parameter_kinds).insert(kind.clone()) {
                continue;
            }
            let name = witness_name(&kind);
            let (mut policy, mut binding) = (policy(&name, &name), binding(&name, &name));
            policy["spec"]["paramKind"] = json!({"apiVersion": api_version, "kind": kind.name});
            policy["spec"]["validations"] = json!([{
                "expression": format!("params.metadata.name != object.metadata.annotations['{ASKED}']"),
                "messageExpression": "'cached@' + params.metadata.resourceVersion",
            }]);
            binding["spec"]["validationActions"] = json!(["Warn"]);
            binding["spec"]["paramRef"] = json!({"selector": {}, "parameterNotFoundAction": "Allow"});
            self.api.upsert(&kind::POLICY, &policy).await?;
            self.api.upsert(&kind::POLICY_BINDING, &binding).await?;
            added.push(kind);
        }
        Ok(added)
    }

    /// Until the server has found a parameter kind and listed it, its policies refuse everything.
    pub(super) async fn await_witness(&self, parameters: &Kind) -> Result<()> {
        let probe = witness_probe(&parameters.key(SYSTEM_NAMESPACE, "kubetrial-nobody"));
        self.probe("a policy's parameter kind", &kind::POD_TEMPLATE, &probe, Answer::is_success).await
    }

    pub(super) async fn await_parameter(&self, key: &Key, revision: Option<u64>) -> Result<()> {
        let witnessed: Vec<Kind> =
            lock(&self.parameter_kinds).iter().filter(|kind| kind.is_version_of(&key.kind)).cloned().collect();
        for kind in witnessed {
            let key = kind.key(&key.namespace, &key.name);
            // A deleted object may linger behind a finalizer, and a written one may be gone again.
            let live = self.api.get(&key).await?.map(|object| object.revision());
            let wanted = live.map(|live| revision.unwrap_or(live));
            let is_cached = |answer: &Answer| {
                let mut warnings = answer.warnings.iter();
                let cached = warnings.find_map(|warning| warning.split_once("cached@")?.1.parse::<u64>().ok());
                if wanted.is_some() { cached >= wanted } else { cached.is_none() }
            };
            self.probe(&format!("the parameter {key}"), &kind::POD_TEMPLATE, &witness_probe(&key), is_cached).await?;
        }
        Ok(())
    }
}

fn witness_probe(parameter: &Key) -> Value {
    let mut probe = probe_template(&witness_name(&parameter.kind));
    probe["metadata"]["annotations"] = json!({ASKED: parameter.name});
    if parameter.kind.namespaced {
        probe["metadata"]["namespace"] = parameter.namespace.as_str().into();
    }
    probe
}
