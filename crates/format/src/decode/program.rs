//! Decodes a suite's `process` and `container` entries.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use kubetrial_model::{CERT_DIR, Launch, Located, PodOptions, Program, Runs, WEBHOOK_PORT, Webhooks};

use super::action::decode_run;
use super::{Fields, Result};
use crate::grammar::{BUILD, CONTAINER, PROCESS, WORKLOAD};
use crate::yaml::Node;

const DEFAULT_REST: Duration = Duration::from_millis(300);

pub(super) fn decode_program(node: &Node, kind: &str) -> Result<Program> {
    let fields = node.fields(if kind == "process" { &PROCESS } else { &CONTAINER })?;
    let args = fields.optional("args", Node::texts)?;
    let options = decode_pod_options(fields, kind == "process")?;
    let runs = fields.filled("runs", |node| decode_runs(node, args.clone(), options))?;
    if runs.is_none() {
        fields.forbid(&["files", "workingDir", "forward", "sandbox"], "applies only to a program with `runs`")?;
    }
    let args = args.filter(|_| runs.is_none()).unwrap_or_default();
    let launch = if kind == "process" {
        Launch::Process {
            command: [fields.required("command", Node::command)?, args].concat(),
            dir: node.dir().to_owned(),
        }
    } else {
        Launch::Container { image: fields.required("image", Node::name)?, args }
    };
    let program = Program {
        launch,
        env: fields.or_default("env", Node::text_map)?,
        webhooks: fields.filled("webhooks", decode_webhooks)?.unwrap_or_default(),
        webhook_port: fields.optional("webhookPort", decode_port)?,
        restart: fields.or_default("restart", Node::flag)?,
        runs,
        build: fields.filled("build", |node| Ok(node.locate(decode_run(node.fields(&BUILD)?)?)))?,
        rest: fields.optional("rest", decode_rest)?.unwrap_or(DEFAULT_REST),
        panics: fields.written("panics", decode_panics)?,
    };
    if let Launch::Container { image: first, .. } = &program.launch
        && (first.contains(WEBHOOK_PORT) || first.contains(CERT_DIR))
    {
        return Err(fields.error("image", "`webhookPort` and `certDir` are known only in arguments and `env`"));
    }
    Ok(program)
}

fn decode_port(node: &Node) -> Result<u16> {
    let port = node.count().ok().and_then(|port| u16::try_from(port).ok());
    port.filter(|port| *port > 0).ok_or_else(|| node.expected("a port, from 1 to 65535"))
}

fn decode_pod_options(fields: Fields, is_process: bool) -> Result<PodOptions> {
    let is_sandboxed = fields.written("sandbox", Node::flag)?.unwrap_or(is_process);
    if !is_sandboxed {
        fields.forbid(&["forward"], "has no effect with `sandbox: false`: the process reaches every port")?;
    }
    let mut forwarded_ports = fields.filled_list("forward", decode_port)?;
    forwarded_ports.sort_unstable();
    forwarded_ports.dedup();
    Ok(PodOptions {
        is_sandboxed,
        files: fields.filled("files", decode_files)?.unwrap_or_default(),
        forwarded_ports,
        working_directory: fields.written("workingDir", decode_pod_path)?,
    })
}

fn decode_files(node: &Node) -> Result<BTreeMap<String, Located<PathBuf>>> {
    if !node.is_map() {
        return Err(node.expected("a map from a path in the pod to its source, such as {/opt/operator: assets}"));
    }
    let entries = node.entries().iter();
    entries.map(|entry| Ok((decode_pod_path(&entry.key)?, entry.value.locate(entry.value.path()?)))).collect()
}

fn decode_pod_path(node: &Node) -> Result<String> {
    let text = node.name()?;
    let path = Path::new(&text);
    if !path.is_absolute() || path.components().any(|component| component == Component::ParentDir) {
        return Err(node.expected("an absolute path in the pod, without `..`"));
    }
    Ok(text)
}

fn decode_runs(node: &Node, args: Option<Vec<String>>, options: PodOptions) -> Result<Runs> {
    let (workload, container) = if node.is_map() {
        let fields = node.fields(&WORKLOAD)?;
        (fields.required("workload", Node::reference)?, fields.written("container", Node::name)?)
    } else {
        (node.reference()?, None)
    };
    Ok(Runs { workload, container, args, options, at: node.locate(()).at })
}

fn decode_rest(node: &Node) -> Result<Duration> {
    let is_sound = |rest: &Duration| !rest.is_zero() && rest.as_secs() <= 3600;
    Some(node.duration()?).filter(is_sound).ok_or_else(|| node.expected("a duration above 0 and up to 1h"))
}

fn decode_panics(node: &Node) -> Result<String> {
    let pattern = node.name()?;
    match regex::Regex::new(&pattern) {
        Ok(regex) if regex.is_match("") => {
            Err(node.error("`panics` matches an empty line, so any line would be a panic"))
        }
        Ok(_) => Ok(pattern),
        Err(error) => Err(node.error(format!("`panics` is not a regular expression: {error}"))),
    }
}

fn decode_webhooks(node: &Node) -> Result<Webhooks> {
    match node.as_flag() {
        Some(true) => Ok(Webhooks::All),
        Some(false) => Ok(Webhooks::None),
        None => node.names().map(Webhooks::Services),
    }
}
