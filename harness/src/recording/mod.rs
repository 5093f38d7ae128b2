//! Learns a case's `expect` by running it, for `record` and `init`. Only what two runs agree on is kept.

mod observation;

use kubetrial_format::Case;
use kubetrial_model::{Failure, Scenario, Source};

use crate::session::Session;

pub use self::observation::Recorded;

/// What two runs of a case's first step have in common.
pub fn observe(session: &Session, case: &Case) -> Result<Recorded, Failure> {
    let scenario = first_step(case)?;
    let survey = || {
        let mut plan = session.plan(&case.name, &scenario)?;
        plan.survey = true;
        let facts = session.facts(&plan)?;
        match facts.get_helm_failure() {
            // No `expect` would make this case pass.
            Some(failure) => Err(failure),
            None => Recorded::new(&facts, &plan),
        }
    };
    let differs = || Failure::scenario("two runs of this case had different outcomes");
    let shared = survey().and_then(|first| first.shared_with(&survey()?).ok_or_else(differs));
    shared.map_err(|failure| failure.at(&scenario.at))
}

/// Runs a case's first step.
pub fn try_out(session: &Session, case: &Case) -> Result<(), Failure> {
    session.facts(&session.plan(&case.name, &first_step(case)?)?).map(drop)
}

fn first_step(case: &Case) -> Result<Scenario<Source>, Failure> {
    let mut scenario = case.scenario.clone()?;
    scenario.steps.truncate(1);
    Ok(scenario)
}
