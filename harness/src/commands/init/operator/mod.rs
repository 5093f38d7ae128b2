//! The suite that builds a project's operator and runs it in place of its workload, with one sample that it acts on.

mod build;
mod dockerfile;
mod manifests;
mod nodes;
mod sample;
mod trial;

use std::path::Path;

use kubetrial_engine::Needs;
use kubetrial_format::write::{flow, literal, scalar};
use kubetrial_model::{Failure, Json, kind};
use kubetrial_report::{print, relative};
use serde_json::{Map, Value, json};

use self::build::Build;
use self::manifests::Installation;
use self::sample::Sample;
use super::draft::{Draft, DraftSuite, describe_failure};
use super::project::Project;
use crate::session::ClusterArgs;

/// Each one that is tried costs the start of a cluster.
const MAX_INSTALLATIONS: usize = 3;

/// Writes the suite to `draft`. With a `cluster`, it builds the operator and tries the suite first.
pub fn write(
    project: &Project,
    directory: &Path,
    cluster: Option<&ClusterArgs>,
    bin_dir: Option<&Path>,
    draft: &mut Draft,
) {
    let paths = DraftSuite::untried(directory.to_owned());
    let mut fallback = None;
    for installation in manifests::find_installations(project, &paths, bin_dir, draft).take(MAX_INSTALLATIONS) {
        let build = build::find_build(project, installation.container());
        let feature_labels = nodes::find_feature_labels(&build.directory);
        let samples = sample::rank_samples(project, &installation.objects, &feature_labels);
        let suite_text = format_suite(project, &installation, &build, &samples, &paths);
        let build_draft = |selected: Option<(&Sample, Value)>| {
            let mut part =
                Draft { files: vec![(directory.join("kubetrial.yaml"), suite_text.clone())], notes: Vec::new() };
            match selected {
                Some((sample, expect)) => part.files.extend(sample.format_files(&paths, &expect)),
                None => part.notes.push("the suite operator has no case: the project has no sample".to_owned()),
            }
            part
        };
        let mut untried = build_draft(samples.first().map(|sample| (sample, trial::build_default_expect())));
        let Some(cluster) = cluster else { return draft.append(untried) };
        print(format!("trying the operator {} of {}", installation.workload_name(), relative(&installation.path)));
        match open_suite(directory, &suite_text, cluster) {
            Ok(suite) => {
                let selected = trial::select_sample(&suite, &samples, draft);
                return draft.append(build_draft(selected));
            }
            Err(failure) => {
                untried.notes.push(format!("the suite operator does not start yet: {}", describe_failure(&failure)));
                fallback.get_or_insert(untried);
            }
        }
    }
    match fallback {
        Some(untried) => draft.append(untried),
        None => draft.notes.push("found no manifests that deploy an operator for these CRDs".to_owned()),
    }
}

/// The directory is the process's working directory, so it must exist. An empty one counts as free.
fn open_suite(directory: &Path, text: &str, cluster: &ClusterArgs) -> Result<DraftSuite, Failure> {
    let describe_error = |error| Failure::scenario(format!("cannot create {}: {error}", relative(directory)));
    std::fs::create_dir_all(directory).map_err(describe_error)?;
    DraftSuite::from_text(directory.to_owned(), text, Needs::EVERYTHING, cluster)
}

fn format_suite(
    project: &Project,
    installation: &Installation,
    build: &Build,
    samples: &[Sample],
    paths: &DraftSuite,
) -> String {
    let mut lines = vec![format!("description: The operator, run as the pod of its {}.", installation.workload.kind())];
    lines.push("install:".to_owned());
    if !installation.objects.iter().any(|object| kind::CRD.describes(object)) {
        lines.extend(project.crd_paths().iter().map(|path| format!("  - file: {}", scalar(&paths.path_to(path)))));
    }
    lines.push(format!("  - {}: {}", installation.source_key, flow(&installation.source)));
    // Each case brings its own object of a sample's kind, and an operator may allow only one.
    let is_sample_kind = |object: &Value| samples.iter().any(|sample| sample.object.kind() == object.kind());
    let excluded = installation
        .objects
        .iter()
        .filter(|object| is_sample_kind(object) || !installation.can_install(object, project));
    let excluded: Value = excluded.map(|object| literal(&format!("{}/{}", object.kind(), object.name()))).collect();
    lines.extend((!excluded.items().is_empty()).then(|| format!("    exclude: {}", flow(&excluded))));

    let mut process = Map::new();
    if !build.build_command.is_empty() {
        process.insert(
            "build".into(),
            json!({"command": escape_words(&build.build_command), "dir": paths.path_to(&build.directory)}),
        );
    }
    let executable = build.executable.iter().map(|path| paths.path_to(path));
    process.insert("command".into(), executable.chain(escape_words(&build.arguments)).collect());
    process.insert("runs".into(), installation.format_runs());
    if !build.files.is_empty() {
        process.insert(
            "files".into(),
            build.files.iter().map(|(path, source)| (literal(path), paths.path_to(source))).collect(),
        );
    }
    process.extend(build.working_directory.iter().map(|path| ("workingDir".into(), literal(path).into())));
    if !build.env.is_empty() {
        process.insert("env".into(), build.env.iter().map(|(name, value)| (name.clone(), literal(value))).collect());
    }
    lines.push("  - process:".to_owned());
    for (key, value) in &process {
        match value.as_object().filter(|entries| key == "files" && entries.len() > 1) {
            Some(entries) => {
                lines.push(format!("      {key}:"));
                lines
                    .extend(entries.iter().map(|(path, source)| format!("        {}: {}", scalar(path), flow(source))));
            }
            None => lines.push(format!("      {key}: {}", flow(value))),
        }
    }
    lines.join("\n") + "\n"
}

fn escape_words(words: &[String]) -> Vec<String> {
    words.iter().map(|word| literal(word)).collect()
}
