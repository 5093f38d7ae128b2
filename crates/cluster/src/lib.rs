//! A running cluster for kubetrial: backends, binaries, simulated nodes and programs under test.
//!
//! This crate is a part of `kubetrial` and has no stable interface of its own.
#![allow(missing_docs)]

pub mod binaries;
pub mod chart_api;
pub mod control_plane;
pub mod log;
pub mod proxy;
mod ring;
pub mod simulate;

pub use ring::Window;
