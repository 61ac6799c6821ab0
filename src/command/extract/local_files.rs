//! What stands for a `LOAD DATA LOCAL` in the output. The client would look for the file in its own working directory,
//! and could not unpack it.

use std::os::unix::ffi::OsStrExt;

use crate::command::dump::Dump;
use crate::error::{Problem, Result};
use crate::input::loaded_rows::{self, write_quoted};
use crate::input::parts::InputPath;
use crate::script::segment::{LocalFile, SegmentId};
use crate::sql::edit::load_as_insert::{InsertTemplate, RowPart, file_name_range};
use crate::sql::edit::splice;
use crate::sql::parse::rows::FileLayout;
use crate::sql::parse::{self, Statement};

/// A statement ends with the row that takes it to this size.
const STATEMENT_BYTES: usize = 256 << 10;

pub enum Substitute {
    /// For a dumper's file.
    Inserts(InsertTemplate, FileLayout, InputPath),
    /// For a script's own: the statement, with the file's whole path.
    Load(Vec<u8>),
}

impl Substitute {
    pub fn of(dump: &Dump, id: SegmentId, file: LocalFile) -> Result<Substitute> {
        find(dump, id, file, &dump.statement(id)?).ok_or_else(|| {
            Problem::refused("extract cannot put the file of this LOAD DATA LOCAL into its output")
                .at(dump.locate(id))
                .hint("unpack the dump, leave those rows out with --no-data-for, or load them with restow restore")
        })
    }

    pub fn for_each_statement(&self, mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (template, layout, path) = match self {
            Substitute::Load(statement) => return write(statement),
            Substitute::Inserts(template, layout, path) => (template, layout, path),
        };
        let prefix = format!("_{} ", template.character_set);
        let mut statement = Vec::new();
        loaded_rows::for_each_row(path, layout, template.fields, |values| {
            statement.extend_from_slice(if statement.is_empty() {
                &template.head
            } else {
                b","
            });
            for part in &template.row {
                match part {
                    RowPart::Text(text) => statement.extend_from_slice(text),
                    RowPart::Field(number) => write_value(values[*number], &prefix, &mut statement),
                }
            }
            if statement.len() >= STATEMENT_BYTES {
                write(&statement)?;
                statement.clear();
            }
            Ok(())
        })?;
        if statement.is_empty() {
            Ok(())
        } else {
            write(&statement)
        }
    }
}

fn write_value(value: Option<&[u8]>, prefix: &str, statement: &mut Vec<u8>) {
    let Some(value) = value else {
        return statement.extend_from_slice(b"NULL");
    };
    statement.extend_from_slice(prefix.as_bytes());
    write_quoted(value, statement);
}

fn find(dump: &Dump, id: SegmentId, file: LocalFile, text: &[u8]) -> Option<Substitute> {
    let lexing = dump.lexing(id);
    let path = dump.store.path(file.id)?;
    // Both forms have strings with backslashes in them.
    if !lexing.backslash_escapes || lexing.charset.hides_ascii() {
        return None;
    }
    if file.is_counted
        && let Statement::Load(load) = parse::classify(text, lexing)
        && let Some(layout) = load.layout.filter(|layout| layout.line_start.is_empty())
        && let Some(template) = InsertTemplate::of(text, lexing)
    {
        return Some(Substitute::Inserts(template, layout, path.clone()));
    }
    let mut quoted = Vec::new();
    write_quoted(
        dump.store.path_as_it_lies(file.id)?.as_os_str().as_bytes(),
        &mut quoted,
    );
    let name = file_name_range(text, lexing)?;
    Some(Substitute::Load(splice(text, [(name, &quoted[..])])))
}
