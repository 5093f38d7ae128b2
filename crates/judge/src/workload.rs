//! Groups pods under the built-in objects that made them, since users name a Deployment or Job and not its pods.

use std::collections::{BTreeSet, HashMap};

use kubetrial_model::simulation::is_held;
use kubetrial_model::{Json, Kind, kind};
use serde_json::Value;

use crate::{Observation, Seen};

/// A built-in object that makes pods, or a pod that no such object made.
#[derive(Clone, Debug)]
pub struct Workload<'a> {
    pub root: &'a Seen,
    /// A Deployment's ReplicaSets, or the Job that a CronJob was given.
    pub parts: Vec<Workload<'a>>,
    /// Those of its parts too. None is terminating.
    pub pods: Vec<&'a Seen>,
    /// How many more are on their way out.
    pub leaving: usize,
    /// Why its controller could not create a pod.
    pub refusal: Option<String>,
}

/// The kind of workload that controls this object, and its UID.
pub(crate) fn maker(object: &Seen) -> Option<(&'static Kind, &str)> {
    let makers: &[&'static Kind] = match &object.key.kind {
        of if *of == kind::POD => {
            &[&kind::REPLICA_SET, &kind::JOB, &kind::DAEMON_SET, &kind::STATEFUL_SET, &kind::REPLICATION_CONTROLLER]
        }
        of if *of == kind::REPLICA_SET => &[&kind::DEPLOYMENT],
        of if *of == kind::JOB => &[&kind::CRON_JOB],
        _ => &[],
    };
    let owner = object.controller_reference()?;
    Some((makers.iter().find(|kind| kind.describes(owner))?, owner["uid"].text()))
}

pub fn workloads(seen: &Observation) -> Vec<Workload<'_>> {
    let all: Vec<&Seen> = seen.objects.iter().filter(|object| object.key.kind.is_workload()).collect();
    let mut made: HashMap<&str, Vec<&Seen>> = all.iter().map(|object| (object.uid(), Vec::new())).collect();
    let mut roots = Vec::new();
    for object in all {
        match maker(object).and_then(|(_, uid)| made.get_mut(uid)) {
            Some(siblings) => siblings.push(object),
            None => roots.push(object),
        }
    }
    roots.sort_by_key(|root| (&root.key.kind.name, &root.key.name));
    roots.into_iter().map(|root| Workload::new(root, &made, seen)).collect()
}

impl<'a> Workload<'a> {
    fn new(root: &'a Seen, made: &HashMap<&str, Vec<&'a Seen>>, seen: &'a Observation) -> Self {
        let own = [root];
        let children =
            if root.key.kind == kind::POD { &own[..] } else { made.get(root.uid()).map_or(&[][..], Vec::as_slice) };
        let run = seen.cron_runs.get(root.uid()).map(|run| &run.job);
        let mut workload = Self { root, parts: Vec::new(), pods: Vec::new(), leaving: 0, refusal: None };
        for child in children {
            if child.key.kind != kind::POD {
                // A CronJob's runs on its own schedule would make the verdict depend on the time of day.
                if root.key.kind != kind::CRON_JOB
                    || run.is_some_and(|job| job.as_ref().is_ok_and(|job| job.1 == child.uid()))
                {
                    workload.parts.push(Self::new(child, made, seen));
                }
            } else if !child.is_terminating() {
                workload.pods.push(child);
            } else if child.json()["metadata"]["deletionGracePeriodSeconds"].int() > 0 {
                workload.leaving += 1;
            }
        }
        for part in &workload.parts {
            workload.pods.extend(&part.pods);
            workload.leaving += part.leaving;
        }
        workload.pods.sort_by_key(|pod| pod.name());
        workload.refusal = run.and_then(|job| job.clone().err()).or_else(|| workload.find_refusal(seen));
        workload
    }

    fn find_refusal(&self, seen: &Observation) -> Option<String> {
        if !self.parts.is_empty() {
            return self.parts.iter().find_map(|part| part.refusal.clone());
        }
        if self.pods.len() >= self.wanted() {
            return None;
        }
        if self.root.is("ReplicaFailure") {
            return Some(self.root.condition("ReplicaFailure")["message"].text().to_owned());
        }

        let has_condition = self.is(&kind::REPLICA_SET) || self.is(&kind::REPLICATION_CONTROLLER);
        self.last_failed_create(seen).filter(|_| !has_condition).map(|event| event["message"].text().to_owned())
    }

    /// The latest event in which its controller reported a refused pod.
    pub(crate) fn last_failed_create<'o>(&self, seen: &'o Observation) -> Option<&'o Value> {
        let is_about_it = |uid: &Value| [self].into_iter().chain(&self.parts).any(|part| *uid == part.root.uid());
        let events = seen.events.iter().map(|event| &**event);
        let refusals =
            events.filter(|event| event["reason"] == "FailedCreate" && is_about_it(&event["involvedObject"]["uid"]));
        refusals.max_by_key(|event| event.revision())
    }

    pub fn is(&self, kind: &Kind) -> bool {
        self.root.key.kind == *kind
    }

    pub(crate) fn spec(&self) -> &'a Value {
        &self.root.json()["spec"]
    }

    pub(crate) fn status(&self, field: &str) -> usize {
        self.root.json()["status"][field].int().try_into().unwrap_or_default()
    }

    pub(crate) fn replicas(&self) -> usize {
        self.spec()["replicas"].int().try_into().unwrap_or_default()
    }

    pub(crate) fn active(&self) -> usize {
        self.pods.iter().filter(|pod| !pod.has_finished()).count()
    }

    pub(crate) fn ready(&self) -> usize {
        self.pods.iter().filter(|pod| !pod.has_finished() && pod.is("Ready")).count()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.root.is("Complete") || self.root.is("Failed")
    }

    /// How many pods it wants at work.
    pub(crate) fn wanted_active(&self) -> usize {
        if self.is(&kind::DAEMON_SET) {
            // A pod stays on a node that has gained a `NoSchedule` taint, and is counted apart.
            self.status("desiredNumberScheduled") + self.status("numberMisscheduled")
        } else if self.is(&kind::JOB) {
            let spec = self.spec();
            let parallelism: usize = spec["parallelism"].int().try_into().unwrap_or_default();
            match spec["completions"].as_u64() {
                _ if self.has_ended() || spec["suspend"] == true => 0,
                Some(completions) => {
                    let failed = count_indexes(self.root.json()["status"]["failedIndexes"].text());
                    parallelism.min((completions as usize).saturating_sub(self.status("succeeded") + failed))
                }
                None if self.status("succeeded") > 0 => self.active(),
                None => parallelism,
            }
        } else {
            self.replicas()
        }
    }

    /// How many pods it should have, with those that have finished.
    pub fn wanted(&self) -> usize {
        if self.is(&kind::POD) {
            self.pods.len()
        } else if self.is(&kind::CRON_JOB) {
            self.parts.first().map_or(1, Self::wanted)
        } else {
            self.wanted_active() + self.pods.len() - self.active()
        }
    }

    /// Whether a pod has the template that the workload has now.
    pub(crate) fn is_current(&self, pod: &Seen) -> bool {
        let (root, labels) = (self.root.json(), &pod.json()["metadata"]["labels"]);
        if self.is(&kind::DEPLOYMENT) {
            let has_template = |set: &&Workload| {
                let mut template = set.spec()["template"].clone();
                template["metadata"]["labels"].as_object_mut().map(|labels| labels.remove("pod-template-hash"));
                template == self.spec()["template"]
            };
            self.parts.iter().filter(has_template).any(|set| pod.owner_uids().any(|uid| uid == set.root.uid()))
        } else if self.is(&kind::STATEFUL_SET) {
            labels["controller-revision-hash"] == root["status"]["updateRevision"]
        } else if self.is(&kind::DAEMON_SET) {
            // After a rollback, pods of an earlier generation have the present template.
            let generation = &root["metadata"]["annotations"]["deprecated.daemonset.template.generation"];
            labels["pod-template-generation"] == *generation || self.status("updatedNumberScheduled") == self.pods.len()
        } else {
            self.is(&kind::POD) || self.is(&kind::CRON_JOB) || pod.entry.appeared > self.root.entry.edited
        }
    }

    /// A StatefulSet that makes its next pod only once the last one is ready.
    pub(crate) fn is_ordered(&self) -> bool {
        self.is(&kind::STATEFUL_SET) && self.spec()["podManagementPolicy"] != "Parallel"
    }

    /// The labels that its pods get from it.
    pub(crate) fn pod_labels(&self) -> &'a Value {
        let spec = if self.is(&kind::CRON_JOB) { &self.spec()["jobTemplate"]["spec"] } else { self.spec() };
        &spec["template"]["metadata"]["labels"]
    }
}

/// How many a Job's list such as `1,3-5` names.
fn count_indexes(list: &str) -> usize {
    let count = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some((last.parse::<usize>().ok()? + 1).saturating_sub(first.parse().ok()?))
    };
    list.split(',').filter_map(count).sum()
}

/// What to say of a pod that is neither bound nor unschedulable.
pub(crate) fn awaits_scheduler(pod: &Seen) -> String {
    match pod.condition("PodScheduled") {
        failed if failed["reason"] == "SchedulerError" => {
            format!("waits for the scheduler, which failed on it: {}", failed["message"].text())
        }
        _ => "waits for the scheduler".to_owned(),
    }
}

/// Whether the scheduler's own filters found no node for this pod.
pub(crate) fn is_unschedulable(pod: &Seen) -> bool {
    pod.node_name().is_empty() && pod.condition("PodScheduled")["reason"] == "Unschedulable" && !is_held(pod.json())
}

/// What keeps the default scheduler from trying this pod at all.
pub(crate) fn scheduler_bypass(pod: &Seen) -> Option<String> {
    let spec = &pod.json()["spec"];
    if let Some(gate) = spec["schedulingGates"].items().first() {
        return Some(format!("waits behind the scheduling gate {}", gate["name"].text()));
    }
    let scheduler = spec["schedulerName"].as_str().filter(|name| *name != "default-scheduler")?;
    Some(format!("is for another scheduler, {scheduler}"))
}

pub(crate) fn nodes_of(pods: &[&Seen]) -> BTreeSet<String> {
    pods.iter().map(|pod| pod.node_name()).filter(|node| !node.is_empty()).map(str::to_owned).collect()
}
