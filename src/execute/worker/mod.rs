//! Runs one task on one connection. A worker knows nothing of other tasks, and decides nothing that
//! the plan could have decided.
//!
//! `attempt` gets a connection ready and cleans up after a failure. The other files are the methods of
//! `Worker`, one for each kind of work.

mod attempt;
mod count;
mod create;
mod fields;
mod fold;
mod force;
mod indexes;
mod recover;
mod rows;
mod send;
mod serial;
mod transaction;

pub use attempt::{AttemptState, Completion, Ending, Extent, Grouping, Job, Outcome, run};
pub use count::Counted;

use super::batch::Batch;
use super::context::Context;
use super::fault::{Fault, Origin, PartIndex};
use crate::control::lease;
use crate::db::codes;
use crate::input::reader::Reader;
use crate::journal::Journal;
use crate::journal::lease::Exclusion;
use crate::journal::own_session::OwnSession;
use crate::plan::task::{
    ByteRange, Commits, Fold, Part, Recovery, RowMethod, RowsPart, Statements, Task,
};
use crate::target::session::{ROLLBACK, Session};
use recover::Remainder;

/// A part of the task, with all that is needed to send it.
#[derive(Clone, Copy)]
struct Work<'a> {
    index: PartIndex,
    part: &'a Part,
    method: &'a RowMethod,
    fold: Option<&'a Fold>,
}

impl<'a> Work<'a> {
    /// `first` is the place of the first of them in `Task::parts`, which lists definitions before rows.
    fn of_rows(first: usize, all_rows: &'a [RowsPart]) -> Vec<Work<'a>> {
        let mut work = Vec::new();
        for (position, rows) in all_rows.iter().enumerate() {
            work.push(Work {
                index: PartIndex::new(first + position),
                part: &rows.part,
                method: &rows.method,
                fold: rows.fold.as_deref(),
            });
        }
        work
    }

    fn as_written(position: usize, part: &'a Part) -> Work<'a> {
        Work {
            index: PartIndex::new(position),
            part,
            method: &RowMethod::AsWritten,
            fold: None,
        }
    }

    fn all_as_written(parts: &'a [Part]) -> Vec<Work<'a>> {
        let numbered = parts.iter().enumerate();
        numbered
            .map(|(position, part)| Work::as_written(position, part))
            .collect()
    }
}

struct Worker<'a> {
    context: &'a Context<'a>,
    task: &'a Task,
    batch: Batch<'a>,
    /// `None` if none is kept, or it has not been created yet.
    journal: Option<&'a Journal>,
    /// The session for restow's own statements.
    own_session: &'a Session,
    state: &'a mut AttemptState,
    /// It is kept between parts for its buffers.
    reader: Option<Reader>,
    /// Whether the server takes backslash escapes, after a statement that may have changed that.
    server_escapes: Option<bool>,
    /// An earlier attempt did some of the work, so the server's replies do not cover all of it.
    continues_earlier_attempt: bool,
}

impl Worker<'_> {
    fn run(&mut self) -> Result<Completion, Fault> {
        let task = self.task;
        if self.state.has_failed
            && let Some(range) = task.range()
        {
            self.reload_marks(range)?;
            if self.state.committed_until >= Some(range.end) {
                return Ok(Completion::Unobserved);
            }
        }
        match task {
            Task::CreateJournal(done) => self.create_journal(*done)?,
            Task::Create(create) => self.create(create)?,
            Task::LoadRows(load) => {
                self.run_work(&Work::of_rows(0, &load.rows), load.range, &load.recovery)?;
            }
            Task::BuildIndexes(build) => self.build_indexes(build)?,
            Task::Statements(statements) => self.run_statements(statements)?,
            Task::SerialRange(serial) => self.run_serial_range(serial)?,
            Task::CountRows(counts) => return Ok(Completion::Counted(self.count_rows(counts)?)),
            Task::Join => {}
        }
        self.batch.flush()?;
        if self.continues_earlier_attempt {
            return Ok(Completion::Unobserved);
        }
        Ok(Completion::Acknowledged(std::mem::take(
            &mut self.batch.acknowledged,
        )))
    }

    fn run_statements(&mut self, statements: &Statements) -> Result<(), Fault> {
        let work = Work::all_as_written(&statements.parts);
        // An ALTER that was begun as written is settled as any other.
        if let Some(alter) = &statements.folded
            && self.state.begun.is_none()
            && self.finish_folded(work[0], alter)?
        {
            return self.mark_done(statements.range);
        }
        self.run_work(&work, statements.range, &statements.recovery)
    }

    /// Runs rows or statements so that an interruption can be settled as `recovery` says.
    fn run_work(
        &mut self,
        work: &[Work],
        range: ByteRange,
        recovery: &Recovery,
    ) -> Result<(), Fault> {
        if let Recovery::RollBack { commits, counters } = recovery {
            return match commits {
                _ if self.state.grouping != Grouping::AsPlanned => {
                    self.commit_each_statement(work, range, counters)
                }
                Commits::EachStatement(_) => self.commit_each_statement(work, range, counters),
                Commits::Once(_) => {
                    self.record_counters(range, counters)?;
                    self.commit_once(work, range)
                }
                Commits::Merged(_) => {
                    self.record_counters(range, counters)?;
                    self.commit_merged(work, range)
                }
            };
        }
        let remainder = self.begin_or_continue(range, recovery)?;
        let result = self.send_and_mark(work, remainder, range, recovery);
        if matches!(result, Err(Fault::Warned(_))) {
            self.rule_out_resuming()?;
        }
        result
    }

    fn send_and_mark(
        &mut self,
        work: &[Work],
        remainder: Remainder,
        range: ByteRange,
        recovery: &Recovery,
    ) -> Result<(), Fault> {
        self.send_remainder(work, remainder)?;
        // Administration may be logged where the rest of the restore, and so the journal, is not.
        if *recovery == Recovery::AcceptDoneAlready {
            self.batch.enter(self.own_session, Origin::Own)?;
        }
        self.mark_done(range)
    }

    fn send_remainder(&mut self, work: &[Work], remainder: Remainder) -> Result<(), Fault> {
        match remainder {
            Remainder::All => {
                for &work in work {
                    self.send_as_written(work)?;
                }
            }
            Remainder::AllAgain(tolerated) => {
                for &work in work {
                    self.send_again(work, tolerated)?;
                }
            }
            Remainder::RowsAfter(landed) => {
                self.continues_earlier_attempt = true;
                self.send_rows_after(work, landed)?;
            }
            Remainder::Nothing => self.continues_earlier_attempt = true,
        }
        Ok(())
    }

    fn mark_done(&mut self, range: ByteRange) -> Result<(), Fault> {
        match self.journal {
            Some(journal) if range.start < range.end => {
                self.batch.push_own(&journal.mark_done(range), Origin::Mark)
            }
            _ => Ok(()),
        }
    }

    /// Adds a statement of restow's own, to run in restow's own session.
    fn push_in_own_session(&mut self, sql: &str) -> Result<(), Fault> {
        self.batch.enter(self.own_session, Origin::Own)?;
        self.batch.push_own(sql, Origin::Own)
    }

    /// Sends what is waiting, so that the target can be asked about its effects.
    fn in_own_session(&mut self) -> Result<OwnSession<'_>, Fault> {
        Ok(OwnSession {
            connection: self.batch.connection()?,
            session: self.own_session,
        })
    }

    /// The client would go on without a journal, so a target that refuses one is no reason to stop.
    fn create_journal(&mut self, done: ByteRange) -> Result<(), Fault> {
        let Some(new) = &self.context.new_journal else {
            return Ok(());
        };
        let control = self.context.control;
        let connection = self.batch.connection()?;
        let exclusion = control.exclusion();
        let mut result = new.journal.create(
            connection,
            &new.header,
            new.survey,
            control.run_id,
            done,
            exclusion,
        );
        if result
            .as_ref()
            .is_err_and(|error| error.is(codes::DUP_ENTRY))
        {
            connection.run(ROLLBACK)?;
            // It may be from an attempt of this run whose answer was lost.
            if new.journal.newest_run(connection)? != Some(control.run_id) {
                return Err(control.give_way(lease::at_work(&new.journal)).into());
            }
            result = Ok(());
        }
        match result {
            Ok(()) => {
                control.set_journal(new.journal.clone());
                if exclusion == Exclusion::Lease {
                    control.hold_lease(&new.journal);
                }
            }
            Err(error) if error.is_refusal() => {
                connection.run(ROLLBACK)?;
                // It may never have been made, or this account may not drop it.
                let _ = new.journal.remove(connection);
                log::warn!(
                    "cannot keep a journal in {} ({error}); this run cannot be resumed",
                    new.journal.shown()
                );
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}
