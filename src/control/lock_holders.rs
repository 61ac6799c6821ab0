//! Finds out which sessions a task is waiting for, when the server says that it waits for a lock.

use super::monitor::LongWait;
use super::{Control, Timeout};
use crate::db::connection::{Connection, Row};
use crate::db::error::{DbError, unless_refused};

const MOST_NAMED: usize = 3;

/// Words for the holders. `None` if the wait is not for a lock, or the server cannot be asked now.
pub fn describe(control: &Control, wait: &LongWait) -> Option<String> {
    if !wait.state.starts_with("Waiting for") || !wait.state.ends_with("lock") {
        return None;
    }
    let handles = control.watchdog().pooled_handles();
    let own_ids: Vec<String> = handles
        .iter()
        .map(|handle| handle.session_id().to_string())
        .chain(["CONNECTION_ID()".into()])
        .collect();
    let ask = |connection: &mut Connection| find(connection, wait, &own_ids.join(","));
    control.try_once(Timeout::Short, ask).ok()
}

/// Only the performance schema knows the holders, and MariaDB has it off by default. Without it, the
/// candidates are the sessions that have done the same thing for as long as the wait has lasted.
fn find(connection: &mut Connection, wait: &LongWait, own_ids: &str) -> Result<String, DbError> {
    const COLUMNS: &str = "SELECT ID,USER,HOST,COMMAND,TIME FROM information_schema.PROCESSLIST";
    let holders = format!(
        "{COLUMNS} WHERE ID IN (SELECT holder.PROCESSLIST_ID FROM performance_schema.threads waiter \
         JOIN performance_schema.metadata_locks wanted ON wanted.OWNER_THREAD_ID=waiter.THREAD_ID \
         JOIN performance_schema.metadata_locks held ON held.OBJECT_TYPE=wanted.OBJECT_TYPE \
         AND held.OBJECT_SCHEMA<=>wanted.OBJECT_SCHEMA AND held.OBJECT_NAME<=>wanted.OBJECT_NAME \
         JOIN performance_schema.threads holder ON holder.THREAD_ID=held.OWNER_THREAD_ID \
         WHERE waiter.PROCESSLIST_ID={} AND wanted.LOCK_STATUS='PENDING' AND held.LOCK_STATUS='GRANTED')",
        wait.session_id
    );
    let seconds = wait.waited.as_secs() - 1;
    let in_transaction = format!(
        "{COLUMNS} WHERE ID IN (SELECT trx_mysql_thread_id FROM information_schema.INNODB_TRX)"
    );
    let unchanged = format!("{COLUMNS} WHERE TIME>={seconds} AND COMMAND IN ('Sleep','Query')");
    let searches = [
        (holders, "the lock is held by"),
        (in_transaction, "a transaction is open in"),
        (unchanged, "the holder may be"),
    ];
    for (sql, finding) in searches {
        let sql = format!("{sql} AND ID NOT IN ({own_ids}) ORDER BY TIME DESC");
        let rows = unless_refused(connection.query(&sql))?.unwrap_or_default();
        if !rows.is_empty() {
            return Ok(format!("{finding} {}", list(&rows)));
        }
    }
    Ok("this account sees no session that could hold it; with PROCESS it would see all".into())
}

/// A session's statement is left out, since it may hold a secret.
fn list(sessions: &[Row]) -> String {
    let mut names = Vec::new();
    for session in sessions.iter().take(MOST_NAMED) {
        let [id, user, host, command, seconds] = [0, 1, 2, 3, 4].map(|column| session.text(column));
        let activity = if command == "Sleep" { "idle" } else { "busy" };
        names.push(format!(
            "connection {id} ({user}@{host}, {activity} for {seconds} s)"
        ));
    }
    if sessions.len() > MOST_NAMED {
        names.push(format!("and {} more", sessions.len() - MOST_NAMED));
    }
    names.join(", ")
}
