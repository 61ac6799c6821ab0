//! The real names of a dump's databases and tables. File names escape or replace unusual names, so the
//! `CREATE` statements in the schema files are asked first.

use std::collections::{BTreeSet, HashMap};

use super::metadata::TableSection;
use crate::error::Result;
use crate::input::format::csv::Columns;
use crate::input::format::directory::ListedFile;
use crate::input::format::file_name::{self, Role};
use crate::input::format::small_file::{self, FoundCreate, first_create};
use crate::input::path::InputPath;
use crate::sql::names::ObjectKind;
use crate::sql::parse::Body;
use crate::sql::parse::table::Definition;

/// mydumper gives a file this name and a number where the real name has unusual characters.
const ALIAS_PREFIX: &str = "mydumper_";

#[derive(Default)]
pub struct SchemaFiles {
    /// These three have the stems of file names as their keys.
    database_names: HashMap<String, String>,
    table_paths: HashMap<String, InputPath>,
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
                let name = match created_name(&file.path)? {
                    Some(name) => name,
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
                    && let Some(name) = created_name(&file.path)?
                {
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
        let text = match self.table_paths.get(stem) {
            Some(path) => small_file::read(path)?,
            None => Vec::new(),
        };
        if let Some(first) = first_create(&text)
            && let Body::Table(Definition::Parts(table)) = &first.create.body
        {
            return Ok(TableSchema {
                columns: Some(Columns::of(table, first.text, first.lexing)),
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
    let text = small_file::read(&file.path)?;
    let Some(FoundCreate { create, .. }) = first_create(&text) else {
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

/// The name that a file's first `CREATE` gives.
fn created_name(path: &InputPath) -> Result<Option<String>> {
    let text = small_file::read(path)?;
    Ok(first_create(&text).map(|first| first.create.name.name))
}
