//! A file of rows that restow turns into INSERTs.

use std::io;
use std::sync::Arc;

use super::csv::CsvFile;
use crate::input::path::InputPath;
use crate::input::stream::Stream;

#[derive(Clone)]
pub enum RowsFile {
    Csv(Arc<CsvFile>),
}

impl RowsFile {
    pub fn path(&self) -> &InputPath {
        match self {
            RowsFile::Csv(file) => file.path(),
        }
    }

    pub fn table(&self) -> &str {
        match self {
            RowsFile::Csv(file) => file.table(),
        }
    }

    /// No statement gets more than `most_rows`.
    pub fn as_inserts(&self, most_rows: u64) -> io::Result<Stream> {
        match self {
            RowsFile::Csv(file) => file.as_inserts(most_rows),
        }
    }
}
