//! `--save`: each witness as a manifest, and a suite that expects of the new CRDs what the old ones did. So it fails
//! until each finding is mended.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use itertools::Itertools;
use kubetrial_format::read_manifests;
use kubetrial_model::{Json, Manifest};
use kubetrial_witness::Segment;
use kubetrial_witness::diff::{Finding, Harm, has_conversion_webhook};
use serde_json::{Value, json};

use super::compare::{Outcome, Releases};
use super::output::objects;
use crate::witnesses::cases::{add_steps, create, created, free_name, path_from, real_folder};
use crate::witnesses::without_webhook;
use crate::writing::{manifest_yaml, yaml};

pub struct SaveFolder(PathBuf);

impl SaveFolder {
    /// Refuses early, so that nobody waits for a cluster for nothing.
    pub fn new(dir: &Path) -> anyhow::Result<Self> {
        let real = real_folder(dir)?;
        let is_empty = real.read_dir().into_iter().flatten().next().is_none();
        ensure!(is_empty, "{} is not empty, and --save overwrites nothing", dir.display());
        Ok(Self(real))
    }

    pub fn write(&self, outcome: &Outcome, releases: &Releases) -> anyhow::Result<()> {
        let mut names: Vec<String> = Vec::new();
        for (finding, _) in &outcome.findings {
            let (change, (witness, update)) = (&finding.change, objects(finding));
            let words = format!("{} {} {}", witness.kind().to_lowercase(), change.version, change.field);
            let name = free_name(&words, |name| names.iter().any(|taken| taken.eq_ignore_ascii_case(name)));
            create(&self.0.join(format!("witnesses/{name}.yaml")), &manifest_yaml(witness))?;
            update.map(|it| create(&self.0.join(format!("updates/{name}.yaml")), &manifest_yaml(it))).transpose()?;
            create(&self.0.join(format!("{name}.scenario.yaml")), &yaml(scenario(finding)))?;
            names.push(name);
        }
        let broken = releases.pairs.iter().filter_map(|pair| pair.new.as_ref());
        let broken = broken.filter(|crd| outcome.findings.iter().any(|(finding, _)| finding.crd == crd.object.name()));
        let files = broken.map(|crd| self.file_of(crd)).collect::<anyhow::Result<Vec<_>>>()?;
        let mut suite = json!({"description": "What the old CRDs admitted, the new ones admit and store alike."});
        if !files.is_empty() {
            suite["install"] = files.iter().unique().map(|file| json!({"file": path_from(&self.0, file)})).collect();
        }
        create(&self.0.join("kubetrial.yaml"), &yaml(suite))
    }

    /// The CRD's own file if a suite can install that as it is, and else a copy.
    fn file_of(&self, crd: &Manifest) -> anyhow::Result<PathBuf> {
        let is_plain = |it: &Manifest| it.object.kind() == crd.object.kind() && !has_conversion_webhook(&it.object);
        if crd.at.file.is_absolute() && read_manifests(&crd.at.file).is_ok_and(|all| all.iter().all(is_plain)) {
            return Ok(crd.at.file.canonicalize()?);
        }
        let copy = self.0.join("crds").join(format!("{}.json", crd.object.name()));
        create(&copy, &format!("{:#}\n", without_webhook(crd.clone()).object)).map(|()| copy)
    }
}

fn scenario(finding: &Finding) -> Value {
    let (change, input) = (&finding.change, created(&finding.witness));
    let description = format!("This worked before the change: {} {}", change.field, change.words);
    let mut scenario = json!({"description": description.split_whitespace().join(" "), "input": input});
    let last = match &finding.harm {
        Harm::Refused(_) => json!({"expect": {"admitted": true}}),
        Harm::StoredDifferently { place, old, .. } => {
            let value = old.as_ref().map_or(Value::Null, |old| json!({"$exactly": old}));
            let mut partial = place.0.iter().rfold(value, |inner, segment| match segment {
                Segment::Key(key) => json!({key: inner}),
                _ => json!([inner]),
            });
            partial["kind"] = input.kind().into();
            json!({"strict": false, "expect": {"objects": [partial], "within": "1s"}})
        }
    };
    add_steps(&mut scenario, &input, &finding.witness, last);
    scenario
}
