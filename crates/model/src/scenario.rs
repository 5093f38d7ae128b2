//! A case: its set-up and its steps. It is generic over its sources, so one type serves before and after rendering.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Expect, Location, Node, ObjectRef, Patch, PodSelector, Requires, Run, Source, User, map_strings};

/// One case. `S` is a source, or the objects that it gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scenario<S> {
    pub at: Location,
    pub description: Option<String>,
    pub links: Vec<String>,
    pub tags: Vec<String>,
    pub requires: Requires,
    pub nodes: Vec<Node>,
    pub namespace: NamespaceOptions,
    pub given: Option<S>,
    /// Never empty. The first is the scenario's own `input` and `expect`; the rest are `then`.
    pub steps: Vec<Step<S>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamespaceOptions {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step<S> {
    pub at: Location,
    pub action: Action<S>,
    pub user: Option<User>,
    pub strict: bool,
    /// Run the case again for each write of a program in this step, and kill the program at that write.
    pub interrupt: bool,
    /// Without one, the action must succeed.
    pub expect: Option<Expect>,
}

impl<S> Step<S> {
    pub fn map_source<T, E>(self, map: impl FnOnce(S) -> Result<T, E>) -> Result<Step<T>, E> {
        let Self { at, action, user, strict, interrupt, expect } = self;
        let action = match action {
            Action::Input(source) => Action::Input(map(source)?),
            Action::Update { target, change, subresource } => {
                let change = match change {
                    Change::Patch(patch) => Change::Patch(patch),
                    Change::Replace(source) => Change::Replace(map(source)?),
                };
                Action::Update { target, change, subresource }
            }
            Action::Upgrade(source) => Action::Upgrade(map(source)?),
            Action::Delete(target) => Action::Delete(target),
            Action::Nodes(nodes) => Action::Nodes(nodes),
            Action::Pods { target, change } => Action::Pods { target, change },
            Action::Apply(source) => Action::Apply(map(source)?),
            Action::Run(run) => Action::Run(run),
            Action::Drain(drain) => Action::Drain(drain),
            Action::Observe => Action::Observe,
        };
        Ok(Step { at, action, user, strict, interrupt, expect })
    }
}

impl<S> Action<S> {
    pub fn source(&self) -> Option<&S> {
        match self {
            Self::Input(source) | Self::Update { change: Change::Replace(source), .. } => Some(source),
            Self::Apply(source) | Self::Upgrade(source) => Some(source),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action<S> {
    Input(S),
    Apply(S),
    Update {
        target: Option<ObjectRef>,
        change: Change<S>,
        subresource: Option<Subresource>,
    },
    /// One chart, with its `upgrades`.
    Upgrade(S),
    Delete(ObjectRef),
    /// All of the case's nodes as they are after this step.
    Nodes(Vec<Node>),
    Pods {
        target: Option<PodSelector>,
        change: PodChange,
    },
    Drain(Drain),
    Run(Run),
    /// A scenario with no `input`, or a step with only `expect`.
    Observe,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change<S> {
    Patch(Patch),
    Replace(S),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subresource {
    Status,
    Scale,
    EphemeralContainers,
    Resize,
}

impl Subresource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Scale => "scale",
            Self::EphemeralContainers => "ephemeralcontainers",
            Self::Resize => "resize",
        }
    }

    /// Whether a patch names the containers that it means, as kubectl's does, and leaves the others.
    pub fn merges_containers(self) -> bool {
        matches!(self, Self::EphemeralContainers | Self::Resize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PodChange {
    /// Their containers end with this code.
    Exit(u8),
    Ready(bool),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drain {
    pub names: BTreeSet<String>,
    /// All of the case's nodes as they are after this step.
    pub nodes: Vec<Node>,
}

/// Stands for `${{ namespace }}` until a case runs. It is valid wherever a namespace's name is.
pub const NAMESPACE: &str = "x0-namespace-of-the-case-0x";

impl<S> Scenario<S> {
    /// Its `given`, and then those of its steps.
    pub fn sources(&self) -> impl Iterator<Item = &S> {
        self.given.iter().chain(self.steps.iter().filter_map(|step| step.action.source()))
    }
}

impl Scenario<Source> {
    /// Fills in `${{ namespace }}`.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        if !serde_json::to_string(self).is_ok_and(|json| json.contains(NAMESPACE)) {
            return self.clone();
        }
        let json = serde_json::to_value(self).expect("it was serialised a moment ago");
        serde_json::from_value(map_strings(json, &[], &|text| text.replace(NAMESPACE, namespace)))
            .expect("only the content of strings has changed")
    }
}
