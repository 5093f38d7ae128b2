//! Starts a run's clusters ahead of their cases, a few at a time, and ends each after its last case.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use kubetrial_model::Failure;

use super::args::cores;
use crate::session::Session;
use crate::supervisor::memory;

/// A cluster that some cases need.
pub struct WantedCluster {
    pub open: Box<dyn FnOnce() -> Result<Session, Failure> + Send>,
    pub fixed_ports: Vec<u16>,
    pub cases: usize,
}

/// Clusters start in order. Cases must be begun in that order too: then the oldest cluster that is up
/// can always finish, and no limit here can block the run.
pub struct Clusters {
    slots: Mutex<Vec<Slot>>,
    changed: Condvar,
}

struct Slot {
    phase: ClusterPhase,
    cases_left: usize,
    fixed_ports: Vec<u16>,
}

enum ClusterPhase {
    Waiting,
    Starting,
    Up(Arc<Session>),
    Ending,
    Ended,
    Failed(Failure),
}

impl Clusters {
    pub fn new(wanted: &[WantedCluster]) -> Self {
        let slot = |wanted: &WantedCluster| Slot {
            phase: ClusterPhase::Waiting,
            cases_left: wanted.cases,
            fixed_ports: wanted.fixed_ports.clone(),
        };
        Self { slots: Mutex::new(wanted.iter().map(slot).collect()), changed: Condvar::new() }
    }

    /// Returns once every cluster has had its cases and ended.
    pub fn tend(&self, wanted: Vec<WantedCluster>, most_up: Option<NonZeroUsize>) {
        // A start keeps about two cores busy, with pauses that a second start can fill.
        let most_starting = (cores() / 2).max(2);
        let most_up = most_up.map_or_else(|| memory::room_for_clusters().min(2 * most_starting), NonZeroUsize::get);
        std::thread::scope(|scope| {
            for (index, wanted) in wanted.into_iter().enumerate() {
                let may_start = |slots: &[Slot]| {
                    let up = || slots.iter().filter(|slot| slot.is_up());
                    up().count() < most_up
                        && up().filter(|slot| matches!(slot.phase, ClusterPhase::Starting)).count() < most_starting
                        && !up().flat_map(|slot| &slot.fixed_ports).any(|port| wanted.fixed_ports.contains(port))
                };
                self.wait_until(may_start)[index].phase = ClusterPhase::Starting;
                scope.spawn(move || self.keep_up(index, wanted));
            }
        });
    }

    fn keep_up(&self, index: usize, wanted: WantedCluster) {
        let opened =
            catch_unwind(AssertUnwindSafe(wanted.open)).unwrap_or_else(|panic| Err(Failure::from_panic(&*panic)));
        let session = match opened {
            Ok(session) => Arc::new(session),
            Err(failure) => return self.set(index, ClusterPhase::Failed(failure)),
        };
        self.set(index, ClusterPhase::Up(session.clone()));
        self.wait_until(|slots| slots[index].cases_left == 0)[index].phase = ClusterPhase::Ending;
        drop(session);
        self.set(index, ClusterPhase::Ended);
    }

    /// Waits for a cluster, and gives it to one of its cases. An error is that of its start.
    pub fn lend<T>(&self, index: usize, case: impl FnOnce(&Session) -> T) -> Result<T, Failure> {
        let slots =
            self.wait_until(|slots| !matches!(slots[index].phase, ClusterPhase::Waiting | ClusterPhase::Starting));
        let session = match &slots[index].phase {
            ClusterPhase::Up(session) => session.clone(),
            ClusterPhase::Failed(failure) => return Err(failure.clone()),
            _ => unreachable!("a cluster ends only after its last case"),
        };
        drop(slots);
        let result = catch_unwind(AssertUnwindSafe(|| case(&session)));
        drop(session);
        let mut slots = self.wait_until(|_| true);
        slots[index].cases_left -= 1;
        if slots[index].cases_left == 0 {
            self.changed.notify_all();
        }
        result.map_err(|panic| Failure::from_panic(&*panic))
    }

    fn set(&self, index: usize, phase: ClusterPhase) {
        self.wait_until(|_| true)[index].phase = phase;
        self.changed.notify_all();
    }

    fn wait_until(&self, holds: impl Fn(&[Slot]) -> bool) -> MutexGuard<'_, Vec<Slot>> {
        let slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        self.changed.wait_while(slots, |slots| !holds(slots)).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot {
    fn is_up(&self) -> bool {
        matches!(self.phase, ClusterPhase::Starting | ClusterPhase::Up(_) | ClusterPhase::Ending)
    }
}
