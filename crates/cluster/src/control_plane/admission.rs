//! Finds the files that a suite's `admissionConfig` names, since an API server in a container needs a copy of each.

use std::path::{Component, Path, PathBuf};

use super::Error;

pub struct AdmissionFile {
    pub path: PathBuf,
    pub content: Vec<u8>,
    /// Whether the API server looks for it beside the configuration, wherever that is put.
    is_relative: bool,
}

impl AdmissionFile {
    /// Its place in a container where the configuration is below `root`. The files keep their
    /// places relative to one another, so that none has to be rewritten.
    pub fn below(&self, root: &str) -> String {
        format!("{}{}", if self.is_relative { root } else { "" }, self.path.display())
    }
}

/// The configuration comes first. Judging it is left to the API server.
pub fn files(config: &Path) -> Result<Vec<AdmissionFile>, Error> {
    let read = |path: &Path, is_relative, role: &str| {
        let file = std::path::absolute(path).map(|path| without_dots(&path)).and_then(|path| {
            let content = std::fs::read(&path)?;
            Ok(AdmissionFile { path, content, is_relative })
        });
        file.map_err(|error| Error(format!("cannot read {}, {role}: {error}", path.display())))
    };
    let mut files = vec![read(config, true, "the suite's `admissionConfig`")?];
    let parsed: serde_yaml::Value = serde_yaml::from_slice(&files[0].content).unwrap_or_default();
    for plugin in parsed["plugins"].as_sequence().into_iter().flatten() {
        // A `configuration` in place wins over a `path`.
        let named = plugin["path"].as_str().filter(|path| !path.is_empty() && plugin["configuration"].is_null());
        if let Some(named) = named.map(Path::new) {
            let role = format!("which {} names", config.display());
            let file = read(&files[0].path.with_file_name("").join(named), named.is_relative(), &role)?;
            if files.iter().all(|known| known.below("/") != file.below("/")) {
                files.push(file);
            }
        }
    }
    Ok(files)
}

/// As the API server does it: by text, without following links.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
    }
    plain
}
