//! Observes cases, writes the result into a copy of their file, and tries that out.

use std::collections::BTreeMap;
use std::path::Path;

use kubetrial_format::write::with_expectations;
use kubetrial_format::{Case, LoadOptions, TextFile, cases_of_text};
use kubetrial_model::{Failure, Suite};
use serde_json::Value;

use crate::recording::{Recorded, observe, try_out};
use crate::session::{Session, run_all};

/// Where an `expect` is written: in the scenario, or in an entry of its `cases`. The cases of an `each` share one.
type ExpectSlot = Option<usize>;

pub struct Recording {
    pub before: TextFile,
    pub after: TextFile,
    pub recorded: usize,
    /// By the name of the case.
    pub failures: Vec<(String, Failure)>,
}

pub fn record(session: &Session, suite: &Suite, file: &Path, cases: &[Case]) -> Result<Recording, Failure> {
    let before = TextFile::read(file)?;
    let draft = EditedFile { before: &before, file, suite };
    let mut failures = Vec::new();

    let observed = run_all(cases, |case| (case, observe(session, case)));
    let mut slots: BTreeMap<ExpectSlot, Option<Recorded>> = BTreeMap::new();
    for (case, observation) in observed {
        let agreed = match slots.remove(&case.case_index) {
            None => observation.map(Some),
            Some(None) => observation.map(|_| None),
            Some(Some(others)) => {
                observation.and_then(|own| others.shared_with(&own).map(Some).ok_or_else(disagreement))
            }
        };
        let agreed = agreed.map_err(|failure| failures.push((case.name.clone(), failure)));
        slots.insert(case.case_index, agreed.ok().flatten());
    }
    let observations = slots.into_iter().filter_map(|(slot, observation)| Some((slot, observation?))).collect();

    let mut expectations = draft.expectations(&observations)?;
    let (_, written) = draft.with(&expectations)?;
    for (case, trial) in run_all(&written, |case| (case, try_out(session, case))) {
        if let Err(failure) = trial {
            let expect = expectations.remove(&case.case_index).map(|expect| kubetrial_format::write::flow(&expect));
            let failure = Failure { at: None, ..failure }
                .during("what was seen did not hold in another run")
                .detail(expect.map(|seen| format!("Seen: {seen}")).unwrap_or_default());
            failures.push((case.name.clone(), failure));
        }
    }
    let (after, written) = draft.with(&expectations)?;
    Ok(Recording { recorded: written.len(), after, before, failures })
}

fn disagreement() -> Failure {
    Failure::scenario(
        "the files of this `each` share one `expect`, and this one has another outcome than those before it",
    )
    .detail("Give the files that are admitted and those that are denied a scenario each.")
}

struct EditedFile<'a> {
    before: &'a TextFile,
    file: &'a Path,
    suite: &'a Suite,
}

impl EditedFile<'_> {
    /// The file with these added, and the cases that they are for.
    fn with(&self, expectations: &BTreeMap<ExpectSlot, Value>) -> Result<(TextFile, Vec<Case>), Failure> {
        let after = with_expectations(self.before, self.file, expectations)?;
        let options = LoadOptions { expect_optional: true, ..LoadOptions::default() };
        let mut cases = cases_of_text(&after, self.file, self.suite, &options);
        if let [Case { case_index: None, scenario: Err(error), .. }] = cases.as_slice() {
            return Err(error.clone().into());
        }
        cases.retain(|case| expectations.contains_key(&case.case_index));
        Ok((after, cases))
    }

    /// Writes `worker` for `worker-0` and `worker-1` wherever the loader knows that name.
    fn expectations(
        &self,
        observations: &BTreeMap<ExpectSlot, Recorded>,
    ) -> Result<BTreeMap<ExpectSlot, Value>, Failure> {
        let all = |by_group| observations.iter().map(|(slot, seen)| (*slot, seen.to_expect(by_group))).collect();
        let mut expectations: BTreeMap<ExpectSlot, Value> = all(true);
        let Ok((_, cases)) = self.with(&expectations) else { return Ok(all(false)) };
        for case in cases.iter().filter(|case| case.scenario.is_err()) {
            expectations.insert(case.case_index, observations[&case.case_index].to_expect(false));
        }
        Ok(expectations)
    }
}
