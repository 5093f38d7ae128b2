//! The program of a `run` step, and how it ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::CommandSource;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub program: CommandSource,
    /// Unset, it has the limit of a `command` source.
    pub timeout: Option<Duration>,
}

/// Its output may show Secrets, so only a failure, in which they are hidden, takes it into a verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ran {
    pub program: String,
    pub end: End,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];

    pub fn key(self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
        }
    }
}

impl Ran {
    pub fn printed(&self, stream: Stream) -> &str {
        match stream {
            Stream::Stdout => &self.stdout,
            Stream::Stderr => &self.stderr,
        }
    }
}
