//! The switch: drops the live triggers, renames the tables, and runs the steps.
//!
//! It runs on a pooled connection, whose session the next attempt or the next run ends before it looks at the
//! markers. So it never meets a `RENAME TABLE` that is still on its way.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use super::steps::{Steps, TableLocks, UNLOCK, lock_sql};
use super::{Database, Swap};
use crate::control::retry::{RetryBudget, backoff};
use crate::control::{Timeout, lock_holders};
use crate::db::connection::Connection;
use crate::db::error::{DbError, ErrorClass};
use crate::db::locks::SessionLock;
use crate::db::pool::{Liveness, Wanted};
use crate::db::{codes, definitions, inspect};
use crate::error::{Exit, Problem, Result};
use crate::event::Reporter;
use crate::journal::marker::{Marker, MarkerContents};
use crate::journal::switch::Outgoing;
use crate::sql::names::{qualified, quote_name};

/// The application gets this long to itself after an attempt that had to wait, and longer after each further one.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// How far the switch has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Untouched,
    /// Live triggers may be missing, or an empty database may have been made.
    Prepared,
    /// The `RENAME TABLE` has been sent, and not answered.
    InDoubt,
    Renamed,
}

pub struct Switch<'a> {
    swap: &'a Swap<'a>,
    databases: &'a [Database],
    stage: Stage,
    steps: Steps<'a>,
    /// Sessions that have lost their connection, and may still be at work.
    abandoned: Vec<SessionLock>,
    /// When the attempt began that moved the tables.
    began: Instant,
}

impl Swap<'_> {
    /// Whatever happens, the summary then says how the live databases stand.
    pub(super) fn switch(&self, databases: &mut [Database], reporter: &mut Reporter) -> Result<()> {
        let mut switch = Switch::new(self, databases, Stage::Untouched);
        let mut result = switch.run();
        if switch.stage == Stage::Prepared
            && let Err(problem) = switch.undo()
        {
            reporter.problems(Vec::from_iter(result.err()));
            result = Err(problem);
        }
        let stage = switch.stage;
        switch.report(reporter);
        if stage == Stage::Untouched && self.hold.control.taken_over().is_none() {
            // The next run does the same, if this fails.
            if let Err(problem) = self.forget_switch(databases) {
                log::debug!("{problem}");
            }
        }
        result
    }
}

impl<'a> Switch<'a> {
    pub fn new(swap: &'a Swap<'a>, databases: &'a [Database], stage: Stage) -> Switch<'a> {
        let mut steps = Vec::new();
        let mut options = Vec::new();
        for database in databases {
            if let Some(incoming) = &database.record.incoming
                && let Some(outgoing) = &database.record.outgoing
            {
                for step in incoming.steps.iter().chain(&outgoing.steps) {
                    if !outgoing.unchanged.contains(&step.subject) {
                        steps.push((&*database.live, step));
                    }
                }
                options.push((&*database.live, &*incoming.database_options));
            }
        }
        let server = &swap.hold.control.server;
        Switch {
            swap,
            databases,
            stage,
            steps: Steps::new(server, &swap.workplace.session, steps, options),
            abandoned: Vec::new(),
            began: Instant::now(),
        }
    }

    /// Goes on until all is in place. A signal stops it only while the live databases are as they were.
    pub fn run(&mut self) -> Result<()> {
        let mut budget = RetryBudget::new(self.swap.options.retry_for);
        for attempt in 0.. {
            if self.stage == Stage::Untouched {
                self.swap.hold.control.check_stop()?;
            }
            let started = Instant::now();
            let progress = (self.stage == Stage::Renamed, self.steps.remaining());
            let Err(error) = self.on_own_session(Switch::attempt) else {
                break;
            };
            if progress != (self.stage == Stage::Renamed, self.steps.remaining()) {
                budget.record_progress();
            }
            let what = match self.stage {
                Stage::Renamed => "finish the switch",
                _ => "switch the tables",
            };
            let is_last = !budget.allows_retry(started);
            self.give_up_or_warn(what, &error, is_last)?;
            if self.stage == Stage::Prepared {
                // If this fails too, the next attempt is the quicker way to have triggers again.
                let _ = self.on_own_session(Switch::attempt_undo);
            }
            self.pause(&error, attempt);
        }
        Ok(())
    }

    /// Puts back what a switch that has not renamed the tables has changed.
    pub fn undo(&mut self) -> Result<()> {
        let mut budget = RetryBudget::new(self.swap.options.retry_for);
        for attempt in 0.. {
            let started = Instant::now();
            let Err(error) = self.on_own_session(Switch::attempt_undo) else {
                break;
            };
            let is_last = !budget.allows_retry(started);
            self.give_up_or_warn("put the live triggers back", &error, is_last)?;
            self.pause(&error, attempt);
        }
        Ok(())
    }

    pub fn report(self, reporter: &mut Reporter) {
        const FINISH: &str = "run the same command with --resume";
        reporter.summary.resumable = true;
        reporter.summary.advice = Some(match self.stage {
            Stage::Untouched => {
                format!("the live data was not touched; to try the switch again, {FINISH}")
            }
            Stage::Prepared => {
                format!("the live tables are the old ones, and may lack their triggers; {FINISH}")
            }
            Stage::InDoubt => format!(
                "the live tables are all old or all new, and may lack their triggers; {FINISH}"
            ),
            Stage::Renamed => format!("the new tables are live; to finish the swap, {FINISH}"),
        });
        if self.stage == Stage::Renamed {
            reporter.summary.switch = Some(self.began.elapsed());
        }
        reporter.problems(self.into_problems());
    }

    pub fn into_problems(self) -> Vec<Problem> {
        self.steps.into_problems()
    }

    fn give_up_or_warn(&self, what: &str, error: &DbError, is_last: bool) -> Result<()> {
        let control = self.swap.hold.control;
        if let Some(problem) = control.taken_over() {
            return Err(problem.clone());
        }
        let mut message = format!("could not {what}");
        if error.is(codes::LOCK_WAIT_TIMEOUT) {
            let names = Vec::from_iter(self.databases.iter().map(|database| &*database.live));
            if let Some(holders) = lock_holders::describe_in(control, &names) {
                message += &format!(": {holders}");
            }
        }
        if is_last || error.class() == ErrorClass::Permanent {
            let exit = error.code().map_or(Exit::NoConnection, |_| Exit::Failed);
            let problem = error.clone().into_problem(exit, message);
            if error.is(codes::LOCK_WAIT_TIMEOUT) {
                return Err(problem.hint("end that session, or allow more time with --retry-for"));
            }
            return Err(problem);
        }
        log::warn!("{message} ({error}); trying again");
        Ok(())
    }

    fn pause(&self, error: &DbError, attempt: u32) {
        if self.stage != Stage::Untouched || !error.is(codes::LOCK_WAIT_TIMEOUT) {
            return std::thread::sleep(backoff(attempt));
        }
        let end = Instant::now() + (FIRST_PAUSE * (attempt + 1)).min(LONGEST_PAUSE);
        while Instant::now() < end && self.swap.options.stop.requested().is_none() {
            std::thread::sleep(STOP_CHECK_INTERVAL);
        }
    }

    /// Runs `work` once, when no earlier attempt can still be running.
    fn on_own_session(
        &mut self,
        work: fn(&mut Self, &mut Connection) -> Result<(), DbError>,
    ) -> Result<(), DbError> {
        let control = self.swap.hold.control;
        let pool = &self.swap.workplace.pool;
        control.ping()?;
        control.try_once(Timeout::Short, |connection| {
            pool.end_abandoned_sessions(connection, &mut self.abandoned)
        })?;
        let unlocking_after = |switch: &mut Self, connection: &mut Connection| {
            let result = work(switch, connection);
            if result.is_err() {
                // This can fail only on a broken connection, whose session is ended next.
                let _ = connection.run(UNLOCK);
            }
            result
        };
        let on_pool = pool.with(Wanted::Any, Liveness::Tested, |pooled| {
            pooled.mark_used();
            let result = unlocking_after(self, &mut pooled.connection);
            if pooled.connection.is_broken() {
                self.abandoned.extend(pooled.abandon());
            }
            result
        });
        match on_pool {
            Ok(result) => result,
            // The account may have only one connection.
            Err(error) if error.class() == ErrorClass::Full => control
                .try_once(Timeout::None, |connection| {
                    unlocking_after(self, connection)
                }),
            Err(error) => Err(error),
        }
    }

    fn attempt(&mut self, connection: &mut Connection) -> Result<(), DbError> {
        if self.stage != Stage::Renamed {
            self.read_marker(connection)?;
        }
        let mut locks = TableLocks::Free;
        if self.stage != Stage::Renamed {
            self.began = Instant::now();
            locks = self.rename(connection)?;
        }
        self.steps.run(connection, locks)
    }

    /// Settles a doubt about the rename, and makes sure that the shadows are still this run's.
    fn read_marker(&mut self, connection: &mut Connection) -> Result<(), DbError> {
        let control = self.swap.hold.control;
        let shadow = &self.databases[0].new;
        if control.server.queues_ddl() {
            inspect::check_ddl_queue_is_empty(connection, shadow, None)?;
        }
        for marker in Marker::BOTH {
            match marker.read(connection, shadow) {
                Ok(MarkerContents::Record(record)) if record.run == control.run_id => {
                    if marker == Marker::AfterSwitch {
                        self.stage = Stage::Renamed;
                    } else if self.stage == Stage::InDoubt {
                        self.stage = Stage::Prepared;
                    }
                    return Ok(());
                }
                Err(error) if !error.is_any(&[codes::NO_SUCH_TABLE, codes::BAD_DB_ERROR]) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        let message = format!("another restore has taken {shadow} over");
        control.give_way(message.clone());
        self.stage = Stage::Untouched;
        Err(DbError::Setup(message))
    }

    fn outgoing(&self) -> impl Iterator<Item = (&'a Database, &'a Outgoing)> + use<'a> {
        let all = self.databases.iter();
        all.filter_map(|database| Some((database, database.record.outgoing.as_ref()?)))
    }

    /// Gives whether the tables of the steps are locked afterwards.
    fn rename(&mut self, connection: &mut Connection) -> Result<TableLocks, DbError> {
        let server = &self.swap.hold.control.server;
        let session = self.steps.session.clone();
        let moves = self.moves();
        let mut drops = Vec::new();
        let mut to_lock = self.steps.tables_to_lock();
        let mut moves_views = false;
        for (database, outgoing) in self.outgoing() {
            for trigger in &outgoing.triggers {
                drops.push(format!(
                    "DROP TRIGGER IF EXISTS {}",
                    qualified(&database.live, &trigger.name)
                ));
                to_lock.extend(trigger.table.as_ref().map(|table| table.quoted()));
            }
            moves_views |= !outgoing.views.is_empty();
            if outgoing.creates_database {
                self.stage = Stage::Prepared;
                let options = database
                    .record
                    .incoming
                    .as_ref()
                    .map_or("", |new| &new.database_options);
                let sql = format!(
                    "CREATE DATABASE IF NOT EXISTS {} {options}",
                    quote_name(&database.live)
                );
                connection.query_in(&session, &sql)?;
            }
        }

        // Every table is locked before the first trigger goes, so that the rename is not then left waiting.
        let needs_lock = server.has_table_locks() && !to_lock.is_empty();
        let keeps_lock = needs_lock && server.renames_locked_tables() && !moves_views;
        let is_locked = keeps_lock || (needs_lock && !drops.is_empty());
        if is_locked {
            connection.query_in(&session, &lock_sql(&with_moving_tables(to_lock, &moves)))?;
        }
        for sql in drops {
            self.stage = Stage::Prepared;
            connection.query_in(&session, &sql)?;
        }

        // Where the lock cannot be kept, it is given up and taken again in the rename's own request.
        let mut request = Vec::new();
        if is_locked && !keeps_lock {
            request.push(UNLOCK.to_owned());
        }
        let pairs = Vec::from_iter(
            moves
                .iter()
                .map(|each| format!("{} TO {}", each.from, each.to)),
        );
        request.push(format!("RENAME TABLE {}", pairs.join(",")));
        let replies_when_renamed = request.len();
        let tables_of_steps = self.steps.tables_to_lock();
        let locks_again =
            !keeps_lock && !tables_of_steps.is_empty() && self.steps.can_lock_at_once();
        if locks_again {
            request.push(lock_sql(&tables_of_steps));
        }

        connection.enter(&session)?;
        let stage_before = std::mem::replace(&mut self.stage, Stage::InDoubt);
        let mut replies = 0;
        let result = connection.execute(request.join(";").as_bytes(), None, |_| replies += 1);
        if replies >= replies_when_renamed {
            self.stage = Stage::Renamed;
        } else if !connection.is_broken() {
            self.stage = stage_before;
        }
        match result {
            Ok(()) if keeps_lock || locks_again => Ok(TableLocks::Held),
            Err(error) if self.stage != Stage::Renamed || !error.is_refusal() => Err(error),
            _ => Ok(TableLocks::Free),
        }
    }

    /// All that leaves comes before all that arrives, since their constraints may have the same names.
    fn moves(&self) -> Vec<Move> {
        let mut moves = Vec::new();
        for (database, outgoing) in self.outgoing() {
            for table in &outgoing.tables {
                moves.push(Move::table(
                    qualified(&database.live, table),
                    qualified(&database.old, table),
                ));
            }
            for (view, aside) in &outgoing.views {
                moves.push(Move {
                    is_view: true,
                    ..Move::table(
                        qualified(&database.live, view),
                        qualified(&database.live, aside),
                    )
                });
            }
        }
        for database in self.databases {
            for table in database
                .record
                .incoming
                .iter()
                .flat_map(|incoming| &incoming.tables)
            {
                moves.push(Move::table(
                    qualified(&database.new, table),
                    qualified(&database.live, table),
                ));
            }
            let [before, after] = Marker::BOTH.map(|marker| marker.table(&database.new));
            moves.push(Move::table(before, after));
        }
        moves
    }

    fn attempt_undo(&mut self, connection: &mut Connection) -> Result<(), DbError> {
        let mut steps = Vec::new();
        let mut options = Vec::new();
        for (database, outgoing) in self.outgoing() {
            let present = definitions::triggers(connection, &database.live)?;
            let present = HashSet::<String>::from_iter(present.into_iter().map(|found| found.name));
            // A table that lacks one gets all of them again, so that they keep their order.
            let mut lacking = Vec::new();
            for trigger in &outgoing.triggers {
                if !present.contains(&trigger.name) {
                    lacking.push(&trigger.table);
                }
            }
            for trigger in &outgoing.triggers {
                if lacking.contains(&&trigger.table) {
                    steps.push((&*database.live, trigger));
                }
            }
            if !outgoing.triggers.is_empty() {
                options.push((&*database.live, &*outgoing.database_options));
            }
        }
        let server = &self.swap.hold.control.server;
        let mut steps = Steps::new(server, &self.swap.workplace.session, steps, options);
        steps.run(connection, TableLocks::Free)?;
        if let Some(error) = steps.first_refusal() {
            return Err(error);
        }
        for (database, outgoing) in self.outgoing() {
            let names = std::slice::from_ref(&database.live);
            if outgoing.creates_database
                && inspect::survey(connection, names, &BTreeSet::new(), server)?
                    .objects
                    .is_empty()
            {
                let sql = format!("DROP DATABASE IF EXISTS {}", quote_name(&database.live));
                connection.query_in(&self.steps.session, &sql)?;
            }
        }
        self.stage = Stage::Untouched;
        Ok(())
    }
}

/// One pair of the `RENAME TABLE`, quoted.
struct Move {
    from: String,
    to: String,
    is_view: bool,
}

impl Move {
    fn table(from: String, to: String) -> Move {
        Move {
            from,
            to,
            is_view: false,
        }
    }
}

/// Turns names that tables have after the rename into those that they have before it, and adds all that move.
fn with_moving_tables(mut tables: BTreeSet<String>, moves: &[Move]) -> BTreeSet<String> {
    for each in moves {
        tables.remove(&each.to);
    }
    for each in moves {
        if !each.is_view {
            tables.insert(each.from.clone());
        }
    }
    tables
}
