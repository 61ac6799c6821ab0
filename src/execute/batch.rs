//! Sends statements many to a round trip, and tells which of them an answer or an error belongs to.

use std::sync::atomic::Ordering;

use super::context::Context;
use crate::db::connection::{Connection, Reply, Row, Upload};
use crate::db::error::DbError;
use crate::error::Problem;
use crate::input::store::Position;
use crate::plan::session::Session;

const LARGEST: usize = 1 << 20;

/// Where a statement came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Own,
    /// The journal's mark that the task is done.
    Mark,
    /// An op of the task, and the place of the statement.
    Op(usize, Position),
}

#[derive(Debug)]
pub enum Fault {
    Db(DbError, Origin),
    /// Something that no retry will mend.
    Fatal(Problem),
}

impl From<DbError> for Fault {
    fn from(error: DbError) -> Fault {
        Fault::Db(error, Origin::Own)
    }
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Fault {
        Fault::Fatal(problem)
    }
}

/// How many results a statement gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Results {
    One,
    /// Result sets, then one OK: `CALL`.
    UntilOk,
    /// Any number, or its text must reach the server with nothing behind it. It ends its batch.
    Rest,
}

/// What the server acknowledged for one op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub rows: u64,
    pub warnings: u64,
}

pub struct Batch<'a> {
    context: &'a Context<'a>,
    pub link: &'a mut Connection,
    sql: Vec<u8>,
    parts: Vec<(Origin, Results)>,
    limit: usize,
    /// The script's own SETs are being sent, so the session is not ours to adjust.
    pub pinned: bool,
    pub tallies: Vec<Tally>,
    reported: u64,
}

impl<'a> Batch<'a> {
    pub fn new(context: &'a Context<'a>, link: &'a mut Connection, ops: usize) -> Self {
        let limit = LARGEST.min(context.control.profile.max_packet().saturating_sub(64));
        let tallies = vec![Tally::default(); ops];
        Batch {
            context,
            link,
            sql: Vec::new(),
            parts: Vec::new(),
            limit,
            pinned: false,
            tallies,
            reported: 0,
        }
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.sql.len() + bytes + 2 <= self.limit
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn push(&mut self, text: &[u8], origin: Origin, results: Results) -> Result<(), Fault> {
        // What is already too large to share a round trip still takes the small things before it along.
        let rides = self.sql.len() < 4096
            && self.sql.len() + text.len() + 64 < self.context.control.profile.max_packet();
        if !self.has_room(text.len()) && !rides {
            self.flush()?;
        }
        self.append(text, origin, results);
        if results == Results::Rest {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn append(&mut self, text: &[u8], origin: Origin, results: Results) {
        // The line break ends any comment at the end of the statement before.
        self.sql
            .extend_from_slice(if self.parts.is_empty() { b"" } else { b"\n;" });
        self.sql.extend_from_slice(text);
        self.parts.push((origin, results));
    }

    /// Adds rows to the INSERT that was pushed last, if that is still unsent and has room.
    pub fn extend(&mut self, rows: &[u8]) -> bool {
        let fits = !self.parts.is_empty() && self.has_room(rows.len());
        if fits {
            self.sql.push(b',');
            self.sql.extend_from_slice(rows);
        }
        fits
    }

    pub fn push_own(&mut self, sql: &str, origin: Origin) -> Result<(), Fault> {
        if let Some(charset) = (!self.pinned)
            .then(|| self.link.session.prepare_for(sql))
            .flatten()
        {
            self.push(charset.as_bytes(), Origin::Own, Results::One)?;
        }
        self.push(sql.as_bytes(), origin, Results::One)
    }

    pub fn enter(&mut self, session: &Session, origin: Origin) -> Result<(), Fault> {
        self.link
            .session
            .switch(session)
            .iter()
            .try_for_each(|sql| self.push(sql.as_bytes(), origin, Results::One))
    }

    /// Sends a `LOAD DATA LOCAL` with its file.
    pub fn upload(
        &mut self,
        text: &[u8],
        origin: Origin,
        bytes: u64,
        upload: Upload,
    ) -> Result<(), Fault> {
        if !self.has_room(text.len()) {
            self.flush()?;
        }
        self.append(text, origin, Results::Rest);
        self.send(Some(upload), drop)
            .inspect(|()| self.report(bytes))
    }

    /// Sends what is waiting together with a query of restow's own, and gives the query's rows.
    pub fn ask(&mut self, sql: &str) -> Result<Vec<Row>, Fault> {
        self.push_own(sql, Origin::Own)?;
        let mut rows = Vec::new();
        self.send(None, |row| rows.push(row)).map(|()| rows)
    }

    pub fn flush(&mut self) -> Result<(), Fault> {
        self.send(None, drop)
    }

    /// Sends what is waiting, and accepts these errors from its last statement.
    pub fn flush_tolerating(&mut self, codes: &[u16]) -> Result<(), Fault> {
        let last = self.parts.last().map(|(origin, _)| *origin);
        match self.flush() {
            Err(Fault::Db(error, origin))
                if Some(origin) == last
                    && error.code().is_some_and(|code| codes.contains(&code)) =>
            {
                Ok(())
            }
            result => result,
        }
    }

    fn send(
        &mut self,
        upload: Option<Upload>,
        mut last_rows: impl FnMut(Row),
    ) -> Result<(), Fault> {
        let Some(&(_, last)) = self.parts.last() else {
            return Ok(());
        };
        let (parts, tallies, mut at) = (&self.parts, &mut self.tallies, 0);
        let result = self.link.execute(&self.sql, upload, |reply| {
            let Some(&(origin, results)) = parts.get(at) else {
                return at += 1;
            };
            match reply {
                Reply::Row(row) if at + 1 == parts.len() => last_rows(row),
                Reply::Row(_) => {}
                Reply::EndOfRows => at += usize::from(results == Results::One),
                Reply::Ok { rows, warnings } => {
                    if let Origin::Op(op, _) = origin {
                        tallies[op] = Tally {
                            rows: tallies[op].rows + rows,
                            warnings: tallies[op].warnings + warnings,
                        };
                    }
                    at += usize::from(results != Results::Rest);
                }
            }
        });
        let origin = parts[at.min(parts.len() - 1)].0;
        let in_step = at == parts.len() - usize::from(last == Results::Rest);
        self.report(self.sql.len() as u64);
        self.sql.clear();
        self.parts.clear();
        result.map_err(|error| Fault::Db(error, origin))?;
        let astray =
            || DbError::Setup("the server split the statements differently than restow did".into());
        if in_step {
            Ok(())
        } else {
            Err(Fault::Db(astray(), origin))
        }
    }

    fn report(&mut self, bytes: u64) {
        self.reported += bytes;
        self.context
            .bytes_in_flight
            .fetch_add(bytes, Ordering::Relaxed);
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.context
            .bytes_in_flight
            .fetch_sub(self.reported, Ordering::Relaxed);
    }
}
