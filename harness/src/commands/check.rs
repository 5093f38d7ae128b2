//! `kubetrial check`: loads every suite and scenario without a cluster, so that a typo is found at once.

use std::path::PathBuf;

use kubetrial_engine::render;
use kubetrial_format::LoadOptions;
use kubetrial_model::Failure;

use super::Exit;
use crate::runner;
use crate::session::VarArgs;

/// Load everything without a cluster, and print the cases or the errors
///
/// It reads every file that a suite or scenario names, and applies each `patch`. It runs no command,
/// chart or overlay, and downloads nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  kubetrial check\n  kubetrial check tests/webhook --var crds=../config/crd")]
pub struct Args {
    /// Suites, folders above or inside them, or scenario files [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    vars: VarArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let suites = runner::discover(&args.paths, &LoadOptions { vars: args.vars.all(), ..LoadOptions::default() })?;
    let (mut cases, mut errors) = (0, 0);
    let mut complain = |name: &str, failure: Failure| {
        errors += 1;
        println!("\n---- {name} ----\n{}\n", kubetrial_report::failure_text(&failure).trim_end());
    };
    for found in suites {
        let suite = found.suite.map_err(Failure::from);
        if let Err(failure) = suite.as_ref().map_err(Clone::clone).and_then(render::check_suite) {
            complain(&found.name, failure);
        }
        for case in found.cases.into_iter().filter(|_| suite.is_ok()) {
            cases += 1;
            match case.scenario.map_err(Failure::from).and_then(|scenario| render::check_scenario(&scenario)) {
                Ok(()) => println!("{}", case.name),
                Err(failure) => complain(&case.name, failure),
            }
        }
    }
    eprintln!("{}, {}", kubetrial_report::count(cases, "case"), kubetrial_report::count(errors, "error"));
    Ok(if errors == 0 { Exit::Passed } else { Exit::Failed })
}
