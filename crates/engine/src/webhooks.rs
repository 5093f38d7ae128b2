//! Points webhooks at the programs that serve them, and tells which are served by none.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kubetrial_cluster::control_plane::Program;
use kubetrial_model::{Json, kind};
use serde_json::{Value, json};

/// By Service name, or by the address of a webhook that names none. Without an endpoint, it really runs.
#[derive(Default)]
pub struct Routes(BTreeMap<String, Option<Endpoint>>);

struct Endpoint {
    /// `None` for a Service that selects the program's pod, which the API server reaches as it is.
    url: Option<String>,
    ca_bundle: String,
}

fn is_configuration(object: &Value) -> bool {
    kind::VALIDATING_WEBHOOKS.describes(object) || kind::MUTATING_WEBHOOKS.describes(object)
}

/// The parts of an object that have a `clientConfig`.
fn hooks(object: &Value) -> Vec<&Value> {
    if is_configuration(object) {
        object["webhooks"].items().iter().collect()
    } else if kind::CRD.describes(object) && object["spec"]["conversion"]["strategy"] == "Webhook" {
        vec![&object["spec"]["conversion"]["webhook"]]
    } else {
        Vec::new()
    }
}

/// Its Service's name, or else its address up to the path; and that path.
fn server_and_path(hook: &Value) -> (String, String) {
    let client = &hook["clientConfig"];
    if let Some(name) = client["service"]["name"].as_str() {
        return (name.to_owned(), client["service"]["path"].text().to_owned());
    }
    let url = client["url"].text();
    let path_start = url.match_indices('/').nth(2).map_or(url.len(), |(index, _)| index);
    (url[..path_start].to_owned(), url[path_start..].to_owned())
}

/// The servers that an object's webhooks call.
pub fn servers(object: &Value) -> Vec<String> {
    hooks(object).into_iter().map(|hook| server_and_path(hook).0).filter(|server| !server.is_empty()).collect()
}

/// Whether it must wait until its program runs, so as not to block the objects between them.
pub fn blocks_requests(object: &Value) -> bool {
    is_configuration(object)
}

impl Routes {
    pub fn add(&mut self, server: String, program: &Program, selects_pod: bool) {
        let url = (!selects_pod).then(|| program.webhook_url());
        self.0.insert(server, Some(Endpoint { url, ca_bundle: BASE64_STANDARD.encode(program.ca_bundle()) }));
    }

    /// For a server on a cluster whose containers run. Its webhooks stay as they are written.
    pub fn leave(&mut self, server: String) {
        self.0.insert(server, None);
    }

    /// A server that this object would make the API server call, and that no program is.
    pub fn unserved(&self, object: &Value) -> Option<String> {
        if kind::API_SERVICE.describes(object) {
            let name = object["spec"]["service"]["name"].as_str()?;
            return self.find_ca_bundle_of_pod(name).is_none().then(|| name.to_owned());
        }
        servers(object).into_iter().find(|server| !self.0.contains_key(server))
    }

    fn find_ca_bundle_of_pod(&self, service_name: &str) -> Option<&str> {
        let endpoint = self.0.get(service_name)?.as_ref()?;
        endpoint.url.is_none().then_some(&endpoint.ca_bundle)
    }

    pub fn point(&self, object: &mut Value) {
        if kind::API_SERVICE.describes(object)
            && object["spec"]["insecureSkipTLSVerify"] != true
            && let Some(ca_bundle) = self.find_ca_bundle_of_pod(object["spec"]["service"]["name"].text())
        {
            inject_ca_bundle(&mut object["spec"], ca_bundle);
        }
        let is_configuration = is_configuration(object);
        let hooks: Vec<&mut Value> = if hooks(object).is_empty() {
            return;
        } else if is_configuration {
            object["webhooks"].as_array_mut().into_iter().flatten().collect()
        } else {
            object.pointer_mut("/spec/conversion/webhook").into_iter().collect()
        };
        for hook in hooks.into_iter().filter(|hook| hook["clientConfig"].is_object()) {
            let (server, path) = server_and_path(hook);
            if let Some(endpoint) = self.0.get(&server) {
                let Some(Endpoint { url, ca_bundle }) = endpoint else { continue };
                let Some(url) = url else {
                    inject_ca_bundle(&mut hook["clientConfig"], ca_bundle);
                    continue;
                };
                hook["clientConfig"] = json!({"url": format!("{url}{path}"), "caBundle": ca_bundle});
                if is_configuration {
                    // A broken webhook must admit nothing.
                    hook["failurePolicy"] = "Fail".into();
                }
            } else if let Some(client) = hook["clientConfig"].as_object_mut().filter(|_| !is_configuration) {
                // A placeholder for a certificate keeps a CRD from being established.
                client.remove("caBundle");
            }
        }
    }
}

/// Fills in a missing `caBundle` or a placeholder, as cert-manager or OLM would. A chart's own stays.
fn inject_ca_bundle(client_config: &mut Value, ca_bundle: &str) {
    let present = BASE64_STANDARD.decode(client_config["caBundle"].text()).unwrap_or_default();
    if !String::from_utf8_lossy(&present).contains("BEGIN CERTIFICATE") {
        client_config["caBundle"] = ca_bundle.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_served_webhook_keeps_its_path_and_loses_its_leniency() {
        let endpoint = || Some(Endpoint { url: Some("https://127.0.0.1:9".into()), ca_bundle: "Q0E=".into() });
        let routes = Routes([("hooks".to_owned(), endpoint()), ("https://old.test".to_owned(), endpoint())].into());
        let mut object = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "webhooks": [
            {"failurePolicy": "Ignore", "clientConfig": {"service": {"name": "hooks", "path": "/mutate"}}},
            {"clientConfig": {"url": "https://old.test/a/b"}},
        ]});
        assert_eq!(routes.unserved(&object), None);
        assert_eq!(Routes::default().unserved(&object).as_deref(), Some("hooks"));
        routes.point(&mut object);
        let hook = |path| json!({"url": format!("https://127.0.0.1:9{path}"), "caBundle": "Q0E="});
        assert_eq!(object["webhooks"][0], json!({"failurePolicy": "Fail", "clientConfig": hook("/mutate")}));
        assert_eq!(object["webhooks"][1]["clientConfig"], hook("/a/b"));
    }

    #[test]
    fn a_service_that_selects_the_pod_keeps_its_name_and_a_real_ca_bundle() {
        let routes = Routes([("hooks".to_owned(), Some(Endpoint { url: None, ca_bundle: "Q0E=".into() }))].into());
        let build_webhook =
            |ca_bundle: &str| json!({"clientConfig": {"service": {"name": "hooks"}, "caBundle": ca_bundle}});
        let own_bundle = BASE64_STANDARD.encode("-----BEGIN CERTIFICATE-----");
        let mut object = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "webhooks": [build_webhook("Cg=="), build_webhook(&own_bundle)]});
        routes.point(&mut object);
        assert_eq!(object["webhooks"], json!([build_webhook("Q0E="), build_webhook(&own_bundle)]));
    }
}
