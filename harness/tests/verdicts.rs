//! Runs the suites in `suites/`, whose cases pass or fail on purpose, and compares each with its `verdicts.txt`.
//!
//! A case that must fail could fail for another cause than its own, so its failure is pinned too:
//!
//! ```text
//! rules::pass::warnings  ok
//! rules::pass::later  ignored
//! rules::fail::denied::admitted  FAILED  an optional string that the failure must show
//!   expectation: the whole summary line
//!   expectation: another summary, where timing rightly decides between them
//! ```
//!
//! `KUBETRIAL_BLESS=1` rewrites the indented lines, and adds a row for a new case from its `pass` or `fail` folder.
//! It changes no verdict and no string to show.

mod common;

use std::collections::BTreeMap;
use std::path::Path;

use common::{Project, Ran, kubetrial, without_run_details};
use serde_json::{Value, json};

#[derive(Debug, Default)]
struct Row {
    verdict: String,
    shows: Option<String>,
    /// Each is `kind: summary`. The failure must be one of them.
    pins: Vec<String>,
}

/// A `verdicts.txt`, by test name.
struct Table(BTreeMap<String, Row>);

impl Table {
    fn parse(text: &str) -> Self {
        let mut rows = BTreeMap::new();
        let mut lines = text.lines().peekable();
        while let Some(line) = lines.next() {
            let mut columns = line.splitn(3, "  ").map(str::to_owned);
            let (name, verdict) = columns.next().zip(columns.next()).unwrap_or_else(|| panic!("no verdict: {line}"));
            let pins = std::iter::from_fn(|| lines.next_if(|line| line.starts_with("  ")));
            let row = Row { verdict, shows: columns.next(), pins: pins.map(|pin| pin.trim().into()).collect() };
            assert!(rows.insert(name, row).is_none(), "a second row for one case: {line}");
        }
        Self(rows)
    }

    fn text(&self) -> String {
        let mut lines = Vec::new();
        for (name, Row { verdict, shows, pins }) in &self.0 {
            lines.push([name, verdict].into_iter().chain(shows).cloned().collect::<Vec<_>>().join("  "));
            lines.extend(pins.iter().map(|pin| format!("  {pin}")));
        }
        lines.join("\n") + "\n"
    }

    fn bless(&mut self, seen: &[Seen]) {
        for case in seen {
            let verdict = match case.name.split("::").nth(1) {
                Some("pass") => Some("ok"),
                Some("fail") => Some("FAILED"),
                _ => None,
            };
            if let Some(verdict) = verdict {
                self.0.entry(case.name.clone()).or_insert(Row { verdict: verdict.into(), ..Row::default() });
            }
            if let (Some(row), Some(pin)) = (self.0.get_mut(&case.name), &case.pin)
                && row.verdict == case.verdict
                && !row.pins.contains(pin)
            {
                row.pins = vec![pin.clone()];
            }
        }
    }

    fn differences(&self, seen: &[Seen]) -> Vec<String> {
        let not_run = self.0.keys().filter(|name| seen.iter().all(|case| case.name != **name));
        let wrong = seen.iter().filter_map(|case| {
            Some(format!("{} {}\n{}", case.name, case.difference(self.0.get(&case.name))?, case.text))
        });
        wrong.chain(not_run.map(|name| format!("{name} was not run"))).collect()
    }
}

/// A case of the JSON report, in the words of a `verdicts.txt`.
struct Seen {
    name: String,
    verdict: &'static str,
    pin: Option<String>,
    /// The failure's summary and detail, without its file, whose name would show too many words.
    text: String,
}

impl Seen {
    fn new(case: &Value) -> Self {
        let failure = |key: &str| case["failure"][key].as_str().unwrap_or_default();
        let verdict = match case["outcome"].as_str().unwrap() {
            "passed" => "ok",
            "failed" => "FAILED",
            _ => "ignored",
        };
        let summary = without_run_details(failure("summary")).trim().replace('\n', r"\n");
        Self {
            name: case["name"].as_str().unwrap().into(),
            verdict,
            pin: (verdict == "FAILED").then(|| format!("{}: {summary}", failure("kind"))),
            text: format!("{}\n{}", failure("summary"), failure("detail")),
        }
    }

    fn difference(&self, row: Option<&Row>) -> Option<String> {
        let Some(row) = row else { return Some("is not in verdicts.txt".into()) };
        if row.verdict != self.verdict {
            return Some(format!("is {}, and should be {}", self.verdict, row.verdict));
        }
        if let Some(pin) = self.pin.as_ref().filter(|pin| !row.pins.contains(pin)) {
            return Some(format!("fails with\n  {pin}\nand is pinned to\n  {}\n", row.pins.join("\n  ")));
        }
        let missing = row.shows.as_ref().filter(|shows| !self.text.to_lowercase().contains(&shows.to_lowercase()))?;
        Some(format!("fails without showing {missing:?}"))
    }
}

fn check(suite: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suites").join(suite);
    let file = folder.join("verdicts.txt");
    let out = Project::new(&[]);
    // Failing cases mostly wait, and cases that overlap put their isolation to the test.
    let mut command = kubetrial(&["run", ".", "--test-threads", "6", "--json"]);
    let ran = Ran::from(command.arg(out.path("run.json")).current_dir(&folder).output().unwrap());
    ran.exits(1);
    let report: Value = out.read("run.json").parse().unwrap();
    let seen: Vec<_> = report["runs"][0]["cases"].as_array().unwrap().iter().map(Seen::new).collect();
    assert_eq!(ran.verdicts(), seen.iter().map(|case| (case.name.as_str(), case.verdict)).collect());

    let mut table = Table::parse(&std::fs::read_to_string(&file).unwrap());
    if std::env::var_os("KUBETRIAL_BLESS").is_some_and(|value| value == "1") {
        table.bless(&seen);
        std::fs::write(&file, table.text()).unwrap();
    }
    let wrong = table.differences(&seen);
    let advice = "For a new case or a reworded summary, run again with KUBETRIAL_BLESS=1 and read the diff.";
    assert!(wrong.is_empty(), "{} wrong:\n\n{}\n\n{advice}\n{}", wrong.len(), wrong.join("\n\n"), ran.stderr);
}

#[test]
fn blessing_mends_pins_and_never_a_verdict() {
    let failed = |name: &str, kind: &str, summary: &str| {
        Seen::new(&json!({"name": name, "outcome": "failed", "failure": {"kind": kind, "summary": summary}}))
    };
    let passed = |name: &str| Seen::new(&json!({"name": name, "outcome": "passed"}));
    let seen = [
        failed("s::fail::either", "expectation", "b"),
        failed("s::fail::new", "scenario", "a"),
        passed("s::fail::new-but-passes"),
        failed("s::fail::other-kind", "cluster", "a"),
        failed("s::fail::reworded", "expectation", "a and more"),
        failed("s::fail::silent", "expectation", "a"),
        failed("s::pass::broken", "expectation", "a"),
    ];
    let mut table = Table::parse(
        "\
s::fail::either  FAILED
  expectation: a
  expectation: b
s::fail::other-kind  FAILED
  expectation: a
s::fail::reworded  FAILED
  expectation: a
s::fail::silent  FAILED  cause
  expectation: a
s::pass::broken  ok
s::pass::gone  ok
",
    );
    let wrong = |table: &Table| {
        let names = table.differences(&seen).into_iter().map(|text| text.split([':', ' ']).nth(4).unwrap().to_owned());
        names.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(wrong(&table), "new new-but-passes other-kind reworded silent broken gone");

    table.bless(&seen);
    assert_eq!(wrong(&Table::parse(&table.text())), "new-but-passes silent broken gone");
    assert_eq!(table.0["s::fail::either"].pins.len(), 2);
}

#[test]
fn admission_status_and_isolation() {
    check("rules");
}

/// The longest, as its cases take turns on the nodes; its name makes it start first.
#[test]
fn a_pods_placement_settling_and_events() {
    check("pods");
}

#[test]
fn spellings_and_what_a_check_looks_at() {
    check("matching");
}

#[test]
fn an_operator_as_a_program() {
    check("programs");
}

#[test]
fn a_program_that_stands_in_for_its_workload() {
    check("runs");
}

#[cfg(target_os = "linux")]
#[test]
fn an_operator_in_its_sandbox() {
    check("pod");
}

#[test]
fn a_program_restarted_for_each_case() {
    check("restart");
}

#[test]
fn cluster_options_and_an_install_with_pods() {
    check("options");
}

#[test]
fn simulated_kubelets_volumes_and_templates() {
    check("simulation");
}

#[test]
fn charts_their_hooks_and_upgrades() {
    check("charts");
}

#[test]
fn counts_rights_and_further_steps() {
    check("steps");
}

#[test]
fn an_operators_conduct() {
    check("conduct");
}

#[test]
fn deleted_objects_and_checks_that_cannot_fail() {
    check("soundness");
}
