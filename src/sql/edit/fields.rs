//! Rewrites literal rows as fields, which servers read faster than SQL: in the text format of `LOAD DATA`, or as the
//! parameters of a prepared INSERT.
//!
//! A field is a string, where a literal has a type. So only pairs of literal and column for which the
//! server stores the same either way are rewritten. Any other makes the caller keep the INSERT.

use crate::sql::dialect::Lexing;
use crate::sql::lexer::Lexer;
use crate::sql::parse::rows::{Literal, literals};
use crate::sql::parse::table::{Column, ColumnType};

/// A longer number might be read as a double when it is a literal.
const MOST_DIGITS: usize = 30;

/// Appends the rows, one to a line. With `false`, `output` is as it was.
pub fn as_lines(rows: &[u8], lexing: Lexing, columns: &[Column], output: &mut Vec<u8>) -> bool {
    let length_before = output.len();
    let all_were_written = for_each_field(rows, lexing, columns, |position, literal, raw| {
        match literal {
            Literal::Null => output.extend_from_slice(b"\\N"),
            Literal::Text => write_text(raw, output),
            Literal::Number | Literal::Other => output.extend_from_slice(raw),
        }
        output.push(if position + 1 == columns.len() {
            b'\n'
        } else {
            b'\t'
        });
    });
    if !all_were_written {
        output.truncate(length_before);
    }
    all_were_written
}

/// Values in row order. They share one buffer, since an allocation for each takes many times a short value's size.
#[derive(Default)]
pub struct Parameters {
    text: Vec<u8>,
    /// `None` for NULL.
    lengths: Vec<Option<u32>>,
}

impl Parameters {
    /// Appends the rows' values. With `false`, nothing has changed.
    pub fn add_rows(&mut self, rows: &[u8], lexing: Lexing, columns: &[Column]) -> bool {
        let (bytes_before, values_before) = (self.text.len(), self.lengths.len());
        let all_were_added = for_each_field(rows, lexing, columns, |_, literal, raw| {
            let start = self.text.len();
            match literal {
                Literal::Null => return self.lengths.push(None),
                Literal::Text => write_unquoted(raw, lexing, &mut self.text),
                Literal::Number | Literal::Other => self.text.extend_from_slice(raw),
            }
            self.lengths.push(Some((self.text.len() - start) as u32));
        });
        if !all_were_added {
            self.text.truncate(bytes_before);
            self.lengths.truncate(values_before);
        }
        all_were_added
    }

    /// `None` for NULL.
    pub fn values(&self) -> impl Iterator<Item = Option<&[u8]>> {
        let mut rest = self.text.as_slice();
        self.lengths
            .iter()
            .map(move |&length| rest.split_off(..length? as usize))
    }
}

/// Gives up, with `false`, at a value or a row that the server might not store the same from fields.
#[inline]
fn for_each_field(
    rows: &[u8],
    lexing: Lexing,
    columns: &[Column],
    mut each: impl FnMut(usize, Literal, &[u8]),
) -> bool {
    if !lexing.backslash_escapes || lexing.charset.hides_ascii() {
        return false;
    }
    // MySQL's LOAD DATA drops an unfinished character at the end of a field without a warning, where an
    // INSERT warns or fails. All that stands between the strings is ASCII, so one check covers them all.
    if !rows.is_ascii() && !lexing.charset.is_surely_valid(rows) {
        return false;
    }
    let mut next_position = 0;
    let all_are_fields = literals(rows, lexing, |position, literal, raw| {
        let Some(column) = columns.get(position) else {
            return false;
        };
        if position != next_position || !is_stored_alike(literal, raw, column) {
            return false;
        }
        each(position, literal, raw);
        next_position = (position + 1) % columns.len();
        true
    });
    all_are_fields && next_position == 0
}

#[inline]
fn is_stored_alike(literal: Literal, raw: &[u8], column: &Column) -> bool {
    match (literal, column.kind) {
        (Literal::Null, _) => column.nullable && !column.in_primary_key,
        (Literal::Number, ColumnType::Integer) => is_digits(without_sign(raw)),
        (Literal::Number, ColumnType::Fraction) => is_plain_decimal(raw),
        (Literal::Text, ColumnType::Integer) => is_digits(&raw[1..raw.len() - 1]),
        (Literal::Text, ColumnType::Text | ColumnType::Time) => true,
        _ => false,
    }
}

fn write_unquoted(quoted: &[u8], lexing: Lexing, output: &mut Vec<u8>) {
    let content = &quoted[1..quoted.len() - 1];
    if memchr::memchr2(b'\\', quoted[0], content).is_none() {
        return output.extend_from_slice(content);
    }
    for string in Lexer::new(quoted, lexing) {
        output.extend_from_slice(&string.value(lexing));
    }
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
