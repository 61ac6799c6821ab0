//! Runs a load's plan, and cleans up after it.

use super::{Load, Prepared, Purpose};
use crate::command::advice::add_advice;
use crate::command::audit::audit;
use crate::command::dump::{Dump, survey_target};
use crate::command::force;
use crate::control::Timeout;
use crate::db::error::unless_refused;
use crate::db::kill;
use crate::db::pool::Pool;
use crate::error::{Exit, Problem, Result};
use crate::event::{Aspect, Reporter};
use crate::execute::context::{Context, NewJournal};
use crate::execute::coordinator::{self, Run};
use crate::plan::analyze::Analysis;
use crate::plan::task::{ByteRange, Offset, RangeSet};
use crate::plan::{EarlierWork, Plan};
use crate::script::Script;
use crate::target::Survey;
use crate::target::session::KEEP_ALL_WARNINGS;
use std::sync::atomic::AtomicU64;

impl Load<'_> {
    pub(super) fn pool_for(&self, dump: &Dump, plan: &Plan) -> Result<Pool> {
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

    pub(super) fn execute(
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
