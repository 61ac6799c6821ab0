//! Outcomes to ordered lines, progress and JSON. It belongs to the binary, and uses only the library's
//! public items.

mod console;
mod json;
mod text;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use restow::{Event, Exit, ObjectKind, ObjectReport, Problem, Status, Summary};

use crate::cli::Command;
use console::{Console, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Volume {
    /// Nothing on success, and everything on failure.
    Quiet,
    Normal,
    Verbose,
    Trace,
}

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub format: Format,
    pub volume: Volume,
}

#[derive(Default)]
struct Totals {
    statuses: BTreeMap<&'static str, u64>,
    objects: u64,
    tables: u64,
    rows: u64,
    bytes: u64,
    warnings: u64,
    problems: Vec<Problem>,
}

impl Totals {
    fn with(&self, status: Status) -> u64 {
        self.statuses.get(status.as_str()).copied().unwrap_or(0)
    }
}

#[derive(Default)]
struct State {
    /// Objects that finished before one that is ahead of them in the dump.
    early: BTreeMap<usize, ObjectReport>,
    totals: Totals,
    finished: bool,
}

pub struct Report {
    command: Command,
    format: Format,
    console: Arc<Console>,
    state: Mutex<State>,
    writing: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Report {
    /// It also becomes the process's logger.
    pub fn new(command: Command, style: Style) -> Arc<Report> {
        let console = Console::install(style.volume);
        Arc::new(Report {
            command,
            format: style.format,
            console,
            state: Mutex::default(),
            writing: AtomicBool::new(false),
        })
    }

    pub fn has_begun_writing(&self) -> bool {
        self.writing.load(Ordering::Relaxed)
    }

    pub fn event(&self, event: Event) {
        let state = &mut *lock(&self.state);
        match (event, self.format) {
            (Event::Object(object), _) => {
                state.early.insert(object.index, object);
                while let Some(object) = state.early.remove(&(state.totals.objects as usize)) {
                    self.object(&object, &mut state.totals);
                }
            }
            (Event::Serial(serial), Format::Text) => {
                self.console.line(Stream::Report, text::serial(&serial))
            }
            (Event::Serial(serial), Format::Json) => {
                self.console.line(Stream::Report, json::serial(&serial))
            }
            (Event::Problem(problem), _) => {
                self.console.line(
                    Stream::Log,
                    format!("error: {}", text::printable(&problem.to_string(), &['\n'])),
                );
                state.totals.problems.push(problem);
            }
            (Event::Progress(progress), _) => {
                self.writing.store(true, Ordering::Relaxed);
                self.console.progress(progress);
            }
            _ => {}
        }
    }

    fn object(&self, object: &ObjectReport, totals: &mut Totals) {
        *totals.statuses.entry(object.status.as_str()).or_default() += 1;
        totals.objects += 1;
        totals.tables += u64::from(object.kind == ObjectKind::Table);
        totals.rows += object.rows;
        totals.bytes += object.bytes;
        totals.warnings += object.warnings;
        self.console.line(
            Stream::Report,
            if self.format == Format::Json {
                json::object(object)
            } else {
                text::object(object, !self.console.is_narrow)
            },
        );
    }

    pub fn finish(&self, summary: &Summary) {
        let state = &mut *lock(&self.state);
        if std::mem::replace(&mut state.finished, true) {
            return;
        }
        self.console.end_progress();
        let totals = &state.totals;
        if totals.problems.is_empty()
            && matches!(summary.exit, Exit::Interrupted | Exit::Terminated)
        {
            self.console
                .line(Stream::Log, "error: stopped by a signal".into());
        }
        match self.format {
            Format::Json => self
                .console
                .line(Stream::Report, json::summary(self.command, summary, totals)),
            Format::Text if totals.objects == 0 && summary.exit != Exit::Done => {}
            Format::Text => self
                .console
                .line(Stream::Report, text::summary(self.command, summary, totals)),
        }
        if self.command == Command::Restore && summary.exit != Exit::Done {
            let note = match (summary.resumable, self.has_begun_writing()) {
                (true, _) if summary.exit == Exit::Failed => {
                    "once the cause is removed, the same command with --resume finishes the restore"
                }
                (true, _) => "to finish the restore, run the same command with --resume",
                (false, true) => {
                    "the restore is unfinished and has no journal; run it again from the start, with --resume or without"
                }
                (false, false) => "the target was not touched",
            };
            self.console.line(Stream::Log, format!("note: {note}"));
        }
        self.console.close(summary.exit != Exit::Done);
    }
}
