//! Builds the indexes that a table is owed.

use super::{Work, Worker};
use crate::execute::fault::{Fault, Origin};
use crate::journal::owed::{missing_indexes, statements_to_build};
use crate::plan::task::{BuildIndexes, Owed, OwedIndex, Replies};

impl Worker<'_> {
    /// The table itself shows which are missing, so any attempt is like the first.
    pub(super) fn build_indexes(&mut self, build: &BuildIndexes) -> Result<(), Fault> {
        self.build_owed(Work::as_written(0, &build.part), &build.owed)
    }

    pub(super) fn build_owed(&mut self, work: Work, owed: &Owed) -> Result<(), Fault> {
        let Some(missing) = missing_indexes(owed, &mut self.in_own_session()?)? else {
            return Err(self.target_has_changed(&owed.table));
        };
        self.add_indexes(work, owed, &missing)?;
        if let Some(journal) = self.journal {
            self.push_in_own_session(&journal.unmark_owed(owed))?;
        }
        Ok(())
    }

    pub(super) fn add_indexes(
        &mut self,
        work: Work,
        owed: &Owed,
        missing: &[&OwedIndex],
    ) -> Result<(), Fault> {
        self.enter(work)?;
        for sql in statements_to_build(owed, missing, &self.context.control.server)? {
            // TiDB answers a reset of its counter with a warning, though nothing is wrong.
            if missing.is_empty() {
                self.batch.push(&sql, Origin::Statement(work.place()))?;
            } else {
                self.batch
                    .push_watched(&sql, self.watch(work), Replies::One)?;
            }
        }
        Ok(())
    }
}
