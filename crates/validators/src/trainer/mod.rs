//! Kubeflow Trainer's OptimizationJob: <https://github.com/kubeflow/trainer/issues/4285>.
//!
//! The two rules that refuse a doomed job are CEL, in `scenarios/trainer`. This controller starts the first trial.

mod trial;

use serde_json::json;

use crate::Rules;
use crate::shell::controller::{Controller, Kind};
use crate::shell::json::items;
use crate::shell::owner::{Error, Owner};

pub const CONTROLLER: Controller = Controller {
    name: "optimizationjob-controller",
    owner: Kind { group: "trainer.kubeflow.org", version: "v1alpha1", kind: "OptimizationJob" },
    child: Kind { group: "trainer.kubeflow.org", version: "v1alpha1", kind: "TrainJob" },
    child_namespace: None,
    reconcile: |job, rules| Box::pin(reconcile(job, rules)),
};

async fn reconcile(job: &Owner, rules: Rules) -> Result<(), Error> {
    if items(&job.object["status"]["conditions"]).iter().any(|old| old["type"] == "Failed" && old["status"] == "True") {
        return Ok(());
    }
    let started = if job.children().await?.is_empty() { job.create(&trial::first(&job.object)).await } else { Ok(()) };
    let condition = match started {
        Ok(()) => job.condition("Created", true, "TrialCreated", "the first trial exists"),
        // The bug: a refusal was retried like any other error, for ever.
        Err(Error::Refused(why)) if rules == Rules::Fixed => job.condition("Failed", true, "TrialRefused", &why),
        Err(error) => return Err(error),
    };
    job.report(json!({"conditions": [condition]}), None).await
}
