//! Small models of five upstream Kubernetes bugs and their fixes: the subjects of kubetrial's own suites.
//!
//! Each folder holds pure rules, and a thin command, webhook or controller over them.

pub mod aicr;
mod flyte;
mod gpu_operator;
mod kuberay;
mod shell;
mod trainer;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};

/// Whether a validator behaves as upstream does after its fix, or as it did before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Rules {
    Fixed,
    Unfixed,
}

#[derive(clap::Args)]
struct RulesFlag {
    /// `unfixed` brings the upstream bug back.
    #[arg(long, env = "VALIDATOR_RULES", default_value = "fixed")]
    rules: Rules,
}

/// Small models of five upstream Kubernetes bugs and their fixes.
#[derive(Parser)]
#[command(name = "kubetrial-validators", version)]
enum Command {
    /// Run the controller that creates an OptimizationJob's first trial.
    Trainer(shell::controller::Args),
    /// Run the ClusterPolicy controller.
    GpuOperator(shell::controller::Args),
    /// Serve the RayCluster validating webhook.
    KuberayWebhook(shell::webhook::Args),
    /// Run the RayCluster controller.
    KuberayController(shell::controller::Args),
    /// Read a sidecar task on standard input, and print its Pod.
    Flyte(RulesFlag),
    /// Print the readiness gate's Job.
    Aicr(aicr::Args),
}

/// Runs the `kubetrial-validators` command line.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Trainer(args) => shell::controller::run(&args, &trainer::CONTROLLER),
        Command::GpuOperator(args) => shell::controller::run(&args, &gpu_operator::CONTROLLER),
        Command::KuberayWebhook(args) => shell::webhook::serve(&args, kuberay::WEBHOOK_PATH, kuberay::review),
        Command::KuberayController(args) => shell::controller::run(&args, &kuberay::CONTROLLER),
        Command::Flyte(flag) => flyte::run(flag.rules),
        Command::Aicr(args) => aicr::run(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            shell::log(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
