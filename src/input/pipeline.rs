//! Takes a stream block by block, and puts each block into the spool. One thread decompresses or converts, and another
//! spools, while the caller scans the blocks before.

use std::io::{self, Read};
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded};

use super::spool::{BLOCK_BYTES, Block, Spool};
use super::stream::{Stream, refusal_in};
use super::threads;
use crate::error::Problem;

/// How far each thread may run ahead of the next. The scan takes a statement's blocks all at once.
const QUEUED_BLOCKS: usize = 8;

/// How a stream has ended.
#[derive(Clone)]
pub enum Ending {
    Whole,
    /// It stopped before the end that its format demands.
    Cut,
    Failed(Problem),
}

impl Ending {
    pub fn panicked(name: &str) -> Ending {
        Ending::Failed(Problem::failed(format!(
            "reading {name} panicked; this is a bug in restow"
        )))
    }
}

/// The next block of a stream. It is short if it is the last, and missing if reading or spooling it failed.
pub struct Step {
    pub bytes: Vec<u8>,
    pub block: Option<Block>,
    pub ending: Option<Ending>,
}

/// Where the next step comes from.
pub enum Pipeline {
    /// No thread is at work.
    Direct(Stream),
    Reading(Receiver<Step>),
    Spooling(Receiver<Step>),
}

impl Pipeline {
    /// `name` is for error messages.
    pub fn next(&mut self, name: &str, spool: &Spool) -> Step {
        let received = match self {
            Pipeline::Direct(stream) => return put(read(stream, name), name, spool),
            Pipeline::Reading(steps) => steps.recv().map(|step| put(step, name, spool)),
            Pipeline::Spooling(steps) => steps.recv(),
        };
        received.unwrap_or_else(|_| last_step(Ending::panicked(name)))
    }

    /// Hands as much of the work to threads as can start.
    pub fn with_threads(self, name: &str, spool: &Arc<Spool>) -> Pipeline {
        let Pipeline::Direct(stream) = self else {
            return self;
        };
        let (sender, steps) = bounded(QUEUED_BLOCKS);
        let own_name = name.to_owned();
        let read_all = move |mut stream| send_all(&sender, || read(&mut stream, &own_name));
        if let Err(stream) = threads::start(stream, read_all) {
            return Pipeline::Direct(stream);
        }

        let (sender, spooled) = bounded(QUEUED_BLOCKS);
        let (name, spool) = (name.to_owned(), spool.clone());
        let spool_all =
            move |mut reading: Pipeline| send_all(&sender, || reading.next(&name, &spool));
        match threads::start(Pipeline::Reading(steps), spool_all) {
            Ok(()) => Pipeline::Spooling(spooled),
            Err(reading) => reading,
        }
    }
}

/// It stops early if nobody wants the rest.
fn send_all(sender: &Sender<Step>, mut next: impl FnMut() -> Step) {
    loop {
        let step = next();
        let is_last = step.ending.is_some();
        if sender.send(step).is_err() || is_last {
            return;
        }
    }
}

fn read(stream: &mut Stream, name: &str) -> Step {
    let mut bytes = Vec::with_capacity(BLOCK_BYTES);
    let ending = match stream.take(BLOCK_BYTES as u64).read_to_end(&mut bytes) {
        Ok(BLOCK_BYTES) => None,
        Ok(_) => Some(Ending::Whole),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Some(Ending::Cut),
        Err(error) => {
            let damaged = || Problem::refused(format!("{name} is damaged: {error}"));
            return last_step(Ending::Failed(refusal_in(&error).unwrap_or_else(damaged)));
        }
    };
    Step {
        bytes,
        block: None,
        ending,
    }
}

fn put(step: Step, name: &str, spool: &Spool) -> Step {
    if matches!(step.ending, Some(Ending::Failed(_))) {
        return step;
    }
    match spool.put(&step.bytes) {
        Ok(block) => Step {
            block: Some(block),
            ..step
        },
        Err(error) => last_step(Ending::Failed(cannot_spool(name, &error))),
    }
}

fn last_step(ending: Ending) -> Step {
    Step {
        bytes: Vec::new(),
        block: None,
        ending: Some(ending),
    }
}

fn cannot_spool(name: &str, error: &io::Error) -> Problem {
    Problem::refused(format!(
        "cannot keep a temporary copy of {name} in {}: {error}",
        std::env::temp_dir().display()
    ))
    .hint("point TMPDIR at a folder with room for the compressed dump, or give a plain file")
}
