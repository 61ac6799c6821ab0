//! Reads a part's statements from the input again, and sends them as they are written.

use std::io;

use super::{Work, Worker};
use crate::db::connection::Upload;
use crate::error::{Exit, Problem};
use crate::execute::fault::{Fault, Origin, Place, Tolerated};
use crate::execute::warnings::{Tolerance, Watch};
use crate::input::reader::Reader;
use crate::plan::task::{LocalFile, LooksBack, Offset, Replies, Source, Text, Verb};
use crate::sql::split::{Scanned, trim_end};

/// One statement of the script, with the options' edits applied.
#[derive(Clone, Copy)]
pub struct Statement<'a> {
    pub text: &'a [u8],
    pub watch: Watch,
    /// Where the next statement starts.
    pub end: Offset,
    pub source: &'a Source,
}

impl Work<'_> {
    /// The place of its first statement.
    pub(super) fn place(&self) -> Place {
        Place {
            part: self.index,
            at: self.part.at,
            start: self.part.source().map(|source| source.start),
        }
    }
}

impl Worker<'_> {
    /// How to take the warnings on a part's first statement.
    pub(super) fn watch(&self, work: Work) -> Watch {
        let tolerance = if self.context.is_strict {
            Tolerance::NoChange
        } else if self.context.store.rows_file(work.part.at.file).is_some() {
            Tolerance::OnlyDefaults
        } else {
            Tolerance::AnyChange
        };
        let source = work.part.source();
        Watch {
            place: work.place(),
            verb: work.part.verb,
            tolerance,
            looks_back: source.map_or(LooksBack::No, |source| source.looks_back),
        }
    }

    /// Gives the connection the settings that the client would have for this part.
    pub(super) fn enter(&mut self, work: Work) -> Result<(), Fault> {
        self.batch
            .enter(&work.part.session, Origin::Settings(work.place()))
    }

    pub(super) fn send_as_written(&mut self, work: Work) -> Result<(), Fault> {
        self.enter(work)?;
        if let Text::Own(statements) = &work.part.text {
            for sql in statements {
                self.batch.push_own(sql, Origin::Statement(work.place()))?;
            }
        }
        self.for_each_statement(work, Self::send)
    }

    /// Sends statements that an earlier attempt may have sent too.
    pub(super) fn send_again(&mut self, work: Work, tolerated: Tolerated) -> Result<(), Fault> {
        if work.part.source().is_none() {
            return self.send_as_written(work);
        }
        self.enter(work)?;
        self.for_each_statement(work, |worker, statement| {
            // An error would stop the statements behind this one, so it ends its request.
            worker
                .batch
                .push_watched(statement.text, statement.watch, Replies::One)?;
            worker.batch.flush_tolerating(tolerated)
        })
    }

    /// Calls `action` for each statement that the part has in the input.
    pub(super) fn for_each_statement(
        &mut self,
        work: Work,
        mut action: impl FnMut(&mut Self, Statement) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let Some(source) = work.part.source() else {
            return Ok(());
        };
        let store = self.context.store;
        let lexing = source.syntax.lexing;
        let mut reader = Reader::new(
            work.part.at,
            Some(source.bytes.into()),
            source.syntax.delimiter,
        )
        .reusing(self.reader.take());
        let mut watch = self.watch(work);
        let mut start = source.start;
        let mut statements_left = source.statements;
        while statements_left > 0 {
            let mut at = work.part.at;
            let text = if source.statements == 1 {
                // The scan has found its end already.
                reader.whole(store).map_err(unreadable)?
            } else {
                let item = reader.next(store, lexing).map_err(unreadable)?;
                match item.scanned {
                    Scanned::Statement(_) => at = item.at,
                    Scanned::End | Scanned::Fault(_) => {
                        let problem = Problem::failed("the input changed while it was being read");
                        return Err(problem.at(store.locate(at)).into());
                    }
                    _ => continue,
                }
                item.text
            };
            let as_read = trim_end(text);
            let end = source
                .file
                .as_ref()
                .map_or(start.after(as_read), |file| file.end);
            watch.place.at = at;
            watch.place.start = Some(start);
            let statement = Statement {
                text: &self.context.edits.apply(as_read, lexing, start),
                watch,
                end,
                source,
            };
            action(self, statement)?;
            start = end;
            statements_left -= 1;
        }
        self.reader = Some(reader);
        Ok(())
    }

    pub(super) fn send(&mut self, statement: Statement) -> Result<(), Fault> {
        self.check_escaping(statement)?;
        let watch = statement.watch;
        if let Some(file) = &statement.source.file {
            return self.send_with_file(statement.text, **file, watch);
        }
        self.batch
            .push_watched(statement.text, watch, statement.source.replies)?;
        // Such a statement ends its request, so it has been answered.
        if watch.verb == Verb::RunUnknown && self.context.control.server.reports_escaping() {
            self.server_escapes = Some(self.batch.backslash_escapes());
        } else if watch.verb == Verb::ApplySettings {
            self.server_escapes = None;
        }
        Ok(())
    }

    /// The scan split the input under one rule for backslashes. If the server now follows the other,
    /// the client would have split it elsewhere.
    fn check_escaping(&self, statement: Statement) -> Result<(), Problem> {
        let scan_escapes = statement.source.syntax.lexing.backslash_escapes;
        if self.server_escapes != Some(!scan_escapes) || !statement.text.contains(&b'\\') {
            return Ok(());
        }
        let message = "a computed or refused sql_mode has left NO_BACKSLASH_ESCAPES otherwise \
                       than could be foreseen when the input was split";
        Err(Problem::failed(message)
            .at(self.context.store.locate(statement.watch.place.at))
            .hint("set sql_mode to a literal before this line"))
    }

    fn send_with_file(&mut self, text: &[u8], file: LocalFile, watch: Watch) -> Result<(), Fault> {
        let store = self.context.store.clone();
        // The driver passes on only that the upload failed, so the cause comes back this way.
        let (cause_sender, cause) = crossbeam_channel::bounded(1);
        let upload: Upload = Box::new(move |output| {
            let mut write_error = None;
            let read = store.read_range(file.id, file.start..file.start + file.bytes, |piece| {
                output.write_all(piece).map_err(|error| {
                    write_error = Some(error);
                    Problem::failed("the upload failed")
                })
            });
            match (write_error, read) {
                (Some(error), _) => Err(error),
                (None, Err(problem)) => {
                    let _ = cause_sender.send(problem);
                    Err(io::ErrorKind::Other.into())
                }
                (None, Ok(())) => Ok(()),
            }
        });
        let result = self.batch.upload(text, watch, file.bytes, upload);
        match cause.try_recv() {
            Ok(problem) => Err(unreadable(problem).into()),
            Err(_) => result,
        }
    }
}

/// The exit code for a refused input promises that the target was not touched, and by now it has been.
fn unreadable(problem: Problem) -> Problem {
    Problem {
        exit: Exit::Failed,
        ..problem
    }
}
