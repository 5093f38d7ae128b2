//! Barriers for CustomResourceDefinitions. A new one is not served at once, and a changed one keeps its old schema for
//! a moment.

use kubetrial_model::{Json, Kind, kind};
use serde_json::{Value, json};

use super::{Barriers, Write, probe_metadata};
use crate::{Error, Probe, Request, Result};

impl Barriers {
    pub(super) async fn await_crd(&self, name: &str, write: Write) -> Result<()> {
        if write != Write::Deleted {
            self.catalog.add_crd(self.established(name).await?);
            return Ok(());
        }
        let (probe, key) = (Probe::start(), kind::CRD.key("", name));
        while self.api.send(Request::get(key.path()).metadata_only()).await?.success_or(&[404])?.is_some() {
            probe.again(format!("{key} to go")).await?;
        }
        self.catalog.remove_crd(name);
        Ok(())
    }

    async fn established(&self, name: &str) -> Result<Value> {
        let (probe, key) = (Probe::start(), kind::CRD.key("", name));
        loop {
            let crd = self.api.send_ok(Request::get(key.path())).await?;
            let names = crd.condition("NamesAccepted");
            if names["status"] == "False" {
                let message = names["message"].text().to_owned();
                return Err(Error::Refused { request: format!("the names of {key}"), code: 409, message });
            }
            if crd.is("Established") && self.backdate(&crd).await? {
                for kind in Kind::of_crd(&crd) {
                    self.await_discovery(&kind).await?;
                }
                return Ok(crd);
            }
            // Reading a large CRD over and over would take the CPU that the server needs to establish it.
            let cached = Request::get(key.path()).query("resourceVersion=0").metadata_only();
            loop {
                probe.again(format!("{key} to be established ({})", crd.condition("Established")["message"])).await?;
                let latest = self.api.send(cached.clone()).await?.success_or(&[404])?;
                if latest.is_some_and(|latest| latest.revision() > crd.revision()) {
                    break;
                }
            }
        }
    }

    /// For 5 s after a CRD is established, the API server holds each create for 2 s.
    async fn backdate(&self, crd: &Value) -> Result<bool> {
        const LONG_AGO: &str = "2000-01-01T00:00:00Z";
        if crd.condition("Established")["lastTransitionTime"] == LONG_AGO {
            return Ok(true);
        }
        let index = crd.conditions().iter().position(|condition| condition["type"] == "Established");
        let path = format!("/status/conditions/{}", index.unwrap_or_default());
        let patch = json!([
            {"op": "test", "path": format!("{path}/type"), "value": "Established"},
            {"op": "replace", "path": format!("{path}/lastTransitionTime"), "value": LONG_AGO},
        ]);
        let request = Request::patch(&kind::CRD.key_of(crd), &patch).subresource("status").metadata_only();
        Ok(self.api.send(request).await?.success_or(&[409, 422])?.is_some())
    }

    /// Programs and the controller manager find kinds by discovery.
    async fn await_discovery(&self, kind: &Kind) -> Result<()> {
        let probe = Probe::start();
        loop {
            let listed = self.api.send(Request::get(format!("/{}", kind.root()))).await?.body;
            if listed["resources"].items().iter().any(|resource| resource["name"] == *kind.plural) {
                return Ok(());
            }
            probe.again(format!("{} to be served", kind.name)).await?;
        }
    }

    /// A changed CRD is served with its old schema until the server has dropped its handler.
    pub(super) async fn await_crd_handlers(&self, revision: u64) -> Result<()> {
        let crd = |default: u64| {
            let schema = json!({"type": "object", "properties": {"revision": {"type": "integer", "default": default}}});
            json!({
                "metadata": {"name": "barriers.kubetrial.test"},
                "spec": {
                    "group": "kubetrial.test",
                    "scope": "Namespaced",
                    "names": {"plural": "barriers", "kind": "KubetrialBarrier"},
                    "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
                },
            })
        };
        let first = crd(0);
        let Some(kind) = Kind::of_crd(&first).pop() else { return Ok(()) };
        let object = json!({"apiVersion": kind.api_version(), "kind": kind.name, "metadata": probe_metadata("crds")});
        if self.api.get(&kind::CRD.key_of(&first)).await?.is_none() {
            // Only the replacing of a handler that exists proves anything.
            self.api.send_ok(Request::create(&kind::CRD, &first)).await?;
            self.established(first.name()).await?;
            self.probe("a CRD", &kind, &object, |answer| answer.is_success()).await?;
        }
        self.api.upsert(&kind::CRD, &crd(revision)).await?;
        self.probe("a changed CRD", &kind, &object, |answer| answer.body["revision"] == revision).await
    }
}
