//! Ends sessions that have outlived their connections, so that their work can safely be done again.

use super::connection::Connection;
use super::error::{DbError, unless_refused};
use super::locks::{SessionLock, SessionLocks};

/// How long one attempt waits for a session to roll back and go.
const WAIT_SECONDS: u32 = 2;

/// Kills the sessions that hold any of `held`, if `locks` allows killing, and waits until they have gone.
/// If one is still there after a short wait, the error is one that callers retry.
pub fn end_sessions(
    connection: &mut Connection,
    locks: &SessionLocks,
    held: &[SessionLock],
) -> Result<(), DbError> {
    if !locks.can_kill {
        return wait_for_release(connection, held.iter());
    }
    let columns: Vec<String> = held
        .iter()
        .map(|lock| format!("IS_USED_LOCK({lock})"))
        .collect();
    let sql = format!("SELECT {}", columns.join(","));
    let Some(holders) = unless_refused(connection.query_row(&sql))? else {
        return Ok(());
    };

    // All are killed before any is waited for, so that they roll back at the same time.
    let mut taken = Vec::new();
    for (column, lock) in held.iter().enumerate() {
        let Some(session_id) = holders.number(column) else {
            continue;
        };
        // The server refuses if the session has just gone, or belongs to another account.
        unless_refused(connection.run(&format!("KILL {session_id}")))?;
        taken.push(lock);
    }
    wait_for_release(connection, taken)
}

fn wait_for_release<'a>(
    connection: &mut Connection,
    held: impl IntoIterator<Item = &'a SessionLock>,
) -> Result<(), DbError> {
    for lock in held {
        let sql = format!("SELECT GET_LOCK({lock},{WAIT_SECONDS}), RELEASE_LOCK({lock})");
        let answer = unless_refused(connection.query_row(&sql))?;
        if answer.is_some_and(|row| row.number(0) == Some(0)) {
            return Err(earlier_session_still_running());
        }
    }
    Ok(())
}

/// Ends every session that holds one of `locks`. Where sessions cannot be killed, it does nothing.
pub fn end_all_sessions(connection: &mut Connection, locks: &SessionLocks) -> Result<(), DbError> {
    if !locks.can_kill {
        return Ok(());
    }
    end_sessions(connection, locks, &locks.all())
}

/// This counts as a network error, so that the attempt is repeated.
pub fn earlier_session_still_running() -> DbError {
    DbError::Network("an earlier session of this restore is still at work on the server".into())
}
