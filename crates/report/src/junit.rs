//! Writes JUnit XML. The format has no standard, so this follows what Jenkins and GitLab read.

use std::time::Duration;

use kubetrial_model::FailureKind;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::json::{Case, Outcome};
use crate::{Table, harmless, one_line};

pub fn render(table: &Table) -> anyhow::Result<String> {
    let runs = &table.report.runs;
    let mut report = Report::new("kubetrial");
    report.set_time(duration(runs.iter().map(|run| run.seconds).sum()));
    report.timestamp = runs.iter().map(|run| &run.started).min().and_then(|started| started.parse().ok());
    for (name, rows) in &table.suites {
        for (index, column) in table.columns.iter().enumerate() {
            let cases: Vec<_> = rows.values().filter_map(|row| Some(row[index]?.case)).collect();
            if cases.is_empty() {
                continue;
            }
            // Both tell cases apart by class and name alone, and Jenkins reads a dot as the end of a package.
            let mut class = harmless(name).replace('.', "_");
            if runs.len() > 1 && table.columns.len() > 1 {
                class = format!("{}.{class}", harmless(&column.to_string()).replace(['.', ' '], "_"));
            }
            let mut suite = TestSuite::new(&class);
            suite.timestamp = report.timestamp;
            suite.set_time(duration(cases.iter().map(|case| case.seconds).sum()));
            suite.add_property(("backend", harmless(&column.backend).as_str()));
            suite.add_property(("kubernetes", harmless(&column.version).as_str()));
            suite.add_test_cases(cases.iter().map(|case| test_case(case, &class)));
            report.add_test_suite(suite);
        }
    }
    Ok(report.to_string()?)
}

fn test_case(case: &Case, class: &str) -> TestCase {
    let mut status = TestCaseStatus::success();
    if let Some(failure) = &case.failure {
        let (kind, name) = match failure.kind {
            FailureKind::Expectation => (NonSuccessKind::Failure, "expectation"),
            FailureKind::Scenario => (NonSuccessKind::Error, "scenario"),
            FailureKind::Cluster => (NonSuccessKind::Error, "cluster"),
        };
        status = TestCaseStatus::non_success(kind);
        // GitLab shows the element's text alone, so the summary is there too.
        status.set_type(name).set_message(one_line(&failure.summary)).set_description(failure.text());
    } else if case.outcome == Outcome::Ignored {
        status = TestCaseStatus::skipped();
        status.set_message(one_line(case.reason.as_deref().unwrap_or_default()));
    }
    let mut test = TestCase::new(harmless(&case.name), status);
    test.set_classname(class).set_time(duration(case.seconds));
    test.extra.insert("file".into(), harmless(&case.at.file).into());
    test
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
