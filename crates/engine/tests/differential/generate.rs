//! Seeded nodes and pods, drawn from a vocabulary so small that they often meet.

use std::cell::RefCell;

use kubetrial_model::{Effect, Node, NodeState, Taint};
use serde_json::{Value, json};

pub const NAMESPACES: [&str; 2] = ["east", "west"];
const TAINT_KEYS: [&str; 2] = ["dedicated", "gpu"];
const TAINT_VALUES: [&str; 3] = ["", "a", "b"];
const APPS: [&str; 3] = ["web", "db", "cache"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(fastrand::Rng::with_seed(seed)))
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.0.borrow_mut().usize(..odds) == 0
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.0.borrow_mut().usize(..items.len())].clone()
    }

    fn several(&self, counts: &[usize], make: impl Fn() -> Value) -> Vec<Value> {
        (0..self.pick(counts)).map(|_| make()).collect()
    }

    /// The API server reads `null` as not set.
    fn maybe(&self, odds: usize, make: impl FnOnce() -> Value) -> Value {
        if self.one_in(odds) { make() } else { Value::Null }
    }

    pub fn taint(&self, effect: Effect) -> Taint {
        Taint { key: self.pick(&TAINT_KEYS).into(), value: self.pick(&TAINT_VALUES).into(), effect }
    }

    pub fn node(&self, index: usize) -> Node {
        let labels = [("zone", self.pick(&["a", "b", "c"])), ("rack", self.pick(&["1", "2", "3", "4", "5", "top"]))];
        let effects = [Effect::NoSchedule, Effect::PreferNoSchedule, Effect::NoExecute];
        let capacity = [
            ("cpu", self.pick(&["2", "3500m", "8"])),
            ("memory", self.pick(&["2Gi", "3G", "8Gi"])),
            ("example.com/gpu", self.pick(&["0", "2", "4"])),
            ("pods", self.pick(&["1", "2", "110", "110", "110", "110"])),
        ];
        let own = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
        let broken = self.pick(&[NodeState::NotReady, NodeState::Unreachable, NodeState::Cordoned]);
        Node {
            name: format!("node-{index}"),
            labels: labels.into_iter().filter(|_| !self.one_in(6)).map(own).collect(),
            taints: effects.into_iter().filter(|_| self.one_in(5)).map(|effect| self.taint(effect)).collect(),
            capacity: capacity.into_iter().map(own).collect(),
            state: if self.one_in(5) { broken } else { NodeState::Ready },
        }
    }

    pub fn labels(&self) -> Value {
        json!({"app": self.pick(&APPS), "track": self.pick(&["old", "new"])})
    }

    /// A pod that is on a node already, and stays there.
    pub fn resident(&self, node: &str) -> Value {
        json!({
            "nodeName": node,
            "tolerations": [{"operator": "Exists"}],
            "containers": [self.container("main", &["100m", "500m", "1"])],
            "affinity": {"podAntiAffinity": self.maybe(8, || json!({REQUIRED: [self.pod_term(&["kubernetes.io/hostname", "rack"])]}))},
        })
    }

    pub fn spec(&self) -> Value {
        let cpus = ["250m", "0.5", "1", "1500m"];
        let init = |name| {
            let mut container = self.container(name, &cpus);
            container["restartPolicy"] = self.maybe(2, || json!("Always"));
            container["ports"] = Value::Null;
            container
        };
        let mut spec = json!({
            "containers": [self.container("main", &cpus)],
            "initContainers": self.maybe(4, || json!([init("first"), init("second")])),
            "runtimeClassName": self.maybe(8, || json!("heavy")),
            "tolerations": self.tolerations(&[0, 60]),
            "nodeSelector": self.maybe(8, || json!({"zone": self.pick(&["a", "b"])})),
            "affinity": {
                "nodeAffinity": self.maybe(3, || json!({REQUIRED: {"nodeSelectorTerms": self.several(&[1, 2], || self.node_term())}})),
                "podAffinity": self.maybe(6, || self.pod_terms()),
                "podAntiAffinity": self.maybe(6, || self.pod_terms()),
            },
        });
        if self.one_in(3) {
            let keys = self.pick(&[&["zone"][..], &["rack"], &["kubernetes.io/hostname"], &["zone", "rack"]]);
            spec["topologySpreadConstraints"] = keys.iter().map(|key| self.spread(key)).collect();
        }
        spec
    }

    pub fn tolerations(&self, seconds: &[i64]) -> Vec<Value> {
        self.several(&[0, 1, 2, 3, 4], || {
            let built_in = ["not-ready", "unreachable", "unschedulable"].map(|key| format!("node.kubernetes.io/{key}"));
            let mut toleration = match self.pick(&[0, 0, 1, 1, 1, 2, 3]) {
                0 => json!({"key": self.pick(&TAINT_KEYS), "operator": "Exists"}),
                1 => json!({"key": self.pick(&TAINT_KEYS), "operator": self.maybe(2, || json!("Equal")), "value": self.pick(&TAINT_VALUES)}),
                2 => json!({"key": self.pick(&built_in), "operator": "Exists"}),
                _ => json!({"operator": "Exists"}),
            };
            toleration["effect"] = json!(self.pick(&["", "", "NoSchedule", "PreferNoSchedule", "NoExecute", "NoExecute", "NoExecute"]));
            if toleration["effect"] == "NoExecute" && !self.one_in(4) {
                toleration["tolerationSeconds"] = json!(self.pick(seconds));
            }
            toleration
        })
    }

    fn container(&self, name: &str, cpus: &[&str]) -> Value {
        let mut resources = json!({self.pick(&["requests", "limits"]): {"cpu": self.pick(cpus), "memory": self.pick(&["64Mi", "0.5Gi", "1e9"])}});
        if self.one_in(6) {
            resources["limits"]["example.com/gpu"] = json!(self.pick(&[1, 2]));
        }
        let port = || {
            let address = self.pick(&["", "0.0.0.0", "127.0.0.1", "127.0.0.2"]);
            json!([{"containerPort": 80, "hostPort": self.pick(&[80, 81]), "hostIP": address, "protocol": self.pick(&["TCP", "UDP"])}])
        };
        json!({"name": name, "image": "app", "resources": resources, "ports": self.maybe(3, port)})
    }

    fn node_term(&self) -> Value {
        let expression = || match self.pick(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]) {
            operator @ ("In" | "NotIn") => {
                json!({"key": "zone", "operator": operator, "values": self.pick(&[&["a"][..], &["b", "c"]])})
            }
            operator @ ("Gt" | "Lt") => {
                json!({"key": "rack", "operator": operator, "values": [self.pick(&["2", "4"])]})
            }
            operator => json!({"key": self.pick(&["zone", "rack"]), "operator": operator}),
        };
        let field = || json!([{"key": "metadata.name", "operator": self.pick(&["In", "NotIn"]), "values": [self.pick(&["node-0", "node-1"])]}]);
        json!({"matchExpressions": self.several(&[0, 1, 1, 1, 2], expression), "matchFields": self.maybe(4, field)})
    }

    fn pod_selector(&self) -> Value {
        match self.pick(&[0, 0, 0, 0, 1, 1, 2, 2, 3, 4]) {
            0 => json!({"matchLabels": {"app": self.pick(&APPS)}}),
            1 => {
                json!({"matchExpressions": [{"key": "app", "operator": self.pick(&["In", "NotIn"]), "values": [self.pick(&APPS)]}]})
            }
            2 => json!({"matchLabels": {"app": "lonely"}}),
            3 => json!({}),
            _ => Value::Null,
        }
    }

    fn pod_terms(&self) -> Value {
        json!({REQUIRED: self.several(&[1, 1, 2], || self.pod_term(&["zone", "rack", "kubernetes.io/hostname"]))})
    }

    fn pod_term(&self, keys: &[&str]) -> Value {
        json!({
            "topologyKey": self.pick(keys),
            "labelSelector": self.pod_selector(),
            "namespaces": self.maybe(4, || json!([self.pick(&NAMESPACES)])),
            "namespaceSelector": self.maybe(4, || self.pick(&[json!({}), json!({"matchLabels": {"coast": "west"}})])),
        })
    }

    fn spread(&self, key: &str) -> Value {
        let (is_hard, selector) = (!self.one_in(6), self.pod_selector());
        let policy = || json!(self.pick(&["Honor", "Ignore"]));
        json!({
            "topologyKey": key,
            "maxSkew": self.pick(&[1, 1, 2, 3]),
            "whenUnsatisfiable": if is_hard { "DoNotSchedule" } else { "ScheduleAnyway" },
            "minDomains": (is_hard && self.one_in(3)).then(|| self.pick(&[2, 3, 5])),
            "matchLabelKeys": (!selector.is_null() && self.one_in(3)).then_some(["track", "unset"]),
            "labelSelector": selector,
            "nodeAffinityPolicy": self.maybe(2, policy),
            "nodeTaintsPolicy": self.maybe(2, policy),
        })
    }
}
