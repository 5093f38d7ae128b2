//! Which rule made a refusal or a warning. The server does not say, so it is read from the field and the message;
//! where those leave a doubt, the case is run again with a mark in place of each message.

use std::collections::BTreeSet;

use kubetrial_engine::plan::{CasePlan, Rendered};
use kubetrial_model::{Action, Cause, Manifest, ObjectRef, Refusal, StepFacts, Validator};

use super::rules::{CelRule, POLICY, reference, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    /// An index into the suite's rules.
    pub rule: usize,
    pub step: usize,
    /// The rule could not be evaluated, which is not the same as being false.
    pub crashed: bool,
}

#[derive(Debug, Default)]
pub struct Attribution {
    pub hits: BTreeSet<Hit>,
    /// The CRDs and policies of the rules that may have been tripped as well.
    pub in_doubt: BTreeSet<ObjectRef>,
}

pub fn from_messages(rules: &[CelRule], case: &CasePlan, steps: &[StepFacts]) -> Attribution {
    let mut found = Attribution::default();
    for (step, facts) in steps.iter().enumerate() {
        let manifests = manifests_until(case, step);
        // A case that brings its own CRD or policy of that name does not test the installed one.
        let replaced = replaced(&manifests, case, step);
        let rules: Vec<_> = rules.iter().enumerate().filter(|(_, rule)| !replaced.contains(&rule.owner)).collect();
        for answer in facts.refusals.iter().map(|refusal| &refusal.message).chain(&facts.warnings) {
            found.policy_answer(&rules, step, answer);
        }
        for refusal in &facts.refusals {
            refusal.causes.iter().for_each(|cause| found.crd_cause(&rules, step, &manifests, refusal, cause));
        }
    }
    found
}

impl Attribution {
    fn policy_answer(&mut self, rules: &[(usize, &CelRule)], step: usize, answer: &str) {
        let is_named = |rule: &CelRule| answer.contains(&format!("{POLICY} '{}'", rule.owner.name));
        let named = rules.iter().copied().filter(|(_, rule)| rule.scope.is_none() && is_named(rule));
        let crash = |rule: &CelRule| answer.contains(&format!("expression '{}' resulted in error", rule.expression));
        let crashed: Vec<_> = named.clone().filter(|(_, rule)| crash(rule)).collect();
        self.hits.extend(crashed.iter().map(|&(rule, _)| Hit { rule, step, crashed: true }));
        if crashed.is_empty() {
            let says_it = |rule: &CelRule| answer.ends_with(&format!(": {}", words(rule, "failed expression: ")));
            let suspects: Vec<_> = named.filter(|(_, rule)| rule.is_anonymous || says_it(rule)).collect();
            self.settle(&suspects, step, false, true);
        }
    }

    fn crd_cause(
        &mut self,
        rules: &[(usize, &CelRule)],
        step: usize,
        sent: &[&Manifest],
        refusal: &Refusal,
        cause: &Cause,
    ) {
        let (Some(of), Some(by @ (Validator::Cel | Validator::Error | Validator::Schema))) = (&refusal.of, cause.by)
        else {
            return;
        };
        let sent = sent.iter().filter(|manifest| reference(&manifest.object) == *of);
        let versions: BTreeSet<_> = sent.map(|manifest| text(&manifest.object["apiVersion"])).collect();
        let of_kind = rules.iter().copied().filter(|(_, rule)| {
            let scope = rule.scope.as_ref().filter(|scope| scope.kind == of.kind);
            scope.is_some_and(|scope| versions.is_empty() || versions.contains(scope.api_version.as_str()))
        });
        let crashed = by == Validator::Error;
        let could_be = |rule: &CelRule| {
            let ending = if crashed { format!("rule: {}", words(rule, "")) } else { words(rule, "failed rule: ") };
            rule.scope.as_ref().is_some_and(|scope| scope.covers(cause.field.as_deref().unwrap_or_default()))
                && (rule.is_anonymous || cause.message.ends_with(&ending))
        };
        let suspects: Vec<_> = of_kind.clone().filter(|(_, rule)| could_be(rule)).collect();
        if suspects.is_empty() && by == Validator::Cel {
            self.in_doubt.extend(of_kind.map(|(_, rule)| rule.owner.clone()));
        }
        self.settle(&suspects, step, crashed, by != Validator::Schema && versions.len() == 1);
    }

    fn settle(&mut self, suspects: &[(usize, &CelRule)], step: usize, crashed: bool, is_a_suspects: bool) {
        match suspects {
            &[(rule, only)] if is_a_suspects && !only.is_anonymous => _ = self.hits.insert(Hit { rule, step, crashed }),
            _ => self.in_doubt.extend(suspects.iter().map(|(_, rule)| rule.owner.clone())),
        }
    }
}

/// What the server says for a rule whose message is not computed.
fn words(rule: &CelRule, before_expression: &str) -> String {
    rule.message.clone().unwrap_or_else(|| format!("{before_expression}{}", rule.expression.trim()))
}

/// The message that tells one rule from all others.
pub fn mark(rule: usize) -> String {
    format!("{MARK}{rule}")
}

/// One word with its number, which so is not hidden when a Secret has it for a value.
const MARK: &str = "kubetrial_rule_";

/// Reads a run in which rules had their marks for messages.
pub fn from_marks(steps: &[StepFacts]) -> BTreeSet<Hit> {
    let mut hits = BTreeSet::new();
    for (step, facts) in steps.iter().enumerate() {
        let causes = facts.refusals.iter().flat_map(|refusal| &refusal.causes);
        let answers = causes.map(|cause| (&cause.message, cause.by == Some(Validator::Error)));
        // A warning of a CRD's rule means that it was let off: the value had not changed.
        let warnings = facts.warnings.iter().filter(|warning| warning.contains(POLICY)).map(|warning| (warning, false));
        for (answer, crashed) in answers.chain(warnings) {
            let rule = answer.rsplit_once(MARK).and_then(|(_, number)| number.parse().ok());
            hits.extend(rule.map(|rule| Hit { rule, step, crashed }));
        }
    }
    hits
}

/// Every object that the case has sent by the end of this step.
fn manifests_until(case: &CasePlan, step: usize) -> Vec<&Manifest> {
    let sources = case.scenario.steps.iter().take(step + 1).filter_map(|step| step.action.source());
    case.scenario.given.iter().chain(sources).flat_map(Rendered::manifests).collect()
}

fn replaced(manifests: &[&Manifest], case: &CasePlan, step: usize) -> BTreeSet<ObjectRef> {
    let updated = case.scenario.steps.iter().take(step).filter_map(|step| match &step.action {
        Action::Update { target, .. } => target.clone(),
        _ => None,
    });
    manifests.iter().map(|manifest| reference(&manifest.object)).chain(updated).collect()
}
