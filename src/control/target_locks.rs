//! The named locks that keep a second restore out of the databases that this one writes to.
//!
//! A named lock ends with its session, so a dead run leaves none behind. The names must not change between
//! releases, or two versions would not keep each other out.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

use crate::db::connect::Connector;
use crate::db::connection::{Connection, Row};
use crate::db::error::{DbError, unless_refused};
use crate::db::locks::{SessionLock, SessionLocks};
use crate::db::{inspect, kill};
use crate::error::{Exit, Problem, Result};
use crate::sql::names::NameCase;
use crate::target::Capabilities;

/// The server needs a moment to notice that a killed run has gone, so a lock is asked for for this long.
const LOCK_WAIT: Duration = Duration::from_millis(500);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Which connection holds the locks.
#[derive(Clone, Copy)]
pub enum LockHolder {
    ControlConnection,
    /// The account may have only one connection, and the tasks need it.
    PooledConnection,
}

pub enum LockOutcome {
    /// The connection holds the locks, or the server has none to give.
    Taken,
    /// Another restore holds one of them. The text says which, and who.
    HeldByAnother(String),
}

struct DatabaseLock {
    database: String,
    lock: SessionLock,
}

pub struct TargetLocks {
    databases: Vec<DatabaseLock>,
    /// No other run asks for this one, so whoever holds it is a session of this run.
    run_lock: SessionLock,
    session_locks: SessionLocks,
    /// The server has turned out to have no named locks.
    are_missing: AtomicBool,
}

impl TargetLocks {
    pub fn new(databases: &[&str], run_id: u64, server: &Capabilities) -> TargetLocks {
        // Named after the first database, the session locks are the same for the next run of this restore.
        let prefix = match databases.first() {
            Some(database) => database_lock_name(database, server),
            None => format!("restow:{run_id:016x}"),
        };
        let database_lock = |&database: &&str| DatabaseLock {
            database: database.to_owned(),
            lock: SessionLock::new(database_lock_name(database, server)),
        };
        TargetLocks {
            databases: databases.iter().map(database_lock).collect(),
            run_lock: SessionLock::new(format!("restow:run:{run_id}")),
            session_locks: SessionLocks {
                prefix,
                can_kill: !server.is_distributed(),
            },
            are_missing: AtomicBool::new(false),
        }
    }

    /// The locks for this run's pooled connections.
    pub fn session_locks(&self) -> &SessionLocks {
        &self.session_locks
    }

    /// Known once they have been asked for.
    pub fn are_missing(&self) -> bool {
        self.are_missing.load(Ordering::Relaxed)
    }

    /// Takes every lock on `connection`. An earlier session of this run that still has them is ended.
    pub fn take(
        &self,
        connection: &mut Connection,
        holder: LockHolder,
    ) -> Result<LockOutcome, DbError> {
        let sql = self.locking_sql(holder);
        let started = Instant::now();
        let mut has_ended_own_session = false;
        loop {
            let result_sets = unless_refused(connection.query_all(&sql))?;
            let answers: Vec<Row> = result_sets.into_iter().flatten().flatten().collect();
            // Some proxies and servers answer NULL where others refuse.
            if answers.is_empty() || answers.iter().any(|answer| answer.number(0).is_none()) {
                self.are_missing.store(true, Ordering::Relaxed);
                return Ok(LockOutcome::Taken);
            }
            let is_denied = |answer: &Row| answer.number(0) != Some(1);
            let Some(first_denied) = answers.iter().position(is_denied) else {
                return Ok(LockOutcome::Taken);
            };

            let run_lock_is_denied = answers.last().is_some_and(is_denied);
            if run_lock_is_denied {
                if std::mem::replace(&mut has_ended_own_session, true) {
                    return Err(kill::earlier_session_still_running());
                }
                kill::end_sessions(
                    connection,
                    &self.session_locks,
                    std::slice::from_ref(&self.run_lock),
                )?;
            } else if started.elapsed() < LOCK_WAIT {
                std::thread::sleep(LOCK_POLL_INTERVAL);
            } else {
                let database = self
                    .databases
                    .get(first_denied)
                    .map_or("", |denied| &denied.database);
                let mut message = format!("another restore holds the database {database}");
                if let Some(session_id) = answers[first_denied].number(1) {
                    let account = account_of(connection, session_id)?;
                    message += &format!(": connection {session_id}, of {account}");
                }
                return Ok(LockOutcome::HeldByAnother(message));
            }
        }
    }

    /// Gives one row for each database and a last one for the run lock. Each says whether the lock was
    /// granted, and which session has it if the server can tell.
    fn locking_sql(&self, holder: LockHolder) -> String {
        let mut sql = String::from(match holder {
            // If this host vanishes, the server soon ends the session, and the locks with it. Until then the
            // monitor keeps it alive.
            LockHolder::ControlConnection => "SET wait_timeout=60",
            LockHolder::PooledConnection => "DO 0",
        });
        let database_locks = self.databases.iter().map(|database| &database.lock);
        for lock in database_locks.chain([&self.run_lock]) {
            sql += &format!(";SELECT GET_LOCK({lock},0)");
            if self.session_locks.can_kill {
                sql += &format!(", IS_USED_LOCK({lock})");
            }
        }
        sql
    }

    /// With several hosts, every one that answers must be a node of the cluster on which this run holds its
    /// locks. Call it once they have been taken.
    pub fn check_hosts(&self, connector: &Connector, timeout: Option<Duration>) -> Result<()> {
        if connector.hosts().len() <= 1 {
            return Ok(());
        }
        for (index, (name, _port)) in connector.hosts().iter().enumerate() {
            let in_cluster = connector.open_host(index).and_then(|mut connection| {
                connection.set_timeout(timeout);
                self.is_in_locked_cluster(&mut connection)
            });
            match in_cluster {
                Ok(true) => {}
                Ok(false) => {
                    return Err(not_one_cluster(&format!(
                        "{name} is not in the same TiDB cluster"
                    )));
                }
                Err(error) => {
                    log::warn!("{name} does not answer ({error}); going on with the other hosts")
                }
            }
        }
        Ok(())
    }

    fn is_in_locked_cluster(&self, connection: &mut Connection) -> Result<bool, DbError> {
        let (server, _) = inspect::capabilities(connection)?;
        // IS_USED_LOCK came to TiDB long after GET_LOCK. A lock that is granted ends with this connection.
        let sql = format!("SELECT GET_LOCK({},0)", self.run_lock);
        let sees_run_lock = match unless_refused(connection.query_row(&sql))? {
            Some(row) if !self.are_missing() => row.number(0) != Some(1),
            // A TiDB without named locks offers no way to tell.
            _ => true,
        };
        Ok(server.is_distributed() && sees_run_lock)
    }
}

/// The refusal of several hosts. `cause` says why they are not the nodes of one cluster.
pub fn not_one_cluster(cause: &str) -> Problem {
    Problem::new(
        Exit::Usage,
        format!("several hosts are only for the nodes of one TiDB cluster, and {cause}"),
    )
    .hint("give one host; separate servers would each get part of the data")
}

/// The database's name is hashed, because a lock's name may have only 64 characters.
fn database_lock_name(database: &str, server: &Capabilities) -> String {
    let hash = if server.name_case != NameCase::Sensitive {
        xxh3_64(database.to_lowercase().as_bytes())
    } else {
        xxh3_64(database.as_bytes())
    };
    format!("restow:{hash:016x}")
}

/// Whose session this is. Without the PROCESS privilege, an account sees only its own.
fn account_of(connection: &mut Connection, session_id: u64) -> Result<String, DbError> {
    let sql = format!("SELECT USER,HOST FROM information_schema.PROCESSLIST WHERE ID={session_id}");
    match unless_refused(connection.query_row(&sql))? {
        Some(row) if row.bytes(0).is_some() => Ok(format!("{}@{}", row.text(0), row.text(1))),
        _ => Ok("another account".into()),
    }
}
