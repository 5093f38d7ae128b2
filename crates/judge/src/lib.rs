//! Decides whether an expectation holds, and when a wait is over. It takes values and a clock, never a cluster, so
//! moments that a real one passes through too quickly can be tested.
//!
//! This crate is a part of `kubetrial` and has no stable interface of its own.
#![allow(missing_docs)]

mod access;
mod answer;
mod conditions;
pub mod conduct;
pub mod explain;
mod fits;
mod impossible_values;
mod objects;
mod observation;
pub mod paths_check;
mod placement;
mod question;
pub mod refusal;
mod run;
mod selection;
mod settled;
#[cfg(test)]
mod tests;
mod waiter;
mod workload;

use std::collections::BTreeSet;

pub use access::Review;
pub use answer::judge_answer;
pub use conditions::{current_conditions, shows_generation};
pub use fits::workload_facts;
pub use impossible_values::check_excluded_values;
use kubetrial_model::{Failure, Key, Kind};
pub use objects::Target;
pub use observation::{Attempts, CronRun, Observation, PendingRemoval, Reach, Seen};
pub use question::Question;
pub use run::judge_run;
pub use selection::{describe as describe_selector, select};
pub use settled::{Strictness, settled};
pub use waiter::{Look, Next, Waiter};
pub use workload::{Workload, workloads};

/// A finding that holds may rest on what a component last wrote, while it is about to write otherwise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// It may be about to try an unschedulable pod again.
    Scheduler,
    /// Its controller has not tried since the action.
    Controller(Key),
    /// What the objects of this kind say of other objects may be behind.
    Derived(Kind),
}

pub type Doubts = BTreeSet<Doubt>;
pub type Finding = Result<Doubts, Failure>;

/// Whether a failure will be shown. One that will not is spared its costly parts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Brief,
    Full,
}
