//! Receives the events of one command, and prints its objects in the order of the dump.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use restow::{Event, Exit, ObjectReport, Status, Summary};

use super::console::{Console, Stream};
use super::not_run::NotRun;
use super::style::{Format, ResultStyle, Style};
use super::totals::Totals;
use super::{escape, json, results, text};
use crate::cli::command::Command;

/// The thread that runs the command and the threads that handle signals share one of these.
pub struct Report {
    command: Command,
    format: Format,
    result_style: ResultStyle,
    started: SystemTime,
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
    not_run: NotRun,
    totals: Totals,
    is_finished: bool,
}

impl Report {
    /// This also installs the process's logger, so it can be called only once.
    pub fn new(command: Command, style: Style) -> Arc<Report> {
        Arc::new(Report {
            command,
            format: style.format,
            result_style: style.results,
            started: SystemTime::now(),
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
            Event::Reading(bytes) => self.console.show_reading(bytes),
            Event::Object(object) => {
                state.waiting_objects.insert(object.index, object);
                self.print_objects_in_order(&mut state);
            }
            Event::Provenance(provenance) => self.print(match self.format {
                Format::Text => text::provenance(&provenance),
                Format::Json => json::provenance(&provenance),
            }),
            Event::Change(change) => self.print(match self.format {
                Format::Text => text::change(&change),
                Format::Json => json::change(&change),
            }),
            Event::Serial(serial) => self.print(match self.format {
                Format::Text => text::serial(&serial),
                Format::Json => json::serial(&serial),
            }),
            Event::Task(task) => self.print(match self.format {
                Format::Text => text::task(&task.description),
                Format::Json => json::task(&task.description),
            }),
            Event::ResultSet(result_set) => {
                self.console.end_progress();
                // As for the report, a reader that has gone away is no failure of the restore.
                let _ = results::write(&result_set, self.result_style, io::stdout().lock());
            }
            Event::Problem(problem) => {
                let text = escape::lines(&problem.to_string());
                self.console.print_error(format!("error: {text}"));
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

        self.print_not_run(&mut state);

        let totals = &state.totals;
        let has_failed = summary.exit != Exit::Done;
        let was_signalled = matches!(summary.exit, Exit::Interrupted | Exit::Terminated);
        if was_signalled && totals.problems.is_empty() {
            self.log("error: stopped by a signal".into());
        }
        match self.format {
            Format::Json => self.print(json::summary(self.command, self.started, summary, totals)),
            Format::Text if has_failed && totals.objects == 0 => {}
            Format::Text => {
                if let Some(line) = text::summary(self.command, summary, totals) {
                    self.print(line);
                }
            }
        }
        if has_failed {
            if self.command == Command::Restore {
                // Among many lines of the report, the errors have scrolled away.
                if self.format == Format::Text && totals.objects > 0 && !was_signalled {
                    self.print(text::failures(&totals.problems));
                }
                self.log(format!(
                    "note: {}",
                    escape::one_line(self.advice_after_failure(summary))
                ));
            }
            self.console.print_held_lines();
        }
    }

    fn advice_after_failure<'a>(&self, summary: &'a Summary) -> &'a str {
        if let Some(advice) = &summary.advice {
            advice
        } else if !self.has_begun_writing() {
            "the target was not touched"
        } else if summary.resumable && !matches!(summary.exit, Exit::Failed | Exit::Differs) {
            "to finish the restore, run the same command with --resume"
        } else {
            "the restore is unfinished"
        }
    }

    fn print_objects_in_order(&self, state: &mut State) {
        while let Some(object) = state.waiting_objects.remove(&state.next_index) {
            state.next_index += 1;
            state.totals.add(&object);
            if self.format == Format::Json {
                self.print(json::object(&object));
            } else if object.status == Status::NotRun && object.note.is_none() {
                state.not_run.add(object);
            } else {
                self.print_not_run(state);
                self.print_as_text(&object);
            }
        }
    }

    fn print_not_run(&self, state: &mut State) {
        let not_run = std::mem::take(&mut state.not_run);
        if let Some(folded) = not_run.folded() {
            return self.print(folded);
        }
        for object in not_run.objects() {
            self.print_as_text(object);
        }
    }

    fn print_as_text(&self, object: &ObjectReport) {
        if self.console.is_narrow {
            self.print(text::compact_object(object));
        } else {
            self.print(text::aligned_object(object));
        }
    }

    fn print(&self, line: String) {
        // There, standard output is for the SQL.
        if self.command == Command::Extract {
            return self.log(line);
        }
        self.console.print(Stream::Report, line);
    }

    fn log(&self, line: String) {
        self.console.print(Stream::Log, line);
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
