//! One connection, and the one way that statements are sent over it.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mysql::prelude::Queryable;
use mysql::{Conn, LocalInfileHandler, Value};

use super::error::{DbError, ErrorClass};
use super::watch::{Line, Lines, Wait, lock};
use crate::plan::session::Session;

/// Writes the file of a `LOAD DATA LOCAL`.
pub type Upload = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row(Vec<Option<Vec<u8>>>);

impl Row {
    pub fn bytes(&self, column: usize) -> Option<&[u8]> {
        self.0.get(column)?.as_deref()
    }

    pub fn text(&self, column: usize) -> String {
        String::from_utf8_lossy(self.bytes(column).unwrap_or_default()).into_owned()
    }

    pub fn number(&self, column: usize) -> Option<u64> {
        self.text(column).parse().ok()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Ok {
        rows: u64,
        warnings: u64,
    },
    /// One row of a result set.
    Row(Row),
    EndOfRows,
}

pub struct Link {
    conn: Conn,
    line: Arc<Line>,
    lines: Arc<Lines>,
    upload: Arc<Mutex<Option<Upload>>>,
    /// What has been set on it.
    pub session: Session,
}

impl Link {
    pub(super) fn new(mut conn: Conn, lines: &Arc<Lines>) -> Link {
        let (line, upload) = (
            lines.add(conn.as_raw_fd()),
            Arc::new(Mutex::new(None::<Upload>)),
        );
        let (handler_line, offered) = (line.clone(), upload.clone());
        // The name that the server asks for is ignored: it gets the statement's own file, once, or nothing.
        conn.set_local_infile_handler(Some(LocalInfileHandler::new(move |_, output| {
            let upload = lock(&offered)
                .take()
                .ok_or_else(|| io::Error::other("the server asked for a file unbidden"));
            // Any other way out would let the server take half a file for a whole one.
            upload
                .and_then(|upload| upload(output))
                .inspect_err(|_| handler_line.cut("a file could not be sent"))
        })));
        Link {
            conn,
            line,
            lines: lines.clone(),
            upload,
            session: Session::default(),
        }
    }

    pub fn line(&self) -> &Line {
        &self.line
    }

    pub fn is_broken(&self) -> bool {
        self.line.state().cut.is_some()
    }

    pub fn set_patience(&self, patience: Option<Duration>) {
        self.line.state().patience = patience;
    }

    pub fn backslash_escapes(&self) -> bool {
        !self.conn.no_backslash_escape()
    }

    /// Sends one or more statements, and passes on every reply in order. The first error ends them.
    pub fn execute(
        &mut self,
        sql: &[u8],
        upload: Option<Upload>,
        mut each: impl FnMut(Reply),
    ) -> Result<(), DbError> {
        // SAFETY: the driver wants `&str`, and dumps hold raw bytes. At the pinned version `query_iter`
        // only calls `as_bytes` on it, and nothing else sees this value. A test sends all 256 byte values.
        #[allow(unsafe_code)]
        let text = unsafe { std::str::from_utf8_unchecked(sql) };
        *lock(&self.upload) = upload;
        let result = self.call(sql.len(), |conn| {
            let mut results = conn.query_iter(text)?;
            while let Some(mut set) = results.iter() {
                let ok = Reply::Ok {
                    rows: set.affected_rows(),
                    warnings: set.warnings().into(),
                };
                let has_rows = !set.columns().as_ref().is_empty();
                for row in set.by_ref() {
                    let values = row?.unwrap().into_iter();
                    each(Reply::Row(Row(values
                        .map(|value| {
                            if let Value::Bytes(bytes) = value {
                                Some(bytes)
                            } else {
                                None
                            }
                        })
                        .collect())));
                }
                each(if has_rows { Reply::EndOfRows } else { ok });
            }
            Ok(())
        });
        *lock(&self.upload) = None;
        result
    }

    pub fn run(&mut self, sql: &str) -> Result<(), DbError> {
        self.execute(sql.as_bytes(), None, drop)
    }

    /// The rows of each statement that gives any kind of result set.
    pub fn query_all(&mut self, sql: &str) -> Result<Vec<Vec<Row>>, DbError> {
        let (mut sets, mut rows) = (Vec::new(), Vec::new());
        self.execute(sql.as_bytes(), None, |reply| match reply {
            Reply::Row(row) => rows.push(row),
            Reply::EndOfRows => sets.push(std::mem::take(&mut rows)),
            Reply::Ok { .. } => {}
        })?;
        Ok(sets)
    }

    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        Ok(self.query_all(sql)?.pop().unwrap_or_default())
    }

    /// The first row of the last result, or a row of NULLs.
    pub fn query_row(&mut self, sql: &str) -> Result<Row, DbError> {
        Ok(self.query(sql)?.into_iter().next().unwrap_or_default())
    }

    /// Makes the session new again: no transaction, lock, variable or temporary table.
    pub fn reset(&mut self) -> Result<(), DbError> {
        self.session = Session::default();
        self.call(0, Conn::reset)
    }

    fn call(
        &mut self,
        bytes: usize,
        call: impl FnOnce(&mut Conn) -> mysql::Result<()>,
    ) -> Result<(), DbError> {
        if self.lines.closed.load(Ordering::SeqCst) && self.line.state().seat.is_some() {
            self.line.cut("stopped");
        }
        self.line.state().wait = Some(Wait {
            since: Instant::now(),
            bytes,
        });
        let result = if self.is_broken() {
            Err(mysql::Error::server_disconnected())
        } else {
            call(&mut self.conn)
        };
        self.line.state().wait = None;
        result.map_err(|error| {
            let cut = self.line.state().cut;
            let error =
                cut.map_or_else(|| DbError::from(error), |why| DbError::Network(why.into()));
            if error.code().is_none() || error.class() == ErrorClass::Unknown {
                self.line.cut("the connection was lost");
            }
            error
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.line.release();
    }
}
