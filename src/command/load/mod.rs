//! Loads a script into the databases that it names, phase by phase: look at the target, plan, check, run, clean up.
//!
//! Nothing is written before the checks have passed, but for the checks' own scratch tables and two repairs
//! to an earlier run's work: a crashed MyISAM table is repaired so that it can be counted, and a journal that
//! can no longer be resumed gets its owed indexes built.

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;

use super::advice::add_advice;
use super::audit::audit;
use super::cluster;
use super::destinations::{self, may_write_to};
use super::detours;
use super::dump::{Dump, summarise, survey_target};
use super::force;
use super::hold::Hold;
use super::preflight;
use super::preflight::trials::{self, Leftovers, ScratchPlace};
use super::resume::{self, Distrust, Start, Target};
use super::shadow;
use super::stale::StaleJournal;
use crate::control::{Control, Timeout};
use crate::db::error::unless_refused;
use crate::db::kill;
use crate::db::pool::Pool;
use crate::error::{Exit, Problem, Result};
use crate::event::{Aspect, Event, Progress, Reporter};
use crate::execute::concurrency::Width;
use crate::execute::context::{Context, NewJournal};
use crate::execute::coordinator::{self, Past, Run};
use crate::execute::hints::START_OVER;
use crate::journal::Journal;
use crate::journal::lease::Exclusion;
use crate::options::{JournalMode, Options};
use crate::plan::analyze::Analysis;
use crate::plan::journal_home::{JournalHome, journal_home};
use crate::plan::task::{ByteRange, Offset, RangeSet};
use crate::plan::{self, EarlierWork, Obstacle, Plan, PlanOptions};
use crate::script::Script;
use crate::script::segment::{OtherKind, SegmentId};
use crate::sql::names::ObjectKind;
use crate::target::session::KEEP_ALL_WARNINGS;
use crate::target::{Capabilities, Survey};

pub struct Load<'a> {
    options: &'a Options,
    hold: &'a Hold<'a>,
    control: &'a Control<'a>,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Restore,
    /// To see what the script leaves. It may have an assignment to `timestamp`, for every session.
    Replay(Option<&'static str>),
}

/// How the target stands before a load.
pub struct Outset {
    start: Start,
    /// Without restow's own tables.
    now: Survey,
    leftovers: Leftovers,
}

impl Outset {
    /// The target before the first run's first write.
    pub fn before(&self) -> &Survey {
        match &self.start {
            Start::Resumed(resumed) => &resumed.survey,
            Start::Afresh { .. } => &self.now,
        }
    }

    pub fn is_resumed(&self) -> bool {
        matches!(self.start, Start::Resumed(_))
    }
}

/// A plan, and what it was made from.
struct Prepared {
    plan: Plan,
    /// The target before the first write.
    survey: Survey,
    /// Where the plan creates a journal.
    new_journal: Option<JournalHome>,
    /// The statement that rules a journal out.
    reads_information_schema: Option<SegmentId>,
    past: Past,
    /// What would be written where it must not be.
    refusals: Vec<Problem>,
}

impl<'a> Load<'a> {
    pub fn new(hold: &'a Hold<'a>, options: &'a Options) -> Load<'a> {
        Load {
            options,
            hold,
            control: hold.control,
            purpose: Purpose::Restore,
        }
    }

    pub fn replaying(
        hold: &'a Hold<'a>,
        options: &'a Options,
        clock: Option<&'static str>,
    ) -> Load<'a> {
        Load {
            purpose: Purpose::Replay(clock),
            ..Load::new(hold, options)
        }
    }

    pub fn look(&self, dump: &mut Dump) -> Result<Outset> {
        let options = self.options;
        let control = self.control;
        let journal_name = Journal::name_for(&dump.script.objects);
        let is_unlogged = is_unlogged(&dump.script, &control.server, options);
        let look = || -> Result<(Survey, Vec<Journal>)> {
            let script = &dump.script;
            let mut now = survey_target(script, control)?;
            let mut journals = Journal::take_from(&mut now, &journal_name, &script.named_databases);
            journals.retain(|journal| may_write_to(&journal.database, script, options));
            for journal in &mut journals {
                journal.is_unlogged = is_unlogged;
            }
            Ok((now, journals))
        };
        let (mut now, mut journals) = look()?;
        if !journals.is_empty() && control.exclusion() == Exclusion::Lease {
            cluster::wait_for_earlier_run(&journals, &dump.script.written_databases(), control)?;
            (now, journals) = look()?;
        }
        let leftovers = Leftovers::take_from(&mut now, &dump.script);
        dump.script.objects.add_surveyed(&now);

        let target = Target {
            now: &now,
            control,
            new_pool: &|| self.hold.new_pool(options, &[]),
        };
        let start = resume::choose_start(dump, journals, &target, options)?;
        Ok(Outset {
            start,
            now,
            leftovers,
        })
    }

    pub fn run(&self, outset: Outset, dump: &Dump, reporter: &mut Reporter) -> Result<()> {
        let Outset {
            start,
            now,
            leftovers,
        } = outset;
        let options = self.options;
        let control = self.control;
        let is_unlogged = is_unlogged(&dump.script, &control.server, options);
        let prepared = match &start {
            Start::Resumed(resumed) => Prepared {
                past: Past::Interrupted(resumed.settled.still_begun.clone()),
                ..self.prepare(dump, resumed.survey.clone(), Some(&resumed.earlier))
            },
            Start::Afresh { stale, distrust } => {
                self.prepare_afresh(dump, now, stale, distrust.as_ref(), reporter)?
            }
        };
        if !prepared.refusals.is_empty() {
            reporter.problems(prepared.refusals);
            return Ok(());
        }
        if options.shadow.is_none() {
            let detours = detours::refusals(dump, &prepared.survey, control, options)?;
            if !detours.is_empty() {
                reporter.problems(detours);
                return Ok(());
            }
        }
        let plan = &prepared.plan;
        summarise(plan, &mut reporter.summary);

        let misfits = preflight::misfit_csv_values(dump, plan, control)?;
        if !misfits.is_empty() {
            reporter.problems(misfits);
            return Ok(());
        }

        let has_stale_journal = matches!(&start, Start::Afresh { stale, .. } if !stale.is_empty());
        let pool = self.pool_for(dump, plan)?;
        let place = ScratchPlace::new(&dump.script, &prepared.survey, options, is_unlogged);
        leftovers.remove(&place, control)?;
        let problems = self.check(dump, &prepared, &place, &pool, has_stale_journal)?;
        if !problems.is_empty() {
            report_failed_checks(problems, options, reporter);
            if !options.keep_going {
                return Ok(());
            }
        }
        if self.purpose == Purpose::Restore {
            advise(dump, &prepared, &control.server, options);
        }
        control.check_stop()?;

        announce_writing(reporter);
        reporter.summary.resumable = has_stale_journal || matches!(start, Start::Resumed(_));
        let header = resume::header(&dump.script, options);
        match start {
            Start::Resumed(resumed) => resumed.take_over(&header, control)?,
            Start::Afresh { stale, .. } => {
                // Under --force a DROP may fail, and its table must not stay without its indexes.
                let none = HashSet::new();
                let dropped = if options.force {
                    &none
                } else {
                    &plan.findings.dropped
                };
                for journal in &stale {
                    journal.build_owed_indexes(&dump.script, dropped, control)?;
                    journal.remove(control)?;
                }
            }
        }
        let new_journal = prepared.new_journal.map(|home| NewJournal {
            journal: Journal {
                database: dump.script.objects[home.database].name.to_string(),
                name: Journal::name_for(&dump.script.objects),
                is_unlogged,
            },
            header,
            survey: &prepared.survey,
        });
        self.execute(dump, &prepared, &pool, new_journal, reporter)
    }

    /// All that stands in the plan's way.
    fn check(
        &self,
        dump: &Dump,
        prepared: &Prepared,
        place: &ScratchPlace,
        pool: &Pool,
        has_stale_journal: bool,
    ) -> Result<Vec<Problem>> {
        let (options, control) = (self.options, self.control);
        let Prepared { plan, survey, .. } = prepared;
        if options.force {
            return Ok(force::obstacles(
                dump,
                plan,
                survey,
                &control.server,
                options,
            ));
        }
        let mut problems = preflight::obstacles(dump, plan, has_stale_journal);
        problems.extend(preflight::unmet_needs(dump, plan, control, options)?);
        if trials::are_due(&dump.script, plan, survey) {
            let if_exists = options.selection.if_exists;
            let analysis = Analysis::new(&dump.script, &control.server, Some(survey), if_exists);
            let refused =
                trials::refused_definitions(dump, &analysis, place, control, pool, &problems)?;
            problems.extend(refused);
        }
        Ok(problems)
    }

    /// `earlier` is `Some` if the run goes on from a journal, and so needs no new one.
    fn prepare(&self, dump: &Dump, survey: Survey, earlier: Option<&EarlierWork>) -> Prepared {
        let script = &dump.script;
        let options = self.options;
        let server = &self.control.server;
        let analysis = force::analyze(script, server, Some(&survey), options);
        let mut new_journal = None;
        let mut reads_information_schema = None;
        if earlier.is_none() && options.journal != JournalMode::Off {
            reads_information_schema = analysis.reads_information_schema;
            if reads_information_schema.is_none() {
                new_journal = journal_home(&analysis, |name| may_write_to(name, script, options));
            }
        }
        let nothing = EarlierWork::default();
        let plan_options = PlanOptions {
            new_journal,
            ..PlanOptions::new(options, earlier.unwrap_or(&nothing))
        };
        let refusals = match &options.shadow {
            Some(scope) => Vec::from_iter(shadow::escapes(dump, &analysis, scope)),
            None => destinations::refusals(dump, &analysis, options),
        };
        Prepared {
            plan: plan::plan(&analysis, plan_options),
            refusals,
            survey,
            new_journal,
            reads_information_schema,
            past: Past::Nothing,
        }
    }

    fn prepare_afresh(
        &self,
        dump: &Dump,
        now: Survey,
        stale: &[StaleJournal],
        distrust: Option<&Distrust>,
        reporter: &mut Reporter,
    ) -> Result<Prepared> {
        let script = &dump.script;
        let mut prepared = self.prepare(dump, now, None);
        if !prepared.refusals.is_empty() {
            return Ok(prepared);
        }
        let findings = &prepared.plan.findings;
        if let Some(Distrust {
            message,
            is_curable,
        }) = distrust
        {
            let Some(object) = findings.builds_on else {
                log::warn!("{message}; starting afresh");
                return Ok(prepared);
            };
            // No run will finish those tables now, and the user may go on with them as they are.
            if !is_curable && stale.iter().any(StaleJournal::owes_indexes) {
                reporter.summary.resumable = true;
                announce_writing(reporter);
                for journal in stale {
                    journal.build_owed_indexes(script, &findings.dropped, self.control)?;
                }
            }
            let name = &script.objects[object];
            let message = format!(
                "{message}; and cannot start afresh, because the dump does not drop {name}"
            );
            return Err(Problem::failed(message).hint(START_OVER));
        }

        let mut in_the_way = HashSet::new();
        for (_, obstacle) in &findings.obstacles {
            if let Obstacle::Exists(ObjectKind::Database, database) = *obstacle {
                in_the_way.insert(&*script.objects[database].name);
            }
        }
        if self.options.journal == JournalMode::Resume
            && resume::forget_leftover_databases(&mut prepared.survey, &in_the_way)
        {
            prepared = self.prepare(dump, prepared.survey, None);
            prepared.past = Past::Interrupted(Vec::new());
        }
        Ok(prepared)
    }

    fn pool_for(&self, dump: &Dump, plan: &Plan) -> Result<Pool> {
        let server = &self.control.server;
        let mut settings = Vec::new();
        // A warning whose text cannot be read would fail the run.
        if (self.options.strict || dump.store.has_rows_files()) && self.may_keep_all_warnings()? {
            settings.push(KEEP_ALL_WARNINGS);
        }
        let may_give_auto_random =
            plan.findings.has_auto_random || server.is_off("allow_auto_random_explicit_insert");
        if server.has_auto_random() && may_give_auto_random {
            settings.push("allow_auto_random_explicit_insert=1");
        }
        if let Purpose::Replay(clock) = self.purpose {
            settings.extend(clock);
        }
        self.hold.new_pool(self.options, &settings)
    }

    /// MySQL demands a global privilege for that.
    fn may_keep_all_warnings(&self) -> Result<bool> {
        let sql = format!("SET {KEEP_ALL_WARNINGS}");
        self.control
            .with_retries("check the target", Timeout::Short, |connection| {
                Ok(unless_refused(connection.run(&sql))?.is_some())
            })
    }

    fn execute(
        &self,
        dump: &Dump,
        prepared: &Prepared,
        pool: &Pool,
        new_journal: Option<NewJournal>,
        reporter: &mut Reporter,
    ) -> Result<()> {
        let control = self.control;
        let context = Context {
            store: &dump.store,
            edits: &dump.script.edits,
            control,
            pool,
            is_strict: self.options.strict,
            force: force::for_workers(dump, self.options),
            new_journal,
            bytes_sent_by_running_tasks: AtomicU64::new(0),
        };
        let run = Run {
            plan: &prepared.plan,
            options: self.options,
            width: match self.options.ddl_concurrency {
                Some(_) => Width::fixed(self.hold.pool_size),
                None => Width::auto(self.hold.pool_size),
            },
            past: &prepared.past,
            long_waits: self.hold.long_waits,
        };
        control.forget_reconnections();
        let result = coordinator::run(&context, run, reporter);
        reporter.summary.resumable = control.journal().is_some() && control.taken_over().is_none();
        add_advice(&mut reporter.summary, result?, &dump.script, &prepared.plan);
        pool.close_idle();
        if reporter.summary.exit == Exit::Done {
            reporter.summary.compared = vec![Aspect::RowCounts];
            return self.finish(&dump.script, &prepared.survey, pool, reporter);
        }
        if control.watchdog().has_stopped_pooled() && control.taken_over().is_none() {
            // The server would otherwise go on with an index build that nobody waits for. If this
            // fails, the next run ends those sessions.
            let _ = control.try_once(Timeout::Short, |connection| {
                kill::end_all_sessions(connection, pool.session_locks())
            });
        }
        Ok(())
    }

    /// After every task has succeeded: makes sure that the work is still there, and removes the journal.
    fn finish(
        &self,
        script: &Script,
        before: &Survey,
        pool: &Pool,
        reporter: &mut Reporter,
    ) -> Result<()> {
        let control = self.control;
        let was_solo = control.is_solo();
        control.leave_solo();
        control.with_retries("lock the target", Timeout::Short, |connection| {
            control.take_locks(connection)
        })?;

        // After running solo the control connection always connects again, so that says nothing.
        let server_may_have_crashed =
            control.has_reconnected() && (!was_solo || reporter.summary.retries > 0);
        if server_may_have_crashed {
            let if_exists = self.options.selection.if_exists;
            let analysis = Analysis::new(script, &control.server, Some(before), if_exists);
            let everything = EarlierWork {
                done: RangeSet::new(vec![ByteRange {
                    start: Offset(0),
                    end: script.end,
                }]),
                ..EarlierWork::default()
            };
            let lost = audit(
                &analysis,
                &everything,
                &survey_target(script, control)?,
                control,
                pool,
            )?;
            if !lost.is_empty() {
                let message = format!(
                    "the server has lost work that it had acknowledged, perhaps in a crash: {}",
                    lost.join("; ")
                );
                return Err(Problem::new(Exit::Differs, message).hint("run the restore again"));
            }
        }
        if let Some(journal) = control.take_journal() {
            control.with_retries("remove the journal", Timeout::Short, |connection| {
                journal.remove(connection)
            })?;
        }
        reporter.summary.resumable = false;
        Ok(())
    }
}

/// The first report of progress tells the caller that the target may have changed.
pub fn announce_writing(reporter: &mut Reporter) {
    (reporter.emit)(Event::Progress(Progress::default()));
}

/// Whether all that the restore writes stays out of the binary log by its own doing. Administration
/// does not count: a dump switches the log off only after its first `SET GLOBAL`. A replayed binary log
/// is taken to stay out too, since the journal would add GTIDs that its source does not have.
pub fn is_unlogged(script: &Script, server: &Capabilities, options: &Options) -> bool {
    if options.selection.skip_binlog {
        return true;
    }
    let mut writes_anything = false;
    for segment in &script.segments {
        // All from here on is one serial range, which writes no marks among its own statements.
        if script.gives_gtids && segment.kind.other_kind() == Some(&OtherKind::Unknown) {
            return server.text("log_bin") == "ON";
        }
        let is_administration = segment
            .kind
            .other_kind()
            .is_some_and(OtherKind::is_administration);
        if segment.kind.object().is_some() && !is_administration {
            if script.session(segment).is_on("sql_log_bin", server) {
                return false;
            }
            writes_anything = true;
        }
    }
    writes_anything && !server.is_off("sql_log_bin")
}

fn report_failed_checks(problems: Vec<Problem>, options: &Options, reporter: &mut Reporter) {
    if !options.keep_going {
        return reporter.problems(problems);
    }
    for problem in &problems {
        log::warn!("{problem}");
    }
    // A setting is sent only with the work under it, so a refused one might cause no other failure.
    let found = match problems.len() {
        1 => "a problem".into(),
        many => format!("{many} problems"),
    };
    let message = format!("the checks found {found}; going on because of --keep-going");
    reporter.problem(Problem::failed(message));
}

/// Says what the user may not expect of this run.
fn advise(dump: &Dump, prepared: &Prepared, server: &Capabilities, options: &Options) {
    dump.warn_of_rollback(&prepared.plan);
    if options.force {
        log::info!("with --force the script runs on one connection, and cannot be resumed");
    } else if options.journal == JournalMode::Off {
        log::info!(
            "without a journal this run cannot be resumed, and a lost answer to a COMMIT ends it"
        );
    } else if let Some(segment) = prepared.reads_information_schema {
        log::info!(
            "no journal is kept, because {} reads information_schema and would see it; this run cannot be resumed",
            dump.locate(segment)
        );
    }
    if server.is_off("tidb_enable_fast_create_table") {
        log::info!(
            "SET GLOBAL tidb_enable_fast_create_table=ON would let TiDB create tables faster"
        );
    }
    if server.is_galera() && prepared.new_journal.is_none() && !prepared.plan.findings.is_resumed {
        log::warn!(
            "without a journal, a second restore into the same databases would not be noticed"
        );
    }
    cluster::warn_of_unreplicated_tables(dump, &prepared.plan, &prepared.survey, server);
    // A swap has said this under the live names.
    if options.shadow.is_none() {
        destinations::warn_of_other_databases(&dump.script, &prepared.survey);
    }
    for serial in &prepared.plan.serial {
        log::debug!(
            "{} is serial: {}",
            dump.store.locate(serial.at),
            serial.reason
        );
    }
}
