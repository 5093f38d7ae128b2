//! Reads one operation of a chainsaw step.

use std::sync::LazyLock;

use itertools::Itertools;
use kubetrial_format::foreign::Yaml;
use kubetrial_format::manifest_files;
use kubetrial_model::{Json, Located, Manifest, NAMESPACE};
use regex::Regex;
use serde_json::{Value, json};

use super::settings::{Context, check_compiler};
use super::{assertion, outcome};
use crate::documents::{Documents, Origin, Written, existing, join};
use crate::original::{Answer, Delete, Expect, Operation, Run, Verb, Write, kubectl_kind, reference};
use crate::scenario::literal::AMONG;
use crate::{Result, layout};

const COMMON: [&str; 3] = ["description", "continueOnError", "compiler"];
const SHARED_KEYS: &str = "bindings cluster clusters timeout";
const WRITE_KEYS: &str = "file resource template dryRun expect outputs";
const PROGRAM_KEYS: &str = "check env skipLogOutput skipCommandOutput outputs workDir";
const OBJECT_KEYS: &str = "apiVersion kind name namespace selector format";

/// Adds it to the operations of its step.
pub fn add(written: &Yaml, context: &Context, step: &mut Vec<Located<Operation>>) -> Result<()> {
    written.only(&format!(
        "{} apply assert command create delete describe error events get patch podLogs proxy script sleep update wait",
        COMMON.join(" ")
    ))?;
    check_compiler(written.get("compiler"))?;
    let actions = written.entries().filter(|(key, _, value)| !COMMON.contains(&&**key) && !value.json().is_null());
    let (name, at, action) = actions.exactly_one().map_err(|_| written.error("an operation has one action"))?;
    let keys = |own: &[&str]| action.only(&format!("{SHARED_KEYS} {}", own.join(" ")));
    if let Some(outputs) = action.get("outputs").filter(|outputs| !outputs.is_empty()) {
        return Err(outputs.error("`outputs`: a step cannot hand a value to the next"));
    }
    let context = &context.within(&action)?;
    let operations = match name.as_str() {
        "apply" => write(keys(&[WRITE_KEYS])?, &Verb::Apply, context)?,
        "create" => write(keys(&[WRITE_KEYS])?, &Verb::Create, context)?,
        "update" => write(keys(&[WRITE_KEYS])?, &Verb::Replace, context)?,
        "patch" => write(keys(&[WRITE_KEYS, "subresource"])?, &Verb::Patch(action.text_of("subresource")?), context)?,
        "assert" | "error" => {
            vec![expectation(&read(keys(&["file resource template"])?, context)?, name == "error", context)?]
        }
        "delete" => delete(keys(&["file ref template expect deletionPropagationPolicy"])?, context)?,
        "script" => vec![script(keys(&[PROGRAM_KEYS, "content shell shellArgs"])?, context)?],
        "command" => vec![command(keys(&[PROGRAM_KEYS, "entrypoint args"])?, context)?],
        "sleep" => vec![Operation::Sleep(action.only("duration")?.duration("duration")?.unwrap_or_default())],
        "wait" => vec![wait(keys(&[OBJECT_KEYS, "for"])?, context)?],
        // These print, and fail only for want of an object that they name.
        "get" | "describe" => {
            let object = object(keys(&[OBJECT_KEYS, "showEvents"])?, context)?;
            Vec::from_iter((!object.name().is_empty()).then(|| awaited(object, false, &action, context)))
        }
        "events" if keys(&[OBJECT_KEYS])?.text_of("name")?.is_none() => Vec::new(),
        "events" => return Err(action.error("an event's name is not known before the test runs")),
        _ => return Err(action.error(format!("no container runs here, and `{name}` needs one"))),
    };
    for mut value in operations {
        if let Operation::Expect(expect) = &mut value {
            expect.continues = !step.is_empty();
        }
        step.push(Located { value, at: at.clone() });
    }
    Ok(())
}

/// Its `resource`, or else each file that its `file` stands for.
fn read(action: &Yaml, context: &Context) -> Result<Vec<Written>> {
    if let Some(resource) = action.get("resource") {
        return Ok(vec![Written::new(vec![resource], Origin::Inline)?]);
    }
    let file = action.required("file")?;
    let pattern = context.bindings.text(&file)?;
    let paths = if pattern.contains(['*', '?', '[']) && !pattern.contains("://") {
        // Go's globs know no `**`, and its `*` takes files that ours pass over.
        let glob = join(&context.dir, &pattern.replace("**", "*"));
        manifest_files(&glob).map_err(|message| file.error(message))?
    } else {
        vec![existing(&context.dir, &pattern, &file)?]
    };
    let mut files: Vec<Written> = paths.iter().map(|path| Written::read(path)).collect::<Result<_>>()?;
    files.retain(|file| !file.documents.is_empty());
    if files.is_empty() { Err(file.error("this file holds no object")) } else { Ok(files) }
}

fn manifests(written: &Written, context: &Context) -> Result<Documents> {
    if !context.is_templating {
        return Ok(written.as_it_is());
    }
    let filled = |document: &Yaml| Ok(Manifest::new(context.bindings.fill(document)?, document.at()));
    Ok(written.as_it_is().with(written.documents.iter().map(filled).collect::<Result<_>>()?))
}

pub fn plain_apply(files: &[Written], context: &Context) -> Result<Operation> {
    let objects = files.iter().map(|file| manifests(file, context)).collect::<Result<_>>()?;
    Ok(Operation::Write(Write { verb: Verb::Apply, objects, answer: Answer::Admitted }))
}

/// One write for each run of objects that must get the same answer.
fn write(action: &Yaml, verb: &Verb, context: &Context) -> Result<Vec<Operation>> {
    let mut writes: Vec<Write> = Vec::new();
    for file in read(action, context)? {
        let file = manifests(&file, context)?;
        let answer =
            |manifest: &Manifest| Ok((outcome::answer(action, &manifest.object, &context.bindings)?, manifest.clone()));
        let answered: Vec<(Answer, Manifest)> = file.objects.iter().map(answer).collect::<Result<_>>()?;
        for run in answered.chunk_by(|one, other| one.0 == other.0) {
            let (answer, objects) = (run[0].0.clone(), file.with(run.iter().map(|(_, it)| it.clone()).collect()));
            if answer == Answer::Admitted && action.flag("dryRun")? == Some(true) {
                return Err(action.required("dryRun")?.error("`dryRun`: an object that is admitted is stored here"));
            }
            match writes.last_mut().filter(|last| last.answer == answer) {
                Some(last) => last.objects.push(objects),
                None => writes.push(Write { verb: verb.clone(), objects: vec![objects], answer }),
            }
        }
    }
    Ok(writes.into_iter().map(Operation::Write).collect())
}

pub fn expectation(files: &[Written], is_error: bool, context: &Context) -> Result<Operation> {
    let mut expect = Expect { within: context.timeout(if is_error { "error" } else { "assert" }), ..Expect::default() };
    for file in files {
        let (partials, twins) = assertion::convert(file, is_error, &context.bindings)?;
        if is_error { &mut expect.absent } else { &mut expect.present }.push(partials);
        expect.absent.extend(Some(twins).filter(|twins| !twins.objects.is_empty()));
    }
    Ok(Operation::Expect(expect))
}

/// The object that `apiVersion`, `kind`, `name` and `namespace` name.
fn object(action: &Yaml, context: &Context) -> Result<Value> {
    let required = |key| context.bindings.text(&action.required(key)?);
    let [name, namespace] = ["name", "namespace"].map(|key| context.bindings.text_of(action, key));
    Ok(reference(&required("apiVersion")?, &required("kind")?, name?.as_deref(), namespace?.as_deref()))
}

fn delete(action: &Yaml, context: &Context) -> Result<Vec<Operation>> {
    let targets = match action.get("ref") {
        Some(named) => {
            let mut target = object(named.only("apiVersion kind name namespace labels")?, context)?;
            if let Some(labels) = named.get("labels") {
                target["metadata"]["labels"] = context.bindings.fill(&labels)?;
            }
            vec![target]
        }
        None => {
            let files = read(action, context)?;
            let files: Vec<Documents> = files.iter().map(|file| manifests(file, context)).collect::<Result<_>>()?;
            files.into_iter().flat_map(|file| file.objects).map(|manifest| manifest.object).collect()
        }
    };
    let cascade = Some(context.propagation.to_lowercase()).filter(|policy| policy != "background");
    let operations = targets.into_iter().map(|target| {
        Ok(match outcome::answer(action, &target, &context.bindings)? {
            Answer::Admitted => Operation::Delete(Delete {
                targets: vec![target],
                cascade: cascade.clone(),
                within: context.timeout("delete"),
            }),
            answer => {
                let objects = vec![Documents::inline(target, action.at())];
                Operation::Write(Write { verb: Verb::Delete, objects, answer })
            }
        })
    });
    operations.collect()
}

fn program(action: &Yaml, context: &Context, command: impl FnOnce(&Run) -> Result<Vec<String>>) -> Result<Operation> {
    let dir = join(&context.dir, &action.text_of("workDir")?.unwrap_or_default());
    let mut run = Run::in_test(Vec::new(), context.timeout("exec"), dir);
    for variable in action.list("env")? {
        let (name, value) = context.bindings.clone().add(&variable)?;
        let Value::String(value) = value? else { return Err(variable.error("a variable's value must be a string")) };
        run.env.insert(name, value);
    }
    run.command = command(&run)?;
    if let Some(check) = action.get("check") {
        outcome::expect_of(&mut run, &check, &context.bindings)?;
    }
    Ok(Operation::Run(run))
}

fn script(action: &Yaml, context: &Context) -> Result<Operation> {
    let shell = action.text_of("shell")?.unwrap_or_else(|| "sh".to_owned());
    let options: Vec<String> = action.list("shellArgs")?.iter().map(Yaml::text).collect::<Result<_>>()?;
    let options = if options.is_empty() { vec!["-c".to_owned()] } else { options };
    let content = action.required("content")?.text()?;
    program(action, context, |_| Ok([vec![shell], options, vec![content]].concat()))
}

fn command(action: &Yaml, context: &Context) -> Result<Operation> {
    program(action, context, |run| {
        let arguments = action.list("args")?;
        let arguments = arguments.iter().map(|argument| run.expand(argument));
        [action.required("entrypoint")?.text()].into_iter().chain(arguments).collect()
    })
}

fn awaited(object: Value, is_gone: bool, action: &Yaml, context: &Context) -> Operation {
    let mut expect = Expect { within: context.timeout("exec"), ..Expect::default() };
    if is_gone { &mut expect.absent } else { &mut expect.present }.push(Documents::inline(object, action.at()));
    Operation::Expect(expect)
}

/// What no partial object says is left to `kubectl wait`, as chainsaw leaves all of it.
fn wait(action: &Yaml, context: &Context) -> Result<Operation> {
    static TYPE: LazyLock<Regex> = LazyLock::new(|| Regex::new("^[A-Z][^=]*$").expect("the pattern is fixed"));
    let (mut object, goal) = (object(action, context)?, action.required("for")?);
    let goals = goal.only("creation deletion condition jsonPath")?.entries();
    let (key, _, detail) = goals.exactly_one().map_err(|_| goal.error("`for` takes one key"))?;
    let text = |key| context.bindings.text_of(&detail, key);
    let with_value = |subject: String| Ok([subject].into_iter().chain(text("value")?).join("="));
    let is_one = !object.name().is_empty() && object.namespace() != "*";
    let goal = match key.as_str() {
        "creation" | "deletion" if is_one => return Ok(awaited(object, key == "deletion", action, context)),
        "creation" => "create".to_owned(),
        "deletion" => "delete".to_owned(),
        "jsonPath" => {
            with_value(format!("jsonpath={}", context.bindings.text(&detail.only("path value")?.required("path")?)?))?
        }
        _ => {
            let name = context.bindings.text(&detail.only("name value")?.required("name")?)?;
            // kubectl takes both in any letter case.
            let value = text("value")?.unwrap_or_else(|| "true".to_owned());
            let status = ["True", "False", "Unknown"].into_iter().find(|status| status.eq_ignore_ascii_case(&value));
            if let Some(status) = status.filter(|_| is_one && TYPE.is_match(&name)) {
                let condition = json!({"type": name, "status": status});
                object["status"]["conditions"] = json!({AMONG: [condition]});
                return Ok(awaited(object, false, action, context));
            }
            with_value(format!("condition={name}"))?
        }
    };
    let which = match (object.name(), context.bindings.text_of(action, "selector")?) {
        ("", Some(selector)) => format!("--selector={selector}"),
        ("", None) => "--all".to_owned(),
        (name, _) => name.to_owned(),
    };
    let namespace = match object.namespace() {
        "*" => "--all-namespaces".to_owned(),
        "" => format!("--namespace={NAMESPACE}"),
        namespace => format!("--namespace={namespace}"),
    };
    let (kind, timeout) = (kubectl_kind(object.api_version(), object.kind()), context.timeout("exec"));
    let limit = format!("--timeout={}", layout::duration(timeout));
    let command = ["kubectl", "wait", &kind, &which, &namespace, &format!("--for={goal}"), &limit];
    Ok(Operation::Run(Run::new(command.map(str::to_owned).into(), timeout)))
}
