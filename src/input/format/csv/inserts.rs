//! Writes the rows of a file as INSERTs.
//!
//! The text of the INSERTs is part of the input's fingerprint in the journal. If a byte of it changes, a
//! restore that an earlier release began can no longer be resumed.

use std::io;

use super::checks::RowChecks;
use super::rows::{self, Field, Form, RowReader};
use super::{CsvFile, shown};
use crate::input::stream::{Converter, refusal};
use crate::options::CsvHeader;
use crate::sql::names::quote_name;

/// A statement ends with the row that takes it to this size.
const STATEMENT_BYTES: usize = 256 << 10;

pub struct InsertWriter {
    rows: RowReader,
    checks: RowChecks,
    most_rows: u64,
    /// Everything of a statement that comes before its first row. It is empty until the header is read.
    statement_head: String,
    /// The line that the output has reached, counted from 1.
    output_line: u64,
}

impl InsertWriter {
    pub fn open(file: &CsvFile, most_rows: u64) -> io::Result<InsertWriter> {
        let (_, input) = rows::open(&file.path)?;
        Ok(InsertWriter {
            rows: RowReader::new(input, &file.path, file.dialect.clone(), file.last_line),
            checks: RowChecks {
                file: file.clone(),
                columns: None,
                has_bare_header: false,
            },
            most_rows,
            statement_head: String::new(),
            output_line: 1,
        })
    }

    fn read_header(&mut self) -> io::Result<()> {
        let mut column_list = String::new();
        let file = &self.checks.file;
        let table = quote_name(&file.table);
        if file.header.clone().map_err(refusal)? == CsvHeader::No {
            let columns = file.columns.as_ref().map(|columns| columns.visible());
            if columns.as_ref().is_some_and(|columns| columns.len() == 1) {
                self.rows.expect_one_column();
            }
            self.checks.columns = columns;
        } else if let Some(header) = self.rows.next_row()? {
            if self.rows.stops_in_line() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.checks.has_bare_header = header.iter().any(|name| name.form == Form::Bare);
            column_list = format!("({}) ", self.find_columns(&header)?.join(","));
        }
        self.statement_head = format!("INSERT INTO {table} {column_list}VALUES ");
        Ok(())
    }

    /// Gives their quoted names.
    fn find_columns(&mut self, header: &[Field]) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for field in header {
            let Some(columns) = &self.checks.file.columns else {
                names.push(quote_name(&String::from_utf8_lossy(&field.value)));
                continue;
            };
            let Some((column, name)) = columns.named(&field.value) else {
                let message = format!(
                    "the CSV header names {}, which is no column of {}",
                    shown(&field.value),
                    self.checks.file.table
                );
                return Err(self.rows.refuse(
                    message,
                    "correct the header, or pass --csv-header no if the line is a row",
                ));
            };
            names.push(quote_name(name));
            self.checks
                .columns
                .get_or_insert_default()
                .push(column.clone());
        }
        Ok(names)
    }

    /// Writes one statement, without its semicolon.
    fn write_statement(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        if self.statement_head.is_empty() {
            self.read_header()?;
        }
        let mut rows_written = 0;
        while output.len() < STATEMENT_BYTES && rows_written < self.most_rows {
            let Some(mut row) = self.rows.next_row()? else {
                break;
            };
            self.checks.check(&mut row, &mut self.rows)?;
            rows_written += 1;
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
        match field.form {
            Form::Null => output.extend_from_slice(b"NULL"),
            Form::Bare | Form::Quoted => write_string_literal(&field.value, output),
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

    use super::super::{LastLine, UnreadCsv, examine};
    use crate::input::path::InputPath;
    use crate::options::{CsvEscapes, Selection};

    #[test]
    fn the_inserts_keep_the_text_that_journals_fingerprint() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"\"id\"|\"v\"\r\n1|\"it's\n\"\"a\"\"\"\r\n2|\\N\r\n3|\"\xFF\\0\"\r\n")
            .unwrap();
        let unread = UnreadCsv {
            path: InputPath::on_disk(file.path()),
            table: "t".into(),
            columns: None,
            last_line: LastLine::IsEnded,
        };
        let selection = Selection {
            csv_escapes: Some(CsvEscapes::Backslash),
            ..Selection::default()
        };
        let mut inserts = Vec::new();
        let mut stream = examine(vec![unread], &selection).unwrap()[0]
            .as_inserts(u64::MAX)
            .unwrap();
        stream.read_to_end(&mut inserts).unwrap();
        let expected = b"\n\nINSERT INTO `t` (`id`,`v`) VALUES ('1','it\\'s\\n\"a\"'),\n('2',NULL),\n('3',_binary '\xFF\\0');";
        assert_eq!(inserts, expected);
    }
}
