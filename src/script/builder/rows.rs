//! Plain inserts, and the small statements that dumpers put around rows.

use super::{Builder, Text};
use crate::input::parts::Recorded;
use crate::script::contents::RecordedCount;
use crate::script::objects::ObjectId;
use crate::script::segment::{OtherKind, Rows, SegmentKind};
use crate::sql::edit::table_rename::TableName;
use crate::sql::names::{Name, ObjectKind};
use crate::sql::parse::rows::{Head, Values};

/// Dumps repeat one INSERT's start many times, so it is parsed once.
pub(super) struct LastInsert {
    /// Its text up to the first row's bracket.
    start: Vec<u8>,
    head: Head,
    /// `None` if the table's rows are not selected.
    table: Option<ObjectId>,
}

impl Builder<'_> {
    /// The table, if its rows are restored.
    fn table_for_rows(&mut self, name: &Name) -> Option<ObjectId> {
        let table = self.resolve(ObjectKind::Table, name);
        if self.keeps_rows_of(table) {
            Some(table)
        } else {
            None
        }
    }

    fn keeps_rows_of(&self, table: ObjectId) -> bool {
        self.is_selected(table)
            && !self.has_no_data(table)
            && !self.selection.no_data
            && !self.shadow_lists(table, |scope| &scope.without_rows)
    }

    /// Whether `--no-data-for` means the table.
    pub(super) fn has_no_data(&self, table: ObjectId) -> bool {
        self.filter.leaves_out_rows(&self.names_of(table)) && !self.is_temporary(table)
    }

    pub fn most_rows_in_statement(&self) -> u64 {
        // The journal's mark is one more row in the statement's transaction.
        let limit = self.server.most_rows_in_transaction();
        limit.map_or(u64::MAX, |rows| (rows - 1).max(1))
    }

    pub fn wants_rows(&mut self, table: &Name) -> bool {
        self.table_for_rows(table).is_some()
    }

    pub(super) fn add_insert(&mut self, head: Head, values: Values, text: &Text) {
        let table = self.table_for_rows(&head.table);
        if table.is_some_and(|table| self.is_temporary(table)) {
            return self.push_other(OtherKind::TemporaryTable, None, text);
        }
        self.add_rows(table, &head, values, text);
        if table.is_some() {
            self.need_unreserved(&head.table, text);
        }
        self.last_insert = Some(LastInsert {
            start: text.bytes[..=head.first_row_at].to_vec(),
            head,
            table,
        });
    }

    /// Takes the statement if it is a plain INSERT that starts as the one before it did. Any other
    /// statement may change what that start means, so it is forgotten then. `known` spares going through its rows.
    pub fn add_more_rows(&mut self, text: &Text, known: Option<Values>) -> bool {
        let Some(last) = self.last_insert.take() else {
            return false;
        };
        if !text.bytes.starts_with(&last.start) {
            return false;
        }
        let Some(values) = known.or_else(|| last.head.values(text.bytes, text.syntax.lexing))
        else {
            return false;
        };
        self.add_rows(last.table, &last.head, values, text);
        self.last_insert = Some(last);
        true
    }

    fn add_rows(&mut self, table: Option<ObjectId>, head: &Head, values: Values, text: &Text) {
        let Some(table) = table else {
            return self.leave_out();
        };
        if text.author.is_dump_directory() {
            self.count_rows(table, Some(values.rows));
        }
        let can_be_indexed_later = self.follow_late_indexing(table, head, text);
        if let Some(SegmentKind::Rows(last)) = self.extendable_segment(text)
            && last.table == table
            && last.on_duplicate == head.on_duplicate
            && last.columns.as_deref() == head.columns.as_deref()
            && last.file.is_none()
        {
            last.values.add(values);
            last.can_be_indexed_later = can_be_indexed_later;
            return self.extend_segment(text);
        }
        let rows = Rows {
            table,
            on_duplicate: head.on_duplicate,
            columns: head.columns.as_deref().map(Box::from),
            values,
            can_be_indexed_later,
            file: None,
        };
        self.push(SegmentKind::Rows(Box::new(rows)), text);
    }

    fn follow_late_indexing(&mut self, table: ObjectId, head: &Head, text: &Text) -> bool {
        let Some(indexing) = self.late_indexing.get_mut(&table) else {
            return false;
        };
        let takes_rows = indexing.takes(head, text.bytes, text.syntax.lexing);
        if !takes_rows {
            self.late_indexing.remove(&table);
        }
        takes_rows
    }

    /// Adds a statement that is restored with its table's rows, and left out with them.
    pub(super) fn add_on_rows(
        &mut self,
        name: &Name,
        kind: fn(ObjectId) -> SegmentKind,
        text: &Text,
    ) {
        match self.table_for_rows(name) {
            Some(table) if self.is_temporary(table) => {
                self.push_other(OtherKind::TemporaryTable, None, text);
            }
            Some(table) => {
                self.push(kind(table), text);
                self.need_unreserved(name, text);
            }
            None if kind(self.database).commits_implicitly() => self.leave_out_but_commit(text),
            None => self.leave_out(),
        }
    }

    pub(super) fn count_rows(&mut self, table: ObjectId, rows: Option<u64>) {
        let total = self.rows_counted.entry(table).or_insert(Some(0));
        *total = match (*total, rows) {
            (Some(so_far), Some(rows)) => Some(so_far + rows),
            _ => None,
        };
    }

    /// Takes a dumper's row count. If the files belie it, the error is the number of their rows.
    pub fn add_recorded_count(&mut self, recorded: &Recorded) -> Result<(), u64> {
        let mut name = TableName {
            database: recorded.database.clone(),
            name: recorded.table.clone(),
        };
        if let Some(rename) = self.editor.table_renames.find(&name) {
            name = rename.new;
        }
        let table = self.table_of_dump(&name);
        if !self.keeps_rows_of(table) {
            return Ok(());
        }
        match self.rows_counted.get(&table).copied().unwrap_or(Some(0)) {
            Some(rows) if recorded.is_belied_by(rows) => Err(rows),
            _ => {
                self.script.recorded_counts.push(RecordedCount {
                    table,
                    rows: recorded.rows,
                });
                Ok(())
            }
        }
    }
}
