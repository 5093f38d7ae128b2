//! `kubetrial completions`: prints a shell's script, made from the command line's definition so that it stays current.

use super::{Cli, Exit};

const EXAMPLES: &str = "\
Examples:
  source <(kubetrial completions bash)
  kubetrial completions fish > ~/.config/fish/completions/kubetrial.fish";

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell that will load it
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::cli::command_of::<Cli>(), "kubetrial", &mut script);
    print!("{}", String::from_utf8_lossy(&script));
    Ok(Exit::Passed)
}
