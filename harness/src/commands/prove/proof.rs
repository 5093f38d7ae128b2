//! Decides and shows what a case's outcomes prove. Only a failed `expect` catches a bug; a broken run proves nothing.

use kubetrial_model::{Failure, FailureKind, Outcome};
use kubetrial_report::{aligned, failure_text, one_line};

use crate::cli::Exit;

/// What one case did against the fixed subject, and against each unfixed form.
pub struct Proof<'a> {
    pub name: &'a str,
    pub fixed: Outcome,
    pub unfixed: Vec<(&'a str, Outcome)>,
}

pub fn catches(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Failed(failure) if failure.is_evidence())
}

impl Proof<'_> {
    pub fn exit(&self) -> Exit {
        match &self.fixed {
            Outcome::Passed if self.unfixed.iter().any(|(_, outcome)| catches(outcome)) => Exit::Passed,
            Outcome::Failed(failure) => failure.into(),
            _ => Exit::Failed,
        }
    }

    pub fn text(&self) -> String {
        let (verdict, in_full) = self.verdict();
        let row = |label: &str, outcome: &Outcome| {
            let word = if catches(outcome) { "fails" } else { "broken" };
            let text = match outcome {
                Outcome::Passed => "passes".into(),
                Outcome::Ignored { reason } => format!("ignored, {reason}"),
                Outcome::Failed(failure) if Some(failure) == in_full => word.into(),
                Outcome::Failed(failure) => format!("{word}: {}", kubetrial_report::summary(failure)),
            };
            vec![format!("  {label}"), text]
        };
        let unfixed = self.unfixed.iter().map(|(label, outcome)| row(label, outcome));
        let rows: Vec<_> = [row("fixed", &self.fixed)].into_iter().chain(unfixed).collect();
        let in_full = in_full.map(|failure| format!("\n\n{}", failure_text(failure))).unwrap_or_default();
        format!("{}\n{}{in_full}", one_line(&format!("{}: {verdict}", self.name)), aligned(&rows))
    }

    /// With the failure that stands in the way, if one does.
    fn verdict(&self) -> (&'static str, Option<&Failure>) {
        let broken = self.unfixed.iter().find_map(|(_, outcome)| match outcome {
            Outcome::Failed(failure) => Some(failure),
            _ => None,
        });
        match &self.fixed {
            _ if self.exit() == Exit::Passed => ("proven", None),
            Outcome::Failed(failure) => ("NOT PROVEN, it does not pass today", Some(failure)),
            _ if self.unfixed.is_empty() => ("NOT PROVEN, its suite has no `unfixed`: add one, or give --ref", None),
            _ if broken.is_some_and(|failure| failure.kind == FailureKind::Expectation) => {
                ("NOT PROVEN, the unfixed program was never sent the input, or never finished", broken)
            }
            _ if broken.is_some() => ("NOT PROVEN, only a failure of its own `expect` counts", broken),
            _ => ("NOT PROVEN, it catches nothing", None),
        }
    }
}
