//! Prints coverage as text, with the rules that need work last so that they stay in sight, and as JSON.

use std::collections::BTreeSet;

use itertools::Itertools;
use kubetrial_report::{count, failure_text, one_line, place, relative};
use serde_json::{Value, json};

use super::{Findings, Mutation, RuleCoverage, defects};

/// The text names no more cases for a rule; the JSON has them all.
const MOST_CASES: usize = 5;
const MOST_EXPRESSION_CHARACTERS: usize = 100;

/// `unmet` is the `--min` that was not reached.
pub fn text(findings: &Findings, unmet: Option<f64>) -> String {
    // What needs work comes last, where the terminal leaves it in sight.
    let mut entries: Vec<_> = findings.rules.iter().collect();
    entries.sort_by_key(|entry| (!entry.defects.is_empty(), !findings.is_tested(entry), !entry.crashed_in.is_empty()));
    let mut paragraphs: Vec<_> = entries.iter().map(|entry| rule_text(findings, entry)).collect();
    for (name, failure) in &findings.faults {
        paragraphs.push(format!(
            "{}\n{}",
            one_line(&format!("FAILED, and so not counted: {name}")),
            kubetrial_report::failure_text(failure)
        ));
    }

    let (tested, total) = (findings.tested(), findings.rules.len());
    let mut summary = format!("{tested} of {} tested ({}%)", count(total, "rule"), findings.percent());
    let number = |is_so: &dyn Fn(&RuleCoverage) -> bool| findings.rules.iter().filter(|entry| is_so(entry)).count();
    let notes = [
        (number(&|entry| findings.mutated && matches!(entry.mutation, Mutation::Survived)), "survived"),
        (number(&|entry| matches!(entry.mutation, Mutation::Unknown { .. })), "unknown"),
        (number(&|entry| entry.tripped_by.is_empty()), "tripped by no case"),
        (number(&|entry| !entry.crashed_in.is_empty()), "crashed"),
        (number(&|entry| !entry.defects.is_empty()), "defective"),
    ];
    summary.extend(notes.iter().filter(|note| note.0 > 0).map(|(number, what)| format!("; {number} {what}")));
    if !findings.faults.is_empty() {
        summary += &format!("; {}", count(findings.faults.len(), "failure"));
    }
    let unfilled = number(&|entry| entry.unfilled.is_some());
    summary.extend(findings.filled.as_ref().map(|filled| format!("\n{}", one_line(&filled.text(unfilled)))));
    summary.extend(unmet.map(|min| format!("\nthat is below --min {min}")));
    paragraphs.push(summary);
    paragraphs.join("\n\n")
}

fn rule_text(findings: &Findings, entry: &RuleCoverage) -> String {
    let rule = &entry.rule;
    let status = match (&entry.mutation, findings.mutated) {
        _ if findings.is_tested(entry) => "tested",
        _ if !entry.defects.is_empty() => "DEFECTIVE",
        (Mutation::Unknown { .. }, _) => "UNKNOWN",
        (_, true) => "SURVIVED",
        (_, false) => "UNTESTED",
    };
    let subject = match &rule.scope {
        Some(scope) => {
            format!("{} {} {}", scope.kind, scope.api_version.rsplit('/').next().unwrap_or(""), scope.field())
        }
        None => format!("policy {}", rule.owner.name),
    };
    let mut expression = rule.expression.split_whitespace().join(" ");
    if let Some((end, _)) = expression.char_indices().nth(MOST_EXPRESSION_CHARACTERS) {
        expression.replace_range(end.., "…");
    }
    let mut lines = vec![format!("{status}  {}  {subject}", place(&rule.at)), format!("  rule        {expression}")];
    lines.extend(rule.message.iter().map(|message| format!("  message     {message}")));
    lines.extend(names(&entry.tripped_by).map(|names| format!("  tripped by  {names}")));
    lines.extend(names(&entry.crashed_in).map(|names| format!("  CRASHED in  {names}")));
    lines.extend(match &entry.mutation {
        Mutation::Killed { by } => Some(format!("  without it  {by} fails")),
        Mutation::Unknown { case, failure } => {
            Some(format!("  without it  {case} is broken: {}", kubetrial_report::summary(failure)))
        }
        Mutation::Survived if findings.mutated && !entry.tripped_by.is_empty() => {
            Some("  without it  they still pass: have one of them expect this message".into())
        }
        Mutation::Survived => None,
    });
    lines.extend(entry.unfilled.iter().map(|why| format!("  NO CASE     {why}")));
    lines.extend(entry.defects.iter().flat_map(defects::format_rows));
    lines.iter().map(|line| one_line(line)).join("\n")
}

fn names(cases: &BTreeSet<String>) -> Option<String> {
    let first = cases.iter().take(MOST_CASES).join(", ");
    match cases.len() {
        0 => None,
        1..=MOST_CASES => Some(first),
        all => Some(format!("{first} and {} more", all - MOST_CASES)),
    }
}

/// A public format: keys are only ever added.
pub fn json(findings: &Findings) -> String {
    let failures = findings.faults.iter().map(|(name, failure)| json!({"name": name, "text": failure_text(failure)}));
    let mut data = json!({
        "version": 1,
        "mutated": findings.mutated,
        "total": findings.rules.len(),
        "tested": findings.tested(),
        "percent": findings.percent(),
        "rules": findings.rules.iter().map(|entry| rule_json(findings, entry)).collect::<Value>(),
        "failures": failures.collect::<Value>(),
    });
    if let Some(filled) = &findings.filled {
        data["filled"] =
            json!({"cases": filled.cases, "files": filled.files.iter().map(|it| relative(it)).collect_vec()});
    }
    format!("{data:#}")
}

fn rule_json(findings: &Findings, entry: &RuleCoverage) -> Value {
    let (rule, scope) = (&entry.rule, entry.rule.scope.as_ref());
    let (mutation, killed_by) = match &entry.mutation {
        Mutation::Survived => ("survived", None),
        Mutation::Killed { by } => ("killed", Some(by)),
        Mutation::Unknown { .. } => ("unknown", None),
    };
    let mut data = json!({
        "file": relative(&rule.at.file),
        "line": rule.at.line,
        "owner": rule.owner.to_string(),
        "apiVersion": scope.map(|scope| &scope.api_version),
        "field": scope.map(|scope| scope.field()),
        "rule": rule.expression,
        "message": rule.message,
        "suites": entry.suites,
        "tested": findings.is_tested(entry),
        "trippedBy": entry.tripped_by,
        "crashedIn": entry.crashed_in,
        "mutation": findings.mutated.then_some(mutation),
        "killedBy": killed_by,
    });
    if findings.filled.is_some() {
        data["unfilled"] = entry.unfilled.clone().into();
        data["defects"] = entry.defects.iter().map(defects::format_json).collect();
    }
    data
}
