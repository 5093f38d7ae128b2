//! A suite: the cluster and the install that its cases share, as starting those costs far more than a case.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{HelmVersion, Located, Location, ObjectRef, Run, Source};

/// A folder with a `kubetrial.yaml`, with its variables filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Suite {
    pub name: String,
    /// The absolute path of `kubetrial.yaml`.
    pub file: PathBuf,
    pub description: Option<String>,
    pub requires: Requires,
    pub cluster: ClusterOptions,
    pub vars: BTreeMap<String, String>,
    pub install: Vec<Located<Install<Source>>>,
    /// How many `unfixed` overlays it has.
    pub unfixed: usize,
    pub accept: Vec<Acceptance>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Requires {
    /// A range such as `>=1.31`, checked at load.
    pub kubernetes: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterOptions {
    pub version: Option<String>,
    pub admission_plugins: Vec<String>,
    pub feature_gates: BTreeMap<String, bool>,
    /// APIs to serve or not, as in `resource.k8s.io/v1alpha3`.
    pub runtime_config: BTreeMap<String, bool>,
    pub admission_config: Option<PathBuf>,
    pub helm: Option<HelmVersion>,
}

/// An entry of `install`. `S` is a source, or the objects that it gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a suite has a handful")]
pub enum Install<S> {
    Objects(S),
    Program(Program),
}

/// `${{ webhookPort }}` and `${{ certDir }}` are still in its arguments and environment,
/// spelt exactly as [`WEBHOOK_PORT`] and [`CERT_DIR`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub launch: Launch,
    pub env: BTreeMap<String, String>,
    pub webhooks: Webhooks,
    pub webhook_port: Option<u16>,
    pub restart: bool,
    pub runs: Option<Runs>,
    /// Runs on the host before the first start.
    pub build: Option<Located<Run>>,
    /// How long it must make no request to be at rest.
    pub rest: Duration,
    /// A regular expression, checked at load, for the log lines that report a panic.
    pub panics: Option<String>,
}

/// The installed workload that a program stands in for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Runs {
    pub workload: ObjectRef,
    pub container: Option<String>,
    /// The program's `args`, which replace the container's. They are not in its `launch`.
    pub args: Option<Vec<String>>,
    pub options: PodOptions,
    pub at: Location,
}

/// The keys of a program that apply only with `runs`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PodOptions {
    /// Whether a `process` runs in namespaces of its own. Rendering clears it on a machine that has none.
    pub is_sandboxed: bool,
    /// Host files and directories, by their absolute path in the pod.
    pub files: BTreeMap<String, Located<PathBuf>>,
    /// The host's loopback ports that the sandbox can reach.
    pub forwarded_ports: Vec<u16>,
    /// The working directory in the pod. By default, the suite's directory.
    pub working_directory: Option<String>,
}

impl Program {
    /// Whether it has its own ports and paths, and so needs no argument rewritten.
    pub fn is_isolated(&self) -> bool {
        matches!(self.launch, Launch::Container { .. })
            || self.runs.as_ref().is_some_and(|runs| runs.options.is_sandboxed)
    }
}

pub const WEBHOOK_PORT: &str = "${{ webhookPort }}";
pub const CERT_DIR: &str = "${{ certDir }}";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Launch {
    /// `dir` is the suite's folder.
    Process {
        command: Vec<String>,
        dir: PathBuf,
    },
    Container {
        image: String,
        args: Vec<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Webhooks {
    #[default]
    None,
    All,
    Services(Vec<String>),
}

/// What `kubetrial explore` judges by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    Crash,
    Forbidden,
    SilentFailure,
    HotLoop,
    StuckDelete,
    Leftover,
    DroppedPlacement,
    StaleUpdate,
    NotCrashSafe,
}

impl Rule {
    pub const ALL: [Self; 9] = [
        Self::Crash,
        Self::Forbidden,
        Self::SilentFailure,
        Self::HotLoop,
        Self::StuckDelete,
        Self::Leftover,
        Self::DroppedPlacement,
        Self::StaleUpdate,
        Self::NotCrashSafe,
    ];
    pub const NAMES: [&str; 9] = [
        "crash",
        "forbidden",
        "silent-failure",
        "hot-loop",
        "stuck-delete",
        "leftover",
        "dropped-placement",
        "stale-update",
        "not-crash-safe",
    ];
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize])
    }
}

/// An entry of a suite's `accept`.
#[derive(Clone, Debug, PartialEq)]
pub struct Acceptance {
    pub rule: Rule,
    pub field: Option<Located<String>>,
    pub reason: String,
}
