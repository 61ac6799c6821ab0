//! Opens the inputs that a user names as one list of parts, and each part as a file of the store.

use std::path::Path;
use std::sync::Arc;

use super::decode::decode;
use super::store::{Content, FileId, Store};
use super::{archive, format, stream};
use crate::error::Result;
use crate::options::{Options, Selection};

pub use super::contents::{Author, Input, Origin, Part, Recorded, Risk};
pub use super::named_file::resolve;
pub use super::path::InputPath;

impl Input {
    /// Files that are named one after another become one part, as `cat` would join them, because a dump
    /// that `split` has cut up breaks in the middle of statements. A directory adds parts of its own,
    /// and an archive is joined to nothing.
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
                format::add_directory(
                    &InputPath::on_disk(path),
                    &options.selection,
                    store,
                    &mut input,
                )?;
                previous_file = None;
                continue;
            }
            let file = store.open_input(path)?;
            let is_archive = options.inputs.len() > 1 && is_archive_on_disk(path);
            if let Some(previous_file) = previous_file
                && !is_archive
            {
                store.concatenate(previous_file, file);
            } else {
                let part = Part::new(Origin::Open(file), Author::Unknown);
                input.parts.push(part);
            }
            previous_file = if is_archive { None } else { Some(file) };
        }
        Ok(input)
    }
}

/// A pipe is not looked into here, because reading it can wait.
fn is_archive_on_disk(path: &Path) -> bool {
    let Ok(file) = InputPath::on_disk(path).open() else {
        return false;
    };
    let decoded = decode(file, Content::Text);
    let (head, _) = stream::peek(decoded.stream, archive::HEAD_BYTES);
    archive::Kind::detect(&head).is_some()
}

/// What the file holds, if it is an archive. The scan asks this when it gets to the file, since a pipe
/// must be read to its end for the answer. `on_read` is told the size of each piece of such a stream.
pub fn contents_of_archive(
    file: FileId,
    selection: &Selection,
    store: &mut Store,
    on_read: impl FnMut(u64) -> Result<()>,
) -> Result<Option<Arc<Input>>> {
    if let Some(contents) = store.archive_contents(file) {
        return Ok(Some(contents));
    }
    let Some(kind) = archive::Kind::detect(&store.head(file)?) else {
        return Ok(None);
    };
    if store.continuation(file).is_some() {
        return Ok(None);
    }
    let length = store.length(file, on_read)?;
    let contents = Arc::new(format::archived::open(
        kind, file, length, selection, store,
    )?);
    store.keep_archive_contents(file, contents.clone());
    Ok(Some(contents))
}

impl Part {
    /// The size of its first file as that is stored. `None` for one that is open and has turned out to be a stream.
    pub fn stored_bytes(&self, store: &Store) -> Option<u64> {
        match &self.origin {
            Origin::Open(file) => store.known_length(*file),
            Origin::Sql(path) => path.length(),
            Origin::Rows(rows) => rows.path().length(),
        }
    }

    /// Returns the part's first file. It may be called again for another pass over the same bytes.
    /// `most_rows` limits each INSERT that is made of a file of rows.
    pub fn open(&self, store: &mut Store, most_rows: u64) -> Result<FileId> {
        match &self.origin {
            Origin::Open(file) => Ok(*file),
            Origin::Sql(path) => store.open(path, Content::Text),
            Origin::Rows(rows) => store.open_rows(rows, most_rows),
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
