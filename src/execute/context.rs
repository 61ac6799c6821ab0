//! The input as it was read and planned, shared by everything that runs it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::control::Control;
use super::journal::{Header, Journal};
use crate::db::pool::Pool;
use crate::error::{Location, Result};
use crate::event::{ObjectReport, Status, Summary};
use crate::input::parts;
use crate::input::store::Store;
use crate::options::Options;
use crate::plan::objects::ObjectId;
use crate::plan::step::{Reason, Rows, StepId, StepKind};
use crate::plan::task::{Action, Mode, Op};
use crate::plan::{Plan, Scan, scan};
use crate::target::{Profile, Survey};

/// The input, opened and not yet read.
pub struct Opened {
    store: Store,
    script: parts::Input,
}

pub struct Input {
    pub store: Arc<Store>,
    pub scan: Scan,
}

impl Opened {
    pub fn new(options: &Options) -> Result<Opened> {
        let mut store = Store::default();
        Ok(Opened {
            script: parts::Input::open(&options.inputs, &mut store)?,
            store,
        })
    }

    pub fn read(self, profile: &Profile, options: &Options) -> Result<Input> {
        let Opened { mut store, script } = self;
        let scan = scan(&script, &mut store, profile, options)?;
        script
            .warnings
            .iter()
            .chain(&scan.warnings)
            .for_each(|warning| log::warn!("{warning}"));
        Ok(Input {
            store: Arc::new(store),
            scan,
        })
    }
}

impl Input {
    pub fn locate(&self, step: StepId) -> Option<Location> {
        self.scan
            .steps
            .get(step)
            .map(|step| self.store.locate(step.at))
    }

    /// The rows that an op loads.
    pub fn rows(&self, op: &Op) -> Option<&Rows> {
        match &self.scan.steps[op.step].kind {
            StepKind::Rows(rows) if op.action == Action::Run => Some(rows),
            _ => None,
        }
    }

    /// A line of the report with no figures yet.
    pub fn report(&self, plan: &Plan, index: usize, status: Status) -> ObjectReport {
        let (listed, objects) = (plan.findings.listed[index], &self.scan.objects);
        ObjectReport {
            index,
            kind: listed.kind,
            database: objects.database_name(listed.object).into(),
            name: objects[listed.object].name.to_string(),
            at: self.store.locate(self.scan.steps[listed.first].at),
            status,
            rows: 0,
            bytes: 0,
            warnings: 0,
            note: None,
        }
    }

    /// The size of an op's statements, and of the file that they load.
    pub fn bytes(&self, op: &Op) -> u64 {
        let own = matches!(
            op.action,
            Action::Own(_) | Action::BuildIndexes(_) | Action::Replace(_)
        );
        let file = self
            .rows(op)
            .and_then(|rows| rows.file)
            .map_or(0, |file| file.bytes);
        if own {
            0
        } else {
            u64::from(self.scan.steps[op.step].bytes) + file
        }
    }

    pub fn warn_of_rollback(&self, plan: &Plan) {
        for at in plan
            .serial
            .iter()
            .filter(|serial| serial.reason == Reason::Uncommitted)
            .filter_map(|serial| self.locate(serial.cause))
        {
            log::warn!(
                "the script never commits its last transaction (from {at}), so that is rolled back, as with the client"
            );
        }
    }

    /// Notes how much of the plan is parallel.
    pub fn summarise(&self, plan: &Plan, summary: &mut Summary) {
        for task in &plan.tasks {
            let ops = task
                .ops
                .iter()
                .filter(|op| op.object.is_some() && self.bytes(op) > 0);
            let statements: u64 = ops
                .map(|op| u64::from(self.scan.steps[op.step].statements))
                .sum();
            let (count, bytes) = match task.mode {
                Mode::Parallel => (
                    &mut summary.parallel_statements,
                    &mut summary.parallel_bytes,
                ),
                _ => (&mut summary.serial_statements, &mut summary.serial_bytes),
            };
            (*count, *bytes) = (*count + statements, *bytes + task.bytes);
        }
    }
}

/// For each object, its line in the report.
pub fn report_lines(input: &Input, plan: &Plan) -> impl Fn(ObjectId) -> Option<usize> + use<> {
    let mut lines = vec![None; input.scan.objects.len()];
    plan.findings
        .listed
        .iter()
        .enumerate()
        .for_each(|(line, listed)| lines[listed.object.index()] = Some(line));
    move |object| lines[object.index()]
}

/// All that a worker may look at.
pub struct Context<'a> {
    pub options: &'a Options,
    pub input: &'a Input,
    pub plan: &'a Plan,
    pub survey: &'a Survey,
    pub control: &'a Control<'a>,
    pub pool: &'a Pool,
    /// The journal that this run will create, unless it has one already.
    pub new_journal: Option<(Journal, Header)>,
    /// Bytes sent by tasks that have not ended, for the progress bar.
    pub bytes_in_flight: AtomicU64,
}
