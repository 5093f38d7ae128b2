//! The defects that `--fill` finds in rules: a case that reproduces each, and its text and JSON.

use itertools::Itertools;
use kubetrial_format::write::flow;
use kubetrial_model::{Attempt, Failure, FailureKind, Outcome, Suite};
use kubetrial_witness::fill::Defect;
use serde_json::{Value, json};

use crate::session::{ClusterArgs, Runnable, Session, run_all};
use crate::witnesses::cases::{add_steps, add_update, created, load_cases};
use crate::writing::yaml;

/// Returns the `defects` that reproduce in `suite`. The search ran without the suite's webhooks and policies, which may
/// default the field or reject its removal.
pub fn reproduce(
    suite: &Suite,
    defects: Vec<(usize, Defect)>,
    args: &ClusterArgs,
) -> Result<Vec<(usize, Defect)>, Failure> {
    if defects.is_empty() {
        return Ok(defects);
    }
    let loaded = defects.iter().enumerate().flat_map(|(index, (_, defect))| {
        let file = suite.file.with_file_name(format!("defect-{index}.scenario.yaml"));
        load_cases(&yaml(build_scenario(defect)), &file, suite)
    });
    let loaded = loaded.map(|case| Ok((case.name, case.scenario?))).collect::<Result<Vec<_>, Failure>>()?;
    let cases = loaded.iter().map(|(name, scenario)| Runnable { name, scenario }).collect_vec();
    let session = Session::open_for(&cases, args.suite_plan(suite)?, args)?;
    let mut reproduced = Vec::new();
    for (defect, outcome) in defects.into_iter().zip(run_all(cases, |case| session.run_case(case, |_| ()).outcome)) {
        match outcome {
            Outcome::Passed => reproduced.push(defect),
            // A cluster that failed has not disproved it.
            Outcome::Failed(failure) if failure.kind == FailureKind::Cluster => return Err(failure),
            _ => {}
        }
    }
    Ok(reproduced)
}

/// A scenario that passes if the defect is there.
fn build_scenario(defect: &Defect) -> Value {
    let (Defect::Crash { attempt, .. } | Defect::Bypass { rejected: attempt, .. }) = defect;
    let input = created(attempt);
    let mut scenario = json!({"input": input});
    match defect {
        Defect::Crash { .. } => {
            add_steps(&mut scenario, &input, attempt, json!({"expect": {"denied": {"by": "error"}}}));
        }
        Defect::Bypass { intermediate, .. } => {
            let admitted = json!({"expect": {"admitted": true}});
            let removal = Attempt { sent: intermediate.clone(), ..attempt.clone() };
            add_steps(&mut scenario, &input, &removal, admitted.clone());
            add_update(&mut scenario, [intermediate, &attempt.sent], attempt.is_status, admitted);
        }
    }
    scenario
}

/// The object to store, the updates to send in order, and whether they go to the `status` subresource.
fn list_writes(defect: &Defect) -> (&Value, Vec<&Value>, bool) {
    let (attempt, intermediate) = match defect {
        Defect::Crash { attempt, .. } => (attempt, None),
        Defect::Bypass { rejected, intermediate, .. } => (rejected, Some(intermediate)),
    };
    match &attempt.stored {
        Some(stored) => (stored, intermediate.into_iter().chain([&attempt.sent]).collect(), attempt.is_status),
        None => (&attempt.sent, Vec::new(), false),
    }
}

fn describe_defect(defect: &Defect) -> String {
    match defect {
        Defect::Crash { cause, .. } => format!("it crashes on an object that is otherwise valid: {}", cause.line()),
        Defect::Bypass { removed, .. } => {
            format!("the change that it rejects is admitted in two updates, if {removed} is removed and set again")
        }
    }
}

/// The rows below a rule.
pub fn format_rows(defect: &Defect) -> Vec<String> {
    let label = if matches!(defect, Defect::Crash { .. }) { "CRASHES" } else { "BYPASSED" };
    let (object, updates, is_status) = list_writes(defect);
    let rows = [(label, describe_defect(defect)), ("object", flow(object))].into_iter();
    let updates = updates.into_iter().map(|update| (if is_status { "status to" } else { "update to" }, flow(update)));
    rows.chain(updates).map(|(label, text)| format!("  {label:<11} {text}")).collect()
}

/// An item of `rules[].defects`.
pub fn format_json(defect: &Defect) -> Value {
    let (object, updates, is_status) = list_writes(defect);
    json!({
        "kind": if matches!(defect, Defect::Crash { .. }) { "crash" } else { "bypass" },
        "message": describe_defect(defect),
        "object": object,
        "updates": updates,
        "subresource": is_status.then_some("status"),
    })
}
