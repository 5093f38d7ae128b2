//! Decides, look by look, when a wait is over. It reads no clock and no cluster: the caller does what it says.
//!
//! Watches of different kinds lag differently, so nothing counts before a consistent read; and a finding that rests
//! on a component's last word counts only after that component has been made to speak again. Time running out can
//! only ever fail a wait.

use std::time::Instant;

use crate::Doubts;

/// A confirmation is spoilt by a pod that changes meanwhile. Past the deadline, it gets this many more tries.
const LATE_CONFIRMATIONS: usize = 3;

/// What a look at the watch cache showed.
pub struct Look<'a> {
    pub at: Instant,
    /// `None` if the expectation does not hold.
    pub doubts: Option<&'a Doubts>,
    /// The pods' revisions.
    pub pods: Vec<u64>,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Pass,
    Fail,
    /// Settle these doubts, if there are any, then make a consistent read, and look again.
    Confirm(Doubts),
    /// Look again at the next change, or at this time.
    Watch(Instant),
}

pub struct Waiter {
    deadline: Instant,
    /// If the last step was a confirmation: of which doubts, and the pods before it.
    confirmed: Option<(Doubts, Vec<u64>)>,
    late_confirmations: usize,
}

impl Waiter {
    pub fn until(deadline: Instant) -> Self {
        Self { deadline, confirmed: None, late_confirmations: 0 }
    }

    pub fn extend_to(&mut self, deadline: Instant) {
        (self.deadline, self.confirmed) = (self.deadline.max(deadline), None);
    }

    pub fn step(&mut self, Look { at, doubts, pods }: Look) -> Next {
        let (is_late, confirmed) = (at >= self.deadline, self.confirmed.take());
        match (doubts, confirmed) {
            (Some(doubts), Some((settled, before)))
                if doubts.is_empty() || doubts.is_subset(&settled) && pods == before =>
            {
                Next::Pass
            }
            (None, _) if !is_late => Next::Watch(self.deadline),
            (None, Some(_)) => Next::Fail,
            (Some(_), _) if self.late_confirmations > LATE_CONFIRMATIONS => Next::Fail,
            (doubts, _) => {
                let doubts = doubts.cloned().unwrap_or_default();
                self.late_confirmations += usize::from(is_late);
                self.confirmed = Some((doubts.clone(), pods));
                Next::Confirm(doubts)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Doubt;

    /// Feeds a waiter with a deadline of 10 s looks of (second, finding, pod revision), and names its answers.
    fn answers(looks: &[(u64, Option<&Doubts>, u64)]) -> String {
        let start = Instant::now();
        let mut waiter = Waiter::until(start + Duration::from_secs(10));
        let answers = looks.iter().map(|&(second, doubts, pod)| {
            match waiter.step(Look { at: start + Duration::from_secs(second), doubts, pods: vec![pod] }) {
                Next::Pass => "pass",
                Next::Fail => "fail",
                Next::Confirm(doubts) if doubts.is_empty() => "read",
                Next::Confirm(_) => "confirm",
                Next::Watch(_) => "watch",
            }
        });
        answers.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn what_holds_only_in_the_watch_cache_does_not_pass() {
        let holds = Some(&Doubts::new());
        assert_eq!(answers(&[(0, holds, 1), (0, None, 1), (1, holds, 1), (1, holds, 2)]), "read watch read pass");
    }

    #[test]
    fn the_deadline_fails_a_wait_only_after_a_consistent_read() {
        assert_eq!(answers(&[(9, None, 1), (10, None, 1), (10, None, 1)]), "watch read fail");
        assert_eq!(answers(&[(10, None, 1), (10, Some(&Doubts::new()), 1)]), "read pass");
    }

    #[test]
    fn a_doubt_is_settled_by_an_answer_and_never_by_time() {
        let doubted = Some(&Doubts::from([Doubt::Scheduler]));
        assert_eq!(answers(&[(0, doubted, 1), (60, doubted, 1)]), "confirm pass");
        assert_eq!(answers(&[(0, Some(&Doubts::new()), 1), (0, doubted, 1), (60, None, 2)]), "read confirm fail");
        let restless: Vec<_> = (10..15).map(|second| (second, doubted, second)).collect();
        assert_eq!(answers(&restless), "confirm confirm confirm confirm fail");
    }
}
