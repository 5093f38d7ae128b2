//! A sandbox's file system: a directory of the host as its root, with the host's own files bound in wherever that
//! directory has none. Volumes are plain files in it, so they can be updated from outside.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// These hold other processes' sockets, such as Docker's and an SSH agent's, which would lead out of the sandbox.
const PRIVATE_DIRECTORIES: [&str; 3] = ["/tmp", "/var/tmp", "/run"];
/// bubblewrap mounts new ones.
const KERNEL_DIRECTORIES: [&str; 2] = ["/proc", "/dev"];

/// All paths but `root` are as the process sees them.
pub struct MountSpec {
    pub root: PathBuf,
    /// They hide what the host has there.
    pub volume_paths: Vec<PathBuf>,
    pub read_only_paths: Vec<PathBuf>,
    /// Host paths that stay visible, even below a private directory.
    pub required_paths: Vec<PathBuf>,
    /// Host directories that the process may write to.
    pub writable_paths: Vec<PathBuf>,
}

/// Follows the host's symbolic links above `path`, such as `/var/run`, so that both spellings lead to one file.
pub fn resolve_host_symlinks(path: &Path) -> PathBuf {
    let resolved = path.ancestors().skip(1).find_map(|ancestor| {
        let is_private = PRIVATE_DIRECTORIES.iter().any(|private| ancestor.starts_with(private));
        let real_ancestor = ancestor.canonicalize().ok().filter(|_| !is_private)?;
        Some(real_ancestor.join(path.strip_prefix(ancestor).ok()?))
    });
    resolved.unwrap_or_else(|| path.to_owned())
}

impl MountSpec {
    /// Returns bubblewrap's arguments, and recreates the host's symbolic links in `root`.
    pub(super) fn build_arguments(&self) -> io::Result<Vec<OsString>> {
        let mut mounts = vec![("--bind", self.root.clone(), PathBuf::from("/"))];
        for directory in PRIVATE_DIRECTORIES.iter().chain(&KERNEL_DIRECTORIES) {
            fs::create_dir_all(self.to_host_path(&resolve_host_symlinks(Path::new(directory))))?;
        }
        let mut host_paths = BTreeSet::new();
        self.collect_host_paths(Path::new("/"), &mut host_paths)?;
        for path in self.required_paths.iter().flat_map(|path| [Some(path.clone()), path.canonicalize().ok()]).flatten()
        {
            if let Some(entry) = find_private_entry(&path) {
                self.collect_entry(entry, &mut host_paths)?;
            }
        }
        mounts.extend(host_paths.into_iter().map(|path| ("--ro-bind-try", path.clone(), path)));
        let writable_paths = self.writable_paths.iter().filter_map(|path| path.canonicalize().ok());
        // One that the root has too would hide the pod's files, or a private directory.
        let writable_paths = writable_paths.filter(|path| path.is_dir() && !self.to_host_path(path).exists());
        mounts.extend(writable_paths.map(|path| ("--bind", path.clone(), path)));
        mounts.extend(self.read_only_paths.iter().map(|path| ("--ro-bind", self.to_host_path(path), path.clone())));
        // A writable volume may be mounted inside a read-only one.
        let is_nested = |path: &&PathBuf| {
            !self.read_only_paths.contains(path) && self.read_only_paths.iter().any(|outer| path.starts_with(outer))
        };
        let nested_paths = self.volume_paths.iter().filter(is_nested);
        mounts.extend(nested_paths.map(|path| ("--bind", self.to_host_path(path), path.clone())));
        Ok(mounts.into_iter().flat_map(|(flag, source, target)| [flag.into(), source.into(), target.into()]).collect())
    }

    fn to_host_path(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    fn collect_host_paths(&self, directory: &Path, host_paths: &mut BTreeSet<PathBuf>) -> io::Result<()> {
        // What this user cannot list stays hidden.
        let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
        entries.try_for_each(|entry| self.collect_entry(&entry.path(), host_paths))
    }

    /// Adds `path` if the root lacks it, and otherwise merges the two directories.
    fn collect_entry(&self, path: &Path, host_paths: &mut BTreeSet<PathBuf>) -> io::Result<()> {
        let own_path = self.to_host_path(path);
        match own_path.symlink_metadata() {
            Ok(metadata) => {
                let is_hidden = PRIVATE_DIRECTORIES.iter().chain(&KERNEL_DIRECTORIES).any(|hidden| path == *hidden)
                    || self.volume_paths.iter().any(|volume_path| path == volume_path);
                if metadata.is_dir() && !is_hidden { self.collect_host_paths(path, host_paths) } else { Ok(()) }
            }
            Err(_) if path.is_symlink() => std::os::unix::fs::symlink(fs::read_link(path)?, own_path),
            Err(_) => {
                host_paths.insert(path.to_owned());
                Ok(())
            }
        }
    }
}

/// The entry of a private directory that holds `path`. All of it is kept: a project's files refer to each other.
fn find_private_entry(path: &Path) -> Option<&Path> {
    let is_private = |directory: &Path| PRIVATE_DIRECTORIES.iter().any(|private| directory == *private);
    path.ancestors()
        .find(|ancestor| ancestor.parent().is_some_and(is_private))
        .filter(|entry| entry.file_name().is_some() && path.exists())
}
