//! The listing of a directory, and the trait of the formats that can read one.

use std::collections::BTreeSet;
use std::io;

use super::file_name::{self, Role};
use crate::error::{Problem, Result};
use crate::input::contents::Input;
use crate::input::disk::unreadable;
use crate::input::path::InputPath;
use crate::input::store::Store;
use crate::input::{compression, foreign};
use crate::options::Selection;

pub trait DirectoryFormat {
    /// Whether the directory bears this format's marks.
    fn recognises(&self, directory: &Directory) -> Result<bool>;

    /// Adds the directory's parts to `input` in the order of loading, with the row counts that the
    /// format records and any signs that the dump is not whole.
    fn add_parts(
        &self,
        directory: Directory,
        selection: &Selection,
        store: &mut Store,
        input: &mut Input,
    ) -> Result<()>;
}

pub struct Directory {
    pub path: InputPath,
    /// The name of every file that is not hidden, without the suffix of its compression.
    pub names: BTreeSet<String>,
    /// The `.sql` and `.csv` files, in the natural order of their names.
    pub files: Vec<ListedFile>,
    pub other_files: Vec<InputPath>,
    /// Compressed files whose contents are among `files` too.
    pub packed_copies: Vec<InputPath>,
    pub folders: Vec<InputPath>,
}

pub struct ListedFile {
    pub path: InputPath,
    pub role: Role,
    /// The name without its suffixes. In a dumper's directory it spells `db` or `db.table`.
    pub stem: String,
}

impl Directory {
    /// Refuses a directory that is in a format which restow does not read, or that holds a file both
    /// plain and compressed.
    pub fn list(path: &InputPath) -> Result<Directory> {
        let entries = visible_entries(path).map_err(|error| unreadable(path, &error))?;
        let (folders, entries): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.is_dir());
        let names = entries.iter().map(uncompressed_name).collect();
        if let Some(format) = foreign::detect_directory(&names) {
            return Err(Problem::refused(format!(
                "{} is {}, which restow does not read",
                path, format.description
            ))
            .hint(format.hint));
        }

        let mut files = Vec::new();
        let mut other_files = Vec::new();
        let mut packed_copies = Vec::new();
        let mut seen_names = BTreeSet::new();
        for entry in entries {
            let name = uncompressed_name(&entry);
            let Some((stem, role)) = file_name::split_suffix(&name) else {
                other_files.push(entry);
                continue;
            };
            if is_beside_its_contents(&entry, path) {
                packed_copies.push(entry);
                continue;
            }
            if !seen_names.insert(name.clone()) {
                return Err(
                    Problem::refused(format!("{} holds {name} twice, in two forms", path))
                        .hint("remove one of them, or its rows would load twice"),
                );
            }
            files.push(ListedFile {
                path: entry,
                role,
                stem: stem.to_owned(),
            });
        }
        Ok(Directory {
            path: path.to_owned(),
            names,
            files,
            other_files,
            packed_copies,
            folders,
        })
    }
}

pub fn visible_entries(directory: &InputPath) -> io::Result<Vec<InputPath>> {
    let mut paths = directory.entries()?;
    paths.retain(|path| {
        let name = path.file_name();
        // Excel keeps a hidden `~$` file beside each that it has open, and Windows a note on each download.
        !name.starts_with('.') && !name.starts_with("~$") && !name.ends_with(":Zone.Identifier")
    });
    paths.sort_by_cached_key(|path| file_name::natural_sort_key(&path.file_name()));
    Ok(paths)
}

/// `bunzip2 -k` and `unlz4` leave the packed file beside the one that they make.
fn is_beside_its_contents(file: &InputPath, directory: &InputPath) -> bool {
    let name = file.file_name();
    let unpacked = name.strip_suffix(".bz2").or(name.strip_suffix(".lz4"));
    unpacked.is_some_and(|unpacked| directory.join(unpacked).is_file())
}

pub fn uncompressed_name(path: &InputPath) -> String {
    compression::without_suffix(&path.file_name()).to_owned()
}
