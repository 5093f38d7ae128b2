//! A step's `expect`, as a list of checks.
//!
//! A new key is a new [`Check`]. Nothing matches on that enum with a wildcard, so the compiler lists what it must touch.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{AccessCheck, Located, Location, ObjectRef, Pattern, Stream, Taint, Text};

/// Without `denied`, every object must be admitted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Expect {
    pub at: Location,
    /// In the order in which they are judged.
    pub checks: Vec<Located<Check>>,
    pub within: Option<Duration>,
    /// The key `for`.
    pub hold: Option<Duration>,
}

/// A key of `expect`, or one item of its list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Check {
    Denied(Denied),
    /// An empty list means no warning.
    Warnings(Vec<Text>),
    ExitCode(Pattern),
    Printed(Stream, Text),
    Condition(ConditionCheck),
    Event(EventCheck),
    /// A partial object: a map with a `kind`.
    Object(Pattern),
    /// A partial object, and how many live ones match it.
    Count {
        partial: Pattern,
        count: Pattern,
    },
    Absent(Pattern),
    Placement(PlacementCheck),
    Access(AccessCheck),
    Quiet(Duration),
    Handled,
}

/// What a check looks at. That decides what a case locks, starts and watches.
#[derive(Clone, Copy)]
pub enum About<'a> {
    /// The API server's answer to the action, or the program's.
    Answer,
    /// The state of this object, or else of the input.
    State(Option<&'a ObjectRef>),
    /// The events of this object, or else of the input.
    Events(Option<&'a ObjectRef>),
    /// The writes to the input, once all else holds.
    Writes,
    /// Any object of a partial object's kind.
    Partial(&'a Pattern),
    Pods(&'a PlacementCheck),
    /// A user's rights.
    Access(&'a AccessCheck),
    /// What the suite's controllers do about the step.
    Conduct,
}

impl Check {
    pub fn key(&self) -> &'static str {
        match self {
            Self::Denied(_) => "denied",
            Self::Warnings(_) => "warnings",
            Self::Condition(_) => "conditions",
            Self::Event(_) => "events",
            Self::Object(_) | Self::Count { .. } => "objects",
            Self::Absent(_) => "absent",
            Self::Placement(_) => "placement",
            Self::ExitCode(_) => "exitCode",
            Self::Printed(stream, _) => stream.key(),
            Self::Access(AccessCheck { is_allowed: true, .. }) => "can",
            Self::Access(_) => "cannot",
            Self::Quiet(_) => "quiet",
            Self::Handled => "handled",
        }
    }

    pub fn about(&self) -> About<'_> {
        match self {
            Self::Denied(_) | Self::Warnings(_) | Self::ExitCode(_) | Self::Printed(..) => About::Answer,
            Self::Access(check) => About::Access(check),
            Self::Condition(check) => About::State(check.of.as_ref()),
            Self::Event(check) => About::Events(check.of.as_ref()),
            Self::Object(partial) | Self::Count { partial, .. } | Self::Absent(partial) => About::Partial(partial),
            Self::Placement(check) => About::Pods(check),
            Self::Quiet(_) => About::Writes,
            Self::Handled => About::Conduct,
        }
    }

    /// Whether `absent` may stand beside it: it holds only once a controller has acted, or none will.
    pub fn shows_progress(&self) -> bool {
        match self {
            Self::Denied(_) | Self::Condition(_) | Self::Event(_) | Self::Object(_) => true,
            Self::Placement(_) | Self::Quiet(_) | Self::Handled => true,
            Self::Count { count, .. } => !count.matches(&0.into()),
            Self::Access(check) => check.is_allowed,
            Self::Warnings(_) | Self::ExitCode(_) | Self::Printed(..) | Self::Absent(_) => false,
        }
    }

    /// Whether it may hold only because a controller has not got round to something yet.
    pub fn is_negative(&self) -> bool {
        match self {
            // A right may be there only because it has yet to be taken away.
            Self::Absent(_) | Self::Access(_) => true,
            Self::Object(partial) => partial.is_negative(),
            Self::Count { partial, count } => partial.is_negative() || count.limits_count(),
            Self::Condition(ConditionCheck { kind, status, reason, message, .. }) => {
                message.as_ref().is_some_and(Text::is_negative)
                    || status.iter().chain(reason).chain([kind]).any(Pattern::is_negative)
            }
            Self::Event(check) => check.is_exclusion(),
            Self::Denied(_)
            | Self::Warnings(_)
            | Self::ExitCode(_)
            | Self::Printed(..)
            | Self::Placement(_)
            | Self::Quiet(_)
            | Self::Handled => false,
        }
    }
}

impl Expect {
    pub fn topics(&self) -> impl Iterator<Item = About<'_>> {
        self.checks.iter().map(|check| check.about())
    }

    /// Whether it waits for a state of the cluster.
    pub fn observes(&self) -> bool {
        self.topics().any(|about| !matches!(about, About::Answer | About::Writes))
    }

    /// Whether it looks at anything but the API server's answer.
    pub fn watches(&self) -> bool {
        self.topics().any(|about| !matches!(about, About::Answer))
    }

    /// Whether it has a `$changed`.
    pub fn looks_back(&self) -> bool {
        self.topics().any(|about| matches!(about, About::Partial(partial) if partial.looks_back()))
    }

    /// Whether the action is to fail, and so to change nothing.
    pub fn is_refusal(&self) -> bool {
        let fails = |check: &Check| matches!(check, Check::ExitCode(code) if !code.matches(&0.into()));
        self.has("denied") || self.checks.iter().any(|check| fails(check))
    }

    pub fn has(&self, key: &str) -> bool {
        self.checks.iter().any(|check| check.key() == key)
    }

    pub fn placement(&self) -> impl Iterator<Item = &PlacementCheck> {
        self.topics().filter_map(|about| if let About::Pods(check) = about { Some(check) } else { None })
    }

    pub fn quiet(&self) -> Option<Duration> {
        self.checks.iter().find_map(|check| if let Check::Quiet(length) = check.value { Some(length) } else { None })
    }
}

/// One cause of a refusal. With no key, it is any validator's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Denied {
    pub message: Option<Text>,
    pub field: Option<Pattern>,
    pub code: Option<Pattern>,
    pub reason: Option<Pattern>,
    pub by: Option<Validator>,
    pub of: Option<ObjectRef>,
    /// `of: each`.
    pub is_of_each: bool,
}

/// What refused an object: the key `by`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Validator {
    Schema,
    Cel,
    Webhook,
    Policy,
    Plugin,
    Command,
    Strict,
    Rbac,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConditionCheck {
    /// The key `type`.
    pub kind: Pattern,
    /// A YAML boolean is already `"True"` or `"False"`.
    pub status: Option<Pattern>,
    pub reason: Option<Pattern>,
    pub message: Option<Text>,
    pub of: Option<ObjectRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventCheck {
    /// The key `type`.
    pub kind: Option<Pattern>,
    pub reason: Option<Pattern>,
    pub message: Option<Text>,
    pub of: Option<ObjectRef>,
}

impl ConditionCheck {
    /// Whether all of its keys are `$not`. Every condition must then match, as almost any one would.
    pub fn is_exclusion(&self) -> bool {
        self.status.iter().chain(&self.reason).chain([&self.kind]).all(Pattern::is_exclusion)
            && self.message.iter().all(Text::is_exclusion)
    }
}

impl EventCheck {
    /// Whether all of its keys are `$not`. Every event of the step must then match, as almost any one would.
    pub fn is_exclusion(&self) -> bool {
        self.kind.iter().chain(&self.reason).all(Pattern::is_exclusion) && self.message.iter().all(Text::is_exclusion)
    }
}

/// Node names are expanded, and checked against the nodes that the case has at that step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlacementCheck {
    pub pods: PodSelector,
    pub except: Vec<ObjectRef>,
    pub fits: Option<BTreeSet<String>>,
    pub bound_to: Option<BTreeSet<String>>,
    pub count: Option<usize>,
    /// Unset, it is 0, or all where `fits` is empty.
    pub unschedulable: Option<Unschedulable>,
    pub because: Option<Text>,
    pub eviction: Vec<EvictionCheck>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum PodSelector {
    #[default]
    EveryWorkload,
    OwnedBy(ObjectRef),
    Labels(BTreeMap<String, String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unschedulable {
    All,
    Count(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EvictionCheck {
    pub taint: Taint,
    /// `None` is `never`.
    pub after: Option<Duration>,
}

/// As it is written.
impl fmt::Display for Validator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Denied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = [
            self.by.map(|by| format!("by: {by}")),
            self.field.as_ref().map(|field| format!("field: {field}")),
            self.reason.as_ref().map(|reason| format!("reason: {reason}")),
            self.code.as_ref().map(|code| format!("code: {code}")),
            self.message.as_ref().map(|message| format!("message: {message}")),
            self.of.as_ref().map(|of| format!("of: {of}")),
            self.is_of_each.then(|| "of: each".to_owned()),
        ];
        if keys.iter().all(Option::is_none) {
            return f.write_str("any validator's cause");
        }
        write!(f, "{}", keys.iter().flatten().format(", "))
    }
}
