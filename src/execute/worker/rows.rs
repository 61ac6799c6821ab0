//! Sends plain inserts in another form than the script's: joined, as `LOAD DATA`, or without the rows
//! that are in already.

use super::send::Statement;
use super::{Work, Worker};
use crate::execute::batch::Batch;
use crate::execute::fault::Fault;
use crate::execute::warnings::Watch;
use crate::plan::task::{LoadData, Replies, RowMethod};
use crate::sql::dialect::Lexing;
use crate::sql::edit::load_data;
use crate::sql::parse::rows::Head;
use crate::target::ObjectName;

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
    watch: Watch,
    /// `None` if they are only joined.
    load: Option<PendingLoad<'a>>,
    /// The last statement in the batch is one of them.
    ends_batch: bool,
}

struct PendingLoad<'a> {
    method: &'a LoadData,
    statement: Vec<u8>,
    lines: Vec<u8>,
}

impl<'a> LikeInserts<'a> {
    /// `None` if the statement cannot be taken apart.
    fn starting_with(statement: Statement, work: Work<'a>) -> Option<LikeInserts<'a>> {
        let lexing = statement.source.syntax.lexing;
        let head = Head::parse(statement.text, lexing)?;
        let mut load = None;
        if let RowMethod::LoadData(_, method) = work.method
            && let Some(table) = &work.part.subject
        {
            let column_list = &statement.text[head.column_list.clone()];
            load = Some(PendingLoad {
                method,
                statement: load_statement(&table.name, method, column_list, lexing),
                lines: Vec::new(),
            });
        }
        Some(LikeInserts {
            start: statement.text[..=head.first_row_at].to_vec(),
            watch: statement.watch,
            load,
            ends_batch: false,
        })
    }

    fn add(
        &mut self,
        statement: Statement,
        batch: &mut Batch,
        form: &mut SentForm,
    ) -> Result<(), Fault> {
        let rows = &statement.text[self.start.len() - 1..];
        let lexing = statement.source.syntax.lexing;
        if let Some(load) = &mut self.load
            && load_data::as_lines(rows, lexing, &load.method.columns, &mut load.lines)
        {
            *form = SentForm::Changed;
            self.ends_batch = false;
            if load.lines.len() >= batch.limit() / 2 {
                self.send_lines(batch)?;
            }
            return Ok(());
        }
        // Rows stay in file order.
        self.send_lines(batch)?;
        if self.ends_batch && rows.len() < LARGEST_TO_JOIN && batch.extend_insert(rows) {
            *form = SentForm::Changed;
            return Ok(());
        }
        self.ends_batch = true;
        batch.push_watched(statement.text, statement.watch, Replies::One)
    }

    fn send_lines(&mut self, batch: &mut Batch) -> Result<(), Fault> {
        let Some(load) = &mut self.load else {
            return Ok(());
        };
        if load.lines.is_empty() {
            return Ok(());
        }
        let lines = std::mem::take(&mut load.lines);
        let bytes = lines.len() as u64;
        let upload = Box::new(move |output: &mut dyn std::io::Write| output.write_all(&lines));
        batch.upload(&load.statement, self.watch, bytes, upload)
    }
}

fn load_statement(
    table: &ObjectName,
    method: &LoadData,
    column_list: &[u8],
    lexing: Lexing,
) -> Vec<u8> {
    let start = format!(
        "LOAD DATA LOCAL INFILE 'rows' INTO TABLE {} CHARACTER SET {} ",
        table.quoted(),
        method.character_set
    );
    [&lexing.charset.encode(&start), column_list].concat()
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
                ended.send_lines(&mut worker.batch)?;
            }
            if current.is_none() {
                current = LikeInserts::starting_with(statement, work);
            }
            match &mut current {
                Some(inserts) => inserts.add(statement, &mut worker.batch, form),
                None => worker.send(statement),
            }
        })?;
        match &mut current {
            Some(inserts) => inserts.send_lines(&mut self.batch),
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
