//! The real names of a dump's databases and tables. File names escape or replace unusual names, so the
//! `CREATE` statements in the schema files are asked first.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::small_file;
use crate::error::Result;
use crate::input::format::directory::ListedFile;
use crate::input::format::file_name::{self, Role};
use crate::sql::dialect::{Charset, Dialect, Lexing};
use crate::sql::names::NameHash;
use crate::sql::parse::table::Definition;
use crate::sql::parse::{Body, Create, Statement, classify};
use crate::sql::split::{Delimiter, Scanned, Splitter};

/// Both maps have the stems of file names as their keys.
#[derive(Default)]
pub struct SchemaFiles {
    database_names: HashMap<String, String>,
    table_paths: HashMap<String, PathBuf>,
}

pub struct TableSchema {
    pub name: String,
    /// `None` if the directory has no definition that lists them.
    pub columns: Option<Vec<NameHash>>,
}

impl SchemaFiles {
    /// Reads the files of databases. A table's file is read only when `read_table` asks for it.
    pub fn read(files: &[ListedFile]) -> Result<SchemaFiles> {
        let mut schemas = SchemaFiles::default();
        for file in files {
            if file.role == Role::Database {
                let name = match first_create(&file.path)? {
                    Some(create) => create.name.name,
                    None => file_name::unescape(&file.stem),
                };
                schemas.database_names.insert(file.stem.clone(), name);
            } else if file.role == Role::Table {
                let path = file.path.clone();
                schemas.table_paths.insert(file.stem.clone(), path);
            }
        }
        Ok(schemas)
    }

    /// The databases that have a file which creates them.
    pub fn database_names(&self) -> BTreeSet<String> {
        self.database_names.values().cloned().collect()
    }

    pub fn defines_table(&self, stem: &str) -> bool {
        self.table_paths.contains_key(stem)
    }

    pub fn defines_any_table(&self) -> bool {
        !self.table_paths.is_empty()
    }

    /// The database that a file belongs to. mydumper 0.10 leaves the dots in names as they are, so the
    /// longest prefix that is a known database wins.
    pub fn database_of(&self, stem: &str) -> String {
        let mut prefix = stem;
        loop {
            if let Some(name) = self.database_names.get(prefix) {
                return name.clone();
            }
            let Some((shorter, _)) = prefix.rsplit_once('.') else {
                return file_name::unescape(prefix);
            };
            prefix = shorter;
        }
    }

    pub fn read_table(&self, stem: &str) -> Result<TableSchema> {
        if let Some(path) = self.table_paths.get(stem)
            && let Some(create) = first_create(path)?
            && let Body::Table(Definition::Parts(table)) = create.body
        {
            return Ok(TableSchema {
                name: create.name.name,
                columns: Some(table.columns.iter().map(|column| column.name).collect()),
            });
        }
        Ok(TableSchema {
            name: file_name::unescape(table_part(stem)),
            columns: None,
        })
    }
}

/// The `table` of the stem `db.table`.
pub fn table_part(stem: &str) -> &str {
    match stem.split_once('.') {
        Some((_, table)) => table,
        None => "",
    }
}

/// The first `CREATE` in a schema file.
fn first_create(path: &Path) -> Result<Option<Create>> {
    let text = small_file::read(path)?;
    let default_lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "");
    // A dump from a server in ANSI_QUOTES mode has its names in double quotes.
    let ansi_lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "ANSI_QUOTES");
    let mut splitter = Splitter::new(Delimiter::SEMICOLON);
    let mut rest = text.as_slice();
    loop {
        let (used, found) = splitter.scan(rest, true, default_lexing);
        match found {
            Some(Scanned::End) | None => return Ok(None),
            Some(Scanned::Statement(terminator_length)) => {
                let statement = &rest[..used - terminator_length];
                for lexing in [default_lexing, ansi_lexing] {
                    if let Statement::Create(create) = classify(statement, lexing) {
                        return Ok(Some(create));
                    }
                }
            }
            Some(_) => {}
        }
        rest = &rest[used..];
    }
}
