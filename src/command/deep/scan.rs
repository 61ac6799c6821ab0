//! Reads one part of a table's rows into a sink, from the server or from the dump.

use std::ops::ControlFlow;
use std::sync::Mutex;

use super::Deep;
use super::layout::Class;
use super::literals::{Guess, read_segment};
use super::sums::{HashedRow, Reading, Sink};
use crate::db::connection::{Connection, Reply};
use crate::db::error::DbError;
use crate::db::mutex::lock;
use crate::error::{Problem, Result};
use crate::script::segment::SegmentId;
use crate::sql::edit::reuse::into_other_table;
use crate::sql::names::{qualified, quote_name};

/// A table with more rows is read in ranges of its key.
const ROWS_IN_RANGE: u64 = 100_000;
const MOST_RANGES: u64 = 64;
const TEMPORARY_TABLE: &str = "_restow_rows";

#[derive(Clone)]
pub enum Part {
    Query(String),
    /// Inserts, whose literals are taken as they stand.
    Literals(Vec<SegmentId>),
    /// Inserts, which the server converts in a temporary table.
    Converted(Vec<SegmentId>),
}

pub enum Scanned<S> {
    Rows(S),
    /// For `Literals`: not all of them can be taken as they stand.
    NeedsServer,
    /// For `Converted`.
    Refused(DbError),
}

impl Deep<'_> {
    /// The queries that together give all of a table's rows. It has about `rows` of them.
    pub(super) fn queries(
        &self,
        reading: &Reading,
        database: &str,
        table: &str,
        rows: u64,
    ) -> Result<Vec<Part>> {
        let layout = &reading.layout;
        let table = qualified(database, table);
        let select = reading.select_from(&table);
        if layout.keeps_history {
            let all = format!("{table} FOR SYSTEM_TIME ALL");
            let sql = format!("SELECT (SELECT COUNT(*) FROM {all})>(SELECT COUNT(*) FROM {table})");
            let has_history = self
                .workplace
                .on_any("look for a table's history", |connection| {
                    connection.query_row(&sql)
                })?;
            // Current rows then count twice, which tells them from past ones.
            if has_history.number(0) == Some(1) {
                return Ok(vec![
                    Part::Query(select),
                    Part::Query(reading.select_from(&all)),
                ]);
            }
        }
        let ranges = i128::from((rows / ROWS_IN_RANGE).min(MOST_RANGES));
        let first = layout.key.first().map(|&column| &layout.columns[column]);
        let Some(column) = first
            .filter(|column| column.class == Class::Integer && column.is_not_null && ranges > 1)
        else {
            return Ok(vec![Part::Query(select)]);
        };

        let name = quote_name(&column.name);
        let sql = format!("SELECT MIN({name}),MAX({name}) FROM {table}");
        let bounds = self
            .workplace
            .on_any("look at a table's keys", |connection| {
                connection.query_row(&sql)
            })?;
        let [lowest, highest] =
            [0, 1].map(|column| bounds.text(column).parse::<i128>().unwrap_or(0));
        let start_of = |range| lowest + (highest - lowest) * range / ranges;
        // The first and the last are open, so that no row is missed whatever the bounds are.
        let mut parts = vec![Part::Query(format!(
            "{select} WHERE {name}<{}",
            start_of(1)
        ))];
        for range in 1..ranges - 1 {
            let (start, end) = (start_of(range), start_of(range + 1));
            parts.push(Part::Query(format!(
                "{select} WHERE {name}>={start} AND {name}<{end}"
            )));
        }
        parts.push(Part::Query(format!(
            "{select} WHERE {name}>={}",
            start_of(ranges - 1)
        )));
        Ok(parts)
    }

    /// `database` is where a temporary table goes.
    pub(super) fn scan<S: Sink>(
        &self,
        reading: &Reading,
        database: &str,
        part: &Part,
        new_sink: impl Fn() -> S,
    ) -> Result<Scanned<S>> {
        let workplace = self.workplace;
        workplace.control.check_stop()?;
        match part {
            Part::Query(sql) => {
                let what = format!("read the rows of a table in {database}");
                let read = |connection: &mut Connection| {
                    self.read_rows(connection, reading, sql, new_sink())
                };
                workplace.on_any(&what, read).map(Scanned::Rows)
            }
            Part::Literals(segments) => {
                let mut sink = new_sink();
                for &id in segments {
                    let server = &workplace.control.server;
                    if read_segment(self.dump, id, reading, server, &mut sink)? == Guess::GivenUp {
                        return Ok(Scanned::NeedsServer);
                    }
                }
                Ok(Scanned::Rows(sink))
            }
            Part::Converted(segments) => {
                workplace.on_any("convert the dump's rows", |connection| {
                    let table = qualified(database, TEMPORARY_TABLE);
                    let result = self.convert(connection, reading, &table, segments, new_sink());
                    let drop = format!("DROP TEMPORARY TABLE IF EXISTS {table}");
                    let dropped = connection.query_in(&workplace.session, &drop);
                    match result {
                        Err(error) if error.is_refusal() => Ok(Ok(Scanned::Refused(error))),
                        result => dropped.and(result).map(|sink| sink.map(Scanned::Rows)),
                    }
                })?
            }
        }
    }

    /// Reads all of `parts` into one sink. `None` if one of them could not be read.
    pub(super) fn scan_all<S: Sink>(
        &self,
        reading: &Reading,
        database: &str,
        parts: &[Part],
        new_sink: impl Fn() -> S + Sync,
    ) -> Result<Option<S>> {
        let all = Mutex::new(Some(new_sink()));
        self.in_parallel(parts, |part| {
            let scanned = self.scan(reading, database, part, &new_sink)?;
            match (scanned, &mut *lock(&all)) {
                (Scanned::Rows(sink), Some(all)) => all.merge(sink),
                (_, all) => *all = None,
            }
            Ok(())
        })?;
        Ok(lock(&all).take())
    }

    fn read_rows<S: Sink>(
        &self,
        connection: &mut Connection,
        reading: &Reading,
        sql: &str,
        mut sink: S,
    ) -> Result<S, DbError> {
        connection.enter(&reading.session(&self.workplace.session))?;
        let mut row = HashedRow::new(reading);
        connection.execute(sql.as_bytes(), None, |reply| {
            if let Reply::Row(values) = reply {
                for (position, &column) in reading.columns.iter().enumerate() {
                    row.set(column, values.bytes(position));
                }
                sink.add(&row);
            }
        })?;
        Ok(sink)
    }

    /// The inner error is the input's.
    fn convert<S: Sink>(
        &self,
        connection: &mut Connection,
        reading: &Reading,
        table: &str,
        segments: &[SegmentId],
        sink: S,
    ) -> Result<Result<S, Problem>, DbError> {
        let own_session = &self.workplace.session;
        connection.enter(own_session)?;
        connection.execute(&temporary_table(reading, table), None, drop)?;
        for &id in segments {
            let script = &self.dump.script;
            let mut session = script.session(&script.segments[id]).clone();
            session.database = None;
            connection.enter(&self.workplace.adapt(session))?;
            let name = self.dump.lexing(id).charset.encode(table);
            let mut result = Ok(());
            let read = self.dump.for_each_statement(id, |text, lexing| {
                // Nothing is sent that could still name the real table.
                result = match into_other_table(text, lexing, &name) {
                    Some(insert) => connection.execute(&insert, None, drop),
                    None => Err(DbError::Setup("an insert could not be redirected".into())),
                };
                if result.is_ok() {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
            result?;
            if let Err(problem) = read {
                return Ok(Err(problem));
            }
        }
        self.read_rows(connection, reading, &reading.select_from(table), sink)
            .map(Ok)
    }
}

/// It has no keys. A column that is not compared takes any value, or none.
fn temporary_table(reading: &Reading, table: &str) -> Vec<u8> {
    let mut lines = Vec::new();
    for (position, column) in reading.layout.columns.iter().enumerate() {
        if reading.columns.contains(&position) {
            lines.push(column.definition.clone());
        } else {
            let visibility = if column.is_invisible {
                " INVISIBLE"
            } else {
                ""
            };
            lines.push(format!("{} LONGBLOB{visibility}", quote_name(&column.name)).into());
        }
    }
    let start = format!("CREATE TEMPORARY TABLE {table} (");
    let end = format!("){}", reading.layout.character_set);
    [start.as_bytes(), &lines.join(&b','), end.as_bytes()].concat()
}
