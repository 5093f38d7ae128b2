//! Searches for custom resources that show something about a CRD: one that a single CEL rule refuses, or one that
//! the CRD's next version breaks.
//!
//! It reads rules and schemas only to guess which objects are worth sending. Every result is the ruling of a [`Server`].
//!
//! This crate is a part of `kubetrial` and has no stable interface of its own.
#![allow(missing_docs)]

mod cel;
mod crash;
mod defaults;
pub mod diff;
mod draft;
mod examples;
pub mod fill;
mod hunt;
mod mend;
mod pool;
mod solve;
mod strings;
mod version;

use kubetrial_model::{Attempt, Failure, Inquiry, Ruling, Rulings};

pub use kubetrial_variants::{Path, Segment};
pub use version::as_sample;

/// An API server on which the CRDs in question are installed.
pub trait Server {
    fn inquire(&self, inquiry: Inquiry) -> Result<Rulings, Failure>;

    fn rule_on(&self, attempts: Vec<Attempt>) -> Result<Vec<Ruling>, Failure> {
        Ok(self.inquire(Inquiry { attempts, upgrade: Vec::new() })?.attempts)
    }
}
