//! Works out where a workload fits. The set of nodes is the real scheduler's; kubetrial adds only the reasons.

use std::collections::{BTreeSet, HashSet};

use kubetrial_model::{Json, NodeRow, WorkloadFacts, kind};
use serde_json::Value;

use crate::explain::{self, Explanation, Scene};
use crate::selection::Selected;
use crate::workload::{awaits_scheduler, is_unschedulable, nodes_of, scheduler_bypass};
use crate::{Observation, Seen};

fn in_scene<T>(without: &[&Seen], seen: &Observation, explain: impl FnOnce(&Scene) -> T) -> T {
    let without: HashSet<&str> = without.iter().map(|pod| pod.uid()).collect();
    let nodes: Vec<&Value> = seen.nodes.iter().map(|node| &*node.object).collect();
    let pods: Vec<&Value> =
        seen.bound_pods.iter().map(|pod| &**pod).filter(|pod| !without.contains(pod.uid())).collect();
    let namespaces: Vec<&Value> = seen.namespaces.iter().map(|namespace| &**namespace).collect();
    explain(&Scene { nodes: &nodes, pods: &pods, namespaces: &namespaces })
}

/// For each node, as if the pods `without` were not there.
pub(crate) fn explain_pod(pod: &Seen, without: &[&Seen], seen: &Observation) -> Vec<Explanation> {
    in_scene(without, seen, |scene| explain::pod_on_nodes(pod.json(), scene))
}

pub(crate) fn explain_workload(selected: &Selected, seen: &Observation) -> Vec<Explanation> {
    let workload = selected.workload;
    if workload.is(&kind::DAEMON_SET) {
        return in_scene(&workload.pods, seen, |scene| explain::daemon_set_on_nodes(workload.root.json(), scene));
    }
    let pods = selected.current_pods();
    match (pods.iter().find(|pod| is_unschedulable(pod)), pods.first().or(selected.pods.first())) {
        (Some(pending), _) => explain_pod(pending, &[], seen),
        (None, Some(bound)) => explain_pod(bound, &workload.pods, seen),
        (None, None) => Vec::new(),
    }
}

/// The nodes that the real scheduler's filters accepted for these pods, or why that is not known.
pub(crate) fn fits(selected: &Selected, seen: &Observation) -> Result<BTreeSet<String>, String> {
    let is_daemon_set = selected.workload.is(&kind::DAEMON_SET);
    let pods = selected.current_pods();
    if selected.workload.refusal.is_some() && (pods.is_empty() || is_daemon_set) {
        return Err("its pods were refused".to_owned());
    }
    // Each of a DaemonSet's pods answers for one node.
    if pods.len() < selected.pods.len() && (pods.is_empty() || is_daemon_set) {
        let paused = if selected.workload.spec()["paused"] == true { "it is paused, and " } else { "" };
        return Err(format!("{paused}its pods are of an earlier template"));
    }
    if selected.pods.is_empty() && !is_daemon_set {
        return Err("it has no pod for the scheduler to try".to_owned());
    }
    let nodes_changed = seen.nodes.iter().map(|node| node.placed).max().unwrap_or_default();
    let mut fits = BTreeSet::new();
    for pod in pods {
        let attempts = seen.attempts.get(pod.uid()).cloned().unwrap_or_default();
        let changed =
            if is_daemon_set { seen.node(pod.node_name()).map_or(u64::MAX, |node| node.placed) } else { nodes_changed };
        let is_bound = !pod.node_name().is_empty();
        let unknown = if let Some(bypass) = scheduler_bypass(pod) {
            bypass
        } else if is_bound && attempts.accepted.is_none() {
            "bypassed the scheduler, with nodeName".to_owned()
        } else if attempts.has_preempted {
            "preempted another pod, and was then tried on that node only".to_owned()
        } else if is_bound && changed > pod.entry.placed {
            "was bound before the nodes changed".to_owned()
        } else if is_bound && pod.entry.edited > pod.entry.placed {
            "was bound before its tolerations changed".to_owned()
        } else if !is_bound && !is_unschedulable(pod) {
            awaits_scheduler(pod)
        } else {
            fits.extend(attempts.accepted.iter().flat_map(|nodes| nodes.iter()).cloned());
            continue;
        };
        return Err(format!("{} {unknown}", pod.key));
    }
    Ok(fits)
}

pub fn workload_facts(selected: &Selected, expected: Option<&BTreeSet<String>>, seen: &Observation) -> WorkloadFacts {
    let workload = selected.workload;
    let (fits, bound) = (fits(selected, seen), nodes_of(&selected.pods));
    let mut explanations = explain_workload(selected, seen).into_iter();
    let rows = seen.nodes.iter().map(|node| {
        let name = node.object.name();
        let fits_here = fits.as_ref().unwrap_or(&bound).contains(name);
        // The explanation is of the cluster as it is now, and the scheduler's answer of an earlier moment.
        let why = match explanations.next() {
            Some(explanation) if explanation.fits == fits_here || fits.is_err() => explanation.why,
            Some(_) if !fits_here => "no rule that kubetrial can explain keeps it off this node now".to_owned(),
            _ => String::new(),
        };
        let expected = expected.map(|nodes| nodes.contains(name));
        NodeRow { node: name.to_owned(), expected, fits: fits_here, bound: bound.contains(name), why }
    });
    WorkloadFacts {
        workload: workload.root.reference(),
        namespace: workload.root.namespace().to_owned(),
        is_input: seen.made.iter().any(|(_, uid)| uid == workload.root.uid()),
        pod: None,
        pods: selected.pods.len(),
        unschedulable: selected.pods.iter().filter(|pod| is_unschedulable(pod)).count(),
        pods_refused: workload.refusal.clone(),
        nodes: rows.collect(),
        fits_unknown: fits.err(),
    }
}
