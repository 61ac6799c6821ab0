//! When to try again, and when to give up.

use std::time::{Duration, Instant};

/// Doubles from 25 ms to 2 s. The jitter keeps tasks that collided from colliding again.
pub fn backoff(attempt: u32) -> Duration {
    let ceiling = (25u64 << attempt.min(7)).min(2000);
    Duration::from_millis(fastrand::u64(ceiling / 2..=ceiling))
}

/// Measures how long faults have gone on with no progress between them.
pub struct Patience {
    limit: Duration,
    stuck_since: Option<Instant>,
}

impl Patience {
    pub fn new(limit: Duration) -> Patience {
        Patience {
            limit,
            stuck_since: None,
        }
    }

    pub fn progress(&mut self) {
        self.stuck_since = None;
    }

    /// Notes a fault that began at `since`. Says whether to try again.
    pub fn allows_retry(&mut self, since: Instant) -> bool {
        self.stuck_since.get_or_insert(since).elapsed() < self.limit
    }
}
