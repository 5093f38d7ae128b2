//! Finds chainsaw's tests, and walks their steps with the settings and bindings that are in force at each.

mod assertion;
mod expression;
mod operation;
mod outcome;
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kubetrial_format::LoadError;
use kubetrial_format::foreign::Yaml;
use kubetrial_model::{Json, Located, Location};
use regex::Regex;

use self::settings::{Config, Context};
use crate::documents::{Written, children, existing, name_of};
use crate::original::{Found, Operation, Original};
use crate::{Request, Result, folders};

const API_VERSION: &str = "chainsaw.kyverno.io/v1alpha1";

const TEST_KEYS: &str = "description failFast timeouts cluster clusters skip concurrent skipDelete template compiler \
    namespace namespaceTemplate namespaceTemplateCompiler fastNamespaceDeletion scenarios bindings steps catch \
    forceTerminationGracePeriod delayBeforeCleanup deletionPropagationPolicy";
const STEP_KEYS: &str = "name use description timeouts deletionPropagationPolicy cluster clusters skipDelete template \
    compiler bindings try catch finally cleanup";

pub fn find(request: &Request) -> Result<Vec<Found>> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for path in request.paths {
        let (dirs, named) = match path.parent().filter(|_| path.is_file()) {
            Some(dir) => (vec![dir.to_owned()], Some(path.clone())),
            None => (folders::below(path)?, None),
        };
        for dir in dirs {
            let file = request.config.map(Path::to_owned).or_else(|| folders::nearest(&dir, &[".chainsaw.yaml"]));
            let config = Config::read(file.as_deref())?;
            let file = named.clone().or_else(|| config.test_file(&dir));
            if !seen.insert(file.clone().unwrap_or_else(|| dir.clone())) {
                continue;
            }
            match file {
                Some(file) => found.extend(tests_of(&file, &dir, &config)),
                None => found.extend(by_file_names(&dir, &config)?),
            }
        }
    }
    Ok(found)
}

fn tests_of(file: &Path, dir: &Path, config: &Config) -> Vec<Found> {
    let documents = match Yaml::read(file) {
        Ok(documents) if documents.is_empty() => Err(LoadError::in_file(file, "this file holds no test")),
        read => read,
    };
    let found = |title, at, runs| Found { dir: dir.to_owned(), title, at, runs };
    match documents {
        Err(error) => vec![found(None, error.at.clone(), Err(error))],
        Ok(documents) => {
            let title = |test: &Yaml| (documents.len() > 1).then(|| test.json().name().to_owned());
            documents.iter().map(|test| found(title(test), test.at(), runs(test, dir, config))).collect()
        }
    }
}

fn spec_of(document: &Yaml, kind: &str) -> Result<Yaml> {
    let object = document.json();
    if (object.api_version(), object.kind()) != (API_VERSION, kind) {
        return Err(document.error(format!("expected a {kind} of {API_VERSION}")));
    }
    document.only("apiVersion kind metadata spec")?.required("spec")
}

/// A run for each of its `scenarios`.
fn runs(test: &Yaml, dir: &Path, config: &Config) -> Result<Vec<Original>> {
    let spec = spec_of(test, "Test")?;
    if spec.only(TEST_KEYS)?.flag("skip")? == Some(true) {
        return Err(spec.required("skip")?.error("chainsaw skips this test"));
    }
    let scenarios = spec.list("scenarios")?;
    if scenarios.is_empty() {
        return Ok(vec![run(test, &spec, config.context(dir), config)?]);
    }
    let runs = scenarios.iter().zip(1..).map(|(scenario, number)| {
        let mut context = config.context(dir);
        context.bind(scenario.only("name bindings")?)?;
        let variant = Some(scenario.text_of("name")?.unwrap_or_else(|| format!("scenario-{number}")));
        Ok(Original { variant, ..run(test, &spec, context, config)? })
    });
    runs.collect()
}

fn run(test: &Yaml, spec: &Yaml, context: Context, config: &Config) -> Result<Original> {
    let mut original = config.original(&context, Some(spec))?;
    original.description = spec.text_of("description")?;
    let labels = test.get("metadata").and_then(|metadata| metadata.get("labels"));
    for (key, _, value) in labels.iter().flat_map(Yaml::entries) {
        original.tags.push(format!("{key}={}", value.text()?));
    }
    let context = context.within(spec)?;
    let mut cleanups = Vec::new();
    for step in spec.list("steps")? {
        let mut context = context.within(step.only(STEP_KEYS)?)?;
        let mut parts = vec![step.clone()];
        if let Some(usage) = step.get("use") {
            let template = step_template(usage.only("template with")?, &context.dir)?;
            context.bind(&template)?;
            if let Some(with) = usage.get("with") {
                context.bind(with.only("bindings")?)?;
            }
            parts.push(template);
        }
        // `catch` runs only once the test has failed, so it decides nothing.
        let block = |key: &str| {
            let mut operations = Vec::new();
            for part in &parts {
                for written in part.list(key)? {
                    operation::add(&written, &context, &mut operations)?;
                }
            }
            Ok(operations)
        };
        original.operations.extend(block("try")?);
        original.operations.extend(block("finally")?);
        cleanups.push(block("cleanup")?);
    }
    original.operations.extend(cleanups.into_iter().rev().flatten());
    Ok(original)
}

fn step_template(usage: &Yaml, dir: &Path) -> Result<Yaml> {
    let name = usage.required("template")?;
    let [template] = &Yaml::read(&existing(dir, &name.text()?, &name)?)?[..] else {
        return Err(name.error("this file must hold one StepTemplate"));
    };
    spec_of(template, "StepTemplate")?.only("bindings try catch finally cleanup").cloned()
}

/// A folder with no test file is a test all the same if it has files such as `01-assert.yaml`.
fn by_file_names(dir: &Path, config: &Config) -> Result<Option<Found>> {
    static STEP_FILE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([0-9]+)-(.*)\.ya?ml$").expect("the pattern is fixed"));
    let mut steps: BTreeMap<String, Vec<(usize, PathBuf)>> = BTreeMap::new();
    for file in children(dir)?.into_iter().filter(|file| !file.is_dir()) {
        if let Some(parts) = STEP_FILE.captures(&name_of(&file)) {
            let rank = ["assert", "errors"].iter().position(|name| *name == &parts[2]).map_or(0, |index| index + 1);
            steps.entry(parts[1].to_owned()).or_default().push((rank, file));
        }
    }
    let Some((_, first)) = steps.values().flatten().next() else { return Ok(None) };
    let start_of = |file: &Path| Location { file: file.to_owned(), line: 1, column: 1 };
    let at = start_of(first);
    let run = || {
        let context = config.context(dir);
        let mut original = config.original(&context, None)?;
        for mut files in steps.into_values() {
            files.sort();
            for (index, (rank, file)) in files.into_iter().enumerate() {
                let written = [Written::read(&file)?];
                let mut value = match rank {
                    0 => operation::plain_apply(&written, &context)?,
                    _ => operation::expectation(&written, rank == 2, &context)?,
                };
                if let Operation::Expect(expect) = &mut value {
                    expect.continues = index > 0;
                }
                original.operations.push(Located { value, at: start_of(&file) });
            }
        }
        Ok(vec![original])
    };
    Ok(Some(Found { dir: dir.to_owned(), title: None, at, runs: run() }))
}
