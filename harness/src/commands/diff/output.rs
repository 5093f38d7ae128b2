//! Prints what `diff` found: as text, with the findings last so that they stay in sight, as JSON, and for GitHub.

use itertools::Itertools;
use kubetrial_format::write::flow;
use kubetrial_model::{Location, Manifest};
use kubetrial_report::{Annotation, count, one_line, place, relative};
use kubetrial_witness::Path;
use kubetrial_witness::diff::{Finding, Harm, Section};
use serde_json::{Value, json};

use super::compare::Outcome;

/// The JSON has each text whole.
const MOST_CHARACTERS: usize = 600;
const MOST_SAMPLES: usize = 5;
/// A large CRD repeats a block, such as a pod's. A change at more places than this is shown once.
const MOST_REPEATS: usize = 3;

pub fn text(outcome: &Outcome, samples: &[Manifest]) -> String {
    let notes = outcome.notes.iter().map(|note| {
        let subject = subject(&note.crd, &note.version, &note.field);
        vec![format!("note  {}  {subject}", place(&note.at)), format!("  {}", cut(&note.message))]
    });
    let findings = annotations(outcome, samples).map(|Annotation { at, title, text }| {
        let rows = text.lines().map(|row| format!("  {row}"));
        [format!("BREAKS  {}  {title}", place(&at))].into_iter().chain(rows).collect()
    });
    let (found, noted) = (count(outcome.findings.len(), "finding"), count(outcome.notes.len(), "note"));
    let summary = vec![format!("{} compared: {found}, {noted}", count(outcome.crds, "CRD"))];
    notes.chain(findings).chain([summary]).map(|lines| lines.iter().map(|it| one_line(it)).join("\n")).join("\n\n")
}

/// The findings as people read them.
pub fn annotations<'a>(outcome: &'a Outcome, samples: &'a [Manifest]) -> impl Iterator<Item = Annotation> + 'a {
    let likeness = |it: &'a Finding| (&it.crd, it.change.field.name(), &it.change.words, &it.samples);
    let mut repeats = outcome.findings.iter().counts_by(|(finding, _)| likeness(finding));
    outcome.findings.iter().filter_map(move |(finding, at)| {
        let mut rows = rows(finding, samples);
        if *repeats.get(&likeness(finding))? > MOST_REPEATS {
            let others = repeats.remove(&likeness(finding))? - 1;
            rows.push(format!("likewise at {others} other fields of this name, which --json lists"));
        }
        let title = subject(&finding.crd, &finding.change.version, &finding.change.field);
        Some(Annotation { at: at.clone(), title, text: rows.join("\n") })
    })
}

fn subject(crd: &str, version: &str, field: &Path) -> String {
    format!("{crd} {version} {field}").trim_end().into()
}

fn rows(finding: &Finding, samples: &[Manifest]) -> Vec<String> {
    let (witness, update) = objects(finding);
    let shown = finding.samples.iter().take(MOST_SAMPLES).map(|&index| place(&samples[index].at)).join(", ");
    let more = finding.samples.len().checked_sub(MOST_SAMPLES + 1).map(|more| format!(" and {} more", more + 1));
    let rows = [
        ("change", Some(finding.change.words.clone())),
        ("witness", Some(if shown.is_empty() { flow(witness) } else { shown + &more.unwrap_or_default() })),
        ("update", update.map(flow)),
        ("sent to", finding.witness.is_status.then(|| "the subresource status".into())),
        ("now", Some(harm(&finding.harm))),
        ("stored", finding.rejected_updates.as_deref().map(|rejected| describe_stored(rejected).1.into())),
    ];
    rows.into_iter().filter_map(|(label, text)| Some(format!("{label:<8} {}", cut(&text?)))).collect()
}

/// The witness, and what it can no longer be updated to.
pub fn objects(finding: &Finding) -> (&Value, Option<&Value>) {
    let sent = &finding.witness.sent;
    finding.stored_first().map_or((sent, None), |stored| (stored, Some(sent)))
}

fn harm(harm: &Harm) -> String {
    match harm {
        Harm::Refused(cause) => format!("refused: {}", cause.line()),
        Harm::StoredDifferently { place, old, new } => {
            let shown = |value: &Option<Value>| value.as_ref().map_or("not set".into(), flow);
            format!("stored differently: {place} is {}, and was {}", shown(new), shown(old))
        }
    }
}

/// The value of `stored` in the JSON, and its text.
fn describe_stored(rejected: &[Section]) -> (&'static str, &'static str) {
    match rejected {
        [] => ("updatable", "such an object can still be updated, while what is now invalid stays as it is"),
        [Section::Metadata, ..] => ("frozen", "such an object can no longer be updated, not even its labels"),
        [Section::Spec] => ("metadata-only", "the metadata of such an object can still be updated, but not its spec"),
        [Section::Status] => {
            ("status-frozen", "each update of such an object's status is rejected, unless it makes the object valid")
        }
        _ => ("metadata-only", "only the metadata of such an object can change: not its spec, and not its status"),
    }
}

fn get_section_name(section: &Section) -> &'static str {
    match section {
        Section::Metadata => "metadata",
        Section::Spec => "spec",
        Section::Status => "status",
    }
}

fn cut(text: &str) -> String {
    let text = text.lines().map(str::trim).join(" ");
    text.char_indices().nth(MOST_CHARACTERS).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

/// A public format: keys are only ever added.
pub fn json(outcome: &Outcome, samples: &[Manifest]) -> String {
    let entry = |crd: &str, version: &str, field: &Path, message: &str, at: &Location| {
        let (field, file) = (field.to_string(), relative(&at.file));
        json!({"crd": crd, "crdVersion": version, "field": field, "message": message, "file": file, "line": at.line})
    };
    let findings = outcome.findings.iter().map(|(finding, at)| {
        let (change, (witness, update)) = (&finding.change, objects(finding));
        let rejected = finding.rejected_updates.as_deref();
        let stored = rejected.map(describe_stored);
        let message =
            [change.words.clone(), harm(&finding.harm)].into_iter().chain(stored.map(|it| it.1.into())).join("; ");
        let mut entry = entry(&finding.crd, &change.version, &change.field, &message, at);
        entry["witness"] = witness.clone();
        entry["update"] = update.cloned().into();
        entry["subresource"] = finding.witness.is_status.then_some("status").into();
        entry["stored"] = stored.map(|it| it.0).into();
        entry["rejectedUpdates"] = rejected.map(|sections| sections.iter().map(get_section_name).collect_vec()).into();
        entry["samples"] = finding.samples.iter().map(|&index| place(&samples[index].at)).collect();
        entry
    });
    let notes = outcome.notes.iter().map(|note| entry(&note.crd, &note.version, &note.field, &note.message, &note.at));
    format!("{:#}", json!({"version": 1, "findings": findings.collect::<Value>(), "notes": notes.collect::<Value>()}))
}
