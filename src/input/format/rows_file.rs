//! A file of rows that restow turns into INSERTs.

use std::io;
use std::sync::Arc;

use super::csv::CsvFile;
use super::text::TextFile;
use crate::input::path::InputPath;
use crate::input::stream::Stream;

#[derive(Clone)]
pub enum RowsFile {
    Csv(Arc<CsvFile>),
    Text(TextFile),
}

impl RowsFile {
    pub fn path(&self) -> &InputPath {
        match self {
            RowsFile::Csv(file) => file.path(),
            RowsFile::Text(file) => &file.path,
        }
    }

    pub fn table(&self) -> &str {
        match self {
            RowsFile::Csv(file) => file.table(),
            RowsFile::Text(file) => &file.table.name,
        }
    }

    /// No statement gets more than `most_rows`.
    pub fn as_inserts(&self, most_rows: u64) -> io::Result<Stream> {
        match self {
            RowsFile::Csv(file) => file.as_inserts(most_rows),
            RowsFile::Text(file) => file.as_inserts(most_rows),
        }
    }

    /// Whether the column is an ENUM, and the empty string is to blame if the server calls a value truncated.
    pub fn may_give_empty_enum(&self, column: &str) -> bool {
        match self {
            RowsFile::Csv(file) => file.is_enum(column),
            RowsFile::Text(file) => file.has_empty_enum(column),
        }
    }
}
