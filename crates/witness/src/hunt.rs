//! Runs many searches side by side, so that the server gets their drafts in a few large batches.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;
use kubetrial_model::{Attempt, Failure, Ruling};
use kubetrial_variants::{Path, differences};
use serde_json::Value;

use crate::Server;
use crate::draft::{Draft, Drafts, in_turn};
use crate::version::Version;

/// How many drafts each search sends in each round. Most end in the first.
const ROUNDS: [usize; 8] = [2, 2, 4, 8, 8, 16, 16, 32];
/// Of the refusals that a search gets in a round, so many are followed up.
const FOLLOWED_UP: usize = 2;
/// The drafts that are taken from one sample, before the next gets its turn.
const DRAFTS_OF_A_SAMPLE: usize = 44;

pub struct Candidate<'a> {
    /// The index of its search.
    pub search: usize,
    pub draft: Draft<'a>,
    pub attempt: Attempt,
}

impl Candidate<'_> {
    /// The length of what differs from its sample.
    fn cost(&self) -> usize {
        let steps = [&*self.draft.sample].into_iter().chain(&self.attempt.stored).chain([&self.attempt.sent]);
        let edits = steps.tuple_windows().flat_map(|(before, after)| differences(before, after));
        edits.map(|edit| edit.path.0.len() + edit.value.map_or(0, |value| value.to_string().len())).sum()
    }
}

/// For each search, what `judge` made of the least draft that it accepts. It answers the others with their ruling.
pub fn hunt<'a, T>(
    searches: Vec<Drafts<'a>>,
    mut judge: impl FnMut(&[Candidate<'a>]) -> Result<Vec<Result<T, Ruling>>, Failure>,
) -> Result<Vec<Option<T>>, Failure> {
    let mut found = searches.iter().map(|_| None).collect_vec();
    let mut open = searches.into_iter().enumerate().collect_vec();
    let mut seen = HashSet::new();
    for size in ROUNDS {
        let mut candidates = Vec::new();
        for (search, drafts) in &mut open {
            let all = drafts.map(|draft| Candidate { search: *search, attempt: draft.attempt(), draft });
            let unseen = all.filter(|it| seen.insert((it.search, it.attempt.stored.clone(), it.attempt.sent.clone())));
            candidates.extend(unseen.take(size).sorted_by_cached_key(Candidate::cost));
        }
        if candidates.is_empty() {
            break;
        }
        let mut leads = found.iter().map(|_| Vec::new()).collect_vec();
        for (judged, Candidate { search, draft, .. }) in judge(&candidates)?.into_iter().zip(candidates) {
            match judged {
                Ok(result) => _ = found[search].get_or_insert(result),
                Err(Ruling::Admitted(_)) => {}
                Err(_) if leads[search].len() >= FOLLOWED_UP => {}
                Err(ruling) => leads[search].push(draft.mended_after(&ruling)),
            }
        }
        let unfinished = open.into_iter().filter(|(search, _)| found[*search].is_none());
        open = unfinished.map(|(search, rest)| (search, in_turn(leads[search].drain(..).chain([rest])))).collect();
    }
    Ok(found)
}

pub fn attempts(candidates: &[Candidate]) -> Vec<Attempt> {
    candidates.iter().map(|candidate| candidate.attempt.clone()).collect()
}

/// The least object that the server admits, if one is found.
pub fn least_admitted(version: &Version, server: &dyn Server) -> Result<Option<Value>, Failure> {
    let search = Draft::new(version, &version.schema.least_object()).mended();
    let found = hunt(vec![search], |candidates| {
        let judged = server.rule_on(attempts(candidates))?.into_iter().zip(candidates);
        let admitted = |(ruling, it): (_, &Candidate)| match ruling {
            Ruling::Admitted(_) => Ok(it.attempt.sent.clone()),
            refused => Err(refused),
        };
        Ok(judged.map(admitted).collect())
    })?;
    Ok(found.into_iter().flatten().next())
}

/// Searches from the sample that has most of the way to a field, then from the shortest, and then from the least object.
pub fn from_samples<'a>(
    version: &'a Version,
    samples: &'a [Value],
    least: Option<&'a Value>,
    field: &Path,
    search: impl Fn(Draft<'a>) -> Drafts<'a> + 'a,
) -> Drafts<'a> {
    let has = |sample, depth: usize| {
        Path(field.0[..depth].to_vec()).within(sample).iter().any(|place| place.get(sample).is_some())
    };
    let by_length = samples.iter().sorted_by_cached_key(|sample| sample.to_string().len()).collect_vec();
    let nearest = by_length.iter().min_by_key(|sample| Reverse((0..=field.0.len()).rfind(|&depth| has(sample, depth))));
    let starts = nearest.into_iter().chain(by_length.first()).copied().chain(least).unique().collect_vec();
    Box::new(starts.into_iter().flat_map(move |sample| search(Draft::new(version, sample)).take(DRAFTS_OF_A_SAMPLE)))
}
