//! Threads that only make reading faster. Where the host allows none, their work is done without them.

use std::thread;

/// The scan takes what they give on one thread, and more than this many would only wait for it.
const MOST_READERS: usize = 8;

/// How many threads may share one kind of work.
pub fn readers() -> usize {
    thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MOST_READERS)
}

/// Starts `work` on a thread that nobody waits for. If none can start, `input` comes back.
pub fn start<T: Send + 'static>(input: T, work: impl FnOnce(T) + Send + 'static) -> Result<(), T> {
    let (sender, receiver) = crossbeam_channel::bounded(1);
    let thread = thread::Builder::new().spawn(move || receiver.recv().map(work));
    if thread.is_err() {
        return Err(input);
    }
    sender.send(input).map_err(|unsent| unsent.into_inner())
}
