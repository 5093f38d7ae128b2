//! What Helm knows of an object beyond its content: its release, and when it is written. A chart is no bag of objects,
//! so this travels with each of them from the render to the cluster.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Json, Manifest, ObjectRef, kind};

pub const HOOK_ANNOTATION: &str = "helm.sh/hook";
pub const DEFAULT_RELEASE: &str = "release";
/// The annotation that says when Helm deletes a hook.
pub const DELETE_POLICY_ANNOTATION: &str = "helm.sh/hook-delete-policy";
/// The hook phases of `helm install`, in order.
pub const INSTALL_PHASES: [&str; 2] = ["pre-install", "post-install"];
/// The hook phases of `helm upgrade`, in order.
pub const UPGRADE_PHASES: [&str; 2] = ["pre-upgrade", "post-upgrade"];
/// The API server's limit on the data of a Secret, in which Helm stores a release.
pub const MAX_RELEASE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HelmVersion {
    Three = 3,
    #[default]
    Four = 4,
}

impl std::str::FromStr for HelmVersion {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().trim_start_matches('v') {
            "3" => Ok(Self::Three),
            "4" => Ok(Self::Four),
            _ => Err("expected 3 or 4"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub helm: HelmVersion,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChartOrigin {
    pub release: Release,
    /// As Helm names it: `app/templates/job.yaml`.
    pub template: String,
    /// It is from a `crds` folder, and so no part of the release.
    pub is_from_crds: bool,
    /// The turns of other hooks of its kind and name. Only one object can have that name, so it takes these too.
    pub stands_in_for: Vec<Hook>,
    /// The bytes that Helm would store for the release. It is measured only where it may exceed [`MAX_RELEASE_BYTES`].
    pub stored_size: Option<usize>,
}

/// Why Helm would reject a release before it writes any of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", content = "facts")]
pub enum ReleaseError {
    /// The kind of `of`, from `template`, is defined only by `crd_template` of the same release.
    CrdInTemplates { of: ObjectRef, template: String, crd_template: String },
    /// `size` exceeds [`MAX_RELEASE_BYTES`].
    TooLarge { release: String, size: usize },
}

/// One turn of a hook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    pub phase: String,
    pub weight: i64,
    /// Its delete policy has `hook-succeeded`, so Helm deletes it at the end of the phase.
    pub is_deleted_on_success: bool,
}

impl Hook {
    /// By the object's annotations. Helm takes a weight that is no number for 0.
    pub fn all_of(object: &Value) -> Vec<Self> {
        let weight = object["metadata"]["annotations"]["helm.sh/hook-weight"].text().parse().unwrap_or(0);
        let is_deleted_on_success = !kind::CRD.describes(object)
            && annotation_list(object, DELETE_POLICY_ANNOTATION).iter().any(|policy| policy == "hook-succeeded");
        let phases = annotation_list(object, HOOK_ANNOTATION).into_iter();
        phases.map(|phase| Self { phase, weight, is_deleted_on_success }).collect()
    }

    /// Whether the object exists after an install or an upgrade with these `phases`, if it did not before.
    pub fn remains_after(manifest: &Manifest, phases: [&str; 2]) -> bool {
        let is_template = manifest.chart.as_ref().is_some_and(|origin| !origin.is_from_crds);
        let turns = Self::turns_of(manifest);
        let last_turn = phases.iter().rev().find_map(|phase| turns.iter().rfind(|turn| turn.phase == *phase));
        !is_template
            || Self::all_of(&manifest.object).is_empty()
            || last_turn.is_some_and(|turn| !turn.is_deleted_on_success)
    }

    /// Its own, and those that it stands in for.
    pub fn turns_of(manifest: &Manifest) -> Vec<Self> {
        let others = manifest.chart.iter().flat_map(|origin| &origin.stands_in_for).cloned();
        Self::all_of(&manifest.object).into_iter().chain(others).collect()
    }
}

/// The words of one of Helm's comma-separated annotations.
pub fn annotation_list(object: &Value, name: &str) -> Vec<String> {
    let words = object["metadata"]["annotations"][name].text().split(',');
    words.map(|word| word.trim().to_lowercase()).filter(|word| !word.is_empty()).collect()
}

/// A hook that Helm would wait for in vain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StuckHook {
    pub of: ObjectRef,
    pub phase: String,
    pub template: String,
    pub obstacle: HookObstacle,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", content = "facts")]
pub enum HookObstacle {
    /// Its pod needs this object, or a key of it, which the chart writes only after the hook.
    MadeLater(ObjectRef),
    /// Its pod needs this hook of an earlier phase, which Helm deletes at the end of that phase.
    DeletedBefore(ObjectRef),
    /// In the server's words.
    PodRefused(String),
    /// A Job that is suspended, or has a parallelism of 0.
    Suspended,
    /// A Pod whose `restartPolicy` is `Always`.
    Restarts,
}

/// Where a built-in workload has its pods' spec, as a JSON pointer.
pub fn pod_spec_pointer(object: &Value) -> Option<&'static str> {
    match (object.group(), object.kind()) {
        ("", "Pod") => Some("/spec"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
        ("", "ReplicationController")
        | ("batch", "Job")
        | ("apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") => {
            Some("/spec/template/spec")
        }
        _ => None,
    }
}

/// The spec of a built-in workload's pods. `None` for any other kind.
pub fn get_pod_spec(object: &Value) -> Option<&Value> {
    Some(object.pointer(pod_spec_pointer(object)?).unwrap_or(&Value::Null))
}

/// Whether it has `helm.sh/resource-policy: keep`, so that neither an upgrade nor an uninstall deletes it.
pub fn has_keep_policy(object: &Value) -> bool {
    object["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
}

/// An object of its own namespace without which a pod cannot start.
#[derive(Clone, Debug, PartialEq)]
pub struct PodNeed {
    pub object: ObjectRef,
    pub key: Option<String>,
}

impl PodNeed {
    /// Leaves out what is optional, what no container mounts, and what every namespace has.
    pub fn all_of(pod_spec: &Value) -> Vec<Self> {
        let mut needs = Vec::new();
        let mut add = |kind: &str, name: &Value, reference: &Value| {
            let is_given =
                [("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")].contains(&(kind, name.text()));
            if name.text().is_empty() || is_given || reference["optional"] == true {
                return;
            }
            let object = ObjectRef { kind: kind.into(), name: name.text().into() };
            let keys = reference["items"].items().iter().chain([reference]).filter_map(|item| item["key"].as_str());
            let keys = [None].into_iter().chain(keys.map(|key| Some(key.to_owned())));
            needs.extend(keys.map(|key| Self { object: object.clone(), key }));
        };
        let account = Some(&pod_spec["serviceAccountName"]).filter(|name| !name.text().is_empty());
        add("ServiceAccount", account.unwrap_or(&pod_spec["serviceAccount"]), &Value::Null);

        let containers = || pod_spec["initContainers"].items().iter().chain(pod_spec["containers"].items());
        for volume in pod_spec["volumes"].items() {
            add("PersistentVolumeClaim", &volume["persistentVolumeClaim"]["claimName"], &Value::Null);
            if containers().flat_map(|one| one["volumeMounts"].items()).any(|mount| mount["name"] == volume["name"]) {
                for source in volume["projected"]["sources"].items().iter().chain([volume]) {
                    let secret = &source["secret"];
                    add("Secret", secret.get("secretName").unwrap_or(&secret["name"]), secret);
                    add("ConfigMap", &source["configMap"]["name"], &source["configMap"]);
                }
            }
        }
        for container in containers() {
            let variables = container["env"].items().iter().map(|variable| &variable["valueFrom"]);
            for from in container["envFrom"].items().iter().chain(variables) {
                for field in ["secretRef", "secretKeyRef", "configMapRef", "configMapKeyRef"] {
                    let kind = if field.starts_with("secret") { "Secret" } else { "ConfigMap" };
                    add(kind, &from[field]["name"], &from[field]);
                }
            }
        }
        needs
    }

    /// `object` is as stored, or as written.
    pub fn is_met_by(&self, object: &Value) -> bool {
        let has =
            |key: &String| ["data", "binaryData", "stringData"].iter().any(|field| object[field].get(key).is_some());
        object.api_version() == "v1"
            && object.kind() == self.object.kind
            && object.name() == self.object.name
            && self.key.as_ref().is_none_or(has)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_needs_only_what_would_keep_it_from_starting() {
        let spec = json!({
            "serviceAccount": "old-spelling",
            "imagePullSecrets": [{"name": "pull"}],
            "volumes": [
                {"name": "a", "secret": {"secretName": "mounted", "items": [{"key": "k"}]}},
                {"name": "b", "secret": {"secretName": "unmounted"}},
                {"name": "c", "projected": {"sources": [{"configMap": {"name": "kube-root-ca.crt"}}, {"configMap": {"name": "part"}}]}},
            ],
            "initContainers": [{"volumeMounts": [{"name": "a"}, {"name": "c"}]}],
            "containers": [{
                "envFrom": [{"secretRef": {"name": "spare", "optional": true}}],
                "env": [{"value": "plain"}, {"valueFrom": {"configMapKeyRef": {"name": "one", "key": "x"}}}],
            }],
        });
        let show = |need: &PodNeed| format!("{} {}", need.object, need.key.as_deref().unwrap_or("-"));
        assert_eq!(
            PodNeed::all_of(&spec).iter().map(show).collect::<Vec<_>>().join(", "),
            "ServiceAccount/old-spelling -, Secret/mounted -, Secret/mounted k, ConfigMap/part -, ConfigMap/one -, ConfigMap/one x"
        );
    }
}
