//! What keeps a kubelet from starting a pod, in the real kubelet's words.
//!
//! A missing Secret is a common bug of charts, and on a real node it means that the pod never becomes ready.

use kubetrial_kube::Store;
use kubetrial_model::{Json, Kind, kind};
use serde_json::Value;

/// The kinds that a pod may wait for.
pub static NEEDED_KINDS: [&Kind; 3] = [&kind::SECRET, &kind::CONFIG_MAP, &kind::CLAIM];

#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The kubelet does not admit the pod.
    OtherOs { reason: &'static str, message: &'static str },
    /// No container starts.
    Mount(String),
    /// This container does not start, nor do those that wait for it.
    Config { container: String, message: String },
}

impl Obstacle {
    pub fn message(&self) -> &str {
        match self {
            Self::OtherOs { message, .. } => message,
            Self::Mount(message) | Self::Config { message, .. } => message,
        }
    }
}

/// In the order in which a kubelet meets them. Only `Config` comes more than once.
pub fn obstacles(pod: &Value, node: &Value, store: &Store) -> Vec<Obstacle> {
    let needs = PodNeeds { pod, store };
    if let Some(obstacle) = other_os(pod, node).or_else(|| needs.mounts()) {
        return vec![obstacle];
    }
    let blocked = |container: &Value| {
        Some(Obstacle::Config { container: container["name"].text().to_owned(), message: needs.config(container)? })
    };
    match pod["spec"]["initContainers"].items().iter().find_map(blocked) {
        Some(first) => vec![first],
        None => pod["spec"]["containers"].items().iter().filter_map(blocked).collect(),
    }
}

/// Why a pod's readiness gates keep it unready, if they do.
pub fn closed_gates(pod: &Value) -> Option<String> {
    let gates = pod["spec"]["readinessGates"].items().iter().map(|gate| gate["conditionType"].text());
    let closed = gates.filter_map(|gate| match pod.condition(gate)["status"].as_str() {
        Some("True") => None,
        Some(status) => Some(format!("the status of pod readiness gate {gate:?} is not \"True\", but {status}")),
        None => Some(format!("corresponding condition of pod readiness gate {gate:?} does not exist.")),
    });
    Some(closed.collect::<Vec<_>>().join(", ")).filter(|message| !message.is_empty())
}

fn other_os(pod: &Value, node: &Value) -> Option<Obstacle> {
    let os = node["status"]["nodeInfo"]["operatingSystem"].as_str().filter(|os| !os.is_empty())?;
    let differs = |wanted: &Value| wanted.as_str().is_some_and(|wanted| wanted != os);
    if differs(&pod["metadata"]["labels"]["kubernetes.io/os"]) {
        let message = "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label";
        return Some(Obstacle::OtherOs { reason: "PodOSSelectorNodeLabelDoesNotMatch", message });
    }
    let message = "Failed to admit pod as the OS field doesn't match node OS";
    differs(&pod["spec"]["os"]["name"]).then_some(Obstacle::OtherOs { reason: "PodOSNotSupported", message })
}

struct PodNeeds<'a> {
    pod: &'a Value,
    store: &'a Store,
}

/// How a reference falls short.
enum Lack<'a> {
    Object(String),
    Key(&'a str),
}

impl PodNeeds<'_> {
    fn mounts(&self) -> Option<Obstacle> {
        let spec = &self.pod["spec"];
        let containers = spec["initContainers"].items().iter().chain(spec["containers"].items());
        let uses = containers.flat_map(|one| one["volumeMounts"].items().iter().chain(one["volumeDevices"].items()));
        // A kubelet skips a volume that no container uses.
        let used = spec["volumes"].items().iter().filter(|volume| uses.clone().any(|by| by["name"] == volume["name"]));
        used.into_iter().find_map(|volume| {
            let sources = std::iter::once(volume).chain(volume["projected"]["sources"].items());
            let why = sources.into_iter().find_map(|source| self.source(source)).or_else(|| self.claim(volume))?;
            Some(Obstacle::Mount(format!("MountVolume.SetUp failed for volume {} : {why}", volume["name"])))
        })
    }

    fn source(&self, source: &Value) -> Option<String> {
        let words = [(&kind::SECRET, "secret", ""), (&kind::CONFIG_MAP, "configMap", "configmap ")];
        words.into_iter().find_map(|(kind, field, subject)| {
            let reference = source.get(field)?;
            let keys = reference["items"].items().iter().map(|item| item["key"].text());
            let sort = if *kind == kind::SECRET { "secret" } else { "config" };
            Some(match self.lack(kind, reference, keys, &["data", "binaryData"])? {
                Lack::Object(message) => message,
                Lack::Key(key) => format!("{subject}references non-existent {sort} key: {key}"),
            })
        })
    }

    /// Only a pod that has bypassed the scheduler gets to a node without its volume.
    fn claim(&self, volume: &Value) -> Option<String> {
        let name = volume["persistentVolumeClaim"]["claimName"].as_str()?;
        let claim = self.store.get(&kind::CLAIM.key(self.pod.namespace(), name));
        let is_bound = claim.is_some_and(|claim| claim.object["status"]["phase"] == "Bound");
        (!is_bound).then(|| format!("PersistentVolumeClaim {name:?} is not bound"))
    }

    fn config(&self, container: &Value) -> Option<String> {
        let whole = container["envFrom"]
            .items()
            .iter()
            .flat_map(|from| [(&kind::CONFIG_MAP, &from["configMapRef"]), (&kind::SECRET, &from["secretRef"])]);
        let keyed =
            container["env"].items().iter().map(|variable| &variable["valueFrom"]).flat_map(|from| {
                [(&kind::CONFIG_MAP, &from["configMapKeyRef"]), (&kind::SECRET, &from["secretKeyRef"])]
            });
        let lacking =
            whole.chain(keyed).filter(|(_, reference)| reference.is_object()).find_map(|(kind, reference)| {
                Some(match self.lack(kind, reference, reference["key"].as_str(), &["data"])? {
                    Lack::Object(message) => message,
                    Lack::Key(key) => {
                        let (namespace, name) = (self.pod.namespace(), reference["name"].text());
                        format!("couldn't find key {key} in {} {namespace}/{name}", kind.name)
                    }
                })
            });
        let setting = |name| container["securityContext"].get(name).or(self.pod["spec"]["securityContext"].get(name));
        let is_root = setting("runAsNonRoot") == Some(&true.into()) && setting("runAsUser") == Some(&0.into());
        lacking.or_else(|| is_root.then(|| "container's runAsUser breaks non-root policy".to_owned()))
    }

    fn lack<'k>(
        &self,
        kind: &Kind,
        reference: &Value,
        keys: impl IntoIterator<Item = &'k str>,
        fields: &[&str],
    ) -> Option<Lack<'k>> {
        let name = reference["secretName"].as_str().unwrap_or(reference["name"].text());
        // The controller manager puts this one into every namespace, a moment after the namespace is made.
        if reference["optional"] == true || *kind == kind::CONFIG_MAP && name == "kube-root-ca.crt" {
            return None;
        }
        let Some(found) = self.store.get(&kind.key(self.pod.namespace(), name)) else {
            return Some(Lack::Object(format!("{} {name:?} not found", kind.name.to_lowercase())));
        };
        keys.into_iter().find(|key| fields.iter().all(|field| found.object[field].get(key).is_none())).map(Lack::Key)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use kubetrial_kube::Change;
    use kubetrial_model::Entry;

    fn messages(spec: Value) -> String {
        let mut store = Store::default();
        let data = json!({"metadata": {"name": "there", "namespace": "n"}, "data": {"a": ""}, "binaryData": {"b": ""}});
        for kind in [&kind::SECRET, &kind::CONFIG_MAP] {
            store.apply(&Change { key: kind.key_of(&data), entry: Some(Entry::new(data.clone(), None)) });
        }
        let pod = json!({"metadata": {"namespace": "n"}, "spec": spec});
        let node = json!({"status": {"nodeInfo": {"operatingSystem": "linux"}}});
        obstacles(&pod, &node, &store).iter().map(Obstacle::message).collect::<Vec<_>>().join("; ")
    }

    #[rstest]
    #[case(json!({"envFrom": [{"secretRef": {"name": "there"}}, {"configMapRef": {"name": "x", "optional": true}}]}), "")]
    #[case(json!({"envFrom": [{"configMapRef": {"name": "x"}}]}), r#"configmap "x" not found"#)]
    #[case(json!({"env": [{"valueFrom": {"secretKeyRef": {"name": "there", "key": "a"}}}]}), "")]
    #[case(
        json!({"env": [{"valueFrom": {"configMapKeyRef": {"name": "there", "key": "b"}}}]}),
        "couldn't find key b in ConfigMap n/there"
    )]
    #[case(
        json!({"securityContext": {"runAsNonRoot": true, "runAsUser": 0}}),
        "container's runAsUser breaks non-root policy"
    )]
    fn a_container_needs_its_settings(#[case] container: Value, #[case] expected: &str) {
        assert_eq!(messages(json!({"containers": [container]})), expected);
    }

    #[rstest]
    #[case(json!({"configMap": {"name": "there", "items": [{"key": "a"}, {"key": "b"}]}}), None)]
    #[case(json!({"secret": {"secretName": "x"}}), Some(r#"secret "x" not found"#))]
    #[case(
        json!({"projected": {"sources": [{"secret": {"name": "there", "items": [{"key": "c"}]}}]}}),
        Some("references non-existent secret key: c")
    )]
    #[case(json!({"persistentVolumeClaim": {"claimName": "x"}}), Some(r#"PersistentVolumeClaim "x" is not bound"#))]
    fn a_volume_counts_only_if_it_is_mounted(#[case] mut volume: Value, #[case] expected: Option<&str>) {
        volume["name"] = "v".into();
        let expected = expected.map(|why| format!("MountVolume.SetUp failed for volume \"v\" : {why}"));
        let mounted = json!({"volumes": [volume], "containers": [{"volumeMounts": [{"name": "v"}]}]});
        assert_eq!(messages(mounted), expected.unwrap_or_default());
        assert_eq!(messages(json!({"volumes": [volume], "containers": [{}]})), "");
    }

    #[test]
    fn a_blocked_init_container_hides_what_comes_after_it() {
        let needing = |name| json!({"envFrom": [{"secretRef": {"name": name}}]});
        let spec = json!({"initContainers": [needing("first"), needing("second")], "containers": [needing("third")]});
        assert_eq!(messages(spec), r#"secret "first" not found"#);
    }
}
