//! Waits, by watch, until a finding holds; and meanwhile runs CronJobs and releases held pods.

use std::time::Duration;

use kubetrial_cluster::simulate::Gate;
use kubetrial_judge::conduct::Conduct;
use kubetrial_judge::{
    CronRun, Detail, Doubt, Doubts, Finding, Look, Next, Observation, Reach, Seen, Strictness, Waiter, select, settled,
    workloads,
};
use kubetrial_kube::Request;
use kubetrial_model::simulation::is_held;
use kubetrial_model::{Breach, Failure, FailureKind, Json, Key, ObjectRef, PlacementCheck, PodSelector, Problem, kind};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Observer, Scope};
use crate::Needs;
use crate::cluster::existing::pods::without_canary;
use crate::programs::{PACE, Shortcut};

/// How long held pods wait for others that a program may still be about to make.
const PROGRAM_LULL: Duration = Duration::from_millis(500);

/// How often a trial looks while others run beside it: the cluster then changes without pause.
const CROWDED_PACE: Duration = Duration::from_millis(150);

pub struct Waited {
    pub seen: Observation,
    pub result: Result<(), Failure>,
    pub has_run_out: bool,
}

/// Since when how many pods have been held, and what was confirmed of that state.
struct Gathering {
    held_pods: usize,
    since: Instant,
    confirmed: Doubts,
}

impl Gathering {
    fn of(held_pods: usize) -> Self {
        Self { held_pods, since: Instant::now(), confirmed: Doubts::new() }
    }
}

pub fn deadline(limit: Duration) -> Instant {
    let now = Instant::now();
    now + limit.min(Duration::from_secs(365 * 24 * 3600))
}

impl Observer<'_, '_> {
    pub async fn wait(
        &mut self,
        scope: &Scope,
        limit: Duration,
        judge: impl Fn(&Observation, Detail) -> Finding,
    ) -> Result<Waited, Failure> {
        let is_existing = self.case.cluster.is_existing();
        let judge = |seen: &Observation, detail| {
            if is_existing { without_canary(judge(seen, detail)) } else { judge(seen, detail) }
        };
        self.case.cluster.cache.watch(&scope.kinds).await?;
        let mut changes = self.case.cluster.cache.changes();
        // The time that it takes to be sure of rest is not the subject's.
        let limit = if scope.has_conduct { limit.saturating_add(self.programs.pause()) } else { limit };
        let (mut waiter, mut gathering) = (Waiter::until(deadline(limit).into_std()), Gathering::of(0));
        loop {
            changes.mark_unchanged();
            if self.programs.restart_if_tripped().await? {
                waiter.extend_to(deadline(limit).into_std());
            }
            self.review(scope).await?;
            let (looked, mut seen) = (Instant::now(), self.observe(scope));
            seen.conduct = scope.has_conduct.then(|| self.programs.conduct(Some(&seen))).flatten();
            if self.run_cron_jobs(scope, &seen).await? {
                continue;
            }
            let mut wake = None;
            if self.is_gathering() {
                wake = self.release_when_gathered(scope, &seen, &mut gathering).await?;
                if !self.is_gathering() {
                    // The time that pods were held is not the subject's.
                    waiter.extend_to(deadline(limit).into_std());
                }
            }
            let finding = judge(&seen, Detail::Brief);
            if let Some(shortcut) = self.programs.shortcut(&finding) {
                let result = if let Shortcut::Pass = shortcut { Ok(()) } else { judge(&seen, Detail::Full).map(drop) };
                return Ok(Waited { seen, result, has_run_out: false });
            }
            let look = Look { at: looked.into_std(), doubts: finding.as_ref().ok(), pods: seen.pod_revisions() };
            let is_final = finding.as_ref().is_err_and(|failure| {
                matches!(*failure.problem, Problem::Breach { breach: Breach::Forbidden { .. }, .. })
                    || self.programs.has_broken_down()
            });
            match wake.map_or_else(|| waiter.step(look), |wake| Next::Watch(wake.into_std())) {
                Next::Watch(_) if is_final => {
                    return Ok(Waited { result: judge(&seen, Detail::Full).map(drop), seen, has_run_out: false });
                }
                Next::Pass => return Ok(Waited { seen, result: Ok(()), has_run_out: false }),
                Next::Fail => {
                    let restless = || Failure::expectation(Problem::Restless);
                    let result = Err(judge(&seen, Detail::Full).err().unwrap_or_else(restless));
                    return Ok(Waited { seen, result, has_run_out: true });
                }
                Next::Confirm(doubts) => {
                    tracing::debug!(case = self.case.plan.name, ?doubts, "confirming what the watches show");
                    self.confirm(&doubts, scope).await?;
                    self.refresh(scope).await?;
                    self.find_pending_removals(scope).await?;
                }
                Next::Watch(_) if self.programs.is_quick() && !self.case.isolation.is_alone => {
                    let due = seen.conduct.as_ref().and_then(Conduct::due).map(Instant::from_std);
                    sleep_until(due.unwrap_or(looked).max(looked + CROWDED_PACE)).await;
                }
                Next::Watch(until) => {
                    // In a large cluster a look is costly, and changes come in floods.
                    let cost = looked.elapsed();
                    if cost > Duration::from_millis(5) || seen.conduct.is_some() {
                        sleep(cost).await;
                    }
                    // What a program does is not all in the cache, and rest is a matter of time.
                    let probe = scope.has_conduct.then(|| Instant::now() + PACE.max(4 * cost));
                    let _ = timeout_at(probe.into_iter().fold(until.into(), Instant::min), changes.changed()).await;
                }
            }
        }
    }

    /// Has each component in doubt go over its objects again, and waits for its answer.
    async fn confirm(&self, doubts: &Doubts, scope: &Scope) -> Result<(), Failure> {
        let mut objects: Vec<Key> = Vec::new();
        for doubt in doubts {
            match doubt {
                Doubt::Scheduler => {}
                Doubt::Controller(key) => objects.push(key.clone()),
                Doubt::Derived(kind) => {
                    for namespace in self.created.namespaces.union(&scope.namespaces) {
                        let (listed, _) = self.case.cluster.simulator.list(kind, namespace).await?;
                        let own = listed.iter().filter(|object| !self.case.cluster.is_foreign(object));
                        objects.extend(own.map(|object| kind.key_of(object)));
                    }
                }
            }
        }
        self.case.cluster.provide(Needs::controllers_if(!objects.is_empty())).await?;
        self.case.cluster.barriers.resync(&objects).await?;
        if doubts.contains(&Doubt::Scheduler) {
            self.case.cluster.fleet().await?.await_retries().await?;
        }
        Ok(())
    }

    fn is_gathering(&self) -> bool {
        self.case.own_fleet().is_some() && self.case.cluster.extender.gate() == Gate::Gathering
    }

    /// Opens the gate once every workload has been tried. Returns when to look again, if that is a matter of time.
    async fn release_when_gathered(
        &self,
        scope: &Scope,
        seen: &Observation,
        gathering: &mut Gathering,
    ) -> Result<Option<Instant>, Failure> {
        let held_pods = self.case.cluster.cache.all(&kind::POD).iter().filter(|pod| is_held(pod)).count();
        if held_pods != gathering.held_pods {
            *gathering = Gathering::of(held_pods);
        }
        let all = workloads(seen);
        let own = all.iter().filter(|workload| workload.root.reach == Reach::Own);
        let Some(doubts) = settled(own, seen, Strictness::Gathered).ok().filter(|_| held_pods > 0) else {
            return Ok(None);
        };
        if !doubts.is_subset(&gathering.confirmed) {
            self.confirm(&doubts, scope).await?;
            self.refresh(scope).await?;
            gathering.confirmed.extend(doubts);
            return Ok(Some(Instant::now()));
        }
        let is_complete = |check: &PlacementCheck| {
            let pods: usize =
                select(check, &all, seen).unwrap_or_default().iter().map(|selected| selected.pods.len()).sum();
            let is_built_in = |owner: &ObjectRef| kind::WORKLOADS.iter().any(|kind| kind.name == owner.kind);
            let names_a_workload = matches!(&check.pods, PodSelector::OwnedBy(owner) if is_built_in(owner));
            check.count.map_or(pods > 0 && names_a_workload, |count| pods >= count)
        };
        let may_make_more =
            self.case.installed.has_programs() && (scope.checks.is_empty() || !scope.checks.iter().all(is_complete));
        let wake = Some(gathering.since + PROGRAM_LULL).filter(|end| may_make_more && *end > Instant::now());
        if wake.is_none() {
            self.case.cluster.fleet().await?.set_gate(Gate::Open);
        }
        Ok(wake)
    }

    /// Gives each selected CronJob one run of its present template. Returns whether it started any.
    async fn run_cron_jobs(&mut self, scope: &Scope, seen: &Observation) -> Result<bool, Failure> {
        let is_due = |cron_job: &&Seen| {
            self.created.cron_runs.get(cron_job.uid()).is_none_or(|run| run.generation != cron_job.generation())
        };
        if !seen.of_kind(&kind::CRON_JOB).any(|cron_job| is_due(&cron_job)) {
            return Ok(false);
        }
        let all = workloads(seen);
        let selected = scope.checks.iter().flat_map(|check| select(check, &all, seen).unwrap_or_default());
        let mut due: Vec<&Seen> = selected
            .map(|selected| selected.workload.root)
            .filter(|root| root.key.kind == kind::CRON_JOB)
            .filter(is_due)
            .collect();
        due.sort_by_key(|cron_job| cron_job.uid());
        due.dedup_by_key(|cron_job| cron_job.uid());
        for cron_job in &due {
            self.run_cron_job(cron_job).await?;
        }
        Ok(!due.is_empty())
    }

    async fn run_cron_job(&mut self, cron_job: &Seen) -> Result<(), Failure> {
        if let Some(CronRun { job: Ok((key, uid)), .. }) = self.created.cron_runs.get(cron_job.uid()) {
            self.case.cluster.simulator.remove(key, uid).await?;
        }
        let template = &cron_job.json()["spec"]["jobTemplate"];
        let job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {
                "name": format!("{}-run-{}", cron_job.name(), cron_job.generation()),
                "namespace": cron_job.namespace(),
                "labels": template["metadata"]["labels"],
                "annotations": template["metadata"]["annotations"],
                "ownerReferences": [{"apiVersion": "batch/v1", "kind": "CronJob", "name": cron_job.name(),
                    "uid": cron_job.uid(), "controller": true}],
            },
            "spec": template["spec"],
        });
        let answer = self.case.cluster.admin.send(Request::create(&kind::JOB, &job)).await?;
        let job = if answer.is_success() {
            let (key, uid) = (kind::JOB.key_of(&answer.body), answer.body.uid().to_owned());
            self.created.add(&key, &answer.body);
            self.case.cluster.cache.wrote(&kind::JOB, answer.body);
            Ok((key, uid))
        } else {
            Err(answer.message().to_owned())
        };
        self.created.cron_runs.insert(cron_job.uid().to_owned(), CronRun { generation: cron_job.generation(), job });
        Ok(())
    }

    /// Lets the case's workloads come to rest, so that the next action does not race them.
    pub async fn settle(&mut self) -> Result<Result<(), Failure>, Failure> {
        if self.case.cluster.is_existing() {
            return self.settle_while_progressing().await.map(Ok);
        }
        self.settle_until_timeout().await
    }

    /// For set-up, where a workload that does not settle fails the case.
    pub async fn settle_until_timeout(&mut self) -> Result<Result<(), Failure>, Failure> {
        let scope = self.workload_scope();
        self.settle_in(&scope, Reach::Own).await
    }

    /// The install's pods take their room on the case's nodes before the case's own come.
    pub async fn settle_install(&mut self) -> Result<(), Failure> {
        let scope = Scope { has_every_workload: true, ..self.workload_scope() };
        self.settle_in(&scope, Reach::Elsewhere)
            .await?
            .map_err(|unsettled| unsettled.during("install").blaming(FailureKind::Scenario))
    }

    async fn settle_in(&mut self, scope: &Scope, reach: Reach) -> Result<Result<(), Failure>, Failure> {
        if !self.case.isolation.needs.scheduler && !self.created.has_made(&kind::CLAIM) {
            return Ok(Ok(()));
        }
        let judge = |seen: &Observation, _| {
            let all = workloads(seen);
            settled(all.iter().filter(|workload| workload.root.reach <= reach), seen, Strictness::Pods)
        };
        self.wait_for_set_up(scope, judge).await
    }

    /// Waits for what must come before the next request, and until the scheduler knows of it.
    pub async fn wait_for_set_up(
        &mut self,
        scope: &Scope,
        judge: impl Fn(&Observation, Detail) -> Finding,
    ) -> Result<Result<(), Failure>, Failure> {
        // A short `--timeout` is about the subject, not about set-up.
        let waited = self.wait(scope, self.case.plan.timeout.max(Duration::from_secs(10)), judge).await?;
        if let Some(fleet) = self.case.own_fleet() {
            fleet.await_scheduler().await?;
        }
        Ok(waited.result)
    }
}
