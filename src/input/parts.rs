//! Opens the inputs that a user names as one list of parts, and each part as a file of the store.

use std::path::Path;

use super::format;
use super::store::{Content, FileId, Store};
use crate::error::Result;
use crate::options::Options;

pub use super::contents::{Author, Input, Origin, Part, Recorded, Risk};
pub use super::named_file::resolve;

impl Input {
    /// Files that are named one after another become one part, as `cat` would join them, because a dump
    /// that `split` has cut up breaks in the middle of statements. A directory adds parts of its own.
    pub fn open(options: &Options, store: &mut Store) -> Result<Input> {
        let mut input = Input::default();
        if let Some(command) = &options.selection.init_command {
            let file = store.add_text("--init-command", command.clone());
            input
                .parts
                .push(Part::new(Origin::Open(file), Author::User));
        }
        let mut previous_file = None;
        for path in &options.inputs {
            if path != Path::new("-") && path.is_dir() {
                store.note_directory(path);
                format::add_directory(path, &options.selection, store, &mut input)?;
                previous_file = None;
                continue;
            }
            let file = store.open_input(path)?;
            if let Some(previous_file) = previous_file {
                store.concatenate(previous_file, file);
            } else {
                let part = Part::new(Origin::Open(file), Author::Unknown);
                input.parts.push(part);
            }
            previous_file = Some(file);
        }
        Ok(input)
    }
}

impl Part {
    /// Returns the part's first file. It may be called again for another pass over the same bytes.
    /// `most_rows` limits each INSERT that is made of CSV.
    pub fn open(&self, store: &mut Store, most_rows: u64) -> Result<FileId> {
        match &self.origin {
            Origin::Open(file) => Ok(*file),
            Origin::Sql(path) => store.open(path, Content::Text),
            Origin::Csv(csv) => store.open_csv(csv, most_rows),
        }
    }
}

/// The files that are read as one with `first`, itself included.
pub fn joined_files(store: &Store, first: FileId) -> Vec<FileId> {
    let mut files = vec![first];
    let mut last = first;
    while let Some(next) = store.continuation(last) {
        files.push(next);
        last = next;
    }
    files
}
