//! Runs the trials of one sample on the suite's cluster.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use kubetrial_engine::plan::new_namespace;
use kubetrial_engine::trial::{Trace, Trial, TrialFacts};
use kubetrial_format::{TextFile, cases_of_text};
use kubetrial_model::{Failure, Json, NAMESPACE, Node, Outcome, Problem, Verdict, lock, map_strings};
use kubetrial_variants::{Path, Placement};
use serde_json::{Map, Value};

use super::Exploration;
use super::marks::{Marks, marked};
use super::samples::Sample;
use super::script::{Journey, Script};
use super::snapshot::{Noise, Snapshot, UID};
use crate::writing::yaml;

/// How trials can share the programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Company {
    Namesakes,
    /// Each input needs a name of its own.
    Renamed,
    Alone,
}

pub struct Lab<'a> {
    pub exploration: &'a Exploration,
    pub sample: Sample,
    pub marks: Marks,
    pub within: Duration,
    /// The changes that have been tried as updates.
    pub updated: Mutex<HashSet<(Path, bool)>>,
    noise: Mutex<Noise>,
}

/// A trial that has been run. In its traces, nothing is left of the names that only this run had.
pub struct Run {
    pub verdict: Verdict,
    pub facts: TrialFacts,
}

impl Run {
    pub fn failure(&self) -> Option<&Failure> {
        if let Outcome::Failed(failure) = &self.verdict.outcome { Some(failure) } else { None }
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.failure().map(|failure| &*failure.problem)
    }

    pub fn has_passed(&self) -> bool {
        self.verdict.outcome == Outcome::Passed
    }

    /// That of a step that has passed.
    pub fn trace(&self, step: usize) -> Option<&Trace> {
        self.facts.traces.get(step).filter(|_| self.has_passed() || step + 1 < self.verdict.steps.len())
    }

    /// What a step has left, if it passed and the input tells of no failure.
    pub fn healthy(&self, step: usize) -> Option<Snapshot> {
        self.trace(step).filter(|trace| !trace.reports_failure).map(|trace| Snapshot::of(&trace.objects))
    }

    /// Whatever became of the step.
    pub fn snapshot(&self, step: usize) -> Snapshot {
        self.facts.traces.get(step).map(|trace| Snapshot::of(&trace.objects)).unwrap_or_default()
    }

    /// The seconds of the slowest step that passed.
    pub fn slowest(&self) -> f64 {
        (0..).map_while(|step| self.trace(step)).map(|trace| trace.seconds).fold(0.0, f64::max)
    }
}

impl<'a> Lab<'a> {
    pub fn new(exploration: &'a Exploration, mut sample: Sample, within: Duration) -> Self {
        let marks = Marks::new(&sample.schema);
        if sample.nodes.is_empty() {
            sample.nodes.push(marks.worker_for(&sample.object));
        }
        Self { exploration, sample, marks, within, updated: Mutex::default(), noise: Mutex::default() }
    }

    pub fn noise(&self) -> MutexGuard<'_, Noise> {
        lock(&self.noise)
    }

    fn nodes(&self, is_selected: bool) -> Vec<Node> {
        let nodes = self.sample.nodes.iter().cloned();
        nodes.map(|node| if is_selected { marked(node, Placement::NodeSelector) } else { node }).collect()
    }

    pub fn script(&self, journey: &Journey) -> Script {
        Script {
            states: journey.states.iter().map(|state| self.marks.apply(state, &journey.marks)).collect(),
            deletes: journey.deletes,
            interrupts: journey.kill.is_some(),
            nodes: self.nodes(journey.marks.contains(&Placement::NodeSelector)),
            within: self.within,
            expect: Map::new(),
        }
    }

    /// One request.
    pub fn dry_run(&self, object: &Value) -> Run {
        let keys = [("input", object.clone()), ("expect", serde_json::json!({"admitted": true}))];
        self.run(
            keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            Trial::Admission,
            false,
            None,
            None,
        )
    }

    pub fn quick(&self, journey: &Journey, company: Company) -> Run {
        // All quick trials have the same nodes, so that these need not be made anew.
        let mut script = Script { nodes: self.nodes(true), ..self.script(journey) };
        let name = self.sample.object.name();
        let is_renamed = company == Company::Renamed && script.states[0].name() == name;
        let alias = is_renamed.then(|| format!("{name}{}", &new_namespace()[8..]));
        for state in script.states.iter_mut().filter(|_| is_renamed) {
            state["metadata"]["name"] = alias.clone().into();
        }
        let kill_at = journey.kill.map(|nth| (journey.steps() - 1, nth));
        self.run(
            script.document(&self.sample, None),
            Trial::Quick,
            company == Company::Alone,
            kill_at,
            alias.as_deref(),
        )
    }

    /// Alone, on a fresh program, and judged as `kubetrial run` would.
    pub fn fresh(&self, script: &Script, kill: Option<usize>) -> Run {
        let last = script.states.len() + usize::from(script.deletes) - 1;
        self.run(script.document(&self.sample, None), Trial::Fresh, true, kill.map(|nth| (last, nth)), None)
    }

    fn run(
        &self,
        document: Map<String, Value>,
        trial: Trial,
        alone: bool,
        kill_at: Option<(usize, usize)>,
        alias: Option<&str>,
    ) -> Run {
        let Exploration { session, suite, results, .. } = self.exploration;
        let (text, file) = (yaml(document), suite.file.with_file_name("trial.scenario.yaml"));
        let mut cases = cases_of_text(&TextFile::decode(text.as_bytes()), &file, suite, &Default::default());
        let case = cases.remove(0);
        let planned = case.scenario.map_err(Failure::from).and_then(|scenario| session.plan(&case.name, &scenario));
        let mut run = Run { verdict: Outcome::Passed.into(), facts: TrialFacts::default() };
        match planned {
            Err(failure) => run.verdict = failure.into(),
            Ok(mut plan) => {
                (plan.alone, plan.kill_at, plan.keep) = (alone, kill_at, false);
                (run.verdict, run.facts) = session.run_trial(&plan, trial);
                for Trace { uid, objects, writes, .. } in run.facts.traces.iter_mut().filter(|it| !it.uid.is_empty()) {
                    let general = |text: &str| {
                        let text = text.replace(&plan.namespace, NAMESPACE).replace(&**uid, UID);
                        alias.map_or(text.clone(), |alias| text.replace(alias, self.sample.object.name()))
                    };
                    objects.iter_mut().for_each(|object| *object = map_strings(object.take(), &[], &general));
                    writes.iter_mut().for_each(|write| *write = general(write));
                }
            }
        }
        let was_admitted = run.facts.traces.first().is_some_and(|trace| !trace.uid.is_empty());
        lock(results).trials += usize::from(was_admitted);
        run
    }
}
