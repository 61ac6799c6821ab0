//! The real names of a dump's databases and tables. File names escape or replace unusual names, so the
//! `CREATE` statements in the schema files are asked first.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::metadata::TableSection;
use super::small_file;
use crate::error::Result;
use crate::input::format::csv::Columns;
use crate::input::format::directory::ListedFile;
use crate::input::format::file_name::{self, Role};
use crate::sql::dialect::{Charset, Dialect, Lexing};
use crate::sql::names::ObjectKind;
use crate::sql::parse::table::Definition;
use crate::sql::parse::{Body, Create, Statement, classify};
use crate::sql::split::{Delimiter, Scanned, Splitter};

/// mydumper gives a file this name and a number where the real name has unusual characters.
const ALIAS_PREFIX: &str = "mydumper_";

#[derive(Default)]
pub struct SchemaFiles {
    /// These three have the stems of file names as their keys.
    database_names: HashMap<String, String>,
    table_paths: HashMap<String, PathBuf>,
    aliased_table_names: HashMap<String, String>,
    /// The stem for each database's name, and for each aliased table's name after its database's stem.
    database_stems: HashMap<String, String>,
    aliased_table_stems: HashMap<(String, String), String>,
}

pub struct TableSchema {
    pub name: String,
    /// `None` if the directory has no definition that lists them.
    pub columns: Option<Columns>,
}

impl SchemaFiles {
    /// Reads the files of databases and of aliased tables. Another table's file is read only when `read_table` asks for it.
    pub fn read(files: &[ListedFile]) -> Result<SchemaFiles> {
        let mut schemas = SchemaFiles::default();
        for file in files {
            if file.role == Role::Database {
                let name = match first_create(&file.path)? {
                    Some(first) => first.create.name.name,
                    None => file_name::unescape(&file.stem),
                };
                schemas
                    .database_stems
                    .insert(name.clone(), file.stem.clone());
                schemas.database_names.insert(file.stem.clone(), name);
            } else if file.role == Role::Table {
                let path = file.path.clone();
                schemas.table_paths.insert(file.stem.clone(), path);
                if let Some((database, table)) = file.stem.split_once('.')
                    && table.starts_with(ALIAS_PREFIX)
                    && let Some(first) = first_create(&file.path)?
                {
                    let name = first.create.name.name;
                    schemas
                        .aliased_table_names
                        .insert(file.stem.clone(), name.clone());
                    schemas
                        .aliased_table_stems
                        .insert((database.into(), name), file.stem.clone());
                }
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

    /// The stem of a table's files, given the names in its section of the metadata. Each version of mydumper
    /// puts other ones there: aliases, real names, or one of each.
    pub fn stem_of(&self, section: &TableSection) -> String {
        let database = self
            .database_stems
            .get(&section.database)
            .unwrap_or(&section.database);
        let real_name = section.real_name.as_ref().unwrap_or(&section.table);
        match self
            .aliased_table_stems
            .get(&(database.clone(), real_name.clone()))
        {
            Some(stem) => stem.clone(),
            None => format!("{database}.{}", section.table),
        }
    }

    /// The table's name, if its files go by an alias.
    pub fn name_behind_alias(&self, stem: &str) -> Option<String> {
        self.aliased_table_names.get(stem).cloned()
    }

    pub fn read_table(&self, stem: &str) -> Result<TableSchema> {
        if let Some(path) = self.table_paths.get(stem)
            && let Some(first) = first_create(path)?
            && let Body::Table(Definition::Parts(table)) = &first.create.body
        {
            return Ok(TableSchema {
                columns: Some(Columns::of(table, &first.text, first.lexing)),
                name: first.create.name.name,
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

/// Whether a file is named as a dumper names the definition of a database or table, and holds that.
pub fn defines_what_it_names(file: &ListedFile) -> Result<bool> {
    let is_table = file.role == Role::Table && file.stem.contains('.');
    if !is_table && file.role != Role::Database {
        return Ok(false);
    }
    let Some(FirstCreate { create, .. }) = first_create(&file.path)? else {
        return Ok(false);
    };
    let (kind, named) = if is_table {
        (ObjectKind::Table, table_part(&file.stem))
    } else {
        (ObjectKind::Database, file.stem.as_str())
    };
    let has_that_name =
        file_name::unescape(named).to_lowercase() == create.name.name.to_lowercase();
    Ok(create.kind == kind && (has_that_name || named.starts_with(ALIAS_PREFIX)))
}

struct FirstCreate {
    create: Create,
    text: Vec<u8>,
    lexing: Lexing,
}

fn first_create(path: &Path) -> Result<Option<FirstCreate>> {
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
                        let text = statement.to_vec();
                        return Ok(Some(FirstCreate {
                            create,
                            text,
                            lexing,
                        }));
                    }
                }
            }
            Some(_) => {}
        }
        rest = &rest[used..];
    }
}
