//! The two changes to an INSERT's own text that follow from its table.

use std::ops::Range;

use super::schema::KnownTable;
use crate::sql::dialect::Lexing;
use crate::sql::edit::splicing::Edit;
use crate::sql::keyword::Keyword;
use crate::sql::names::NameHash;
use crate::sql::parse::cursor::Parser;
use crate::sql::parse::rows::{Head, OnDuplicate};
use crate::sql::parse::table::Table;

/// Which values of each row are for generated columns. This is all that is kept for a statement, since there is an
/// edit for every row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GeneratedValues {
    is_generated: Vec<bool>,
    /// The statement's list of columns, if it has one.
    columns: Option<Vec<NameHash>>,
}

impl GeneratedValues {
    pub(super) fn of(head: &Head, table: &KnownTable) -> Option<GeneratedValues> {
        if !table.columns.iter().any(|column| column.is_generated) {
            return None;
        }
        let mut is_generated = Vec::new();
        if let Some(names) = &head.columns {
            for &name in names {
                is_generated.push(table.column(name)?.is_generated);
            }
        } else {
            let visible = table.columns.iter().filter(|column| !column.is_invisible);
            is_generated.extend(visible.map(|column| column.is_generated));
        }
        if !is_generated.contains(&true) {
            return None;
        }
        Some(GeneratedValues {
            is_generated,
            columns: head.columns.clone(),
        })
    }

    /// Whether another definition of the table has generated columns for these values too.
    pub fn are_generated_in(&self, table: &Table) -> bool {
        let mut visible = table.columns.iter().filter(|column| !column.invisible);
        for (position, &is_generated) in self.is_generated.iter().enumerate() {
            let column = match &self.columns {
                Some(names) => table
                    .columns
                    .iter()
                    .find(|column| column.name == names[position]),
                None => visible.next(),
            };
            if is_generated && column.is_some_and(|column| !column.is_generated) {
                return false;
            }
        }
        true
    }

    /// Puts `DEFAULT` in place of each. A row with another number of values is left for the server to refuse.
    pub fn edits(&self, text: &[u8], lexing: Lexing) -> Vec<Edit> {
        let mut edits = Vec::new();
        let Some(head) = Head::parse(text, lexing) else {
            return edits;
        };
        let mut parser = Parser::new(text, lexing);
        while parser
            .peek()
            .is_some_and(|token| token.start < head.first_row_at)
        {
            parser.next();
        }
        while parser.accept_symbol(b'(') {
            let edits_before = edits.len();
            let mut values = 0;
            loop {
                if let Some(range) = take_value(&mut parser)
                    && self.is_generated.get(values) == Some(&true)
                {
                    let replacement = b"DEFAULT".into();
                    edits.push(Edit { range, replacement });
                }
                values += 1;
                if !parser.accept_symbol(b',') {
                    break;
                }
            }
            if values != self.is_generated.len() {
                edits.truncate(edits_before);
            }
            if !parser.accept_symbol(b')') || !parser.accept_symbol(b',') {
                break;
            }
        }
        edits
    }
}

/// Gives the range of the next value, unless that is `DEFAULT` or missing.
fn take_value(parser: &mut Parser) -> Option<Range<usize>> {
    let first = parser.peek()?;
    let value = parser.take_item()?;
    if first.is(Keyword::Default) && value.end == first.end() {
        return None;
    }
    Some(value)
}

/// Under another collation two keys may be equal that were not, and `IGNORE` or `REPLACE` would drop a row in silence.
pub(super) fn may_hide_collision(head: &Head, table: &KnownTable) -> bool {
    head.on_duplicate != OnDuplicate::Fail
        && table.is_new
        && !table.has_plain_rows
        && table.has_changed_collation
        && table.has_unique_text
}
