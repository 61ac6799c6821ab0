//! Threads that only make reading faster. Where the host allows none, their work is done without them.

use std::sync::LazyLock;
use std::thread;

use nix::sys::resource::{Resource, getrlimit};

/// The scan takes what they give on one thread, and more than this many would only wait for it.
const MOST_READERS: usize = 8;
/// glibc reserves 64 MiB for each thread's heap, and running out of address space would abort the process.
const ADDRESS_SPACE_FOR_THREADS: u64 = 16 << 30;

/// How many threads may share one kind of work. With 1, none is started.
pub fn readers() -> usize {
    static READERS: LazyLock<usize> = LazyLock::new(|| {
        if getrlimit(Resource::RLIMIT_AS).is_ok_and(|(limit, _)| limit < ADDRESS_SPACE_FOR_THREADS)
        {
            return 1;
        }
        thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MOST_READERS)
    });
    *READERS
}

/// Starts `work` on a thread that nobody waits for. If none can start, `input` comes back.
pub fn start<T: Send + 'static>(input: T, work: impl FnOnce(T) + Send + 'static) -> Result<(), T> {
    if readers() == 1 {
        return Err(input);
    }
    let (sender, receiver) = crossbeam_channel::bounded(1);
    let thread = thread::Builder::new().spawn(move || receiver.recv().map(work));
    if thread.is_err() {
        return Err(input);
    }
    sender.send(input).map_err(|unsent| unsent.into_inner())
}
