//! Chooses a run's cases by name, tag and shard. No tag leaves out a file that does not load, as that hides its error.

use std::path::PathBuf;

use anyhow::bail;
use itertools::Itertools;
use kubetrial_format::{Case, FoundSuite, LoadOptions};

use super::args::Choice;
use crate::session::ClusterArgs;

pub struct Selection {
    /// Only those with a chosen case, and only with their chosen cases.
    pub suites: Vec<FoundSuite>,
    pub left_out: usize,
    /// Whether the filters chose nothing. A shard may be empty though they chose something.
    pub chose_nothing: bool,
}

/// The suites at these paths. Finding no scenario is an error, unless one name was looked for.
pub fn discover(paths: &[PathBuf], options: &LoadOptions) -> anyhow::Result<Vec<FoundSuite>> {
    let here = [PathBuf::from(".")];
    let paths = if paths.is_empty() { &here } else { paths };
    let mut suites = kubetrial_format::discover(paths, options)?;
    for found in &mut suites {
        // With no case to fail, its error would go unseen.
        if let (Err(error), []) = (&found.suite, &*found.cases) {
            let file = error.at.file.clone();
            found.cases.push(Case { name: found.name.clone(), file, case_index: None, scenario: Err(error.clone()) });
        }
    }
    if suites.iter().all(|found| found.cases.is_empty()) {
        if options.only.is_some() {
            return discover(paths, &LoadOptions { only: None, ..options.clone() });
        }
        bail!(
            "no scenario in {}\nA scenario is a *.scenario.yaml file at or below a folder with a kubetrial.yaml. \
             `kubetrial init` writes a first one.",
            paths.iter().map(|path| path.display()).join(", ")
        );
    }
    match options.unknown_var(&suites) {
        Some(error) => bail!(error),
        None => Ok(suites),
    }
}

impl Choice {
    pub fn select(&self, mut suites: Vec<FoundSuite>, cluster: &ClusterArgs) -> Selection {
        let (mut matched, mut left_out) = (0, 0);
        // nextest has taken the shard's cases from the listing already.
        let shard = self.shard.filter(|_| self.nextest_run().is_none());
        for FoundSuite { suite, cases, .. } in &mut suites {
            let is_ignored = |case: &Case| match (&*suite, &case.scenario) {
                (Ok(suite), Ok(scenario)) => cluster.ignore_reason(suite, scenario).is_some(),
                _ => false,
            };
            cases.retain(|case| {
                let matches = self.wants_name(case) && self.wants_tags(case) && (!self.ignored || is_ignored(case));
                // Dealt out in turn, in the order of their names: the same on every machine, and
                // each part gets its share of every suite's slow cases.
                let is_chosen = matches && shard.is_none_or(|(part, parts)| matched % parts == part - 1);
                matched += usize::from(matches);
                left_out += usize::from(!is_chosen);
                is_chosen
            });
        }
        suites.retain(|found| !found.cases.is_empty());
        Selection { suites, left_out, chose_nothing: matched == 0 }
    }

    fn wants_name(&self, case: &Case) -> bool {
        let matches = |text: &String| if self.exact { case.name == *text } else { case.name.contains(text) };
        // A file that does not load stands in for every case that it would hold.
        let is_within = |text: &String| text.strip_prefix(&case.name).is_some_and(|rest| rest.starts_with("::"));
        let is_asked_for = |text| matches(text) || (case.scenario.is_err() && is_within(text));
        (self.filter.is_empty() || self.filter.iter().any(is_asked_for)) && !self.skip.iter().any(matches)
    }

    /// The tags of a file that does not load are not known, and leaving it out would hide its error.
    fn wants_tags(&self, case: &Case) -> bool {
        let Ok(scenario) = &case.scenario else { return true };
        let has = |tag: &String| scenario.tags.iter().any(|own| own == tag.trim());
        (self.tag.is_empty() || self.tag.iter().any(has)) && !self.skip_tag.iter().any(has)
    }
}
