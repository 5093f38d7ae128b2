//! Puts the chosen cases in order, and works out which cluster each one needs.

use kubetrial_engine::Needs;
use kubetrial_engine::plan::SuitePlan;
use kubetrial_format::{Case, FoundSuite};
use kubetrial_model::{Failure, Location, Outcome, Scenario, Source, Suite, Verdict};
use kubetrial_report::CaseResult;

use super::args::{RunArgs, cores};
use super::clusters::WantedCluster;
use crate::parallel::in_parallel;
use crate::session::{ClusterArgs, Session};
use crate::supervisor::identity;

/// The clusters in the order of their start, and the cases in the same order.
pub struct Agenda {
    pub clusters: Vec<WantedCluster>,
    pub items: Vec<Item>,
}

pub struct Item {
    /// Its verdict is final unless there is `work`.
    pub result: CaseResult,
    pub work: Work,
}

pub enum Work {
    /// It is ignored, or does not load.
    None,
    /// Its suite's install does not render.
    Blocked(Failure),
    Run {
        cluster: usize,
        scenario: Box<Scenario<Source>>,
    },
}

/// Cases that share a cluster, or need none.
struct Group {
    setup: Option<Setup>,
    items: Vec<Item>,
}

enum Setup {
    Plan { plan: SuitePlan, identity: String },
    InNextestRun { run: String, suite: Suite },
}

impl Agenda {
    pub fn new(suites: Vec<FoundSuite>, args: &RunArgs, seed: Option<u64>) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        for group in in_parallel(cores(), suites, |found| Group::of(found, args)) {
            match groups.iter_mut().find(|other| other.identity().is_some() && other.identity() == group.identity()) {
                Some(same) => same.items.extend(group.items),
                None => groups.push(group),
            }
        }
        if let Some(seed) = seed {
            let mut random = fastrand::Rng::with_seed(seed);
            random.shuffle(&mut groups);
            groups.iter_mut().for_each(|group| random.shuffle(&mut group.items));
        }
        let mut agenda = Self { clusters: Vec::new(), items: Vec::new() };
        let cluster = ClusterArgs { max_clusters: args.pace.max_clusters, ..args.cluster.clone() };
        for group in groups {
            agenda.add(group, &cluster);
        }
        agenda
    }

    fn add(&mut self, mut group: Group, args: &ClusterArgs) {
        let mut scenarios = Vec::new();
        for item in &mut group.items {
            if let Work::Run { cluster, scenario } = &mut item.work {
                *cluster = self.clusters.len();
                scenarios.push(&**scenario);
            }
        }
        let (cases, args) = (scenarios.len(), args.clone());
        let needs = Needs::of(scenarios);
        let Some(setup) = group.setup else { return self.items.extend(group.items) };
        let fixed_ports = if let Setup::Plan { plan, .. } = &setup { identity::fixed_ports(plan) } else { Vec::new() };
        let open = move || match setup {
            Setup::Plan { plan, .. } => Session::open(plan, needs, &args),
            Setup::InNextestRun { run, suite } => Session::open_in_nextest_run(&run, &suite, needs, &args),
        };
        self.clusters.push(WantedCluster { cases, fixed_ports, open: Box::new(open) });
        self.items.extend(group.items);
    }
}

impl Group {
    fn of(found: FoundSuite, args: &RunArgs) -> Self {
        let options = found.suite.as_ref().map(|suite| suite.cluster.clone()).unwrap_or_default();
        let spec = args.cluster.spec(&options);
        let version = spec.expected_version().ok().or(spec.version).unwrap_or_default();
        let FoundSuite { name, suite, cases } = found;
        let suite = suite.map_err(Failure::from);
        let mut items: Vec<_> = cases.into_iter().map(|case| Item::new(&name, &suite, &version, case, args)).collect();

        let mut runnable = items.iter_mut().filter(|item| matches!(item.work, Work::Run { .. })).peekable();
        let setup = match suite.ok().filter(|_| runnable.peek().is_some()).map(|suite| Setup::of(suite, args)) {
            Some(Err(failure)) => {
                runnable.for_each(|item| item.work = Work::Blocked(failure.clone()));
                None
            }
            setup => setup.and_then(Result::ok),
        };
        Self { setup, items }
    }

    fn identity(&self) -> Option<&str> {
        match &self.setup {
            Some(Setup::Plan { identity, .. }) => Some(identity),
            _ => None,
        }
    }
}

impl Setup {
    fn of(suite: Suite, args: &RunArgs) -> Result<Self, Failure> {
        match args.choice.nextest_run().filter(|_| !args.cluster.reuse) {
            Some(run) => Ok(Self::InNextestRun { run, suite }),
            None => args.cluster.suite_plan(&suite).map(|plan| Self::Plan { identity: identity::of_plan(&plan), plan }),
        }
    }
}

impl Item {
    fn new(suite_name: &str, suite: &Result<Suite, Failure>, version: &str, case: Case, args: &RunArgs) -> Self {
        let loaded = case.scenario.as_ref().ok();
        let mut result = CaseResult {
            suite: suite_name.to_owned(),
            name: case.name,
            version: version.to_owned(),
            at: loaded.map_or(Location { file: case.file, line: 1, column: 1 }, |scenario| scenario.at.clone()),
            description: loaded.and_then(|scenario| scenario.description.clone()),
            links: loaded.map(|scenario| scenario.links.clone()).unwrap_or_default(),
            tags: loaded.map(|scenario| scenario.tags.clone()).unwrap_or_default(),
            verdict: Failure::cluster("the case was not run").into(),
        };
        let mut work = Work::None;
        match (suite, case.scenario) {
            (Err(failure), _) => result.verdict = failure.clone().into(),
            (_, Err(error)) => result.verdict = Failure::from(error).into(),
            (Ok(suite), Ok(scenario)) => match args.cluster.ignore_reason(suite, &scenario) {
                Some(reason) if !args.choice.ignored && !args.choice.include_ignored => {
                    result.verdict = Verdict::from(Outcome::Ignored { reason });
                }
                _ => work = Work::Run { cluster: 0, scenario: Box::new(scenario) },
            },
        }
        Self { result, work }
    }
}
