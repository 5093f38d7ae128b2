//! The result of an audit. These types are also the JSON that `--json` prints.

use itertools::Itertools;
use kubetrial_judge::explain;
use kubetrial_model::{HookObstacle, Json, ObjectRef, ReleaseError, StepFacts};
use kubetrial_report::{count, explain_release_error};
use serde::Serialize;
use serde_json::Value;

use super::fleet::AuditNodes;
use super::own_policy::{PolicyDenial, is_denial_by};
use super::prepare::Prepared;
use super::references::{self, References};
use super::rules::Judge;
use super::{budgets, crds};

/// Stands for the generated namespace, whose name differs from run to run.
const OWN_NAMESPACE: &str = "<namespace>";

#[derive(Serialize)]
pub struct Audit {
    /// In the order of `Prepared::workloads`.
    pub workloads: Vec<Audited>,
    /// The other objects that a rule speaks of.
    pub objects: Vec<Audited>,
    /// Whatever else there is to say about objects other than workloads.
    pub notes: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audited {
    pub kind: String,
    pub name: String,
    /// Unset for the release's own.
    pub namespace: Option<String>,
    pub hooks: Vec<String>,
    /// In the order of the fleet. Empty when it is not known where the workload fits.
    pub nodes: Vec<NodeFinding>,
    pub unschedulable: usize,
    /// For the taint of an unreachable node, then each `NoExecute` taint of the pool. Empty without a pod.
    pub eviction: Vec<Eviction>,
    pub findings: Vec<Remark>,
    pub notes: Vec<Remark>,
}

#[derive(Serialize)]
pub struct NodeFinding {
    pub node: String,
    pub fits: bool,
    pub why: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    pub taint: String,
    /// Unset for never.
    pub after_seconds: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Remark {
    pub rule: Rule,
    /// Follows the workload's name.
    pub message: String,
    pub details: Vec<String>,
    /// The toleration to add, or the one that is to blame.
    #[serde(skip)]
    pub tolerations: Vec<Value>,
    /// Where in a chart's values to make the change.
    pub values_keys: Vec<String>,
    pub fix: Option<String>,
    /// It is a note only because `--accept` names it.
    pub accepted: bool,
    /// It is a note because the workload asks for just this.
    #[serde(skip)]
    pub is_meant: bool,
    /// As a finding, it fails the audit even without `--strict`.
    #[serde(skip)]
    pub is_fatal: bool,
    /// Another object that is to blame.
    #[serde(skip)]
    pub cause: Option<ObjectRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Refused,
    FitsBrokenNode,
    NeverLeavesUnreachableNode,
    MissesPool,
    EvictedFromPool,
    SelectsNoNode,
    Unschedulable,
    PlacementUnknown,
    Edited,
    HookCannotStart,
    MissingReference,
    BlocksDrain,
    FitsWindows,
    UpgradeRefused,
    NotAudited,
    NeedsAbsentHook,
    CrdInTemplates,
    ReleaseTooLarge,
    DeniedByOwnPolicy,
}

impl Rule {
    pub fn name(self) -> String {
        serde_json::json!(self).text().to_owned()
    }

    fn is_finding(self) -> bool {
        use Rule::*;
        let notes = [SelectsNoNode, Unschedulable, PlacementUnknown, Edited, MissingReference, FitsWindows, NotAudited];
        !notes.contains(&self)
    }
}

impl Remark {
    pub fn new(rule: Rule, message: impl Into<String>, details: impl IntoIterator<Item = String>) -> Self {
        let details = details.into_iter().filter(|detail| !detail.is_empty()).unique().collect();
        let (tolerations, values_keys, fix, cause) = Default::default();
        let (message, is_fatal) = (message.into(), !matches!(rule, Rule::HookCannotStart | Rule::BlocksDrain));
        Self {
            rule,
            message,
            details,
            tolerations,
            values_keys,
            fix,
            accepted: false,
            is_meant: false,
            is_fatal,
            cause,
        }
    }

    pub fn meant(self) -> Self {
        Self { is_meant: true, ..self }
    }

    pub fn about(mut self, tolerations: impl IntoIterator<Item = Value>) -> Self {
        self.tolerations.extend(tolerations);
        self.advise(None);
        self
    }

    /// Words the fix. `keys` are the values keys that reach the pod's tolerations, if it comes from a chart.
    pub fn advise(&mut self, keys: Option<Vec<String>>) {
        let place = match &keys {
            Some(keys) if !keys.is_empty() => format!("the value {}", keys.join(" or ")),
            Some(_) if self.rule == Rule::MissesPool => "its template: no values key was found that reaches it".into(),
            Some(_) => "its template".into(),
            None => "its tolerations".into(),
        };
        let listed = self.tolerations.iter().map(explain::describe_toleration).join(" and ");
        self.fix = (!listed.is_empty()).then(|| match self.rule {
            Rule::MissesPool => format!("add {listed} to {place}"),
            Rule::EvictedFromPool => {
                format!("put a toleration of the taint with no tolerationSeconds first in {place}")
            }
            Rule::NeverLeavesUnreachableNode => format!("narrow {listed}, or give it tolerationSeconds, in {place}"),
            _ => format!("narrow or remove {listed} in {place}"),
        });
        self.values_keys = keys.unwrap_or_default();
    }
}

impl Audited {
    pub fn remarks(&self) -> impl Iterator<Item = &Remark> {
        self.findings.iter().chain(&self.notes)
    }

    pub fn has_finding(&self, rule: Rule) -> bool {
        self.findings.iter().any(|finding| finding.rule == rule)
    }

    fn add(&mut self, mut remark: Remark, namespace: &str) {
        for text in remark.details.iter_mut().chain([&mut remark.message]).chain(&mut remark.fix) {
            *text = text.replace(namespace, OWN_NAMESPACE);
        }
        let is_test_hook = !self.hooks.is_empty() && self.hooks.iter().all(|phase| phase.starts_with("test"));
        let is_finding = remark.rule.is_finding() && !remark.is_meant && !is_test_hook;
        if is_finding { &mut self.findings } else { &mut self.notes }.push(remark);
    }
}

impl Audit {
    pub fn new(prepared: &Prepared, fleet: &AuditNodes, facts: &StepFacts, namespace: &str) -> Self {
        let steady = |text: &str| text.replace(namespace, OWN_NAMESPACE);
        let mut refusals: Vec<_> = facts.refusals.iter().collect();
        let mut workloads = Vec::new();
        for workload in &prepared.workloads {
            let home = workload.namespace.as_deref().unwrap_or(namespace);
            let seen = facts.workloads.iter().find(|seen| seen.workload == workload.id && seen.namespace == home);
            let refusal =
                refusals.iter().position(|refusal| seen.is_none() && refusal.of.as_ref() == Some(&workload.id));
            let mut audited = Audited {
                kind: workload.id.kind.clone(),
                name: steady(&workload.id.name),
                namespace: (home != namespace).then(|| steady(home)),
                hooks: workload.hooks.clone(),
                ..Audited::default()
            };
            let mut remarks = match (seen, refusal.map(|index| refusals.remove(index))) {
                (Some(seen), _) => Judge { workload, seen, fleet }.judge(&mut audited),
                (None, Some(refusal)) => {
                    vec![Remark::new(Rule::Refused, "is refused by the API server", [refusal.message.clone()])]
                }
                (None, None) => vec![Remark::new(Rule::Refused, "got no pod", [])],
            };
            remarks.extend(workload.edits.notes.iter().map(|note| Remark::new(Rule::Edited, note, [])));
            // A pod that is refused for good has its finding already.
            let is_refused = remarks.iter().any(|remark| remark.rule == Rule::Refused);
            let stuck = facts.stuck_hooks.iter().filter(|hook| hook.of == workload.id);
            let mut stuck = stuck.filter(|hook| !is_refused || !matches!(hook.obstacle, HookObstacle::PodRefused(_)));
            let references = References { prepared, workload, namespace };
            remarks.extend(stuck.next().map(references::stuck).or_else(|| references.hook_cannot_start()));
            remarks.extend(references.find_absent_hook());
            remarks.extend(references.missing_reference());
            let budgets = budgets::blocks_drain(prepared, workload, namespace).into_iter();
            remarks.extend(budgets.filter(|remark| facts.refusals.iter().all(|refusal| refusal.of != remark.cause)));
            remarks.into_iter().for_each(|remark| audited.add(remark, namespace));
            // It holds of most workloads, and would bury a finding.
            if let Some(seen) = seen.filter(|_| audited.findings.is_empty()) {
                audited.notes.extend(Judge { workload, seen, fleet }.fits_windows(&audited));
            }
            workloads.push(audited);
        }

        let refused = refusals.iter().map(|refusal| {
            let object = refusal.of.as_ref().map_or("an object".into(), ToString::to_string);
            steady(&format!("{object} is refused by the API server: {}", refusal.message))
        });
        let mut notes: Vec<String> = refused.collect();
        if !prepared.unknown.is_empty() {
            let kinds = prepared.unknown.keys().map(|(_, kind)| kind).join(", ");
            let resources = count(prepared.unknown.values().sum(), "custom resource");
            notes.push(format!("left out {resources} with no CRD here: {kinds}"));
        }
        let mut audit = Self { workloads, objects: Vec::new(), notes };
        audit.add_release_errors(&facts.release_errors, namespace);
        for object in prepared.rendered.iter().map(|it| &it.object).filter(|object| prepared.is_custom(object)) {
            if let Some(remark) = crds::not_audited(object) {
                audit.about(&ObjectRef { kind: object.kind().into(), name: object.name().into() }, remark, namespace);
            }
        }
        audit
    }

    fn add_release_errors(&mut self, errors: &[ReleaseError], namespace: &str) {
        for error in errors {
            let (of, rule, message) = match error {
                ReleaseError::CrdInTemplates { of, .. } => {
                    (of.clone(), Rule::CrdInTemplates, "is rejected by Helm, as its CRD is in the same release")
                }
                ReleaseError::TooLarge { release, .. } => {
                    let of = ObjectRef { kind: "Release".into(), name: release.clone() };
                    (of, Rule::ReleaseTooLarge, "exceeds the 1 MiB that Helm can store")
                }
            };
            let is_reported =
                |audited: &Audited| audited.kind == of.kind && audited.name == of.name && audited.has_finding(rule);
            if !self.objects.iter().any(is_reported) {
                let [cause, fix] = explain_release_error(error);
                self.about(&of, Remark { fix: Some(fix), ..Remark::new(rule, message, [cause]) }, namespace);
            }
        }
    }

    /// Only those of workloads count: a policy may well protect another object of its chart from later changes.
    pub fn add_policy_denials(&mut self, denials: &[PolicyDenial], namespace: &str) {
        for denial in denials {
            let name = denial.workload.name.replace(namespace, OWN_NAMESPACE);
            let is_denied = |audited: &&mut Audited| audited.kind == denial.workload.kind && audited.name == name;
            let Some(audited) = self.workloads.iter_mut().find(is_denied) else { continue };
            // A StatefulSet's later pods may have met the policy in the install itself.
            audited
                .findings
                .retain(|finding| !finding.details.iter().any(|detail| is_denial_by(&denial.policy, detail)));
            audited.notes.retain(|note| note.rule != Rule::FitsWindows);
            let message = format!("is denied by the chart's own policy {} once that is in effect", denial.policy);
            let fix = "make the workload comply, or exempt it in the policy's binding".to_owned();
            let remark = Remark::new(Rule::DeniedByOwnPolicy, message, [denial.message.clone()]);
            audited.add(Remark { fix: Some(fix), ..remark }, namespace);
        }
    }

    /// `installed` is what the plain install saw: its faults are told already.
    pub fn add_upgrade(&mut self, upgraded: &StepFacts, installed: &StepFacts, namespace: &str) {
        self.add_release_errors(&upgraded.release_errors, namespace);
        for hook in &upgraded.stuck_hooks {
            for audited in self.workloads.iter_mut().filter(|it| it.kind == hook.of.kind && it.name == hook.of.name) {
                audited.findings.retain(|finding| finding.rule != Rule::HookCannotStart);
            }
            self.about(&hook.of, references::stuck(hook), namespace);
        }
        for refusal in &upgraded.refusals {
            let is_told = |of: &&ObjectRef| {
                let is_workload = self.workloads.iter().any(|it| it.kind == of.kind && it.name == of.name);
                is_workload && installed.refusals.iter().any(|other| other.of.as_ref() == Some(of))
            };
            if refusal.of.as_ref().filter(is_told).is_none() {
                let of = refusal.of.clone().unwrap_or(ObjectRef { kind: "Chart".into(), name: "upgrade".into() });
                let remark = Remark::new(Rule::UpgradeRefused, "is refused in an upgrade", [refusal.message.clone()]);
                self.about(&of, remark, namespace);
            }
        }
    }

    fn about(&mut self, of: &ObjectRef, remark: Remark, namespace: &str) {
        let (kind, name) = (of.kind.clone(), of.name.replace(namespace, OWN_NAMESPACE));
        match self.workloads.iter_mut().chain(&mut self.objects).find(|it| it.kind == kind && it.name == name) {
            Some(audited) => audited.add(remark, namespace),
            None => {
                let mut audited = Audited { kind, name, ..Audited::default() };
                audited.add(remark, namespace);
                self.objects.push(audited);
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Audited> + Clone {
        self.workloads.iter().chain(&self.objects)
    }

    /// Under `--strict`.
    pub fn make_all_fatal(&mut self) {
        let all = self.workloads.iter_mut().chain(&mut self.objects);
        all.flat_map(|audited| &mut audited.findings).for_each(|finding| finding.is_fatal = true);
    }

    pub fn fatal_findings(&self) -> usize {
        self.all().flat_map(|audited| &audited.findings).filter(|finding| finding.is_fatal).count()
    }

    pub fn findings(&self) -> usize {
        self.all().map(|audited| audited.findings.len()).sum()
    }
}
