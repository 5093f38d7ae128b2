//! Two changes at once. There are far more than any run can try, so they are made on demand, related ones first.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::Itertools;

use crate::singles::Single;
use crate::{Segment, Variant};

/// `singles` are in the order of their rank.
pub fn after_singles(singles: Vec<Single>) -> impl Iterator<Item = Variant> + Send {
    let singles: Arc<[Single]> = singles.into();
    let count = singles.len();
    let any = (0..count).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
    let pairs = related(singles.clone(), true).interleave(related(singles.clone(), false).interleave(any));
    let chosen = (0..count).map(|only| vec![only]).chain(pairs.map(|(first, second)| vec![first, second]));
    chosen.filter_map(move |indexes| {
        let parts = indexes.into_iter().map(|index| &singles[index]).collect_vec();
        if let [first, second] = parts[..]
            && collide(first, second)
        {
            return None;
        }
        let why = parts.iter().map(|part| &part.why).join(", and ");
        Some(Variant { edits: parts.iter().map(|part| part.edit.clone()).collect(), why })
    })
}

/// One would undo the other, or move the item that it changes.
fn collide(first: &Single, second: &Single) -> bool {
    let reach = |single: &Single| match single.edit.path.0.last() {
        Some(Segment::Index(_)) if single.edit.value.is_none() => single.edit.path.parent().unwrap_or_default(),
        _ => single.edit.path.clone(),
    };
    reach(first).overlaps(&reach(second))
}

/// Each switch with the changes beside and below it, or else each number with the numbers beside it, in turns.
fn related(singles: Arc<[Single]>, of_switches: bool) -> impl Iterator<Item = (usize, usize)> + Send {
    let is_number = |single: &Single| single.edit.value.as_ref().is_some_and(|value| value.is_number());
    let leads = |single: &Single| if of_switches { single.is_switch } else { is_number(single) };
    // What is switched off has less to go wrong.
    let leaders =
        singles.iter().positions(leads).sorted_by_key(|&index| singles[index].edit.value == Some(false.into()));
    let mut turns: VecDeque<_> = leaders.map(|leader| (leader, 0)).collect();
    std::iter::from_fn(move || {
        while let Some((leader, next)) = turns.pop_front() {
            let path = &singles[leader].edit.path.0;
            let parent = &path[..path.len() - 1];
            let is_related = |other: &Single| {
                let own = &other.edit.path.0;
                own.starts_with(parent) && own != path && (of_switches || (own.len() == path.len() && is_number(other)))
            };
            if let Some(offset) = singles[next..].iter().position(is_related) {
                turns.push_back((leader, next + offset + 1));
                return Some((leader, next + offset));
            }
        }
        None
    })
}
