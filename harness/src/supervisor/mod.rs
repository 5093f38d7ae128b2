//! The process that owns a cluster: this executable, started again.
//!
//! Test processes hold leases on it over a Unix socket. It ends with its last lease, however that
//! ends, unless it is to wait for nextest's next process or for the next run.

mod client;
mod folder;
mod host;
pub mod identity;
pub mod memory;
mod neighbours;
mod protocol;
mod server;

use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

pub use client::Client;
use folder::Home;
pub use neighbours::stop_all;
pub use protocol::{Kept, Lease, Tenure};

/// An argument and not a variable: programs under test do not inherit it, and an executable that
/// does not know it refuses it instead of running its tests again.
const FLAG: &str = "--kubetrial-supervisor";

/// If this process was started as a supervisor, or as a sandbox's launcher, does that job to its end.
pub fn serve_if_asked() -> Option<ExitCode> {
    kubetrial_cluster::control_plane::run_launcher_if_requested();
    let mut args = std::env::args_os().skip(1);
    args.next().filter(|flag| flag == FLAG)?;
    let folder = Home::at(args.next()?.into());
    let code = match serve(&folder) {
        Ok(()) => ExitCode::SUCCESS,
        // The client quotes the log, and then removes the folder.
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    };
    Some(code)
}

pub fn nextest_run() -> Option<String> {
    std::env::var("NEXTEST_RUN_ID").ok().filter(|id| !id.is_empty())
}

fn serve(folder: &Home) -> io::Result<()> {
    rustix::io::fcntl_setfd(io::stdin(), rustix::io::FdFlags::CLOEXEC)?;
    let listener = std::os::unix::net::UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    let plan = kubetrial_model::from_json(&std::fs::read(folder.plan())?)?;
    std::fs::remove_file(folder.plan())?;

    crate::logging::publish();
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(async {
        let listener = tokio::net::UnixListener::from_std(listener)?;
        let served = server::Server::new(folder.clone(), plan).serve(listener).await;
        kubetrial_cluster::control_plane::existing::departures().await;
        served
    });
    runtime.shutdown_timeout(Duration::from_secs(2));
    folder.remove();
    result
}
