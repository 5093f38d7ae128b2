//! Private temporary folders for a cluster's keys and data. Each is locked while its process lives, so that a later run
//! can tell an abandoned one and remove it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::Mutex;

use super::janitor::Janitor;
use crate::control_plane::{Error, pki};

const PREFIX: &str = "kubetrial-cluster-";
const ID_LENGTH: usize = 12;
const LOCK: &str = "in-use";

/// The pause lets the other janitors kill whatever still writes there.
const REMOVE: &str = r#"sleep 0.1; rm -rf "$1" || { sleep 1; chmod -R u+rwx "$1"; rm -rf "$1"; }"#;

pub struct Folder {
    id: String,
    path: PathBuf,
    janitor: Mutex<Option<Janitor>>,
    _in_use: File,
}

impl Folder {
    pub fn temporary() -> Result<Self, Error> {
        Self::create(&std::env::temp_dir())
    }

    /// A folder in memory, unless there is too little room: a container's `/dev/shm` has 64 MB,
    /// and etcd sets twice that aside for its log.
    pub fn in_memory() -> Option<Self> {
        let memory = Path::new("/dev/shm");
        let space = rustix::fs::statvfs(memory).ok()?;
        (space.f_bavail.saturating_mul(space.f_frsize) >= 2 << 30).then(|| Self::create(memory).ok())?
    }

    pub(super) fn create(parent: &Path) -> Result<Self, Error> {
        let failed = |error| Error(format!("cannot make a folder in {}: {error}. Check TMPDIR", parent.display()));
        sweep(parent);
        let id = pki::secret()[..ID_LENGTH].to_owned();
        let path = std::path::absolute(parent).map_err(failed)?.join(format!("{PREFIX}{id}"));
        let janitor = Janitor::hire(REMOVE, &[path.as_os_str()])?;
        let make = || {
            fs::DirBuilder::new().mode(0o700).create(&path)?;
            // Locked before it has its name, so that no sweep finds it free.
            let lock = File::create(path.join("new"))?;
            lock.lock()?;
            fs::rename(path.join("new"), path.join(LOCK))?;
            io::Result::Ok(lock)
        };
        Ok(Self { _in_use: make().map_err(failed)?, janitor: Mutex::new(Some(janitor)), id, path })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<PathBuf, Error> {
        let path = self.path.join(name);
        path.parent()
            .map_or(Ok(()), |parent| fs::DirBuilder::new().recursive(true).mode(0o700).create(parent))
            .and_then(|()| fs::write(&path, content))
            .map_err(|error| Error(format!("cannot write {}: {error}", path.display())))?;
        Ok(path)
    }

    pub async fn remove(&self) {
        let Some(janitor) = self.janitor.lock().await.take() else { return };
        if fs::remove_dir_all(&self.path).is_ok() { janitor.dismiss().await } else { janitor.run().await }
    }
}

/// Whether the temporary folder with this id has gone, or has lost its process.
pub fn is_abandoned(id: &str) -> bool {
    !is_in_use(&std::env::temp_dir().join(format!("{PREFIX}{id}")))
}

/// Whether the process that made a folder still lives.
fn is_in_use(folder: &Path) -> bool {
    match File::open(folder.join(LOCK)) {
        Ok(lock) => lock.try_lock_shared().is_err(),
        Err(_) => {
            let age = folder.metadata().and_then(|folder| folder.modified()).map(|time| time.elapsed());
            age.is_ok_and(|age| age.unwrap_or_default() < Duration::from_secs(60))
        }
    }
}

/// Removes this user's folders whose janitors died with their owners, as in a power cut.
fn sweep(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let id = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
        let ours = id.is_some_and(|id| id.len() == ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user);
        if ours && !is_in_use(&entry.path()) {
            let _swept_by_another = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_new_folder_sweeps_away_abandoned_ones_only() {
        let parent = tempfile::tempdir().unwrap();
        let live = Folder::create(parent.path()).unwrap();
        let [abandoned, strangers] = ["0123456789ab", "notes"].map(|id| parent.path().join(format!("{PREFIX}{id}")));
        for folder in [&abandoned, &strangers] {
            fs::create_dir(folder).unwrap();
            fs::write(folder.join(LOCK), "").unwrap();
        }
        let new = Folder::create(parent.path()).unwrap();
        assert_eq!([live.path(), &abandoned, &strangers].map(Path::exists), [true, false, true]);
        assert_eq!(new.path().metadata().unwrap().mode() & 0o777, 0o700);
        tokio::join!(live.remove(), new.remove());
    }
}
