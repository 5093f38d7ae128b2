//! Runs one step: its action, and then all that `expect` says, in order. What was already true before the action counts
//! only once something shows that a controller has seen the action.

use std::collections::HashSet;

use kubetrial_judge::conduct::Conduct;
use kubetrial_judge::{Detail, Observation, Question, judge_answer, judge_run, shows_generation};
use kubetrial_model::{
    About, Action, Check, Expect, Failure, FailureKind, Json, Key, Located, Manifest, Note, Problem, Step, StepFacts,
    Unschedulable, kind,
};

use crate::actor::Actor;
use crate::actor::writer::{Reply, reference};
use crate::case::Case;
use crate::observer::Scope;
use crate::plan::Rendered;

fn already_true(expect: &Expect) -> Failure {
    Failure::new(FailureKind::Scenario, Problem::AlreadyTrue).at(&expect.at)
}

/// What there was before an action, when the step's expectations held already.
struct Earlier {
    uids: HashSet<String>,
    /// The objects whose status could show that a controller has seen the action.
    witnesses: Vec<Key>,
}

impl Earlier {
    /// Whether a controller has seen the action, or the expectations now rest on a new object, even of an old name.
    fn is_overtaken(&self, question: &Question, seen: &Observation) -> bool {
        let mut old = seen.clone();
        old.objects.retain(|object| self.uids.contains(object.uid()));
        seen.conduct.as_ref().is_some_and(Conduct::has_answered)
            || self.witnesses.iter().filter_map(|key| seen.get(key)).any(|object| shows_generation(object.json()))
            || question.judge_moment(&old, Detail::Brief).is_err()
    }
}

pub struct StepRun<'s, 'a> {
    pub case: Case<'a>,
    pub actor: &'s mut Actor<'a>,
    pub index: usize,
    pub step: &'s Step<Rendered>,
    pub facts: &'s mut StepFacts,
    pub lapse: &'s mut Option<Failure>,
    /// The case has a node at some step, as far as is known by now.
    pub has_nodes: bool,
}

impl StepRun<'_, '_> {
    pub async fn take(mut self) -> Result<(), Failure> {
        let (index, step) = (self.index, self.step);
        tracing::debug!(case = self.case.plan.name, at = %step.at, "takes a step");
        let is_last = index + 1 == self.case.plan.scenario.steps.len();
        let watched = step.expect.as_ref().filter(|expect| expect.watches());
        let held_before = match watched {
            Some(expect) => {
                self.require_nodes(expect)?;
                self.holds_before(step, expect).await?
            }
            None => None,
        };
        let has_events = watched.is_some_and(|expect| expect.has("events"));
        let since = if has_events && step.action != Action::Observe {
            self.case.cluster.admin.revision().await?
        } else {
            self.actor.writer.created.began
        };

        let before = index.checked_sub(1).map(|before| &self.case.plan.scenario.steps[before]);
        if step.action == Action::Observe && before.is_some_and(|it| !it.expect.as_ref().is_some_and(Expect::watches)) {
            // It need not be news, so the controllers get their turn first.
            self.actor.programs.linger().await;
        }
        self.actor.programs.synchronize_webhooks().await?;
        self.case.gather_if_needed(index, Some(step));
        self.actor.programs.begin_step(index, step);
        let reply = self.actor.act(step, self.facts).await?;
        judge_answer(step.expect.as_ref(), self.facts)?;
        self.actor.observer().check_denied_user(step).await?;
        reply.ran.iter().try_for_each(|ran| judge_run(step.expect.as_ref(), ran))?;

        if !is_last || watched.is_some() {
            self.actor.writer.propagate().await?;
            if index > 0 && self.case.isolation.needs.scheduler {
                self.actor.writer.created.acted = self.case.cluster.admin.revision().await?;
            }
        }
        if let Some(expect) = watched {
            let subject = self.subject(step, &reply);
            let (question, mut scope) = self.actor.observer().ask(expect, subject, since).await?;
            self.actor.observer().check_paths(&question)?;
            let mut earlier = held_before.map(|uids| Earlier { uids, witnesses: self.generation_witnesses(&reply) });
            if self.may_check_what_stays(expect) {
                let reports = [&kind::DEPLOYMENT, &kind::STATEFUL_SET, &kind::DAEMON_SET, &kind::BUDGET];
                earlier.iter_mut().for_each(|it| it.witnesses.retain(|key| reports.contains(&&key.kind)));
                earlier = earlier.filter(|it| !it.witnesses.is_empty());
            }
            if let Some(Earlier { witnesses, .. }) = &earlier {
                if witnesses.is_empty() && !self.case.installed.has_programs() && !self.case.isolation.needs.controllers
                {
                    return Err(already_true(expect));
                }
                scope.kinds.extend(witnesses.iter().map(|key| key.kind.clone()));
            }
            self.await_observations(&question, &scope, earlier.as_ref()).await?;
            self.actor.observer().check_access_names(expect).await?;
            self.facts.writes = if step.interrupt { self.actor.programs.writes() } else { 0 };
            self.actor.observer().keep_holding(&question, &scope, self.facts).await?;
            if is_last && scope.has_conduct {
                self.actor.programs.linger().await;
                *self.lapse = question.judge_moment(&self.actor.observer().observe(&scope), Detail::Full).err();
            }
        }
        if !is_last {
            self.actor.settle_step(!matches!(step.action, Action::Input(_) | Action::Observe)).await?;
        }
        Ok(())
    }

    /// What an upgrade leaves as it is deserves a check. Without an operator, only the controller of a changed
    /// workload could still be about to change it.
    fn may_check_what_stays(&self, expect: &Expect) -> bool {
        matches!(self.step.action, Action::Upgrade(_))
            && !self.case.installed.has_programs()
            && expect.checks.iter().any(|check| check.shows_progress())
    }

    /// Without a node every pod fits nowhere, whatever it tolerates.
    fn require_nodes(&self, expect: &Expect) -> Result<(), Failure> {
        let is_about_nodes = |check: &&Located<Check>| {
            let About::Pods(check) = check.about() else { return false };
            let says_more = check.count.is_some() || !check.eviction.is_empty() || check.because.is_some();
            let is_unschedulable = check.unschedulable.is_some_and(|pods| pods != Unschedulable::Count(0));
            check.fits.is_some() || check.bound_to.is_some() || is_unschedulable && !says_more
        };
        match expect.checks.iter().find(is_about_nodes) {
            Some(check) if !self.has_nodes => {
                let failure = Failure::scenario("placement: the scenario has no nodes, so this would hold for any pod");
                Err(failure.detail("Add `nodes`, with one that the pods must stay off.").at(&check.at))
            }
            _ => Ok(()),
        }
    }

    /// The step's own input, if that is one object that can have a status; else the scenario's input object.
    fn subject(&self, step: &Step<Rendered>, reply: &Reply) -> Option<Key> {
        let own = match (&step.action, &reply.sent[..], &reply.written[..]) {
            (Action::Input(_) | Action::Apply(_) | Action::Update { .. }, [_], [key]) => Some(key),
            _ => None,
        };
        let is_input = matches!(step.action, Action::Input(_) | Action::Apply(_));
        let preferred = own.filter(|key| is_input && self.case.cluster.catalog.has_status(&key.kind));
        preferred.or(self.actor.input_object()).or(own).cloned()
    }

    /// The UIDs of the objects that are there, if `expect` holds of them already.
    async fn holds_before(
        &mut self,
        step: &Step<Rendered>,
        expect: &Expect,
    ) -> Result<Option<HashSet<String>>, Failure> {
        let is_first_input =
            self.index == 0 && self.case.plan.scenario.given.is_none() && !self.case.installed.has_workloads;
        let cannot_have_held =
            expect.has("events") || expect.has("handled") || is_first_input && expect.has("placement");
        let is_exempt = expect.hold.is_some() || expect.is_refusal() || step.action == Action::Observe;
        // A right is reviewed after the barriers, and once the controllers are at rest.
        let needs_news = expect.topics().any(|it| !matches!(it, About::Answer | About::Writes | About::Access(_)));
        if is_exempt || cannot_have_held || !needs_news {
            return Ok(None);
        }
        let brings_subject = match &step.action {
            Action::Input(Rendered::Objects(manifests)) if manifests.len() == 1 => self
                .case
                .cluster
                .catalog
                .kind_of(&manifests[0].object)
                .is_none_or(|kind| self.case.cluster.catalog.has_status(&kind)),
            _ => false,
        };
        let target = if let Action::Update { target: Some(target), .. } = &step.action { Some(target) } else { None };
        let made = self
            .actor
            .writer
            .created
            .made
            .iter()
            .map(|(key, _)| key)
            .chain(self.actor.writer.created.originals.iter().map(|(key, _)| key));
        let target = made.into_iter().find(|key| target.is_some_and(|target| reference(key) == *target));
        let subject = self.actor.input_object().or(target).filter(|_| !brings_subject).cloned();
        let subject = self.applied_subject(step, subject);
        let mut before = expect.clone();
        before.checks.retain(|check| !matches!(check.about(), About::Writes));
        // What cannot even be asked yet, such as a kind that the action brings, has not held.
        let Ok((question, scope)) = self.actor.observer().ask(&before, subject, 0).await else { return Ok(None) };
        self.actor.observer().refresh(&scope).await?;
        self.actor.observer().review(&scope).await?;
        let seen = self.actor.observer().observe(&scope);
        let uids = || seen.objects.iter().map(|object| object.uid().to_owned()).collect();
        Ok(question.judge_moment(&seen, Detail::Brief).is_ok().then(uids))
    }

    /// The one object of an `apply` may be there already, and is then what `conditions` are about.
    fn applied_subject(&self, step: &Step<Rendered>, otherwise: Option<Key>) -> Option<Key> {
        let (catalog, own) = (&self.case.cluster.catalog, &self.case.plan.namespace);
        let Action::Apply(rendered) = &step.action else { return otherwise };
        let [Manifest { object, .. }] = rendered.manifests() else { return otherwise };
        let kind = catalog.kind_of(object)?;
        let key = kind.key(if object.namespace().is_empty() { own } else { object.namespace() }, object.name());
        otherwise.filter(|_| !catalog.has_status(&kind)).or(Some(key))
    }

    /// The objects whose status could show that a controller has seen the action.
    fn generation_witnesses(&self, reply: &Reply) -> Vec<Key> {
        let catalog = &self.case.cluster.catalog;
        let has_controller = |key: &&Key| {
            // Only some versions give a pod an `observedGeneration`, and a verdict must not depend on that.
            let is_built_in = catalog.has_status(&key.kind) && key.kind != kind::POD;
            let may_have_operator = self.case.installed.has_programs() || self.case.cluster.is_existing();
            if catalog.is_custom(&key.kind) { may_have_operator } else { is_built_in }
        };
        reply.advanced.iter().filter(has_controller).cloned().collect()
    }

    async fn await_observations(
        &mut self,
        question: &Question<'_>,
        scope: &Scope,
        earlier: Option<&Earlier>,
    ) -> Result<(), Failure> {
        let expect = question.expect;
        let within = expect.within.unwrap_or(self.case.plan.timeout);
        let judge = |seen: &Observation, detail| {
            let doubts = question.judge(seen, detail)?;
            if earlier.is_none_or(|earlier| earlier.is_overtaken(question, seen)) {
                Ok(doubts)
            } else {
                Err(already_true(expect))
            }
        };
        let waited = self.actor.observer().wait(scope, within, judge).await?;
        self.facts.workloads = question.placement_facts(&waited.seen);
        waited.result.map_err(|failure| failure.notes(waited.has_run_out.then_some(Note::Waited(within))))
    }
}
