//! What the `kubetrial` command and a test target share as programs: reading arguments, and exit codes.

use std::io::Write;

use clap::{Args, FromArgMatches};
use kubetrial_model::{Failure, FailureKind};

use crate::logging::LogArgs;

/// What a shell reports for a program that SIGPIPE ended.
const OUTPUT_CLOSED: i32 = 141;

/// The documented exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Passed = 0,
    Failed = 1,
    /// Wrong usage, or nothing to run. A command that returns an error exits so too.
    Usage = 2,
    /// The cluster or an install could not be brought up.
    Cluster = 3,
}

impl From<&Failure> for Exit {
    fn from(failure: &Failure) -> Self {
        if failure.kind == FailureKind::Cluster { Self::Cluster } else { Self::Failed }
    }
}

/// Parses the command line, runs `command`, and prints its error.
pub fn enter<A: clap::Parser>(command: impl FnOnce(A) -> anyhow::Result<Exit>) -> Exit {
    exit_when_output_fails();
    let matches = lenient(command_of::<A>()).get_matches();
    LogArgs::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).apply();
    let args = A::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    check_context(&matches).and_then(|()| command(args)).unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "error: {error:#}");
        Exit::Usage
    })
}

/// A command may use an existing cluster only if it is listed here. The others simulate nodes, or try thousands of inputs.
fn check_context(matches: &clap::ArgMatches) -> anyhow::Result<()> {
    let Some((name, options)) = matches.subcommand() else { return Ok(()) };
    let has_context = matches!(options.try_get_one::<String>("context"), Ok(Some(_)));
    anyhow::ensure!(
        !has_context || ["run", "prove", "down"].contains(&name),
        "`kubetrial {name}` needs a cluster of its own, so it cannot take --context or KUBETRIAL_CONTEXT"
    );
    Ok(())
}

/// With the options that every command has.
pub fn command_of<A: clap::Parser>() -> clap::Command {
    LogArgs::augment_args(A::command())
}

/// A repeated option overrides itself, and an empty variable, as CI templates leave them, is not set.
fn lenient(command: clap::Command) -> clap::Command {
    let unless_empty = |arg: clap::Arg| match arg.get_env().and_then(std::env::var_os) {
        Some(value) if value.is_empty() => arg.env(None).hide_env_values(true),
        _ => arg.hide_env_values(true),
    };
    command.args_override_self(true).mut_args(unless_empty).mut_subcommands(lenient)
}

/// `println!` and libtest-mimic panic when they cannot write, as under `| head`.
fn exit_when_output_fails() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let message = panic.payload_as_str().unwrap_or_default();
        let in_printer = panic.location().is_some_and(|at| at.file().contains("libtest-mimic"));
        if !in_printer && !message.starts_with("failed printing to") {
            return usual(panic);
        }
        if message.contains("Broken pipe") {
            std::process::exit(OUTPUT_CLOSED);
        }
        let cause = message.split('"').nth(1).unwrap_or(message);
        let _ = writeln!(std::io::stderr(), "error: cannot write the output: {cause}");
        std::process::exit(Exit::Usage as i32);
    }));
}
