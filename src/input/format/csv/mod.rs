//! Dumpling's CSV, rewritten as INSERTs line for line. That way it loads where `LOAD DATA LOCAL` is off,
//! its errors stay errors, and a line number means the same in both.
//!
//! The text of the INSERTs is part of the input's fingerprint in the journal. If a byte of it changes, a
//! restore that an earlier release began can no longer be resumed.

mod rows;

use std::io;
use std::path::Path;

use crate::input::decode::{Content, decode};
use crate::input::disk::open_regular;
use crate::input::stream::{self, Converter, Stream};
use crate::sql::names::{NameHash, quote_name};
use rows::{Field, RowReader};

/// A statement ends with the row that takes it to this size.
const STATEMENT_BYTES: usize = 256 << 10;

/// `columns` are the table's, and tell a header from a first row. Without them the first row is taken
/// for a header, which Dumpling writes by default.
pub fn as_inserts(path: &Path, table: &str, columns: Option<&[NameHash]>) -> io::Result<Stream> {
    let mut rows = RowReader::new(decode(Box::new(open_regular(path)?), Content::Rows)?)?;
    let mut first_row = rows.next_row()?;
    let mut statement_head = format!("INSERT INTO {} ", quote_name(table));
    if let Some(row) = &first_row
        && let Some(column_list) = header_as_column_list(row, columns)
    {
        statement_head += &format!("({column_list}) ");
        first_row = None;
    }
    statement_head += "VALUES ";
    Ok(stream::from_converter(InsertWriter {
        rows,
        first_row,
        statement_head,
        output_line: 1,
    }))
}

/// The row's fields as quoted names, or `None` if the row is not a header.
fn header_as_column_list(row: &[Field], columns: Option<&[NameHash]>) -> Option<String> {
    let mut quoted_names = Vec::new();
    for field in row {
        let name = str::from_utf8(field.as_ref()?).ok()?;
        if let Some(columns) = columns
            && !columns.contains(&NameHash::of(name))
        {
            return None;
        }
        quoted_names.push(quote_name(name));
    }
    Some(quoted_names.join(","))
}

struct InsertWriter {
    rows: RowReader,
    /// A row that was read to see whether it is a header, and is not.
    first_row: Option<Vec<Field>>,
    /// Everything of a statement that comes before its first row.
    statement_head: String,
    /// The line that the output has reached, counted from 1.
    output_line: u64,
}

impl InsertWriter {
    fn next_row(&mut self) -> io::Result<Option<Vec<Field>>> {
        match self.first_row.take() {
            Some(row) => Ok(Some(row)),
            None => self.rows.next_row(),
        }
    }

    /// Writes one statement, without its semicolon.
    fn write_statement(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        while output.len() < STATEMENT_BYTES {
            let Some(row) = self.next_row()? else {
                break;
            };
            if output.is_empty() {
                self.write_line_feeds(output);
                output.extend_from_slice(self.statement_head.as_bytes());
            } else {
                output.push(b',');
                self.write_line_feeds(output);
            }
            write_row(&row, output);
        }
        Ok(())
    }

    /// Brings the output to the line on which the last row ended.
    fn write_line_feeds(&mut self, output: &mut Vec<u8>) {
        while self.output_line < self.rows.lines_read() {
            output.push(b'\n');
            self.output_line += 1;
        }
    }
}

impl Converter for InsertWriter {
    fn next_chunk(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        let result = self.write_statement(output);
        // The rows before a cut still make a whole statement, which `--allow-incomplete` loads.
        if !output.is_empty() {
            output.push(b';');
        }
        result
    }
}

fn write_row(row: &[Field], output: &mut Vec<u8>) {
    output.push(b'(');
    for (index, field) in row.iter().enumerate() {
        if index > 0 {
            output.push(b',');
        }
        match field {
            Some(value) => write_string_literal(value, output),
            None => output.extend_from_slice(b"NULL"),
        }
    }
    output.push(b')');
}

fn write_string_literal(value: &[u8], output: &mut Vec<u8>) {
    if str::from_utf8(value).is_err() {
        output.extend_from_slice(b"_binary ");
    }
    output.push(b'\'');
    for &byte in value {
        match byte {
            b'\'' | b'\\' => output.extend([b'\\', byte]),
            b'\n' => output.extend(b"\\n"),
            0 => output.extend(b"\\0"),
            _ => output.push(byte),
        }
    }
    output.push(b'\'');
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    #[test]
    fn the_inserts_keep_the_text_that_journals_fingerprint() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"\"id\"|\"v\"\r\n1|\"it's\n\"\"a\"\"\"\r\n2|\\N\r\n3|\"\xFF\\0\"\r\n")
            .unwrap();
        let mut inserts = Vec::new();
        let mut stream = super::as_inserts(file.path(), "t", None).unwrap();
        stream.read_to_end(&mut inserts).unwrap();
        let expected = b"\n\nINSERT INTO `t` (`id`,`v`) VALUES ('1','it\\'s\\n\"a\"'),\n('2',NULL),\n('3',_binary '\xFF\\0');";
        assert_eq!(inserts, expected);
    }
}
