//! For a CEL rule, finds a small change to an admitted object that this rule refuses, and nothing else does.

mod defects;

use itertools::Itertools;
use kubetrial_model::{Attempt, Cause, Failure, Ruling, Validator};
use kubetrial_variants::Path;
use serde_json::Value;

pub use self::defects::Defect;
use crate::Server;
use crate::cel::Side;
use crate::draft::{Draft, Drafts};
use crate::hunt::{Candidate, attempts, from_samples, hunt, least_admitted};
use crate::version::{Rule, Version};

/// A rule, by its field and its entry of `x-kubernetes-validations`.
pub type Target<'a> = (Path, &'a Value);

#[derive(Clone, Debug)]
pub struct Trip {
    /// The admitted object that it started from.
    pub sample: Value,
    pub attempt: Attempt,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// No object of the kind was admitted, so there was nothing to change.
    NoSample,
    NoChange,
}

/// The searches in one version of a CRD.
pub struct Search<'a> {
    version: Version,
    server: &'a dyn Server,
    /// The samples that the server admits.
    samples: Vec<Value>,
    least: Option<Value>,
}

impl<'a> Search<'a> {
    /// `samples` may be of any kind, and need not be valid.
    pub fn new(crd: &Value, version: &str, samples: &[Value], server: &'a dyn Server) -> Result<Self, Failure> {
        let version = Version::of(crd, version).with_examples();
        let samples = version.samples(samples).into_iter().map(|(_, sample)| sample).unique().collect_vec();
        let rulings = server.rule_on(samples.iter().cloned().map(Attempt::create).collect())?;
        let admitted = samples.into_iter().zip(rulings).filter(|(_, ruling)| matches!(ruling, Ruling::Admitted(_)));
        let samples = admitted.map(|(sample, _)| sample).collect_vec();
        let least = least_admitted(&version, server)?;
        Ok(Self { version, server, samples, least })
    }

    /// One result for each target.
    pub fn find_trips(&self, targets: &[Target]) -> Result<Vec<Result<Trip, Miss>>, Failure> {
        let miss = if self.samples.is_empty() && self.least.is_none() { Miss::NoSample } else { Miss::NoChange };
        let searches = targets.iter().map(|target| self.generate_drafts(target, Draft::tripping));
        let found = hunt(searches.collect(), |candidates| {
            let judged = self.server.rule_on(attempts(candidates))?.into_iter().zip(candidates);
            Ok(judged.map(|(ruling, candidate)| trip(candidate, &ruling).ok_or(ruling)).collect())
        })?;
        Ok(found.into_iter().map(|trip| trip.ok_or(miss)).collect())
    }

    /// What `generate` makes of each admitted object for the target's rule.
    fn generate_drafts<'s>(
        &'s self,
        (field, entry): &'s Target,
        generate: fn(Draft<'s>, Rule<'s>) -> Drafts<'s>,
    ) -> Drafts<'s> {
        let search = move |draft| generate(draft, Rule { at: field.clone(), entry });
        from_samples(&self.version, &self.samples, self.least.as_ref(), field, search)
    }
}

fn trip(Candidate { draft, attempt, .. }: &Candidate, ruling: &Ruling) -> Option<Trip> {
    let (Ruling::Refused(refusal), Some(target_rule)) = (ruling, &draft.quarry) else { return None };
    let is_own = |cause: &Cause| {
        cause.by == Some(Validator::Cel) && draft.blamed(cause, Side::New).iter().any(|rule| rule.is(target_rule))
    };
    // Two rules that share a message give two causes at one field.
    let is_alone = refusal.causes.iter().all(is_own) && refusal.causes.iter().map(|it| &it.field).all_unique();
    let cause = refusal.causes.first().filter(|_| is_alone)?.clone();
    Some(Trip { sample: Value::clone(&draft.sample), attempt: attempt.clone(), cause })
}
