//! Time for timeouts.

use std::time::Instant;

/// Counts only the time in which this process ran, provided that it is read several times a second.
/// A job that the batch system suspends then blames nobody when it wakes.
pub(crate) struct AwakeClock {
    read_at: Instant,
    seconds: f64,
}

impl AwakeClock {
    pub fn start() -> Self {
        Self { read_at: Instant::now(), seconds: 0.0 }
    }

    pub fn now(&mut self) -> f64 {
        let before = std::mem::replace(&mut self.read_at, Instant::now());
        self.seconds += (self.read_at - before).as_secs_f64().min(1.0);
        self.seconds
    }
}
