//! `for` and `quiet`. Every single change is judged, so that nothing slips by between two looks.

use std::time::Duration;

use kubetrial_cluster::simulate::Gate;
use kubetrial_judge::{Detail, Question};
use kubetrial_kube::{History, Store};
use kubetrial_model::{Failure, Note, Problem, StepFacts};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{Observer, Scope};

impl Observer<'_, '_> {
    pub async fn keep_holding(
        &mut self,
        question: &Question<'_>,
        scope: &Scope,
        facts: &mut StepFacts,
    ) -> Result<(), Failure> {
        let expect = question.expect;
        let mut lengths: Vec<Duration> = expect.hold.into_iter().chain(expect.quiet()).collect();
        lengths.sort();
        if lengths.is_empty() {
            return Ok(());
        }
        if let Some(fleet) = self.case.own_fleet() {
            fleet.set_gate(Gate::Open);
        }
        let mut history =
            History::begin(&self.case.cluster.simulator, &self.case.cluster.cache, self.collections(scope)).await?;
        let started = Instant::now();
        if let Some(key) =
            question.subject.as_ref().filter(|key| expect.quiet().is_some() && history.store.get(key).is_none())
        {
            return Err(Failure::expectation(Problem::Gone { of: key.to_string() }).during("quiet").at(&expect.at));
        }
        if expect.hold.is_some() {
            self.review_now(scope).await?;
            self.still_holds(question, scope, &history.store, started, facts)?;
        }
        for length in lengths {
            let (end, mut checkpoint) = (started + length, None);
            loop {
                let next = match &mut checkpoint {
                    Some(checkpoint) => history.next_before(checkpoint).await?,
                    None if Instant::now() < end => match timeout_at(end, history.next()).await {
                        Ok(next) => Some(next?),
                        Err(_) => continue,
                    },
                    // What was written before the end counts, even if its watch has yet to bring it.
                    None => {
                        checkpoint = Some(history.checkpoint().await?);
                        continue;
                    }
                };
                let Some((change, before)) = next else { break };
                if let Some(quiet) = expect.quiet().filter(|quiet| *quiet >= length)
                    && question.subject.as_ref() == Some(&change.key)
                {
                    let paths = before.zip(change.entry).map(|(before, after)| changed_paths(&before, &after.object));
                    let written =
                        Problem::Written { of: change.key.to_string(), after: started.elapsed(), quiet, paths };
                    return Err(Failure::expectation(written).at(&expect.at));
                }
                if expect.hold >= Some(length) && scope.kinds.contains(&change.key.kind) {
                    self.review_now(scope).await?;
                    self.still_holds(question, scope, &history.store, started, facts)?;
                }
            }
        }
        Ok(())
    }

    fn still_holds(
        &mut self,
        question: &Question,
        scope: &Scope,
        store: &Store,
        started: Instant,
        facts: &mut StepFacts,
    ) -> Result<(), Failure> {
        let seen = self.observe_in(store, scope);
        question.judge_moment(&seen, Detail::Full).map(drop).map_err(|failure| {
            facts.workloads = question.placement_facts(&seen);
            let (held, wanted) = (started.elapsed(), question.expect.hold.unwrap_or_default());
            failure.notes(seen.waiting_pods()).note(Note::HeldBriefly { held, wanted })
        })
    }
}

/// Without their values, which may be a Secret's.
fn changed_paths(before: &Value, after: &Value) -> Vec<String> {
    let paths = json_patch::diff(before, after).0.into_iter().map(|operation| operation.path().to_string());
    paths
        .filter(|path| path != "/metadata/resourceVersion" && !path.starts_with("/metadata/managedFields"))
        .take(10)
        .collect()
}
