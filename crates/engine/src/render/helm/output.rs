//! Reads what Helm has rendered, keeping its order and each object's template.

use std::collections::HashMap;
use std::path::Path;

use kubetrial_format::{TextFile, parse_manifests};
use kubetrial_model::{ChartOrigin, Failure, Json, Location, Manifest, Release, from_json};
use serde_json::Value;

use crate::render::process::Output;

/// Helm puts this, and the template's name, before each document.
const HEADING: &str = "---\n# Source: ";

pub struct Document {
    template: String,
    text: String,
}

impl Document {
    /// A subchart's is `app/charts/sub/crds/…`. A subchart, or a folder of templates, may be called `crds` too.
    pub fn is_from_crds(&self) -> bool {
        self.template.split('/').skip(1).step_by(2).find(|folder| *folder != "charts") == Some("crds")
    }

    /// The length of its text, in bytes.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    pub fn objects(&self, release: &Release, at: &Location) -> Result<Vec<Manifest>, Failure> {
        let objects = parse_manifests(&TextFile::decode(self.text.as_bytes()), &at.file).map_err(|error| {
            let line = self.text.lines().nth(error.at.line.saturating_sub(1) as usize).unwrap_or_default();
            Failure::scenario(format!("what helm made of {} is no manifest: {}", self.template, error.message))
                .detail(format!("line {} of that document: {line:.200}", error.at.line))
        })?;
        let origin = ChartOrigin {
            release: release.clone(),
            template: self.template.clone(),
            is_from_crds: self.is_from_crds(),
            stands_in_for: Vec::new(),
            stored_size: None,
        };
        let place = |manifest| Manifest { at: at.clone(), chart: Some(Box::new(origin.clone())), ..manifest };
        Ok(objects.into_iter().map(place).collect())
    }
}

/// After `helm template --output-dir`, which prints a line for each document that it adds to a file.
pub fn of_folder(output: &Output, folder: &Path) -> Result<Vec<Document>, Failure> {
    let mut unread: HashMap<&Path, std::vec::IntoIter<String>> = HashMap::new();
    let mut documents = Vec::new();
    for file in output.stdout.text.lines().filter_map(|line| line.strip_prefix("wrote ")).map(Path::new) {
        let template = file.strip_prefix(folder).unwrap_or(file).to_string_lossy().into_owned();
        if !unread.contains_key(file) {
            let whole = TextFile::read(file)?.text;
            let heading = format!("{HEADING}{template}\n");
            let count = output.stdout.text.lines().filter(|line| line.strip_prefix("wrote ") == file.to_str()).count();
            let texts: Vec<String> = whole.splitn(count + 1, &heading).skip(1).map(Into::into).collect();
            unread.insert(file, texts.into_iter());
        }
        documents.extend(unread.get_mut(file).and_then(Iterator::next).map(|text| Document { template, text }));
    }
    Ok(documents)
}

/// After `--output json`. A warning may come first.
pub fn get_release_json(output: &Output) -> &str {
    output.stdout.text.lines().last().unwrap_or_default()
}

/// After `--output json`.
pub fn release(output: &Output) -> Result<Value, Failure> {
    from_json(get_release_json(output).as_bytes())
        .map_err(|error| Failure::scenario(format!("what helm printed is no release: {error}")))
}

pub fn of_release(release: &Value) -> Vec<Document> {
    let manifest = format!("\n{}", release["manifest"].text());
    let separator = format!("\n{HEADING}");
    let own = manifest.split(&separator).filter_map(|document| document.split_once('\n'));
    let hooks = release["hooks"].items().iter().map(|hook| (hook["path"].text(), hook["manifest"].text()));
    own.chain(hooks).map(|(template, text)| Document { template: template.into(), text: format!("{text}\n") }).collect()
}

#[test]
fn only_a_charts_own_crds_folder_counts() {
    let is_from_crds = |template: &str| Document { template: template.into(), text: String::new() }.is_from_crds();
    assert_eq!(["a/crds/x.yaml", "a/charts/crds/crds/deep/x.yaml"].map(is_from_crds), [true; 2]);
    assert_eq!(
        ["crds/templates/x.yaml", "a/templates/b/crds/x.yaml", "a/charts/crds/templates/x"].map(is_from_crds),
        [false; 3]
    );
}
