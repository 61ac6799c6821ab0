//! Rows in the text format of `LOAD DATA`, as MySQL Shell and `SELECT … INTO OUTFILE` write them, rewritten
//! as INSERTs. That way they load where `LOAD DATA LOCAL` is off, their errors stay errors, and a large file
//! is shared among connections like any other run of INSERTs.

mod columns;
mod inserts;
mod rows;

use std::io;
use std::sync::Arc;

use crate::error::{Location, Problem};
use crate::input::compression;
use crate::input::decode::{Content, decode};
use crate::input::path::InputPath;
use crate::input::stream::{self, Stream, refusal};

pub use columns::{
    Column, ColumnKind, DefinedColumn, Escaping, Form, MOST_COLUMNS, defined_columns,
};
pub use rows::{Dialect, RowReader};

/// What all the files of a table have in common.
pub struct TextTable {
    pub name: String,
    /// One for each field of a row.
    pub columns: Vec<Column>,
    pub dialect: Dialect,
    /// What to do about a row that does not fit them.
    pub hint: &'static str,
}

#[derive(Clone)]
pub struct TextFile {
    pub path: InputPath,
    pub table: Arc<TextTable>,
    /// Its size after decompression, if the dumper has written that down.
    pub recorded_bytes: Option<u64>,
}

impl TextFile {
    /// No statement gets more than `most_rows`.
    pub fn as_inserts(&self, most_rows: u64) -> io::Result<Stream> {
        let writer = inserts::InsertWriter::open(self, most_rows)?;
        Ok(stream::from_converter(writer))
    }

    /// Whether the table's files give the empty string to this ENUM. It is known once they have been read.
    pub fn has_empty_enum(&self, name: &str) -> bool {
        let mut columns = self.table.columns.iter();
        columns.any(|column| column.has_empty_enum() && column.name.eq_ignore_ascii_case(name))
    }

    fn refuse(&self, line: u64, message: String, hint: &str) -> io::Error {
        let file = self.path.to_string();
        refusal(
            Problem::refused(message)
                .at(Location { file, line })
                .hint(hint),
        )
    }
}

/// The bytes of a file of rows. A row may start with any bytes, so here it is the name that tells whether
/// the file is compressed.
pub fn open(path: &InputPath) -> io::Result<Stream> {
    let name = path.file_name();
    if compression::without_suffix(&name) == name {
        return path.open();
    }
    Ok(decode(path.open()?, Content::Rows).stream)
}
