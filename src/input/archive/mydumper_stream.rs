//! Lists what `mydumper --stream` writes: the files of its directory end to end, each behind a line feed
//! and a line `-- NAME SIZE`. The file `metadata` comes last, and nothing else marks the end.

use std::io::{self, Read, Seek, SeekFrom};

use super::Ending;
use super::members::{Member, Members, path_of};
use crate::input::backing::Extent;

const MAX_HEADER_BYTES: u64 = 512;
const LAST_FILE: &str = "metadata";

struct Header<'a> {
    name: &'a str,
    size: u64,
    /// That of the header itself.
    length: u64,
}

impl Header<'_> {
    fn parse(bytes: &[u8]) -> Option<Header<'_>> {
        const OPENING: &[u8] = b"\n-- ";
        let rest = bytes.strip_prefix(OPENING)?;
        let line = str::from_utf8(&rest[..memchr::memchr(b'\n', rest)?]).ok()?;
        let (name, size) = line.rsplit_once(' ')?;
        Some(Header {
            name,
            size: size.parse().ok()?,
            length: (OPENING.len() + line.len() + 1) as u64,
        })
    }

    /// These tell myloader of the progress. The last file repeats what they say about tables.
    fn is_interim_metadata(&self) -> bool {
        self.name == "metadata.header" || self.name.starts_with("metadata.partial")
    }
}

pub fn recognises(head: &[u8]) -> bool {
    // Releases that write no `metadata.header` start with a database.
    Header::parse(head).is_some_and(|first| {
        first.is_interim_metadata() || first.name.contains("-schema-create.sql")
    })
}

pub fn list(bytes: &Extent, members: &mut Members) -> io::Result<Ending> {
    let mut reader = bytes.reader();
    let mut offset = 0;
    let mut has_last_file = false;
    while offset < bytes.length() {
        let mut head = Vec::new();
        reader.seek(SeekFrom::Start(offset))?;
        let mut limited = reader.by_ref().take(MAX_HEADER_BYTES);
        limited.read_to_end(&mut head)?;
        let Some(header) = Header::parse(&head) else {
            if !head[1.min(head.len())..].contains(&b'\n') {
                return Ok(Ending::Cut("it ends inside a file's header".into()));
            }
            return Err(io::Error::other(format!(
                "no file starts at byte {offset}, where the one before it ends"
            )));
        };
        let Some(extent) = bytes.slice(offset + header.length, header.size) else {
            let cause = format!("it ends inside its file {}", header.name);
            return Ok(Ending::Cut(cause));
        };
        offset += header.length + header.size;
        if header.name == LAST_FILE && header.size == 0 {
            return Err(io::Error::other(
                "it only names its files, as with --stream=NO_STREAM; give restow their directory",
            ));
        }
        has_last_file |= header.name == LAST_FILE;
        if !header.is_interim_metadata()
            && let Some(path) = path_of(header.name.as_bytes())?
        {
            members.add(path, Member::Plain(extent))?;
        }
    }
    if !has_last_file {
        return Ok(Ending::Cut("it lacks its last file, metadata".into()));
    }
    Ok(Ending::Whole)
}
