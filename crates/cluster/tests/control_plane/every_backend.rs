//! What must hold on every backend, checked on one cluster to save starts.

use axum::Json;
use base64::Engine;
use futures::FutureExt;
use kubetrial_cluster::control_plane::{ClusterSpec, ControlPlane, PROGRAM_USER};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::subject;
use crate::support::{assert_says, death, eventually, send};

pub const DEFAULT: &str = "/api/v1/namespaces/default";

/// Starts a cluster with every kind of option, and checks that each has its effect.
pub async fn start_with_options(base: ClusterSpec) -> ControlPlane {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("suite")).unwrap();
    let admission = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
        "plugins": [{"name": "PodSecurity", "path": "../pods.yaml"}]});
    let pods = json!({"apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": "baseline"}, "exemptions": {"namespaces": ["kube-system", "local-path-storage"]}});
    std::fs::write(dir.path().join("suite/admission.yaml"), admission.to_string()).unwrap();
    std::fs::write(dir.path().join("pods.yaml"), pods.to_string()).unwrap();
    let spec = ClusterSpec {
        admission_plugins: vec!["AlwaysPullImages".into()],
        feature_gates: [("MutatingAdmissionPolicy".into(), true), ("DRADeviceTaints".into(), true)].into(),
        runtime_config: [("resource.k8s.io/v1alpha3".into(), true)].into(),
        admission_config: Some(dir.path().join("suite/admission.yaml")),
        ..base
    };
    let (offer, offered) = watch::channel(Value::Null);
    let filter = move |Json(call): Json<Value>| async move {
        offer.send_replace(call["NodeNames"].clone());
        Json(json!({"NodeNames": call["NodeNames"]}))
    };
    let extender = axum::Router::new().route("/filter", axum::routing::post(filter));
    let plane = ControlPlane::start(&spec, extender).await.unwrap_or_else(|error| panic!("{error}"));
    tokio::try_join!(plane.start_scheduler(), plane.start_scheduler(), plane.start_controllers()).unwrap();
    let client: kube::Client = plane.config().try_into().unwrap();
    let get = async |path: &str| send(&client, "GET", path, Value::Null).await;

    for path in [
        "/api/v1/nodes",
        "/api/v1/pods",
        "/apis/resource.k8s.io/v1alpha3/devicetaintrules",
        "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies",
    ] {
        assert_eq!(get(path).await.unwrap()["items"], json!([]), "{path}");
    }
    let node = json!({"metadata": {"name": "only"}, "status": {"capacity": {"pods": "9"}}});
    assert_eq!(send(&client, "POST", "/api/v1/nodes", node).await.unwrap()["spec"], json!({}));
    eventually(async || get(&format!("{DEFAULT}/serviceaccounts/default")).await).await;

    let pod = |host_network: bool| {
        let spec = json!({"hostNetwork": host_network, "containers": [{"name": "main", "image": "app:1"}]});
        send(&client, "POST", "/api/v1/namespaces/default/pods", json!({"metadata": {"name": "one"}, "spec": spec}))
    };
    assert!(pod(true).await.unwrap_err().contains("violates PodSecurity"));
    assert_eq!(pod(false).await.unwrap()["spec"]["containers"][0]["imagePullPolicy"], "Always");
    eventually(async || (*offered.borrow() == json!(["only"])).then_some(()).ok_or("no call to the extender".into()))
        .await;
    plane
}

/// Runs the subject as a controller and as a webhook, from `image` if one is given.
pub async fn run_programs(plane: &ControlPlane, name: &str, image: Option<&str>) {
    let client: kube::Client = plane.config().try_into().unwrap();
    let controller = plane.prepare_program(subject::spec(name, image, false)).await.unwrap();
    let began = std::time::Instant::now();
    controller.start().await.unwrap();
    let made = eventually(async || send(&client, "GET", &format!("{DEFAULT}/configmaps/{name}"), Value::Null).await);
    assert_eq!(made.await["data"]["user"], PROGRAM_USER);
    let is_seen = || controller.traffic().since(began).items.iter().any(|it| it.stored && it.name == name);
    eventually(async || is_seen().then_some(()).ok_or("the proxy saw no write".into())).await;
    controller.stop().await;

    let webhook = plane.prepare_program(subject::spec(name, image, true)).await.unwrap();
    let authority = base64::prelude::BASE64_STANDARD.encode(webhook.ca_bundle());
    let configuration = json!({"metadata": {"name": name}, "webhooks": [{
        "name": "subject.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": format!("{}/check", webhook.webhook_url()), "caBundle": authority},
        "objectSelector": {"matchLabels": {"for": name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
    }]});
    let path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    send(&client, "POST", path, configuration).await.unwrap();
    for _restart in 0..2 {
        webhook.start().await.unwrap();
        eventually(async || match secret(&client, "plain", name).await {
            Err(refusal) if refusal.contains("the subject says no") => Ok(()),
            other => Err(format!("{other:?}")),
        })
        .await;
    }
    let logged = async || webhook.log_tail().contains("first run: false").then_some(()).ok_or(webhook.log_tail());
    eventually(logged).await;
    assert!(plane.death().now_or_never().is_none(), "a stop or a restart is no death");
}

/// Makes the webhook that [`run_programs`] left running exit.
pub async fn see_a_program_die(plane: &ControlPlane, name: &str) {
    secret(&plane.config().try_into().unwrap(), "fatal", name).await.unwrap_err();
    assert_says(&death(plane).await, &["exited with code 7", "last words"]);
}

async fn secret(client: &kube::Client, name: &str, webhook: &str) -> Result<Value, String> {
    let secret = json!({"metadata": {"name": name, "labels": {"for": webhook}}});
    send(client, "POST", &format!("{DEFAULT}/secrets?dryRun=All"), secret).await
}
