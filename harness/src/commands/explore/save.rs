//! `--save`: each finding as a scenario that fails until its bug is mended. No file is ever overwritten.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use itertools::Itertools;
use kubetrial_model::{Json, Rule};
use serde_json::{Map, Value, json};

use super::redact::{PLACEHOLDER, redact_copies, reference_secret_files, replace_secret_values};
use super::results::{Finding, changed_fields};
use crate::writing::yaml;

const MAY_BE_DENIED: &str = "# If the mend is to refuse this input at admission, expect `denied` instead.\n";

/// Refuses early, so that no finding is lost at the end.
pub fn check(folder: &Path) -> anyhow::Result<()> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|above| above.exists()).unwrap_or(&folder);
    ensure!(existing.is_dir(), "--save takes a folder, and {} is a file", existing.display());
    tempfile::tempfile_in(existing).map(drop).with_context(|| format!("--save cannot write in {}", existing.display()))
}

pub fn save(finding: &Finding, folder: &Path, suite: &Path) -> anyhow::Result<PathBuf> {
    let made = std::fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
    let folder = made.with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let fields = changed_fields(&finding.sample, &finding.script);
    let mut document = Map::new();
    document.insert("description".into(), description(finding, &fields.iter().take(3).join(", ")).into());
    document.insert("tags".into(), json!(["regression"]));
    // From outside the suite it has yet to be moved, so it must refer to no file.
    let directory = Some(&*folder).filter(|folder| folder.starts_with(suite));
    document.extend(finding.script.document(&finding.sample, directory));
    if let Some((Value::Array(given), directory)) = document.get_mut("given").zip(directory) {
        reference_secret_files(given, &finding.sample, directory);
    }
    let original = Value::from(document);
    let mut document = original.clone();
    document.get_mut("given").and_then(Value::as_array_mut).into_iter().flatten().for_each(replace_secret_values);
    let document = redact_copies(document, &finding.sample);
    let is_odd_input = !fields.is_empty() && matches!(finding.rule, Rule::Crash | Rule::SilentFailure);
    let mut text = String::from(if is_odd_input { MAY_BE_DENIED } else { "" });
    if document != original {
        text +=
            &format!("# `{PLACEHOLDER}` stands for a Secret's value. If the operator needs a valid one, supply it.\n");
    }
    text += &yaml(document);

    let field = fields.first().map_or(finding.sample.object.kind(), |field| field.name());
    let words = field.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let stem = format!("{}-{:.40}", finding.rule, words.format("-").to_string().to_lowercase());
    for number in 1.. {
        let suffix = if number > 1 { format!("-{number}") } else { String::new() };
        let file = folder.join(format!("{stem}{suffix}.scenario.yaml"));
        match std::fs::File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes())) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                return Err(error).with_context(|| format!("cannot write {}", file.display()));
            }
            Err(_) if std::fs::read(&file).ok().is_none_or(|old| old != text.as_bytes()) => {}
            _ => return Ok(file),
        }
    }
    unreachable!("there is always another number")
}

/// States the rule, so that it is still true once the bug is mended.
fn description(finding: &Finding, fields: &str) -> String {
    let kind = finding.sample.object.kind();
    let input = if fields.is_empty() { format!("this {kind}") } else { format!("this {kind}'s {fields}") };
    match finding.rule {
        Rule::Crash => format!("The operator survives {input}."),
        Rule::Forbidden => format!("The operator has the rights that it needs for {input}."),
        Rule::SilentFailure => format!("The operator carries out {input}, or says why it cannot."),
        Rule::HotLoop => format!("The operator comes to rest on {input}."),
        Rule::StuckDelete => format!("Nothing holds up the deletion of a {kind} such as this."),
        Rule::Leftover => format!("Deleting this {kind} removes all that was made for it."),
        Rule::DroppedPlacement => format!("The workload follows {input}."),
        Rule::StaleUpdate => format!("An update of {input} has the same outcome as creating it so."),
        Rule::NotCrashSafe => format!("The operator finishes its work on this {kind}, wherever it is interrupted."),
    }
}
