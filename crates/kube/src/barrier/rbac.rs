//! Barriers for roles and their bindings, so that a step with `as` is not authorised by the old ones.

use kubetrial_model::{Json, Kind, kind};
use serde_json::{Value, json};

use super::{Barriers, SENTINEL, ServerCache};
use crate::{Probe, Request, Result, SYSTEM_NAMESPACE};

impl Barriers {
    /// Roles and bindings have a cache each, so the review passes only when both have the new revision.
    pub(super) async fn await_roles(&self, role: &Kind, binding: &Kind, revision: u64) -> Result<()> {
        let name = format!("kubetrial:barrier-{revision}");
        let mut metadata = json!({"name": SENTINEL});
        if role.namespaced {
            metadata["namespace"] = SYSTEM_NAMESPACE.into();
        }
        let rule = json!({"apiGroups": [""], "resources": ["podtemplates"], "resourceNames": [name], "verbs": ["get"]});
        let granted = json!({"metadata": metadata, "rules": [rule]});
        let bound = json!({
            "metadata": metadata,
            "roleRef": {"apiGroup": kind::RBAC, "kind": role.name, "name": metadata["name"]},
            "subjects": [{"apiGroup": kind::RBAC, "kind": "User", "name": name}],
        });
        futures::try_join!(self.api.upsert(role, &granted), self.api.upsert(binding, &bound))?;
        let asked = json!({"namespace": SYSTEM_NAMESPACE, "resource": "podtemplates", "name": name, "verb": "get"});
        let review =
            Request::create(&kind::ACCESS_REVIEW, &json!({"spec": {"user": name, "resourceAttributes": asked}}));
        let probe = Probe::start();
        while self.api.send_ok(review.clone()).await?["status"]["allowed"] != true {
            probe.again("RBAC to propagate").await?;
        }
        Ok(())
    }

    /// `admin`, `edit` and `view` are empty until the controller manager has filled them, and follow
    /// each change to the roles that they gather.
    pub async fn await_aggregated_roles(&self) -> Result<()> {
        let probe = Probe::start();
        loop {
            let (roles, _) = self.api.list(&kind::CLUSTER_ROLE, "").await?;
            let Some(behind) = roles.iter().find(|role| is_behind(role, &roles)) else { break };
            probe.again(format!("ClusterRole/{} to be aggregated", behind.name())).await?;
        }
        let _locked = self.sentinels.lock().await;
        self.await_cache(&ServerCache::ClusterRoles).await
    }
}

fn is_behind(role: &Value, roles: &[Value]) -> bool {
    let selectors = role["aggregationRule"]["clusterRoleSelectors"].items();
    let gathered = roles.iter().filter(|other| {
        other.name() != role.name() && selectors.iter().any(|selector| selects(selector, &other["metadata"]["labels"]))
    });
    let wanted: Vec<&Value> = gathered.flat_map(|other| other["rules"].items()).collect();
    let rules = role["rules"].items();
    !selectors.is_empty()
        && (wanted.iter().any(|rule| !rules.contains(rule))
            || !wanted.is_empty() && rules.iter().any(|rule| !wanted.contains(&rule)))
}

fn selects(selector: &Value, labels: &Value) -> bool {
    labels.includes(&selector["matchLabels"])
        && selector["matchExpressions"].items().iter().all(|term| {
            let value = &labels[term["key"].text()];
            match term["operator"].text() {
                "In" => term["values"].items().contains(value),
                "NotIn" => !term["values"].items().contains(value),
                "Exists" => !value.is_null(),
                _ => value.is_null(),
            }
        })
}
