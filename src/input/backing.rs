//! Where a file's bytes are kept, and a stretch of them as a file of its own.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use super::disk::DiskFile;
use super::format::RowsFile;
use super::spool::Spool;
use super::spooled_stream::{Cache, SpooledStream};
use super::stream::refusal;
use crate::error::Result;

pub enum Backing {
    Memory(Vec<u8>),
    Disk(DiskFile),
    Spooled(SpooledStream),
    /// Statements that restow makes of the file.
    Converted(SpooledStream, RowsFile),
    /// A member that lies in its archive as it is.
    Member(Extent),
}

impl Backing {
    /// Reads some bytes, or none at the end of the file. `name` is for error messages.
    pub fn read_at(
        &self,
        name: &str,
        offset: u64,
        buffer: &mut [u8],
        spool: &Arc<Spool>,
        cache: &mut Cache,
    ) -> Result<usize> {
        let available = match self {
            Backing::Disk(disk_file) => return disk_file.read_at(name, offset, buffer),
            Backing::Member(extent) => return extent.read_at(offset, buffer, cache),
            Backing::Memory(bytes) => bytes.get(offset as usize..).unwrap_or_default(),
            Backing::Spooled(stream) | Backing::Converted(stream, _) => {
                stream.bytes_at(name, offset, spool, cache)?
            }
        };
        let length = available.len().min(buffer.len());
        buffer[..length].copy_from_slice(&available[..length]);
        Ok(length)
    }

    /// `None` for a stream, which must be read through to learn it.
    pub fn known_length(&self) -> Option<u64> {
        match self {
            Backing::Memory(bytes) => Some(bytes.len() as u64),
            Backing::Disk(disk_file) => Some(disk_file.length()),
            Backing::Member(extent) => Some(extent.length()),
            Backing::Spooled(_) | Backing::Converted(..) => None,
        }
    }
}

/// A range of a stored file. It can be read without the store.
#[derive(Clone)]
pub struct Extent {
    name: Arc<str>,
    backing: Arc<Backing>,
    spool: Arc<Spool>,
    range: Range<u64>,
}

impl Extent {
    pub fn whole(name: &str, backing: Arc<Backing>, spool: Arc<Spool>, length: u64) -> Extent {
        Extent {
            name: name.into(),
            backing,
            spool,
            range: 0..length,
        }
    }

    /// What messages call the stored file.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// `None` if that goes past the end.
    pub fn slice(&self, offset: u64, length: u64) -> Option<Extent> {
        let start = self.range.start.checked_add(offset)?;
        let end = start.checked_add(length)?;
        if end > self.range.end {
            return None;
        }
        Some(Extent {
            range: start..end,
            ..self.clone()
        })
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8], cache: &mut Cache) -> Result<usize> {
        let left = self.length().saturating_sub(offset);
        let wanted = left.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let (start, buffer) = (self.range.start + offset, &mut buffer[..wanted]);
        self.backing
            .read_at(&self.name, start, buffer, &self.spool, cache)
    }

    pub fn reader(&self) -> ExtentReader {
        ExtentReader {
            extent: self.clone(),
            position: 0,
            cache: Cache::default(),
        }
    }
}

pub struct ExtentReader {
    extent: Extent,
    position: u64,
    cache: Cache,
}

impl Read for ExtentReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.extent.read_at(self.position, buffer, &mut self.cache);
        let length = result.map_err(refusal)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for ExtentReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(distance) => self.extent.length().checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
