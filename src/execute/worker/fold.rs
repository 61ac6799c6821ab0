//! Creates a table with the keys that the script adds after its rows, and takes them off again if the server objects.
//!
//! Rows that drew no error or warning are stored as they would be without the keys. Only their order differs, and the
//! script's `ADD PRIMARY KEY` sorts them again. So they can stay when a fold is undone.

use super::send::Statement;
use super::{Work, Worker};
use crate::execute::batch::Acknowledged;
use crate::execute::fault::{Fault, Origin, Tolerated};
use crate::journal::owed::{index_names, missing_indexes};
use crate::plan::task::{Fold, FoldedAlter};
use crate::sql::dialect::Charset;
use crate::sql::edit::apply_edits;
use crate::sql::names::{ObjectKind, quote_name};

impl Worker<'_> {
    pub(super) fn create_folded(&mut self, work: Work, fold: &Fold) -> Result<(), Fault> {
        // The client would stop at the ALTER.
        if !self.may_alter(&fold.keys.table)? {
            return self.send_as_written(work);
        }
        self.enter(work)?;
        let sent = self.for_each_statement(work, |worker, statement| {
            let text = &apply_edits(statement.text, fold.edits.clone());
            worker.send(Statement { text, ..statement })
        });
        match sent.and_then(|()| self.batch.flush()) {
            Ok(()) if self.batch.acknowledged[work.index].warnings.count == 0 => return Ok(()),
            Ok(()) | Err(Fault::Warned(_)) => {
                self.undo_create(ObjectKind::Table, &fold.keys.table)?
            }
            Err(fault) if fault.refused_text().is_some() => {}
            Err(fault) => return Err(fault),
        }
        log::debug!("creating {} as it is written", fold.keys.table);
        self.batch.acknowledged[work.index] = Acknowledged::default();
        self.send_as_written(work)
    }

    /// Makes the rows' table what the script's `CREATE` would have made. No transaction may be open.
    pub(super) fn unfold(&mut self, rows: Work) -> Result<(), Fault> {
        let Some(fold) = rows.fold else {
            return Ok(());
        };
        let table = &fold.keys.table;
        let mut drops = Vec::new();
        for name in index_names(table, &mut self.in_own_session()?)? {
            drops.push(format!("DROP KEY {}", quote_name(&name)));
        }
        if drops.is_empty() {
            return Ok(());
        }
        log::debug!("taking the keys off {table}, to load it as it is written");
        let sql = format!("ALTER TABLE {} {}", table.quoted(), drops.join(", "));
        let mut sql = Charset::named(&fold.keys.character_set).encode(&sql);
        if let Some(column) = &fold.counter_column {
            sql.extend([b", MODIFY ", &column[..]].concat());
        }
        self.enter(rows)?;
        self.batch.push(&sql, Origin::Statement(rows.place()))?;
        // Another chunk may have done the same meanwhile.
        self.batch.flush_tolerating(Tolerated::AlteredAlready)
    }

    /// Does what a fold has left of an `ALTER`. False if the table is not folded, so that all of it is left.
    pub(super) fn finish_folded(&mut self, work: Work, alter: &FoldedAlter) -> Result<bool, Fault> {
        match alter {
            FoldedAlter::Keys(fold) => {
                let Some(missing) = missing_indexes(&fold.keys, &mut self.in_own_session()?)?
                else {
                    return Ok(false);
                };
                self.add_indexes(work, &fold.keys, &missing)?;
                Ok(true)
            }
            FoldedAlter::Counter(fold) => {
                const EXTRA_COLUMN: usize = 5;
                let sql = format!("SHOW COLUMNS FROM {}", fold.keys.table.quoted());
                let columns = self.in_own_session()?.query_table(&sql)?;
                let mut extras = columns.iter().map(|column| column.text(EXTRA_COLUMN));
                Ok(extras.any(|extra| extra.contains("auto_increment")))
            }
        }
    }
}
