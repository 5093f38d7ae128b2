//! `apply`: merges an object into the live one of its name, as a JSON merge patch.

use kubetrial_kube::Request;
use kubetrial_kube::barrier::Write;
use kubetrial_model::{Failure, Json, Kind, kind};
use serde_json::Value;

use super::keep_exemption;
use super::release::Sent;
use super::writer::{Sender, Writer};

impl Writer<'_> {
    /// `None` if there is no such object. `object` is `written` as it was prepared, and becomes the result of the merge.
    pub(super) async fn merge(
        &mut self,
        kind: &Kind,
        written: &Value,
        object: &mut Value,
        sender: &Sender,
    ) -> Result<Option<Sent>, Failure> {
        let key = kind.key_of(object);
        if key.name.is_empty() {
            return Ok(None);
        }
        // An invalid name is for the create to be refused for.
        let Some(live) = self.cluster.admin.send(Request::get(key.path())).await?.success_or(&[400, 404])? else {
            return Ok(None);
        };
        let (mut patch, mut merged) = (object.clone(), live.clone());
        if kind.group == kind::ADMISSION && written["spec"].is_object() {
            // As prepared, its lists hold kubetrial's own terms, and would replace those that it leaves out.
            patch["spec"] = written["spec"].clone();
        }
        json_patch::merge(&mut merged, &patch);
        if kind.group == kind::ADMISSION {
            keep_exemption(&mut patch, &merged);
        }
        let answer = sender.send(Request::patch(&key, &patch)).await?;
        if answer.body["reason"] == "NotFound" && answer.body["details"]["name"] == key.name {
            return Ok(None);
        }
        self.created.keep_original(&key, &live);
        *object = merged;
        Ok(Some(Sent { answer, write: Write::Updated, generation: Some(live.generation()) }))
    }
}
