//! What a cluster takes from this machine, held so that none of it outlives this process.

pub mod container;
pub mod docker;
pub mod folder;
pub mod janitor;
pub mod log;
pub mod net;
pub mod process;
pub mod running;
