//! Prints the paths of etcd and Kubernetes' three servers, downloading them first if need be.

use std::process::ExitCode;

use kubetrial_cluster::binaries::{DEFAULT_VERSION, Servers};

fn main() -> ExitCode {
    let version = std::env::args().nth(1).unwrap_or_else(|| DEFAULT_VERSION.to_owned());
    match Servers::of_release(&version) {
        Ok(servers) => {
            servers.all().iter().for_each(|path| println!("{}", path.display()));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
