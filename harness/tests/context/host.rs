//! Somebody else's cluster: a control plane with a node and objects of its own, and a kubeconfig that leads to it.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kubetrial_cluster::control_plane::{ClusterSpec, ControlPlane};
use kubetrial_cluster::simulate::{Extender, Fleet, SimulatedNode};
use kubetrial_kube::{Api, Catalog, Probe, Request, WatchCache};
use kubetrial_model::{Json, Key, Kind, Manifest, Node, kind};
use serde_json::{Value, json};

use crate::common::{Project, kubetrial};

pub struct Host {
    pub api: Api,
    plane: ControlPlane,
    /// Stands for its kubelets.
    _fleet: Fleet,
    home: Project,
    /// The server of the kubeconfig's current context.
    unnamed: TcpListener,
    theirs: Vec<Key>,
    before: BTreeMap<Key, u64>,
}

fn their_objects() -> Vec<(Kind, Value)> {
    let in_shop = |name: &str| json!({"name": name, "namespace": "shop"});
    let mut node = Node { name: "theirs".into(), ..Node::default() }.object("v1.30.0");
    node["metadata"]["annotations"] = json!({"node.alpha.kubernetes.io/ttl": "0"});
    let rule = json!({"rule": "self.price > 0", "message": "nothing is free"});
    let spec =
        json!({"type": "object", "properties": {"price": {"type": "integer"}}, "x-kubernetes-validations": [rule]});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let crd = json!({"metadata": {"name": "wares.shop.test"}, "spec": {
        "group": "shop.test",
        "scope": "Namespaced",
        "names": {"kind": "Ware", "plural": "wares"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }});
    let pod = json!({"schedulerName": "nobody", "containers": [{"name": "main", "image": "till"}]});
    vec![
        (kind::NODE.clone(), node),
        (kind::CRD.clone(), crd),
        (kind::NAMESPACE.clone(), json!({"metadata": {"name": "shop"}})),
        (kind::CLUSTER_ROLE.clone(), json!({"metadata": {"name": "shopkeeper"}})),
        (kind::CONFIG_MAP.clone(), json!({"metadata": in_shop("prices"), "data": {"tea": "3"}})),
        (kind::SERVICE.clone(), json!({"metadata": in_shop("till"), "spec": {"ports": [{"port": 80}]}})),
        (kind::POD.clone(), json!({"metadata": in_shop("till"), "spec": pod})),
    ]
}

impl Host {
    pub async fn start() -> Self {
        let spec = ClusterSpec { version: std::env::var("KUBETRIAL_KUBERNETES").ok(), ..ClusterSpec::default() };
        spec.prepare().unwrap();
        let extender = Arc::new(Extender::default());
        let plane = ControlPlane::start(&spec, extender.router()).await.unwrap();
        let api = Api::new(plane.config()).unwrap();
        let fleet = Fleet::start(api.clone(), WatchCache::new(api.clone()), extender, "1.30.0").await.unwrap();
        futures::try_join!(plane.start_scheduler(), plane.start_controllers()).unwrap();
        fleet.await_controllers().await.unwrap();

        let mut theirs = Vec::new();
        for (kind, object) in their_objects() {
            if kind == kind::POD {
                until(&api, &kind::SERVICE_ACCOUNT.key("shop", "default"), |_| true).await;
            }
            theirs.push(kind.key_of(&api.send_ok(Request::create(&kind, &object)).await.unwrap()));
        }
        until(&api, &kind::CRD.key("", "wares.shop.test"), |crd| crd.is("Established")).await;
        until(&api, &kind::API_SERVICE.key("", "v1.shop.test"), |_| true).await;
        let unnamed = TcpListener::bind("127.0.0.1:0").unwrap();
        unnamed.set_nonblocking(true).unwrap();
        let (home, before) = (kubeconfigs(&plane, &unnamed), contents(&api).await);
        Self { api, plane, _fleet: fleet, home, unnamed, theirs, before }
    }

    /// Adds the objects of a manifest, which must then stay unchanged.
    pub async fn add_objects(&mut self, manifest: &str) {
        let catalog = Catalog::discover(self.api.clone()).await.unwrap();
        for Manifest { object, .. } in kubetrial_format::read_manifests(manifest.as_ref()).unwrap() {
            let kind = catalog.kind_of(&object).unwrap();
            let key = kind.key_of(&self.api.send_ok(Request::create(&kind, &object)).await.unwrap());
            let has_settled = |live: &Value| match live.kind() {
                "PersistentVolume" => live["status"]["phase"] == "Available",
                "ReplicaSet" => live["status"]["observedGeneration"] == 1,
                _ => true,
            };
            until(&self.api, &key, has_settled).await;
            self.theirs.push(key);
        }
        self.before = contents(&self.api).await;
    }

    /// The program in `harness/tests`, with this cluster as the context `by-file` and `by-plugin`.
    pub fn command(&self, line: &str) -> Command {
        let mut command = kubetrial(&line.split(' ').collect::<Vec<_>>());
        let files = ["users/config", "clusters/config"].map(|file| self.home.path(file));
        command.env("KUBECONFIG", std::env::join_paths(files).unwrap()).env("TMPDIR", self.home.root());
        for name in ["KUBETRIAL_KUBERNETES", "KUBETRIAL_BACKEND", "KUBETRIAL_IMAGE"] {
            command.env_remove(name);
        }
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests"));
        command
    }

    /// What is there now, and was not at the start.
    pub async fn additions(&self) -> Vec<String> {
        let now = contents(&self.api).await.into_keys();
        now.filter(|key| !self.before.contains_key(key)).map(|key| key.path()).collect()
    }

    pub async fn assert_as_it_was(self) {
        let now = contents(&self.api).await;
        for key in &self.theirs {
            assert_eq!(now.get(key), Some(&self.before[key]), "the resource version of {key}");
        }
        assert_eq!(self.before.keys().find(|key| !now.contains_key(key)), None, "it was removed");
        assert_eq!(self.additions().await, [""; 0]);
        assert!(self.unnamed.accept().is_err(), "the current context was used");
        self.plane.stop().await;
    }
}

pub async fn until(api: &Api, key: &Key, holds: impl Fn(&Value) -> bool) {
    let probe = Probe::start();
    while !api.get(key).await.unwrap().is_some_and(|object| holds(&object)) {
        probe.again(key).await.unwrap();
    }
}

/// Every object's resource version, but for those that Kubernetes adds in its own time.
async fn contents(api: &Api) -> BTreeMap<Key, u64> {
    let mut all = BTreeMap::new();
    for kind in Catalog::discover(api.clone()).await.unwrap().preferred() {
        let objects = api.list(&kind, "").await.unwrap().0;
        all.extend(objects.iter().map(|object| (kind.key_of(object), object.revision())));
    }
    all.retain(|key, _| {
        ![&kind::EVENT, &kind::ENDPOINT_SLICE].contains(&&key.kind)
            && !key.namespace.starts_with("kube-")
            && !["default", "kube-root-ca.crt"].contains(&&*key.name)
    });
    all
}

/// Two files, with paths relative to each.
fn kubeconfigs(plane: &ControlPlane, unnamed: &TcpListener) -> Project {
    let own = kube::config::Kubeconfig::read_from(plane.kubeconfig()).unwrap();
    let own = serde_json::to_value(own).unwrap();
    let (cluster, token) = (&own["clusters"][0]["cluster"], own["users"][0]["user"]["token"].text());
    let context = |name, cluster, user| json!({"name": name, "context": {"cluster": cluster, "user": user}});
    let api_version = "client.authentication.k8s.io/v1";
    let users = json!({
        "current-context": "unnamed",
        "contexts": [
            context("unnamed", "unnamed", "file"),
            context("by-file", "shop", "file"),
            context("by-plugin", "shop", "plugin"),
        ],
        "users": [
            {"name": "file", "user": {"tokenFile": "token"}},
            {"name": "plugin", "user": {"exec": {"apiVersion": api_version, "command": "./log-in", "interactiveMode": "Never"}}},
        ],
    });
    let clusters = json!({"clusters": [
        {"name": "shop", "cluster": {"server": cluster["server"], "certificate-authority": "ca.crt"}},
        {"name": "unnamed", "cluster": {"server": format!("http://{}", unnamed.local_addr().unwrap())}},
    ]});
    let credential = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": token}});
    let home = Project::new(&[
        ("users/config", &users.to_string()),
        ("users/token", token),
        ("users/log-in", &format!("#!/bin/sh\necho '{credential}'\n")),
        ("clusters/config", &clusters.to_string()),
    ]);
    home.write("clusters/ca.crt", BASE64_STANDARD.decode(cluster["certificate-authority-data"].text()).unwrap());
    std::fs::set_permissions(home.path("users/log-in"), std::fs::Permissions::from_mode(0o700)).unwrap();
    home
}
