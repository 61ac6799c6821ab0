//! Reads the input, or a range of it, as statements. The scan and the workers both use this one reader,
//! so they agree on where each statement ends.
//!
//! A "distance" here is a count of bytes from where the reader started. Unlike an offset, it goes on
//! growing across joined files.

use std::collections::VecDeque;

use super::store::{Cache, FileId, Position, Store};
use crate::error::{Problem, Result};
use crate::sql::dialect::Lexing;
use crate::sql::split::{Delimiter, Scanned, Splitter};

/// No server takes a longer statement.
const MAX_STATEMENT_BYTES: u64 = 1 << 30;
/// While looking for a statement's end, no more than this is held. A longer statement is read again once
/// its end is known, so an unclosed quote costs no memory.
const MAX_HELD_BYTES: usize = 16 << 20;
const READ_BYTES: usize = 256 << 10;
/// Most files of a directory are tiny, so the first read of a whole file is small.
const FIRST_READ_BYTES: usize = 8 << 10;
const NO_LIMIT: u64 = u64::MAX;

/// A statement, or whatever else the splitter found.
pub struct Item<'a> {
    pub scanned: Scanned,
    /// Its bytes, without the terminator.
    pub text: &'a [u8],
    pub at: Position,
    pub delimiter: Delimiter,
    /// How far from the reader's start it begins.
    pub start: u64,
}

/// Where a statement lies, as distances.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub start: u64,
    /// After its terminator.
    pub end: u64,
    /// The length of that.
    pub terminator: usize,
}

/// One place in the input, in both ways of counting.
#[derive(Clone, Copy)]
struct Cursor {
    position: Position,
    distance: u64,
}

/// Where a joined file begins.
#[derive(Clone, Copy)]
struct FileBoundary {
    file: FileId,
    distance: u64,
}

pub struct Reader {
    splitter: Splitter,
    /// `buffer[start..scanned]` is the item so far, and `buffer[scanned..filled]` lies ahead.
    buffer: Vec<u8>,
    start: usize,
    scanned: usize,
    filled: usize,
    /// The place of `buffer[start]`.
    start_cursor: Cursor,
    /// Where the next read from the store begins.
    read_file: FileId,
    read_offset: u64,
    read_distance: u64,
    /// The distance at which reading stops. Without a limit it is set when the last file ends.
    limit: u64,
    /// The boundaries that have been read, and that `start_cursor` has not passed yet.
    boundaries: VecDeque<FileBoundary>,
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
            start_cursor: Cursor {
                position: from,
                distance: 0,
            },
            read_file: from.file,
            read_offset: from.offset,
            read_distance: 0,
            limit: limit.unwrap_or(NO_LIMIT),
            boundaries: VecDeque::new(),
            cache: Cache::default(),
        }
    }

    /// Takes over an earlier reader's buffer, and its last block of the spool, which is often needed next.
    pub fn reusing(mut self, earlier: Option<Reader>) -> Reader {
        if let Some(earlier) = earlier {
            self.buffer = earlier.buffer;
            self.cache = earlier.cache;
        }
        self
    }

    /// The next thing that is not mere white space. After the last comes `Scanned::End`.
    pub fn next(&mut self, store: &Store, lexing: Lexing) -> Result<Item<'_>> {
        let mut item_start = self.discard_scanned();
        let found = loop {
            let ahead = &self.buffer[self.scanned..self.filled];
            let is_last_chunk = self.read_distance == self.limit;
            let (used, found) = self.splitter.scan(ahead, is_last_chunk, lexing);
            self.scanned += used;
            match found {
                Some(Scanned::Nothing) => item_start = self.discard_scanned(),
                Some(found) => break found,
                None => self.read_more_of_item(store, item_start)?,
            }
        };

        let delimiter = self.splitter.delimiter();
        let mut terminator_length = 0;
        if let Scanned::Statement(length) = found {
            terminator_length = length;
            let is_partly_discarded = self.start_cursor.distance > item_start.distance;
            if is_partly_discarded {
                self.read_item_again(store, item_start)?;
            }
        }
        let text_end = self.scanned.saturating_sub(terminator_length);
        Ok(Item {
            scanned: found,
            text: &self.buffer[self.start..text_end.max(self.start)],
            at: item_start.position,
            delimiter,
            start: item_start.distance,
        })
    }

    /// As `next`, for a statement that another reader has found from the same place. The splitter does not look at it.
    pub fn next_within(&mut self, store: &Store, bounds: Bounds) -> Result<Item<'_>> {
        self.discard_scanned();
        self.read_up_to(store, bounds.end)?;
        if self.read_distance < bounds.end {
            let problem = Problem::refused("the input changed while it was being read");
            return Err(problem.at(store.locate(self.start_cursor.position)));
        }
        self.scanned += (bounds.start - self.distance()) as usize;
        let item_start = self.discard_scanned();
        self.scanned += (bounds.end - bounds.start) as usize;
        Ok(Item {
            scanned: Scanned::Statement(bounds.terminator),
            text: &self.buffer[self.start..self.scanned - bounds.terminator],
            at: item_start.position,
            delimiter: self.delimiter(),
            start: bounds.start,
        })
    }

    /// Where the last item ends.
    pub fn distance(&self) -> u64 {
        self.start_cursor.distance + (self.scanned - self.start) as u64
    }

    pub fn delimiter(&self) -> Delimiter {
        self.splitter.delimiter()
    }

    /// All of a range that is known to be one statement. The splitter does not look at it.
    pub fn whole(&mut self, store: &Store) -> Result<&[u8]> {
        self.read_unsplit_up_to(store, self.limit)?;
        Ok(&self.buffer[..self.filled])
    }

    /// Reads on when the splitter has used up the buffer without finding the item's end.
    fn read_more_of_item(&mut self, store: &Store, item_start: Cursor) -> Result<()> {
        if self.start_cursor.distance - item_start.distance > MAX_STATEMENT_BYTES {
            return Err(
                Problem::refused("a statement or comment is longer than 1 GiB")
                    .at(store.locate(item_start.position))
                    .hint("look for a quote or comment that opens here and is never closed"),
            );
        }
        if self.scanned - self.start > MAX_HELD_BYTES {
            self.discard_scanned();
        }
        self.fill(store, READ_BYTES)
    }

    /// Goes back for a statement that was too long to hold, now that its end is known.
    fn read_item_again(&mut self, store: &Store, item_start: Cursor) -> Result<()> {
        let item_end = self.distance();
        *self = Reader {
            start_cursor: item_start,
            read_distance: item_start.distance,
            limit: self.limit,
            cache: std::mem::take(&mut self.cache),
            ..Reader::new(item_start.position, None, self.splitter.delimiter())
        };
        self.read_unsplit_up_to(store, item_end)
    }

    fn read_unsplit_up_to(&mut self, store: &Store, end_distance: u64) -> Result<()> {
        self.read_up_to(store, end_distance)?;
        self.scanned = self.filled;
        Ok(())
    }

    fn read_up_to(&mut self, store: &Store, end_distance: u64) -> Result<()> {
        while self.read_distance < end_distance.min(self.limit) {
            self.fill(store, (end_distance - self.read_distance) as usize)?;
        }
        Ok(())
    }

    /// Lets go of the bytes that have been scanned, counting their lines. Returns the place after them.
    fn discard_scanned(&mut self) -> Cursor {
        let end_distance = self.distance();
        while let Some(&boundary) = self.boundaries.front()
            && boundary.distance <= end_distance
        {
            self.start += (boundary.distance - self.start_cursor.distance) as usize;
            self.start_cursor = Cursor {
                position: Position::start_of(boundary.file),
                distance: boundary.distance,
            };
            self.boundaries.pop_front();
        }
        let discarded = &self.buffer[self.start..self.scanned];
        self.start_cursor.position.line += memchr::memchr_iter(b'\n', discarded).count() as u64;
        self.start_cursor.position.offset += discarded.len() as u64;
        self.start_cursor.distance = end_distance;
        self.start = self.scanned;
        self.start_cursor
    }

    /// Reads once from the store, up to `wanted` bytes. At the end of a file it reads nothing, and moves
    /// on to the joined file or sets the limit.
    fn fill(&mut self, store: &Store, mut wanted: usize) -> Result<()> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.filled, 0);
            self.scanned -= self.start;
            self.filled -= self.start;
            self.start = 0;
        }
        if self.read_distance == 0 && self.limit == NO_LIMIT {
            wanted = wanted.min(FIRST_READ_BYTES);
        }
        let allowed = self.limit - self.read_distance;
        let end = self.filled + allowed.min(wanted as u64) as usize;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        let length = store.read_at(
            self.read_file,
            self.read_offset,
            &mut self.buffer[self.filled..end],
            &mut self.cache,
        )?;
        self.filled += length;
        self.read_offset += length as u64;
        self.read_distance += length as u64;
        if length == 0 {
            self.move_to_next_file(store);
        }
        Ok(())
    }

    fn move_to_next_file(&mut self, store: &Store) {
        let Some(file) = store.continuation(self.read_file) else {
            self.limit = self.read_distance;
            return;
        };
        self.boundaries.push_back(FileBoundary {
            file,
            distance: self.read_distance,
        });
        self.read_file = file;
        self.read_offset = 0;
    }
}
