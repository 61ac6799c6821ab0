//! Makes a stream readable at any offset, by copying it into the spool as far as it has been asked for.

use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

use super::decode::{self, Content};
use super::disk::unreadable;
use super::spool::{BLOCK_BYTES, Block, Spool};
use super::stream::{Stream, refusal_in};
use crate::error::{Problem, Result};

/// The block of the spool that a reader used last, decompressed. Each reader has its own.
#[derive(Default)]
pub struct Cache {
    block: Option<Block>,
    bytes: Vec<u8>,
}

pub struct SpooledStream {
    state: Mutex<State>,
}

struct State {
    source: Source,
    /// Every block but the last is full, so an offset gives its block by division.
    blocks: Vec<Block>,
    /// It was UTF-16. This is known once it has been read from.
    is_transcoded: bool,
}

/// What is not in the spool yet.
enum Source {
    /// Decoding starts with a read, which on a pipe can wait, so it is left until bytes are needed.
    Undecoded(Stream, Content),
    Decoded(Stream),
    Ended,
    /// The stream stopped before the end that its format demands.
    Cut,
}

impl SpooledStream {
    pub fn undecoded(stream: Stream, content: Content) -> SpooledStream {
        SpooledStream::new(Source::Undecoded(stream, content))
    }

    pub fn decoded(stream: Stream) -> SpooledStream {
        SpooledStream::new(Source::Decoded(stream))
    }

    fn new(source: Source) -> SpooledStream {
        let blocks = Vec::new();
        SpooledStream {
            state: Mutex::new(State {
                source,
                blocks,
                is_transcoded: false,
            }),
        }
    }

    /// This is known only once the stream has been read as far as the cut.
    pub fn is_cut(&self) -> bool {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        matches!(state.source, Source::Cut)
    }

    pub fn is_transcoded(&self) -> bool {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.is_transcoded
    }

    /// The bytes from `offset` to the end of its block, or none at the end of the stream. `name` is
    /// for error messages.
    pub fn bytes_at<'a>(
        &self,
        name: &str,
        offset: u64,
        spool: &Spool,
        cache: &'a mut Cache,
    ) -> Result<&'a [u8]> {
        let index = (offset / BLOCK_BYTES as u64) as usize;
        let Some(block) = self.find_block(name, index, spool, cache)? else {
            return Ok(&[]);
        };
        // The lock is free again here, so readers decompress their blocks in parallel.
        if cache.block != Some(block) {
            cache.bytes = spool.get(block).map_err(|error| unreadable(name, &error))?;
            cache.block = Some(block);
        }
        let offset_in_block = (offset % BLOCK_BYTES as u64) as usize;
        Ok(cache.bytes.get(offset_in_block..).unwrap_or_default())
    }

    fn find_block(
        &self,
        name: &str,
        index: usize,
        spool: &Spool,
        cache: &mut Cache,
    ) -> Result<Option<Block>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        while state.blocks.len() <= index {
            let Some(bytes) = state.read_block(name)? else {
                return Ok(None);
            };
            let block = spool
                .put(&bytes)
                .map_err(|error| cannot_spool(name, &error))?;
            state.blocks.push(block);
            // The first pass reads each block as it arrives, and so never decompresses one.
            cache.block = Some(block);
            cache.bytes = bytes;
        }
        Ok(Some(state.blocks[index]))
    }
}

impl State {
    /// Reads the next block, which is short if it is the last. After that there is none.
    fn read_block(&mut self, name: &str) -> Result<Option<Vec<u8>>> {
        let mut stream = match std::mem::replace(&mut self.source, Source::Ended) {
            Source::Undecoded(stream, content) => {
                let decoded =
                    decode::decode(stream, content);
                self.is_transcoded = decoded.is_transcoded;
                decoded.stream
            }
            Source::Decoded(stream) => stream,
            finished @ (Source::Ended | Source::Cut) => {
                self.source = finished;
                return Ok(None);
            }
        };
        let mut bytes = Vec::with_capacity(BLOCK_BYTES);
        let mut limited = stream.by_ref().take(BLOCK_BYTES as u64);
        self.source = match limited.read_to_end(&mut bytes) {
            Ok(BLOCK_BYTES) => Source::Decoded(stream),
            Ok(_) => Source::Ended,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Source::Cut,
            Err(error) => {
                let damaged = || Problem::refused(format!("{name} is damaged: {error}"));
                return Err(refusal_in(&error).unwrap_or_else(damaged));
            }
        };
        Ok(Some(bytes))
    }
}

fn cannot_spool(name: &str, error: &io::Error) -> Problem {
    Problem::refused(format!(
        "cannot keep a temporary copy of {name} in {}: {error}",
        std::env::temp_dir().display()
    ))
    .hint("point TMPDIR at a folder with room for the compressed dump, or give a plain file")
}
