//! Prints an audit as text or JSON. Both come from one result, so they cannot disagree.

use std::io::IsTerminal;

use clap::builder::styling::{AnsiColor, Style};
use itertools::Itertools;
use kubetrial_report::{count, one_line};
use serde_json::json;

use super::findings::{Audit, Audited, Remark, Rule};
use super::fleet::{AuditNodes, BROKEN, Member};

/// Raised only when a field is removed or changes its meaning.
const JSON_VERSION: u32 = 1;
/// Their notes all read the same, so they are printed as one.
const ALIKE: [Rule; 2] = [Rule::NotAudited, Rule::FitsWindows];
const FINDING: Style = AnsiColor::Red.on_default().bold();
const NOTE: Style = AnsiColor::Cyan.on_default();
const HEADING: Style = Style::new().bold();
const PLAIN: Style = Style::new();

pub fn json(audit: &Audit) -> String {
    let object = |it: &Audited| json!({"kind": it.kind, "name": it.name, "findings": it.findings, "notes": it.notes});
    let document = json!({
        "version": JSON_VERSION,
        "findings": audit.findings(),
        "failing": audit.fatal_findings(),
        "workloads": audit.workloads,
        "objects": audit.objects.iter().map(object).collect_vec(),
        "notes": audit.notes,
    });
    format!("{document:#}\n")
}

pub fn text(audit: &Audit, fleet: &AuditNodes) -> String {
    let colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut page = Page { text: String::new(), colour };
    page.table(audit, fleet);
    for audited in audit.all() {
        for finding in &audited.findings {
            page.remark(("finding:", FINDING), &title(audited), finding);
        }
    }
    let notes = || audit.all().flat_map(|audited| audited.notes.iter().map(move |note| (title(audited), note)));
    for (title, note) in notes().filter(|(_, note)| !ALIKE.contains(&note.rule)) {
        page.remark(("note:", NOTE), &title, note);
    }
    for rule in ALIKE {
        let (titles, alike): (Vec<_>, Vec<_>) = notes().filter(|(_, note)| note.rule == rule).unzip();
        match alike[..] {
            [] => {}
            [only] => page.remark(("note:", NOTE), &titles[0], only),
            [first, ..] => {
                let remark = Remark { fix: first.fix.clone(), ..Remark::new(rule, &first.message, titles) };
                page.remark(("note:", NOTE), "each of these", &remark);
            }
        }
    }
    for note in &audit.notes {
        page.text += &format!("\n{} {}\n", page.paint("note:", NOTE), indented(note));
    }

    let workloads = count(audit.workloads.len(), "workload");
    let flagged = audit.workloads.iter().filter(|workload| !workload.findings.is_empty()).count();
    let summary = match audit.findings() {
        0 => page.paint(&format!("no findings in {workloads}"), AnsiColor::Green.on_default()),
        findings => {
            let others = audit.objects.iter().filter(|object| !object.findings.is_empty()).count();
            let others = if others == 0 { String::new() } else { format!(" and {}", count(others, "other object")) };
            page.paint(&format!("{} in {flagged} of {workloads}{others}", count(findings, "finding")), FINDING)
        }
    };
    let is_spared = audit.findings() > 0 && audit.fatal_findings() == 0;
    format!("{}\n{summary}{}\n", page.text, if is_spared { ", which only --strict makes a failure" } else { "" })
}

/// Keeps a message of several lines under its heading.
fn indented(text: &str) -> String {
    text.trim_end().lines().map(one_line).join("\n    ")
}

struct Page {
    text: String,
    colour: bool,
}

type GridCell = (String, Style);

impl Page {
    fn paint(&self, text: &str, style: Style) -> String {
        if self.colour { format!("{style}{text}{style:#}") } else { text.into() }
    }

    fn table(&mut self, audit: &Audit, fleet: &AuditNodes) {
        let mut headings = vec!["workload", "plain"];
        headings.extend((!fleet.taints.is_empty()).then_some("pool"));
        headings.extend(BROKEN.map(|(_, name)| name));
        headings.push("leaves a lost node");
        let mut rows: Vec<Vec<GridCell>> =
            vec![headings.into_iter().map(|heading| (heading.into(), HEADING)).collect()];
        rows.extend(audit.workloads.iter().map(|workload| cells(workload, fleet)));

        let painted = rows.iter().map(|row| row.iter().map(|(text, style)| self.paint(text, *style)));
        self.text = kubetrial_model::aligned(painted) + "\n";
    }

    fn remark(&mut self, (level, style): (&str, Style), title: &str, remark: &Remark) {
        let (level, title, message) = (self.paint(level, style), self.paint(title, HEADING), one_line(&remark.message));
        let why_a_note = if remark.accepted {
            ", accepted"
        } else if remark.is_meant {
            ", meant"
        } else {
            ""
        };
        self.text += &format!("\n{level} {title} {message} [{}{why_a_note}]\n", remark.rule.name());
        for detail in &remark.details {
            self.text += &format!("  {}\n", indented(detail));
        }
        if let Some(fix) = &remark.fix {
            self.text += &format!("  {} {}\n", self.paint("help:", NOTE), indented(fix));
        }
    }
}

fn title(workload: &Audited) -> String {
    let hook = match workload.hooks.as_slice() {
        [] => None,
        [phase] => Some(format!("{phase} hook")),
        _ => Some("hook".into()),
    };
    let asides: Vec<String> =
        hook.into_iter().chain(workload.namespace.iter().map(|name| format!("in {name}"))).collect();
    let asides = if asides.is_empty() { String::new() } else { format!(" ({})", asides.join(", ")) };
    one_line(&format!("{}/{}{asides}", workload.kind, workload.name))
}

fn cells(workload: &Audited, fleet: &AuditNodes) -> Vec<GridCell> {
    let flagged = |rule| workload.has_finding(rule);
    let cell =
        |text: &str, is_flagged: bool| if is_flagged { (text.to_uppercase(), FINDING) } else { (text.into(), PLAIN) };
    let fits = |among: &dyn Fn(&Member) -> bool| {
        fleet.members.iter().zip(&workload.nodes).any(|(member, row)| among(member) && row.fits)
    };
    let unknown = workload.nodes.is_empty();
    let word = |fits| {
        if unknown {
            "?"
        } else if fits {
            "fits"
        } else {
            "-"
        }
    };

    let mut cells = vec![(title(workload), PLAIN)];
    cells.push(match flagged(Rule::Refused) {
        true => cell("refused", true),
        false => cell(word(fits(&|member| !member.in_pool && !member.is_broken())), false),
    });
    if !fleet.taints.is_empty() {
        cells.push(match (flagged(Rule::MissesPool), flagged(Rule::EvictedFromPool)) {
            (true, _) => cell("misses", true),
            (_, true) => cell("evicted", true),
            _ => cell(word(fits(&|member| member.in_pool && !member.is_broken())), false),
        });
    }
    for (state, _) in BROKEN {
        let fits = fits(&|member| member.node.state == state);
        cells.push(cell(word(fits), fits && flagged(Rule::FitsBrokenNode)));
    }
    let leaves = match workload.eviction.first().map(|eviction| eviction.after_seconds) {
        None => word(false).into(),
        Some(None) => "never".into(),
        Some(Some(seconds)) => format!("after {seconds}s"),
    };
    cells.push(cell(&leaves, flagged(Rule::NeverLeavesUnreachableNode)));
    cells
}
