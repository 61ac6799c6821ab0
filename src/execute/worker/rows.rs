//! Sends plain inserts in another form than the script's: joined, as fields, or without the rows
//! that are in already.

use super::fields::PendingFields;
use super::send::Statement;
use super::{Work, Worker};
use crate::execute::batch::Batch;
use crate::execute::fault::Fault;
use crate::plan::task::{Replies, RowMethod};
use crate::sql::parse::rows::Head;

/// A statement with more bytes of rows than this gains nothing by being joined.
const LARGEST_TO_JOIN: usize = 16 << 10;

/// How the statements so far have gone to the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SentForm {
    AsWritten,
    /// An error or a warning may not be what the client would get.
    Changed,
}

/// INSERTs that start with the same text, on their way to being one statement.
struct LikeInserts<'a> {
    /// Their text up to and with the first row's bracket.
    start: Vec<u8>,
    /// `None` if they are only joined.
    fields: Option<PendingFields<'a>>,
    /// The last statement in the batch is one of them.
    ends_batch: bool,
}

impl<'a> LikeInserts<'a> {
    /// `None` if the statement cannot be taken apart.
    fn starting_with(
        statement: Statement,
        work: Work<'a>,
        batch: &mut Batch,
    ) -> Result<Option<LikeInserts<'a>>, Fault> {
        let Some(head) = Head::parse(statement.text, statement.source.syntax.lexing) else {
            return Ok(None);
        };
        let mut fields = None;
        if let RowMethod::Fields(_, method) = work.method
            && let Some(table) = &work.part.subject
        {
            fields = PendingFields::like(statement, &head, &table.name, method, batch)?;
        }
        Ok(Some(LikeInserts {
            start: statement.text[..=head.first_row_at].to_vec(),
            fields,
            ends_batch: false,
        }))
    }

    fn add(
        &mut self,
        statement: Statement,
        batch: &mut Batch,
        form: &mut SentForm,
    ) -> Result<(), Fault> {
        let rows = &statement.text[self.start.len() - 1..];
        let lexing = statement.source.syntax.lexing;
        if let Some(fields) = &mut self.fields
            && fields.add(rows, lexing, batch)
        {
            *form = SentForm::Changed;
            self.ends_batch = false;
            return fields.send_if_many(batch);
        }
        // Rows stay in file order.
        self.send_fields(batch)?;
        if self.ends_batch && rows.len() < LARGEST_TO_JOIN && batch.extend_insert(rows) {
            *form = SentForm::Changed;
            return Ok(());
        }
        self.ends_batch = true;
        batch.push_watched(statement.text, statement.watch, Replies::One)
    }

    fn send_fields(&mut self, batch: &mut Batch) -> Result<(), Fault> {
        match &mut self.fields {
            Some(fields) => fields.send(batch),
            None => Ok(()),
        }
    }
}

impl Worker<'_> {
    /// Sends a part by its row method. `form` is set before any error that the change may have caused.
    pub(super) fn send_by_method(&mut self, work: Work, form: &mut SentForm) -> Result<(), Fault> {
        if matches!(work.method, RowMethod::AsWritten) {
            return self.send_as_written(work);
        }
        self.enter(work)?;
        let mut current: Option<LikeInserts> = None;
        self.for_each_statement(work, |worker, statement| {
            let starts_otherwise =
                |inserts: &mut LikeInserts| !statement.text.starts_with(&inserts.start);
            if let Some(mut ended) = current.take_if(starts_otherwise) {
                ended.send_fields(&mut worker.batch)?;
            }
            if current.is_none() {
                current = LikeInserts::starting_with(statement, work, &mut worker.batch)?;
            }
            match &mut current {
                Some(inserts) => inserts.add(statement, &mut worker.batch, form),
                None => worker.send(statement),
            }
        })?;
        match &mut current {
            Some(inserts) => inserts.send_fields(&mut self.batch),
            None => Ok(()),
        }
    }

    /// Sends inserts without their first `landed` rows, which an earlier attempt has loaded.
    pub(super) fn send_rows_after(&mut self, all_work: &[Work], landed: u64) -> Result<(), Fault> {
        let mut rows_to_skip = landed as usize;
        for &work in all_work {
            self.enter(work)?;
            self.for_each_statement(work, |worker, statement| {
                let text = statement.text;
                let lexing = statement.source.syntax.lexing;
                if rows_to_skip == 0 {
                    return worker.send(statement);
                }
                let Some(head) = Head::parse(text, lexing) else {
                    return Err(worker.cannot_replay());
                };
                let rows = head.row_ranges(text, lexing);
                let skipped = rows.len().min(rows_to_skip);
                rows_to_skip -= skipped;
                let Some(first_left) = rows.get(skipped) else {
                    return Ok(());
                };
                let text = &[&text[..head.first_row_at], &text[first_left.start..]].concat();
                worker.send(Statement { text, ..statement })
            })?;
        }
        Ok(())
    }
}
