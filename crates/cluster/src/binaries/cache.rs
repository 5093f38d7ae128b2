//! Keeps each package's programs in a folder that is either whole or absent, so that a killed download does no harm.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use super::Error;
use super::catalog::Package;
use super::download::{Downloader, hex};

const RECEIPT: &str = "receipt.json";

pub struct Cache {
    pub root: PathBuf,
    pub downloader: Downloader,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// Trusts a program whose size and time are as they were when it was unpacked.
    Quick,
    /// Reads every byte.
    Thorough,
}

/// What was unpacked, by program.
type Receipt = BTreeMap<String, Unpacked>;

#[derive(Serialize, Deserialize)]
struct Unpacked {
    stamp: (u64, SystemTime),
    sha256: String,
}

impl Cache {
    pub fn of_user() -> Result<Self, Error> {
        let mirror = std::env::var("KUBETRIAL_MIRROR").ok().filter(|mirror| !mirror.is_empty());
        Ok(Self { root: super::cache_dir()?, downloader: Downloader { mirror } })
    }

    /// The folder that holds a package's programs. One that is missing or damaged is downloaded.
    pub fn ensure(&self, package: &Package, check: Check) -> Result<PathBuf, Error> {
        let folder = self.root.join(&package.name);
        if is_intact(&folder, package, check) {
            return Ok(folder);
        }
        let _turn = self.lock(&package.name).map_err(|error| self.unwritable(error))?;
        if is_intact(&folder, package, check) {
            return Ok(folder);
        }
        // The name is fixed, so that this also clears what a killed download left.
        let partial = self.root.join(format!("{}.partial", package.name));
        remove(&partial).and_then(|()| fs::create_dir(&partial)).map_err(|error| self.unwritable(error))?;
        let outcome = self.fill(&partial, package).and_then(|()| {
            remove(&folder).and_then(|()| fs::rename(&partial, &folder)).map_err(|error| self.unwritable(error))
        });
        let _cleared_next_time = remove(&partial);
        outcome.map(|()| folder)
    }

    pub fn remember(&self, name: &str, text: &str) -> Result<(), Error> {
        fs::create_dir_all(&self.root)
            .and_then(|()| write_whole(&self.root, name, text.as_bytes()))
            .map_err(|error| self.unwritable(error))
    }

    pub fn recall(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.root.join(name)).ok()
    }

    fn lock(&self, name: &str) -> io::Result<File> {
        fs::create_dir_all(&self.root)?;
        let file = File::create(self.root.join(format!("{name}.lock")))?;
        file.lock()?;
        Ok(file)
    }

    fn fill(&self, folder: &Path, package: &Package) -> Result<(), Error> {
        let archive = folder.join("download");
        self.downloader.save(package, &archive)?;
        unpack(&archive, folder, package)
            .map_err(|error| Error(format!("cannot unpack {} in {}: {error}", package.name, self.root.display())))
    }

    fn unwritable(&self, error: io::Error) -> Error {
        let root = self.root.display();
        Error(format!("cannot write to the cache in {root}: {error}. KUBETRIAL_CACHE_DIR names another folder"))
    }
}

fn is_intact(folder: &Path, package: &Package, check: Check) -> bool {
    let receipt = fs::read(folder.join(RECEIPT)).ok().and_then(|json| serde_json::from_slice::<Receipt>(&json).ok());
    let Some(mut receipt) = receipt else { return false };
    let mut touched = false;
    for program in &package.programs {
        let path = folder.join(program);
        let (Some(unpacked), Ok(stamp)) = (receipt.get_mut(*program), stamp(&path)) else { return false };
        if check == Check::Quick && stamp == unpacked.stamp {
            continue;
        }
        if !File::open(&path).and_then(|file| copy(file, io::sink())).is_ok_and(|sum| sum == unpacked.sha256) {
            return false;
        }
        touched |= std::mem::replace(&mut unpacked.stamp, stamp) != stamp;
    }
    // A cache that CI has restored has new times. Noting them makes the next check quick again.
    if touched {
        let _may_be_read_only = write_receipt(folder, &receipt);
    }
    true
}

fn stamp(program: &Path) -> io::Result<(u64, SystemTime)> {
    let file = program.metadata()?;
    if file.permissions().mode() & 0o100 == 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok((file.len(), file.modified()?))
}

/// Takes out the wanted programs only, and never uses a path that the archive gives.
fn unpack(archive: &Path, folder: &Path, package: &Package) -> io::Result<()> {
    let mut receipt = Receipt::new();
    let mut keep = |program: &str, content: &mut dyn Read| {
        let path = folder.join(program);
        let file = File::options().write(true).create_new(true).mode(0o755).open(&path)?;
        let sha256 = copy(content, &file)?;
        // After a power cut, it could otherwise have the right size and time, and hold zeros.
        file.sync_data()?;
        receipt.insert(program.to_owned(), Unpacked { stamp: stamp(&path)?, sha256 });
        Ok(())
    };
    let mut file = BufReader::new(File::open(archive)?);
    if package.url.ends_with(".conda") {
        let tar = rattler_package_streaming::seek::stream_conda_content(file).map_err(io::Error::other)?;
        pick(tar, &package.programs, keep)?;
    } else if package.url.ends_with(".tar.bz2") {
        pick(rattler_package_streaming::read::stream_tar_bz2(file), &package.programs, keep)?;
    } else if package.url.ends_with(".tar.gz") {
        pick(tar::Archive::new(flate2::read::GzDecoder::new(file)), &package.programs, keep)?;
    } else {
        keep(package.programs[0], &mut file)?;
    }
    fs::remove_file(archive)?;
    write_receipt(folder, &receipt)
}

fn pick(
    mut tar: tar::Archive<impl Read>,
    programs: &[&str],
    mut keep: impl FnMut(&str, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let mut wanted = programs.to_vec();
    for entry in tar.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let is_file = entry.header().entry_type().is_file();
        if let Some(index) = wanted.iter().position(|program| is_file && path.ends_with(program)) {
            keep(wanted.swap_remove(index), &mut entry)?;
        }
        if wanted.is_empty() {
            return Ok(());
        }
    }
    Err(io::Error::other(format!("it holds no {}", wanted.join(", "))))
}

/// Returns the SHA-256 of what was copied.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<String> {
    let (mut hash, mut buffer) = (Context::new(&SHA256), vec![0; 1 << 18]);
    loop {
        let count = from.read(&mut buffer)?;
        if count == 0 {
            return Ok(hex(hash.finish()));
        }
        hash.update(&buffer[..count]);
        to.write_all(&buffer[..count])?;
    }
}

fn write_receipt(folder: &Path, receipt: &Receipt) -> io::Result<()> {
    write_whole(folder, RECEIPT, &serde_json::to_vec(receipt)?)
}

fn write_whole(folder: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o644)).tempfile_in(folder)?;
    file.write_all(content)?;
    file.persist(folder.join(name))?;
    Ok(())
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
