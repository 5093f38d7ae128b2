//! Tries samples on the running operator, and writes down what it did with the first one that it acts on.

use std::time::Duration;

use itertools::Itertools;
use kubetrial_engine::trial::{Trace, Trial};
use kubetrial_format::write::literal;
use kubetrial_model::{Failure, Json, Outcome};
use kubetrial_report::print;
use serde_json::{Value, json};

use super::sample::Sample;
use crate::commands::init::draft::{Draft, DraftSuite, describe_failure};

/// A case that has taken longer than this gets a `within`, so that it also passes on a busy machine.
const SLOW_CASE: Duration = Duration::from_secs(2);
/// A condition that is true when all is well. Others may be true only for a moment.
const GOAL_WORDS: [&str; 6] = ["Ready", "Available", "Active", "Reconciled", "Synced", "Accepted"];

/// The `expect` of a sample that was not seen to work.
pub fn build_default_expect() -> Value {
    json!({"handled": true})
}

/// Returns the sample to write, with its `expect`. If none works, that is the first one that was handled at all.
pub fn select_sample<'a>(
    suite: &DraftSuite,
    samples: &'a [Sample<'a>],
    draft: &mut Draft,
) -> Option<(&'a Sample<'a>, Value)> {
    let mut fallback = None;
    let mut notes = Vec::new();
    for sample in samples {
        let name = sample.describe();
        print(format!("trying the operator on {name}"));
        let (trace, expect) = match run_trial(suite, &sample.format_scenario(suite, &build_default_expect())) {
            Ok(result) => result,
            Err(failure) => {
                notes.push(format!("the operator does not handle {name}: {}", describe_failure(&failure)));
                continue;
            }
        };
        if trace.reports_failure && expect.get("conditions").is_none() {
            notes.push(format!("the operator reports a failure for {name}"));
        } else if expect.get("objects").or(expect.get("conditions")).is_none() {
            let what = if trace.writes.is_empty() { "does nothing with" } else { "creates nothing for" };
            notes.push(format!("the operator {what} {name}"));
        } else if let Err(failure) = suite.run_case(&sample.format_scenario(suite, &expect)) {
            notes.push(format!("the operator's result for {name} varies: {}", describe_failure(&failure)));
        } else {
            return Some((sample, expect));
        }
        fallback.get_or_insert(sample);
    }
    draft.notes.append(&mut notes);
    fallback.or(samples.first()).map(|sample| (sample, build_default_expect()))
}

/// Runs the scenario alone, and returns what the operator did, also as an `expect`.
fn run_trial(suite: &DraftSuite, text: &str) -> Result<(Trace, Value), Failure> {
    let (session, mut plan) = suite.plan_case(text)?;
    plan.alone = true;
    let (verdict, facts) = session.run_trial(&plan, Trial::Quick);
    if let Outcome::Failed(failure) = verdict.outcome {
        return Err(failure);
    }
    let trace = facts.traces.into_iter().next().unwrap_or_default();
    let mut expect = build_default_expect();
    let goals = trace.true_conditions.iter().filter(|name| GOAL_WORDS.iter().any(|word| name.contains(word)));
    let conditions = goals.map(|name| json!({"type": literal(name), "status": "True"})).collect_vec();
    // Cluster-wide objects are seen only by name, and names may be generated.
    let children = trace.objects.iter().filter(|object| !object.namespace().is_empty() && object.kind() != "Event");
    let children = children.unique_by(|object| object.kind()).map(|object| match object.namespace() {
        namespace if namespace == plan.namespace => json!({"kind": object.kind()}),
        namespace => json!({"kind": object.kind(), "metadata": {"namespace": namespace}}),
    });
    for (key, checks) in [("conditions", conditions), ("objects", children.collect())] {
        if !checks.is_empty() {
            expect[key] = checks.into();
        }
    }
    if trace.seconds > SLOW_CASE.as_secs_f64() {
        expect["within"] = "1m".into();
    }
    Ok((trace, expect))
}
