//! Runs work in transactions that also mark it as done in the journal. So the mark is there exactly
//! when the work is, whatever happens to the connection.
//!
//! The mark is written first. If a session that was given up lives on, the next attempt then waits for
//! that row's lock instead of loading the same rows beside it.

use std::sync::Arc;

use super::attempt::is_definite_answer;
use super::rows::SentForm;
use super::send::Statement;
use super::{Grouping, Work, Worker};
use crate::execute::batch::Acknowledged;
use crate::execute::fault::{Fault, Origin};
use crate::journal::before_image::BeforeImage;
use crate::plan::task::{ByteRange, Offset, RowCount};
use crate::target::ObjectName;
use crate::target::session::{COMMIT, ROLLBACK};

impl Worker<'_> {
    /// Opens a transaction in the session of `first`, with the mark for `range` in it.
    pub(super) fn begin(&mut self, first: Work, range: ByteRange) -> Result<(), Fault> {
        self.enter(first)?;
        self.batch.push_own("START TRANSACTION", Origin::Own)?;
        self.mark_done(range)?;
        // The mark may have needed another character set.
        self.enter(first)
    }

    pub(super) fn commit(&mut self, end: Offset) -> Result<(), Fault> {
        self.batch.push_own(COMMIT, Origin::Commit(end))
    }

    /// Without a journal, nothing can settle a COMMIT whose answer is lost. So it goes alone, which
    /// keeps that moment short.
    pub(super) fn commit_apart_without_journal(&mut self, end: Offset) -> Result<(), Fault> {
        if self.journal.is_none() {
            self.batch.flush()?;
        }
        self.commit(end)
    }

    /// One transaction, all or nothing.
    pub(super) fn commit_once(&mut self, work: &[Work], range: ByteRange) -> Result<(), Fault> {
        self.send_in_transaction(work, range)?;
        self.commit_apart_without_journal(range.end)
    }

    /// Opens a transaction and sends the work by its row methods. If another form than the script's
    /// draws any complaint, that is rolled back and the work is sent as written. So errors and warnings
    /// are exactly the client's.
    pub(super) fn send_in_transaction(
        &mut self,
        all_work: &[Work],
        range: ByteRange,
    ) -> Result<(), Fault> {
        let Some(&first) = all_work.first() else {
            return self.mark_done(range);
        };
        self.begin(first, range)?;
        let mut form = match first.fold {
            Some(_) => SentForm::Changed,
            None => SentForm::AsWritten,
        };
        let result = self.send_all_by_method(all_work, &mut form);
        if form == SentForm::AsWritten {
            return result;
        }
        let drew_complaint = match &result {
            Ok(()) => !all_work.iter().all(|&work| self.was_taken_cleanly(work)),
            Err(fault) if fault.is_transaction_too_large() => false,
            Err(Fault::Warned(warning)) => warning.place.part >= first.index,
            // An earlier part's error comes from a definition in the same request.
            Err(fault) => fault
                .refused_text()
                .is_some_and(|place| place.part >= first.index),
        };
        if !drew_complaint {
            return result;
        }

        log::debug!(
            "sending statements as they are written, to {}",
            self.task.describe()
        );
        self.batch.push_own(ROLLBACK, Origin::Rollback)?;
        self.batch.flush()?;
        self.unfold(first)?;
        self.begin(first, range)?;
        for &work in all_work {
            self.batch.acknowledged[work.index] = Acknowledged::default();
            self.send_as_written(work)?;
        }
        Ok(())
    }

    fn send_all_by_method(&mut self, all_work: &[Work], form: &mut SentForm) -> Result<(), Fault> {
        for &work in all_work {
            self.send_by_method(work, form)?;
        }
        // The replies must be seen before the COMMIT is sent.
        if *form == SentForm::Changed {
            self.batch.flush()?;
        }
        Ok(())
    }

    fn was_taken_cleanly(&self, work: Work) -> bool {
        let acknowledged = &self.batch.acknowledged[work.index];
        let has_right_count = match work.part.rows {
            Some(RowCount::Exactly(rows)) => acknowledged.rows == rows,
            _ => true,
        };
        has_right_count && acknowledged.warnings.count == 0
    }

    /// One transaction for statements that the client commits one by one. If one fails, those before
    /// it are committed, and the mark is cut back to them.
    pub(super) fn commit_merged(&mut self, work: &[Work], range: ByteRange) -> Result<(), Fault> {
        let Err(fault) = self
            .commit_once(work, range)
            .and_then(|()| self.batch.flush())
        else {
            return Ok(());
        };
        let first_start = work.first().and_then(|first| first.place().start);
        if !fault.is_transaction_too_large()
            && let Some(failed) = fault.refused_statement()
            && let Some(end) = failed.start
            && Some(end) > first_start
        {
            if let Some(journal) = self.journal {
                let succeeded = ByteRange { end, ..range };
                self.batch
                    .push_own(&journal.shorten_done(succeeded), Origin::Own)?;
            }
            self.commit(end)?;
            self.batch.flush()?;
        }
        Err(fault)
    }

    /// One transaction for each statement, as the client has it, with many to a round trip.
    pub(super) fn commit_each_statement(
        &mut self,
        all_work: &[Work],
        range: ByteRange,
        counters: &[Arc<ObjectName>],
    ) -> Result<(), Fault> {
        if let Some(&first) = all_work.first() {
            self.unfold(first)?;
        }
        let mut start = self.state.committed_until.unwrap_or(range.start);
        self.continues_earlier_attempt = start > range.start;
        let sources = all_work.iter().filter_map(|work| work.part.source());
        let mut statements_left: u32 = sources.map(|source| source.statements).sum();
        for &work in all_work {
            self.for_each_statement(work, |worker, statement| {
                statements_left -= 1;
                if statement.end <= start {
                    return Ok(());
                }
                let end = if statements_left == 0 {
                    range.end
                } else {
                    statement.end
                };
                let own_range = ByteRange { start, end };
                start = end;
                if worker.state.grouping == Grouping::StatementAlone {
                    return worker.commit_then_mark(work, statement, own_range, counters);
                }
                worker.record_counters(own_range, counters)?;
                worker.begin(work, own_range)?;
                worker.send(statement)?;
                worker.commit_apart_without_journal(end)
            })?;
        }
        Ok(())
    }

    /// Between the COMMIT and the mark, nothing shows whether the statement has had its effect. So it is first
    /// marked as one that cannot be replayed, and that is taken back once the server's answer is known.
    fn commit_then_mark(
        &mut self,
        work: Work,
        statement: Statement,
        range: ByteRange,
        counters: &[Arc<ObjectName>],
    ) -> Result<(), Fault> {
        // The mark of an earlier statement is settled.
        self.state
            .begun
            .take_if(|begun| begun.range.start != range.start);
        if self.state.cannot_replay() {
            return Err(self.cannot_replay());
        }
        self.record_counters(range, counters)?;
        let earlier = self.state.begun.take();
        self.mark_begun(range, BeforeImage::Unknown)?;
        self.batch.flush()?;

        let result = self.commit_alone(work, statement, range.end);
        match &result {
            Ok(()) => self.mark_done(range)?,
            Err(fault) if is_definite_answer(fault) => {
                self.batch.push_own(ROLLBACK, Origin::Rollback)?
            }
            Err(_) => return result,
        }
        self.state.begun = None;
        if let Some(earlier) = earlier {
            self.mark_begun(earlier.range, earlier.before)?;
        } else if let Some(journal) = self.journal {
            self.push_in_own_session(&journal.unmark_begun(range.start))?;
        }
        self.batch.flush()?;
        result
    }

    fn commit_alone(&mut self, work: Work, statement: Statement, end: Offset) -> Result<(), Fault> {
        self.enter(work)?;
        self.batch.push_own("START TRANSACTION", Origin::Own)?;
        self.send(statement)?;
        self.commit(end)?;
        self.batch.flush()
    }
}
