//! Reads the next files of a directory on other threads.
//!
//! What a statement means depends on all before it, so one thread must take them in order. But nearly all the time goes
//! into decompressing a file, finding where its long INSERTs end, and going through their rows. Other threads do that
//! ahead, guessing that the rules for quotes will stay as they are. The scan uses a finding only if they did, and reads
//! all else itself. So it also meets every error itself, in order.

use std::collections::VecDeque;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};

use super::check_stop;
use crate::error::Result;
use crate::input::parts::{Author, Origin, Part};
use crate::input::reader::{Bounds, Reader};
use crate::input::store::{FileId, Position, Store};
use crate::input::threads;
use crate::options::Options;
use crate::sql::dialect::Lexing;
use crate::sql::parse::rows::{Head, Values};
use crate::sql::split::{Delimiter, Scanned, trim_end};

/// The scan is as quick by itself with a shorter statement, or a shorter plain file.
const SHORTEST_STATEMENT: usize = 8 << 10;
const SHORTEST_FILE: u64 = 64 << 10;
/// Among shorter statements, a thread says this often how far it is.
const BYTES_BETWEEN_FINDINGS: u64 = 1 << 20;
/// Each file that is begun holds a descriptor and buffers.
const FILES_PER_THREAD: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// An INSERT of literals.
#[derive(Clone, Copy)]
pub struct FoundInsert {
    pub bounds: Bounds,
    pub values: Values,
}

#[derive(Clone, Copy)]
struct Finding {
    /// Where the reader stood before it.
    distance: u64,
    delimiter: Delimiter,
    insert: Option<FoundInsert>,
}

struct Job {
    store: Store,
    file: FileId,
    delimiter: Delimiter,
    lexing: Lexing,
    findings: Sender<Finding>,
}

/// What a thread finds in one file, in order.
pub struct Findings {
    lexing: Lexing,
    queue: Receiver<Finding>,
    next: Option<Finding>,
}

impl Findings {
    /// The INSERT that `reader` would find next, if that is known. It waits until the thread has come so far.
    pub fn next_for(
        &mut self,
        reader: &Reader,
        lexing: Lexing,
        options: &Options,
    ) -> Result<Option<FoundInsert>> {
        while self
            .next
            .is_none_or(|next| next.distance < reader.distance())
        {
            match self.queue.recv_timeout(LONGEST_WAIT) {
                Ok(finding) => self.next = Some(finding),
                Err(RecvTimeoutError::Timeout) => check_stop(options)?,
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
            }
        }
        if let Some(next) = self.next
            && next.distance == reader.distance()
            && next.delimiter == reader.delimiter()
            && self.lexing.splits_like(lexing)
        {
            return Ok(next.insert);
        }
        Ok(None)
    }
}

/// Hands out the parts of one input, some way ahead of the scan.
pub struct Lookahead<'a> {
    parts: &'a [Part],
    /// The first that has not been looked at.
    next_part: usize,
    /// `None` if there are no threads.
    jobs: Option<Sender<Job>>,
    /// Each with its part's number.
    begun: VecDeque<(usize, Findings)>,
    most_begun: usize,
}

impl<'a> Lookahead<'a> {
    pub fn new(parts: &'a [Part]) -> Lookahead<'a> {
        let files = parts.iter().filter(|part| may_hold_rows(part)).count();
        let wanted = threads::readers().min(files);
        let (jobs, queue) = unbounded();
        let mut started = 0;
        while wanted > 1 && started < wanted && threads::start(queue.clone(), work).is_ok() {
            started += 1;
        }
        Lookahead {
            parts,
            next_part: 0,
            jobs: if started > 0 { Some(jobs) } else { None },
            begun: VecDeque::new(),
            most_begun: FILES_PER_THREAD * started,
        }
    }

    /// Call it for each part in turn. `most_rows` is as for `Part::open`.
    pub fn findings_for(
        &mut self,
        number: usize,
        store: &mut Store,
        lexing: Lexing,
        most_rows: u64,
    ) -> Option<Findings> {
        let jobs = self.jobs.as_ref()?;
        while self.begun.len() < self.most_begun
            && let Some(part) = self.parts.get(self.next_part)
        {
            if may_hold_rows(part)
                && let Ok(file) = part.open(store, most_rows)
                && store
                    .known_length(file)
                    .is_none_or(|length| length >= SHORTEST_FILE)
            {
                let (store, file) = store.with_only(file);
                let (findings, queue) = unbounded();
                let _ = jobs.send(Job {
                    store,
                    file,
                    delimiter: part.delimiter,
                    lexing,
                    findings,
                });
                let next = None;
                self.begun.push_back((
                    self.next_part,
                    Findings {
                        lexing,
                        queue,
                        next,
                    },
                ));
            }
            self.next_part += 1;
        }
        let (_, findings) = self.begun.pop_front_if(|(part, _)| *part == number)?;
        Some(findings)
    }
}

fn may_hold_rows(part: &Part) -> bool {
    !matches!(part.origin, Origin::Open(_)) && !matches!(part.author, Author::DumperSchema(_))
}

fn work(jobs: Receiver<Job>) {
    for job in jobs {
        read_file(&job);
    }
}

/// It stops at any error, and when the scan has no use for more.
fn read_file(job: &Job) {
    let mut reader = Reader::new(Position::start_of(job.file), None, job.delimiter);
    let mut last_sent = 0;
    loop {
        let (distance, delimiter) = (reader.distance(), reader.delimiter());
        let Ok(item) = reader.next(&job.store, job.lexing) else {
            return;
        };
        let mut insert = None;
        match item.scanned {
            Scanned::End | Scanned::Fault(_) => return,
            // A DELIMITER command is no item, and the scan must not pass over one.
            Scanned::Statement(terminator) if item.delimiter == delimiter => {
                if let Some(values) = literal_rows(trim_end(item.text), job.lexing) {
                    let bounds = Bounds {
                        start: item.start,
                        end: reader.distance(),
                        terminator,
                    };
                    insert = Some(FoundInsert { bounds, values });
                }
            }
            _ => {}
        }
        if insert.is_some() || distance - last_sent >= BYTES_BETWEEN_FINDINGS {
            last_sent = distance;
            let finding = Finding {
                distance,
                delimiter,
                insert,
            };
            if job.findings.send(finding).is_err() {
                return;
            }
        }
    }
}

fn literal_rows(statement: &[u8], lexing: Lexing) -> Option<Values> {
    if statement.len() < SHORTEST_STATEMENT {
        return None;
    }
    let values = Head::parse(statement, lexing)?.values(statement, lexing)?;
    if values.computed { None } else { Some(values) }
}
