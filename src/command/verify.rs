//! `verify`: compares the target with what the script should leave, and reports each object.

use std::time::Instant;

use super::compare::{Wanted, compare};
use super::dump::{Dump, UnreadDump, survey_target};
use super::plan::object_reports;
use crate::control::Control;
use crate::db::locks::{MAX_CONNECTIONS, SessionLocks};
use crate::db::pool::Pool;
use crate::db::threads::connections_that_fit;
use crate::error::{Exit, Problem, Result};
use crate::event::{Aspect, Event, ObjectReport, Reporter, Status};
use crate::journal::Journal;
use crate::options::Options;
use crate::plan::analyze::Analysis;
use crate::plan::{self, EarlierWork, EndState, PlanOptions};
use crate::sql::names::ObjectKind;
use crate::target::Capabilities;

const DEFAULT_WIDTH: usize = 16;

pub fn verify(options: &Options, reporter: &mut Reporter) -> Result<()> {
    let started = Instant::now();
    let unread = UnreadDump::open(options)?;
    let control = Control::connect(options)?;
    reporter.summary.target = Some(control.identity());
    let dump = unread.read(&control.server, options, reporter)?;
    let analysis = Analysis::new(
        &dump.script,
        &control.server,
        None,
        options.selection.if_exists,
    );
    let objects = plan::plan(
        &analysis,
        PlanOptions::new(options, &EarlierWork::default()),
    )
    .objects;
    let expectations = analysis.expectations_after(|_| true);
    reporter.summary.planning = started.elapsed();

    let mut wanted = Vec::new();
    for object in &objects {
        if object.kind != ObjectKind::Statement && object.name.database.is_empty() {
            return Err(
                Problem::new(Exit::Usage, "the dump names no database for this statement")
                    .at(dump.store.locate(object.at))
                    .hint("give one with -D (--database)"),
            );
        }
        let mut expectation = expectations[object.id].clone();
        // The plan also knows the databases that the script uses without creating them.
        if object.kind == ObjectKind::Database && object.end_state == EndState::Exists {
            expectation.kind = Some(ObjectKind::Database);
        }
        wanted.push(Wanted {
            object: object.id,
            expectation,
        });
    }

    let mut survey = survey_target(&dump.script, &control)?;
    let journal_name = Journal::name_for(&dump.script.objects);
    let journals = Journal::take_from(&mut survey, &journal_name, &dump.script.named_databases);
    let width = options
        .ddl_concurrency
        .map_or(DEFAULT_WIDTH, |width| width.get().min(MAX_CONNECTIONS))
        .min(connections_that_fit());
    reporter.summary.width = width;
    let session_locks = SessionLocks {
        prefix: format!("restow:{}", control.run_id),
        can_kill: false,
    };
    let pool = Pool::new(
        control.connector.clone(),
        &control.server,
        width,
        "autocommit=1".into(),
        session_locks,
    )?;
    let verdicts = compare(&dump.script.objects, &wanted, &survey, &control, &pool)?;
    reporter.summary.compared = vec![Aspect::Objects, Aspect::RowCounts, Aspect::Indexes];

    for ((line, object), verdict) in objects.iter_enumerated().zip(verdicts) {
        let mut report = object.report(line, Status::Same, &dump.store);
        report.rows = verdict.rows;
        if !verdict.differences.is_empty() {
            report.status = Status::Differs;
            report.note = Some(verdict.differences.join(", "));
            reporter.summary.exit = Exit::Differs;
        } else if let Some(reason) = verdict.not_judged {
            report.status = Status::NotJudged;
            report.note = Some(reason.into());
        }
        (reporter.emit)(Event::Object(report));
    }
    for journal in journals {
        let message = format!(
            "the target holds {}, the journal of an unfinished restore",
            journal.shown()
        );
        reporter.problem(
            Problem::new(Exit::Differs, message).hint("finish it with restow restore --resume"),
        );
    }
    Ok(())
}

/// Reports every object of the script with one status.
pub fn report_all_as(
    status: Status,
    dump: &Dump,
    server: &Capabilities,
    options: &Options,
    reporter: &mut Reporter,
) {
    let analysis = Analysis::new(&dump.script, server, None, options.selection.if_exists);
    let nothing = EarlierWork::default();
    let plan = plan::plan(&analysis, PlanOptions::new(options, &nothing));
    for report in object_reports(&plan, dump) {
        (reporter.emit)(Event::Object(ObjectReport { status, ..report }));
    }
}

pub fn verify_restored(
    _: &mut Dump,
    _: &super::hold::Hold,
    _: &Options,
    _: &mut Reporter,
) -> Result<()> {
    Err(Problem::new(Exit::Usage, "--verify is not built yet"))
}
