//! `kubetrial run`: hands its paths to the runner that `cargo test` uses, so that both give the same results.

use std::path::PathBuf;

use super::Exit;
use crate::runner::{self, Caller, RunArgs};

const EXAMPLES: &str = "\
Examples:
  kubetrial run                                Every suite below this folder
  kubetrial run tests/gate.scenario.yaml       One file
  kubetrial run --filter gate --reuse          Some cases, on a cluster that stays warm
  kubetrial run --kubernetes 1.31 --junit junit.xml
  kubetrial run --shard 2/5 --json part-2.json

Exit codes:
  0  every case passed
  1  a case failed
  2  wrong usage, or nothing to run
  3  a cluster or an install could not be brought up";

/// Run scenarios on a real control plane
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Suites, folders above or inside them, or scenario files [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    runner::run(Caller::Command, &args.paths, Default::default(), &args.run)
}
