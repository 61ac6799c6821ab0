//! The input as every command reads it.

use std::ops::ControlFlow;
use std::sync::Arc;

use crate::control::{Control, Timeout};
use crate::db::inspect;
use crate::error::{Location, Problem, Result};
use crate::event::{Event, Reporter, Summary};
use crate::input::parts::{Author, Input, Origin};
use crate::input::reader::Reader;
use crate::input::store::{FileId, Position, Store};
use crate::options::Options;
use crate::plan::Plan;
use crate::plan::reason::Reason;
use crate::script::offsets::Cuts;
use crate::script::segment::{SegmentId, Syntax};
use crate::script::{Script, dumped_server, scan};
use crate::sql::dialect::{Dialect, Lexing};
use crate::sql::split::{Scanned, trim_end};
use crate::target::{Capabilities, Survey};

/// Opening comes before connecting, so that a wrong path is reported first. Reading comes after,
/// because the server's version decides which version comments count.
pub struct UnreadDump {
    input: Input,
    store: Store,
}

pub struct Dump {
    input: Arc<Input>,
    pub store: Arc<Store>,
    pub script: Script,
}

impl UnreadDump {
    pub fn open(options: &Options) -> Result<UnreadDump> {
        let mut store = if options.hash_inputs {
            Store::with_digests()?
        } else {
            Store::default()
        };
        let input = Input::open(options, &mut store)?;
        Ok(UnreadDump { input, store })
    }

    /// The server that the first header names. This reads only the start of the input.
    pub fn dumped_server(&mut self, options: &Options) -> Result<Option<Dialect>> {
        dumped_server(&self.input, &mut self.store, options)
    }

    pub fn read(
        self,
        server: &Capabilities,
        options: &Options,
        reporter: &mut Reporter,
    ) -> Result<Dump> {
        let UnreadDump { input, mut store } = self;
        let on_progress = &mut |bytes| (reporter.emit)(Event::Reading(bytes));
        let script = scan(
            &input,
            &mut store,
            server,
            options,
            &Cuts::default(),
            on_progress,
        )?;
        reporter.summary.inputs = store.take_digests();
        for warning in &script.warnings {
            log::warn!("{warning}");
        }
        Ok(Dump {
            input: Arc::new(input),
            store: Arc::new(store),
            script,
        })
    }
}

impl Dump {
    /// Reads the input again if a segment runs across one of these places.
    pub fn cut_at(&mut self, cuts: &Cuts, server: &Capabilities, options: &Options) -> Result<()> {
        if self.script.runs_across(cuts) {
            *self = self.read_again(cuts, server, options)?;
        }
        Ok(())
    }

    /// The same input, as other options make it.
    pub fn read_again(
        &self,
        cuts: &Cuts,
        server: &Capabilities,
        options: &Options,
    ) -> Result<Dump> {
        let mut store = self.store.share();
        let script = scan(&self.input, &mut store, server, options, cuts, &mut |_| {})?;
        Ok(Dump {
            input: self.input.clone(),
            store: Arc::new(store),
            script,
        })
    }

    /// Calls `action` with each statement of a segment, as a restore would send it.
    pub fn for_each_statement(
        &self,
        id: SegmentId,
        mut action: impl FnMut(&[u8], Lexing) -> ControlFlow<()>,
    ) -> Result<()> {
        self.for_each_statement_at(id, |text, lexing, _| action(text, lexing))
    }

    /// The same, with where each starts.
    pub fn for_each_statement_at(
        &self,
        id: SegmentId,
        mut action: impl FnMut(&[u8], Lexing, Position) -> ControlFlow<()>,
    ) -> Result<()> {
        let segment = &self.script.segments[id];
        let Syntax { delimiter, lexing } = self.script.syntaxes[segment.syntax];
        let mut reader = Reader::new(segment.at, Some(segment.bytes.into()), delimiter);
        let mut statements_left = segment.statements;
        let mut start = segment.start;
        while statements_left > 0 {
            let mut at = segment.at;
            let text = if segment.statements == 1 {
                reader.whole(&self.store)?
            } else {
                let item = reader.next(&self.store, lexing)?;
                match item.scanned {
                    Scanned::Statement(_) => at = item.at,
                    Scanned::End | Scanned::Fault(_) => {
                        let problem = Problem::failed("the input changed while it was being read");
                        return Err(problem.at(self.locate(id)));
                    }
                    _ => continue,
                }
                item.text
            };
            let as_read = trim_end(text);
            let as_sent = self.script.edits.apply(as_read, lexing, start);
            if action(&as_sent, lexing, at).is_break() {
                break;
            }
            start = start.after(as_read);
            statements_left -= 1;
        }
        Ok(())
    }

    /// The text of a segment that is one statement, such as a `CREATE`.
    pub fn statement(&self, id: SegmentId) -> Result<Vec<u8>> {
        let mut statement = Vec::new();
        self.for_each_statement(id, |text, _| {
            statement = text.to_vec();
            ControlFlow::Break(())
        })?;
        Ok(statement)
    }

    /// The file that holds `--init-command`.
    pub fn init_command(&self) -> Option<FileId> {
        let mut parts = self.input.parts.iter();
        match parts.find(|part| part.author == Author::User)?.origin {
            Origin::Open(file) => Some(file),
            _ => None,
        }
    }

    pub fn lexing(&self, id: SegmentId) -> Lexing {
        self.script.syntaxes[self.script.segments[id].syntax].lexing
    }

    pub fn locate(&self, segment: SegmentId) -> Location {
        self.store.locate(self.script.segments[segment].at)
    }

    pub fn warn_of_rollback(&self, plan: &Plan) {
        for serial in &plan.serial {
            if serial.reason == Reason::Uncommitted {
                log::warn!(
                    "the script never commits its last transaction (from {}), \
                     so that is rolled back, as with the client",
                    self.store.locate(serial.at)
                );
            }
        }
    }
}

/// Asks what the target holds in the databases that the script names.
pub fn survey_target(script: &Script, control: &Control) -> Result<Survey> {
    control.with_retries("look at the target", Timeout::Long, |connection| {
        inspect::survey(
            connection,
            &script.named_databases,
            &script.qualifiers,
            &control.server,
        )
    })
}

/// Notes in the summary how much of the plan is parallel.
pub fn summarise(plan: &Plan, summary: &mut Summary) {
    let mut statements = 0;
    let mut bytes = 0;
    for task in &plan.tasks {
        for part in task.parts() {
            bytes += part.bytes();
            if let (Some(_), Some(source)) = (&part.subject, part.source()) {
                statements += u64::from(source.statements);
            }
        }
    }
    summary.serial_statements = plan.serial.iter().map(|serial| serial.statements).sum();
    summary.serial_bytes = plan.serial.iter().map(|serial| serial.bytes).sum();
    summary.parallel_statements = statements - summary.serial_statements;
    summary.parallel_bytes = bytes - summary.serial_bytes;
}
