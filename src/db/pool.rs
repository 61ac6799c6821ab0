//! The r2d2 pool of connections that tasks run on. They open on demand and in parallel, and are never
//! pinged. Each holds a [`SessionLock`].

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use scheduled_thread_pool::ScheduledThreadPool;

use super::cancel::CancelReason;
use super::connect::Connector;
use super::connection::{Connection, Reply};
use super::error::DbError;
use super::kill;
use super::locks::{SessionLock, SessionLocks};
use super::mutex::lock;

/// How long a new connection's first statements may take. After them it has no timeout.
const SET_UP_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a caller waits for a connection to open or to come free.
const CHECKOUT_TIMEOUT: Duration = Duration::from_secs(120);
/// The most connections that log in at the same time.
const MAX_PARALLEL_LOGINS: usize = 64;

/// What the pool, its manager and its connections all need.
struct Shared {
    connector: Arc<Connector>,
    /// The assignments that every session starts with.
    settings: String,
    /// A lock that is handed back goes to the end, which gives its last session time to go.
    free_locks: Mutex<VecDeque<SessionLock>>,
}

pub struct PooledConnection {
    pub connection: Connection,
    is_fresh: bool,
    shared: Arc<Shared>,
}

impl PooledConnection {
    fn open(shared: &Arc<Shared>) -> Result<PooledConnection, DbError> {
        let connection = shared.connector.open()?;
        let session_lock = lock(&shared.free_locks).pop_front();
        if let Some(session_lock) = session_lock {
            connection.handle().set_session_lock(session_lock);
        }
        let mut pooled = PooledConnection {
            connection,
            is_fresh: false,
            shared: shared.clone(),
        };
        pooled.connection.set_timeout(Some(SET_UP_TIMEOUT));
        pooled.set_up()?;
        pooled.connection.set_timeout(None);
        Ok(pooled)
    }

    /// Sends the pool's settings and takes the session lock, in one round trip.
    fn set_up(&mut self) -> Result<(), DbError> {
        let Some(session_lock) = self.connection.handle().session_lock() else {
            return Ok(());
        };
        let sql = format!(
            "SET NAMES utf8mb4,{};SELECT GET_LOCK({session_lock},0)",
            self.shared.settings
        );
        let mut settings_accepted = false;
        let mut lock_is_taken = false;
        let result = self.connection.execute(sql.as_bytes(), None, |reply| {
            settings_accepted = true;
            if let Reply::Row(row) = reply {
                lock_is_taken |= row.number(0) == Some(0);
            }
        });
        if let Err(error) = result {
            let lacks_named_locks = settings_accepted && error.is_refusal();
            if !lacks_named_locks {
                return Err(error);
            }
        }
        if lock_is_taken {
            return Err(kill::earlier_session_still_running());
        }
        self.is_fresh = true;
        Ok(())
    }

    /// Whether the session is as it was set up: [`PooledConnection::mark_used`] has not been called since it
    /// was opened or reset.
    pub fn is_fresh(&self) -> bool {
        self.is_fresh
    }

    pub fn mark_used(&mut self) {
        self.is_fresh = false;
    }

    /// Rolls back, and makes the session as it was when it opened. If that fails, the connection is broken.
    pub fn reset(&mut self) -> Result<(), DbError> {
        let result = self.connection.reset().and_then(|()| self.set_up());
        if result.is_err() {
            self.connection
                .handle()
                .cancel(CancelReason::ConnectionLost);
        }
        result
    }

    /// Gives up a connection whose session may still be working. Its lock is not used again until the caller
    /// has passed it to [`Pool::end_abandoned_sessions`].
    pub fn abandon(&mut self) -> Option<SessionLock> {
        let handle = self.connection.handle();
        handle.cancel(CancelReason::ConnectionLost);
        handle.take_session_lock()
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        if let Some(session_lock) = self.connection.handle().take_session_lock() {
            lock(&self.shared.free_locks).push_back(session_lock);
        }
    }
}

struct Manager(Arc<Shared>);

/// r2d2 would retry a failed login until its timeout and then give a string. So a failure is pooled like
/// a connection: the worker that takes it gets the error at once, with its type.
impl r2d2::ManageConnection for Manager {
    type Connection = Result<PooledConnection, DbError>;
    type Error = Infallible;

    fn connect(&self) -> Result<Self::Connection, Infallible> {
        Ok(PooledConnection::open(&self.0))
    }

    fn is_valid(&self, _: &mut Self::Connection) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, entry: &mut Self::Connection) -> bool {
        match entry {
            Ok(pooled) => pooled.connection.is_broken(),
            Err(_) => true,
        }
    }
}

pub struct Pool {
    pool: r2d2::Pool<Manager>,
    shared: Arc<Shared>,
    session_locks: SessionLocks,
}

impl Pool {
    /// Opens no connection yet. `settings` is a list of assignments for `SET`, and must not be empty.
    pub fn new(
        connector: Arc<Connector>,
        size: usize,
        settings: String,
        session_locks: SessionLocks,
    ) -> Pool {
        let shared = Arc::new(Shared {
            connector,
            settings,
            free_locks: Mutex::new(session_locks.all().into()),
        });
        let login_threads = ScheduledThreadPool::new(size.min(MAX_PARALLEL_LOGINS));
        let pool = r2d2::Pool::builder()
            .max_size(size as u32)
            .min_idle(Some(0))
            .test_on_check_out(false)
            .idle_timeout(None)
            .max_lifetime(None)
            .connection_timeout(CHECKOUT_TIMEOUT)
            .thread_pool(Arc::new(login_threads))
            .build_unchecked(Manager(shared.clone()));
        Pool {
            pool,
            shared,
            session_locks,
        }
    }

    /// The most connections that it opens.
    pub fn size(&self) -> usize {
        self.pool.max_size() as usize
    }

    pub fn session_locks(&self) -> &SessionLocks {
        &self.session_locks
    }

    /// Lends a connection to `work`. An error means that none could be had, and that `work` has not run.
    pub fn with<T>(&self, work: impl FnOnce(&mut PooledConnection) -> T) -> Result<T, DbError> {
        let mut entry = self
            .pool
            .get()
            .map_err(|error| DbError::Network(error.to_string()))?;
        match &mut *entry {
            Ok(pooled) => Ok(work(pooled)),
            Err(error) => Err(error.clone()),
        }
    }

    /// Sees that `count` connections beside the caller's are open, as far as the server has room.
    pub fn fill(&self, count: usize) {
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for _ in 0..count.min(self.size() - 1) {
                if let Ok(thread) =
                    std::thread::Builder::new().spawn_scoped(scope, || self.pool.get())
                {
                    threads.push(thread);
                }
            }
            // All are held until the last is there, or one would be counted twice.
            let checked_out: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
            drop(checked_out);
        });
    }

    /// Closes the connections that nobody is using.
    pub fn close_idle(&self) {
        while let Some(mut entry) = self.pool.try_get() {
            // r2d2 discards an entry that comes back broken.
            *entry = Err(DbError::Network("closed".into()));
        }
    }

    /// How many pooled connections are open and not broken.
    pub fn live_connections(&self) -> usize {
        let handles = self.shared.connector.watchdog().pooled_handles();
        handles
            .iter()
            .filter(|handle| !handle.is_cancelled())
            .count()
    }

    /// Ends the sessions of abandoned connections, and moves their locks from `abandoned` back to the pool.
    /// After an error `abandoned` is unchanged, and the sessions may still be working.
    pub fn end_abandoned_sessions(
        &self,
        connection: &mut Connection,
        abandoned: &mut Vec<SessionLock>,
    ) -> Result<(), DbError> {
        if abandoned.is_empty() {
            return Ok(());
        }
        kill::end_sessions(connection, &self.session_locks, abandoned)?;
        lock(&self.shared.free_locks).extend(abandoned.drain(..));
        Ok(())
    }
}
