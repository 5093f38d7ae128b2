//! Runs a process in user, mount, network, UTS, IPC and PID namespaces of its own, through bubblewrap.

#[cfg(target_os = "linux")]
mod connect_monitor;
mod launcher;
mod mounts;
mod network;

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use super::Error;
use super::host::log::Output;
use super::host::process::{self, Children};
use super::host::running::Running;
use crate::binaries;

pub use launcher::{CommandSpec, run_launcher_if_requested};
pub use mounts::{MountSpec, resolve_host_symlinks};
pub use network::{Network, NetworkSpec};

/// The same for the check and for a real start. The capability lets a process listen on port 443, as in a pod.
/// For any UID but 0, bubblewrap nests a second user namespace, in which the capability does not cover the network.
const ISOLATION_ARGUMENTS: &[&str] = &[
    "--unshare-user",
    "--uid",
    "0",
    "--gid",
    "0",
    "--unshare-net",
    "--unshare-uts",
    "--unshare-ipc",
    "--unshare-pid",
    "--cap-drop",
    "ALL",
    "--cap-add",
    "CAP_NET_BIND_SERVICE",
    "--unsetenv",
    "LD_PRELOAD",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
];

/// Everything that a sandboxed process is given.
pub struct SandboxSpec {
    pub hostname: String,
    pub command: CommandSpec,
    pub mounts: MountSpec,
    pub network: NetworkSpec,
}

/// The inner error says why this machine has no sandbox, and what to change. The outer one is a failed download. Blocks.
pub fn check_sandbox_support(bin_dir: Option<&Path>) -> Result<Result<(), String>, Error> {
    static SUPPORT: OnceLock<Result<Result<(), String>, Error>> = OnceLock::new();
    let check = || {
        if !cfg!(target_os = "linux") {
            return Ok(Err("the sandbox needs Linux".to_owned()));
        }
        let Some(mut command) = binaries::find_bubblewrap(bin_dir)? else {
            return Ok(Err("`bwrap` is not on PATH; install the package bubblewrap".to_owned()));
        };
        command.args(["--ro-bind", "/", "/"]).args(ISOLATION_ARGUMENTS).args(["/bin/sh", "-c", ":"]);
        Ok(match command.stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => Ok(()),
            Ok(output) => Err(format!("{}. {}", String::from_utf8_lossy(&output.stderr).trim(), suggest_setting())),
            Err(error) => Err(format!("cannot run {}: {error}", command.get_program().display())),
        })
    };
    SUPPORT.get_or_init(check).clone()
}

/// Names the setting that restricts user namespaces on this machine.
fn suggest_setting() -> String {
    const RESTRICTIONS: [(&str, &str, &str); 3] = [
        ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
        ("kernel.unprivileged_userns_clone", "0", "1"),
        ("user.max_user_namespaces", "0", "15000"),
    ];
    let restriction = RESTRICTIONS.iter().find(|(name, restricted_value, _)| {
        let path = Path::new("/proc/sys").join(name.replace('.', "/"));
        std::fs::read_to_string(path).is_ok_and(|value| value.trim() == *restricted_value)
    });
    match restriction {
        Some((name, _, value)) => format!("Allow user namespaces with `sudo sysctl -w {name}={value}`."),
        None => "Allow user namespaces: see the sysctl user.max_user_namespaces, or give a container \
                 `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`."
            .to_owned(),
    }
}

/// Starts a process in a new sandbox. Also returns its process group and its network.
pub async fn spawn_sandboxed(
    name: &str,
    spec: SandboxSpec,
    bin_dir: Option<PathBuf>,
    output: Output,
) -> Result<(Running, i32, Arc<Network>), Error> {
    let SandboxSpec { hostname, command: command_spec, mounts, network } = spec;
    let build_error = |error: std::io::Error| Error(format!("cannot make the sandbox of {name}: {error}"));
    let (channel, launcher_channel) = UnixStream::pair().map_err(build_error)?;
    let command = super::blocking(move || build_command(&hostname, &mounts, bin_dir.as_deref())).await?;
    let stdin = OwnedFd::from(launcher_channel).into();
    let (running, group) = process::spawn_with_stdin(name, command.into(), stdin, output, Children::InSandbox).await?;
    match Network::start(launcher::Client::new(channel), network, command_spec).await {
        Ok(network) => Ok((running, group, network)),
        Err(error) => {
            running.stop().await;
            Err(running.blame(&format!("could not start in its sandbox: {error}")))
        }
    }
}

fn build_command(hostname: &str, mounts: &MountSpec, bin_dir: Option<&Path>) -> Result<Command, Error> {
    let build_error = |error: std::io::Error| Error(format!("cannot make a sandbox: {error}"));
    let mut command = binaries::find_bubblewrap(bin_dir)?.ok_or_else(|| Error("`bwrap` is not on PATH".into()))?;
    let launcher: OsString = launcher::EXECUTABLE.into();
    command.args(mounts.build_arguments().map_err(build_error)?);
    command.arg("--ro-bind").arg(std::env::current_exe().map_err(build_error)?).arg(&launcher);
    command.args(ISOLATION_ARGUMENTS).args(["--hostname", hostname, "--chdir", "/"]).arg(launcher).arg(launcher::FLAG);
    Ok(command)
}
