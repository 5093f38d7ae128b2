//! The checks that Helm makes before it runs any hook. A release that fails one gets no object written.

use itertools::Itertools;
use kubetrial_model::{Failure, Json, Kind, MAX_RELEASE_BYTES, Manifest, ObjectRef, ReleaseError, kind};

use super::turns::is_hook;
use crate::actor::writer::Writer;

impl Writer<'_> {
    /// Why Helm would reject the releases among `manifests`. Call before any of them is written.
    pub(in crate::actor) async fn find_release_errors(
        &self,
        manifests: &[Manifest],
    ) -> Result<Vec<ReleaseError>, Failure> {
        let origins = manifests.iter().filter_map(|manifest| manifest.chart.as_ref());
        let releases = origins.unique_by(|origin| (&origin.release.name, &origin.release.namespace));
        let too_large = releases.filter_map(|origin| {
            let size = origin.stored_size.filter(|size| *size > MAX_RELEASE_BYTES)?;
            Some(ReleaseError::TooLarge { release: origin.release.name.clone(), size })
        });
        let mut errors: Vec<ReleaseError> = too_large.collect();

        let crds = manifests.iter().filter(|manifest| kind::CRD.describes(&manifest.object));
        let kinds: Vec<(Kind, &Manifest)> =
            crds.flat_map(|crd| Kind::of_crd(&crd.object).into_iter().map(move |kind| (kind, crd))).collect();
        for manifest in manifests.iter().filter(|manifest| !is_hook(manifest)) {
            let Some(origin) = manifest.chart.as_ref().filter(|origin| !origin.is_from_crds) else { continue };
            let object = &manifest.object;
            let definitions =
                kinds.iter().filter(|(kind, _)| kind.describes(object) && kind.api_version() == object.api_version());
            // `None` if some definition is written before the release.
            let templates: Option<Vec<&String>> = definitions
                .map(|(_, crd)| {
                    let crd_origin = crd.chart.as_ref()?;
                    (crd_origin.release == origin.release && !crd_origin.is_from_crds).then_some(&crd_origin.template)
                })
                .collect();
            if let Some([crd_template, ..]) = templates.as_deref()
                && self.kind_of(object).await?.is_none()
            {
                errors.push(ReleaseError::CrdInTemplates {
                    of: ObjectRef { kind: object.kind().into(), name: object.name().into() },
                    template: origin.template.clone(),
                    crd_template: (*crd_template).clone(),
                });
            }
        }
        Ok(errors)
    }
}
