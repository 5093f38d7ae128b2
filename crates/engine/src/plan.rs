//! What a test process hands to a cluster: everything loaded, and no file left for the cluster to read.

use std::time::Duration;

use kubetrial_cluster::control_plane::ClusterSpec;
use kubetrial_model::{HelmSource, HelmVersion, Install, Located, Location, Manifest, Ran, Run, Scenario, Source};
use serde::{Deserialize, Serialize};

pub use crate::cluster::existing::{case_needs, entry_needs};

/// A cluster and what is installed on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SuitePlan {
    pub cluster: ClusterSpec,
    /// The first word of each process's command is resolved already.
    pub install: Vec<Located<Install<Vec<Manifest>>>>,
    /// The charts of `install`, by their entry's index. Their objects there were rendered with no cluster, which
    /// serves to plan by. Each is rendered again in its turn.
    pub charts: Vec<(usize, Located<HelmSource>)>,
}

/// One case, ready to run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CasePlan {
    pub name: String,
    /// The case's own namespace, new for each run of it.
    pub namespace: String,
    /// A `given` is never `Rendered::Refused`.
    pub scenario: Scenario<Rendered>,
    /// The default `within`.
    pub timeout: Duration,
    /// Leave the objects in place if it fails.
    pub keep: bool,
    /// Judge nothing: take the first step only, wait until all has settled, and report the facts,
    /// with `fits` for every workload. A refusal, by a validator or not, is then a fact like any other.
    pub survey: bool,
    /// Run it with no other case open.
    pub alone: bool,
    /// Kill the program at this write, from 1, of the step of this index.
    pub kill_at: Option<(usize, usize)>,
}

/// What a source gave, with its `patch` applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rendered {
    /// Never empty; in the order of the source.
    Objects(Vec<Manifest>),
    /// A `helm` or `command` source exited non-zero.
    Refused { program: String, code: i32, stderr: String, at: Location },
    /// It may depend on what came before its step, so it is rendered when that begins.
    Later(Source),
}

impl Rendered {
    pub fn manifests(&self) -> &[Manifest] {
        if let Self::Objects(manifests) = self { manifests } else { &[] }
    }
}

/// What only the test process can do, as it alone reads the user's files and runs their commands.
#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// That of a [`Rendered::Later`].
    Render(Source),
    Run(Run),
}

#[derive(Serialize, Deserialize)]
pub enum Done {
    Rendered(Rendered),
    Ran(Ran),
}

/// A cluster's request to the test process.
#[derive(Serialize, Deserialize)]
pub struct RenderRequest {
    pub errand: Errand,
    /// As it is now.
    pub cluster: ClusterInfo,
}

/// What a chart may ask about the cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClusterInfo {
    /// As in `1.34.3`.
    pub version: String,
    /// Each `group/version` and `group/version/Kind`, as Helm's `--api-versions` takes them.
    pub api_versions: Vec<String>,
    /// Empty while there is no cluster.
    pub kubeconfig: std::path::PathBuf,
    pub helm: Option<HelmVersion>,
}

/// One of 2 × 10¹⁴ names. Without vowels it spells no word that an expected message could match.
pub fn new_namespace() -> String {
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    // `fastrand` alone is seeded by the clock, which two processes can share.
    let mut random = fastrand::Rng::with_seed(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()));
    "kt-".chars().chain((0..10).map(|_| char::from(LETTERS[random.usize(..LETTERS.len())]))).collect()
}
