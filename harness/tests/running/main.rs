//! The runner and its supervisors, as a user meets them.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

mod choosing;
mod clusters;
mod faults;
mod library;
mod sandbox;
mod site;
mod starvation;
mod warm;
