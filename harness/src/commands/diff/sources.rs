//! Reads the CRDs of one side: from a file, a folder or a glob, or as git has them at a revision.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;
use kubetrial_format::{locate, read_manifests};
use kubetrial_model::{Json, Location, Manifest};
use kubetrial_report::{one_line, place};
use tempfile::TempDir;

use crate::git::{git, output};

pub struct Crds {
    pub all: Vec<Manifest>,
    /// Where git's files are while they are read, and what to call them, as in `v1.2:config/crd`.
    export: Option<(TempDir, String)>,
}

const EXPORTED: &str = "exported";

impl Crds {
    pub fn read(given: &Path) -> anyhow::Result<Self> {
        let shown = one_line(&given.display().to_string());
        let object = given.to_str().and_then(|text| text.strip_prefix("git:"));
        let export = object.map(|object| Ok((export(object)?, object.to_owned())));
        let export =
            export.map(|it: anyhow::Result<_>| it.with_context(|| format!("cannot read {shown}"))).transpose()?;
        let path =
            export.as_ref().map_or_else(|| std::path::absolute(given), |(dir, _)| Ok(dir.path().join(EXPORTED)))?;
        let mut crds = Self { all: Vec::new(), export };
        let read = read_manifests(&path).map_err(|error| {
            let message = error.message.replace(&*path.to_string_lossy(), &shown);
            anyhow!("{}: {message}", place(&crds.shown(error.at)))
        })?;
        let kinds = read.iter().map(|manifest| manifest.object.kind()).unique().take(5).join(", ");
        // As under `kubectl apply`, the last of one name counts.
        let all = read.into_iter().rev().filter(|it| it.object.kind() == "CustomResourceDefinition");
        crds.all = all.unique_by(|crd| crd.object.name().to_owned()).collect();
        crds.all.reverse();
        let others = if kinds.is_empty() { String::new() } else { one_line(&format!(", only: {kinds}")) };
        ensure!(!crds.all.is_empty(), "{shown} has no CustomResourceDefinition{others}");
        Ok(crds)
    }

    pub fn named(&self, name: &str) -> Option<&Manifest> {
        self.all.iter().find(|crd| crd.object.name() == name)
    }

    pub fn names(&self) -> String {
        one_line(&self.all.iter().map(|crd| crd.object.name()).join(", "))
    }

    /// Where each pointer's value is written, or else the CRD.
    pub fn locate(&self, crd: &Manifest, pointers: &[String]) -> Vec<Location> {
        locate(crd, pointers).into_iter().map(|at| self.shown(at.unwrap_or_else(|| crd.at.clone()))).collect()
    }

    /// A copy whose place outlasts git's files.
    pub fn detached(&self, crd: &Manifest) -> Manifest {
        let mut copy = crd.clone();
        copy.at = self.shown(copy.at);
        copy
    }

    fn shown(&self, at: Location) -> Location {
        let Some((dir, name)) = &self.export else { return at };
        let inside = at.file.strip_prefix(dir.path().join(EXPORTED)).unwrap_or(&at.file);
        Location { file: Path::new(name).components().chain(inside.components()).collect::<PathBuf>(), ..at }
    }
}

/// Writes a file, or the files of a folder, given as `REF:PATH`.
fn export(object: &str) -> anyhow::Result<TempDir> {
    ensure!(object.contains(':') && !object.starts_with([':', '-']), "write git:REF:PATH, as in git:main:config/crd");
    let ask = |args: &[&str]| output(git(Path::new(".")).args(args));
    let dir = tempfile::Builder::new().prefix("kubetrial-ref-").tempdir()?;
    let target = dir.path().join(EXPORTED);
    if ask(&["cat-file", "-t", object])? != b"tree\n" {
        std::fs::write(target, ask(&["cat-file", "blob", object])?)?;
        return Ok(dir);
    }
    std::fs::create_dir(&target)?;
    // An entry is `MODE TYPE OBJECT<tab>NAME`.
    for entry in ask(&["ls-tree", "--full-tree", "-z", object])?.split(|&byte| byte == 0) {
        let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
        let (fields, name) = (String::from_utf8_lossy(&entry[..tab]), Path::new(OsStr::from_bytes(&entry[tab + 1..])));
        let (Some(name), Some((mode, blob))) = (name.file_name(), fields.split_once(" blob ")) else { continue };
        // To pass over a link would hide a CRD.
        ensure!(
            mode != "120000",
            "{} is a link there: name the folder that it leads to",
            one_line(&name.to_string_lossy())
        );
        std::fs::write(target.join(name), ask(&["cat-file", "blob", blob])?)?;
    }
    Ok(dir)
}
