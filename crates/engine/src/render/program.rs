//! Prepares a suite's program before any cluster is up: runs its `build`, finds its executable, and decides whether
//! it gets a sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, Once};
use std::time::Duration;

use kubetrial_cluster::control_plane::check_sandbox_support;
use kubetrial_model::{End, Failure, Launch, Program, Run, lock};

use super::{find_program, must_exist, process};

const DEFAULT_BUILD_TIMEOUT: Duration = Duration::from_secs(3600);

/// Returns `program` as a cluster can start it.
pub fn resolve_program(program: &Program, bin_dir: Option<&Path>) -> Result<Program, Failure> {
    if let Some(build) = &program.build {
        build_once(&build.value).map_err(|failure| failure.at(&build.at))?;
    }
    check_files(program)?;
    let mut program = program.clone();
    if let Launch::Process { command, dir } = &mut program.launch {
        command[0] = find_program(command, dir)?.1.to_string_lossy().into_owned();
    }
    if let Some(runs) = program.runs.as_mut().filter(|runs| runs.options.is_sandboxed)
        && let Err(cause) = check_sandbox_support(bin_dir).map_err(Failure::from)?
    {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            eprintln!(
                "warning: operators run on the host, with its network and files: {cause}\n\
                 `sandbox: false` beside `runs` silences this warning."
            );
        });
        runs.options.is_sandboxed = false;
    }
    Ok(program)
}

/// Checks the paths that must exist before anything is built.
pub fn check_paths(program: &Program) -> Result<(), Failure> {
    match &program.build {
        Some(build) => must_exist(&build.value.program.dir).map_err(|failure| failure.at(&build.at)),
        None => check_files(program),
    }
}

fn check_files(program: &Program) -> Result<(), Failure> {
    let mut sources = program.runs.iter().flat_map(|runs| runs.options.files.values());
    sources.try_for_each(|source| must_exist(&source.value).map_err(|failure| failure.at(&source.at)))
}

/// Skips a build that was the last one in its directory. A different one may have overwritten its output.
fn build_once(build: &Run) -> Result<(), Failure> {
    type LastBuilds = BTreeMap<PathBuf, (Run, Result<(), Failure>)>;
    static LAST_BUILDS: Mutex<LastBuilds> = Mutex::new(BTreeMap::new());
    let mut last_builds = lock(&LAST_BUILDS);
    if let Some((_, result)) = last_builds.get(&build.program.dir).filter(|(last_build, _)| last_build == build) {
        return result.clone();
    }
    let result = run_build(build);
    last_builds.insert(build.program.dir.clone(), (build.clone(), result.clone()));
    result
}

fn run_build(Run { program, timeout }: &Run) -> Result<(), Failure> {
    must_exist(&program.dir)?;
    let (name, executable) = find_program(&program.command, &program.dir)?;
    let mut command = Command::new(executable);
    command.args(&program.command[1..]).envs(&program.env).current_dir(&program.dir);
    let command_line = program.command.join(" ");
    eprintln!("building: {command_line}");
    let result = process::run_step(name, command, None, Some(timeout.unwrap_or(DEFAULT_BUILD_TIMEOUT)))?;
    let cause = match result.end {
        End::Exited(0) => return Ok(()),
        End::Exited(code) => format!("exited with {code}"),
        End::Signalled(signal) => format!("was killed by signal {signal}"),
        End::TimedOut(timeout) => format!("timed out after {}", humantime::format_duration(timeout)),
    };
    let output = process::tail(&[result.stdout, result.stderr].concat());
    Err(Failure::scenario(format!("build: `{command_line}` {cause}")).note(output))
}
