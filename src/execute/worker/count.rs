//! Asks the server how many rows tables hold.

use super::Worker;
use crate::db::codes;
use crate::db::error::DbError;
use crate::execute::fault::Fault;
use crate::plan::task::ExpectedCount;

#[derive(Debug)]
pub enum Counted {
    Rows(u64),
    /// The table is gone, or cannot be read.
    Lost(DbError),
    /// The server will not say, as to an account that may insert and not select.
    Refused(DbError),
}

impl Worker<'_> {
    pub(super) fn count_rows(&mut self, counts: &[ExpectedCount]) -> Result<Vec<Counted>, Fault> {
        let max_packet = self.context.control.server.max_packet();
        let connection = self.batch.connection()?;
        // These go in the same round trip, and their answers are passed over.
        let mut statements = connection.session.switch(self.own_session);
        let settings = statements.len();
        for count in counts {
            statements.push(format!(
                "SELECT COUNT(*) FROM {}",
                count.table.name.quoted()
            ));
        }
        let mut answers = connection.try_each(&statements, max_packet)?.into_iter();
        for answer in answers.by_ref().take(settings) {
            answer?;
        }

        let mut all_counted = Vec::new();
        for answer in answers {
            all_counted.push(match answer {
                Ok(row) => Counted::Rows(row.number(0).unwrap_or(0)),
                Err(error) if is_lost(&error) => Counted::Lost(error),
                Err(error) => Counted::Refused(error),
            });
        }
        Ok(all_counted)
    }
}

fn is_lost(error: &DbError) -> bool {
    error.is_any(&[codes::NO_SUCH_TABLE, codes::BAD_DB_ERROR])
        || error.is_any(codes::HALF_MADE_TABLE)
}
