//! Messages for a release that Helm rejects before it writes anything.

use kubetrial_model::{MAX_RELEASE_BYTES, ReleaseError};

pub fn summarize(error: &ReleaseError) -> String {
    match error {
        ReleaseError::CrdInTemplates { of, .. } => format!("Helm would reject {of}: its CRD is in the same release"),
        ReleaseError::TooLarge { release, .. } => {
            format!("Helm would reject the release `{release}`: it exceeds the {MAX_RELEASE_BYTES} bytes of a Secret")
        }
    }
}

/// The cause in detail, and the fix.
pub fn explain_release_error(error: &ReleaseError) -> [String; 2] {
    match error {
        ReleaseError::CrdInTemplates { template, crd_template, .. } => [
            format!(
                "Helm resolves the kind in {template} before it writes the CRD in {crd_template}, and fails with \"no matches for kind\"."
            ),
            "move the CRD to crds/ or to a chart that is installed earlier, or make the object a post-install hook"
                .into(),
        ],
        ReleaseError::TooLarge { size, .. } => [
            format!(
                "Helm stores the chart's files, the values and the manifests in one Secret: about {size} bytes, gzipped and in base64."
            ),
            "list the files that no template reads in .helmignore, or move large CRDs to a subchart's crds/".into(),
        ],
    }
}
