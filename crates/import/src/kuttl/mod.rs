//! Finds kuttl's tests, and reads its `TestSuite`. A test is a folder of numbered files.

mod commands;
mod step;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use kubetrial_format::LoadError;
use kubetrial_format::foreign::Yaml;
use kubetrial_model::{Json, Located, Location};
use regex::Regex;

use crate::documents::{children, join, name_of};
use crate::original::{Found, Operation, Original, SetUp};
use crate::{Request, Result, folders};

const CONFIG: &str = "kuttl-test.yaml";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Apply,
    Assert,
    Errors,
}

static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:([0-9]+)-)?([^-.]+)(-[^.]+)?((\.gotmpl)?\.yaml)?$").expect("the pattern is fixed")
});

/// A file's name without its number and extension.
fn parse_step_name(path: &Path) -> String {
    FILE_NAME.replace(&name_of(path), "$2$3").into_owned()
}

/// The step's number, if the name has one, and what the file is for. `None` for a name that kuttl passes over.
fn parse_name(path: &Path) -> Option<(Option<u64>, Role)> {
    let name = name_of(path);
    let parts = FILE_NAME.captures(&name)?;
    let role = match parts[2].to_lowercase().as_str() {
        "assert" => Role::Assert,
        "errors" => Role::Errors,
        _ => Role::Apply,
    };
    Some((parts.get(1).and_then(|number| number.as_str().parse().ok()), role))
}

/// The files and folders of each step.
fn steps_of(dir: &Path) -> Result<BTreeMap<u64, Vec<PathBuf>>> {
    let mut steps: BTreeMap<u64, Vec<PathBuf>> = BTreeMap::new();
    for path in children(dir)? {
        if let Some((Some(number), _)) = parse_name(&path) {
            steps.entry(number).or_default().push(path);
        }
    }
    Ok(steps)
}

/// A `TestSuite`.
struct Config {
    suite: Option<Yaml>,
    /// Where kuttl is taken to run. Without a `TestSuite` it is empty, and so the working directory.
    dir: PathBuf,
}

impl Config {
    fn read(file: Option<PathBuf>) -> Result<Self> {
        let Some(file) = file else { return Ok(Self { suite: None, dir: PathBuf::new() }) };
        let suite = Yaml::read(&file)?.into_iter().find(|document| document.json().kind() == "TestSuite");
        let suite = suite.ok_or_else(|| LoadError::in_file(&file, "expected kuttl's TestSuite"))?;
        // Its paths start from the working folder, which may be any above it.
        let first = suite.list("testDirs")?.first().map(Yaml::text).transpose()?.unwrap_or_default();
        let mut above = file.ancestors().skip(1);
        let dir = above.clone().find(|dir| join(dir, &first).exists()).or(above.next()).unwrap_or(&file).to_owned();
        Ok(Self { suite: Some(suite), dir })
    }

    fn paths(&self, key: &str) -> Result<Vec<PathBuf>> {
        let listed = self.suite.as_ref().map_or(Ok(Vec::new()), |suite| suite.list(key))?;
        listed.iter().map(|path| Ok(join(&self.dir, &path.text()?))).collect()
    }

    fn add_set_up(&self, set_up: &mut SetUp) -> Result<()> {
        let Some(suite) = &self.suite else { return Ok(()) };
        let crds = suite.text_of("crdDir")?.map(|path| join(&self.dir, &path));
        let mut sources = Vec::new();
        for path in crds.into_iter().chain(self.paths("manifestDirs")?) {
            if !path.exists() {
                return Err(suite.error(kubetrial_format::not_found(&path)));
            }
            // kuttl takes a folder with its subfolders.
            let dirs = if path.is_dir() { folders::below(&path)? } else { vec![path] };
            sources.extend(
                dirs.into_iter().filter(|dir| kubetrial_format::manifest_files(dir).is_ok()).map(|dir| ("file", dir)),
            );
        }
        for command in suite.list("commands")? {
            match commands::as_source(&command, &self.dir) {
                Some(source) => sources.push(source),
                None => set_up
                    .left
                    .push(command.error("the suite does not run this command: add what it sets up to `install`")),
            }
        }
        set_up.sources.extend(sources);
        Ok(())
    }

    fn test(&self, dir: &Path) -> Result<Original> {
        let mut original = Original { is_lenient: true, ..Original::default() };
        let mut timeout = DEFAULT_TIMEOUT;
        if let Some(suite) = &self.suite {
            if let Some(ignored) = suite.get("ignoreFiles").filter(|patterns| !patterns.is_empty()) {
                check_ignored(&ignored, dir)?;
            }
            original.has_no_nodes = suite.flag("startControlPlane")? == Some(true);
            original.namespace = suite.text_of("namespace")?;
            timeout = suite.duration("timeout")?.filter(|timeout| !timeout.is_zero()).unwrap_or(timeout);
        }
        let mut test_cases = Vec::new();
        let mut last_step = (String::new(), "-1".to_owned());
        for (index, paths) in steps_of(dir)? {
            let step = step::read(&paths, dir, timeout)?;
            if !step.operations.is_empty() || step.test_cases.is_empty() {
                last_step = (step.name, index.to_string());
            }
            original.operations.extend(step.operations);
            test_cases.extend(step.test_cases);
        }
        if let Some(second) = test_cases.get(1) {
            return Err(second.error("this test has another TestCase"));
        }
        if let Some(test_case) = test_cases.first() {
            step::check_run_selector(test_case.only(&format!("{} testRunSelector preCleanup", step::META_KEYS))?)?;
            // A step runs only if all before it have passed.
            let env = [
                ("KUTTL_TEST_CASE_FAILED", "false".to_owned()),
                ("KUTTL_TEST_CASE_NAME", name_of(dir)),
                ("KUTTL_TEST_CASE_STEP_NAME", last_step.0),
                ("KUTTL_TEST_CASE_STEP_INDEX", last_step.1),
            ];
            for command in test_case.list("preCleanup")? {
                let value = Operation::Run(commands::of_step(&command, dir, timeout, &env)?);
                original.operations.push(Located { value, at: command.at() });
            }
        }
        let bin_directory = std::path::absolute(self.dir.join("bin")).ok().filter(|directory| directory.is_dir());
        for operation in &mut original.operations {
            if let Operation::Run(run) = &mut operation.value {
                run.bin_directory = bin_directory.clone();
            }
        }
        Ok(original)
    }
}

/// `ignoreFiles` mostly silences the warning about a README, and matters only if it takes away a step's file.
fn check_ignored(patterns: &Yaml, dir: &Path) -> Result<()> {
    for pattern in patterns.items()? {
        let source = regex::escape(&pattern.text()?).replace(r"\*", ".*").replace(r"\?", ".");
        let source = source.replace(r"\[", "[").replace(r"\]", "]").replace(r"\-", "-");
        let glob = Regex::new(&format!("^{source}$")).map_err(|_| pattern.error("this is not a valid pattern"))?;
        if let Some(file) = steps_of(dir)?.values().flatten().map(|file| name_of(file)).find(|name| glob.is_match(name))
        {
            return Err(pattern.error(format!("`ignoreFiles` takes away a file of a step: {file}")));
        }
    }
    Ok(())
}

pub fn find(request: &Request, set_up: &mut SetUp) -> Result<Vec<Found>> {
    let (mut found, mut tests, mut configs) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for path in request.paths {
        let named = Some(path.clone()).filter(|path| path.is_file());
        let config_of = |dir: &Path| {
            Config::read(
                named.clone().or(request.config.map(Path::to_owned)).or_else(|| folders::nearest(dir, &[CONFIG])),
            )
        };
        let config = config_of(path)?;
        let listed = config.paths("testDirs")?;
        let roots: Vec<&PathBuf> = listed.iter().filter(|dir| named.is_some() || dir.starts_with(path)).collect();
        let mut dirs = Vec::new();
        for root in &roots {
            dirs.extend(children(root)?.into_iter().filter(|dir| dir.is_dir()));
        }
        if roots.is_empty() && named.is_none() {
            for dir in folders::below(path)? {
                // A folder within a test holds its data.
                let is_test = steps_of(&dir)?.values().flatten().any(|step| is_step(step));
                if is_test && !dirs.last().is_some_and(|test| dir.starts_with(test)) {
                    dirs.push(dir);
                }
            }
        }
        for dir in dirs.into_iter().filter(|dir| tests.insert(dir.clone())) {
            let Some(file) = steps_of(&dir)?.into_values().flatten().next() else { continue };
            let own = if roots.is_empty() { Some(config_of(&dir)?) } else { None };
            let config = own.as_ref().unwrap_or(&config);
            if config.suite.as_ref().is_some_and(|suite| configs.insert(suite.at().file)) {
                config.add_set_up(set_up)?;
            }
            let runs = config.test(&dir).map(|original| vec![original]);
            found.push(Found { dir, title: None, at: Location { file, line: 1, column: 1 }, runs });
        }
    }
    Ok(found)
}

/// A numbered folder may be a step, or a test of its own. A step's files have no numbers.
fn is_step(path: &Path) -> bool {
    let is_unnumbered = |file: &PathBuf| file.is_file() && matches!(parse_name(file), Some((None, _)));
    !path.is_dir() || children(path).is_ok_and(|files| !files.is_empty() && files.iter().all(is_unnumbered))
}
