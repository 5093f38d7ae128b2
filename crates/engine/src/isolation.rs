//! Works out what a case needs of its cluster and what it must have to itself, so that all others can run beside it.

use std::collections::BTreeSet;

use kubetrial_cluster::control_plane::Capabilities;
use kubetrial_model::{About, Action, Expect, Json, ObjectRef, PodSelector, Scenario, kind};
use serde_json::Value;

use crate::Needs;
use crate::cluster::Cluster;
use crate::install::Installed;
use crate::plan::{CasePlan, Rendered};
use crate::trial::Trial;

/// Past this size, storage may refuse an object that a dry run admits.
const LARGEST_DRY_RUN: usize = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeUse {
    /// Nothing in the case could notice a node.
    #[default]
    Blind,
    /// There must be none. Such cases can run together.
    Empty,
    Own,
}

#[derive(Debug, Default)]
pub struct Isolation {
    /// One custom resource that nothing looks at later, so it need not be stored.
    pub is_dry_run: bool,
    /// It changes something that any other case could notice.
    pub is_alone: bool,
    /// The namespaces and cluster-wide names that it must have to itself.
    pub names: BTreeSet<String>,
    pub nodes: NodeUse,
    /// At some step it has a node.
    pub has_nodes: bool,
    pub needs: Needs,
    /// It makes pods, or things that make pods.
    pub has_workloads: bool,
    /// What it needs that a cluster which exists does not give.
    pub beyond_context: Option<&'static str>,
    pub trial: Option<Trial>,
}

/// Every object that the scenario is known to send.
pub fn objects(scenario: &Scenario<Rendered>) -> impl Iterator<Item = &Value> {
    scenario.sources().flat_map(Rendered::manifests).map(|manifest| &manifest.object)
}

/// Whether it may bring any object: by a source that is rendered only at its step, or by a program.
pub fn is_open_ended(scenario: &Scenario<Rendered>) -> bool {
    scenario.sources().any(|source| matches!(source, Rendered::Later(_)))
        || scenario.steps.iter().any(|step| matches!(step.action, Action::Run(_)))
}

fn targets(scenario: &Scenario<Rendered>) -> impl Iterator<Item = &ObjectRef> {
    scenario.steps.iter().filter_map(|step| match &step.action {
        Action::Update { target, .. } => target.as_ref(),
        Action::Delete(target) | Action::Pods { target: Some(PodSelector::OwnedBy(target)), .. } => Some(target),
        _ => None,
    })
}

fn is_workload(name: &str) -> bool {
    kind::WORKLOADS.iter().any(|kind| kind.name == name)
}

/// The name to lock for a cluster-wide object.
fn shared_name(object: &Value) -> String {
    match object.kind() {
        "Namespace" => format!("namespace {}", object.name()),
        kind => format!("{kind}/{}", object.name()),
    }
}

impl Isolation {
    /// What it needs that such a cluster cannot give.
    pub fn lacks(&self, capabilities: Capabilities) -> Option<&'static str> {
        self.beyond_context.filter(|_| !capabilities.owns_nodes)
    }

    pub fn of(plan: &CasePlan, cluster: &Cluster, installed: &Installed) -> Self {
        let scenario = &plan.scenario;
        let has_programs = installed.has_programs();
        let expectations = || scenario.steps.iter().filter_map(|step| step.expect.as_ref());
        let is_watched = |expect: &Expect| expect.watches() || expect.hold.is_some();
        let looks_later = plan.survey || scenario.steps.len() > 1 || expectations().any(is_watched);
        let mut isolation = Self { beyond_context: installed.limits.exceeded_by(plan), ..Self::default() };
        if !has_programs && !looks_later && is_lone_custom_resource(plan, cluster) {
            isolation.is_dry_run = true;
            return isolation;
        }

        // What runs in the suite's install may read from, or write to, any place that cases share.
        let shares_everything = has_programs || cluster.barriers.has_parameters();
        let is_open_ended = is_open_ended(scenario);
        (isolation.is_alone, isolation.has_workloads) = (is_open_ended, is_open_ended);
        let mut is_inert = !is_open_ended;
        for object in objects(scenario) {
            let Some(kind) = cluster.catalog.kind_of(object) else {
                isolation.is_alone = true;
                continue;
            };
            let is_custom = cluster.catalog.is_custom(&kind);
            is_inert &= is_custom || is_inert_built_in(object);
            isolation.has_workloads |= kind.is_workload();
            isolation.needs.controllers |= kind == kind::QUOTA;
            let shared = match (kind.namespaced, object.namespace()) {
                (false, _) if is_custom || kind == kind::NAMESPACE => shared_name(object),
                (false, _) => {
                    isolation.is_alone = true;
                    continue;
                }
                (true, own) if own.is_empty() || own == plan.namespace => String::new(),
                (true, namespace) => format!("namespace {namespace}"),
            };
            isolation.is_alone |= shares_everything && !shared.is_empty();
            isolation.names.extend((!shared.is_empty()).then_some(shared));
            // Node ports and cluster addresses come from one pool.
            isolation.names.extend((kind == kind::SERVICE).then(|| "service addresses".to_owned()));
        }
        let is_own = |target: &ObjectRef| {
            objects(scenario).any(|object| object.kind() == target.kind && object.name() == target.name)
        };
        isolation.is_alone |= plan.alone || scenario.steps.iter().any(|step| step.interrupt);
        isolation.is_alone |= installed.restarts_programs() || !targets(scenario).all(is_own);

        let (mut looks_at_workloads, mut looks_at_nodes) = (false, false);
        let (mut partials, mut subjects) = (Vec::new(), Vec::new());
        for about in expectations().flat_map(Expect::topics) {
            match about {
                About::Partial(partial) => partials.push(partial.as_value()),
                About::State(of) | About::Events(of) => subjects.extend(of),
                About::Pods(_) | About::Conduct => looks_at_workloads = true,
                About::Access(check) => {
                    // A program may grant rights everywhere, for any case.
                    isolation.is_alone |= has_programs;
                    isolation.needs.controllers = true;
                    let foreign = check.namespace.as_ref().filter(|namespace| **namespace != plan.namespace);
                    isolation.names.extend(foreign.map(|namespace| format!("namespace {namespace}")));
                }
                About::Answer | About::Writes => {}
            }
        }
        for partial in partials {
            let is_cluster_scoped = cluster.catalog.named(partial.kind()).iter().any(|kind| !kind.namespaced);
            let is_foreign = !["", &plan.namespace].contains(&partial.namespace());
            isolation.is_alone |= has_programs && (is_cluster_scoped || is_foreign);
            isolation.names.extend(is_foreign.then(|| format!("namespace {}", partial.namespace())));
            // Another case's object of that name must not be there to be looked up.
            isolation.names.extend((is_cluster_scoped && !partial.name().is_empty()).then(|| shared_name(partial)));
            looks_at_workloads |= is_workload(partial.kind());
            looks_at_nodes |= partial.kind() == kind::NODE.name;
        }
        // An `of` that is none of the scenario's objects may name an installed one, which another case could change.
        isolation.is_alone |= !has_programs && !subjects.iter().copied().all(is_own);
        for named in subjects.into_iter().chain(targets(scenario)) {
            looks_at_workloads |= is_workload(&named.kind);
            looks_at_nodes |= named.kind == kind::NODE.name;
        }

        let has_nodes = !scenario.nodes.is_empty()
            || scenario.steps.iter().any(|step| matches!(step.action, Action::Nodes(_)))
            || objects(scenario).any(|object| kind::NODE.describes(object));
        let may_have_pods = isolation.has_workloads || has_programs || looks_at_workloads || installed.has_workloads;
        isolation.has_nodes = has_nodes;
        isolation.nodes = match (has_nodes || is_open_ended, may_have_pods || looks_at_nodes) {
            (true, _) => NodeUse::Own,
            (false, true) => NodeUse::Empty,
            (false, false) => NodeUse::Blind,
        };
        let has_deletes = scenario.steps.iter().any(|step| matches!(step.action, Action::Delete(_)));
        let is_operated = has_programs && (plan.survey || expectations().any(is_watched));
        let is_lively = !is_inert && (looks_later || scenario.given.is_some());
        isolation.needs.scheduler = has_nodes || may_have_pods && (is_operated || is_lively || looks_at_workloads);
        isolation.needs.controllers |= isolation.needs.scheduler
            || is_lively
            || has_deletes && expectations().any(is_watched)
            || scenario.steps.iter().any(|step| step.user.is_some());
        // Any operator may be running there.
        isolation.needs.controllers |= cluster.is_existing();
        isolation
    }
}

/// No controller of Kubernetes acts on it.
fn is_inert_built_in(object: &Value) -> bool {
    [&kind::CONFIG_MAP, &kind::NAMESPACE, &kind::CRD, &kind::LIMIT_RANGE].iter().any(|kind| kind.describes(object))
        || object.group() == kind::ADMISSION
}

fn is_lone_custom_resource(plan: &CasePlan, cluster: &Cluster) -> bool {
    let scenario = &plan.scenario;
    let [step] = &scenario.steps[..] else { return false };
    let Action::Input(Rendered::Objects(manifests)) = &step.action else { return false };
    let [manifest] = &manifests[..] else { return false };
    let object = &manifest.object;
    let is_plain = scenario.given.is_none()
        && scenario.nodes.is_empty()
        && scenario.namespace == Default::default()
        && step.user.is_none()
        && object.namespace().is_empty()
        && cluster.catalog.kind_of(object).is_some_and(|kind| kind.namespaced && cluster.catalog.is_custom(&kind));
    // `${{ namespace }}` has been filled in, so a case that uses it needs a namespace of that name.
    is_plain
        && serde_json::to_string(step).is_ok_and(|text| text.len() < LARGEST_DRY_RUN && !text.contains(&plan.namespace))
}

#[test]
fn a_case_with_simulated_nodes_never_runs_beside_real_ones() {
    let isolation = Isolation { beyond_context: Some("simulated nodes"), ..Isolation::default() };
    let lacks = |owns_nodes| isolation.lacks(Capabilities { owns_nodes, restarts_controllers: false }).is_some();
    assert_eq!([false, true].map(lacks), [true, false]);
}
