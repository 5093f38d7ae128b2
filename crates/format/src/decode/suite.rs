//! Decodes `kubetrial.yaml`, with its variables filled in, so that a wrong option fails before a cluster starts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kubetrial_model::{
    Acceptance, ClusterOptions, Install, Requires, Rule, Source, Suite, did_you_mean, parse_range, parse_version,
};

use super::Result;
use super::program::decode_program;
use super::source::{source, source_kind};
use crate::grammar::{ACCEPTANCE, CLUSTER, PROCESS, PROGRAM, REQUIRES, SOURCE, SUITE};
use crate::yaml::Node;

pub(crate) fn suite(node: &Node, name: &str, vars: BTreeMap<String, String>, unfixed: usize) -> Result<Suite> {
    let fields = node.fields(&SUITE)?;
    Ok(Suite {
        name: name.to_owned(),
        file: PathBuf::clone(&node.file),
        description: fields.optional("description", Node::text)?,
        requires: fields.or_default("requires", requires)?,
        cluster: fields.or_default("cluster", cluster)?,
        vars,
        install: fields.or_default("install", |list| list.list(|item| Ok(item.locate(install(item)?))))?,
        unfixed,
        accept: fields.or_default("accept", |list| list.list(acceptance))?,
    })
}

fn acceptance(node: &Node) -> Result<Acceptance> {
    let fields = node.fields(&ACCEPTANCE)?;
    Ok(Acceptance {
        rule: fields.required("rule", |rule| rule.word(Rule::NAMES, Rule::ALL))?,
        field: fields.written("field", |field| Ok(field.locate(field.name()?)))?,
        reason: fields.required("reason", Node::name)?,
    })
}

pub(super) fn requires(node: &Node) -> Result<Requires> {
    let range = |node: &Node| {
        let text = node.text()?;
        parse_range(&text).map(|_| text).ok_or_else(|| node.expected("a range of versions such as \">=1.31\""))
    };
    Ok(Requires { kubernetes: node.fields(&REQUIRES)?.optional("kubernetes", range)? })
}

fn cluster(node: &Node) -> Result<ClusterOptions> {
    let fields = node.fields(&CLUSTER)?;
    let version = |node: &Node| {
        let text = node.text()?.trim().trim_start_matches('v').to_owned();
        parse_version(&text).map(|_| text).ok_or_else(|| node.expected("a version such as \"1.34\""))
    };
    Ok(ClusterOptions {
        version: fields.optional("version", version)?,
        admission_plugins: fields.or_default("admissionPlugins", Node::names)?,
        feature_gates: fields.or_default("featureGates", |gates| gates.dictionary(Node::flag))?,
        runtime_config: fields.or_default("runtimeConfig", runtime_config)?,
        admission_config: fields.optional("admissionConfig", Node::path)?,
        helm: fields.optional("helm", |node| node.text()?.parse().map_err(|_| node.expected("3 or 4")))?,
    })
}

/// The API server passes over a key that it cannot read.
fn runtime_config(node: &Node) -> Result<BTreeMap<String, bool>> {
    let is_part = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    let is_api = |name: &str| matches!(name.split('/').count(), 2 | 3) && name.split('/').all(is_part);
    match node.entries().iter().find(|entry| !is_api(entry.name())) {
        Some(entry) => Err(entry.key.expected("a group and version such as resource.k8s.io/v1alpha3")),
        None => node.dictionary(Node::flag),
    }
}

fn install(node: &Node) -> Result<Install<Source>> {
    let kinds = || PROGRAM.keys.iter().map(|key| key.name);
    let resembles = |name: &str| !did_you_mean(name, kinds()).is_empty();
    if source_kind(node).is_some() || !node.entries().iter().any(|entry| resembles(entry.name())) {
        return source(node).map(Install::Objects);
    }
    let inner_keys = || PROCESS.keys.iter().chain(SOURCE.keys).map(|key| key.name);
    if let Some(misplaced) = node.entries().iter().find(|entry| inner_keys().any(|name| name == entry.name())) {
        return Err(misplaced
            .key
            .error(format!("`{}` belongs inside `process` or `container`: indent it", misplaced.name())));
    }
    let fields = node.fields(&PROGRAM)?;
    let kind = fields.one_of(&["process", "container"])?;
    fields.required(kind, |node| decode_program(node, kind)).map(Install::Program)
}
