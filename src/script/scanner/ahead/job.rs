//! What a thread does ahead of the scan. It gives up at any error, which the scan will meet too.

use std::sync::Weak;

use crossbeam_channel::{Receiver, Sender};

use crate::error::Problem;
use crate::input::reader::{Bounds, Reader};
use crate::input::store::{FileId, Position, Store};
use crate::sql::dialect::Lexing;
use crate::sql::parse::rows::{Head, Values};
use crate::sql::split::{Delimiter, Scanned, trim_end};

pub const SLICE_BYTES: u64 = 8 << 20;
/// How far a slice's last statement is followed. After a wrong guess, a string may seem never to end.
const LONGEST_OVERRUN: u64 = 16 << 20;
/// The scan is as quick by itself with a shorter statement.
const SHORTEST_STATEMENT: usize = 8 << 10;
/// After this many bytes of those, a job looks no further.
const LONGEST_GAP: u64 = 256 << 10;

#[derive(Clone, Copy)]
pub enum Stretch {
    /// A whole file that must be decompressed or converted.
    Stream,
    /// The statements of a plain file that follow a terminator within `SLICE_BYTES` from here.
    Slice { start: u64 },
}

impl Stretch {
    pub fn start(self) -> u64 {
        match self {
            Stretch::Stream => 0,
            Stretch::Slice { start } => start,
        }
    }
}

/// An INSERT of literals.
#[derive(Clone, Copy)]
pub struct FoundInsert {
    /// Where the item before it ends.
    pub from: u64,
    pub delimiter: Delimiter,
    pub bounds: Bounds,
    pub values: Values,
}

pub struct Job {
    pub store: Store,
    pub file: FileId,
    pub stretch: Stretch,
    pub delimiter: Delimiter,
    pub lexing: Lexing,
    pub findings: Sender<FoundInsert>,
    pub scan: Weak<()>,
}

pub fn work(jobs: Receiver<Job>) {
    for job in jobs {
        match job.stretch {
            Stretch::Stream => {
                let reached = job.find_inserts(0, u64::MAX);
                job.spool_rest(reached);
            }
            Stretch::Slice { start } => {
                if let Some(from) = job.guess_statement_end(start) {
                    job.find_inserts(from, start + SLICE_BYTES);
                }
            }
        }
    }
}

impl Job {
    /// The place after the slice's first semicolon that ends a line.
    fn guess_statement_end(&self, start: u64) -> Option<u64> {
        if start == 0 {
            return Some(0);
        }
        let mut offset = start;
        let mut guess = None;
        let _ = self
            .store
            .read_range(self.file, start..start + SLICE_BYTES, |piece| {
                let mut semicolons = memchr::memchr_iter(b';', piece);
                if let Some(at) =
                    semicolons.find(|&at| matches!(piece.get(at + 1), Some(b'\n' | b'\r')))
                {
                    guess = Some(offset + at as u64 + 1);
                    return Err(enough());
                }
                offset += piece.len() as u64;
                Ok(())
            });
        guess
    }

    /// Sends the INSERTs that follow an item which ends between `start` and `end`. Gives how far it has read.
    fn find_inserts(&self, start: u64, end: u64) -> u64 {
        let position = Position {
            offset: start,
            ..Position::start_of(self.file)
        };
        let limit = end.checked_add(LONGEST_OVERRUN).map(|limit| limit - start);
        let mut reader = Reader::new(position, limit, self.delimiter);
        let mut last_found = start;
        loop {
            let (from, delimiter) = (start + reader.distance(), reader.delimiter());
            if from > end || from - last_found > LONGEST_GAP || self.scan.strong_count() == 0 {
                return from;
            }
            let Ok(item) = reader.next(&self.store, self.lexing) else {
                return from;
            };
            match item.scanned {
                // Without a terminator, it may only have been cut off by the limit.
                Scanned::End | Scanned::Fault(_) | Scanned::Statement(0) => return from,
                // A DELIMITER command is no item, and the scan must not pass over one.
                Scanned::Statement(terminator) if item.delimiter == delimiter => {
                    let Some(values) = literal_rows(trim_end(item.text), self.lexing) else {
                        continue;
                    };
                    let bounds = Bounds {
                        start: start + item.start,
                        end: start + reader.distance(),
                        terminator,
                    };
                    last_found = bounds.end;
                    let _ = self.findings.send(FoundInsert {
                        from,
                        delimiter,
                        bounds,
                        values,
                    });
                }
                _ => {}
            }
        }
    }

    /// The scan waits for no more findings meanwhile.
    fn spool_rest(self, from: u64) {
        drop(self.findings);
        let _ = self.store.read_range(self.file, from..u64::MAX, |_| {
            if self.scan.strong_count() == 0 {
                return Err(enough());
            }
            Ok(())
        });
    }
}

fn enough() -> Problem {
    Problem::failed("enough has been read")
}

fn literal_rows(statement: &[u8], lexing: Lexing) -> Option<Values> {
    if statement.len() < SHORTEST_STATEMENT {
        return None;
    }
    let values = Head::parse(statement, lexing)?.values(statement, lexing)?;
    if values.computed { None } else { Some(values) }
}
