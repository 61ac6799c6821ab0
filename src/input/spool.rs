//! One private temporary file that keeps input which cannot seek, in separately compressed blocks.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// The most that a block holds. It is small, so that reading one small table back costs little.
pub const BLOCK_BYTES: usize = 256 << 10;
/// The scan waits for the compression, so speed matters more than size.
const ZSTD_LEVEL: i32 = 1;

/// Where a block lies in the temporary file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    offset: u64,
    compressed_length: usize,
}

#[derive(Default)]
pub struct Spool {
    /// Made on first use. It has no name, so it disappears however the process ends.
    file: OnceLock<File>,
    length: AtomicU64,
}

impl Spool {
    /// Stores up to `BLOCK_BYTES` bytes. Several threads may do so at once.
    pub fn put(&self, bytes: &[u8]) -> io::Result<Block> {
        let file = self.get_or_create_file()?;
        let compressed = zstd::bulk::compress(bytes, ZSTD_LEVEL)?;
        let offset = self
            .length
            .fetch_add(compressed.len() as u64, Ordering::Relaxed);
        file.write_all_at(&compressed, offset)?;
        Ok(Block {
            offset,
            compressed_length: compressed.len(),
        })
    }

    pub fn get(&self, block: Block) -> io::Result<Vec<u8>> {
        let Some(file) = self.file.get() else {
            return Err(io::ErrorKind::NotFound.into());
        };
        let mut compressed = vec![0; block.compressed_length];
        file.read_exact_at(&mut compressed, block.offset)?;
        zstd::bulk::decompress(&compressed, BLOCK_BYTES)
    }

    fn get_or_create_file(&self) -> io::Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = tempfile::tempfile()?;
        Ok(self.file.get_or_init(|| file))
    }
}
