//! What happened to an input, less whatever would be different next time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use kubetrial_engine::plan::CasePlan;
use kubetrial_format::write::literal;
use kubetrial_model::{Action, Cause, Failure, Note, Refusal, StepFacts, Validator, WorkloadFacts};
use regex::Regex;
use serde_json::{Map, Value, json};

/// Anything shorter could be found in another message by chance.
const SHORTEST_TEXT: usize = 8;
const LONGEST_TEXT: usize = 160;

/// Its maps are in the words of `expect`.
#[derive(Clone, Debug, PartialEq)]
pub enum Recorded {
    Denied(Map<String, Value>),
    Admitted {
        /// `None` when there were some, but none that is stable.
        warnings: Option<Vec<String>>,
        conditions: Vec<Map<String, Value>>,
        placement: Vec<Value>,
        /// The nodes by the name that an entry with `count` would have.
        groups: BTreeMap<String, BTreeSet<String>>,
    },
}

impl Recorded {
    pub fn new(facts: &StepFacts, plan: &CasePlan) -> Result<Self, Failure> {
        let step = &plan.scenario.steps[0];
        if step.action == Action::Observe {
            return Err(Failure::scenario("this case has no `input` to observe"));
        }
        let words = Words { namespace: &plan.namespace };
        let several = facts.inputs.len() > 1;
        match facts.refusals.as_slice() {
            [] => {}
            [only] => return denial(only, several, step.user.is_some(), &words).map(Self::Denied),
            [first, others @ ..] if facts.refusals.len() == facts.inputs.len() => {
                let denial = |refusal| denial(refusal, false, step.user.is_some(), &words);
                let mut shared = denial(first)?;
                for other in others {
                    shared = shared_keys(&shared, &denial(other)?);
                }
                if !is_specific(&shared) {
                    return Err(Failure::scenario("each object was refused, but for causes with nothing in common"));
                }
                shared.insert("of".into(), "each".into());
                return Ok(Self::Denied(shared));
            }
            [first, ..] => {
                let failure = Failure::scenario("several objects were refused, and `denied` is about one, or each");
                return Err(failure.note(Note::Also(first.unexpected())));
            }
        }

        let meant = facts.warnings.iter().filter(|text| !kubetrial_judge::refusal::is_crash_warning(text));
        let warnings: BTreeSet<String> = meant.filter_map(|text| words.stable(text)).collect();
        let conditions = facts.conditions.iter().flat_map(|(of, conditions)| {
            let of = several.then(|| words.whole(&of.to_string()));
            conditions.iter().map(move |condition| {
                let text = |key: &str| condition[key].as_str().map(literal);
                map([
                    ("type", text("type")),
                    ("status", text("status")),
                    ("reason", text("reason")),
                    ("of", of.clone()),
                ])
            })
        });
        let nodes = &plan.scenario.nodes;
        let mut groups: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for name in nodes.iter().map(|node| &node.name) {
            let group = name.rsplit_once('-').filter(|(_, index)| index.parse::<usize>().is_ok());
            groups.entry(group.map_or(&**name, |(group, _)| group).to_owned()).or_default().insert(name.clone());
        }
        Ok(Self::Admitted {
            warnings: (facts.warnings.is_empty() || !warnings.is_empty()).then(|| warnings.into_iter().collect()),
            conditions: conditions.collect(),
            // Without nodes, the scenario is not about placement.
            placement: facts
                .workloads
                .iter()
                .filter(|_| !nodes.is_empty())
                .filter_map(|one| placement(one, &words))
                .collect(),
            groups,
        })
    }

    /// What both say. `None` if that is nothing worth expecting.
    pub fn shared_with(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Denied(one), Self::Denied(other)) => {
                let denied = shared_keys(one, other);
                is_specific(&denied).then_some(Self::Denied(denied))
            }
            (
                Self::Admitted { warnings, conditions, placement, groups },
                Self::Admitted {
                    warnings: other_warnings,
                    conditions: other_conditions,
                    placement: other_placement,
                    ..
                },
            ) => Some(Self::Admitted {
                warnings: warnings.as_ref().zip(other_warnings.as_ref()).and_then(|(one, other)| {
                    let longest =
                        |text: &String| other.iter().filter_map(|it| shared_text(text, it)).max_by_key(String::len);
                    let shared: Vec<String> = one.iter().filter_map(longest).collect();
                    (!shared.is_empty() || one == other).then_some(shared)
                }),
                conditions: conditions
                    .iter()
                    .filter_map(|one| {
                        let is_same = |other: &&Map<_, _>| {
                            ["type", "status", "of"].iter().all(|key| one.get(*key) == other.get(*key))
                        };
                        Some(shared_keys(one, other_conditions.iter().find(is_same)?))
                    })
                    .collect(),
                placement: placement.iter().filter(|check| other_placement.contains(check)).cloned().collect(),
                groups: groups.clone(),
            }),
            _ => None,
        }
    }

    /// With `by_group`, `fits` names a group of nodes instead of all its members.
    pub fn to_expect(&self, by_group: bool) -> Value {
        match self {
            Self::Denied(denied) => {
                let mut denied = denied.clone();
                if denied.contains_key("message") {
                    denied.shift_remove("reason");
                }
                json!({"denied": denied})
            }
            Self::Admitted { warnings, conditions, placement, groups } => {
                let mut expect = json!({"admitted": true});
                if let Some(warnings) = warnings {
                    expect["warnings"] = json!(warnings);
                }
                if !conditions.is_empty() {
                    expect["conditions"] = json!(conditions);
                }
                let mut placement = placement.clone();
                for check in placement.iter_mut().filter(|_| by_group) {
                    check["fits"] = grouped(&check["fits"], groups);
                }
                if !placement.is_empty() {
                    expect["placement"] = placement.into();
                }
                expect
            }
        }
    }
}

fn is_specific(denied: &Map<String, Value>) -> bool {
    ["message", "field", "reason"].iter().any(|key| denied.contains_key(*key))
}

fn map<const N: usize>(entries: [(&str, Option<String>); N]) -> Map<String, Value> {
    let present = entries
        .into_iter()
        .filter_map(|(key, text)| Some((key.to_owned(), text.filter(|text| !text.is_empty())?.into())));
    present.collect()
}

fn denial(refusal: &Refusal, several: bool, impersonates: bool, words: &Words) -> Result<Map<String, Value>, Failure> {
    let is_fault = |cause: &Cause| match cause.by {
        Some(Validator::Error | Validator::Strict) => true,
        Some(Validator::Rbac) => !impersonates,
        _ => false,
    };
    // The server lists causes in no fixed order.
    let cause = refusal.causes.iter().filter(|cause| cause.by.is_some()).min_by_key(|cause| cause.line());
    let Some(cause) = cause.filter(|_| !refusal.causes.iter().any(is_fault)) else {
        return Err(refusal.unexpected().during("a crash or a mistake is no outcome to expect"));
    };
    let is_command = cause.by == Some(Validator::Command);
    let message =
        words.stable(if is_command { complaint(&cause.message) } else { kubetrial_judge::refusal::own_words(cause) });
    if is_command && message.is_none() {
        return Err(Failure::scenario("the program failed without a message to expect").detail(&cause.message));
    }
    Ok(map([
        ("by", cause.by.map(|by| by.to_string())),
        ("field", cause.field.as_deref().map(|field| words.whole(field))),
        ("message", message),
        ("reason", cause.reason.clone()),
        ("of", refusal.of.as_ref().filter(|_| several).map(|of| words.whole(&of.to_string()))),
    ]))
}

/// The line of a program's standard error that says what is wrong, without Helm's place in a template.
fn complaint(stderr: &str) -> &str {
    let lines = || stderr.lines().map(str::trim).filter(|line| !line.is_empty());
    let line = lines().find(|line| line.starts_with("- "));
    let line =
        line.or_else(|| lines().find(|line| line.to_lowercase().starts_with("error"))).or_else(|| lines().next());
    let line = line.unwrap_or_default();
    line.split_once("execution error at (")
        .and_then(|(_, rest)| rest.split_once("): "))
        .map_or(line, |(_, words)| words)
}

fn placement(workload: &WorkloadFacts, words: &Words) -> Option<Value> {
    if workload.fits_unknown.is_some() || workload.pods_refused.is_some() {
        return None;
    }
    let fits: Vec<&str> = workload.nodes.iter().filter(|row| row.fits).map(|row| row.node.as_str()).collect();
    if workload.pods == 0 && (workload.workload.kind != "DaemonSet" || !fits.is_empty()) {
        return None;
    }
    let mut check = json!({"pods": words.whole(&workload.workload.to_string()), "fits": fits});
    if workload.workload.kind == "Pod" && !workload.is_input {
        check["count"] = workload.pods.into();
    }
    if workload.unschedulable > 0 && !fits.is_empty() {
        check["unschedulable"] = workload.unschedulable.into();
    }
    Some(check)
}

fn grouped(fits: &Value, groups: &BTreeMap<String, BTreeSet<String>>) -> Value {
    let fits: BTreeSet<String> = serde_json::from_value(fits.clone()).unwrap_or_default();
    let names = groups.iter().flat_map(|(group, members)| match members.is_subset(&fits) {
        true => vec![group],
        false => members.intersection(&fits).collect(),
    });
    json!(names.collect::<Vec<_>>())
}

fn shared_keys(one: &Map<String, Value>, other: &Map<String, Value>) -> Map<String, Value> {
    let shared = one.iter().filter_map(|(key, value)| match (key.as_str(), value, other.get(key)?) {
        ("message", Value::String(one), Value::String(other)) => Some((key.clone(), shared_text(one, other)?.into())),
        (_, _, other) => (value == other).then(|| (key.clone(), value.clone())),
    });
    shared.collect()
}

/// The longest run of words that both have.
fn shared_text(one: &str, other: &str) -> Option<String> {
    if one == other {
        return Some(one.to_owned());
    }
    // A variable must not be cut at its spaces.
    let (one, other) = (one.replace(NAMESPACE, TIGHT_NAMESPACE), other.replace(NAMESPACE, TIGHT_NAMESPACE));
    let (one, other): (Vec<_>, Vec<_>) = (one.split(' ').collect(), other.split(' ').collect());
    let starts = (0..one.len()).flat_map(|from| (0..other.len()).map(move |other_from| (from, other_from)));
    let runs = starts.map(|(from, other_from)| {
        let length = one[from..].iter().zip(&other[other_from..]).take_while(|(one, other)| one == other).count();
        one[from..from + length].join(" ")
    });
    let longest = runs.max_by_key(String::len)?;
    (longest.trim().len() >= SHORTEST_TEXT).then(|| longest.trim().replace(TIGHT_NAMESPACE, NAMESPACE))
}

const NAMESPACE: &str = "${{ namespace }}";
const TIGHT_NAMESPACE: &str = "${{namespace}}";

/// Turns live strings into those of a scenario.
struct Words<'a> {
    namespace: &'a str,
}

impl Words<'_> {
    fn whole(&self, text: &str) -> String {
        literal(text).replace(self.namespace, NAMESPACE)
    }

    /// Its longest part without a time, an id, an address or a path, which two runs in one second may well share.
    fn stable(&self, text: &str) -> Option<String> {
        static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
            let kinds = [
                r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d\S*)?",
                r"\d\d:\d\d:\d\d\S*",
                r"\b\d{10,}\b",
                r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
                r"(?:127\.0\.0\.1|localhost):\d+",
                r"\B/(?:tmp|home|Users|var|private|root|work|run)/\S+",
                r"\n",
            ];
            Regex::new(&kinds.join("|")).expect("the pattern is valid")
        });
        let part = VOLATILE.split(text).map(str::trim).max_by_key(|part| part.len())?;
        let part = match part.char_indices().nth(LONGEST_TEXT) {
            Some((end, _)) => part[..end].rsplit_once(' ').map_or(&part[..end], |(start, _)| start),
            None => part,
        };
        (!part.is_empty() && (part == text.trim() || part.len() >= SHORTEST_TEXT)).then(|| self.whole(part))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("too big", Some("too big"))]
    #[case("no room in kt-abc today", Some("no room in ${{ namespace }} today"))]
    #[case("refused at 2031-02-03T04:05:06Z: the size is too big", Some("the size is too big"))]
    #[case("request 123e4567-e89b-12d3-a456-426614174000", None)]
    #[case("write ${{ x }}", Some("write $${{ x }}"))]
    #[case("", None)]
    fn keeps_the_stable_part_of_a_text(#[case] text: &str, #[case] stable: Option<&str>) {
        assert_eq!(Words { namespace: "kt-abc" }.stable(text).as_deref(), stable);
    }

    #[rstest]
    #[case("try 17: the size is too big", "try 18: the size is too big", Some("the size is too big"))]
    #[case("a in ${{ namespace }}", "b in ${{ namespace }}", Some("in ${{ namespace }}"))]
    #[case("it is red", "it is blue", None)]
    fn keeps_what_two_texts_share(#[case] one: &str, #[case] other: &str, #[case] shared: Option<&str>) {
        assert_eq!(shared_text(one, other).as_deref(), shared);
    }

    #[rstest]
    #[case("Error: execution error at (app/templates/a.yaml:3:9): no image\n\nUse --debug", "no image")]
    #[case("starting\nerror: bad flag\nusage: x", "error: bad flag")]
    fn finds_a_programs_complaint(#[case] stderr: &str, #[case] line: &str) {
        assert_eq!(complaint(stderr), line);
    }
}
