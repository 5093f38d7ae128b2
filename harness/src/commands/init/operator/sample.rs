//! Ranks a project's samples by how likely each is to exercise the operator: the plainest of the main kind first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use kubetrial_format::write::{block, literal};
use kubetrial_model::{Json, kind};
use serde_json::{Value, json};

use super::nodes::build_node_group;
use crate::commands::init::draft::DraftSuite;
use crate::commands::init::project::{Project, SAMPLE_DIRECTORIES, has_directory, is_built_in};

/// How many samples are tried of the main kind, and of each next one.
const SAMPLE_COUNTS: [usize; 3] = [3, 1, 1];
/// Words in the file name of a sample that is meant for a first try.
const PLAIN_WORDS: [&str; 7] = ["sample", "basic", "simple", "quick", "default", "getting-started", "example"];

/// Beside the scenario, it holds a sample that has no file of its own.
const SAMPLE_FILE: &str = "sample.yaml";

/// A custom resource, and the other objects that it needs.
pub struct Sample<'a> {
    /// `None` for one that the operator's own manifests hold.
    pub file: Option<&'a Path>,
    pub object: &'a Value,
    /// Each with its file.
    given: Vec<(&'a Path, &'a Value)>,
    project: &'a Project,
    feature_labels: &'a BTreeMap<String, String>,
}

/// `installed` are the objects of the operator's manifests, and `feature_labels` are for the nodes.
pub fn rank_samples<'a>(
    project: &'a Project,
    installed: &'a [Value],
    feature_labels: &'a BTreeMap<String, String>,
) -> Vec<Sample<'a>> {
    let is_usable = |objects: &[Value]| objects.iter().all(|object| is_built_in(object) || project.defines(object));
    let files = project.custom_resource_files.iter().filter(|(_, objects)| is_usable(objects));
    let (sample_files, other_files): (Vec<_>, Vec<_>) =
        files.partition(|(file, _)| has_directory(&project.root, file, &SAMPLE_DIRECTORIES));
    let files = if sample_files.is_empty() { other_files } else { sample_files };
    let in_files = files.iter().flat_map(|(file, objects)| objects.iter().map(|object| (file.as_path(), object)));
    let all_objects = in_files.collect_vec();
    let candidates = all_objects
        .iter()
        .map(|(file, object)| (Some(*file), *object))
        .chain(installed.iter().map(|object| (None, object)));
    let candidates = candidates.filter(|(_, object)| project.defines(object) && !object.name().is_empty());
    let by_kind = candidates.into_group_map_by(|(_, object)| object.kind());

    // The main kind has the most samples, and a larger schema than the kinds that only configure it.
    let get_weight = |kind: &str, sample_count: usize| {
        let crd = project.crds.iter().find(|crd| crd["spec"]["names"]["kind"] == kind);
        sample_count * crd.map_or(0, |crd| crd["spec"]["versions"][0].to_string().len().isqrt())
    };
    let kinds =
        by_kind.into_iter().sorted_by_cached_key(|(kind, samples)| (Reverse(get_weight(kind, samples.len())), *kind));
    let ranked = kinds.zip(SAMPLE_COUNTS).flat_map(|((_, samples), count)| {
        let samples = samples.into_iter().map(|(file, object)| Sample {
            file,
            object,
            given: find_dependencies(file, object, &all_objects),
            project,
            feature_labels,
        });
        samples.sorted_by_cached_key(Sample::get_rank).unique_by(|sample| sample.object.to_string()).take(count)
    });
    ranked.collect()
}

/// The other objects of the sample's file, and those of other files that it names. Another of its own kind is none.
fn find_dependencies<'a>(
    file: Option<&Path>,
    sample: &Value,
    all_objects: &[(&'a Path, &'a Value)],
) -> Vec<(&'a Path, &'a Value)> {
    let others = all_objects.iter().copied().filter(|(_, object)| object.kind() != sample.kind());
    let (mut given, elsewhere): (Vec<_>, Vec<_>) = others.partition(|(other_file, _)| Some(*other_file) == file);
    let mut names = BTreeSet::new();
    collect_references(&sample["spec"], "", &mut names);
    for (field, name) in names {
        // `flavors[].name` refers to a ResourceFlavor, and `auth.secretName` to a Secret.
        let is_meant = |object: &Value| {
            let last_word = &object.kind()[object.kind().rfind(char::is_uppercase).unwrap_or(0)..];
            object.name() == name && field.contains(&last_word.to_lowercase())
        };
        if !given.iter().any(|(_, object)| is_meant(object)) {
            given.extend(
                elsewhere
                    .iter()
                    .filter(|(_, object)| is_meant(object))
                    .min_by_key(|(_, object)| object.to_string().len()),
            );
        }
    }
    given
}

/// Collects each string with its field path, in lower case.
fn collect_references<'a>(value: &'a Value, field_path: &str, references: &mut BTreeSet<(String, &'a str)>) {
    match value {
        Value::String(text) => drop(references.insert((field_path.to_lowercase(), text))),
        Value::Array(items) => items.iter().for_each(|item| collect_references(item, field_path, references)),
        Value::Object(fields) => {
            fields.iter().for_each(|(key, child)| collect_references(child, &format!("{field_path}.{key}"), references))
        }
        _ => {}
    }
}

impl Sample<'_> {
    /// A lower one is plainer.
    fn get_rank(&self) -> impl Ord + use<> {
        let file_name = self.file.and_then(Path::file_name).unwrap_or_default().to_string_lossy().to_lowercase();
        let is_named_plain = PLAIN_WORDS.iter().any(|word| file_name.contains(word))
            || file_name.contains(&self.object.kind().to_lowercase());
        let size: usize = self.list_objects().map(|object| object.to_string().len()).sum();
        let has_workload =
            self.given.iter().any(|(_, object)| kind::WORKLOADS.iter().any(|kind| kind.describes(object)));
        let is_scaffolded =
            self.file.and_then(Path::parent).is_some_and(|directory| directory.ends_with("config/samples"));
        (
            self.file.is_none(),
            self.object["spec"].is_null(),
            has_workload,
            !is_scaffolded,
            !is_named_plain,
            size,
            self.file.map(|file| file.as_os_str().len()),
        )
    }

    fn list_objects(&self) -> impl Iterator<Item = &Value> {
        self.given.iter().map(|(_, object)| *object).chain([self.object])
    }

    /// For messages.
    pub fn describe(&self) -> String {
        self.file.map_or_else(|| format!("{}/{}", self.object.kind(), self.object.name()), kubetrial_report::relative)
    }

    /// The object of a sample that has no file. The rest of its metadata belongs to the release that rendered it.
    fn build_own_object(&self) -> Value {
        let mut object = self.object.clone();
        object["metadata"] = json!({"name": object.name()});
        object
    }

    /// The files of the scenario, for the suite of `paths`.
    pub fn format_files(&self, paths: &DraftSuite, expect: &Value) -> Vec<(PathBuf, String)> {
        let mut files =
            vec![("sample.scenario.yaml", self.format_with_input(paths, json!({"file": SAMPLE_FILE}), expect))];
        if self.file.is_none() {
            let object = self.build_own_object();
            let lines = object.as_object().into_iter().flatten().flat_map(|(key, value)| block(key, value));
            files.push((SAMPLE_FILE, lines.map(|line| line + "\n").collect()));
        }
        files.into_iter().map(|(name, text)| (paths.dir.join(name), text)).collect()
    }

    /// The scenario's text for a trial, before any file is written.
    pub fn format_scenario(&self, paths: &DraftSuite, expect: &Value) -> String {
        self.format_with_input(paths, kubetrial_model::map_strings(self.build_own_object(), &[], &literal), expect)
    }

    /// `own_input` is the `input` of a sample that has no file.
    fn format_with_input(&self, paths: &DraftSuite, own_input: Value, expect: &Value) -> String {
        let build_source = |file: &Path, included: &[&Value]| {
            let mut source = json!({"file": paths.path_to(file)});
            let objects = self.project.custom_resource_files.get(file).into_iter().flatten();
            let excluded = objects.filter(|object| !included.contains(object));
            let excluded =
                excluded.map(|object| literal(&format!("{}/{}", object.kind(), object.name()))).collect_vec();
            if !excluded.is_empty() {
                source["exclude"] = excluded.into();
            }
            source
        };
        let by_file = self.given.iter().copied().into_group_map();
        let given: Value = by_file
            .iter()
            .sorted_by_key(|(file, _)| **file)
            .map(|(file, objects)| build_source(file, objects))
            .collect();
        let input = match self.file {
            Some(file) => build_source(file, &[self.object]),
            None => own_input,
        };
        let mut lines = vec!["description: The operator acts on a sample, and breaks no rule.".to_owned()];
        lines.extend(block("nodes", &json!([build_node_group(self.list_objects(), self.feature_labels)])));
        lines.extend(if self.given.is_empty() { Vec::new() } else { block("given", &given) });
        lines.extend(block("input", &input));
        lines.extend(block("expect", expect));
        lines.join("\n") + "\n"
    }
}
