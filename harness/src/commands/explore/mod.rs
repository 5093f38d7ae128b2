//! `kubetrial explore`: finds the inputs that an operator accepts and then mishandles, with no test written.
//!
//! For each of the `samples`, the `baseline` shows how it can be tried. The `search` then has the `lab` `screen` its
//! variants, and `confirm` their `leads`. The `results` are what `output` prints and `save` writes.

mod baseline;
mod confirm;
mod lab;
mod leads;
mod marks;
mod output;
mod redact;
mod results;
mod samples;
mod save;
mod screen;
mod script;
mod search;
mod snapshot;
mod watch;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use kubetrial_engine::Needs;
use kubetrial_format::FoundSuite;
use kubetrial_model::{Failure, FailureKind, Install, Located, Rule, Suite, lock};
use kubetrial_report::{ReportArgs, count, failure_text, relative};
use kubetrial_variants::Path;
use results::{Results, changed_fields};
use samples::{Finder, Sample};
use script::Script;

use super::Exit;
use crate::session::{ClusterArgs, Session};

const EXAMPLES: &str = "\
Examples:
  kubetrial explore scenarios/operator                  Start from the inputs of the suite's cases
  kubetrial explore --from config/samples --budget 2m
  kubetrial explore --rule crash --rule forbidden --save found
  kubetrial explore --shard 2/5 --junit explore.xml

Exit codes: 0 no finding; 1 findings; 2 wrong usage, or no sample is admitted; 3 no cluster could be brought up.";

/// Find the inputs that an operator accepts and then mishandles, with no test written
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The suite that installs the operator
    #[arg(default_value = ".")]
    suite: PathBuf,
    /// Samples to start from: manifests, folders of them, or scenarios [default: the inputs of the suite's cases]
    #[arg(long, value_name = "FILE", num_args = 1.., action = clap::ArgAction::Append)]
    from: Vec<PathBuf>,
    /// How long to try variants. Leads that are open by then get up to a minute more
    #[arg(long, env = "KUBETRIAL_BUDGET", value_name = "DURATION", default_value = "5m", value_parser = budget)]
    budget: Duration,
    /// Orders the variants that are equally likely [default: random]
    #[arg(long, env = "KUBETRIAL_SEED", value_name = "N")]
    seed: Option<u64>,
    /// Judge by these rules only; repeat it or use commas
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',', value_parser = rule_parser())]
    rule: Vec<Rule>,
    /// One of several equal parts of the variants, as in 2/5
    #[arg(long, env = "KUBETRIAL_SHARD", value_name = "PART/PARTS", value_parser = crate::runner::parse_shard)]
    shard: Option<(usize, usize)>,
    /// Write a scenario for each finding into this folder
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Write a JUnit report to this file
    #[arg(long, env = "KUBETRIAL_JUNIT", value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a self-contained HTML report to this file
    #[arg(long, env = "KUBETRIAL_HTML", value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

fn rule_parser() -> impl TypedValueParser<Value = Rule> {
    let named =
        |name: String| Rule::ALL.into_iter().find(|rule| rule.to_string() == name).ok_or("there is no such rule");
    PossibleValuesParser::new(Rule::NAMES).try_map(named)
}

fn budget(text: &str) -> Result<Duration, &'static str> {
    let budget = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text)).ok();
    budget
        .filter(|it| (1..=7 * 24 * 3600).contains(&it.as_secs()))
        .ok_or("expected a duration such as 5m, from 1s to 7 days")
}

/// What all parts of one run share.
struct Exploration {
    session: Session,
    suite: Suite,
    programs_namespace: Option<String>,
    rules: Vec<Rule>,
    seed: u64,
    shard: (usize, usize),
    timeout: Duration,
    began: Instant,
    end: Instant,
    results: Mutex<Results>,
}

impl Exploration {
    fn is_in_shard(&self, fingerprint: u64) -> bool {
        fingerprint % self.shard.1 as u64 + 1 == self.shard.0 as u64
    }

    fn warn(&self, warning: String) {
        let mut results = lock(&self.results);
        if !results.warnings.contains(&warning) {
            results.warnings.push(warning);
        }
    }

    /// The first entry of the suite's `accept` that is about this input.
    fn acceptance(&self, rule: Rule, sample: &Sample, script: &Script) -> Option<usize> {
        let is_changed = |field: Path| changed_fields(sample, script).iter().any(|changed| changed.overlaps(&field));
        let is_meant =
            |field: &Option<Located<String>>| field.as_ref().is_none_or(|it| Path::parse(it).is_some_and(is_changed));
        self.suite.accept.iter().position(|entry| entry.rule == rule && is_meant(&entry.field))
    }

    /// Each sample gets an equal share of the time that is left.
    fn explore(&self, samples: &[Sample]) {
        let mut memory = search::Memory::default();
        for (index, sample) in samples.iter().enumerate() {
            let left = self.end.saturating_duration_since(Instant::now());
            if left.is_zero() && !lock(&self.results).fields.is_empty() {
                return self.warn(format!("the budget left no time for {}", count(samples.len() - index, "sample")));
            }
            let end = Instant::now() + left.div_f64((samples.len() - index) as f64);
            if let Err(failure) = search::search(self, sample, &mut memory, end) {
                lock(&self.results).failures.push((sample.title(), failure));
            }
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let (options, started) = (args.cluster.load_options(), SystemTime::now());
    let suites = kubetrial_format::discover(std::slice::from_ref(&args.suite), &options)?;
    if let Some(error) = options.unknown_var(&suites) {
        bail!(error);
    }
    let FoundSuite { suite, cases, .. } = only_suite(suites, &args)?;
    let suite = suite?;
    let mut fields = suite.accept.iter().flat_map(|entry| &entry.field);
    if let Some(Located { value, at }) = fields.find(|field| Path::parse(field).is_none()) {
        bail!("{}: `{value}` is no field; write it as in spec.groups[*].size", kubetrial_report::place(at));
    }
    args.save.as_deref().map(save::check).transpose()?;
    let plan = match args.cluster.suite_plan(&suite) {
        Ok(plan) => plan,
        Err(failure) => return Ok(stopped("error", &failure)),
    };
    let finder = Finder { plan: &plan, options: &options };
    let samples = if args.from.is_empty() { finder.in_cases(&cases) } else { finder.in_files(&args.from)? };
    ensure!(!samples.is_empty(), "no case of the suite admits a custom resource: name a sample with --from FILE");
    let programs_namespace = finder.programs_namespace();
    let session = match Session::open(plan, Needs::EVERYTHING, &args.cluster) {
        Ok(session) => session,
        Err(failure) => return Ok(stopped("error", &failure)),
    };

    let began = Instant::now();
    let exploration = Arc::new(Exploration {
        session,
        suite,
        programs_namespace,
        rules: Rule::ALL.into_iter().filter(|rule| args.rule.is_empty() || args.rule.contains(rule)).collect(),
        // JSON's readers take larger numbers for fractions.
        seed: args.seed.unwrap_or_else(|| fastrand::u32(..).into()),
        shard: args.shard.unwrap_or((1, 1)),
        timeout: args.cluster.timeout(),
        began,
        end: began + args.budget,
        results: Mutex::default(),
    });
    watch::until_done(&exploration, move |exploration| exploration.explore(&samples))?;
    report(&exploration, &args, started)
}

fn only_suite(suites: Vec<FoundSuite>, args: &Args) -> anyhow::Result<FoundSuite> {
    let found = suites.into_iter().exactly_one().or_else(|suites| match suites.map(|found| found.name).join(", ") {
        names if names.is_empty() => {
            bail!("there is no kubetrial.yaml in or below {}; `kubetrial init` writes one", args.suite.display())
        }
        names => bail!("{} has several suites, so name the folder of one: {names}", args.suite.display()),
    })?;
    let mut install = found.suite.iter().flat_map(|suite| &suite.install);
    ensure!(
        found.suite.is_err() || install.any(|entry| matches!(entry.value, Install::Program(_))),
        "the suite {} has no operator to explore: add it to `install`, as a `process` or `container`",
        found.name
    );
    Ok(found)
}

fn stopped(heading: &str, failure: &Failure) -> Exit {
    eprintln!("{heading}: {}", failure_text(failure));
    if failure.kind == FailureKind::Cluster { Exit::Cluster } else { Exit::Usage }
}

fn report(exploration: &Exploration, args: &Args, started: SystemTime) -> anyhow::Result<Exit> {
    let Exploration { suite, seed, rules, session, .. } = exploration;
    let (mut results, elapsed) = (lock(&exploration.results), exploration.began.elapsed());
    let (has_begun, mut exit) = (!results.fields.is_empty(), Exit::Passed);
    for (title, failure) in &results.failures {
        let is_fatal = !has_begun || failure.kind == FailureKind::Cluster;
        let stop =
            stopped(&format!("{}: {title} cannot be explored", if is_fatal { "error" } else { "warning" }), failure);
        exit = exit.max(if is_fatal { stop } else { Exit::Passed });
    }
    if !has_begun {
        ensure!(exit != Exit::Passed, "it was stopped before the first sample had been tried");
        return Ok(exit);
    }
    for (number, noun, warning) in [
        (results.open_leads, "lead", "could not be followed to its end in time, and may be a finding"),
        (results.unfinished, "variant", "came to no verdict; a longer --timeout may help"),
    ] {
        results.warnings.extend((number > 0).then(|| format!("{} {warning}", count(number, noun))));
    }
    results.warnings.iter().for_each(|warning| eprintln!("warning: {}", kubetrial_report::one_line(warning)));

    // A file that cannot be written does not cost the findings.
    let home = suite.file.parent().context("a suite is in a folder")?;
    let saved = args.save.iter().try_for_each(|folder| {
        results.findings.iter_mut().try_for_each(|it| save::save(it, folder, home).map(|file| it.saved = Some(file)))
    });
    kubetrial_report::print_result(&if args.json {
        results.json(*seed, elapsed)
    } else {
        results.text(*seed, elapsed)
    })?;
    if let Some(folder) = results.findings.first().and_then(|finding| finding.saved.as_ref()?.parent()) {
        let advice =
            if folder.starts_with(home) { "`kubetrial run` runs them" } else { "move them into the suite to run them" };
        eprintln!("the scenarios are in {}; {advice}", relative(folder));
    }
    let run = kubetrial_report::Run {
        backend: args.cluster.backend_name(),
        kubernetes: args.cluster.kubernetes.clone(),
        shard: args.shard,
        started,
        seconds: elapsed.as_secs_f64(),
        cases: results.cases(suite, &session.info().version, rules),
    };
    kubetrial_report::write(&run, &ReportArgs { junit: args.junit.clone(), html: args.html.clone(), json: None })?;
    saved?;
    Ok(if results.findings.is_empty() { exit } else { Exit::Failed })
}
