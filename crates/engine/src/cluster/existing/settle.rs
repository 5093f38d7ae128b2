//! Lets a case's workloads settle between two steps, for as long as they make progress.
//!
//! This decides no verdict: a workload that never settles is for a later `expect` to report.

use std::collections::HashSet;
use std::time::Duration;

use kubetrial_judge::{Observation, Reach, Strictness, settled, workloads};
use kubetrial_model::{Failure, Json, kind, lock};
use serde_json::Value;
use tokio::time::Instant;

use super::pods::waits_for;
use crate::observer::Observer;
use crate::observer::wait::deadline;

/// The built-in controllers and the scheduler respond within this time, unless they have nothing to do.
const IDLE_PERIOD: Duration = Duration::from_secs(1);

impl Observer<'_, '_> {
    /// A pod or claim that has used up the case's timeout once does not get it again at the next step.
    pub async fn settle_while_progressing(&mut self) -> Result<(), Failure> {
        if !self.case.isolation.needs.scheduler && !self.created.has_made(&kind::CLAIM) {
            return Ok(());
        }
        let scope = self.workload_scope();
        let end = deadline(self.case.plan.timeout);
        let evaluate = |seen: &Observation, _| {
            let all = workloads(seen);
            settled(all.iter().filter(|workload| workload.root.reach == Reach::Own), seen, Strictness::Pods)
        };
        loop {
            let waited = self.wait(&scope, IDLE_PERIOD, evaluate).await?;
            if waited.result.is_ok() {
                return Ok(());
            }
            // A controller manager that is merely slow gets its turn before the workloads count as idle.
            self.case.cluster.barriers.await_pod_cache().await?;
            self.case.cluster.cache.watch([&kind::EVENT]).await?;
            let revisions = list_revisions(&waited.seen);
            let waited = self.wait(&scope, IDLE_PERIOD, evaluate).await?;
            let mut busy_uids = list_busy_uids(&waited.seen);
            let timed_out_uids = &mut lock(&self.case.cluster.past).timed_out_uids;
            busy_uids.retain(|uid| !timed_out_uids.contains(uid));
            if waited.result.is_ok() || busy_uids.is_empty() && revisions == list_revisions(&waited.seen) {
                return Ok(());
            }
            if Instant::now() >= end {
                timed_out_uids.extend(busy_uids);
                return Ok(());
            }
        }
    }
}

fn list_revisions(seen: &Observation) -> HashSet<u64> {
    seen.objects.iter().filter(|object| object.reach == Reach::Own).map(Json::revision).collect()
}

/// The pods and claims that a kubelet or a provisioner is working on, which may write nothing for a long time.
fn list_busy_uids(seen: &Observation) -> Vec<String> {
    let busy = seen.objects.iter().filter(|object| object.reach == Reach::Own).filter(|object| {
        let events = seen.events.iter().filter(|event| event["involvedObject"]["uid"] == object.uid());
        let last_event = events.max_by_key(|event| event.revision()).map_or(&Value::Null, |event| &**event);
        object.key.kind == kind::POD && is_pod_busy(object.json(), last_event)
            || object.key.kind == kind::CLAIM && is_claim_busy(object.json(), last_event)
    });
    busy.map(|object| object.uid().to_owned()).collect()
}

fn is_pod_busy(pod: &Value, last_event: &Value) -> bool {
    let has_kubelet = !pod["status"]["containerStatuses"].is_null();
    let lacks_volume_source = last_event["reason"] == "FailedMount"
        && ["not found", "non-existent"].iter().any(|cause| last_event["message"].text().contains(cause));
    let is_starting = !pod.is("Ready") && !pod.has_finished() && waits_for(pod).is_none() && !lacks_volume_source;
    has_kubelet && (is_starting || pod.is_terminating())
}

fn is_claim_busy(claim: &Value, last_event: &Value) -> bool {
    claim["status"]["phase"] == "Pending"
        && ["ExternalProvisioning", "Provisioning"].contains(&last_event["reason"].text())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_busy_only_while_its_kubelet_can_make_progress() {
        let build_pod = |reason| json!({"status": {"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]}});
        let pulling = json!({"reason": "Pulling"});
        let failed_mount = json!({"reason": "FailedMount", "message": "secret \"tls\" not found"});
        assert!(is_pod_busy(&build_pod("ContainerCreating"), &pulling));
        assert!(!is_pod_busy(&build_pod("ContainerCreating"), &failed_mount));
        assert!(!is_pod_busy(&build_pod("ImagePullBackOff"), &pulling));
        assert!(!is_pod_busy(&json!({"spec": {"nodeName": "down"}, "status": {"phase": "Pending"}}), &Value::Null));
    }

    #[test]
    fn a_claim_is_busy_only_while_it_is_provisioned() {
        let is_busy = |reason| is_claim_busy(&json!({"status": {"phase": "Pending"}}), &json!({"reason": reason}));
        assert_eq!(["Provisioning", "ProvisioningFailed", "FailedBinding"].map(is_busy), [true, false, false]);
    }
}
