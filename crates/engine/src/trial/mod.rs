//! What a trial of `kubetrial explore` needs beyond an ordinary case. Its inputs are odd on purpose, so a program that
//! dies of one is started again, and one that makes objects without end is cut short.

mod facts;
pub(crate) mod written;

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

pub use facts::{Trace, TrialFacts};
use kubetrial_model::{Failure, Json, kind, lock};
use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::isolation::{self, Isolation, NodeUse};
use crate::locks::Locked;
use crate::plan::{CasePlan, Rendered};
use crate::{Engine, unless_dead};

/// In a trial's namespace. A schema may well allow a million replicas.
const MOST_OBJECTS: usize = 400;
const COUNT_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trial {
    /// The input is only sent as a dry run.
    Admission,
    /// One of many. It shares its nodes and saves on confirmations, so its result is a lead and no verdict.
    Quick,
    /// It runs alone on programs that were just started, and is judged as any case is.
    Fresh,
}

impl Engine {
    /// Loosens or tightens what the case would have had to itself.
    pub(crate) fn isolate_trial(&self, trial: Trial, plan: &CasePlan, mut isolation: Isolation) -> Isolation {
        let catalog = &self.cluster.catalog;
        let is_shared = |object: &serde_json::Value| {
            catalog.kind_of(object).is_none_or(|kind| !kind.namespaced)
                || !["", &plan.namespace].contains(&object.namespace())
        };
        match trial {
            Trial::Admission => isolation = Isolation { is_dry_run: true, ..Isolation::default() },
            Trial::Fresh => isolation.is_alone = true,
            Trial::Quick => {
                let mut given = plan.scenario.given.iter().flat_map(Rendered::manifests);
                // Whoever sends inputs side by side has seen that the programs keep them apart.
                isolation.is_alone =
                    plan.alone || self.installed.restarts_programs() || given.any(|it| is_shared(&it.object));
                let shared = isolation::objects(&plan.scenario).filter(|object| is_shared(object));
                isolation.names = shared.map(|object| format!("{}/{}", object.kind(), object.name())).collect();
                isolation.nodes = NodeUse::Blind;
            }
        }
        Isolation { trial: Some(trial), ..isolation }
    }

    /// Takes a case's locks, once the programs live and the nodes are in place that a trial relies on.
    pub(crate) async fn lock_for(&self, plan: &CasePlan, isolation: &Isolation) -> (Locked, Result<(), Failure>) {
        let whole_cluster = Isolation { is_alone: true, ..Isolation::default() };
        loop {
            let locked = self.locks.take(isolation).await;
            let Some(trial) = isolation.trial.filter(|_| !self.retired.load(SeqCst)) else {
                lock(&self.trial_nodes).take();
                return (locked, Ok(()));
            };
            if isolation.is_alone {
                return (locked, self.renew(trial, plan).await);
            }
            let is_ready = || {
                let has_nodes = || lock(&self.trial_nodes).as_ref() == Some(&plan.scenario.nodes);
                !self.has_lost_program() && (trial == Trial::Admission || has_nodes())
            };
            if is_ready() {
                return (locked, Ok(()));
            }
            drop(locked);
            let locked = self.locks.take(&whole_cluster).await;
            if !is_ready()
                && !self.retired.load(SeqCst)
                && let Err(failure) = self.renew(trial, plan).await
            {
                return (locked, Err(failure));
            }
        }
    }

    pub(crate) fn has_lost_program(&self) -> bool {
        self.lost_program.load(SeqCst) || self.installed.programs.iter().any(|it| it.program.has_died())
    }

    /// Only with no case open: the input that killed a program would kill it again.
    async fn renew(&self, trial: Trial, plan: &CasePlan) -> Result<(), Failure> {
        if self.has_lost_program() {
            self.cluster.plane.pardon().await;
            self.lost_program.store(false, SeqCst);
        }
        // One with `restart` is started by the case's set-up.
        for installed in self.installed.programs.iter().filter(|it| !it.entry.restart) {
            if trial == Trial::Fresh || installed.program.has_died() {
                installed.restart(&self.cluster).await?;
            }
        }
        lock(&self.trial_nodes).take();
        if trial == Trial::Quick {
            let place = async { Ok(self.cluster.fleet().await?.reset(&plan.scenario.nodes, true).await?) };
            self.cluster.provide(crate::Needs::EVERYTHING).await?;
            unless_dead(&self.cluster, place).await?;
            *lock(&self.trial_nodes) = Some(plan.scenario.nodes.clone());
        }
        Ok(())
    }
}

/// Runs `work`, but fails a trial as soon as it has too many objects.
pub(crate) async fn unless_outgrown(
    case: Case<'_>,
    work: impl Future<Output = Result<(), Failure>>,
) -> Result<(), Failure> {
    let count = || {
        case.cluster.cache.read(|store| {
            let kinds = store.kinds().filter(|kind| kind.namespaced && kind.name != kind::EVENT.name);
            let own: usize = kinds.map(|kind| store.within(kind, &case.plan.namespace).len()).sum();
            own.max(if case.isolation.is_alone { store.all(&kind::POD).count() } else { 0 })
        })
    };
    let outgrown = async {
        while count() <= MOST_OBJECTS {
            tokio::time::sleep(COUNT_EVERY).await;
        }
    };
    tokio::select! {
        result = work => result,
        () = outgrown, if case.isolation.trial.is_some() => {
            Err(Failure::scenario(format!("the input gives more than {MOST_OBJECTS} objects, the limit of a trial")))
        }
    }
}
