//! Plain files that are read where they lie, and that must not change meanwhile.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::stream::refusal_in;
use crate::error::{Problem, Result};

pub fn unreadable(name: impl Display, error: &io::Error) -> Problem {
    refusal_in(error).unwrap_or_else(|| Problem::refused(format!("cannot read {name}: {error}")))
}

/// Opens a file that a dump names or holds. A pipe or a device is refused, because opening or reading
/// one could block for ever.
pub fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(path)
}

/// What must stay the same between planning a file and loading it.
#[derive(PartialEq, Eq)]
struct FileVersion {
    inode: u64,
    length: u64,
    modified_seconds: i64,
    modified_nanoseconds: i64,
}

impl FileVersion {
    fn of(file: &File) -> io::Result<FileVersion> {
        let metadata = file.metadata()?;
        Ok(FileVersion {
            inode: metadata.ino(),
            length: metadata.len(),
            modified_seconds: metadata.mtime(),
            modified_nanoseconds: metadata.mtime_nsec(),
        })
    }
}

enum Access {
    KeptOpen(File),
    OpenedPerRead(PathBuf),
}

pub struct DiskFile {
    access: Access,
    version: FileVersion,
}

impl DiskFile {
    pub fn kept_open(file: File) -> io::Result<DiskFile> {
        Ok(DiskFile {
            version: FileVersion::of(&file)?,
            access: Access::KeptOpen(file),
        })
    }

    /// For the files of a directory, which can be more than a process may keep open.
    pub fn opened_per_read(file: &File, path: &Path) -> io::Result<DiskFile> {
        Ok(DiskFile {
            version: FileVersion::of(file)?,
            access: Access::OpenedPerRead(path.to_owned()),
        })
    }

    pub fn length(&self) -> u64 {
        self.version.length
    }

    /// Reads some bytes, or none at the end of the file. `name` is for error messages.
    pub fn read_at(&self, name: &str, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let to_problem = |error| unreadable(name, &error);
        let reopened;
        let file = match &self.access {
            Access::KeptOpen(file) => file,
            Access::OpenedPerRead(path) => {
                reopened = open_regular(path).map_err(to_problem)?;
                &reopened
            }
        };
        let length = file.read_at(buffer, offset).map_err(to_problem)?;
        // The check comes after the read, so that it also catches a change during the read.
        if FileVersion::of(file).map_err(to_problem)? != self.version {
            return Err(Problem::refused(format!(
                "{name} changed while it was being read"
            )));
        }
        Ok(length)
    }
}
