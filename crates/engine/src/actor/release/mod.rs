//! Installs and upgrades a chart's objects as Helm does: in its order, with its requests, and waiting for its hooks.
//!
//! Helm itself cannot do this here. No container runs, so no hook would end, and it stops at the first refusal.

mod hooks;
mod merge;
mod preflight;
mod requests;
mod retention;
pub(super) mod turns;

use kubetrial_judge::{Observation, Reach, Seen, workloads};
use kubetrial_kube::Request;
use kubetrial_kube::barrier::Write;
use kubetrial_model::{
    DELETE_POLICY_ANNOTATION, Failure, Fault, HelmVersion, Hook, HookObstacle, Json, Key, Manifest, ObjectRef, PodNeed,
    Release, StuckHook, UPGRADE_PHASES, annotation_list, has_keep_policy, kind,
};
use serde_json::Value;

pub(super) use self::requests::Sent;
use self::retention::{Retention, is_permanent};
use self::turns::{Stages, Turn, in_order, is_hook};
use super::order::RuleOrder;
use super::writer::{Purpose, Reply, Sender, Writer, reference};

/// What Helm would have on record for a release.
pub struct Record {
    release: Release,
    /// It is written by server-side apply.
    is_applied: bool,
    state: State,
    members: Vec<Member>,
    /// The hooks to delete at the end of the current phase.
    succeeded_hooks: Vec<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Installing,
    Installed,
    Upgrading,
}

#[derive(Clone)]
struct Member {
    key: Key,
    /// As rendered.
    object: Value,
    role: Role,
    /// The phases in which Helm writes it, if it is a hook.
    phases: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Release,
    /// It has run, and Helm has left it there.
    LingeringHook,
    /// Helm has not run it, or has deleted it since. Its [`Retention`] says whether it is stored here.
    KeptHook,
}

impl Record {
    fn member(&self, key: &Key) -> Option<&Member> {
        self.members.iter().find(|member| member.key.is_same_object(key))
    }

    /// What a hook's pod needs that is there only because hooks are kept here.
    fn deleted_need(&self, key: &Key, hook: &Value, phase: &str) -> Option<ObjectRef> {
        let is_gone = |it: &&Member| it.role == Role::KeptHook && !it.phases.iter().any(|own| own == phase);
        let gone = || self.members.iter().filter(is_gone).filter(|member| member.key.namespace == key.namespace);
        let needs = PodNeed::all_of(hooks::awaited_pod(key, hook)?);
        needs.into_iter().find(|need| gone().any(|member| need.is_met_by(&member.object))).map(|need| need.object)
    }
}

impl Writer<'_> {
    fn record_of(&mut self, release: &Release, sender: &Sender) -> &mut Record {
        let index = self.releases.iter().position(|record| record.release == *release).unwrap_or_else(|| {
            // Server-side apply refuses an unknown field whatever it is told, so `strict: false` needs a create.
            let is_applied = release.helm == HelmVersion::Four && sender.strict;
            let (release, state) = (release.clone(), State::Installing);
            self.releases.push(Record { release, is_applied, state, members: Vec::new(), succeeded_hooks: Vec::new() });
            self.releases.len() - 1
        });
        &mut self.releases[index]
    }

    /// Takes the first of `turns`.
    pub(super) async fn take_turn(
        &mut self,
        turns: &[Turn<'_>],
        purpose: Purpose,
        sender: &Sender,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let Some((turn, later)) = turns.split_first() else { return Ok(()) };
        self.write_turn(turn, later, purpose, sender, reply).await?;
        if later.first().is_none_or(|next| next.phase != turn.phase || next.manifest.at != turn.manifest.at) {
            self.delete_succeeded_hooks().await?;
        }
        Ok(())
    }

    async fn write_turn(
        &mut self,
        &Turn { manifest, phase, remains, retention }: &Turn<'_>,
        later: &[Turn<'_>],
        purpose: Purpose,
        sender: &Sender,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let Some(origin) = &manifest.chart else { return self.create(manifest, purpose, sender, reply).await };
        let is_dry_run = retention == Retention::DryRun;
        let is_skipped = is_dry_run || origin.is_from_crds && origin.release.helm == HelmVersion::Three;
        if is_skipped
            && let Some(key) = self.key_of(manifest)
            && self.cluster.admin.get(&key).await?.is_some()
        {
            reply.sent.push(reference(&key));
            return Ok(());
        }
        // A hook that lacks something which was refused is a consequence, and no news.
        let (is_undisturbed, written) = (reply.refusals.is_empty(), reply.written.len());
        if is_dry_run && let Some(key) = self.key_of(manifest) {
            self.provide_namespace(&key.namespace, &key.kind).await?;
        }
        let is_active_rule =
            manifest.object.group() == kind::ADMISSION && self.routes.unserved(&manifest.object).is_none();
        if self.awaits_pods && is_active_rule && phase.is_none_or(|phase| phase.starts_with("post-")) {
            self.wait_for_initial_pods(&origin.release, sender).await?;
        }
        self.create(manifest, if is_dry_run { Purpose::DryRun } else { purpose }, sender, reply).await?;
        let key = reply.written.get(written).cloned();
        if let Some(key) = key.clone().filter(|_| !origin.is_from_crds) {
            self.apply_retention(&key, retention, &origin.release, sender);
            let role = match phase {
                _ if !is_hook(manifest) => Role::Release,
                Some(_) if remains => Role::LingeringHook,
                _ => Role::KeptHook,
            };
            let members = &mut self.record_of(&origin.release, sender).members;
            members.retain(|member| !member.key.is_same_object(&key));
            let phases = Hook::turns_of(manifest).into_iter().map(|hook| hook.phase).collect();
            members.push(Member { key, object: manifest.object.clone(), role, phases });
        }

        let Some(phase) = phase.filter(|_| is_undisturbed || self.judges_every_hook) else { return Ok(()) };
        let (of, obstacle) = match (key, reply.refusals.last()) {
            (Some(key), _) => {
                let deleted = self.record_of(&origin.release, sender).deleted_need(&key, &manifest.object, phase);
                let obstacle = hooks::obstacle(self.cluster, &key, phase, later).await?;
                (reference(&key), obstacle.or(deleted.map(HookObstacle::DeletedBefore)))
            }
            (None, Some(refusal)) if is_want_of_something(refusal.fault) => {
                let object = &manifest.object;
                let late = hooks::made_later(self.cluster, self.namespace_of(object), &object["spec"], later).await?;
                let obstacle = late.map_or(HookObstacle::PodRefused(refusal.message.clone()), HookObstacle::MadeLater);
                (ObjectRef { kind: object.kind().into(), name: object.name().into() }, Some(obstacle))
            }
            _ => return Ok(()),
        };
        let (phase, template) = (phase.to_owned(), origin.template.clone());
        reply.stuck_hooks.extend(obstacle.map(|obstacle| StuckHook { of, phase, template, obstacle }));
        Ok(())
    }

    /// Call once the object at `key` has been written.
    fn apply_retention(&mut self, key: &Key, retention: Retention, release: &Release, sender: &Sender) {
        // On a real node a hook's container runs, and may yet use the permissions of another hook.
        let runs_containers = self.cluster.is_existing();
        match retention {
            Retention::Visible => return,
            Retention::DryRun => {}
            Retention::Deleted { is_needed_by_release } if is_needed_by_release || !runs_containers => {
                self.record_of(release, sender).succeeded_hooks.push(key.clone());
            }
            Retention::Hidden | Retention::Deleted { .. } => {
                let stored = self.created.made.iter().rfind(|(made, _)| made == key);
                self.created.hidden_uids.extend(stored.map(|(_, uid)| uid.clone()));
            }
        }
        self.created.unstored.retain(|(other, _)| other != key);
    }

    async fn delete_succeeded_hooks(&mut self) -> Result<(), Failure> {
        let keys: Vec<Key> = self.releases.iter_mut().flat_map(|record| record.succeeded_hooks.drain(..)).collect();
        if keys.is_empty() {
            return Ok(());
        }
        // The barrier of a write needs its object.
        self.propagate().await?;
        for key in keys.iter().rev() {
            self.delete_hook_object(key).await?;
        }
        self.propagate().await
    }

    /// Under Helm, a workload has its first pods before a rule of the same release acts. Here that would be a race.
    async fn wait_for_initial_pods(&mut self, release: &Release, sender: &Sender) -> Result<(), Failure> {
        let members = self.record_of(release, sender).members.iter();
        let is_workload = |member: &&Member| member.role == Role::Release && member.key.kind.is_workload();
        let keys: Vec<Key> = members.filter(is_workload).map(|member| member.key.clone()).collect();
        if keys.is_empty() {
            return Ok(());
        }
        self.cluster.cache.watch([&kind::EVENT]).await?;
        let description = format!("the workloads of the release {} to get their pods", release.name);
        let wait = self.cluster.cache.until(description, |store| {
            let objects =
                self.created.own_objects(store).into_iter().map(|(key, entry)| Seen { key, entry, reach: Reach::Own });
            let events = store.all(&kind::EVENT).map(|event| event.object.clone());
            let seen = Observation { objects: objects.collect(), events: events.collect(), ..Observation::default() };
            workloads(&seen)
                .iter()
                .all(|workload| !keys.contains(&workload.root.key) || workload.has_initial_pods())
                .then_some(())
        });
        Ok(wait.await?)
    }

    /// Call after the last turn.
    pub(super) async fn finish_releases(&mut self, manifests: &[Manifest]) -> Result<(), Failure> {
        self.releases.iter_mut().for_each(|record| record.state = State::Installed);
        self.delete_succeeded_hooks().await?;
        let is_late_class = |manifest: &Manifest| manifest.chart.is_some() && manifest.object.kind() == "RuntimeClass";
        if manifests.iter().any(|manifest| is_hook(manifest) || is_late_class(manifest)) {
            // A pod that was refused for want of a later object is worth another try.
            self.created.acted = self.cluster.admin.revision().await?;
        }
        Ok(())
    }

    /// As Helm, it tries every object of the release, but goes on to the next stage only if all went well.
    pub async fn upgrade(&mut self, manifests: &[Manifest], sender: &Sender) -> Result<Reply, Failure> {
        let mut reply = Reply::default();
        let Some(origin) = manifests.first().and_then(|manifest| manifest.chart.as_ref()) else { return Ok(reply) };
        reply.release_errors = self.find_release_errors(manifests).await?;
        if !reply.release_errors.is_empty() {
            return Ok(reply);
        }
        let record = self.record_of(&origin.release, sender);
        record.state = State::Upgrading;
        // They could stand in for something that a real upgrade would miss.
        let kept: Vec<_> =
            record.members.iter().filter(|it| it.role == Role::KeptHook).map(|it| it.key.clone()).collect();
        for key in &kept {
            self.remove_hook(key).await?;
        }

        let Stages { before, release, after, mut idle } = Stages::of(manifests, UPGRADE_PHASES);
        let keys: Vec<Key> = manifests.iter().filter(|it| !is_hook(it)).filter_map(|it| self.key_of(it)).collect();
        let is_there = |key: Key| self.releases.iter().any(|record| record.member(&key).is_some());
        idle.retain(|hook| !self.key_of(hook.manifest).is_some_and(is_there));
        let (release_start, release_end) = (before.len(), before.len() + release.len());
        let turns = [before, in_order(release, RuleOrder::AsWritten), after, idle].concat();
        for index in 0..=turns.len() {
            let is_within_release = release_start < index && index < release_end;
            if !is_within_release && (!reply.refusals.is_empty() || !reply.stuck_hooks.is_empty()) {
                break;
            }
            if index == release_end {
                self.prune(&origin.release, &keys, sender, &mut reply).await?;
            }
            let Some(Turn { manifest, phase, .. }) = turns.get(index) else { break };
            if let Some(key) = self.key_of(manifest) {
                let policies = annotation_list(&manifest.object, DELETE_POLICY_ANNOTATION);
                let is_renewed = policies.is_empty() || policies.iter().any(|it| it == "before-hook-creation");
                if phase.is_some() && is_hook(manifest) && is_renewed {
                    self.remove_hook(&key).await?;
                }
                self.created.unstored.retain(|(other, _)| !other.is_same_object(&key));
            }
            self.take_turn(&turns[index..], Purpose::Input, sender, &mut reply).await?;
        }
        self.finish_releases(manifests).await?;
        Ok(reply)
    }

    /// Deletes what the release had, and no longer renders.
    async fn prune(
        &mut self,
        release: &Release,
        kept: &[Key],
        sender: &Sender,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let has_gone =
            |it: &mut Member| it.role == Role::Release && !kept.iter().any(|key| key.is_same_object(&it.key));
        let gone: Vec<Member> = self.record_of(release, sender).members.extract_if(.., has_gone).collect();
        for Member { key, object, .. } in gone {
            self.created.unstored.retain(|(other, _)| has_keep_policy(&object) || !other.is_same_object(&key));
            let Some(live) = self.cluster.admin.get(&key).await?.filter(|live| !has_keep_policy(live)) else {
                continue;
            };
            self.created.keep_original(&key, &live);
            reply.sent.push(reference(&key));
            let answer = sender.api.send(Request::delete(&key)).await?;
            if let Some(left) = self.hear(&key.kind, reference(&key), None, answer, reply).await? {
                self.record(&key, if left.is_terminating() { left } else { live }, Write::Deleted);
                self.cluster.cache.refresh(&key.kind, &key.namespace).await?;
            }
        }
        Ok(())
    }

    /// Only an object that a release of this case has written is removed.
    async fn remove_hook(&mut self, key: &Key) -> Result<(), Failure> {
        let member = self.releases.iter().find_map(|record| record.member(key));
        if member.is_none_or(|member| is_permanent(&member.object)) {
            return Ok(());
        }
        self.releases.iter_mut().for_each(|record| record.members.retain(|member| !member.key.is_same_object(key)));
        self.created.unstored.retain(|(other, _)| !other.is_same_object(key));
        self.delete_hook_object(key).await
    }

    async fn delete_hook_object(&mut self, key: &Key) -> Result<(), Failure> {
        if let Some(live) = self.cluster.admin.get(key).await? {
            self.created.keep_original(key, &live);
            self.cluster.simulator.remove(key, live.uid()).await?;
            self.pending.note(key, &live, Write::Deleted);
            self.cluster.cache.refresh(&key.kind, &key.namespace).await?;
        }
        Ok(())
    }

    fn namespace_of<'o>(&'o self, object: &'o Value) -> &'o str {
        if object.namespace().is_empty() { self.namespace } else { object.namespace() }
    }

    fn key_of(&self, Manifest { object, .. }: &Manifest) -> Option<Key> {
        let kind = self.cluster.catalog.kind_of(object).filter(|_| !object.name().is_empty())?;
        Some(kind.key(self.namespace_of(object), object.name()))
    }
}

fn is_want_of_something(fault: Option<Fault>) -> bool {
    matches!(fault, Some(Fault::NoServiceAccount | Fault::NoPriorityClass | Fault::NoRuntimeClass))
}
