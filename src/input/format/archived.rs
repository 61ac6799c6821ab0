//! Finds the dump in an archive.

use std::sync::Arc;

use super::directory::Directory;
use super::passed_over;
use crate::error::{Problem, Result};
use crate::input::archive::{Archive, Ending, Kind};
use crate::input::contents::{Author, Input, Origin, Part, Risk};
use crate::input::path::InputPath;
use crate::input::store::{FileId, Store};
use crate::options::Selection;

/// `file` must have been read through, which gave its `length`.
pub fn open(
    kind: Kind,
    file: FileId,
    length: u64,
    selection: &Selection,
    store: &mut Store,
) -> Result<Input> {
    let bytes = store.extent(file, length);
    let cut = |cause: &str| Problem::refused(format!("{} is cut short: {cause}", bytes.name()));
    let (archive, ending) = Archive::list(kind, &bytes)?;
    let mut input = Input::default();
    if let Ending::Cut(cause) = ending {
        input.gaps.push(cut(&cause));
    } else if store.is_cut(file) {
        input.gaps.push(cut("its compressed stream has no end"));
    }

    let archive = Arc::new(archive);
    if let [path] = Vec::from_iter(archive.files().take(2))[..]
        && kind != Kind::MydumperStream
    {
        let origin = Origin::Sql(InputPath::in_archive(&archive, path));
        input.parts.push(Part::new(origin, Author::Unknown));
        return Ok(input);
    }
    let first_gap = input.gaps.first().cloned();
    let top = InputPath::in_archive(&archive, "");
    if let Err(problem) = add_dump(top, selection, store, &mut input) {
        // The cut is the cause of whatever else is wrong.
        return Err(first_gap.unwrap_or(problem));
    }
    input.passed_over.extend(passed_over::hidden_in(&archive));
    // What is put aside in a folder may lie there by chance. Somebody chose to put it into an archive.
    for file in &mut input.passed_over {
        file.risk = Risk::MissingData;
    }
    Ok(input)
}

/// Goes down through the folders that only wrap the dump.
fn add_dump(
    mut path: InputPath,
    selection: &Selection,
    store: &mut Store,
    input: &mut Input,
) -> Result<()> {
    loop {
        let directory = Directory::list(&path)?;
        if let Some(format) = super::format_of(&directory)? {
            return format.add_parts(directory, selection, store, input);
        }
        let ([folder], []) = (&directory.folders[..], &directory.files[..]) else {
            return Err(super::holds_no_dump(&directory));
        };
        let beside = passed_over::with_other_endings(&directory, |_| false);
        input.passed_over.extend(beside);
        path = folder.clone();
    }
}
