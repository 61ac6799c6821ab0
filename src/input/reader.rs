//! Reads the input, or a stretch of it, as statements. Planner and workers both use it, so they agree.

use std::collections::VecDeque;

use super::store::{Cache, FileId, Position, Store};
use crate::error::{Problem, Result};
use crate::sql::dialect::Lexing;
use crate::sql::split::{Delimiter, Found, Splitter};

/// No server takes a longer statement.
const LONGEST: u64 = 1 << 30;
/// While looking for a statement's end, no more than this is held. A longer one is read again once its
/// end is known, so an unclosed quote costs no memory.
const HELD: usize = 16 << 20;
const READ: usize = 256 << 10;

pub struct Item<'a> {
    pub found: Found,
    /// Its bytes, without the terminator.
    pub text: &'a [u8],
    pub at: Position,
    pub delimiter: Delimiter,
    /// How far from the reader's start it begins.
    pub start: u64,
}

pub struct Reader {
    splitter: Splitter,
    buffer: Vec<u8>,
    /// `buffer[start..scanned]` is the item so far, and `buffer[scanned..filled]` lies ahead.
    start: usize,
    scanned: usize,
    filled: usize,
    /// Where `buffer[start]` is, and how far from the reader's start.
    here: Position,
    passed: u64,
    /// Where the next read goes, how much has been read, and how much may be.
    next: (FileId, u64),
    read: u64,
    limit: u64,
    /// The distances at which further files begin.
    seams: VecDeque<(u64, FileId)>,
    cache: Cache,
}

impl Reader {
    /// Reads from `from` on: `limit` bytes, or to the end of the last joined file.
    pub fn new(from: Position, limit: Option<u64>, delimiter: Delimiter) -> Reader {
        Reader {
            splitter: Splitter::new(delimiter),
            buffer: Vec::new(),
            start: 0,
            scanned: 0,
            filled: 0,
            here: from,
            passed: 0,
            next: (from.file, from.offset),
            read: 0,
            limit: limit.unwrap_or(u64::MAX),
            seams: VecDeque::new(),
            cache: Cache::default(),
        }
    }

    /// Takes over an earlier reader's buffer, and its last block of the spool, which is often needed next.
    pub fn reusing(self, earlier: Option<Reader>) -> Reader {
        match earlier {
            Some(Reader { buffer, cache, .. }) => Reader {
                buffer,
                cache,
                ..self
            },
            None => self,
        }
    }

    /// The next thing that is not mere white space. After the last comes `Found::End`.
    pub fn next(&mut self, store: &Store, lexing: Lexing) -> Result<Item<'_>> {
        let (mut at, mut start) = self.advance(self.scanned);
        let found =
            loop {
                let ahead = &self.buffer[self.scanned..self.filled];
                let (used, found) = self.splitter.scan(ahead, self.read == self.limit, lexing);
                self.scanned += used;
                match found {
                    Some(Found::Nothing) => (at, start) = self.advance(self.scanned),
                    Some(found) => break found,
                    None if self.passed - start > LONGEST => {
                        return Err(Problem::refused(
                            "a statement or comment is longer than 1 GiB",
                        )
                        .at(store.locate(at))
                        .hint("look for a quote or comment that opens here and is never closed"));
                    }
                    None => {
                        if self.scanned - self.start > HELD {
                            self.advance(self.scanned);
                        }
                        self.fill(store, READ)?;
                    }
                }
            };
        let end = self.passed + (self.scanned - self.start) as u64;
        let delimiter = self.splitter.delimiter();
        let terminator = if let Found::Statement(length) = found {
            length
        } else {
            0
        };
        if self.passed > start && matches!(found, Found::Statement(_)) {
            let (limit, cache) = (self.limit, std::mem::take(&mut self.cache));
            *self = Reader {
                passed: start,
                read: start,
                limit,
                cache,
                ..Reader::new(at, None, delimiter)
            };
            self.take_up_to(store, end)?;
        }
        let text =
            &self.buffer[self.start..self.scanned.saturating_sub(terminator).max(self.start)];
        Ok(Item {
            found,
            text,
            at,
            delimiter,
            start,
        })
    }

    /// All of a stretch that is known to be one statement.
    pub fn whole(&mut self, store: &Store) -> Result<&[u8]> {
        self.take_up_to(store, self.limit)?;
        Ok(&self.buffer[..self.filled])
    }

    fn take_up_to(&mut self, store: &Store, end: u64) -> Result<()> {
        while self.read < end.min(self.limit) {
            self.fill(store, (end - self.read) as usize)?;
        }
        self.scanned = self.filled;
        Ok(())
    }

    /// Lets go of the buffer up to `to`, counting its lines. Gives the new place.
    fn advance(&mut self, to: usize) -> (Position, u64) {
        let end = self.passed + (to - self.start) as u64;
        while let Some(&(seam, file)) = self.seams.front().filter(|(seam, _)| *seam <= end) {
            self.start += (seam - self.passed) as usize;
            (self.here, self.passed) = (Position::start_of(file), seam);
            self.seams.pop_front();
        }
        self.here.line += memchr::memchr_iter(b'\n', &self.buffer[self.start..to]).count() as u64;
        self.here.offset += (to - self.start) as u64;
        (self.start, self.passed) = (to, end);
        (self.here, self.passed)
    }

    fn fill(&mut self, store: &Store, wanted: usize) -> Result<()> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.filled, 0);
            (self.scanned, self.filled, self.start) =
                (self.scanned - self.start, self.filled - self.start, 0);
        }
        // Most files of a directory are tiny, so the first read is too.
        let wanted = if self.read == 0 && self.limit == u64::MAX {
            wanted.min(8 << 10)
        } else {
            wanted
        };
        let end = self.filled + (self.limit - self.read).min(wanted as u64) as usize;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        let (file, offset) = self.next;
        let length = store.read_at(
            file,
            offset,
            &mut self.buffer[self.filled..end],
            &mut self.cache,
        )?;
        self.filled += length;
        self.read += length as u64;
        self.next.1 += length as u64;
        if length == 0 {
            match store.continuation(file) {
                Some(file) => {
                    self.seams.push_back((self.read, file));
                    self.next = (file, 0);
                }
                None => self.limit = self.read,
            }
        }
        Ok(())
    }
}
