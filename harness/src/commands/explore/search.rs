//! Spends one sample's share of the budget, in turns: variants many at once, then their leads and interruptions alone.

use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use kubetrial_model::{Breach, Failure, Json, Rule, lock};
use kubetrial_variants::{Path, Variant, fingerprint, variants};

use serde_json::json;

use super::Exploration;
use super::baseline::{Baseline, establish};
use super::lab::{Company, Lab};
use super::leads::{Cause, Lead, Sign};
use super::results::{Note, Remark};
use super::samples::Sample;
use super::screen::{Job, Screened};
use super::script::Journey;
use super::snapshot::Snapshot;

const VARIANTS_TURN: Duration = Duration::from_secs(12);
const INTERRUPTIONS_TURN: Duration = Duration::from_secs(8);
const SHRINK_LIMIT: Duration = Duration::from_secs(30);
const MOST_AT_ONCE: usize = 32;
/// A variant that others' trouble has cut short is tried so often in all.
const MOST_TRIES: usize = 3;
/// A cause is given up at this score: 1 for a lead that did not repeat, and 3 for one that was not confirmed.
const MOST_DOUBT: usize = 9;
const MOST_LEADS_OF_A_CAUSE: usize = 3;
/// So many variants in a row have found no working cluster.
const MOST_OUTAGES: usize = 5;

/// A cause, and the entry of `accept` that is about its input. An accepted cause may hide another behind it.
type Topic = (Cause, Option<usize>);

/// What is known from earlier samples too.
#[derive(Default)]
pub struct Memory {
    doubt: HashMap<Topic, usize>,
    late_refusals: HashSet<Cause>,
    /// The changes that have been made. A later sample tries the others first.
    tried: HashSet<String>,
}

struct Search<'s, 'a> {
    lab: &'s Lab<'a>,
    baseline: Baseline,
    memory: &'s mut Memory,
    variants: Box<dyn Iterator<Item = Variant>>,
    again: VecDeque<Job>,
    /// Single changes that have yet to be tried as updates. They take turns with the pairs.
    put_off: VecDeque<Job>,
    is_put_off_due: bool,
    /// By a single change's fingerprint: that of its outcome, or `None` if it leads to trouble by itself.
    singles: HashMap<u64, Option<u64>>,
    leads: VecDeque<Lead>,
    suspicions: VecDeque<Lead>,
    /// Journeys whose last step has a write that no earlier one had.
    to_interrupt: VecDeque<Journey>,
    kills: VecDeque<(Journey, Rc<Snapshot>)>,
    seen_writes: HashSet<String>,
    killed_writes: HashSet<String>,
    width: usize,
    outages: usize,
}

/// Fails if the sample cannot be used, or the cluster is lost.
pub fn search(exploration: &Exploration, sample: &Sample, memory: &mut Memory, end: Instant) -> Result<(), Failure> {
    let (lab, mut baseline) = establish(exploration, sample)?;
    let (sample, screened) = (&lab.sample, std::mem::take(&mut baseline.screened));
    lock(&exploration.results).begin(sample);
    if baseline.company == Company::Alone && !baseline.kills_the_program {
        exploration.warn(format!(
            "several {} inputs disturb each other, so they are tried one at a time",
            sample.object.kind()
        ));
    }
    let mut all = variants(&sample.schema, &sample.object, &baseline.hints, exploration.seed).peekable();
    let mut singles = all.peeking_take_while(|variant| variant.edits.len() == 1).collect_vec();
    singles.sort_by_key(|single| memory.tried.contains(&single.why));
    let mut search = Search {
        lab: &lab,
        memory,
        variants: Box::new(singles.into_iter().chain(all)),
        again: VecDeque::new(),
        put_off: VecDeque::new(),
        is_put_off_due: false,
        singles: HashMap::new(),
        leads: VecDeque::new(),
        suspicions: VecDeque::new(),
        to_interrupt: VecDeque::new(),
        kills: VecDeque::new(),
        seen_writes: HashSet::new(),
        killed_writes: HashSet::new(),
        width: if baseline.company == Company::Alone { 1 } else { 4 },
        outages: 0,
        baseline,
    };
    search.take_in(&Journey::through(&[&sample.object], &[]), screened);
    search.follow_leads();
    if search.baseline.kills_the_program {
        exploration.warn(format!("the program dies of {} itself, so no variant of it was tried", sample.title()));
        return Ok(());
    }
    while Instant::now() < end {
        let has_variants = search.try_variants(end)?;
        search.follow_leads();
        let has_kills = search.interrupt(end.min(Instant::now() + INTERRUPTIONS_TURN));
        search.follow_leads();
        if !has_variants && !has_kills {
            break;
        }
    }
    Ok(())
}

impl Search<'_, '_> {
    /// Its turn ends only for work that must be done alone. Returns whether there are more.
    fn try_variants(&mut self, end: Instant) -> Result<bool, Failure> {
        let (lab, company, asks_first) = (self.lab, self.baseline.company, self.baseline.asks_first);
        let (sender, done) = mpsc::channel();
        std::thread::scope(|scope| {
            let (mut open, mut has_more, turn_end) = (0, true, Instant::now() + VARIANTS_TURN);
            loop {
                while open < self.width && Instant::now() < if self.has_lone_work() { end.min(turn_end) } else { end } {
                    let job = self.again.pop_front().or_else(|| self.next_job());
                    has_more = job.is_some();
                    let (Some(job), sender) = (job, sender.clone()) else { break };
                    open += 1;
                    scope.spawn(move || {
                        let screen = std::panic::AssertUnwindSafe(|| lab.screen(&job, company, asks_first));
                        sender.send((std::panic::catch_unwind(screen), job)).ok();
                    });
                }
                let Some((screened, job)) = (open > 0).then(|| done.recv().ok()).flatten() else {
                    return Ok(has_more || self.again.len() + self.put_off.len() > 0);
                };
                open -= 1;
                self.finish(job, screened.map_err(|panic| Failure::from_panic(&*panic))?)?;
            }
        })
    }

    fn has_lone_work(&self) -> bool {
        self.leads.len() + self.suspicions.len() + self.kills.len() + self.to_interrupt.len() > 0
    }

    fn next_job(&mut self) -> Option<Job> {
        if std::mem::take(&mut self.is_put_off_due) && !self.put_off.is_empty() {
            return self.put_off.pop_front();
        }
        let job = self.next_variant();
        self.is_put_off_due = job.as_ref().is_some_and(|job| job.single.is_none());
        job.or_else(|| self.put_off.pop_front())
    }

    fn next_variant(&mut self) -> Option<Job> {
        let (lab, sample) = (self.lab, &self.lab.sample.object);
        self.variants.find_map(|variant| {
            let object = variant.apply(sample);
            let steps = variant.edits.iter().map(|edit| edit.applied_to(sample)).collect_vec();
            let known = steps.iter().map(|step| self.singles.get(&fingerprint(step))).collect_vec();
            if !lab.exploration.is_in_shard(fingerprint(&object)) || known.contains(&Some(&None)) {
                return None;
            }
            let places = lab.marks.places(&object).into_iter().chain(lab.marks.places(sample)).collect_vec();
            let has_edit = |test: fn(&Path, &Path) -> bool| {
                variant.edits.iter().cartesian_product(&places).any(|(edit, (place, _))| test(&edit.path, place))
            };
            let (is_marked, all_marks) = (!has_edit(Path::overlaps), &self.baseline.marks);
            let marks_if = |wanted: bool| if wanted { all_marks.clone() } else { Vec::new() };
            let (base, base_outcome) = match &steps[..] {
                [first, _] => (first.clone(), known[0].copied().flatten()),
                _ => (sample.clone(), self.baseline.outcomes[usize::from(is_marked && !all_marks.is_empty())]),
            };
            let (marks, later_marks) = (marks_if(is_marked), marks_if(!is_marked && !has_edit(Path::starts_with)));
            let edit = variant.edits.last()?;
            let zeros = [json!(0), json!(false), json!(""), json!([]), json!({})];
            let change =
                (lab.sample.schema.field_of(&edit.path), edit.value.as_ref().is_none_or(|it| zeros.contains(it)));
            let single = (steps.len() == 1).then(|| fingerprint(&object));
            self.memory.tried.extend(single.map(|_| variant.why.clone()));
            Some(Job { object, base, base_outcome, marks, later_marks, single, change, tries: 1 })
        })
    }

    fn finish(&mut self, job: Job, mut screened: Screened) -> Result<(), Failure> {
        self.outages = if screened.outage.is_some() { self.outages + 1 } else { 0 };
        if let Some(outage) = screened.outage.take().filter(|_| self.outages >= MOST_OUTAGES.max(2 * self.width)) {
            return Err(outage);
        }
        if self.baseline.company != Company::Alone {
            self.adapt_width(&screened);
        }
        let is_trouble =
            screened.late_refusal.is_some() || screened.leads.iter().any(|it| matches!(it.sign, Sign::Failure));
        if let Some(single) = job.single.filter(|_| is_trouble || screened.outcome.is_some()) {
            self.singles.insert(single, screened.outcome.filter(|_| !is_trouble));
        }
        let is_due_again = screened.is_unfinished && job.tries < MOST_TRIES && self.baseline.company != Company::Alone;
        let mut results = lock(&self.lab.exploration.results);
        results.refused += usize::from(!screened.is_admitted && !screened.is_unfinished);
        results.unfinished += usize::from(screened.is_unfinished && !is_due_again);
        if screened.is_admitted {
            results.reach(&self.lab.sample.object, &job.object);
        }
        drop(results);
        let is_put_off = screened.is_update_put_off && job.single.is_some();
        self.take_in(&Journey::through(&[&job.object], &[]), screened);
        let queue = if is_due_again { &mut self.again } else { &mut self.put_off };
        queue.extend((is_due_again || is_put_off).then_some(Job { tries: job.tries + 1, ..job }));
        Ok(())
    }

    /// More run at once until they begin to queue, and fewer when a step comes near the end of its time.
    fn adapt_width(&mut self, screened: &Screened) {
        let share = screened.slowest / self.lab.within.as_secs_f64();
        if screened.has_run_out || share > 0.5 {
            self.width = (self.width * 3 / 4).max(1);
        } else if screened.outcome.is_some() && share < 0.3 && screened.slowest < 2.5 * self.baseline.pace {
            self.width = (self.width + 1).min(MOST_AT_ONCE);
        }
    }

    fn take_in(&mut self, journey: &Journey, Screened { leads, suspicions, late_refusal, steps, .. }: Screened) {
        leads.into_iter().for_each(|lead| self.add_lead(lead));
        let suspicions = suspicions.into_iter().filter(|lead| self.is_open(lead)).collect_vec();
        self.suspicions.extend(suspicions);
        if let Some(breach) = late_refusal.filter(|breach| self.memory.late_refusals.insert(Cause::of(breach)))
            && let Breach::SilentFailure { request, message } = breach
        {
            let summary =
                format!("the program could not {request}, and says so; admission could have refused the input");
            let finding = self.lab.finding(Rule::SilentFailure, summary, message, self.lab.script(journey));
            lock(&self.lab.exploration.results).notes.push(Note { finding, remark: Remark::LateRefusal });
        }
        for (journey, writes) in steps.into_iter().filter(|_| self.lab.exploration.rules.contains(&Rule::NotCrashSafe))
        {
            let is_new = moments(&journey, &writes).filter(|it| self.seen_writes.insert(it.clone())).count() > 0;
            let states = journey.states.iter().tail(if journey.deletes { 1 } else { 2 }).cloned().collect();
            self.to_interrupt.extend(is_new.then_some(Journey { states, marks: Vec::new(), ..journey }));
        }
    }

    fn topic(&self, lead: &Lead) -> Topic {
        let accepted =
            self.lab.exploration.acceptance(lead.cause.rule, &self.lab.sample, &self.lab.script(&lead.journey));
        (lead.cause.clone(), accepted)
    }

    fn is_open(&self, lead: &Lead) -> bool {
        self.lab.exploration.rules.contains(&lead.cause.rule)
            && self.memory.doubt.get(&self.topic(lead)).is_none_or(|doubt| *doubt < MOST_DOUBT)
    }

    fn add_lead(&mut self, lead: Lead) {
        if self.is_open(&lead) && self.leads.iter().filter(|it| it.cause == lead.cause).count() < MOST_LEADS_OF_A_CAUSE
        {
            self.leads.push_back(lead);
            lock(&self.lab.exploration.results).open_leads = self.leads.iter().unique_by(|it| &it.cause).count();
        }
    }

    fn doubt(&mut self, lead: &Lead, more: usize) {
        *self.memory.doubt.entry(self.topic(lead)).or_default() += more;
    }

    fn follow_leads(&mut self) {
        let lab = self.lab;
        loop {
            let open = self.leads.iter().filter(|lead| self.is_open(lead)).unique_by(|lead| &lead.cause).count();
            lock(&lab.exploration.results).open_leads = open;
            let next = self.leads.pop_front().map(|lead| (lead, 1)).or_else(|| Some((self.suspicions.pop_front()?, 0)));
            let Some((lead, weight)) = next else { return };
            if !self.is_open(&lead) {
                continue;
            }
            let repeated = lab.examine(lead.cause.rule, &lead.journey).into_iter().filter(|it| self.is_open(it));
            match repeated.min_by_key(|it| it.cause != lead.cause) {
                Some(repeated) => self.confirm(repeated),
                None => self.doubt(&lead, weight),
            }
        }
    }

    fn confirm(&mut self, first: Lead) {
        let (lab, exploration) = (self.lab, self.lab.exploration);
        let lead = lab.shrink(first.clone(), exploration.end.min(Instant::now() + SHRINK_LIMIT.max(3 * lab.within)));
        if !self.is_open(&lead) {
            return self.doubt(&first, MOST_DOUBT);
        }
        let Some((finding, others)) = lab.confirm(&lead) else { return self.doubt(&first, 3) };
        let (_, accepted) = self.topic(&lead);
        for cause in others.into_iter().chain([lead.cause]) {
            self.memory.doubt.insert((cause, accepted), MOST_DOUBT);
        }
        let mut results = lock(&exploration.results);
        match accepted.map(|index| exploration.suite.accept[index].reason.clone()) {
            Some(reason) => results.notes.push(Note { finding, remark: Remark::Accepted(reason) }),
            None => results.findings.push(finding),
        }
    }

    /// Kills the program at each write that is new. Returns whether there are more.
    fn interrupt(&mut self, end: Instant) -> bool {
        while Instant::now() < end && self.leads.is_empty() {
            if let Some((journey, expected)) = self.kills.pop_front() {
                self.lab.interrupted(&journey, &expected).into_iter().for_each(|lead| self.add_lead(lead));
                continue;
            }
            let Some(journey) = self.to_interrupt.pop_front() else { break };
            let (run, last) = (self.lab.quick(&journey, Company::Alone), journey.steps() - 1);
            let Some(trace) = run.trace(last) else { continue };
            let expected = Rc::new(run.snapshot(last));
            for (index, moment) in moments(&journey, &trace.writes).enumerate() {
                if self.lab.exploration.is_in_shard(fingerprint(&moment.as_str().into()))
                    && self.killed_writes.insert(moment)
                {
                    self.kills.push_back((Journey { kill: Some(index + 1), ..journey.clone() }, expected.clone()));
                }
            }
        }
        !self.kills.is_empty() || !self.to_interrupt.is_empty()
    }
}

/// Names the moment after each write of a journey's last step, so that like moments of other inputs have the same name.
fn moments<'a>(journey: &'a Journey, writes: &'a [String]) -> impl Iterator<Item = String> + 'a {
    let step = if journey.deletes { "delete" } else { ["create", "update"][usize::from(journey.states.len() > 1)] };
    let general = move |write: &String| {
        let (request, name) = write.split_once('/').unwrap_or((write, ""));
        let name = name.replace(journey.last().name(), "");
        // A part with a digit is a number, a hash or a generated suffix.
        format!("{request}/{}", name.split('-').filter(|part| !part.contains(|c: char| c.is_ascii_digit())).format("-"))
    };
    let nexts = writes.iter().skip(1).map(general).chain([String::new()]);
    writes.iter().map(general).zip(nexts).map(move |(write, next)| format!("{step}: {write}, {next}"))
}
