//! Whether a full-text index that is built after a table's rows is the one that their INSERTs would have filled.

mod order;
mod words;

use super::insert::Head;
use super::values::OnDuplicate;
use crate::sql::dialect::Lexing;
use crate::sql::names::NameHash;
use crate::sql::parse::table::{Column, KeyKind, Table};
use order::KeyOrder;
use words::IndexedText;
pub use words::SHORTEST_WORD;

/// Follows the rows of one table, from statement to statement.
pub struct LateIndexing {
    order: KeyOrder,
    /// One for each full-text index.
    texts: Vec<IndexedText>,
}

impl LateIndexing {
    /// `None` if the table has no full-text index, or no rows could show that.
    pub fn of(table: &Table) -> Option<LateIndexing> {
        let mut texts = Vec::new();
        for key in &table.keys {
            if key.kind == KeyKind::FullText {
                texts.push(IndexedText::of(key, table)?);
            }
        }
        if texts.is_empty() {
            return None;
        }
        let order = KeyOrder::of(table)?;
        Some(LateIndexing { order, texts })
    }

    pub fn takes(&mut self, head: &Head, text: &[u8], lexing: Lexing) -> bool {
        // A row that gives way to another, or replaces it, takes up a number in the index all the same.
        head.on_duplicate == OnDuplicate::Fail
            && self.order.ascends(head, text, lexing)
            && self
                .texts
                .iter()
                .all(|indexed| indexed.is_indexed_alike(head, text, lexing))
    }
}

/// A column whose values are looked at.
struct Watched {
    column: Column,
    /// Its position in the rows of a statement that lists no columns.
    unlisted: Option<usize>,
}

impl Watched {
    fn named(name: NameHash, table: &Table) -> Option<Watched> {
        let mut visible = table.columns.iter().filter(|column| !column.invisible);
        Some(Watched {
            column: *table.columns.iter().find(|column| column.name == name)?,
            unlisted: visible.position(|column| column.name == name),
        })
    }
}

/// Where each column stands in a statement's rows. `None` if it leaves one out.
fn positions(columns: &[Watched], head: &Head) -> Option<Vec<usize>> {
    let position = |watched: &Watched| match &head.columns {
        Some(names) => names.iter().position(|&name| name == watched.column.name),
        None => watched.unlisted,
    };
    columns.iter().map(position).collect()
}
