//! The suite for a project's charts: where the pods of each may run, as it is today.

use std::path::Path;

use kubetrial_engine::plan::{ClusterInfo, Rendered};
use kubetrial_engine::{Needs, render};
use kubetrial_format::write::{block, flow, scalar};
use kubetrial_model::{Action, Failure, Json, Manifest, kind};
use kubetrial_report::relative;
use serde_json::{Value, json};

use super::draft::{Draft, DraftSuite, free_name};
use super::project::Project;
use crate::recording::Recorded;
use crate::session::{ClusterArgs, run_all};

const NODES: &str = "\
nodes:
  - {name: worker, count: 3}
  - {name: dedicated, taints: [\"dedicated=infra:NoSchedule\"]}
  - {name: cordoned, state: Cordoned}
";

/// A chart that renders with its default values.
struct Chart<'a> {
    path: &'a Path,
    /// The scenario's `input`.
    input: String,
    objects: Vec<Value>,
}

/// Writes the suite to `draft`. With a `cluster`, it tries each chart first.
pub fn write(
    project: &Project,
    directory: &Path,
    cluster: Option<&ClusterArgs>,
    bin_dir: Option<&Path>,
    draft: &mut Draft,
) {
    let paths = DraftSuite::untried(directory.to_owned());
    let mut charts = Vec::new();
    for (path, chart) in run_all(&project.charts, |path| (path, load_chart(project, path, &paths, bin_dir))) {
        match chart {
            Ok(chart) => charts.push(chart),
            Err(failure) => drop(draft.leave_out(&format!("the chart {}", relative(path)), &failure)),
        }
    }
    let needs_crds = charts.iter().flat_map(|chart| &chart.objects).any(|object| project.defines(object));
    let crd_paths = if needs_crds { project.crd_paths() } else { Vec::new() };
    let suite = DraftSuite::open(
        directory.to_owned(),
        &crd_paths,
        Needs::EVERYTHING,
        cluster.filter(|_| !charts.is_empty()),
        draft,
    );
    let mut names = Vec::new();
    let mut scenarios = Vec::new();
    for (path, scenario) in run_all(&charts, |chart| (chart.path, build_scenario(chart, &suite))) {
        match scenario {
            Ok(text) => scenarios.push((directory.join(free_name(path, &mut names) + ".scenario.yaml"), text)),
            Err(failure) => drop(draft.leave_out(&format!("the chart {}", relative(path)), &failure)),
        }
    }
    if !scenarios.is_empty() {
        let suite_text = format!("description: The project's charts.\n{}", suite.format_install(&crd_paths));
        draft.files.push((directory.join("kubetrial.yaml"), suite_text));
        draft.files.extend(scenarios);
    }
}

/// Leaves out the project's own CRDs: the API server takes seconds to create a large one, in each run of the case.
fn load_chart<'a>(
    project: &Project,
    path: &'a Path,
    paths: &DraftSuite,
    bin_dir: Option<&Path>,
) -> Result<Chart<'a>, Failure> {
    let mut input = format!("input:\n  helm: {}\n", flow(&json!({"chart": paths.path_to(path)})));
    let manifests = render(&input, paths, bin_dir)?;
    let is_own_crd =
        |object: &Value| kind::CRD.describes(object) && project.crds.iter().any(|crd| crd.name() == object.name());
    let (crds, objects): (Vec<_>, Vec<_>) = manifests.into_iter().map(|manifest| manifest.object).partition(is_own_crd);
    if !crds.is_empty() && !objects.is_empty() {
        input += "  exclude:\n";
        input.extend(crds.iter().map(|crd| format!("    - {}\n", scalar(&format!("{}/{}", crd.kind(), crd.name())))));
    }
    Ok(Chart { path, input, objects })
}

fn build_scenario(Chart { input, objects, .. }: &Chart, suite: &DraftSuite) -> Result<String, Failure> {
    let placed = format!("description: Where the chart's pods can run, with its default values.\n{NODES}{input}");
    let admitted =
        format!("description: The chart is admitted with its default values.\n{input}expect: {{admitted: true}}\n");
    // One survey is enough, as the case is then tried.
    let survey_placement = || {
        let (session, mut plan) = suite.plan_case(&placed).ok()?;
        plan.survey = true;
        let expect = Recorded::new(&session.facts(&plan).ok()?, &plan).ok()?.to_expect(true);
        Some(format!("{placed}{}\n", block("expect", &json!({"placement": expect.get("placement")?})).join("\n")))
    };
    let has_workload = objects.iter().any(|object| kind::WORKLOADS.iter().any(|kind| kind.describes(object)));
    let try_scenario = |text: &String| suite.try_all(vec![text.clone()]).into_iter().collect::<Result<(), _>>();
    match has_workload.then(survey_placement).flatten().filter(|text| try_scenario(text).is_ok()) {
        Some(text) => Ok(text),
        None => try_scenario(&admitted).map(|()| admitted),
    }
}

pub fn render(text: &str, bench: &DraftSuite, bin_dir: Option<&Path>) -> Result<Vec<Manifest>, Failure> {
    let Some(case) = bench.case(text) else { return Ok(Vec::new()) };
    let default =
        ClusterInfo { version: kubetrial_cluster::binaries::DEFAULT_VERSION.to_owned(), ..ClusterInfo::default() };
    let cluster = bench.session.as_ref().map_or(&default, |session| session.info());
    let Action::Input(source) = case.scenario?.steps.swap_remove(0).action else { return Ok(Vec::new()) };
    match render::source(&source, &render::Context { namespace: "default", cluster, bin_dir }) {
        Ok(Rendered::Objects(objects)) => Ok(objects),
        Ok(Rendered::Refused { stderr, .. }) => {
            Err(Failure::scenario("it needs values").note(kubetrial_model::Note::Output(stderr)))
        }
        Err(failure) if failure.kind == kubetrial_model::FailureKind::Scenario => Err(failure),
        // Without Helm, nothing is known against the chart.
        _ => Ok(Vec::new()),
    }
}
