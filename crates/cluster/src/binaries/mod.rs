//! The Kubernetes programs: pinned, downloaded once, and kept in the user's cache.

mod cache;
mod catalog;
mod download;
#[cfg(test)]
mod tests;
mod tls;
mod version;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) use cache::Check;
pub(crate) use download::{is_remote, sha256_hex};
pub(crate) use tls::choose_tls_provider;
pub(crate) use version::Version;

use cache::Cache;
use catalog::Platform;
use kubetrial_model::HelmVersion;

pub const DEFAULT_VERSION: &str = "1.34.3";
pub const PINNED_VERSIONS: [&str; 5] = ["1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Helm,
    Helm3,
    Kustomize,
    Kubectl,
    Kind,
}

impl Tool {
    fn name(self) -> &'static str {
        match self {
            Self::Helm | Self::Helm3 => "helm",
            Self::Kustomize => "kustomize",
            Self::Kubectl => "kubectl",
            Self::Kind => "kind",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The folder that holds the downloads, as an absolute path. It may not exist yet.
pub fn cache_dir() -> Result<PathBuf, Error> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let below_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let user_cache = || {
        set("XDG_CACHE_HOME").filter(|dir| dir.is_absolute()).or_else(|| Some(std::env::home_dir()?.join(below_home)))
    };
    set("KUBETRIAL_CACHE_DIR")
        .or_else(|| Some(user_cache()?.join("kubetrial")))
        .and_then(|dir| std::path::absolute(dir).ok())
        .ok_or_else(|| Error("there is no home folder to keep downloads in: set KUBETRIAL_CACHE_DIR".into()))
}

/// Finds a tool in `bin_dir`, or else in the cache, downloading it first if need be. Blocks.
///
/// With a `bin_dir` nothing is downloaded: a tool that it lacks is looked for on `PATH`.
pub fn tool(tool: Tool, bin_dir: Option<&Path>) -> Result<PathBuf, Error> {
    let name = tool.name();
    match bin_dir {
        Some(dir) => in_bin_dir(dir, name).or_else(|error| on_path(name).ok_or(error)),
        None => Ok(Cache::of_user()?.ensure(&catalog::tool(tool, Platform::current()?), Check::Quick)?.join(name)),
    }
}

/// The pinned Helm of this version; or the one that a `bin_dir` stands for, unless it is another. Blocks.
pub fn helm(wanted: Option<HelmVersion>, bin_dir: Option<&Path>) -> Result<(PathBuf, HelmVersion), Error> {
    let program = tool(if wanted == Some(HelmVersion::Three) { Tool::Helm3 } else { Tool::Helm }, bin_dir)?;
    if bin_dir.is_none() {
        return Ok((program, wanted.unwrap_or_default()));
    }
    let shown = program.display();
    let output = Command::new(&program).args(["version", "--short"]).output();
    let output = output.map_err(|error| Error(format!("cannot run {shown}: {error}")))?;
    let said = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    match (said.split('.').next().unwrap_or_default().parse(), wanted) {
        (Ok(actual), Some(wanted)) if actual != wanted => Err(Error(format!(
            "Helm {} is asked for, but {shown} is {said}. Put that Helm into --bin-dir, or leave --bin-dir out",
            wanted as u8
        ))),
        (Ok(actual), _) => Ok((program, actual)),
        (Err(_), _) => Err(Error(format!("{shown} is neither Helm 3 nor Helm 4: its version is {said:?}"))),
    }
}

/// A command for bubblewrap, with an empty environment. The system's comes before the pinned one, since a
/// distribution may allow only that one to make namespaces. With a `bin_dir` nothing is downloaded. Blocks.
pub(crate) fn find_bubblewrap(bin_dir: Option<&Path>) -> Result<Option<Command>, Error> {
    let build_command = |program: PathBuf| {
        let mut command = Command::new(program);
        command.env_clear();
        command
    };
    if let Some(program) = bin_dir.and_then(|dir| in_bin_dir(dir, "bwrap").ok()).or_else(|| on_path("bwrap")) {
        return Ok(Some(build_command(program)));
    }
    let packages = Platform::current().ok().filter(|_| bin_dir.is_none()).and_then(catalog::list_bubblewrap_packages);
    let Some([program, library]) = packages else { return Ok(None) };
    let download =
        |package: catalog::Package| Ok(Cache::of_user()?.ensure(&package, Check::Quick)?.join(package.programs[0]));
    let mut command = build_command(download(program)?);
    command.env("LD_PRELOAD", download(library)?);
    Ok(Some(command))
}

/// The four programs of a control plane.
#[derive(Clone, Debug)]
pub struct Servers {
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub scheduler: PathBuf,
    pub controller_manager: PathBuf,
}

impl Servers {
    /// The Linux programs of a release such as `1.33` or `1.33.4`, downloaded first if need be. Blocks.
    pub fn of_release(version: &str) -> Result<Self, Error> {
        Self::cached(Version::parse(version)?, Check::Quick)
    }

    pub(crate) fn cached(version: Version, check: Check) -> Result<Self, Error> {
        Self::in_cache(&Cache::of_user()?, version, Platform::current()?, check)
    }

    fn in_cache(cache: &Cache, version: Version, platform: Platform, check: Check) -> Result<Self, Error> {
        let packages = catalog::servers(version.resolve(cache)?, platform);
        // Unpacking etcd's bzip2 takes about as long as downloading Kubernetes.
        let folders = std::thread::scope(|scope| {
            let jobs: Vec<_> = packages.iter().map(|package| scope.spawn(|| cache.ensure(package, check))).collect();
            jobs.into_iter().map(joined).collect::<Result<Vec<_>, _>>()
        })?;
        Self::find(|name| {
            let holder = packages.iter().position(|package| package.programs.contains(&name));
            Ok(folders[holder.expect("the catalog has every server")].join(name))
        })
    }

    pub(crate) fn in_dir(dir: &Path) -> Result<Self, Error> {
        Self::find(|name| in_bin_dir(dir, name))
    }

    fn find(find: impl Fn(&str) -> Result<PathBuf, Error>) -> Result<Self, Error> {
        Ok(Self {
            etcd: find("etcd")?,
            api_server: find("kube-apiserver")?,
            scheduler: find("kube-scheduler")?,
            controller_manager: find("kube-controller-manager")?,
        })
    }

    pub fn all(&self) -> [&Path; 4] {
        [&self.etcd, &self.api_server, &self.scheduler, &self.controller_manager]
    }
}

/// Resolves the first word of a `command`: a path from `dir`; or a bare name beside the running
/// executable (for a test binary, in Cargo's profile directory), then on `PATH`.
pub fn find_program(name: &str, dir: &Path) -> Result<PathBuf, Error> {
    if name.contains('/') {
        // Links stay unresolved: a virtual environment's python depends on the name that it is called by.
        let path = std::path::absolute(dir.join(name)).map_err(|error| Error(format!("`{name}`: {error}")))?;
        return match why_not_runnable(&path) {
            None => Ok(path),
            Some(why) => Err(Error(format!("cannot run `{name}`: {} {why}", path.display()))),
        };
    }
    let beside =
        std::env::current_exe().ok().and_then(|executable| Some(find_binary_directory(&executable)?.to_owned()));
    // Cargo names the binaries of a test's own package, wherever its build directory is.
    let of_package = std::env::var_os(format!("CARGO_BIN_EXE_{name}")).map(PathBuf::from);
    let found = of_package
        .into_iter()
        .chain(beside.as_ref().map(|directory| directory.join(name)))
        .find(|path| why_not_runnable(path).is_none());
    found.or_else(|| on_path(name)).ok_or_else(|| {
        let beside = beside.map(|folder| format!("in {} or ", folder.display())).unwrap_or_default();
        let hint = if dir.join(name).is_file() {
            format!("write `./{name}` for the file in {}", dir.display())
        } else if name.contains(' ') {
            "no shell is used, so give each argument as an item of the list".to_owned()
        } else {
            "build or install it, or give its path".to_owned()
        };
        Error(format!("there is no program `{name}` {beside}on PATH: {hint}"))
    })
}

/// The directory that holds the binaries which were built with `executable`. Cargo puts a test in
/// `PROFILE/build/PACKAGE/HASH/out`, an example in `PROFILE/examples`, and binaries in `PROFILE`.
fn find_binary_directory(executable: &Path) -> Option<&Path> {
    let directory = executable.parent()?;
    let build_directory =
        directory.ancestors().nth(3).filter(|above| directory.ends_with("out") && above.ends_with("build"));
    match build_directory {
        Some(build_directory) => build_directory.parent(),
        None if directory.ends_with("examples") => directory.parent(),
        None => Some(directory),
    }
}

pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .filter_map(|dir| std::path::absolute(dir.join(name)).ok())
        .find(|path| why_not_runnable(path).is_none())
}

fn in_bin_dir(dir: &Path, name: &str) -> Result<PathBuf, Error> {
    let path = std::path::absolute(dir.join(name)).map_err(|error| Error(format!("--bin-dir: {error}")))?;
    match why_not_runnable(&path) {
        None => Ok(path),
        Some(why) => Err(Error(format!(
            "--bin-dir has no usable {name}: {} {why}. Put it there, or leave --bin-dir out to have it downloaded",
            path.display()
        ))),
    }
}

fn why_not_runnable(path: &Path) -> Option<&'static str> {
    match path.metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => Some("may not be read"),
        Err(_) => Some("does not exist"),
        Ok(file) if !file.is_file() => Some("is not a file"),
        Ok(file) if file.permissions().mode() & 0o111 == 0 => Some("is not executable"),
        Ok(_) => None,
    }
}

/// Runs a future on a thread and runtime of its own, so that the caller may be inside a runtime or not.
pub(crate) fn block_on<T: Send>(work: impl Future<Output = T> + Send) -> T {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts");
    std::thread::scope(|scope| joined(scope.spawn(|| runtime().block_on(work))))
}

fn joined<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
