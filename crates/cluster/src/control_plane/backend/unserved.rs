//! Notices a scheduler that waits for an API that is not served. A feature gate can make it watch one, and it then
//! neither schedules nor exits.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use crate::control_plane::host::running::{Deaths, Running};
use crate::control_plane::{ClusterSpec, Error};

/// The scheduler lists every kind as it starts.
const LIMIT: Duration = Duration::from_secs(120);

/// client-go's words.
static FAILED_LIST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"failed to list \*(v\w+)\.(\w+): the server could not find the requested resource").expect("a regex")
});

/// Counts that wait as a death. `scheduler` is whatever holds the scheduler's log.
pub fn watch(spec: &ClusterSpec, scheduler: &Running, deaths: &Deaths) {
    if spec.feature_gates.is_empty() && spec.runtime_config.is_empty() {
        return;
    }
    let (found, deaths) = (scheduler.find_in_log(cause), deaths.clone());
    tokio::spawn(async move {
        if let Ok(Some(error)) = tokio::time::timeout(LIMIT, found).await {
            deaths.report(error);
        }
    });
}

fn cause(log: &str) -> Option<Error> {
    let mut failures = FAILED_LIST.captures_iter(log).map(|found| found.extract().1);
    // The garbage collector, which shares k3s's log, lists a deleted CRD's objects as this.
    let [version, kind] = failures.find(|[_, kind]| *kind != "PartialObjectMetadata")?;
    Some(Error(format!(
        "kube-scheduler cannot start: it waits for {kind} at version {version}, which is not served. \
         A feature gate may need its API switched on too, as in `cluster: {{runtimeConfig: {{GROUP/{version}: true}}}}`"
    )))
}
