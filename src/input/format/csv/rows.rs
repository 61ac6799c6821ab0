//! Splits Dumpling's CSV into rows and fields.

use std::io::{self, BufRead, BufReader, Read};

use crate::input::stream::Stream;
use crate::sql::lexer::unescape;

/// TiDB takes no longer row.
const MAX_ROW_BYTES: usize = 128 << 20;
const UTF8_BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const NULL_FIELD: &[u8] = b"\\N";
/// What a separator other than the comma may consist of.
const SEPARATOR_BYTES: &[u8] = b"|+;:\t^~#@!$%&*=/<>\x01";
const MAX_SEPARATOR_LENGTH: usize = 4;

/// A value without its quotes and escapes. `None` is NULL.
pub type Field = Option<Vec<u8>>;

struct CsvDialect {
    quote: u8,
    separator: Vec<u8>,
}

impl CsvDialect {
    /// The dump records neither its quote nor its separator, but a quoted header shows both.
    fn detect(head: &[u8]) -> CsvDialect {
        let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let mut dialect = CsvDialect {
            quote: b'"',
            separator: b",".to_vec(),
        };
        if first_line.starts_with(b"'") {
            dialect.quote = b'\'';
        }
        // The separator stands between the second quote and the third.
        if first_line.first() == Some(&dialect.quote)
            && let Some(candidate) = first_line.split(|&byte| byte == dialect.quote).nth(2)
            && (1..=MAX_SEPARATOR_LENGTH).contains(&candidate.len())
            && candidate.iter().all(|byte| SEPARATOR_BYTES.contains(byte))
        {
            dialect.separator = candidate.to_vec();
        }
        dialect
    }
}

pub struct RowReader {
    input: BufReader<Stream>,
    dialect: CsvDialect,
    lines_read: u64,
    /// The number of fields in the first row, once that has been read.
    column_count: usize,
}

impl RowReader {
    pub fn new(stream: Stream) -> io::Result<RowReader> {
        let mut input = BufReader::new(stream);
        if input.fill_buf()?.starts_with(UTF8_BYTE_ORDER_MARK) {
            input.consume(UTF8_BYTE_ORDER_MARK.len());
        }
        let dialect = CsvDialect::detect(input.fill_buf()?);
        Ok(RowReader {
            input,
            dialect,
            lines_read: 0,
            column_count: 0,
        })
    }

    pub fn lines_read(&self) -> u64 {
        self.lines_read
    }

    /// The next row, which has as many fields as the first. A file that stops in the middle of a row
    /// gives `UnexpectedEof`, as a compressed file that is cut does.
    pub fn next_row(&mut self) -> io::Result<Option<Vec<Field>>> {
        let Some(line) = self.first_line_of_row()? else {
            return Ok(None);
        };
        let row = self.split_fields(line)?;
        if self.column_count == 0 {
            self.column_count = row.len();
        }
        if row.len() == self.column_count {
            return Ok(Some(row));
        }
        if matches!(self.input.fill_buf(), Ok([])) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let cause = format!("has {} fields, not {}", row.len(), self.column_count);
        Err(self.damaged(&cause))
    }

    fn first_line_of_row(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        loop {
            if self.append_line(&mut line)? == 0 {
                return Ok(None);
            }
            // A blank line is a row only where there is one column.
            if self.column_count == 1 || !line.trim_ascii().is_empty() {
                return Ok(Some(line));
            }
            line.clear();
        }
    }

    /// Splits the row that begins with the line in `text`, and reads further lines if the row goes on.
    fn split_fields(&mut self, mut text: Vec<u8>) -> io::Result<Vec<Field>> {
        let quote = self.dialect.quote;
        let mut fields = Vec::new();
        let mut value = Vec::new();
        let mut field_start = 0;
        let mut offset = 0;
        let mut is_in_quotes = false;
        loop {
            // A line feed belongs to the value if it is inside quotes or after a backslash.
            if offset == text.len() && (is_in_quotes || text.ends_with(b"\\\n")) {
                self.append_line(&mut text)?;
            }
            let rest = &text[offset..];
            let ends_row = matches!(rest, [] | [b'\n'] | [b'\r', b'\n']);
            if !is_in_quotes && (ends_row || rest.starts_with(&self.dialect.separator)) {
                if &text[field_start..offset] == NULL_FIELD {
                    fields.push(None);
                    value.clear();
                } else {
                    fields.push(Some(std::mem::take(&mut value)));
                }
                if ends_row {
                    return Ok(fields);
                }
                offset += self.dialect.separator.len();
                field_start = offset;
                continue;
            }
            match *rest {
                [] => return Err(io::ErrorKind::UnexpectedEof.into()),
                [b'\\', escaped, ..] => {
                    value.push(unescape(escaped));
                    offset += 2;
                }
                [first, second, ..] if is_in_quotes && first == quote && second == quote => {
                    value.push(quote);
                    offset += 2;
                }
                [byte, ..] if byte == quote && (is_in_quotes || offset == field_start) => {
                    is_in_quotes = !is_in_quotes;
                    offset += 1;
                }
                [byte, ..] => {
                    value.push(byte);
                    offset += 1;
                }
            }
        }
    }

    /// Appends one line with its line feed, and returns its length. Zero means the end of the file.
    fn append_line(&mut self, text: &mut Vec<u8>) -> io::Result<usize> {
        let mut limited = self.input.by_ref().take(MAX_ROW_BYTES as u64);
        let length = limited.read_until(b'\n', text)?;
        if length > 0 {
            self.lines_read += 1;
        }
        if text.len() >= MAX_ROW_BYTES {
            return Err(self.damaged("is in a row of more than 128 MiB"));
        }
        Ok(length)
    }

    fn damaged(&self, cause: &str) -> io::Error {
        let message = format!("line {} {cause}", self.lines_read);
        io::Error::new(io::ErrorKind::InvalidData, message)
    }
}
