//! Keeps track of every open connection of one command, and enforces their timeouts.
//!
//! The driver's read timeout is fixed when a connection opens, so it would also end an index build that
//! rightly takes hours.

use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::cancel::{CancelHandle, CancelReason};
use super::mutex::lock;

const CHECK_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Watchdog {
    handles: Mutex<Vec<Weak<CancelHandle>>>,
    /// When the first request that timed out was sent.
    silent_since: Mutex<Option<Instant>>,
    pooled_stopped: AtomicBool,
}

impl Watchdog {
    /// Starts the thread that cancels overdue requests. It ends once the watchdog has been dropped.
    pub(super) fn start() -> io::Result<Arc<Watchdog>> {
        let watchdog = Arc::new(Watchdog::default());
        let weak = Arc::downgrade(&watchdog);
        std::thread::Builder::new().spawn(move || {
            while let Some(watchdog) = weak.upgrade() {
                watchdog.cancel_overdue();
                drop(watchdog);
                std::thread::sleep(CHECK_INTERVAL);
            }
        })?;
        Ok(watchdog)
    }

    pub(super) fn register(&self, socket: RawFd, session_id: u32) -> Arc<CancelHandle> {
        let handle = Arc::new(CancelHandle::new(socket, session_id));
        let mut handles = lock(&self.handles);
        handles.retain(|known| known.strong_count() > 0);
        handles.push(Arc::downgrade(&handle));
        handle
    }

    fn all_handles(&self) -> Vec<Arc<CancelHandle>> {
        lock(&self.handles)
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }

    /// The handles of the connections that belong to a pool, cancelled or not.
    pub fn pooled_handles(&self) -> Vec<Arc<CancelHandle>> {
        let mut handles = self.all_handles();
        handles.retain(|handle| handle.is_pooled());
        handles
    }

    fn cancel_overdue(&self) {
        for handle in self.all_handles() {
            if let Some(request) = handle.overdue_request() {
                lock(&self.silent_since).get_or_insert(request.since);
                handle.cancel(CancelReason::TimedOut);
            }
        }
    }

    /// Since when the server has not answered, if a request has timed out since the last call.
    pub fn take_silent_since(&self) -> Option<Instant> {
        lock(&self.silent_since).take()
    }

    /// Cancels every connection that is waiting for an answer, the control connection included.
    pub fn cancel_waiting(&self, reason: CancelReason) {
        for handle in self.all_handles() {
            if handle.pending_request().is_some() {
                handle.cancel(reason);
            }
        }
    }

    /// Cancels the pooled connections that are open now. New ones can take their place.
    pub fn cancel_pooled(&self, reason: CancelReason) {
        for handle in self.pooled_handles() {
            handle.cancel(reason);
        }
    }

    /// Cancels the pooled connections for good: one that opens later fails on its first request.
    pub fn stop_pooled(&self) {
        self.pooled_stopped.store(true, Ordering::SeqCst);
        self.cancel_pooled(CancelReason::Stopped);
    }

    /// Whether [`Watchdog::stop_pooled`] has been called.
    pub fn has_stopped_pooled(&self) -> bool {
        self.pooled_stopped.load(Ordering::SeqCst)
    }
}
