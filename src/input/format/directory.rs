//! The listing of a directory, and the trait of the formats that can read one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::file_name::{self, Role};
use crate::error::{Problem, Result};
use crate::input::contents::Input;
use crate::input::disk::unreadable;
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
    pub path: PathBuf,
    /// The name of every file that is not hidden, without the suffix of its compression.
    pub names: BTreeSet<String>,
    /// The `.sql` and `.csv` files, in the natural order of their names.
    pub files: Vec<ListedFile>,
    pub other_files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
}

pub struct ListedFile {
    pub path: PathBuf,
    pub role: Role,
    /// The name without its suffixes. In a dumper's directory it spells `db` or `db.table`.
    pub stem: String,
}

impl Directory {
    /// Refuses a directory that is in a format which restow does not read, or that holds a file both
    /// plain and compressed.
    pub fn list(path: &Path) -> Result<Directory> {
        let entries = visible_entries(path).map_err(|error| unreadable(path.display(), &error))?;
        let (folders, entries): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.is_dir());
        let names = entries
            .iter()
            .map(|entry| uncompressed_name(entry))
            .collect();
        if let Some(format) = foreign::detect_directory(&names) {
            return Err(Problem::refused(format!(
                "{} is {}, which restow does not read",
                path.display(),
                format.description
            ))
            .hint(format.hint));
        }

        let mut files = Vec::new();
        let mut other_files = Vec::new();
        let mut seen_names = BTreeSet::new();
        for entry in entries {
            let name = uncompressed_name(&entry);
            let Some((stem, role)) = file_name::split_suffix(&name) else {
                other_files.push(entry);
                continue;
            };
            if !seen_names.insert(name.clone()) {
                return Err(Problem::refused(format!(
                    "{} holds {name} twice, in two forms",
                    path.display()
                ))
                .hint("remove one of them, or its rows would load twice"));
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
            folders,
        })
    }
}

pub fn visible_entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let name = name_of(&path);
        // Excel keeps a hidden `~$` file beside each that it has open.
        if !name.starts_with('.') && !name.starts_with("~$") {
            paths.push(path);
        }
    }
    paths.sort_by_cached_key(|path| file_name::natural_sort_key(&name_of(path)));
    Ok(paths)
}

fn name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

pub fn uncompressed_name(path: &Path) -> String {
    compression::without_suffix(&name_of(path)).to_owned()
}
