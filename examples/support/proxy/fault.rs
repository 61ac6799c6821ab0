//! What can happen to a query, and a seeded way to choose.

use std::sync::Mutex;
use std::time::Duration;

use super::Query;

#[derive(Clone)]
pub enum Action {
    Pass,
    /// The server gets this text instead. Both must be under 16 MiB, or the reply's numbering is off.
    Rewrite(Vec<u8>),
    Break(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The connection is cut and the server never sees the query.
    CutBefore,
    /// The statements before this offset run, and then the connection is cut.
    CutAt(usize),
    /// The query runs to its end, and the connection is cut in place of the reply.
    LoseReply,
    /// The client is cut off at once. The query runs, and its session lives on this long, with its locks.
    Orphan(Duration),
    /// The query runs and both sides stay open, but this connection never delivers a reply again.
    BlackHole,
    /// From now on nothing passes on any connection, old or new, and none is closed.
    Silence,
    /// The statements before offset `at` run, the transaction rolls back, and the client gets error `code`.
    Error { code: u16, at: usize },
}

/// Seeded choices. The seed fixes their sequence; which query meets which still depends on thread timing.
pub struct Dice(Mutex<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(fastrand::Rng::with_seed(seed)))
    }

    pub fn one_in(&self, n: u32) -> bool {
        self.0.lock().unwrap().u32(..n) == 0
    }

    /// A cut before the query, between two of its statements, or after it.
    pub fn cut(&self, query: &Query) -> Fault {
        let mut rng = self.0.lock().unwrap();
        match rng.u8(..8) {
            0 => Fault::CutBefore,
            1 | 2 => rng
                .choice(query.joints())
                .map_or(Fault::CutBefore, Fault::CutAt),
            3 => Fault::Orphan(Duration::from_millis(rng.u64(20..300))),
            _ => Fault::LoseReply,
        }
    }
}
