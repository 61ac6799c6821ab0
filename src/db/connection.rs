//! One connection, and the one way that statements are sent over it.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mysql::prelude::Queryable;
use mysql::{Column, Conn, LocalInfileHandler, Value};

use super::cancel::{CancelHandle, CancelReason};
use super::codes;
use super::error::{DbError, ErrorClass};
use super::mutex::lock;
use super::watchdog::Watchdog;
use crate::target::Packing;
use crate::target::session::Session;

/// The driver takes about a hundred bytes for each value of a bulk request.
const MOST_VALUES_IN_BULK: usize = 16_000;

/// Whether a connection can send many rows of a prepared statement in one request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BulkRequests {
    Untried,
    Available,
    Unavailable,
}

/// Writes the file of a `LOAD DATA LOCAL`.
pub type Upload = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send>;

/// One row of a result set. A column that it does not have reads as NULL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    columns: Arc<[Column]>,
    values: Vec<Option<Vec<u8>>>,
}

impl Row {
    fn from_driver(row: mysql::Row) -> Row {
        let columns = row.columns();
        // This `unwrap` is the driver's name for taking a row's values. In the text protocol each of them is
        // either bytes or NULL.
        let values = row.unwrap().into_iter().map(|value| match value {
            Value::Bytes(bytes) => Some(bytes),
            _ => None,
        });
        Row {
            columns,
            values: values.collect(),
        }
    }

    pub fn column_names(&self) -> Vec<Vec<u8>> {
        let names = self.columns.iter().map(|column| column.name_ref().to_vec());
        names.collect()
    }

    pub fn into_values(self) -> Vec<Option<Vec<u8>>> {
        self.values
    }

    /// `None` for NULL.
    pub fn bytes(&self, column: usize) -> Option<&[u8]> {
        self.values.get(column)?.as_deref()
    }

    /// Empty for NULL. Bytes that are not UTF-8 are replaced.
    pub fn text(&self, column: usize) -> String {
        String::from_utf8_lossy(self.bytes(column).unwrap_or_default()).into_owned()
    }

    /// `None` for anything but an unsigned integer.
    pub fn number(&self, column: usize) -> Option<u64> {
        self.text(column).parse().ok()
    }
}

/// One part of the server's answer to a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// A statement without a result set has succeeded.
    Ok { rows: u64, warnings: u64 },
    /// One row of a result set.
    Row(Row),
    /// A result set has ended. It may have had no rows.
    EndOfRows,
}

pub struct Connection {
    driver: Conn,
    handle: Arc<CancelHandle>,
    watchdog: Arc<Watchdog>,
    /// The file that the running request may upload, shared with the driver's `LOAD DATA LOCAL` handler.
    upload: Arc<Mutex<Option<Upload>>>,
    /// The settings that its user has sent. A reset clears them.
    pub session: Session,
    pub packing: Packing,
    bulk: BulkRequests,
}

impl Connection {
    pub(super) fn new(
        mut driver: Conn,
        bulk: BulkRequests,
        watchdog: &Arc<Watchdog>,
    ) -> Connection {
        let handle = watchdog.register(driver.as_raw_fd(), driver.connection_id());
        let upload = Arc::new(Mutex::new(None));
        driver.set_local_infile_handler(Some(upload_handler(upload.clone(), handle.clone())));
        Connection {
            driver,
            handle,
            watchdog: watchdog.clone(),
            upload,
            session: Session::default(),
            packing: Packing::ManyStatements,
            bulk,
        }
    }

    pub(super) fn handle(&self) -> &CancelHandle {
        &self.handle
    }

    /// Whether it has been lost or cancelled. Every further request then fails at once.
    pub fn is_broken(&self) -> bool {
        self.handle.is_cancelled()
    }

    /// Sets how long each request may take before the watchdog cancels the connection.
    pub fn set_timeout(&self, timeout: Option<Duration>) {
        self.handle.set_timeout(timeout);
    }

    /// Tags the connection with the task that uses it, for reports of long waits. The number means nothing
    /// to this module.
    pub fn set_task(&self, task: u32) {
        self.handle.set_task(task);
    }

    /// Whether the session takes a backslash in a string as an escape, according to its last answer.
    pub fn backslash_escapes(&self) -> bool {
        !self.driver.no_backslash_escape()
    }

    /// Sends one or more statements, and passes on every reply in order. The first error ends them.
    pub fn execute(
        &mut self,
        sql: &[u8],
        upload: Option<Upload>,
        mut on_reply: impl FnMut(Reply),
    ) -> Result<(), DbError> {
        // SAFETY: the driver wants `&str`, and dumps hold raw bytes. At the pinned version `query_iter`
        // only calls `as_bytes` on it, and nothing else sees this value. A test sends all 256 byte values.
        #[allow(unsafe_code)]
        let text = unsafe { std::str::from_utf8_unchecked(sql) };
        *lock(&self.upload) = upload;
        let result = self.request(sql.len(), |driver| {
            // Every result is read to its end, because the driver drops the errors of those that are not.
            let mut results = driver.query_iter(text)?;
            while let Some(mut result) = results.iter() {
                let last_reply = if result.columns().as_ref().is_empty() {
                    Reply::Ok {
                        rows: result.affected_rows(),
                        warnings: result.warnings().into(),
                    }
                } else {
                    Reply::EndOfRows
                };
                for row in result.by_ref() {
                    on_reply(Reply::Row(Row::from_driver(row?)));
                }
                on_reply(last_reply);
            }
            Ok(())
        });
        *lock(&self.upload) = None;
        result
    }

    /// Whether `execute_in_bulk` sends all its rows in one request. Where a proxy does not pass that on, the driver
    /// silently sends one for each row. Only a real bulk request is refused for `DO`, so that tells them apart.
    pub fn takes_bulk(&mut self) -> Result<bool, DbError> {
        if self.bulk == BulkRequests::Untried {
            let one_null = [None].into_iter();
            self.bulk = match self.execute_in_bulk("DO ?", 1, 0, one_null) {
                Err(error) if !error.is_refusal() => return Err(error),
                Err(error) if error.is(codes::UNSUPPORTED_PS) => BulkRequests::Available,
                _ => BulkRequests::Unavailable,
            };
        }
        Ok(self.bulk == BulkRequests::Available)
    }

    /// Runs a statement with `columns` parameters once for each row of `values`, by MariaDB's bulk request. If the driver
    /// has to split a request, it keeps only the last reply, so the caller must check the number of rows. It also takes a
    /// colon in `sql` for a named parameter.
    pub fn execute_in_bulk<'v>(
        &mut self,
        sql: &str,
        columns: usize,
        bytes: usize,
        values: impl Iterator<Item = Option<&'v [u8]>>,
    ) -> Result<Reply, DbError> {
        let mut values = values.map(Value::from).peekable();
        let (mut rows, mut warnings) = (0, 0);
        self.request(bytes, |driver| {
            let statement = driver.prep(sql)?;
            let mut result = Ok(());
            while result.is_ok() && values.peek().is_some() {
                let mut request = Vec::new();
                while request.len() * columns < MOST_VALUES_IN_BULK && values.peek().is_some() {
                    let mut row = Vec::with_capacity(columns);
                    row.extend(values.by_ref().take(columns));
                    request.push(row);
                }
                result = driver.exec_batch(&statement, request);
                rows += driver.affected_rows();
                warnings += u64::from(driver.warnings());
            }
            // A cached statement would keep the database and the settings that it was prepared in.
            result.and(driver.close(statement))
        })?;
        Ok(Reply::Ok { rows, warnings })
    }

    /// Sends statements whose replies are of no interest.
    pub fn run(&mut self, sql: &str) -> Result<(), DbError> {
        self.execute(sql.as_bytes(), None, drop)
    }

    /// The rows of each statement that gives a result set.
    pub fn query_all(&mut self, sql: &str) -> Result<Vec<Vec<Row>>, DbError> {
        let mut result_sets = Vec::new();
        let mut rows = Vec::new();
        self.execute(sql.as_bytes(), None, |reply| match reply {
            Reply::Row(row) => rows.push(row),
            Reply::EndOfRows => result_sets.push(std::mem::take(&mut rows)),
            Reply::Ok { .. } => {}
        })?;
        Ok(result_sets)
    }

    /// The rows of the last result set.
    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        Ok(self.query_all(sql)?.pop().unwrap_or_default())
    }

    /// Gives the connection these settings.
    pub fn enter(&mut self, session: &Session) -> Result<(), DbError> {
        let statements = self.session.switch(session);
        self.query_in_order(&statements).map(drop)
    }

    /// The same as `enter` and then `query`, mostly in one round trip.
    pub fn query_in(&mut self, session: &Session, sql: &str) -> Result<Vec<Row>, DbError> {
        let mut statements = self.session.switch(session);
        statements.extend(self.session.prepare_for(sql));
        statements.push(sql.into());
        self.query_in_order(&statements)
    }

    /// TiDB reads a whole packet in the character set that was in force before it. So text outside ASCII
    /// starts a new one.
    fn query_in_order(&mut self, statements: &[String]) -> Result<Vec<Row>, DbError> {
        let mut rows = Vec::new();
        for packet in statements.chunk_by(|_, next| next.is_ascii()) {
            rows = self.query(&packet.join(";"))?;
        }
        Ok(rows)
    }

    /// Runs statements that each give one reply, and goes on after any that the server refuses. Gives
    /// each one's row, if it has one, or its refusal. Statements share a round trip while they fit a packet and
    /// none is refused.
    pub fn try_each(
        &mut self,
        statements: &[String],
        max_packet: usize,
    ) -> Result<Vec<Result<Row, DbError>>, DbError> {
        const MOST_AT_ONCE: usize = 500;
        let mut answers = Vec::new();
        while answers.len() < statements.len() {
            let rest = &statements[answers.len()..];
            let mut sql = rest[0].clone();
            for next in &rest[1..rest.len().min(MOST_AT_ONCE)] {
                if sql.len() + next.len() >= max_packet / 2 {
                    break;
                }
                sql.push(';');
                sql.push_str(next);
            }
            if let Some(character_set) = self.session.prepare_for(&sql) {
                self.run(&character_set)?;
            }
            let mut row = Row::default();
            let result = self.execute(sql.as_bytes(), None, |reply| match reply {
                Reply::Row(only) => row = only,
                Reply::Ok { .. } | Reply::EndOfRows => answers.push(Ok(std::mem::take(&mut row))),
            });
            match result {
                Ok(()) => {}
                Err(error) if error.is_refusal() => answers.push(Err(error)),
                Err(error) => return Err(error),
            }
        }
        Ok(answers)
    }

    /// The first row of the last result set, or a row of NULLs.
    pub fn query_row(&mut self, sql: &str) -> Result<Row, DbError> {
        Ok(self.query(sql)?.into_iter().next().unwrap_or_default())
    }

    /// Makes the session new again: no transaction, lock, variable or temporary table.
    pub(super) fn reset(&mut self) -> Result<(), DbError> {
        self.session = Session::default();
        self.request(0, Conn::reset)
    }

    /// Makes one call to the driver, which sends `bytes`, where the watchdog and the monitor can see it.
    fn request(
        &mut self,
        bytes: usize,
        call: impl FnOnce(&mut Conn) -> mysql::Result<()>,
    ) -> Result<(), DbError> {
        if self.watchdog.has_stopped_pooled() && self.handle.is_pooled() {
            self.handle.cancel(CancelReason::Stopped);
        }
        if let Some(reason) = self.handle.cancel_reason() {
            return Err(DbError::Network(reason.to_string()));
        }

        self.handle.begin_request(bytes);
        let result = call(&mut self.driver);
        self.handle.end_request();
        let Err(driver_error) = result else {
            return Ok(());
        };

        // After a cancellation the driver knows only that its socket has closed.
        let error = match self.handle.cancel_reason() {
            Some(reason) => DbError::Network(reason.to_string()),
            None => DbError::from(driver_error),
        };
        // Without a definite answer, nobody knows what state the protocol and the session are in.
        if error.code().is_none() || error.class() == ErrorClass::Unknown {
            self.handle.cancel(CancelReason::ConnectionLost);
        }
        Err(error)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.handle.forget_socket();
    }
}

/// Answers the server's requests for a local file. The name that the server asks for is ignored: it gets the
/// statement's own file, once, or nothing.
fn upload_handler(
    offered: Arc<Mutex<Option<Upload>>>,
    handle: Arc<CancelHandle>,
) -> LocalInfileHandler {
    LocalInfileHandler::new(move |_name, output| {
        let upload = lock(&offered).take();
        let result = match upload {
            Some(upload) => upload(output),
            None => Err(io::Error::other("the server asked for a file unbidden")),
        };
        if result.is_err() {
            // Any other way out would let the server take half a file for a whole one.
            handle.cancel(CancelReason::UploadFailed);
        }
        result
    })
}
