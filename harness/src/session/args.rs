//! The options of every command that starts a cluster, defined once so that they mean the same in each.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use kubetrial_cluster::control_plane::{Backend, ClusterSpec};
use kubetrial_engine::plan::{SuitePlan, case_needs, entry_needs};
use kubetrial_engine::render;
use kubetrial_format::LoadOptions;
use kubetrial_model::{ClusterOptions, Failure, HelmVersion, Scenario, Source, Suite};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Containers really start there.
const DEFAULT_TIMEOUT_IN_CONTEXT: Duration = Duration::from_secs(30);
const DEFAULT_IDLE: Duration = Duration::from_secs(15 * 60);
const LONGEST_DURATION: Duration = Duration::from_secs(7 * 24 * 3600);

type Var = (String, String);

// Not a doc comment, which clap would take for the description of each command that has these.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// Where the control plane runs [default: local on Linux, else k3s]
    #[arg(long, env = "KUBETRIAL_BACKEND", value_parser = backend_parser(), ignore_case = true)]
    pub backend: Option<Backend>,
    /// Run on the existing cluster of this kubeconfig context (`run` and `prove` only)
    #[arg(long, env = "KUBETRIAL_CONTEXT", value_name = "NAME")]
    #[arg(conflicts_with_all = ["backend", "image", "kubernetes", "reuse", "keep"])]
    pub context: Option<String>,
    /// The image for k3s or kind
    #[arg(long, env = "KUBETRIAL_IMAGE", value_name = "REF")]
    pub image: Option<String>,
    /// The Kubernetes version, as in 1.33, whatever the suite says
    #[arg(long, env = "KUBETRIAL_KUBERNETES", value_name = "VERSION", value_parser = version)]
    pub kubernetes: Option<String>,
    /// Which Helm renders and writes charts, whatever the suite says [default: 4]
    #[arg(long, env = "KUBETRIAL_HELM_VERSION", value_name = "3|4")]
    pub helm_version: Option<HelmVersion>,
    /// Take Kubernetes, etcd, helm and kustomize from this folder, and download nothing
    #[arg(long, env = "KUBETRIAL_BIN_DIR", value_name = "DIR")]
    pub bin_dir: Option<PathBuf>,
    #[command(flatten)]
    pub vars: VarArgs,
    /// How long an expectation without `within` is waited for [default: 10s, or 30s with --context]
    #[arg(long, env = "KUBETRIAL_TIMEOUT", value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Leave the cluster running for the next run
    #[arg(long, env = "KUBETRIAL_REUSE", value_parser = BoolishValueParser::new())]
    pub reuse: bool,
    /// Leave a failed case's objects in place, and print how to look at them
    #[arg(long, env = "KUBETRIAL_KEEP", value_parser = BoolishValueParser::new())]
    pub keep: bool,
    /// How long a cluster left by --reuse or --keep waits before it stops [default: 15m]
    #[arg(long, env = "KUBETRIAL_IDLE", value_name = "DURATION", value_parser = duration)]
    pub idle: Option<Duration>,
    /// Of the commands that have `--max-clusters`.
    #[arg(skip)]
    pub max_clusters: Option<NonZeroUsize>,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct VarArgs {
    /// Override a suite's variable; may be repeated [env: KUBETRIAL_VAR, as in a=1,b=2]
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = var)]
    vars: Vec<Var>,
    // Apart from `--var`, whose values may hold commas, and which adds to these instead of replacing them.
    #[arg(long = "vars", env = "KUBETRIAL_VAR", value_name = "NAME=VALUE,...", value_parser = var_list, hide = true)]
    inherited_vars: Option<VarList>,
}

#[derive(Clone, Debug)]
struct VarList(Vec<Var>);

impl VarArgs {
    pub fn all(&self) -> BTreeMap<String, String> {
        self.inherited_vars.iter().flat_map(|list| &list.0).chain(&self.vars).cloned().collect()
    }
}

impl ClusterArgs {
    pub fn load_options(&self) -> LoadOptions {
        LoadOptions { vars: self.vars.all(), ..LoadOptions::default() }
    }

    pub fn backend(&self) -> Backend {
        self.backend.unwrap_or(if cfg!(target_os = "linux") { Backend::Local } else { Backend::K3s })
    }

    /// As `--backend` spells it, or `context`.
    pub fn backend_name(&self) -> String {
        if self.context.is_some() {
            return "context".into();
        }
        format!("{:?}", self.backend()).to_lowercase()
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(if self.context.is_some() { DEFAULT_TIMEOUT_IN_CONTEXT } else { DEFAULT_TIMEOUT })
    }

    pub fn idle(&self) -> Duration {
        self.idle.unwrap_or(DEFAULT_IDLE)
    }

    /// A suite's cluster options with these laid over them.
    pub fn spec(&self, options: &ClusterOptions) -> ClusterSpec {
        ClusterSpec {
            backend: self.backend(),
            context: self.context.clone(),
            image: self.image.clone(),
            version: self.kubernetes.clone().or_else(|| options.version.clone()),
            bin_dir: self.bin_dir.as_ref().map(|dir| std::path::absolute(dir).unwrap_or_else(|_| dir.clone())),
            admission_plugins: options.admission_plugins.clone(),
            feature_gates: options.feature_gates.clone(),
            runtime_config: options.runtime_config.clone(),
            admission_config: options.admission_config.clone(),
            helm: self.helm_version.or(options.helm),
        }
    }

    /// The suite's cluster and its rendered install.
    pub fn suite_plan(&self, suite: &Suite) -> Result<SuitePlan, Failure> {
        render::suite(suite, self.spec(&suite.cluster))
    }

    /// The plan of a cluster with nothing installed.
    pub fn empty_plan(&self) -> SuitePlan {
        SuitePlan { cluster: self.spec(&ClusterOptions::default()), install: Vec::new(), charts: Vec::new() }
    }

    /// Why a case is ignored on the cluster that this suite would get, if it is.
    pub fn ignore_reason(&self, suite: &Suite, scenario: &Scenario<Source>) -> Option<String> {
        if self.context.is_some()
            && let Some(reason) = case_needs(scenario)
                .or_else(|| suite.install.iter().find_map(|entry| entry_needs(&entry.value)))
                .map(|what| format!("needs {what}"))
                .or_else(|| self.spec(&suite.cluster).unmet_by_context())
        {
            return Some(reason);
        }
        if suite.requires.kubernetes.is_none() && scenario.requires.kubernetes.is_none() {
            return None;
        }
        // A version that cannot be told ignores nothing: the case then fails with the cluster's own error.
        let version = self.spec(&suite.cluster).expected_version().ok()?;
        suite.requires.unmet_by(&version).or_else(|| scenario.requires.unmet_by(&version))
    }
}

fn backend_parser() -> impl TypedValueParser<Value = Backend> {
    PossibleValuesParser::new(["local", "k3s", "kind"]).map(|name| match &*name.to_lowercase() {
        "k3s" => Backend::K3s,
        "kind" => Backend::Kind,
        _ => Backend::Local,
    })
}

fn version(text: &str) -> Result<String, String> {
    kubetrial_model::parse_version(text).ok_or("expected a version such as 1.33 or 1.33.4")?;
    Ok(text.trim().trim_start_matches('v').to_owned())
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    match duration {
        Ok(duration) if duration.is_zero() || duration > LONGEST_DURATION => {
            Err("expected more than 0s and at most 7 days".into())
        }
        Ok(duration) => Ok(duration),
        Err(_) => Err("expected a duration such as 30s or 2m".into()),
    }
}

fn var(text: &str) -> Result<Var, String> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().to_owned(), value.to_owned())),
        _ => Err("expected NAME=VALUE".into()),
    }
}

/// A comma starts the next variable only if a name and `=` follow it, and it is not written `\,`.
fn var_list(text: &str) -> Result<VarList, String> {
    let mut entries: Vec<String> = Vec::new();
    for piece in text.split(',') {
        match entries.last_mut() {
            Some(last) if last.ends_with('\\') => {
                last.pop();
                last.extend([",", piece]);
            }
            Some(last) if !piece.contains('=') => last.extend([",", piece]),
            _ => entries.push(piece.to_owned()),
        }
    }
    entries.iter().map(|entry| var(entry)).collect::<Result<_, _>>().map(VarList)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("a=1", &[("a", "1")])]
    #[case("a=1, b=", &[("a", "1"), ("b", "")])]
    #[case("list=x,y,b=c=d", &[("list", "x,y"), ("b", "c=d")])]
    #[case(r"selector=a=1\,b=2", &[("selector", "a=1,b=2")])]
    fn splits_a_list_of_variables(#[case] text: &str, #[case] expected: &[(&str, &str)]) {
        let VarList(vars) = var_list(text).unwrap();
        assert_eq!(vars.iter().map(|(name, value)| (&**name, &**value)).collect::<Vec<_>>(), expected);
    }

    #[rstest]
    #[case("30", Some(30))]
    #[case("2m", Some(120))]
    #[case("0s", None)]
    #[case("18446744073709551615", None)]
    #[case("soon", None)]
    fn reads_a_duration(#[case] text: &str, #[case] seconds: Option<u64>) {
        assert_eq!(duration(text).ok(), seconds.map(Duration::from_secs));
    }
}
