//! The order in which a source's objects are created: as written, wherever that works.

use itertools::Itertools;
use kubetrial_model::{Json, Manifest, Release, kind};
use serde_json::Value;

use super::release::turns::is_hook;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RuleOrder {
    /// A policy or webhook judges the objects that are written after it, and every workload.
    AsWritten,
    /// They come last: set-up is not on trial.
    Last,
}

/// Objects below this rank are what others need in order to be admitted.
const ORDINARY_RANK: u8 = 3;

/// A release keeps the order that Helm has rendered it in, so its policies and webhooks follow its workloads.
pub fn sorted<'m>(manifests: impl IntoIterator<Item = &'m Manifest>, rules: RuleOrder) -> Vec<&'m Manifest> {
    let all: Vec<&Manifest> = manifests.into_iter().collect();
    let mut ranked = Vec::new();
    // What is listed after a release with such rules is written after all of it, and so is judged by them.
    let mut stage = 0;
    for part in all.chunk_by(|one, other| get_release(one) == get_release(other)) {
        let is_release = get_release(part[0]).is_some();
        // A policy takes a second to act, by when Helm has written the kinds that it sorts after it.
        let is_policy = |object: &Value| object.group() == kind::ADMISSION && object.kind().contains("Policy");
        let mut max_rank = ORDINARY_RANK;
        for &manifest in part.iter().sorted_by_key(|manifest| is_release && is_policy(&manifest.object)) {
            let rank = rank(&manifest.object, &all, rules);
            max_rank = max_rank.max(rank);
            let key = if rank < ORDINARY_RANK { (0, rank) } else { (stage, if is_release { max_rank } else { rank }) };
            ranked.push((key, manifest));
        }
        stage += usize::from(is_release && part.iter().any(|manifest| manifest.object.group() == kind::ADMISSION));
    }
    ranked.into_iter().sorted_by_key(|(key, _)| *key).map(|(_, manifest)| manifest).collect()
}

/// `None` for a hook, and for an object of a `crds` directory.
fn get_release(manifest: &Manifest) -> Option<&Release> {
    manifest.chart.as_ref().filter(|origin| !origin.is_from_crds && !is_hook(manifest)).map(|origin| &origin.release)
}

fn rank(object: &Value, all: &[&Manifest], rules: RuleOrder) -> u8 {
    let is = |kinds: &[&kind::Kind]| kinds.iter().any(|kind| kind.describes(object));
    if is(&[&kind::NAMESPACE]) {
        0
    } else if is(&[&kind::CRD]) {
        1
    } else if is(&[&kind::NODE, &kind::STORAGE_CLASS, &kind::INGRESS_CLASS, &kind::VOLUME]) || is_parameter(object, all)
    {
        2
    } else if is(&[&kind::ROLE_BINDING, &kind::CLUSTER_ROLE_BINDING]) || is_account_token(object) {
        4
    } else if is(&kind::WORKLOADS) {
        5
    } else if object.group() == kind::ADMISSION && rules == RuleOrder::Last {
        6
    } else {
        ORDINARY_RANK
    }
}

/// The token controller deletes such a Secret if its ServiceAccount is not there.
fn is_account_token(object: &Value) -> bool {
    kind::SECRET.describes(object) && object["type"] == "kubernetes.io/service-account-token"
}

fn is_parameter(object: &Value, all: &[&Manifest]) -> bool {
    let rules = || all.iter().map(|manifest| &manifest.object).filter(|rule| rule.group() == kind::ADMISSION);
    rules().any(|policy| policy["spec"]["paramKind"].kind() == object.kind())
        && rules().map(|binding| &binding["spec"]["paramRef"]).any(|reference| {
            let selector = &reference["selector"];
            reference["name"] == object.name()
                || !selector.is_null() && object["metadata"]["labels"].includes(&selector["matchLabels"])
        })
}

/// Objects of one family do not affect each other's admission, so no barrier is needed between them.
pub fn family(object: &Value) -> &str {
    if object.group() == kind::ADMISSION { kind::ADMISSION } else { object.kind() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn order(rules: RuleOrder) -> Vec<String> {
        let admission = "admissionregistration.k8s.io/v1";
        let objects = [
            ("apps/v1", "Deployment", "web", json!({})),
            (admission, "ValidatingAdmissionPolicy", "policy", json!({"paramKind": {"kind": "ConfigMap"}})),
            (admission, "ValidatingAdmissionPolicyBinding", "binding", json!({"paramRef": {"name": "limits"}})),
            ("v1", "ConfigMap", "judged", json!({})),
            ("v1", "ConfigMap", "limits", json!({})),
            ("v1", "Namespace", "shop", json!({})),
        ];
        let manifests = objects.map(|(version, kind, name, spec)| Manifest {
            object: json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}),
            at: Default::default(),
            chart: None,
        });
        sorted(&manifests, rules).iter().map(|manifest| manifest.object.name().to_owned()).collect()
    }

    #[test]
    fn a_policy_in_the_input_follows_its_parameter_and_precedes_what_it_judges() {
        assert_eq!(order(RuleOrder::AsWritten), ["shop", "limits", "policy", "binding", "judged", "web"]);
    }

    #[test]
    fn a_policy_in_the_set_up_judges_none_of_it() {
        assert_eq!(order(RuleOrder::Last), ["shop", "limits", "judged", "web", "policy", "binding"]);
    }
}
