//! Judges `conditions` and `events`. A condition of an earlier generation, or an event from before the step, says
//! nothing about the action and does not count.

use kubetrial_model::{ConditionCheck, EventCheck, Failure, Json, Key, ObjectRef, Pattern, Problem, Text};
use serde_json::Value;

use crate::{Observation, Seen};

fn no_subject(key: &str) -> Failure {
    Failure::scenario(format!("{key}: the input is not one object, so say which with `of: Kind/name`"))
}

fn subject<'a>(of: Option<&ObjectRef>, input: Option<&Key>, seen: &'a Observation) -> Result<&'a Seen, Failure> {
    match (of, input) {
        (Some(of), _) => seen.find(of),
        (None, Some(key)) => seen.get(key).ok_or_else(|| Failure::expectation(Problem::Gone { of: key.to_string() })),
        (None, None) => Err(no_subject("conditions")),
    }
}

/// Some controllers write the number as a string.
fn observed_generation(holder: &Value) -> Option<i64> {
    let observed = &holder["observedGeneration"];
    observed.as_i64().or_else(|| observed.as_str()?.parse().ok())
}

/// The generation that `holder`, a status or a condition, is about, if that is not the object's.
pub(crate) fn behind(holder: &Value, object: &Value) -> Option<i64> {
    observed_generation(holder).filter(|observed| *observed < object.generation())
}

/// Whether the object's status tells that a controller has seen its present generation.
pub fn shows_generation(object: &Value) -> bool {
    let is_current = |holder| observed_generation(holder).is_some_and(|observed| observed >= object.generation());
    behind(&object["status"], object).is_none()
        && (is_current(&object["status"]) || object.conditions().iter().any(is_current))
}

/// The conditions that are about the present generation.
pub fn current_conditions(object: &Value) -> Vec<Value> {
    let is_current = |condition: &&Value| behind(condition, object).or(behind(&object["status"], object)).is_none();
    object.conditions().iter().filter(is_current).cloned().collect()
}

pub(crate) fn stale_failure(condition: Option<String>, observed: i64, object: &Seen) -> Failure {
    Failure::expectation(Problem::Stale {
        of: object.key.to_string(),
        condition,
        observed,
        generation: object.generation(),
    })
}

/// The keys that a condition and an event have in common.
struct Wanted<'a> {
    fields: [(&'static str, Option<&'a Pattern>); 3],
    message: Option<&'a Text>,
}

impl Wanted<'_> {
    fn matches(&self, live: &Value) -> bool {
        // The API leaves an empty string out.
        let field = |name: &str| if live[name].text().is_empty() { &Value::Null } else { &live[name] };
        self.fields.iter().all(|(name, pattern)| pattern.is_none_or(|pattern| pattern.matches(field(name))))
            && self.message.is_none_or(|text| text.matches(live["message"].text()))
    }

    /// Fails on the first of `items` that does not match. `key` is the key of `expect`.
    fn require_all<'v>(&self, key: &str, items: impl IntoIterator<Item = &'v Value>) -> Result<(), Failure> {
        let Some(item) = items.into_iter().find(|item| !self.matches(item)) else { return Ok(()) };
        Err(Failure::expectation(Problem::Excluded { expected: self.describe() })
            .during(key)
            .detail(describe_live(item)))
    }

    fn describe(&self) -> String {
        let fields = self.fields.iter().filter_map(|(name, pattern)| Some(format!("{name}: {}", (*pattern)?)));
        let parts: Vec<String> = fields.chain(self.message.map(|text| format!("message: {text}"))).collect();
        format!("{{{}}}", parts.join(", "))
    }
}

fn describe_live(live: &Value) -> String {
    let status = if live["status"].is_null() { String::new() } else { format!("={}", live["status"].text()) };
    let parts = [&format!("{}{status}", live["type"].text()), live["reason"].text(), live["message"].text()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("  ")
}

/// `terminating_kinds` are those of which the step expects a terminating object.
pub(crate) fn condition(
    check: &ConditionCheck,
    input: Option<&Key>,
    terminating_kinds: &[&str],
    seen: &Observation,
) -> Result<(), Failure> {
    let object = subject(check.of.as_ref(), input, seen)?;
    let is_deletion_expected =
        terminating_kinds.contains(&object.kind()) || seen.delete_targets.iter().any(|target| object.is_named(target));
    seen.require_lasting(object, is_deletion_expected)?;
    let fields = [("type", Some(&check.kind)), ("status", check.status.as_ref()), ("reason", check.reason.as_ref())];
    let wanted = Wanted { fields, message: check.message.as_ref() };
    if check.is_exclusion() {
        wanted.require_all("conditions", object.conditions())?;
    }
    if current_conditions(object.json()).iter().any(|condition| wanted.matches(condition)) {
        return Ok(());
    }
    let stale = object.conditions().iter().find(|condition| wanted.matches(condition));
    let observed =
        stale.and_then(|stale| behind(stale, object.json()).or(behind(&object.json()["status"], object.json())));
    let failure = match observed {
        Some(observed) => stale_failure(Some(wanted.describe()), observed, object),
        None => Failure::expectation(Problem::NoCondition { of: object.key.to_string(), expected: wanted.describe() }),
    };
    Err(failure.list("its conditions", object.conditions().iter().map(describe_live)))
}

pub(crate) fn event(check: &EventCheck, input: Option<&Key>, since: u64, seen: &Observation) -> Result<(), Failure> {
    // An event outlives its object, so one that the scenario has deleted still counts.
    let made = |is_meant: &dyn Fn(&Key) -> bool| seen.made.iter().rev().find(|(key, _)| is_meant(key)).cloned();
    let live = subject(check.of.as_ref(), input, seen).map(|object| (object.key.clone(), object.uid().to_owned()));
    let (key, uid) = match (live, &check.of, input) {
        (Ok(found), ..) => found,
        (Err(missing), Some(of), _) => made(&|key| key.kind.name == of.kind && key.name == of.name).ok_or(missing)?,
        (Err(missing), None, Some(input)) => made(&|key| key == input).ok_or(missing)?,
        (Err(_), None, None) => return Err(no_subject("events")),
    };
    let is_about = |event: &&Value| {
        let about = &event["involvedObject"];
        let is_named =
            about.kind() == key.kind.name && about["name"] == key.name && about["namespace"].text() == key.namespace;
        // Some recorders give no UID, and those for nodes give the name in its place.
        about["uid"] == uid || is_named && [key.name.as_str(), ""].contains(&about["uid"].text())
    };
    let events: Vec<&Value> = seen.events.iter().map(|event| &**event).filter(is_about).collect();
    let fields = [("type", check.kind.as_ref()), ("reason", check.reason.as_ref()), ("status", None)];
    let wanted = Wanted { fields, message: check.message.as_ref() };
    if check.is_exclusion() {
        wanted.require_all("events", events.iter().copied().filter(|event| event.revision() > since))?;
    }
    if events.iter().any(|event| event.revision() > since && wanted.matches(event)) {
        return Ok(());
    }
    let age = |event: &Value| if event.revision() > since { "" } else { "  (before this step)" };
    let failure = Failure::expectation(Problem::NoEvent { of: key.to_string(), expected: wanted.describe() });
    Err(failure.list("its events", events.iter().map(|event| describe_live(event) + age(event))))
}
