//! Where a case's objects come from, and how they are named. A source is only a description, as rendering it may need
//! the case's namespace and the cluster's version.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ChartOrigin, Json, Located, Location, did_you_mean};

/// Where objects come from, and the edit to make to them. Paths are absolute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// A list of sources is flattened, in order.
    pub parts: Vec<Located<SourcePart>>,
    /// Only a scenario's `input` has one.
    pub patch: Option<Located<TargetedPatch>>,
    pub at: Location,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SourcePart {
    /// Shared, as a scenario is copied for each run and this may be megabytes.
    Inline(Arc<Value>),
    /// A file, folder or glob.
    File(PathBuf),
    Helm(HelmSource),
    Kustomize(PathBuf),
    Command(CommandSource),
    /// Removes objects from the output of the `part_count` parts before it. A chart has its own `exclude`.
    Exclude {
        part_count: usize,
        exclusions: Exclusions,
    },
}

/// The value of a source's `exclude`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exclusions(pub Vec<Located<ObjectRef>>);

impl Exclusions {
    /// Whether an entry names `object`.
    pub fn contains(&self, object: &Value) -> bool {
        self.0.iter().any(|entry| entry.value.names(object))
    }

    /// Rejects an entry that names none of `objects`, and a list that names all of them.
    pub fn validate<'a>(&self, objects: impl Iterator<Item = &'a Value> + Clone) -> Result<(), Located<String>> {
        let build_error =
            |entry: &Located<ObjectRef>, message: String| Located { value: message, at: entry.at.clone() };
        if let Some(entry) = self.0.iter().find(|entry| !objects.clone().any(|object| entry.value.names(object))) {
            let names: Vec<String> = objects.map(|object| format!("{}/{}", object.kind(), object.name())).collect();
            let hint = did_you_mean(&entry.value.to_string(), names.iter().map(String::as_str));
            return Err(build_error(entry, format!("`exclude`: this source has no {}{hint}", entry.value)));
        }
        match self.0.first() {
            Some(entry) if objects.into_iter().all(|object| self.contains(object)) => {
                Err(build_error(entry, "`exclude` removes every object of this source".to_owned()))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HelmSource {
    pub chart: PathBuf,
    pub values: Option<Value>,
    pub values_files: Vec<PathBuf>,
    pub release: Option<String>,
    pub namespace: Option<String>,
    /// As Helm's `--set` takes them.
    pub set: Vec<String>,
    /// Each is laid over all before it. With any, the chart is rendered as the last of them.
    pub upgrades: Vec<HelmUpgrade>,
    /// Objects to leave out of the release and of its upgrades.
    pub exclude: Exclusions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HelmUpgrade {
    pub values: Option<Value>,
    pub values_files: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandSource {
    pub command: Vec<String>,
    pub stdin: Option<String>,
    pub env: BTreeMap<String, String>,
    /// The folder of the file that names it.
    pub dir: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetedPatch {
    pub target: Option<ObjectRef>,
    pub patch: Patch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Patch {
    /// RFC 7386.
    Merge(Value),
    /// RFC 6902: a list of operations.
    Json(Value),
}

/// `Kind/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectRef {
    pub kind: String,
    pub name: String,
}

impl ObjectRef {
    fn names(&self, object: &Value) -> bool {
        object.kind().eq_ignore_ascii_case(&self.kind) && object.name() == self.name
    }
}

impl std::fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// One Kubernetes object: a map with a string for `apiVersion` and `kind`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub object: Value,
    /// Where its document starts, or the source that printed it.
    pub at: Location,
    /// Set if a chart has rendered it.
    pub chart: Option<Box<ChartOrigin>>,
}

impl Manifest {
    pub fn new(object: Value, at: Location) -> Self {
        Self { object, at, chart: None }
    }
}
