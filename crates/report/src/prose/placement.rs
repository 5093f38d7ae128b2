//! Puts a wrong placement into words, with a row for each node, since the scheduler's own message only counts them.

use std::time::Duration;

use itertools::Itertools;
use kubetrial_model::{Misplacement, NodeRow};

use crate::count;

pub fn summary(wrong: &Misplacement) -> String {
    use Misplacement::*;
    let pods = |number: &usize| count(*number, "pod");
    let when =
        |after: &Option<Duration>| after.map_or("never".to_owned(), |after| format!("after {}s", after.as_secs()));
    match wrong {
        NothingSelected => "no pod is selected, so nothing is checked".into(),
        NoPod => "it has no pod".into(),
        PodsRefused => "some of its pods were refused".into(),
        Count { found, expected } => format!("found {}, expected {expected}", pods(found)),
        Incomplete { found, wanted } => format!("it has {}, and wants {wanted}", pods(found)),
        Fits { extra, missing } => difference([(*extra, "fits"), (*missing, "does not fit")]),
        FitsUnknown(why) => format!("`fits` is not known: {why}"),
        Bound { extra, missing } => difference([(*extra, "is bound to"), (*missing, "is not bound to")]),
        ForeignNode(node) => format!("a pod is bound to {node}, a node that the scenario does not have"),
        Undecided { pod, why } => format!("{pod} is neither bound nor unschedulable: it {why}"),
        Unschedulable { found, pods: all, expected } => {
            format!("{found} of {} unschedulable, expected {expected}", pods(all))
        }
        OtherReason { expected } => format!("it is unschedulable, but not because of {expected}"),
        NoneUnschedulable => "no pod is unschedulable, so `because` checks nothing".into(),
        NoPodToEvict { of } => format!("{of} has no pod, so `eviction` checks nothing"),
        EvictionUnknown => "`eviction` is not known: its pods are of an earlier template".into(),
        Eviction { taint, found, expected } => {
            format!("under {taint} it is evicted {}, expected {}", when(found), when(expected))
        }
    }
}

fn difference(sides: [(usize, &str); 2]) -> String {
    let wrong = sides.into_iter().zip(["should not", "should"]).filter(|((nodes, _), _)| *nodes > 0);
    wrong.map(|((nodes, verb), should)| format!("{verb} {} that it {should}", count(nodes, "node"))).join(", and ")
}

/// One row for each node; in a large cluster, the wrong ones first, and only so many.
pub fn table(rows: &[NodeRow], is_about_binding: bool) -> String {
    const MOST: usize = 40;
    if rows.is_empty() {
        return "The scenario has no nodes.".to_owned();
    }
    let (word, actual): (&str, fn(&NodeRow) -> bool) =
        if is_about_binding { ("bound", |row| row.bound) } else { ("fits", |row| row.fits) };
    let is_wrong = |row: &NodeRow| row.expected.is_some_and(|expected| expected != actual(row));
    let mut shown: Vec<&NodeRow> = rows.iter().collect();
    if rows.len() > MOST {
        shown.sort_by_key(|row| !is_wrong(row));
        shown.truncate(MOST);
    }
    let has_expectation = rows.iter().any(|row| row.expected.is_some());
    let line = |node: &str, expected: &str, actual: &str, why: &str| {
        let cells = [Some(node), has_expectation.then_some(expected), Some(actual), Some(why)];
        cells.into_iter().flatten().map(str::to_owned).collect::<Vec<_>>()
    };
    let mut lines = vec![line("node", "expected", "actual", "why")];
    for row in shown {
        let seen = match (actual(row), is_wrong(row)) {
            (true, true) => word.to_uppercase(),
            (true, false) => word.to_owned(),
            (false, true) => "NO".to_owned(),
            (false, false) => "-".to_owned(),
        };
        let is_passed_over = is_about_binding && row.fits && !row.bound;
        let why = if is_passed_over { "it fits, but got no pod" } else { &row.why };
        lines.push(line(&row.node, if row.expected == Some(true) { word } else { "-" }, &seen, why));
    }
    if rows.len() > MOST {
        lines.push(vec![format!("and {} more", rows.len() - MOST)]);
    }
    kubetrial_model::aligned(lines)
}
