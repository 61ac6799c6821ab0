//! A model of a cluster that runs all DDL on one owner. It is a queue and two delays, not a real cluster.

use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

pub struct Owner {
    wait: Duration,
    hold: Duration,
    free_at: Mutex<Instant>,
}

impl Owner {
    /// Each CREATE TABLE waits `wait_ms`, beside any others, and then has the owner alone for `hold_ms`.
    pub fn new(wait_ms: u64, hold_ms: u64) -> Self {
        let (wait, hold) = (
            Duration::from_millis(wait_ms),
            Duration::from_millis(hold_ms),
        );
        Self {
            wait,
            hold,
            free_at: Mutex::new(Instant::now()),
        }
    }

    /// Blocks for as long as one statement takes.
    pub(super) fn charge(&self) {
        // Booking a turn, rather than sleeping under the lock, keeps late wake-ups out of the owner's time.
        let done = {
            let mut free_at = self.free_at.lock().unwrap();
            *free_at = (Instant::now() + self.wait).max(*free_at) + self.hold;
            *free_at
        };
        sleep(done.saturating_duration_since(Instant::now()));
    }
}
