//! `kubetrial coverage`: which CEL rules the cases trip, and which they would miss.

mod attribute;
mod defects;
mod fill;
mod measure;
mod mutant;
mod output;
mod rules;
mod search;
mod together;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use kubetrial_format::FoundSuite;
use kubetrial_model::Failure;
use kubetrial_report::{print, save};
use kubetrial_witness::fill::Defect;

use self::fill::{Filled, Folder};
use self::rules::CelRule;
use super::Exit;
use crate::session::{ClusterArgs, runnable};

/// List each CEL rule of the installed CRDs and policies, and the cases that trip it
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubetrial coverage                      each rule, and the cases that trip it
  kubetrial coverage --mutate --min 100   fail unless some case misses each rule when it is off
  kubetrial coverage --fill tests/rules   write a case for each untested rule of a CRD")]
pub struct Args {
    /// Folders above, at or inside a suite, or scenario files [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Switch each rule off in turn, and count it as tested only if a case then fails.
    #[arg(long)]
    mutate: bool,
    /// Write a case for each untested rule of a CRD to this folder, and count those too.
    #[arg(long, value_name = "DIR")]
    fill: Option<PathBuf>,
    /// Exit with 1 if fewer than this share of the rules are tested.
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min: Option<f64>,
    /// Print the data as JSON, or write it to this file.
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = STANDARD_OUTPUT)]
    json: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

const STANDARD_OUTPUT: &str = "-";

#[derive(Default)]
struct Findings {
    mutated: bool,
    rules: Vec<RuleCoverage>,
    /// The cases that fail, and the suites and files that do not load or come up.
    faults: Vec<(String, Failure)>,
    filled: Option<Filled>,
}

/// A rule, over all the suites that install it.
struct RuleCoverage {
    rule: CelRule,
    suites: BTreeSet<String>,
    tripped_by: BTreeSet<String>,
    crashed_in: BTreeSet<String>,
    mutation: Mutation,
    /// Why `--fill` wrote no case for it.
    unfilled: Option<String>,
    /// What `--fill` found wrong with it, and reproduced in the suite.
    defects: Vec<Defect>,
}

#[derive(Clone)]
enum Mutation {
    Survived,
    Killed {
        by: String,
    },
    /// Without the rule a case failed, but not on its `expect`.
    Unknown {
        case: String,
        failure: Failure,
    },
}

pub fn run(mut args: Args) -> anyhow::Result<Exit> {
    // In `--json tests`, the word is what to measure, and no file to overwrite.
    if let Some(path) = args.json.as_mut().filter(|path| is_suite_path(path)) {
        args.paths.push(std::mem::replace(path, STANDARD_OUTPUT.into()));
    }
    let mut findings = Findings { mutated: args.mutate, ..Findings::default() };
    let folder = args.fill.as_deref().map(Folder::new).transpose()?;
    let suites = discover(&args, folder.as_ref())?;
    let mut measured = Vec::new();
    for found in &suites {
        let Some((suite, cases)) = runnable(found, &mut findings.faults) else { continue };
        let plan = args.cluster.suite_plan(suite);
        match plan.and_then(|plan| measure::suite(suite, plan, cases, &args.cluster, &mut findings)) {
            Ok(suite) => measured.push(suite),
            Err(failure) => findings.faults.push((suite.name.clone(), failure)),
        }
    }
    ensure!(
        !findings.rules.is_empty() || !findings.faults.is_empty(),
        "nothing to measure: no suite here installs a CRD with a CEL rule, or a ValidatingAdmissionPolicy"
    );
    findings.filled = folder.map(|folder| folder.fill(&measured, &args.cluster, &mut findings)).transpose()?;

    let unmet = args.min.filter(|&min| (findings.tested() as f64) * 100.0 < min * findings.rules.len() as f64);
    match args.json.as_deref() {
        Some(path) if path == Path::new(STANDARD_OUTPUT) => print(output::json(&findings)),
        path => {
            print(output::text(&findings, unmet));
            path.map(|path| save(path, &output::json(&findings))).transpose()?;
        }
    }
    let unknown = findings.rules.iter().filter_map(|entry| match &entry.mutation {
        Mutation::Unknown { failure, .. } => Some(failure),
        _ => None,
    });
    let exits = findings.faults.iter().map(|(_, failure)| failure).chain(unknown).map(Exit::from);
    let has_defect = findings.rules.iter().any(|entry| !entry.defects.is_empty());
    Ok(exits.chain((unmet.is_some() || has_defect).then_some(Exit::Failed)).max().unwrap_or(Exit::Passed))
}

/// With `--fill`, a suite needs no case yet, and the one that holds the folder is measured too.
fn discover(args: &Args, folder: Option<&Folder>) -> anyhow::Result<Vec<FoundSuite>> {
    let options = args.cluster.load_options();
    let Some(folder) = folder else { return crate::runner::discover(&args.paths, &options) };
    let mut paths = if args.paths.is_empty() { vec![".".into()] } else { args.paths.clone() };
    let mut suites = kubetrial_format::discover(&paths, &options)?;
    if let Some(file) = &folder.suite_file
        && !suites.iter().flat_map(|found| &found.suite).any(|suite| folder.is_in(suite))
    {
        paths.push(file.clone());
        suites = kubetrial_format::discover(&paths, &options)?;
    }
    options.unknown_var(&suites).map_or(Ok(suites), |error| Err(anyhow!(error)))
}

fn is_suite_path(path: &Path) -> bool {
    path.is_dir() || path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
}

fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or_else(|| "give a number from 0 to 100".into())
}

impl Findings {
    /// The index of a rule's entry. Suites that install one file share its rules.
    fn entry(&mut self, rule: &CelRule, suite: &str) -> usize {
        let index = self.rules.iter().position(|entry| entry.rule == *rule).unwrap_or_else(|| {
            let [suites, tripped_by, crashed_in] = Default::default();
            self.rules.push(RuleCoverage {
                rule: rule.clone(),
                suites,
                tripped_by,
                crashed_in,
                mutation: Mutation::Survived,
                unfilled: None,
                defects: Vec::new(),
            });
            self.rules.len() - 1
        });
        self.rules[index].suites.insert(suite.into());
        index
    }

    fn is_tested(&self, entry: &RuleCoverage) -> bool {
        let is_killed = matches!(entry.mutation, Mutation::Killed { .. });
        entry.defects.is_empty() && if self.mutated { is_killed } else { !entry.tripped_by.is_empty() }
    }

    fn tested(&self) -> usize {
        self.rules.iter().filter(|entry| self.is_tested(entry)).count()
    }

    /// Rounded down to a tenth, so that 100 means all.
    fn percent(&self) -> f64 {
        (self.tested() * 1000 / self.rules.len().max(1)) as f64 / 10.0
    }
}
