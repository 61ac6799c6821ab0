//! Receives the events of one command, and prints its objects in the order of the dump.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use restow::{Event, Exit, ObjectReport, Summary};

use super::console::{Console, Stream};
use super::style::{Format, Style};
use super::totals::Totals;
use super::{escape, json, text};
use crate::cli::command::Command;

/// The thread that runs the command and the threads that handle signals share one of these.
pub struct Report {
    command: Command,
    format: Format,
    console: Arc<Console>,
    state: Mutex<State>,
    /// This is outside `state` because a thread that is stuck on a full pipe holds that lock.
    has_begun_writing: AtomicBool,
}

#[derive(Default)]
struct State {
    /// Objects that finished before one that is ahead of them in the dump, by their index.
    waiting_objects: BTreeMap<usize, ObjectReport>,
    next_index: usize,
    totals: Totals,
    is_finished: bool,
}

impl Report {
    /// This also installs the process's logger, so it can be called only once.
    pub fn new(command: Command, style: Style) -> Arc<Report> {
        Arc::new(Report {
            command,
            format: style.format,
            console: Console::install(style.volume),
            state: Mutex::default(),
            has_begun_writing: AtomicBool::new(false),
        })
    }

    /// Whether a restore has reported progress, and so may have changed the target.
    pub fn has_begun_writing(&self) -> bool {
        self.has_begun_writing.load(Ordering::Relaxed)
    }

    pub fn event(&self, event: Event) {
        let mut state = self.lock_state();
        match event {
            Event::Object(object) => {
                state.waiting_objects.insert(object.index, object);
                self.print_objects_in_order(&mut state);
            }
            Event::Serial(serial) => self.print(match self.format {
                Format::Text => text::serial(&serial),
                Format::Json => json::serial(&serial),
            }),
            Event::Task(task) => self.print(match self.format {
                Format::Text => text::task(&task.description),
                Format::Json => json::task(&task.description),
            }),
            Event::Problem(problem) => {
                self.log(format!("error: {}", escape::lines(&problem.to_string())));
                state.totals.problems.push(problem);
            }
            Event::Progress(progress) => {
                self.has_begun_writing.store(true, Ordering::Relaxed);
                self.console.show_progress(progress);
            }
            _ => {}
        }
    }

    /// Prints the last lines. After a signal two threads can get here, and only the first prints.
    pub fn finish(&self, summary: &Summary) {
        let mut state = self.lock_state();
        if state.is_finished {
            return;
        }
        state.is_finished = true;
        self.console.end_progress();

        let totals = &state.totals;
        let has_failed = summary.exit != Exit::Done;
        let was_signalled = matches!(summary.exit, Exit::Interrupted | Exit::Terminated);
        if was_signalled && totals.problems.is_empty() {
            self.log("error: stopped by a signal".into());
        }
        match self.format {
            Format::Json => self.print(json::summary(self.command, summary, totals)),
            Format::Text if has_failed && totals.objects == 0 => {}
            Format::Text => self.print(text::summary(self.command, summary, totals)),
        }
        if has_failed {
            if self.command == Command::Restore {
                self.log(format!("note: {}", self.advice_after_failure(summary)));
            }
            self.console.print_held_lines();
        }
    }

    fn advice_after_failure(&self, summary: &Summary) -> &'static str {
        if summary.resumable && summary.exit == Exit::Failed {
            "once the cause is removed, the same command with --resume finishes the restore"
        } else if summary.resumable {
            "to finish the restore, run the same command with --resume"
        } else if self.has_begun_writing() {
            "the restore is unfinished and has no journal; run it again from the start, with --resume or without"
        } else {
            "the target was not touched"
        }
    }

    fn print_objects_in_order(&self, state: &mut State) {
        while let Some(object) = state.waiting_objects.remove(&state.next_index) {
            state.next_index += 1;
            state.totals.add(&object);
            self.print(match self.format {
                Format::Json => json::object(&object),
                Format::Text if self.console.is_narrow => text::compact_object(&object),
                Format::Text => text::aligned_object(&object),
            });
        }
    }

    fn print(&self, line: String) {
        self.console.print(Stream::Report, line);
    }

    fn log(&self, line: String) {
        self.console.print(Stream::Log, line);
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
