//! When two runs may use one cluster. A stale cluster gives false passes, so every doubt means "no".

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use kubetrial_cluster::control_plane::{ClusterSpec, image_id};
use kubetrial_engine::plan::SuitePlan;
use kubetrial_model::{Failure, Install, Launch, Program, Suite};
use ring::digest;

/// With more files than this around a program, its cluster is not reused.
const MOST_FILES: usize = 20_000;
/// Suites take turns at an existing cluster as at a fixed port. No program can have this one.
const EXISTING_CLUSTER: u16 = 0;
const SCRIPT_EXTENSIONS: [&str; 8] = ["py", "js", "mjs", "ts", "rb", "pl", "sh", "lua"];
/// These build the program from sources that the command does not name.
const BUILD_TOOLS: [&str; 12] =
    ["go", "cargo", "make", "just", "npm", "npx", "uv", "poetry", "mvn", "gradle", "dotnet", "bazel"];
const OUTPUT_FOLDERS: [&str; 3] = ["target", "node_modules", "__pycache__"];
/// Variables that steer a backend. The control plane's own programs inherit none.
const CLUSTER_VARIABLES: [&str; 3] = ["DOCKER_", "TESTCONTAINERS_", "KIND_"];
/// Variables that differ between terminals and between test processes. Our own options count through the plan.
const PASSING_VARIABLES: [&str; 7] = ["_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "WINDOWID"];
const PASSING_PREFIXES: [&str; 8] =
    ["KUBETRIAL_", "NEXTEST", "__NEXTEST", "RUST_TEST_", "TERM", "TMUX", "SSH_", "CARGO_MAKEFLAGS"];

struct Hasher(digest::Context);

impl Hasher {
    fn new() -> Self {
        Self(digest::Context::new(&digest::SHA256))
    }

    fn add(&mut self, part: impl AsRef<OsStr>) -> &mut Self {
        let bytes = part.as_ref().as_encoded_bytes();
        self.0.update(&bytes.len().to_le_bytes());
        self.0.update(bytes);
        self
    }

    /// The change time moves with every write, even one that puts the modification time back.
    fn add_file(&mut self, path: &Path) -> &mut Self {
        let stamp = path.metadata().ok().map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()));
        self.add(path).add(format!("{stamp:?}"))
    }

    fn add_content(&mut self, path: &Path) -> &mut Self {
        self.add(path).add(OsStr::from_bytes(&std::fs::read(path).unwrap_or_default()))
    }

    /// Short, for the sake of the socket's path.
    fn key(&self) -> String {
        self.0.clone().finish().as_ref()[..10].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

/// A key that nothing else has.
pub fn unique() -> String {
    let seed = (std::process::id(), std::time::SystemTime::now(), fastrand::u128(..));
    Hasher::new().add(format!("{seed:?}")).key()
}

/// The same for plans that differ only in where they were written.
pub fn of_plan(plan: &SuitePlan) -> String {
    let mut hasher = Hasher::new();
    hasher.add(format!("{:?}", plan.cluster));
    for entry in &plan.install {
        hasher.add("entry");
        match &entry.value {
            Install::Objects(manifests) => {
                for manifest in manifests {
                    hasher.add(manifest.object.to_string());
                }
            }
            Install::Program(program) => _ = hasher.add(format!("{program:?}")),
        }
    }
    for (index, chart) in &plan.charts {
        hasher.add(format!("{index} {:?}", chart.value));
    }
    hasher.key()
}

/// The same for the processes of one nextest run. It needs no rendering, which is slow and, for a chart
/// that makes up certificates, never gives the same twice.
pub fn in_nextest_run(run: &str, suite: &Suite, cluster: &ClusterSpec) -> String {
    Hasher::new().add(run).add_file(&this_executable()).add(format!("{suite:?} {cluster:?}")).key()
}

/// The same for as long as a new cluster would behave like the old one.
pub fn across_runs(plan: &SuitePlan) -> Result<String, Failure> {
    let mut hasher = Hasher::new();
    hasher.add(of_plan(plan)).add(plan.cluster.fingerprint()?).add_file(&this_executable());
    // A branch that only the cluster takes is not in the plan's objects.
    for path in plan.charts.iter().flat_map(|(_, chart)| chart.values_files.iter().chain([&chart.chart])) {
        for entry in walkdir::WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || may_be_read(entry))
            .flatten()
        {
            if entry.file_type().is_file() {
                hasher.add_content(entry.path());
            }
        }
    }
    let mut inherits_everything = false;
    for program in programs(plan) {
        let sources = program.runs.iter().flat_map(|runs| runs.options.files.values());
        for entry in sources
            .flat_map(|source| walkdir::WalkDir::new(&source.value).follow_links(true).sort_by_file_name())
            .flatten()
        {
            hasher.add_file(entry.path());
        }
        match &program.launch {
            Launch::Process { command, dir } => {
                inherits_everything |= program.runs.is_none();
                let args = program.runs.iter().flat_map(|runs| runs.args.iter().flatten());
                let Some(mut files) = files_of(command, program.env.values().chain(args), dir) else {
                    return Ok(unique());
                };
                // `go build` touches an executable that is up to date.
                if let Some(executable) = files.take(Path::new(&command[0])).filter(|_| program.build.is_some()) {
                    hasher.add_content(&executable);
                } else {
                    hasher.add_file(Path::new(&command[0]));
                }
                files.iter().fold(&mut hasher, |hasher, file| hasher.add_file(file));
            }
            Launch::Container { image, .. } => _ = hasher.add(image_id(image)?.unwrap_or_else(unique)),
        }
    }
    let variables: BTreeSet<(OsString, OsString)> = std::env::vars_os().collect();
    for (name, value) in variables.iter().filter(|(name, _)| matters(&name.to_string_lossy(), inherits_everything)) {
        hasher.add(name).add(value);
    }
    Ok(hasher.key())
}

/// The same for a suite before and after an edit, so that its new warm cluster can replace the old one.
pub fn origin(plan: &SuitePlan) -> String {
    let place = plan.install.first().map(|entry| entry.at.file.clone()).or_else(|| std::env::current_dir().ok());
    Hasher::new().add(format!("{place:?} {:?}", plan.cluster)).key()
}

/// Two clusters whose programs need one port cannot be up together.
pub fn fixed_ports(plan: &SuitePlan) -> Vec<u16> {
    let processes = programs(plan).filter(|program| !program.is_isolated());
    let turn = plan.cluster.context.as_ref().map(|_| EXISTING_CLUSTER);
    processes.filter_map(|program| program.webhook_port).chain(turn).collect()
}

fn programs(plan: &SuitePlan) -> impl Iterator<Item = &Program> {
    plan.install.iter().filter_map(|entry| match &entry.value {
        Install::Program(program) => Some(program),
        Install::Objects(_) => None,
    })
}

fn this_executable() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| unique().into())
}

fn matters(variable: &str, inherits_everything: bool) -> bool {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| variable.starts_with(prefix));
    if inherits_everything {
        !PASSING_VARIABLES.contains(&variable) && !starts_with_any(&PASSING_PREFIXES)
    } else {
        variable == "PATH" || starts_with_any(&CLUSTER_VARIABLES)
    }
}

/// The files that a process may have read: what its command and environment name, the neighbours of a
/// script among those, and its working folder. `None` if there are too many.
fn files_of<'a>(command: &'a [String], env: impl Iterator<Item = &'a String>, dir: &Path) -> Option<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    let mut folders = BTreeSet::from([dir.to_owned()]);
    // A word is a path itself, or holds some: `--config=a.yaml`, `a:b`, `exec ./manager`.
    let pieces = |word: &'a String| word.split(['=', ':', ',', ' ', '"', '\'', ';', '\n']).chain([word.as_str()]);
    let with_spaces = command.iter().filter_map(|word| Some(word.split_once('=')?.1));
    for piece in command.iter().chain(env).flat_map(pieces).chain(with_spaces) {
        let path = dir.join(piece);
        if Path::new(piece).file_name().is_some_and(|name| BUILD_TOOLS.iter().any(|tool| name == *tool)) {
            folders.extend(dir.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned));
        }
        if path.is_file() {
            if path.extension().is_some_and(|extension| SCRIPT_EXTENSIONS.iter().any(|known| extension == *known)) {
                folders.extend(path.canonicalize().ok()?.parent().map(Path::to_owned));
            }
            files.insert(path);
        } else if path.is_dir() && !piece.trim_matches('/').is_empty() {
            folders.insert(path);
        }
    }
    for folder in folders {
        let walk = walkdir::WalkDir::new(folder).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || may_be_read(entry)).flatten() {
            if entry.file_type().is_file() && files.insert(entry.into_path()) && files.len() > MOST_FILES {
                return None;
            }
        }
    }
    Some(files)
}

fn may_be_read(entry: &walkdir::DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    if entry.file_type().is_dir() {
        !name.starts_with('.') && !OUTPUT_FOLDERS.contains(&&*name)
    } else {
        kubetrial_format::scenario_stem(entry.path()).is_none()
            && ![".log", ".swp", "~"].iter().any(|suffix| name.ends_with(suffix))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use kubetrial_model::{Located, Location, Manifest};
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn plan(entry: Install<Vec<Manifest>>, line: u32) -> SuitePlan {
        let install = vec![Located { value: entry, at: Location { line, ..Location::default() } }];
        SuitePlan { cluster: ClusterSpec::default(), install, charts: Vec::new() }
    }

    fn objects(object: serde_json::Value, line: u32) -> SuitePlan {
        plan(Install::Objects(vec![Manifest::new(object, Location { line, ..Location::default() })]), line)
    }

    fn process(command: &str, dir: PathBuf) -> SuitePlan {
        let launch = Launch::Process { command: command.split('|').map(Into::into).collect(), dir };
        let env = [("RULES".into(), "../named/in-env".into())].into();
        let program = Program {
            launch,
            env,
            webhooks: Default::default(),
            webhook_port: None,
            restart: false,
            runs: None,
            build: None,
            rest: Default::default(),
            panics: None,
        };
        plan(Install::Program(program), 1)
    }

    #[test]
    fn a_plan_counts_but_not_where_it_was_written() {
        assert_eq!(of_plan(&objects(json!({"at": 1}), 1)), of_plan(&objects(json!({"at": 1}), 2)));
        assert_ne!(of_plan(&objects(json!({"at": 1}), 1)), of_plan(&objects(json!({"at": 2}), 1)));
        let mut gated = objects(json!({}), 1);
        gated.cluster.feature_gates.insert("Gate".into(), true);
        assert_ne!(of_plan(&gated), of_plan(&objects(json!({}), 1)));
    }

    #[rstest]
    #[case::the_program("../bin/manager", "bin/manager", true)]
    #[case::a_flags_file("manager|--config=../named/my file", "named/my file", true)]
    #[case::in_a_named_folder("manager|../named", "named/deep/file", true)]
    #[case::in_a_shell_line("sh|-c|exec ../bin/manager -v", "bin/manager", true)]
    #[case::named_by_a_variable("manager", "named/in-env", true)]
    #[case::a_scripts_module("python3|../bin/server.py", "bin/rules/size.py", true)]
    #[case::in_its_working_folder("manager", "suite/settings.yaml", true)]
    #[case::a_build_tools_source("/usr/bin/go|run|../bin", "internal/rules.go", true)]
    #[case::a_scenario("manager", "suite/a.scenario.yaml", false)]
    #[case::a_scenario_in_json("manager", "suite/a.scenario.json", false)]
    #[case::its_own_log("manager", "suite/manager.log", false)]
    #[case::a_programs_neighbour("../bin/manager", "bin/other", false)]
    fn a_changed_file_is_noticed(#[case] command: &str, #[case] file: &str, #[case] noticed: bool) {
        let root = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        for file in [".git/HEAD", "suite/kubetrial.yaml", "bin/server.py", file] {
            write(file, "old");
        }
        let plan = process(command, root.path().join("suite"));
        let before = across_runs(&plan).unwrap();
        assert_eq!(across_runs(&plan).unwrap(), before);
        write(file, "newer");
        assert_eq!(across_runs(&plan).unwrap() != before, noticed);
    }

    #[rstest]
    #[case("FEATURE", true, true)]
    #[case("FEATURE", false, false)]
    #[case("DOCKER_HOST", false, true)]
    #[case("SHLVL", true, false)]
    #[case("NEXTEST_TEST_NAME", true, false)]
    fn a_variable_counts_if_it_is_inherited(#[case] name: &str, #[case] has_process: bool, #[case] counts: bool) {
        assert_eq!(matters(name, has_process), counts);
    }
}
