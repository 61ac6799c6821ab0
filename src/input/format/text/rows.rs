//! Splits a file into rows and fields, by the rules of `LOAD DATA`.

use std::io::{self, Read};

use super::columns::Bits;
use super::{Escaping, Form, TextFile, TextTable};
use crate::input::stream::Stream;
use crate::sql::lexer::unescape;

const READ_BYTES: usize = 256 << 10;
/// A row is held in memory, several times over.
const MAX_ROW_BYTES: usize = 512 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// Neither of these two is empty.
    pub field_end: Vec<u8>,
    pub line_end: Vec<u8>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
}

impl Default for Dialect {
    fn default() -> Dialect {
        Dialect {
            field_end: b"\t".into(),
            line_end: b"\n".into(),
            quote: None,
            escape: Some(b'\\'),
        }
    }
}

/// The values of one row, without their quotes and escapes. It is used again for each row.
#[derive(Default)]
pub struct Row {
    bytes: Vec<u8>,
    /// Where each value lies in `bytes`, or `None` for NULL.
    fields: Vec<Option<(usize, usize)>>,
    /// The line on which it begins.
    pub line: u64,
}

impl Row {
    pub fn values(&self) -> impl Iterator<Item = Option<&[u8]>> {
        let fields = self.fields.iter();
        fields.map(|field| field.map(|(start, end)| &self.bytes[start..end]))
    }
}

/// Why no row was found.
enum Stop {
    /// The bytes in hand end before the row does.
    NeedsMore,
    /// `at` is how far the row had been read.
    Flawed { at: usize, message: String },
}

#[derive(PartialEq, Eq)]
enum Terminator {
    Field,
    Line,
}

pub struct RowReader {
    file: TextFile,
    input: Stream,
    /// `None` until the input has ended. Then it says whether that was by an error.
    ending: Option<io::Result<()>>,
    /// `buffer[start..]` has not been split yet.
    buffer: Vec<u8>,
    start: usize,
    bytes_read: u64,
    next_line: u64,
    /// The bytes that can begin a mark. All others are passed over quickly.
    is_special: [bool; 256],
    row: Row,
}

impl RowReader {
    pub fn open(file: &TextFile) -> io::Result<RowReader> {
        let dialect = &file.table.dialect;
        let mut is_special = [false; 256];
        let terminators = [dialect.field_end.first(), dialect.line_end.first()];
        let marks = [dialect.quote.as_ref(), dialect.escape.as_ref()];
        for &byte in terminators.into_iter().chain(marks).flatten() {
            is_special[usize::from(byte)] = true;
        }
        Ok(RowReader {
            file: file.clone(),
            input: super::open(&file.path)?,
            ending: None,
            buffer: Vec::new(),
            start: 0,
            bytes_read: 0,
            next_line: 1,
            is_special,
            row: Row::default(),
        })
    }

    /// The next row, which has a value for each column. A file that stops in the middle of a row, or before
    /// its recorded size, gives `UnexpectedEof`, as a compressed file that is cut does.
    pub fn next_row(&mut self) -> io::Result<Option<&Row>> {
        loop {
            let table = &*self.file.table;
            let text = &self.buffer[self.start..];
            let mut splitter = RowSplitter {
                table,
                is_special: &self.is_special,
                text,
                at: 0,
            };
            match splitter.split(&mut self.row) {
                Ok(length) => {
                    self.row.line = self.next_line;
                    self.next_line += memchr::memchr_iter(b'\n', &text[..length]).count() as u64;
                    self.start += length;
                    return Ok(Some(&self.row));
                }
                // Nearer to the end of the bytes, half a terminator may be all that is wrong.
                Err(Stop::Flawed { at, message })
                    if self.ending.is_some() || at + table.longest_terminator() < text.len() =>
                {
                    return Err(self.file.refuse(self.next_line, message, table.hint));
                }
                Err(_) => {}
            }
            if let Some(ending) = &mut self.ending {
                std::mem::replace(ending, Ok(()))?;
                return self.check_end().map(|()| None);
            }
            self.read_more()?;
        }
    }

    fn read_more(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.start);
        self.start = 0;
        if self.buffer.len() >= MAX_ROW_BYTES {
            let message = "this row has more than 512 MiB".into();
            return Err(self
                .file
                .refuse(self.next_line, message, self.file.table.hint));
        }
        // A row is split again from its start, so doubling keeps the work on a long one linear.
        let wanted = READ_BYTES.max(self.buffer.len());
        let length_before = self.buffer.len();
        let mut limited = self.input.by_ref().take(wanted as u64);
        let result = limited.read_to_end(&mut self.buffer);
        self.bytes_read += (self.buffer.len() - length_before) as u64;
        if !matches!(result, Ok(length) if length == wanted) {
            self.ending = Some(result.map(drop));
        }
        Ok(())
    }

    fn check_end(&self) -> io::Result<()> {
        let recorded = self.file.recorded_bytes.unwrap_or(self.bytes_read);
        if self.bytes_read > recorded {
            let message = format!(
                "the file has {} bytes of rows, and the dump records {recorded}",
                self.bytes_read
            );
            let hint = "it has been changed, or belongs to another dump";
            return Err(self.file.refuse(self.next_line, message, hint));
        }
        if self.start < self.buffer.len() || self.bytes_read < recorded {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(())
    }
}

impl TextTable {
    fn longest_terminator(&self) -> usize {
        self.dialect
            .field_end
            .len()
            .max(self.dialect.line_end.len())
    }
}

/// Splits the row at the start of `text`.
struct RowSplitter<'a> {
    table: &'a TextTable,
    is_special: &'a [bool; 256],
    text: &'a [u8],
    at: usize,
}

impl RowSplitter<'_> {
    /// Gives the row's length, with its terminator.
    fn split(&mut self, row: &mut Row) -> Result<usize, Stop> {
        row.bytes.clear();
        row.fields.clear();
        let columns = &self.table.columns;
        for column in columns {
            let value_start = row.bytes.len();
            let (is_null, terminator) = if let Escaping::Nothing(bits) = column.escaping {
                self.read_bits(bits, &mut row.bytes)?
            } else {
                let field_start = self.at;
                let (field_end, terminator) = self.read_field(column.escaping, &mut row.bytes)?;
                let field = &self.text[field_start..field_end];
                (self.is_null(field, &column.form)?, terminator)
            };
            let value = (value_start, row.bytes.len());
            row.fields.push(if is_null { None } else { Some(value) });
            if terminator == Terminator::Field {
                continue;
            }
            if row.fields.len() == columns.len() {
                return Ok(self.at);
            }
            return Err(self.flaw(format!(
                "this row has {} fields, and {} has {} columns",
                row.fields.len(),
                self.table.name,
                columns.len()
            )));
        }
        Err(self.flaw(format!(
            "this row has more fields than the {} columns of {}",
            columns.len(),
            self.table.name
        )))
    }

    /// Appends the value. Gives the place where the field ends, and what follows it.
    fn read_field(
        &mut self,
        escaping: Escaping,
        value: &mut Vec<u8>,
    ) -> Result<(usize, Terminator), Stop> {
        let Dialect { quote, escape, .. } = self.table.dialect;
        let is_quoted = Some(self.peek(0)?) == quote;
        self.at += usize::from(is_quoted);
        loop {
            self.copy_plain_bytes(escaping, value);
            let byte = self.peek(0)?;
            if is_quoted && Some(byte) == quote {
                self.at += 1;
                if self.peek(0)? != byte {
                    return self.take_terminator().ok_or_else(|| {
                        self.flaw("text follows the closing quote of a value in this row".into())
                    });
                }
            } else if Some(byte) == escape && escape != quote {
                value.push(unescape(self.peek(1)?));
                self.at += 2;
                continue;
            } else if !is_quoted && let Some(found) = self.take_terminator() {
                return Ok(found);
            }
            value.push(byte);
            self.at += 1;
        }
    }

    /// Appends the value. Gives whether it is NULL, and what follows it.
    fn read_bits(&mut self, bits: Bits, value: &mut Vec<u8>) -> Result<(bool, Terminator), Stop> {
        let Dialect { quote, escape, .. } = self.table.dialect;
        let (start, rest) = (self.at, &self.text[self.at..]);
        let null_length = match rest {
            [first, b'N', ..] if Some(*first) == escape => 2,
            [b'N', b'U', b'L', b'L', ..] if escape.is_none() => 4,
            _ => 0,
        };
        if bits.is_nullable && null_length > 0 {
            self.at += null_length;
            if let Some((_, terminator)) = self.take_terminator() {
                return Ok((true, terminator));
            }
            self.at = start;
        }
        let is_quoted = Some(self.peek(0)?) == quote && Some(self.peek(bits.bytes + 1)?) == quote;
        let quotes = usize::from(is_quoted);
        self.peek(bits.bytes + 2 * quotes)?;
        value.extend_from_slice(&rest[quotes..quotes + bits.bytes]);
        self.at += bits.bytes + 2 * quotes;
        match self.take_terminator() {
            Some((_, terminator)) => Ok((false, terminator)),
            None => Err(self.flaw(format!(
                "a BIT value in this row does not have the {} bytes of its column",
                bits.bytes
            ))),
        }
    }

    fn copy_plain_bytes(&mut self, escaping: Escaping, value: &mut Vec<u8>) {
        let start = self.at;
        while let Some(&byte) = self.text.get(self.at)
            && !self.is_special[usize::from(byte)]
        {
            self.at += match escaping {
                Escaping::FirstBytes(charset) => charset.width(&self.text[self.at..]),
                _ => 1,
            };
        }
        value.extend_from_slice(&self.text[start..self.at]);
    }

    fn take_terminator(&mut self) -> Option<(usize, Terminator)> {
        let (field_end, dialect) = (self.at, &self.table.dialect);
        let rest = &self.text[field_end..];
        if rest.starts_with(&dialect.line_end) {
            self.at += dialect.line_end.len();
            return Some((field_end, Terminator::Line));
        }
        if rest.starts_with(&dialect.field_end) {
            self.at += dialect.field_end.len();
            return Some((field_end, Terminator::Field));
        }
        None
    }

    /// `field` is as it stands in the file.
    fn is_null(&self, field: &[u8], form: &Form) -> Result<bool, Stop> {
        let Dialect { quote, escape, .. } = self.table.dialect;
        match field {
            [first, b'N'] => Ok(Some(*first) == escape),
            // Where there are quotes, the text of this word has them.
            b"NULL" if quote.is_some() || *form == Form::Number => Ok(true),
            b"NULL" if escape.is_none() => Err(self.flaw(
                "the file has neither quotes nor escapes, so NULL in this row may be that word or no value"
                    .into(),
            )),
            _ => Ok(false),
        }
    }

    fn peek(&self, ahead: usize) -> Result<u8, Stop> {
        let byte = self.text.get(self.at + ahead);
        byte.copied().ok_or(Stop::NeedsMore)
    }

    fn flaw(&self, message: String) -> Stop {
        let at = self.at;
        Stop::Flawed { at, message }
    }
}
