//! What an input consists of, whatever its format. This is the plain data that the formats fill in.

use super::format::RowsFile;
use super::path::InputPath;
use super::store::FileId;
use crate::error::{Location, Problem};
use crate::event::Provenance;
use crate::sql::split::Delimiter;

/// Everything that the user named, as one list of parts.
#[derive(Default)]
pub struct Input {
    /// In the order of loading.
    pub parts: Vec<Part>,
    /// Row counts that the dumper wrote down.
    pub recorded: Vec<Recorded>,
    /// Signs that the dump is not whole.
    pub gaps: Vec<Problem>,
    /// What leaves it open whether the dump is whole.
    pub doubts: Vec<Problem>,
    pub passed_over: Vec<PassedOver>,
    /// What the user should know of the format, such as what is left out.
    pub notes: Vec<String>,
    /// What the metadata of the last directory that has any says.
    pub provenance: Provenance,
}

/// A file of a directory that is no part. That is right if a statement reads it.
pub struct PassedOver {
    pub path: InputPath,
    /// Completes the sentence "it is not loaded: ...".
    pub cause: &'static str,
    pub risk: Risk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    /// It may hold some of the dump.
    MissingData,
    /// It seems to have been put aside.
    PutAside,
}

/// A table's row count according to the dump's metadata.
pub struct Recorded {
    pub database: String,
    pub table: String,
    pub rows: u64,
    /// Otherwise the files may hold more.
    pub is_exact: bool,
    pub at: Location,
}

impl Recorded {
    pub fn is_belied_by(&self, rows_in_files: u64) -> bool {
        rows_in_files < self.rows || (self.is_exact && rows_in_files > self.rows)
    }
}

/// A run of statements. No statement goes on from one part into the next.
pub struct Part {
    pub origin: Origin,
    pub author: Author,
    /// The delimiter in force at its start.
    pub delimiter: Delimiter,
}

impl Part {
    pub(super) fn new(origin: Origin, author: Author) -> Part {
        Part {
            origin,
            author,
            delimiter: Delimiter::SEMICOLON,
        }
    }
}

/// Where a part's statements come from.
pub enum Origin {
    /// A file that is in the store already, with any files that are joined to it.
    Open(FileId),
    /// A file of a directory. It is opened only when its turn comes.
    Sql(InputPath),
    Rows(RowsFile),
}

/// Who wrote a part, and so what may be expected of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// Any tool or person. Only the text itself can tell more.
    Unknown,
    /// The user, in `--init-command`. No option leaves any of it out.
    User,
    /// A file of a dump directory that has no metadata, and so may have been written by hand.
    HandWrittenDirectory,
    /// A dumper, which ends every statement with its delimiter.
    Dumper,
    /// A dumper, in a file that must define at least this many objects.
    DumperSchema(usize),
}

impl Author {
    /// Whether the part belongs to a directory in the dumpers' layout.
    pub fn is_dump_directory(self) -> bool {
        !matches!(self, Author::Unknown | Author::User)
    }
}
