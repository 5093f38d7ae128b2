//! `pods`: has the simulated kubelet end running pods, or change their readiness.

use std::sync::Arc;

use kubetrial_cluster::simulate::change_pod;
use kubetrial_judge::{Doubts, Observation, Reach, Seen, Strictness, describe_selector, select, settled, workloads};
use kubetrial_model::{Failure, Json, Note, PlacementCheck, PodChange, PodSelector, Problem, kind};
use serde_json::Value;

use super::Actor;

impl Actor<'_> {
    /// Returns whether any pod has changed.
    pub(super) async fn change_pods(
        &mut self,
        target: Option<&PodSelector>,
        change: PodChange,
    ) -> Result<bool, Failure> {
        let pods = match target {
            Some(PodSelector::OwnedBy(owner)) => {
                PodSelector::OwnedBy(self.target("pods", Some(owner)).await?.reference())
            }
            Some(selector) => selector.clone(),
            None => PodSelector::OwnedBy(self.target("pods", None).await?.reference()),
        };
        let check = PlacementCheck { pods, ..PlacementCheck::default() };
        let mut scope = self.observer().workload_scope();
        if let PodSelector::OwnedBy(owner) = &check.pods {
            self.observer().add_reference(&mut scope, owner).await?;
        }
        scope.checks.push(check.clone());
        let limit = self.case.plan.timeout;
        let waited = self.observer().wait(&scope, limit, |seen, _| Ok(running(&check, seen)?.0)).await?;
        let state = |pod: &Value| (pod.has_finished(), pod.is("Ready"), pod.is("ContainersReady"));
        let mut has_changed = false;
        for pod in running(&check, &waited.seen)?.1 {
            match change_pod(&self.case.cluster.simulator, &pod, change).await {
                Ok(changed) => {
                    has_changed |= state(&changed) != state(&pod);
                    self.case.cluster.cache.wrote(&kind::POD, changed);
                }
                // The first pod's end can end its Job, which then removes the others.
                Err(kubetrial_kube::Error::Refused { code: 404, .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(has_changed)
    }
}

/// The selected pods that have not ended, once all of them run.
fn running(check: &PlacementCheck, seen: &Observation) -> Result<(Doubts, Vec<Arc<Value>>), Failure> {
    let all = workloads(seen);
    let selected = select(check, &all, seen)?;
    let own = all.iter().filter(|workload| workload.root.reach == Reach::Own);
    let doubts = settled(own.chain(selected.iter().map(|selected| selected.workload)), seen, Strictness::Pods)?;
    let pods = selected.iter().flat_map(|selected| &selected.pods).copied();
    let pods: Vec<&Seen> = pods.filter(|pod| !pod.has_finished()).collect();
    let not_running = |pod| Failure::expectation(Problem::NotRunning { of: describe_selector(&check.pods), pod });
    if let Some(pod) = pods.iter().find(|pod| pod.json()["status"]["phase"] != "Running") {
        let why = pod.condition("PodScheduled")["message"].text();
        return Err(not_running(Some(pod.key.to_string())).detail(why).notes(seen.waiting_pods()));
    }
    if pods.is_empty() {
        let refusal = selected.iter().find_map(|selected| selected.workload.refusal.clone());
        return Err(not_running(None).notes(refusal.map(Note::PodRefused)));
    }
    Ok((doubts, pods.into_iter().map(|pod| pod.entry.object.clone()).collect()))
}
