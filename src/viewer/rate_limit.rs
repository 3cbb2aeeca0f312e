//! A token bucket that holds one second's worth.

use std::time::{Duration, Instant};

pub(super) struct RateLimit {
    interval: Duration,
    /// When the bucket is full again.
    full_at: Instant,
}

impl RateLimit {
    pub fn per_second(count: u32) -> Self {
        Self { interval: Duration::from_secs(1) / count, full_at: Instant::now() }
    }

    /// Takes a token, or says how long it is until there is one.
    pub fn take(&mut self, now: Instant) -> Result<(), Duration> {
        let full_at = self.full_at.max(now) + self.interval;
        match (full_at - now).saturating_sub(Duration::from_secs(1)) {
            Duration::ZERO => self.full_at = full_at,
            wait => return Err(wait),
        }
        Ok(())
    }
}

#[test]
fn burst_of_a_second_passes_and_then_the_rate() {
    let (mut limit, now) = (RateLimit::per_second(10), Instant::now());
    let mut passing = |at| (0..100).filter(|_| limit.take(at).is_ok()).count();
    assert_eq!([0, 300, 60_000].map(|ms| passing(now + Duration::from_millis(ms))), [10, 3, 10]);
}
