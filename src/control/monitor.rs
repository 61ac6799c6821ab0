//! Keeps the control connection alive, and looks after pooled connections that have waited long.
//!
//! Pooled connections have no timeout, because a statement may rightly take hours. So the monitor asks the
//! server what such a session is doing. If it is doing nothing, the request or its answer has been lost.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::{Control, Timeout};
use crate::db::cancel::{CancelHandle, CancelReason, PendingRequest};
use crate::db::error::{DbError, unless_refused};
use crate::db::locks::SessionLock;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// The server is asked about a request once it has waited this long.
const LONG_WAIT: Duration = Duration::from_secs(3);
/// A session looks idle until the whole request has arrived. A slower upload is taken for a lost request.
const SLOWEST_UPLOAD_BYTES_PER_SECOND: usize = 50_000;
/// A session must be seen idle this often, since its answer may just be on the way.
const IDLE_SIGHTINGS_TO_CANCEL: u32 = 3;

/// A task that has waited long for the server.
pub struct LongWait {
    /// The tag of the task's connection.
    pub task: u32,
    pub session_id: u32,
    pub waited: Duration,
    /// The session's state in the process list. It is empty if the server does not say.
    pub state: String,
}

/// What the process list shows for one session.
#[derive(Default)]
struct Activity {
    is_idle: bool,
    state: String,
}

/// How often a session has been seen idle during one request.
struct IdleSightings {
    request_since: Instant,
    count: u32,
}

struct Monitor<'a> {
    control: &'a Control<'a>,
    idle_sightings: HashMap<SessionLock, IdleSightings>,
}

/// Runs until `done` disconnects. Each long wait goes to `report` at every check.
pub fn watch(control: &Control, done: &Receiver<()>, report: impl Fn(LongWait)) {
    let mut monitor = Monitor {
        control,
        idle_sightings: HashMap::new(),
    };
    while done.recv_timeout(CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        if !control.is_solo() {
            // An error ends only this check. The next one connects again.
            let _ = monitor.check(&report);
        }
    }
}

impl Monitor<'_> {
    fn check(&mut self, report: &impl Fn(LongWait)) -> Result<(), DbError> {
        self.control.ping()?;
        for handle in self.control.watchdog().pooled_handles() {
            let Some(request) = handle.pending_request() else {
                continue;
            };
            if request.since.elapsed() <= LONG_WAIT {
                continue;
            }
            let Some(session_lock) = handle.session_lock() else {
                continue;
            };
            let task = handle.task();

            let activity = self.activity_of(&session_lock)?;
            if activity.is_idle && has_had_time_to_arrive(request) {
                self.record_idle(&handle, session_lock, request);
            }
            if let Some(task) = task {
                report(LongWait {
                    task,
                    session_id: handle.session_id(),
                    waited: request.since.elapsed(),
                    state: activity.state,
                });
            }
        }
        Ok(())
    }

    fn activity_of(&self, session_lock: &SessionLock) -> Result<Activity, DbError> {
        self.control.try_once(Timeout::Short, |connection| {
            // Each of TiDB's nodes lists only its own sessions.
            if self.control.server.is_distributed() {
                return Ok(Activity::default());
            }
            let sql = format!(
                "SELECT COMMAND,STATE FROM information_schema.PROCESSLIST WHERE ID=(SELECT IS_USED_LOCK({session_lock}))"
            );
            let row = unless_refused(connection.query_row(&sql))?.unwrap_or_default();
            Ok(Activity {
                is_idle: row.text(0) == "Sleep",
                state: row.text(1),
            })
        })
    }

    /// Counts one more sighting of an idle session, and cancels its connection if that makes enough.
    fn record_idle(
        &mut self,
        handle: &CancelHandle,
        session_lock: SessionLock,
        request: PendingRequest,
    ) {
        let count = match self.idle_sightings.get(&session_lock) {
            Some(earlier) if earlier.request_since == request.since => earlier.count + 1,
            _ => 1,
        };
        let sightings = IdleSightings {
            request_since: request.since,
            count,
        };
        self.idle_sightings.insert(session_lock, sightings);
        // The answer may have come while the server was being asked.
        if count >= IDLE_SIGHTINGS_TO_CANCEL && handle.pending_request() == Some(request) {
            handle.cancel(CancelReason::AnswerLost);
        }
    }
}

fn has_had_time_to_arrive(request: PendingRequest) -> bool {
    let upload_seconds = request.bytes / SLOWEST_UPLOAD_BYTES_PER_SECOND;
    request.since.elapsed() > LONG_WAIT + Duration::from_secs(upload_seconds as u64)
}
