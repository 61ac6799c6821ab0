//! Owns the ready queue and the retry timers, and keeps at most the width in flight.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, select};

use super::batch::{Fault, Origin};
use super::concurrency::Width;
use super::context::Context;
use super::hints;
use super::journal::Marks;
use super::ledger::{End, Ledger};
use super::monitor::LongWait;
use super::recover::{CANNOT_REPLAY, Memory};
use super::retry::{RetryBudget, backoff};
use super::schedule::{Limits, Schedule, State};
use super::threads::with_worker_threads;
use super::worker::{self, Ending, Outcome};
use crate::db::cancel::CancelReason;
use crate::db::error::{DbError, ErrorClass};
use crate::error::{Exit, Problem, Result};
use crate::event::{Event, Reporter};
use crate::plan::graph::TaskId;
use crate::plan::task::{Action, Mode, Recovery};
use crate::sql::names::ObjectKind;

const TICK: Duration = Duration::from_millis(100);
/// After a signal, running tasks get this long to end by themselves.
const GRACE: Duration = Duration::from_secs(1);
const FIRST_WAIT_NOTICE: Duration = Duration::from_secs(10);

/// What the coordinator keeps about a task that has been started.
struct Attempts {
    count: u32,
    started: Instant,
    memory: Memory,
    /// It has run, or will run, with nothing beside it.
    alone: bool,
    next_notice: Duration,
}

struct Coordinator<'a, 'r> {
    context: &'a Context<'a>,
    reporter: &'a mut Reporter<'r>,
    schedule: Schedule<'a>,
    ledger: Ledger<'a>,
    width: Width,
    /// What an earlier run left, if this one resumes it.
    earlier: Option<&'a Marks>,
    attempts: HashMap<TaskId, Attempts>,
    timers: BinaryHeap<Reverse<(Instant, TaskId)>>,
    /// Tasks that wait to be retried with nothing beside them.
    loners: usize,
    patience: RetryBudget,
    began: Instant,
    /// No new work starts.
    stopping: bool,
    signalled: Option<Instant>,
    accounts_changed: bool,
    last_warning: Option<Instant>,
}

/// Runs the plan on a rayon pool of `threads`. Failures go to the reporter as they happen.
pub fn run<'a>(
    context: &'a Context<'a>,
    (width, threads): (Width, usize),
    earlier: Option<&'a Marks>,
    waits: &Receiver<LongWait>,
    reporter: &'a mut Reporter,
) -> Result<()> {
    let plan = context.plan;
    let done = |task| earlier.is_some_and(|marks| marks.done.contains(&task));
    let mut ledger = Ledger::new(context.input, plan, reporter);
    (0..plan.tasks.len())
        .filter(|&task| done(task))
        .for_each(|task| ledger.end(task, End::AlreadyDone, reporter));
    let mut coordinator = Coordinator {
        context,
        reporter,
        schedule: Schedule::new(&plan.nodes, done, threads == 1),
        ledger,
        width,
        earlier,
        attempts: HashMap::new(),
        timers: BinaryHeap::new(),
        loners: 0,
        patience: RetryBudget::new(context.options.retry_for),
        began: Instant::now(),
        stopping: false,
        signalled: None,
        accounts_changed: false,
        last_warning: None,
    };
    let work = |(task, memory, width)| worker::run(context, task, memory, width);
    with_worker_threads(threads, &work, |crew, outcomes| -> Result<()> {
        loop {
            coordinator.look_around();
            while let Some((task, memory)) = coordinator.start() {
                crew.submit(
                    (task, memory, coordinator.width.current()),
                    coordinator.schedule.running(),
                )?;
            }
            if coordinator.schedule.running() == 0
                && (coordinator.stopping || coordinator.timers.is_empty())
            {
                return Ok(());
            }
            let due = coordinator.timers.peek().map_or(TICK, |Reverse((at, _))| {
                at.saturating_duration_since(Instant::now())
            });
            select! {
                recv(outcomes) -> outcome => outcome.into_iter().for_each(|outcome| coordinator.take(outcome)),
                recv(waits) -> wait => wait.into_iter().for_each(|wait| coordinator.notice(&wait)),
                default(due.min(TICK)) => {}
            }
        }
    })??;
    coordinator.finish()
}

impl Coordinator<'_, '_> {
    /// Signals, timers, a lost lock, a silent server.
    fn look_around(&mut self) {
        let (control, lines) = (self.context.control, self.context.control.watchdog());
        if let Some(exit) = self
            .context
            .options
            .stop
            .requested()
            .filter(|_| self.signalled.is_none())
        {
            (self.signalled, self.stopping) = (Some(Instant::now()), true);
            self.reporter
                .problem(Problem::new(exit, "stopped by a signal"));
            self.reporter.summary.exit = exit;
        }
        if let Some(problem) = control.taken_over().filter(|_| !lines.has_stopped_pooled()) {
            self.reporter.problem(problem.clone());
            self.stopping = true;
            lines.stop_pooled();
        }
        if self.signalled.is_some_and(|at| at.elapsed() > GRACE) {
            lines.stop_pooled();
        }
        if let Some(since) = lines.take_silent_since() {
            log::warn!(
                "the server has not answered for {} seconds",
                since.elapsed().as_secs()
            );
            self.patience.record_failure(since);
            lines.cancel_pooled(CancelReason::TimedOut);
        }
        while let Some(&Reverse((_, task))) = self
            .timers
            .peek()
            .filter(|Reverse((at, _))| *at <= Instant::now())
        {
            self.timers.pop();
            self.schedule.retry(task);
        }
        let mut progress = self.ledger.progress;
        progress.bytes_done = progress
            .bytes
            .min(progress.bytes_done + self.context.bytes_in_flight.load(Ordering::Relaxed));
        (self.reporter.emit)(Event::Progress(progress));
    }

    fn start(&mut self) -> Option<(TaskId, Memory)> {
        let width = if self.loners > 0 {
            1
        } else {
            self.width.current()
        };
        let limits = Limits {
            width,
            heavy: self.context.options.load_concurrency.get(),
        };
        let task = (!self.stopping)
            .then(|| self.schedule.start(limits))
            .flatten()?;
        let witness = self
            .earlier
            .and_then(|marks| marks.started.get(&task).cloned());
        let attempts = self.attempts.entry(task).or_insert_with(|| Attempts {
            count: 0,
            started: Instant::now(),
            memory: Memory {
                resumed: self.earlier.is_some(),
                witness,
                ..Memory::default()
            },
            alone: false,
            next_notice: FIRST_WAIT_NOTICE,
        });
        attempts.started = Instant::now();
        self.accounts_changed |= self.context.plan.tasks[task].changes_accounts;
        log::trace!(
            "task {task} starts: {}",
            hints::describe_task(self.context.input, &self.context.plan.tasks[task])
        );
        Some((task, std::mem::take(&mut attempts.memory)))
    }

    fn notice(&mut self, wait: &LongWait) {
        let Some(attempts) = self
            .attempts
            .get_mut(&(wait.task as usize))
            .filter(|attempts| wait.waited >= attempts.next_notice)
        else {
            return;
        };
        attempts.next_notice = wait.waited + (wait.waited * 2).min(Duration::from_secs(300));
        let what = hints::describe_task(
            self.context.input,
            &self.context.plan.tasks[wait.task as usize],
        );
        let state = if wait.state.is_empty() {
            String::new()
        } else {
            format!(" (the server says: {})", wait.state)
        };
        log::info!(
            "waiting {} seconds so far for the server to {what}{state}",
            wait.waited.as_secs()
        );
    }

    fn take(
        &mut self,
        Outcome {
            task,
            ending,
            memory,
            busy,
        }: Outcome,
    ) {
        let Some(attempts) = self.attempts.get_mut(&task) else {
            return;
        };
        attempts.memory = memory;
        let (started, now) = (
            attempts.started.saturating_duration_since(self.began),
            self.began.elapsed(),
        );
        match ending {
            Ending::Done(tallies) => {
                if self.context.plan.tasks[task].mode == Mode::Journal {
                    self.width.finished_alone(busy, now);
                } else if !self.context.plan.nodes[task].heavy && self.schedule.has_backlog() {
                    let before = self.width.current();
                    self.width.finished(started, busy, now);
                    if self.width.current() != before {
                        log::debug!("width {before} -> {}", self.width.current());
                    }
                }
                self.patience.record_progress();
                self.end(task, State::Done, End::Done(tallies.as_deref()));
            }
            // What a signal or another restore has cut short did not fail.
            _ if self.context.control.watchdog().has_stopped_pooled()
                || self.context.control.taken_over().is_some() =>
            {
                self.schedule.end(task, State::Resting);
            }
            Ending::NoConnection(error) => self.no_connection(task, error),
            Ending::Fault(Fault::Fatal(problem)) => self.fail(task, None, problem),
            Ending::Fault(Fault::Db(error, origin)) => {
                if error.class() == ErrorClass::Conflict {
                    self.width.conflicted(started, now);
                }
                self.fault(task, error, origin);
            }
        }
    }

    fn no_connection(&mut self, task: TaskId, error: DbError) {
        let (control, live) = (self.context.control, self.context.pool.live_connections());
        let refused =
            error.class() == ErrorClass::Full || (error.is_denied_login() && self.accounts_changed);
        let others_trying = self.schedule.running() > 1;
        if refused && (live > 0 || others_trying) {
            // Others may still be logging in, so the count is known only once the last of them is back.
            let room = live.max(self.schedule.running() - 1);
            if room < self.width.current() {
                self.width.cap(room);
                if self.last_warning.replace(Instant::now()).is_none() {
                    log::warn!(
                        "the server allows fewer connections than wanted ({error}); going on with those"
                    );
                }
            }
            self.rest(task, Duration::ZERO);
        } else if error.class() == ErrorClass::Full
            && self.attempts[&task].count >= 2
            && !control.is_solo()
        {
            log::warn!("the server allows only one connection ({error}); going on with that");
            self.width.cap(1);
            control.enter_solo();
            self.rest(task, backoff(0));
        } else if error.class() == ErrorClass::Permanent
            || !self.patience.allows_retry(Instant::now())
        {
            self.give_up(
                task,
                None,
                error.into_problem(
                    Exit::NoConnection,
                    format!("cannot connect to {}", control.connector.target()),
                ),
            );
        } else {
            self.retry(task, &error);
        }
    }

    fn fault(&mut self, id: TaskId, error: DbError, origin: Origin) {
        let (input, profile, task) = (
            self.context.input,
            &self.context.control.profile,
            &self.context.plan.tasks[id],
        );
        let (op, at) = match origin {
            Origin::Op(op, at) => (Some(op), Some(input.store.locate(at))),
            _ => (None, task.ops.first().and_then(|op| input.locate(op.step))),
        };
        let problem = Problem {
            at,
            ..hints::failure(
                input,
                profile,
                task,
                op.map(|op| &task.ops[op]),
                error.clone(),
            )
        };
        let creates_table = op.is_some_and(|op| {
            op < task.lead && matches!(task.ops[op].action, Action::Create(ObjectKind::Table, _))
        });
        let may_be_innocent = profile.is_tidb()
            && creates_table
            && self
                .attempts
                .get(&id)
                .is_some_and(|attempts| !attempts.alone);
        match error.class() {
            // The session that was thought dead has committed after all.
            ErrorClass::Permanent
                if origin == Origin::Mark
                    && error.code() == Some(1062)
                    && self.attempts[&id].count < 10 =>
            {
                self.retry(id, &error)
            }
            // TiDB merges CREATE TABLEs that wait together, and fails them together.
            ErrorClass::Permanent if may_be_innocent => {
                self.attempts
                    .entry(id)
                    .and_modify(|attempts| attempts.alone = true);
                self.loners += 1;
                self.retry(id, &error);
            }
            ErrorClass::Permanent => self.fail(id, op, problem),
            ErrorClass::Conflict if task.recovery == Recovery::Unsafe && op.is_some() => {
                self.fail(id, op, problem.hint(CANNOT_REPLAY))
            }
            _ if self.patience.allows_retry(Instant::now()) => self.retry(id, &error),
            _ => {
                let seconds = self.context.options.retry_for.as_secs();
                self.give_up(
                    id,
                    op,
                    problem.hint(format!(
                        "gave up after {seconds} seconds without progress; --retry-for sets that time"
                    )),
                );
            }
        }
    }

    fn retry(&mut self, task: TaskId, error: &DbError) {
        let Some(attempts) = self.attempts.get_mut(&task) else {
            return;
        };
        let delay = backoff(attempts.count);
        attempts.count += 1;
        self.reporter.summary.retries += 1;
        // One fault of the server's hits every connection at once.
        let is_news = error.class() == ErrorClass::Unknown
            && self
                .last_warning
                .is_none_or(|at| at.elapsed() > Duration::from_secs(10));
        if is_news {
            self.last_warning = Some(Instant::now());
        }
        let what = hints::describe_task(self.context.input, &self.context.plan.tasks[task]);
        log::log!(
            if is_news {
                log::Level::Warn
            } else {
                log::Level::Debug
            },
            "could not {what}: {error}; trying again"
        );
        self.rest(task, delay);
    }

    fn rest(&mut self, task: TaskId, delay: Duration) {
        self.schedule.end(task, State::Resting);
        self.timers.push(Reverse((Instant::now() + delay, task)));
    }

    /// Stops even with `--keep-going`: the other tasks would meet the same. One report is enough.
    fn give_up(&mut self, task: TaskId, op: Option<usize>, problem: Problem) {
        if self.stopping {
            self.schedule.end(task, State::Resting);
        } else {
            self.fail(task, op, problem);
        }
        self.stopping = true;
    }

    fn fail(&mut self, task: TaskId, op: Option<usize>, problem: Problem) {
        self.reporter.problem(problem);
        self.stopping |= !self.context.options.keep_going;
        self.end(task, State::Failed, End::Failed(op));
    }

    fn end(&mut self, task: TaskId, state: State, end: End) {
        self.loners -= usize::from(
            self.attempts
                .remove(&task)
                .is_some_and(|attempts| attempts.alone),
        );
        self.schedule.end(task, state);
        self.ledger.end(task, end, self.reporter);
        for skipped in self.schedule.take_skipped() {
            self.ledger.end(skipped, End::NotRun, self.reporter);
        }
    }

    fn finish(mut self) -> Result<()> {
        self.look_around();
        self.ledger.close(self.reporter);
        self.reporter.summary.width = self.width.chosen();
        if self.stopping || self.schedule.is_finished() {
            return Ok(());
        }
        Err(Problem::failed(
            "the scheduler stalled with work left; this is a bug in restow",
        ))
    }
}
