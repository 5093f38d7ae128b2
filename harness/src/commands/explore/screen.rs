//! A variant's quick trials: create and delete it, and if it changes what the program makes, update to it and back.

use kubetrial_model::{Breach, Failure, FailureKind, Json, Problem, Rule, lock};
use kubetrial_variants::{Path, Placement};
use serde_json::Value;

use super::lab::{Company, Lab, Run};
use super::leads::{Cause, Lead, Sign};
use super::script::Journey;

pub struct Job {
    pub object: Value,
    /// It is one change away from this.
    pub base: Value,
    /// The fingerprint of what the program makes of `base`, if that is known.
    pub base_outcome: Option<u64>,
    pub marks: Vec<Placement>,
    /// The marks would have covered its change, so they get a trial of their own.
    pub later_marks: Vec<Placement>,
    /// The fingerprint of `object`, if it is one change away from the sample.
    pub single: Option<u64>,
    /// Its field, and whether that is emptied. An update and its way back cost thrice what the rest of a variant does,
    /// so those to further values of a field are put off.
    pub change: (Path, bool),
    pub tries: usize,
}

#[derive(Default)]
pub struct Screened {
    pub is_admitted: bool,
    pub leads: Vec<Lead>,
    /// What a trial beside this one may have caused.
    pub suspicions: Vec<Lead>,
    /// The server refused a write, and the input says so.
    pub late_refusal: Option<Breach>,
    pub outcome: Option<u64>,
    /// Each step that passed, as a journey that ends with it, and its writes.
    pub steps: Vec<(Journey, Vec<String>)>,
    /// A wait ran out, or a program died of another trial.
    pub is_unfinished: bool,
    pub has_run_out: bool,
    pub is_update_put_off: bool,
    pub outage: Option<Failure>,
    pub slowest: f64,
}

impl Screened {
    pub fn read(&mut self, lab: &Lab, journey: &Journey, run: &Run) {
        let lead = Lead::of_conduct(journey, run);
        if let (None, Some(failure)) = (&lead, run.failure()) {
            let has_died = run.facts.death.is_some();
            self.has_run_out |= failure.kind == FailureKind::Expectation && failure.refusal().is_none();
            self.is_unfinished |= self.has_run_out || failure.kind == FailureKind::Cluster;
            self.outage = Some(failure.clone()).filter(|it| it.kind == FailureKind::Cluster && !has_died);
            // An operator may rightly leave an input to another.
            self.is_unfinished &= !(run.facts.was_alone && matches!(*failure.problem, Problem::Ignored { .. }));
        }
        let suspected = run.facts.strays.iter().chain(run.facts.death.iter().map(|(_, death)| death));
        let suspicion = |breach| Lead { cause: Cause::of(breach), journey: journey.clone(), sign: Sign::Failure };
        self.suspicions.extend(suspected.filter(|_| lead.is_none()).map(suspicion));
        self.leads.extend(lead.into_iter().chain(lab.dropped(journey, run)));
        let passed = (0..).map_while(|step| Some((journey.first_steps(step + 1), run.trace(step)?)));
        self.steps
            .extend(passed.filter(|(_, it)| !it.reports_failure).map(|(journey, it)| (journey, it.writes.clone())));
        self.slowest = self.slowest.max(run.slowest());
    }
}

impl Lab<'_> {
    /// With `asks_first`, a variant that admission refuses costs one request.
    pub fn screen(&self, job: &Job, company: Company, asks_first: bool) -> Screened {
        let mut screened = Screened::default();
        if asks_first {
            let asked = self.dry_run(&self.marks.apply(&job.object, &job.marks));
            if asked.failure().and_then(Failure::refusal).is_some_and(|refusal| refusal.fault.is_none()) {
                return screened;
            }
        }
        let wants_more_than = |rules: &[Rule]| self.exploration.rules.iter().any(|rule| !rules.contains(rule));
        let deletes = wants_more_than(&[Rule::DroppedPlacement, Rule::StaleUpdate]);
        let journey = Journey { deletes, ..Journey::through(&[&job.object], &job.marks) };
        let run = self.quick(&journey, company);
        screened.read(self, &journey, &run);
        screened.is_admitted = run.facts.traces.first().is_some_and(|trace| !trace.uid.is_empty());
        screened.late_refusal = run.trace(0).and_then(|trace| trace.refused.clone());
        let Some(fresh) = run.healthy(0) else { return screened };
        screened.outcome = Some(fresh.fingerprint(&self.noise()));

        if !job.later_marks.is_empty() {
            let journey = Journey::through(&[&job.object], &job.later_marks);
            screened.read(self, &journey, &self.quick(&journey, company));
        }
        let updates = wants_more_than(&[Rule::DroppedPlacement, Rule::StuckDelete, Rule::Leftover]);
        let updates = updates && screened.outcome != job.base_outcome && job.object.name() == job.base.name();
        screened.is_update_put_off = updates && job.tries == 1 && !lock(&self.updated).insert(job.change.clone());
        if updates && !screened.is_update_put_off {
            let journey = Journey { deletes, ..Journey::through(&[&job.base, &job.object, &job.base], &job.marks) };
            let run = self.quick(&journey, company);
            screened.read(self, &journey, &run);
            screened.leads.extend(self.stale_leads(&journey, &run, 1, &fresh));
            screened.leads.extend(run.healthy(0).iter().flat_map(|base| self.stale_leads(&journey, &run, 2, base)));
        }
        screened
    }
}
