//! Finds the manifests that deploy a project's operator: a kubebuilder overlay, a chart, or plain files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use kubetrial_engine::stand_in;
use kubetrial_format::read_manifests;
use kubetrial_format::write::{flow, literal};
use kubetrial_model::{Json, kind};
use kubetrial_report::relative;
use serde_json::{Value, json};

use crate::commands::init::charts::render;
use crate::commands::init::draft::{Draft, DraftSuite};
use crate::commands::init::project::{Project, has_directory, is_built_in};

const DEPLOY_DIRECTORIES: [&str; 6] = ["deploy", "manifest", "install", "example", "k8s", "kubernetes"];
const OPERATOR_WORDS: [&str; 3] = ["operator", "controller", "manager"];

/// One way to deploy the operator.
pub struct Installation {
    /// For messages.
    pub path: PathBuf,
    /// With `source`, an entry of `install`.
    pub source_key: &'static str,
    pub source: Value,
    pub objects: Vec<Value>,
    pub workload: Value,
}

impl Installation {
    pub fn workload_name(&self) -> String {
        format!("{}/{}", self.workload.kind(), self.workload.name())
    }

    /// The default container, or else the first.
    pub fn container(&self) -> &Value {
        let pod = &self.workload["spec"]["template"];
        stand_in::container(pod, None).unwrap_or(&pod["spec"]["containers"][0])
    }

    /// The value of `runs`.
    pub fn format_runs(&self) -> Value {
        match stand_in::container(&self.workload["spec"]["template"], None) {
            Ok(_) => literal(&self.workload_name()).into(),
            Err(_) => json!({"workload": literal(&self.workload_name()), "container": self.container()["name"]}),
        }
    }

    /// False for an object of an add-on that the test cluster lacks, such as a ServiceMonitor.
    pub fn can_install(&self, object: &Value, project: &Project) -> bool {
        let is_its_crd = |crd: &Value| kind::CRD.describes(crd) && crd["spec"]["group"] == object.group();
        is_built_in(object)
            || object.group() == "cert-manager.io"
            || project.defines(object)
            || self.objects.iter().any(is_its_crd)
    }
}

/// The likeliest comes first, and each is rendered only when it is asked for.
pub fn find_installations<'a>(
    project: &'a Project,
    paths: &'a DraftSuite,
    bin_dir: Option<&'a Path>,
    draft: &mut Draft,
) -> impl Iterator<Item = Installation> + use<'a> {
    let render_source = move |path: &Path, source_key, source: Value| {
        let manifests = render(&format!("input:\n  {source_key}: {}\n", flow(&source)), paths, bin_dir)?;
        let objects = manifests.into_iter().map(|manifest| manifest.object).collect();
        Ok(build_installation(project, path, source_key, source, objects))
    };
    let mut overlays = project.list_crd_ancestors().map(|directory| directory.join("config/default"));
    let overlay = overlays.find(|directory| directory.join("kustomization.yaml").is_file()).and_then(|directory| {
        let rendered = render_source(&directory, "kustomize", paths.path_to(&directory).into());
        rendered
            .map_err(|failure| draft.leave_out(&format!("the operator of {}", relative(&directory)), &failure))
            .ok()?
    });
    let charts = project
        .charts
        .iter()
        .sorted_by_key(|chart| !has_operator_word(&chart.file_name().unwrap_or_default().to_string_lossy()));
    // The suite of the charts says why one does not render.
    let charts = charts.filter_map(move |chart| {
        render_source(chart, "helm", json!({"chart": paths.path_to(chart), "namespace": "operator-system"})).ok()?
    });
    let files = project.workload_files.iter().filter(|file| has_directory(&project.root, file, &DEPLOY_DIRECTORIES));
    overlay.into_iter().chain(charts).chain(files.filter_map(move |file| read_plain_files(project, file, paths)))
}

/// Takes `file`, and unless it has its own RBAC, the files beside it that hold only what a workload refers to.
fn read_plain_files(project: &Project, file: &Path, paths: &DraftSuite) -> Option<Installation> {
    let read_objects =
        |file: &Path| Some(read_manifests(file).ok()?.into_iter().map(|manifest| manifest.object).collect_vec());
    let identify = |object: &Value| format!("{}/{}", object.kind(), object.name());
    let mut objects = read_objects(file)?;
    let mut files = Vec::new();
    if find_operator(&objects, project).is_none() {
        let mut names: BTreeSet<String> = objects.iter().map(identify).collect();
        // Of `rbac.yaml` and `cw-rbac.yaml`, the shorter name is the default.
        let siblings = kubetrial_format::manifest_files(file.parent()?).ok()?.into_iter();
        for sibling in siblings.sorted_by_key(|sibling| sibling.as_os_str().len()) {
            let is_support = |object: &Value| {
                object.group() == kind::RBAC
                    || [&kind::NAMESPACE, &kind::SERVICE_ACCOUNT, &kind::CONFIG_MAP, &kind::SERVICE]
                        .iter()
                        .any(|kind| kind.describes(object))
            };
            let sibling_objects = read_objects(&sibling).unwrap_or_default();
            let is_new = sibling_objects.iter().all(|object| is_support(object) && !names.contains(&identify(object)));
            if is_new && !sibling_objects.is_empty() {
                names.extend(sibling_objects.iter().map(identify));
                objects.extend(sibling_objects);
                files.push(paths.path_to(&sibling));
            }
        }
    }
    let source = if files.is_empty() {
        paths.path_to(file).into()
    } else {
        files.into_iter().chain([paths.path_to(file)]).collect()
    };
    build_installation(project, file, "file", source, objects)
}

fn build_installation(
    project: &Project,
    path: &Path,
    source_key: &'static str,
    source: Value,
    objects: Vec<Value>,
) -> Option<Installation> {
    // A kubebuilder overlay deploys nothing but the operator.
    let only_workload = || list_workloads(&objects).next().filter(|_| source_key == "kustomize");
    let workload = find_operator(&objects, project).or_else(only_workload)?.clone();
    Some(Installation { path: path.to_owned(), source_key, source, objects, workload })
}

fn list_workloads(objects: &[Value]) -> impl Iterator<Item = &Value> {
    objects.iter().filter(|object| stand_in::KINDS.iter().any(|kind| kind.describes(object)))
}

fn has_operator_word(name: &str) -> bool {
    OPERATOR_WORDS.iter().any(|word| name.contains(word))
}

/// The workload whose ServiceAccount is bound to a role for one of the project's API groups.
fn find_operator<'a>(objects: &'a [Value], project: &Project) -> Option<&'a Value> {
    let manages_project = |workload: &&Value| {
        let account = workload["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap_or("default");
        let is_bound = |role: &&Value| {
            let names_role = |binding: &&Value| {
                binding["roleRef"]["kind"] == role.kind() && binding["roleRef"]["name"] == role.name()
            };
            let mut subjects = objects.iter().filter(names_role).flat_map(|binding| binding["subjects"].items());
            subjects.any(|subject| subject["name"] == account)
        };
        let roles = objects.iter().filter(|object| object["rules"].is_array()).filter(is_bound);
        let mut groups = roles.flat_map(|role| role["rules"].items()).flat_map(|rule| rule["apiGroups"].items());
        groups.any(|group| group == "*" || project.crds.iter().any(|crd| crd["spec"]["group"] == *group))
    };
    let candidates = list_workloads(objects).filter(manages_project);
    // A subchart's workloads have the name of the release and their own after it.
    candidates.min_by_key(|workload| (!has_operator_word(workload.name()), workload.name().len()))
}
