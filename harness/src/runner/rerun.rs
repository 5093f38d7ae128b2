//! The command that runs one case again, in the way that this run was started.

use std::path::PathBuf;

use itertools::Itertools;

use super::{Caller, RunArgs};
use crate::session::ClusterArgs;
use crate::shell::quote;

pub struct Rerun {
    before_name: String,
    after_name: String,
}

impl Rerun {
    pub fn new(caller: Caller, paths: &[PathBuf], args: &RunArgs) -> Self {
        let program = quote(&std::env::args_os().next().unwrap_or_default().to_string_lossy());
        let options = options(&args.cluster);
        let ignored = if args.choice.ignored || args.choice.include_ignored { " --include-ignored" } else { "" };
        if caller == Caller::Command {
            let paths: String = paths.iter().map(|path| format!(" {}", path_word(&path.to_string_lossy()))).collect();
            let flags: String = options.iter().map(|(name, value)| format!(" --{name} {}", quote(value))).collect();
            return Self { before_name: format!("{program} run{paths} --exact --filter"), after_name: flags + ignored };
        }
        // As variables, since the package's other test targets would refuse our flags.
        let variables = as_variables(&options);
        let command = match std::env::var("CARGO_PKG_NAME") {
            Ok(package) if args.choice.nextest_run().is_some() => format!("cargo nextest run -p {package} --"),
            Ok(package) => format!("cargo test -p {package} --"),
            Err(_) => program,
        };
        Self { before_name: format!("{variables}{command}{ignored} --exact"), after_name: String::new() }
    }

    pub fn line(&self, name: &str) -> String {
        let joint = match name.starts_with('-') {
            false => " ",
            true if self.before_name.ends_with("--filter") => "=",
            true => " -- ",
        };
        format!("rerun: {}{joint}{}{}", self.before_name, quote(name), self.after_name)
    }
}

fn path_word(path: &str) -> String {
    if path.starts_with('-') { quote(&format!("./{path}")) } else { quote(path) }
}

/// The options that can change a verdict.
fn options(args: &ClusterArgs) -> Vec<(&'static str, String)> {
    let single = [
        ("backend", args.backend.map(|_| args.backend_name())),
        ("context", args.context.clone()),
        ("image", args.image.clone()),
        ("kubernetes", args.kubernetes.clone()),
        ("bin-dir", args.bin_dir.as_ref().map(|dir| dir.display().to_string())),
        ("timeout", args.timeout.map(|timeout| humantime::format_duration(timeout).to_string())),
    ];
    let vars = args.load_options().vars.into_iter().map(|(name, value)| ("var", format!("{name}={value}")));
    single.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(vars).collect()
}

fn as_variables(options: &[(&str, String)]) -> String {
    let assignment = |same: &[(&str, String)]| {
        let name = same[0].0;
        let escape = |value: &String| if name == "var" { value.replace(',', r"\,") } else { value.clone() };
        let values = same.iter().map(|(_, value)| escape(value)).join(",");
        format!("KUBETRIAL_{}={} ", name.to_uppercase().replace('-', "_"), quote(&values))
    };
    options.chunk_by(|a, b| a.0 == b.0).map(assignment).collect()
}
