//! Makes a stream readable at any offset, by copying it into the spool as far as it has been asked for.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::decode::{self, Content};
use super::disk::unreadable;
use super::pipeline::{Ending, Pipeline};
use super::spool::{BLOCK_BYTES, Block, Spool};
use super::stream::Stream;
use crate::error::Result;

/// The block of the spool that a reader used last, decompressed. Each reader has its own.
#[derive(Default)]
pub struct Cache {
    block: Option<Block>,
    bytes: Vec<u8>,
}

pub struct SpooledStream {
    /// What is not in the spool yet. Whoever holds it may be waiting for the stream, so the rest has locks of its own.
    source: Mutex<Option<Source>>,
    /// Every block but the last is full, so an offset gives its block by division.
    blocks: Mutex<Vec<Block>>,
    ending: OnceLock<Ending>,
    /// Whether it was UTF-16.
    is_transcoded: OnceLock<bool>,
}

enum Source {
    /// Decoding starts with a read, which on a pipe can wait, so it is left until bytes are needed.
    Undecoded(Stream, Content),
    Decoded(Pipeline),
}

impl SpooledStream {
    pub fn undecoded(stream: Stream, content: Content) -> SpooledStream {
        SpooledStream::new(Source::Undecoded(stream, content))
    }

    pub fn decoded(stream: Stream) -> SpooledStream {
        SpooledStream::new(Source::Decoded(Pipeline::Direct(stream)))
    }

    fn new(source: Source) -> SpooledStream {
        SpooledStream {
            source: Mutex::new(Some(source)),
            blocks: Mutex::default(),
            ending: OnceLock::new(),
            is_transcoded: OnceLock::new(),
        }
    }

    /// This is known only once the stream has been read as far as the cut.
    pub fn is_cut(&self) -> bool {
        matches!(self.ending.get(), Some(Ending::Cut))
    }

    /// This is known once it has been read from.
    pub fn is_transcoded(&self) -> bool {
        self.is_transcoded.get() == Some(&true)
    }

    /// The bytes from `offset` to the end of its block, or none at the end of the stream. `name` is
    /// for error messages.
    pub fn bytes_at<'a>(
        &self,
        name: &str,
        offset: u64,
        spool: &Arc<Spool>,
        cache: &'a mut Cache,
    ) -> Result<&'a [u8]> {
        let index = (offset / BLOCK_BYTES as u64) as usize;
        if self.block(index).is_none() {
            self.spool_up_to(index, name, spool, cache);
        }
        let Some(block) = self.block(index) else {
            return match self.ending.get() {
                Some(Ending::Failed(problem)) => Err(problem.clone()),
                _ => Ok(&[]),
            };
        };
        if cache.block != Some(block) {
            cache.bytes = spool.get(block).map_err(|error| unreadable(name, &error))?;
            cache.block = Some(block);
        }
        let offset_in_block = (offset % BLOCK_BYTES as u64) as usize;
        Ok(cache.bytes.get(offset_in_block..).unwrap_or_default())
    }

    fn block(&self, index: usize) -> Option<Block> {
        let blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        blocks.get(index).copied()
    }

    /// Reads on until that block is there, or the stream has ended.
    fn spool_up_to(&self, index: usize, name: &str, spool: &Arc<Spool>, cache: &mut Cache) {
        let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
        while self.block(index).is_none() {
            let mut pipeline = match source.take() {
                Some(Source::Undecoded(stream, content)) => {
                    let decoded = decode::decode(stream, content);
                    self.is_transcoded.get_or_init(|| decoded.is_transcoded);
                    Pipeline::Direct(decoded.stream)
                }
                Some(Source::Decoded(pipeline)) => pipeline,
                None => {
                    // Only a panic on another thread takes the source away and leaves no ending.
                    self.ending.get_or_init(|| Ending::panicked(name));
                    return;
                }
            };
            // Most files of a directory end within their first block, and of some only that is wanted.
            if index > 0 {
                pipeline = pipeline.with_threads(name, spool);
            }
            let step = pipeline.next(name, spool);
            match step.ending {
                Some(ending) => drop(self.ending.set(ending)),
                None => *source = Some(Source::Decoded(pipeline)),
            }
            if let Some(block) = step.block {
                let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
                blocks.push(block);
                // The first pass reads each block as it arrives, and so never decompresses one.
                cache.block = Some(block);
                cache.bytes = step.bytes;
            }
        }
    }
}
