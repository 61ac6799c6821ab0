//! Rewrites literal rows in the text format of `LOAD DATA`, which servers read faster than SQL.
//!
//! A field is a string, where a literal has a type. So only pairs of literal and column for which the
//! server stores the same either way are rewritten. Any other makes the caller keep the INSERT.

use crate::sql::dialect::Lexing;
use crate::sql::parse::rows::{Literal, literals};
use crate::sql::parse::table::{Column, ColumnType};

/// A longer number might be read as a double when it is a literal.
const MOST_DIGITS: usize = 30;

/// Appends the rows, one to a line. With `false`, `output` is as it was.
pub fn as_lines(rows: &[u8], lexing: Lexing, columns: &[Column], output: &mut Vec<u8>) -> bool {
    if !lexing.backslash_escapes || lexing.charset.hides_ascii() {
        return false;
    }
    // MySQL's LOAD DATA drops an unfinished character at the end of a field without a warning, where an
    // INSERT warns or fails. All that stands between the strings is ASCII, so one check covers them all.
    if !rows.is_ascii() && !lexing.charset.is_surely_valid(rows) {
        return false;
    }
    let length_before = output.len();
    let mut next_position = 0;
    let all_were_written = literals(rows, lexing, |position, literal, raw| {
        let Some(column) = columns.get(position) else {
            return false;
        };
        if position != next_position || !write_field(literal, raw, column, output) {
            return false;
        }
        next_position = (position + 1) % columns.len();
        output.push(if next_position == 0 { b'\n' } else { b'\t' });
        true
    });
    if all_were_written && next_position == 0 {
        return true;
    }
    output.truncate(length_before);
    false
}

/// Writes one value, or gives `false` if the server might not store the same from a field.
#[inline]
fn write_field(literal: Literal, raw: &[u8], column: &Column, output: &mut Vec<u8>) -> bool {
    match (literal, column.kind) {
        (Literal::Null, _) if column.nullable && !column.in_primary_key => {
            output.extend_from_slice(b"\\N")
        }
        (Literal::Number, ColumnType::Integer) if is_digits(without_sign(raw)) => {
            output.extend_from_slice(raw)
        }
        (Literal::Number, ColumnType::Fraction) if is_plain_decimal(raw) => {
            output.extend_from_slice(raw)
        }
        (Literal::Text, ColumnType::Integer) if is_digits(&raw[1..raw.len() - 1]) => {
            write_text(raw, output)
        }
        (Literal::Text, ColumnType::Text | ColumnType::Time) => write_text(raw, output),
        _ => return false,
    }
    true
}

fn without_sign(number: &[u8]) -> &[u8] {
    number.strip_prefix(b"-").unwrap_or(number)
}

fn is_digits(text: &[u8]) -> bool {
    (1..=MOST_DIGITS).contains(&text.len()) && text.iter().all(u8::is_ascii_digit)
}

/// With an exponent a literal is a double first, and as a string minus zero keeps its sign.
fn is_plain_decimal(number: &[u8]) -> bool {
    let is_minus_zero =
        number.starts_with(b"-") && !number.iter().any(|b| (b'1'..=b'9').contains(b));
    !is_minus_zero
        && without_sign(number)
            .splitn(2, |&b| b == b'.')
            .all(is_digits)
}

fn write_text(quoted: &[u8], output: &mut Vec<u8>) {
    let [quote, content @ .., _] = quoted else {
        return;
    };
    // Gathered without a branch, so that the common clean string is checked many bytes at a time.
    let mut needs_escapes = false;
    for &byte in content {
        needs_escapes |= (byte <= b'\n') | (byte == b'\\') | (byte == *quote);
    }
    if !needs_escapes {
        output.extend_from_slice(content);
        return;
    }
    let mut bytes = content.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => match bytes.next() {
                // In a string this backslash stands for nothing. In a field it would make NULL of the
                // N, or part a character's first byte from the others.
                Some(escaped @ (b'N' | 0x80..)) => output.push(escaped),
                // In a string this backslash is kept.
                Some(escaped @ (b'%' | b'_')) => output.extend_from_slice(&[b'\\', b'\\', escaped]),
                Some(escaped) => output.extend_from_slice(&[b'\\', escaped]),
                None => {}
            },
            b'\t' => output.extend_from_slice(b"\\t"),
            b'\n' => output.extend_from_slice(b"\\n"),
            _ if byte == *quote => {
                output.push(byte);
                bytes.next();
            }
            _ => output.push(byte),
        }
    }
}
