//! What an exploration has come to so far. It can be reported at any moment.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;
use kubetrial_model::{Failure, Json, Rule};
use kubetrial_variants::{Path, differences};
use serde_json::Value;

use super::samples::Sample;
use super::script::Script;

#[derive(Default)]
pub struct Results {
    pub trials: usize,
    /// Variants that admission refused.
    pub refused: usize,
    /// Variants that came to no verdict.
    pub unfinished: usize,
    pub open_leads: usize,
    pub findings: Vec<Finding>,
    pub notes: Vec<Note>,
    pub warnings: Vec<String>,
    /// The samples that could not be explored, by their titles.
    pub failures: Vec<(String, Failure)>,
    /// For each kind that has been begun, its fields and whether a trial has varied each.
    pub fields: BTreeMap<String, BTreeMap<Path, bool>>,
}

pub struct Finding {
    pub rule: Rule,
    pub message: String,
    pub details: String,
    pub sample: Sample,
    pub script: Script,
    /// From the start.
    pub seconds: f64,
    pub saved: Option<PathBuf>,
}

pub struct Note {
    pub finding: Finding,
    pub remark: Remark,
}

pub enum Remark {
    LateRefusal,
    /// With the suite's reason.
    Accepted(String),
}

impl Note {
    pub fn rule(&self) -> String {
        if let Remark::LateRefusal = self.remark { "late-refusal".into() } else { self.finding.rule.to_string() }
    }
}

impl Results {
    pub fn begin(&mut self, sample: &Sample) {
        let fields = self.fields.entry(sample.object.kind().to_owned()).or_default();
        for field in sample.schema.with(&sample.object).fields() {
            fields.entry(field).or_default();
        }
    }

    pub fn reach(&mut self, sample: &Value, variant: &Value) {
        let edits = differences(sample, variant);
        let fields = self.fields.get_mut(sample.kind()).into_iter().flatten();
        for (field, is_reached) in
            fields.filter(|(field, it)| !**it && edits.iter().any(|edit| edit.path.overlaps(field)))
        {
            let mut places = field.within(variant).into_iter().chain(field.within(sample));
            *is_reached = places.any(|place| place.get(sample) != place.get(variant));
        }
    }

    /// How many fields were reached, and how many there are.
    pub fn reached(&self) -> (usize, usize) {
        let all = || self.fields.values().flat_map(BTreeMap::values);
        (all().filter(|is_reached| **is_reached).count(), all().count())
    }

    /// Each after its kind, and without those below another.
    pub fn unreached(&self) -> Vec<String> {
        let of_kind = |(kind, fields): (&String, &BTreeMap<Path, bool>)| {
            let missed = fields.iter().filter(|(_, is_reached)| !**is_reached).map(|(field, _)| field);
            let outermost =
                missed.coalesce(|outer, next| if next.starts_with(outer) { Ok(outer) } else { Err((outer, next)) });
            outermost.map(|field| format!("{kind}.{field}")).collect_vec()
        };
        self.fields.iter().flat_map(of_kind).collect()
    }
}

/// The places at which any state of a script differs from the sample.
pub fn changed_fields(sample: &Sample, script: &Script) -> Vec<Path> {
    let edits = script.states.iter().flat_map(|state| differences(&sample.object, state));
    edits.map(|edit| edit.path).unique().collect()
}
