//! The actor: carries out the action of a step, and reports what the API server answered. It judges nothing.

mod apply;
mod drain;
mod order;
mod pods;
mod release;
mod run;
mod set_up;
pub mod writer;

use kubetrial_judge::{Observation, Seen, refusal};
use kubetrial_kube::Request;
use kubetrial_kube::barrier::{Write, exempt_simulator};
use kubetrial_model::{
    Action, Change, Failure, Json, Key, Manifest, ObjectRef, Patch, Step, StepFacts, Subresource, kind,
};
use serde_json::{Value, json};

use self::set_up::blame_file;
use self::writer::{Purpose, Reply, Sender, Writer, reference};
use crate::case::Case;
use crate::created::offspring;
use crate::observer::{Observer, Scope};
use crate::plan::Rendered;
use crate::programs::Programs;
use crate::{Needs, RenderRequests};

fn changes_nothing(key: &Key) -> Failure {
    Failure::scenario(format!("update: it changes nothing in {key}, so nothing is put on trial"))
}

pub struct Actor<'a> {
    pub case: Case<'a>,
    pub render: &'a RenderRequests,
    pub writer: Writer<'a>,
    pub programs: Programs<'a>,
    /// For each step whose `input` was one admitted object, that object; the scenario's own comes first.
    inputs: Vec<Key>,
    /// Whether the scenario's own `input` was one, once that is known.
    has_own_input: Option<bool>,
}

impl<'a> Actor<'a> {
    pub fn new(case: Case<'a>, render: &'a RenderRequests) -> Self {
        let mut writer =
            Writer::new(case.cluster, &case.installed.routes, &case.plan.namespace, case.isolation.is_alone);
        writer.judges_every_hook = case.plan.survey;
        writer.awaits_pods = case.isolation.needs.scheduler;
        Self { case, render, writer, programs: Programs::new(case), inputs: Vec::new(), has_own_input: None }
    }

    pub fn observer(&mut self) -> Observer<'_, 'a> {
        Observer { case: self.case, created: &mut self.writer.created, programs: &mut self.programs }
    }

    pub async fn act(&mut self, step: &Step<Rendered>, facts: &mut StepFacts) -> Result<Reply, Failure> {
        let mut sender = Sender { api: self.case.cluster.admin.clone(), strict: step.strict };
        if let Some(user) = &step.user {
            self.case.cluster.provide(Needs::controllers_if(true)).await?;
            self.case.cluster.barriers.await_aggregated_roles().await?;
            sender.api = sender.api.as_user(user.clone());
        }
        let reply = match &step.action {
            Action::Input(Rendered::Refused { program, code, stderr, .. })
            | Action::Apply(Rendered::Refused { program, code, stderr, .. })
            | Action::Upgrade(Rendered::Refused { program, code, stderr, .. })
            | Action::Update { change: Change::Replace(Rendered::Refused { program, code, stderr, .. }), .. } => {
                Reply { refusals: vec![refusal::from_command(program, *code, stderr)], ..Reply::default() }
            }
            Action::Input(Rendered::Later(_)) => unreachable!("a step is rendered before it is taken"),
            Action::Input(Rendered::Objects(manifests)) => {
                let purpose = if self.case.isolation.is_dry_run { Purpose::DryRun } else { Purpose::Input };
                self.input(manifests, purpose, &sender).await?
            }
            Action::Apply(rendered) => {
                // A chart gives only its objects here, and no release.
                let plain = rendered.manifests().iter().map(|it| Manifest::new(it.object.clone(), it.at.clone()));
                self.input(&plain.collect::<Vec<_>>(), Purpose::Apply, &sender).await?
            }
            Action::Upgrade(rendered) => self.writer.upgrade(rendered.manifests(), &sender).await?,
            Action::Update { target, change, subresource } => {
                let is_observed =
                    step.expect.as_ref().is_some_and(|expect| expect.observes() || expect.has("warnings"));
                self.update(target.as_ref(), change, *subresource, is_observed, &sender).await?
            }
            Action::Delete(target) => self.delete(target, &sender).await?,
            Action::Nodes(nodes) => {
                let (fleet, gate) = (self.case.cluster.fleet().await?, self.case.cluster.extender.gate());
                self.case.cluster.cache.watch([&kind::DAEMON_SET]).await?;
                fleet.change(nodes, gate).await.map_err(|error| blame_file("nodes", error))?;
                Reply::default()
            }
            Action::Pods { target, change } => {
                if !self.change_pods(target.as_ref(), *change).await? {
                    self.excuse_idle(step, "pods: it changes no pod's readiness")?;
                }
                Reply::default()
            }
            Action::Drain(drain) => {
                let (reply, had_pods) = self.drain(drain, step.expect.as_ref(), &sender).await?;
                if !had_pods {
                    self.excuse_idle(step, "drain: there is no pod on the node")?;
                }
                reply
            }
            Action::Run(run) => self.run(run).await?,
            Action::Observe => Reply::default(),
        };
        self.programs.acted(&mut self.writer.created, Some(&step.action));
        self.has_own_input.get_or_insert(reply.sent.len() == 1 && reply.refusals.is_empty());
        (facts.inputs, facts.refusals, facts.warnings) =
            (reply.sent.clone(), reply.refusals.clone(), reply.warnings.clone());
        facts.stuck_hooks = reply.stuck_hooks.clone();
        facts.release_errors = reply.release_errors.clone();
        facts.get_helm_failure().filter(|_| !self.case.plan.survey).map_or(Ok(reply), Err)
    }

    /// An action that found nothing to do may prepare for a later step, or be judged by what is observed.
    fn excuse_idle(&self, step: &Step<Rendered>, what: &str) -> Result<(), Failure> {
        let is_last = self.case.plan.scenario.steps.last().is_some_and(|last| std::ptr::eq(last, step));
        match step.expect.as_ref().map_or(!is_last, |expect| expect.observes()) {
            true => Ok(()),
            false => Err(Failure::scenario(format!("{what}, so nothing is put on trial"))),
        }
    }

    /// After a step: its consequences come before the next action, however slow the cluster is.
    pub async fn settle_step(&mut self, may_release: bool) -> Result<(), Failure> {
        self.await_stand_ins().await;
        if self.observer().settle().await?.is_err() {
            // A workload that never settles is for a later `expect` to report, unless a component is just slow.
            self.case.cluster.barriers.await_pod_cache().await?;
            if !self.case.cluster.is_existing() {
                self.case.cluster.fleet().await?.await_retries().await?;
            }
            self.observer().settle().await?.ok();
        }
        if !may_release {
            return Ok(());
        }
        // Admission raises a quota's usage at once, but only its controller lowers it.
        let mut quotas = Vec::new();
        for namespace in &self.writer.created.namespaces {
            quotas.extend(self.case.cluster.simulator.list(&kind::QUOTA, namespace).await?.0);
        }
        quotas.retain(|quota| !self.case.cluster.is_foreign(quota));
        let keys: Vec<Key> = quotas.iter().map(|quota| kind::QUOTA.key_of(quota)).collect();
        self.case.cluster.provide(Needs::controllers_if(!keys.is_empty())).await?;
        self.case.cluster.barriers.resync(&keys).await?;
        keys.iter().zip(&quotas).for_each(|(key, quota)| self.writer.pending.note(key, quota, Write::Updated));
        self.writer.propagate().await
    }

    /// So that the next action does not overtake a real operator's first reconcile.
    async fn await_stand_ins(&mut self) {
        if self.programs.controllers().any(|program| program.entry.runs.is_some()) {
            self.programs.linger().await;
        }
    }

    async fn input(&mut self, manifests: &[Manifest], purpose: Purpose, sender: &Sender) -> Result<Reply, Failure> {
        let gate = self.case.shut_for(manifests.iter().any(|manifest| kind::NODE.describes(&manifest.object)));
        let reply = self.writer.try_all(manifests, purpose, sender).await?;
        self.case.reopen(gate).await?;
        if let ([_], [key]) = (manifests, &reply.written[..]) {
            self.inputs.push(key.clone());
        }
        Ok(reply)
    }

    /// The input object: the scenario's own `input` if that is one object, or else the latest step's that is.
    pub fn input_object(&self) -> Option<&Key> {
        if self.has_own_input == Some(true) { self.inputs.first() } else { self.inputs.last() }
    }

    /// Finds the object that an action is aimed at. One that a controller is still to make is waited for.
    async fn target(&mut self, action: &str, target: Option<&ObjectRef>) -> Result<Seen, Failure> {
        let default = self.input_object().cloned();
        let named = target.cloned().or(default.as_ref().map(reference)).ok_or_else(|| {
            Failure::scenario(format!(
                "{action}: the input is not one admitted object, so say which with `target: Kind/name`"
            ))
        })?;
        if self.writer.created.unstored.iter().any(|(key, _)| reference(key) == named) {
            let summary = format!("{action}: {named} was only checked by a dry run, because no program serves it");
            return Err(Failure::scenario(summary));
        }
        let mut scope = Scope::default();
        self.observer().add_reference(&mut scope, &named).await?;
        scope.kinds.extend(default.iter().map(|key| key.kind.clone()));
        let made = self.writer.created.made.iter().rev().map(|(key, _)| key).filter(|key| reference(key) == named);
        let exact = default.filter(|_| target.is_none());
        let versions: Vec<_> = made.map(|key| key.kind.clone()).collect();
        scope.kinds.extend(versions.iter().cloned());
        let find = move |seen: &Observation| -> Result<Seen, Failure> {
            let found = exact.as_ref().and_then(|key| seen.get(key)).map_or_else(|| seen.find(&named), Ok)?;
            // A patch is written against the version that the scenario wrote the object in.
            let as_written = |other: &&Seen| other.uid() == found.uid() && versions.contains(&other.key.kind);
            Ok(seen.objects.iter().find(as_written).unwrap_or(found).clone())
        };
        let may_come = self.case.installed.has_programs()
            || self.case.cluster.is_existing()
            || self.writer.created.kinds().iter().any(|kind| !offspring(kind).is_empty());
        let limit = if may_come { self.case.plan.timeout } else { Default::default() };
        let waited =
            self.observer().wait(&scope, limit, |seen, _| find(seen).map(|_| kubetrial_judge::Doubts::new())).await?;
        find(&waited.seen).map_err(|failure| failure.during(action))
    }

    async fn update(
        &mut self,
        target: Option<&ObjectRef>,
        change: &Change<Rendered>,
        subresource: Option<Subresource>,
        is_observed: bool,
        sender: &Sender,
    ) -> Result<Reply, Failure> {
        let is_strategic = subresource.is_some_and(Subresource::merges_containers);
        let subresource = subresource.map_or("", Subresource::name);
        let replacement = match change {
            Change::Replace(Rendered::Objects(manifests)) => Some(pick_replacement(manifests, target)?),
            _ => None,
        };
        let own_name = replacement.filter(|_| subresource != "scale");
        let own_name =
            own_name.map(|object| ObjectRef { kind: object.kind().to_owned(), name: object.name().to_owned() });
        let mut key = self.target("update", target.or(own_name.as_ref())).await?.key;
        if let Some(kind) = replacement
            .and_then(|object| self.case.cluster.catalog.kind_of(object))
            .filter(|kind| kind.is_version_of(&key.kind))
        {
            key.kind = kind;
        }
        let admin = &self.case.cluster.admin;
        let before = admin.send_ok(Request::get(key.path())).await?;
        self.writer.created.keep_original(&key, &before);
        let Some(mut sent) = admin.send(Request::get(key.path()).subresource(subresource)).await?.success_or(&[404])?
        else {
            return Err(Failure::scenario(format!("update: {} has no subresource {subresource}", key.kind.name)));
        };
        let gate = self.case.shut_for(key.kind == kind::NODE);
        let (answer, revision) = if let Change::Patch(Patch::Merge(patch) | Patch::Json(patch)) = change {
            let (unpatched, mut patch) = (sent.clone(), patch.clone());
            apply(&patch, &mut sent)
                .map_err(|why| Failure::scenario(format!("update: the patch does not apply to {key}: {why}")))?;
            if sent == unpatched {
                return Err(changes_nothing(&key));
            }
            self.writer.created.secrets.note(&sent);
            if key.kind.group == kind::ADMISSION && subresource.is_empty() {
                keep_exemption(&mut patch, &sent);
            }
            let request = if is_strategic && patch.is_object() { Request::strategic_patch } else { Request::patch };
            (sender.send(request(&key, &patch).subresource(subresource)).await?, unpatched.revision())
        } else {
            sent = self.writer.prepare(&key.kind, replacement.unwrap_or(&sent), &key.namespace);
            let (answer, replaced) = self.writer.replace(&key, &sent, subresource, sender).await?;
            (answer, replaced.revision())
        };
        self.case.reopen(gate).await?;

        let mut reply = Reply { sent: vec![reference(&key)], ..Reply::default() };
        let Some(stored) = self.writer.hear(&key.kind, reference(&key), Some(&sent), answer, &mut reply).await? else {
            return Ok(reply);
        };
        if stored.revision() == revision && !is_observed && replacement.is_none() {
            let why = "The API server stored the object as it was. A change to `status` needs `subresource: status`.";
            return Err(changes_nothing(&key).detail(why));
        }
        let stored = if subresource == "scale" { admin.send_ok(Request::get(key.path())).await? } else { stored };
        let has_advanced = stored.generation() > before.generation();
        self.writer.record(&key, stored, Write::Updated);
        if has_advanced {
            self.writer.note_advance(&key, &mut reply);
        }
        reply.written.push(key);
        Ok(reply)
    }

    async fn delete(&mut self, target: &ObjectRef, sender: &Sender) -> Result<Reply, Failure> {
        let found = self.target("delete", Some(target)).await?;
        let (key, object) = (&found.key, found.json());
        self.writer.created.keep_original(key, object);
        let owns_something = self.case.cluster.cache.read(|store| store.owned_by(object.uid()).next().is_some());
        if owns_something && self.case.isolation.needs.controllers {
            if self.case.isolation.is_alone {
                self.case.cluster.renew_controllers().await?;
            }
            self.case.cluster.await_garbage_collector(&key.kind).await?;
        }
        let gate = self.case.shut_for(key.kind == kind::NODE);
        let answer = sender.api.send(Request::delete(key)).await?;
        self.case.reopen(gate).await?;
        let mut reply = Reply { sent: vec![target.clone()], ..Reply::default() };
        if let Some(left) = self.writer.hear(&key.kind, target.clone(), None, answer, &mut reply).await? {
            self.writer.record(key, if left.is_terminating() { left } else { object.clone() }, Write::Deleted);
            self.case.cluster.cache.refresh(&key.kind, &key.namespace).await?;
        }
        Ok(reply)
    }
}

fn pick_replacement<'a>(manifests: &'a [Manifest], target: Option<&ObjectRef>) -> Result<&'a Value, Failure> {
    let is_target =
        |object: &&Value| target.is_some_and(|target| object.kind() == target.kind && object.name() == target.name);
    match manifests {
        [only] => Ok(&only.object),
        _ => manifests.iter().map(|manifest| &manifest.object).find(is_target).ok_or_else(|| {
            Failure::scenario(format!(
                "update: `with` gives {} objects, so name one of them with `target`",
                manifests.len()
            ))
        }),
    }
}

/// The server applies the patch for real; this shows beforehand what it would come to.
fn apply(patch: &Value, object: &mut Value) -> Result<(), String> {
    if !patch.is_array() {
        json_patch::merge(object, patch);
        return Ok(());
    }
    let operations: json_patch::Patch = serde_json::from_value(patch.clone()).map_err(|error| error.to_string())?;
    json_patch::patch(object, &operations).map_err(|error| error.to_string())
}

/// A patch that replaces a policy's or webhook's lists must not drop what lets kubetrial's own requests through.
fn keep_exemption(patch: &mut Value, patched: &Value) {
    let mut exempt = patched.clone();
    exempt_simulator(&mut exempt);
    for field in ["spec", "webhooks"].into_iter().filter(|field| exempt[field] != patched[field]) {
        match patch {
            Value::Array(operations) => {
                operations.push(json!({"op": "replace", "path": format!("/{field}"), "value": exempt[field]}))
            }
            _ if field == "webhooks" => patch[field] = exempt[field].clone(),
            _ => {
                let kept = json!({field: {
                    "matchConditions": exempt[field]["matchConditions"],
                    "matchConstraints": {"namespaceSelector": exempt[field]["matchConstraints"]["namespaceSelector"]},
                }});
                json_patch::merge(patch, &kept);
            }
        }
    }
}
