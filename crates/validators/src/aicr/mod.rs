//! NVIDIA AICR's readiness gate: <https://github.com/NVIDIA/aicr/pull/2992>.

mod gate;
mod labels;
mod scheduling;

use std::path::PathBuf;

use anyhow::{Context, Result};
pub use scheduling::{InvalidScheduling, Scheduling, Toleration};
use serde_json::Value;

use crate::shell::command;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A label that the gate's node must have. May repeat.
    #[arg(long, value_name = "KEY=VALUE", allow_hyphen_values = true)]
    system_node_selector: Vec<String>,
    /// A taint to tolerate: KEY=VALUE:EFFECT, KEY:EFFECT or *. May repeat. One with no key is dropped.
    #[arg(long, value_name = "TOLERATION", allow_hyphen_values = true)]
    system_node_toleration: Vec<String>,
    /// A file with `nodeSelector` and `tolerations`, which the two flags add to; - is standard input.
    #[arg(long, value_name = "FILE")]
    scheduling: Option<PathBuf>,
    /// How long the gate waits for the components.
    #[arg(long, value_name = "DURATION", default_value = "90m", allow_hyphen_values = true)]
    max_wait: String,
    /// How much longer the Job may last; below 5m.
    #[arg(long, value_name = "DURATION", default_value = "3m", allow_hyphen_values = true)]
    deadline_buffer: String,
    /// `unfixed` and `first-draft` bring an upstream bug back.
    #[arg(long, env = "VALIDATOR_RULES", default_value = "fixed")]
    rules: gate::Rules,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    command::print(&job(args).context("INVALID_REQUEST")?)
}

fn job(args: &Args) -> Result<Value> {
    let scheduling = scheduling(args)
        .context("bad placement in --system-node-selector, --system-node-toleration or --scheduling")?;
    let duration = |flag, text: &str| humantime::parse_duration(text).with_context(|| format!("{flag} {text:?}"));
    let timing = gate::Timing::new(
        duration("--max-wait", &args.max_wait)?,
        duration("--deadline-buffer", &args.deadline_buffer)?,
    )?;
    Ok(gate::job(scheduling, &timing, args.rules))
}

fn scheduling(args: &Args) -> Result<Scheduling> {
    let file = args.scheduling.as_deref().map(command::read::<Option<Scheduling>>).transpose()?;
    Ok(file.flatten().unwrap_or_default().with_flags(&args.system_node_selector, &args.system_node_toleration)?)
}
