//! Clean-up that survives SIGKILL, when no destructor runs: a shell that does its work once its input closes.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::process::{Child, Command};

use crate::control_plane::Error;

/// A shell that runs `script` once its input closes: when it is waited for or dropped, or when this process
/// ends in any way. It leads a process group, so Ctrl-C does not reach it.
///
/// `script` gets `arguments` as `$1`, `$2`…, so that no text is ever read as shell.
pub fn janitor_shell(script: &str, arguments: &[&OsStr]) -> std::process::Command {
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", &format!("trap '' HUP INT TERM; read -r _; {script}"), "kubetrial-janitor"]).args(arguments);
    shell.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    shell
}

/// A running [`janitor_shell`], for asynchronous code.
pub struct Janitor {
    shell: Child,
    group: Pid,
}

impl Janitor {
    pub fn hire(script: &str, arguments: &[&OsStr]) -> Result<Self, Error> {
        let shell = Command::from(janitor_shell(script, arguments)).spawn();
        let shell = shell.map_err(|error| Error(format!("cannot run /bin/sh: {error}")))?;
        let group = shell.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a new child has an id");
        Ok(Self { shell, group })
    }

    pub fn group(&self) -> i32 {
        self.group.as_raw_pid()
    }

    /// Runs the script now, and waits for it: but not for ever, as reading `/proc` can hang.
    pub async fn run(mut self) {
        if tokio::time::timeout(Duration::from_secs(5), self.shell.wait()).await.is_err() {
            let _already_gone = rustix::process::kill_process_group(self.group, Signal::KILL);
        }
    }

    /// Ends the janitor and its process group without running the script.
    pub async fn dismiss(mut self) {
        // The shell is not reaped yet, so its id cannot have passed to a stranger.
        let _already_gone = rustix::process::kill_process_group(self.group, Signal::KILL);
        let _status = self.shell.wait().await;
    }
}
