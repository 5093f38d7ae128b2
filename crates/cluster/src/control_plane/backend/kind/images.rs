//! The node images that go with the pinned kind. Each kind release publishes a few, and promises nothing of others.

use crate::binaries::Version;
use crate::control_plane::Error;

/// From the release notes of kind 0.31.0: minor, patch and digest. A tag alone may be pushed again for a later kind.
const PUBLISHED: [(u64, u64, &str); 5] = [
    (31, 14, "6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b"),
    (32, 11, "5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8"),
    (33, 7, "d26ef333bdb2cbe9862a0f7c3803ecc7b4303d8cea8e814b481b09949d353040"),
    (34, 3, "08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48"),
    (35, 0, "452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f"),
];
/// Its kubeadm no longer reads the v1beta3 configuration that this kind writes.
const FIRST_UNSTARTABLE_MINOR: u64 = 37;

/// The release that kind publishes for what was asked, and its image.
pub fn published(asked: Version) -> Result<(Version, String), Error> {
    let images = PUBLISHED.map(|(minor, patch, digest)| (Version { minor, patch: Some(patch) }, digest));
    let Some((release, digest)) = images.iter().find(|(release, _)| asked.allows(*release)) else {
        ensure_startable(asked)?;
        let releases = images.map(|(release, _)| release.to_string()).join(", ");
        return Err(Error(format!(
            "the pinned kind has no node image of Kubernetes {asked}, only of {releases}: \
             ask for one of those, or name an image with --image"
        )));
    };
    Ok((*release, format!("kindest/node:v{release}@sha256:{digest}")))
}

pub fn ensure_startable(version: Version) -> Result<(), Error> {
    if version.minor < FIRST_UNSTARTABLE_MINOR {
        return Ok(());
    }
    Err(Error(format!(
        "the pinned kind cannot start Kubernetes {version}: use --backend local or k3s, \
         or a newer kind in --bin-dir with an --image of its own"
    )))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1.33", "kindest/node:v1.33.7@sha256:d26ef333")]
    #[case("1.34.3", "kindest/node:v1.34.3@sha256:08497ee1")]
    #[case("1.33.4", "the pinned kind has no node image of Kubernetes 1.33.4, only of 1.31.14, 1.32.11, ")]
    #[case("1.30", "the pinned kind has no node image of Kubernetes 1.30,")]
    #[case("1.37", "the pinned kind cannot start Kubernetes 1.37:")]
    fn only_a_published_image_is_asked_for(#[case] asked: &str, #[case] start: &str) {
        let said = published(Version::parse(asked).unwrap()).map_or_else(|error| error.0, |(_, image)| image);
        assert!(said.starts_with(start), "{said}");
    }
}
