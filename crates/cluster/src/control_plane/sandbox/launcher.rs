//! The first process in a sandbox: this executable, started again. A socket belongs to the network namespace in which
//! it was created, so the launcher creates sockets and passes them out. No byte is relayed through it.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use kubetrial_model::lock;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketType,
};
use serde::{Deserialize, Serialize};

pub const FLAG: &str = "--kubetrial-sandbox-launcher";
/// Where this executable is mounted in the sandbox.
pub const EXECUTABLE: &str = "/run/kubetrial/launcher";

/// The process to start. It is sent over the channel, so that its variables show in no command line.
#[derive(Serialize, Deserialize)]
pub struct CommandSpec {
    pub program: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub working_directory: PathBuf,
}

/// One line of JSON on the channel. The response is one byte, with a file descriptor if there is one.
#[derive(Serialize, Deserialize)]
pub enum Request {
    TcpSocket,
    UdpSocket,
    /// Responds with the listener for the process's `connect` calls, if the kernel gives one.
    Execute(CommandSpec),
}

/// The supervisor's end of the channel.
pub struct Client(Arc<Mutex<UnixStream>>);

impl Client {
    pub fn new(channel: UnixStream) -> Self {
        Self(Arc::new(Mutex::new(channel)))
    }

    pub async fn send_request(&self, request: Request) -> io::Result<Option<OwnedFd>> {
        let channel = self.0.clone();
        let exchange = move || {
            let mut channel = lock(&channel);
            channel.write_all(&[serde_json::to_vec(&request)?, b"\n".into()].concat())?;
            receive_descriptor(&channel)
        };
        tokio::task::spawn_blocking(exchange).await?
    }
}

/// If this process was started as a launcher, does that job and exits.
pub fn run_launcher_if_requested() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == FLAG) {
        if let Err(error) = serve_requests() {
            eprintln!("{error}");
        }
        std::process::exit(127);
    }
}

fn serve_requests() -> io::Result<()> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    for line in BufReader::new(&channel).lines() {
        let create_socket = |socket_type| rustix::net::socket(AddressFamily::INET, socket_type, None);
        let descriptor = match serde_json::from_str(&line?)? {
            Request::TcpSocket => Some(create_socket(SocketType::STREAM)?),
            Request::UdpSocket => Some(create_socket(SocketType::DGRAM)?),
            Request::Execute(spec) => execute_command(&spec)?,
        };
        send_descriptor(&channel, descriptor)?;
    }
    Ok(())
}

/// This process then exits when that one does, with its status as a shell reports it.
fn execute_command(spec: &CommandSpec) -> io::Result<Option<OwnedFd>> {
    let listener = cfg_select! {
        target_os = "linux" => super::connect_monitor::install_filter(),
        _ => None,
    };
    let mut command = Command::new(&spec.program);
    command.args(&spec.args).env_clear().envs(&spec.env).current_dir(&spec.working_directory).stdin(Stdio::null());
    let mut child = command.spawn().map_err(|error| {
        io::Error::other(format!("cannot run {} in {}: {error}", spec.program, spec.working_directory.display()))
    })?;
    std::thread::spawn(move || {
        let status = child.wait().ok();
        std::process::exit(
            status.and_then(|status| status.code().or(Some(128 + status.signal().unwrap_or(0)))).unwrap_or(1),
        );
    });
    Ok(listener)
}

fn send_descriptor(channel: &UnixStream, descriptor: Option<OwnedFd>) -> io::Result<()> {
    let descriptors = Vec::from_iter(descriptor.as_ref().map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
    }
    rustix::net::sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

fn receive_descriptor(channel: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let flags = cfg_select! {
        target_os = "linux" => RecvFlags::CMSG_CLOEXEC,
        _ => RecvFlags::empty(),
    };
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let receive = || rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, flags);
    if rustix::io::retry_on_intr(receive)?.bytes == 0 {
        return Err(io::Error::other("the sandbox has ended"));
    }
    Ok(control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }))
}
