//! `kubetrial down`: stops the clusters of `--reuse` and `--keep`, which would hold their memory until `--idle` passes.
//! With `--context`, it cleans up on a cluster that exists instead.

use kubetrial_cluster::control_plane::existing::{self, Down};
use kubetrial_report::count;

use super::Exit;

/// Stop the clusters that --reuse and --keep left running
///
/// A cluster that a run is using stops when that run ends.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  kubetrial run --reuse\n  kubetrial down\n  kubetrial down --context staging")]
pub struct Args {
    /// Instead, remove what a killed run left on the cluster of this kubeconfig context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

fn clean_up(context: &str) -> Exit {
    match existing::down(context) {
        Ok(Down::Nothing) => println!("no run has left anything there"),
        Ok(Down::Removed) => println!("removed what a run had left there"),
        Ok(Down::InUse) => println!("a run is using that cluster, and will clean up when it ends"),
        Err(error) => {
            eprintln!("error: {error}");
            return Exit::Cluster;
        }
    }
    Exit::Passed
}

pub fn run(Args { context }: Args) -> anyhow::Result<Exit> {
    if let Some(context) = context {
        return Ok(clean_up(&context));
    }
    let stopped = crate::supervisor::stop_all();
    if stopped.now > 0 {
        println!("stopped {}", count(stopped.now, "cluster"));
    }
    if stopped.later > 0 {
        println!("{} in use will stop after the run", count(stopped.later, "cluster"));
    }
    if stopped.now + stopped.later == 0 {
        println!("no cluster is running");
    }
    Ok(Exit::Passed)
}
