//! Puts a failure's facts into words. No other crate does, so rewording a message cannot change a decision.

mod conduct;
mod hook;
mod placement;
mod refusal;
mod release;

use std::time::Duration;

use itertools::Itertools;
use kubetrial_model::{Failure, FailureKind, Mismatch, Note, Problem, UndecidableReason};

pub use self::release::explain_release_error;

/// One line.
pub fn summary(failure: &Failure) -> String {
    failure.context.iter().cloned().chain([headline(failure)]).join(": ")
}

/// Paragraphs, not indented; may be empty.
pub fn detail(failure: &Failure) -> String {
    let paragraphs = explanation(&failure.problem).into_iter().chain(failure.notes.iter().map(paragraph));
    paragraphs.map(|text| text.trim_end().to_owned()).filter(|text| !text.is_empty()).join("\n\n")
}

fn headline(failure: &Failure) -> String {
    use Problem::*;
    match &*failure.problem {
        Error(message) => message.lines().next().unwrap_or_default().into(),
        Admitted { of, .. } => format!("{} should be denied, but was admitted", of.as_deref().unwrap_or("the input")),
        Refused(refusal) if refusal.of.is_none() => refusal::summary(refusal, "refused to render"),
        Refused(refusal) => refusal::summary(refusal, "should be admitted, but was denied"),
        HookStuck(stuck) => hook::summary(stuck),
        ReleaseRejected(error) => release::summarize(error),
        SetUpRefused(refusal) => format!("{} was refused, so nothing was put on trial", refusal.of.iter().join("")),
        DeniedOtherwise { refusal, .. } if failure.kind == FailureKind::Scenario => {
            refusal::summary(refusal, "was refused before any rule saw it")
        }
        DeniedOtherwise { refusal, .. } => refusal::summary(refusal, "was denied for another reason"),
        NoWarning { expected, is_in_crash: false } => format!("warnings: none has {expected}"),
        NoWarning { expected, .. } => {
            format!("warnings: only a rule that crashed has {expected}, and a crash is no warning")
        }
        Warned => "warnings: there should be none".into(),
        NotFound { of } => format!("there is no {of}"),
        Gone { of } => format!("{of} does not exist"),
        NoCondition { of, expected } => format!("conditions: {of} has none like {expected}"),
        NoEvent { of, expected } => format!("events: none like {expected} was recorded for {of} during this step"),
        Stale { of, condition, observed, generation } => format!(
            "{} of {of} is stale: it is about generation {observed}, and the object is at generation {generation}",
            condition.as_ref().map_or("objects: the status".into(), |condition| format!("the condition {condition}"))
        ),
        NoMatch { kind } => format!("objects: no {kind} matches"),
        Count { kind, found, expected } => format!("objects: the count of {kind} is {found}, and should be {expected}"),
        Undecidable { of, path, reason } if path.is_empty() => format!("{of} {}", describe_undecidable(*reason)),
        Undecidable { of, path, reason } => format!("`{path}` of {of} {}", describe_undecidable(*reason)),
        BeingDeleted { of, cause } => format!("{of} is being deleted: {cause}"),
        Excluded { expected } => format!("there is one that {expected} rules out"),
        Present { kind } => format!("absent: some {kind} matches"),
        Placement { of, wrong } => format!("placement of {of}: {}", placement::summary(wrong)),
        Unsettled { of, why } => format!("{of} has not settled: {why}"),
        Restless => "the pods keep changing, so nothing can be confirmed".into(),
        AlreadyTrue => {
            "already true: all that is expected held before this step's action, and no generation shows that \
                        a controller has seen it"
                .into()
        }
        Written { of, after, quiet, .. } => {
            format!("quiet: {of} was written after {}, within {}", time(*after), time(*quiet))
        }
        NotTold { programs } => format!("no program was sent this step's change: `{}`", programs.join("`, `")),
        Ignored { program } => format!("handled: `{program}` was sent this step's change, and did nothing"),
        NotAtRest { program } => format!("`{program}` has not come to rest"),
        Breach { program, breach } => conduct::summary(program, breach),
        NotRunning { of, pod: Some(pod) } => {
            format!("pods: {pod} of {of} is not running, so it can neither finish nor change its readiness")
        }
        NotRunning { of, pod: None } => format!("pods: {of} has no running pod, so no pod is selected"),
        ExitCode { program, code, expected } => {
            format!("run: the exit code of `{program}` is {code}, and should be {expected}")
        }
        NotPrinted { program, stream, expected } => {
            format!("{stream}: what `{program}` printed does not match {expected}")
        }
        Access { user, request, is_allowed: true } => format!("cannot: {user} may {request}"),
        Access { user, request, .. } => format!("can: {user} may not {request}"),
    }
}

fn describe_undecidable(reason: UndecidableReason) -> &'static str {
    match reason {
        UndecidableReason::NotANumber => "is no number or quantity, so it cannot be compared",
        UndecidableReason::NotACollection => "is no list or map, so it has no `$length`",
        UndecidableReason::InvalidYaml => "is not valid YAML, so `$yaml` cannot be evaluated",
        UndecidableReason::NotAYamlMap => "is not one YAML map, so `$yaml` cannot be evaluated",
        UndecidableReason::NotAYamlList => "is not a YAML list, so `$yaml` cannot be evaluated",
        UndecidableReason::NeverSet => "is set neither before nor after this step, so `$changed` compares nothing",
    }
}

/// What a problem has to say beyond its headline.
fn explanation(problem: &Problem) -> Vec<String> {
    let denial = |expected| format!("expected a denial with {expected}");
    match problem {
        Problem::Error(message) => vec![message.lines().skip(1).join("\n")],
        Problem::Admitted { expected, .. } => vec![denial(expected)],
        Problem::Refused(refusal) => vec![refusal::causes(refusal, &[]), refusal::advice(refusal).into()],
        Problem::HookStuck(stuck) => hook::explanation(stuck),
        Problem::ReleaseRejected(error) => {
            let [cause, fix] = explain_release_error(error);
            vec![cause, format!("To fix it, {fix}.")]
        }
        Problem::SetUpRefused(refusal) => vec![refusal.message.clone()],
        Problem::DeniedOtherwise { refusal, expected, objections } => {
            vec![denial(expected), refusal::causes(refusal, objections), refusal::advice(refusal).into()]
        }
        Problem::AlreadyTrue => {
            vec!["Add `for: 1s` to check that it keeps holding, or expect something that the action changes.".into()]
        }
        Problem::Undecidable { reason: UndecidableReason::NeverSet, .. } => {
            vec!["Check the key's spelling. To expect that it stays unset, write `null`.".into()]
        }
        Problem::BeingDeleted { .. } => {
            vec!["To expect a terminating object, give it `metadata: {deletionTimestamp: {$not: null}}` in `objects`.".into()]
        }
        Problem::Written { paths: Some(paths), .. } => vec![format!("The write changed: {}", paths.join(", "))],
        Problem::Written { .. } => vec!["It was deleted.".into()],
        Problem::NotTold { .. } => vec!["Until a controller has heard of it, silence proves nothing. Check that one watches this kind, in every namespace.".into()],
        Problem::Breach { breach, .. } => conduct::explanation(breach),
        _ => Vec::new(),
    }
}

fn paragraph(note: &Note) -> String {
    match note {
        Note::Text(text) | Note::Output(text) => text.clone(),
        Note::Printed { stream, text } => printed(stream, text),
        Note::List { heading, items } => listing(heading, items),
        Note::Mismatches { object, mismatches } => {
            let line = |Mismatch { path, expected, actual }: &Mismatch| match expected.is_empty() {
                true => format!("{path}: differs (a Secret's values are not shown)"),
                false => format!("{path}: is {actual}, should be {expected}"),
            };
            listing(object, &mismatches.iter().map(line).collect_vec())
        }
        Note::Nodes { rows, is_about_binding } => placement::table(rows, *is_about_binding),
        Note::SchedulerSays(message) => format!("the scheduler says: {message}"),
        Note::PodRefused(message) => format!("its controller could not create a pod: {message}"),
        Note::Waited(length) => format!("(waited {})", time(*length)),
        Note::HeldBriefly { held, wanted } => {
            format!("It held at first, but only for {} of the {} that `for` asks.", time(*held), time(*wanted))
        }
        Note::Inconclusive { has_heard: true } => "The program was still at work when the time was up.".into(),
        Note::Inconclusive { .. } => "No program was sent the input, so this says nothing about one.".into(),
        Note::Timeline { program, moments, has_served_others } => {
            conduct::timeline(program, moments, *has_served_others)
        }
        Note::Interrupted(write) => {
            format!("The program was killed at its write `{write}`, which was stored. Undisturbed, the case passes.")
        }
        Note::Also(failure) => format!("{}\n\n{}", summary(failure), detail(failure)),
    }
}

/// A heading over indented lines, of which there may be none or too many.
fn listing(heading: &str, lines: &[String]) -> String {
    const MOST: usize = 20;
    let more = (lines.len() > MOST).then(|| format!("and {} more", lines.len() - MOST));
    match lines.iter().take(MOST).map(|line| line.replace('\n', "\n    ")).chain(more).join("\n  ") {
        _ if lines.is_empty() => format!("{heading}: none"),
        lines => format!("{heading}:\n  {lines}"),
    }
}

/// The end of a program's output.
fn printed(stream: &str, text: &str) -> String {
    const MOST: usize = 30;
    let lines = text.trim_end().lines();
    let end = lines.clone().tail(MOST).map(|line| format!("  {line:.2000}")).join("\n");
    match lines.count() {
        0 => format!("its {stream} is empty"),
        1..=MOST => format!("its {stream}:\n{end}"),
        count => format!("its {stream}, the last {MOST} of {count} lines:\n{end}"),
    }
}

fn time(length: Duration) -> String {
    humantime::format_duration(Duration::new(length.as_secs(), length.subsec_millis() * 1_000_000)).to_string()
}
