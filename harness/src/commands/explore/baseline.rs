//! Learns from the sample how to try its variants: where, how patiently, how many at once, and with which marks.

use std::time::Duration;

use kubetrial_model::{Failure, Json, Problem, Rule};
use kubetrial_variants::{Hints, Placement};

use super::Exploration;
use super::lab::{Company, Lab, Run};
use super::leads::Cause;
use super::marks::noun;
use super::samples::Sample;
use super::screen::Screened;
use super::script::Journey;
use crate::parallel::in_parallel;

/// For the sample's first run, when nothing is known of the program's pace.
const FIRST_WITHIN: Duration = Duration::from_secs(60);
/// A step of a variant may take so many times as long as the sample's did.
const PATIENCE: f64 = 3.0;
const CROWD: usize = 3;

pub struct Baseline {
    pub company: Company,
    /// The sample passes a dry run, so a variant that does not is refused for its change.
    pub asks_first: bool,
    pub marks: Vec<Placement>,
    pub hints: Hints,
    /// The fingerprints of what the program makes of the sample, without its marks and with them.
    pub outcomes: [Option<u64>; 2],
    /// The seconds of its slowest step, alone.
    pub pace: f64,
    pub kills_the_program: bool,
    /// What the sample's own trials have shown.
    pub screened: Screened,
}

/// Fails if the sample is refused, or no controller acts on it.
pub fn establish<'a>(exploration: &'a Exploration, sample: &Sample) -> Result<(Lab<'a>, Baseline), Failure> {
    let (mut lab, first) = find_home(exploration, sample)?;
    lab.within = exploration.timeout.max(Duration::from_secs((PATIENCE * first.slowest()).ceil() as u64));
    let journey = lifetime(&lab.sample, &[]);
    let mut baseline = Baseline {
        company: Company::Alone,
        asks_first: false,
        marks: Vec::new(),
        hints: Hints::default(),
        outcomes: [None; 2],
        pace: first.slowest(),
        kills_the_program: first.facts.death.is_some() && first.trace(0).is_none(),
        screened: Screened::default(),
    };
    baseline.screened.read(&lab, &journey, &first);
    baseline.screened.late_refusal = first.trace(0).and_then(|trace| trace.refused.clone());
    if baseline.kills_the_program {
        return Ok((lab, baseline));
    }
    baseline.asks_first = lab.dry_run(&lab.sample.object).has_passed();
    baseline.hints.names = Hints::names_in(first.facts.traces.iter().flat_map(|trace| &trace.objects));
    baseline.hints.names.retain(|name| !name.text.contains('<'));
    baseline.company = company(&lab, &journey, &first);
    baseline.outcomes[0] = first.healthy(0).map(|made| made.fingerprint(&lab.noise()));
    if exploration.rules.contains(&Rule::DroppedPlacement) {
        mark(&lab, &first, &mut baseline);
    }
    Ok((lab, baseline))
}

fn lifetime(sample: &Sample, marks: &[Placement]) -> Journey {
    Journey { deletes: true, ..Journey::through(&[&sample.object], marks) }
}

/// The first namespace in which the sample is healthy, or else the first in which a controller acts on it.
fn find_home<'a>(exploration: &'a Exploration, sample: &Sample) -> Result<(Lab<'a>, Run), Failure> {
    let (mut acted_on, mut refusal, mut is_broken) = (None, None, false);
    for home in sample.homes(exploration.programs_namespace.as_deref()) {
        // A rule that is broken only outside the namespace which the sample names may be the move's fault.
        if is_broken && home.object.namespace() != sample.object.namespace() {
            break;
        }
        let lab = Lab::new(exploration, home, exploration.timeout.max(FIRST_WITHIN));
        let run = lab.quick(&lifetime(&lab.sample, &[]), Company::Alone);
        if run.healthy(0).is_some() {
            return Ok((lab, run));
        }
        let breaks_a_rule = Cause::in_run(&run).is_some();
        is_broken |= breaks_a_rule;
        match run.failure().filter(|_| run.trace(0).is_none() && !breaks_a_rule) {
            Some(failure) if refusal.is_none() || !matches!(*failure.problem, Problem::NotTold { .. }) => {
                refusal = Some(failure.clone());
            }
            Some(_) => {}
            None if run.facts.traces.is_empty() => return Err(Failure::cluster("this cluster cannot simulate nodes")),
            None => acted_on = acted_on.or(Some((lab, run))),
        }
    }
    acted_on.ok_or_else(|| Failure { at: Some(sample.at.clone()), ..refusal.expect("a sample has a home") })
}

/// Trials share the programs only if a few at once end as one alone does. That also shows what differs from run to run.
fn company(lab: &Lab, journey: &Journey, alone: &Run) -> Company {
    let is_like_alone = |run: &Run| {
        let says_so = |run: &Run| run.facts.traces.first().map(|trace| trace.reports_failure);
        (run.trace(0).is_some(), says_so(run), run.snapshot(0).kinds())
            == (alone.trace(0).is_some(), says_so(alone), alone.snapshot(0).kinds())
            && (run.has_passed() || !alone.has_passed())
    };
    let learn = |run: &Run| lab.noise().learn(&alone.snapshot(0), &run.snapshot(0));
    let has_own_namespace = lab.sample.is_namespaced && lab.sample.object.namespace().is_empty();
    for company in [Company::Namesakes, Company::Renamed].into_iter().skip(usize::from(!has_own_namespace)) {
        let runs = in_parallel(CROWD, 0..CROWD, |_| lab.quick(journey, company));
        if runs.iter().all(|run| is_like_alone(run) && !run.facts.was_alone) {
            runs.iter().for_each(learn);
            return company;
        }
    }
    Some(lab.quick(journey, Company::Alone)).filter(is_like_alone).iter().for_each(learn);
    Company::Alone
}

/// Finds the marks that the sample bears without harm.
fn mark(lab: &Lab, plain: &Run, baseline: &mut Baseline) {
    let places = lab.marks.places(&lab.sample.object);
    let kinds = [Placement::Tolerations, Placement::NodeSelector];
    let kinds: Vec<_> = kinds.into_iter().filter(|kind| places.iter().any(|(_, has)| has == kind)).collect();
    let halves = kinds.chunks(1).filter(|_| kinds.len() > 1);
    for marks in [&kinds[..]].into_iter().chain(halves).filter(|marks| !marks.is_empty()) {
        let journey = Journey::through(&[&lab.sample.object], marks);
        let run = lab.quick(&journey, Company::Alone);
        baseline.screened.read(lab, &journey, &run);
        if run.has_passed() && (run.healthy(0).is_some() || plain.healthy(0).is_none()) {
            baseline.marks = marks.to_vec();
            baseline.outcomes[1] = run.healthy(0).map(|made| made.fingerprint(&lab.noise()));
            break;
        }
    }
    for kind in kinds.iter().filter(|kind| !baseline.marks.contains(kind)) {
        let (title, noun) = (lab.sample.title(), noun(*kind));
        lab.exploration.warn(format!("{title} fails with a mark in its {noun}, so that is not checked"));
    }
}
