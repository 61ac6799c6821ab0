//! The input as every command reads it.

use crate::control::{Control, Timeout};
use crate::db::inspect;
use crate::error::{Location, Result};
use crate::event::{Event, Reporter, Summary};
use crate::input::parts::Input;
use crate::input::store::Store;
use crate::options::Options;
use crate::plan::Plan;
use crate::plan::reason::Reason;
use crate::script::offsets::Cuts;
use crate::script::segment::SegmentId;
use crate::script::{Script, scan};
use crate::target::{Capabilities, Survey};

/// Opening comes before connecting, so that a wrong path is reported first. Reading comes after,
/// because the server's version decides which version comments count.
pub struct UnreadDump {
    input: Input,
    store: Store,
}

pub struct Dump {
    input: Input,
    pub store: Store,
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
            input,
            store,
            script,
        })
    }
}

impl Dump {
    /// Reads the input again if a segment runs across one of these places.
    pub fn cut_at(&mut self, cuts: &Cuts, server: &Capabilities, options: &Options) -> Result<()> {
        if self.script.runs_across(cuts) {
            self.script = scan(
                &self.input,
                &mut self.store,
                server,
                options,
                cuts,
                &mut |_| {},
            )?;
        }
        Ok(())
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
