//! Paces a loop that asks the cluster until it answers as wanted, so that short waits stay short and none is endless.

use std::fmt::Display;
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// How long the cluster gets for anything of its own. Its slowest caches renew every 30 s.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Probe {
    started: Instant,
}

impl Probe {
    pub fn start() -> Self {
        Self { started: Instant::now() }
    }

    /// Call after an answer that was not yet the wanted one.
    pub async fn again(&self, waiting_for: impl Display) -> Result<()> {
        let waited = self.started.elapsed();
        if waited > PATIENCE {
            return Err(Error::TimedOut { what: waiting_for.to_string(), seconds: waited.as_secs() });
        }
        // Overshoots a wait by a tenth at most, without keeping a core busy during a long one.
        tokio::time::sleep((waited / 10).clamp(Duration::from_millis(1), Duration::from_millis(30))).await;
        Ok(())
    }
}
