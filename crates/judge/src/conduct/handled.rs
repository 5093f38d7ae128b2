//! `handled`: a controller has acted on the step, is at rest, and has broken no rule. Panics are looked for in every
//! case, so they are not here.

use kubetrial_model::{Breach, Failure, Json, Problem};
use serde_json::Value;

use super::rules::{reports_failure, silent_failure};
use super::{Conduct, Controller, is_work};
use crate::{Observation, Reach, workloads};

impl Conduct {
    pub(crate) fn handled(&self, seen: &Observation) -> Result<(), Failure> {
        self.has_had_turn(true, true)?;
        let told = || self.controllers.iter().filter(|controller| controller.told.is_some());
        let program = told().next().map(|controller| controller.name.clone()).unwrap_or_default();
        let has_acted = |it: &Controller| it.requests.own.iter().chain(&it.requests.unclaimed).any(|it| is_work(it));
        if self.step.calls_for_work && !told().any(has_acted) {
            return Err(Failure::expectation(Problem::Ignored { program }));
        }
        let inputs = seen.objects.iter().filter(|object| self.step.inputs.iter().any(|uid| uid == object.uid()));
        let inputs: Vec<&Value> = inputs.map(Json::json).collect();
        let says_so = self.controllers.iter().any(|it| reports_failure(&self.step.inputs, &it.requests.own, &inputs));
        if let Some(failure) = self.breach(|controller| silent_failure(&controller.requests.own)).filter(|_| !says_so) {
            return Err(self
                .stuck_delete(seen)
                .map_or(failure, |breach| Failure::expectation(Problem::Breach { program, breach })));
        }
        match self.stuck_delete(seen).or_else(|| refused_pods(seen).filter(|_| !says_so)).or_else(|| self.leftover()) {
            Some(breach) => Err(Failure::expectation(Problem::Breach { program, breach })),
            None => Ok(()),
        }
    }

    fn stuck_delete(&self, seen: &Observation) -> Option<Breach> {
        let (key, uid) = self.step.deleted.as_ref()?;
        let object = seen.objects.iter().find(|object| object.uid() == uid)?;
        let finalizers = object.json()["metadata"]["finalizers"].items().iter().map(|name| name.text().to_owned());
        Some(Breach::StuckDelete { of: key.to_string(), finalizers: finalizers.collect() })
    }

    fn leftover(&self) -> Option<Breach> {
        let (key, _) = self.step.deleted.as_ref().filter(|_| !self.leftovers.is_empty())?;
        Some(Breach::Leftover { of: key.to_string(), objects: self.leftovers.clone() })
    }
}

/// The program's write was admitted, and it is a built-in controller that is refused for it.
fn refused_pods(seen: &Observation) -> Option<Breach> {
    workloads(seen).into_iter().find_map(|workload| {
        let is_programs =
            workload.root.reach == Reach::Own && !seen.made.iter().any(|(_, uid)| uid == workload.root.uid());
        let request = format!("have the pods of {} created", workload.root.key);
        workload.refusal.filter(|_| is_programs).map(|message| Breach::SilentFailure { request, message })
    })
}
