//! `--accept`: findings that the user has seen, and means to keep.

use clap::ValueEnum;
use itertools::Itertools;
use kubetrial_model::{ObjectRef, did_you_mean};

use super::findings::{Audit, Remark, Rule};

#[derive(Clone, Debug)]
pub struct Accepted {
    rule: Rule,
    /// Unset for any.
    object: Option<ObjectRef>,
}

pub fn parse(text: &str) -> Result<Accepted, String> {
    let (name, object) = text.split_once('=').map_or((text, None), |(name, object)| (name, Some(object)));
    let rule = Rule::from_str(name, true).map_err(|_| {
        let names = Rule::value_variants().iter().map(|rule| rule.name()).collect_vec();
        let hint = did_you_mean(name, names.iter().map(String::as_str));
        format!("there is no rule `{name}`{hint}\nThe rules are: {}", names.join(", "))
    })?;
    let reference = |text: &str| match text.split_once('/') {
        Some((kind, name)) if !kind.is_empty() && !name.is_empty() => {
            Ok(ObjectRef { kind: kind.into(), name: name.into() })
        }
        _ => Err(format!("write the object as Kind/name, as in {name}=Deployment/web")),
    };
    Ok(Accepted { rule, object: object.map(reference).transpose()? })
}

/// Makes them notes.
pub fn apply(accepted: &[Accepted], audit: &mut Audit) {
    for Accepted { rule, object } in accepted {
        let names = |kind: &str, name: &str| {
            object.as_ref().is_none_or(|object| object.kind.eq_ignore_ascii_case(kind) && object.name == name)
        };
        let mut has_matched = false;
        for audited in audit.workloads.iter_mut().chain(&mut audit.objects) {
            let is_named = names(&audited.kind, &audited.name);
            let is_meant = |remark: &Remark| {
                remark.rule == *rule && (is_named || remark.cause.as_ref().is_some_and(|it| names(&it.kind, &it.name)))
            };
            has_matched |= audited.remarks().any(is_meant);
            let findings = audited.findings.extract_if(.., |finding| is_meant(finding));
            audited.notes.extend(findings.map(|finding| Remark { accepted: true, ..finding }));
        }
        if !has_matched {
            let object = object.iter().map(|object| format!("={object}")).join("");
            audit.notes.push(format!("--accept {}{object} matches no finding", rule.name()));
        }
    }
}
