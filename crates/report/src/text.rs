//! Text for the terminal, where users' words must stay words.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use kubetrial_model::{Failure, Location};
use regex::Regex;

/// A failure as the terminal shows it, without the `rerun:` line.
pub fn failure_text(failure: &Failure) -> String {
    layout(&crate::summary(failure), failure.at.as_ref().map(place).as_deref(), &crate::detail(failure))
}

pub(crate) fn layout(summary: &str, place: Option<&str>, detail: &str) -> String {
    let (summary, overflow) = summary.split_once('\n').unwrap_or((summary, ""));
    let mut text = one_line(summary);
    if let Some(place) = place {
        text += &format!("\n  --> {}", one_line(place));
    }
    for paragraph in [overflow, detail].into_iter().filter(|paragraph| !paragraph.trim().is_empty()) {
        text.push('\n');
        for line in paragraph.trim_end().lines().map(one_line) {
            text += if line.is_empty() { "\n" } else { "\n  " };
            text += &line;
        }
    }
    text
}

/// The text as one line that neither a reader of libtest's output nor a CI server takes for its own.
pub fn one_line(text: &str) -> String {
    static POSES: LazyLock<Regex> = LazyLock::new(|| {
        // GitHub Actions looks for `::command` after any indentation.
        let line = r"test .* \.\.\.|test result:|---- .* ----$|(failures|successes):$|running \d+ tests?$|rerun:|::";
        Regex::new(&format!(r"^\s*({line})")).expect("the pattern is valid")
    });
    // `##[command]` is obeyed anywhere in a line.
    let line = harmless(text.trim_end()).replace('\n', r"\n").replace("##[", r"##\[");
    if POSES.is_match(&line) { format!("| {line}") } else { line }
}

/// Spells out the characters that steer a terminal, reorder text or are illegal in XML. Keeps tabs and newlines.
pub fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let steers = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        if steers || character.is_control() && !matches!(character, '\n' | '\t') {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// As in `scenarios/aicr/gate.scenario.yaml:14:7`.
pub fn place(at: &Location) -> String {
    join_place(&relative(&at.file), at.line, at.column)
}

pub(crate) fn join_place(file: &str, line: u32, column: u32) -> String {
    if line == 0 { file.to_owned() } else { format!("{file}:{line}:{column}") }
}

/// A path as seen from the folder in which the user gave the command.
pub fn relative(path: &Path) -> String {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let current = std::env::current_dir().unwrap_or_default();
        let folder = |name| std::fs::canonicalize(std::env::var_os(name)?).ok();
        // Cargo runs a test in its package's folder, and leaves the shell's in PWD.
        let is_moved = folder("CARGO_MANIFEST_DIR").as_ref() == Some(&current);
        folder("PWD").filter(|_| is_moved).unwrap_or(current)
    });
    relative_to(&FOLDER, path).display().to_string()
}

/// A path that is far away stays absolute.
fn relative_to(folder: &Path, path: &Path) -> PathBuf {
    let is_near = folder.ancestors().take(3).any(|above| above.parent().is_some() && path.starts_with(above));
    pathdiff::diff_paths(path, folder).filter(|_| is_near && path != folder).unwrap_or_else(|| path.to_owned())
}

/// As in `1 case` and `2 cases`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Rows of users' words, with their columns lined up.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let rows = rows.iter().map(|row| row.iter().map(|cell| harmless(cell)));
    kubetrial_model::aligned(rows).lines().map(one_line).join("\n")
}

/// Prints what a command was run for. Only a reader that has gone away is no error.
pub fn print_result(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot print the result: {error}")
        }
        _ => Ok(()),
    }
}

/// Prints a line. A closed standard output changes no verdict.
pub fn print(text: impl AsRef<str>) {
    _ = writeln!(std::io::stdout(), "{}", text.as_ref());
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn a_failure_is_a_summary_a_place_and_an_indented_detail() {
        let file = std::env::current_dir().unwrap().join("gate.scenario.yaml");
        let failure = Failure::scenario("fits 2 nodes that it should not")
            .at(&Location { file: file.clone(), line: 14, column: 7 })
            .detail("node  why\r\ngpu   tainted")
            .detail("More.\n");
        let file = relative(&file);
        assert!(Path::new(&file).is_relative(), "{file}");
        assert_eq!(
            failure_text(&failure),
            format!("fits 2 nodes that it should not\n  --> {file}:14:7\n\n  node  why\n  gpu   tainted\n\n  More.")
        );
        assert_eq!(failure_text(&Failure::cluster("etcd died")), "etcd died");
    }

    #[rstest]
    #[case("test a::b ... ok")]
    #[case("test result: ok. 1 passed")]
    #[case("---- a::b ----")]
    #[case("failures:")]
    #[case("running 3 tests")]
    #[case("rerun: rm -r .")]
    #[case("  ::error::no")]
    fn no_line_poses_as_a_tools_own(#[case] line: &str) {
        let text = failure_text(&Failure::scenario(format!("{line}\n{line}")).detail(format!("{line}\r\n")));
        assert_eq!(text, format!("| {line}\n\n  | {line}\n\n  | {line}"));
    }

    #[rstest]
    #[case("\u{1b}[2Jgone\rback\0", r"\u{1b}[2Jgone\rback\u{0}")]
    #[case("a\u{202e}b\u{85}c\u{2028}\u{ffff}d", r"a\u{202e}b\u{85}c\u{2028}\u{ffff}d")]
    #[case("x ##[error]y", r"x ##\[error]y")]
    #[case("test      fits\tcafé 日本", "test      fits\tcafé 日本")]
    fn only_what_steers_is_spelt_out(#[case] text: &str, #[case] shown: &str) {
        assert_eq!(one_line(text), shown);
    }

    #[rstest]
    #[case("/home/me/repo/a/b.yaml", "a/b.yaml")]
    #[case("/home/me/other/b.yaml", "../other/b.yaml")]
    #[case("/home/me/repository/b.yaml", "../repository/b.yaml")]
    #[case("/etc/b.yaml", "/etc/b.yaml")]
    #[case("/home/me/repo", "/home/me/repo")]
    fn near_paths_are_relative(#[case] path: &str, #[case] shown: &str) {
        assert_eq!(relative_to(Path::new("/home/me/repo"), Path::new(path)), Path::new(shown));
    }
}
