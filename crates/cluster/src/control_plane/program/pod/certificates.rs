//! Fills the Secrets that cert-manager, OpenShift or a chart's hook would fill before a pod starts. One that the
//! operator can fill itself is left to it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kubetrial_kube::{Api, Request, Result};
use kubetrial_model::{Json, kind};
use serde_json::{Map, Value, json};

use super::STAND_IN_ANNOTATION;
use crate::control_plane::pki::Serving;
use crate::control_plane::program::workload::{Workload, named};

/// Writes `credentials` to each Secret of the pod's namespace that awaits a certificate.
pub async fn issue_certificates(
    api: &Api,
    pod: &Value,
    workload: &Workload,
    has_services: bool,
    credentials: &Serving,
) -> Result<()> {
    let (secrets, _) = api.list(&kind::SECRET, pod.namespace()).await?;
    let placeholders = secrets.iter().filter(|secret| {
        !secret["metadata"]["annotations"][STAND_IN_ANNOTATION].is_null() && secret["data"]["tls.crt"] == ""
    });
    let mut requests: Vec<(&str, &[Value])> = placeholders.map(|secret| (secret.name(), &[][..])).collect();
    let container = named(&pod["spec"]["containers"], &workload.container);
    for mount in container["volumeMounts"].items().iter().filter(|_| has_services) {
        let volume = named(&pod["spec"]["volumes"], mount["name"].text());
        let sources = volume["projected"]["sources"].items().iter().chain([volume]);
        for reference in sources.map(|source| &source["secret"]) {
            let Some(name) = reference["secretName"].as_str().or(reference["name"].as_str()) else { continue };
            let words = format!("{name} {} {}", mount["name"], mount["mountPath"]).to_lowercase();
            let secret = secrets.iter().find(|secret| secret.name() == name);
            let is_blank = secret
                .is_none_or(|secret| secret["data"].as_object().into_iter().flatten().all(|(_, value)| value == ""));
            if !is_blank || !["cert", "tls", "webhook"].iter().any(|word| words.contains(word)) {
                continue;
            }
            let blocks_start = secret.is_none() && reference["optional"] != true;
            if blocks_start || !can_write_secret(api, pod, name).await? {
                requests.push((name, reference["items"].items()));
            }
        }
    }
    for (name, items) in requests {
        let keys = ["tls.crt", "tls.key", "ca.crt"].into_iter().chain(items.iter().map(|item| item["key"].text()));
        let data: Map<_, _> = keys.map(|key| (key.to_owned(), encode_entry(key, credentials).into())).collect();
        api.upsert(&kind::SECRET, &json!({"metadata": {"name": name, "namespace": pod.namespace()}, "data": data}))
            .await?;
    }
    Ok(())
}

fn encode_entry(key: &str, credentials: &Serving) -> String {
    BASE64_STANDARD.encode(match key {
        _ if key.contains("key") => &credentials.key,
        _ if key.starts_with("ca") => &credentials.authority,
        _ => &credentials.certificate,
    })
}

async fn can_write_secret(api: &Api, pod: &Value, name: &str) -> Result<bool> {
    let namespace = pod.namespace();
    let user = format!("system:serviceaccount:{namespace}:{}", pod["spec"]["serviceAccountName"].text());
    for verb in ["update", "patch", "create"] {
        let attributes = json!({"verb": verb, "resource": "secrets", "namespace": namespace, "name": name});
        let groups = ["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")];
        let review = json!({"spec": {"user": user, "groups": groups, "resourceAttributes": attributes}});
        if api.send_ok(Request::create(&kind::ACCESS_REVIEW, &review)).await?["status"]["allowed"] == true {
            return Ok(true);
        }
    }
    Ok(false)
}
