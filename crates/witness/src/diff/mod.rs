//! Finds a witness for each way in which a CRD's next version breaks objects. The schemas say where to look; one server
//! with the old CRD and one with the new say what breaks.

mod candidates;
mod changes;
mod evidence;
mod ratchet;

use itertools::Itertools;
use kubetrial_model::{Attempt, Failure, Json, Refusal, Ruling};
use kubetrial_variants::Path;
use serde_json::Value;

pub use self::changes::{Change, Kind, changes, has_conversion_webhook, served, storage};
use self::evidence::Evidence;
pub use self::evidence::Harm;
pub use self::ratchet::{Section, upgrade};
use crate::Server;
use crate::draft::Drafts;
use crate::hunt::{attempts, from_samples, hunt, least_admitted};
use crate::version::{Version, entry_of};

/// So many drafts try to show a change with no other in the way, before any that the old CRD admits will do.
const ISOLATED_DRAFTS: usize = 20;

#[derive(Clone, Debug)]
pub struct Finding {
    /// Its name.
    pub crd: String,
    pub change: Change,
    /// The old CRD admitted it.
    pub witness: Attempt,
    pub harm: Harm,
    /// The indexes of the samples that show it as they are. The first is then the witness.
    pub samples: Vec<usize>,
    /// The sections of a stored witness that no update could change. Known after [`upgrade`], for an object that is
    /// refused.
    pub rejected_updates: Option<Vec<Section>>,
    updates: Vec<ratchet::Update>,
}

impl Finding {
    pub fn new(crd: &Value, change: Change, witness: Attempt, harm: Harm) -> Self {
        Self {
            crd: crd.name().into(),
            change,
            witness,
            harm,
            samples: Vec::new(),
            rejected_updates: None,
            updates: Vec::new(),
        }
    }

    /// The stored object, if what is refused is an update of it. A first status is no such update.
    pub fn stored_first(&self) -> Option<&Value> {
        self.witness.stored.as_ref().filter(|stored| !self.witness.is_status || stored.get("status").is_some())
    }
}

/// A CRD, and a server that has it. The new one is null if it is gone.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub crd: &'a Value,
    pub server: &'a dyn Server,
}

#[derive(Debug, Default)]
pub struct Comparison {
    pub findings: Vec<Finding>,
    /// The changes for which no witness was found.
    pub doubts: Vec<Change>,
    /// The samples of this version that the old CRD refuses already, by their index.
    pub refused_samples: Vec<(usize, Refusal)>,
    /// An object that the old CRD admits.
    pub admitted: Option<Value>,
}

/// Compares one version. `changes` and `samples` may be of others too.
pub fn compare(
    [old, new]: [Release; 2],
    version: &str,
    changes: &[Change],
    samples: &[Value],
) -> Result<Comparison, Failure> {
    let changes = changes.iter().filter(|change| change.version == version).collect_vec();
    let (before, now) = (Version::of(old.crd, version), Version::of(new.crd, version));
    let before = before.with_root(candidates::widened(before.schema.root(), now.schema.root()));
    let common = before.with_root(candidates::common(before.schema.root(), now.schema.root()));
    let before = before.with_examples();
    let court = Court { servers: [old.server, new.server], versions: [&before, &now] };
    let mut result = Comparison::default();

    let least = least_admitted(&before, old.server)?;
    let (indexes, objects): (Vec<_>, Vec<_>) = before.samples(samples).into_iter().unzip();
    let heard = court.hear(objects.iter().chain(&least).cloned().map(Attempt::create).collect(), |_| false)?;
    let (mut unharmed, mut admitted) = (Vec::new(), Vec::new());
    for (position, heard) in heard.into_iter().enumerate() {
        let own = indexes.get(position).copied().filter(|&it| samples[it].api_version() == before.schema.api_version);
        let evidence = match (heard, own) {
            (Ok(evidence), _) => evidence,
            (Err(Ruling::Refused(refusal)), Some(index)) => {
                result.refused_samples.push((index, *refusal));
                continue;
            }
            _ => continue,
        };
        if position < objects.len() {
            admitted.push(evidence.attempt.sent.clone());
            unharmed.extend(evidence.harms.is_empty().then(|| evidence.attempt.sent.clone()));
        }
        let explained = changes.iter().filter_map(|&change| Some((change.clone(), evidence.harm_of(change)?)));
        let other = evidence.unexplained(&changes).map(|harm| (unexplained(new.crd, version, harm), harm));
        for (change, harm) in explained.filter(|_| own.is_some()).chain(other) {
            let known = result.findings.iter().position(|finding| finding.change == change).unwrap_or_else(|| {
                result.findings.push(Finding::new(old.crd, change, evidence.attempt.clone(), harm.clone()));
                result.findings.len() - 1
            });
            result.findings[known].samples.extend(own);
        }
    }

    let open = changes.iter().copied().filter(|&it| result.findings.iter().all(|shown| shown.change != *it));
    let open = open.collect_vec();
    let common = if open.is_empty() { common } else { common.with_examples() };
    let least_common = if open.is_empty() { None } else { least_admitted(&common, old.server)? };
    let searches = open.iter().map(|&change| {
        let search = |draft| candidates::breaking(draft, change, &before, &now);
        // The least object comes first, as a witness is read by itself.
        let isolated = from_samples(&common, &[], least_common.as_ref(), &change.field, search).take(ISOLATED_DRAFTS);
        let sampled = from_samples(&common, &unharmed, None, &change.field, search).take(ISOLATED_DRAFTS);
        let any = from_samples(&before, &admitted, least.as_ref(), &change.field, search);
        Box::new(isolated.chain(sampled).chain(any)) as Drafts
    });
    let found = hunt(searches.collect(), |candidates| {
        let is_pruned = |index: usize| open[candidates[index].search].kind == Kind::Pruned;
        let heard = court.hear(attempts(candidates), is_pruned)?.into_iter().zip(candidates);
        let judged = heard.map(|(heard, candidate)| {
            let evidence = heard?;
            let harm = evidence.harm_of(open[candidate.search]).or(evidence.unexplained(&changes)).cloned();
            harm.map(|harm| (evidence.attempt, harm)).ok_or(Ruling::Admitted(Value::Null))
        });
        Ok(judged.collect())
    })?;
    for (change, found) in open.iter().copied().cloned().zip(found) {
        match found {
            Some((witness, harm)) => result.findings.push(Finding::new(old.crd, change, witness, harm)),
            None => result.doubts.push(change),
        }
    }
    ratchet::select_updates(&mut result.findings, &before, new.server)?;
    result.admitted = least.iter().chain(&admitted).next().cloned();
    Ok(result)
}

fn unexplained(new: &Value, version: &str, harm: &Harm) -> Change {
    let field = match harm {
        Harm::Refused(cause) => cause.field.as_deref().and_then(Path::parse).unwrap_or_default(),
        Harm::StoredDifferently { place, .. } => place.clone(),
    };
    let pointer = entry_of(new, version).map_or("/spec".into(), |(index, _)| format!("/spec/versions/{index}"));
    Change { version: version.into(), field, kind: Kind::Unexplained, words: "is treated differently".into(), pointer }
}

/// The old and the new side of one version.
struct Court<'a> {
    servers: [&'a dyn Server; 2],
    versions: [&'a Version; 2],
}

impl<'a> Court<'a> {
    /// For each attempt, what the new CRD does to it, or the old one's ruling if that is no admission. The new server
    /// drops unknown fields; `asks_again` picks those whose refusal may hide that, and so are also sent strictly.
    fn hear(
        &self,
        attempts: Vec<Attempt>,
        asks_again: impl Fn(usize) -> bool,
    ) -> Result<Vec<Result<Evidence<'a>, Ruling>>, Failure> {
        let before = self.servers[0].rule_on(attempts.clone())?;
        let admitted = before.iter().positions(|ruling| matches!(ruling, Ruling::Admitted(_))).collect_vec();
        let lenient = admitted.iter().map(|&index| Attempt { is_strict: false, ..attempts[index].clone() });
        let mut now = self.servers[1].rule_on(lenient.collect())?;
        let is_hidden = |(ruling, &index): (&Ruling, _)| matches!(ruling, Ruling::Refused(_)) && asks_again(index);
        let hidden = now.iter().zip(&admitted).positions(is_hidden).collect_vec();
        let again = self.servers[1].rule_on(hidden.iter().map(|&at| attempts[admitted[at]].clone()).collect())?;
        hidden.into_iter().zip(again).for_each(|(at, ruling)| now[at] = ruling);

        let mut now = now.into_iter();
        let heard = attempts.into_iter().zip(before).map(|(attempt, before)| {
            let Ruling::Admitted(stored) = &before else { return Err(before) };
            now.next().map(|ruling| Evidence::new(attempt, self.versions, stored, &ruling)).ok_or(before)
        });
        Ok(heard.collect())
    }
}
