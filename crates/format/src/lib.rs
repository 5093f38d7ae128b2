//! kubetrial's scenario format: YAML in, cases out, and cases back to YAML. Nothing here uses the network.
//!
//! This crate is a part of `kubetrial` and has no stable interface of its own.
#![allow(missing_docs)]

mod decode;
pub mod foreign;
mod grammar;
pub mod limits;
mod load;
mod schema;
pub mod write;
mod yaml;

pub use decode::nodes::parse_taint;
pub use load::*;
pub use schema::{FileKind, json_schema};
