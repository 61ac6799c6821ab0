//! Finds out which sessions a task is waiting for, when the server says that it waits for a lock.

use super::monitor::LongWait;
use super::{Control, Timeout};
use crate::db::connection::{Connection, Row};
use crate::db::error::unless_refused;
use crate::sql::names::quote_text;

const MOST_NAMED: usize = 3;
const SESSIONS: &str = "SELECT ID,USER,HOST,COMMAND,TIME FROM information_schema.PROCESSLIST";

/// Words for the holders. `None` if the wait is not for a lock, or the server cannot be asked now.
pub fn describe(control: &Control, wait: &LongWait) -> Option<String> {
    if !wait.state.starts_with("Waiting for") || !wait.state.ends_with("lock") {
        return None;
    }
    let holders = format!(
        "SELECT holder.PROCESSLIST_ID FROM performance_schema.threads waiter \
         JOIN performance_schema.metadata_locks wanted ON wanted.OWNER_THREAD_ID=waiter.THREAD_ID \
         JOIN performance_schema.metadata_locks held ON held.OBJECT_TYPE=wanted.OBJECT_TYPE \
         AND held.OBJECT_SCHEMA<=>wanted.OBJECT_SCHEMA AND held.OBJECT_NAME<=>wanted.OBJECT_NAME \
         JOIN performance_schema.threads holder ON holder.THREAD_ID=held.OWNER_THREAD_ID \
         WHERE waiter.PROCESSLIST_ID={} AND wanted.LOCK_STATUS='PENDING' AND held.LOCK_STATUS='GRANTED'",
        wait.session_id
    );
    search(control, &holders, wait.waited.as_secs() - 1, "TIME DESC")
}

/// The same, after a wait for something in these databases has timed out.
pub fn describe_in(control: &Control, databases: &[&str]) -> Option<String> {
    let names = Vec::from_iter(databases.iter().map(|name| quote_text(name))).join(",");
    let holders = format!(
        "SELECT PROCESSLIST_ID FROM performance_schema.metadata_locks \
         JOIN performance_schema.threads ON THREAD_ID=OWNER_THREAD_ID \
         WHERE OBJECT_SCHEMA IN ({names}) AND LOCK_STATUS='GRANTED'"
    );
    let order = format!("IFNULL(DB,'') IN ({names}) DESC,TIME DESC");
    search(control, &holders, 1, &order)
}

/// `holders` is a query of the performance schema. Only that knows the holders, and MariaDB has it off by default.
/// Without it, the candidates are the sessions that have done the same thing for as long as the wait has lasted.
fn search(control: &Control, holders: &str, seconds: u64, order: &str) -> Option<String> {
    let mut own_ids = vec!["CONNECTION_ID()".to_owned()];
    for handle in control.watchdog().pooled_handles() {
        own_ids.push(handle.session_id().to_string());
    }
    let searches = [
        (format!("ID IN ({holders})"), "the lock is held by"),
        (
            "ID IN (SELECT trx_mysql_thread_id FROM information_schema.INNODB_TRX)".into(),
            "a transaction is open in",
        ),
        (
            format!("TIME>={seconds} AND COMMAND IN ('Sleep','Query')"),
            "the holder may be",
        ),
    ];
    let ask = |connection: &mut Connection| {
        for (condition, finding) in &searches {
            let sql = format!(
                "{SESSIONS} WHERE {condition} AND ID NOT IN ({}) ORDER BY {order}",
                own_ids.join(",")
            );
            let rows = unless_refused(connection.query(&sql))?.unwrap_or_default();
            if !rows.is_empty() {
                return Ok(format!("{finding} {}", list(&rows)));
            }
        }
        Ok("this account sees no session that could hold it; with PROCESS it would see all".into())
    };
    control.try_once(Timeout::Short, ask).ok()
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
