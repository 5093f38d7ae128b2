//! Tests Kubernetes operators, charts and policies with short YAML scenarios on a real control plane.
//!
//! The library runs a folder of scenarios under `cargo test` and `cargo nextest`, with one test for each
//! case. Declare a test target that has its own `main`:
//!
//! ```toml
//! [[test]]
//! name = "cluster"
//! harness = false
//! ```
//!
//! Then call [`Runner`] from `tests/cluster.rs`. The `kubetrial` command runs the same scenarios without Cargo.

mod cli;
mod commands;
mod git;
mod logging;
mod parallel;
mod paths;
mod recording;
mod runner;
mod session;
mod shell;
mod supervisor;
mod witnesses;
mod writing;

#[doc(hidden)]
pub use commands::main as command_line;
pub use runner::Runner;
