//! Runs git so that it only reads: no hook runs, and no setting of a calling hook applies.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use kubetrial_report::one_line;

pub fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).stdin(Stdio::null());
    // A git hook that runs kubetrial sets these, relative to another folder.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    for setting in ["hooksPath=/dev/null", "fsmonitor=false", "sparseCheckout=false", "splitIndex=false"] {
        command.arg("-c").arg(format!("core.{setting}"));
    }
    command
}

pub fn output(git: &mut Command) -> anyhow::Result<Vec<u8>> {
    let output = git.output().context("cannot run git")?;
    ensure!(output.status.success(), "{}", one_line(&String::from_utf8_lossy(&output.stderr)));
    Ok(output.stdout)
}
