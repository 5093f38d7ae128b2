//! What a program's record says of its conduct in one case. Cases share a program, so each request is first given
//! to its case. All here is pure: the time comes as an argument.

mod footprint;
mod handled;
pub mod log;
mod rest;
mod rules;
#[cfg(test)]
mod tests;
mod timeline;

use std::sync::Arc;
use std::time::Instant;

pub use footprint::{Footprint, Input, Made, Requests};
use kubetrial_model::traffic::Exchange;
use kubetrial_model::{Breach, Failure, Key, Note, Problem};
pub use rest::{Rest, is_work, rest};
pub use rules::{forbidden, reports_failure, silent_failure};
pub use timeline::{describe, timeline};

/// What a suite's controllers have done about a step, at one moment.
#[derive(Clone, Debug)]
pub struct Conduct {
    /// Never empty.
    pub controllers: Vec<Controller>,
    pub step: StepChange,
    /// After the delete of an input: what was made for it, and is still there.
    pub leftovers: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Controller {
    pub name: String,
    /// Those since the step began.
    pub requests: Requests,
    pub refused_watches: Vec<Arc<Exchange>>,
    /// When it was sent the step's change.
    pub told: Option<Instant>,
    /// It was sent that, or anything that the case wrote earlier.
    pub has_heard: bool,
    pub rest: Rest,
}

impl Controller {
    /// It has been sent the step, and has neither made a request for it nor come to rest.
    pub fn has_yet_to_begin(&self) -> bool {
        let mut requests = self.requests.own.iter().chain(&self.requests.unclaimed);
        self.rest != Rest::Reached && self.told.is_some_and(|told| !requests.any(|it| is_work(it) && it.began >= told))
    }
}

/// What a step did, as far as a controller should care.
#[derive(Clone, Debug)]
pub struct StepChange {
    pub began: Instant,
    /// It wrote a custom resource, so some controller must be sent that.
    pub is_custom: bool,
    /// It made an object or changed a spec. Labels or a delete may rightly cost a controller no request.
    pub calls_for_work: bool,
    /// It has `interrupt`, so every write counts, up to the last.
    pub is_interrupted: bool,
    /// The UIDs of the objects that must tell of a failure.
    pub inputs: Vec<String>,
    /// With its UID.
    pub deleted: Option<(Key, String)>,
}

impl Conduct {
    pub fn is_told(&self) -> bool {
        self.controllers.iter().any(|controller| controller.told.is_some())
    }

    fn at_work(&self) -> Option<&Controller> {
        self.controllers.iter().find(|controller| controller.rest != Rest::Reached)
    }

    /// Whatever stands now is the controllers' answer to the step.
    pub fn has_answered(&self) -> bool {
        self.is_told() && self.at_work().is_none()
    }

    /// When it may be at rest, if no request comes.
    pub fn due(&self) -> Option<Instant> {
        self.controllers.iter().filter_map(|it| if let Rest::Due(at) = it.rest { Some(at) } else { None }).max()
    }

    /// Fails until the controllers have been sent the change, if they must be, and are at rest, if they must be.
    pub fn has_had_turn(&self, must_be_told: bool, must_rest: bool) -> Result<(), Failure> {
        if must_be_told && !self.is_told() {
            let programs = self.controllers.iter().map(|controller| controller.name.clone()).collect();
            return Err(Failure::expectation(Problem::NotTold { programs }));
        }
        let Some(Controller { name, .. }) = self.at_work().filter(|_| must_rest) else { return Ok(()) };
        Err(self.hot_loop().unwrap_or_else(|| Failure::expectation(Problem::NotAtRest { program: name.clone() })))
    }

    /// No later request can make up for this.
    pub(crate) fn forbidden(&self) -> Option<Failure> {
        self.breach(|controller| forbidden(&controller.requests.own, &controller.refused_watches))
    }

    fn hot_loop(&self) -> Option<Failure> {
        self.breach(|controller| rules::hot_loop(&controller.requests.own).filter(|_| controller.rest != Rest::Reached))
    }

    fn breach(&self, rule: impl Fn(&Controller) -> Option<Breach>) -> Option<Failure> {
        let broken = |it: &Controller| Some(Problem::Breach { breach: rule(it)?, program: it.name.clone() });
        self.controllers.iter().find_map(broken).map(Failure::expectation)
    }

    /// Adds to a wait that has run out the rule that was broken meanwhile, or else that it proves nothing.
    pub(crate) fn explain(&self, failure: Failure) -> Failure {
        let has_heard = self.controllers.iter().any(|controller| controller.has_heard);
        let is_conclusive =
            has_heard && self.at_work().is_none() && !matches!(*failure.problem, Problem::NotTold { .. });
        match self.forbidden().or_else(|| self.hot_loop()) {
            _ if matches!(*failure.problem, Problem::Breach { .. }) => failure,
            Some(breach) => failure.note(Note::Also(breach)),
            None if is_conclusive => failure,
            None => failure.note(Note::Inconclusive { has_heard: has_heard && self.at_work().is_some() }),
        }
    }
}
