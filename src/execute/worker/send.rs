//! Turns one op into statements on the wire.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use super::Worker;
use crate::db::connection::Upload;
use crate::error::{Exit, Problem};
use crate::execute::batch::{Fault, Origin, Results};
use crate::input::reader::Reader;
use crate::input::store::Position;
use crate::plan::step::{LocalFile, Step, StepKind};
use crate::plan::task::{Action, Recovery};
use crate::sql::dialect::{Flavour, Lexing};
use crate::sql::edit::load_data;
use crate::sql::edit::splice;
use crate::sql::names::ObjectKind;
use crate::sql::parse::Class;
use crate::sql::parse::rows::{Head, OnDuplicate};
use crate::sql::parse::table::Column;
use crate::sql::split::{Found, trim_end};

/// Unknown database, table, view, sequence, routine, trigger or event.
const GONE: &[u16] = &[1008, 1051, 1146, 1305, 1347, 1360, 1539, 1965, 4091, 4092];
/// The server's words for administration that has been done already.
const DONE_ALREADY: &[u16] = &[
    1125, 1141, 1147, 1198, 1201, 1305, 1396, 1403, 1476, 1477, 1528, 1539, 1813, 1840, 1968, 3021,
    3081, 3510, 3546, 8238, 8239,
];
/// Less than this is not worth the extra round trip of `LOAD DATA`.
const RECAST_FROM: u64 = 256 << 10;
const SORT_BUFFER: u64 = 64 << 20;

/// INSERTs that start alike, on their way to being one statement.
struct Run {
    start: Vec<u8>,
    /// The `LOAD DATA` that stands for them, the columns that it fills, and its rows so far.
    load: Option<(Vec<u8>, Vec<Column>)>,
    lines: Vec<u8>,
    origin: Origin,
    /// The batch ends in one of these INSERTs.
    is_open: bool,
}

impl Worker<'_> {
    pub(super) fn send_op(&mut self, index: usize, liberties: bool) -> Result<(), Fault> {
        let (op, scan) = (&self.task.ops[index], &self.context.input.scan);
        let step = &scan.steps[op.step];
        let origin = Origin::Op(index, step.at);
        let name = op
            .object
            .map(|object| scan.objects.quoted(object))
            .unwrap_or_default();
        let in_doubt = self.memory.in_doubt() && !self.batch.pinned;
        if let Action::Create(kind, _) = op.action
            && in_doubt
        {
            self.undo(kind, op)?;
        }
        self.enter(index)?;
        match &op.action {
            Action::Own(sql) => self.batch.push_own(sql, origin),
            Action::Replace(kind) => {
                self.batch.push_own(
                    "SET @restow_checks=@@foreign_key_checks,foreign_key_checks=0",
                    origin,
                )?;
                self.batch
                    .push_own(&format!("DROP {} IF EXISTS {name}", kind.keyword()), origin)?;
                self.batch
                    .push_own("SET foreign_key_checks=@restow_checks", origin)
            }
            Action::BuildIndexes(ranges) => self.build_indexes(step, ranges, &name, origin),
            Action::Run
                if matches!(step.kind, StepKind::Rows(_))
                    && (liberties || self.rows_to_skip > 0) =>
            {
                self.send_rows(index, step)
            }
            Action::Run | Action::Drop | Action::Create(..) => {
                let tolerated = match (&op.action, &self.task.recovery) {
                    (Action::Drop, _) if in_doubt => GONE,
                    (_, Recovery::Admin) if self.memory.found_started => DONE_ALREADY,
                    _ => &[],
                };
                self.each_statement(step, |worker, text, at, lexing| {
                    let text = match &op.action {
                        Action::Create(_, later) if !later.is_empty() => Cow::Owned(splice(
                            text,
                            later.iter().map(|range| (widen(range), &b""[..])),
                        )),
                        _ => Cow::Borrowed(text),
                    };
                    worker.send(&text, step, Origin::Op(index, at), lexing, tolerated)
                })
            }
        }
    }

    fn each_statement(
        &mut self,
        step: &Step,
        mut each: impl FnMut(&mut Self, &[u8], Position, Lexing) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let input = self.context.input;
        let syntax = input.scan.syntaxes[step.syntax];
        let mut reader = Reader::new(step.at, Some(step.bytes.into()), syntax.delimiter)
            .reusing(self.reader.take());
        let unreadable = |problem: Problem| Problem {
            exit: Exit::Failed,
            ..problem
        };
        let mut send = |text: &[u8], at| {
            each(
                self,
                &input.scan.rewriter.apply(trim_end(text), syntax.lexing),
                at,
                syntax.lexing,
            )
        };
        let mut left = step.statements;
        while left > 0 {
            if step.statements == 1 {
                send(reader.whole(&input.store).map_err(unreadable)?, step.at)?;
                break;
            }
            let item = reader
                .next(&input.store, syntax.lexing)
                .map_err(unreadable)?;
            match item.found {
                Found::Statement(_) => {
                    send(item.text, item.at)?;
                    left -= 1;
                }
                Found::End | Found::Fault(_) => {
                    return Err(Problem::failed("the input changed while it was being read")
                        .at(input.store.locate(step.at))
                        .into());
                }
                _ => {}
            }
        }
        self.reader = Some(reader);
        Ok(())
    }

    fn send(
        &mut self,
        text: &[u8],
        step: &Step,
        origin: Origin,
        lexing: Lexing,
        tolerated: &[u16],
    ) -> Result<(), Fault> {
        if self
            .escapes
            .is_some_and(|escapes| escapes != lexing.backslash_escapes)
            && text.contains(&b'\\')
        {
            let message = "a computed sql_mode has switched NO_BACKSLASH_ESCAPES, which could not be foreseen when the input was split";
            let at = self
                .context
                .input
                .store
                .locate(if let Origin::Op(_, at) = origin {
                    at
                } else {
                    step.at
                });
            return Err(Problem::failed(message)
                .at(at)
                .hint("set sql_mode to a literal before this line")
                .into());
        }
        let (results, file) = match &step.kind {
            StepKind::Rows(rows) => (Results::One, rows.file),
            StepKind::Create(create) if create.kind.is_program() => (Results::Rest, None),
            StepKind::Opaque(opaque) => match opaque.class {
                Class::Call => (Results::UntilOk, None),
                Class::Unknown | Class::Redefine(ObjectKind::Event) => (Results::Rest, None),
                _ => (Results::One, opaque.file),
            },
            _ => (Results::One, None),
        };
        if let Some(file) = file {
            return self.send_file(text, file, origin);
        }
        self.batch.push(
            text,
            origin,
            if tolerated.is_empty() {
                results
            } else {
                Results::One
            },
        )?;
        if !tolerated.is_empty() {
            self.batch.flush_tolerating(tolerated)?;
        }
        match &step.kind {
            StepKind::Opaque(opaque)
                if opaque.class == Class::Unknown && !self.context.control.profile.is_tidb() =>
            {
                self.escapes = Some(self.batch.link.backslash_escapes());
            }
            StepKind::Settings => self.escapes = None,
            _ => {}
        }
        Ok(())
    }

    fn send_file(&mut self, text: &[u8], file: LocalFile, origin: Origin) -> Result<(), Fault> {
        let store = self.context.input.store.clone();
        let (failed, unreadable) = crossbeam_channel::bounded(1);
        let upload: Upload = Box::new(move |output| {
            let mut written = Ok(());
            let read = store.read_all(file.id, |piece| {
                written = output.write_all(piece);
                written
                    .as_ref()
                    .map_err(|error| Problem::failed(error.to_string()))
                    .copied()
            });
            written?;
            read.map_err(|problem| {
                let _ = failed.send(problem.message);
                io::ErrorKind::Other.into()
            })
        });
        let sent = self.batch.upload(text, origin, file.bytes, upload);
        unreadable
            .try_recv()
            .map_or(sent, |message| Err(Problem::failed(message).into()))
    }

    fn build_indexes(
        &mut self,
        step: &Step,
        ranges: &[Range<u32>],
        table: &str,
        origin: Origin,
    ) -> Result<(), Fault> {
        let profile = &self.context.control.profile;
        // MySQL sorts in 1 MiB by default. This is for the session only, and only large builds get here.
        if profile
            .number("innodb_ddl_buffer_size")
            .is_some_and(|bytes| bytes < SORT_BUFFER)
        {
            self.batch.push_own(
                &format!("SET innodb_ddl_buffer_size={SORT_BUFFER}"),
                Origin::Own,
            )?;
        }
        self.each_statement(step, |worker, text, _, lexing| {
            let mut sql = [&b"ALTER TABLE "[..], &lexing.charset.encode(table)].concat();
            for (position, range) in ranges.iter().enumerate() {
                sql.extend_from_slice(if position == 0 { b" ADD " } else { b", ADD " });
                sql.extend_from_slice(
                    text.get(widen(range))
                        .and_then(|key| key.get(1..))
                        .unwrap_or_default(),
                );
            }
            worker.batch.push(&sql, origin, Results::One)
        })
    }

    /// Sends INSERTs joined, recast as `LOAD DATA`, or without the rows that are in already.
    fn send_rows(&mut self, index: usize, step: &Step) -> Result<(), Fault> {
        let mut run: Option<Run> = None;
        self.each_statement(step, |worker, text, at, lexing| {
            let origin = Origin::Op(index, at);
            if worker.rows_to_skip > 0 || worker.task.liberties.recast.is_none() {
                return worker.send_remainder(text, index, origin, lexing);
            }
            let current = match &mut run {
                Some(run) if text.starts_with(&run.start) => run,
                _ => {
                    run.as_mut().map_or(Ok(()), |run| worker.send_lines(run))?;
                    let Some(head) = Head::parse(text, lexing) else {
                        return worker.batch.push(text, origin, Results::One);
                    };
                    let load = worker.load_statement(text, &head, index, lexing);
                    run.insert(Run {
                        start: text[..=head.length].to_vec(),
                        load,
                        lines: Vec::new(),
                        origin,
                        is_open: false,
                    })
                }
            };
            let rows = &text[current.start.len() - 1..];
            if current.load.as_ref().is_some_and(|(_, columns)| {
                load_data::as_lines(rows, lexing, columns, &mut current.lines)
            }) {
                current.is_open = false;
                return if current.lines.len() >= worker.batch.limit() / 2 {
                    worker.send_lines(current)
                } else {
                    Ok(())
                };
            }
            worker.send_lines(current)?;
            // Large statements gain nothing by being joined, and keep their own errors if they are not.
            if current.is_open && rows.len() < 16 << 10 && worker.batch.extend(rows) {
                worker.took_liberties = true;
                return Ok(());
            }
            current.is_open = true;
            worker.batch.push(text, origin, Results::One)
        })?;
        run.as_mut().map_or(Ok(()), |run| self.send_lines(run))
    }

    /// The `LOAD DATA` for rows under this head, where the server allows it and it pays.
    fn load_statement(
        &self,
        text: &[u8],
        head: &Head,
        index: usize,
        lexing: Lexing,
    ) -> Option<(Vec<u8>, Vec<Column>)> {
        let (scan, profile, op) = (
            &self.context.input.scan,
            &self.context.control.profile,
            &self.task.ops[index],
        );
        let session = &scan.sessions[scan.steps[op.step].session];
        let charset = session.get("character_set_client")?.text();
        let allowed = profile.dialect.flavour != Flavour::TiDb
            && profile.text("local_infile") == "ON"
            && self.task.bytes >= RECAST_FROM
            && head.on_duplicate == OnDuplicate::Fail
            && matches!(
                charset,
                "utf8mb4" | "utf8mb3" | "utf8" | "latin1" | "binary"
            )
            && session
                .get("collation_connection")?
                .text()
                .split('_')
                .next()
                == Some(charset)
            && !session.has_mode(&["EMPTY_STRING_IS_NULL", "ORACLE"], profile);
        let columns = load_data::columns(
            head,
            self.task.liberties.recast.as_ref().filter(|_| allowed)?,
        )?;
        // Under the older lock modes a LOAD DATA holds the table's counter, and other chunks would wait.
        let holds_counter = columns.iter().any(|column| column.auto_increment)
            && profile.number("innodb_autoinc_lock_mode") != Some(2);
        if holds_counter && self.task.liberties.unordered {
            return None;
        }
        let sql = format!(
            "LOAD DATA LOCAL INFILE 'rows' INTO TABLE {} CHARACTER SET {charset} ",
            scan.objects.quoted(op.object?)
        );
        Some((
            [
                &lexing.charset.encode(&sql),
                &text[head.column_list.clone()],
            ]
            .concat(),
            columns,
        ))
    }

    fn send_lines(&mut self, run: &mut Run) -> Result<(), Fault> {
        let Some((sql, _)) = run.load.as_ref().filter(|_| !run.lines.is_empty()) else {
            return Ok(());
        };
        let lines = std::mem::take(&mut run.lines);
        self.took_liberties = true;
        self.batch.upload(
            sql,
            run.origin,
            lines.len() as u64,
            Box::new(move |output| output.write_all(&lines)),
        )
    }

    fn send_remainder(
        &mut self,
        text: &[u8],
        index: usize,
        origin: Origin,
        lexing: Lexing,
    ) -> Result<(), Fault> {
        let Some(head) = Head::parse(text, lexing).filter(|_| self.rows_to_skip > 0) else {
            return self.batch.push(text, origin, Results::One);
        };
        let rows = head.row_ranges(text, lexing);
        let skipped = rows.len().min(self.rows_to_skip as usize);
        self.rows_to_skip -= skipped as u64;
        self.batch.tallies[index].rows += skipped as u64;
        let Some(first) = rows.get(skipped) else {
            return Ok(());
        };
        self.batch.push(
            &[&text[..head.length], &text[first.start..]].concat(),
            origin,
            Results::One,
        )
    }
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
