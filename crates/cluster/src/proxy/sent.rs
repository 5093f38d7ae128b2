//! Which states of which objects a program has been sent. A controller reads from its cache, so nothing else
//! shows that it was told of a change.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

/// Between this many objects and twice as many are remembered: those that were sent last.
const OBJECTS: usize = 20_000;
const REVISIONS: usize = 16;

#[derive(Default)]
pub struct Sent {
    recent: HashMap<String, History>,
    older: HashMap<String, History>,
}

#[derive(Default)]
struct History {
    /// Rising.
    revisions: VecDeque<(u64, Instant)>,
    deleted: Option<Instant>,
}

impl Sent {
    pub fn note(&mut self, uid: String, revision: u64, is_deleted: bool, at: Instant) {
        if self.recent.len() >= OBJECTS {
            self.older = std::mem::take(&mut self.recent);
        }
        let history = self.recent.entry(uid).or_insert_with_key(|uid| self.older.remove(uid).unwrap_or_default());
        if history.revisions.back().is_none_or(|(last, _)| *last < revision) {
            if history.revisions.len() == REVISIONS {
                history.revisions.pop_front();
            }
            history.revisions.push_back((revision, at));
        }
        history.deleted = history.deleted.or(is_deleted.then_some(at));
    }

    pub fn revision(&self, uid: &str, at_least: u64) -> Option<Instant> {
        self.history(uid)?.revisions.iter().find(|(revision, _)| *revision >= at_least).map(|(_, at)| *at)
    }

    pub fn deletion(&self, uid: &str) -> Option<Instant> {
        self.history(uid)?.deleted
    }

    fn history(&self, uid: &str) -> Option<&History> {
        self.recent.get(uid).or_else(|| self.older.get(uid))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn it_tells_the_first_moment_and_forgets_only_what_is_long_unsent() {
        let (mut sent, first) = (Sent::default(), Instant::now());
        let later = first + Duration::from_secs(1);
        for (uid, revision, at) in [("idle", 1, first), ("a", 5, first), ("a", 5, later), ("a", 9, later)] {
            sent.note(uid.into(), revision, false, at);
        }
        for other in 0..3 * OBJECTS {
            sent.note(if other % 1000 == 0 { "a".into() } else { other.to_string() }, 2, false, later);
        }
        assert_eq!([5, 6, 10].map(|revision| sent.revision("a", revision)), [Some(first), Some(later), None]);
        assert_eq!((sent.revision("idle", 0), sent.deletion("a")), (None, None));
    }
}
