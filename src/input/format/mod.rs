//! The formats of directories. To add one, implement `DirectoryFormat` and list it in `FORMATS`.

pub mod archived;
pub mod csv;
mod directory;
mod dumper;
mod excerpt;
mod file_name;
pub mod insert_text;
mod passed_over;
mod plain;
mod preamble;
mod rows_file;
mod shell;
mod small_file;
mod tab;
pub mod text;

use super::contents::Input;
use super::path::InputPath;
use super::store::Store;

use crate::error::{Problem, Result};
use crate::options::Selection;
use directory::{Directory, DirectoryFormat};

pub use rows_file::RowsFile;

/// The first format that recognises a directory reads it. A dumper's directory holds `.sql` files too,
/// so the plain folder comes last.
const FORMATS: [&dyn DirectoryFormat; 4] = [
    &shell::ShellDump,
    &dumper::DumperLayout,
    &tab::TabDump,
    &plain::PlainFolder,
];

/// Adds the parts of the directory at `path` to `input`.
pub fn add_directory(
    path: &InputPath,
    selection: &Selection,
    store: &mut Store,
    input: &mut Input,
) -> Result<()> {
    let directory = Directory::list(path)?;
    match format_of(&directory)? {
        Some(format) => format.add_parts(directory, selection, store, input),
        None => Err(holds_no_dump(&directory)),
    }
}

fn format_of(directory: &Directory) -> Result<Option<&'static dyn DirectoryFormat>> {
    for format in FORMATS {
        if format.recognises(directory)? {
            return Ok(Some(format));
        }
    }
    Ok(None)
}

fn holds_no_dump(directory: &Directory) -> Problem {
    let problem = Problem::refused(format!("{} holds no .sql files", directory.path));
    if directory.folders.len() > 1 {
        return problem.hint("if its folders hold dumps, give restow each of those");
    }
    problem
}
