//! Keeps input that cannot seek, in separately compressed blocks of one private temporary file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// Small enough that reading one small table back costs little.
pub const BLOCK: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    offset: u64,
    stored: usize,
}

#[derive(Default)]
pub struct Spool {
    /// Made on first use. It has no name, so it ends with the process however that ends.
    file: OnceLock<File>,
    length: AtomicU64,
}

impl Spool {
    pub fn put(&self, bytes: &[u8]) -> io::Result<Block> {
        let file = match self.file.get() {
            Some(file) => file,
            None => {
                let file = tempfile::tempfile()?;
                self.file.get_or_init(|| file)
            }
        };
        let packed = zstd::bulk::compress(bytes, 1)?;
        let offset = self
            .length
            .fetch_add(packed.len() as u64, Ordering::Relaxed);
        file.write_all_at(&packed, offset)?;
        Ok(Block {
            offset,
            stored: packed.len(),
        })
    }

    pub fn get(&self, block: Block) -> io::Result<Vec<u8>> {
        let mut packed = vec![0; block.stored];
        self.file
            .get()
            .ok_or(io::ErrorKind::NotFound)?
            .read_exact_at(&mut packed, block.offset)?;
        zstd::bulk::decompress(&packed, BLOCK)
    }
}
