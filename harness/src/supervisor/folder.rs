//! A supervisor's private folder, which holds its socket and log. Whoever fills or removes one locks it first.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::protocol::Connection;

/// A socket's path holds 104 bytes on macOS and 108 on Linux; our own part of it takes up to 52.
const LONGEST_PARENT: usize = 50;

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub fn named(key: &str) -> Self {
        Self(parent().join(format!("{}{key}", prefix())))
    }

    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    /// The folders of all of this user's supervisors, living or dead.
    pub fn all() -> Vec<Self> {
        let prefix = prefix();
        let entries = fs::read_dir(parent()).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix))
            .filter(|entry| entry.metadata().is_ok_and(|metadata| is_private(&metadata)))
            .map(|entry| Self(entry.path()))
            .collect()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    pub fn plan(&self) -> PathBuf {
        self.0.join("plan.json")
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.0.join("kubeconfig")
    }

    pub fn connect(&self) -> io::Result<Connection> {
        UnixStream::connect(self.socket()).map(Connection::new)
    }

    /// Makes the folder if it is missing, and holds its lock until the result is dropped.
    pub fn create_and_lock(&self) -> io::Result<File> {
        loop {
            match DirBuilder::new().mode(0o700).create(&self.0) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            match self.lock(File::lock) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                result => return result,
            }
        }
    }

    /// `NotFound` if the folder was removed, perhaps by the lock's previous holder.
    fn lock(&self, take: impl Fn(&File) -> io::Result<()>) -> io::Result<File> {
        if !is_private(&fs::symlink_metadata(&self.0)?) {
            return Err(io::Error::other("it is not a folder that only you can use; remove it, or set TMPDIR"));
        }
        let lock = File::open(&self.0)?;
        take(&lock)?;
        if fs::symlink_metadata(&self.0)?.ino() != lock.metadata()?.ino() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(lock)
    }

    /// For the folder's own supervisor, at its end.
    pub fn remove(&self) {
        if let Ok(_lock) = self.lock(File::lock) {
            let _ = fs::remove_dir_all(&self.0);
        }
    }

    /// Removes what a killed supervisor left.
    pub fn remove_if_abandoned(&self) {
        let Ok(_lock) = self.lock(|file| Ok(file.try_lock()?)) else { return };
        let nobody_listens =
            |error: io::Error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused);
        if self.connect().err().is_some_and(nobody_listens) {
            let _ = fs::remove_dir_all(&self.0);
        }
    }
}

fn parent() -> PathBuf {
    let temp = std::env::temp_dir();
    if temp.is_absolute() && temp.as_os_str().len() <= LONGEST_PARENT { temp } else { PathBuf::from("/tmp") }
}

fn prefix() -> String {
    format!("kubetrial-run-{}-", rustix::process::geteuid().as_raw())
}

fn is_private(metadata: &fs::Metadata) -> bool {
    metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o077 == 0
}
