//! The custom resources to start from, each with the nodes and objects that it needs around it.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use itertools::Itertools;
use kubetrial_engine::plan::{ClusterInfo, SuitePlan};
use kubetrial_engine::render;
use kubetrial_format::{Case, LoadOptions, read_manifests, scenario_stem};
use kubetrial_model::{
    Action, Failure, Install, Json, Location, Manifest, NAMESPACE, NamespaceOptions, Node, Scenario, Source,
    SourcePart, kind,
};
use kubetrial_report::failure_text;
use kubetrial_variants::{Path, Schema, fingerprint};
use serde_json::{Value, json};

/// Each takes a share of the budget.
const MOST_OF_A_KIND: usize = 3;

#[derive(Clone)]
pub struct Sample {
    pub object: Value,
    pub at: Location,
    /// A file that holds one object, and that object. The sample is that, or a patch away from it.
    pub file: Option<(PathBuf, Value)>,
    pub given: Vec<Value>,
    /// The files in which the Secrets of `given` are written.
    pub secret_files: Vec<PathBuf>,
    pub nodes: Vec<Node>,
    pub namespace: NamespaceOptions,
    pub schema: Schema,
    pub is_namespaced: bool,
}

impl Sample {
    pub fn title(&self) -> String {
        format!("{}/{}", self.object.kind(), self.object.name())
    }

    /// The sample in each namespace that the operator may watch. A case's own comes first, as trials can then run
    /// side by side.
    pub fn homes(&self, programs_namespace: Option<&str>) -> Vec<Self> {
        let written = self.object.namespace();
        let moved = |namespace: Option<&str>| {
            let mut moved = self.clone();
            let is_beside = |object: &&mut Value| object.namespace() == written;
            for object in moved.given.iter_mut().chain([&mut moved.object]).filter(is_beside) {
                json_patch::merge(object, &json!({"metadata": {"namespace": namespace}}));
            }
            moved
        };
        let mut homes = vec![moved(None)];
        homes.extend((self.is_namespaced && !written.is_empty()).then(|| self.clone()));
        homes.extend(programs_namespace.filter(|it| self.is_namespaced && *it != written).map(|it| moved(Some(it))));
        homes
    }
}

pub struct Finder<'a> {
    pub plan: &'a SuitePlan,
    pub options: &'a LoadOptions,
}

impl Finder<'_> {
    /// Manifests, or scenarios.
    pub fn in_files(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<Sample>> {
        let mut samples = Vec::new();
        for path in paths {
            let found = if scenario_stem(path).is_some() {
                let suites = kubetrial_format::discover(std::slice::from_ref(path), self.options)?;
                let cases = suites.into_iter().flat_map(|found| found.cases);
                let scenarios: Vec<_> = cases.map(|case| case.scenario).try_collect()?;
                let found = scenarios.iter().map(|scenario| self.in_scenario(scenario));
                found.flatten_ok().try_collect().map_err(|failure| anyhow!(failure_text(&failure)))?
            } else {
                let manifests = read_manifests(&std::path::absolute(path)?)?;
                let files = manifests.into_iter().chunk_by(|manifest| manifest.at.file.clone());
                files
                    .into_iter()
                    .flat_map(|(file, together)| self.among(&together.collect_vec(), Some(file)))
                    .collect_vec()
            };
            ensure!(!found.is_empty(), "--from {}: it has no custom resource to start from", path.display());
            samples.extend(found);
        }
        Ok(samples.into_iter().unique_by(|sample| fingerprint(&sample.object)).collect())
    }

    /// Of each kind, those few that show the most fields between them. A regression case's input is a last resort.
    pub fn in_cases(&self, cases: &[Case]) -> Vec<Sample> {
        let scenarios = cases.iter().filter_map(|case| case.scenario.as_ref().ok());
        let (known_bugs, others): (Vec<_>, Vec<_>) =
            scenarios.partition(|it| it.tags.iter().any(|tag| tag == "regression"));
        let found =
            |scenarios: Vec<_>| scenarios.into_iter().flat_map(|it| self.in_scenario(it)).flatten().collect_vec();
        let mut all = Some(found(others)).filter(|all| !all.is_empty()).unwrap_or_else(|| found(known_bugs));
        let (mut chosen, mut shown) = (Vec::<Sample>::new(), HashSet::new());
        loop {
            let news = |sample: &Sample| fields(sample).filter(|field| !shown.contains(field)).count();
            all.retain(|sample| {
                let of_its_kind = chosen.iter().filter(|other| other.object.kind() == sample.object.kind());
                news(sample) > 0 && of_its_kind.count() < MOST_OF_A_KIND
            });
            let Some(best) = all.iter().position_min_by_key(|sample| Reverse(news(sample))) else { return chosen };
            shown.extend(fields(&all[best]));
            chosen.push(all.remove(best));
        }
    }

    fn in_scenario(&self, scenario: &Scenario<Source>) -> Result<Vec<Sample>, Failure> {
        let step = &scenario.steps[0];
        let is_admitted = step.expect.as_ref().is_none_or(|expect| !expect.has("denied"));
        let (Action::Input(input), true) = (&step.action, is_admitted) else { return Ok(Vec::new()) };
        let cluster = ClusterInfo { version: self.plan.cluster.expected_version()?, ..ClusterInfo::default() };
        let context =
            render::Context { namespace: NAMESPACE, cluster: &cluster, bin_dir: self.plan.cluster.bin_dir.as_deref() };
        let objects = |source| render::source(source, &context).map(|rendered| rendered.manifests().to_vec());
        let given = scenario.given.as_ref().map(objects).transpose()?.unwrap_or_default();
        let file = match &input.parts[..] {
            [only] if let SourcePart::File(file) = &only.value => Some(file.clone()),
            _ => None,
        };
        let mut samples = self.among(&objects(input)?, file);
        for sample in &mut samples {
            sample.given.splice(..0, given.iter().map(|manifest| manifest.object.clone()));
            sample.secret_files.extend(list_secret_files(&given));
            (sample.nodes, sample.namespace) = (scenario.nodes.clone(), scenario.namespace.clone());
        }
        Ok(samples)
    }

    /// A sample is given the built-in objects beside it, and the other kinds of custom resource before it.
    fn among(&self, manifests: &[Manifest], file: Option<PathBuf>) -> Vec<Sample> {
        let file = file.and_then(|file| {
            let only = read_manifests(&file).ok()?.into_iter().exactly_one().ok()?;
            Some((only.at.file, only.object))
        });
        let is_custom = |object: &Value| self.crd_of(object).is_some() || !is_built_in(object.group());
        let custom = manifests.iter().enumerate().filter(|(_, manifest)| is_custom(&manifest.object));
        let sample = |(index, Manifest { object, at, .. }): (usize, &Manifest)| {
            let is_given =
                |(other, it): &(usize, &Value)| !is_custom(it) || *other < index && it.kind() != object.kind();
            let given = manifests.iter().map(|manifest| &manifest.object).enumerate().filter(is_given);
            let bare = json!({"spec": {"group": object.group(), "names": {"kind": object.kind()}}});
            let crd = self.crd_of(object).unwrap_or(&bare);
            Sample {
                object: as_new(object),
                at: at.clone(),
                file: file.clone(),
                given: given.map(|(_, object)| object.clone()).collect(),
                secret_files: list_secret_files(manifests),
                nodes: Vec::new(),
                namespace: NamespaceOptions::default(),
                schema: Schema::of_crd(crd, object.api_version().rsplit('/').next().unwrap_or_default()),
                is_namespaced: crd["spec"]["scope"] != "Cluster",
            }
        };
        custom.map(sample).collect()
    }

    fn installed(&self) -> impl Iterator<Item = &Value> {
        let entries = self.plan.install.iter();
        let objects = entries.filter_map(|it| if let Install::Objects(all) = &it.value { Some(all) } else { None });
        objects.flatten().map(|manifest| &manifest.object)
    }

    fn crd_of(&self, object: &Value) -> Option<&Value> {
        let defines = |spec: &Value| spec["group"] == object.group() && spec["names"]["kind"] == object.kind();
        self.installed().filter(|crd| kind::CRD.describes(crd) && defines(&crd["spec"])).last()
    }

    /// That of the first workload that a program stands in for.
    pub fn programs_namespace(&self) -> Option<String> {
        let runs = self.plan.install.iter().find_map(|entry| match &entry.value {
            Install::Program(program) => program.runs.as_ref(),
            _ => None,
        })?;
        let workload =
            self.installed().find(|it| it.kind() == runs.workload.kind && it.name() == runs.workload.name)?;
        Some(Some(workload.namespace()).filter(|namespace| !namespace.is_empty()).unwrap_or("default").to_owned())
    }
}

fn list_secret_files(manifests: &[Manifest]) -> Vec<PathBuf> {
    let secrets = manifests.iter().filter(|manifest| kind::SECRET.describes(&manifest.object));
    secrets.map(|manifest| manifest.at.file.clone()).dedup().collect()
}

pub fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

/// A sample may have been saved from a cluster, and a trial must be able to name it.
fn as_new(object: &Value) -> Value {
    let (mut new, metadata) = (object.clone(), &object["metadata"]);
    let name = metadata["name"].as_str().map_or_else(|| format!("{}a", metadata["generateName"].text()), Into::into);
    let metadata = json!({"name": name, "generateName": null, "uid": null, "resourceVersion": null, "generation": null,
        "creationTimestamp": null, "managedFields": null});
    json_patch::merge(&mut new, &json!({"metadata": metadata, "status": null}));
    new
}

fn fields(sample: &Sample) -> impl Iterator<Item = String> {
    let mut places = vec![Path::default()];
    let each = std::iter::from_fn(move || places.pop().inspect(|place| places.extend(place.children(&sample.object))));
    each.map(|place| format!("{} {}", sample.object.kind(), place.keys().format(".")))
}
