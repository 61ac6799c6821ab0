//! Files that hold other files: zip, tar and mydumper's stream.
//!
//! An archive is only listed here. Its members are then read where they lie, in the archive's own file or
//! in the spool, so no name that it gives is ever used on disk.

mod members;
mod mydumper_stream;
mod tar;
mod zip;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::backing::Extent;
use super::disk::unreadable;
use super::stream::Stream;
use crate::error::Result;
use members::{Member, Members};

/// How many of a file's first bytes `Kind::detect` needs.
pub const HEAD_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Zip,
    Tar,
    MydumperStream,
}

impl Kind {
    /// Recognises an archive by its first bytes, after decompression.
    pub fn detect(head: &[u8]) -> Option<Kind> {
        if zip::recognises(head) {
            Some(Kind::Zip)
        } else if tar::recognises(head) {
            Some(Kind::Tar)
        } else if mydumper_stream::recognises(head) {
            Some(Kind::MydumperStream)
        } else {
            None
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Kind::Zip => "a zip archive",
            Kind::Tar => "a tar archive",
            Kind::MydumperStream => "a mydumper stream",
        }
    }
}

/// Whether an archive ends as its format demands.
pub enum Ending {
    Whole,
    /// Completes the sentence "it is cut short: ...". The members before the cut are whole.
    Cut(String),
}

pub struct Archive {
    name: String,
    members: Members,
}

impl Archive {
    pub fn list(kind: Kind, bytes: &Extent) -> Result<(Archive, Ending)> {
        let mut members = Members::default();
        let listed = match kind {
            Kind::Zip => zip::list(bytes, &mut members),
            Kind::Tar => tar::list(bytes, &mut members),
            Kind::MydumperStream => mydumper_stream::list(bytes, &mut members),
        };
        let name = bytes.name().to_owned();
        let ending = listed
            .map_err(|error| unreadable(format_args!("{name}, {}", kind.description()), &error))?;
        Ok((Archive { name, members }, ending))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn has_file(&self, path: &Path) -> bool {
        self.members.file(path).is_some()
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        self.members.folder(path).is_some()
    }

    pub fn names_in(&self, folder: &Path) -> impl Iterator<Item = &OsString> {
        self.members.folder(folder).into_iter().flatten()
    }

    /// Those in all its folders.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.members.paths()
    }

    /// A member's bytes, unless the archive has packed them.
    pub fn extent_of(&self, path: &Path) -> Option<&Extent> {
        match self.members.file(path)? {
            Member::Plain(extent) => Some(extent),
            Member::Zipped(_) => None,
        }
    }

    pub fn length_of(&self, path: &Path) -> Option<u64> {
        Some(match self.members.file(path)? {
            Member::Plain(extent) => extent.length(),
            Member::Zipped(member) => member.length(),
        })
    }

    pub fn open(&self, path: &Path) -> io::Result<Stream> {
        match self.members.file(path) {
            Some(Member::Plain(extent)) => Ok(Box::new(extent.reader())),
            Some(Member::Zipped(member)) => member.open(),
            None => Err(io::Error::other("the archive has no such file")),
        }
    }
}
