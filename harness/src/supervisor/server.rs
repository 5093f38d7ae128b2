//! The supervisor's side: answers clients, and decides when to end.

use std::collections::HashSet;
use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kubetrial_engine::plan::SuitePlan;
use kubetrial_model::Failure;
use rustix::process::{Pid, test_kill_process};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, mpsc};
use tokio::task::{JoinSet, spawn_blocking};

use super::folder::Home;
use super::host::Host;
use super::protocol::{self, Call, Lease, Response, Status, Tenure};
use super::{identity, neighbours};

/// nextest has no teardown. A cluster that it has not used for this long is taken to be done with.
const NEXTEST_IDLE: Duration = Duration::from_secs(30);
/// The first lease is queued before the process starts, so this only bounds the unforeseen.
const FIRST_LEASE: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(200);

type Stream = BufReader<UnixStream>;

pub struct Server {
    folder: Home,
    host: Host,
    origin: String,
    fixed_ports: Vec<u16>,
    has_made_room: AtomicBool,
    usage: Mutex<Usage>,
    changed: Notify,
}

struct Usage {
    leases: usize,
    cases: usize,
    latest: Option<Lease>,
    runs: HashSet<String>,
    idle_since: Instant,
    must_stop: bool,
    /// Once set, no lease is granted.
    is_ending: bool,
}

impl Server {
    pub fn new(folder: Home, plan: SuitePlan) -> Arc<Self> {
        let usage = Usage {
            leases: 0,
            cases: 0,
            latest: None,
            runs: HashSet::new(),
            idle_since: Instant::now(),
            must_stop: false,
            is_ending: false,
        };
        Arc::new(Self {
            origin: identity::origin(&plan),
            fixed_ports: identity::fixed_ports(&plan),
            host: Host::new(plan, folder.kubeconfig()),
            folder,
            has_made_room: false.into(),
            usage: Mutex::new(usage),
            changed: Notify::new(),
        })
    }

    /// Returns once the cluster is gone.
    pub async fn serve(self: Arc<Self>, listener: UnixListener) -> io::Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut connections = JoinSet::new();
        let mut result = Ok(());
        while !self.is_ending() && result.is_ok() {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(self.clone().answer(BufReader::new(stream)))),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => result = Err(error),
                },
                Some(_) = connections.join_next() => {}
                () = self.changed.notified() => {}
                () = tokio::time::sleep(TICK) => {}
                _ = terminate.recv() => result = Err(io::Error::other("stopped by SIGTERM")),
                _ = interrupt.recv() => result = Err(io::Error::other("stopped by SIGINT")),
            }
        }
        if let Err(error) = result {
            // Clients read the log as soon as their connections close.
            eprintln!("{error}");
        }
        connections.shutdown().await;
        self.host.close().await;
        Ok(())
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_ending(&self) -> bool {
        self.decide(&mut self.usage())
    }

    fn decide(&self, usage: &mut Usage) -> bool {
        usage.is_ending |= usage.leases == 0 && usage.idle_since.elapsed() >= self.patience(usage);
        usage.is_ending
    }

    /// How long to stay without a lease.
    fn patience(&self, usage: &Usage) -> Duration {
        let Some(lease) = &usage.latest else { return FIRST_LEASE };
        // Cases without a lease are those of an interrupted run, and would hold up the next one.
        // Without its socket, nobody can reach this process.
        if usage.must_stop || usage.cases > 0 || !self.folder.socket().exists() {
            return Duration::ZERO;
        }
        let is_alive = |pid| Pid::from_raw(pid).is_some_and(|pid| test_kill_process(pid).is_ok());
        match lease.tenure {
            _ if self.host.keeps_objects() => lease.idle,
            Tenure::Reuse if !self.host.is_broken() => lease.idle,
            Tenure::Reuse if super::nextest_run().is_some() => NEXTEST_IDLE,
            Tenure::Nextest { parent } if is_alive(parent) => NEXTEST_IDLE,
            _ => Duration::ZERO,
        }
    }

    async fn answer(self: Arc<Self>, mut stream: Stream) {
        let mut line = String::new();
        if stream.read_line(&mut line).await.unwrap_or(0) == 0 {
            return;
        }
        let request = kubetrial_model::from_json::<Call>(line.as_bytes());
        drop(line);
        let reply = match request {
            Ok(Call::Lease(lease)) => return self.hold(lease, stream).await,
            Ok(Call::Stop { or_later }) => return self.stop(or_later, stream).await,
            Ok(Call::Log(filter)) => return relay_log(&filter, stream).await,
            Ok(Call::Inquire(inquiry)) => {
                self.host.inquire(&inquiry).await.map_or_else(Response::Failed, Response::Ruled)
            }
            Ok(Call::Status) => Response::Status(self.status()),
            Ok(Call::Run(case, trial)) => {
                self.usage().cases += 1;
                let (render, mut requests) = mpsc::unbounded_channel();
                let run = self.host.run(*case, trial, render);
                let relay = async {
                    while let Some((request, answer)) = requests.recv().await {
                        send(&mut stream, &Response::Render(Box::new(request))).await;
                        let mut line = Vec::new();
                        _ = stream.read_until(b'\n', &mut line).await;
                        if let Ok(rendered) = kubetrial_model::from_json(&line) {
                            _ = answer.send(rendered);
                        }
                    }
                };
                let (ran, ()) = tokio::join!(run, relay);
                self.usage().cases -= 1;
                Response::Ran(Box::new(ran))
            }
            Err(error) => {
                Response::Failed(Failure::scenario(format!("the case cannot be sent to its cluster: {error}")))
            }
        };
        send(&mut stream, &reply).await;
    }

    async fn hold(self: Arc<Self>, lease: Lease, mut stream: Stream) {
        let is_new_run = {
            let mut usage = self.usage();
            if usage.is_ending {
                return;
            }
            usage.leases += 1;
            usage.latest = Some(lease.clone());
            usage.runs.insert(lease.run.clone()) && usage.runs.len() > 1 && usage.leases == 1
        };
        send(&mut stream, &Response::Leased).await;
        tokio::select! {
            reply = self.bring_up(&lease, is_new_run) => {
                send(&mut stream, &reply).await;
                closed(&mut stream).await;
            }
            () = closed(&mut stream) => {}
        }
        let (is_ending, only_keeps) = {
            let mut usage = self.usage();
            usage.leases -= 1;
            usage.idle_since = Instant::now();
            (self.end_with(&mut usage, &mut stream), usage.leases == 0 && lease.tenure == Tenure::Private)
        };
        if !is_ending && only_keeps {
            self.host.shrink().await;
        }
    }

    async fn bring_up(self: &Arc<Self>, lease: &Lease, is_new_run: bool) -> Response {
        if let Some(most) = lease.most_clusters.filter(|_| lease.tenure == Tenure::Reuse) {
            let (folder, run) = (self.folder.clone(), lease.run.clone());
            _ = spawn_blocking(move || neighbours::keep_to(most.get(), &folder, &run)).await;
        }
        if is_new_run {
            self.host.begin_run().await;
        }
        tokio::select! {
            biased;
            ready = self.host.ready(lease.needs) => ready.map_or_else(Response::Failed, Response::Ready),
            never = self.make_room(lease) => match never {},
        }
    }

    /// Goes on for as long as the start does, which waits while another cluster has one of its fixed ports.
    async fn make_room(self: &Arc<Self>, lease: &Lease) -> Infallible {
        if !self.has_made_room.swap(true, Ordering::SeqCst) {
            let (server, lease) = (self.clone(), lease.clone());
            spawn_blocking(move || neighbours::make_room(&server.folder, &server.status(), &lease));
        }
        while !self.fixed_ports.is_empty() {
            let server = self.clone();
            let _ = spawn_blocking(move || neighbours::free_ports(&server.folder, &server.fixed_ports)).await;
            tokio::time::sleep(TICK).await;
        }
        std::future::pending().await
    }

    async fn stop(&self, or_later: bool, mut stream: Stream) {
        let is_ending = {
            let mut usage = self.usage();
            usage.must_stop |= or_later || (usage.leases == 0 && usage.latest.is_some());
            self.end_with(&mut usage, &mut stream)
        };
        if !is_ending {
            send(&mut stream, &Response::Busy).await;
        }
    }

    /// If it is time to end, says so, and leaves the connection for the end of the process to close.
    /// Nothing here may wait, since the task is aborted as soon as `usage` is let go.
    fn end_with(&self, usage: &mut Usage, stream: &mut Stream) -> bool {
        if !self.decide(usage) {
            return false;
        }
        let _ = rustix::io::write(stream.get_ref(), &protocol::encode(&Response::Ending).unwrap_or_default());
        std::mem::forget(rustix::io::fcntl_dupfd_cloexec(stream.get_ref(), 3));
        self.changed.notify_one();
        true
    }

    fn status(&self) -> Status {
        let usage = self.usage();
        Status {
            run: usage.latest.as_ref().map(|lease| lease.run.clone()).unwrap_or_default(),
            origin: self.origin.clone(),
            fixed_ports: self.fixed_ports.clone(),
            idle_for: (usage.leases == 0 && usage.latest.is_some()).then(|| usage.idle_since.elapsed()),
            keeps_objects: self.host.keeps_objects(),
        }
    }
}

async fn relay_log(filter: &str, mut stream: Stream) {
    let mut lines = crate::logging::subscribe(filter);
    while let Some(line) = tokio::select! { line = lines.recv() => line, () = closed(&mut stream) => None } {
        _ = stream.write_all(&line).await;
    }
}

/// A client that has gone needs no answer.
async fn send(stream: &mut Stream, reply: &Response) {
    let line = protocol::encode(reply).or_else(|error| {
        protocol::encode(&Response::Failed(Failure::cluster(format!("the verdict cannot be sent: {error}"))))
    });
    let _ = stream.write_all(&line.unwrap_or_default()).await;
}

async fn closed(stream: &mut Stream) {
    let _ = stream.read_u8().await;
}
