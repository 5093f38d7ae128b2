//! Describes the cluster that is wanted, so that it can be checked, downloaded and compared with a warm one before
//! anything starts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kubetrial_model::HelmVersion;
use serde::{Deserialize, Serialize};

use super::{Error, admission, backend};
use crate::binaries::{Check, Servers, Version, sha256_hex};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[default]
    Local,
    K3s,
    Kind,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterSpec {
    pub backend: Backend,
    /// The kubeconfig context of a cluster that exists, which then stands in place of the backend.
    pub context: Option<String>,
    pub image: Option<String>,
    /// `1.33` or `1.33.4`.
    pub version: Option<String>,
    pub bin_dir: Option<PathBuf>,
    pub admission_plugins: Vec<String>,
    pub feature_gates: BTreeMap<String, bool>,
    /// APIs to serve or not, as in `resource.k8s.io/v1alpha3`.
    pub runtime_config: BTreeMap<String, bool>,
    pub admission_config: Option<PathBuf>,
    pub helm: Option<HelmVersion>,
}

impl ClusterSpec {
    /// The version that it will have, as in `1.34.3`, as far as that is known without starting it.
    pub fn expected_version(&self) -> Result<String, Error> {
        Ok(self.expected()?.to_string())
    }

    /// Downloads what is missing, with a progress bar, and checks that the backend can be used. Blocks.
    pub fn prepare(&self) -> Result<(), Error> {
        self.check()?;
        backend::prepare(self)
    }

    /// Changes whenever a start would give another cluster: for the content of the files that it names, too.
    pub fn fingerprint(&self) -> Result<String, Error> {
        let mut text = format!("{self:?} {}", self.expected()?);
        for file in self.admission_files()? {
            text += &sha256_hex(&file.content);
        }
        if let (Backend::Local, Some(dir)) = (self.backend, &self.bin_dir) {
            for program in Servers::in_dir(dir)?.all() {
                let stamp = program.metadata().and_then(|file| Ok((file.len(), file.modified()?)));
                text += &format!("{program:?} {stamp:?}");
            }
        }
        if let Some(image) = backend::image(self)? {
            text += &super::image_id(&image)?.unwrap_or_default();
        }
        Ok(sha256_hex(text.as_bytes()))
    }

    /// Why an existing cluster cannot be the one that is wanted, if that is so.
    pub fn unmet_by_context(&self) -> Option<String> {
        let context = self.context.as_deref()?;
        let Self { backend, version, bin_dir, helm, .. } = self.clone();
        if *self != (Self { backend, context: self.context.clone(), version, bin_dir, helm, ..Self::default() }) {
            return Some("needs `cluster` options, which --context does not give".into());
        }
        let (asked, actual) = self.asked().ok()?.zip(super::existing::version(context).ok())?;
        (!asked.allows(actual)).then(|| format!("needs Kubernetes {asked}, and the cluster is {actual}"))
    }

    /// Refuses options that contradict each other.
    pub(super) fn check(&self) -> Result<(), Error> {
        if self.context.is_some() {
            return self
                .unmet_by_context()
                .map_or(self.expected().map(drop), |why| Err(Error(format!("the suite {why}"))));
        }
        if self.backend == Backend::Local && self.image.is_some() {
            return Err(Error("the local backend runs no image: give --image with --backend k3s or kind".into()));
        }
        if self.backend == Backend::Local && self.bin_dir.is_none() && !cfg!(target_os = "linux") {
            return Err(Error("Kubernetes publishes its servers for Linux only: use --backend k3s".into()));
        }
        self.admission_files()?;
        self.expected().map(drop)
    }

    pub(super) fn asked(&self) -> Result<Option<Version>, Error> {
        Ok(self.version.as_deref().map(Version::parse).transpose()?)
    }

    pub(super) fn expected(&self) -> Result<Version, Error> {
        if let Some(context) = &self.context {
            return super::existing::version(context);
        }
        let given = match (self.backend, &self.bin_dir, &self.image) {
            (Backend::Local, Some(dir), _) => {
                Some((Version::of_program(&Servers::in_dir(dir)?.api_server)?, "--bin-dir".to_owned()))
            }
            (Backend::K3s | Backend::Kind, _, Some(image)) => {
                version_in_tag(image).map(|version| (version, format!("the image {image}")))
            }
            (Backend::Kind, _, None) => return Ok(backend::kind_image(self.asked()?.unwrap_or_default())?.0),
            _ => None,
        };
        match given {
            Some((version, source)) => self.accept(version, &source).map(|()| version),
            None => Ok(self.asked()?.unwrap_or_default().known()),
        }
    }

    /// A run on another version than the one asked for would prove nothing about that one.
    pub(super) fn accept(&self, actual: Version, source: &str) -> Result<(), Error> {
        match self.asked()? {
            Some(asked) if !asked.allows(actual) => Err(Error(format!(
                "Kubernetes {asked} is asked for, but {source} has {actual}. To run on that, give --kubernetes {actual}"
            ))),
            _ => Ok(()),
        }
    }

    /// Blocks.
    pub(super) fn servers(&self, check: Check) -> Result<Servers, Error> {
        Ok(match &self.bin_dir {
            Some(dir) => Servers::in_dir(dir)?,
            None => Servers::cached(self.asked()?.unwrap_or_default(), check)?,
        })
    }

    pub(super) fn admission_files(&self) -> Result<Vec<admission::AdmissionFile>, Error> {
        self.admission_config.as_deref().map_or(Ok(Vec::new()), admission::files)
    }
}

/// Only a tag as k3s and kind write it counts: `:1.0` of somebody's own image is no Kubernetes version.
fn version_in_tag(image: &str) -> Option<Version> {
    let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
    Version::of_build(tag).filter(|version| tag.starts_with('v') && version.minor >= 20 && version.patch.is_some())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(None, None, Ok("1.34.3"))]
    #[case(None, Some("v1.31"), Ok("1.31.4"))]
    #[case(Some("rancher/k3s:v1.33.1-k3s1"), None, Ok("1.33.1"))]
    #[case(Some("localhost:5000/node:v1.32.0@sha256:0a"), Some("1.32"), Ok("1.32.0"))]
    #[case(Some("our-k3s:v1.2.0"), Some("1.30"), Ok("1.30.3"))]
    #[case(Some("rancher/k3s:v1.33.1-k3s1"), Some("1.34"), Err("give --kubernetes 1.33.1"))]
    fn the_version_is_known_before_the_start(
        #[case] image: Option<&str>,
        #[case] version: Option<&str>,
        #[case] expected: Result<&str, &str>,
    ) {
        let (image, version) = (image.map(Into::into), version.map(Into::into));
        let found = ClusterSpec { backend: Backend::K3s, image, version, ..Default::default() }.expected_version();
        match expected {
            Ok(version) => assert_eq!(found.unwrap(), version),
            Err(text) => assert!(found.unwrap_err().0.contains(text)),
        }
    }

    #[test]
    fn the_fingerprint_follows_a_file_that_the_admission_config_names() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("admission.yaml"), "plugins: [{name: PodSecurity, path: pods.yaml}]").unwrap();
        let spec = ClusterSpec { admission_config: Some(dir.path().join("admission.yaml")), ..Default::default() };
        let missing = spec.fingerprint().unwrap_err().0;
        assert!(missing.contains("pods.yaml, which") && missing.contains("admission.yaml names"), "{missing}");

        let [first, same, other] = ["baseline", "baseline", "restricted"].map(|content| {
            std::fs::write(dir.path().join("pods.yaml"), content).unwrap();
            spec.fingerprint().unwrap()
        });
        assert!(first == same && first != other);
    }

    #[test]
    fn an_image_without_a_backend_for_it_is_refused() {
        let error = ClusterSpec { image: Some("rancher/k3s".into()), ..Default::default() }.prepare().unwrap_err();
        assert!(error.0.contains("--backend k3s or kind"), "{error}");
    }
}
