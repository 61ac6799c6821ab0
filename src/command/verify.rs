//! `verify`: compares the target with what the script should leave, and reports each object.

use std::time::Instant;

use super::absences;
use super::compare::{Wanted, compare};
use super::deep::{Deep, Expected, without_own_objects};
use super::dump::{Dump, UnreadDump, survey_target};
use super::hold::Hold;
use super::preflight::abridged;
use super::shadow::{Role, Workplace};
use super::translation;
use crate::control::{Control, Timeout};
use crate::db::error::unless_refused;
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
use crate::target::Survey;
use crate::target::session::{READ_LATEST, Session};

const DEFAULT_WIDTH: usize = 16;
const PLAIN: [Aspect; 3] = [Aspect::Objects, Aspect::RowCounts, Aspect::Indexes];
const DEEP: [Aspect; 2] = [Aspect::Definitions, Aspect::RowContents];

/// What the script should leave: for each object, its line of the report and what is expected of it.
struct Checklist {
    reports: Vec<ObjectReport>,
    wanted: Vec<Wanted>,
    /// What the target held before the script, if that is known.
    before: Option<Survey>,
}

struct Outcome {
    reports: Vec<ObjectReport>,
    problems: Vec<Problem>,
    compared: Vec<Aspect>,
}

pub fn verify(options: &Options, reporter: &mut Reporter) -> Result<()> {
    let started = Instant::now();
    let unread = UnreadDump::open(options)?;
    let control = Control::connect(options)?;
    reporter.summary.target = Some(control.identity());
    let mut dump = unread.read(&control.server, options, reporter)?;
    translation::report_changes(&dump, control.server.dialect, options, reporter)?;
    let checklist = Checklist::of(&dump, None, &control, options)?;
    reporter.summary.planning = started.elapsed();
    reporter.summary.width = width(options);

    let outcome = checklist.check(&mut dump, &control, None, options)?;
    reporter.summary.compared = outcome.compared;
    for report in outcome.reports {
        if report.status == Status::Differs {
            reporter.summary.exit = Exit::Differs;
        }
        (reporter.emit)(Event::Object(report));
    }
    for mut problem in outcome.problems {
        translation::add_hint(&mut problem, &dump, control.server.dialect, options);
        reporter.problem(problem);
    }
    Ok(())
}

/// For `restore --verify`, whose objects have had their lines. A difference is a problem.
pub fn verify_restored(
    dump: &mut Dump,
    before: Option<Survey>,
    hold: &Hold,
    options: &Options,
    reporter: &mut Reporter,
) -> Result<()> {
    let checklist = Checklist::of(dump, before, hold.control, options)?;
    let outcome = checklist.check(dump, hold.control, Some(hold), options)?;
    reporter.summary.compared = outcome.compared;
    let mut differences = Vec::new();
    for report in outcome.reports {
        let database = report
            .database
            .strip_suffix(Role::New.suffix())
            .unwrap_or(&report.database);
        let subject = match report.kind {
            ObjectKind::Database => format!("database {database}"),
            kind => format!("{} {database}.{}", kind.as_str(), report.name),
        };
        let note = report.note.unwrap_or_default();
        if report.status == Status::Differs {
            let message = format!("{subject} differs from the dump: {note}");
            differences.push(Problem::new(Exit::Differs, message).at(report.at));
        } else if report.status == Status::NotJudged && report.kind != ObjectKind::Statement {
            log::warn!("{subject} is not judged: {note}");
            reporter.summary.unjudged += 1;
        }
    }
    reporter.problems(abridged(differences, "objects that differ"));
    reporter.problems(outcome.problems);
    Ok(())
}

impl Checklist {
    fn of(
        dump: &Dump,
        before: Option<Survey>,
        control: &Control,
        options: &Options,
    ) -> Result<Checklist> {
        let analysis = Analysis::new(
            &dump.script,
            &control.server,
            before.as_ref(),
            options.selection.if_exists,
        );
        let nothing = EarlierWork::default();
        let objects = plan::plan(&analysis, PlanOptions::new(options, &nothing)).objects;
        let expectations = analysis.expectations_after(|_| true);

        let mut checklist = Checklist {
            reports: Vec::new(),
            wanted: Vec::new(),
            before: None,
        };
        for (line, object) in objects.iter_enumerated() {
            if object.kind != ObjectKind::Statement && object.name.database.is_empty() {
                return Err(Problem::new(
                    Exit::Usage,
                    "the dump names no database for this statement",
                )
                .at(dump.store.locate(object.at))
                .hint("give one with -D (--database)"));
            }
            let mut expectation = expectations[object.id].clone();
            // The plan also knows the databases that the script uses without creating them.
            if object.kind == ObjectKind::Database && object.end_state == EndState::Exists {
                expectation.kind = Some(ObjectKind::Database);
            }
            checklist
                .reports
                .push(object.report(line, Status::Same, &dump.store));
            checklist.wanted.push(Wanted {
                object: object.id,
                expectation,
            });
        }
        Ok(Checklist {
            before,
            ..checklist
        })
    }

    fn check(
        mut self,
        dump: &mut Dump,
        control: &Control,
        hold: Option<&Hold>,
        options: &Options,
    ) -> Result<Outcome> {
        let mut survey = survey_target(&dump.script, control)?;
        let journal_name = Journal::name_for(&dump.script.objects);
        let journals = Journal::take_from(&mut survey, &journal_name, &dump.script.named_databases);
        let mut expected = None;
        if options.verify_deep {
            dump.script.objects.add_surveyed(&survey);
            let before = self.before.take();
            let before = before.unwrap_or_else(|| without_own_objects(&dump.script, &survey));
            let found = Expected::of(
                &dump.script,
                &control.server,
                before,
                options.selection.if_exists,
            );
            for id in found.settle_doubts(&mut self.wanted, &dump.script, &survey) {
                let (name, made) = (&dump.script.objects[id], &found.staging.made[&id]);
                let at = dump.locate(made.created_by);
                let index = self.reports.len();
                self.reports.push(ObjectReport::new(
                    index,
                    made.kind,
                    &name.database,
                    &name.name,
                    at,
                    Status::Same,
                ));
            }
            expected = Some(found);
        }

        let workplace = workplace(control, options)?;
        let mut verdicts = compare(
            &dump.script.objects,
            &self.wanted,
            &survey,
            control,
            &workplace.pool,
        )?;
        let hidden = absences::excuse(&self.wanted, &mut verdicts, dump, &workplace)?;
        let mut outcome = Outcome {
            reports: self.reports,
            problems: Vec::from_iter(hidden),
            compared: PLAIN.to_vec(),
        };
        if let Some(expected) = &expected {
            let deep = Deep::new(dump, options, &workplace, expected, &survey);
            outcome
                .problems
                .extend(deep.compare(&self.wanted, &mut verdicts, hold)?);
            if outcome.problems.is_empty() {
                outcome.compared.extend(DEEP);
            }
        }

        for (report, verdict) in outcome.reports.iter_mut().zip(verdicts) {
            report.rows = verdict.rows;
            if !verdict.differences.is_empty() {
                report.status = Status::Differs;
                report.note = Some(verdict.differences.join(", "));
            } else if verdict.not_judged.is_some() {
                report.status = Status::NotJudged;
                report.note = verdict.not_judged;
            }
        }
        for journal in journals {
            let message = format!(
                "the target holds {}, the journal of an unfinished restore",
                journal.shown()
            );
            let problem =
                Problem::new(Exit::Differs, message).hint("finish it with restow restore --resume");
            outcome.problems.push(problem);
        }
        Ok(outcome)
    }
}

fn width(options: &Options) -> usize {
    let asked = options
        .ddl_concurrency
        .map(|width| width.get().min(MAX_CONNECTIONS));
    asked.unwrap_or(DEFAULT_WIDTH).min(connections_that_fit())
}

/// What a deep comparison writes stays out of the binary log, if the account may keep it out.
fn workplace<'a>(control: &'a Control, options: &Options) -> Result<Workplace<'a>> {
    let server = &control.server;
    let mut settings = server.without_time_limits();
    settings.push("autocommit=1".into());
    if server.is_galera() {
        settings.push(READ_LATEST.into());
    }
    let session_locks = SessionLocks {
        prefix: format!("restow:{}", control.run_id),
        can_kill: false,
    };
    let mut session = Session::plain();
    if options.verify_deep && server.text("log_bin") == "ON" {
        let tried = control.with_retries("check the target", Timeout::Short, |connection| {
            unless_refused(connection.run("SET sql_log_bin=0,sql_log_bin=@@sql_log_bin"))
        })?;
        if tried.is_some() {
            session = session.with("sql_log_bin", "0");
        }
    }
    Ok(Workplace {
        control,
        pool: Pool::new(
            control.connector.clone(),
            server,
            width(options),
            settings.join(","),
            session_locks,
        )?,
        session,
    })
}
