//! Judges `denied`. One cause must meet all of its keys, so that a refusal for another reason cannot stand in.

use std::ops::Range;

use itertools::Itertools;
use kubetrial_model::{
    Cause, Denied, Failure, FailureKind, Fault, Note, ObjectRef, Objection, Pattern, Problem, Refusal, Text, Validator,
};
use serde_json::{Value, json};

use super::echo;

/// Holds when exactly the object that `denied` is about was refused, for such a cause.
/// `inputs` are all the objects that the step sent.
pub fn judge(denied: &Denied, inputs: &[ObjectRef], refusals: &[Refusal]) -> Result<(), Failure> {
    if denied.is_of_each {
        return judge_each(denied, inputs, refusals);
    }
    if let Some(unrendered) = refusals.iter().find(|refusal| refusal.of.is_none()) {
        return judge_refusal(denied, unrendered);
    }
    let names = || inputs.iter().join(", ");
    let target = match (&denied.of, inputs) {
        (Some(of), _) if inputs.contains(of) => Some(of),
        (Some(of), _) => {
            return Err(Failure::scenario(format!("`denied` is about {of}, which this step did not send"))
                .detail(format!("It sent: {}", names())));
        }
        (None, [only]) => Some(only),
        (None, []) => None,
        // Nothing is ambiguous yet, and an unfixed source that renders has failed the expectation.
        (None, _) if refusals.is_empty() => None,
        (None, _) => {
            let failure = Failure::scenario("the input has several objects, so `denied` needs `of: Kind/name`")
                .detail(format!("It has: {}\n`of: each` says that all of them are refused.", names()));
            return Err(failure.notes(refusals.iter().map(|refusal| Note::Also(refusal.unexpected()))));
        }
    };

    let own = refusals.iter().position(|refusal| refusal.of.as_ref() == target);
    if let Some((_, other)) = refusals.iter().enumerate().find(|(index, _)| Some(*index) != own) {
        return Err(other.unexpected().detail("Only the object that `denied` is about may be refused."));
    }
    match (own, target) {
        (Some(index), _) => judge_refusal(denied, &refusals[index]),
        (None, Some(target)) => Err(admitted(denied, Some(target))),
        (None, None) if inputs.len() > 1 && denied.by != Some(Validator::Command) => Err(admitted(denied, None)
            .detail(format!("It has several objects. Say which is to be denied with `of`: {}", names()))),
        (None, None) => Err(admitted(denied, None)),
    }
}

/// Objects may share a name, so each needs a refusal of its own.
fn judge_each(denied: &Denied, inputs: &[ObjectRef], refusals: &[Refusal]) -> Result<(), Failure> {
    if let Some(unrendered) = refusals.iter().find(|refusal| refusal.of.is_none()) {
        return Err(unrendered.unexpected().detail("`of: each` is about objects, and the source gave none."));
    }
    if inputs.is_empty() {
        return Err(Failure::scenario("`denied` is about each object of this step, and it sent none"));
    }
    let mut unused: Vec<&Refusal> = refusals.iter().collect();
    let judged = inputs.iter().map(|input| match unused.iter().position(|it| it.of.as_ref() == Some(input)) {
        Some(index) => judge_refusal(denied, unused.remove(index)),
        None => Err(admitted(denied, Some(input))),
    });
    let mut failures = judged.filter_map(Result::err);
    failures.next().map_or(Ok(()), |first| Err(first.notes(failures.take(10).map(Note::Also))))
}

fn admitted(denied: &Denied, of: Option<&ObjectRef>) -> Failure {
    Failure::expectation(Problem::Admitted { of: of.map(ToString::to_string), expected: denied.to_string() })
}

fn judge_refusal(denied: &Denied, refusal: &Refusal) -> Result<(), Failure> {
    let objections = refusal.causes.iter().map(|cause| objection(denied, refusal, cause));
    let Some(objections) = objections.collect() else { return Ok(()) };
    let stopped_early =
        |cause: &Cause| matches!(cause.by, Some(Validator::Strict | Validator::Rbac) | None) && cause.by != denied.by;
    let kind = if refusal.causes.iter().all(stopped_early) { FailureKind::Scenario } else { FailureKind::Expectation };
    let problem = Problem::DeniedOtherwise { refusal: refusal.clone(), expected: denied.to_string(), objections };
    Err(Failure::new(refusal.fault.map_or(kind, Fault::kind), problem))
}

fn objection(denied: &Denied, refusal: &Refusal, cause: &Cause) -> Option<Objection> {
    let Some(by) = cause.by else { return Some(Objection::NoValidator) };
    let mut differing = Vec::new();
    match denied.by {
        Some(wanted) if wanted != by => differing.push("by"),
        None if matches!(by, Validator::Strict | Validator::Rbac | Validator::Error) => {
            return Some(Objection::NeedsBy(by));
        }
        _ => {}
    }
    if by == Validator::Command && denied.message.is_none() {
        return Some(Objection::NeedsMessage);
    }
    let root = |field: &Pattern| cause.field.is_none() && field.as_value() == "<nil>";
    for (key, holds) in [
        ("of", denied.of.is_none() || denied.of == refusal.of),
        ("field", denied.field.as_ref().is_none_or(|field| root(field) || field.matches(&json!(cause.field)))),
        ("code", denied.code.as_ref().is_none_or(|code| code.matches(&json!(refusal.code)))),
        ("reason", denied.reason.as_ref().is_none_or(|reason| has_reason(reason, refusal, cause))),
    ] {
        if !holds {
            differing.push(key);
        }
    }
    match denied.message.as_ref().map_or(Occurrence::Yes, |text| find(text, refusal, cause)) {
        Occurrence::Yes => {}
        Occurrence::No => differing.push("message"),
        Occurrence::InEcho => return Some(Objection::OnlyInEcho),
        Occurrence::InPreamble => return Some(Objection::OnlyInPreamble),
    }
    (!differing.is_empty()).then(|| Objection::Differs(differing.into_iter().map(str::to_owned).collect()))
}

fn has_reason(wanted: &Pattern, refusal: &Refusal, cause: &Cause) -> bool {
    let reasons = [Some(refusal.reason.as_str()), cause.reason.as_deref()];
    let mut reasons: Vec<Value> =
        reasons.into_iter().flatten().filter(|text| !text.is_empty()).map(Into::into).collect();
    if reasons.is_empty() {
        reasons.push(Value::Null);
    }
    // Either reason may be the one named, so neither may be the one ruled out.
    if wanted.as_value().get("$not").is_some() {
        reasons.iter().all(|reason| wanted.matches(reason))
    } else {
        reasons.iter().any(|reason| wanted.matches(reason))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Occurrence {
    No,
    InPreamble,
    InEcho,
    Yes,
}

/// Looks in `<field>: <message>`, alone and behind each preamble that people paste along with it.
fn find(text: &Text, refusal: &Refusal, cause: &Cause) -> Occurrence {
    let line = cause.line();
    let mut readings = vec![(String::new(), line.as_str())];
    // The server lists all causes behind one preamble, and leaves out a field that we derived.
    let as_sent = |cause: &Cause| refusal.message.find(&cause.line()).or(refusal.message.find(&cause.message));
    let start = match refusal.causes.as_slice() {
        [only] if refusal.message.ends_with(&line) => Some(refusal.message.len() - only.line().len()),
        causes => causes.iter().filter_map(as_sent).min(),
    };
    if let Some(start) = start {
        let body = if refusal.message.contains(&line) { &line } else { &cause.message };
        readings.push((refusal.message[..start].to_owned(), body));
    }
    if let Some(of) = refusal.of.as_ref().filter(|_| refusal.reason == "Invalid") {
        let root = if cause.field.is_none() { "<nil>: " } else { "" };
        readings.push((format!("The {} \"{}\" is invalid: {root}", of.kind, of.name), &line));
    }
    let found = readings.iter().map(|(preamble, body)| find_behind(text, preamble, body, cause));
    if text.is_negative() { found.take(1).min() } else { found.max() }.unwrap_or(Occurrence::No)
}

fn find_behind(text: &Text, preamble: &str, body: &str, cause: &Cause) -> Occurrence {
    let whole = format!("{preamble}{body}");
    let echoes = if cause.by == Some(Validator::Command) { Vec::new() } else { echo::ranges(&whole) };
    let covers = |outer: &Range<usize>, inner: &Range<usize>| outer.start <= inner.start && inner.end <= outer.end;
    let landmarks = landmarks(preamble, cause);
    let place = |found: Range<usize>| {
        if echoes.iter().any(|echo| covers(echo, &found)) && found.len() < whole.len() {
            Occurrence::InEcho
        } else if found.end > preamble.len() || preamble.is_empty() || landmarks.iter().any(|it| covers(&found, it)) {
            Occurrence::Yes
        } else {
            Occurrence::InPreamble
        }
    };
    text.find_all(&whole).into_iter().map(place).max().unwrap_or(Occurrence::No)
}

/// The parts of a preamble that say who refused. A match that holds one whole means just that;
/// any other, such as the object's name or the word "request", is an accident.
fn landmarks(preamble: &str, cause: &Cause) -> Vec<Range<usize>> {
    let phrases: &[&str] = match cause.by {
        Some(Validator::Webhook) => &["admission webhook", "denied the request"],
        Some(Validator::Policy | Validator::Error) => &["ValidatingAdmissionPolicy", "denied request"],
        Some(Validator::Plugin | Validator::Rbac) => &["forbidden"],
        Some(Validator::Strict) => &["strict decoding error"],
        _ => &["cannot be handled as"],
    };
    let mut names: Vec<&str> = cause.source.as_deref().into_iter().collect();
    names.extend(preamble.split_once("with binding '").and_then(|(_, rest)| rest.split('\'').next()));
    let places = |text: &str| preamble.match_indices(text).map(|(at, text)| at..at + text.len()).collect::<Vec<_>>();
    phrases.iter().copied().chain(names).flat_map(places).collect()
}
