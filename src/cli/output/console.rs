//! The two output streams, the log and the progress bar, kept out of each other's way.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex};

use indicatif::{ProgressBar, ProgressStyle};
use log::{Level, LevelFilter};
use restow::Progress;

use super::{Volume, lock, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Report,
    Log,
}

pub struct Console {
    /// With `--quiet`, everything waits here to see whether the run fails.
    held: Option<Mutex<Vec<(Stream, String)>>>,
    bar: Mutex<Option<ProgressBar>>,
    has_terminal: bool,
    pub is_narrow: bool,
}

struct LogWriter(Arc<Console>);

impl Write for LogWriter {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        self.0.line(
            Stream::Log,
            text::printable(String::from_utf8_lossy(record).trim_end(), &['\n']),
        );
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Console {
    pub fn install(volume: Volume) -> Arc<Console> {
        let quiet = volume == Volume::Quiet;
        let has_terminal = io::stderr().is_terminal() && !quiet;
        let is_narrow = ::console::Term::stdout()
            .size_checked()
            .is_some_and(|(_, columns)| columns < 72);
        let console = Arc::new(Console {
            held: quiet.then(Mutex::default),
            bar: Mutex::new(None),
            has_terminal,
            is_narrow,
        });
        let level = match volume {
            Volume::Quiet | Volume::Normal => LevelFilter::Info,
            Volume::Verbose => LevelFilter::Debug,
            Volume::Trace => LevelFilter::Trace,
        };
        // Only our own records: a dependency's could hold anything.
        env_logger::Builder::new()
            .filter_module("restow", level)
            .format(|line, record| {
                let label = match record.level() {
                    Level::Error => "error",
                    Level::Warn => "warning",
                    Level::Info => "note",
                    Level::Debug | Level::Trace => "debug",
                };
                writeln!(line, "{label}: {}", record.args())
            })
            .target(env_logger::Target::Pipe(Box::new(LogWriter(
                console.clone(),
            ))))
            .init();
        console
    }

    pub fn line(&self, stream: Stream, line: String) {
        match (&self.held, &*lock(&self.bar)) {
            (Some(held), _) => lock(held).push((stream, line)),
            (None, Some(bar)) if stream == Stream::Log || io::stdout().is_terminal() => {
                bar.suspend(|| write(stream, line))
            }
            (None, _) => write(stream, line),
        }
    }

    pub fn progress(&self, progress: Progress) {
        if !self.has_terminal {
            return;
        }
        let mut bar = lock(&self.bar);
        let bar = bar.get_or_insert_with(|| {
            let bar = ProgressBar::new(progress.bytes);
            let style = ProgressStyle::with_template(match ::console::Term::stderr().size() {
                (_, ..72) => "{msg} {wide_bar} {percent}% {eta} left",
                _ => "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {decimal_bytes_per_sec} {eta} left",
            });
            bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("#>-"))
        });
        bar.set_position(progress.bytes_done);
        bar.set_message(format!(
            "{}/{} tables",
            progress.tables_done, progress.tables
        ));
    }

    pub fn end_progress(&self) {
        lock(&self.bar)
            .take()
            .iter()
            .for_each(ProgressBar::finish_and_clear);
    }

    pub fn close(&self, failed: bool) {
        for held in self.held.iter().filter(|_| failed) {
            lock(held)
                .drain(..)
                .for_each(|(stream, line)| write(stream, line));
        }
    }
}

/// A reader that has gone away never stops a restore.
fn write(stream: Stream, mut line: String) {
    line.push('\n');
    let _ = match stream {
        Stream::Report => io::stdout().write_all(line.as_bytes()),
        Stream::Log => io::stderr().write_all(line.as_bytes()),
    };
}
