//! Settles how far an earlier attempt got, by asking the server.
//!
//! Work that commits with its mark in the journal is settled by that mark. Any other work first
//! records a before-image, and comparing that with the target tells what has happened since.

use std::sync::Arc;

use super::Worker;
use crate::error::Problem;
use crate::execute::fault::{Fault, Tolerated};
use crate::execute::hints::{CANNOT_REPLAY, START_OVER};
use crate::journal::before_image::{BeforeImage, TableName};
use crate::journal::record::Begun;
use crate::plan::task::{ByteRange, Part, RangeSet, Recovery, Task, Verb};
use crate::target::ObjectName;

/// What is left to send of a task.
#[derive(Clone, Copy)]
pub enum Remainder {
    All,
    /// All of it, though some may have had its effect.
    AllAgain(Tolerated),
    /// All but this many rows.
    RowsAfter(u64),
    Nothing,
}

impl Worker<'_> {
    /// Brings `state` up to date after a failed attempt, when the journal knows better than the worker
    /// what was committed and begun.
    pub(super) fn reload_marks(&mut self, range: ByteRange) -> Result<(), Fault> {
        if let Some(journal) = self.journal {
            let marks = journal.marks_within(self.batch.connection()?, range)?;
            let done = RangeSet::new(marks.done).around(range.start);
            self.state.committed_until = done.map(|done| done.end);
            // Statements that commit one by one each have a mark, and only the last can be open.
            self.state.begun = marks.begun.into_iter().next_back();
        } else if self.state.has_lost_commit && !matches!(self.task, Task::Create(_)) {
            return Err(self.fatal(
                "the answer to a COMMIT was lost, and without a journal these rows cannot be replayed safely",
                "run again with the journal on",
            ));
        }
        Ok(())
    }

    /// A rollback does not give generated ids back, and the next attempt must get the same ones. So
    /// this records the tables' counters before a transaction, or puts back those that were recorded.
    pub(super) fn record_counters(
        &mut self,
        range: ByteRange,
        tables: &[Arc<ObjectName>],
    ) -> Result<(), Fault> {
        if tables.is_empty() {
            return Ok(());
        }
        if let Some(begun) = self.state.begun.clone()
            && begun.range.start == range.start
            && let BeforeImage::Counters { counters } = &begun.before
        {
            return Ok(self.in_own_session()?.restore_counters(counters)?);
        }
        let counters = self.in_own_session()?.counters(TableName::of_all(tables))?;
        if counters.is_empty() {
            return Ok(());
        }
        self.mark_begun(range, BeforeImage::Counters { counters })
    }

    /// For work that does not roll back: finds what is left of it, and marks it as begun.
    pub(super) fn begin_or_continue(
        &mut self,
        range: ByteRange,
        recovery: &Recovery,
    ) -> Result<Remainder, Fault> {
        let mut range = range;
        let mut earlier = None;
        if let Some(begun) = &self.state.begun {
            // An earlier run's mark may start later than this task. The new one takes its row.
            range.start = begun.range.start;
            earlier = Some(begun.before.clone());
        }
        match (recovery, earlier) {
            (Recovery::Repeat | Recovery::RollBack { .. }, _) => Ok(Remainder::All),
            (Recovery::ContinueByCount(name), Some(BeforeImage::Rows { table, count })) => {
                let remainder = self.rows_left(&self.task.parts(), name, &table, count)?;
                self.mark_begun(range, BeforeImage::Rows { table, count })?;
                Ok(remainder)
            }
            (Recovery::ContinueByCount(name), None) => {
                let table = TableName::of(name);
                let count = self.in_own_session()?.count(&table)?;
                self.mark_begun(range, BeforeImage::Rows { table, count })?;
                Ok(Remainder::All)
            }
            (Recovery::CompareDefinitions(_), Some(BeforeImage::Definitions { tables, hash })) => {
                if self.in_own_session()?.hash_of_definitions(&tables)? == hash {
                    Ok(Remainder::All)
                } else {
                    Ok(Remainder::Nothing)
                }
            }
            // A journal of format 1 could not tell whether this ALTER ran.
            (Recovery::CompareDefinitions(_), Some(BeforeImage::Repeatable)) => {
                Ok(Remainder::AllAgain(Tolerated::AlteredAlready))
            }
            (Recovery::CompareDefinitions(names), None) => {
                let tables = TableName::of_all(names);
                let hash = self.in_own_session()?.hash_of_definitions(&tables)?;
                self.mark_begun(range, BeforeImage::Definitions { tables, hash })?;
                Ok(Remainder::All)
            }
            (Recovery::AcceptDoneAlready, Some(BeforeImage::Repeatable)) => {
                Ok(Remainder::AllAgain(Tolerated::AdministeredAlready))
            }
            (Recovery::AcceptDoneAlready, None) => {
                self.mark_begun(range, BeforeImage::Repeatable)?;
                Ok(Remainder::All)
            }
            (Recovery::Impossible, None) => {
                self.mark_begun(range, BeforeImage::Unknown)?;
                Ok(Remainder::All)
            }
            (_, Some(_)) => Err(self.cannot_replay()),
        }
    }

    /// For work that a warning has failed and that does not roll back. No later run may count it as done.
    pub(super) fn rule_out_resuming(&mut self) -> Result<(), Fault> {
        if let Some(begun) = &self.state.begun {
            self.mark_begun(begun.range, BeforeImage::Unknown)?;
        }
        self.batch.flush()
    }

    /// What is left of one part of a serial range.
    pub(super) fn remainder_of_part(&mut self, part: &Part) -> Result<Remainder, Fault> {
        let (Some(source), Some(subject)) = (part.source(), &part.subject) else {
            return Ok(Remainder::All);
        };
        let mut marks = self.state.parts_begun.iter();
        let mark = marks.find(|begun| begun.range.start == source.start);
        match mark.map(|begun| begun.before.clone()) {
            None => Ok(Remainder::All),
            Some(BeforeImage::Rows { table, count }) => {
                self.rows_left(&[part], &subject.name, &table, count)
            }
            Some(BeforeImage::Repeatable) if part.verb == Verb::AlterTable => {
                Ok(Remainder::AllAgain(Tolerated::AlteredAlready))
            }
            Some(BeforeImage::Repeatable) => {
                Ok(Remainder::AllAgain(Tolerated::AdministeredAlready))
            }
            Some(_) => Err(self.cannot_replay()),
        }
    }

    /// Rows arrive in order, so the table's count tells how many rows of these parts have landed.
    fn rows_left(
        &mut self,
        parts: &[&Part],
        name: &ObjectName,
        table: &TableName,
        count_before: u64,
    ) -> Result<Remainder, Fault> {
        let mut total = 0;
        let mut is_from_file = false;
        for part in parts {
            total += part.rows.map_or(0, |rows| rows.in_dump());
            is_from_file |= part.source().is_some_and(|source| source.file.is_some());
        }
        let count_now = self.in_own_session()?.count_after_repair(table)?;
        if count_now < count_before || count_now > count_before + total {
            return Err(self.target_has_changed(name));
        }
        let landed = count_now - count_before;
        if landed == 0 {
            Ok(Remainder::All)
        } else if is_from_file && count_before == 0 {
            // A file that was cut off may have left half a row, so it can only be loaded again.
            self.push_in_own_session(&format!("DELETE FROM {}", table.quoted()))?;
            Ok(Remainder::All)
        } else if landed == total {
            Ok(Remainder::Nothing)
        } else if is_from_file {
            Err(self.cannot_replay())
        } else {
            Ok(Remainder::RowsAfter(landed))
        }
    }

    pub(super) fn mark_begun(
        &mut self,
        range: ByteRange,
        before: BeforeImage,
    ) -> Result<(), Fault> {
        let begun = Begun { range, before };
        if let Some(journal) = self.journal {
            self.push_in_own_session(&journal.mark_begun(&begun))?;
        }
        self.state.begun = Some(begun);
        Ok(())
    }

    pub(super) fn cannot_replay(&self) -> Fault {
        self.fatal(CANNOT_REPLAY, START_OVER)
    }

    pub(super) fn target_has_changed(&self, name: &ObjectName) -> Fault {
        let message = format!(
            "the target has changed: {name} holds other rows or objects than this restore gave it"
        );
        self.fatal(&message, START_OVER)
    }

    /// A problem at the task's first statement.
    fn fatal(&self, message: &str, hint: &str) -> Fault {
        let mut problem = Problem::failed(message).hint(hint);
        if let Some(first) = self.task.parts().iter().find(|part| part.subject.is_some()) {
            problem = problem.at(self.context.store.locate(first.at));
        }
        Fault::Fatal(problem)
    }
}
