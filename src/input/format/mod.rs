//! The formats of directories. To add one, implement `DirectoryFormat` and list it in `FORMATS`.

pub mod csv;
mod directory;
mod dumper;
mod file_name;
mod passed_over;
mod plain;

use std::path::Path;

use super::contents::Input;
use super::store::Store;
use crate::error::{Problem, Result};
use crate::options::Selection;
use directory::{Directory, DirectoryFormat};

/// The first format that recognises a directory reads it. A dumper's directory holds `.sql` files too,
/// so the plain folder comes last.
const FORMATS: [&dyn DirectoryFormat; 2] = [&dumper::DumperLayout, &plain::PlainFolder];

/// Adds the parts of the directory at `path` to `input`.
pub fn add_directory(
    path: &Path,
    selection: &Selection,
    store: &mut Store,
    input: &mut Input,
) -> Result<()> {
    let directory = Directory::list(path)?;
    for format in FORMATS {
        if format.recognises(&directory)? {
            return format.add_parts(directory, selection, store, input);
        }
    }
    Err(Problem::refused(format!(
        "{} holds no .sql files",
        path.display()
    )))
}
