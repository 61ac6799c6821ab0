//! The layout that mydumper and Dumpling share: one file for each definition, files of rows for each
//! table, and a `metadata` file.
//!
//! The files say neither which database they belong to nor in which order they load. Both follow from
//! their names, so each file gets a preamble of restow's own that sets up the session.

mod completeness;
mod metadata;
mod schema_files;

use std::sync::Arc;

use super::csv::{self, CsvFile, LastLine, UnreadCsv};
use super::directory::{Directory, DirectoryFormat, ListedFile};
use super::file_name::{self, Role};
use super::preamble::{self, Preambles, SqlMode, TimeZone};
use super::{RowsFile, passed_over};
use crate::error::{Problem, Result};
use crate::input::contents::{Author, Input, Origin, Part, PassedOver, Risk};
use crate::input::store::Store;
use crate::options::Selection;
use crate::sql::split::Delimiter;
use schema_files::SchemaFiles;

pub struct DumperLayout;

impl DirectoryFormat for DumperLayout {
    /// People name files `v1.0-schema.sql` too. So without metadata, a file must define what its name says.
    fn recognises(&self, directory: &Directory) -> Result<bool> {
        if metadata::is_present(directory) || metadata::partial_file_name(directory).is_some() {
            return Ok(true);
        }
        for file in &directory.files {
            if schema_files::defines_what_it_names(file)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn add_parts(
        &self,
        mut directory: Directory,
        selection: &Selection,
        store: &mut Store,
        input: &mut Input,
    ) -> Result<()> {
        let schemas = SchemaFiles::read(&directory.files)?;
        refuse_rows_in_both_forms(&directory)?;
        note_passed_over(&directory, &schemas, input);
        for file in &mut directory.files {
            if file.role.holds_rows() {
                remove_chunk_numbers(&mut file.stem, &schemas);
            }
        }
        completeness::check(&directory, &schemas, input)?;
        sort_for_loading(&mut directory.files);

        let has_metadata = metadata::is_present(&directory);
        for file in directory.files.extract_if(.., |file| {
            file.role.holds_rows() && !file.stem.contains('.')
        }) {
            input.passed_over.push(PassedOver {
                path: file.path,
                cause: "the directory is a dumper's, where the name of a file of rows starts with db.table",
                risk: Risk::MissingData,
            });
        }
        let mut csv_files = examine_csv(&directory, &schemas, selection)?.into_iter();
        let mut preambles = Preambles::new(&directory.path);
        for database in schemas.database_names() {
            preambles.never_create(&database);
        }
        for file in directory.files {
            let author = if has_metadata {
                author_of_dumped_file(file.role)
            } else {
                Author::HandWrittenDirectory
            };
            let preamble = preamble_for(&file, &schemas, &mut preambles);
            input.parts.push(preambles.part(preamble, store));
            if file.role != Role::CsvRows {
                input.parts.push(part_for_sql(file, author));
            } else if let Some(csv) = csv_files.next() {
                input.parts.push(Part::new(
                    Origin::Rows(RowsFile::Csv(Arc::new(csv))),
                    author,
                ));
            }
        }
        Ok(())
    }
}

/// Dumpling does not empty its output directory, so a dump as CSV may lie over one as SQL.
fn refuse_rows_in_both_forms(directory: &Directory) -> Result<()> {
    for file in &directory.files {
        let twin = format!("{}.sql", file.stem);
        if file.role == Role::CsvRows && file.stem.contains('.') && directory.names.contains(&twin)
        {
            let message = format!(
                "{} has rows as CSV, and {twin} beside it has them as SQL",
                file.path
            );
            return Err(
                Problem::refused(message).hint("remove one of them, or the rows would load twice")
            );
        }
    }
    Ok(())
}

fn note_passed_over(directory: &Directory, schemas: &SchemaFiles, input: &mut Input) {
    let is_named_for_table = |name: &str| {
        let mut dots = name.match_indices('.');
        dots.any(|(dot, _)| schemas.defines_table(&name[..dot]))
    };
    input.passed_over.extend(passed_over::with_other_endings(
        directory,
        is_named_for_table,
    ));
    for folder in &directory.folders {
        let is_another_dump = folder.join(metadata::FILE_NAME).is_file();
        let risk = if is_another_dump {
            Risk::PutAside
        } else {
            Risk::MissingData
        };
        input
            .passed_over
            .extend(passed_over::in_folder(folder, risk));
    }
}

/// Gives the CSV files in the directory's order.
fn examine_csv(
    directory: &Directory,
    schemas: &SchemaFiles,
    selection: &Selection,
) -> Result<Vec<CsvFile>> {
    let last_line = if metadata::is_present(directory) {
        LastLine::IsEnded
    } else {
        LastLine::MayBeOpen
    };
    let mut unread = Vec::new();
    for file in &directory.files {
        if file.role == Role::CsvRows {
            let table = schemas.read_table(&file.stem)?;
            unread.push(UnreadCsv {
                path: file.path.clone(),
                table: table.name,
                columns: table.columns.map(Arc::new),
                last_line,
            });
        }
    }
    csv::examine(unread, selection)
}

/// Turns `db.table.00001.00002` into `db.table`. A table's own name may end in a dot and digits too, so
/// this stops at a name that has a definition.
fn remove_chunk_numbers(stem: &mut String, schemas: &SchemaFiles) {
    while !schemas.defines_table(stem) {
        let Some((table, number)) = stem.rsplit_once('.') else {
            return;
        };
        if !table.contains('.') || !number.bytes().all(|byte| byte.is_ascii_digit()) {
            return;
        }
        stem.truncate(table.len());
    }
}

/// Sorts by role, except that a table's rows follow its definition directly, so that a small table takes
/// one round trip. The sort is stable, which keeps the chunks of a table in order.
fn sort_for_loading(files: &mut [ListedFile]) {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct SortKey {
        stage: Role,
        table: Vec<u8>,
        role: Role,
    }

    files.sort_by_cached_key(|file| {
        let mut key = SortKey {
            stage: file.role,
            table: Vec::new(),
            role: file.role,
        };
        if file.role == Role::Table || file.role.holds_rows() {
            key.stage = Role::Table;
            key.table = file_name::natural_sort_key(&file.stem);
        }
        key
    });
}

fn author_of_dumped_file(role: Role) -> Author {
    match role {
        Role::Database | Role::Table | Role::View | Role::Sequence => Author::DumperSchema(1),
        _ => Author::Dumper,
    }
}

fn part_for_sql(file: ListedFile, author: Author) -> Part {
    let mut part = Part::new(Origin::Sql(file.path), author);
    // mydumper writes no DELIMITER. Only a semicolon directly before a line feed ends a statement.
    if matches!(file.role, Role::Routines | Role::Triggers) {
        part.delimiter = Delimiter::LINE_END;
    }
    part
}

fn preamble_for(file: &ListedFile, schemas: &SchemaFiles, preambles: &mut Preambles) -> String {
    let sql_mode = match file.role {
        Role::Routines | Role::View | Role::Triggers => SqlMode::Default,
        // Older dumps set no mode, yet hold zero ids and zero dates.
        _ => SqlMode::KeepsZeros,
    };
    let settings = preamble::settings(sql_mode, TimeZone::Default);
    if matches!(file.role, Role::Server | Role::Database) {
        return settings;
    }
    settings + &preambles.enter(&schemas.database_of(&file.stem))
}
