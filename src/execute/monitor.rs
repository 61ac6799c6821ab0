//! Keeps the control connection alive, and looks after working connections that have waited long.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::control::{Control, Pace};
use crate::db::pool::supported;

const BEAT: Duration = Duration::from_secs(1);
/// From when on the server is asked about a wait.
const LONG: Duration = Duration::from_secs(3);
/// The slowest upload that is not taken for a lost request.
const BYTES_PER_SECOND: usize = 50_000;

/// What the server said about a working connection's wait.
pub struct LongWait {
    pub task: usize,
    pub waited: Duration,
    pub state: String,
}

/// Runs until `done` disconnects.
pub fn watch(control: &Control, done: &Receiver<()>, report: impl Fn(LongWait)) {
    // By seat: the wait that the server has been found idle in, and how often.
    let mut idle: HashMap<String, (Instant, u32)> = HashMap::new();
    while done.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
        if control.solo.load(Ordering::Relaxed)
            || control.with(Pace::Quick, |link| link.run("DO 0")).is_err()
        {
            continue;
        }
        for line in control.connector.lines.working() {
            let (wait, seat, task) = {
                let state = line.state();
                (state.wait.clone(), state.seat.clone(), state.task)
            };
            let (Some(wait), Some(seat)) = (wait.filter(|wait| wait.since.elapsed() > LONG), seat)
            else {
                continue;
            };
            let sql = format!(
                "SELECT COMMAND,STATE FROM information_schema.PROCESSLIST WHERE ID=(SELECT IS_USED_LOCK('{seat}'))"
            );
            // Each of TiDB's nodes lists only its own sessions.
            let asked = control.with(Pace::Quick, |link| {
                if control.profile.is_tidb() {
                    Ok(None)
                } else {
                    supported(link.query_row(&sql))
                }
            });
            let Ok(session) = asked else { break };
            let sent = wait.since.elapsed()
                > LONG + Duration::from_secs((wait.bytes / BYTES_PER_SECOND) as u64);
            if session
                .as_ref()
                .is_some_and(|session| session.text(0) == "Sleep")
                && sent
            {
                let seen = idle.entry(seat).or_insert((wait.since, 0));
                *seen = (
                    wait.since,
                    if seen.0 == wait.since { seen.1 + 1 } else { 1 },
                );
                if seen.1 >= 3
                    && line
                        .state()
                        .wait
                        .as_ref()
                        .is_some_and(|now| now.since == wait.since)
                {
                    line.cut("the server has nothing to do, yet its answer has not come");
                }
            }
            let state = session.map(|session| session.text(1)).unwrap_or_default();
            task.into_iter().for_each(|task| {
                report(LongWait {
                    task,
                    waited: wait.since.elapsed(),
                    state: state.clone(),
                })
            });
        }
    }
}
