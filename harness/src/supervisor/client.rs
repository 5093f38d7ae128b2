//! A test process's side: finds or starts a supervisor, and holds a lease on it.

use std::fs::{self, File};
use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use itertools::Itertools;
use kubetrial_engine::plan::{CasePlan, ClusterInfo, Done, RenderRequest, SuitePlan};
use kubetrial_engine::trial::Trial;
use kubetrial_model::{Failure, Inquiry, Rulings, Verdict};

use super::folder::Home;
use super::protocol::{self, Call, Connection, Kept, Lease, Ran, Response, Tenure};

/// A supervisor that was found may be just ending, and the next one too.
const ATTEMPTS: usize = 5;
const LOG_LINES: usize = 20;

pub struct Client {
    folder: Home,
    lease: Connection,
    /// The supervisor, if this process started it.
    child: Option<Child>,
    lost: OnceLock<Failure>,
}

impl Client {
    /// Returns once the cluster is ready. `plan` is called only if no supervisor has this `key` yet.
    pub fn connect(
        key: &str,
        lease: &Lease,
        plan: impl Fn() -> Result<SuitePlan, Failure>,
    ) -> Result<(Self, ClusterInfo), Failure> {
        let folder = Home::named(key);
        let mut attempts = 0;
        let mut client = loop {
            let mut client =
                Self::find_or_start(&folder, lease, &plan).inspect_err(|_| folder.remove_if_abandoned())?;
            attempts += 1;
            match client.lease.receive() {
                Ok(_) => break client,
                Err(error) if client.child.is_some() || attempts == ATTEMPTS => return Err(client.lost(&error)),
                Err(_) => {}
            }
        };
        if let Ok(mut log) = folder.connect()
            && log.send(&<Call>::Log(crate::logging::filter())).is_ok()
        {
            std::thread::spawn(move || io::copy(&mut log.stream(), &mut io::stderr()));
        }
        match client.lease.receive() {
            Ok(Response::Ready(info)) => Ok((client, info)),
            other => Err(client.failure_in(other)),
        }
    }

    fn find_or_start(
        folder: &Home,
        lease: &Lease,
        plan: impl Fn() -> Result<SuitePlan, Failure>,
    ) -> Result<Self, Failure> {
        let cannot = |error: io::Error| {
            Failure::cluster(format!("cannot start the cluster's supervisor in {}: {error}", folder.path().display()))
        };
        let _lock = folder.create_and_lock().map_err(cannot)?;
        let (connection, child) = match ask_for(lease, folder) {
            Ok(connection) => (connection, None),
            Err(_) => {
                let (connection, child) = start(folder, lease, &plan()?).map_err(cannot)?;
                (connection, Some(child))
            }
        };
        Ok(Self { folder: folder.clone(), lease: connection, child, lost: OnceLock::new() })
    }

    pub fn run(
        &self,
        case: &CasePlan,
        render: impl Fn(RenderRequest) -> Result<Done, Failure>,
    ) -> (Verdict, Option<Kept>) {
        let Ran { verdict, kept, .. } = self.run_as(None, case, render);
        (verdict, kept)
    }

    pub fn run_as(
        &self,
        trial: Option<Trial>,
        case: &CasePlan,
        render: impl Fn(RenderRequest) -> Result<Done, Failure>,
    ) -> Ran {
        let reply = self.folder.connect().and_then(|mut connection| {
            connection.send(&Call::Run(case, trial))?;
            loop {
                match connection.receive()? {
                    Response::Render(request) => connection.send(&render(*request))?,
                    last => return Ok(last),
                }
            }
        });
        match reply {
            Ok(Response::Ran(ran)) => *ran,
            other => self.failure_in(other).into(),
        }
    }

    pub fn inquire(&self, inquiry: Inquiry) -> Result<Rulings, Failure> {
        let reply = self.folder.connect().and_then(|mut connection| {
            connection.send(&<Call>::Inquire(inquiry))?;
            connection.receive()
        });
        match reply {
            Ok(Response::Ruled(rulings)) => Ok(rulings),
            other => Err(self.failure_in(other)),
        }
    }

    fn failure_in(&self, reply: io::Result<Response>) -> Failure {
        match reply {
            Ok(Response::Failed(failure)) => failure,
            Ok(_) => Failure::cluster("the cluster's supervisor answered out of turn"),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Failure::cluster(format!("cannot talk to the cluster's supervisor: {error}"))
            }
            Err(error) => self.lost(&error),
        }
    }

    fn lost(&self, error: &io::Error) -> Failure {
        let describe = || {
            let log = fs::read_to_string(self.folder.log()).unwrap_or_default();
            let failure = Failure::cluster("the cluster's supervisor has ended unexpectedly");
            match log.lines().tail(LOG_LINES).join("\n").as_str() {
                "" => failure.detail(format!("It left no log, so it was probably killed ({error}).")),
                tail => failure.detail(format!("The end of its log:\n{tail}")),
            }
        };
        self.lost.get_or_init(describe).clone()
    }
}

impl Drop for Client {
    /// If the cluster ends with this lease, waits for that: nothing outlives the run.
    fn drop(&mut self) {
        let _ = self.lease.stream().shutdown(Shutdown::Write);
        let _ = self.lease.stream().set_read_timeout(Some(Duration::from_secs(10)));
        let ended = matches!(self.lease.receive(), Ok(Response::Ending)) && self.lease.await_end();
        if let Some(mut child) = self.child.take() {
            if ended {
                let _ = child.wait();
            } else {
                std::thread::spawn(move || child.wait());
            }
        }
        self.folder.remove_if_abandoned();
    }
}

fn ask_for(lease: &Lease, folder: &Home) -> io::Result<Connection> {
    let mut connection = folder.connect()?;
    connection.send(&<Call>::Lease(lease.clone()))?;
    Ok(connection)
}

/// The socket is bound here and handed over with the first lease already queued on it. So there is no
/// start-up to wait for, and the supervisor learns of this process's death however early that comes.
fn start(folder: &Home, lease: &Lease, plan: &SuitePlan) -> io::Result<(Connection, Child)> {
    fs::write(folder.plan(), protocol::encode(plan)?)?;
    let _ = fs::remove_file(folder.socket());
    let listener = UnixListener::bind(folder.socket())?;
    let connection = ask_for(lease, folder)?;
    if lease.tenure != Tenure::Private || lease.keep {
        // A supervisor that outlives this process must not hold open the pipes and locks of whoever started it.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
    }
    let mut command = Command::new(this_executable()?);
    command.arg(super::FLAG).arg(folder.path());
    command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(File::create(folder.log())?);
    Ok((connection, in_own_session(&mut command).spawn()?))
}

/// Ctrl-C and a closed terminal then reach only the client, and the supervisor lives to clean up.
#[expect(unsafe_code, reason = "`CommandExt::setsid` is not stable yet")]
fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: between fork and exec this makes one system call, and takes no lock and no memory.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

fn this_executable() -> io::Result<PathBuf> {
    // A rebuild may have replaced the file since this process began.
    std::env::current_exe().map(|path| if path.exists() { path } else { PathBuf::from("/proc/self/exe") })
}
