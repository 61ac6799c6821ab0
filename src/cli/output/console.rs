//! The two output streams, the log and the progress bar, kept out of each other's way.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use console::Term;
use indicatif::{ProgressBar, ProgressStyle};
use log::{Level, LevelFilter};
use restow::{Progress, RISK};

use super::escape;
use super::style::Volume;

/// A terminal with fewer columns gets shorter lines.
const MIN_WIDE_COLUMNS: u16 = 72;
const READING_TEMPLATE: &str = "reading and checking the input: {decimal_bytes} after {elapsed}";
const NARROW_BAR_TEMPLATE: &str = "{msg} {wide_bar} {percent}% {eta} left";
const WIDE_BAR_TEMPLATE: &str =
    "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {decimal_bytes_per_sec} {eta} left";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Report,
    /// Standard error.
    Log,
}

struct HeldLine {
    stream: Stream,
    text: String,
}

pub struct Console {
    volume: Volume,
    /// At the two lowest volumes, lines wait here to see whether the run fails.
    held_lines: Mutex<Vec<HeldLine>>,
    shows_progress: bool,
    /// It has no length while the input is being read.
    bar: Mutex<Option<ProgressBar>>,
    /// Standard output is a terminal on which aligned columns would wrap.
    pub is_narrow: bool,
}

impl Console {
    /// Makes the console, and sends the process's log through it.
    pub fn install(volume: Volume) -> Arc<Console> {
        let is_quiet = volume <= Volume::Quiet;
        let console = Arc::new(Console {
            volume,
            held_lines: Mutex::default(),
            shows_progress: !is_quiet && io::stderr().is_terminal(),
            bar: Mutex::default(),
            is_narrow: is_narrow(&Term::stdout()),
        });
        install_logger(volume, console.clone());
        console
    }

    /// Prints the text and a line feed.
    pub fn print(&self, stream: Stream, text: String) {
        if self.volume == Volume::OnlyErrors && stream == Stream::Report {
            return;
        }
        if self.volume <= Volume::Quiet {
            lock(&self.held_lines).push(HeldLine { stream, text });
            return;
        }
        let mut bar = lock(&self.bar);
        if stream == Stream::Report {
            end_reading(&mut bar);
        }
        if let Some(bar) = bar.as_ref()
            && (stream == Stream::Log || io::stdout().is_terminal())
        {
            bar.suspend(|| write_line(stream, text));
        } else {
            write_line(stream, text);
        }
    }

    /// Prints a failure. Without a report, there is nothing for it to wait for.
    pub fn print_error(&self, text: String) {
        self.print(Stream::Log, text);
        if self.volume == Volume::OnlyErrors {
            self.print_held_lines();
        }
    }

    /// Prints what has been held back.
    pub fn print_held_lines(&self) {
        for line in lock(&self.held_lines).drain(..) {
            write_line(line.stream, line.text);
        }
    }

    pub fn show_reading(&self, bytes: u64) {
        if !self.shows_progress {
            return;
        }
        let mut bar = lock(&self.bar);
        let bar =
            bar.get_or_insert_with(|| ProgressBar::no_length().with_style(style(READING_TEMPLATE)));
        bar.set_position(bytes);
        bar.tick();
    }

    pub fn show_progress(&self, progress: Progress) {
        if !self.shows_progress {
            return;
        }
        let mut bar = lock(&self.bar);
        end_reading(&mut bar);
        let bar = bar.get_or_insert_with(|| new_progress_bar(progress.bytes));
        bar.set_length(progress.bytes);
        bar.set_position(progress.bytes_done);
        bar.set_message(format!(
            "{}/{} tables",
            progress.tables_done, progress.tables
        ));
    }

    pub fn end_progress(&self) {
        if let Some(bar) = lock(&self.bar).take() {
            bar.finish_and_clear();
        }
    }
}

fn end_reading(bar: &mut Option<ProgressBar>) {
    if let Some(reading) = bar.take_if(|bar| bar.length().is_none()) {
        reading.finish_and_clear();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_narrow(terminal: &Term) -> bool {
    match terminal.size_checked() {
        Some((_rows, columns)) => columns < MIN_WIDE_COLUMNS,
        None => false,
    }
}

fn new_progress_bar(total_bytes: u64) -> ProgressBar {
    let template = if is_narrow(&Term::stderr()) {
        NARROW_BAR_TEMPLATE
    } else {
        WIDE_BAR_TEMPLATE
    };
    ProgressBar::new(total_bytes).with_style(style(template).progress_chars("#>-"))
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

/// Errors are ignored, because a reader that has gone away must not stop a restore.
fn write_line(stream: Stream, mut text: String) {
    text.push('\n');
    let _ = match stream {
        Stream::Report => io::stdout().write_all(text.as_bytes()),
        Stream::Log => io::stderr().write_all(text.as_bytes()),
    };
}

fn install_logger(volume: Volume, console: Arc<Console>) {
    let level = match volume {
        Volume::OnlyErrors | Volume::Quiet | Volume::Normal => LevelFilter::Info,
        Volume::Verbose => LevelFilter::Debug,
        Volume::Trace => LevelFilter::Trace,
    };
    // Only restow's own records are shown, because a dependency's could hold anything.
    env_logger::Builder::new()
        .filter_module("restow", level)
        .format(move |line, record| {
            let text = format!("{}: {}", label(record.level()), record.args());
            if record.target() == RISK && volume == Volume::OnlyErrors {
                write_line(Stream::Log, escape::lines(&text));
                return Ok(());
            }
            writeln!(line, "{text}")
        })
        .target(env_logger::Target::Pipe(Box::new(LogWriter(console))))
        .init();
}

fn label(level: Level) -> &'static str {
    match level {
        Level::Error => "error",
        Level::Warn => "warning",
        Level::Info => "note",
        Level::Debug | Level::Trace => "debug",
    }
}

/// env_logger hands over each record in one write.
struct LogWriter(Arc<Console>);

impl Write for LogWriter {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(record);
        self.0.print(Stream::Log, escape::lines(text.trim_end()));
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
