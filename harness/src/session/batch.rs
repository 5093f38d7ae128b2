//! How every command runs cases, so that they all render, overlap and fail in the same way.

use kubetrial_engine::Needs;
use kubetrial_engine::plan::{CasePlan, SuitePlan};
use kubetrial_engine::trial::{Trial, TrialFacts};
use kubetrial_format::FoundSuite;
use kubetrial_model::{Failure, Outcome, Scenario, Source, StepFacts, Suite, Verdict};

use super::{ClusterArgs, Session};

/// Cases mostly wait for the cluster, which also decides which of them may overlap.
const CASES_AT_ONCE: usize = 16;

/// A case that loads.
#[derive(Clone, Copy)]
pub struct Runnable<'a> {
    pub name: &'a str,
    pub scenario: &'a Scenario<Source>,
}

/// A suite with its cases that load; the names and faults of all that does not are added to `faults`.
pub fn runnable<'a>(
    found: &'a FoundSuite,
    faults: &mut Vec<(String, Failure)>,
) -> Option<(&'a Suite, Vec<Runnable<'a>>)> {
    let suite = found.suite.as_ref().map_err(|error| faults.push((found.name.clone(), error.clone().into()))).ok()?;
    let mut cases = Vec::new();
    for case in &found.cases {
        match &case.scenario {
            Ok(scenario) => cases.push(Runnable { name: &case.name, scenario }),
            Err(error) => faults.push((case.name.clone(), error.clone().into())),
        }
    }
    Some((suite, cases))
}

/// Does `run` for many cases at once; it may run its case several times. The results are in the order of the cases.
pub fn run_all<C: Send, R: Send>(cases: impl IntoIterator<Item = C>, run: impl Fn(C) -> R + Sync) -> Vec<R> {
    crate::parallel::in_parallel(CASES_AT_ONCE, cases, run)
}

impl Session {
    pub fn open_for(cases: &[Runnable], plan: SuitePlan, args: &ClusterArgs) -> Result<Self, Failure> {
        Self::open(plan, Needs::of(cases.iter().map(|case| case.scenario)), args)
    }

    /// Renders a case, lets `adjust` change it, and runs it.
    pub fn run_case(&self, case: Runnable, adjust: impl FnOnce(&mut CasePlan)) -> Verdict {
        self.plan(case.name, case.scenario).map_or_else(Verdict::from, |mut plan| {
            adjust(&mut plan);
            self.run(&plan)
        })
    }

    /// Once, whatever is in doubt. All of its sources must be rendered.
    pub fn run_trial(&self, plan: &CasePlan, trial: Trial) -> (Verdict, TrialFacts) {
        let ran = self.client.run_as(Some(trial), plan, |_| Err(Failure::scenario("a trial cannot render a source")));
        (ran.verdict, ran.facts)
    }

    /// What the first step saw, if the case passes.
    pub fn facts(&self, plan: &CasePlan) -> Result<StepFacts, Failure> {
        first_facts(self.run(plan))
    }
}

pub(super) fn first_facts(verdict: Verdict) -> Result<StepFacts, Failure> {
    match verdict.outcome {
        Outcome::Passed => Ok(verdict.steps.into_iter().next().unwrap_or_default()),
        Outcome::Ignored { reason } => Err(Failure::scenario(reason)),
        Outcome::Failed(failure) => Err(failure),
    }
}
