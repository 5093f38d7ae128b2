//! A test process's link to a suite's cluster. Every function here blocks, and may be called from many threads.

mod args;
mod batch;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use kubetrial_cluster::control_plane::existing;
use kubetrial_engine::plan::{CasePlan, ClusterInfo, Done, Errand, RenderRequest, Rendered, SuitePlan, new_namespace};
use kubetrial_engine::{Needs, render};
use kubetrial_model::{Failure, Inquiry, Outcome, Rulings, Scenario, Source, StepFacts, Suite, Verdict};

use crate::shell;
use crate::supervisor::{self, Client, Kept, Lease, Tenure, identity};

pub use args::{ClusterArgs, VarArgs};
pub use batch::{Runnable, run_all, runnable};

static RUN: LazyLock<String> = LazyLock::new(|| supervisor::nextest_run().unwrap_or_else(identity::unique));

/// Dropping it ends the cluster, unless it is shared or `--reuse` is given.
pub struct Session {
    client: Client,
    info: ClusterInfo,
    bin_dir: Option<PathBuf>,
    timeout: Duration,
    keep: bool,
    idle: Duration,
}

impl Session {
    pub fn open(plan: SuitePlan, needs: Needs, args: &ClusterArgs) -> Result<Self, Failure> {
        // Here and not in the supervisor, so that the user sees the downloads.
        plan.cluster.prepare()?;
        let (key, tenure) = match args.reuse {
            true => (identity::across_runs(&plan)?, Tenure::Reuse),
            false => (identity::unique(), Tenure::Private),
        };
        Self::lease(&key, tenure, needs, args, || Ok(plan.clone()))
    }

    /// Joins the cluster that this suite has in a nextest run. Only the first process renders the install.
    pub fn open_in_nextest_run(run: &str, suite: &Suite, needs: Needs, args: &ClusterArgs) -> Result<Self, Failure> {
        let key = identity::in_nextest_run(run, suite, &args.spec(&suite.cluster));
        let tenure = Tenure::Nextest { parent: std::os::unix::process::parent_id().cast_signed() };
        Self::lease(&key, tenure, needs, args, || {
            let plan = args.suite_plan(suite)?;
            plan.cluster.prepare()?;
            Ok(plan)
        })
    }

    fn lease(
        key: &str,
        tenure: Tenure,
        needs: Needs,
        args: &ClusterArgs,
        plan: impl Fn() -> Result<SuitePlan, Failure>,
    ) -> Result<Self, Failure> {
        let (keep, idle) = (args.keep, args.idle());
        let (client, info) = Client::connect(
            key,
            &Lease { run: RUN.clone(), needs, tenure, keep, idle, most_clusters: args.max_clusters },
            plan,
        )?;
        Ok(Self { client, info, bin_dir: args.empty_plan().cluster.bin_dir, timeout: args.timeout(), keep, idle })
    }

    pub fn info(&self) -> &ClusterInfo {
        &self.info
    }

    pub fn context<'a>(&'a self, namespace: &'a str) -> render::Context<'a> {
        render::Context { namespace, cluster: &self.info, bin_dir: self.bin_dir.as_deref() }
    }

    /// Gives a case a new namespace and renders its sources.
    pub fn plan(&self, name: &str, scenario: &Scenario<Source>) -> Result<CasePlan, Failure> {
        let namespace = new_namespace();
        let scenario = render::scenario(scenario, &self.context(&namespace))?;
        Ok(CasePlan {
            name: name.to_owned(),
            namespace,
            scenario,
            timeout: self.timeout,
            keep: self.keep,
            survey: false,
            alone: false,
            kill_at: None,
        })
    }

    pub fn run(&self, case: &CasePlan) -> Verdict {
        kubetrial_engine::attempts::verdict(case, |attempt| self.run_once(attempt, render::source))
    }

    /// As [`Self::facts`], with the caller's own way to render a source that was put off.
    pub fn facts_rendering(
        &self,
        case: &CasePlan,
        render: impl Fn(&Source, &render::Context) -> Result<Rendered, Failure>,
    ) -> Result<StepFacts, Failure> {
        batch::first_facts(self.run_once(case, render))
    }

    fn run_once(
        &self,
        case: &CasePlan,
        render: impl Fn(&Source, &render::Context) -> Result<Rendered, Failure>,
    ) -> Verdict {
        let (mut verdict, kept) = self.client.run(case, |RenderRequest { errand, cluster }| {
            let context = render::Context { cluster: &cluster, ..self.context(&case.namespace) };
            match errand {
                Errand::Render(source) => render(&source, &context).map(Done::Rendered),
                Errand::Run(run) => render::run(&run, &context).map(Done::Ran),
            }
        });
        if let (Outcome::Failed(failure), Some(kept)) = (&mut verdict.outcome, kept) {
            *failure = failure.clone().detail(self.describe(&kept, case, &verdict.steps));
        }
        verdict
    }

    pub fn inquire(&self, inquiry: Inquiry) -> Result<Rulings, Failure> {
        self.client.inquire(inquiry)
    }

    fn describe(&self, kept: &Kept, case: &CasePlan, steps: &[StepFacts]) -> String {
        match kept {
            Kept::In { kubeconfig, has_fixed_port } => format!(
                "Its objects are kept for {}, or until `kubetrial down`{}:\n  kubectl --kubeconfig {} -n {} get {}",
                humantime::format_duration(self.idle),
                if *has_fixed_port { ", or until another case needs the suite's `webhookPort`" } else { "" },
                shell::quote(&kubeconfig.to_string_lossy()),
                case.namespace,
                shell::quote(&kinds_to_show(steps)),
            ),
            Kept::NoRoom => "Its objects are not kept, as too many clusters are kept already. Run it alone.".into(),
        }
    }
}

/// Says so, and returns true, if a run on an existing cluster has not removed all that it made.
pub fn report_leftovers(context: &str) -> bool {
    let trouble = existing::leftovers(context).unwrap_or_else(|error| Some(error.to_string()));
    let advice = format!("Remove the cause, and run `kubetrial down --context {}`.", shell::quote(context));
    trouble.inspect(|trouble| eprintln!("error: {trouble}\n{advice}")).is_some()
}

/// kubectl's `all` leaves out custom resources and much else. A refused object's kind may not even exist.
fn kinds_to_show(steps: &[StepFacts]) -> String {
    let admitted = steps.iter().filter(|step| step.refusals.is_empty()).flat_map(|step| &step.inputs);
    let kinds: BTreeSet<_> = admitted.map(|input| input.kind.to_lowercase() + ",").collect();
    kinds.into_iter().chain(["all,events".into()]).collect()
}
