//! The suite for a project's CRDs: their samples are admitted, and a wrong object is not.

use std::path::{Path, PathBuf};

use kubetrial_format::manifest_files;
use kubetrial_format::write::{flow, scalar};
use kubetrial_report::relative;
use serde_json::{Value, json};

use super::draft::{Draft, DraftSuite, free_name};
use super::project::Project;

const ADMITTED: &str = "expect: {admitted: true}\n";

pub fn write(project: &Project, bench: &DraftSuite, draft: &mut Draft) {
    let install = bench.format_install(&project.crd_paths());
    let suite = format!("description: The project's CRDs, without their controller.\n{install}");
    draft.files.push((bench.dir.join("kubetrial.yaml"), suite));

    let mut names = vec!["schema".to_owned()];
    let mut scenarios = vec![("schema".to_owned(), schema(project, bench, draft))];
    for (folder, files) in &project.samples {
        scenarios.push((free_name(folder, &mut names), samples(folder, files, bench, draft)));
    }
    let written =
        scenarios.into_iter().filter_map(|(name, text)| Some((bench.dir.join(name + ".scenario.yaml"), text?)));
    draft.files.extend(written);
}

fn schema(project: &Project, bench: &DraftSuite, draft: &mut Draft) -> Option<String> {
    let cases: Vec<(String, String)> = project.crds.iter().filter_map(wrong_object).collect();
    let trials = bench.try_all(cases.iter().map(|(_, body)| body.clone()).collect());
    let mut names = Vec::new();
    let mut text = String::new();
    for ((name, body), trial) in cases.iter().zip(trials) {
        match trial {
            Ok(()) => {
                text += &format!("  - name: {}\n", scalar(&free_name(Path::new(name), &mut names)));
                text.extend(body.lines().map(|line| format!("    {line}\n")));
            }
            Err(failure) => drop(draft.leave_out(&format!("the case {name}"), &failure)),
        }
    }
    (!text.is_empty())
        .then(|| format!("description: What the schemas refuse. Add a case for each rule.\ncases:\n{text}"))
}

/// A case's name, and its `input` and `expect`.
fn wrong_object(crd: &Value) -> Option<(String, String)> {
    let versions = crd["spec"]["versions"].as_array()?.iter().filter(|version| version["served"] == true);
    let version = versions.max_by_key(|version| version["storage"] == true)?;
    let kind = crd["spec"]["names"]["kind"].as_str()?;
    let spec = &version["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let mut required = spec["required"].as_array().into_iter().flatten().filter_map(Value::as_str);

    let mut input = json!({
        "apiVersion": format!("{}/{}", crd["spec"]["group"].as_str()?, version["name"].as_str()?),
        "kind": kind,
        "metadata": {"name": "sample"},
    });
    let (name, expect) = match required.find(|field| spec["properties"][field]["default"].is_null()) {
        Some(field) => {
            input["spec"] = json!({});
            (
                format!("without-{field}"),
                json!({"denied": {"field": format!("spec.{field}"), "reason": "FieldValueRequired"}}),
            )
        }
        None if spec["type"] == "object" => {
            input["spec"] = json!(1);
            (
                "spec-of-another-type".to_owned(),
                json!({"denied": {"field": "spec", "message": "must be of type object"}}),
            )
        }
        None => ("is-served".to_owned(), json!({"admitted": true})),
    };
    Some((format!("{}-{name}", kind.to_lowercase()), format!("input: {}\nexpect: {}\n", flow(&input), flow(&expect))))
}

fn samples(folder: &Path, files: &[PathBuf], bench: &DraftSuite, draft: &mut Draft) -> Option<String> {
    let path = |file: &Path| scalar(&bench.path_to(file));
    let trials =
        bench.try_all(files.iter().map(|file| format!("input: {{file: {}}}\n{ADMITTED}", path(file))).collect());
    let mut good = Vec::new();
    let mut reasons = std::collections::BTreeMap::new();
    for (file, trial) in files.iter().zip(trials) {
        match trial {
            Ok(()) => good.push(file),
            Err(failure) => drop(reasons.insert(file, draft.leave_out(&relative(file), &failure))),
        }
    }
    if good.is_empty() {
        return None;
    }

    let head = "description: Every sample is admitted.\n";
    let glob = folder.join("**/*.yaml");
    let matched = manifest_files(&glob).unwrap_or_default();
    let others: Vec<&PathBuf> = matched.iter().filter(|file| !good.contains(file)).collect();
    let is_pattern = bench.path_to(folder).contains(['*', '?', '[', '{']);
    // A glob picks up new samples, but is worth it only where it needs few exceptions.
    if !is_pattern && matched.len() - others.len() == good.len() && others.len() <= good.len() {
        let exceptions = others.iter().map(|file| {
            let reason = reasons.get(file).map_or("no object of these CRDs", String::as_str);
            format!("  # {reason}\n  - {}\n", scalar(&format!("!{}", bench.path_to(file))))
        });
        return Some(format!("{head}each:\n  - {}\n{}{ADMITTED}", path(&glob), exceptions.collect::<String>()));
    }
    let mut names = Vec::new();
    let cases = good.iter().map(|file| {
        format!("  - {{name: {}, input: {{file: {}}}}}\n", scalar(&free_name(file, &mut names)), path(file))
    });
    let left_out = reasons.iter().map(|(file, reason)| format!("  # {}: {reason}\n", path(file)));
    Some(format!("{head}{ADMITTED}cases:\n{}", cases.chain(left_out).collect::<String>()))
}
