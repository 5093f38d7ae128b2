//! Tells a passing moment from a state that will last. This decides only when to judge, never the verdict.

use std::collections::HashSet;

use kubetrial_model::simulation::{VolumeOutlook, awaits_simulated_volume, is_held};
use kubetrial_model::{Failure, Json, Problem, kind};
use serde_json::Value;

use crate::fits::explain_pod;
use crate::workload::{awaits_scheduler, is_unschedulable, maker, scheduler_bypass};
use crate::{Doubt, Doubts, Finding, Observation, Reach, Seen, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// A pod that the extender holds back counts as having come to rest.
    Gathered,
    Pods,
    /// A Job's status counts its ready pods too, which takes its controller up to a second.
    JobStatus,
}

type Unsettled = Result<(), String>;

fn require(holds: bool, otherwise: &str) -> Unsettled {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

pub fn settled<'a>(
    workloads: impl Iterator<Item = &'a Workload<'a>>,
    seen: &Observation,
    strictness: Strictness,
) -> Finding {
    let unsettled =
        |object: &Seen, why: String| Failure::expectation(Problem::Unsettled { of: object.key.to_string(), why });
    let mut claims = seen.of_kind(&kind::CLAIM).filter(|claim| claim.reach == Reach::Own);
    if let Some(claim) = claims.find(|claim| awaits_simulated_volume(claim.json())) {
        return Err(unsettled(claim, "it is not bound yet".into()));
    }
    let rules = Settling { seen, strictness };
    let mut done = HashSet::new();
    let workloads: Vec<&Workload> = workloads.filter(|workload| done.insert(workload.root.uid())).collect();
    for workload in &workloads {
        seen.require_lasting(workload.root, true)?;
        rules.check(workload).map_err(|why| unsettled(workload.root, why))?;
    }
    let mut doubts = Doubts::new();
    for workload in workloads {
        // The action may have removed the cause of a refusal, and the controller tries again only after a pause.
        for part in workload.parts.iter().chain(workload.parts.is_empty().then_some(workload)) {
            let is_old = |event: &Value| event.revision() <= seen.acted;
            if part.refusal.is_some() && part.last_failed_create(seen).is_some_and(is_old) {
                doubts.insert(Doubt::Controller(part.root.key.clone()));
            }
        }
        if let Some(pod) = workload.pods.iter().find(|pod| is_unschedulable(pod) && may_be_tried_again(pod, seen)) {
            doubts.insert(Doubt::Scheduler);
            doubts.extend(volumes(pod, seen).map(|_| Doubt::Derived(kind::CLAIM.clone())));
        }
    }
    Ok(doubts)
}

impl Workload<'_> {
    /// Whether its controller has created the pods that wait for no other pod, or has been denied one.
    pub fn has_initial_pods(&self) -> bool {
        let is_idle = self.spec()["paused"] == true
            || is_managed_externally(self)
            || self.root.condition("Progressing")["reason"] == "ReplicaSetCreateError";
        if self.is(&kind::POD)
            || self.is(&kind::CRON_JOB)
            || self.root.is_terminating()
            || is_idle
            || self.refusal.is_some()
        {
            return true;
        }
        let is_observed =
            self.is(&kind::JOB) || self.root.json()["status"]["observedGeneration"].int() >= self.root.generation();
        let expected_count = if self.is_ordered() { self.wanted_active().min(1) } else { self.wanted_active() };
        is_observed && self.pods.len() >= expected_count
    }
}

fn is_managed_externally(job: &Workload) -> bool {
    job.spec()["managedBy"].as_str().is_some_and(|manager| manager != "kubernetes.io/job-controller")
}

/// The scheduler's "unschedulable" stays on a pod while the pod backs off, even if its cause has gone.
fn may_be_tried_again(pod: &Seen, seen: &Observation) -> bool {
    volumes(pod, seen) != Some(VolumeOutlook::Hopeless)
        && explain_pod(pod, &[], seen).iter().any(|explanation| explanation.fits)
}

fn volumes(pod: &Seen, seen: &Observation) -> Option<VolumeOutlook> {
    seen.attempts.get(pod.uid())?.volumes
}

struct Settling<'a> {
    seen: &'a Observation,
    strictness: Strictness,
}

impl Settling<'_> {
    fn check(&self, workload: &Workload) -> Unsettled {
        require(workload.leaving == 0, "a pod is terminating")?;
        if workload.root.is_terminating() {
            return Ok(());
        }
        if let Some((kind, _)) = maker(workload.root) {
            return Err(format!("its {} is gone", kind.name));
        }
        for pod in &workload.pods {
            self.pod(pod).map_err(|why| format!("{} {why}", pod.key))?;
        }
        self.controller(workload)
    }

    fn controller(&self, workload: &Workload) -> Unsettled {
        if workload.is(&kind::POD) {
            return Ok(());
        }
        if workload.is(&kind::CRON_JOB) {
            let was_run = self.seen.cron_runs.get(workload.root.uid()).is_some_and(|run| run.job.is_ok());
            let is_gone = !workload.spec()["jobTemplate"]["spec"]["ttlSecondsAfterFinished"].is_null();
            require(!was_run || !workload.parts.is_empty() || is_gone, "its Job is not there")?;
            return workload.parts.iter().try_for_each(|job| self.job(job));
        }
        if workload.is(&kind::JOB) {
            return self.job(workload);
        }
        let is_seen = workload.root.json()["status"]["observedGeneration"].int() >= workload.root.generation();
        require(is_seen, "its status is behind its generation")?;
        if workload.is(&kind::DEPLOYMENT) {
            self.deployment(workload)
        } else if workload.is(&kind::DAEMON_SET) {
            self.daemon_set(workload)
        } else if workload.is(&kind::STATEFUL_SET) {
            self.stateful_set(workload)
        } else {
            counts_pods(workload)?;
            require(workload.active() == workload.replicas() || workload.refusal.is_some(), "it is scaling")
        }
    }

    fn pod(&self, pod: &Seen) -> Unsettled {
        if pod.has_finished() {
            return Ok(());
        }
        if !pod.node_name().is_empty() {
            let is_due = self.seen.attempts.get(pod.uid()).is_some_and(|attempts| attempts.is_status_due);
            require(!is_due, "waits for its kubelet")?;
            return require(!self.is_being_evicted(pod), "is about to be evicted");
        }
        require(pod.json()["status"]["nominatedNodeName"].text().is_empty(), "is nominated for a node")?;
        let is_outdated = volumes(pod, self.seen) == Some(VolumeOutlook::Provided);
        require(!is_outdated, "waits for the scheduler to see its volumes")?;
        let is_gathered = self.strictness == Strictness::Gathered
            && is_held(pod.json())
            && self.seen.attempts.get(pod.uid()).is_some_and(|attempts| attempts.accepted.is_some());
        require(is_unschedulable(pod) || is_gathered || scheduler_bypass(pod).is_some(), &awaits_scheduler(pod))
    }

    fn is_being_evicted(&self, pod: &Seen) -> bool {
        let taints = self.seen.node(pod.node_name()).map_or(&[][..], |node| node.object["spec"]["taints"].items());
        let taints = taints.iter().filter(|taint| taint["effect"] == "NoExecute");
        let mut taints = taints.filter_map(|taint| serde_json::from_value(taint.clone()).ok());
        taints.any(|taint| crate::explain::evicted_after(pod.json(), &taint).is_some_and(|after| after.is_zero()))
    }

    fn job(&self, job: &Workload) -> Unsettled {
        let status = &job.root.json()["status"];
        if is_managed_externally(job) {
            return Ok(());
        }
        if job.has_ended() || job.spec()["suspend"] == true {
            require(job.has_ended() || job.root.is("Suspended"), "it is not suspended yet")?;
            return require(job.active() == 0, "its pods are being removed");
        }
        require(!status["startTime"].is_null() && !job.root.is("Suspended"), "it has not started")?;
        let is_ending = job.root.is("FailureTarget") || job.root.is("SuccessCriteriaMet");
        let is_tracked = |pod: &&Seen| {
            pod.json()["metadata"]["finalizers"].items().contains(&"batch.kubernetes.io/job-tracking".into())
        };
        let is_counting = job.pods.iter().filter(|pod| pod.has_finished()).any(is_tracked)
            || status["uncountedTerminatedPods"].as_object().is_some_and(|pods| !pods.is_empty());
        require(!is_ending && !is_counting, "it is counting pods that have finished")?;
        require(job.wanted_active() > 0 || job.spec()["parallelism"] == 0, "it is about to complete")?;
        // A pod that a step fails is replaced at once; one that was deleted or evicted only after 10 s or more.
        let failed = job.pods.iter().filter(|pod| pod.json()["status"]["phase"] == "Failed").count();
        let is_backing_off = job.status("failed") > failed && job.active() < job.wanted_active();
        require(job.active() == job.wanted_active() || job.refusal.is_some() || is_backing_off, "it is creating pods")?;
        let is_counted = job.status("active") == job.active() && job.status("ready") == job.ready();
        require(is_counted || self.strictness != Strictness::JobStatus, "its status is behind its pods")
    }

    fn deployment(&self, deployment: &Workload) -> Unsettled {
        deployment
            .parts
            .iter()
            .try_for_each(|set| self.controller(set).map_err(|why| format!("{}: {why}", set.root.key)))?;
        counts_pods(deployment)?;
        if deployment.spec()["paused"] == true
            || deployment.root.condition("Progressing")["reason"] == "ReplicaSetCreateError"
        {
            return Ok(());
        }
        let revision = |workload: &Workload| {
            workload.root.json()["metadata"]["annotations"]["deployment.kubernetes.io/revision"].clone()
        };
        let newest = deployment.parts.iter().find(|set| revision(set) == revision(deployment));
        let newest = newest.filter(|set| set.active() == deployment.status("updatedReplicas"));
        let newest = newest.ok_or("its new ReplicaSet is not there yet")?;
        let (wanted, total) = (deployment.replicas(), deployment.parts.iter().map(Workload::replicas).sum::<usize>());
        if newest.replicas() == wanted && total == wanted {
            return require(
                deployment.refusal.is_some() == deployment.root.is("ReplicaFailure"),
                "its conditions are behind",
            );
        }
        // A rolling update is stuck when its limits let it neither add a new pod nor remove an old one.
        let limits = &deployment.spec()["strategy"]["rollingUpdate"];
        let surge = share(&limits["maxSurge"], wanted, usize::div_ceil);
        let unavailable = share(&limits["maxUnavailable"], wanted, |n, by| n / by).max((surge == 0).into());
        let can_add = newest.replicas() < wanted && total < wanted + surge;
        let new_unready = newest.replicas().saturating_sub(newest.ready());
        let can_remove = total > newest.replicas() && total > wanted.saturating_sub(unavailable) + new_unready;
        require(!limits.is_null() && newest.replicas() <= wanted && !can_add && !can_remove, "it is rolling out")
    }

    fn daemon_set(&self, set: &Workload) -> Unsettled {
        require(set.status("desiredNumberScheduled") <= self.seen.nodes.len(), "it counts nodes that are gone")?;
        let counted = set.status("currentNumberScheduled") + set.status("numberMisscheduled");
        let may_surge = set.status("updatedNumberScheduled") < set.status("desiredNumberScheduled");
        require(counted == set.pods.len() || may_surge && counted < set.pods.len(), "its status is behind its pods")?;
        let ready = set.status("numberReady");
        let is_counted = may_surge || (ready..=ready + set.status("numberMisscheduled")).contains(&set.ready());
        require(is_counted && set.status("numberAvailable") == ready, "its status is behind its pods")?;
        if set.refusal.is_some() {
            return Ok(());
        }
        require(set.status("currentNumberScheduled") == set.status("desiredNumberScheduled"), "it is creating pods")?;
        let generation = &set.root.json()["metadata"]["annotations"]["deprecated.daemonset.template.generation"];
        let is_stuck = |pod: &&Seen| {
            !pod.is("Ready") && pod.json()["metadata"]["labels"]["pod-template-generation"] == *generation
        };
        let is_manual = set.spec()["updateStrategy"]["type"] == "OnDelete";
        require(!may_surge || is_manual || set.pods.iter().any(is_stuck), "it is rolling out")
    }

    fn stateful_set(&self, set: &Workload) -> Unsettled {
        require(set.active() == set.pods.len(), "it is replacing a pod that has finished")?;
        counts_pods(set)?;
        let revision = &set.root.json()["status"]["updateRevision"];
        let is_updated = |pod: &&&Seen| pod.json()["metadata"]["labels"]["controller-revision-hash"] == *revision;
        let is_stuck = set.ready() < set.active();
        if set.refusal.is_some() || is_stuck && set.is_ordered() {
            return Ok(());
        }
        require(set.active() == set.replicas(), "it is scaling")?;
        let strategy = &set.spec()["updateStrategy"];
        let spared: usize = strategy["rollingUpdate"]["partition"].int().try_into().unwrap_or_default();
        let is_rolled_out = set.pods.iter().filter(is_updated).count() + spared >= set.replicas();
        let is_blocked = set.pods.iter().filter(is_updated).any(|pod| !pod.is("Ready"));
        require(is_rolled_out || is_blocked || strategy["type"] == "OnDelete", "it is rolling out")
    }
}

fn counts_pods(workload: &Workload) -> Unsettled {
    let is_ready =
        ["readyReplicas", "availableReplicas"].iter().all(|field| workload.status(field) == workload.ready());
    require(workload.status("replicas") == workload.active() && is_ready, "its status is behind its pods")
}

/// A number, or a percentage of `whole`.
fn share(limit: &Value, whole: usize, divide: fn(usize, usize) -> usize) -> usize {
    match limit.text().strip_suffix('%').and_then(|percent| percent.parse::<usize>().ok()) {
        Some(percent) => divide(whole.saturating_mul(percent), 100),
        None => limit.int().try_into().unwrap_or_default(),
    }
}
