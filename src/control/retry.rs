//! When to try again, and when to give up.

use std::time::{Duration, Instant};

const FIRST_DELAY_MILLISECONDS: u64 = 25;
const LONGEST_DELAY_MILLISECONDS: u64 = 2000;
/// The longest delay has been reached by then, and more would in the end overflow.
const MOST_DOUBLINGS: u32 = 7;

/// How long to wait after the failure of an attempt, counted from 0. The delay doubles each time, and up to
/// half of it is taken off at random, so that tasks that collided do not collide again.
pub fn backoff(attempt: u32) -> Duration {
    let doubled = FIRST_DELAY_MILLISECONDS << attempt.min(MOST_DOUBLINGS);
    let ceiling = doubled.min(LONGEST_DELAY_MILLISECONDS);
    Duration::from_millis(fastrand::u64(ceiling / 2..=ceiling))
}

/// Limits how long failures may go on with no progress between them. This is what `--retry-for` sets.
pub struct RetryBudget {
    limit: Duration,
    failing_since: Option<Instant>,
}

impl RetryBudget {
    pub fn new(limit: Duration) -> RetryBudget {
        RetryBudget {
            limit,
            failing_since: None,
        }
    }

    /// Something has succeeded, so the whole budget is available again.
    pub fn record_progress(&mut self) {
        self.failing_since = None;
    }

    /// Starts the clock at `since`, unless an earlier failure has started it.
    pub fn record_failure(&mut self, since: Instant) {
        self.failing_since.get_or_insert(since);
    }

    /// Records a failure that began at `since`, and says whether there is time left to try again.
    pub fn allows_retry(&mut self, since: Instant) -> bool {
        self.record_failure(since);
        self.failing_since
            .is_some_and(|first| first.elapsed() < self.limit)
    }
}
