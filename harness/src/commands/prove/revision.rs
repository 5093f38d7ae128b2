//! The repository as it was, in a temporary folder. Git's work tree, index and list of worktrees are only read.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Child;

use anyhow::{Context, ensure};
use kubetrial_cluster::control_plane::janitor_shell;
use kubetrial_model::Suite;
use kubetrial_report::{one_line, relative};

use crate::git::{git, output};

pub struct Revisions {
    name: String,
    /// Where each repository is exported, by its top folder.
    exports: BTreeMap<PathBuf, PathBuf>,
    /// The copy of each suite's file, by the original.
    suite_files: BTreeMap<PathBuf, PathBuf>,
    scratch: Scratch,
}

impl Revisions {
    /// Exports the repository of each suite at this revision, and copies today's suite folders in.
    pub fn export<'a>(name: &str, suites: impl Iterator<Item = &'a Suite>) -> anyhow::Result<Self> {
        let scratch = Scratch::new().context("cannot make a temporary folder for --ref")?;
        let mut revisions = Self { name: name.into(), exports: BTreeMap::new(), suite_files: BTreeMap::new(), scratch };
        for suite in suites {
            revisions.add(suite).with_context(|| one_line(&format!("cannot prove {} against {name}", suite.name)))?;
        }
        Ok(revisions)
    }

    fn add(&mut self, suite: &Suite) -> anyhow::Result<()> {
        let folder = suite.file.parent().unwrap_or(&suite.file).canonicalize()?;
        let top = output(git(&folder).args(["rev-parse", "--show-toplevel"]))?;
        let top = Path::new(OsStr::from_bytes(top.strip_suffix(b"\n").unwrap_or(&top))).canonicalize()?;
        let inside = folder.strip_prefix(&top)?;
        ensure!(
            folder != top,
            "the suite's folder is the whole repository, so copying it in would undo the revision: \
             move the suite to a folder of its own, beside what it tests"
        );
        if !self.exports.contains_key(&top) {
            let commit = format!("{}^{{commit}}", self.name);
            let commit = output(git(&top).args(["rev-parse", "--verify", "--end-of-options", &commit]))
                .context("git knows no such revision (a shallow clone may lack it)")?;
            let export = self.scratch.path.join(self.exports.len().to_string());
            check_out(&top, String::from_utf8_lossy(&commit).trim(), &export, &self.scratch.path.join("index"))?;
            self.exports.insert(top.clone(), export);
        }
        let copy = clear(&self.exports[&top], inside)?;
        copy_folder(&folder, &copy)?;
        self.suite_files.insert(suite.file.clone(), copy.join(suite.file.file_name().unwrap_or_default()));
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The copy of the file of one of the suites that this was made for.
    pub fn file_of(&self, suite: &Suite) -> PathBuf {
        self.suite_files[&suite.file].clone()
    }

    /// Writes exported files as git does, `v1.2:chart/values.yaml`, since their folder will be gone.
    pub fn name_files(&self, text: &str) -> String {
        let folders = self.exports.values().flat_map(|export| [export.display().to_string(), relative(export)]);
        folders.fold(text.into(), |text, folder| {
            text.replace(&format!("{folder}/"), &one_line(&format!("{}:", self.name)))
        })
    }
}

/// Goes through an index of its own. `git archive` would leave out the files marked `export-ignore`.
fn check_out(repository: &Path, commit: &str, export: &Path, index: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(export)?;
    let in_export = || {
        let mut command = git(repository);
        command.env("GIT_INDEX_FILE", index).arg("--work-tree").arg(export);
        command
    };
    output(in_export().args(["read-tree", commit]))?;
    output(in_export().args(["checkout-index", "--all"]))?;
    let entries = output(in_export().args(["ls-files", "--stage", "-z"]))?;
    std::fs::remove_file(index)?;
    // An entry is `MODE OBJECT STAGE<tab>PATH`, and a submodule's mode is 160000.
    for entry in entries.split(|&byte| byte == 0).filter_map(|entry| entry.strip_prefix(b"160000 ")) {
        let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
        let (fields, path) = (String::from_utf8_lossy(&entry[..tab]), Path::new(OsStr::from_bytes(&entry[tab + 1..])));
        if repository.join(path).join(".git").exists() {
            check_out(&repository.join(path), fields.split(' ').next().unwrap_or_default(), &export.join(path), index)
                .with_context(|| format!("cannot export the submodule {}", path.display()))?;
        }
    }
    Ok(())
}

/// Makes room for a folder. A link on the way there is removed, not followed out of the export.
fn clear(export: &Path, inside: &Path) -> std::io::Result<PathBuf> {
    let mut path = export.to_owned();
    for part in inside {
        path.push(part);
        if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
            std::fs::remove_file(&path)?;
        }
    }
    if path.exists() {
        std::fs::remove_dir_all(&path)?;
    }
    Ok(path)
}

/// Links stay links, so that a relative one leads to the old subject.
fn copy_folder(from: &Path, to: &Path) -> anyhow::Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let (path, copy) = (entry.path(), to.join(entry.path().strip_prefix(from)?));
        let copied = match entry.file_type() {
            kind if kind.is_dir() => std::fs::create_dir_all(copy),
            kind if kind.is_symlink() => path.read_link().and_then(|target| std::os::unix::fs::symlink(target, copy)),
            kind if kind.is_file() => std::fs::copy(path, copy).map(drop),
            _ => Ok(()),
        };
        copied.with_context(|| format!("cannot copy {}", path.display()))?;
    }
    Ok(())
}

/// A temporary folder that goes away even if this process is killed.
struct Scratch {
    path: PathBuf,
    sweeper: Child,
}

impl Scratch {
    fn new() -> std::io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("kubetrial-ref-").tempdir()?;
        let path = folder.path().canonicalize()?;
        let sweeper = janitor_shell(r#"rm -rf -- "$1""#, &[path.as_os_str()]).spawn()?;
        _ = folder.keep();
        Ok(Self { path, sweeper })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes its input.
        _ = self.sweeper.wait();
    }
}
