//! The switch: makes attempts until one succeeds, and undoes what they have done if none does.
//!
//! It runs on a pooled connection, whose session the next attempt or the next run ends before it looks at the
//! markers. So it never meets a `RENAME TABLE` that is still on its way.

use std::time::{Duration, Instant};

use super::steps::{Steps, UNLOCK};
use super::{Database, Swap};
use crate::control::retry::{RetryBudget, backoff};
use crate::control::{Timeout, lock_holders};
use crate::db::codes;
use crate::db::connection::Connection;
use crate::db::error::{DbError, ErrorClass};
use crate::db::locks::SessionLock;
use crate::db::pool::{Liveness, Wanted};
use crate::error::{Exit, Problem, Result};
use crate::event::Reporter;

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
    pub(super) swap: &'a Swap<'a>,
    pub(super) databases: &'a [Database],
    pub(super) stage: Stage,
    pub(super) steps: Steps<'a>,
    /// Sessions that have lost their connection, and may still be at work.
    abandoned: Vec<SessionLock>,
    /// When the attempt began that moved the tables.
    pub(super) began: Instant,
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
            // The next run does the same, if the server cannot be reached now.
            match self.forget_switch(databases) {
                Err(problem) if problem.exit == Exit::Failed => {
                    reporter.problems(Vec::from_iter(result.err()));
                    reporter.summary.advice = None;
                    return Err(problem);
                }
                _ => {}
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
}
