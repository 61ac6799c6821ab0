//! The r2d2 pool of connections that tasks run on. Only a retry pings one, and each holds a [`SessionLock`].
//!
//! r2d2 hands out slots, and the thread that gets an empty one opens its connection. So logins run in
//! parallel without threads of their own, and a failed one reaches its caller at once, with its type. Left
//! to itself, r2d2 would retry it until its timeout and then give a string.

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
use super::threads::cannot_start_thread;
use crate::error::Problem;
use crate::target::{Capabilities, Packing};

/// How long a new connection's first statements may take. After them it has no timeout.
const SET_UP_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a caller waits for a connection to open or to come free.
const CHECKOUT_TIMEOUT: Duration = Duration::from_secs(120);

/// What the pool, its manager and its connections all need.
struct Shared {
    connector: Arc<Connector>,
    /// The assignments that every session starts with.
    settings: String,
    /// The server runs `init_connect` at login, and not after a reset.
    has_login_commands: bool,
    packing: Packing,
    /// A lock that is handed back goes to the end, which gives its last session time to go.
    free_locks: Mutex<VecDeque<SessionLock>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SessionState {
    /// As it was when it opened.
    Fresh,
    Used,
    /// A reset has undone what the server did at login. It can still run restow's own statements, and is
    /// closed when it goes back to the pool.
    Spent,
}

pub struct PooledConnection {
    pub connection: Connection,
    state: SessionState,
    shared: Arc<Shared>,
}

impl PooledConnection {
    fn open(shared: &Arc<Shared>) -> Result<PooledConnection, DbError> {
        let mut connection = shared.connector.open()?;
        connection.packing = shared.packing;
        let session_lock = lock(&shared.free_locks).pop_front();
        if let Some(session_lock) = session_lock {
            connection.handle().set_session_lock(session_lock);
        }
        let mut pooled = PooledConnection {
            connection,
            state: SessionState::Fresh,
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
            "SET NAMES utf8mb4,{};SELECT GET_LOCK({session_lock},0) LIMIT 1",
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
        Ok(())
    }

    /// Asks the server, since an idle connection does not notice that it has been lost.
    fn is_alive(&mut self) -> bool {
        self.connection.set_timeout(Some(SET_UP_TIMEOUT));
        // A refusal is an answer too.
        let _ = self.connection.run("DO 0");
        self.connection.set_timeout(None);
        !self.connection.is_broken()
    }

    /// Whether the session is as it was set up: [`PooledConnection::mark_used`] has not been called since it
    /// was opened or reset.
    pub fn is_fresh(&self) -> bool {
        self.state == SessionState::Fresh
    }

    pub fn mark_used(&mut self) {
        if self.is_fresh() {
            self.state = SessionState::Used;
        }
    }

    /// Rolls back, and forgets all that the session has been told. If that fails, the connection is broken.
    pub fn reset(&mut self) -> Result<(), DbError> {
        let result = self.connection.reset().and_then(|()| self.set_up());
        if result.is_err() {
            self.connection
                .handle()
                .cancel(CancelReason::ConnectionLost);
        }
        self.state = if self.shared.has_login_commands {
            SessionState::Spent
        } else {
            SessionState::Fresh
        };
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

struct Slots;

impl r2d2::ManageConnection for Slots {
    type Connection = Option<PooledConnection>;
    type Error = Infallible;

    fn connect(&self) -> Result<Self::Connection, Infallible> {
        Ok(None)
    }

    fn is_valid(&self, _: &mut Self::Connection) -> Result<(), Infallible> {
        Ok(())
    }

    /// An empty slot is discarded too, so that open connections are used first.
    fn has_broken(&self, slot: &mut Self::Connection) -> bool {
        match slot {
            Some(pooled) => pooled.connection.is_broken() || pooled.state == SessionState::Spent,
            None => true,
        }
    }
}

/// Which connections a caller can use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Any,
    /// One that is fresh, or that a reset will make fresh.
    Resettable,
}

/// Whether a connection that has been idle is tested before it is lent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    Assumed,
    /// One that has been lost is replaced. This costs a round trip.
    Tested,
}

pub struct Pool {
    pool: r2d2::Pool<Slots>,
    shared: Arc<Shared>,
    session_locks: SessionLocks,
}

impl Pool {
    /// Opens no connection yet. `settings` is a list of assignments for `SET`, and must not be empty.
    pub fn new(
        connector: Arc<Connector>,
        server: &Capabilities,
        size: usize,
        settings: String,
        session_locks: SessionLocks,
    ) -> Result<Pool, Problem> {
        let shared = Arc::new(Shared {
            connector,
            settings,
            has_login_commands: server.has_login_commands(),
            packing: server.packing(),
            free_locks: Mutex::new(session_locks.all().into()),
        });
        // r2d2's thread pool panics if its thread cannot start, so another is tried first.
        let trial = std::thread::Builder::new().spawn(|| {});
        let _ = trial.map_err(cannot_start_thread)?.join();
        let pool = r2d2::Pool::builder()
            .max_size(size as u32)
            .min_idle(Some(0))
            .test_on_check_out(false)
            .idle_timeout(None)
            .max_lifetime(None)
            .connection_timeout(CHECKOUT_TIMEOUT)
            .thread_pool(Arc::new(ScheduledThreadPool::new(1)))
            .build_unchecked(Slots);
        Ok(Pool {
            pool,
            shared,
            session_locks,
        })
    }

    /// The most connections that it opens.
    pub fn size(&self) -> usize {
        self.pool.max_size() as usize
    }

    pub fn session_locks(&self) -> &SessionLocks {
        &self.session_locks
    }

    /// Gives a slot that holds an open connection.
    fn check_out(
        &self,
        wanted: Wanted,
        liveness: Liveness,
    ) -> Result<r2d2::PooledConnection<Slots>, DbError> {
        let mut slot = self
            .pool
            .get()
            .map_err(|error| DbError::Network(error.to_string()))?;
        if wanted == Wanted::Resettable && self.shared.has_login_commands {
            slot.take_if(|pooled| !pooled.is_fresh());
        }
        if liveness == Liveness::Tested {
            slot.take_if(|pooled| !pooled.is_alive());
        }
        if slot.is_none() {
            *slot = Some(PooledConnection::open(&self.shared)?);
        }
        Ok(slot)
    }

    /// Lends a connection to `work`. An error means that none could be had, and that `work` has not run.
    pub fn with<T>(
        &self,
        wanted: Wanted,
        liveness: Liveness,
        work: impl FnOnce(&mut PooledConnection) -> T,
    ) -> Result<T, DbError> {
        let mut slot = self.check_out(wanted, liveness)?;
        let pooled = slot.as_mut().expect("a slot is filled at checkout");
        Ok(work(pooled))
    }

    /// Sees that `count` connections beside the caller's are open, as far as the server has room.
    pub fn fill(&self, count: usize) {
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for _ in 0..count.min(self.size() - 1) {
                let open = || self.check_out(Wanted::Any, Liveness::Assumed);
                if let Ok(thread) = std::thread::Builder::new().spawn_scoped(scope, open) {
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
        for _ in 0..self.pool.state().idle_connections {
            if let Some(mut slot) = self.pool.try_get() {
                *slot = None;
            }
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
