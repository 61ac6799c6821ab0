//! Dumpling's CSV, rewritten as INSERTs line for line. That way it loads where `LOAD DATA LOCAL` is off,
//! its errors stay errors, and a line number means the same in both.
//!
//! A dump does not record how its CSV was written, and people pass such files through spreadsheets. So a file
//! is read with Dumpling's defaults, and refused where it gives reason to doubt them and no flag settles it.

mod checks;
mod columns;
mod dialect;
mod header;
mod inserts;
mod plain_forms;
mod rows;
mod signs;

use std::io;
use std::sync::Arc;

use super::insert_text::shown;
use crate::error::{Location, Problem, Result};
use crate::input::disk::unreadable;
use crate::input::path::InputPath;
use crate::input::stream::{self, Stream};
use crate::options::CsvHeader;
use dialect::Dialect;

pub use columns::Columns;
pub use header::{UnreadCsv, examine};
pub use plain_forms::is_number;

/// One file, with all that is needed to read it.
#[derive(Clone)]
pub struct CsvFile {
    path: InputPath,
    table: String,
    /// `None` if the directory has no definition that lists them.
    columns: Option<Arc<Columns>>,
    dialect: Dialect,
    /// The refusal waits until the file is read, since its rows may not be wanted.
    header: Result<CsvHeader>,
    last_line: LastLine,
}

/// Whether the last line may lack its line feed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LastLine {
    /// A dumper ends every line, so a file that stops in a bare value has been cut there.
    IsEnded,
    MayBeOpen,
}

impl CsvFile {
    pub fn path(&self) -> &InputPath {
        &self.path
    }

    pub fn table(&self) -> &str {
        &self.table
    }

    /// No statement gets more than `most_rows`.
    pub fn as_inserts(&self, most_rows: u64) -> io::Result<Stream> {
        let writer = inserts::InsertWriter::open(self, most_rows)?;
        Ok(stream::from_converter(writer))
    }

    /// The values of such a column are checked in full when the file is read.
    pub fn is_enum(&self, name: &str) -> bool {
        let column = self
            .columns
            .as_ref()
            .and_then(|all| all.named(name.as_bytes()));
        column.is_some_and(|(column, _)| column.is_enum())
    }

    /// Reads the file through, and checks its values against another definition than the directory's.
    pub fn check_against(&self, columns: Columns) -> Result<()> {
        let file = CsvFile {
            columns: Some(Arc::new(columns)),
            ..self.clone()
        };
        let result = file
            .as_inserts(u64::MAX)
            .and_then(|mut inserts| io::copy(&mut inserts, &mut io::sink()));
        match result {
            // The scan has dealt with a cut already.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                Err(unreadable(&self.path, &error))
            }
            _ => Ok(()),
        }
    }
}

/// What is wrong with a file, before it is known which file that is.
struct Flaw {
    line: u64,
    message: String,
    hint: &'static str,
}

impl Flaw {
    fn in_file(self, path: &InputPath) -> Problem {
        let at = Location {
            file: path.to_string(),
            line: self.line,
        };
        Problem::refused(self.message).at(at).hint(self.hint)
    }
}
