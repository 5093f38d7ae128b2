//! `denied-by-own-policy`. Helm writes a chart's admission policies after its workloads, so the install succeeds, and a
//! later update or a replacement pod is denied. A second survey writes the policies first.

use kubetrial_engine::plan::{CasePlan, Rendered, new_namespace};
use kubetrial_model::{
    Action, Failure, Hook, INSTALL_PHASES, Json, Manifest, ObjectRef, get_pod_spec, kind, map_strings,
};

use super::prepare::Prepared;
use crate::session::Session;

/// A workload that a policy of its own chart denies, or whose pods it does.
pub struct PolicyDenial {
    pub workload: ObjectRef,
    pub policy: String,
    /// The API server's.
    pub message: String,
}

/// Whether `message` is a denial by the policy of this name.
pub fn is_denial_by(policy: &str, message: &str) -> bool {
    message.contains(&format!("{} '{policy}'", kind::POLICY.name))
}

/// `plan` is that of the audit itself.
pub fn find_denials(session: &Session, plan: &CasePlan, prepared: &Prepared) -> Result<Vec<PolicyDenial>, Failure> {
    let is_hook_workload =
        |manifest: &Manifest| get_pod_spec(&manifest.object).is_some() && !Hook::all_of(&manifest.object).is_empty();
    let installed = prepared.objects.iter().filter(|manifest| {
        manifest.chart.is_some() && Hook::remains_after(manifest, INSTALL_PHASES) && !is_hook_workload(manifest)
    });
    let is_late_policy = |manifest: &&Manifest| {
        kind::POLICY.describes(&manifest.object)
            && Hook::turns_of(manifest).iter().all(|hook| hook.phase != INSTALL_PHASES[0])
    };
    let policies: Vec<&str> = installed.clone().filter(is_late_policy).map(|policy| policy.object.name()).collect();
    if policies.is_empty() {
        return Ok(Vec::new());
    }
    let namespace = new_namespace();
    let relocate = |text: &str| text.replace(&plan.namespace, &namespace);
    let objects = installed
        .map(|manifest| Manifest::new(map_strings(manifest.object.clone(), &[], &relocate), manifest.at.clone()));
    let mut policies_first = CasePlan { namespace: namespace.clone(), ..plan.clone() };
    policies_first.scenario.steps[0].action = Action::Input(Rendered::Objects(objects.collect()));
    let facts = session.facts(&policies_first)?;

    let of_objects = facts.refusals.iter().filter_map(|refusal| Some((refusal.of.as_ref()?, &refusal.message)));
    let of_pods = facts.workloads.iter().filter_map(|seen| Some((&seen.workload, seen.pods_refused.as_ref()?)));
    let restore = |text: &str| text.replace(&namespace, &plan.namespace);
    let denials = of_objects.chain(of_pods).filter_map(|(workload, message)| {
        let message = restore(message);
        let policy = policies.iter().find(|policy| is_denial_by(policy, &message))?.to_string();
        let workload = ObjectRef { kind: workload.kind.clone(), name: restore(&workload.name) };
        Some(PolicyDenial { workload, policy, message })
    });
    Ok(denials.collect())
}
