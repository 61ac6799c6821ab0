//! What follows an attempt that has failed: a retry, fewer connections, or the end of the run.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use super::{Coordinator, Outlook, Phase};
use crate::control::retry::backoff;
use crate::db::codes;
use crate::db::error::{DbError, ErrorClass};
use crate::error::{Exit, Problem};
use crate::execute::fault::{Origin, PartIndex};
use crate::execute::hints::{self, CANNOT_REPLAY};
use crate::execute::schedule::AttemptEnd;
use crate::execute::tally::TaskEnd;
use crate::execute::warnings::Warning;
use crate::execute::worker::Grouping;
use crate::plan::graph::{Impact, TaskId};
use crate::plan::task::{Commits, Recovery, Task, Verb};
use crate::sql::names::ObjectKind;

/// One fault of the server's hits every connection at once, so warnings keep this far apart.
const QUIET_AFTER_WARNING: Duration = Duration::from_secs(10);
/// After this many logins refused for lack of room, the control connection makes way for a worker.
const REFUSALS_BEFORE_SOLO: u32 = 2;
/// A duplicate mark means that an abandoned session has just committed. After this many retries it must
/// have another cause.
const MOST_RETRIES_FOR_MARK: u32 = 10;
const CONFLICTS_BEFORE_SMALLER: u32 = 2;

impl Coordinator<'_, '_> {
    pub(super) fn handle_no_connection(&mut self, id: TaskId, error: DbError) {
        let control = self.context.control;
        let is_full = error.class() == ErrorClass::Full;
        let has_no_room = is_full || (error.is_denied_login() && self.accounts_may_have_changed);
        // Others may still be logging in, so the room is known only once the last of them is back.
        let room = self
            .context
            .pool
            .live_connections()
            .max(self.schedule.running() - 1);
        if has_no_room && room > 0 {
            if room < self.widths.limits().all {
                self.widths.cap(room);
                if self.last_warning.replace(Instant::now()).is_none() {
                    log::warn!(
                        "the server allows fewer connections than wanted ({error}); going on with those"
                    );
                }
            }
            self.rest(id, Duration::ZERO);
        } else if is_full
            && self.attempts[&id].retries >= REFUSALS_BEFORE_SOLO
            && !control.is_solo()
        {
            log::warn!("the server allows only one connection ({error}); going on with that");
            self.widths.cap(1);
            control.enter_solo();
            self.rest(id, backoff(0));
        } else if error.class() != ErrorClass::Permanent
            && self.retry_budget.allows_retry(Instant::now())
        {
            self.retry(id, &error);
        } else {
            let what = format!("cannot connect to {}", control.connector.target());
            self.give_up(id, None, error.into_problem(Exit::NoConnection, what));
        }
    }

    pub(super) fn handle_error(&mut self, id: TaskId, error: DbError, origin: Origin) {
        let server = &self.context.control.server;
        let task = &self.plan.tasks[id];
        let parts = task.parts();
        let index = origin.place().map(|place| place.part);
        let part = index.map(|index| parts[index.index()]);
        let mut problem = hints::failure(task, part, error.clone(), server);
        let at = origin
            .place()
            .map(|place| place.at)
            .or(parts.first().map(|first| first.at));
        problem.at = at.map(|at| self.context.store.locate(at));

        let Some(attempts) = self.attempts.get_mut(&id) else {
            return;
        };
        let creates_table = matches!(task, Task::Create(_))
            && part.is_some_and(|part| part.verb == Verb::Create(ObjectKind::Table));
        if origin == Origin::Mark
            && error.is(codes::DUP_ENTRY)
            && attempts.retries < MOST_RETRIES_FOR_MARK
        {
            // A session that was given up has committed after all, as the next attempt will find.
            self.retry(id, &error);
        } else if error.is_transaction_too_large()
            && let Some(smaller) = smaller_grouping(task, attempts.state.grouping)
        {
            attempts.state.grouping = smaller;
            self.retry(id, &error);
        } else if error.class() == ErrorClass::Permanent {
            if creates_table && server.queues_ddl() && !attempts.runs_alone {
                // The error may be that of another CREATE TABLE, with which the server merged this one.
                attempts.runs_alone = true;
                self.tasks_to_run_alone += 1;
                self.retry(id, &error);
            } else {
                self.fail(id, index, problem);
            }
        } else if error.class() == ErrorClass::Conflict
            && part.is_some()
            && task.recovery() == Some(&Recovery::Impossible)
        {
            self.fail(id, index, problem.hint(CANNOT_REPLAY));
        } else if self.retry_budget.allows_retry(Instant::now()) {
            // Galera rolls back any transaction that another node's write meets, so a long one may never get through.
            if server.is_galera()
                && error.class() == ErrorClass::Conflict
                && attempts.retries >= CONFLICTS_BEFORE_SMALLER
                && smaller_grouping(task, attempts.state.grouping)
                    == Some(Grouping::StatementAndMark)
            {
                attempts.state.grouping = Grouping::StatementAndMark;
            }
            self.retry(id, &error);
        } else {
            let seconds = self.options.retry_for.as_secs();
            let hint = format!(
                "gave up after {seconds} seconds without progress; --retry-for sets that time"
            );
            self.give_up(id, index, problem.hint(hint));
        }
    }

    pub(super) fn handle_warning(&mut self, id: TaskId, warning: Warning) {
        let place = warning.place;
        let store = self.context.store;
        let what = self.plan.tasks[id].parts()[place.part.index()].describe();
        let hint = if store.csv(place.at.file).is_some() {
            hints::CSV_IS_EXACT
        } else if store.rows_file(place.at.file).is_some() {
            hints::TEXT_IS_EXACT
        } else {
            hints::STRICT_FAILS
        };
        let message = format!("could not {what} unchanged");
        let mut problem = Problem::failed(message).at(store.locate(place.at));
        problem.server = Some(Box::new(warning.said));
        self.fail(id, Some(place.part), problem.hint(hint));
    }

    fn retry(&mut self, id: TaskId, error: &DbError) {
        let Some(attempts) = self.attempts.get_mut(&id) else {
            return;
        };
        let delay = backoff(attempts.retries);
        attempts.retries += 1;
        self.reporter.summary.retries += 1;
        let mut level = log::Level::Debug;
        if error.class() == ErrorClass::Unknown
            && self
                .last_warning
                .is_none_or(|at| at.elapsed() > QUIET_AFTER_WARNING)
        {
            self.last_warning = Some(Instant::now());
            level = log::Level::Warn;
        }
        log::log!(
            level,
            "could not {}: {error}; trying again",
            self.plan.tasks[id].describe()
        );
        self.rest(id, delay);
    }

    fn rest(&mut self, id: TaskId, delay: Duration) {
        self.schedule.end(id, AttemptEnd::Resting);
        self.retry_times.push(Reverse((Instant::now() + delay, id)));
    }

    /// Stops even with `--keep-going`, since the other tasks would meet the same. One report is enough.
    fn give_up(&mut self, id: TaskId, part: Option<PartIndex>, problem: Problem) {
        if self.phase == Phase::Stopping {
            self.schedule.end(id, AttemptEnd::Resting);
        } else {
            self.fail_with(id, part, problem, Outlook::CureIsOnServer);
        }
        self.phase = Phase::Stopping;
    }

    pub(super) fn fail(&mut self, id: TaskId, part: Option<PartIndex>, problem: Problem) {
        let outlook = match &problem.server {
            Some(said) if codes::CURED_ON_SERVER.contains(&said.code) => Outlook::CureIsOnServer,
            _ => Outlook::CureIsUnknown,
        };
        self.fail_with(id, part, problem, outlook);
    }

    fn fail_with(
        &mut self,
        id: TaskId,
        part: Option<PartIndex>,
        problem: Problem,
        outlook: Outlook,
    ) {
        self.outlook = self.outlook.max(outlook);
        self.reporter.problem(problem);
        if !self.options.keep_going && self.phase != Phase::Stopping {
            // The client would have made every earlier change to what the target held.
            let earlier = &self.plan.nodes[..id];
            match earlier.rposition(|node| node.impact != Impact::None) {
                Some(last) => {
                    self.schedule.cut_off_after(last);
                    self.phase = Phase::CatchingUp;
                }
                None => self.phase = Phase::Stopping,
            }
        }
        self.end_task(id, AttemptEnd::Failed, TaskEnd::Failed(part));
    }
}

/// `None` if the task's transactions are the client's already.
fn smaller_grouping(task: &Task, current: Grouping) -> Option<Grouping> {
    let commits_each = matches!(
        task.recovery(),
        Some(Recovery::RollBack {
            commits: Commits::EachStatement(_),
            ..
        })
    );
    match (current, task) {
        (Grouping::AsPlanned, _) if commits_each => Some(Grouping::StatementAlone),
        (Grouping::AsPlanned, Task::Create(_) | Task::LoadRows(_)) => {
            Some(Grouping::StatementAndMark)
        }
        (Grouping::StatementAndMark, _) => Some(Grouping::StatementAlone),
        _ => None,
    }
}
