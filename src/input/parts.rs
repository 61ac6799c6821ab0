//! Turns the inputs that a user names into one list of parts, whatever their format.

use std::path::{Path, PathBuf};

use super::format::{csv, directory};
use super::store::{Content, FileId, Store, unreadable};
use crate::error::{Location, Problem, Result};
use crate::sql::split::Delimiter;

#[derive(Default)]
pub struct Input {
    pub parts: Vec<Part>,
    /// Row counts that the dumper wrote down.
    pub recorded: Vec<Recorded>,
    /// Signs that the dump is not whole.
    pub gaps: Vec<Problem>,
    pub warnings: Vec<String>,
}

pub struct Recorded {
    pub database: String,
    pub table: String,
    pub rows: u64,
    pub at: Location,
}

pub struct Part {
    pub origin: Origin,
    pub author: Author,
    pub delimiter: Delimiter,
}

pub enum Origin {
    /// Open already, with any files that are joined to it.
    Open(FileId),
    Sql(PathBuf),
    /// Rows of the named table, whose columns are known if its definition is there.
    Csv {
        path: PathBuf,
        table: String,
        columns: Option<Vec<crate::sql::names::NameHash>>,
    },
}

/// Who wrote a part, and so what may be expected of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    Unknown,
    /// A file of a dump directory that has no metadata, and may be written by hand.
    HandWrittenDirectory,
    /// A dumper that ends every statement.
    Dumper,
    /// The same, in a file that must define something.
    DumperSchema,
}

impl Part {
    pub(super) fn new(origin: Origin, author: Author) -> Part {
        Part {
            origin,
            author,
            delimiter: Delimiter::SEMICOLON,
        }
    }

    /// Gives its first file.
    pub fn open(&self, store: &mut Store) -> Result<FileId> {
        match &self.origin {
            Origin::Open(file) => Ok(*file),
            Origin::Sql(path) => store.open(path, Content::Sql),
            Origin::Csv {
                path,
                table,
                columns,
            } => {
                let inserts = csv::as_inserts(path, table, columns.as_deref());
                Ok(store.add_stream(
                    path,
                    inserts.map_err(|error| unreadable(path.display(), &error))?,
                ))
            }
        }
    }
}

impl Input {
    pub fn open(inputs: &[PathBuf], store: &mut Store) -> Result<Input> {
        let mut script = Input::default();
        let mut previous = None;
        for input in inputs {
            if input != Path::new("-") && input.is_dir() {
                directory::lower(input, store, &mut script)?;
                previous = None;
                continue;
            }
            let file = store.open_input(input)?;
            match previous.replace(file) {
                Some(previous) => store.join(previous),
                None => script
                    .parts
                    .push(Part::new(Origin::Open(file), Author::Unknown)),
            }
        }
        Ok(script)
    }
}

/// The files that are read as one with `first`, itself included.
pub fn joined_files(store: &Store, first: FileId) -> Vec<FileId> {
    std::iter::successors(Some(first), |&file| store.continuation(file)).collect()
}

/// Finds a file that a dump names, with `source` or `LOAD DATA LOCAL`: beside the file that names it,
/// beside the dump, or in the working directory as the client would. It must lie under the dump's directory.
pub fn resolve(name: &Path, naming: Option<&Path>, dump: Option<&Path>) -> Result<PathBuf> {
    let folder = |file: &Path| Path::new(".").join(file.parent().unwrap_or(file));
    let Some(root) = dump.map(folder) else {
        return Err(Problem::refused(format!(
            "a dump on standard input may not read the file {}",
            name.display()
        ))
        .hint("give the dump as a file, with the files that it reads under its directory"));
    };
    let real_root = root
        .canonicalize()
        .map_err(|error| unreadable(root.display(), &error))?;
    let places = [naming.map(folder), Some(root), Some(PathBuf::new())];
    let found: Vec<_> = places
        .iter()
        .flatten()
        .filter_map(|place| place.join(name).canonicalize().ok())
        .collect();
    match found.iter().find(|path| path.starts_with(&real_root)) {
        Some(path) => Ok(path.clone()),
        None if found.is_empty() => Err(Problem::refused(format!(
            "the dump reads the file {}, which is missing",
            name.display()
        ))),
        None => Err(Problem::refused(format!(
            "the dump reads the file {}, outside its own directory",
            name.display()
        ))
        .hint(format!(
            "a dump may read only files under {}",
            real_root.display()
        ))),
    }
}
