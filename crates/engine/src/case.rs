//! A case on its cluster: what its actor, observer and cleaner all know, and none of them changes.

use kubetrial_cluster::simulate::{Fleet, Gate};
use kubetrial_model::{Action, Expect, Failure, Ran, Run, Source, Step, kind};

use crate::RenderRequests;
use crate::cluster::Cluster;
use crate::install::Installed;
use crate::isolation::{self, Isolation, NodeUse};
use crate::plan::{CasePlan, Done, Errand, RenderRequest, Rendered};

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub cluster: &'a Cluster,
    pub installed: &'a Installed,
    pub plan: &'a CasePlan,
    pub isolation: &'a Isolation,
}

fn out_of_turn() -> Failure {
    Failure::cluster("the test process answered out of turn")
}

impl<'a> Case<'a> {
    /// Has the test process render a source that was put off, for the cluster as it is now.
    pub async fn render(&self, source: Source, requests: &RenderRequests) -> Result<Rendered, Failure> {
        match self.ask(Errand::Render(source), requests).await? {
            Done::Rendered(rendered) => Ok(rendered),
            Done::Ran(_) => Err(out_of_turn()),
        }
    }

    /// Has the test process run a step's program.
    pub async fn run(&self, run: &Run, requests: &RenderRequests) -> Result<Ran, Failure> {
        match self.ask(Errand::Run(run.clone()), requests).await? {
            Done::Ran(ran) => Ok(ran),
            Done::Rendered(_) => Err(out_of_turn()),
        }
    }

    async fn ask(&self, errand: Errand, requests: &RenderRequests) -> Result<Done, Failure> {
        let (answer, done) = tokio::sync::oneshot::channel();
        _ = requests.send((RenderRequest { errand, cluster: self.cluster.info() }, answer));
        done.await.map_err(|_| Failure::cluster("the test process has gone"))?
    }

    /// The fleet, if this case has it to itself.
    pub fn own_fleet(&self) -> Option<&'a Fleet> {
        self.cluster.started_fleet().filter(|_| self.isolation.nodes == NodeUse::Own)
    }

    /// Keeps pods from being bound while the case writes nodes itself. Returns the gate for `reopen`.
    pub fn shut_for(&self, writes_nodes: bool) -> Option<Gate> {
        let fleet = self.own_fleet().filter(|_| writes_nodes)?;
        let gate = self.cluster.extender.gate();
        fleet.shut();
        Some(gate)
    }

    pub async fn reopen(&self, gate: Option<Gate>) -> Result<(), Failure> {
        if let (Some(gate), Some(fleet)) = (gate, self.own_fleet()) {
            fleet.changed(gate).await?;
        }
        Ok(())
    }

    /// Where `fits` is asked, now or later, workloads must not take room from each other until each has been tried.
    pub fn gather_if_needed(&self, index: usize, step: Option<&Step<Rendered>>) {
        let scenario = &self.plan.scenario;
        let mut checks = scenario.steps[index..].iter().flat_map(|step| &step.expect).flat_map(Expect::placement);
        let asks_fits = self.plan.survey || checks.any(|check| check.fits.is_some());
        let is_workload = |object: &&serde_json::Value| kind::WORKLOADS.iter().any(|kind| kind.describes(object));
        let is_only_workload = !self.installed.has_programs()
            && !self.installed.has_workloads
            && !isolation::is_open_ended(scenario)
            && isolation::objects(scenario).filter(is_workload).count() <= 1;
        let is_observed_only = step.is_some_and(|step| step.action == Action::Observe);
        if let Some(fleet) = self.own_fleet().filter(|_| asks_fits && !is_only_workload && !is_observed_only) {
            fleet.set_gate(Gate::Gathering);
        }
    }
}
