//! Switches many rules of CRDs off at once, on a cluster of their own, as replacing a large CRD for each takes seconds.
//!
//! The server runs all of a CRD's rules. So a case that trips only one of those that are off goes as if no other were,
//! up to the step that trips it. Only a failure in that step counts here; all else is left to the runs one by one.

use std::collections::{BTreeMap, BTreeSet};

use kubetrial_engine::plan::SuitePlan;
use kubetrial_model::{Install, Outcome, StepFacts};
use serde_json::json;

use super::measure::{Observed, is_missed};
use super::rules::InstalledRules;
use crate::session::{ClusterArgs, Session, run_all};

/// For fewer rules, another cluster costs more than it saves.
const FEWEST_RULES: usize = 8;

/// Those of the `open` rules that a case was seen to miss, each with that case's name.
pub fn kills<'a>(
    mut open: BTreeSet<usize>,
    passed: &[Observed<'a>],
    installed: &InstalledRules,
    plan: &SuitePlan,
    args: &ClusterArgs,
) -> Vec<(usize, &'a str)> {
    let mut kills = Vec::new();
    // A program's own requests may trip any rule, and a policy tells only of the first that fails.
    let has_programs = plan.install.iter().any(|entry| matches!(entry.value, Install::Program(_)));
    open.retain(|&rule| !has_programs && installed.rules[rule].scope.is_some());
    loop {
        let chosen = apart(&open, passed);
        if chosen.len() < FEWEST_RULES {
            return kills;
        }
        let cases: Vec<_> = chosen.values().map(|observed| observed.case).collect();
        let args = ClusterArgs { reuse: false, keep: false, ..args.clone() };
        let Ok(session) = Session::open_for(&cases, without(chosen.keys(), installed, plan), &args) else {
            return kills;
        };
        let results = run_all(&chosen, |(&rule, observed)| fails_at_once(&session, observed, rule).then_some(rule));
        kills.extend(results.into_iter().flatten().map(|rule| (rule, chosen[&rule].case.name)));
        open.retain(|rule| !chosen.contains_key(rule));
    }
}

/// Rules, each with a case that meets no other of them.
fn apart<'o, 'a>(open: &BTreeSet<usize>, passed: &'o [Observed<'a>]) -> BTreeMap<usize, &'o Observed<'a>> {
    let (mut chosen, mut met) = (BTreeMap::new(), BTreeSet::new());
    // A rule that lets an unchanged value off only warns, and that is no hit.
    for observed in passed.iter().filter(|observed| observed.steps.iter().all(|step| step.warnings.is_empty())) {
        let rules = || observed.hits.iter().map(|hit| hit.rule);
        let own = rules().find(|rule| open.contains(rule) && !met.contains(rule));
        if let Some(own) = own.filter(|_| !rules().any(|rule| chosen.contains_key(&rule))) {
            chosen.insert(own, observed);
            met.extend(rules());
        }
    }
    chosen
}

fn without<'r>(rules: impl Iterator<Item = &'r usize>, installed: &InstalledRules, plan: &SuitePlan) -> SuitePlan {
    let (mut plan, rules) = (plan.clone(), rules.map(|&rule| &installed.rules[rule]).collect::<Vec<_>>());
    for entry in &mut plan.install {
        let Install::Objects(manifests) = &mut entry.value else { continue };
        for crd in manifests {
            let owner = super::rules::reference(&crd.object);
            let is_last_of_name = installed.owner(&owner) == Some(&*crd);
            for rule in rules.iter().filter(|rule| is_last_of_name && rule.owner == owner) {
                crd.object.pointer_mut(&rule.pointer).into_iter().for_each(|entry| *entry = json!({"rule": "true"}));
            }
        }
    }
    plan
}

fn fails_at_once(session: &Session, observed: &Observed, rule: usize) -> bool {
    let verdict = session.run_case(observed.case, |_| ());
    let step = observed.hits.iter().filter(|hit| hit.rule == rule).map(|hit| hit.step).min();
    let (Outcome::Failed(failure), Some(step)) = (&verdict.outcome, step) else { return false };
    let causes = |steps: &[StepFacts]| -> usize {
        let refusals = steps.get(step).into_iter().flat_map(|facts| &facts.refusals);
        refusals.map(|refusal| refusal.causes.len()).sum()
    };
    verdict.steps.len() == step + 1
        && causes(&verdict.steps) < causes(&observed.steps)
        && is_missed(failure, &verdict.steps, &[step])
}
