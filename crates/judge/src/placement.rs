//! Judges a `placement` check for each selected workload. Selecting none fails, as all else would then hold trivially.

use std::collections::BTreeSet;

use kubetrial_model::Misplacement::{self, *};
use kubetrial_model::{
    EvictionCheck, Failure, Json, Note, PlacementCheck, PodSelector, Problem, Text, Unschedulable, kind,
};

use crate::explain::evicted_after;
use crate::fits::{explain_pod, explain_workload, fits, workload_facts};
use crate::selection::{Selected, describe, select};
use crate::workload::{awaits_scheduler, is_unschedulable, nodes_of, scheduler_bypass};
use crate::{Detail, Doubt, Doubts, Finding, Observation, Seen, Workload};

struct Trial<'a> {
    check: &'a PlacementCheck,
    selected: Vec<Selected<'a>>,
    pods: Vec<&'a Seen>,
    seen: &'a Observation,
    detail: Detail,
}

pub(crate) fn judge<'a>(
    check: &'a PlacementCheck,
    all: &'a [Workload<'a>],
    seen: &'a Observation,
    detail: Detail,
) -> Finding {
    let selected = select(check, all, seen)?;
    let pods = selected.iter().flat_map(|selected| selected.pods.iter().copied()).collect();
    let trial = Trial { check, selected, pods, seen, detail };
    trial.selects_something()?;
    trial.count()?;
    trial.fits()?;
    trial.bound_to()?;
    trial.unschedulable()?;
    check.eviction.iter().try_for_each(|eviction| trial.eviction(eviction))?;
    check.because.as_ref().map_or(Ok(Doubts::new()), |because| trial.because(because))
}

/// How many nodes are too many, and how many too few.
fn difference(actual: &BTreeSet<String>, expected: &BTreeSet<String>) -> (usize, usize) {
    (actual.difference(expected).count(), expected.difference(actual).count())
}

impl Trial<'_> {
    fn fail_all(&self, wrong: Misplacement) -> Failure {
        Failure::expectation(Problem::Placement { of: describe(&self.check.pods), wrong })
    }

    /// A failure of one workload, with its nodes.
    fn fail(&self, selected: &Selected, wrong: Misplacement) -> Failure {
        let evidence = self.evidence(selected, &wrong);
        Failure::expectation(Problem::Placement { of: selected.workload.root.key.to_string(), wrong }).notes(evidence)
    }

    fn evidence(&self, selected: &Selected, wrong: &Misplacement) -> Vec<Note> {
        let mut notes = Vec::new();
        if self.detail == Detail::Brief {
            return notes;
        }
        if !selected.pods.is_empty() || selected.workload.is(&kind::DAEMON_SET) {
            let is_about_binding = matches!(wrong, Bound { .. } | FitsUnknown(_) | Undecided { .. } | EvictionUnknown);
            let expected = if is_about_binding { &self.check.bound_to } else { &self.check.fits };
            let rows = workload_facts(selected, expected.as_ref(), self.seen).nodes;
            notes.push(Note::Nodes { rows, is_about_binding });
        }
        let pending = selected.pods.iter().find(|pod| is_unschedulable(pod));
        notes.extend(pending.map(|pod| Note::SchedulerSays(pod.condition("PodScheduled")["message"].text().into())));
        notes.extend(selected.workload.refusal.clone().map(Note::PodRefused));
        notes
    }

    fn selects_something(&self) -> Result<(), Failure> {
        let runs_nowhere = self.check.fits.as_ref().is_some_and(BTreeSet::is_empty)
            && self.selected.iter().any(|selected| selected.workload.is(&kind::DAEMON_SET));
        if !self.pods.is_empty() || runs_nowhere {
            return Ok(());
        }
        let refused = self.selected.iter().find(|selected| selected.workload.refusal.is_some());
        Err(match refused.or(self.selected.first()) {
            Some(selected) if refused.is_some() || selected.workload.is(&kind::DAEMON_SET) => {
                self.fail(selected, NoPod)
            }
            _ => {
                let describe = |pod: &Seen| format!("{}  {}", pod.key, pod.json()["metadata"]["labels"]);
                self.fail_all(NothingSelected)
                    .list("the scenario's pods", self.seen.of_kind(&kind::POD).map(describe))
                    .detail("To expect that there is no pod, use `absent`.")
            }
        })
    }

    fn count(&self) -> Result<(), Failure> {
        if let Some(count) = self.check.count {
            if count == self.pods.len() {
                return Ok(());
            }
            let wrong = Count { found: self.pods.len(), expected: count };
            let shares = self.selected.iter().map(|selected| {
                let refusal = selected.workload.refusal.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
                let pods = selected.pods.len();
                format!("{}: {pods} pod{}{refusal}", selected.workload.root.key, if pods == 1 { "" } else { "s" })
            });
            let evidence = if let [only] = &self.selected[..] { self.evidence(only, &wrong) } else { Vec::new() };
            return Err(self.fail_all(wrong).list("selected", shares).notes(evidence));
        }
        for selected in &self.selected {
            let workload = selected.workload;
            let is_made = self.seen.made.iter().any(|(_, uid)| uid == workload.root.uid());
            let is_named = matches!(&self.check.pods, PodSelector::OwnedBy(pod) if workload.root.is_named(pod));
            if workload.is(&kind::POD) && !is_made && !is_named {
                let summary = format!("placement of {}: `count` is required", describe(&self.check.pods));
                let why = format!(
                    "No built-in workload made {}, so nothing tells how many such pods are still to come.",
                    workload.root.key
                );
                return Err(Failure::scenario(summary).detail(why));
            }
            if workload.refusal.is_some() {
                return Err(self.fail(selected, PodsRefused));
            }
            let is_blocked = workload.is_ordered() && workload.ready() < workload.active();
            if workload.pods.len() != workload.wanted() && !is_blocked {
                return Err(self.fail(selected, Incomplete { found: workload.pods.len(), wanted: workload.wanted() }));
            }
        }
        Ok(())
    }

    fn fits(&self) -> Result<(), Failure> {
        let Some(expected) = &self.check.fits else { return Ok(()) };
        let mut failures = self.selected.iter().filter_map(|selected| match fits(selected, self.seen) {
            Ok(actual) if actual == *expected => None,
            Ok(actual) => {
                let (extra, missing) = difference(&actual, expected);
                Some(self.fail(selected, Fits { extra, missing }))
            }
            Err(why) => {
                let advice = if selected.pods.is_empty() {
                    "Leave it out with `except`."
                } else {
                    "`boundTo` still works here."
                };
                Some(self.fail(selected, FitsUnknown(why)).detail(advice))
            }
        });
        let Some(first) = failures.next() else { return Ok(()) };
        let others = failures.take(if self.detail == Detail::Full { 10 } else { 0 });
        Err(first.notes(others.map(Note::Also)))
    }

    fn bound_to(&self) -> Result<(), Failure> {
        let actual = nodes_of(&self.pods);
        if let Some(unknown) = actual.iter().find(|node| self.seen.node(node).is_none()) {
            return Err(self.fail_all(ForeignNode(unknown.clone())));
        }
        let Some(expected) = self.check.bound_to.as_ref().filter(|expected| **expected != actual) else {
            return Ok(());
        };
        let (extra, missing) = difference(&actual, expected);
        let wrong = Bound { extra, missing };
        if let [only] = &self.selected[..] {
            return Err(self.fail(only, wrong));
        }
        let with_table = |all: Failure, selected: &Selected| {
            all.detail(format!("{}:", selected.workload.root.key)).notes(self.evidence(selected, &wrong))
        };
        Err(self.selected.iter().take(10).fold(self.fail_all(wrong.clone()), with_table))
    }

    fn unschedulable(&self) -> Result<(), Failure> {
        let runs_nowhere = self.check.fits.as_ref().is_some_and(BTreeSet::is_empty);
        let expected = match self.check.unschedulable {
            Some(Unschedulable::Count(count)) => count,
            Some(Unschedulable::All) => self.pods.len().max(1),
            None if runs_nowhere => self.selected.iter().map(|selected| selected.current_pods().len()).sum(),
            None => 0,
        };
        for selected in &self.selected {
            if let Some(pod) = selected.pods.iter().find(|pod| pod.node_name().is_empty() && !is_unschedulable(pod)) {
                let why = scheduler_bypass(pod).unwrap_or_else(|| awaits_scheduler(pod));
                return Err(self.fail(selected, Undecided { pod: pod.key.to_string(), why }));
            }
        }
        let actual = self.pods.iter().filter(|pod| is_unschedulable(pod)).count();
        if actual == expected {
            return Ok(());
        }
        let wrong = Misplacement::Unschedulable { found: actual, pods: self.pods.len(), expected };
        let is_wrong =
            |selected: &&Selected| selected.pods.iter().any(|pod| is_unschedulable(pod) == (actual > expected));
        Err(match self.selected.iter().find(is_wrong) {
            Some(selected) => self.fail(selected, wrong),
            None => self.fail_all(wrong),
        })
    }

    fn because(&self, because: &Text) -> Finding {
        let nodes_changed = self.seen.nodes.iter().map(|node| node.placed).max().unwrap_or_default();
        let (mut doubts, mut was_checked) = (Doubts::new(), false);
        for selected in &self.selected {
            let mut pending: Vec<Option<&Seen>> =
                selected.pods.iter().filter(|pod| is_unschedulable(pod)).map(|pod| Some(*pod)).collect();
            if selected.pods.is_empty() && selected.workload.is(&kind::DAEMON_SET) {
                pending.push(None);
            }
            for pod in pending {
                was_checked = true;
                let message = pod.map_or("", |pod| pod.condition("PodScheduled")["message"].text());
                let is_recent = pod.is_some_and(|pod| pod.revision() > nodes_changed);
                if is_recent && !matches!(because, Text::Not(_)) && because.matches(message) {
                    continue;
                }
                let explanations =
                    pod.map_or_else(|| explain_workload(selected, self.seen), |pod| explain_pod(pod, &[], self.seen));
                let reasons: Vec<&str> =
                    explanations.iter().filter(|node| !node.fits).map(|node| node.why.as_str()).collect();
                let holds = match because {
                    Text::Not(_) => because.matches(message) && reasons.iter().all(|why| because.matches(why)),
                    _ if reasons.iter().any(|why| because.matches(why)) => true,
                    _ => {
                        doubts.insert(Doubt::Scheduler);
                        pod.is_some() && because.matches(message)
                    }
                };
                if !holds {
                    return Err(self.fail(selected, OtherReason { expected: because.to_string() }));
                }
            }
        }
        if was_checked { Ok(doubts) } else { Err(self.fail_all(NoneUnschedulable)) }
    }

    fn eviction(&self, EvictionCheck { taint, after }: &EvictionCheck) -> Result<(), Failure> {
        for selected in &self.selected {
            let (workload, pods) = (selected.workload, selected.current_pods());
            if selected.pods.is_empty() {
                return Err(self.fail_all(NoPodToEvict { of: workload.root.key.to_string() }));
            }
            if pods.is_empty() {
                return Err(self.fail(selected, EvictionUnknown));
            }
            for pod in pods {
                let actual = evicted_after(pod.json(), taint);
                if actual != *after {
                    let wrong = Eviction { taint: taint.to_string(), found: actual, expected: *after };
                    let tolerations = pod.json()["spec"]["tolerations"].items().iter().map(ToString::to_string);
                    return Err(Failure::expectation(Problem::Placement { of: workload.root.key.to_string(), wrong })
                        .list("its tolerations (the first that matches decides)", tolerations));
                }
            }
        }
        Ok(())
    }
}
