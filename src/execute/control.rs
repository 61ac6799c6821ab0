//! The one connection beside the pool. It asks about the target, and holds the locks that keep a second
//! restore out. Named locks end with their session, so a dead run leaves none behind.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

use super::journal::Journal;
use super::retry::{Patience, backoff};
use crate::db::connect::Connector;
use crate::db::connection::Link;
use crate::db::error::{DbError, ErrorClass};
use crate::db::inspect;
use crate::db::pool::{Seats, supported};
use crate::db::watch::lock;
use crate::error::{Exit, Problem, Result};
use crate::options::{Options, SslMode};
use crate::target::Profile;

/// How long an answer may take.
#[derive(Clone, Copy)]
pub enum Pace {
    Quick,
    /// Going through the catalog, or counting rows.
    Slow,
}

struct Claim {
    /// Each database with the name of its lock.
    databases: Vec<(String, String)>,
    seats: Seats,
}

pub struct Control<'a> {
    options: &'a Options,
    pub connector: Arc<Connector>,
    pub profile: Profile,
    /// How many more connections the server had room for.
    pub room: Option<usize>,
    /// Tells this run from any other, in lock names and in the journal.
    pub run: u64,
    link: Mutex<Option<Link>>,
    claim: OnceLock<Claim>,
    /// Once it exists. Its newest run must be this one.
    pub journal: Mutex<Option<Journal>>,
    /// Another restore has taken the target while this one was cut off.
    pub ousted: OnceLock<Problem>,
    /// The account may have one connection only, so the working connection holds the locks.
    pub solo: AtomicBool,
    /// It had to connect again, so the server may have crashed.
    pub reconnected: AtomicBool,
}

impl<'a> Control<'a> {
    pub fn connect(options: &'a Options) -> Result<Self> {
        let connector = Arc::new(Connector::new(&options.connection, &options.stop));
        let mut link = connector
            .open()
            .map_err(|error| refused_login(error, options, &connector))?;
        let mut control = Control {
            options,
            connector,
            profile: Profile::offline(crate::sql::dialect::Dialect::MYSQL),
            room: None,
            run: fastrand::u64(..1 << 63),
            link: Mutex::new(None),
            claim: OnceLock::new(),
            journal: Mutex::new(None),
            ousted: OnceLock::new(),
            solo: AtomicBool::new(false),
            reconnected: AtomicBool::new(false),
        };
        link.set_patience(Some(control.patience(Pace::Quick)));
        let first = inspect::profile(&mut link);
        *lock(&control.link) = Some(link);
        (control.profile, control.room) = first.or_else(|_| {
            control.patiently("read the server's settings", Pace::Quick, inspect::profile)
        })?;
        log::debug!(
            "the target is {} at {}",
            control.profile.dialect,
            control.connector.target()
        );
        if control.connector.hosts() > 1 && !control.profile.is_tidb() {
            return Err(several_hosts(format!(
                "the target is {}",
                control.profile.dialect
            )));
        }
        Ok(control)
    }

    pub fn patience(&self, pace: Pace) -> Duration {
        match pace {
            Pace::Quick => {
                (self.options.retry_for / 2).clamp(Duration::from_secs(3), Duration::from_secs(60))
            }
            Pace::Slow => self.options.retry_for.max(Duration::from_secs(600)),
        }
    }

    /// One attempt, which connects and takes the locks again first if it has to.
    pub fn with<T>(
        &self,
        pace: Pace,
        work: impl FnOnce(&mut Link) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let mut held = lock(&self.link);
        let link = match held.take().filter(|link| !link.is_broken()) {
            Some(link) => link,
            None => {
                self.reconnected.store(true, Ordering::Relaxed);
                let mut link = self.connector.open()?;
                link.set_patience(Some(self.patience(Pace::Quick)));
                link.run("SET NAMES utf8mb4")?;
                self.hold(&mut link)?;
                link
            }
        };
        link.set_patience(Some(self.patience(pace)));
        work(held.insert(link))
    }

    /// Tries until it works, or fails for good, or `--retry-for` has passed.
    pub fn patiently<T>(
        &self,
        what: &str,
        pace: Pace,
        mut work: impl FnMut(&mut Link) -> Result<T, DbError>,
    ) -> Result<T> {
        let mut patience = Patience::new(self.options.retry_for);
        for attempt in 0.. {
            let started = Instant::now();
            let error = match self.with(pace, &mut work) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if let Some(problem) = self.ousted.get() {
                return Err(problem.clone());
            } else if let Some(exit) = self.options.stop.requested() {
                return Err(Problem::new(
                    exit,
                    format!("stopped while trying to {what}"),
                ));
            } else if error.class() == ErrorClass::Permanent || !patience.allows_retry(started) {
                let exit = if error.code().is_none() || error.is_denied_login() {
                    Exit::NoConnection
                } else {
                    Exit::Failed
                };
                return Err(error.into_problem(exit, format!("could not {what}")));
            }
            log::log!(
                if attempt == 0 {
                    log::Level::Warn
                } else {
                    log::Level::Debug
                },
                "could not {what}: {error}; trying again"
            );
            std::thread::sleep(backoff(attempt));
        }
        Err(Problem::failed(format!("could not {what}")))
    }

    pub fn check_stop(&self) -> Result<()> {
        self.options.stop.requested().map_or(Ok(()), |exit| {
            Err(Problem::new(exit, "stopped by a signal"))
        })
    }

    /// Takes the databases for this run, and ends whatever a dead run has left working on them.
    pub fn claim(&self, databases: &[&str]) -> Result<Seats> {
        let hash = |name: &str| {
            xxh3_64(
                if self.profile.folds_case() {
                    name.to_lowercase()
                } else {
                    name.into()
                }
                .as_bytes(),
            )
        };
        let prefix = format!(
            "restow:{:016x}",
            databases.first().map_or(self.run, |name| hash(name))
        );
        let seats = Seats {
            prefix,
            can_kill: !self.profile.is_tidb(),
        };
        let databases = databases
            .iter()
            .map(|&name| (name.into(), format!("restow:{:016x}", hash(name))))
            .collect();
        self.claim.get_or_init(|| Claim {
            databases,
            seats: seats.clone(),
        });
        self.patiently("lock the target", Pace::Quick, |link| {
            self.hold(link).and_then(|()| seats.evict_all(link))
        })?;
        self.check_hosts()?;
        Ok(seats)
    }

    fn run_lock(&self) -> String {
        format!("restow:run:{}", self.run)
    }

    /// Takes the locks on `link`, and checks that no other run has been here since they were last held.
    pub fn hold(&self, link: &mut Link) -> Result<(), DbError> {
        let Some(claim) = self.claim.get() else {
            return Ok(());
        };
        let locks = claim
            .databases
            .iter()
            .map(|(_, name)| name.clone())
            .chain([self.run_lock()]);
        let asked: String = locks
            .map(|name| format!(";SELECT GET_LOCK('{name}',0), IS_USED_LOCK('{name}')"))
            .collect();
        // If this host vanishes, the server ends the session, and the locks with it. The sentinel keeps it alive.
        let idle = if self.solo.load(Ordering::Relaxed) {
            "DO 0"
        } else {
            "SET wait_timeout=60"
        };
        let started = Instant::now();
        while let Some(answers) = supported(link.query_all(&format!("{idle}{asked}")))? {
            let Some(taken) = answers
                .iter()
                .flatten()
                .position(|row| row.number(0) != Some(1))
            else {
                return self.check_journal(link);
            };
            if answers
                .iter()
                .flatten()
                .last()
                .is_some_and(|row| row.number(0) != Some(1))
            {
                // It is this run's own earlier session.
                claim.seats.evict(&[self.run_lock()], link)?;
            } else if started.elapsed() < Duration::from_millis(500) {
                // A run that was killed a moment ago is still being noticed.
                std::thread::sleep(Duration::from_millis(50));
            } else {
                let session = answers
                    .iter()
                    .flatten()
                    .nth(taken)
                    .and_then(|row| row.number(1))
                    .unwrap_or(0);
                let sql = format!(
                    "SELECT USER,HOST FROM information_schema.PROCESSLIST WHERE ID={session}"
                );
                let row = supported(link.query_row(&sql))?.filter(|row| row.bytes(0).is_some());
                let who = row.map_or("another account".into(), |row| {
                    format!("{}@{}", row.text(0), row.text(1))
                });
                let database = claim.databases.get(taken).map_or("", |(name, _)| name);
                return self.oust(format!(
                    "another restore holds the database {database}: connection {session}, of {who}"
                ));
            }
        }
        log::warn!(
            "this server has no named locks, so a second restore into the same databases would not be noticed"
        );
        self.check_journal(link)
    }

    fn check_journal(&self, link: &mut Link) -> Result<(), DbError> {
        let journal = lock(&self.journal).clone();
        match journal
            .map(|journal| journal.newest_run(link))
            .transpose()?
        {
            Some(newest) if newest != Some(self.run) => {
                self.oust("another restore has used the target while this one was cut off".into())
            }
            _ => Ok(()),
        }
    }

    fn oust(&self, message: String) -> Result<(), DbError> {
        self.ousted.get_or_init(|| {
            Problem::new(Exit::Busy, &message).hint("wait for it to end, or stop it")
        });
        Err(DbError::Setup(message))
    }

    /// Every host that answers must be a node of the cluster on which this run holds its lock.
    fn check_hosts(&self) -> Result<()> {
        for host in (0..self.connector.hosts()).filter(|_| self.connector.hosts() > 1) {
            let name = &self.options.connection.hosts[host].0;
            let asked = self.connector.open_host(host).and_then(|mut link| {
                link.set_patience(Some(self.patience(Pace::Quick)));
                let is_tidb = inspect::profile(&mut link)?.0.is_tidb();
                let held = supported(
                    link.query_row(&format!("SELECT IS_USED_LOCK('{}')", self.run_lock())),
                )?;
                Ok(is_tidb && held.is_none_or(|row| row.number(0).is_some()))
            });
            match asked {
                Ok(true) => {}
                Ok(false) => {
                    return Err(several_hosts(format!(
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

    /// Gives this connection up, so that a worker can have the account's only one.
    pub fn go_solo(&self) {
        self.solo.store(true, Ordering::Relaxed);
        *lock(&self.link) = None;
    }
}

fn several_hosts(cause: String) -> Problem {
    Problem::new(
        Exit::Usage,
        format!("several hosts are only for the nodes of one TiDB cluster, and {cause}"),
    )
    .hint("give one host; separate servers would each get part of the data")
}

fn refused_login(error: DbError, options: &Options, connector: &Connector) -> Problem {
    let connection = &options.connection;
    let hint = match &error {
        _ if error.is_denied_login() && connection.password.is_none() => {
            "give a password with -p, --password-file or an option file"
        }
        DbError::Setup(cause)
            if cause.contains("certificate") && connection.ssl_mode >= SslMode::VerifyCa =>
        {
            "the certificate must be signed by --ssl-ca and name this host; --ssl-mode required encrypts without checking it"
        }
        DbError::Server(said) if said.code == 3159 => {
            "the server demands TLS: use --ssl-mode required"
        }
        DbError::Network(_) => {
            "check that the server runs there; -h, -P and -S choose another place"
        }
        _ => "",
    };
    let verb = if error.code().is_some() {
        format!("log in as {} at", connection.user)
    } else {
        "connect to".into()
    };
    let problem = error.into_problem(
        options.stop.requested().unwrap_or(Exit::NoConnection),
        format!("cannot {verb} {}", connector.target()),
    );
    if hint.is_empty() {
        problem
    } else {
        problem.hint(hint)
    }
}
