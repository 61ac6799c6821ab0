//! Checks each row of a file, and writes it as part of an INSERT.
//!
//! The text of the INSERTs is part of the input's fingerprint in the journal. If a byte of it changes, a
//! restore that an earlier release began can no longer be resumed.

use std::io;

use super::columns::Column;
use super::rows::{self, Field, Form, RowReader};
use super::{CsvFile, shown};
use crate::input::stream::Converter;
use crate::options::CsvHeader;
use crate::sql::names::quote_name;

/// A statement ends with the row that takes it to this size.
const STATEMENT_BYTES: usize = 256 << 10;

pub struct InsertWriter {
    file: CsvFile,
    rows: RowReader,
    /// The column of each field, where the table's definition is known.
    columns: Option<Vec<Column>>,
    /// Everything of a statement that comes before its first row. It is empty until the header is read.
    statement_head: String,
    /// The line that the output has reached, counted from 1.
    output_line: u64,
}

impl InsertWriter {
    pub fn open(file: &CsvFile) -> io::Result<InsertWriter> {
        let (_, input) = rows::open(&file.path)?;
        Ok(InsertWriter {
            file: file.clone(),
            rows: RowReader::new(input, &file.path, file.dialect.clone(), file.last_line),
            columns: None,
            statement_head: String::new(),
            output_line: 1,
        })
    }

    fn read_header(&mut self) -> io::Result<()> {
        let mut column_list = String::new();
        if self.file.header == CsvHeader::No {
            self.columns = self.file.columns.as_ref().map(|columns| columns.visible());
        } else if let Some(header) = self.rows.next_row()? {
            column_list = format!("({}) ", self.find_columns(&header)?.join(","));
        }
        let table = quote_name(&self.file.table);
        self.statement_head = format!("INSERT INTO {table} {column_list}VALUES ");
        Ok(())
    }

    /// Gives their quoted names.
    fn find_columns(&mut self, header: &[Field]) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for field in header {
            let Some(columns) = &self.file.columns else {
                names.push(quote_name(&String::from_utf8_lossy(&field.value)));
                continue;
            };
            let Some((column, name)) = columns.named(&field.value) else {
                let message = format!(
                    "the CSV header names {}, which is no column of {}",
                    shown(&field.value),
                    self.file.table
                );
                return Err(self.rows.refuse(
                    message,
                    "correct the header, or pass --csv-header no if the line is a row",
                ));
            };
            names.push(quote_name(name));
            self.columns.get_or_insert_default().push(column.clone());
        }
        Ok(names)
    }

    fn check_row(&self, row: &[Field]) -> io::Result<()> {
        if let Some(columns) = &self.columns
            && columns.len() != row.len()
        {
            let message = format!(
                "this CSV row has {} fields, and {} has {} columns",
                row.len(),
                self.file.table,
                columns.len()
            );
            return Err(self.rows.refuse(
                message,
                "give the file a header, or its separator with --csv-separator",
            ));
        }
        for (index, field) in row.iter().enumerate() {
            let column = self.columns.as_ref().map(|columns| &columns[index]);
            let refuse = |cause: &str, hint| {
                let value = shown(&field.value);
                let message = format!("field {} of this CSV row is {value}, {cause}", index + 1);
                Err(self.rows.refuse(message, hint))
            };
            if self.file.dialect.null.is_none() && field.form == Form::Bare {
                if field.value.eq_ignore_ascii_case(b"NULL") {
                    return refuse(
                        "which may be text or NULL",
                        "say what stands for NULL, as in --csv-null NULL; with --csv-null '\\N' this is text",
                    );
                }
                if field.value.is_empty() && !column.is_some_and(Column::is_never_null_text) {
                    return refuse(
                        "which may be empty text or NULL",
                        "say what stands for NULL, as in --csv-null ''; with --csv-null '\\N' this is text",
                    );
                }
            }
            if let Some(wanted) = column.and_then(|column| column.objection(field)) {
                return refuse(
                    &format!("and its column wants {wanted}"),
                    "correct it in the file; the server would store something else",
                );
            }
        }
        Ok(())
    }

    /// Writes one statement, without its semicolon.
    fn write_statement(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        if self.statement_head.is_empty() {
            self.read_header()?;
        }
        while output.len() < STATEMENT_BYTES {
            let Some(row) = self.rows.next_row()? else {
                break;
            };
            self.check_row(&row)?;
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
    use crate::options::{CsvEscapes, Selection};

    #[test]
    fn the_inserts_keep_the_text_that_journals_fingerprint() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"\"id\"|\"v\"\r\n1|\"it's\n\"\"a\"\"\"\r\n2|\\N\r\n3|\"\xFF\\0\"\r\n")
            .unwrap();
        let unread = UnreadCsv {
            path: file.path().into(),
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
            .as_inserts()
            .unwrap();
        stream.read_to_end(&mut inserts).unwrap();
        let expected = b"\n\nINSERT INTO `t` (`id`,`v`) VALUES ('1','it\\'s\\n\"a\"'),\n('2',NULL),\n('3',_binary '\xFF\\0');";
        assert_eq!(inserts, expected);
    }
}
