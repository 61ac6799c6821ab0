//! The entries of a directory that no format loads, and the risk of going without each.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use super::directory::{Directory, uncompressed_name, visible_entries};
use super::{file_name, small_file};
use crate::input::archive::Archive;
use crate::input::contents::{PassedOver, Risk};
use crate::input::foreign;
use crate::input::path::InputPath;
use crate::sql::parse::rows::Head;
use crate::sql::parse::{Statement, classify};

/// This also ends the walk through a link to a folder above. An archive has none, and is searched in full.
const DEEPEST_FOLDER: usize = 4;

const OF_DATA: [&str; 4] = ["sql", "csv", "tsv", "dat"];
/// People give these to scripts, and to much else.
const OF_POSSIBLE_SCRIPTS: [&str; 5] = ["mysql", "dump", "dmp", "ddl", "dml"];
/// Checksums, signatures and an editor's backups.
const OF_NO_DATA: [&str; 13] = [
    "md5",
    "md5sum",
    "sha1",
    "sha256",
    "sha256sum",
    "sha512",
    "sig",
    "asc",
    "minisig",
    "par2",
    "log",
    "bak",
    "swp",
];
/// These are zip archives inside.
const OF_DOCUMENTS: [&str; 4] = ["mwb", "docx", "odt", "pptx"];
const OF_PUT_ASIDE: [&str; 10] = [
    "old", "orig", "disabled", "off", "skip", "example", "sample", "dist", "template", "j2",
];
/// Wrappings that restow does not undo in a directory. People unpack such a file beside itself.
const OF_WRAPPING: [&str; 6] = ["lzo", "7z", "zip", "gpg", "age", "enc"];

/// The files without a role. `is_named_for_table` tells a name that a dumper would give to rows.
pub fn with_other_endings(
    directory: &Directory,
    is_named_for_table: impl Fn(&str) -> bool,
) -> Vec<PassedOver> {
    let mut passed_over = Vec::new();
    for path in &directory.packed_copies {
        passed_over.push(PassedOver {
            path: path.clone(),
            cause: "it has been unpacked beside itself",
            risk: Risk::PutAside,
        });
    }
    for path in &directory.other_files {
        let name = uncompressed_name(path);
        let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, ""));
        let ending = ending.to_ascii_lowercase();
        let is_compressed = path.file_name() != name;
        // People name a dump so too, and then it is the backup of nothing beside it.
        let is_lone_backup = ending == "bak" && !directory.names.contains(stem);
        let risk = if is_lone_backup && is_archived_dump(path) {
            Risk::MissingData
        } else if holds_no_data(&ending) {
            continue;
        } else if has_ending_of_data(&name) || is_named_for_table(&name) {
            let is_unpacked = OF_WRAPPING.contains(&&*ending) && directory.names.contains(stem);
            if is_unpacked || OF_PUT_ASIDE.contains(&&*ending) {
                Risk::PutAside
            } else {
                Risk::MissingData
            }
        } else if OF_POSSIBLE_SCRIPTS.contains(&&*ending) || (is_compressed && ending.is_empty()) {
            Risk::PutAside
        } else if is_archived_dump(path) {
            Risk::MissingData
        } else {
            continue;
        };
        passed_over.push(PassedOver {
            path: path.clone(),
            cause: "restow reads no file with that ending",
            risk,
        });
    }
    passed_over
}

/// The scripts and rows in a folder, and in those below it.
pub fn in_folder(folder: &InputPath, risk: Risk) -> Vec<PassedOver> {
    let mut passed_over = Vec::new();
    let mut waiting = vec![(folder.to_owned(), 1)];
    while let Some((folder, depth)) = waiting.pop() {
        // Some may not be read, such as lost+found.
        for path in visible_entries(&folder).unwrap_or_default() {
            if path.is_dir() {
                if depth < DEEPEST_FOLDER || path.archive().is_some() {
                    waiting.push((path, depth + 1));
                }
            } else if file_name::split_suffix(&uncompressed_name(&path)).is_some()
                || is_archived_dump(&path)
            {
                passed_over.push(PassedOver {
                    path,
                    cause: "it is in a folder of its own",
                    risk,
                });
            }
        }
    }
    passed_over
}

/// The scripts and rows that a listing of an archive's folders does not show.
pub fn hidden_in(archive: &Arc<Archive>) -> Vec<PassedOver> {
    let mut passed_over = Vec::new();
    for member in archive.files() {
        let path = InputPath::in_archive(archive, member);
        let is_hidden = member.iter().any(|name| name.as_bytes().starts_with(b"."));
        if is_hidden && file_name::split_suffix(&uncompressed_name(&path)).is_some() {
            passed_over.push(PassedOver {
                path,
                cause: "it is hidden",
                risk: Risk::MissingData,
            });
        }
    }
    passed_over
}

/// Whether a member of an archive holds rows or statements, by its name or by how it starts.
fn is_archived_dump(path: &InputPath) -> bool {
    const START_BYTES: u64 = 16 << 10;
    let name = uncompressed_name(path).to_ascii_lowercase();
    let ending = name.rsplit('.').next().unwrap_or_default();
    if path.archive().is_none()
        || (holds_no_data(ending) && ending != "bak")
        || OF_DOCUMENTS.contains(&ending)
    {
        return false;
    }
    let start = small_file::read_start(path, START_BYTES);
    if has_ending_of_data(&name) || foreign::detect_container(&start).is_some() {
        return true;
    }
    let Some(first) = small_file::statements(&start).next() else {
        return false;
    };
    // The first INSERT of a dump may be longer than what has been read.
    let first = &start[first];
    Head::parse(first, small_file::default_lexing()).is_some()
        || !matches!(
            classify(first, small_file::default_lexing()),
            Statement::NotSql | Statement::Empty | Statement::Other(..)
        )
}

fn holds_no_data(ending: &str) -> bool {
    // In a dumper's `db.sql.metadata`, the word before is a table's name.
    let is_dumpers_note = ending.ends_with("metadata") || ending.ends_with("checksum");
    OF_NO_DATA.contains(&ending) || ending.ends_with('~') || is_dumpers_note
}

fn has_ending_of_data(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut endings = name.split('.').skip(1);
    endings.any(|ending| OF_DATA.contains(&ending))
}
