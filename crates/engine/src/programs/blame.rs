//! What a case learns from its programs' records when it ends: a panic that it caused, whether another case may
//! have, and the timeline below its failure.

use std::sync::Arc;
use std::time::Instant;

use kubetrial_judge::conduct::log::{Panic, find_panics};
use kubetrial_judge::conduct::{forbidden, silent_failure, timeline};
use kubetrial_model::simulation::is_simulation_event;
use kubetrial_model::traffic::{Exchange, Line};
use kubetrial_model::{Breach, Failure, FailureKind, Json, Note, Problem, kind, regex};

use super::Programs;
use crate::created::CreatedObjects;
use crate::install::InstalledProgram;

pub(super) fn panics(program: &InstalledProgram, lines: &[Arc<Line>]) -> Vec<Panic> {
    find_panics(lines, program.entry.panics.as_deref().and_then(|own| regex(own).ok()).as_deref())
}

fn is_restless(failure: &Failure) -> bool {
    matches!(*failure.problem, Problem::Breach { breach: Breach::HotLoop { .. }, .. })
        || failure.notes.iter().any(|note| match note {
            Note::Also(other) => is_restless(other),
            note => *note == Note::Inconclusive { has_heard: true },
        })
}

impl Programs<'_> {
    /// Whether a program has just panicked on this case, or misused its connection, so that no wait need go on.
    pub fn has_broken_down(&mut self) -> bool {
        let from = std::mem::replace(&mut self.searched, Instant::now());
        self.case.installed.programs.iter().any(|program| {
            let found = panics(program, &program.program.log().since(from).items);
            found.iter().any(|panic| self.footprint.is_named_in(&panic.line.text)) || self.misstep(program).is_some()
        })
    }

    /// One between two cases counts too, or nobody would hear of it.
    fn misstep(&self, program: &InstalledProgram) -> Option<Failure> {
        let missteps = program.program.traffic().faults_since(self.case.installed.started).items;
        let failure = Failure::cluster(format!("`{}` {}", program.name(), missteps.first()?.what));
        Some(failure.note(Note::Output(program.program.log_tail())))
    }

    /// A case's result in the light of what its programs did, and whether only a run alone can settle it.
    pub async fn review(
        &mut self,
        mut result: Result<(), Failure>,
        created: &CreatedObjects,
    ) -> (Result<(), Failure>, bool) {
        let (case, scenario) = (self.case, &self.case.plan.scenario);
        let is_handled = scenario.steps.iter().flat_map(|step| &step.expect).any(|expect| expect.has("handled"));
        let has_died = case.installed.programs.iter().any(|program| program.program.has_died());
        if !has_died && !self.is_quick() {
            self.linger().await;
        }
        self.end_traced_step();
        let ((others, is_shared), mut is_in_doubt) = (self.others(), false);
        let mut timelines = Vec::new();
        for program in &case.installed.programs {
            let mut log = program.program.log_since(self.began).await;
            let is_own = |line: &Line| self.footprint.is_named_in(&line.text);
            let is_anyones = |line: &Line| !is_own(line) && !others.is_named_in(&line.text);
            // A death quotes the log itself.
            let found = if has_died { Vec::new() } else { panics(program, &log.items) };
            let requests = self.sort(&program.program.traffic().since(self.began).items);
            is_in_doubt |= is_shared && found.iter().any(|panic| is_anyones(&panic.line));
            is_in_doubt |=
                is_handled && forbidden(&requests.unclaimed, &[]).or(silent_failure(&requests.unclaimed)).is_some();

            let own = found.iter().find(|panic| is_own(&panic.line));
            if let Some(Panic { message, frames, .. }) =
                own.or(found.iter().find(|it| !is_shared && is_anyones(&it.line))).cloned()
            {
                let problem = Problem::Breach { program: program.name(), breach: Breach::Panic { message, frames } };
                result = Err(Failure::expectation(problem).at(&scenario.at));
                is_in_doubt = false;
            } else if let Some(misstep) = self.misstep(program) {
                result = Err(misstep);
            } else if !log.is_complete && result.is_ok() {
                result =
                    Err(Failure::cluster(format!("`{}` floods its log, so a panic could go unseen", program.name())));
            }
            log.items.retain(|line| is_own(line) || !is_shared && is_anyones(line));
            let mut events =
                if timelines.is_empty() { self.warning_events(&requests.own, created) } else { Vec::new() };
            let blocked = program.program.list_blocked_connections(self.began).into_iter();
            events.extend(
                blocked.filter(|line| is_own(line) || is_anyones(line)).map(|line| (line.at, line.text.clone())),
            );
            let moments = timeline(&requests.own, &log.items, events, self.began);
            if program.is_controller() || !moments.is_empty() {
                let has_served_others = !program.entry.restart && !others.namespaces.is_empty();
                timelines.push(Note::Timeline { program: program.name(), moments, has_served_others });
            }
        }
        let Err(mut failure) = result else { return (Ok(()), is_in_doubt) };
        // Other cases may have kept the program from coming to rest.
        is_in_doubt |= is_shared && is_restless(&failure);
        if has_died && is_handled && !is_shared && !self.written.is_empty() && failure.kind == FailureKind::Cluster {
            failure = failure.during("crash").blaming(FailureKind::Expectation).at(&scenario.at);
        }
        if let Some((write, _)) = &self.interrupted {
            failure = failure.during("interrupt").note(Note::Interrupted(write.clone()));
        }
        let is_about_programs = failure.kind == FailureKind::Expectation && !self.written.is_empty() || has_died;
        (Err(failure.notes(timelines.into_iter().filter(|_| is_about_programs))), is_in_doubt && !has_died)
    }

    /// Events have whole seconds only, so each is put after the last write that came before it.
    fn warning_events(&self, requests: &[Arc<Exchange>], created: &CreatedObjects) -> Vec<(Instant, String)> {
        let mut events = self.case.cluster.cache.all(&kind::EVENT);
        events.retain(|event| {
            let is_own = created.own_namespaces.contains(event.namespace())
                || created.uids.contains(event["involvedObject"]["uid"].text());
            is_own && event["type"] == "Warning" && event.revision() > created.began && !is_simulation_event(event)
        });
        let moments = events.iter().map(|event| {
            let before = requests
                .iter()
                .filter(|it| it.stored && it.object.as_ref().is_some_and(|it| it.revision <= event.revision()));
            let (at, about) = (before.filter_map(|it| it.ended).max().unwrap_or(self.began), &event["involvedObject"]);
            let (reason, message) = (event["reason"].text(), event["message"].text().replace('\n', " "));
            (at, format!("Warning {reason} on {}/{}: {message:.300}", about.kind(), about["name"].text()))
        });
        moments.collect()
    }
}
