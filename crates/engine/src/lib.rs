//! Runs cases on a suite's cluster: it renders their sources, locks what they share, acts, observes and cleans up.
//! Every command gets its verdicts here.
//!
//! This crate is a part of `kubetrial` and has no stable interface of its own.
#![allow(missing_docs)]

mod actor;
pub mod attempts;
mod case;
mod case_run;
mod cleaner;
mod cluster;
mod created;
mod inquiry;
mod install;
mod isolation;
mod locks;
mod observer;
pub mod plan;
mod programs;
pub mod render;
mod runs;
pub mod secrets;
pub mod stand_in;
mod step;
mod survey;
pub mod trial;
mod webhooks;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use kubetrial_model::{Action, Failure, FailureKind, Node, Outcome, Scenario, Source, SourcePart, Verdict};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use self::case::Case;
use self::case_run::CaseRun;
use self::cleaner::Cleaner;
use self::cluster::Cluster;
use self::install::Installed;
use self::isolation::Isolation;
use self::locks::Locks;
use self::plan::{CasePlan, ClusterInfo, Done, RenderRequest, SuitePlan};
use self::trial::{Trial, TrialFacts, unless_outgrown};

/// Deleting a namespace takes five seconds, so cases leave theirs, empty. Past this many, the cluster is replaced.
const MOST_NAMESPACES: usize = 3_000;

/// What to start ahead of time. A case starts whatever else it turns out to need.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Needs {
    pub scheduler: bool,
    pub controllers: bool,
    /// Nothing but the engine will read the cluster, so its lease need not wait for the API server's bootstrap.
    pub is_engine_only: bool,
}

impl Needs {
    pub const EVERYTHING: Self = Self { scheduler: true, controllers: true, is_engine_only: false };

    fn controllers_if(controllers: bool) -> Self {
        Self { controllers, ..Self::default() }
    }

    pub fn of<'a>(scenarios: impl IntoIterator<Item = &'a Scenario<Source>>) -> Self {
        let has_nodes = |scenario: &Scenario<Source>| {
            !scenario.nodes.is_empty() || scenario.steps.iter().any(|step| matches!(step.action, Action::Nodes(_)))
        };
        let has_command = |scenario: &Scenario<Source>| {
            scenario.sources().flat_map(|source| &source.parts).any(|part| matches!(part.value, SourcePart::Command(_)))
        };
        let scenarios: Vec<_> = scenarios.into_iter().collect();
        let any = scenarios.iter().copied().any(has_nodes);
        Self { scheduler: any, controllers: any, is_engine_only: !scenarios.into_iter().any(has_command) }
    }
}

/// The way back to the test process, which alone reads the user's files and runs their commands.
pub type RenderRequests = mpsc::UnboundedSender<(RenderRequest, oneshot::Sender<Result<Done, Failure>>)>;

/// The case was not begun, because this engine takes no more: open another and run it there.
#[derive(Debug)]
pub struct Retired;

pub struct Engine {
    cluster: Arc<Cluster>,
    installed: Installed,
    info: ClusterInfo,
    locks: Locks,
    namespaces: AtomicUsize,
    retired: AtomicBool,
    kept: AtomicBool,
    /// A program died in a trial, and has yet to be started again.
    lost_program: AtomicBool,
    /// The nodes that quick trials share, while they are in place.
    trial_nodes: Mutex<Option<Vec<Node>>>,
    _warm_up: JoinSet<()>,
}

impl Engine {
    /// Starts the cluster and returns once the install has propagated.
    pub async fn open(plan: &SuitePlan, needs: Needs) -> Result<Self, Failure> {
        let cluster = Arc::new(Cluster::start(&plan.cluster).await?);
        let mut warm_up = JoinSet::new();
        let mut warm = |scheduler: bool, controllers: bool| {
            let cluster = cluster.clone();
            // A failure here is met again, and reported, by the first case that has this need.
            warm_up.spawn(async move { drop(cluster.provide(Needs { scheduler, controllers, ..needs }).await) });
        };
        warm(needs.scheduler, false);
        let install = install::run(&cluster, plan, || warm(false, needs.controllers));
        let installed = match unless_dead(&cluster, install).await {
            Ok(installed) => installed,
            Err(failure) => {
                warm_up.shutdown().await;
                let failure = secrets::redact_install_failure(&cluster, plan, &failure).await;
                cluster.plane.stop().await;
                return Err(failure.blaming(FailureKind::Cluster));
            }
        };
        tracing::info!(kubeconfig = %cluster.plane.kubeconfig().display(), "the cluster is ready");
        Ok(Self {
            info: cluster.info(),
            cluster,
            installed,
            locks: Locks::default(),
            namespaces: AtomicUsize::new(0),
            retired: AtomicBool::new(false),
            kept: AtomicBool::new(false),
            lost_program: AtomicBool::new(false),
            trial_nodes: Mutex::default(),
            _warm_up: warm_up,
        })
    }

    pub fn info(&self) -> ClusterInfo {
        self.info.clone()
    }

    /// Call it before anything else reads the cluster. Cases wait for it themselves.
    pub async fn await_bootstrap(&self) -> Result<(), Failure> {
        Ok(self.cluster.plane.await_bootstrap().await?)
    }

    /// Call it for many cases at once: each waits for its locks, and is cleaned up before this returns.
    /// The future must run to its end, unless the engine is being closed.
    ///
    /// When a component or program dies, the open cases fail at once or, if there is none, the next one does.
    /// That retires the engine.
    pub async fn run(&self, plan: &CasePlan, render: &RenderRequests) -> Result<Verdict, Retired> {
        self.run_as(None, plan, render).await.map(|(verdict, _)| verdict)
    }

    /// As [`Self::run`], but in a trial a program's death costs only its restart.
    pub async fn run_as(
        &self,
        trial: Option<Trial>,
        plan: &CasePlan,
        render: &RenderRequests,
    ) -> Result<(Verdict, TrialFacts), Retired> {
        let mut isolation = Isolation::of(plan, &self.cluster, &self.installed);
        if let Some(trial) = trial {
            isolation = self.isolate_trial(trial, plan, isolation);
        }
        if let Some(lacking) = isolation.lacks(self.cluster.plane.capabilities()) {
            return Ok((Outcome::Ignored { reason: format!("needs {lacking}") }.into(), TrialFacts::default()));
        }
        let (_locked, prepared) = self.lock_for(plan, &isolation).await;
        if self.retired.load(SeqCst) {
            return Err(Retired);
        }
        if let Err(failure) = prepared {
            self.retired.store(true, SeqCst);
            let mut verdict = failure.into();
            self.installed.secrets.hide_in(&mut verdict);
            return Ok((verdict, TrialFacts::default()));
        }
        if !isolation.is_dry_run && self.namespaces.fetch_add(1, SeqCst) >= MOST_NAMESPACES {
            self.retired.store(true, SeqCst);
        }
        tracing::info!(case = plan.name, namespace = plan.namespace, alone = isolation.is_alone, "begins");
        let case = Case { cluster: &self.cluster, installed: &self.installed, plan, isolation: &isolation };
        let mut run = CaseRun::new(case, render);
        let provided = async {
            if !isolation.is_dry_run {
                self.await_bootstrap().await?;
            }
            self.cluster.provide(isolation.needs).await
        };
        let mut result = unless_dead(&self.cluster, provided).await;
        let started = Instant::now();
        if result.is_ok() {
            result = unless_dead(&self.cluster, unless_outgrown(case, run.run())).await;
        }
        let (mut result, is_in_doubt) = run.actor.programs.review(result, &run.actor.writer.created).await;
        let secrets = run.secrets();
        let mut facts = trial.map(|_| run.actor.programs.trial_facts(is_in_doubt)).unwrap_or_default();
        self.lost_program.fetch_or(facts.death.is_some(), SeqCst);
        if result.is_err() && plan.keep && !is_in_doubt && !self.is_broken() {
            self.kept.store(true, SeqCst);
            self.retired.store(true, SeqCst);
        } else {
            let mut cleaner = Cleaner { case, writer: &mut run.actor.writer, programs: &mut run.actor.programs };
            let was_broken = self.is_broken() && result.is_err();
            let mut cleaned = unless_dead(&self.cluster, cleaner.clean_up()).await;
            let is_pardoned = trial.is_some() && self.has_lost_program();
            if is_pardoned {
                cleaned = cleaner.clean_up().await;
            }
            let is_suspect = !is_pardoned && result.as_ref().is_err_and(|failure| failure.kind == FailureKind::Cluster);
            if is_suspect || !matches!(cleaned, Ok(cleaner::Left::Nothing)) {
                self.retired.store(true, SeqCst);
            }
            // A program that crashed on this case's input may have taken until now to do so.
            if let Some(death) = self.cluster.plane.death().now_or_never().filter(|_| !was_broken) {
                result = Err(death.into());
                facts.death = facts.death.or_else(|| run.actor.programs.trial_facts(false).death);
            }
        }
        tracing::info!(case = plan.name, passed = result.is_ok(), retired = self.retired.load(SeqCst), "ends");
        let outcome = result.map_or_else(Outcome::Failed, |()| Outcome::Passed);
        let (seconds, lapse) = (started.elapsed().as_secs_f64(), run.lapse.filter(|_| outcome == Outcome::Passed));
        let mut verdict = Verdict { outcome, seconds, steps: run.facts, lapse, is_in_doubt };
        secrets.hide_in(&mut verdict);
        secrets.hide_in_trial(&mut facts);
        Ok((verdict, facts))
    }

    /// Whether a component or program has died.
    pub fn is_broken(&self) -> bool {
        self.cluster.plane.death().now_or_never().is_some()
    }

    /// Whether it holds the objects of a case that failed under `keep`. Such an engine is retired.
    pub fn is_kept(&self) -> bool {
        self.kept.load(SeqCst)
    }

    pub async fn close(&self) {
        self.cluster.plane.stop().await;
    }
}

/// Runs `work`, but fails as soon as a component or program dies, or the API server stops answering.
async fn unless_dead<T>(cluster: &Cluster, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let result = tokio::select! {
        biased;
        death = cluster.plane.death() => return Err(death.into()),
        death = cluster.outage() => return Err(death),
        result = work => result,
    };
    let is_webhook_down = |failure: &Failure| {
        use kubetrial_model::Fault::{WebhookCrash, WebhookTimeout, WebhookUnreachable};
        matches!(failure.refusal().and_then(|it| it.fault), Some(WebhookCrash | WebhookTimeout | WebhookUnreachable))
    };
    match result {
        // A broken connection is noticed before the exit behind it, which tells more.
        Err(failure) if failure.kind == FailureKind::Cluster || is_webhook_down(&failure) => {
            let death = tokio::time::timeout(Duration::from_millis(300), cluster.plane.death()).await;
            Err(death.map_or(failure, Failure::from))
        }
        other => other,
    }
}
