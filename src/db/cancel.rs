//! Lets other threads see what a connection is waiting for, and cancel it.
//!
//! The driver's calls block, and nothing in the driver interrupts them. Shutting the socket down does.

use std::fmt;
use std::os::fd::RawFd;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use nix::sys::socket::{Shutdown, shutdown};

use super::locks::SessionLock;
use super::mutex::lock;

/// Why a connection was given up. It becomes the text of the error that its user gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CancelReason {
    /// The command is ending.
    Stopped,
    ConnectionLost,
    TimedOut,
    /// The server shows the session as idle, so the request or its answer was lost on the way.
    AnswerLost,
    UploadFailed,
}

impl fmt::Display for CancelReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            CancelReason::Stopped => "stopped",
            CancelReason::ConnectionLost => "the connection was lost",
            CancelReason::TimedOut => "the server did not answer in time",
            CancelReason::AnswerLost => "the server has nothing to do, yet its answer has not come",
            CancelReason::UploadFailed => "a file could not be sent",
        })
    }
}

/// A request that has had no answer yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PendingRequest {
    pub since: Instant,
    pub bytes: usize,
}

#[derive(Default)]
struct State {
    socket: Option<RawFd>,
    session_id: u32,
    pending: Option<PendingRequest>,
    timeout: Option<Duration>,
    session_lock: Option<SessionLock>,
    task: Option<u32>,
    cancelled: Option<CancelReason>,
}

/// The part of a connection that any thread may use.
pub struct CancelHandle(Mutex<State>);

impl CancelHandle {
    pub(super) fn new(socket: RawFd, session_id: u32) -> CancelHandle {
        CancelHandle(Mutex::new(State {
            socket: Some(socket),
            session_id,
            ..State::default()
        }))
    }

    /// Makes the pending request fail, and every later one. The first reason given is the one that is kept.
    /// The session on the server may go on working.
    pub fn cancel(&self, reason: CancelReason) {
        let mut state = lock(&self.0);
        state.cancelled.get_or_insert(reason);
        if let Some(socket) = state.socket.take() {
            // This fails only if the other side has closed already.
            let _ = shutdown(socket, Shutdown::Both);
        }
    }

    pub fn cancel_reason(&self) -> Option<CancelReason> {
        lock(&self.0).cancelled
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel_reason().is_some()
    }

    pub fn pending_request(&self) -> Option<PendingRequest> {
        lock(&self.0).pending
    }

    /// The id that the server gave at login. Behind a proxy it may be the proxy's own, so it is good only
    /// for messages.
    pub fn session_id(&self) -> u32 {
        lock(&self.0).session_id
    }

    /// The lock that the session holds on the server. Only pooled connections have one.
    pub fn session_lock(&self) -> Option<SessionLock> {
        lock(&self.0).session_lock.clone()
    }

    /// The tag last given to [`Connection::set_task`](super::connection::Connection::set_task).
    pub fn task(&self) -> Option<u32> {
        lock(&self.0).task
    }

    pub(super) fn is_pooled(&self) -> bool {
        lock(&self.0).session_lock.is_some()
    }

    /// The pending request, if it has passed the timeout and has not been cancelled yet.
    pub(super) fn overdue_request(&self) -> Option<PendingRequest> {
        let state = lock(&self.0);
        let request = state.pending?;
        if state.cancelled.is_some() || request.since.elapsed() <= state.timeout? {
            return None;
        }
        Some(request)
    }

    pub(super) fn begin_request(&self, bytes: usize) {
        lock(&self.0).pending = Some(PendingRequest {
            since: Instant::now(),
            bytes,
        });
    }

    pub(super) fn end_request(&self) {
        lock(&self.0).pending = None;
    }

    pub(super) fn set_timeout(&self, timeout: Option<Duration>) {
        lock(&self.0).timeout = timeout;
    }

    pub(super) fn set_task(&self, task: u32) {
        lock(&self.0).task = Some(task);
    }

    pub(super) fn set_session_lock(&self, session_lock: SessionLock) {
        lock(&self.0).session_lock = Some(session_lock);
    }

    pub(super) fn take_session_lock(&self) -> Option<SessionLock> {
        lock(&self.0).session_lock.take()
    }

    /// Must be called before the socket closes. The system reuses descriptors, so a late `cancel` could
    /// otherwise shut down another connection.
    pub(super) fn forget_socket(&self) {
        lock(&self.0).socket = None;
    }
}
