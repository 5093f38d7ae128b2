//! The rules about what a pod needs before it can start: `hook-cannot-start`, `needs-absent-hook` and
//! `missing-reference`.

use itertools::Itertools;
use kubetrial_model::{
    Hook, HookObstacle, INSTALL_PHASES, Json, Manifest, ObjectRef, PodNeed, StuckHook, get_pod_spec, has_keep_policy,
    kind,
};
use serde_json::Value;

use super::findings::{Remark, Rule};
use super::prepare::{ChartWorkload, Prepared};

/// For a hook that the cluster has shown to be stuck.
pub fn stuck(hook: &StuckHook) -> Remark {
    let (phase, mut details) = (&hook.phase, vec![format!("it comes from {}", hook.template)]);
    let mut remark = match &hook.obstacle {
        HookObstacle::MadeLater(needed) => made_later(needed, phase, details),
        HookObstacle::DeletedBefore(needed) => describe_deleted_need(needed, phase, details),
        HookObstacle::PodRefused(message) => {
            details.push(message.clone());
            Remark::new(Rule::HookCannotStart, format!("cannot start in {phase}: its pod is refused then"), details)
        }
        HookObstacle::Suspended => Remark::new(Rule::HookCannotStart, "never ends: it is set to run no pod", details),
        HookObstacle::Restarts => {
            Remark::new(Rule::HookCannotStart, "never ends: its restartPolicy is Always", details)
        }
    };
    remark.is_fatal = true;
    remark
}

fn describe_deleted_need(needed: &ObjectRef, phase: &str, details: Vec<String>) -> Remark {
    let message = format!("cannot start in {phase}: it needs {needed}, which Helm has deleted by then");
    let fix = format!("make {needed} a {phase} hook too, or keep Helm from deleting it");
    Remark { fix: Some(fix), ..Remark::new(Rule::HookCannotStart, message, details) }
}

/// Whether Helm has deleted `maker` by `phase`, in which it does not write it again.
fn is_deleted_before(maker: &Manifest, phase: &str) -> bool {
    let turns = Hook::turns_of(maker);
    if turns.iter().any(|turn| turn.phase == phase) || maker.chart.as_ref().is_some_and(|origin| origin.is_from_crds) {
        false
    } else if Hook::all_of(&maker.object).is_empty() {
        phase == "post-delete" && !has_keep_policy(&maker.object)
    } else {
        turns.iter().all(|turn| turn.is_deleted_on_success)
    }
}

fn made_later(needed: &ObjectRef, phase: &str, details: Vec<String>) -> Remark {
    let message = format!("cannot start in {phase}: it needs {needed}, which is made only after it");
    let fix = format!("make {needed} a {phase} hook with a lower helm.sh/hook-weight");
    Remark { fix: Some(fix), ..Remark::new(Rule::HookCannotStart, message, details) }
}

pub struct References<'a> {
    pub prepared: &'a Prepared,
    pub workload: &'a ChartWorkload,
    /// The release's.
    pub namespace: &'a str,
}

impl References<'_> {
    fn makers<'m>(&self, need: &PodNeed, among: &'m [Manifest]) -> Vec<&'m Manifest> {
        let home = self.workload.namespace.as_deref().unwrap_or(self.namespace);
        let is_near =
            |object: &Value| home == if object.namespace().is_empty() { self.namespace } else { object.namespace() };
        among.iter().filter(|manifest| need.is_met_by(&manifest.object) && is_near(&manifest.object)).collect()
    }

    fn needs(&self) -> impl Iterator<Item = PodNeed> {
        PodNeed::all_of(&self.workload.pod_spec)
            .into_iter()
            .filter(|it| self.makers(it, &self.prepared.given).is_empty())
    }

    /// For the hooks that the audit has not run, by their annotations.
    pub fn hook_cannot_start(&self) -> Option<Remark> {
        let manifest = &self.prepared.rendered[self.workload.index];
        let is_awaited = kind::JOB.describes(&manifest.object) || kind::POD.describes(&manifest.object);
        let was_run = |turn: &Hook| manifest.chart.is_some() && INSTALL_PHASES.contains(&turn.phase.as_str());
        Hook::turns_of(manifest).iter().filter(|turn| is_awaited && !was_run(turn)).find_map(|turn| {
            let place = (turn.weight, manifest.object.name());
            // `None` for a hook that neither an install nor this phase runs.
            let is_in_time = |maker: &&Manifest| {
                let turns = Hook::turns_of(maker);
                let is_installed = Hook::all_of(&maker.object).is_empty()
                    || turns.iter().any(|it| INSTALL_PHASES.contains(&it.phase.as_str()) && it.phase != turn.phase);
                let own_turn = turns.iter().filter(|it| it.phase == turn.phase).map(|it| it.weight).min();
                let is_before = own_turn.map(|weight| (weight, maker.object.name()) <= place);
                if is_installed { Some(turn.phase != "pre-install" || is_before == Some(true)) } else { is_before }
            };
            let is_late = |need: &PodNeed| {
                self.makers(need, &self.prepared.rendered).iter().filter_map(is_in_time).max() == Some(false)
            };
            let late = self.needs().find(is_late).map(|need| made_later(&need.object, &turn.phase, Vec::new()));
            late.or_else(|| {
                let need = self.find_absent_need(|maker| is_deleted_before(maker, &turn.phase))?;
                Some(describe_deleted_need(&need.object, &turn.phase, Vec::new()))
            })
        })
    }

    /// A need that some rendered objects meet, each of which `is_absent`.
    fn find_absent_need(&self, is_absent: impl Fn(&Manifest) -> bool) -> Option<PodNeed> {
        self.needs().find(|need| {
            let makers = self.makers(need, &self.prepared.rendered);
            !makers.is_empty() && makers.into_iter().all(&is_absent) && !self.is_made_at_run_time(&need.object)
        })
    }

    /// For a workload of the release that needs a hook which an install deletes, or does not run.
    pub fn find_absent_hook(&self) -> Option<Remark> {
        if !self.workload.hooks.is_empty() {
            return None;
        }
        let need = self.find_absent_need(|maker| !Hook::remains_after(maker, INSTALL_PHASES))?;
        let turns = Hook::turns_of(self.makers(&need, &self.prepared.rendered).first()?);
        let cause = match turns.iter().rfind(|turn| INSTALL_PHASES.contains(&turn.phase.as_str())) {
            Some(turn) => format!("a {} hook that Helm deletes for its policy hook-succeeded", turn.phase),
            None => {
                format!("a {} hook, which no install runs", turns.iter().map(|turn| &turn.phase).unique().join(" and "))
            }
        };
        let needed = need.object;
        let remark = Remark::new(Rule::NeedsAbsentHook, format!("cannot start: it needs {needed}, {cause}"), []);
        let fix = format!("make {needed} a part of the release, or a pre-install hook without hook-succeeded");
        Some(Remark { fix: Some(fix), ..remark })
    }

    /// What its pods wait for here. The audit gives a pod any volume that it claims.
    pub fn unmet(&self) -> impl Iterator<Item = PodNeed> {
        let needs = self.needs().filter(|need| need.object.kind != kind::CLAIM.name);
        needs.filter(|need| self.makers(need, &self.prepared.rendered).is_empty())
    }

    pub fn missing_reference(&self) -> Option<Remark> {
        let missing: Vec<PodNeed> = self.unmet().filter(|need| !self.is_made_at_run_time(&need.object)).collect();
        let name = |need: &PodNeed| match &need.key {
            Some(key) => format!("the key {key} of {}", need.object),
            None => need.object.to_string(),
        };
        // An object comes before its keys.
        let names = missing.iter().unique_by(|need| &need.object).map(name).join(" and ");
        let mut remark =
            Remark::new(Rule::MissingReference, format!("needs {names}, which is not among the objects"), []);
        remark.fix = Some("if your cluster has it, or something makes it there, name a file with it in --given".into());
        (!missing.is_empty()).then_some(remark)
    }

    /// A custom resource such as a Certificate stands for the Secret that it names, and a Job that is told a Secret's
    /// name, or is allowed to touch it, is most likely there to write it.
    fn is_made_at_run_time(&self, needed: &ObjectRef) -> bool {
        let objects = || self.prepared.rendered.iter().map(|manifest| &manifest.object);
        let has_job = objects().any(|object| kind::JOB.describes(object));
        let names_it = |object: &Value| match get_pod_spec(object) {
            Some(pod) => {
                let mut containers = pod["initContainers"].items().iter().chain(pod["containers"].items());
                let is_told = |one: &Value| ["command", "args"].iter().any(|field| mentions(&one[field], &needed.name));
                kind::JOB.describes(object) && containers.any(is_told)
            }
            None if object.group() == kind::RBAC => {
                has_job && object["rules"].items().iter().any(|rule| mentions(&rule["resourceNames"], &needed.name))
            }
            None => {
                let is_namesake = object.kind().ends_with(&needed.kind) && object.name() == needed.name;
                self.prepared.is_custom(object) && (is_namesake || mentions(&object["spec"], &needed.name))
            }
        };
        needed.kind != kind::SERVICE_ACCOUNT.name && objects().any(names_it)
    }
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '.').contains(&name),
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, name)),
        _ => false,
    }
}
