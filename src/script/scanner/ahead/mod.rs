//! Reads ahead of the scan on other threads: the next files of a directory, and the next slices of a plain file.
//!
//! What a statement means depends on all before it, so one thread must take them in order. But nearly all the time goes
//! into decompressing a file, finding where its long INSERTs end, and going through their rows. Other threads do that
//! ahead. They guess where a statement starts, and that the rules for quotes will stay as they are. The scan uses a
//! finding only if it gets to that very place under those rules, and reads all else itself. So it also meets every
//! error itself, in order.

mod job;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};

use super::check_stop;
use crate::error::Result;
use crate::input::parts::{Author, Part};
use crate::input::reader::Reader;
use crate::input::store::{FileId, Store};
use crate::input::threads;
use crate::options::Options;
use crate::sql::dialect::Lexing;

pub use job::FoundInsert;
use job::{Job, SLICE_BYTES, Stretch};

/// The scan is as quick by itself with a shorter file.
const SHORTEST_FILE: u64 = 8 << 10;
/// Each file that is begun holds a descriptor and buffers.
const JOBS_PER_THREAD: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// A job that has been handed out.
struct Begun {
    part: usize,
    /// Nothing is found before this distance.
    start: u64,
    lexing: Lexing,
    findings: Receiver<FoundInsert>,
    next: Option<FoundInsert>,
}

pub struct Lookahead<'a> {
    parts: &'a [Part],
    /// As for `Part::open`.
    most_rows: u64,
    /// The part that the scan is in.
    current_part: usize,
    /// Where the next job starts.
    next_part: usize,
    next_offset: u64,
    begun: VecDeque<Begun>,
    jobs: Sender<Job>,
    queue: Receiver<Job>,
    most_threads: usize,
    threads: usize,
    /// The jobs see from this that the scan still goes on.
    alive: Arc<()>,
}

impl<'a> Lookahead<'a> {
    pub fn new(parts: &'a [Part], most_rows: u64) -> Lookahead<'a> {
        let (jobs, queue) = unbounded();
        let readers = threads::readers();
        Lookahead {
            parts,
            most_rows,
            current_part: 0,
            next_part: 0,
            next_offset: 0,
            begun: VecDeque::new(),
            jobs,
            queue,
            most_threads: if readers > 1 { readers } else { 0 },
            threads: 0,
            alive: Arc::new(()),
        }
    }

    pub fn enter_part(&mut self, number: usize) {
        self.current_part = number;
        self.begun.retain(|begun| begun.part >= number);
        if self.next_part < number {
            (self.next_part, self.next_offset) = (number, 0);
        }
    }

    /// The INSERT that `reader` would find next, if that is known. It waits for a thread that has not come so far.
    pub fn next_insert(
        &mut self,
        reader: &Reader,
        lexing: Lexing,
        store: &mut Store,
        options: &Options,
    ) -> Result<Option<FoundInsert>> {
        let distance = reader.distance();
        loop {
            self.hand_out_jobs(store, lexing);
            let Some(begun) = self.begun.front_mut() else {
                return Ok(None);
            };
            if begun.part != self.current_part || begun.start > distance {
                return Ok(None);
            }
            if let Some(next) = begun.next
                && next.from >= distance
            {
                let fits = next.from == distance
                    && next.delimiter == reader.delimiter()
                    && begun.lexing.splits_like(lexing);
                return Ok(if fits { Some(next) } else { None });
            }
            match begun.findings.recv_timeout(LONGEST_WAIT) {
                Ok(found) => begun.next = Some(found),
                Err(RecvTimeoutError::Timeout) => check_stop(options)?,
                Err(RecvTimeoutError::Disconnected) => drop(self.begun.pop_front()),
            }
        }
    }

    fn hand_out_jobs(&mut self, store: &mut Store, lexing: Lexing) {
        while self.begun.len() < JOBS_PER_THREAD * self.most_threads
            && let Some(part) = self.parts.get(self.next_part)
        {
            let number = self.next_part;
            let Some((file, stretch)) = self.take_stretch(part, store) else {
                continue;
            };
            if self.threads < self.most_threads {
                match threads::start(self.queue.clone(), job::work) {
                    Ok(()) => self.threads += 1,
                    Err(_) => self.most_threads = self.threads,
                }
            }
            if self.threads == 0 {
                return;
            }
            let (sender, findings) = unbounded();
            self.begun.push_back(Begun {
                part: number,
                start: stretch.start(),
                lexing,
                findings,
                next: None,
            });
            let (store, file) = store.with_only(file);
            let _ = self.jobs.send(Job {
                store,
                file,
                stretch,
                delimiter: part.delimiter,
                lexing,
                findings: sender,
                scan: Arc::downgrade(&self.alive),
            });
        }
    }

    /// Moves on by one slice or one part. `None` if that is not worth a job.
    fn take_stretch(&mut self, part: &Part, store: &mut Store) -> Option<(FileId, Stretch)> {
        let start = std::mem::take(&mut self.next_offset);
        self.next_part += 1;
        if matches!(part.author, Author::DumperSchema(_)) {
            return None;
        }
        // An input that the user named may be a pipe, which nobody should wait for before its turn.
        if part.stored_bytes(store)? < SHORTEST_FILE {
            return None;
        }
        let file = part.open(store, self.most_rows).ok()?;
        match store.known_length(file) {
            None => Some((file, Stretch::Stream)),
            Some(length) => {
                if start + SLICE_BYTES < length {
                    self.next_part -= 1;
                    self.next_offset = start + SLICE_BYTES;
                }
                Some((file, Stretch::Slice { start }))
            }
        }
    }
}
