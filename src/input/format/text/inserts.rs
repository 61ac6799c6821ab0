//! Writes the rows of a file as INSERTs, for a session in utf8mb4.
//!
//! The text of the INSERTs is part of the input's fingerprint in the journal. If a byte of it changes, a
//! restore that an earlier release began can no longer be resumed.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::rows::{Row, RowReader};
use super::{Column, Form, TextFile};
use crate::input::format::csv::is_number;
use crate::input::format::insert_text::{InsertText, shown, write_quoted, write_string};
use crate::input::stream::Converter;
use crate::sql::names::quote_name;

/// A longer number might be read as a double when it is a literal.
const LONGEST_BARE_NUMBER: usize = 30;
const HINT_CHARSET: &str = "if the dumper was given --default-character-set, \
    pass --default-character-set utf8; if not, pass --default-character-set binary";
const HINT_WIDE: &str = "if the dumper was given --default-character-set, \
    pass --default-character-set utf8; if not, dump this table again as SQL, and leave it out here with --exclude";

pub struct InsertWriter {
    rows: RowReader,
    text: InsertText,
    literals: Literals,
}

impl InsertWriter {
    pub fn open(file: &TextFile, most_rows: u64) -> io::Result<InsertWriter> {
        let mut names = Vec::new();
        for column in &file.table.columns {
            if column.form != Form::Skipped {
                names.push(quote_name(&column.name));
            }
        }
        let table = quote_name(&file.table.name);
        let head = format!("INSERT INTO {table} ({}) VALUES ", names.join(","));
        Ok(InsertWriter {
            rows: RowReader::open(file)?,
            text: InsertText::new(head, most_rows),
            literals: Literals {
                file: file.clone(),
                conversion: Conversion::NoSign,
                row: Vec::new(),
                base64: Vec::new(),
                decoded: Vec::new(),
            },
        })
    }

    fn write_rows(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        while self.text.has_room(output) {
            let Some(row) = self.rows.next_row()? else {
                return self.literals.check_conversion();
            };
            let literals = self.literals.of_row(row)?;
            self.text.begin_row(row.line, output);
            output.extend_from_slice(literals);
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

/// What the file has shown of whether its text was converted to UTF-8. It is written as if it was not.
enum Conversion {
    NoSign,
    /// A value on this line would be other text if it was.
    Possible {
        line: u64,
        column: String,
    },
    RuledOut,
}

struct Literals {
    file: TextFile,
    conversion: Conversion,
    /// These three are used again for each row or value.
    row: Vec<u8>,
    base64: Vec<u8>,
    decoded: Vec<u8>,
}

impl Literals {
    /// The row's values in their brackets.
    fn of_row(&mut self, row: &Row) -> io::Result<&[u8]> {
        let table = self.file.table.clone();
        self.row.clear();
        self.row.push(b'(');
        for (column, value) in table.columns.iter().zip(row.values()) {
            if column.form == Form::Skipped {
                continue;
            }
            if self.row.len() > 1 {
                self.row.push(b',');
            }
            match value {
                Some(value) => self.write_value(value, column, row.line)?,
                None => self.row.extend_from_slice(b"NULL"),
            }
        }
        self.row.push(b')');
        Ok(&self.row)
    }

    fn write_value(&mut self, value: &[u8], column: &Column, line: u64) -> io::Result<()> {
        if value.is_empty() {
            column.note_empty_value();
        }
        let output = &mut self.row;
        match &column.form {
            Form::Skipped => {}
            Form::Number if is_same_as_literal(value) => output.extend_from_slice(value),
            Form::Number if is_number(value) => write_quoted(value, output),
            Form::Number => return Err(self.misfit(value, "a number", column, line)),
            Form::Utf8 => write_string(value, output),
            Form::Encoded(charset) => write_encoded(value, charset, output),
            Form::EncodedOrUtf8(charset) => {
                write_encoded(value, charset, output);
                self.note_signs_of_conversion(value, column, line);
            }
            Form::Undelimited if value.is_empty() => write_quoted(value, output),
            Form::Undelimited => {
                let message = format!(
                    "the column {} is in UCS-2, UTF-16 or UTF-32, which the server does not escape, \
                     so nothing tells where its values end",
                    column.name
                );
                return Err(self.file.refuse(line, message, HINT_WIDE));
            }
            Form::Bytes => write_bytes(value, output),
            Form::Base64 => {
                // The server breaks it into lines.
                self.base64.clear();
                for piece in value.split(|&byte| byte == b'\n') {
                    self.base64.extend_from_slice(piece);
                }
                self.decoded.clear();
                if STANDARD
                    .decode_vec(&self.base64, &mut self.decoded)
                    .is_err()
                {
                    return Err(self.misfit(value, "Base64", column, line));
                }
                write_bytes(&self.decoded, output);
            }
            Form::Hexadecimal => {
                if !value.len().is_multiple_of(2) || !value.iter().all(u8::is_ascii_hexdigit) {
                    return Err(self.misfit(value, "hexadecimal", column, line));
                }
                output.push(b'X');
                write_quoted(value, output);
            }
            Form::VectorText => {
                output.extend_from_slice(b"STRING_TO_VECTOR(");
                write_quoted(value, output);
                output.push(b')');
            }
        }
        Ok(())
    }

    fn misfit(&self, value: &[u8], wanted: &str, column: &Column, line: u64) -> io::Error {
        let message = format!(
            "the value {} for the column {} is not {wanted}",
            shown(value),
            column.name
        );
        self.file.refuse(line, message, self.file.table.hint)
    }

    fn note_signs_of_conversion(&mut self, value: &[u8], column: &Column, line: u64) {
        if str::from_utf8(value).is_err() {
            self.conversion = Conversion::RuledOut;
        } else if !value.is_ascii() && matches!(self.conversion, Conversion::NoSign) {
            let column = column.name.clone();
            self.conversion = Conversion::Possible { line, column };
        }
    }

    fn check_conversion(&self) -> io::Result<()> {
        let Conversion::Possible { line, column } = &self.conversion else {
            return Ok(());
        };
        let message = format!(
            "the column {column} is not in UTF-8, yet its values read as that; \
             the dump does not say whether they were converted or are stored so"
        );
        Err(self.file.refuse(*line, message, HINT_CHARSET))
    }
}

/// Whether a number stores the same without quotes. With an exponent a literal is a double first, and
/// minus zero keeps its sign only as a string.
fn is_same_as_literal(number: &[u8]) -> bool {
    let unsigned = number.strip_prefix(b"-").unwrap_or(number);
    let is_minus_zero =
        unsigned.len() < number.len() && unsigned.iter().all(|byte| matches!(byte, b'0' | b'.'));
    let mut runs = unsigned.splitn(2, |&byte| byte == b'.');
    number.len() <= LONGEST_BARE_NUMBER
        && !is_minus_zero
        && runs.all(|run| !run.is_empty() && run.iter().all(u8::is_ascii_digit))
}

fn write_encoded(value: &[u8], charset: &str, output: &mut Vec<u8>) {
    // swe7 has letters in the place of some of ASCII's punctuation.
    if !value.is_ascii() || charset == "swe7" {
        output.push(b'_');
        output.extend_from_slice(charset.as_bytes());
        output.push(b' ');
    }
    write_quoted(value, output);
}

fn write_bytes(value: &[u8], output: &mut Vec<u8>) {
    output.extend_from_slice(b"_binary ");
    write_quoted(value, output);
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::sync::Arc;

    use super::super::{Dialect, TextTable};
    use super::*;
    use crate::input::path::InputPath;

    fn inserts(
        forms: &[Form],
        dialect: Dialect,
        rows: &[u8],
        most_rows: u64,
    ) -> io::Result<Vec<u8>> {
        let mut on_disk = tempfile::NamedTempFile::new().unwrap();
        on_disk.write_all(rows).unwrap();
        let mut columns = Vec::new();
        for (name, form) in ('a'..).zip(forms) {
            columns.push(Column::new(name.into(), form.clone(), None));
        }
        let file = TextFile {
            path: InputPath::on_disk(on_disk.path()),
            table: Arc::new(TextTable {
                name: "t`".into(),
                columns,
                dialect,
                hint: "",
            }),
            recorded_bytes: None,
        };
        let mut inserts = Vec::new();
        file.as_inserts(most_rows)?.read_to_end(&mut inserts)?;
        Ok(inserts)
    }

    fn csv() -> Dialect {
        Dialect {
            field_end: b",".into(),
            line_end: b"\r\n".into(),
            quote: Some(b'"'),
            escape: None,
        }
    }

    #[test]
    fn the_inserts_keep_the_text_that_journals_fingerprint() {
        let forms = [
            Form::Number,
            Form::Skipped,
            Form::Utf8,
            Form::Encoded("latin1".into()),
            Form::Bytes,
            Form::Base64,
            Form::Hexadecimal,
            Form::VectorText,
        ];
        let rows = b"-1.5\t9\tit's\\\n\\\\N\t\xE9\t\\0\xFF\tAA\\nE=\t0a\t[1]\n\
            -0\t9\tNULL\tx\t\t\t\t\\N\n\
            1e30\t9\t\xFF\t\\N\t\\N\t\\N\t\\N\t\\N\n";
        let expected = b"INSERT INTO `t``` (`a`,`c`,`d`,`e`,`f`,`g`,`h`) VALUES \
            (-1.5,'it\\'s\\n\\\\N',_latin1 '\xE9',_binary '\\0\xFF',_binary '\\0\x01',X'0a',STRING_TO_VECTOR('[1]')),\n\n\
            ('-0','NULL','x',_binary '',_binary '',X'',NULL);\n\
            INSERT INTO `t``` (`a`,`c`,`d`,`e`,`f`,`g`,`h`) VALUES ('1e30',_binary '\xFF',NULL,NULL,NULL,NULL,NULL);";
        let written = inserts(&forms, Dialect::default(), rows, 2).unwrap();
        assert_eq!(
            written.escape_ascii().to_string(),
            expected.escape_ascii().to_string()
        );
    }

    #[test]
    fn a_row_reads_the_same_wherever_a_read_ends_in_it() {
        let forms = [Form::Utf8, Form::Utf8];
        let tail = "\"\r\nNULL,\"a\"\",\r\n\"\r\n\"NULL\",\"\"\r\n";
        for length in (256 << 10) - 40..256 << 10 {
            let filler = "x".repeat(length);
            let rows = format!(",\"{filler}{tail}");
            let written = inserts(&forms, csv(), rows.as_bytes(), 1).unwrap();
            let head = "INSERT INTO `t``` (`a`,`b`) VALUES";
            let expected = format!(
                "{head} ('','{filler}');\n{head} (NULL,'a\",\r\\n');\n\n{head} ('NULL','');"
            );
            assert!(written == expected.as_bytes(), "with {length} bytes");
        }
    }

    #[test]
    fn no_bytes_make_it_panic_or_lose_its_place() {
        let mut rng = fastrand::Rng::with_seed(1);
        let forms = [Form::Utf8, Form::Bytes];
        for _ in 0..2000 {
            let noise =
                Vec::from_iter((0..rng.usize(1..12)).map(|_| b"\t\n\r\\\",N\xFF"[rng.usize(..8)]));
            for dialect in [Dialect::default(), csv()] {
                let is_ended = noise.ends_with(&dialect.line_end);
                let result = inserts(&forms, dialect, &noise, u64::MAX);
                assert!(is_ended || result.is_err(), "{}", noise.escape_ascii());
            }
        }
    }
}
