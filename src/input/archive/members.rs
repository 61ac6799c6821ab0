//! The files and folders of an archive, and the rules for their names that all archives share.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::zip::ZippedMember;
use crate::input::backing::Extent;

/// A small compressed file can list any number of members. This much is room for over a million.
const MAX_LISTING_BYTES: usize = 512 << 20;
/// About what a file or folder takes in memory, beside its name.
const ENTRY_BYTES: usize = 256;
const MAX_NAME_BYTES: usize = 4096;

#[derive(Clone)]
pub enum Member {
    Plain(Extent),
    Zipped(ZippedMember),
}

#[derive(Default)]
pub struct Members {
    files: BTreeMap<PathBuf, Member>,
    /// The names in each folder that holds a file at some depth. The top has the empty path.
    folders: HashMap<PathBuf, BTreeSet<OsString>>,
    listing_bytes: usize,
}

impl Members {
    pub fn add(&mut self, path: PathBuf, member: Member) -> io::Result<()> {
        let mut folders_above = path.ancestors().skip(1);
        if self.files.contains_key(&path)
            || self.folders.contains_key(&path)
            || folders_above.any(|folder| self.files.contains_key(folder))
        {
            return Err(unusable(&path, "is in it twice"));
        }
        for entry in path.ancestors() {
            let (Some(folder), Some(name)) = (entry.parent(), entry.file_name()) else {
                break;
            };
            let names = self.folders.entry(folder.to_owned()).or_default();
            if !names.insert(name.to_owned()) {
                break;
            }
            self.listing_bytes += ENTRY_BYTES + 2 * entry.as_os_str().len();
        }
        if self.listing_bytes > MAX_LISTING_BYTES {
            return Err(io::Error::other("it has too many members"));
        }
        self.files.insert(path, member);
        Ok(())
    }

    pub fn file(&self, path: &Path) -> Option<&Member> {
        self.files.get(path)
    }

    pub fn folder(&self, path: &Path) -> Option<&BTreeSet<OsString>> {
        self.folders.get(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }
}

/// The path for a file's name as the archive spells it, or `None` for what macOS and Windows add to archives. A leading
/// slash is dropped, as tar drops it.
pub fn path_of(name: &[u8]) -> io::Result<Option<PathBuf>> {
    if name.len() > MAX_NAME_BYTES {
        return Err(io::Error::other("a member's name is too long"));
    }
    let name = Path::new(OsStr::from_bytes(name));
    let mut path = PathBuf::new();
    for component in name.components() {
        match component {
            Component::Normal(part) if is_litter(part.as_bytes()) => return Ok(None),
            Component::Normal(part) => path.push(part),
            Component::ParentDir => return Err(unusable(name, "has .. in its name")),
            Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
        }
    }
    if path.as_os_str().is_empty() {
        return Err(io::Error::other("a member has no name"));
    }
    Ok(Some(path))
}

fn is_litter(name: &[u8]) -> bool {
    name == b"__MACOSX"
        || name == b".DS_Store"
        || name.starts_with(b"._")
        || name.ends_with(b":Zone.Identifier")
}

/// `cause` completes the sentence "its member ...".
pub fn unusable(path: &Path, cause: &str) -> io::Error {
    io::Error::other(format!("its member {} {cause}", path.display()))
}
