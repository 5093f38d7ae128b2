//! Changed copies of installed CRDs and policies. A case takes them as its first `given`,
//! which replaces the installed ones for as long as it runs.

use std::collections::BTreeSet;

use kubetrial_engine::plan::{CasePlan, Rendered, SuitePlan};
use kubetrial_model::{
    Check, Denied, Install, Located, Manifest, ObjectRef, Pattern, SourcePart, StepFacts, Validator,
};
use serde_json::{Value, json};

use super::attribute::mark;
use super::rules::{CelRule, InstalledRules, POLICY, items};

/// On every changed copy.
const ANNOTATION: &str = "kubetrial-mutant";

/// The rule's owner, with the rule switched off.
pub fn without(installed: &InstalledRules, rule: &CelRule) -> Option<Manifest> {
    let mut owner = copy(installed, &rule.owner)?;
    let entry = owner.object.pointer_mut(&rule.pointer)?;
    *entry = json!({rule.expression_key(): "true"});
    Some(owner)
}

/// An owner in which each rule's message is its mark.
pub fn marked(installed: &InstalledRules, owner: &ObjectRef) -> Option<Manifest> {
    let mut copy = copy(installed, owner)?;
    for (index, rule) in installed.rules.iter().enumerate().filter(|(_, rule)| rule.owner == *owner) {
        let entry = copy.object.pointer_mut(&rule.pointer)?.as_object_mut()?;
        entry.insert("message".into(), mark(index).into());
        entry.retain(|key, value| key != "messageExpression" && (key != "reason" || value != "FieldValueDuplicate"));
    }
    Some(copy)
}

fn copy(installed: &InstalledRules, owner: &ObjectRef) -> Option<Manifest> {
    let mut copy = Manifest { chart: None, ..installed.owner(owner)?.clone() };
    let annotations = copy.object.get_mut("metadata")?.as_object_mut()?.entry("annotations").or_insert(Value::Null);
    json_patch::merge(annotations, &json!({ANNOTATION: "true"}));
    Some(copy)
}

pub fn put_first(case: &mut CasePlan, mut copies: Vec<Manifest>) {
    if let Some(Rendered::Later(given)) = &mut case.scenario.given {
        let inline = |Manifest { object, at, .. }| Located { value: SourcePart::Inline(object.into()), at };
        given.parts.splice(..0, copies.into_iter().map(inline));
    } else {
        copies.extend(case.scenario.given.iter().flat_map(Rendered::manifests).cloned());
        case.scenario.given = Some(Rendered::Objects(copies));
    }
    case.keep = false;
}

/// Lets a case go through its steps whatever the rules' messages are. `before` is what it saw with the real ones.
pub fn ignore_messages(case: &mut CasePlan, before: &[StepFacts]) {
    for (step, facts) in case.scenario.steps.iter_mut().zip(before) {
        let Some(expect) = &mut step.expect else { continue };
        expect.checks.retain(|check| !["warnings", "stdout", "stderr"].contains(&check.key()));
        let refusal = facts.refusals.iter().find(|refusal| refusal.of.is_some());
        if let (Some(Check::Denied(denied)), Some(refusal)) =
            (expect.checks.first_mut().map(|it| &mut it.value), refusal)
        {
            let by = denied.by.filter(|by| matches!(by, Validator::Strict | Validator::Rbac | Validator::Error));
            let code = Pattern::new(refusal.code.into()).ok().filter(|_| !denied.is_of_each);
            *denied = Denied { by, code, of: denied.of.clone(), is_of_each: denied.is_of_each, ..Denied::default() };
        }
    }
}

/// Has the policies and webhooks that guard CRDs skip the changed copies, and the writes that put the originals back.
/// Gateway API, for one, ships a policy that forbids changing its CRDs.
pub fn exempt_copies(plan: &mut SuitePlan) {
    let unedited = plan.install.clone();
    let manifests = plan.install.iter_mut().flat_map(|entry| match &mut entry.value {
        Install::Objects(manifests) => manifests.as_mut_slice(),
        Install::Program(_) => &mut [],
    });
    for Manifest { object, .. } in manifests {
        if object["kind"] == POLICY && matches_crds(&object["spec"]["matchConstraints"]["resourceRules"]) {
            exempt(&mut object["spec"]);
        } else if object["kind"].as_str().is_some_and(|kind| kind.ends_with("WebhookConfiguration")) {
            let webhooks = object.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten();
            webhooks.filter(|webhook| matches_crds(&webhook["rules"])).for_each(exempt);
        }
    }
    // A second render would undo the edit.
    plan.charts.retain(|(index, _)| plan.install[*index] == unedited[*index]);
}

fn matches_crds(rules: &Value) -> bool {
    let groups: BTreeSet<_> =
        items(rules).iter().flat_map(|rule| items(&rule["apiGroups"])).map(Value::as_str).collect();
    groups.contains(&Some("*")) || groups.contains(&Some("apiextensions.k8s.io"))
}

fn exempt(guard: &mut Value) {
    let is_original = |object| {
        format!(
            "({object} == null || !has({object}.metadata.annotations) || !('{ANNOTATION}' in {object}.metadata.annotations))"
        )
    };
    let is_other = "request.kind.kind != 'CustomResourceDefinition'";
    let expression = format!("{is_other} || {} && {}", is_original("object"), is_original("oldObject"));
    let mut conditions = items(&guard["matchConditions"]).to_vec();
    conditions.push(json!({"name": ANNOTATION, "expression": expression}));
    guard["matchConditions"] = conditions.into();
}
