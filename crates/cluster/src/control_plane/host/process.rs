//! Starts a process that cannot outlive this one, nor can its children.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{Child, Command};

use super::janitor::Janitor;
use super::log::Output;
use super::running::{Ended, Running};
use crate::control_plane::{Error, pki};

/// A child that has left the process group still carries this variable.
const FAMILY: &str = "KUBETRIAL_PROCESS_FAMILY";

const KILL_GROUP: &str = "kill -s KILL 0";
/// Where there is no `/proc`, the search finds nothing.
const KILL_FAMILY: &str = r#"for file in $(grep -lsF "$1" /proc/[0-9]*/environ); do
    file=${file#/proc/}; kill -s KILL "${file%/*}"; done; kill -s KILL 0"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Children {
    StayInGroup,
    MayDetach,
    /// They end with the first process of their PID namespace, which stays in the group.
    InSandbox,
}

/// The process joins the group of a janitor that is there before it, so it is never unguarded.
/// Returns the id of that group too.
pub async fn spawn(
    name: &str,
    command: Command,
    log: impl Into<Output>,
    children: Children,
) -> Result<(Running, i32), Error> {
    spawn_with_stdin(name, command, Stdio::null(), log, children).await
}

/// As [`spawn`], with a standard input.
pub async fn spawn_with_stdin(
    name: &str,
    mut command: Command,
    stdin: Stdio,
    log: impl Into<Output>,
    children: Children,
) -> Result<(Running, i32), Error> {
    let janitor = match children {
        Children::StayInGroup | Children::InSandbox => Janitor::hire(KILL_GROUP, &[])?,
        Children::MayDetach => {
            let family = pki::secret();
            command.env(FAMILY, &family);
            Janitor::hire(KILL_FAMILY, &[format!("{FAMILY}={family}").as_ref()])?
        }
    };
    let group = janitor.group();
    let log = log.into();
    let file = match &log {
        Output::File(file) => File::create(file),
        Output::Followed(log) => log.pipe().map(File::from),
    };
    let (stdout, stderr) = file
        .and_then(|file| Ok((file.try_clone()?, file)))
        .map_err(|error| Error(format!("cannot make a log for {name}: {error}")))?;
    command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(group).kill_on_drop(true);
    let mut child = launch(&mut command).await.map_err(|error| {
        Error(format!("{name} could not start: {}: {error}", command.as_std().get_program().display()))
    })?;
    let (running, mut keeper) = Running::new(name, log);
    tokio::spawn(async move {
        let end = keeper
            .until(async {
                child
                    .wait()
                    .await
                    .map_or_else(|error| Ended::Lost(error.to_string()), |status| decode_status(status, children))
            })
            .await;
        match children {
            Children::StayInGroup | Children::InSandbox => janitor.dismiss().await,
            Children::MayDetach => janitor.run().await,
        }
        let _already_gone = child.kill().await;
        keeper.report(end);
    });
    Ok((running, group))
}

/// Runs a command to its end. Failure is an error with the end of its log.
pub async fn run(name: &str, command: Command, log: PathBuf, limit: Duration) -> Result<(), Error> {
    let (running, _) = spawn(name, command, log, Children::StayInGroup).await?;
    let Ok(end) = tokio::time::timeout(limit, running.end()).await else {
        running.stop().await;
        return Err(running.blame(&format!("did not finish in {} s", limit.as_secs())));
    };
    end.filter(|_| !running.succeeded()).map_or(Ok(()), Err)
}

/// A file just written is "busy" while another thread's new child, not yet at its `exec`, has it open.
async fn launch(command: &mut Command) -> std::io::Result<Child> {
    for _ in 0..100 {
        match command.spawn() {
            Err(error) if error.kind() == std::io::ErrorKind::ExecutableFileBusy => {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            outcome => return outcome,
        }
    }
    command.spawn()
}

fn decode_status(status: ExitStatus, children: Children) -> Ended {
    match status.code() {
        // bubblewrap reports a signal as a shell does.
        Some(code @ 129..=159) if children == Children::InSandbox => Ended::Signal(code - 128),
        Some(code) => Ended::Code(code.into()),
        None => Ended::Signal(status.signal().unwrap_or_default()),
    }
}
