//! Runs one case: its set-up, then each step, collecting what was seen.

use std::borrow::Cow;

use kubetrial_model::{Failure, Json, Step, StepFacts, kind};

use crate::RenderRequests;
use crate::actor::Actor;
use crate::case::Case;
use crate::cluster::existing::webhooks::fail_closed;
use crate::plan::Rendered;
use crate::secrets::Secrets;
use crate::step::StepRun;
use crate::survey::survey;

pub struct CaseRun<'a> {
    case: Case<'a>,
    pub actor: Actor<'a>,
    pub facts: Vec<StepFacts>,
    pub lapse: Option<Failure>,
}

impl<'a> CaseRun<'a> {
    pub fn new(case: Case<'a>, render: &'a RenderRequests) -> Self {
        Self { case, actor: Actor::new(case, render), facts: Vec::new(), lapse: None }
    }

    pub async fn run(&mut self) -> Result<(), Failure> {
        let (case, scenario) = (self.case, &self.case.plan.scenario);
        if scenario.given.is_some() {
            fail_closed(case.cluster).await?;
        }
        self.actor.set_up().await.map_err(|failure| failure.at(&scenario.at))?;
        let mut has_nodes = case.isolation.has_nodes;
        for (index, step) in scenario.steps.iter().enumerate() {
            self.facts.push(StepFacts::default());
            fail_closed(case.cluster).await?;
            let step = &*self.rendered(step).await.map_err(|failure| failure.at(&step.at))?;
            let mut sent = step.action.source().into_iter().flat_map(Rendered::manifests);
            has_nodes |= sent.any(|manifest| kind::NODE.describes(&manifest.object));
            let (actor, facts) = (&mut self.actor, &mut self.facts[index]);
            if case.plan.survey {
                return survey(actor, step, facts).await.map_err(|failure| failure.at(&step.at));
            }
            actor.observer().look_before(step).await.map_err(|failure| failure.at(&step.at))?;
            let taken = StepRun { case, actor, index, step, facts, lapse: &mut self.lapse, has_nodes }.take().await;
            taken.map_err(|failure| failure.at(&step.at))?;
        }
        Ok(())
    }

    /// The step with its source rendered, now that the earlier steps have been taken.
    async fn rendered<'s>(&self, step: &'s Step<Rendered>) -> Result<Cow<'s, Step<Rendered>>, Failure> {
        let Some(Rendered::Later(source)) = step.action.source() else { return Ok(Cow::Borrowed(step)) };
        let rendered = self.case.render(source.clone(), self.actor.render).await?;
        step.clone().map_source(|_| Ok(rendered)).map(Cow::Owned)
    }

    /// Call before the clean-up, while the live ones are still there.
    pub fn secrets(&self) -> Secrets {
        let (mut secrets, live) = (Secrets::default(), self.case.cluster.cache.all(&kind::SECRET));
        live.iter().for_each(|secret| secrets.note(secret));
        // Only a program could quote another case's Secret. Otherwise its short values would just garble this case.
        if !self.case.installed.has_programs() {
            secrets.forget_short();
            let is_own = |namespace| self.actor.writer.created.namespaces.contains(namespace);
            live.iter().filter(|secret| is_own(secret.namespace())).for_each(|secret| secrets.note(secret));
        }
        secrets.extend(&self.case.installed.secrets);
        secrets.extend(&self.actor.writer.created.secrets);
        secrets
    }
}
