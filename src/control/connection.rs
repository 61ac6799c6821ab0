//! The control connection: the one connection beside the pool. It asks about the target, and holds the
//! locks that keep a second restore out.
//!
//! If it breaks, the locks go with it. So whenever it connects again, it takes them again, and checks in the
//! journal that no other restore has used the target in between.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::lease;
use super::login::login_problem;
use super::retry::{RetryBudget, backoff};
use super::target_locks::{LockHolder, LockOutcome, TargetLocks, not_one_cluster};
use crate::db::connect::Connector;
use crate::db::connection::Connection;
use crate::db::error::{DbError, ErrorClass};
use crate::db::locks::SessionLocks;
use crate::db::mutex::lock;
use crate::db::threads::cannot_start_thread;
use crate::db::watchdog::Watchdog;
use crate::db::{inspect, kill};
use crate::error::{Exit, Problem, Result};
use crate::event::TargetIdentity;
use crate::journal::Journal;
use crate::journal::lease::Exclusion;
use crate::options::Options;
use crate::sql::dialect::Dialect;
use crate::target::Capabilities;

const SHORT_TIMEOUT_MIN: Duration = Duration::from_secs(3);
const SHORT_TIMEOUT_MAX: Duration = Duration::from_secs(60);
const LONG_TIMEOUT_MIN: Duration = Duration::from_secs(600);
/// Run ids fit a signed 64-bit integer.
const RUN_ID_LIMIT: u64 = 1 << 63;

/// How long an answer on the control connection may take.
#[derive(Clone, Copy)]
pub enum Timeout {
    /// For statements that a healthy server answers at once.
    Short,
    /// For going through the catalog, or counting rows.
    Long,
    /// For building an index.
    None,
}

impl Timeout {
    fn duration(self, options: &Options) -> Option<Duration> {
        match self {
            // Half of the retry budget leaves time for another attempt.
            Timeout::Short => {
                Some((options.retry_for / 2).clamp(SHORT_TIMEOUT_MIN, SHORT_TIMEOUT_MAX))
            }
            Timeout::Long => Some(options.retry_for.max(LONG_TIMEOUT_MIN)),
            Timeout::None => None,
        }
    }
}

pub struct Control<'a> {
    options: &'a Options,
    pub connector: Arc<Connector>,
    pub server: Capabilities,
    /// How many more connections the server had room for at the start, if it has a limit.
    pub spare_connections: Option<usize>,
    /// Tells this run from any other, in lock names and in the journal.
    pub run_id: u64,
    connection: Mutex<Option<Connection>>,
    target_locks: OnceLock<TargetLocks>,
    journal: Mutex<Option<Journal>>,
    /// The journals whose lease this run has taken. Some may be gone by now.
    leases: Mutex<Vec<Journal>>,
    /// When this run last knew that it had them.
    leases_renewed: Mutex<Instant>,
    taken_over: OnceLock<Problem>,
    solo: AtomicBool,
    reconnected: AtomicBool,
}

impl<'a> Control<'a> {
    /// Logs in and reads the server's settings. The first login is not retried, since a failure there most
    /// likely means a wrong address or password.
    pub fn connect(options: &'a Options) -> Result<Self> {
        let connector = Connector::new(&options.connection, &options.stop);
        let connector = Arc::new(connector.map_err(cannot_start_thread)?);
        let mut connection = connector
            .open()
            .map_err(|error| login_problem(error, options, &connector.target()))?;
        connection.set_timeout(Timeout::Short.duration(options));
        let first_attempt = inspect::capabilities(&mut connection);

        let mut control = Control {
            options,
            connector,
            // Reading the real one may take retries, and they need a `Control`.
            server: Capabilities::offline(Dialect::MYSQL),
            spare_connections: None,
            run_id: fastrand::u64(..RUN_ID_LIMIT),
            connection: Mutex::new(Some(connection)),
            target_locks: OnceLock::new(),
            journal: Mutex::new(None),
            leases: Mutex::default(),
            leases_renewed: Mutex::new(Instant::now()),
            taken_over: OnceLock::new(),
            solo: AtomicBool::new(false),
            reconnected: AtomicBool::new(false),
        };
        let (server, spare_connections) = match first_attempt {
            Ok(answer) => answer,
            Err(_) => control.with_retries(
                "read the server's settings",
                Timeout::Short,
                inspect::capabilities,
            )?,
        };
        control.server = server;
        control.spare_connections = spare_connections;

        let dialect = &control.server.dialect;
        log::debug!("the target is {dialect} at {}", control.connector.target());
        if control.connector.hosts().len() > 1 && !control.server.is_distributed() {
            return Err(not_one_cluster(&format!("the target is {dialect}")));
        }
        Ok(control)
    }

    pub fn identity(&self) -> TargetIdentity {
        let server = &self.server;
        let uuid = server.variables.get("server_uuid");
        TargetIdentity {
            address: self.connector.target(),
            user: self.options.connection.user.clone(),
            version: server.text("version").into(),
            hostname: server.text("hostname").into(),
            server_id: server.number("server_id"),
            uuid: uuid.or(server.variables.get("server_uid")).cloned(),
        }
    }

    pub fn watchdog(&self) -> &Watchdog {
        self.connector.watchdog()
    }

    /// Runs `work` once. If the connection has broken, it first connects and takes the locks again.
    pub fn try_once<T>(
        &self,
        timeout: Timeout,
        work: impl FnOnce(&mut Connection) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let mut slot = lock(&self.connection);
        // A broken connection is closed before the next one opens.
        slot.take_if(|connection| connection.is_broken());
        let connection = match &mut *slot {
            Some(connection) => connection,
            None => slot.insert(self.reconnect()?),
        };
        connection.set_timeout(timeout.duration(self.options));
        work(connection)
    }

    /// For work that is not worth connecting again for, and whose failure does no harm.
    pub fn if_connected(&self, work: impl FnOnce(&mut Connection) -> Result<(), DbError>) {
        if let Some(connection) = &mut *lock(&self.connection) {
            connection.set_timeout(Some(SHORT_TIMEOUT_MIN));
            let _ = work(connection);
        }
    }

    fn reconnect(&self) -> Result<Connection, DbError> {
        self.reconnected.store(true, Ordering::Relaxed);
        let mut connection = self.connector.open()?;
        connection.set_timeout(Timeout::Short.duration(self.options));
        inspect::apply_own_settings(&mut connection, &self.server)?;
        self.take_locks(&mut connection)?;
        Ok(connection)
    }

    /// Succeeds only if the connection is alive, and so holds the locks.
    pub fn ping(&self) -> Result<(), DbError> {
        self.try_once(Timeout::Short, |connection| connection.run("DO 0"))
    }

    /// Runs `work` until it succeeds, or fails for good, or `--retry-for` has passed. It must be safe to
    /// repeat. `what` follows "could not" in messages.
    pub fn with_retries<T>(
        &self,
        what: &str,
        timeout: Timeout,
        mut work: impl FnMut(&mut Connection) -> Result<T, DbError>,
    ) -> Result<T> {
        let mut budget = RetryBudget::new(self.options.retry_for);
        let mut attempt: u32 = 0;
        loop {
            let started = Instant::now();
            let error = match self.try_once(timeout, &mut work) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if let Some(problem) = self.taken_over() {
                return Err(problem.clone());
            }
            if let Some(exit) = self.options.stop.requested() {
                return Err(Problem::new(
                    exit,
                    format!("stopped while trying to {what}"),
                ));
            }
            if error.class() == ErrorClass::Permanent || !budget.allows_retry(started) {
                let exit = if error.code().is_none() || error.is_denied_login() {
                    Exit::NoConnection
                } else {
                    Exit::Failed
                };
                return Err(error.into_problem(exit, format!("could not {what}")));
            }

            let level = if attempt == 0 {
                log::Level::Warn
            } else {
                log::Level::Debug
            };
            log::log!(level, "could not {what}: {error}; trying again");
            std::thread::sleep(backoff(attempt));
            attempt = attempt.saturating_add(1);
        }
    }

    /// Fails if a signal has asked the command to stop.
    pub fn check_stop(&self) -> Result<()> {
        match self.options.stop.requested() {
            Some(exit) => Err(Problem::new(exit, "stopped by a signal")),
            None => Ok(()),
        }
    }

    /// Locks the databases for this run, and ends whatever a dead run has left working on them. It gives the
    /// locks for the pool's connections. A run calls it once.
    pub fn lock_target(&self, databases: &[&str]) -> Result<SessionLocks> {
        let locks = self
            .target_locks
            .get_or_init(|| TargetLocks::new(databases, self.run_id, &self.server));
        self.with_retries("lock the target", Timeout::Short, |connection| {
            self.take_locks(connection)?;
            kill::end_all_sessions(connection, locks.session_locks())
        })?;
        if locks.are_missing() && !self.server.is_galera() {
            log::warn!(
                "this server has no named locks, so only the journal can show a second restore into the same databases"
            );
        }
        locks.check_hosts(&self.connector, Timeout::Short.duration(self.options))?;
        Ok(locks.session_locks().clone())
    }

    /// Takes the target's locks on `connection`, and checks that no other run has been here since they were
    /// last held. Before [`Control::lock_target`] there are none, and it does nothing.
    pub fn take_locks(&self, connection: &mut Connection) -> Result<(), DbError> {
        let Some(locks) = self.target_locks.get() else {
            return Ok(());
        };
        let holder = if self.is_solo() {
            LockHolder::PooledConnection
        } else {
            LockHolder::ControlConnection
        };
        if let LockOutcome::HeldByAnother(message) = locks.take(connection, holder)? {
            return Err(self.record_takeover(message));
        }
        self.check_is_newest_run(connection)
    }

    /// If this run has been frozen or cut off for as long as a lease lasts, another may have come and even gone.
    pub fn check_lease(&self, connection: &mut Connection) -> Result<(), DbError> {
        let may_have_lapsed = lock(&self.leases_renewed).elapsed() > lease::SURELY_LASTS;
        if may_have_lapsed && self.exclusion() == Exclusion::Lease {
            return self.check_is_newest_run(connection);
        }
        Ok(())
    }

    fn check_is_newest_run(&self, connection: &mut Connection) -> Result<(), DbError> {
        if let Some(journal) = self.journal()
            && journal.newest_run(connection)? != Some(self.run_id)
        {
            let message = "another restore has used the target while this one was cut off";
            return Err(self.record_takeover(message.into()));
        }
        Ok(())
    }

    /// Gives the permanent error that ends the attempt at hand.
    fn record_takeover(&self, message: String) -> DbError {
        self.give_way(message.clone());
        DbError::Setup(message)
    }

    /// Notes that another restore has the target, and gives the problem to report.
    pub fn give_way(&self, message: String) -> Problem {
        let problem = || Problem::new(Exit::Busy, message).hint("wait for it to end, or stop it");
        self.taken_over.get_or_init(problem).clone()
    }

    /// Call it after [`Control::lock_target`].
    pub fn exclusion(&self) -> Exclusion {
        let lacks_locks = self
            .target_locks
            .get()
            .is_some_and(TargetLocks::are_missing);
        if lacks_locks || self.server.has_unreliable_named_locks() {
            Exclusion::Lease
        } else {
            Exclusion::NamedLocks
        }
    }

    pub fn leases(&self) -> Vec<Journal> {
        lock(&self.leases).clone()
    }

    pub fn hold_lease(&self, journal: &Journal) {
        let mut leases = lock(&self.leases);
        if !leases.contains(journal) {
            leases.push(journal.clone());
        }
        self.note_lease_renewed(Instant::now());
    }

    pub fn note_lease_renewed(&self, at: Instant) {
        *lock(&self.leases_renewed) = at;
    }

    /// The problem to report if another restore has the target. This run must then write nothing more.
    pub fn taken_over(&self) -> Option<&Problem> {
        self.taken_over.get()
    }

    /// This run's journal, while it exists on the target.
    pub fn journal(&self) -> Option<Journal> {
        lock(&self.journal).clone()
    }

    /// The journal must already name this run as its newest.
    pub fn set_journal(&self, journal: Journal) {
        *lock(&self.journal) = Some(journal);
    }

    /// Call it before the journal is dropped, or a reconnection would take its absence for a takeover.
    pub fn take_journal(&self) -> Option<Journal> {
        lock(&self.journal).take()
    }

    /// Whether the control connection has been given up for a pooled one, which then has to take the locks.
    pub fn is_solo(&self) -> bool {
        self.solo.load(Ordering::Relaxed)
    }

    /// Closes the control connection, so that a worker can have the only one that the account is allowed.
    pub fn enter_solo(&self) {
        self.solo.store(true, Ordering::Relaxed);
        *lock(&self.connection) = None;
    }

    /// Call it once the pool has closed its connection. The next request opens the control connection again.
    pub fn leave_solo(&self) {
        self.solo.store(false, Ordering::Relaxed);
    }

    /// Whether it has had to connect again, which may mean that the server has crashed.
    pub fn has_reconnected(&self) -> bool {
        self.reconnected.load(Ordering::Relaxed)
    }

    /// Makes [`Control::has_reconnected`] count from now.
    pub fn forget_reconnections(&self) {
        self.reconnected.store(false, Ordering::Relaxed);
    }
}
