//! Finds defects of a CEL rule: a valid object on which it crashes, and two updates that bypass a transition rule.

use itertools::Itertools;
use kubetrial_model::{Attempt, Cause, Failure, Ruling, Validator};
use kubetrial_variants::{Path, Segment, differences};
use serde_json::Value;

use super::{Search, Target, trip};
use crate::cel::{Side, Spot, Stuck};
use crate::draft::{Draft, Drafts};
use crate::hunt::{Candidate, attempts, hunt};
use crate::version::Rule;

/// The number of rejected updates of one rule for which a bypass is tried.
const MAX_REJECTED_UPDATES: usize = 4;

/// A fault in a rule, with the writes that show it.
#[derive(Clone, Debug)]
pub enum Defect {
    /// The rule fails to evaluate on a write that the schema admits, and that no rule evaluates to false for.
    Crash { attempt: Attempt, cause: Cause },
    /// The rule rejects `rejected`, but the server admits the same change in two updates.
    Bypass {
        rejected: Attempt,
        /// The object after the first update.
        intermediate: Value,
        /// The field that the first update removes.
        removed: Path,
    },
}

impl Search<'_> {
    /// The defects of each target: at most one of each kind.
    pub fn find_defects(&self, targets: &[Target]) -> Result<Vec<Vec<Defect>>, Failure> {
        let pairs = self.find_crashes(targets)?.into_iter().zip(self.find_bypasses(targets)?);
        Ok(pairs.map(|(crash, bypass)| crash.into_iter().chain(bypass).collect()).collect())
    }

    fn find_crashes(&self, targets: &[Target]) -> Result<Vec<Option<Defect>>, Failure> {
        let searches = targets.iter().flat_map(|target| {
            let drafts = self.generate_drafts(target, |mut draft, rule| {
                draft.ignores_crashes = true;
                draft.crashing(rule)
            });
            // A rule that cannot parse a string rejects it as its author intended.
            let drafts = drafts.filter_map(|draft| Some((draft.guess_target()?, draft)));
            let drafts = drafts.filter(|((_, stuck), _)| *stuck != Stuck::Malformed);
            // Few CRDs require `spec`, and yet no user leaves it out.
            let has_spec = |object: &Value| object.get("spec").is_some();
            let drafts = drafts.filter(|(_, draft)| {
                draft.objects.old.iter().chain([&draft.objects.new]).all(|object| has_spec(object))
                    || !has_spec(&draft.sample)
            });
            // An object that the rule was evidently meant to admit is the better evidence.
            let (intended, others): (Vec<_>, Vec<_>) =
                drafts.partition(|((condition, _), draft)| draft.holds_with_zero_values(condition));
            [intended, others].map(|drafts| Box::new(drafts.into_iter().map(|(_, draft)| draft)) as Drafts)
        });
        let found = hunt(searches.collect(), |candidates| {
            let rulings = self.server.rule_on(attempts(candidates))?.into_iter().zip(candidates);
            Ok(rulings.map(|(ruling, candidate)| confirm_crash(candidate, &ruling).ok_or(ruling)).collect())
        })?;
        Ok(found.into_iter().tuples().map(|(intended, other)| intended.or(other)).collect())
    }

    fn find_bypasses(&self, targets: &[Target]) -> Result<Vec<Option<Defect>>, Failure> {
        let searches = targets.iter().map(|target| -> Drafts {
            if !self.version.tree(&Rule { at: target.0.clone(), entry: target.1 }).is_transition() {
                return Box::new(std::iter::empty());
            }
            let updates = self.generate_drafts(target, Draft::tripping).filter(|draft| draft.objects.old.is_some());
            Box::new(updates.take(MAX_REJECTED_UPDATES))
        });
        hunt(searches.collect(), |candidates| {
            let rulings = self.server.rule_on(attempts(candidates))?.into_iter().zip(candidates);
            let results = rulings.map(|(ruling, candidate)| match trip(candidate, &ruling) {
                Some(_) => Ok(self.find_bypass(candidate)?.ok_or(Ruling::Admitted(Value::Null))),
                None => Ok(Err(ruling)),
            });
            results.collect()
        })
    }

    /// The server has rejected the candidate's update. Tries it in two updates, the first of which removes a field.
    fn find_bypass(&self, Candidate { draft, attempt, .. }: &Candidate) -> Result<Option<Defect>, Failure> {
        let Some(stored) = &attempt.stored else { return Ok(None) };
        for removed in list_removable_fields(draft) {
            let Some(intermediate) = remove_field(draft, stored, &removed) else { continue };
            let first = Attempt { sent: intermediate.clone(), ..attempt.clone() };
            let second = Attempt { stored: Some(intermediate.clone()), ..attempt.clone() };
            if self.server.rule_on(vec![first, second])?.iter().all(|ruling| matches!(ruling, Ruling::Admitted(_))) {
                return Ok(Some(Defect::Bypass { rejected: attempt.clone(), intermediate, removed }));
            }
        }
        Ok(None)
    }
}

fn confirm_crash(Candidate { draft, attempt, .. }: &Candidate, ruling: &Ruling) -> Option<Defect> {
    let (Ruling::Refused(refusal), Some(target)) = (ruling, &draft.quarry) else { return None };
    let is_own = |cause: &&Cause| draft.blamed(cause, Side::New).iter().any(|rule| rule.is(target));
    let is_otherwise_valid = refusal.causes.iter().all(|cause| cause.by == Some(Validator::Error));
    let cause = refusal.causes.iter().find(is_own).filter(|_| is_otherwise_valid)?;
    Some(Defect::Crash { attempt: attempt.clone(), cause: cause.clone() })
}

/// The properties that hold what the update changes, the innermost first.
///
/// Removing a list item or a map entry and adding it again makes a new item, so no path ends at or above one. Nor is
/// all of `spec` or `status` removed, which few CRDs forbid.
fn list_removable_fields(draft: &Draft) -> Vec<Path> {
    let (Some(old), Some(target)) = (&draft.objects.old, &draft.quarry) else { return Vec::new() };
    let item_depth = target.at.0.iter().rposition(|segment| *segment == Segment::Each).map_or(0, |index| index + 1);
    let is_removable = |path: &Path| {
        path.0.len() > item_depth
            && draft.version.schema.field_of(path).0.last() != Some(&Segment::Each)
            && !["spec", "status"].map(|key| Path::default().key(key)).contains(path)
            && path.get(old).is_some()
    };
    let changed = differences(old, &draft.objects.new).into_iter().map(|edit| edit.path);
    let ancestors = changed.flat_map(|path| std::iter::successors(Some(path), Path::parent));
    ancestors.filter(|path| path.overlaps(&target.at) && is_removable(path)).unique().collect()
}

/// `stored` without the field at `path`, and with whatever other change the rules then need.
fn remove_field(draft: &Draft, stored: &Value, path: &Path) -> Option<Value> {
    let spot = Spot { side: Side::New, path: path.clone() };
    let removed = Draft::new(draft.version, stored).stored().setting(&spot, None)?;
    let value = removed.objects.get(&spot).cloned();
    let old = removed.objects.old.clone();
    let removed = removed.promising(move |objects| objects.get(&spot) == value.as_ref() && objects.old == old);
    let repaired = removed.holding(path.parent()?).mended().next()?;
    Some(repaired.attempt().sent)
}
