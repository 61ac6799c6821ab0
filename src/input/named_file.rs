//! Finds the files that a dump names with `source` or `LOAD DATA LOCAL`.

use std::path::{Path, PathBuf};

use super::disk::unreadable;
use super::path::InputPath;
use crate::error::{Problem, Result};

/// Looks for `name` beside the file `naming` that mentions it, then beside the outermost file `dump`,
/// then in the working directory as the client would. `dump` is `None` for standard input.
///
/// With symbolic links followed, the file must lie under the dump's directory. Otherwise a dump from a
/// stranger could copy any of the user's files to the server.
pub fn resolve(
    name: &Path,
    naming: Option<&InputPath>,
    dump: Option<&InputPath>,
) -> Result<InputPath> {
    let Some(dump) = dump else {
        return Err(Problem::refused(format!(
            "a dump on standard input may not read the file {}",
            name.display()
        ))
        .hint("give the dump as a file, with the files that it reads under its directory"));
    };
    let naming = naming.map(InputPath::as_path);
    let Some(archive) = dump.archive() else {
        return resolve_on_disk(name, naming, dump.as_path()).map(InputPath::on_disk);
    };
    // An archive's top stands for the working directory, and nothing outside the archive is looked at.
    for candidate in candidates(name, naming, dump.as_path()) {
        if let Some(member) = InputPath::in_archive(archive, candidate).real() {
            return Ok(member);
        }
    }
    Err(Problem::refused(format!(
        "the dump reads the file {}, which is missing from {}",
        name.display(),
        archive.name()
    )))
}

fn candidates(name: &Path, naming: Option<&Path>, dump: &Path) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    if let Some(naming) = naming {
        candidates.push(directory_of(naming).join(name));
    }
    candidates.push(directory_of(dump).join(name));
    candidates.push(name.to_owned());
    candidates
}

fn resolve_on_disk(name: &Path, naming: Option<&Path>, dump: &Path) -> Result<PathBuf> {
    let dump_directory = directory_of(dump);
    let allowed_directory = dump_directory
        .canonicalize()
        .map_err(|error| unreadable(dump_directory.display(), &error))?;

    let mut exists_outside = false;
    for candidate in candidates(name, naming, dump) {
        let Ok(real_path) = candidate.canonicalize() else {
            continue;
        };
        if real_path.starts_with(&allowed_directory) {
            return Ok(real_path);
        }
        exists_outside = true;
    }
    if exists_outside {
        return Err(Problem::refused(format!(
            "the dump reads the file {}, outside its own directory",
            name.display()
        ))
        .hint(format!(
            "a dump may read only files under {}",
            allowed_directory.display()
        )));
    }
    Err(Problem::refused(format!(
        "the dump reads the file {}, which is missing",
        name.display()
    )))
}

/// The parent of a bare file name is the empty path, which the leading `.` makes usable.
fn directory_of(file: &Path) -> PathBuf {
    Path::new(".").join(file.parent().unwrap_or(file))
}
