//! Judges `exitCode`, `stdout` and `stderr`. A program that did not choose its end has given no answer.

use kubetrial_model::{Check, End, Expect, Failure, Fault, Note, Pattern, Problem, Ran, Stream, Text};

use crate::paths_check::shown;
use crate::refusal::from_command;

pub fn judge_run(expect: Option<&Expect>, ran: &Ran) -> Result<(), Failure> {
    let checks = || expect.into_iter().flat_map(|expect| &expect.checks);
    let code = checks().find_map(|it| if let Check::ExitCode(code) = &it.value { Some((code, &it.at)) } else { None });
    let ended = match code {
        Some((code, at)) => end(Some(code), ran).map_err(|failure| failure.at(at)),
        None => end(None, ran),
    };
    let printed = checks().try_for_each(|check| match &check.value {
        Check::Printed(stream, text) if let Some(found) = text.find_undecidable(ran.printed(*stream), true) => {
            let of = format!("the {} of `{}`", stream.key(), ran.program);
            let problem = Problem::Undecidable { of, path: shown(&found.path), reason: found.reason };
            Err(Failure::expectation(problem).at(&check.at))
        }
        Check::Printed(stream, text) if !is_in(text, ran.printed(*stream)) => {
            let (program, stream, expected) = (ran.program.clone(), stream.key().into(), text.to_string());
            Err(Failure::expectation(Problem::NotPrinted { program, stream, expected }).at(&check.at))
        }
        _ => Ok(()),
    });
    let output = |stream: Stream| Note::Printed { stream: stream.key().into(), text: ran.printed(stream).into() };
    ended.and(printed).map_err(|failure| failure.notes(Stream::BOTH.map(output)))
}

fn end(expected: Option<&Pattern>, ran: &Ran) -> Result<(), Failure> {
    let broke = |how: String| Failure::scenario(format!("`{}` {how}", ran.program)).during("run");
    let code = match ran.end {
        End::Exited(code) => code,
        End::Signalled(signal) => return Err(broke(format!("died of signal {signal}"))),
        End::TimedOut(limit) => {
            return Err(
                broke(format!("timed out: it did not end within {limit:?}")).detail("`timeout` sets the limit.")
            );
        }
    };
    let is_named = expected.is_some_and(|expected| *expected.as_value() == code);
    match from_command(&ran.program, code, &ran.stderr).fault {
        Some(Fault::Panic) => Err(broke("panicked".into()).blaming(Fault::Panic.kind())),
        Some(_) if is_named => Ok(()),
        Some(Fault::Signal) => Err(broke(format!("exited with {code}, which means that a program died of a signal"))),
        Some(_) => Err(broke(format!("exited with {code}, which means that a program could not start"))),
        None if expected.map_or(code == 0, |expected| expected.matches(&code.into())) => Ok(()),
        None => {
            let expected = expected.map_or_else(|| "0".into(), Pattern::to_string);
            Err(Failure::expectation(Problem::ExitCode { program: ran.program.clone(), code, expected }))
        }
    }
}

/// The last line's end need not be written.
fn is_in(text: &Text, output: &str) -> bool {
    match text {
        Text::Not(inner) => !is_in(inner, output),
        _ => text.matches(output) || text.matches(output.trim_end_matches(['\r', '\n'])),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kubetrial_model::{FailureKind, Located};
    use serde_json::{Value, json};

    use super::*;

    fn verdict(check: Check, end: End, output: &str) -> Option<FailureKind> {
        let expect = Expect { checks: vec![Located { value: check, at: Default::default() }], ..Expect::default() };
        let ran = Ran { program: "sh".into(), end, stdout: output.into(), stderr: output.into() };
        judge_run(Some(&expect), &ran).err().map(|failure| failure.kind)
    }

    #[test]
    fn only_an_end_that_the_program_chose_meets_a_matcher() {
        let code = |code: Value| Check::ExitCode(Pattern::new(code).unwrap());
        let fails = || code(json!({"$not": 0}));
        assert_eq!(verdict(fails(), End::Exited(1), ""), None);
        assert_eq!(verdict(fails(), End::Exited(0), ""), Some(FailureKind::Expectation));
        for end in [End::Exited(127), End::Exited(137), End::Signalled(9), End::TimedOut(Duration::from_secs(1))] {
            assert_eq!(verdict(fails(), end, ""), Some(FailureKind::Scenario), "{end:?}");
        }
        assert_eq!(verdict(code(json!(127)), End::Exited(127), ""), None);
        let panic = "panic: no\n\ngoroutine 1 [running]:";
        assert_eq!(verdict(code(json!(2)), End::Exited(2), panic), Some(FailureKind::Expectation));
    }

    #[test]
    fn the_last_line_end_decides_nothing() {
        let holds = |text: Text| verdict(Check::Printed(Stream::Stdout, text), End::Exited(0), "yes\n").is_none();
        for text in [Text::Exactly("yes".into()), Text::Exactly("yes\n".into()), Text::Regex("^yes$".into())] {
            assert!(holds(text.clone()) && !holds(Text::Not(text.into())));
        }
    }
}
