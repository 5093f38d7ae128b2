//! Reads trials for signs of a broken rule, and names the cause of each, so that one cause becomes one finding.

use std::sync::LazyLock;

use itertools::Itertools;
use kubetrial_model::{Breach, Failure, Fault, Note, Problem, Rule};
use kubetrial_variants::{Placement, differences};
use regex::Regex;
use serde_json::Value;

use super::lab::{Company, Lab, Run};
use super::marks::{noun, seems_dropped};
use super::script::Journey;
use super::snapshot::{Difference, ObjectId, Snapshot};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    pub rule: Rule,
    pub key: String,
}

/// A sign of a broken rule. It is no finding until it has been confirmed.
#[derive(Clone)]
pub struct Lead {
    pub cause: Cause,
    pub journey: Journey,
    pub sign: Sign,
}

#[derive(Clone)]
pub enum Sign {
    /// The journey's own `handled` fails.
    Failure,
    /// This workload lacks this mark.
    Dropped(Value, Placement),
    /// The journey leaves this, and its control something else.
    Differs(Snapshot),
}

impl Cause {
    pub fn of(breach: &Breach) -> Self {
        // As in `patch Service/web`.
        let kind = |request: &str| request.split([' ', '/']).nth(1).unwrap_or_default().to_owned();
        let (rule, key) = match breach {
            Breach::Panic { message, frames } => {
                (Rule::Crash, frames.first().cloned().unwrap_or_else(|| gist(message)))
            }
            Breach::Forbidden { request, missing, .. } if missing.is_empty() => (Rule::Forbidden, kind(request)),
            Breach::Forbidden { missing, .. } => (Rule::Forbidden, format!("{missing:?}")),
            Breach::SilentFailure { request, message } => {
                let kind = if request.starts_with("have ") { "Pod".into() } else { kind(request) };
                (Rule::SilentFailure, format!("{kind} {}", refused_field(message).unwrap_or_else(|| gist(message))))
            }
            Breach::HotLoop { request, .. } => (Rule::HotLoop, kind(request)),
            Breach::StuckDelete { finalizers, .. } => (Rule::StuckDelete, finalizers.join(" ")),
            Breach::Leftover { objects, .. } => {
                (Rule::Leftover, objects.iter().flat_map(|it| it.split('/').next()).sorted().dedup().join(" "))
            }
        };
        Self { rule, key }
    }

    /// Why a run has failed, if that is a broken rule.
    pub fn in_run(run: &Run) -> Option<Self> {
        fn breach(failure: &Failure) -> Option<&Breach> {
            let own = if let Problem::Breach { breach, .. } = &*failure.problem { Some(breach) } else { None };
            own.or_else(|| {
                failure.notes.iter().find_map(|note| if let Note::Also(other) = note { breach(other) } else { None })
            })
        }
        if let Some((_, death)) = &run.facts.death {
            return (run.facts.was_alone || run.facts.was_served_last).then(|| Self::of(death));
        }
        let failure = run.failure()?;
        let crashed = failure.refusal().filter(|it| matches!(it.fault, Some(Fault::WebhookCrash | Fault::Panic)));
        breach(failure).map(Self::of).or(crashed.map(|refusal| Self { rule: Rule::Crash, key: gist(&refusal.message) }))
    }
}

/// The first field in the API server's `X "x" is invalid: a.b[0].c: …`, without what selects an item.
fn refused_field(message: &str) -> Option<String> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"is invalid: \[?([^:\s]+):"));
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[.*?\]"));
    Some(ITEM.replace_all(&FIELD.captures(message)?[1], "").into_owned())
}

/// A message without the names, values and numbers that change with the input.
fn gist(message: &str) -> String {
    static DETAIL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"".*?"|\[.*?\]|\(.*?\)|\S*[/0-9]\S*"#));
    format!("{:.120}", DETAIL.replace_all(message, ""))
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is a valid pattern")
}

impl Lead {
    /// Its journey ends with the step that failed.
    pub fn of_conduct(journey: &Journey, run: &Run) -> Option<Self> {
        let journey = journey.first_steps(run.verdict.steps.len());
        Cause::in_run(run).map(|cause| Self { cause, journey, sign: Sign::Failure })
    }

    /// One for each object that differs.
    fn of_differences(rule: Rule, journey: &Journey, left: &Snapshot, differences: &[Difference]) -> Vec<Self> {
        let keys = differences.iter().map(|it| it.object.role(&journey.states)).unique();
        keys.map(|key| Self { cause: Cause { rule, key }, journey: journey.clone(), sign: Sign::Differs(left.clone()) })
            .collect()
    }
}

impl Lab<'_> {
    /// The workloads of the first step that lack one of the journey's marks.
    pub fn dropped(&self, journey: &Journey, run: &Run) -> Vec<Lead> {
        let places = self.marks.places(&journey.states[0]);
        let kinds = journey.marks.iter().filter(|kind| places.iter().any(|(_, has)| has == *kind));
        let objects = run.trace(0).into_iter().flat_map(|trace| &trace.objects);
        let dropped = objects.cartesian_product(kinds).filter(|(object, kind)| seems_dropped(object, **kind));
        let lead = |(object, kind): (&Value, &Placement)| {
            let key = format!("{} {}", ObjectId::of(object).role(&journey.states[..1]), noun(*kind));
            let (cause, sign) = (Cause { rule: Rule::DroppedPlacement, key }, Sign::Dropped(object.clone(), *kind));
            Lead { cause, journey: journey.first_steps(1), sign }
        };
        dropped.map(lead).collect()
    }

    /// `journey` is one update, from `before` to `updated`.
    pub fn stale(&self, journey: &Journey, before: &Snapshot, updated: &Snapshot, fresh: &Snapshot) -> Vec<Difference> {
        let mut stale = fresh.stale_in(updated, before, &self.noise());
        // The server derives it from the image's tag, once, and credits it to the program.
        let changes = differences(&journey.states[0], journey.last());
        let is_meant = changes.iter().any(|edit| format!("{} {:?}", edit.path, edit.value).contains("ullPolicy"));
        stale.retain(|difference| is_meant || !difference.is_about("imagePullPolicy"));
        stale
    }

    /// For the update that is step `step` of `run`.
    pub fn stale_leads(&self, journey: &Journey, run: &Run, step: usize, fresh: &Snapshot) -> Vec<Lead> {
        let Some(updated) = run.healthy(step) else { return Vec::new() };
        let journey = Journey::through(&[&journey.states[step - 1], &journey.states[step]], &journey.marks);
        let stale = self.stale(&journey, &run.snapshot(step - 1), &updated, fresh);
        Lead::of_differences(Rule::StaleUpdate, &journey, &updated, &stale)
    }

    /// Runs a journey that has a `kill`. Undisturbed, it passes and leaves `expected`.
    pub fn interrupted(&self, journey: &Journey, expected: &Snapshot) -> Vec<Lead> {
        let (run, last) = (self.quick(journey, Company::Alone), journey.steps() - 1);
        if let Some(Cause { rule, key }) = Cause::in_run(&run).filter(|_| run.verdict.steps.len() == last + 1) {
            let cause = Cause { rule: Rule::NotCrashSafe, key: format!("{rule} {key}") };
            return vec![Lead { cause, journey: journey.clone(), sign: Sign::Failure }];
        }
        let left = run.snapshot(last);
        let differences = if run.has_passed() { expected.differences(&left, &self.noise()) } else { Vec::new() };
        Lead::of_differences(Rule::NotCrashSafe, journey, &left, &differences)
    }

    /// Runs a journey alone, with its control, and reads it for this rule. Those of `handled` count as one.
    pub fn examine(&self, rule: Rule, journey: &Journey) -> Vec<Lead> {
        let alone = |journey: &Journey| self.quick(journey, Company::Alone);
        match rule {
            Rule::DroppedPlacement => self.dropped(journey, &alone(journey)),
            Rule::StaleUpdate => {
                let fresh = alone(&Journey::through(&[journey.last()], &journey.marks)).healthy(0);
                fresh.map(|fresh| self.stale_leads(journey, &alone(journey), 1, &fresh)).unwrap_or_default()
            }
            Rule::NotCrashSafe => {
                let undisturbed = Some(alone(&Journey { kill: None, ..journey.clone() })).filter(Run::has_passed);
                undisturbed.map(|run| self.interrupted(journey, &run.snapshot(journey.steps() - 1))).unwrap_or_default()
            }
            _ => Lead::of_conduct(journey, &alone(journey)).into_iter().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_are_grouped_by_kind_and_field_and_not_by_name_or_value() {
        let cause = |request: &str, message: &str| {
            Cause::of(&Breach::SilentFailure { request: request.into(), message: message.into() }).key
        };
        let port = cause("create Service/a", r#"Service "a" is invalid: spec.ports[0].port: Invalid value: 0"#);
        assert_eq!(port, "Service spec.ports.port");
        assert_eq!(
            port,
            cause("patch Service/b", r#"Service "b" is invalid: [spec.ports[1].port: Invalid value, x: y]"#)
        );
        assert_ne!(port, cause("create Service/a", r#"Service "a" is invalid: metadata.name: Invalid value: "a""#));
        let twice =
            |place: &str| cause("patch Job/a", &format!(r#"({place}; Kind=Job): duplicate key [name="{place}"]"#));
        assert_eq!(twice("kt-bc/a"), twice("kt-df/b"));
    }
}
