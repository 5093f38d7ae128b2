//! Columns of text, lined up in one way for failures, audits and reports.

use std::io::Write;

use itertools::Itertools;

/// One line for each row. Colours take no room, and a cell cannot start another column or row.
pub fn aligned(rows: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>) -> String {
    let mut table = tabwriter::TabWriter::new(Vec::new()).minwidth(0).ansi(true);
    for row in rows {
        let line = row.into_iter().map(|cell| cell.as_ref().replace('\t', " ").replace('\n', r"\n")).join("\t");
        writeln!(table, "{line}").expect("memory takes any text");
    }
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).lines().map(str::trim_end).join("\n")
}

#[test]
fn colours_and_separators_in_cells_move_no_column() {
    let rows = [["node", "why"], ["\u{1b}[1ma\u{1b}[0m", ""], ["b\tc\nd", "full"]];
    assert_eq!(aligned(rows), "node    why\n\u{1b}[1ma\u{1b}[0m\nb c\\nd  full");
}
