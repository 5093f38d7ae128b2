//! What a client and a supervisor say to each other: lines of JSON, with one request to a connection.

use std::io::{self, BufRead, BufReader, Write};
use std::num::NonZeroUsize;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use kubetrial_engine::Needs;
use kubetrial_engine::plan::{CasePlan, ClusterInfo, RenderRequest};
use kubetrial_engine::trial::{Trial, TrialFacts};
use kubetrial_model::{Failure, Inquiry, Rulings, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Call<Case = Box<CasePlan>> {
    /// Holds the cluster for as long as the connection is open. The kernel closes it even after SIGKILL.
    Lease(Lease),
    Run(Case, Option<Trial>),
    Inquire(Inquiry),
    Status,
    /// The answer is the lines that pass this filter, as plain text.
    Log(String),
    /// Ends an idle supervisor. With `or_later`, a busy one ends with its last lease.
    /// Other builds of kubetrial send this too, so its form must not change.
    Stop {
        or_later: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    /// The same for all the processes of one run.
    pub run: String,
    pub needs: Needs,
    pub tenure: Tenure,
    pub keep: bool,
    /// How long a warm or kept cluster waits for its next use.
    pub idle: Duration,
    /// `--max-clusters`, which warm clusters count against.
    pub most_clusters: Option<NonZeroUsize>,
}

/// What a cluster does when its last lease ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tenure {
    /// It ends.
    Private,
    /// It waits for the next test process, while the process that starts those lives.
    Nextest { parent: i32 },
    /// It waits for the next run.
    Reuse,
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    /// The lease is counted; `Ready` or `Failed` follows.
    Leased,
    Ready(ClusterInfo),
    Failed(Failure),
    /// The client answers with a `Result<Done, Failure>`.
    Render(Box<RenderRequest>),
    Ran(Box<Ran>),
    Ruled(Rulings),
    Status(Status),
    /// The connection stays open until the process has ended.
    Ending,
    Busy,
}

#[derive(Serialize, Deserialize)]
pub struct Ran {
    pub verdict: Verdict,
    pub kept: Option<Kept>,
    pub facts: TrialFacts,
}

impl From<Failure> for Ran {
    fn from(failure: Failure) -> Self {
        Self { verdict: failure.into(), kept: None, facts: TrialFacts::default() }
    }
}

/// What became of the objects of a case that failed under `--keep`.
#[derive(Serialize, Deserialize)]
pub enum Kept {
    In { kubeconfig: PathBuf, has_fixed_port: bool },
    NoRoom,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Status {
    pub run: String,
    /// The suite and cluster options that it serves, whatever their files hold today.
    pub origin: String,
    pub fixed_ports: Vec<u16>,
    /// `None` while it is leased.
    pub idle_for: Option<Duration>,
    pub keeps_objects: bool,
}

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
    line.push(b'\n');
    Ok(line)
}

/// A client's blocking end of a connection.
pub struct Connection(BufReader<UnixStream>);

impl Connection {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub fn stream(&self) -> &UnixStream {
        self.0.get_ref()
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.0.get_mut().write_all(&encode(message)?)
    }

    pub fn receive(&mut self) -> io::Result<Response> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        if !line.ends_with('\n') {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        kubetrial_model::from_json(line.as_bytes()).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }

    /// After `Ending`: whether the process ended in good time.
    pub fn await_end(&mut self) -> bool {
        // Cleaning up on a cluster that exists is the slowest end.
        let _ = self.stream().set_read_timeout(Some(Duration::from_secs(300)));
        io::copy(&mut self.0, &mut io::sink()).is_ok()
    }
}
