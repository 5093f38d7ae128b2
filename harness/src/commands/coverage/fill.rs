//! `--fill`: writes a case for each untested rule of a CRD. A cluster with only the CRDs judges the search, and a case
//! is written only once it has passed in its suite and tripped its rule there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use itertools::Itertools;
use kubetrial_format::{read_manifests, scenario_stem, suite_files};
use kubetrial_model::{Failure, Install, Json, Located, Location, Source, SourcePart, Suite};
use kubetrial_report::{count, relative, summary};
use kubetrial_witness::fill::Trip;
use serde_json::{Value, json};

use super::measure::{self, Measured};
use super::rules::CelRule;
use super::search::{get_field, search_rules};
use super::{Findings, Mutation};
use crate::session::{ClusterArgs, Runnable};
use crate::witnesses::cases::{add_steps, create, free_name, load_cases, path_from, real_folder};
use crate::writing::yaml;

/// A longer rule is no help as a message.
const LONGEST_QUOTED_RULE: usize = 80;

pub struct Folder {
    dir: PathBuf,
    /// The file of the suite that it lies in.
    pub suite_file: Option<PathBuf>,
}

/// What was written.
#[derive(Default)]
pub struct Filled {
    pub files: Vec<PathBuf>,
    pub cases: usize,
}

/// A scenario that is not written yet: a sample, and a case for each of some rules.
struct Draft {
    file: PathBuf,
    sample: Value,
    /// Each with its rule's index in the findings.
    cases: Vec<(usize, Value)>,
}

impl Folder {
    pub fn new(dir: &Path) -> anyhow::Result<Self> {
        let dir = real_folder(dir)?;
        Ok(Self { suite_file: dir.ancestors().find_map(|above| suite_files(above).pop()), dir })
    }

    pub fn is_in(&self, suite: &Suite) -> bool {
        let folder = suite.file.parent().and_then(|folder| folder.canonicalize().ok());
        self.suite_file.as_ref().is_some_and(|file| file.parent() == folder.as_deref())
    }

    pub fn fill(&self, suites: &[Measured], args: &ClusterArgs, findings: &mut Findings) -> anyhow::Result<Filled> {
        let untested = |measured: &Measured, findings: &Findings| {
            let entries = measured.entries.iter().copied();
            entries.filter(|&entry| !findings.is_tested(&findings.rules[entry])).collect_vec()
        };
        let is_of_crd = |entry: &usize, findings: &Findings| findings.rules[*entry].rule.scope.is_some();
        let is_due = |measured: &&Measured| match self.suite_file {
            Some(_) => self.is_in(measured.suite),
            None => untested(measured, findings).iter().any(|entry| is_of_crd(entry, findings)),
        };
        let due = suites.iter().filter(is_due).collect_vec();
        ensure!(
            due.len() <= 1,
            "--fill fills one suite at a time, and {} have untested rules: name one, or a folder inside one",
            due.iter().map(|measured| &measured.suite.name).join(", ")
        );
        let samples = suites.iter().flat_map(|measured| &measured.samples).cloned().collect_vec();
        let mut filled = Filled::default();
        let mut searched = HashSet::new();
        // The rules of the other suites get no case, but can be defective too.
        let others = suites.iter().filter(|measured| !due.iter().any(|due| std::ptr::eq(*due, *measured)));
        for (index, measured) in due.iter().copied().chain(others).enumerate() {
            let untested = if index < due.len() { untested(measured, findings) } else { Vec::new() };
            let (open, policies): (Vec<_>, Vec<_>) = untested.into_iter().partition(|entry| is_of_crd(entry, findings));
            for entry in policies {
                findings.rules[entry].unfilled = Some("policies are not searched".into());
            }
            let suite = (!open.is_empty()).then(|| self.suite(measured, &open, findings)).transpose()?;
            let entries = measured.entries.iter().copied();
            let entries = entries.filter(|entry| is_of_crd(entry, findings) && searched.insert(*entry)).collect_vec();
            match (search_rules(measured, &entries, &open, &samples, args, findings), suite) {
                (Ok(trips), Some(suite)) => filled = self.write_cases(suite, trips, args, findings)?,
                (Ok(_), None) => {}
                (Err(failure), _) => findings.faults.push((measured.suite.name.clone(), failure)),
            }
        }
        Ok(filled)
    }

    /// Writes the cases that pass in `suite`, and its file if it is new and so has a text.
    fn write_cases(
        &self,
        (suite, suite_text): (Suite, Option<String>),
        trips: Vec<(usize, Trip)>,
        args: &ClusterArgs,
        findings: &mut Findings,
    ) -> anyhow::Result<Filled> {
        let drafts = try_out(&suite, self.drafts(trips, findings), args, findings);
        let drafts = drafts.map_err(|failure| findings.faults.push((suite.name.clone(), failure))).unwrap_or_default();
        let cases = drafts.iter().map(|draft| draft.cases.len()).sum();
        let mut files = drafts.iter().map(|draft| (draft.file.clone(), draft.text())).collect_vec();
        files.extend(suite_text.filter(|_| cases > 0).map(|text| (suite.file, text)));
        files.iter().try_for_each(|(file, text)| create(file, text))?;
        Ok(Filled { files: files.into_iter().map(|(file, _)| file).collect(), cases })
    }

    /// The suite that the cases are for. Outside every suite that is a new one, with its text.
    fn suite(&self, measured: &Measured, open: &[usize], all: &Findings) -> anyhow::Result<(Suite, Option<String>)> {
        let original = measured.suite;
        if self.suite_file.is_some() {
            return Ok((original.clone(), None));
        }
        let owners = open.iter().map(|&entry| &all.rules[entry].rule.owner).unique();
        let mut files = Vec::new();
        for crd in owners.filter_map(|owner| measured.installed.owner(owner)) {
            ensure!(
                read_manifests(&crd.at.file).is_ok_and(|read| read.iter().any(|it| it.object == crd.object)),
                "{} is no plain file's, so its cases must be in the suite {}: give --fill a folder below {}",
                crd.object.name(),
                original.name,
                relative(original.file.parent().unwrap_or(&original.file)),
            );
            files.push(crd.at.file.clone());
        }
        let file = self.dir.join("kubetrial.yaml");
        let at = Location { file: file.clone(), line: 1, column: 1 };
        let files = files.into_iter().unique().collect_vec();
        let install = files.iter().map(|file| {
            let parts = vec![Located { value: SourcePart::File(file.clone()), at: at.clone() }];
            Located { value: Install::Objects(Source { parts, patch: None, at: at.clone() }), at: at.clone() }
        });
        let mut suite = Suite { file, install: install.collect(), cluster: Default::default(), ..original.clone() };
        suite.name = self.dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut text = json!({"description": "Each rule refuses what it should."});
        if let Some(version) = &original.cluster.version {
            (text["cluster"], suite.cluster.version) = (json!({"version": version}), Some(version.clone()));
        }
        text["install"] = files.iter().map(|file| json!({"file": path_from(&self.dir, file)})).collect();
        Ok((suite, Some(yaml(text))))
    }

    /// One scenario for each sample.
    fn drafts(&self, trips: Vec<(usize, Trip)>, findings: &Findings) -> Vec<Draft> {
        let present = self.dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect_vec();
        let mut drafts: Vec<Draft> = Vec::new();
        for (entry, trip) in trips {
            let sample = &trip.sample;
            let index = drafts.iter().position(|draft| draft.sample == *sample).unwrap_or_else(|| {
                let version = sample.api_version().rsplit('/').next().unwrap_or_default();
                let files = || present.iter().chain(drafts.iter().map(|draft| &draft.file));
                let is_taken =
                    |name: &str| files().filter_map(|it| scenario_stem(it)).any(|it| it.eq_ignore_ascii_case(name));
                let name =
                    free_name(&format!("{} {version} {}", sample.kind(), sample.name()).to_lowercase(), is_taken);
                drafts.push(Draft {
                    file: self.dir.join(name + ".scenario.yaml"),
                    sample: sample.clone(),
                    cases: Vec::new(),
                });
                drafts.len() - 1
            });
            drafts[index].add(entry, &findings.rules[entry].rule, &trip);
        }
        drafts
    }
}

impl Draft {
    fn add(&mut self, entry: usize, rule: &CelRule, trip: &Trip) {
        let field = rule.scope.as_ref().map(get_field).unwrap_or_default();
        let keys = field.keys().filter(|key| *key != "spec").tail(2).join(" ");
        let words = format!("{keys} {}", rule.message.as_ref().unwrap_or(&rule.expression).to_lowercase());
        let name = free_name(&words, |name| self.cases.iter().any(|(_, case)| case["name"] == name));

        let mut denied = json!({});
        trip.cause.field.iter().for_each(|field| denied["field"] = field.as_str().into());
        let quoted = Some(rule.expression.trim()).filter(|text| text.len() <= LONGEST_QUOTED_RULE);
        let said = |words: &&str| trip.cause.message.ends_with(words);
        match rule.message.as_deref().or(quoted).filter(said) {
            Some(message) => denied["message"] = message.into(),
            None => denied["by"] = "cel".into(),
        }
        let mut case = json!({"name": name});
        add_steps(&mut case, &self.sample, &trip.attempt, json!({"expect": {"denied": denied}}));
        self.cases.push((entry, case));
    }

    fn text(&self) -> String {
        let description = format!("Each case changes this {} so that one rule refuses it.", self.sample.kind());
        let cases: Value = self.cases.iter().map(|(_, case)| case.clone()).collect();
        yaml(json!({"description": description, "input": self.sample, "cases": cases}))
    }
}

/// Runs the drafts, counts the cases that trip their rule, and returns only those.
fn try_out(
    suite: &Suite,
    mut drafts: Vec<Draft>,
    args: &ClusterArgs,
    all: &mut Findings,
) -> Result<Vec<Draft>, Failure> {
    let loaded = drafts.iter().map(|draft| load_cases(&draft.text(), &draft.file, suite)).collect_vec();
    let runnable = loaded
        .iter()
        .flatten()
        .filter_map(|it| Some(Runnable { name: &it.name, scenario: it.scenario.as_ref().ok()? }));
    let mut trial = Findings { mutated: all.mutated, ..Findings::default() };
    measure::suite(suite, args.suite_plan(suite)?, runnable.collect(), args, &mut trial)?;

    for (draft, loaded) in drafts.iter_mut().zip(&loaded) {
        let mut names = loaded.iter().map(|case| &case.name);
        draft.cases.retain(|(entry, _)| {
            let (name, entry) = (names.next(), &mut all.rules[*entry]);
            let tried = trial.rules.iter().find(|tried| tried.rule == entry.rule);
            let Some((name, tried)) = name.zip(tried).filter(|(name, tried)| tried.tripped_by.contains(*name)) else {
                let fault = trial.faults.iter().find(|(failed, _)| Some(failed) == name);
                let why =
                    fault.map_or("does not trip it".into(), |(_, failure)| format!("fails: {}", summary(failure)));
                entry.unfilled = Some(format!("in the suite, the case that was found {why}"));
                return false;
            };
            entry.tripped_by.insert(name.clone());
            entry.suites.insert(suite.name.clone());
            if let killed @ Mutation::Killed { .. } = &tried.mutation {
                entry.mutation = killed.clone();
            }
            true
        });
    }
    drafts.retain(|draft| !draft.cases.is_empty());
    Ok(drafts)
}

impl Filled {
    pub fn text(&self, unfilled: usize) -> String {
        let place = self.files.first().and_then(|file| file.parent()).map(|dir| format!(" to {}", relative(dir)));
        let rest = (unfilled > 0).then(|| format!("; found none for {}, listed above", count(unfilled, "rule")));
        format!("wrote {}{}{}", count(self.cases, "case"), place.unwrap_or_default(), rest.unwrap_or_default())
    }
}
