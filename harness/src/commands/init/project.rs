//! Finds a repository's CRDs, samples and charts. It skips vendored code and broken fixtures, which are not its own
//! API.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use kubetrial_engine::stand_in;
use kubetrial_format::{TextFile, manifest_files, parse_manifests};
use kubetrial_model::{Json, Manifest};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use crate::parallel::in_parallel;

const PARSER_THREADS: usize = 4;
/// Folders of other people's code, and of files that are broken on purpose.
const FOREIGN: [&str; 6] = ["vendor", "node_modules", "third_party", "testdata", "fixtures", "target"];

/// Words in the name of a directory of samples.
pub const SAMPLE_DIRECTORIES: [&str; 2] = ["sample", "example"];

#[derive(Default)]
pub struct Project {
    pub root: PathBuf,
    /// Files that hold nothing but CRDs; no CRD is in two of them.
    pub crd_files: Vec<PathBuf>,
    pub crds: Vec<Value>,
    /// Files with objects of those CRDs, by the folder of samples that they are in.
    pub samples: BTreeMap<PathBuf, Vec<PathBuf>>,
    pub charts: Vec<PathBuf>,
    /// Every file with an object of those CRDs, and all of its objects.
    pub custom_resource_files: BTreeMap<PathBuf, Vec<Value>>,
    /// The files that may hold a Deployment, StatefulSet or DaemonSet.
    pub workload_files: Vec<PathBuf>,
}

impl Project {
    pub fn scan(root: &Path) -> Self {
        let mut project = Self { root: root.to_owned(), ..Self::default() };
        let mut files = Vec::new();
        let mut walk = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_own);
        while let Some(entry) = walk.next() {
            let Some(dir) = entry.ok().filter(|entry| entry.file_type().is_dir()).map(DirEntry::into_path) else {
                continue;
            };
            if dir.join("Chart.yaml").is_file() {
                let chart = kubetrial_format::read_value(&dir.join("Chart.yaml")).unwrap_or_default();
                files.extend(manifest_files(&dir.join("crds/**")).unwrap_or_default());
                project.charts.extend((chart["type"] != "library").then_some(dir));
                walk.skip_current_dir();
            } else {
                files.extend(manifest_files(&dir).unwrap_or_default());
            }
        }
        // Of several copies of a CRD, the generated one is the source of the others.
        files.sort_by_key(|file| {
            let in_chart = project.charts.iter().any(|chart| file.starts_with(chart));
            (in_chart, has_directory(root, file, &["test", "hack"]), !has_directory(root, file, &["bases"]))
        });
        let texts: Vec<_> = files.iter().filter_map(|file| Some((file, TextFile::read(file).ok()?))).collect();
        // A copy, as in a chart or an older release's documentation, need not be parsed.
        let mut parsed_texts = HashSet::new();
        let texts = texts.iter().filter(|(_, content)| parsed_texts.insert(&content.text)).collect_vec();
        let (crd_texts, other_texts): (Vec<_>, Vec<_>) =
            texts.into_iter().partition(|(_, content)| content.text.contains("openAPIV3Schema"));
        let parse = |(file, content): &(&PathBuf, TextFile)| parse_manifests(content, file).unwrap_or_default();
        for (entry, objects) in crd_texts.iter().zip(in_parallel(PARSER_THREADS, crd_texts.iter().copied(), parse)) {
            project.add_crds(entry.0, objects);
        }
        let groups: BTreeSet<String> =
            project.crds.iter().map(|crd| format!("{}/", crd["spec"]["group"].text())).collect();
        for entry @ (file, content) in other_texts.into_iter().chain(crd_texts) {
            if stand_in::KINDS.iter().any(|kind| content.text.contains(&format!("\nkind: {}", kind.name))) {
                project.workload_files.push(file.to_path_buf());
            }
            let is_test =
                has_directory(root, file, &["test", "hack"]) && !has_directory(root, file, &SAMPLE_DIRECTORIES);
            if is_test || project.crd_files.contains(file) || !groups.iter().any(|group| content.text.contains(group)) {
                continue;
            }
            let objects = parse(entry).into_iter().map(|manifest| manifest.object).collect_vec();
            if objects.iter().any(|object| project.defines(object)) {
                let is_samples = |directory: &&Path| has_directory(root, &directory.join("file"), &SAMPLE_DIRECTORIES);
                if let Some(directory) = file.ancestors().skip(1).filter(is_samples).last() {
                    project.samples.entry(directory.to_owned()).or_default().push(file.to_path_buf());
                }
                project.custom_resource_files.insert(file.to_path_buf(), objects);
            }
        }
        project
    }

    fn add_crds(&mut self, file: &Path, objects: Vec<Manifest>) {
        let is_new = |crd: &Value| {
            crd["apiVersion"] == "apiextensions.k8s.io/v1"
                && crd["spec"]["names"]["kind"].is_string()
                && self.crds.iter().all(|known| known["metadata"]["name"] != crd["metadata"]["name"])
        };
        if !objects.is_empty() && objects.iter().all(|manifest| is_new(&manifest.object)) {
            self.crd_files.push(file.to_owned());
            self.crds.extend(objects.into_iter().map(|manifest| manifest.object));
        }
    }

    /// The directories of the project above its CRDs, innermost first.
    pub fn list_crd_ancestors(&self) -> impl Iterator<Item = &Path> {
        self.crd_files
            .iter()
            .flat_map(|file| file.ancestors().skip(1))
            .filter(|directory| directory.starts_with(&self.root))
    }

    /// Whether one of its CRDs is this object's.
    pub fn defines(&self, object: &Value) -> bool {
        let group = object["apiVersion"].as_str().and_then(|version| Some(version.split_once('/')?.0));
        self.crds
            .iter()
            .any(|crd| crd["spec"]["names"]["kind"] == object["kind"] && crd["spec"]["group"].as_str() == group)
    }

    /// The CRD files, with a folder in place of its files where it holds no others, so that new ones are picked up.
    pub fn crd_paths(&self) -> Vec<PathBuf> {
        let whole_folder = |file: &PathBuf| {
            let folder = file.parent()?;
            manifest_files(folder).ok()?.iter().all(|other| self.crd_files.contains(other)).then(|| folder.to_owned())
        };
        let paths = self.crd_files.iter().map(|file| whole_folder(file).unwrap_or_else(|| file.clone()));
        paths.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// Whether every cluster serves the API group of `object`.
pub fn is_built_in(object: &Value) -> bool {
    const ADD_ON_GROUPS: [&str; 3] = ["gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io"];
    let group = object.group();
    !group.contains('.') || group.ends_with(".k8s.io") && !ADD_ON_GROUPS.contains(&group)
}

/// The files up to `max_depth` below `directory`, without vendored code and fixtures.
pub fn walk_own_files(directory: &Path, max_depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkDir::new(directory).max_depth(max_depth).sort_by_file_name().into_iter().filter_entry(is_own);
    walk.flatten().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path)
}

fn is_own(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_suite = || entry.file_type().is_dir() && !kubetrial_format::suite_files(entry.path()).is_empty();
    entry.depth() == 0 || !(name.starts_with('.') || FOREIGN.contains(&&*name) || is_suite())
}

/// Whether a folder between the two has one of these words in its name.
pub fn has_directory(root: &Path, file: &Path, words: &[&str]) -> bool {
    let folders = file.parent().and_then(|parent| parent.strip_prefix(root).ok()).into_iter().flatten();
    folders.map(|name| name.to_string_lossy().to_lowercase()).any(|name| words.iter().any(|word| name.contains(word)))
}
