//! Makes a case's namespace, nodes and `given`. None of it is on trial, so a refusal is an error in the test.

use std::sync::atomic::Ordering::SeqCst;

use kubetrial_cluster::simulate::Gate;
use kubetrial_kube::barrier::Write;
use kubetrial_model::{Failure, FailureKind, Json, Manifest, kind, lock};
use serde_json::json;

use super::Actor;
use super::writer::Purpose;
use crate::cleaner::leftovers::remove_late_orphans;
use crate::isolation::NodeUse;
use crate::plan::Rendered;
use crate::render::{set_up_objects, split_before_charts};

impl Actor<'_> {
    pub async fn set_up(&mut self) -> Result<(), Failure> {
        if self.case.isolation.is_dry_run {
            self.writer.namespace = self.case.cluster.shared_namespace().await?;
            return Ok(());
        }
        if self.case.installed.has_programs() {
            remove_late_orphans(self.case).await?;
        }
        let (namespace, ()) = futures::try_join!(self.create_namespace(), self.provide_nodes())?;
        let has_account = self.wants_default_account();
        let (key, created) = (kind::NAMESPACE.key_of(&namespace), &mut self.writer.created);
        created.began = namespace.revision();
        created.uids.insert(namespace.uid().to_owned());
        created.namespaces.insert(key.name.clone());
        created.own_namespaces.insert(key.name.clone());
        created.accounts.extend(has_account.then(|| key.name.clone()));
        if self.case.installed.reads_namespaces {
            self.writer.pending.note(&key, &namespace, Write::Created);
        }
        for running in self.case.installed.programs.iter().filter(|running| running.entry.restart) {
            if !running.is_fresh.swap(false, SeqCst) {
                running.restart(self.case.cluster).await?;
            }
        }
        if self.case.installed.has_workloads && self.case.isolation.needs.scheduler {
            self.observer().settle_install().await?;
        }
        if let Some(given) = &self.case.plan.scenario.given {
            self.case.gather_if_needed(0, None);
            if let Rendered::Later(source) = given {
                for part in split_before_charts(source) {
                    self.give(&set_up_objects(self.case.render(part, self.render).await?, "given")?).await?;
                }
            } else {
                self.give(given.manifests()).await?;
            }
            self.programs.acted(&mut self.writer.created, None);
            self.await_stand_ins().await;
            self.observer()
                .settle_until_timeout()
                .await?
                .map_err(|failure| failure.during("given").blaming(FailureKind::Scenario))?;
        }
        self.writer.propagate().await
    }

    async fn give(&mut self, manifests: &[Manifest]) -> Result<(), Failure> {
        let writes_nodes = self.case.shut_for(manifests.iter().any(|manifest| kind::NODE.describes(&manifest.object)));
        self.writer.set_up(manifests, Purpose::Given).await?;
        self.writer.propagate().await?;
        self.case.reopen(writes_nodes).await
    }

    fn wants_default_account(&self) -> bool {
        self.case.isolation.has_workloads || self.case.isolation.needs.controllers
    }

    async fn create_namespace(&self) -> Result<serde_json::Value, Failure> {
        let (name, options) = (&self.case.plan.namespace, &self.case.plan.scenario.namespace);
        lock(&self.case.cluster.past).case_namespaces.insert(name.clone());
        let metadata = json!({"name": name, "labels": options.labels, "annotations": options.annotations});
        let namespace =
            self.case.cluster.create_namespace(metadata).await.map_err(|error| blame_file("namespace", error))?;
        if self.wants_default_account() {
            self.case.cluster.create_default_account(name).await?;
        }
        Ok(namespace)
    }

    async fn provide_nodes(&self) -> Result<(), Failure> {
        let Some(fleet) = self.case.cluster.started_fleet().filter(|_| self.case.isolation.nodes != NodeUse::Blind)
        else {
            return Ok(());
        };
        if !self.case.isolation.needs.scheduler {
            return Ok(fleet.clear().await?);
        }
        // A program may remember a node, and the install's pods would stay on it.
        let may_reuse = !self.case.installed.has_programs() && !self.case.installed.has_workloads;
        fleet.reset(&self.case.plan.scenario.nodes, may_reuse).await.map_err(|error| blame_file("nodes", error))?;
        if self.case.installed.has_workloads && self.case.isolation.nodes == NodeUse::Own {
            fleet.changed(Gate::Open).await?;
        }
        Ok(())
    }
}

/// An invalid label or quantity in `key` is the scenario's fault, and no sign of a broken cluster.
pub fn blame_file(key: &str, error: kubetrial_kube::Error) -> Failure {
    match error {
        kubetrial_kube::Error::Refused { code: 400 | 422, message, .. } => {
            Failure::scenario(format!("{key}: {message}"))
        }
        other => other.into(),
    }
}
