//! The cleaner: removes what a case made and puts back what it changed, so that the next case can share the cluster.

pub mod leftovers;

use std::collections::HashSet;

use futures::future::join_all;
use kubetrial_cluster::simulate::Gate;
use kubetrial_kube::barrier::Write;
use kubetrial_kube::{Probe, Request, SYSTEM_NAMESPACE};
use kubetrial_model::{Entry, Failure, Json, Key, Kind, kind, lock};
use serde_json::{Value, json};

use self::leftovers::has_leftovers;
use crate::actor::writer::Writer;
use crate::case::Case;
use crate::observer::{Observer, Scope};
use crate::programs::Programs;

/// A controller that has made this many generations of new objects for a deleted owner will not stop.
const MOST_ROUNDS: usize = 30;
const PARALLEL_REMOVALS: usize = 8;

/// What a clean-up left that another case could see.
pub enum Left {
    Nothing,
    Something,
}

pub struct Cleaner<'c, 'a> {
    pub case: Case<'a>,
    pub writer: &'c mut Writer<'a>,
    pub programs: &'c mut Programs<'a>,
}

impl Cleaner<'_, '_> {
    pub async fn clean_up(&mut self) -> Result<Left, Failure> {
        if self.case.isolation.is_dry_run {
            return Ok(Left::Nothing);
        }
        for (key, uid) in self.programs.made() {
            if self.writer.created.uids.insert(uid.clone())
                && !self.writer.created.own_namespaces.contains(&key.namespace)
            {
                self.writer.created.own_namespaces.extend((key.kind == kind::NAMESPACE).then(|| key.name.clone()));
                self.writer.created.made.push((key, uid));
            }
        }
        self.writer.created.namespaces.extend(self.writer.created.own_namespaces.iter().cloned());
        self.own_objects();
        self.case
            .cluster
            .extender
            .end(self.writer.created.uids.iter().cloned().chain([self.case.plan.namespace.clone()]));
        if let Some(fleet) = self.case.own_fleet() {
            fleet.set_gate(Gate::Open);
        }
        // The server cannot forget a parameter kind whose CRD is gone.
        let made_parameter_kind =
            self.writer.created.has_made(&kind::CRD) && self.case.cluster.barriers.has_parameters();
        let is_gone = match self.case.cluster.plane.guest() {
            Some(guest) => self.remove_as(guest).await?,
            None => self.remove_objects().await?,
        };
        let mut is_clean = is_gone && !made_parameter_kind && !self.writer.created.has_spoilt_cluster;
        for (key, original) in std::mem::take(&mut self.writer.created.originals).iter().rev() {
            is_clean &= self.put_back(key, original).await?;
        }
        self.remove_crds_and_namespaces().await?;
        // Not sooner, as removals may need its conversion webhook; not later, as it must not see the next case's nodes.
        for running in self.case.installed.programs.iter().filter(|running| running.entry.restart) {
            running.program.stop().await;
        }
        self.writer.pending.forget_objects_in(&self.writer.created.own_namespaces);
        self.writer.propagate().await?;
        self.remove_late_work().await;

        let created = &self.writer.created;
        for namespace in created.namespaces.iter().map(String::as_str).chain([SYSTEM_NAMESPACE]) {
            self.case.cluster.cache.forget(&kind::EVENT, namespace);
        }
        self.case.cluster.extender.end(created.uids.iter().cloned());
        lock(&self.case.cluster.past).removed_uids.extend(created.uids.iter().cloned());
        // A finding is repeated on a fresh program, and a new cluster for each of many trials would cost too much.
        is_clean &= !self.case.installed.has_programs()
            || self.case.isolation.trial.is_some()
            || !has_leftovers(self.case, created.began, &self.programs.made_for_others());
        Ok(if is_clean { Left::Nothing } else { Left::Something })
    }

    /// What cannot be removed here is found as a leftover.
    async fn remove_late_work(&mut self) {
        for (key, uid) in self.programs.made_late() {
            let is_plain = key.kind != kind::CRD && key.kind != kind::NAMESPACE;
            if is_plain && self.case.cluster.simulator.remove(&key, &uid).await.is_ok() {
                self.writer.created.uids.insert(uid);
            }
        }
    }

    fn own_objects(&mut self) -> Vec<(Key, Entry)> {
        self.case.cluster.cache.read(|store| self.writer.created.own_objects(store))
    }

    /// Owners go first, so that no controller replaces what they own. Returns whether all is gone.
    async fn remove_objects(&mut self) -> Result<bool, Failure> {
        let is_removed_last = |kind: &Kind| *kind == kind::CRD || *kind == kind::NAMESPACE;
        let mut due: Vec<(Key, String)> = self.writer.created.made.clone();
        let mut scope = Scope { kinds: self.writer.created.kinds(), ..Scope::default() };
        scope.kinds.retain(|kind| kind.is_workload() || *kind == kind::CLAIM);
        if self.case.installed.has_programs() && self.case.isolation.needs.controllers {
            scope.kinds.insert(kind::POD.clone());
        }
        let (mut removed, mut is_fresh) = (HashSet::new(), false);
        for _ in 0..MOST_ROUNDS {
            due.retain(|(key, _)| !is_removed_last(&key.kind));
            let mut was_refused = false;
            for batch in due.chunks(PARALLEL_REMOVALS) {
                let results =
                    join_all(batch.iter().map(|(key, uid)| self.case.cluster.simulator.remove(key, uid))).await;
                for ((key, uid), result) in batch.iter().zip(results) {
                    was_refused |= result.is_err();
                    if result.is_ok() {
                        removed.insert(uid.clone());
                        self.writer.pending.note(key, &Value::Null, Write::Deleted);
                    }
                }
            }
            if was_refused {
                // A policy of the case's that has lost its parameter refuses everything, until it is gone itself.
                self.writer.propagate().await?;
            }
            due.retain(|(_, uid)| !removed.contains(uid));
            is_fresh &= due.is_empty();
            let mut left = self.own_objects();
            let is_confirmed = |key: &Key| is_fresh && scope.kinds.contains(&key.kind);
            left.retain(|(key, entry)| {
                !is_removed_last(&key.kind) && (is_confirmed(key) || !removed.contains(entry.object.uid()))
            });
            let uids: HashSet<&str> = left.iter().map(|(_, entry)| entry.object.uid()).collect();
            let is_outermost =
                |entry: &Entry| !entry.owners().any(|owner| uids.contains(owner) && owner != entry.object.uid());
            let has_outermost = left.iter().any(|(_, entry)| is_outermost(entry));
            let next = left.iter().filter(|(_, entry)| !has_outermost || is_outermost(entry));
            due.extend(next.map(|(key, entry)| (key.clone(), entry.object.uid().to_owned())));
            if !due.is_empty() {
                is_fresh = false;
            } else if is_fresh || scope.kinds.is_empty() {
                return Ok(true);
            } else {
                Observer { case: self.case, created: &mut self.writer.created, programs: self.programs }
                    .refresh(&scope)
                    .await?;
                is_fresh = true;
            }
        }
        Ok(false)
    }

    /// Returns whether the object is as it was.
    async fn put_back(&mut self, key: &Key, original: &Value) -> Result<bool, Failure> {
        let (api, probe) = (&self.case.cluster.simulator, Probe::start());
        let mut object = original.clone();
        let restored = loop {
            let live = api.get(key).await?.filter(|live| live.uid() == original.uid() && !live.is_terminating());
            let Some(live) = live else {
                // What it held, or owned, or what a program knew of it, has gone with it.
                let has_dependents = key.kind == kind::CRD || key.kind == kind::NAMESPACE || key.kind.is_workload();
                if has_dependents || self.case.installed.has_programs() || api.get(key).await?.is_some() {
                    return Ok(false);
                }
                object["metadata"]["resourceVersion"] = "".into();
                break api.send_ok(Request::create(&key.kind, &object)).await?;
            };
            if live.revision() == original.revision() {
                return Ok(true);
            }
            object["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            if let Some(replaced) = api.send(Request::replace(key, &object)).await?.success_or(&[409])? {
                break replaced;
            }
            probe.again(format!("a moment at which {key} is not being written")).await?;
        };
        if restored["status"] != original["status"] && self.case.cluster.catalog.is_custom(&key.kind) {
            let mut status = original["status"].clone();
            if !self.case.installed.has_programs() {
                // It was current at the generation that the object had then.
                retell_generation(&mut status, original.generation(), restored.generation());
            }
            let patch = json!([{"op": "add", "path": "/status", "value": status}]);
            api.send_ok(Request::patch(key, &patch).subresource("status")).await?;
        }
        self.writer.pending.note(key, &restored, Write::Updated);
        Ok(true)
    }

    async fn remove_crds_and_namespaces(&mut self) -> Result<(), Failure> {
        let (api, created) = (&self.case.cluster.simulator, &self.writer.created);
        for (key, _) in created.made.iter().filter(|(key, _)| key.kind == kind::CRD) {
            api.send(Request::delete(key).metadata_only()).await?.success_or(&[404])?;
            self.writer.pending.note(key, &Value::Null, Write::Deleted);
        }
        // The case's own stays, as no other case will have its name. A named one must be missing for the
        // next case. It is empty, so it is finalized at once, which spares its controller's five seconds.
        for name in created.own_namespaces.iter().filter(|name| **name != self.case.plan.namespace) {
            let key = kind::NAMESPACE.key("", name);
            api.send(Request::delete(&key)).await?.success_or(&[404, 409])?;
            api.send(Request::patch(&key, &json!({"metadata": {"finalizers": null}}))).await?.success_or(&[404])?;
            let probe = Probe::start();
            while let Some(mut namespace) = api.get(&key).await? {
                namespace["spec"]["finalizers"] = json!([]);
                let answer = api.send(Request::replace(&key, &namespace).subresource("finalize")).await?;
                if answer.success_or(&[404, 409])?.is_none() {
                    probe.again(format!("{key} to go")).await?;
                } else if api.get(&key).await?.is_some() {
                    return Err(Failure::cluster(format!("{key} could not be removed")));
                }
            }
        }
        Ok(())
    }
}

fn retell_generation(status: &mut Value, then: i64, now: i64) {
    match status {
        Value::Object(fields) => {
            for (name, value) in fields {
                if name == "observedGeneration" && *value == then {
                    *value = now.into();
                } else {
                    retell_generation(value, then, now);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| retell_generation(item, then, now)),
        _ => {}
    }
}
