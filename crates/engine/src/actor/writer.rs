//! Creates the objects of a source, each once the rules before it have propagated.

use kubetrial_judge::refusal::{self, Circumstances};
use kubetrial_kube::barrier::{Pending, Write, exempt_simulator};
use kubetrial_kube::{Answer, Api, Probe, Request};
use kubetrial_model::{
    Failure, FailureKind, Json, Key, Kind, Manifest, ObjectRef, Problem, Ran, Refusal, ReleaseError, StuckHook, kind,
};
use serde_json::{Value, json};

use super::order::{self, RuleOrder};
use super::release::{self, turns};
use crate::cluster::Cluster;
use crate::created::{CreatedObjects, Written, is_namespace_default, offspring};
use crate::webhooks::Routes;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Install,
    Given,
    Input,
    /// An input that is merged into the live object, if there is one.
    Apply,
    /// An input that is not stored.
    DryRun,
}

/// Who sends a request, and how.
pub struct Sender {
    pub api: Api,
    pub strict: bool,
}

impl Sender {
    pub async fn send(&self, request: Request) -> Result<Answer, Failure> {
        let validation = if self.strict { "fieldValidation=Strict" } else { "fieldValidation=Warn" };
        Ok(self.api.send(request.query(validation)).await?)
    }
}

/// What the API server said to an action.
#[derive(Default)]
pub struct Reply {
    pub sent: Vec<ObjectRef>,
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<String>,
    /// The objects that were admitted and stored.
    pub written: Vec<Key>,
    /// Those among them whose generation went up.
    pub advanced: Vec<Key>,
    pub stuck_hooks: Vec<StuckHook>,
    pub release_errors: Vec<ReleaseError>,
    /// That of a `run` step.
    pub ran: Option<Ran>,
}

pub struct Writer<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) routes: &'a Routes,
    /// For objects that name none.
    pub namespace: &'a str,
    is_alone: bool,
    pub created: CreatedObjects,
    pub pending: Pending,
    /// The family of the last object that was written.
    family: String,
    pub(super) releases: Vec<release::Record>,
    /// Even after a refusal.
    pub judges_every_hook: bool,
    /// The controllers run, and the case may look at the pods that they create.
    pub awaits_pods: bool,
}

pub fn reference(key: &Key) -> ObjectRef {
    ObjectRef { kind: key.kind.name.to_string(), name: key.name.clone() }
}

impl<'a> Writer<'a> {
    pub fn new(cluster: &'a Cluster, routes: &'a Routes, namespace: &'a str, is_alone: bool) -> Self {
        let (created, pending, family, releases) = Default::default();
        Self {
            cluster,
            routes,
            namespace,
            is_alone,
            created,
            pending,
            family,
            releases,
            judges_every_hook: false,
            awaits_pods: false,
        }
    }

    pub async fn propagate(&mut self) -> Result<(), Failure> {
        if self.is_alone && self.pending.needs_controllers() {
            self.cluster.renew_controllers().await?;
        }
        self.cluster.propagate(&mut self.pending).await
    }

    /// Leaves the slower barriers for later, if there is no CRD among the pending writes.
    pub async fn establish_crds(&mut self) -> Result<(), Failure> {
        if self.pending.crds().next().is_some() { self.propagate().await } else { Ok(()) }
    }

    /// Creates objects that are not on trial: a refusal is an error in the test.
    pub async fn set_up(&mut self, manifests: &[Manifest], purpose: Purpose) -> Result<(), Failure> {
        let sender = Sender { api: self.cluster.admin.clone(), strict: true };
        let key = if purpose == Purpose::Install { "install" } else { "given" };
        if let Some(error) = self.find_release_errors(manifests).await?.into_iter().next() {
            return Err(Failure::new(FailureKind::Scenario, Problem::ReleaseRejected(error))
                .during(key)
                .at(&manifests[0].at));
        }
        let turns = turns::of_install(manifests, RuleOrder::Last);
        for (index, turn) in turns.iter().enumerate() {
            let mut reply = Reply::default();
            self.take_turn(&turns[index..], purpose, &sender, &mut reply).await?;
            let problem = reply.stuck_hooks.pop().map(Problem::HookStuck);
            if let Some(problem) = problem.or(reply.refusals.pop().map(Problem::SetUpRefused)) {
                return Err(Failure::new(FailureKind::Scenario, problem).during(key).at(&turn.manifest.at));
            }
        }
        self.finish_releases(manifests).await
    }

    /// Sends every object, whatever becomes of the others.
    pub async fn try_all(
        &mut self,
        manifests: &[Manifest],
        purpose: Purpose,
        sender: &Sender,
    ) -> Result<Reply, Failure> {
        let mut reply = Reply { release_errors: self.find_release_errors(manifests).await?, ..Reply::default() };
        if !reply.release_errors.is_empty() && !self.judges_every_hook {
            return Ok(reply);
        }
        let turns = turns::of_install(manifests, RuleOrder::AsWritten);
        for index in 0..turns.len() {
            self.take_turn(&turns[index..], purpose, sender, &mut reply).await?;
        }
        self.finish_releases(manifests).await?;
        Ok(reply)
    }

    /// The object as it is sent: in its namespace, with its webhooks pointed at their programs.
    pub fn prepare(&mut self, kind: &Kind, object: &Value, namespace: &str) -> Value {
        let mut object = object.clone();
        if object["metadata"].is_null() {
            object["metadata"] = json!({});
        }
        let has_namespace = !object.namespace().is_empty()
            || !matches!(object["metadata"]["namespace"], Value::Null | Value::String(_));
        if let Some(metadata) = object["metadata"].as_object_mut() {
            if !kind.namespaced {
                metadata.remove("namespace");
            } else if !has_namespace {
                metadata.insert("namespace".into(), namespace.into());
            }
            // As kubectl does, for an object that was saved from another cluster.
            metadata.remove("resourceVersion");
        }
        if kind.group == kind::ADMISSION && self.routes.unserved(&object).is_none() {
            exempt_simulator(&mut object);
        }
        self.routes.point(&mut object);
        self.created.secrets.note(&object);
        object
    }

    pub async fn kind_of(&self, object: &Value) -> Result<Option<Kind>, Failure> {
        if self.cluster.catalog.kind_of(object).is_none() {
            self.cluster.catalog.rediscover().await?;
        }
        Ok(self.cluster.catalog.kind_of(object))
    }

    pub(super) async fn create(
        &mut self,
        manifest: &Manifest,
        purpose: Purpose,
        sender: &Sender,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let written = &manifest.object;
        if self.family != order::family(written) {
            self.family = order::family(written).to_owned();
            self.propagate().await?;
        }
        let name = written["metadata"]["name"].as_str().unwrap_or(written["metadata"]["generateName"].text());
        let sent = ObjectRef { kind: written.kind().to_owned(), name: name.to_owned() };
        reply.sent.push(sent.clone());
        let Some(kind) = self.kind_of(written).await? else {
            let message = format!("no matches for kind {:?} in version {:?}", written.kind(), written.api_version());
            let status = json!({"kind": "Status", "code": 404, "reason": "NotFound", "message": message});
            reply.refusals.push(refusal::from_status(
                sent,
                404,
                &status,
                &Circumstances { sent: Some(written), crd: None },
            ));
            return Ok(());
        };
        let mut object = self.prepare(&kind, written, self.namespace);
        let would_block = kind != kind::CRD && self.routes.unserved(written).is_some();
        let is_stored = purpose != Purpose::DryRun && !would_block && self.cluster.catalog.is_stored(&kind);
        if purpose != Purpose::DryRun && kind.namespaced {
            self.provide_namespace(object.namespace(), &kind).await?;
        }
        if is_stored {
            let watched = offspring(&kind).iter().copied().chain(kind.is_workload().then_some(&kind));
            self.cluster.cache.watch(watched.collect::<Vec<_>>()).await?;
        }
        let may_merge = purpose == Purpose::Apply && is_stored;
        let special = match may_merge {
            true => self.merge(&kind, written, &mut object, sender).await?,
            false => self.send_as_helm(manifest, &kind, &mut object, is_stored, sender).await?,
        };
        let (mut answer, mut write, mut generation) = match special {
            Some(sent) => (sent.answer, sent.write, sent.generation),
            None => {
                let request = Request::create(&kind, &object);
                (sender.send(if is_stored { request } else { request.dry_run() }).await?, Write::Created, None)
            }
        };
        let key = kind.key_of(&object);
        // A controller has made it meanwhile.
        if answer.body["reason"] == "AlreadyExists"
            && may_merge
            && let Some(sent) = self.merge(&kind, written, &mut object, sender).await?
        {
            (answer, write, generation) = (sent.answer, sent.write, sent.generation);
        }
        if answer.body["reason"] == "AlreadyExists" && is_stored && self.may_replace(&key, purpose) {
            (answer, write) = (self.replace(&key, &object, "", sender).await?.0, Write::Updated);
        }
        if let Some(stored) = self.hear(&kind, sent, Some(&object), answer, reply).await? {
            let key = kind.key_of(&stored);
            if is_stored {
                let has_advanced = generation < Some(stored.generation());
                self.record(&key, stored, write);
                if has_advanced {
                    self.note_advance(&key, reply);
                }
            } else {
                self.created.unstored.retain(|(other, _)| purpose != Purpose::Apply || *other != key);
                self.created.unstored.push((key.clone(), stored));
            }
            reply.written.push(key);
        } else if let Some(refusal) = reply.refusals.last_mut().filter(|_| manifest.chart.is_some()) {
            self.add_causes_of_create(refusal, &kind, &object, sender).await?;
        }
        Ok(())
    }

    /// Sorts an answer into `reply`, and returns the object if it was admitted.
    pub async fn hear(
        &self,
        kind: &Kind,
        of: ObjectRef,
        sent: Option<&Value>,
        mut answer: Answer,
        reply: &mut Reply,
    ) -> Result<Option<Value>, Failure> {
        reply.warnings.append(&mut answer.warnings);
        if answer.is_success() {
            return Ok(Some(answer.body));
        }
        let crd = self.cluster.catalog.crd_of(kind).await?;
        reply.refusals.push(refusal::from_status(
            of,
            answer.code,
            &answer.body,
            &Circumstances { sent, crd: crd.as_deref() },
        ));
        Ok(None)
    }

    pub fn record(&mut self, key: &Key, object: Value, write: Write) {
        if write == Write::Created {
            self.created.add(key, &object);
        }
        if key.kind == kind::NAMESPACE && write == Write::Created {
            self.created.namespaces.insert(key.name.clone());
            self.created.own_namespaces.insert(key.name.clone());
        }
        let is_delete = write == Write::Deleted;
        let is_held = object.is_terminating() && !object["metadata"]["finalizers"].items().is_empty();
        let (uid, revision) = (object.uid().to_owned(), (!is_delete || is_held).then(|| object.revision()));
        let calls_for_work = write == Write::Created;
        self.created.written.push(Written { key: key.clone(), uid, revision, is_delete, calls_for_work });
        self.pending.note(key, &object, write);
        self.created.secrets.note(&object);
        if write != Write::Deleted {
            self.cluster.cache.wrote(&key.kind, object);
        }
    }

    /// The object that was recorded last is new, or has a new generation.
    pub fn note_advance(&mut self, key: &Key, reply: &mut Reply) {
        reply.advanced.push(key.clone());
        self.created.written.last_mut().into_iter().for_each(|written| written.calls_for_work = true);
    }

    /// Set-up may replace what was there before the case. An input may do so only where a chart
    /// cannot help it: for CRDs, namespaces and what every namespace comes with.
    fn may_replace(&self, key: &Key, purpose: Purpose) -> bool {
        let is_ours = self.created.made.iter().any(|(made, _)| made.is_same_object(key));
        match purpose {
            Purpose::Install => true,
            Purpose::Given => !is_ours,
            _ => !is_ours && (key.kind == kind::CRD || key.kind == kind::NAMESPACE || is_namespace_default(key)),
        }
    }

    /// Replaces an object, or one of its subresources. Also returns what was there before.
    pub async fn replace(
        &mut self,
        key: &Key,
        object: &Value,
        subresource: &str,
        sender: &Sender,
    ) -> Result<(Answer, Value), Failure> {
        let probe = Probe::start();
        loop {
            let live = self.cluster.admin.send_ok(Request::get(key.path())).await?;
            self.created.keep_original(key, &live);
            let mut object = object.clone();
            if let Some(metadata) = object["metadata"].as_object_mut() {
                metadata.insert("resourceVersion".into(), live["metadata"]["resourceVersion"].clone());
            }
            // A namespace keeps the labels that the scenario's `namespace` gave it.
            let keeps_labels = key.kind == kind::NAMESPACE && key.name == self.namespace;
            let request = if keeps_labels { Request::patch(key, &object) } else { Request::replace(key, &object) };
            let answer = sender.send(request.subresource(subresource)).await?;
            if !answer.message().contains("the object has been modified") {
                return Ok((answer, live));
            }
            // A controller wrote its status between our read and our write.
            probe.again(format!("a moment at which {key} is not being written")).await?;
        }
    }

    /// Makes a namespace if it is missing, and fit for an object of this kind.
    pub(super) async fn provide_namespace(&mut self, name: &str, kind: &Kind) -> Result<(), Failure> {
        if !name.is_empty() && self.created.namespaces.insert(name.to_owned()) {
            let namespace = json!({"metadata": {"name": name}});
            let answer = self.cluster.simulator.send(Request::create(&kind::NAMESPACE, &namespace)).await?;
            // An invalid name is refused again, for the user's own object.
            if let Some(created) = answer.success_or(&[409, 422])? {
                self.created.own_namespaces.insert(name.to_owned());
                self.created.uids.insert(created.uid().to_owned());
                self.pending.note(&kind::NAMESPACE.key_of(&created), &created, Write::Created);
                self.propagate().await?;
            }
        }
        if kind.is_workload() && self.created.accounts.insert(name.to_owned()) {
            self.cluster.create_default_account(name).await?;
        }
        Ok(())
    }
}
