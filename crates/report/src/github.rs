//! Writes GitHub Actions' annotations and step summary, so that a failure shows at its line without opening the log.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use kubetrial_model::{Location, Outcome};

use crate::{Change, Run, Table, count, failure_text, harmless, one_line, relative};

/// GitHub keeps no more errors for a step.
const MOST_ANNOTATIONS: usize = 10;
/// GitHub drops a summary above 1 MiB, and one step may run kubetrial several times.
const MOST_SUMMARY_BYTES: usize = 100_000;
const MOST_FAILURE_CHARACTERS: usize = 4_000;

pub fn is_active() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// An error at a line of a pull request.
pub struct Annotation {
    pub at: Location,
    pub title: String,
    pub text: String,
}

pub fn annotate(run: &Run) {
    let failures = run.cases.iter().filter_map(|case| {
        let Outcome::Failed(failure) = &case.verdict.outcome else { return None };
        let can_be_shown = |file: &Path| WORKSPACE.is_none() || in_workspace(file).is_some();
        let at = failure.at.as_ref().filter(|at| can_be_shown(&at.file)).unwrap_or(&case.at).clone();
        Some(Annotation { at, title: case.name.clone(), text: shortened(failure_text(failure)) })
    });
    // A broken install fails each of its cases in the same words.
    write_annotations(failures.unique_by(|failure| failure.text.clone()), "The job summary", "more failure");
}

/// For a command's findings, all of which it has printed.
pub fn annotate_log(findings: impl Iterator<Item = Annotation>) {
    write_annotations(findings, "The log", "more finding");
}

/// They go to standard error, which GitHub reads too, so that JSON stays JSON.
fn write_annotations(mut annotations: impl Iterator<Item = Annotation>, elsewhere: &str, noun: &str) {
    if !is_active() {
        return;
    }
    for Annotation { at, title, text } in annotations.by_ref().take(MOST_ANNOTATIONS) {
        let file = property(&in_workspace(&at.file).unwrap_or_else(|| relative(&at.file)));
        let (line, column, title) = (at.line.max(1), at.column.max(1), property(&title));
        _ = writeln!(std::io::stderr(), "::error file={file},line={line},col={column},title={title}::{}", data(&text));
    }
    if let rest @ 1.. = annotations.count() {
        _ = writeln!(std::io::stderr(), "::warning title=kubetrial::{elsewhere} has {}.", count(rest, noun));
    }
}

static WORKSPACE: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::fs::canonicalize(std::env::var_os("GITHUB_WORKSPACE")?).ok());

fn in_workspace(file: &Path) -> Option<String> {
    Some(file.strip_prefix(WORKSPACE.as_ref()?).ok()?.display().to_string())
}

fn data(text: &str) -> String {
    harmless(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

fn shortened(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(MOST_FAILURE_CHARACTERS) {
        text.replace_range(end.., "\n  (the log has the rest)");
    }
    text
}

/// Nobody asked for the summary, so a fault here is only a warning.
pub fn write_step_summary(table: &Table) {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| is_active() && !path.is_empty()) else {
        return;
    };
    let file = std::fs::OpenOptions::new().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(summary(table).as_bytes())) {
        _ = writeln!(std::io::stderr(), "warning: cannot write the step summary {}: {error}", path.display());
    }
}

fn summary(table: &Table) -> String {
    let mut text = format!("### kubetrial: {}\n\n", table.total());
    for (index, row) in table.overview().iter().enumerate() {
        text += &format!("| {} |\n", row.iter().map(|cell| markdown(cell)).join(" | "));
        if index == 0 {
            text += &format!("|{}\n", "---|".repeat(row.len()));
        }
    }
    let failures = table.failures();
    for (index, (column, cell)) in failures.iter().enumerate() {
        if text.len() > MOST_SUMMARY_BYTES {
            text += &format!("\nThe log has {}.\n", count(failures.len() - index, "more failure"));
            break;
        }
        let verb = if cell.change == Some(Change::NewlyFails) { "newly fails" } else { "fails" };
        let failure = shortened(cell.case.failure.as_ref().map(|failure| failure.text()).unwrap_or_default());
        let fence = "`".repeat(failure.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        let (name, column) = (markdown(&cell.case.name), markdown(&column.to_string()));
        text += &format!("\n#### {name} {verb} on {column}\n\n{fence}text\n{failure}\n{fence}\n");
    }
    text + "\n"
}

fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in one_line(text).chars() {
        if r"\`*_[]<>|~&#!$:@".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
