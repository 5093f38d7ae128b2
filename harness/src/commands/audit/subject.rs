//! Makes a source of the command line's chart, overlay or files, so that an audit renders them as a scenario would.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use kubetrial_engine::render;
use kubetrial_model::{Failure, HelmSource, Located, Location, Source, SourcePart};
use serde_json::Value;

use super::chart::Chart;

const LONGEST_RELEASE: usize = 53;
/// One byte past the limit on a file, so that its reader refuses it by name.
const MOST_FROM_STDIN: u64 = kubetrial_format::limits::FILE_BYTES as u64 + 1;

#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub struct Args {
    /// Manifests: files, folders or globs, or - for standard input
    #[arg(value_name = "FILE", group = "subject")]
    files: Vec<PathBuf>,
    /// A Helm chart: a folder or a .tgz, with its CRDs, subcharts and hooks of every phase
    #[arg(long, value_name = "CHART", group = "subject")]
    helm: Option<PathBuf>,
    /// A values file for the chart; later ones win
    #[arg(short = 'f', long, value_name = "VALUES", conflicts_with_all = ["files", "kustomize"])]
    values: Vec<PathBuf>,
    /// A value for the chart, as Helm's --set takes it; it wins over the files
    #[arg(long, value_name = "KEY=VALUE", conflicts_with_all = ["files", "kustomize"])]
    set: Vec<String>,
    /// Also install this older chart, with the same values, and upgrade it to the audited one
    #[arg(long, value_name = "OLD_CHART", conflicts_with_all = ["files", "kustomize"])]
    upgrade_from: Option<PathBuf>,
    /// The release's name [default: the chart's]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["files", "kustomize"])]
    release: Option<String>,
    /// The release's namespace [default: a generated one]
    #[arg(short, long, value_name = "NAME", conflicts_with_all = ["files", "kustomize"])]
    namespace: Option<String>,
    /// A kustomize overlay
    #[arg(long, value_name = "DIR", group = "subject")]
    kustomize: Option<PathBuf>,
    /// Objects that your cluster has already, such as a PriorityClass, RuntimeClass, ServiceAccount, CRD or policy
    #[arg(long, value_name = "FILE")]
    given: Vec<PathBuf>,
}

pub struct Subject {
    pub input: Source,
    pub given: Option<Source>,
    pub upgrade_from: Option<PathBuf>,
    /// Holds what standard input gave.
    pub piped: Option<tempfile::TempDir>,
}

impl Subject {
    pub fn new(args: &Args) -> anyhow::Result<Self> {
        let mut piped = None;
        let mut parts = Vec::new();
        if let Some(chart) = &args.helm {
            let chart =
                existing(chart, "--helm takes a chart's folder or .tgz; `helm pull` fetches one from a repository")?;
            let values_files = args.values.iter().map(|file| existing(file, "-f takes a values file"));
            let helm = HelmSource {
                chart: chart.clone(),
                values_files: values_files.collect::<Result<_, _>>()?,
                release: args.release.clone().or_else(|| own_name(&chart)),
                namespace: args.namespace.clone(),
                set: args.set.clone(),
                ..HelmSource::default()
            };
            parts.push(located(SourcePart::Helm(helm), chart));
        }
        if let Some(dir) = &args.kustomize {
            let dir = existing(dir, "--kustomize takes a folder with a kustomization.yaml")?;
            parts.push(located(SourcePart::Kustomize(dir.clone()), dir));
        }
        for file in &args.files {
            if file.as_os_str() == "-" {
                ensure!(piped.is_none(), "standard input can be read only once");
                parts.push(manifests(&keep_stdin(piped.insert(tempfile::tempdir()?).path())?)?);
                continue;
            }
            let shown = file.display();
            let is_chart =
                file.join("Chart.yaml").exists() || file.extension().is_some_and(|extension| extension == "tgz");
            ensure!(!is_chart, "{shown} is a Helm chart: audit it with --helm {shown}");
            ensure!(
                !file.join("kustomization.yaml").exists() || holds_manifests(file),
                "{shown} is an overlay: audit it with --kustomize {shown}"
            );
            parts.push(manifests(file)?);
        }
        let given = args.given.iter().map(|file| manifests(file)).collect::<Result<_, _>>()?;
        let old = args.upgrade_from.as_ref().map(|old| existing(old, "--upgrade-from takes a chart's folder or .tgz"));
        let input = source(parts).context("nothing to audit")?;
        Ok(Self { input, given: source(given), upgrade_from: old.transpose()?, piped })
    }

    /// Turns `--set` into values, which a scenario can hold and others can be laid over.
    pub fn resolve_settings(&mut self, context: &render::Context) -> Result<(), Failure> {
        if let Some(SourcePart::Helm(helm)) = self.input.parts.first_mut().map(|part| &mut part.value)
            && !helm.set.is_empty()
        {
            let set = render::given_values(&HelmSource { values_files: Vec::new(), ..helm.clone() }, context)?;
            helm.values = Some(part_of(&render::given_values(helm, context)?, &set));
            helm.set.clear();
        }
        Ok(())
    }

    pub fn helm(&self) -> Option<&HelmSource> {
        match &self.input.parts.first()?.value {
            SourcePart::Helm(helm) => Some(helm),
            _ => None,
        }
    }
}

pub fn chart_source(helm: HelmSource) -> Source {
    let part = located(SourcePart::Helm(helm.clone()), helm.chart);
    Source { at: part.at.clone(), parts: vec![part], patch: None }
}

fn source(parts: Vec<Located<SourcePart>>) -> Option<Source> {
    Some(Source { at: parts.first()?.at.clone(), parts, patch: None })
}

/// `--set a[1].b=c` edits a list of the files, so the whole list is taken.
fn part_of(values: &Value, shape: &Value) -> Value {
    match shape.as_object() {
        Some(keys) => keys.iter().map(|(key, shape)| (key.clone(), part_of(&values[key], shape))).collect(),
        None => values.clone(),
    }
}

/// Line 0 stands for the command line.
pub fn located(value: SourcePart, file: PathBuf) -> Located<SourcePart> {
    Located { value, at: Location { file, line: 0, column: 0 } }
}

fn manifests(path: &Path) -> anyhow::Result<Located<SourcePart>> {
    let path = std::path::absolute(path).with_context(|| format!("cannot read {path:?}"))?;
    Ok(located(SourcePart::File(path.clone()), path))
}

/// A release that is named for its chart gives the objects the names that people know them by.
fn own_name(chart: &Path) -> Option<String> {
    let name = Chart::read(chart).name;
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    (name.len() <= LONGEST_RELEASE && name.split('-').all(is_word)).then_some(name)
}

fn holds_manifests(dir: &Path) -> bool {
    kubetrial_format::read_manifests(dir).is_ok_and(|manifests| !manifests.is_empty())
}

fn existing(path: &Path, advice: &str) -> anyhow::Result<PathBuf> {
    path.metadata().map_err(|error| anyhow::anyhow!("cannot read {}: {error}\n\n{advice}.", path.display()))?;
    Ok(std::path::absolute(path)?)
}

fn keep_stdin(dir: &Path) -> anyhow::Result<PathBuf> {
    let path = dir.join("stdin.yaml");
    let mut stdin = std::io::Read::take(std::io::stdin().lock(), MOST_FROM_STDIN);
    std::io::copy(&mut stdin, &mut std::fs::File::create(&path)?).context("cannot read standard input")?;
    Ok(path)
}
