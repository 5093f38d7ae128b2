//! The `kubetrial` command. Each subcommand makes cases, hands them to a session and prints the results.
//! None imports another: what two of them need lives beside this module.

mod audit;
mod check;
mod completions;
mod coverage;
mod diff;
mod down;
mod explore;
mod import;
mod init;
mod prove;
mod record;
#[cfg(test)]
mod reference;
mod report;
mod run;
mod schema;

use std::process::ExitCode;

use crate::cli::{Exit, enter};

const EXAMPLES: &str = "\
Examples:
  kubetrial init                      Write a first suite for this project
  kubetrial run                       Run every suite below this folder
  kubetrial audit --helm charts/app   See where a chart's pods can land, with no scenario
  kubetrial explore --from cr.yaml    Find the inputs that an operator mishandles, with no scenario
  kubetrial help run                  The options and exit codes of a command";

/// Test Kubernetes operators, charts and policies with short YAML scenarios on a real control plane.
#[derive(clap::Parser)]
#[command(name = "kubetrial", version, after_help = EXAMPLES)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Cli {
    Run(run::Args),
    Check(check::Args),
    Init(init::Args),
    Import(import::Args),
    Audit(audit::Args),
    Explore(explore::Args),
    Record(record::Args),
    Prove(prove::Args),
    Coverage(coverage::Args),
    Diff(diff::Args),
    Report(report::Args),
    Down(down::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

/// The `main` of the `kubetrial` program.
pub fn main() -> ExitCode {
    let dispatch = |cli| match cli {
        Cli::Run(args) => run::run(args),
        Cli::Check(args) => check::run(args),
        Cli::Init(args) => init::run(args),
        Cli::Import(args) => import::run(args),
        Cli::Audit(args) => audit::run(args),
        Cli::Explore(args) => explore::run(args),
        Cli::Record(args) => record::run(args),
        Cli::Prove(args) => prove::run(args),
        Cli::Coverage(args) => coverage::run(args),
        Cli::Diff(args) => diff::run(args),
        Cli::Report(args) => report::run(args),
        Cli::Down(args) => down::run(args),
        Cli::Schema(args) => schema::run(args),
        Cli::Completions(args) => completions::run(args),
    };
    crate::supervisor::serve_if_asked().unwrap_or_else(|| ExitCode::from(enter(dispatch) as u8))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_options_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
