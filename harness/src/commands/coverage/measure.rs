//! Runs one suite, and learns which of its rules each case trips and misses.

use std::collections::BTreeSet;

use kubetrial_engine::plan::{CasePlan, Rendered, SuitePlan};
use kubetrial_model::{Failure, FailureKind, Install, Json, Manifest, Outcome, StepFacts, Suite, Verdict, map_strings};
use serde_json::Value;

use super::attribute::{self, Hit};
use super::rules::{CelRule, InstalledRules};
use super::{Findings, Mutation, mutant, together};
use crate::session::{ClusterArgs, Runnable, Session, run_all};

/// A case, as it ran against the real rules.
pub struct Observed<'a> {
    pub case: Runnable<'a>,
    outcome: Outcome,
    pub hits: BTreeSet<Hit>,
    pub steps: Vec<StepFacts>,
    admitted: Vec<Value>,
}

pub struct Measured<'a> {
    pub suite: &'a Suite,
    pub installed: InstalledRules,
    /// For each of its rules, the index in the findings.
    pub entries: Vec<usize>,
    /// The objects that its install and its passing cases got admitted.
    pub samples: Vec<Value>,
}

struct Measurement<'a> {
    session: Session,
    installed: &'a InstalledRules,
}

pub fn suite<'a>(
    suite: &'a Suite,
    mut plan: SuitePlan,
    mut cases: Vec<Runnable>,
    args: &ClusterArgs,
    findings: &mut Findings,
) -> Result<Measured<'a>, Failure> {
    let installed = InstalledRules::of(&plan);
    let entries: Vec<_> = installed.rules.iter().map(|rule| findings.entry(rule, &suite.name)).collect();
    cases.retain(|case| args.ignore_reason(suite, case.scenario).is_none());
    let objects =
        plan.install.iter().flat_map(|entry| if let Install::Objects(all) = &entry.value { &all[..] } else { &[] });
    let mut samples: Vec<_> = objects.filter(|it| is_sample(&installed, it)).map(|it| it.object.clone()).collect();
    if entries.is_empty() || cases.is_empty() {
        return Ok(Measured { suite, installed, entries, samples });
    }
    mutant::exempt_copies(&mut plan);
    let bench = Measurement { session: Session::open_for(&cases, plan.clone(), args)?, installed: &installed };

    let mut passed = Vec::new();
    for mut observed in run_all(cases, |case| bench.observe(case)) {
        for hit in &observed.hits {
            let entry = &mut findings.rules[entries[hit.rule]];
            // A failing case vouches for nothing, but a crash may be why it fails.
            if hit.crashed {
                entry.crashed_in.insert(observed.case.name.into());
            } else if observed.outcome == Outcome::Passed {
                entry.tripped_by.insert(observed.case.name.into());
            }
        }
        match observed.outcome {
            Outcome::Failed(failure) => findings.faults.push((observed.case.name.into(), failure)),
            _ => {
                samples.append(&mut observed.admitted);
                passed.push(observed);
            }
        }
    }
    let is_open = |rule: &usize| findings.mutated && !findings.is_tested(&findings.rules[entries[*rule]]);
    let open = (0..entries.len()).filter(is_open).collect();
    for (rule, case) in together::kills(open, &passed, &installed, &plan, args) {
        findings.rules[entries[rule]].mutation = Mutation::Killed { by: case.into() };
    }
    for (index, rule) in installed.rules.iter().enumerate().filter(|_| findings.mutated) {
        let mutation = &mut findings.rules[entries[index]].mutation;
        for observed in &passed {
            let steps: Vec<_> = observed.hits.iter().filter(|hit| hit.rule == index).map(|hit| hit.step).collect();
            if !steps.is_empty() && !matches!(mutation, Mutation::Killed { .. }) {
                *mutation = bench.switch_off(rule, observed.case, &steps).unwrap_or_else(|| mutation.clone());
            }
        }
    }
    Ok(Measured { suite, installed, entries, samples })
}

fn is_sample(installed: &InstalledRules, manifest: &Manifest) -> bool {
    installed.rules.iter().flat_map(|rule| &rule.scope).any(|scope| scope.kind == manifest.object.kind())
}

/// Whether a case that failed without a rule did so for want of it. `steps` are those in which it met the rule.
pub fn is_missed(failure: &Failure, seen: &[StepFacts], steps: &[usize]) -> bool {
    // Up to such a step the two runs are alike, so a failure before it is not the mutant's doing.
    let got_there = steps.iter().any(|&step| step < seen.len());
    let is_sound = seen.last().into_iter().flat_map(|facts| &facts.refusals).all(|refusal| refusal.fault.is_none());
    failure.is_evidence() && got_there && is_sound
}

impl Measurement<'_> {
    fn observe<'a>(&self, case: Runnable<'a>) -> Observed<'a> {
        let plan = match self.session.plan(case.name, case.scenario) {
            Ok(plan) => plan,
            Err(failure) => {
                let (hits, steps, admitted) = Default::default();
                return Observed { case, outcome: Outcome::Failed(failure), hits, steps, admitted };
            }
        };
        let Verdict { mut outcome, steps, .. } = self.session.run(&plan);
        let mut found = attribute::from_messages(&self.installed.rules, &plan, &steps);
        if !found.in_doubt.is_empty() {
            let marked = found.in_doubt.iter().filter_map(|owner| mutant::marked(self.installed, owner)).collect();
            let again = self.run_with(case, marked, |plan| mutant::ignore_messages(plan, &steps));
            found
                .hits
                .extend(attribute::from_marks(&again.steps).iter().filter(|hit| hit.rule < self.installed.rules.len()));
            if let (Outcome::Passed, Outcome::Failed(failure)) = (&outcome, again.outcome)
                && failure.kind != FailureKind::Expectation
            {
                outcome = Outcome::Failed(failure.during("cannot tell which rules it trips"));
            }
        }
        Observed { case, outcome, hits: found.hits, admitted: self.admitted(&plan, &steps), steps }
    }

    fn admitted(&self, plan: &CasePlan, steps: &[StepFacts]) -> Vec<Value> {
        let passed = plan.scenario.steps.iter().zip(steps).filter(|(_, facts)| facts.refusals.is_empty());
        let sources = plan.scenario.given.iter().chain(passed.filter_map(|(step, _)| step.action.source()));
        let samples = sources.flat_map(Rendered::manifests).filter(|manifest| is_sample(self.installed, manifest));
        // The case's namespace has another name in each run.
        samples
            .map(|it| map_strings(it.object.clone(), &[], &|text| text.replace(&plan.namespace, "default")))
            .collect()
    }

    /// `None` when the case does not miss the rule. `steps` are those in which it met the rule.
    fn switch_off(&self, rule: &CelRule, case: Runnable, steps: &[usize]) -> Option<Mutation> {
        let verdict = self.run_with(case, vec![mutant::without(self.installed, rule)?], |_| ());
        let Outcome::Failed(failure) = verdict.outcome else { return None };
        Some(if is_missed(&failure, &verdict.steps, steps) {
            Mutation::Killed { by: case.name.into() }
        } else {
            Mutation::Unknown { case: case.name.into(), failure }
        })
    }

    fn run_with(&self, case: Runnable, copies: Vec<Manifest>, adjust: impl FnOnce(&mut CasePlan)) -> Verdict {
        self.session.run_case(case, |plan| {
            mutant::put_first(plan, copies);
            adjust(plan);
        })
    }
}
