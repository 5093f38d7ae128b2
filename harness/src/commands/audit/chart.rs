//! Reads a chart's values and templates for keys that may carry a toleration. These are guesses, which a render checks.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use kubetrial_format::read_value;
use regex::Regex;
use serde_json::{Value, json};

/// Helm's own limit on an unpacked chart.
const MOST_BYTES: u64 = 100 << 20;
const MOST_DEPTH: usize = 8;

static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\.Values\.((?:\w+\.)*\w*[tT]olerations)\b").expect("the pattern is valid"));

/// It only suggests keys, which a render then confirms, so a file that cannot be read is passed over.
#[derive(Default)]
pub struct Chart {
    pub name: String,
    /// The default values, with each subchart's under its name.
    pub values: Value,
    /// The toleration keys that the templates name, which `values.yaml` may well leave out.
    pub mentioned: BTreeSet<Vec<String>>,
}

impl Chart {
    pub fn read(path: &Path) -> Self {
        Self::read_at(path, 0).unwrap_or_default()
    }

    fn read_at(path: &Path, depth: usize) -> Option<Self> {
        if path.is_file() {
            let unpacked = tempfile::tempdir().ok()?;
            let bytes = flate2::read::GzDecoder::new(std::fs::File::open(path).ok()?).take(MOST_BYTES);
            tar::Archive::new(bytes).unpack(unpacked.path()).ok()?;
            return children(unpacked.path())
                .iter()
                .filter(|dir| dir.is_dir())
                .find_map(|dir| Self::read_at(dir, depth));
        }
        let about = read_value(&path.join("Chart.yaml")).ok().filter(|_| depth < MOST_DEPTH)?;
        let mut chart = Self {
            name: about["name"].as_str()?.into(),
            values: json!({}),
            mentioned: mentions(&path.join("templates")),
        };

        for subchart in children(&path.join("charts")).iter().filter_map(|path| Self::read_at(path, depth + 1)) {
            let dependencies = about["dependencies"].as_array().into_iter().flatten();
            let uses = dependencies.filter(|dependency| dependency["name"] == subchart.name.as_str());
            let mut names: Vec<&str> =
                uses.map(|dependency| dependency["alias"].as_str().unwrap_or(&subchart.name)).collect();
            if names.is_empty() {
                names.push(&subchart.name);
            }
            for name in names {
                chart.values[name] = subchart.values.clone();
                for key in &subchart.mentioned {
                    let prefix = (key[0] != "global").then(|| name.to_owned());
                    chart.mentioned.insert(prefix.into_iter().chain(key.iter().cloned()).collect());
                }
            }
        }
        chart.lay_over(&path.join("values.yaml"));
        Some(chart)
    }

    pub fn lay_over(&mut self, values_file: &Path) {
        if let Ok(values @ Value::Object(_)) = read_value(values_file) {
            merge(&mut self.values, values);
        }
    }
}

/// Unlike a merge patch, this keeps a key that is `null`: `tolerations:` is a common default.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

fn children(dir: &Path) -> Vec<PathBuf> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).sorted().collect()
}

fn mentions(templates: &Path) -> BTreeSet<Vec<String>> {
    let mut keys = BTreeSet::new();
    for entry in walkdir::WalkDir::new(templates).into_iter().flatten().filter(|entry| entry.path().is_file()) {
        let text = std::fs::read_to_string(entry.path()).unwrap_or_default();
        keys.extend(MENTION.captures_iter(&text).map(|found| found[1].split('.').map(Into::into).collect::<Vec<_>>()));
    }
    keys
}
