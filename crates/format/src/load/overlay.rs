//! Lays a case over its scenario, or an `unfixed` over its suite. It merges YAML, so every value keeps its own line.

use std::collections::HashMap;

use crate::decode::source_kind;
use crate::yaml::{Entry, Node};

/// Maps merge, all else is replaced, and null removes. The result has the place of `over`.
pub(super) fn overlay(base: &Node, over: &Node) -> Node {
    merge(base, over, Position::Top)
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    Top,
    Source,
    Helm,
    /// Here a null is kept: it tells Helm to drop the chart's own default.
    HelmValues,
    Whole,
    Other,
}

impl Position {
    fn below(self, key: &str) -> Self {
        match (self, key) {
            (Self::Top, "expect" | "patch") => Self::Whole,
            (Self::Top, "input" | "given" | "install") => Self::Source,
            (Self::Source, "helm") => Self::Helm,
            (Self::Helm, "values") | (Self::HelmValues, _) => Self::HelmValues,
            _ => Self::Other,
        }
    }
}

fn merge(base: &Node, over: &Node, position: Position) -> Node {
    if !base.is_map() || !over.is_map() || position == Position::Whole {
        return over.clone();
    }
    // Two sorts of source have no keys in common, and merged they would be neither.
    if position == Position::Source && source_kind(base).zip(source_kind(over)).is_some_and(|(old, new)| old != new) {
        let is_removal = |entry: &&Entry| entry.value.is_null();
        return over.with_entries(over.entries().iter().filter(|entry| !is_removal(entry)).cloned());
    }
    let mut merged: Vec<Option<Entry>> = base.entries().iter().cloned().map(Some).collect();
    let positions: HashMap<&str, usize> = base.entries().iter().map(Entry::name).zip(0..).collect();
    for entry in over.entries() {
        let kept = !entry.value.is_null() || position == Position::HelmValues;
        match positions.get(entry.name()) {
            Some(&index) => {
                let value = merge(&base.entries()[index].value, &entry.value, position.below(entry.name()));
                merged[index] = kept.then(|| Entry { key: entry.key.clone(), value });
            }
            None => merged.push(kept.then(|| entry.clone())),
        }
    }
    over.with_entries(merged.into_iter().flatten())
}
