//! Runs a serial range: the script's statements as written, in file order, on a new session.

use super::recover::Remainder;
use super::{Work, Worker};
use crate::execute::fault::{Fault, Origin, Place};
use crate::journal::before_image::BeforeImage;
use crate::journal::record::Begun;
use crate::plan::task::{ByteRange, Commits, Recovery, SerialTask};

impl Worker<'_> {
    pub(super) fn run_serial_range(&mut self, serial: &SerialTask) -> Result<(), Fault> {
        let work = Work::all_as_written(&serial.parts);
        let Some(&first) = work.first() else {
            return self.mark_done(serial.range);
        };
        let Recovery::RollBack { commits, counters } = &serial.recovery else {
            return self.run_with_scripts_commits(serial, &work);
        };

        self.record_counters(serial.range, counters)?;
        self.import_variables(serial)?;
        self.begin(first, serial.range)?;
        self.batch.hand_session_to_script();
        let result = self.send_and_commit(&work, serial.range);
        if let Err(fault) = &result
            && let Some(failed) = fault.refused_statement()
            && matches!(commits, Commits::Merged(_))
            && has_work_before(failed, &work)
        {
            self.commit_part_of_range(serial.range)?;
        }
        result
    }

    fn run_with_scripts_commits(
        &mut self,
        serial: &SerialTask,
        all_work: &[Work],
    ) -> Result<(), Fault> {
        // Only now can the server be asked: afterwards the script has the session.
        let mut remainders = Vec::new();
        for work in all_work {
            remainders.push(self.remainder_of_part(work.part)?);
        }
        match self.begin_or_continue(serial.range, &serial.recovery)? {
            Remainder::All => {}
            of_whole_range => remainders.fill(of_whole_range),
        }
        self.import_variables(serial)?;
        self.enter(all_work[0])?;
        self.batch.hand_session_to_script();
        if let Some(force) = &self.context.force {
            return self.send_forced(all_work, force);
        }
        for (&work, remainder) in all_work.iter().zip(remainders) {
            self.send_remainder(&[work], remainder)?;
        }
        Ok(())
    }

    fn import_variables(&mut self, serial: &SerialTask) -> Result<(), Fault> {
        for import in &serial.imports {
            self.batch.enter(&import.session, Origin::Own)?;
            self.batch.push(&import.sql, Origin::Own)?;
        }
        Ok(())
    }

    fn send_and_commit(&mut self, all_work: &[Work], range: ByteRange) -> Result<(), Fault> {
        for &work in all_work {
            self.send_as_written(work)?;
        }
        self.commit_apart_without_journal(range.end)?;
        self.batch.flush()
    }

    /// Keeps what the client would have committed before the failure. The rest of the range needs this
    /// session's state, so no other run can finish it, and the journal must say so.
    fn commit_part_of_range(&mut self, range: ByteRange) -> Result<(), Fault> {
        let begun = Begun {
            range,
            before: BeforeImage::Unknown,
        };
        if let Some(journal) = self.journal {
            self.batch
                .push_own(&journal.unmark_done(range.start), Origin::Own)?;
            self.batch
                .push_own(&journal.mark_begun(&begun), Origin::Own)?;
        }
        self.state.begun = Some(begun);
        self.commit(range.start)?;
        self.batch.flush()
    }
}

/// Whether a statement before this one did more than change the session.
fn has_work_before(failed: Place, all_work: &[Work]) -> bool {
    let first = all_work.iter().find(|work| work.part.subject.is_some());
    first.is_some_and(|first| (first.index, first.place().start) < (failed.part, failed.start))
}
