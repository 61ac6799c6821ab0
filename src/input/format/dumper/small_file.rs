//! Reads a schema or metadata file into memory, ahead of the scan.

use std::io::{self, Read};
use std::path::Path;

use crate::error::Result;
use crate::input::decode::{Content, decode};
use crate::input::disk::{open_regular, unreadable};

/// Far more than any such file holds. It bounds what a damaged one can cost in memory.
const MAX_BYTES: u64 = 256 << 20;

/// Of a compressed file that is cut short, this returns what is there. The scan reads the file again, and
/// says where it is cut.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Err(error) = read_into(path, &mut bytes)
        && error.kind() != io::ErrorKind::UnexpectedEof
    {
        return Err(unreadable(path.display(), &error));
    }
    Ok(bytes)
}

fn read_into(path: &Path, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let stream = decode(Box::new(open_regular(path)?), Content::Text)?.stream;
    stream.take(MAX_BYTES).read_to_end(bytes)
}
