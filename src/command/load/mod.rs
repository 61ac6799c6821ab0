//! Loads a script into the databases that it names, phase by phase: look at the target, plan, check, run, clean up.
//!
//! Nothing is written before the checks have passed, but for the checks' own scratch tables and two repairs
//! to an earlier run's work: a crashed MyISAM table is repaired so that it can be counted, and a journal that
//! can no longer be resumed gets its owed indexes built.

mod execute;
mod notes;
mod prepare;

use std::collections::HashSet;

use crate::command::cluster;
use crate::command::destinations::may_write_to;
use crate::command::detours;
use crate::command::dump::{Dump, summarise, survey_target};
use crate::command::hold::Hold;
use crate::command::preflight;
use crate::command::preflight::trials::{Leftovers, ScratchPlace};
use crate::command::resume::{self, Start, Target};
use crate::control::Control;
use crate::error::{Problem, Result};
use crate::event::{Event, Progress, Reporter};
use crate::execute::context::NewJournal;
use crate::execute::coordinator::Past;
use crate::journal::Journal;
use crate::journal::lease::Exclusion;
use crate::options::Options;
use crate::plan::Plan;
use crate::plan::journal_home::JournalHome;
use crate::script::Script;
use crate::script::segment::{OtherKind, SegmentId};
use crate::target::{Capabilities, Survey};
use notes::{advise, report_failed_checks};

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
            // Whoever looks into an unfinished restore must not take its journal away.
            let only_queries = script.only_queries();
            journals.retain(|journal| {
                !only_queries && may_write_to(&journal.database, script, options)
            });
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

        let mut misfits = preflight::misfit_csv_values(dump, plan, control)?;
        misfits.extend(preflight::values_that_would_be_lost(dump, plan, control)?);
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
