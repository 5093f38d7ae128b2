//! Follows a suite's programs through a trial: what they leave after each step, and when a quick one has seen enough.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kubetrial_judge::Finding;
use kubetrial_judge::conduct::log::last_words;
use kubetrial_judge::conduct::{Made, describe, forbidden, is_work, reports_failure, silent_failure};
use kubetrial_model::traffic::Exchange;
use kubetrial_model::{Breach, Json, Key, Problem};

use super::Programs;
use super::blame::panics;
use crate::install::InstalledProgram;
use crate::trial::written::written_part;
use crate::trial::{Trace, Trial, TrialFacts};

/// A write that keeps changing something is taken for a loop at this count, and any request at five times that.
const LOOP_LENGTH: usize = 40;

#[derive(Default)]
pub struct TrialRecord {
    /// Where in `written` the input is.
    pub input: Option<usize>,
    pub is_update: bool,
    has_begun: bool,
    traces: Vec<Trace>,
    /// What was last seen to be wrong in this step, and since when.
    wrong: Option<(Option<Discriminant<Breach>>, Instant)>,
}

/// How a quick trial's wait ends before its time.
pub enum Shortcut {
    Pass,
    Fail,
}

impl Programs<'_> {
    pub fn is_quick(&self) -> bool {
        self.case.isolation.trial == Some(Trial::Quick)
    }

    /// A quick trial takes the watches at their word, and does not wait long for a broken rule to mend.
    pub fn shortcut(&mut self, finding: &Finding) -> Option<Shortcut> {
        if !self.is_quick() {
            return None;
        }
        let Err(failure) = finding else { return Some(Shortcut::Pass) };
        let breach = if let Problem::Breach { breach, .. } = &*failure.problem { Some(breach) } else { None };
        let (seconds, end) = match (breach, &*failure.problem) {
            (Some(Breach::HotLoop { times, fields, .. }), _) => {
                (*times >= LOOP_LENGTH * if fields.is_empty() { 5 } else { 1 }).then_some((0, Shortcut::Fail))?
            }
            (Some(Breach::Leftover { .. }), _) => (3, Shortcut::Fail),
            (Some(_), _) => (1, Shortcut::Fail),
            // An operator that reads from its cache needs no request to see that a change means nothing to it.
            (_, Problem::Ignored { .. }) if self.trial.is_update => (1, Shortcut::Pass),
            (_, Problem::Ignored { .. } | Problem::NotTold { .. }) => (10, Shortcut::Fail),
            _ => return None,
        };
        let wrong = breach.map(discriminant);
        self.trial.wrong.take_if(|(earlier, _)| *earlier != wrong);
        let (_, since) = self.trial.wrong.get_or_insert((wrong, Instant::now()));
        (since.elapsed() >= Duration::from_secs(seconds)).then_some(end)
    }

    /// Call before each step, and after the last.
    pub(super) fn end_traced_step(&mut self) {
        if self.case.isolation.trial.is_some() && std::mem::replace(&mut self.trial.has_begun, true) {
            let trace = self.trace().unwrap_or_default();
            self.trial.traces.push(trace);
            self.trial.wrong = None;
        }
    }

    /// What was made before the input is for the case's `given`, and is left out.
    fn trace(&self) -> Option<Trace> {
        let (input, made) = (&self.written[self.trial.input?], self.made());
        let objects: Vec<_> = self.case.cluster.cache.read(|store| {
            let live = made.iter().filter_map(|(key, uid)| store.get(key).filter(|entry| entry.object.uid() == uid));
            let own = live.filter(|entry| Some(entry.appeared) > input.revision && !entry.object.is_terminating());
            own.map(|entry| entry.object.clone()).collect()
        });
        let of_step = |it: &InstalledProgram| self.sort(&it.program.traffic().since(self.step.began).items).own;
        let requests: Vec<_> = self.controllers().flat_map(of_step).collect();
        let writes = requests.iter().filter(|it| it.stored && is_work(it) && it.resource != "events");
        let stored = self.case.cluster.cache.get(&input.key).unwrap_or_default();
        Some(Trace {
            uid: input.uid.clone(),
            objects: objects.iter().filter(|it| it.kind() != "Lease").map(|object| written_part(object)).collect(),
            writes: writes.map(|write| describe(write)).collect(),
            reports_failure: reports_failure(std::slice::from_ref(&input.uid), &requests, &[&stored]),
            true_conditions: stored
                .conditions()
                .iter()
                .filter(|condition| condition["status"] == "True")
                .map(|condition| condition["type"].text().to_owned())
                .collect(),
            refused: silent_failure(&requests),
            seconds: self.step.began.elapsed().as_secs_f64(),
        })
    }

    /// All that the programs have created during a trial that runs alone is that trial's, whatever it is called.
    pub(super) fn made_in_lone_trial(&self) -> Option<Vec<(Key, String)>> {
        self.case.isolation.trial.filter(|_| self.case.isolation.is_alone)?;
        let own = |it: &InstalledProgram| self.sort(&it.program.traffic().since(self.began).items).own;
        let requests = self.case.installed.programs.iter().flat_map(own);
        Some(self.keyed(requests.filter(|it| is_work(it)).filter_map(|request| Made::by(&request))))
    }

    /// Call at the end of a trial, before its clean-up. Only one that `is_in_doubt` has strays.
    pub fn trial_facts(&mut self, is_in_doubt: bool) -> TrialFacts {
        let traces = std::mem::take(&mut self.trial.traces);
        let mut facts = TrialFacts { traces, was_alone: self.case.isolation.is_alone, ..TrialFacts::default() };
        for installed in self.case.installed.programs.iter().filter(|it| is_in_doubt || it.program.has_died()) {
            let requests = self.sort(&installed.program.traffic().since(self.began).items);
            let last = |list: &[Arc<Exchange>]| list.iter().rfind(|it| is_work(it)).map(|it| it.number);
            facts.was_served_last |= last(&requests.own) > last(&requests.others);
            if installed.program.has_died() {
                let (message, frames) = last_words(&installed.program.log_tail());
                facts.death = Some((installed.name(), Breach::Panic { message, frames }));
            }
            let (others, _) = self.others();
            let found = panics(installed, &installed.program.log().since(self.began).items).into_iter();
            let unnamed = found.filter(|it| ![&self.footprint, &others].iter().any(|of| of.is_named_in(&it.line.text)));
            facts.strays.extend(unnamed.take(1).map(|it| Breach::Panic { message: it.message, frames: it.frames }));
            facts.strays.extend(forbidden(&requests.unclaimed, &[]).or(silent_failure(&requests.unclaimed)));
        }
        facts
    }
}
