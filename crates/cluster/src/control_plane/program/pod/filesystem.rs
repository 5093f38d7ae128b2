//! The host directory that holds a pod's files, each below its path in the pod.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use kubetrial_model::{Located, lock};

use crate::control_plane::program::workload::{File, Files, Runtime, Settings, normalize_path};
use crate::control_plane::sandbox::resolve_host_symlinks;
use crate::control_plane::{Error, pki};

const MAX_IMAGE_MEGABYTES: u64 = 256;
/// The link through which a kubelet replaces all of a volume's files at once. Some programs watch it by name.
const DATA_LINK: &str = "..data";

/// Stands for `/` in a pod's paths.
pub struct RootDirectory {
    pub path: PathBuf,
    runtime: Runtime,
    /// What each live volume holds, by its mount path.
    volumes: Mutex<BTreeMap<String, Files>>,
}

impl RootDirectory {
    pub fn new(path: PathBuf, runtime: Runtime) -> Self {
        Self { path, runtime, volumes: Mutex::default() }
    }

    /// The path that a sandbox resolves `pod_path` to.
    pub fn resolve_path(&self, pod_path: &str) -> PathBuf {
        if self.runtime == Runtime::Sandbox { resolve_host_symlinks(Path::new(pod_path)) } else { pod_path.into() }
    }

    pub fn to_host_path(&self, pod_path: &str) -> PathBuf {
        let path = self.resolve_path(pod_path);
        self.path.join(path.strip_prefix("/").unwrap_or(&path))
    }

    /// Replaces everything with `settings`: what an earlier run left is state too.
    pub fn reset(&self, settings: &Settings) -> Result<(), Error> {
        let mut volumes = lock(&self.volumes);
        let write_all = || {
            if self.path.exists() {
                fs::remove_dir_all(&self.path)?;
            }
            settings.directories.iter().try_for_each(|path| create_directory(&self.to_host_path(path)))?;
            settings.files.iter().try_for_each(|(path, file)| write_file(&self.to_host_path(path), file))?;
            settings.live_volumes.iter().try_for_each(|(path, files)| write_volume(&self.to_host_path(path), files))
        };
        write_all().map_err(|error| self.describe_error(&error))?;
        volumes.clone_from(&settings.live_volumes);
        Ok(())
    }

    /// Rewrites the live volumes that differ. The settings are resolved under the lock, so the latest ones win.
    pub fn update_volumes(&self, resolve_settings: impl FnOnce() -> Option<Settings>) -> Result<(), Error> {
        let mut volumes = lock(&self.volumes);
        let settings = if volumes.is_empty() { None } else { resolve_settings() };
        for (path, files) in settings.into_iter().flat_map(|settings| settings.live_volumes) {
            if volumes.get(&path) != Some(&files) {
                write_volume(&self.to_host_path(&path), &files).map_err(|error| self.describe_error(&error))?;
                volumes.insert(path, files);
            }
        }
        Ok(())
    }

    /// No update that is under way may recreate the directory after the cluster has removed it.
    pub fn stop_updates(&self) {
        lock(&self.volumes).clear();
    }

    fn describe_error(&self, error: &io::Error) -> Error {
        Error(format!("cannot write the pod's files in {}: {error}", self.path.display()))
    }
}

/// Reads the sources of a program's `files`, by each file's path in the pod.
pub fn read_image_files(sources: &BTreeMap<String, Located<PathBuf>>) -> Result<Files, Error> {
    let mut files = Files::new();
    let mut total_bytes = 0;
    for (pod_path, Located { value: source, at }) in sources {
        let mut read_source = || {
            for entry in walkdir::WalkDir::new(source).follow_links(true) {
                let path = entry?.into_path();
                let metadata = path.metadata()?;
                if !metadata.is_file() {
                    continue;
                }
                total_bytes += metadata.len();
                if total_bytes > MAX_IMAGE_MEGABYTES << 20 {
                    return Err(io::Error::other(format!("the total exceeds the limit of {MAX_IMAGE_MEGABYTES} MB")));
                }
                let relative_path = path.strip_prefix(source).unwrap_or(&path);
                let file =
                    File { content: fs::read(&path)?, is_executable: metadata.permissions().mode() & 0o100 != 0 };
                files.insert(normalize_path(&format!("{pod_path}/{}", relative_path.display())), file);
            }
            Ok(())
        };
        read_source().map_err(|error| Error(format!("`files` at {at}: cannot read {}: {error}", source.display())))?;
    }
    Ok(files)
}

/// The modes are explicit, since a container's user is not ours. The cluster's directory above is private.
fn create_directory(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

fn write_file(path: &Path, file: &File) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_directory)?;
    fs::write(path, &file.content)?;
    fs::set_permissions(path, Permissions::from_mode(file.get_mode()))
}

/// Writes a volume in a kubelet's layout, so that a certificate and its key change together.
fn write_volume(directory: &Path, files: &Files) -> io::Result<()> {
    let version = format!("..{}", &pki::secret()[..12]);
    create_directory(directory)?;
    create_directory(&directory.join(&version))?;
    files.iter().try_for_each(|(name, file)| write_file(&directory.join(&version).join(name), file))?;
    let data_link = directory.join(DATA_LINK);
    let previous_version = fs::read_link(&data_link).map(|name| directory.join(name));
    let new_link = directory.join("..data_tmp");
    symlink(&version, &new_link)?;
    fs::rename(new_link, &data_link)?;
    for entry in fs::read_dir(&data_link)? {
        let name = entry?.file_name();
        if directory.join(&name).symlink_metadata().is_err() {
            symlink(Path::new(DATA_LINK).join(&name), directory.join(&name))?;
        }
    }
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.is_symlink() && !path.exists() {
            fs::remove_file(path)?;
        }
    }
    previous_version.map_or(Ok(()), fs::remove_dir_all)
}
