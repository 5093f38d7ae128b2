//! How the components are set up on every backend, so that a scenario has one verdict on all.

use std::collections::BTreeMap;

use serde_json::json;

use crate::binaries::Version;
use crate::control_plane::ClusterSpec;
use crate::control_plane::access::yaml;
use crate::control_plane::egress::{self, EgressConfig};

pub const TOKEN_FILE: &str = "tokens.csv";

/// The servers of this process that the components call.
pub struct Callbacks {
    pub extender_url: String,
    pub egress: EgressConfig,
}

#[cfg(test)]
impl Callbacks {
    pub fn unused() -> Self {
        let credentials = crate::control_plane::pki::Serving::new(&[]).unwrap();
        Self {
            extender_url: "http://unused".into(),
            egress: EgressConfig { url: "https://127.0.0.1:1".into(), credentials },
        }
    }
}

/// Names without their dashes, and values.
pub type Flags = Vec<(&'static str, String)>;

/// kubeadm's range, where charts with a fixed `clusterIP` expect to be.
pub const SERVICE_RANGE: &str = "10.96.0.0/16";

/// It would taint each new node as not ready. Simulated nodes are written with their final taints.
const TAINTING_PLUGIN: &str = "TaintNodesByCondition";

/// Gates whose API is not served by default: the gate, the minor versions, and the API.
const GATED_APIS: [(&str, std::ops::RangeInclusive<u64>, &str); 7] = [
    ("MutatingAdmissionPolicy", 32..=33, "admissionregistration.k8s.io/v1alpha1"),
    ("MutatingAdmissionPolicy", 34..=35, "admissionregistration.k8s.io/v1beta1"),
    ("DynamicResourceAllocation", 30..=30, "resource.k8s.io/v1alpha2"),
    ("DynamicResourceAllocation", 31..=31, "resource.k8s.io/v1alpha3"),
    ("DynamicResourceAllocation", 32..=33, "resource.k8s.io/v1beta1"),
    ("VolumeAttributesClass", 30..=30, "storage.k8s.io/v1alpha1"),
    ("VolumeAttributesClass", 31..=33, "storage.k8s.io/v1beta1"),
];

pub fn flags<const N: usize>(flags: [(&'static str, &str); N]) -> Flags {
    flags.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
}

/// `prefix` stands before the name of each of our files, as the API server sees it.
pub fn api_server(spec: &ClusterSpec, version: Version, prefix: &str, admission: Option<String>) -> Flags {
    // k3s and kubeadm both enable NodeRestriction.
    let asked = spec.admission_plugins.iter().map(String::as_str).filter(|plugin| *plugin != TAINTING_PLUGIN);
    let plugins: Vec<&str> = ["NodeRestriction"].into_iter().chain(asked).collect();
    let mut all = flags([
        ("token-auth-file", &format!("{prefix}{TOKEN_FILE}")),
        ("egress-selector-config-file", &format!("{prefix}{}", egress::CONFIG_FILE)),
        // The egress proxy knows a Service by its cluster IP.
        ("enable-aggregator-routing", "false"),
        ("enable-admission-plugins", &plugins.join(",")),
        ("disable-admission-plugins", TAINTING_PLUGIN),
        ("enable-priority-and-fairness", "false"),
        ("max-requests-inflight", "0"),
        ("max-mutating-requests-inflight", "0"),
    ]);
    let mut apis: BTreeMap<&str, bool> = GATED_APIS
        .iter()
        .filter(|(gate, minors, _)| spec.feature_gates.get(*gate) == Some(&true) && minors.contains(&version.minor))
        .map(|(_, _, api)| (*api, true))
        .collect();
    apis.extend(spec.runtime_config.iter().map(|(api, is_served)| (api.as_str(), *is_served)));
    let apis: Vec<String> = apis.iter().map(|(api, is_served)| format!("{api}={is_served}")).collect();
    all.extend((!apis.is_empty()).then(|| ("runtime-config", apis.join(","))));
    all.extend(admission.map(|file| ("admission-control-config-file", file)));
    let mut spec = spec.clone();
    // With it, a watch that names no resource version waits for word from etcd that the pinned 3.4 never sends.
    if (32..=34).contains(&version.minor) {
        spec.feature_gates.entry("WatchList".to_owned()).or_insert(false);
    }
    all.extend(feature_gates(&spec));
    all
}

pub fn controller_manager(spec: &ClusterSpec) -> Flags {
    let mut all = flags([
        ("leader-elect", "false"),
        ("kube-api-qps", "5000"),
        ("kube-api-burst", "10000"),
        // Policies tell controllers apart by their ServiceAccounts.
        ("use-service-account-credentials", "true"),
        // The node lifecycle controller must not judge nodes that send no heartbeat, yet must run:
        // up to 1.32, taint eviction needs an index that it adds.
        ("node-monitor-period", "24h"),
        ("node-monitor-grace-period", "48h"),
        ("node-startup-grace-period", "48h"),
        ("allocate-node-cidrs", "false"),
        ("pvclaimbinder-sync-period", "1s"),
    ]);
    all.extend(feature_gates(spec));
    all
}

pub fn scheduler(spec: &ClusterSpec, config: &str) -> Flags {
    let mut all = flags([("config", config), ("leader-elect", "false")]);
    all.extend(feature_gates(spec));
    all
}

/// Given a configuration file, the scheduler ignores its `--kubeconfig` flag.
pub fn scheduler_config(kubeconfig: &str, extender_url: &str) -> String {
    yaml(&json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": kubeconfig, "qps": 5000, "burst": 10000},
        "leaderElection": {"leaderElect": false},
        // Otherwise filtering stops once enough nodes have passed, and the extender sees only those.
        "percentageOfNodesToScore": 100,
        // The least that it takes.
        "podInitialBackoffSeconds": 1,
        "podMaxBackoffSeconds": 1,
        "extenders": [{
            "urlPrefix": extender_url,
            "filterVerb": "filter",
            "preemptVerb": "preempt",
            "nodeCacheCapable": true,
            "ignorable": false,
            "httpTimeout": "30s",
        }],
    }))
}

fn feature_gates(spec: &ClusterSpec) -> Option<(&'static str, String)> {
    let gates: Vec<String> = spec.feature_gates.iter().map(|(gate, on)| format!("{gate}={on}")).collect();
    (!gates.is_empty()).then(|| ("feature-gates", gates.join(",")))
}
