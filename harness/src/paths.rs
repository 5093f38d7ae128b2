//! The paths that commands write suites to.

use std::path::{Path, PathBuf};

/// Absolute and without links, as the loader will see it, though it may not exist yet.
pub fn real_path(path: &Path) -> anyhow::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let existing = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&path);
    Ok(existing.canonicalize()?.components().chain(path.strip_prefix(existing)?.components()).collect())
}
