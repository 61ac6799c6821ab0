//! Splits CSV into rows and fields.

use std::io::{self, BufRead, BufReader, Read};

use super::dialect::Dialect;
use super::plain_forms::is_number;
use super::signs::EscapeSigns;
use super::{Flaw, LastLine, shown};
use crate::input::decode::{Content, decode};
use crate::input::path::InputPath;
use crate::input::stream::{self, Stream, refusal};
use crate::sql::lexer::unescape;

/// TiDB takes no longer row.
const MAX_ROW_BYTES: usize = 128 << 20;
/// Enough of a header to show its separator.
const HEAD_BYTES: usize = 8 << 10;
const UTF8_BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const HINT_QUOTING: &str = "put the whole value in quotes, and double the quotes inside it";

/// A value without its quotes and escapes.
pub struct Field {
    pub value: Vec<u8>,
    pub form: Form,
}

impl Field {
    /// Nothing at all stands between its separators.
    pub fn is_blank(&self) -> bool {
        self.form != Form::Quoted && self.value.is_empty()
    }

    fn has_no_closing_mark(&self) -> bool {
        self.form == Form::Bare || self.is_blank()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Null,
    Bare,
    Quoted,
}

/// The file's text, from behind any byte order mark, and a copy of its start.
pub fn open(path: &InputPath) -> io::Result<(Vec<u8>, BufReader<Stream>)> {
    let decoded = decode(path.open()?, Content::Text);
    let (mut head, rewound) = stream::peek(decoded.stream, HEAD_BYTES);
    let mut input = BufReader::new(rewound);
    if head.starts_with(UTF8_BYTE_ORDER_MARK) {
        head.drain(..UTF8_BYTE_ORDER_MARK.len());
        input.read_exact(&mut [0; UTF8_BYTE_ORDER_MARK.len()])?;
    }
    Ok((head, input))
}

pub struct RowReader {
    input: BufReader<Stream>,
    path: InputPath,
    dialect: Dialect,
    last_line: LastLine,
    signs: EscapeSigns,
    lines_read: u64,
    /// The line on which the last row began.
    row_line: u64,
    /// The number of fields in the first row, once that has been read.
    column_count: usize,
    /// The table has one column, so a blank line is a row.
    has_one_column: bool,
    has_ended_line: bool,
}

impl RowReader {
    pub fn new(
        input: BufReader<Stream>,
        path: &InputPath,
        dialect: Dialect,
        last_line: LastLine,
    ) -> RowReader {
        RowReader {
            input,
            path: path.to_owned(),
            dialect,
            last_line,
            signs: EscapeSigns::default(),
            lines_read: 0,
            row_line: 0,
            column_count: 0,
            has_one_column: false,
            has_ended_line: true,
        }
    }

    pub fn lines_read(&self) -> u64 {
        self.lines_read
    }

    pub fn row_line(&self) -> u64 {
        self.row_line
    }

    /// Without this, that is known only after the first row.
    pub fn expect_one_column(&mut self) {
        self.has_one_column = true;
    }

    /// Whether a dumper's file stops in the last row's line, which the dumper would have ended.
    pub fn stops_in_line(&self) -> bool {
        self.last_line == LastLine::IsEnded && !self.has_ended_line
    }

    pub fn note_unlike_dumpling(&mut self, sign: &'static str) {
        self.signs.note_unlike_dumpling(sign);
    }

    /// The next row, which has as many fields as the first. A file that stops in the middle of a row
    /// gives `UnexpectedEof`, as a compressed file that is cut does.
    pub fn next_row(&mut self) -> io::Result<Option<Vec<Field>>> {
        let row = self.read_row();
        // A backslash that was misread may be the cause of any other fault, so this goes first.
        if self.dialect.escapes.is_none()
            && let Some(flaw) = self.signs.doubt()
        {
            return Err(refusal(flaw.in_file(&self.path)));
        }
        row
    }

    fn read_row(&mut self) -> io::Result<Option<Vec<Field>>> {
        let Some(mut text) = self.first_line_of_row()? else {
            // A dumper writes no file for a table without rows.
            if self.lines_read == 0 && self.last_line == LastLine::IsEnded {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            return Ok(None);
        };
        self.row_line = self.lines_read;
        let row = self.split_fields(&mut text)?;
        if self.column_count == 0 {
            self.column_count = row.len();
            self.has_one_column = row.len() == 1;
        }
        self.has_ended_line = text.ends_with(b"\n");
        let may_go_on = row.last().is_some_and(Field::has_no_closing_mark);
        let is_short = row.len() < self.column_count;
        if (may_go_on && self.stops_in_line()) || (is_short && !self.has_ended_line) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if row.len() != self.column_count {
            let message = format!(
                "this CSV row has {} fields, and the first has {}",
                row.len(),
                self.column_count
            );
            return Err(self.refuse(
                message,
                "quote values that hold the separator, or give it with --csv-separator",
            ));
        }
        Ok(Some(row))
    }

    fn first_line_of_row(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        loop {
            if self.append_line(&mut line)? == 0 {
                return Ok(None);
            }
            // Tabs may be separators.
            let is_blank =
                line.trim_ascii().is_empty() && !line.starts_with(&self.dialect.separator);
            if self.has_one_column || !is_blank {
                return Ok(Some(line));
            }
            line.clear();
        }
    }

    /// Splits the row that begins with the line in `text`, and reads further lines if the row goes on.
    fn split_fields(&mut self, text: &mut Vec<u8>) -> io::Result<Vec<Field>> {
        let mut fields = Vec::new();
        let mut offset = 0;
        loop {
            let null = self.dialect.null_text();
            let rest = &text[offset..];
            if let Some(after) = rest.strip_prefix(null)
                && (self.ends_field(after) || after.starts_with(b"\r"))
            {
                offset += null.len();
                fields.push(Field {
                    value: null.to_vec(),
                    form: Form::Null,
                });
            } else if rest.first() == Some(&self.dialect.quote) {
                fields.push(self.read_quoted(text, &mut offset)?);
            } else {
                fields.push(self.read_bare(text, &mut offset)?);
            }
            if ends_row(&text[offset..]) {
                return Ok(fields);
            }
            self.refuse_bare_return(&text[offset..])?;
            offset += self.dialect.separator.len();
        }
    }

    fn ends_field(&self, rest: &[u8]) -> bool {
        ends_row(rest) || rest.starts_with(&self.dialect.separator)
    }

    fn read_quoted(&mut self, text: &mut Vec<u8>, offset: &mut usize) -> io::Result<Field> {
        let quote = self.dialect.quote;
        let mut value = Vec::new();
        *offset += 1;
        loop {
            if *offset == text.len() {
                if self.append_line(text)? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                self.signs
                    .note_unlike_dumpling("the file has line breaks inside quotes");
            }
            match text[*offset..] {
                [b'\\', ..] if self.dialect.has_escapes() => {
                    value.push(self.read_escape(text, offset)?)
                }
                [first, second, ..] if first == quote && second == quote => {
                    self.signs
                        .note_unlike_dumpling("the file doubles its quotes");
                    value.push(quote);
                    *offset += 2;
                }
                [byte, ..] if byte != quote => {
                    value.push(byte);
                    *offset += 1;
                }
                _ => break,
            }
        }
        *offset += 1;
        if !self.ends_field(&text[*offset..]) {
            self.refuse_bare_return(&text[*offset..])?;
            let message = format!(
                "text follows the closing quote of the CSV value {}",
                shown(&value)
            );
            return Err(self.refuse(message, HINT_QUOTING));
        }
        Ok(Field {
            value,
            form: Form::Quoted,
        })
    }

    fn read_bare(&mut self, text: &mut Vec<u8>, offset: &mut usize) -> io::Result<Field> {
        let mut value = Vec::new();
        while !self.ends_field(&text[*offset..]) {
            self.refuse_bare_return(&text[*offset..])?;
            if text[*offset] == b'\\' && self.dialect.has_escapes() {
                value.push(self.read_escape(text, offset)?);
                // The line feed that it escaped belongs to the value.
                if *offset == text.len() {
                    self.append_line(text)?;
                }
            } else {
                value.push(text[*offset]);
                *offset += 1;
            }
        }
        if value.starts_with(b" ") && value.trim_ascii_start().starts_with(&[self.dialect.quote]) {
            let message = format!(
                "a space stands before the quote of the CSV value {}",
                shown(&value)
            );
            return Err(self.refuse(
                message,
                "take out the spaces after separators, or give both with --csv-separator",
            ));
        }
        if !value.is_empty() && !is_number(&value) {
            self.signs
                .note_unlike_dumpling("the file has text without quotes");
        }
        Ok(Field {
            value,
            form: Form::Bare,
        })
    }

    /// Takes a backslash and the byte after it.
    fn read_escape(&mut self, text: &[u8], offset: &mut usize) -> io::Result<u8> {
        let Some(&escaped) = text.get(*offset + 1) else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        self.signs
            .note_backslash(self.lines_read, escaped, &self.dialect);
        *offset += 2;
        Ok(unescape(escaped))
    }

    fn refuse_bare_return(&self, rest: &[u8]) -> io::Result<()> {
        if rest.starts_with(b"\r") {
            let message = "a line of this CSV file ends in a carriage return alone";
            return Err(self.refuse(message.into(), "convert its line ends to LF or CRLF"));
        }
        Ok(())
    }

    /// Appends one line with its line feed, and returns its length. Zero means the end of the file.
    fn append_line(&mut self, text: &mut Vec<u8>) -> io::Result<usize> {
        let mut limited = self.input.by_ref().take(MAX_ROW_BYTES as u64);
        let length = limited.read_until(b'\n', text)?;
        if length > 0 {
            self.lines_read += 1;
        }
        if text.len() >= MAX_ROW_BYTES {
            let message = "this CSV row has more than 128 MiB";
            return Err(self.refuse(message.into(), "look for a quote that is never closed"));
        }
        Ok(length)
    }

    /// A fault of the last row.
    pub fn refuse(&self, message: String, hint: &'static str) -> io::Error {
        let flaw = Flaw {
            line: self.row_line.max(1),
            message,
            hint,
        };
        refusal(flaw.in_file(&self.path))
    }
}

fn ends_row(rest: &[u8]) -> bool {
    matches!(rest, [] | [b'\n'] | [b'\r', b'\n'])
}
