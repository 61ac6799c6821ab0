//! Lists a zip archive, and unpacks its members.
//!
//! The library's own reader of a member borrows the archive, and the store needs streams that stand alone.
//! So the library only says where each member lies.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use flate2::CrcReader;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::Ending;
use super::members::{Member, Members, path_of, unusable};
use crate::input::backing::Extent;
use crate::input::compression::Compression;
use crate::input::inflate::{Inflater, Padding};
use crate::input::stream::Stream;

const BUFFER_BYTES: usize = 64 << 10;

/// A member, an empty archive, or the first of several volumes.
pub fn recognises(head: &[u8]) -> bool {
    matches!(
        head,
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..]
    )
}

pub fn list(bytes: &Extent, members: &mut Members) -> io::Result<Ending> {
    let mut archive = ZipArchive::new(BufReader::new(bytes.reader())).map_err(describe)?;
    // The index is then that of another archive, which is joined to this one or stored in it.
    if archive.offset() != 0 {
        return Err(io::Error::other(
            "its index does not cover it, so it is cut short or is two archives joined",
        ));
    }
    if archive.has_duplicate_names() {
        return Err(io::Error::other("a member is in it twice"));
    }
    let mut packed_bytes: u64 = 0;
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(describe)?;
        // Many programs write UTF-8 without saying so, and PowerShell writes backslashes.
        let name = match str::from_utf8(entry.name_raw()) {
            Ok(name) => name.replace('\\', "/"),
            Err(_) => entry.name().map_err(describe)?.replace('\\', "/"),
        };
        if local_name(bytes, entry.header_start())? != entry.name_raw() {
            return Err(io::Error::other(format!(
                "it is damaged: its member {name} has another name too"
            )));
        }
        if name.ends_with('/') {
            continue;
        }
        let Some(path) = path_of(name.as_bytes())? else {
            continue;
        };
        if entry.encrypted() {
            return Err(unusable(&path, "is encrypted; unpack it with its password"));
        }
        if entry.is_symlink() {
            return Err(unusable(&path, "is a symbolic link"));
        }
        let Some(method) = Method::of(entry.compression()) else {
            let cause = "is packed by a method that restow does not read; unpack it first";
            return Err(unusable(&path, cause));
        };
        let start = entry.data_start().unwrap_or(u64::MAX);
        packed_bytes = packed_bytes.saturating_add(entry.compressed_size());
        // Members that share their bytes would let a small file unpack to any size.
        let (Some(packed), true) = (
            bytes.slice(start, entry.compressed_size()),
            packed_bytes <= bytes.length(),
        ) else {
            return Err(unusable(&path, "does not fit in it"));
        };
        let member = ZippedMember {
            packed,
            method,
            size: entry.size(),
            crc: entry.crc32(),
        };
        members.add(path, Member::Zipped(member))?;
    }
    Ok(Ending::Whole)
}

/// A member's name stands in the index and in its own header, and no CRC covers either.
fn local_name(bytes: &Extent, header_start: u64) -> io::Result<Vec<u8>> {
    let mut reader = bytes.reader();
    reader.seek(SeekFrom::Start(header_start))?;
    let mut header = [0; 30];
    reader.read_exact(&mut header)?;
    let mut name = vec![0; u16::from_le_bytes([header[26], header[27]]).into()];
    reader.read_exact(&mut name)?;
    Ok(name)
}

fn describe(error: ZipError) -> io::Error {
    match error {
        ZipError::Io(error) if error.kind() != io::ErrorKind::UnexpectedEof => error,
        ZipError::UnsupportedArchive(cause) => io::Error::other(cause),
        _ => io::Error::other(format!("it is cut short or damaged ({error})")),
    }
}

#[derive(Clone, Copy)]
enum Method {
    Stored,
    Deflate,
    /// Windows uses it for files of over 2 GB.
    Deflate64,
    Compressed(Compression),
}

impl Method {
    fn of(method: CompressionMethod) -> Option<Method> {
        let known = [
            (CompressionMethod::STORE, Method::Stored),
            (CompressionMethod::DEFLATE, Method::Deflate),
            (CompressionMethod::DEFLATE64, Method::Deflate64),
            (
                CompressionMethod::BZIP2,
                Method::Compressed(Compression::Bzip2),
            ),
            (
                CompressionMethod::ZSTD,
                Method::Compressed(Compression::Zstd),
            ),
            (CompressionMethod::XZ, Method::Compressed(Compression::Xz)),
        ];
        let (_, found) = known.into_iter().find(|(theirs, _)| *theirs == method)?;
        Some(found)
    }
}

#[derive(Clone)]
pub struct ZippedMember {
    packed: Extent,
    method: Method,
    size: u64,
    crc: u32,
}

impl ZippedMember {
    pub fn length(&self) -> u64 {
        self.size
    }

    pub fn open(&self) -> io::Result<Stream> {
        let packed: Stream = Box::new(self.packed.reader());
        let packed = BufReader::with_capacity(BUFFER_BYTES, packed);
        let unpacked: Stream = match self.method {
            Method::Stored => Box::new(packed),
            Method::Deflate => Box::new(Inflater::raw(packed)),
            Method::Deflate64 => Box::new(deflate64::Deflate64Decoder::with_buffer(packed)),
            Method::Compressed(compression) => compression.decompress(packed, Padding::Allowed)?,
        };
        Ok(Box::new(CheckedReader {
            reader: CrcReader::new(unpacked),
            bytes_left: self.size,
            crc: self.crc,
        }))
    }
}

/// Fails unless the member unpacks to what the index records.
struct CheckedReader {
    reader: CrcReader<Stream>,
    bytes_left: u64,
    crc: u32,
}

impl Read for CheckedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |cause| Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        let length = self.reader.read(buffer)?;
        let is_end = length == 0 && !buffer.is_empty();
        if length as u64 > self.bytes_left || (is_end && self.bytes_left > 0) {
            return damaged("its size is not the one that the archive records");
        }
        self.bytes_left -= length as u64;
        if is_end && self.reader.crc().sum() != self.crc {
            return damaged("its CRC is not the one that the archive records");
        }
        Ok(length)
    }
}
