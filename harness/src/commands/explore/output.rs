//! Results as a line of progress, as text, as JSON, and as the cases of a report.

use std::time::Duration;

use itertools::Itertools;
use kubetrial_format::write::flow;
use kubetrial_model::{Failure, Location, NAMESPACE, Outcome, Problem, Rule, Suite, Verdict};
use kubetrial_report::{CaseResult, count, failure_text, one_line, place, relative};
use serde_json::{Value, json};

use super::redact::redact_copies;
use super::results::{Finding, Note, Remark, Results, changed_fields};
use crate::writing::patch;

const VERSION: u64 = 1;
const MOST_FIELDS_SHOWN: usize = 12;

impl Finding {
    /// How the input is made from the sample, and what is then done to it.
    fn recipe(&self) -> Vec<String> {
        let shown = |value: &Value| format!("{:.300}", flow(value));
        let input = match patch(&self.sample.object, &self.script.states[0]) {
            patch if patch == json!({}) => format!("input: {} as it is", self.sample.title()),
            patch => format!("input: {} with {}", self.sample.title(), shown(&patch)),
        };
        let later = self.script.later_actions().into_iter().map(|action| format!("then:  {}", shown(&action)));
        [input].into_iter().chain(later).collect()
    }

    fn at(&self) -> Location {
        self.saved.clone().map_or_else(|| self.sample.at.clone(), |file| Location { file, line: 1, column: 1 })
    }

    fn failure(&self, heading: &str) -> Failure {
        let failure = Failure::expectation(Problem::Error(readable(&format!("{heading}: {}", self.message))));
        failure.detail(readable(&self.recipe().join("\n"))).detail(readable(&self.details)).at(&self.at())
    }

    fn json(&self, rule: String) -> Value {
        json!({
            "rule": rule,
            "message": readable(&self.message),
            "sample": redact_copies(self.sample.object.clone(), &self.sample),
            "patch": patch(&self.sample.object, &self.script.states[0]),
            "then": self.script.later_actions(),
            "fields": changed_fields(&self.sample, &self.script).iter().map(ToString::to_string).collect_vec(),
            "details": readable(self.details.trim_end()),
            "at": place(&self.sample.at),
            "scenario": self.saved.as_deref().map(relative),
            "seconds": self.seconds,
        })
    }

    /// For the moment at which it is found.
    pub fn headline(&self) -> String {
        one_line(&readable(&format!("found after {:.0}s: {}: {:.200}", self.seconds, self.rule, self.message)))
    }
}

pub fn readable(text: &str) -> String {
    text.replace(NAMESPACE, "<namespace>")
}

impl Note {
    fn reason(&self) -> Option<&str> {
        if let Remark::Accepted(reason) = &self.remark { Some(reason) } else { None }
    }

    fn failure(&self) -> Failure {
        let mut failure = self.finding.failure(&format!("note: {}", self.rule()));
        if let Some(reason) = self.reason() {
            failure.notes.truncate(1);
            failure = failure.detail(format!("accepted: {reason}"));
        }
        failure
    }
}

impl Results {
    pub fn progress(&self, elapsed: Duration) -> String {
        let ((reached, fields), seconds) = (self.reached(), elapsed.as_secs_f64());
        let (trials, findings) = (count(self.trials, "trial"), count(self.findings.len(), "finding"));
        let rate = self.trials as f64 / seconds.max(1.0);
        format!("{trials} in {seconds:.0}s, {rate:.1} a second; {reached} of {fields} fields reached; {findings}")
    }

    pub fn text(&self, seed: u64, elapsed: Duration) -> String {
        let notes = self.notes.iter().map(Note::failure);
        let findings = self.findings.iter().map(|finding| finding.failure(&finding.rule.to_string()));
        let mut text: String = notes.chain(findings).map(|failure| failure_text(&failure) + "\n\n").collect();
        let unreached = self.unreached();
        if !unreached.is_empty() {
            let more = unreached.len().saturating_sub(MOST_FIELDS_SHOWN);
            let more = if more > 0 { format!(", and {more} more that --json lists") } else { String::new() };
            text += &one_line(&format!("not reached: {}{more}", unreached.iter().take(MOST_FIELDS_SHOWN).format(", ")));
            text += "\n";
        }
        let (notes, refused) = (count(self.notes.len(), "note"), count(self.refused, "variant"));
        text + &format!(
            "{}, {notes}\nadmission refused {refused}; --seed {seed} repeats this order\n",
            self.progress(elapsed)
        )
    }

    pub fn json(&self, seed: u64, elapsed: Duration) -> String {
        let note = |note: &Note| {
            let mut json = note.finding.json(note.rule());
            json["reason"] = note.reason().into();
            json
        };
        let (reached, fields) = self.reached();
        let all = json!({
            "version": VERSION,
            "seed": seed,
            "trials": self.trials,
            "seconds": elapsed.as_secs_f64(),
            "findings": self.findings.iter().map(|finding| finding.json(finding.rule.to_string())).collect_vec(),
            "notes": self.notes.iter().map(note).collect_vec(),
            "refused": self.refused,
            "fields": {"all": fields, "reached": reached, "unreached": self.unreached()},
            "warnings": self.warnings,
        });
        format!("{all:#}\n")
    }

    /// A finding is a failed case, a note an ignored one, and a rule with no finding one that passed.
    pub fn cases(&self, suite: &Suite, version: &str, rules: &[Rule]) -> Vec<CaseResult> {
        let case = |name: String, at: Location, outcome: Outcome| CaseResult {
            suite: suite.name.clone(),
            name: format!("{}::explore::{name}", suite.name),
            version: version.to_owned(),
            at,
            description: None,
            links: Vec::new(),
            tags: Vec::new(),
            verdict: Verdict::from(outcome),
        };
        let failed = self.findings.iter().enumerate().map(|(index, it)| {
            case(format!("{}::{}", it.rule, index + 1), it.at(), Outcome::Failed(it.failure(&it.rule.to_string())))
        });
        let ignored = self.notes.iter().enumerate().map(|(index, it)| {
            let reason = readable(it.reason().unwrap_or(&it.finding.message));
            case(format!("{}::note-{}", it.rule(), index + 1), it.finding.at(), Outcome::Ignored { reason })
        });
        let kept = rules.iter().filter(|rule| self.findings.iter().all(|finding| finding.rule != **rule));
        let at = Location { file: suite.file.clone(), line: 1, column: 1 };
        failed.chain(ignored).chain(kept.map(|rule| case(rule.to_string(), at.clone(), Outcome::Passed))).collect()
    }
}
