//! Lists a tar archive.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use tar::{Entry, EntryType};

use super::Ending;
use super::members::{Member, Members, path_of, unusable};
use crate::input::backing::{Extent, ExtentReader};

const BLOCK_BYTES: u64 = 512;
const MAGIC_RANGE: Range<usize> = 257..262;
/// The library holds a member's long name and attributes in memory, whatever size they claim.
const MAX_HEADER_BYTES: u64 = 16 << 20;

pub fn recognises(head: &[u8]) -> bool {
    // SQL could have the same letters at that offset, but not the zero bytes that pad a tar header.
    head.get(MAGIC_RANGE) == Some(b"ustar") && head.contains(&0)
}

pub fn list(bytes: &Extent, members: &mut Members) -> io::Result<Ending> {
    let header_bytes = Cell::new(0);
    let mut archive = tar::Archive::new(HeaderReader {
        reader: bytes.reader(),
        header_bytes: &header_bytes,
    });
    let mut end_of_members = 0;
    let mut failure = None;
    for entry in archive.entries_with_seek()? {
        header_bytes.set(0);
        let mut entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                failure = Some(error);
                break;
            }
        };
        let name = entry.path_bytes().into_owned();
        if is_sparse(&mut entry)? {
            let cause = "is stored as a sparse file; make the archive without --sparse";
            return Err(unusable(&entry.path()?, cause));
        }
        let start = entry.raw_file_position();
        let Some(extent) = bytes.slice(start, entry.size()) else {
            let name = String::from_utf8_lossy(&name);
            return Ok(Ending::Cut(format!("it ends inside its member {name}")));
        };
        end_of_members = (start + entry.size()).next_multiple_of(BLOCK_BYTES);
        let kind = entry.header().entry_type();
        let is_folder = kind.is_dir() || name.ends_with(b"/");
        if !is_folder
            && !kind.is_pax_global_extensions()
            && let Some(path) = path_of(&name)?
        {
            let member = member_for(&entry, &path, extent, members)?;
            members.add(path, member)?;
        }
    }
    if let Some(error) = failure {
        if archive.into_inner().stream_position()? < bytes.length() {
            return Err(error);
        }
        return Ok(Ending::Cut("it ends inside a member's header".into()));
    }
    check_end_blocks(bytes, end_of_members)
}

fn is_sparse(entry: &mut Entry<impl Read>) -> io::Result<bool> {
    let kind = entry.header().entry_type();
    if kind.is_file()
        && let Some(extensions) = entry.pax_extensions()?
    {
        let mut keys = extensions.flatten().map(|extension| extension.key_bytes());
        return Ok(keys.any(|key| key.starts_with(b"GNU.sparse.")));
    }
    Ok(kind.is_gnu_sparse())
}

fn member_for(
    entry: &Entry<impl Read>,
    path: &Path,
    extent: Extent,
    members: &Members,
) -> io::Result<Member> {
    match entry.header().entry_type() {
        EntryType::Regular | EntryType::Continuous => Ok(Member::Plain(extent)),
        // tar stores a file with two names once, and the second name as a link to the first.
        EntryType::Link => {
            let first_name = path_of(&entry.link_name_bytes().unwrap_or_default())?;
            let first = first_name.and_then(|first| members.file(&first).cloned());
            first.ok_or_else(|| unusable(path, "is a link to a file that it does not hold"))
        }
        EntryType::Symlink => Err(unusable(
            path,
            "is a symbolic link; make the archive with tar --dereference",
        )),
        _ => Err(unusable(path, "is not a regular file")),
    }
}

/// Two blocks of zeros end an archive. The library stops without a word at the first, or at the file's end.
fn check_end_blocks(bytes: &Extent, end_of_members: u64) -> io::Result<Ending> {
    let mut reader = io::BufReader::new(bytes.reader());
    reader.seek(SeekFrom::Start(end_of_members))?;
    for byte in reader.bytes() {
        if byte? != 0 {
            return Err(io::Error::other(
                "more follows its end blocks, so it is damaged or is two archives joined",
            ));
        }
    }
    if bytes.length() < end_of_members + 2 * BLOCK_BYTES {
        return Ok(Ending::Cut("it lacks the blocks that end a tar".into()));
    }
    Ok(Ending::Whole)
}

/// The library seeks over the members' contents, so all that it reads is headers.
struct HeaderReader<'a> {
    reader: ExtentReader,
    /// How much has been read for the member in hand.
    header_bytes: &'a Cell<u64>,
}

impl Read for HeaderReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.header_bytes.get() > MAX_HEADER_BYTES {
            return Err(io::Error::other("a member's header is too long"));
        }
        let length = self.reader.read(buffer)?;
        self.header_bytes.update(|bytes| bytes + length as u64);
        Ok(length)
    }
}

impl Seek for HeaderReader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }
}
