//! Pairs the CRDs of two releases, and has one cluster for each release judge the search for witnesses.

use std::collections::HashMap;

use anyhow::ensure;
use itertools::Itertools;
use kubetrial_model::{Attempt, Failure, Json, Location, Manifest};
use kubetrial_witness::Path;
use kubetrial_witness::diff::{
    Change, Finding, Harm, Kind, Release, changes, compare, has_conversion_webhook, served, storage, upgrade,
};
use serde_json::Value;

use super::sources::Crds;
use crate::parallel::in_parallel;
use crate::session::ClusterArgs;
use crate::witnesses::{CrdServer, with_storage_version};

const SPEC: &str = "/spec";

pub struct Releases {
    pub pairs: Vec<Pair>,
    /// The CRDs that only the new release has.
    added: Vec<Manifest>,
}

pub struct Pair {
    old: Manifest,
    pub new: Option<Manifest>,
    changes: Vec<Change>,
    /// Where each change is written, by its pointer.
    places: HashMap<String, Location>,
}

#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<(Finding, Location)>,
    pub notes: Vec<Note>,
    /// The number of CRDs that were compared.
    pub crds: usize,
}

pub struct Note {
    pub crd: String,
    pub version: String,
    pub field: Path,
    pub message: String,
    pub at: Location,
}

impl Releases {
    pub fn new(old: Crds, new: Crds) -> anyhow::Result<Self> {
        let added = new.all.iter().filter(|crd| old.named(crd.object.name()).is_none()).collect_vec();
        ensure!(
            added.len() < new.all.len(),
            "these are not two versions of one CRD: the old side has {}, and the new side has {}",
            old.names(),
            new.names()
        );
        let pairs = old.all.iter().map(|before| {
            let now = new.named(before.object.name());
            let changes = changes(&before.object, now.map_or(&Value::Null, |now| &now.object));
            let pointers = changes.iter().map(|change| change.pointer.clone()).collect_vec();
            let places = now.filter(|_| !pointers.is_empty()).map(|now| new.locate(now, &pointers));
            let places = pointers.into_iter().zip(places.into_iter().flatten()).collect();
            Pair { old: old.detached(before), new: now.map(|now| new.detached(now)), changes, places }
        });
        Ok(Self { pairs: pairs.collect(), added: added.into_iter().map(|crd| new.detached(crd)).collect() })
    }

    pub fn describe(&self, object: &Value) -> bool {
        let mut specs = self.pairs.iter().map(|pair| &pair.old.object["spec"]);
        specs.any(|spec| spec["group"] == object.group() && spec["names"]["kind"] == object.kind())
    }

    pub fn compare(&self, samples: &[Manifest], args: &ClusterArgs) -> Result<Outcome, Failure> {
        let mut outcome = Outcome { crds: self.pairs.len(), ..Outcome::default() };
        let rounds = self.pairs.iter().map(Pair::rounds).collect_vec();
        for round in 0..rounds.iter().map(Vec::len).max().unwrap_or(0) {
            let due =
                self.pairs.iter().zip(&rounds).filter_map(|(pair, own)| Some((pair, own.get(round)?))).collect_vec();
            self.round(&due, round == 0, samples, args, &mut outcome)?;
        }
        outcome.findings.sort_by(|(_, one), (_, other)| (&one.file, one.line).cmp(&(&other.file, other.line)));
        Ok(outcome)
    }

    fn round(
        &self,
        due: &[(&Pair, &Round)],
        is_first: bool,
        samples: &[Manifest],
        args: &ClusterArgs,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        let old = due.iter().map(|(pair, round)| round.prepared(&pair.old)).collect_vec();
        let new = due.iter().filter_map(|(pair, round)| Some(round.prepared(pair.new.as_ref()?))).collect_vec();
        let is_changed = |now: &&Manifest| !old.iter().any(|before| before.object["spec"] == now.object["spec"]);
        let changed = new.iter().filter(is_changed).cloned().collect();
        let new = new.into_iter().chain(self.added.iter().filter(|_| is_first).cloned()).collect();
        let servers = in_parallel(2, [old, new], |crds| CrdServer::open(crds, &Default::default(), args));
        let servers = servers.into_iter().collect::<Result<Vec<_>, _>>()?;

        let objects = samples.iter().map(|sample| sample.object.clone()).collect_vec();
        let (mut findings, mut admitted) = (Vec::new(), HashMap::new());
        for &(pair, round) in due {
            let (old, new) = (&pair.old.object, pair.new.as_ref().map_or(&Value::Null, |new| &new.object));
            let releases = [Release { crd: old, server: &servers[0] }, Release { crd: new, server: &servers[1] }];
            for version in &round.versions {
                let compared = compare(releases, version, &pair.changes, &objects)?;
                let mut note = |field, message, at| {
                    outcome.notes.push(Note { crd: old.name().into(), version: version.clone(), field, message, at });
                };
                for (index, refusal) in compared.refused_samples {
                    let message = format!("the old CRD refuses this sample already: {}", refusal.message);
                    note(Path::default(), message, samples[index].at.clone());
                }
                for change in compared.doubts {
                    let doubt = match (&change.kind, &compared.admitted) {
                        (Kind::Behaviour, _) => "no object can show this, but clients may notice it",
                        (_, Some(_)) => "no object was found that this breaks",
                        (_, None) => "no object was found that the old CRD admits: give one with --from",
                    };
                    note(change.field.clone(), format!("{}; {doubt}", change.words), pair.place(&change));
                }
                findings.extend(compared.findings.into_iter().map(|finding| (finding, pair)));
                if version == storage(old) || !admitted.contains_key(old.name()) {
                    admitted.extend(compared.admitted.map(|object| (old.name(), (pair, version, object))));
                }
            }
        }

        let refusals = upgrade(&mut findings.iter_mut().map(|(it, _)| it).collect_vec(), changed, &servers[0])?;
        for refusal in refusals.into_iter().filter(|_| is_first) {
            let stored = refusal.of.as_ref().and_then(|crd| admitted.remove(crd.name.as_str()));
            let Some(((pair, version, object), cause)) = stored.zip(refusal.causes.first()) else {
                return Err(refusal.unexpected().during("upgrade"));
            };
            let words = "the new CRD cannot be applied over the old one".into();
            let change = Change {
                version: version.clone(),
                field: Path::default(),
                kind: Kind::Unexplained,
                words,
                pointer: SPEC.into(),
            };
            let harm = Harm::Refused(cause.clone());
            findings.push((Finding::new(&pair.old.object, change, Attempt::create(object), harm), pair));
        }
        outcome.findings.extend(findings.into_iter().map(|(finding, pair)| {
            let at = pair.place(&finding.change);
            (finding, at)
        }));
        // Each takes a moment to stop.
        in_parallel(2, servers, drop);
        Ok(())
    }
}

/// The versions of a CRD that one pair of clusters can compare.
struct Round {
    versions: Vec<String>,
    /// The storage version that both are to have.
    storage: Option<String>,
}

impl Round {
    fn prepared(&self, crd: &Manifest) -> Manifest {
        self.storage.as_ref().map_or_else(|| crd.clone(), |version| with_storage_version(crd, version))
    }
}

impl Pair {
    /// No conversion webhook runs here, so an object of such a CRD is only judged in the storage version. Each other
    /// version with a change gets a round in which it is that.
    fn rounds(&self) -> Vec<Round> {
        let old = &self.old.object;
        let versions = served(old).map(String::from).collect_vec();
        let mut both = self.new.iter().chain([&self.old]);
        if !both.any(|crd| has_conversion_webhook(&crd.object)) {
            return vec![Round { versions, storage: None }];
        }
        let is_kept = |version: &str| self.new.iter().flat_map(|new| served(&new.object)).contains(&version);
        let (first, others): (_, Vec<_>) = versions.into_iter().partition(|it| it == storage(old) || !is_kept(it));
        let others = others.into_iter().filter(|version| self.changes.iter().any(|change| change.version == *version));
        let later = others.map(|version| Round { versions: vec![version.clone()], storage: Some(version) });
        [Round { versions: first, storage: Some(storage(old).into()) }].into_iter().chain(later).collect()
    }

    fn place(&self, change: &Change) -> Location {
        self.places.get(&change.pointer).unwrap_or(&self.new.as_ref().unwrap_or(&self.old).at).clone()
    }
}
