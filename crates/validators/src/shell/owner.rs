//! The object being reconciled, and the writes that a reconciler can make for it.

use std::time::SystemTime;

use kube::api::{Api, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use super::controller::{Controller, Kind};
use super::json::{covers, items, text};

const EVENT: Kind = Kind { group: "", version: "v1", kind: "Event" };

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the object is gone")]
    OwnerGone,
    /// The API server will not have this child.
    #[error("{0}")]
    Refused(String),
    #[error("{0} exists, and belongs to something else")]
    Taken(String),
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

pub struct Owner {
    pub object: Value,
    controller: &'static Controller,
    client: Client,
}

impl Owner {
    /// The live object, unless it is deleted or being deleted.
    pub(super) async fn fetch(
        controller: &'static Controller,
        client: &Client,
        cached: &DynamicObject,
    ) -> Result<Option<Self>, Error> {
        let api = controller.owner.api(client, cached.metadata.namespace.as_deref());
        let Some(live) = alive(&api, &cached.name_any()).await? else { return Ok(None) };
        Ok(Some(Self { object: serde_json::to_value(live)?, controller, client: client.clone() }))
    }

    fn name(&self) -> &str {
        text(&self.object["metadata"]["name"])
    }

    fn uid(&self) -> &str {
        text(&self.object["metadata"]["uid"])
    }

    fn namespace(&self) -> Option<&str> {
        self.object["metadata"]["namespace"].as_str()
    }

    fn api(&self) -> Api<DynamicObject> {
        self.controller.owner.api(&self.client, self.namespace())
    }

    fn child_api(&self) -> Api<DynamicObject> {
        self.controller.child.api(&self.client, self.controller.child_namespace.or(self.namespace()))
    }

    fn reference(&self) -> Value {
        let Self { object, .. } = self;
        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": self.name(), "uid": self.uid()})
    }

    async fn is_gone(&self) -> Result<bool, Error> {
        Ok(alive(&self.api(), self.name()).await?.is_none_or(|live| live.uid().as_deref() != Some(self.uid())))
    }

    pub async fn children(&self) -> Result<Vec<DynamicObject>, Error> {
        let mut all = self.child_api().list(&ListParams::default()).await?.items;
        all.retain(|child| child.owner_references().iter().any(|owner| owner.uid == self.uid()));
        Ok(all)
    }

    fn adopt(&self, child: &Value) -> Result<DynamicObject, Error> {
        let (mut child, mut reference) = (child.clone(), self.reference());
        reference["controller"] = true.into();
        child["metadata"]["ownerReferences"] = json!([reference]);
        Ok(serde_json::from_value(child)?)
    }

    pub async fn create(&self, child: &Value) -> Result<(), Error> {
        let child = self.adopt(child)?;
        let created = self.child_api().create(&PostParams::default(), &child).await;
        let created = created.map_err(|error| self.why_not(&child, error))?;
        // The owner may have gone since it was read, and whoever removed its children has then missed this one.
        if self.is_gone().await? {
            self.delete(&created).await?;
            return Err(Error::OwnerGone);
        }
        Ok(())
    }

    /// Replaces a child, unless it is as wanted already.
    pub async fn update(&self, live: &DynamicObject, wanted: &Value) -> Result<(), Error> {
        let differs = |field| -> Result<_, Error> { Ok(!covers(&serde_json::to_value(live)?[field], &wanted[field])) };
        if differs("metadata")? || differs("spec")? {
            let mut child = self.adopt(wanted)?;
            child.metadata.uid = live.uid();
            let replaced = self.child_api().replace(&live.name_any(), &PostParams::default(), &child).await;
            replaced.map_err(|error| self.why_not(&child, error))?;
        }
        Ok(())
    }

    pub async fn delete(&self, child: &DynamicObject) -> Result<(), Error> {
        if child.metadata.deletion_timestamp.is_some() {
            return Ok(());
        }
        let this_one = Preconditions { uid: child.uid(), resource_version: None };
        match self.child_api().delete(&child.name_any(), &DeleteParams::background().preconditions(this_one)).await {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    fn why_not(&self, child: &DynamicObject, error: kube::Error) -> Error {
        match error {
            kube::Error::Api(status) if matches!(status.code, 400 | 403 | 422) => Error::Refused(status.message),
            kube::Error::Api(status) if status.is_already_exists() => {
                Error::Taken(format!("{} {}", self.controller.child.kind, child.name_any()))
            }
            error => error.into(),
        }
    }

    /// A condition at this generation. Its time changes only when its status does.
    pub fn condition(&self, kind: &str, holds: bool, reason: &str, message: &str) -> Value {
        let status = if holds { "True" } else { "False" };
        let conditions = items(&self.object["status"]["conditions"]);
        let unchanged = conditions.iter().find(|old| old["type"] == kind && old["status"] == status);
        json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "observedGeneration": self.object["metadata"]["generation"],
            "lastTransitionTime": unchanged.map_or_else(now, |old| old["lastTransitionTime"].clone()),
        })
    }

    /// Ends a pass. When the status is news, records the warning, as `(reason, message)`, and then the status.
    /// So whoever sees the status can rely on all that the pass did.
    pub async fn report(&self, status: Value, warning: Option<(&str, &str)>) -> Result<(), Error> {
        if covers(&self.object["status"], &status) {
            return Ok(());
        }
        if let Some((reason, message)) = warning {
            self.warn(reason, message).await?;
        }
        // The UID keeps this status off a successor of the same name.
        let patch = Patch::Merge(json!({"metadata": {"uid": self.uid()}, "status": status}));
        match self.api().patch_status(self.name(), &PatchParams::default(), &patch).await {
            Err(_) if self.is_gone().await? => Err(Error::OwnerGone),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    async fn warn(&self, reason: &str, message: &str) -> Result<(), Error> {
        let mut involved = self.reference();
        involved["namespace"] = self.namespace().into();
        let event = serde_json::from_value(json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": format!("{}-", self.name())},
            "involvedObject": involved,
            "type": "Warning",
            "reason": reason,
            "message": message,
            "source": {"component": self.controller.name},
            "count": 1,
            "firstTimestamp": now(),
            "lastTimestamp": now(),
        }))?;
        // Kubernetes keeps the events of cluster-scoped objects in `default`.
        let events = EVENT.api(&self.client, self.namespace().or(Some("default")));
        events.create(&PostParams::default(), &event).await?;
        Ok(())
    }
}

async fn alive(api: &Api<DynamicObject>, name: &str) -> kube::Result<Option<DynamicObject>> {
    Ok(api.get_opt(name).await?.filter(|object| object.metadata.deletion_timestamp.is_none()))
}

fn now() -> Value {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string().into()
}
