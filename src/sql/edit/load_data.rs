//! Rewrites literal rows in the text format of `LOAD DATA`, which servers read faster than SQL.
//!
//! A field is a string, where a literal has a type. So only pairs of literal and column for which the
//! server stores the same either way are rewritten. Any other makes the caller keep the INSERT.

use crate::sql::dialect::Lexing;
use crate::sql::parse::rows::{Head, Literal, literals};
use crate::sql::parse::table::{Column, ColumnType, Table};

/// The table's columns in the order of the statement's values, if it gives them all.
pub fn columns(head: &Head, table: &Table) -> Option<Vec<Column>> {
    let plain = !table.has_expressions
        && table
            .columns
            .iter()
            .all(|column| !column.invisible && column.kind != ColumnType::Other);
    let given = match &head.columns {
        Some(names) => names
            .iter()
            .filter_map(|name| table.columns.iter().find(|column| column.name == *name))
            .copied()
            .collect(),
        None => table.columns.clone(),
    };
    (plain
        && table.columns.iter().all(|column| given.contains(column))
        && given.len() == table.columns.len())
    .then_some(given)
}

/// Appends the rows, one to a line. With `false`, `output` is as it was.
pub fn as_lines(rows: &[u8], lexing: Lexing, columns: &[Column], output: &mut Vec<u8>) -> bool {
    let start = output.len();
    let mut next = 0;
    let done = lexing.backslash_escapes
        && !lexing.charset.hides_ascii()
        && literals(rows, lexing, |position, literal, raw| {
            let Some(column) = columns.get(position).filter(|_| position == next) else {
                return false;
            };
            let digits =
                |text: &[u8]| (1..=30).contains(&text.len()) && text.iter().all(u8::is_ascii_digit);
            let unsigned = raw.strip_prefix(b"-").unwrap_or(raw);
            match (literal, column.kind) {
                (Literal::Null, _) if column.nullable && !column.in_primary_key => {
                    output.extend_from_slice(b"\\N")
                }
                (Literal::Number, ColumnType::Integer) if digits(unsigned) => {
                    output.extend_from_slice(raw)
                }
                // With an exponent it is a double first, and as a string minus zero keeps its sign.
                (Literal::Number, ColumnType::Fraction)
                    if unsigned.splitn(2, |&b| b == b'.').all(digits)
                        && (unsigned == raw || raw.iter().any(|b| (b'1'..=b'9').contains(b))) =>
                {
                    output.extend_from_slice(raw);
                }
                (Literal::Text, ColumnType::Integer) if digits(&raw[1..raw.len() - 1]) => {
                    text(raw, output)
                }
                (Literal::Text, ColumnType::Text | ColumnType::Time) => text(raw, output),
                _ => return false,
            }
            next = (position + 1) % columns.len();
            output.push(if next == 0 { b'\n' } else { b'\t' });
            true
        });
    if !done || next != 0 {
        output.truncate(start);
    }
    done && next == 0
}

fn text(quoted: &[u8], output: &mut Vec<u8>) {
    let (quote, mut rest) = (quoted[0], &quoted[1..quoted.len() - 1]);
    // Folded without a branch, so that the common clean string is checked many bytes at a time.
    if !rest.iter().fold(false, |found, &b| {
        found | (b <= b'\n') | (b == b'\\') | (b == quote)
    }) {
        return output.extend_from_slice(rest);
    }
    while !rest.is_empty() {
        let (bytes, used): (&[u8], usize) = match rest {
            // The two formats differ in these three escapes, and in what may stand bare.
            [b'\\', b'N', ..] => (b"N", 2),
            [b'\\', b'%' | b'_', ..] => (b"\\\\", 1),
            [b'\\', _, ..] => (&rest[..2], 2),
            [b'\t', ..] => (b"\\t", 1),
            [b'\n', ..] => (b"\\n", 1),
            [first, _, ..] if *first == quote => (&rest[..1], 2),
            _ => (&rest[..1], 1),
        };
        output.extend_from_slice(bytes);
        rest = &rest[used..];
    }
}
