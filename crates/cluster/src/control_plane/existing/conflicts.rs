//! Finds the objects of other people that a write would affect by the rules of `adoption`.

use futures::future::try_join_all;
use kubetrial_kube::{Result, SYSTEM_NAMESPACE};
use kubetrial_model::{Json, Key, Kind, kind, listed};
use serde_json::Value;

use super::adoption::{Effect, is_available, is_default_class, list_rules};
use super::dependents::is_claim_created_by;
use super::ledger::{Ledger, describe_key};

/// Objects of one kind that are not in the ledger, and one effect between them and the written object.
struct Group {
    kind: &'static Kind,
    effect: Effect,
    is_written_the_subject: bool,
    /// Completes "it would …".
    verb: &'static str,
    objects: Vec<Value>,
}

/// All that a write to one object could conflict with.
pub struct Candidates(Vec<Group>);

impl Candidates {
    /// `None` if there is none, as for most writes.
    pub async fn list(ledger: &Ledger, written: &Key) -> Result<Option<Self>> {
        if written.namespace == SYSTEM_NAMESPACE {
            return Ok(None);
        }
        let mut groups = Vec::new();
        for rule in list_rules() {
            let build_group = |kind, is_written_the_subject, verb| Group {
                kind,
                effect: rule.effect,
                is_written_the_subject,
                verb,
                objects: Vec::new(),
            };
            if rule.subject.is_version_of(&written.kind) {
                groups.push(build_group(rule.target, true, rule.effect.describe_as_subject()));
            }
            if rule.target.is_version_of(&written.kind) {
                groups.extend(rule.effect.describe_as_target().map(|verb| build_group(rule.subject, false, verb)));
            }
        }
        if !groups.is_empty() && ledger.owns_namespace(&written.namespace).await? {
            groups.retain(|group| !group.kind.namespaced);
        }
        let lists = try_join_all(groups.iter().map(|group| ledger.api.list(group.kind, &written.namespace))).await?;
        for (group, (mut objects, _)) in groups.iter_mut().zip(lists) {
            objects.retain(|object| !ledger.has_made(object) && (*group.kind != kind::VOLUME || is_available(object)));
            group.objects = objects;
        }
        groups.retain(|group| !group.objects.is_empty());
        Ok((!groups.is_empty()).then_some(Self(groups)))
    }

    /// Why `admitted`, the result of a dry run of the write, must not be stored. `None` if it may be.
    pub async fn find_conflict(&self, ledger: &Ledger, written: &Key, admitted: &Value) -> Result<Option<String>> {
        let stored = if written.name.is_empty() { None } else { ledger.api.get(written).await? };
        let classes = ledger.api.list(&kind::STORAGE_CLASS, "").await?.0;
        let newest_default =
            classes.iter().filter(|class| is_default_class(class)).max_by_key(|class| class.revision());
        let default_class = newest_default.map_or("", Json::name);
        let mut clauses = Vec::new();
        for group in &self.0 {
            let mut names = Vec::new();
            for other in &group.objects {
                let applies = |object: &Value| match group.is_written_the_subject {
                    true => group.effect.applies(object, other, default_class),
                    false => group.effect.applies(other, object, default_class),
                };
                // What applied before an update is not the update's doing.
                if applies(admitted) && !stored.as_ref().is_some_and(applies) && is_foreign(ledger, other).await? {
                    names.push(describe_key(&group.kind.key_of(other)));
                }
            }
            if !names.is_empty() {
                clauses.push(format!("{} {}", group.verb, listed(names.iter().map(String::as_str))));
            }
        }
        Ok((!clauses.is_empty()).then(|| format!("it would {}, which this run did not make", clauses.join(" and "))))
    }
}

async fn is_foreign(ledger: &Ledger, object: &Value) -> Result<bool> {
    if kind::CLAIM.describes(object) {
        for stateful_set in ledger.api.list(&kind::STATEFUL_SET, object.namespace()).await?.0 {
            if is_claim_created_by(ledger, &stateful_set, object) && ledger.owns(&stateful_set).await? {
                return Ok(false);
            }
        }
    }
    Ok(!ledger.owns(object).await?)
}
