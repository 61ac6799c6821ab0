//! Whether rows come in the order of their table's primary key.
//!
//! A full-text index numbers rows as they arrive, or else in that order, and breaks ties between results by the number.

use super::{Watched, positions};
use crate::sql::dialect::Lexing;
use crate::sql::parse::rows::{Head, literals};
use crate::sql::parse::table::{ColumnType, KeyKind, Table};

pub struct KeyOrder {
    /// The integer columns with which the primary key starts.
    columns: Vec<Watched>,
    /// Empty before the first row.
    last_key: Vec<i128>,
}

impl KeyOrder {
    /// `None` if the key's order is not that of integers. Only the server knows how it sorts text.
    pub fn of(table: &Table) -> Option<KeyOrder> {
        let primary = table.keys.iter().find(|key| key.kind == KeyKind::Primary)?;
        let mut columns = Vec::new();
        for &name in &primary.columns {
            let watched = Watched::named(name, table)?;
            if watched.column.kind != ColumnType::Integer {
                break;
            }
            columns.push(watched);
        }
        if columns.is_empty() || table.has_descending_key {
            return None;
        }
        Some(KeyOrder {
            columns,
            last_key: Vec::new(),
        })
    }

    /// Whether each of the statement's rows is known to have a greater key than all before it.
    pub fn ascends(&mut self, head: &Head, text: &[u8], lexing: Lexing) -> bool {
        let Some(positions) = positions(&self.columns, head) else {
            return false;
        };
        let last_position = positions.iter().copied().max();
        let mut key = vec![0; positions.len()];
        let mut has_seen_key = false;
        let all_ascend = literals(&text[head.first_row_at..], lexing, |position, _, raw| {
            if let Some(part) = positions.iter().position(|&wanted| wanted == position) {
                match integer(raw) {
                    // The server may put an id of its own in place of a zero.
                    Some(0) if self.columns[part].column.auto_increment => return false,
                    Some(value) => key[part] = value,
                    None => return false,
                }
            }
            if Some(position) != last_position {
                return true;
            }
            has_seen_key = true;
            let is_greater = key > self.last_key;
            self.last_key.clone_from(&key);
            is_greater
        });
        all_ascend && has_seen_key
    }
}

fn integer(raw: &[u8]) -> Option<i128> {
    let digits = match raw {
        [b'\'' | b'"', inner @ .., _] => inner,
        _ => raw,
    };
    str::from_utf8(digits).ok()?.parse().ok()
}
