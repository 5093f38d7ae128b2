//! Kinds, and the addresses of their objects. They are values and not types, since most come from users' CRDs.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde_json::Value;

use crate::Json;

/// One version of one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    pub name: Cow<'static, str>,
    pub group: Cow<'static, str>,
    pub version: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

const fn v1(group: &'static str, name: &'static str, plural: &'static str, namespaced: bool) -> Kind {
    Kind {
        name: Cow::Borrowed(name),
        group: Cow::Borrowed(group),
        version: Cow::Borrowed("v1"),
        plural: Cow::Borrowed(plural),
        namespaced,
    }
}

pub const ADMISSION: &str = "admissionregistration.k8s.io";
pub const RBAC: &str = "rbac.authorization.k8s.io";

pub static CLAIM: Kind = v1("", "PersistentVolumeClaim", "persistentvolumeclaims", true);
pub static CONFIG_MAP: Kind = v1("", "ConfigMap", "configmaps", true);
pub static ENDPOINTS: Kind = v1("", "Endpoints", "endpoints", true);
pub static EVENT: Kind = v1("", "Event", "events", true);
pub static LIMIT_RANGE: Kind = v1("", "LimitRange", "limitranges", true);
pub static NAMESPACE: Kind = v1("", "Namespace", "namespaces", false);
pub static NODE: Kind = v1("", "Node", "nodes", false);
pub static POD: Kind = v1("", "Pod", "pods", true);
pub static POD_TEMPLATE: Kind = v1("", "PodTemplate", "podtemplates", true);
pub static QUOTA: Kind = v1("", "ResourceQuota", "resourcequotas", true);
pub static REPLICATION_CONTROLLER: Kind = v1("", "ReplicationController", "replicationcontrollers", true);
pub static SECRET: Kind = v1("", "Secret", "secrets", true);
pub static SERVICE: Kind = v1("", "Service", "services", true);
pub static SERVICE_ACCOUNT: Kind = v1("", "ServiceAccount", "serviceaccounts", true);
pub static VOLUME: Kind = v1("", "PersistentVolume", "persistentvolumes", false);
pub static CONTROLLER_REVISION: Kind = v1("apps", "ControllerRevision", "controllerrevisions", true);
pub static DAEMON_SET: Kind = v1("apps", "DaemonSet", "daemonsets", true);
pub static DEPLOYMENT: Kind = v1("apps", "Deployment", "deployments", true);
pub static REPLICA_SET: Kind = v1("apps", "ReplicaSet", "replicasets", true);
pub static STATEFUL_SET: Kind = v1("apps", "StatefulSet", "statefulsets", true);
pub static CRON_JOB: Kind = v1("batch", "CronJob", "cronjobs", true);
pub static JOB: Kind = v1("batch", "Job", "jobs", true);
pub static ENDPOINT_SLICE: Kind = v1("discovery.k8s.io", "EndpointSlice", "endpointslices", true);
pub static LEASE: Kind = v1("coordination.k8s.io", "Lease", "leases", true);
pub static BUDGET: Kind = v1("policy", "PodDisruptionBudget", "poddisruptionbudgets", true);
pub static CRD: Kind = v1("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", false);
pub static API_SERVICE: Kind = v1("apiregistration.k8s.io", "APIService", "apiservices", false);
pub static PRIORITY_CLASS: Kind = v1("scheduling.k8s.io", "PriorityClass", "priorityclasses", false);
pub static CSI_NODE: Kind = v1("storage.k8s.io", "CSINode", "csinodes", false);
pub static STORAGE_CLASS: Kind = v1("storage.k8s.io", "StorageClass", "storageclasses", false);
pub static INGRESS: Kind = v1("networking.k8s.io", "Ingress", "ingresses", true);
pub static INGRESS_CLASS: Kind = v1("networking.k8s.io", "IngressClass", "ingressclasses", false);
pub static ACCESS_REVIEW: Kind = v1("authorization.k8s.io", "SubjectAccessReview", "subjectaccessreviews", false);
pub static ROLE: Kind = v1(RBAC, "Role", "roles", true);
pub static ROLE_BINDING: Kind = v1(RBAC, "RoleBinding", "rolebindings", true);
pub static CLUSTER_ROLE: Kind = v1(RBAC, "ClusterRole", "clusterroles", false);
pub static CLUSTER_ROLE_BINDING: Kind = v1(RBAC, "ClusterRoleBinding", "clusterrolebindings", false);
pub static POLICY: Kind = v1(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", false);
pub static POLICY_BINDING: Kind =
    v1(ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", false);
pub static MUTATING_WEBHOOKS: Kind =
    v1(ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", false);
pub static VALIDATING_WEBHOOKS: Kind =
    v1(ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", false);

/// The built-in kinds that are pods or make them.
pub static WORKLOADS: [&Kind; 8] =
    [&CRON_JOB, &DEPLOYMENT, &DAEMON_SET, &STATEFUL_SET, &JOB, &REPLICA_SET, &REPLICATION_CONTROLLER, &POD];

impl Kind {
    /// The served versions of a CustomResourceDefinition.
    pub fn of_crd(crd: &Value) -> Vec<Self> {
        let spec = &crd["spec"];
        let served = spec["versions"].items().iter().filter(|version| version["served"] == true);
        served
            .map(|version| Self {
                name: spec["names"]["kind"].text().to_owned().into(),
                group: spec["group"].text().to_owned().into(),
                version: version["name"].text().to_owned().into(),
                plural: spec["names"]["plural"].text().to_owned().into(),
                namespaced: spec["scope"] == "Namespaced",
            })
            .collect()
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_string() } else { format!("{}/{}", self.group, self.version) }
    }

    /// `pods` or `jobs.batch`: the name of its CRD, and of its count in a quota.
    pub fn resource(&self) -> String {
        if self.group.is_empty() { self.plural.to_string() } else { format!("{}.{}", self.plural, self.group) }
    }

    /// Whether `object` is of this kind, in any version.
    pub fn describes(&self, object: &Value) -> bool {
        object.kind() == self.name && object.group() == self.group
    }

    pub fn is_version_of(&self, other: &Self) -> bool {
        self.name == other.name && self.group == other.group
    }

    pub fn is_workload(&self) -> bool {
        WORKLOADS.contains(&self)
    }

    /// `api/v1` or `apis/apps/v1`.
    pub fn root(&self) -> String {
        format!("{}/{}", if self.group.is_empty() { "api" } else { "apis" }, self.api_version())
    }

    /// An empty `namespace` is all of them.
    pub fn collection(&self, namespace: &str) -> String {
        if self.namespaced && !namespace.is_empty() {
            format!("/{}/namespaces/{}/{}", self.root(), escape(namespace), self.plural)
        } else {
            format!("/{}/{}", self.root(), self.plural)
        }
    }

    pub fn key(&self, namespace: &str, name: &str) -> Key {
        let namespace = if self.namespaced { namespace } else { "" };
        Key { kind: self.clone(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn key_of(&self, object: &Value) -> Key {
        self.key(object.namespace(), object.name())
    }
}

/// The address of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.collection(&self.namespace), escape(&self.name))
    }

    /// Whether both name one object, perhaps in different versions.
    pub fn is_same_object(&self, other: &Self) -> bool {
        self.name == other.name && self.namespace == other.namespace && self.kind.is_version_of(&other.kind)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name, self.name)
    }
}

fn escape(segment: &str) -> String {
    let mut escaped = String::with_capacity(segment.len());
    for byte in segment.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_path_segment() {
        assert_eq!(POD.key("a b", "x/status?y").path(), "/api/v1/namespaces/a%20b/pods/x%2Fstatus%3Fy");
    }

    #[test]
    fn a_cluster_scoped_key_has_no_namespace() {
        assert_eq!(STORAGE_CLASS.key("shop", "fast").path(), "/apis/storage.k8s.io/v1/storageclasses/fast");
    }
}
