//! The request that Helm sends for an object. Helm 4 applies it server-side, and Helm 3 creates or patches it. The two
//! are refused for different faults, so a plain create would not do.

use kubetrial_judge::refusal::{self, Circumstances};
use kubetrial_kube::barrier::Write;
use kubetrial_kube::{Answer, Request};
use kubetrial_model::{Failure, Json, Kind, Manifest, Refusal, Release, Validator};
use serde_json::{Value, json};

use super::turns::is_hook;
use super::{Member, Role, State, is_permanent, merge};
use crate::actor::writer::{Sender, Writer};

const MANAGER: &str = "fieldManager=helm";

pub struct Sent {
    pub answer: Answer,
    pub write: Write,
    /// The generation that the object had.
    pub generation: Option<i64>,
}

/// What tells Helm that an object is a release's.
fn ownership(release: &Release) -> Value {
    json!({
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace},
    })
}

impl Writer<'_> {
    /// `None` leaves the object to a plain create: it is no chart's, or its name is another's.
    pub(in crate::actor) async fn send_as_helm(
        &mut self,
        manifest: &Manifest,
        kind: &Kind,
        object: &mut Value,
        is_stored: bool,
        sender: &Sender,
    ) -> Result<Option<Sent>, Failure> {
        let Some(origin) = manifest.chart.as_ref().filter(|_| object["metadata"].is_object()) else { return Ok(None) };
        let marks = ownership(&origin.release);
        let is_in_release = !origin.is_from_crds && !is_hook(manifest);
        // Anything else than a map is for the server to refuse.
        let is_sound = |field: &&str| matches!(object["metadata"][field], Value::Null | Value::Object(_));
        if is_in_release && ["labels", "annotations"].iter().all(is_sound) {
            json_patch::merge(&mut object["metadata"], &marks);
        }
        let key = kind.key_of(object);
        if key.name.is_empty() || !self.cluster.catalog.is_stored(kind) {
            return Ok(None);
        }
        let record = self.record_of(&origin.release, sender);
        let (is_applied, state, member) = (record.is_applied, record.state, record.member(&key).cloned());
        let live = self.cluster.admin.send(Request::get(key.path())).await?;
        let live = (live.is_success() && is_stored).then_some(live.body);

        let request = match &live {
            None if is_applied => Request::apply(&key, object),
            None => Request::create(kind, object),
            Some(live) => {
                let is_owned =
                    ["labels", "annotations"].iter().all(|field| live["metadata"][field].includes(&marks[field]));
                let may_write = match (state, &member) {
                    (State::Installed, _) => false,
                    (_, None) => is_in_release && is_owned,
                    (State::Installing, Some(_)) => is_applied,
                    (State::Upgrading, Some(Member { role, .. })) => match role {
                        Role::Release => is_in_release || is_applied,
                        _ => is_permanent(object) || is_applied && !is_in_release,
                    },
                };
                if !may_write {
                    return Ok(None);
                }
                self.created.keep_original(&key, live);
                let old = member.as_ref().map_or(&Value::Null, |member| &member.object);
                if is_applied {
                    // What was there before the case was replaced under another manager's name.
                    let is_taken_over = self.created.originals.iter().any(|(known, _)| known.is_same_object(&key))
                        || is_permanent(object);
                    Request::apply(&key, object).query(&format!("force={is_taken_over}"))
                } else if self.cluster.catalog.is_custom(kind) {
                    Request::patch(&key, &merge::merge_patch(old, object))
                } else {
                    let openapi = self.cluster.openapi(kind).await?;
                    Request::strategic_patch(&key, &merge::strategic_patch(old, object, kind, &openapi))
                }
            }
        };
        let answer = sender.send(if is_stored { request } else { request.dry_run() }.query(MANAGER)).await?;
        let write = if live.is_some() { Write::Updated } else { Write::Created };
        Ok(Some(Sent { answer, write, generation: live.map(|live| live.generation()) }))
    }

    /// An object that does not fit its schema is refused by server-side apply in one sentence, with no `field`.
    /// A create lists the same faults one by one, so its causes are added.
    pub(in crate::actor) async fn add_causes_of_create(
        &self,
        refusal: &mut Refusal,
        kind: &Kind,
        object: &Value,
        sender: &Sender,
    ) -> Result<(), Failure> {
        let is_about_form = |by| matches!(by, Some(Validator::Schema | Validator::Strict));
        let is_unappliable = refusal.code == 500 && refusal.causes.iter().all(|cause| is_about_form(cause.by));
        let Some(of) = refusal.of.clone().filter(|_| is_unappliable) else { return Ok(()) };
        let answer = sender.send(Request::create(kind, object).dry_run()).await?;
        if matches!(answer.code, 400 | 422) {
            let crd = self.cluster.catalog.crd_of(kind).await?;
            let circumstances = Circumstances { sent: Some(object), crd: crd.as_deref() };
            let causes = refusal::from_status(of, answer.code, &answer.body, &circumstances).causes;
            refusal.causes.extend(causes.into_iter().filter(|cause| is_about_form(cause.by)));
        }
        Ok(())
    }
}
