//! The runs that make up one verdict: a case runs again alone where blame is in doubt, and once for each write
//! under `interrupt`. Each is an ordinary run, with its own namespace, locks and clean-up.

use kubetrial_model::{Failure, Outcome, Verdict, map_strings};

use crate::plan::{CasePlan, new_namespace};

/// Each costs a restart of the program.
const MOST_INTERRUPTIONS: usize = 200;

pub fn verdict(plan: &CasePlan, run: impl Fn(&CasePlan) -> Verdict) -> Verdict {
    let mut verdict = run(plan);
    let again = |kill_at, earlier: &Verdict| {
        let later =
            in_new_namespace(plan).map_or_else(Verdict::from, |plan| run(&CasePlan { alone: true, kill_at, ..plan }));
        Verdict { seconds: earlier.seconds + later.seconds, ..later }
    };
    if verdict.is_in_doubt {
        verdict = again(None, &verdict);
    }
    let writes: Vec<usize> = verdict.steps.iter().map(|facts| facts.writes).collect();
    for (index, step) in plan.scenario.steps.iter().enumerate().filter(|(_, step)| step.interrupt) {
        let error = match writes.get(index) {
            _ if verdict.outcome != Outcome::Passed || plan.survey => break,
            Some(&writes @ 1..=MOST_INTERRUPTIONS) => {
                for nth in 1..=writes {
                    if verdict.outcome == Outcome::Passed {
                        verdict = again(Some((index, nth)), &verdict);
                    }
                }
                continue;
            }
            None | Some(0) => "no program wrote anything in this step, so nothing is put on trial".to_owned(),
            Some(writes) => {
                format!("the program made {writes} writes in this step, and the limit is {MOST_INTERRUPTIONS}")
            }
        };
        verdict.outcome = Outcome::Failed(Failure::scenario(error).during("interrupt").at(&step.at));
    }
    verdict
}

/// The old one is still there, and its name has been filled in wherever the case uses it.
fn in_new_namespace(plan: &CasePlan) -> Result<CasePlan, Failure> {
    let namespace = new_namespace();
    let renamed = serde_json::to_value(plan)
        .map(|json| map_strings(json, &[], &|text| text.replace(&plan.namespace, &namespace)));
    renamed
        .and_then(serde_json::from_value)
        .map_err(|error| Failure::scenario(format!("the case cannot be run again: {error}")))
}
