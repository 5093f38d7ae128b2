//! Works out how to build and start a project's operator, from its sources, its Dockerfile and its Makefile.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use kubetrial_model::Json;
use serde_json::Value;

use super::dockerfile::{Image, read_image};
use crate::commands::init::project::{Project, walk_own_files};

/// How deep below a module its main package and its Dockerfile are looked for.
const MAX_DEPTH: usize = 4;
/// A main package that has one of these runs controllers.
const CONTROLLER_MARKERS: [&str; 4] = ["NewManager(", "leaderelection", "sharedmain.", "/operator"];

/// The keys of a `process`.
pub struct Build {
    /// The root of the module.
    pub directory: PathBuf,
    /// Empty if there is nothing to build.
    pub build_command: Vec<String>,
    /// Without it, `arguments` begins with an interpreter.
    pub executable: Option<PathBuf>,
    pub arguments: Vec<String>,
    pub files: BTreeMap<String, PathBuf>,
    pub working_directory: Option<String>,
    pub env: BTreeMap<String, String>,
}

/// `container` is the operator's, in its manifests.
pub fn find_build(project: &Project, container: &Value) -> Build {
    let find_module =
        |manifest: &str| project.list_crd_ancestors().find(|directory| directory.join(manifest).is_file());
    let go_module = find_module("go.mod");
    let cargo_package = find_module("Cargo.toml");
    let directory = go_module.or(cargo_package).unwrap_or(&project.root).to_owned();
    let pod_command: Vec<String> = container["command"].items().iter().map(|word| word.text().to_owned()).collect();
    let (image, dockerfile_text) = find_image(&directory, &pod_command);
    let Image { command: image_command, mut env, files, working_directory } = image;
    env.retain(|name, _| container["env"].items().iter().all(|variable| variable["name"] != *name));

    let command = if pod_command.is_empty() { &image_command } else { &pod_command };
    let is_shell = command.iter().any(|word| word == "-c") || command.first().is_some_and(|word| word.ends_with(".sh"));
    let command = if is_shell { &[][..] } else { command };
    let name = command.first().map_or("manager", |program| get_file_name(program)).to_owned();
    // The pod's flags are passed on by `runs`. A subcommand is not, nor is any argument of the image's entry point.
    let is_passed_on = |word: &String| !pod_command.is_empty() && word.starts_with('-') && word.len() > 2;
    let mut arguments = command.iter().skip(1).take_while(|word| !is_passed_on(word)).cloned().collect_vec();

    let to_words = |words: &[&str]| words.iter().map(ToString::to_string).collect_vec();
    let (build_command, executable) = if go_module.is_some() {
        let makefile_text = std::fs::read_to_string(directory.join("Makefile")).unwrap_or_default();
        let package =
            find_main_package(&directory, &[&name, container["name"].text()], &(dockerfile_text + &makefile_text));
        let output = format!("bin/{name}");
        (to_words(&["go", "build", "-o", &output, &package]), Some(directory.join(output)))
    } else if cargo_package.is_some() {
        (to_words(&["cargo", "build"]), Some(directory.join("target/debug").join(&name)))
    } else if command.is_empty() {
        (Vec::new(), Some(directory.join("bin").join(&name)))
    } else if let Some(script) = files.get(&command[0]) {
        (Vec::new(), Some(script.clone()))
    } else {
        arguments.insert(0, name);
        (Vec::new(), None)
    };
    Build { directory, build_command, executable, arguments, files, working_directory, env }
}

fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The image whose entry point is the pod's command, or else the nearest; and its Dockerfile's text.
fn find_image(module: &Path, pod_command: &[String]) -> (Image, String) {
    let is_dockerfile = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("Dockerfile") || name.starts_with("Containerfile") || name.ends_with(".Dockerfile")
    };
    let images = walk_own_files(module, MAX_DEPTH).filter(is_dockerfile).filter_map(|path| {
        let text = std::fs::read_to_string(&path).ok()?;
        Some((read_image(&text, module)?, text, path))
    });
    let program = pod_command.first().map(|program| get_file_name(program));
    let best = images.min_by_key(|(image, _, path)| {
        let entry_point = image.command.first().map(|program| get_file_name(program));
        let is_other_program = program.zip(entry_point).is_some_and(|(program, entry_point)| program != entry_point);
        let is_for_tests = path
            .strip_prefix(module)
            .is_ok_and(|path| ["test", "dev", "hack"].iter().any(|word| path.to_string_lossy().contains(word)));
        (entry_point.is_none(), is_other_program, is_for_tests, path.components().count(), path.as_os_str().len())
    });
    best.map(|(image, text, _)| (image, text)).unwrap_or_default()
}

/// `names` are those of the executable and the container. `build_scripts` is the text that may name the package.
fn find_main_package(module: &Path, names: &[&str], build_scripts: &str) -> String {
    let is_source = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension == "go") && !path.to_string_lossy().ends_with("_test.go")
    };
    let main_files = walk_own_files(module, MAX_DEPTH).filter(is_source).filter_map(|path| {
        let text = std::fs::read_to_string(&path)
            .ok()
            .filter(|text| text.lines().any(|line| line.trim_end() == "package main"))?;
        let package = path.parent()?;
        let is_other_module = package
            .ancestors()
            .take_while(|directory| *directory != module)
            .any(|directory| directory.join("go.mod").is_file());
        let package = package.strip_prefix(module).ok()?.to_string_lossy().into_owned();
        (!is_other_module).then_some((package, text))
    });
    let simplify = |name: &str| name.replace(['-', '_'], "");
    let packages = main_files.into_grouping_map().fold(false, |runs_controllers, _, text| {
        runs_controllers || CONTROLLER_MARKERS.iter().any(|marker| text.contains(marker))
    });
    let best = packages.into_iter().min_by_key(|(package, runs_controllers)| {
        let has_name = names.iter().any(|name| simplify(name) == simplify(get_file_name(package)));
        let is_built = [format!("{package}/main.go"), format!("./{package} "), format!("./{package}\n")]
            .iter()
            .any(|word| build_scripts.contains(word));
        let is_conventional = package.is_empty() || package.starts_with("cmd");
        (!has_name, !runs_controllers, !is_conventional, !is_built, package.len(), package.clone())
    });
    match best {
        Some((package, _)) if package.is_empty() => ".".to_owned(),
        Some((package, _)) => format!("./{package}"),
        None => "./cmd".to_owned(),
    }
}
