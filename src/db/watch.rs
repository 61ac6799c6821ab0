//! Lets other threads see what each connection waits for, and cut it. The driver's calls block, and
//! its read timeout would also hit an index build that rightly takes hours.

use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use nix::sys::socket::{Shutdown, shutdown};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A request that has had no answer yet.
#[derive(Clone, Debug)]
pub struct Wait {
    pub since: Instant,
    pub bytes: usize,
}

#[derive(Default)]
pub struct LineState {
    /// Taken away before the socket closes, so that a reused number is never cut.
    socket: Option<RawFd>,
    pub wait: Option<Wait>,
    /// How long an answer may take.
    pub patience: Option<Duration>,
    /// For a working connection: the lock that it holds on the server, and what it is doing.
    pub seat: Option<String>,
    pub task: Option<usize>,
    /// Why it was cut.
    pub cut: Option<&'static str>,
}

/// The side of a connection that any thread may touch.
#[derive(Default)]
pub struct Line(Mutex<LineState>);

impl Line {
    pub fn state(&self) -> MutexGuard<'_, LineState> {
        lock(&self.0)
    }

    pub fn cut(&self, why: &'static str) {
        let mut state = self.state();
        state.cut.get_or_insert(why);
        if let Some(socket) = state.socket.take() {
            // It fails only if the other side has closed already.
            let _ = shutdown(socket, Shutdown::Both);
        }
    }

    pub(super) fn release(&self) {
        self.state().socket = None;
    }
}

/// Every open connection of one command.
#[derive(Default)]
pub struct Lines {
    all: Mutex<Vec<Weak<Line>>>,
    /// When the server stopped answering, if an answer is overdue.
    silent_since: Mutex<Option<Instant>>,
    /// No working connection may start anything more.
    pub closed: AtomicBool,
}

impl Lines {
    /// Starts a thread that cuts overdue connections, and ends when the lines are dropped.
    pub fn watched() -> Arc<Lines> {
        let lines = Arc::new(Lines::default());
        let weak = Arc::downgrade(&lines);
        std::thread::spawn(move || {
            while let Some(()) = weak.upgrade().map(|lines| lines.cut_overdue()) {
                std::thread::sleep(Duration::from_millis(200));
            }
        });
        lines
    }

    pub(super) fn add(&self, socket: RawFd) -> Arc<Line> {
        let line = Arc::new(Line(Mutex::new(LineState {
            socket: Some(socket),
            ..LineState::default()
        })));
        let mut all = lock(&self.all);
        all.retain(|line| line.strong_count() > 0);
        all.push(Arc::downgrade(&line));
        line
    }

    pub fn open(&self) -> Vec<Arc<Line>> {
        lock(&self.all).iter().filter_map(Weak::upgrade).collect()
    }

    pub fn working(&self) -> Vec<Arc<Line>> {
        self.open()
            .into_iter()
            .filter(|line| line.state().seat.is_some())
            .collect()
    }

    fn cut_overdue(&self) {
        for line in self.open() {
            let state = line.state();
            let overdue = state
                .wait
                .clone()
                .zip(state.patience)
                .filter(|(wait, patience)| wait.since.elapsed() > *patience);
            if let Some((wait, _)) = overdue.filter(|_| state.cut.is_none()) {
                drop(state);
                lock(&self.silent_since).get_or_insert(wait.since);
                line.cut("the server did not answer in time");
            }
        }
    }

    pub fn take_silence(&self) -> Option<Instant> {
        lock(&self.silent_since).take()
    }

    pub fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        self.working().iter().for_each(|line| line.cut("stopped"));
    }
}
