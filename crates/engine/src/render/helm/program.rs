//! Runs Helm apart from the user's plugins, repositories and clusters, so that all machines get one result.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use kubetrial_cluster::binaries;
use kubetrial_model::{Failure, HelmSource, HelmVersion, Release};
use serde_json::{Value, json};

use crate::render::Context;
use crate::render::process::{self, Output};

/// Files of the scratch folder.
pub const KUBECONFIG: &str = "kubeconfig";
const HISTORY: &str = "history";

pub struct Helm {
    program: PathBuf,
    pub version: HelmVersion,
    scratch: tempfile::TempDir,
}

fn cannot_write(error: std::io::Error) -> Failure {
    Failure::cluster(format!("cannot write helm's files in {}: {error}", std::env::temp_dir().display()))
}

impl Helm {
    pub fn find(context: &Context) -> Result<Self, Failure> {
        let (program, version) = binaries::helm(context.cluster.helm, context.bin_dir)
            .map_err(|error| Failure::cluster(error.to_string()))?;
        let helm = Self { program, version, scratch: tempfile::tempdir().map_err(cannot_write)? };
        helm.write(HISTORY, &json!([]))?;
        Ok(helm)
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn write(&self, name: &str, content: &Value) -> Result<PathBuf, Failure> {
        let path = self.scratch().join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(&path)).map_err(cannot_write)?;
        std::fs::write(&path, content.to_string()).map(|()| path).map_err(cannot_write)
    }

    /// Makes Helm take the release for installed, at this revision.
    pub fn remember(&self, release: &Release, revision: usize) -> Result<(), Failure> {
        let record = json!({
            "name": release.name,
            "namespace": release.namespace,
            "version": revision,
            "info": {"status": "deployed"},
            "chart": {"metadata": {"name": release.name, "version": "0.0.0"}},
        });
        self.write(HISTORY, &json!([record])).map(drop)
    }

    pub fn show_crds(&self, chart: &Path) -> Result<Output, Failure> {
        let mut command = self.command();
        command.args(["show", "crds", "--"]).arg(chart);
        process::run("helm", command, None)
    }

    /// Runs a subcommand that takes a release, a chart and values.
    pub fn render(
        &self,
        args: &[impl AsRef<OsStr>],
        source: &HelmSource,
        release: &Release,
        chart: &Path,
    ) -> Result<Output, Failure> {
        let mut command = self.command();
        command.args(args).arg(format!("--namespace={}", release.namespace));
        let upgrades = source.upgrades.iter().map(|upgrade| (&upgrade.values_files, &upgrade.values));
        for (index, (files, values)) in [(&source.values_files, &source.values)].into_iter().chain(upgrades).enumerate()
        {
            let written = values.as_ref().map(|values| self.write(&format!("values-{index}"), values)).transpose()?;
            for file in files.iter().chain(&written) {
                // Helm reads this flag as a line of CSV.
                command.arg(format!("--values=\"{}\"", file.to_string_lossy().replace('"', "\"\"")));
            }
        }
        command.args(source.set.iter().map(|setting| format!("--set={setting}")));
        command.args(["--", &release.name]).arg(chart);
        process::run("helm", command, None)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"HELM_")) {
            command.env_remove(name);
        }
        let folders = ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"];
        command.envs(folders.map(|name| (name, self.scratch().join("home"))));
        command.env("KUBECONFIG", self.scratch().join(KUBECONFIG));
        // With its history in memory, Helm asks the server only while it renders. It leaves the objects for us to send.
        command.env("HELM_DRIVER", "memory").env("HELM_MEMORY_DRIVER_DATA", self.scratch().join(HISTORY));
        command
    }
}
