//! How many threads this host has room for, and the report when it allows no more.

use std::io;

use nix::sys::resource::{Resource, getrlimit};

use crate::error::Problem;

/// A connection takes up to three threads while it opens, and glibc reserves 64 MiB for each thread's heap.
const ADDRESS_SPACE_PER_CONNECTION: u64 = 256 << 20;

/// The most connections that fit under `ulimit -v`. Running out of address space would abort the process.
pub fn connections_that_fit() -> usize {
    let Ok((limit, _)) = getrlimit(Resource::RLIMIT_AS) else {
        return usize::MAX;
    };
    // One share is for the threads that every command has.
    let shares = limit / ADDRESS_SPACE_PER_CONNECTION;
    usize::try_from(shares).unwrap_or(usize::MAX).max(2) - 1
}

/// For the few threads that a command cannot do without.
pub fn cannot_start_thread(error: io::Error) -> Problem {
    Problem::failed(format!("cannot start a thread: {error}")).hint(
        "restow needs 6 threads; raise the limit on processes or memory (ulimit -u, ulimit -v)",
    )
}
