//! `kubetrial import`: writes a suite from chainsaw or kuttl tests, and keeps only the scenarios that load.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use kubetrial_engine::render;
use kubetrial_format::{LoadError, LoadOptions, discover, not_found, scenario_stem, suite_files};
use kubetrial_import::{File, Import, Request, Test, import};
use kubetrial_model::Failure;
use kubetrial_report::{count, one_line, place, print, relative, summary};

use super::Exit;
use crate::paths::real_path;
use crate::shell;

const AFTER_HELP: &str = "\
Examples:
  kubetrial import chainsaw tests/e2e --output scenarios/e2e
  kubetrial import kuttl kuttl-test.yaml --output scenarios/e2e

Exit codes:
  0  every test was converted
  1  some were left out
  2  no test was found, or the usage is wrong";

/// Write a suite from chainsaw or kuttl tests
///
/// The scenarios point at the tests' own manifests and assert files. A test is converted whole or not at all, and
/// each that is left out is listed with its file, line and reason. It starts no cluster and overwrites nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The tool that the tests were written for
    tool: Tool,
    /// Tests, folders above them, or kuttl's TestSuite
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The suite's folder
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    /// The tool's settings [default: the nearest .chainsaw.yaml or kuttl-test.yaml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Tool {
    Chainsaw,
    Kuttl,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let existing = |path: &PathBuf| if path.exists() { real_path(path) } else { bail!(not_found(path)) };
    let paths: Vec<PathBuf> = args.paths.iter().map(existing).collect::<Result<_, _>>()?;
    let (config, output) = (args.config.as_ref().map(existing).transpose()?, real_path(&args.output)?);
    ensure!(!output.is_file(), "{} is not a folder", args.output.display());
    let (tool, sought) = match args.tool {
        Tool::Chainsaw => (kubetrial_import::Tool::Chainsaw, "a chainsaw-test.yaml"),
        Tool::Kuttl => (kubetrial_import::Tool::Kuttl, "numbered files, such as 00-assert.yaml"),
    };
    let Import { suite, installs, notes, tests } =
        import(&Request { tool, paths: &paths, config: config.as_deref(), output: &output })?;
    ensure!(!tests.is_empty(), "found no test: a test is a folder with {sought}");

    let mut written = Written::default();
    let had_suite = !suite_files(&output).is_empty();
    if !had_suite {
        written.add(&suite)?;
    }
    let found = discover(std::slice::from_ref(&suite_files(&output)[0]), &LoadOptions::default())?;
    let mut suites = found.into_iter().map(|found| found.suite.map_err(Failure::from));
    if let Some(failure) = suites.find_map(|suite| suite.and_then(|suite| render::check_suite(&suite)).err()) {
        written.take_back(0);
        bail!("the suite does not load: {}", described(&failure));
    }

    let (total, mut converted) = (tests.len(), 0);
    for Test { name, at, files } in tests {
        let before = written.0.len();
        let outcome = match files {
            Ok(files) => save(&files, &mut written)?.map_err(|reason| format!("{}: {reason}", place(&at))),
            Err(LoadError { at, message }) => Err(format!("{}: {message}", place(&at))),
        };
        match outcome {
            Ok(()) => converted += 1,
            Err(reason) => {
                written.take_back(before);
                print(one_line(&format!("left out {name}: {reason}")));
            }
        }
    }
    for LoadError { at, message } in notes {
        print(one_line(&format!("note: {}: {message}", place(&at))));
    }
    print(format!("converted {converted} of {}", count(total, "test")));
    if converted == 0 {
        written.take_back(0);
    } else {
        if had_suite && installs {
            print(format!("note: kept the suite's file; see that it has the `install` of this one:\n{}", suite.text));
        }
        let output = shell::quote(&relative(&output));
        print(format!("\nNext: name what the tests rely on under the suite's `install`, then: kubetrial run {output}"));
    }
    Ok(if converted == total { Exit::Passed } else { Exit::Failed })
}

/// Writes a test's files, and loads them as `check` does. The inner error is the reason to leave the test out.
fn save(files: &[File], written: &mut Written) -> anyhow::Result<Result<(), String>> {
    for file in files {
        if file.path.symlink_metadata().is_err() {
            written.add(file)?;
        } else if std::fs::read(&file.path).ok().as_deref() != Some(file.text.as_bytes()) {
            return Ok(Err(format!("another file is in its place: {}", relative(&file.path))));
        }
    }
    let scenarios: Vec<PathBuf> =
        files.iter().map(|file| file.path.clone()).filter(|it| scenario_stem(it).is_some()).collect();
    let cases = discover(&scenarios, &LoadOptions::default())?.into_iter().flat_map(|suite| suite.cases);
    let mut checked = cases.map(|case| case.scenario.map_err(Failure::from).and_then(|it| render::check_scenario(&it)));
    let Some(mut failure) = checked.find_map(Result::err) else { return Ok(Ok(())) };
    // These files are about to be removed.
    failure.at.take_if(|at| files.iter().any(|file| file.path == at.file));
    Ok(Err(format!("its scenario would not load: {}", described(&failure))))
}

fn described(failure: &Failure) -> String {
    let at = failure.at.as_ref().map(|at| format!(" ({})", place(at))).unwrap_or_default();
    format!("{}{at}", summary(failure))
}

/// The files and folders that this run has made, in order.
#[derive(Default)]
struct Written(Vec<PathBuf>);

impl Written {
    fn add(&mut self, file: &File) -> anyhow::Result<()> {
        let dirs: Vec<&Path> = file.path.ancestors().skip(1).take_while(|dir| !dir.exists()).collect();
        let mut create = || {
            for dir in dirs.iter().rev() {
                std::fs::create_dir(dir)?;
                self.0.push(dir.to_path_buf());
            }
            let mut created = std::fs::File::create_new(&file.path)?;
            self.0.push(file.path.clone());
            created.write_all(file.text.as_bytes())
        };
        create().inspect_err(|_| self.take_back(0)).with_context(|| format!("cannot write {}", relative(&file.path)))
    }

    /// Removes all but the first `kept`.
    fn take_back(&mut self, kept: usize) {
        for path in self.0.drain(kept..).rev() {
            _ = if path.is_dir() { std::fs::remove_dir(path) } else { std::fs::remove_file(path) };
        }
    }
}
