//! Runs the program of a source or a step, within limits, and leaves nothing of it running.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use itertools::Itertools;
use kubetrial_cluster::control_plane::janitor_shell;
use kubetrial_format::{TextFile, limits, parse_manifests};
use kubetrial_model::{End, Failure, Location, Manifest, Note, Ran};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::plan::Rendered;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30);
/// How long the pipes of a program that was killed get to close.
const LAST_WORDS: Duration = Duration::from_secs(2);
const TIME_LIMIT_VARIABLE: &str = "KUBETRIAL_COMMAND_TIMEOUT";

/// What a program left that ran to its own end.
pub struct Output {
    name: String,
    pub code: i32,
    pub stdout: TextFile,
    pub stderr: String,
}

impl Output {
    /// Never empty.
    pub fn objects(&self, at: &Location) -> Result<Vec<Manifest>, Failure> {
        let name = &self.name;
        let objects = parse_manifests(&self.stdout, &at.file).map_err(|error| {
            let line = self.stdout.text.lines().nth(error.at.line.saturating_sub(1) as usize).unwrap_or_default();
            Failure::scenario(format!("what {name} printed is no manifest: {}", error.message))
                .detail(format!("line {} of its output: {line:.200}", error.at.line))
        })?;
        if objects.is_empty() {
            return Err(Failure::scenario(format!("{name} printed no object")).note(tail(&self.stderr)));
        }
        Ok(objects.into_iter().map(|manifest| Manifest { at: at.clone(), ..manifest }).collect())
    }

    pub fn refusal(self, at: &Location) -> Rendered {
        Rendered::Refused { program: self.name, code: self.code, stderr: self.stderr, at: at.clone() }
    }
}

/// The end of a program's standard error.
pub fn tail(text: &str) -> Note {
    Note::Output(text.trim_end().lines().tail(30).map(|line| format!("{line:.2000}")).join("\n"))
}

enum ProcessEvent {
    Exited(std::io::Result<ExitStatus>),
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

/// For a source. Any end but one that the program chose is a failure.
pub fn run(name: &str, command: Command, stdin: Option<&str>) -> Result<Output, Failure> {
    let (end, stdout, stderr) = execute(name, command, stdin, time_limit()?, None)?;
    let stderr = String::from_utf8_lossy(&stderr).into_owned();
    if let End::TimedOut(limit) = end {
        let limit = humantime::format_duration(limit);
        return Err(Failure::scenario(format!("{name} timed out: it did not end within the limit of {limit}"))
            .detail(format!("{TIME_LIMIT_VARIABLE} sets the limit.")));
    }
    match own_exit_code(end) {
        Ok(code) => Ok(Output { name: name.to_owned(), code, stdout: TextFile::decode(&stdout), stderr }),
        Err(end) => Err(Failure::scenario(format!("{name} {end}")).note(tail(&stderr))),
    }
}

/// For a `run` step. A script may well start what leaves its process group, as `timeout` and `setsid` do, so its
/// descendants are also known by a variable that they inherit.
pub fn run_step(
    name: &str,
    mut command: Command,
    stdin: Option<&str>,
    limit: Option<Duration>,
) -> Result<Ran, Failure> {
    let mark = format!("KUBETRIAL_STEP_{}_{:016X}", std::process::id(), fastrand::u64(..));
    command.env(&mark, "1");
    let (end, stdout, stderr) = execute(name, command, stdin, limit.map_or_else(time_limit, Ok)?, Some(mark))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(Ran { program: name.to_owned(), end, stdout: text(&stdout), stderr: text(&stderr) })
}

/// How it ended, and its standard output and error.
fn execute(
    name: &str,
    mut command: Command,
    stdin: Option<&str>,
    limit: Duration,
    mark: Option<String>,
) -> Result<(End, Vec<u8>, Vec<u8>), Failure> {
    let cannot_start = |error| Failure::scenario(format!("{name} could not start: {error}"));
    let group = ProcessGroup::new(mark).map_err(cannot_start)?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(group.id());
    let mut child = command.spawn().map_err(cannot_start)?;

    // The threads are not joined: a process that has left the group could hold a pipe for ever.
    let (sender, events) = mpsc::channel();
    if let Some((mut pipe, text)) = child.stdin.take().zip(stdin.map(str::to_owned)) {
        std::thread::spawn(move || pipe.write_all(text.as_bytes()));
    }
    collect(child.stdout.take(), ProcessEvent::Stdout, sender.clone());
    collect(child.stderr.take(), ProcessEvent::Stderr, sender.clone());
    std::thread::spawn(move || sender.send(ProcessEvent::Exited(child.wait())));

    let (started, timed_out) = (Instant::now(), End::TimedOut(limit));
    let (mut end, mut stdout, mut stderr) = (None, Vec::new(), Vec::new());
    loop {
        let patience = if end == Some(timed_out) { LAST_WORDS } else { limit.saturating_sub(started.elapsed()) };
        match events.recv_timeout(patience) {
            Ok(ProcessEvent::Stdout(bytes) | ProcessEvent::Stderr(bytes)) if bytes.len() > limits::FILE_BYTES => {
                let limit = limits::FILE_MEGABYTES;
                return Err(Failure::scenario(format!("{name} printed more than the limit of {limit} MB")));
            }
            Ok(ProcessEvent::Stdout(bytes)) => stdout = bytes,
            Ok(ProcessEvent::Stderr(bytes)) => stderr = bytes,
            Ok(ProcessEvent::Exited(status)) => {
                let status = status.map_err(cannot_start)?;
                end.get_or_insert(
                    status.code().map_or(End::Signalled(status.signal().unwrap_or_default()), End::Exited),
                );
                // What it left in the background would keep the pipes open.
                group.kill();
            }
            Err(RecvTimeoutError::Timeout) if end != Some(timed_out) => {
                end = Some(timed_out);
                group.kill();
            }
            Err(_) => return Ok((end.unwrap_or(timed_out), stdout, stderr)),
        }
    }
}

/// The code that the program chose, or else how it ended. A shell reports such ends as codes.
fn own_exit_code(end: End) -> Result<i32, String> {
    const FATAL: [Signal; 8] =
        [Signal::INT, Signal::ILL, Signal::ABORT, Signal::BUS, Signal::FPE, Signal::KILL, Signal::SEGV, Signal::TERM];
    match end {
        End::TimedOut(_) => Err("timed out".to_owned()),
        End::Signalled(signal) => Err(format!("died of signal {signal}")),
        End::Exited(code @ (126 | 127)) => {
            Err(format!("exited with {code}, which means that a program could not start"))
        }
        End::Exited(code) if FATAL.iter().any(|signal| code == 128 + signal.as_raw()) => {
            Err(format!("exited with {code}, which means that a program died of signal {}", code - 128))
        }
        End::Exited(code) => Ok(code),
    }
}

fn collect(
    pipe: Option<impl Read + Send + 'static>,
    event: fn(Vec<u8>) -> ProcessEvent,
    sender: mpsc::Sender<ProcessEvent>,
) {
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.map(|pipe| pipe.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        sender.send(event(bytes))
    });
}

fn time_limit() -> Result<Duration, Failure> {
    let Some(text) = std::env::var(TIME_LIMIT_VARIABLE).ok().filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_TIME_LIMIT);
    };
    text.parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(&text))
        .map_err(|_| Failure::scenario(format!("{TIME_LIMIT_VARIABLE} is {text:?}, and not a duration such as 2m")))
}

/// A process group that ends when this is dropped, or when this process dies, even of SIGKILL.
struct ProcessGroup {
    leader: Child,
    /// A variable that only its members and their descendants have.
    mark: Option<String>,
}

impl ProcessGroup {
    fn new(mark: Option<String>) -> std::io::Result<Self> {
        let strays = r#"[ -z "$1" ] || kill -s KILL $(grep -ls "$1" /proc/[0-9]*/environ | cut -d/ -f3)"#;
        let mut janitor =
            janitor_shell(&format!("{strays}; kill -s KILL 0"), &[mark.as_deref().unwrap_or_default().as_ref()]);
        Ok(Self { leader: janitor.env_clear().spawn()?, mark })
    }

    fn id(&self) -> i32 {
        self.leader.id() as i32
    }

    /// The leader is not yet reaped, so the id cannot have passed to another group.
    fn kill(&self) {
        let _ = kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
        // One may fork while the others are killed.
        let mut killed = HashSet::new();
        while self
            .marked()
            .into_iter()
            .filter(|pid| killed.insert(*pid) && kill_process(*pid, Signal::KILL).is_ok())
            .count()
            > 0
        {}
    }

    /// Only Linux shows a process's environment.
    fn marked(&self) -> Vec<Pid> {
        let Some(mark) = &self.mark else { return Vec::new() };
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let marked = processes.filter_map(|process| {
            let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
            let environment = std::fs::read(process.path().join("environ")).ok()?;
            environment.split(|byte| *byte == 0).any(|entry| entry.starts_with(mark.as_bytes())).then_some(pid)
        });
        marked.collect()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
        let _ = self.leader.wait();
    }
}
