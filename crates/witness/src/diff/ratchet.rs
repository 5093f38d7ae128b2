//! Stores the witnesses under the old CRDs, upgrades those, and sees which can still be updated. The server lets a
//! value that has become invalid stay while it does not change, but there are exceptions.

use std::collections::HashSet;
use std::rc::Rc;

use itertools::Itertools;
use kubetrial_model::{Attempt, Failure, Inquiry, Json, Manifest, Refusal, Ruling};
use kubetrial_variants::{Edit, Path};
use serde_json::Value;

use super::{Finding, Harm, Kind};
use crate::cel::{Side, Spot};
use crate::draft::Draft;
use crate::version::Version;
use crate::{Server, pool};

/// The number of updates that are sent for each section of a stored witness.
const UPDATES_PER_SECTION: usize = 4;
/// The number of values of a section among which those updates are chosen.
const MAX_SCANNED_VALUES: usize = 40;

/// A part of an object that clients update on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Metadata,
    /// Every top-level field other than `metadata` and `status`.
    Spec,
    Status,
}

/// An update of one top-level field of a stored witness, which keeps what is now invalid.
#[derive(Clone, Debug)]
pub struct Update {
    field: Path,
    object: Value,
    /// It is sent to the `status` subresource.
    is_status: bool,
}

impl Update {
    fn get_section(&self) -> Section {
        if self.field.name() == "status" { Section::Status } else { Section::Spec }
    }
}

/// Gives each finding the updates after which its witness is still invalid. `new` has the new CRD, and no stored value
/// to ratchet against.
pub fn select_updates(findings: &mut [Finding], version: &Version, new: &dyn Server) -> Result<(), Failure> {
    for finding in findings.iter_mut().filter(|finding| is_invalid_now(finding)) {
        let updates = generate_updates(version, &finding.witness.sent, &finding.change.field);
        let controls = updates.iter().map(|Update { object, .. }| {
            let stored =
                finding.witness.is_status.then(|| Edit::remove(Path::default().key("status")).applied_to(object));
            Attempt { stored, sent: object.clone(), is_strict: false, ..finding.witness.clone() }
        });
        let rulings = new.rule_on(controls.collect())?;
        let invalid = updates.into_iter().zip(rulings).filter(|(_, ruling)| is_rejected_like_witness(finding, ruling));
        finding.updates = invalid.map(|(update, _)| update).collect();
    }
    Ok(())
}

fn is_rejected_like_witness(finding: &Finding, ruling: &Ruling) -> bool {
    let (Ruling::Refused(refusal), Harm::Refused(harm)) = (ruling, &finding.harm) else { return false };
    refusal.causes.iter().any(|cause| cause.field == harm.field)
}

/// Updates of `object` that the old `version` is likely to admit, and that leave `changed_field` as it is.
fn generate_updates(version: &Version, object: &Value, changed_field: &Path) -> Vec<Update> {
    let draft = Draft::new(version, object);
    let current = draft.objects.new.clone();
    let paths = changed_field.within(&current);
    let keeps_field = |other: &Draft| {
        changed_field.0.len() < 2 || paths.iter().all(|path| path.get(&other.objects.new) == path.get(&current))
    };
    let nodes = version.schema.root().properties().filter(|node| node.name != "metadata");
    let updates = nodes.flat_map(|node| {
        let spot = Spot { side: Side::New, path: Path::default().key(node.name) };
        let values = pool::values(node, spot.path.get(&current), Rc::default()).take(MAX_SCANNED_VALUES);
        let changed = values.filter_map(|value| draft.setting(&spot, Some(value))).filter(keeps_field);
        let valid = changed.filter(Draft::is_likely_valid).take(UPDATES_PER_SECTION).map(|changed| Update {
            field: spot.path.clone(),
            object: changed.attempt().sent,
            is_status: version.has_status && node.name == "status",
        });
        valid.collect_vec()
    });
    updates.collect()
}

/// Sets each finding's `rejected_updates`, and returns the refusals of the CRDs themselves. `old` has the new CRDs
/// afterwards.
pub fn upgrade(findings: &mut [&mut Finding], crds: Vec<Manifest>, old: &dyn Server) -> Result<Vec<Refusal>, Failure> {
    let mut asked = findings.iter_mut().filter(|finding| is_invalid_now(finding)).collect_vec();
    let mut names = HashSet::new();
    let attempts = asked.iter().flat_map(|finding| build_attempts(finding, &mut names));
    let rulings = old.inquire(Inquiry { attempts: attempts.collect(), upgrade: crds })?;
    let mut remaining = rulings.attempts.into_iter();
    for finding in &mut asked {
        let own = remaining.by_ref().take(1 + finding.updates.len()).collect_vec();
        let is_upgraded = rulings.upgrade.iter().flat_map(|refusal| &refusal.of).all(|crd| crd.name != finding.crd);
        finding.rejected_updates = find_rejected_sections(finding, &own).filter(|_| is_upgraded);
    }
    Ok(rulings.upgrade)
}

/// An update of a label, and then the finding's `updates`. All witnesses are stored at the same time, so each gets a
/// name that `names` does not have for its CRD.
fn build_attempts(finding: &Finding, names: &mut HashSet<(String, String)>) -> Vec<Attempt> {
    let witness = &finding.witness.sent;
    let numbered = (1..).map(|number| format!("{}-{number}", witness.name()));
    let mut candidates = [witness.name().to_owned()].into_iter().chain(numbered);
    let name = candidates.find(|name| names.insert((finding.crd.clone(), name.clone())));
    let metadata = Path::default().key("metadata");
    let rename = Edit::set(metadata.key("name"), name.into());
    let labelled = Edit::set(metadata.key("labels").key("touched"), "yes".into()).applied_to(witness);
    let updates = finding.updates.iter().map(|update| (&update.object, update.is_status));
    let attempts = [(&labelled, false)].into_iter().chain(updates).map(|(object, is_status)| Attempt {
        stored: Some(rename.applied_to(witness)),
        sent: rename.applied_to(object),
        is_status,
        is_strict: false,
        ..finding.witness
    });
    attempts.collect()
}

/// `rulings` are those of [`build_attempts`]. Returns `None` if they are inconclusive.
fn find_rejected_sections(finding: &Finding, rulings: &[Ruling]) -> Option<Vec<Section>> {
    let (labelled, updated) = rulings.split_first()?;
    let stored = match labelled {
        Ruling::Admitted(stored) => Some(stored),
        Ruling::Refused(refusal) if refusal.fault.is_none() => None,
        _ => return None,
    };
    let outcomes = finding.updates.iter().zip(updated).filter_map(|(update, ruling)| {
        let is_rejected = match ruling {
            // Pruning or defaulting has undone the change.
            Ruling::Admitted(now) if stored.is_some_and(|old| update.field.get(old) == update.field.get(now)) => {
                return None;
            }
            Ruling::Admitted(_) => false,
            _ => is_rejected_like_witness(finding, ruling).then_some(true)?,
        };
        Some((update.get_section(), is_rejected))
    });
    let outcomes = outcomes.collect_vec();
    let rejected = [Section::Spec, Section::Status]
        .into_iter()
        .filter(|&section| outcomes.contains(&(section, true)) && !outcomes.contains(&(section, false)));
    Some(stored.is_none().then_some(Section::Metadata).into_iter().chain(rejected).collect())
}

/// It is the object that is refused, and neither its version nor a change to it.
fn is_invalid_now(finding: &Finding) -> bool {
    matches!(finding.harm, Harm::Refused(_))
        && !matches!(finding.change.kind, Kind::Unserved | Kind::Pruned)
        && finding.stored_first().is_none()
}
