//! The named locks that identify pooled sessions on the server.
//!
//! When a connection breaks, its session may live on and still be working. Each pooled connection therefore
//! holds a lock of its own, taken with `GET_LOCK`. The lock tells which session that is, and when it has
//! gone. A connection id would not, since a restarted server hands the same ids out again.
//!
//! The names must not change between releases: a run uses them to end the sessions that a killed run of any
//! version has left behind.

use std::fmt;

/// The most connections that a pool may have.
pub const MAX_CONNECTIONS: usize = 256;
/// There are more locks than connections, because a broken connection's lock stays taken until its session
/// has gone.
const LOCK_COUNT: usize = 2 * MAX_CONNECTIONS;

/// The name of a lock that one session holds for as long as it lives. It displays as an SQL string literal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionLock(String);

impl SessionLock {
    /// `name` must need no escaping in SQL.
    pub fn new(name: String) -> SessionLock {
        SessionLock(name)
    }
}

impl fmt::Display for SessionLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", self.0)
    }
}

/// The set of locks from which the connections of one pool take theirs.
#[derive(Clone, Debug)]
pub struct SessionLocks {
    pub prefix: String,
    /// Whether the session that holds one of them may be killed. TiDB cannot say which session that is.
    pub can_kill: bool,
}

impl SessionLocks {
    pub(super) fn all(&self) -> Vec<SessionLock> {
        (0..LOCK_COUNT)
            .map(|number| SessionLock(format!("{}:{number}", self.prefix)))
            .collect()
    }
}
