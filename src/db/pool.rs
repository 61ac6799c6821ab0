//! The r2d2 pool of working connections. They open on demand and in parallel, and are never pinged.
//!
//! Each holds a named lock on the server, its seat. When a connection breaks, its session may live on and
//! still be working. The seat tells which session that is, and when it has gone; a connection id would not,
//! since a restarted server hands the same ids out again.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use scheduled_thread_pool::ScheduledThreadPool;

use super::connect::Connector;
use super::connection::Link;
use super::error::{DbError, ErrorClass};
use super::watch::lock;

/// The most working connections. There are twice as many seats, for those that have not gone yet.
pub const WIDEST: usize = 256;

/// The names of the locks that working connections hold.
#[derive(Clone, Debug)]
pub struct Seats {
    pub prefix: String,
    /// TiDB cannot say which session holds a lock.
    pub can_kill: bool,
}

impl Seats {
    fn names(&self) -> impl Iterator<Item = String> {
        (0..2 * WIDEST).map(|seat| format!("{}:{seat}", self.prefix))
    }

    /// Ends the sessions in any of these seats, and waits until they have rolled back.
    pub fn evict(&self, seats: &[String], link: &mut Link) -> Result<(), DbError> {
        let asked: Vec<String> = seats
            .iter()
            .map(|seat| format!("IS_USED_LOCK('{seat}')"))
            .collect();
        let Some(holders) = supported(link.query_row(&format!("SELECT {}", asked.join(","))))?
        else {
            return Ok(());
        };
        let taken: Vec<_> = (0..)
            .zip(seats)
            .filter_map(|(column, seat)| Some((seat, holders.number(column)?)))
            .collect();
        for (_, session) in taken.iter().filter(|_| self.can_kill) {
            supported(link.run(&format!("KILL {session}")))?;
        }
        for (seat, _) in taken {
            if link
                .query_row(&format!(
                    "SELECT GET_LOCK('{seat}',2), RELEASE_LOCK('{seat}')"
                ))?
                .number(0)
                != Some(1)
            {
                return Err(DbError::Network(
                    "an earlier session of this restore is still at work on the server".into(),
                ));
            }
        }
        Ok(())
    }

    pub fn evict_all(&self, link: &mut Link) -> Result<(), DbError> {
        if self.can_kill {
            self.evict(&self.names().collect::<Vec<_>>(), link)
        } else {
            Ok(())
        }
    }
}

/// `None` if the server refuses the statement for good: Galera and old TiDB have no named locks.
pub fn supported<T>(result: Result<T, DbError>) -> Result<Option<T>, DbError> {
    match result {
        Err(error) if error.code().is_some() && error.class() == ErrorClass::Permanent => Ok(None),
        other => other.map(Some),
    }
}

struct Shared {
    connector: Arc<Connector>,
    /// The assignments that every session starts with.
    settings: String,
    free_seats: Mutex<VecDeque<String>>,
}

pub struct Seated {
    pub link: Link,
    /// Nothing but the set-up has run on it.
    pub is_fresh: bool,
    shared: Arc<Shared>,
}

impl Seated {
    fn set_up(&mut self) -> Result<(), DbError> {
        let Some(seat) = self.link.line().state().seat.clone() else {
            return Ok(());
        };
        let sql = format!(
            "SET NAMES utf8mb4,{};SELECT GET_LOCK('{seat}',0)",
            self.shared.settings
        );
        let mut replies = Vec::new();
        let result = self
            .link
            .execute(sql.as_bytes(), None, |reply| replies.push(reply));
        if replies.is_empty() || supported(result.clone())?.is_some() {
            result?;
        }
        if replies.iter().any(
            |reply| matches!(reply, super::connection::Reply::Row(row) if row.number(0) == Some(0)),
        ) {
            return Err(DbError::Network(
                "an earlier session of this restore is still at work on the server".into(),
            ));
        }
        self.is_fresh = true;
        Ok(())
    }

    pub fn renew(&mut self) -> Result<(), DbError> {
        self.link
            .reset()
            .and_then(|()| self.set_up())
            .inspect_err(|_| self.link.line().cut("the connection was lost"))
    }

    /// Gives up a broken connection. Its seat stays taken until `Pool::free` says that its session has gone.
    pub fn abandon(&mut self) -> Option<String> {
        self.link.line().cut("the connection was lost");
        self.link.line().state().seat.take()
    }
}

impl Drop for Seated {
    fn drop(&mut self) {
        let seat = self.link.line().state().seat.take();
        lock(&self.shared.free_seats).extend(seat);
    }
}

struct Manager(Arc<Shared>);

/// r2d2 would retry a failed login for half a minute and then give a string. So a failure is pooled like
/// a connection: the worker that takes it gets the error at once, with its type.
impl r2d2::ManageConnection for Manager {
    type Connection = Result<Seated, DbError>;
    type Error = Infallible;

    fn connect(&self) -> Result<Self::Connection, Infallible> {
        Ok(self.0.connector.open().and_then(|link| {
            link.line().state().seat = lock(&self.0.free_seats).pop_front();
            link.set_patience(Some(Duration::from_secs(30)));
            let mut seated = Seated {
                link,
                is_fresh: false,
                shared: self.0.clone(),
            };
            seated.set_up()?;
            seated.link.set_patience(None);
            Ok(seated)
        }))
    }

    fn is_valid(&self, _: &mut Self::Connection) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, pooled: &mut Self::Connection) -> bool {
        pooled
            .as_ref()
            .map_or(true, |seated| seated.link.is_broken())
    }
}

pub struct Pool {
    pool: r2d2::Pool<Manager>,
    shared: Arc<Shared>,
    pub seats: Seats,
}

impl Pool {
    pub fn new(connector: Arc<Connector>, size: usize, settings: String, seats: Seats) -> Pool {
        let shared = Arc::new(Shared {
            connector,
            settings,
            free_seats: Mutex::new(seats.names().collect()),
        });
        let pool = r2d2::Pool::builder()
            .max_size(size as u32)
            .min_idle(Some(0))
            .test_on_check_out(false)
            .idle_timeout(None)
            .max_lifetime(None)
            .connection_timeout(Duration::from_secs(120))
            .thread_pool(Arc::new(ScheduledThreadPool::new(size.min(64))))
            .build_unchecked(Manager(shared.clone()));
        Pool {
            pool,
            shared,
            seats,
        }
    }

    pub fn size(&self) -> usize {
        self.pool.max_size() as usize
    }

    /// Lends a connection to `work`.
    pub fn with<T>(&self, work: impl FnOnce(&mut Seated) -> T) -> Result<T, DbError> {
        let mut pooled = self
            .pool
            .get()
            .map_err(|error| DbError::Network(error.to_string()))?;
        pooled.as_mut().map(work).map_err(|error| error.clone())
    }

    /// Sees that `count` connections beside the caller's are open, as far as the server has room.
    pub fn fill(&self, count: usize) {
        std::thread::scope(|scope| {
            let open = |_| {
                std::thread::Builder::new()
                    .spawn_scoped(scope, || self.pool.get())
                    .ok()
            };
            let opening: Vec<_> = (0..count.min(self.size() - 1)).filter_map(open).collect();
            // All are held until the last is there, or one would be counted twice.
            drop(
                opening
                    .into_iter()
                    .map(|thread| thread.join())
                    .collect::<Vec<_>>(),
            );
        });
    }

    /// Closes the connections that nobody is using.
    pub fn close_idle(&self) {
        while let Some(mut pooled) = self.pool.try_get() {
            *pooled = Err(DbError::Network("closed".into()));
        }
    }

    /// How many connections are open and sound.
    pub fn live(&self) -> usize {
        self.shared
            .connector
            .lines
            .working()
            .iter()
            .filter(|line| line.state().cut.is_none())
            .count()
    }

    pub fn free(&self, seat: String) {
        lock(&self.shared.free_seats).push_back(seat);
    }
}
