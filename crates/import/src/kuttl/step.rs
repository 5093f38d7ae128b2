//! Reads the files of one kuttl step. It deletes, runs commands, applies, and then waits for all its checks at once.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use kubetrial_format::foreign::{Yaml, is_kuttl_setting};
use kubetrial_format::{LoadError, TextFile};
use kubetrial_model::{Json, Located, Location, NAMESPACE};
use regex::Regex;

use super::{Role, commands, parse_name, parse_step_name};
use crate::Result;
use crate::documents::{Documents, Origin, Written, children, existing, name_of};
use crate::original::{Answer, Delete, Expect, Operation, Verb, Write, reference};
use crate::scenario::literal::check_keys;

pub const META_KEYS: &str = "apiVersion kind metadata";

#[derive(Default)]
struct Step {
    apply: Vec<Documents>,
    present: Vec<Documents>,
    absent: Vec<Documents>,
    settings: Option<Yaml>,
    assertion: Option<Yaml>,
    test_cases: Vec<Yaml>,
}

/// What the files of one step say.
pub struct Contents {
    pub operations: Vec<Located<Operation>>,
    /// Its `TestCase` objects, which are about the whole test.
    pub test_cases: Vec<Yaml>,
    /// That of its `TestStep`, or else from its first file to apply.
    pub name: String,
}

pub fn read(paths: &[PathBuf], dir: &Path, timeout: Duration) -> Result<Contents> {
    let mut name = None;
    let mut step = Step::default();
    for path in paths {
        for file in if path.is_dir() { children(path)? } else { vec![path.clone()] } {
            let unknown = || LoadError::in_file(&file, "kuttl cannot tell what a file of this name is for");
            let role = parse_name(&file).ok_or_else(unknown)?.1;
            step.add(&file, role)?;
            name = name.or_else(|| (role == Role::Apply).then(|| parse_step_name(&file)));
        }
    }
    if let Some(settings) = step.settings.clone() {
        step.add_named_files(&settings, dir)?;
    }
    let at = Location { file: paths[0].clone(), line: 1, column: 1 };
    let own_name = step.settings.as_ref().map(|settings| settings.json().name().to_owned());
    let name = own_name.filter(|name| !name.is_empty()).or(name).unwrap_or_default();
    let test_cases = std::mem::take(&mut step.test_cases);
    Ok(Contents { operations: step.operations(dir, timeout, &at)?, test_cases, name })
}

/// Fails for a `TestFile` or `TestCase` that only some runs include.
pub fn check_run_selector(document: &Yaml) -> Result<()> {
    match document.get("testRunSelector").filter(|selector| !selector.is_empty() && !selector.json().is_null()) {
        Some(selector) => Err(selector.error("`testRunSelector`: the labels of a run are not known here")),
        None => Ok(()),
    }
}

fn load(file: &Path) -> Result<Written> {
    static ACTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{ *\.Namespace *\}\}").expect("it is fixed"));
    if !name_of(file).ends_with(".gotmpl.yaml") {
        return Written::read(file);
    }
    let content = TextFile::read(file)?;
    let text = ACTION.replace_all(&content.text, NAMESPACE).into_owned();
    if let Some(index) = text.lines().position(|line| line.contains("{{")) {
        let at = Location { file: file.to_owned(), line: index as u32 + 1, column: 1 };
        return Err(LoadError { at, message: "of a Go template, only `{{ .Namespace }}` is converted".to_owned() });
    }
    Written::new(Yaml::parse(&content.with_text(text), file)?, Origin::Copy(file.to_owned()))
}

impl Step {
    fn add(&mut self, file: &Path, role: Role) -> Result<()> {
        let Written { documents, mut origin } = load(file)?;
        let mut objects = Vec::new();
        for document in documents {
            let object = document.json();
            if !["kuttl.dev", "kudo.dev"].contains(&object.group()) || !object.kind().starts_with("Test") {
                objects.push(document);
                continue;
            }
            // An expected file may keep a `TestAssert` that only sets a time.
            if !is_kuttl_setting(&object) {
                origin = Origin::Copy(file.to_owned());
            }
            match (object.kind(), role) {
                ("TestStep", Role::Apply) if self.settings.is_some() => {
                    return Err(document.error("this step has another TestStep"));
                }
                ("TestStep", Role::Apply) => self.settings = Some(document),
                // kuttl heeds only the last.
                ("TestAssert", Role::Assert) => self.assertion = Some(document),
                ("TestFile", _) => check_run_selector(document.only(&format!("{META_KEYS} testRunSelector"))?)?,
                ("TestCase", _) => self.test_cases.push(document),
                (kind, _) => return Err(document.error(format!("kuttl takes no {kind} in a file of this name"))),
            }
        }
        self.add_objects(&Written { documents: objects, origin }, role)
    }

    fn add_objects(&mut self, written: &Written, role: Role) -> Result<()> {
        let objects = written.as_it_is();
        if role != Role::Apply {
            objects.objects.iter().try_for_each(|partial| check_keys(&partial.object, &partial.at))?;
        }
        let files = match role {
            Role::Apply => &mut self.apply,
            Role::Assert => &mut self.present,
            Role::Errors => &mut self.absent,
        };
        files.extend(Some(objects).filter(|file| !file.objects.is_empty()));
        Ok(())
    }

    fn add_named_files(&mut self, settings: &Yaml, dir: &Path) -> Result<()> {
        // Many give it a `timeout`, which kuttl passes over.
        let keys = "index apply assert error delete unitTest commands kubeconfig kubeconfigLoading context timeout";
        settings.only(&format!("{META_KEYS} {keys}"))?;
        for key in ["kubeconfig", "context"] {
            if settings.text_of(key)?.is_some() {
                return Err(settings.required(key)?.error("a case runs on one cluster, and this names another"));
            }
        }
        for (key, role) in [("apply", Role::Apply), ("assert", Role::Assert), ("error", Role::Errors)] {
            for named in settings.list(key)? {
                let path = named.text()?;
                if path.contains('$') {
                    return Err(named.error(format!("this is filled in from the tool's own environment: {path}")));
                }
                let path = existing(dir, &path, &named)?;
                let mut files = if path.is_dir() { children(&path)? } else { vec![path.clone()] };
                files.retain(|file| *file == path || name_of(file).ends_with(".yaml"));
                for file in files {
                    let written = Written::read(&file)?;
                    if let Some(own) = written.documents.iter().find(|it| it.json().group() == "kuttl.dev") {
                        return Err(own.error("kuttl heeds this only in a numbered file"));
                    }
                    self.add_objects(&written, role)?;
                }
            }
        }
        Ok(())
    }

    fn operations(self, dir: &Path, timeout: Duration, at: &Location) -> Result<Vec<Located<Operation>>> {
        let (mut within, mut checks) = (timeout, Vec::new());
        if let Some(assertion) = &self.assertion {
            assertion.only(&format!("{META_KEYS} timeout collectors commands resourceRefs assertAny assertAll"))?;
            let mut expressions =
                ["assertAll", "assertAny", "resourceRefs"].iter().filter_map(|key| assertion.get(key));
            if let Some(cel) = expressions.find(|list| !list.is_empty()) {
                return Err(cel.error("expressions in CEL are not converted"));
            }
            within = assertion.duration("timeout")?.filter(|within| !within.is_zero()).unwrap_or(timeout);
            checks = assertion.list("commands")?;
        }
        let mut operations = Vec::new();
        let mut add = |value, at: Location| operations.push(Located { value, at });
        if let Some(settings) = &self.settings {
            let targets: Vec<_> = settings.list("delete")?.iter().map(target).collect::<Result<_>>()?;
            if !targets.is_empty() {
                add(Operation::Delete(Delete { targets, cascade: None, within }), settings.at());
            }
            for command in settings.list("commands")? {
                add(Operation::Run(commands::of_step(&command, dir, timeout, &[])?), command.at());
            }
        }
        if !self.apply.is_empty() {
            add(
                Operation::Write(Write { verb: Verb::Apply, objects: self.apply, answer: Answer::Admitted }),
                at.clone(),
            );
        }
        let expect = Expect { present: self.present, absent: self.absent, within, continues: false };
        let expect = Some(expect).filter(|expect| !expect.present.is_empty() || !expect.absent.is_empty());
        expect.iter().for_each(|expect| add(Operation::Expect(expect.clone()), at.clone()));
        if let Some(first) = checks.first() {
            add(Operation::Run(commands::of_assertion(&checks, dir, within)?), first.at());
            // The commands must succeed while the objects are so: not before, and not after.
            expect.into_iter().for_each(|expect| add(Operation::Expect(expect), at.clone()));
        }
        Ok(operations)
    }
}

fn target(named: &Yaml) -> Result<serde_json::Value> {
    // kuttl passes over a `metadata` here, and so deletes all of the kind.
    named.only("apiVersion kind name namespace labels metadata")?;
    let (api_version, kind) = (named.text_of("apiVersion")?.unwrap_or("v1".into()), named.required("kind")?.text()?);
    let mut target =
        reference(&api_version, &kind, named.text_of("name")?.as_deref(), named.text_of("namespace")?.as_deref());
    if let Some(labels) = named.get("labels") {
        target["metadata"]["labels"] = labels.json();
    }
    Ok(target)
}
