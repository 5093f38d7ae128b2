//! Cases, expectations, Kubernetes objects and verdicts, as plain data. Every other crate speaks in these.
//!
//! This crate is a part of `kubetrial` and has no stable interface of its own.
#![allow(missing_docs)]

mod access;
mod chart;
mod entry;
mod expect;
mod failure;
mod inquiry;
pub mod kind;
mod location;
mod matching;
mod node;
mod object;
mod refusal;
mod run;
mod scenario;
pub mod simulation;
mod source;
mod suggest;
mod suite;
mod table;
pub mod traffic;
mod verdict;
mod versions;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use access::*;
pub use chart::*;
pub use entry::Entry;
pub use expect::*;
pub use failure::*;
pub use inquiry::*;
pub use kind::{Key, Kind};
pub use location::*;
pub use matching::*;
pub use node::*;
pub use object::*;
pub use refusal::*;
pub use run::*;
pub use scenario::*;
pub use source::*;
pub use suggest::*;
pub use suite::*;
pub use table::aligned;
pub use verdict::*;
pub use versions::*;

/// Locks data that stays sound if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
