//! The limits that `docs/format.md` states. They make a runaway file an error, before it can use up memory or time.

use std::time::Duration;

pub const FILE_MEGABYTES: usize = 16;
pub const FILE_BYTES: usize = FILE_MEGABYTES << 20;
pub const NESTING: usize = 128;
/// What the aliases of one file may expand to. Long strings count as several values.
pub const ALIAS_VALUES: usize = 1_000_000;
/// What all the cases of one file may hold together, each with its copy of the scenario.
pub const CASE_VALUES: usize = 10_000_000;
pub const NODES: usize = 5_000;
/// For `within`, `for` and `quiet`.
pub const WAIT: Duration = Duration::from_secs(24 * 60 * 60);
/// What the `steps` of one case may bring in together.
pub const INCLUDED_STEPS: usize = 1_000;
