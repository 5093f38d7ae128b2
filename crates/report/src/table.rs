//! Arranges results as cases against clusters. Every report draws this one table, so they all count alike.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;

use crate::json::{Case, Outcome, Report, Run};

pub struct Table<'a> {
    pub report: &'a Report,
    pub columns: Vec<Column>,
    /// By suite, then by case.
    pub suites: BTreeMap<&'a str, BTreeMap<&'a str, Row<'a>>>,
    /// A case that two runs hold for one column. Its cell shows a failure if either failed.
    pub doubled: Option<(&'a str, Column)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column {
    pub backend: String,
    /// So that 1.9 sorts before 1.10.
    release: Option<semver::Version>,
    pub version: String,
}

/// One cell for each column; `None` where the case was not run.
pub type Row<'a> = Vec<Option<Cell<'a>>>;

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub case: &'a Case,
    pub change: Option<Change>,
}

/// How a cell differs from the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    NewlyFails,
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub ignored: usize,
    pub not_run: usize,
    pub newly_failed: usize,
    pub fixed: usize,
}

impl<'a> Table<'a> {
    pub fn new(report: &'a Report) -> Self {
        let named = |run: &'a Run| run.cases.iter().map(move |case| (run.backend.as_str(), case.kubernetes.as_str()));
        let clusters: BTreeSet<_> = report.runs.iter().flat_map(named).collect();
        let column_of: BTreeMap<_, _> = clusters.iter().map(|&name| (name, Column::new(name, &clusters))).collect();
        let columns: Vec<_> = column_of.values().cloned().sorted().dedup().collect();

        let mut table = Self { report, columns, suites: BTreeMap::new(), doubled: None };
        for run in &report.runs {
            for (case, name) in run.cases.iter().zip(named(run)) {
                let column = &column_of[&name];
                let cases = table.suites.entry(&case.suite).or_default();
                let row = cases.entry(&case.name).or_insert_with(|| vec![None; table.columns.len()]);
                let cell = &mut row[table.columns.partition_point(|other| other < column)];
                if cell.is_some() {
                    table.doubled.get_or_insert_with(|| (&case.name, column.clone()));
                }
                if cell.is_none_or(|cell| cell.case.outcome != Outcome::Failed) {
                    *cell = Some(Cell { case, change: None });
                }
            }
        }
        table
    }

    /// Marks what has changed. A cluster is compared with the same one in the baseline,
    /// else with its minor version on that backend, else with all of them.
    pub fn compare(&mut self, baseline: &Table) {
        for (index, column) in self.columns.iter().enumerate() {
            let series = |column: &Column| column.release.as_ref().map(|release| (release.major, release.minor));
            let same_minor = |old: &Column| old.backend == column.backend && series(old) == series(column);
            let likenesses: [&dyn Fn(&Column) -> bool; 3] = [&|old| old == column, &same_minor, &|_| true];
            let peers = likenesses
                .iter()
                .map(|alike| (0..baseline.columns.len()).filter(|&old| alike(&baseline.columns[old])).collect())
                .find(|peers: &Vec<usize>| !peers.is_empty())
                .unwrap_or_default();
            for cell in self.suites.values_mut().flat_map(BTreeMap::values_mut).filter_map(|row| row[index].as_mut()) {
                let old_row = baseline.suites.get(&*cell.case.suite).and_then(|cases| cases.get(&*cell.case.name));
                let before: Vec<_> = peers.iter().filter_map(|&old| Some(old_row?[old]?.case.outcome)).collect();
                let failed_before = before.contains(&Outcome::Failed) && !before.contains(&Outcome::Passed);
                cell.change = match cell.case.outcome {
                    Outcome::Failed if !failed_before => Some(Change::NewlyFails),
                    Outcome::Passed if failed_before => Some(Change::Fixed),
                    _ => None,
                };
            }
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row<'a>> {
        self.suites.values().flat_map(BTreeMap::values)
    }

    /// What newly fails comes first.
    pub fn failures(&self) -> Vec<(&Column, Cell<'a>)> {
        let cells = self.rows().flat_map(|row| self.columns.iter().zip(row));
        let mut failures: Vec<_> = cells.filter_map(|(column, cell)| Some((column, (*cell)?))).collect();
        failures.retain(|(_, cell)| cell.case.outcome == Outcome::Failed);
        failures.sort_by_key(|(_, cell)| cell.change.is_none());
        failures
    }

    pub fn total(&self) -> Tally {
        Tally::of(self.rows().flatten())
    }

    /// Each suite, with its tally in each column.
    pub fn tallies(&self) -> impl Iterator<Item = (&'a str, Vec<Tally>)> {
        self.suites.iter().map(|(&suite, cases)| {
            (suite, (0..self.columns.len()).map(|column| Tally::of(cases.values().map(|row| &row[column]))).collect())
        })
    }

    /// The same as text, under a row of headings.
    pub fn overview(&self) -> Vec<Vec<String>> {
        let row = |first: &str, rest: Vec<String>| [vec![first.to_owned()], rest].concat();
        let headings = row("suite", self.columns.iter().map(Column::to_string).collect());
        let suites = self.tallies().map(|(suite, tallies)| row(suite, tallies.iter().map(Tally::to_string).collect()));
        [headings].into_iter().chain(suites).collect()
    }
}

impl Column {
    /// A case that got no cluster may know only `1.34`: it joins `1.34.3` if that is the only such release.
    fn new((backend, version): (&str, &str), clusters: &BTreeSet<(&str, &str)>) -> Self {
        let extends = |longer: &str, shorter: &str| {
            longer.strip_prefix(shorter).is_some_and(|rest| rest.starts_with(['.', '+', '-']))
        };
        let fuller = clusters.iter().filter(|other| other.0 == backend && extends(other.1, version));
        let version = match fuller.collect::<Vec<_>>()[..] {
            [(_, only)] => only,
            _ => version,
        };
        Self { backend: backend.into(), release: kubetrial_model::parse_version(version), version: version.into() }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.backend, self.version)
    }
}

impl Tally {
    pub fn of<'a>(cells: impl Iterator<Item = &'a Option<Cell<'a>>>) -> Self {
        let mut tally = Self::default();
        for cell in cells {
            match cell.map(|cell| cell.case.outcome) {
                Some(Outcome::Passed) => tally.passed += 1,
                Some(Outcome::Failed) => tally.failed += 1,
                Some(Outcome::Ignored) => tally.ignored += 1,
                None => tally.not_run += 1,
            }
            match cell.and_then(|cell| cell.change) {
                Some(Change::NewlyFails) => tally.newly_failed += 1,
                Some(Change::Fixed) => tally.fixed += 1,
                None => {}
            }
        }
        tally
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of_which = |word, number, what| match number {
            0 => String::from(word),
            _ => format!("{word} ({number} {what})"),
        };
        let parts = [
            (self.failed, of_which("failed", self.newly_failed, "new")),
            (self.passed, of_which("passed", self.fixed, "fixed")),
            (self.ignored, "ignored".into()),
            (self.not_run, "not run".into()),
        ];
        let text = parts.iter().filter(|part| part.0 > 0).map(|(n, word)| format!("{n} {word}")).join(", ");
        f.write_str(if text.is_empty() { "no cases" } else { &text })
    }
}
