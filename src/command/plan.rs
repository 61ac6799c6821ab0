//! `plan`: what would run, and what is serial and why. It needs no server.

use std::time::Instant;

use index_vec::IndexVec;

use super::dump::{Dump, UnreadDump, summarise};
use super::{destinations, force, translation};
use crate::error::Result;
use crate::event::{Event, ObjectReport, Reporter, SerialReport, Status, TaskReport};
use crate::options::Options;
use crate::plan::analyze::Analysis;
use crate::plan::task::ReportLine;
use crate::plan::{self, EarlierWork, Plan, PlanOptions, SerialMode, describe_tasks};
use crate::sql::dialect::Dialect;
use crate::target::Capabilities;

pub fn plan(options: &Options, reporter: &mut Reporter) -> Result<()> {
    let started = Instant::now();
    let options = &force::settle_options(options)?;
    let server = Capabilities::offline(match &options.assumed_version {
        Some(version) => Dialect::assumed(version),
        None => Dialect::MYSQL,
    });
    let dump = UnreadDump::open(options)?.read(&server, options, reporter)?;
    (reporter.emit)(Event::Provenance(dump.script.provenance.clone()));
    translation::report_changes(&dump, server.dialect, options, reporter)?;
    let analysis = force::analyze(&dump.script, &server, None, options);
    let refusals = destinations::refusals(&dump, &analysis, options);
    if !refusals.is_empty() {
        reporter.problems(refusals);
        return Ok(());
    }
    let plan = plan::plan(
        &analysis,
        PlanOptions::new(options, &EarlierWork::default()),
    );
    drop(analysis);
    reporter.summary.planning = started.elapsed();
    summarise(&plan, &mut reporter.summary);

    for report in object_reports(&plan, &dump) {
        (reporter.emit)(Event::Object(report));
    }
    for serial in &plan.serial {
        (reporter.emit)(Event::Serial(SerialReport {
            at: dump.store.locate(serial.at),
            is_span: serial.mode == SerialMode::Range,
            reason: serial.reason.to_string(),
            statements: serial.statements,
        }));
    }
    if options.list_tasks {
        for description in describe_tasks(&plan, |at| dump.store.locate(at).to_string()) {
            (reporter.emit)(Event::Task(TaskReport { description }));
        }
    }
    dump.warn_of_rollback(&plan);
    Ok(())
}

fn object_reports(plan: &Plan, dump: &Dump) -> impl Iterator<Item = ObjectReport> {
    #[derive(Clone, Copy, Default)]
    struct Size {
        rows: u64,
        bytes: u64,
    }
    let mut sizes: IndexVec<ReportLine, Size> =
        plan.objects.iter().map(|_| Size::default()).collect();
    for task in &plan.tasks {
        for part in task.parts() {
            if let Some(subject) = &part.subject {
                sizes[subject.line].rows += part.rows.map_or(0, |rows| rows.in_dump());
                sizes[subject.line].bytes += part.bytes();
            }
        }
    }
    plan.objects
        .iter_enumerated()
        .map(move |(line, object)| ObjectReport {
            rows: sizes[line].rows,
            bytes: sizes[line].bytes,
            ..object.report(line, Status::Planned, &dump.store)
        })
}

/// For a run that finds all its work done.
pub fn report_as_done_earlier(
    dump: &Dump,
    server: &Capabilities,
    options: &Options,
    reporter: &mut Reporter,
) {
    let analysis = Analysis::new(&dump.script, server, None, options.selection.if_exists);
    let nothing = EarlierWork::default();
    let plan = plan::plan(&analysis, PlanOptions::new(options, &nothing));
    for mut report in object_reports(&plan, dump) {
        report.status = Status::AlreadyDone;
        (reporter.emit)(Event::Object(report));
    }
}
