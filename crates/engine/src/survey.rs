//! Takes a case's first step and reports what came of it, judging nothing: `audit` and `record` have no `expect` yet.

use std::time::Duration;

use kubetrial_judge::{
    Observation, Reach, Strictness, current_conditions, select, settled, shows_generation, workload_facts, workloads,
};
use kubetrial_model::{Failure, FailureKind, Json, Key, PlacementCheck, Step, StepFacts, WorkloadFacts};

use crate::actor::Actor;
use crate::observer::wait::deadline;
use crate::observer::{Observer, Scope};
use crate::plan::Rendered;

/// With no expectation to wait for, a program is done when it has written nothing for this long...
const LULL: Duration = Duration::from_secs(1);
/// ...or for this long, once the input's status shows that the program has seen it.
const LULL_AFTER_STATUS: Duration = Duration::from_millis(400);

pub async fn survey(actor: &mut Actor<'_>, step: &Step<Rendered>, facts: &mut StepFacts) -> Result<(), Failure> {
    let case = actor.case;
    case.gather_if_needed(0, Some(step));
    let reply = actor.act(step, facts).await?;
    actor.writer.propagate().await?;
    if reply.written.is_empty() {
        return Ok(());
    }
    let check = PlacementCheck::default();
    let mut observer = actor.observer();
    let mut scope = observer.workload_scope();
    let has_status =
        |key: &&Key| case.cluster.catalog.has_status(&key.kind) && case.cluster.catalog.is_stored(&key.kind);
    let inputs: Vec<Key> = reply.written.iter().filter(has_status).cloned().collect();
    scope.kinds.extend(inputs.iter().map(|key| key.kind.clone()));
    scope.checks.push(check.clone());

    let judge = |seen: &Observation, _| {
        let all = workloads(seen);
        settled(all.iter().filter(|workload| workload.root.reach == Reach::Own), seen, Strictness::Pods)
    };
    let end = deadline(case.plan.timeout);
    let waited = loop {
        let waited = observer.wait(&scope, case.plan.timeout, judge).await?;
        if waited.result.is_err()
            || !case.installed.has_programs()
            || stays_as(&mut observer, &waited.seen, &inputs, &scope).await
        {
            break waited;
        }
        if tokio::time::Instant::now() > end {
            return Err(Failure::scenario("the scenario's objects keep changing, so there is no outcome to report"));
        }
    };

    let (seen, all) = (&waited.seen, workloads(&waited.seen));
    let conditions = inputs
        .iter()
        .filter_map(|key| seen.get(key))
        .map(|input| (input.reference(), current_conditions(input.json())));
    facts.conditions = conditions.filter(|(_, conditions)| !conditions.is_empty()).collect();
    for selected in select(&check, &all, seen)? {
        let unbound = selected.pods.iter().find(|pod| pod.node_name().is_empty());
        let pod = unbound.or(selected.pods.first()).map(|pod| pod.json().clone());
        facts.workloads.push(WorkloadFacts { pod, ..workload_facts(&selected, None, seen) });
    }
    waited.result.map_err(|failure| failure.blaming(FailureKind::Scenario))
}

/// Whether none of the scenario's objects is written during a lull.
async fn stays_as(observer: &mut Observer<'_, '_>, seen: &Observation, inputs: &[Key], scope: &Scope) -> bool {
    let revisions = |seen: &Observation| {
        seen.objects.iter().filter(|object| object.reach == Reach::Own).map(Json::revision).collect::<Vec<_>>()
    };
    let is_seen = inputs.iter().filter_map(|key| seen.get(key)).any(|input| shows_generation(input.json()));
    let (before, end) = (revisions(seen), deadline(if is_seen { LULL_AFTER_STATUS } else { LULL }));
    let mut changes = observer.case.cluster.cache.changes();
    while revisions(&observer.observe(scope)) == before {
        if tokio::time::timeout_at(end, changes.changed()).await.is_err() {
            return true;
        }
    }
    false
}
