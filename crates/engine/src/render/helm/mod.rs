//! Renders charts with the real Helm, as its `install` and `upgrade` would on the test cluster.

mod namesakes;
mod output;
mod program;
mod size;

use std::path::Path;

use kubetrial_cluster::chart_api::ChartApi;
use kubetrial_model::{
    DEFAULT_RELEASE, Failure, HelmSource, HelmVersion, Json, Kind, Location, Manifest, Release, kind,
};
use serde_json::{Value, json};

use self::output::Document;
use self::program::Helm;
use super::process::{self, Output};
use super::{Context, must_exist};
use crate::plan::Rendered;

/// How Helm's error starts when the chart itself turned the values down. Any other is a fault of the test.
const REFUSALS: [&str; 5] = [
    "execution error at (",
    "values don't meet the specifications of the schema",
    "chart requires kubeVersion",
    "YAML parse error on ",
    "executing \"",
];

pub fn check_paths(source: &HelmSource) -> Result<(), Failure> {
    must_exist(&source.chart)?;
    if source.chart.is_dir() {
        must_exist(&source.chart.join("Chart.yaml"))?;
    }
    let upgrades = source.upgrades.iter().flat_map(|upgrade| &upgrade.values_files);
    source.values_files.iter().chain(upgrades).try_for_each(|file| must_exist(file))
}

/// What a CRD adds to a chart's `.Capabilities.APIVersions`.
pub fn api_versions_of(manifest: &Manifest) -> Vec<String> {
    let kinds = if kind::CRD.describes(&manifest.object) { Kind::of_crd(&manifest.object) } else { Vec::new() };
    kinds.iter().flat_map(|kind| [kind.api_version(), format!("{}/{}", kind.api_version(), kind.name)]).collect()
}

/// One render of one chart.
pub struct Chart<'a> {
    source: &'a HelmSource,
    at: &'a Location,
    context: &'a Context<'a>,
    helm: Helm,
    release: Release,
    api_versions: Vec<String>,
    /// Unset while the cluster is not yet as the chart will find it.
    kubeconfig: Option<&'a Path>,
    /// The paths that it has asked for.
    pub lookups: Vec<String>,
    /// The objects will not be installed, so the size of the release does not matter.
    pub is_preview: bool,
    stored_size: Option<usize>,
}

impl<'a> Chart<'a> {
    /// `added` are the APIs of the CRDs that will be written before it.
    pub fn new(
        source: &'a HelmSource,
        at: &'a Location,
        context: &'a Context<'a>,
        added: &[String],
        is_due: bool,
    ) -> Result<Self, Failure> {
        check_paths(source)?;
        let helm = Helm::find(context)?;
        let release = Release {
            name: source.release.as_deref().unwrap_or(DEFAULT_RELEASE).to_owned(),
            namespace: source.namespace.as_deref().unwrap_or(context.namespace).to_owned(),
            helm: helm.version,
        };
        let api_versions = context.cluster.api_versions.iter().chain(added).cloned().collect();
        let kubeconfig = is_due.then_some(context.cluster.kubeconfig.as_path());
        Ok(Self {
            source,
            at,
            context,
            helm,
            release,
            api_versions,
            kubeconfig,
            lookups: Vec::new(),
            is_preview: false,
            stored_size: None,
        })
    }

    /// There may be no object.
    pub fn render(&mut self) -> Result<Rendered, Failure> {
        let rendered = if self.source.upgrades.is_empty() { self.install()? } else { self.upgrade()? };
        let mut objects = match rendered {
            Ok(objects) => objects,
            Err(output) if is_refusal(&output) => return Ok(output.refusal(self.at)),
            Err(output) => return Err(self.fault(&output)),
        };
        for origin in objects.iter_mut().flat_map(|manifest| &mut manifest.chart) {
            origin.stored_size = self.stored_size;
        }
        if let Some(namespace) = &self.source.namespace {
            for metadata in objects.iter_mut().filter_map(|manifest| manifest.object.get_mut("metadata")) {
                if metadata.is_object() && metadata["namespace"].text().is_empty() {
                    metadata["namespace"] = namespace.as_str().into();
                }
            }
        }
        Ok(Rendered::Objects(namesakes::separate(objects)))
    }

    /// What `--set` and the values files come to together, as Helm reads them.
    pub fn given_values(&self) -> Result<Value, Failure> {
        let blank = self.helm.scratch().join("blank");
        self.helm.write("blank/Chart.yaml", &json!({"apiVersion": "v2", "name": "blank", "version": "1.0.0"}))?;
        let output =
            self.helm.render(&["install", "--dry-run=client", "--output=json"], self.source, &self.release, &blank)?;
        if output.code == 0 { Ok(output::release(&output)?["config"].take()) } else { Err(self.fault(&output)) }
    }

    /// Helm installs the `crds` folders first, so the templates see their APIs. Which of them count depends on the
    /// values, and only a render tells.
    fn install(&mut self) -> Result<Result<Vec<Manifest>, Output>, Failure> {
        let known = self.api_versions.len();
        let mut first = self.template(true)?;
        if first.as_ref().is_err_and(is_refusal) && self.learn(&self.crds_of_every_subchart()?) {
            first = self.template(true)?;
            self.api_versions.truncate(known);
        }
        let (crds, mut templates): (Vec<_>, Vec<_>) = match first {
            Ok(documents) => documents.into_iter().partition(Document::is_from_crds),
            Err(output) => return Ok(Err(output)),
        };
        let mut objects = self.read(&crds)?;
        if self.learn(&objects) {
            templates = match self.template(false)? {
                Ok(documents) => documents,
                Err(output) => return Ok(Err(output)),
            };
        }
        objects.extend(self.read(&templates)?);
        let is_installed = !self.is_preview && !self.context.cluster.kubeconfig.as_os_str().is_empty();
        if is_installed && size::may_exceed_limit(self.source, templates.iter().map(Document::size).sum()) {
            let output = self.ask_cluster(vec!["install".into(), "--output=json".into()])?;
            if output.code != 0 {
                return Ok(Err(output));
            }
            self.stored_size = size::measure_release(output::get_release_json(&output));
        }
        Ok(Ok(objects))
    }

    /// Returns whether any of their APIs is new.
    fn learn(&mut self, crds: &[Manifest]) -> bool {
        let new: Vec<_> = crds.iter().flat_map(api_versions_of).filter(|it| !self.api_versions.contains(it)).collect();
        self.api_versions.extend_from_slice(&new);
        !new.is_empty()
    }

    fn crds_of_every_subchart(&self) -> Result<Vec<Manifest>, Failure> {
        Ok(self.helm.show_crds(&self.source.chart)?.objects(self.at).unwrap_or_default())
    }

    /// With an output folder, each document keeps its file, whatever comments it holds.
    fn template(&mut self, with_crds: bool) -> Result<Result<Vec<Document>, Output>, Failure> {
        let folder = self.helm.scratch().join(format!("{:016x}", fastrand::u64(..)));
        let mut args = vec!["template".to_owned(), format!("--output-dir={}", folder.display())];
        args.extend(with_crds.then(|| "--include-crds".to_owned()));
        let cluster = self.context.cluster;
        let output = if cluster.kubeconfig.as_os_str().is_empty() {
            args.extend((!cluster.version.is_empty()).then(|| format!("--kube-version={}", cluster.version)));
            args.extend(self.api_versions.iter().map(|version| format!("--api-versions={version}")));
            self.helm.render(&args, self.source, &self.release, &self.source.chart)?
        } else {
            args.extend((self.helm.version == HelmVersion::Three).then(|| "--validate".to_owned()));
            self.ask_cluster(args)?
        };
        if output.code == 0 { output::of_folder(&output, &folder).map(Ok) } else { Ok(Err(output)) }
    }

    /// `helm template --is-upgrade` would leave `.Release.Revision` at 1, and charts name their Jobs by it.
    fn upgrade(&mut self) -> Result<Result<Vec<Manifest>, Output>, Failure> {
        self.helm.remember(&self.release, self.source.upgrades.len())?;
        let output = self.ask_cluster(vec!["upgrade".into(), "--output=json".into()])?;
        if output.code == 0 {
            self.stored_size = size::measure_release(output::get_release_json(&output));
            self.read(&output::of_release(&output::release(&output)?)).map(Ok)
        } else {
            Ok(Err(output))
        }
    }

    fn ask_cluster(&mut self, mut args: Vec<String>) -> Result<Output, Failure> {
        let api = ChartApi::serve(&self.context.cluster.version, &self.api_versions, self.kubeconfig)
            .map_err(|error| Failure::cluster(format!("cannot show the cluster to helm: {error}")))?;
        self.helm.write(program::KUBECONFIG, &api.kubeconfig())?;
        args.push("--dry-run=server".into());
        let output = self.helm.render(&args, self.source, &self.release, &self.source.chart)?;
        let lookups = api.lookups().map_err(|error| Failure::cluster(format!("a chart's `lookup` failed: {error}")))?;
        self.lookups.extend(lookups);
        Ok(output)
    }

    fn read(&self, documents: &[Document]) -> Result<Vec<Manifest>, Failure> {
        let objects = documents.iter().map(|document| document.objects(&self.release, self.at));
        Ok(objects.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    fn fault(&self, output: &Output) -> Failure {
        let lacks_dependency = output.stderr.contains("missing in charts/ directory");
        Failure::scenario(format!("helm cannot render {}", self.source.chart.display()))
            .note(process::tail(&output.stderr))
            .detail(if lacks_dependency { "Run `helm dependency build` in the chart first." } else { "" })
    }
}

fn is_refusal(output: &Output) -> bool {
    REFUSALS.iter().any(|refusal| output.stderr.contains(refusal))
}
