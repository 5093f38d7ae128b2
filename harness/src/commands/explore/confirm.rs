//! Makes a lead a finding: shrinks it, writes the scenario that shows it, and sees that fail on a fresh program.

use std::collections::BTreeSet;
use std::time::Instant;

use itertools::Itertools;
use kubetrial_model::{Breach, Failure, Json, Misplacement, Node, Note, Problem, Rule};
use kubetrial_report::{detail, failure_text, summary};
use kubetrial_variants::{Placement, shrink};
use serde_json::{Value, json};

use super::lab::{Lab, Run};
use super::leads::{Cause, Lead, Sign};
use super::marks::{marked, noun, pod_of};
use super::results::Finding;
use super::script::{Journey, Script};
use super::snapshot::{Difference, ObjectId, Snapshot, UID};

/// A shrink ends after so many tries, and keeps what it has.
const MOST_TRIES: usize = 30;
const MOST_DIFFERENCES_SHOWN: usize = 8;

impl Lab<'_> {
    pub fn shrink(&self, mut lead: Lead, until: Instant) -> Lead {
        let mut tries = 0..MOST_TRIES;
        loop {
            let candidates = self.simpler(&lead).into_iter();
            let mut allowed = candidates.take_while(|_| tries.next().is_some() && Instant::now() < until);
            let repeats =
                |journey| self.examine(lead.cause.rule, &journey).into_iter().find(|it| it.cause == lead.cause);
            match allowed.find_map(repeats) {
                Some(simpler) => lead = simpler,
                None => return lead,
            }
        }
    }

    /// Fewer marks, fewer steps, and then less change from the sample.
    fn simpler(&self, Lead { journey, cause, sign }: &Lead) -> Vec<Journey> {
        let (sample, mut simpler) = (&self.sample.object, Vec::new());
        // Any change would move the write at which the program is killed.
        if journey.kill.is_some() {
            return simpler;
        }
        let needed = if let Sign::Dropped(_, kind) = sign { vec![*kind] } else { Vec::new() };
        simpler.extend((journey.marks != needed).then(|| Journey { marks: needed, ..journey.clone() }));
        if cause.rule != Rule::StaleUpdate {
            let can_be_earlier = journey.steps() > 1 && cause.rule == Rule::Crash;
            simpler.extend(can_be_earlier.then(|| journey.first_steps(journey.steps() - 1)));
            let later = Journey { states: journey.states[1..].to_vec(), ..journey.clone() };
            simpler.extend(Some(later).filter(|it| !it.states.is_empty()));
        }
        for (index, state) in journey.states.iter().enumerate().filter(|(_, state)| *state != sample) {
            for smaller in [sample.clone()].into_iter().chain(shrink(sample, state)) {
                let mut journey = journey.clone();
                journey.states[index] = smaller;
                simpler.push(journey);
            }
        }
        simpler.retain(|journey| journey.states.iter().tuple_windows().all(|(old, new)| old != new));
        simpler
    }

    /// With the finding come the causes that it stands for besides its own.
    pub fn confirm(&self, lead: &Lead) -> Option<(Finding, Vec<Cause>)> {
        match &lead.sign {
            Sign::Failure => Some((self.confirm_failure(lead)?, Vec::new())),
            Sign::Dropped(workload, kind) => Some((self.confirm_dropped(&lead.journey, workload, *kind)?, Vec::new())),
            Sign::Differs(left) => self.confirm_difference(lead, left),
        }
    }

    fn confirm_failure(&self, Lead { cause, journey, .. }: &Lead) -> Option<Finding> {
        let mut script = self.script(journey);
        // A finalizer may rightly wait for a timer.
        if journey.deletes {
            script.expect.insert("within".into(), format!("{}s", 2 * self.within.as_secs().max(1)).into());
        }
        if journey.kill.is_some() && !self.fresh(&script, None).has_passed() {
            return None;
        }
        // A wait that ends just as a refused write is retried shows a loop, and not the refusal.
        let mut runs =
            (0..2).map(|_| self.fresh(&script, journey.kill)).map_while(|run| Some((Cause::in_run(&run)?, run)));
        let (broken, run) = runs.find(|(it, _)| it.rule == cause.rule || journey.kill.is_some())?;
        let failure = run.failure()?;
        let (mut message, details) = match &run.facts.death {
            Some((program, Breach::Panic { message, .. })) => {
                (format!("`{program}` died: {message}"), evidence(failure))
            }
            _ => (summary(failure), detail(&fresh(failure.clone()))),
        };
        message = message.trim_start_matches(&format!("{}: ", broken.rule)).to_owned();
        if let Some(write) = killed_at(&run) {
            message = format!("after a kill at `{write}`, {}", message.trim_start_matches("interrupt: "));
        }
        Some(self.finding(cause.rule, message, details, script))
    }

    /// Each node gets a twin with the mark. The scheduler first says where the workload fits, and so where it should.
    fn confirm_dropped(&self, journey: &Journey, workload: &Value, kind: Placement) -> Option<Finding> {
        let (id, pod, mut script) = (ObjectId::of(workload), pod_of(workload)?, self.script(journey));
        if kind == Placement::NodeSelector {
            script.nodes.clone_from(&self.sample.nodes);
        }
        let twin_of = |name: &str| format!("{name}-marked");
        let plain: Vec<String> = script.nodes.iter().map(|node| node.name.clone()).collect();
        let twins = script.nodes.iter().map(|node| marked(Node { name: twin_of(&node.name), ..node.clone() }, kind));
        script.nodes.extend(twins.collect_vec());

        let mut check = json!({"pods": id.to_string()});
        if !id.has_fixed_name() {
            let labels = pod["metadata"]["labels"].as_object()?.iter().filter(|(_, value)| !value.text().contains(UID));
            check["pods"] =
                json!({"labels": labels.map(|(key, value)| (key.clone(), value.clone())).collect::<Value>()});
        }
        // Naming another namespace has the case run alone, and look there.
        script.expect.extend(id.is_elsewhere().then(|| ("objects".into(), json!([id.partial()]))));
        script.expect.insert("placement".into(), json!([check]));
        let seen = self.fresh(&script, None).verdict.steps.pop()?.workloads;
        let rows = seen.iter().filter(|it| it.fits_unknown.is_none()).flat_map(|it| &it.nodes);
        let fits: BTreeSet<String> = rows.filter(|row| row.fits).map(|row| row.node.clone()).collect();
        let twins = fits.iter().filter(|node| plain.contains(node)).map(|node| twin_of(node));
        let kept = fits.iter().filter(|node| kind == Placement::Tolerations || !plain.contains(node)).cloned();
        let wanted: BTreeSet<String> = kept.chain(twins).collect();
        if wanted == fits {
            return None;
        }
        check["fits"] = json!(wanted);
        if id.kind == "Pod" && !id.has_fixed_name() {
            check["count"] = seen.len().into();
        }
        script.expect.insert("placement".into(), json!([check]));
        let run = self.fresh(&script, None);
        let Problem::Placement { wrong: Misplacement::Fits { .. }, .. } = run.problem()? else { return None };
        let message = format!("{id} does not get the input's {}", noun(kind));
        Some(self.finding(Rule::DroppedPlacement, message, evidence(run.failure()?), script))
    }

    /// The control creates the input as it is in the end, or runs undisturbed. What is expected must hold there.
    fn confirm_difference(&self, Lead { cause, journey, .. }: &Lead, left: &Snapshot) -> Option<(Finding, Vec<Cause>)> {
        let mut control = self.script(&match journey.kill {
            Some(_) => Journey { kill: None, ..journey.clone() },
            None => Journey::through(&[journey.last()], &journey.marks),
        });
        let outcome = |script: &Script| {
            let run = Some(self.fresh(script, None)).filter(Run::has_passed)?;
            Some(run.snapshot(run.verdict.steps.len() - 1))
        };
        let (expected, again) = (outcome(&control)?, outcome(&control)?);
        self.noise().learn(&expected, &again);
        let mut differences = match journey.kill {
            Some(_) => expected.differences(left, &self.noise()),
            None => self.stale(journey, left, left, &expected),
        };
        differences.sort_by_key(|it| it.object.role(&journey.states) != cause.key);
        control.expect = Some(expected.expectation(&differences)).filter(|expect| !expect.is_empty())?;
        let script = Script { expect: control.expect.clone(), ..self.script(journey) };
        // Had the program only paused, what is missing from the control would come now.
        control.expect.insert("for".into(), "1s".into());
        outcome(&control)?;

        let run = self.fresh(&script, journey.kill);
        let is_unmet = matches!(run.problem()?, Problem::NoMatch { .. } | Problem::Present { .. });
        let says_so = journey.kill.is_none() && run.facts.traces.last()?.reports_failure;
        if !is_unmet || says_so || !run.failure()?.is_evidence() || run.verdict.steps.len() < journey.steps() {
            return None;
        }
        let first = Difference::telling(&differences).next()?;
        let message = match killed_at(&run) {
            Some(write) => format!("after a kill at `{write}`, {first}"),
            None => format!("after an update, {first}"),
        };
        let timelines = run.failure()?.notes.iter().filter(|note| matches!(note, Note::Timeline { .. })).cloned();
        let control = if journey.kill.is_some() { "an undisturbed run" } else { "creating the updated input" };
        let shown = Difference::telling(&differences).take(MOST_DIFFERENCES_SHOWN).map(ToString::to_string);
        let listed = Failure::scenario("").list(&format!("compared with {control}"), shown);
        let details = detail(&fresh(listed.notes(timelines)));
        let causes = differences.iter().map(|it| Cause { rule: cause.rule, key: it.object.role(&journey.states) });
        Some((self.finding(cause.rule, message, details, script), causes.collect()))
    }

    pub fn finding(&self, rule: Rule, message: String, details: String, script: Script) -> Finding {
        let seconds = self.exploration.began.elapsed().as_secs_f64();
        Finding { rule, message, details, script, sample: self.sample.clone(), seconds, saved: None }
    }
}

fn killed_at(run: &Run) -> Option<&str> {
    run.failure()?.notes.iter().find_map(|note| if let Note::Interrupted(write) = note { Some(&**write) } else { None })
}

/// Without its place, as the trial's file does not exist, and without the advice to restart the program.
fn fresh(mut failure: Failure) -> Failure {
    failure.at = None;
    for note in &mut failure.notes {
        match note {
            Note::Timeline { has_served_others, .. } => *has_served_others = false,
            Note::Also(other) => other.at = None,
            _ => {}
        }
    }
    failure
}

fn evidence(failure: &Failure) -> String {
    failure_text(&fresh(failure.clone())).replace("\n  ", "\n")
}
