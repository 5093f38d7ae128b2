//! Judges `admitted`, `denied` and `warnings`. They are about the API server's answer alone, so they need no wait.

use kubetrial_model::{Check, Expect, Failure, Note, Problem, StepFacts, Text};

use crate::refusal::{self, is_crash_warning};

pub fn judge_answer(expect: Option<&Expect>, answer: &StepFacts) -> Result<(), Failure> {
    if let Some((first, others)) = answer.refusals.split_first().filter(|_| expect.is_none_or(|it| !it.has("denied"))) {
        let failure = first.unexpected().notes(others.iter().take(10).map(|other| Note::Also(other.unexpected())));
        return Err(if let Some(expect) = expect { failure.at(&expect.at) } else { failure });
    }
    expect.into_iter().flat_map(|expect| &expect.checks).try_for_each(|check| {
        let judged = match &check.value {
            Check::Denied(denied) => refusal::judge(denied, &answer.inputs, &answer.refusals),
            Check::Warnings(expected) => warnings(expected, &answer.warnings),
            Check::Condition(_) | Check::Event(_) | Check::Object(_) | Check::Absent(_) => Ok(()),
            Check::Count { .. } | Check::Placement(_) | Check::Quiet(_) | Check::Handled => Ok(()),
            Check::ExitCode(_) | Check::Printed(..) | Check::Access(_) => Ok(()),
        };
        judged.map_err(|failure| failure.at(&check.at))
    })
}

/// A rule that crashed has not warned: its message quotes the rule, and would pass for the rule's own.
fn warnings(expected: &[Text], actual: &[String]) -> Result<(), Failure> {
    for text in expected.iter().filter(|text| text.is_exclusion()) {
        if let Some(warning) = actual.iter().find(|warning| !text.matches(warning)) {
            let failure = Failure::expectation(Problem::Excluded { expected: text.to_string() });
            return Err(failure.during("warnings").detail(warning));
        }
    }
    let is_meant = |text: &Text| {
        text.is_exclusion() || actual.iter().any(|warning| text.matches(warning) && !is_crash_warning(warning))
    };
    let problem = match expected.iter().find(|text| !is_meant(text)) {
        Some(text) => {
            Problem::NoWarning { expected: text.to_string(), is_in_crash: actual.iter().any(|it| text.matches(it)) }
        }
        None if expected.is_empty() && !actual.is_empty() => Problem::Warned,
        None => return Ok(()),
    };
    Err(Failure::expectation(problem).list("the answer's warnings", actual.to_vec()))
}
