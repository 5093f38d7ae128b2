//! Kubernetes versions, as users and programs write them. A series such as `1.33` is resolved to one release here, so
//! that all parts of a run agree on it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use super::cache::Cache;
use super::{DEFAULT_VERSION, Error, PINNED_VERSIONS, catalog};

/// `1.minor`, or `1.minor.patch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub minor: u64,
    pub patch: Option<u64>,
}

impl Default for Version {
    fn default() -> Self {
        Self::parse(DEFAULT_VERSION).expect("the default is a version")
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

impl Version {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let plain = text.trim().strip_prefix('v').unwrap_or(text.trim());
        let parsed = semver::Comparator::parse(plain).ok();
        let version = parsed.and_then(|parsed| Some(Self { minor: parsed.minor?, patch: parsed.patch }));
        // A range, a suffix or another major version does not print as it was typed.
        match version.filter(|version| version.to_string() == plain) {
            // YAML reads an unquoted 1.30 as 1.3.
            Some(Self { minor: minor @ 3..=9, patch: None }) => Err(Error(format!(
                "there is no Kubernetes {text} to test on: for 1.{minor}0, put the version in quotes"
            ))),
            Some(version) => Ok(version),
            _ => Err(Error(format!("`{text}` is not a Kubernetes version: write one like 1.33 or 1.33.4"))),
        }
    }

    /// Reads a version that has a suffix, such as `v1.34.1+k3s1` or `v1.34.1-k3s1`.
    pub fn of_build(text: &str) -> Option<Self> {
        Self::parse(text.split(['-', '+']).next()?).ok()
    }

    /// Asks a Kubernetes program, once in this process.
    pub fn of_program(program: &Path) -> Result<Self, Error> {
        static ASKED: Mutex<BTreeMap<PathBuf, Version>> = Mutex::new(BTreeMap::new());
        let mut asked = ASKED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(version) = asked.get(program) {
            return Ok(*version);
        }
        let output = Command::new(program).arg("--version").stdin(Stdio::null()).output();
        let output = output.map_err(|error| Error(format!("cannot run {}: {error}", program.display())))?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let version = said.split_whitespace().find_map(Self::of_build).ok_or_else(|| {
            Error(format!("`{} --version` names no version ({}): {}", program.display(), output.status, said.trim()))
        })?;
        asked.insert(program.to_owned(), version);
        Ok(version)
    }

    /// Whether `actual` is this release, or one of this series.
    pub fn allows(self, actual: Self) -> bool {
        self.minor == actual.minor && self.patch.zip(actual.patch).is_none_or(|(asked, actual)| asked == actual)
    }

    /// The release that this stands for, as far as that is known without the network.
    pub fn known(self) -> Self {
        self.pinned().or_else(|| self.remembered(&Cache::of_user().ok()?)).unwrap_or(self)
    }

    /// The release that this stands for. Blocks.
    pub fn release(self) -> Result<Self, Error> {
        self.pinned().map_or_else(|| self.resolve(&Cache::of_user()?), Ok)
    }

    /// A series stands for its pinned release, or else for the one that was newest when first asked for.
    pub(super) fn resolve(self, cache: &Cache) -> Result<Self, Error> {
        if let Some(known) = self.pinned().or_else(|| self.remembered(cache)) {
            return Ok(known);
        }
        let answer = cache.downloader.text(&catalog::newest_of_series(self)).map_err(|error| {
            Error(format!("cannot find the newest release of Kubernetes {self}: {error}\n{}", pinned_hint()))
        })?;
        let release = self.release_in(&answer);
        let release =
            release.ok_or_else(|| Error(format!("the download site names no release of Kubernetes {self}")))?;
        cache.remember(&self.note(), &release.to_string())?;
        Ok(release)
    }

    fn pinned(self) -> Option<Self> {
        self.patch.map(|_| self).or_else(|| PINNED_VERSIONS.iter().find_map(|pinned| self.release_in(pinned)))
    }

    fn remembered(self, cache: &Cache) -> Option<Self> {
        self.release_in(&cache.recall(&self.note())?)
    }

    fn release_in(self, text: &str) -> Option<Self> {
        Self::parse(text).ok().filter(|release| release.patch.is_some() && self.allows(*release))
    }

    fn note(self) -> String {
        format!("stable-{self}.txt")
    }
}

fn pinned_hint() -> String {
    format!("The pinned releases are {}.", PINNED_VERSIONS.join(", "))
}
