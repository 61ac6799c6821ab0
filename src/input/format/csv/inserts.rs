//! Writes the rows of a file as INSERTs.
//!
//! The text of the INSERTs is part of the input's fingerprint in the journal. If a byte of it changes, a
//! restore that an earlier release began can no longer be resumed.

use std::io;

use super::checks::RowChecks;
use super::rows::{self, Field, Form, RowReader};
use super::{CsvFile, shown};
use crate::input::format::insert_text::{InsertText, write_string};
use crate::input::stream::{Converter, refusal};
use crate::options::CsvHeader;
use crate::sql::names::quote_name;

pub struct InsertWriter {
    rows: RowReader,
    checks: RowChecks,
    /// Its head is empty until the header is read.
    text: InsertText,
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
            text: InsertText::new(String::new(), most_rows),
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
        self.text.head = format!("INSERT INTO {table} {column_list}VALUES ");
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

    fn write_rows(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        if self.text.head.is_empty() {
            self.read_header()?;
        }
        while self.text.has_room(output) {
            let Some(mut row) = self.rows.next_row()? else {
                break;
            };
            self.checks.check(&mut row, &mut self.rows)?;
            self.text.begin_row(self.rows.lines_read(), output);
            write_row(&row, output);
        }
        Ok(())
    }
}

impl Converter for InsertWriter {
    fn next_chunk(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        let result = self.write_rows(output);
        self.text.end_statement(output);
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
            Form::Bare | Form::Quoted => write_string(&field.value, output),
        }
    }
    output.push(b')');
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
