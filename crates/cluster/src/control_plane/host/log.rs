//! Picks the part of a log that explains a failure. A Go program's last lines are often just stacks or usage.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::log::Log;

const LINES: usize = 25;
const LINE_WIDTH: usize = 600;
const BYTES_READ: u64 = 1 << 20;

/// Where the output of a process or container goes.
#[derive(Clone)]
pub enum Output {
    File(PathBuf),
    Followed(Log),
}

impl From<PathBuf> for Output {
    fn from(file: PathBuf) -> Self {
        Self::File(file)
    }
}

impl Output {
    pub fn tail(&self) -> String {
        excerpt(&self.end())
    }

    /// Some thousands of lines, uncut.
    pub fn end(&self) -> String {
        match self {
            Self::File(file) => end(file),
            Self::Followed(log) => log.end(),
        }
    }
}

fn end(log: &Path) -> String {
    let mut bytes = Vec::new();
    let _shown_as_empty = File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES_READ)))?;
        file.take(BYTES_READ).read_to_end(&mut bytes)
    });
    String::from_utf8_lossy(&bytes).into_owned()
}

/// `headline`, and under it the end of a log.
pub fn quote(headline: &str, log: &Output) -> String {
    match log.tail().as_str() {
        "" => format!("{headline}. Its log is empty."),
        tail => format!("{headline}. The end of its log:\n  {}", tail.replace('\n', "\n  ")),
    }
}

fn excerpt(log: &str) -> String {
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(LINES));
    // A Go program gives its reason first, and then pages of stacks or of usage.
    const REASONS: [&str; 4] = ["panic: ", "fatal error: ", "Error: ", "flag provided but not defined"];
    let reason = earlier.iter().rposition(|line| REASONS.iter().any(|reason| line.starts_with(reason)));
    let opening = reason.map(|at| earlier[at..].iter().copied().take(6).chain(["…"]));
    opening.into_iter().flatten().chain(last.iter().copied()).map(shortened).collect::<Vec<_>>().join("\n")
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(LINE_WIDTH) {
        Some((at, _)) => format!("{}…", &line[..at]),
        None => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_shown_above_pages_of_stacks() {
        let shown = excerpt(&format!("starting\npanic: nil map\n{}last\n", "goroutine\n".repeat(500)));
        assert!(shown.starts_with("panic: nil map\n") && shown.ends_with("goroutine\nlast"), "{shown}");
        assert!(shown.lines().count() < 40);
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        assert_eq!(excerpt(&"é".repeat(5000)), format!("{}…", "é".repeat(LINE_WIDTH)));
    }
}
