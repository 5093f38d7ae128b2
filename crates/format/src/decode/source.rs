//! Decodes sources and patches. They are only described here, so that loading runs no chart or command.

use kubetrial_model::{CommandSource, Exclusions, HelmSource, Located, Patch, Source, SourcePart};
use serde_json::Value;

use super::{Fields, Result};
use crate::grammar::{HELM, PATCH_OPERATION, SOURCE};
use crate::load::identity_fault;
use crate::yaml::Node;

const KINDS: [&str; 5] = ["file", "template", "helm", "kustomize", "command"];

/// Which sort of source a map is, as far as it shows.
pub(crate) fn source_kind(node: &Node) -> Option<&'static str> {
    if node.get("apiVersion").is_some() || node.get("kind").is_some() {
        return Some("object");
    }
    // A part of a PodTemplate has a map there.
    KINDS.into_iter().find(|kind| node.get(kind).is_some_and(|value| *kind != "template" || !value.is_map()))
}

pub(super) fn source(node: &Node) -> Result<Source> {
    let mut parts = Vec::new();
    add_parts(node, &mut parts)?;
    Ok(Source { parts, patch: None, at: node.at() })
}

fn add_parts(node: &Node, parts: &mut Vec<Located<SourcePart>>) -> Result<()> {
    if node.is_empty() {
        return Err(node.error("this source is empty"));
    }
    if node.is_list() {
        return node.items().iter().try_for_each(|item| add_parts(item, parts));
    }
    if !node.is_map() {
        return Err(
            node.error(format!("a source is an object or a map; for a file, write {{file: {}}}", node.described()))
        );
    }
    if source_kind(node) == Some("object") || node.get("metadata").is_some() {
        let object = node.to_json();
        if let Some(fault) = identity_fault(&object) {
            return Err(node.error(fault));
        }
        parts.push(node.locate(SourcePart::Inline(object.into())));
        return Ok(());
    }

    let fields = node.fields(&SOURCE)?;
    let kind = fields.one_of(&KINDS)?;
    if kind != "command" {
        fields.forbid(&["stdin", "env"], "belongs with `command`")?;
    }
    let mut exclusions = decode_exclusions(fields)?;
    let locate = |part| vec![fields.place(kind).locate(part)];
    let new_parts = match kind {
        "file" => fields.filled_list("file", |file| Ok(file.locate(SourcePart::File(file.path()?))))?,
        // The loader has put its objects in the place of any that names a file.
        "template" => return Err(fields.required("template", Ok)?.expected("a path")),
        "helm" => {
            let exclude = std::mem::take(&mut exclusions);
            locate(SourcePart::Helm(HelmSource { exclude, ..fields.required("helm", helm)? }))
        }
        "kustomize" => locate(SourcePart::Kustomize(fields.required("kustomize", Node::path)?)),
        _ => locate(SourcePart::Command(command(fields)?)),
    };
    let part_count = new_parts.len();
    parts.extend(new_parts);
    if !exclusions.0.is_empty() {
        parts.push(fields.place("exclude").locate(SourcePart::Exclude { part_count, exclusions }));
    }
    Ok(())
}

pub(crate) fn decode_exclusions(source: Fields) -> Result<Exclusions> {
    source.filled_list("exclude", |entry| Ok(entry.locate(entry.reference()?))).map(Exclusions)
}

pub(super) fn command(fields: Fields) -> Result<CommandSource> {
    Ok(CommandSource {
        command: fields.required("command", Node::command)?,
        stdin: fields.optional("stdin", |stdin| stdin.text().or_else(|_| Ok(stdin.to_json().to_string())))?,
        env: fields.or_default("env", Node::text_map)?,
        dir: fields.place("command").dir().to_owned(),
    })
}

fn helm(node: &Node) -> Result<HelmSource> {
    let fields = node.fields(&HELM)?;
    Ok(HelmSource {
        chart: fields.required("chart", chart_path)?,
        values: fields.optional("values", helm_values)?,
        values_files: fields.or_default("valuesFiles", |files| files.list(Node::path))?,
        release: fields.optional("release", Node::name)?,
        namespace: fields.optional("namespace", Node::name)?,
        ..HelmSource::default()
    })
}

pub(super) fn chart_path(chart: &Node) -> Result<std::path::PathBuf> {
    match chart.text()?.contains("://") {
        true => Err(chart.error("`chart` is a path: fetch the chart with `helm pull`, and name the .tgz")),
        false => chart.path(),
    }
}

pub(super) fn helm_values(values: &Node) -> Result<Value> {
    if values.is_map() { Ok(values.to_json()) } else { Err(values.expected("a map")) }
}

pub(super) fn patch(node: &Node) -> Result<Patch> {
    let is_one_operation = node.get("op").is_some() && node.get("path").is_some();
    if node.is_list() || is_one_operation {
        Ok(Patch::Json(node.list(operation)?.into()))
    } else if node.is_map() {
        Ok(Patch::Merge(node.to_json()))
    } else {
        Err(node.expected("a map (a JSON merge patch) or a list (a JSON patch)"))
    }
}

fn operation(node: &Node) -> Result<Value> {
    node.fields(&PATCH_OPERATION)?;
    let mut operation = node.to_json();
    if let Some(name) = operation["op"].as_str() {
        operation["op"] = name.to_lowercase().into();
    }
    match serde_json::from_value::<json_patch::PatchOperation>(operation.clone()) {
        Ok(_) => Ok(operation),
        Err(error) => Err(node.error(format!("this JSON patch operation is not valid: {error}"))),
    }
}
