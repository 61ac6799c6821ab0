//! The main loop of a restore.
//!
//! One thread owns all the state, so none of it needs a lock. Each turn of the loop does three things:
//!
//! 1. It looks at what may have happened meanwhile: a signal, a lost lock, a retry that is due.
//! 2. It starts tasks until the schedule has none, or the width is used up.
//! 3. It waits for a worker's outcome, and then ends the task, retries it, or stops the run.
//!
//! The loop ends when nothing runs and nothing can start. A run that stops lets its running tasks end.

mod failures;
mod opening;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, select};

use super::concurrency::Sample;
use super::context::Context;
use super::fault::Fault;
use super::results::Results;
use super::schedule::{AttemptEnd, Order, Schedule};
use super::tally::{Tally, TaskEnd, shortfall};
use super::threads::with_worker_threads;
use super::widths::Widths;
use super::worker::{self, AttemptState, Completion, Ending, Extent, Job, Outcome};
use crate::control::lock_holders;
use crate::control::monitor::LongWait;
use crate::control::retry::RetryBudget;
use crate::db::cancel::CancelReason;
use crate::db::error::ErrorClass;
use crate::error::{Problem, Result};
use crate::event::{Event, Reporter};
use crate::journal::record::Begun;
use crate::options::Options;
use crate::plan::Plan;
use crate::plan::graph::{TaskId, Weight};
use crate::plan::task::{Offset, Recovery, ReportLine, RowsPart, Task};

use opening::Opening;

/// The longest that the loop waits before it looks around again.
const TICK: Duration = Duration::from_millis(100);
/// After a signal, running tasks get this long to end by themselves.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(1);
/// A long wait for the server is reported after this long, and then ever more rarely.
const FIRST_WAIT_NOTICE: Duration = Duration::from_secs(10);
const LONGEST_BETWEEN_NOTICES: Duration = Duration::from_secs(300);

/// What may have happened to the plan's tasks before this run.
pub enum Past {
    Nothing,
    /// An earlier run may have begun any of them. These are the marks of those that it surely began.
    Interrupted(Vec<Begun>),
}

/// What it would take to finish a run that has not. Of several failures, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    /// No statement has failed.
    Interrupted,
    CureIsOnServer,
    /// It may be in the dump, or in a flag.
    CureIsUnknown,
    /// Work that cannot be replayed was begun.
    CannotReplay,
    /// `--force` has reached the script's end, without this many statements.
    LostStatements(usize),
}

/// What to run, and how.
pub struct Run<'a> {
    pub plan: &'a Plan,
    pub options: &'a Options,
    pub past: &'a Past,
    pub long_waits: &'a Receiver<LongWait>,
}

/// What is kept about a task from its first attempt to its end.
struct Attempts {
    retries: u32,
    started: Instant,
    /// The worker has this during an attempt.
    state: AttemptState,
    committed_until: Option<Offset>,
    /// It has run, or will run, with nothing beside it.
    runs_alone: bool,
    next_notice: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    /// A task has failed, and only work from before it still starts.
    CatchingUp,
    /// No task starts.
    Stopping,
}

struct Coordinator<'a, 'r> {
    context: &'a Context<'a>,
    plan: &'a Plan,
    options: &'a Options,
    past: &'a Past,
    reporter: &'a mut Reporter<'r>,
    schedule: Schedule<'a>,
    tally: Tally<'a>,
    widths: Widths,
    phase: Phase,
    opening: Opening,
    attempts: HashMap<TaskId, Attempts>,
    /// Resting tasks, the soonest first.
    retry_times: BinaryHeap<Reverse<(Instant, TaskId)>>,
    retry_budget: RetryBudget,
    /// How many tasks must be retried with nothing beside them.
    tasks_to_run_alone: usize,
    began: Instant,
    signalled: Option<Instant>,
    last_warning: Option<Instant>,
    accounts_may_have_changed: bool,
    has_failed_task: bool,
    lost_statements: usize,
    results: Results,
    outlook: Outlook,
}

/// Runs the plan. Failures of tasks go to the reporter as they happen.
pub fn run<'a>(
    context: &'a Context<'a>,
    run: Run<'a>,
    reporter: &'a mut Reporter,
) -> Result<Outlook> {
    let plan = run.plan;
    let pool_size = context.pool.size();
    let order = if pool_size == 1 {
        Order::File
    } else {
        Order::Priority
    };
    let mut coordinator = Coordinator {
        context,
        plan,
        options: run.options,
        past: run.past,
        schedule: Schedule::new(&plan.nodes, order),
        tally: Tally::new(plan, context.store, reporter),
        reporter,
        widths: Widths::new(run.options, pool_size, plan),
        phase: Phase::Running,
        opening: Opening::Over,
        attempts: HashMap::new(),
        retry_times: BinaryHeap::new(),
        retry_budget: RetryBudget::new(run.options.retry_for),
        tasks_to_run_alone: 0,
        began: Instant::now(),
        signalled: None,
        last_warning: None,
        accounts_may_have_changed: false,
        has_failed_task: false,
        lost_statements: 0,
        results: Results::default(),
        outlook: Outlook::Interrupted,
    };
    let work = |job| worker::run(context, job);
    let threads = pool_size.min(plan.tasks.len().max(1));
    with_worker_threads(threads, &work, |workers, outcomes| -> Result<()> {
        loop {
            coordinator.look_around();
            while let Some(job) = coordinator.next_job() {
                workers.submit(job, coordinator.schedule.running())?;
            }
            if coordinator.is_over() {
                return Ok(());
            }
            select! {
                recv(outcomes) -> outcome => {
                    if let Ok(outcome) = outcome {
                        coordinator.take_outcome(outcome);
                    }
                }
                recv(run.long_waits) -> wait => {
                    if let Ok(wait) = wait {
                        coordinator.report_long_wait(&wait);
                    }
                }
                default(coordinator.time_to_wait()) => {}
            }
        }
    })??;
    coordinator.finish()
}

impl<'a> Coordinator<'a, '_> {
    fn is_over(&self) -> bool {
        self.schedule.running() == 0
            && (self.phase == Phase::Stopping || self.retry_times.is_empty())
    }

    fn time_to_wait(&self) -> Duration {
        TICK.min(self.time_to_next_retry())
            .min(self.opening.time_until_slow())
            .min(self.widths.time_until_load_is_slow(self.began.elapsed()))
    }

    fn time_to_next_retry(&self) -> Duration {
        match self.retry_times.peek() {
            Some(Reverse((due, _))) => due.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        }
    }

    fn report_lost_statements(&mut self) {
        if let Some(force) = &self.context.force {
            let lost = force.take_lost();
            self.lost_statements += lost.len();
            self.reporter.problems(lost);
        }
    }

    fn look_around(&mut self) {
        self.report_lost_statements();
        let control = self.context.control;
        let watchdog = control.watchdog();
        if self.signalled.is_none()
            && let Some(exit) = self.options.stop.requested()
        {
            self.signalled = Some(Instant::now());
            self.phase = Phase::Stopping;
            self.reporter
                .problem(Problem::new(exit, "stopped by a signal"));
            self.reporter.summary.exit = exit;
        }
        if !watchdog.has_stopped_pooled()
            && let Some(problem) = control.taken_over()
        {
            self.reporter.problem(problem.clone());
            self.phase = Phase::Stopping;
            watchdog.stop_pooled();
        }
        if self
            .signalled
            .is_some_and(|at| at.elapsed() > GRACE_AFTER_SIGNAL)
        {
            watchdog.stop_pooled();
        }
        if let Some(since) = watchdog.take_silent_since() {
            log::warn!(
                "the server has not answered for {} seconds",
                since.elapsed().as_secs()
            );
            self.retry_budget.record_failure(since);
            watchdog.cancel_pooled(CancelReason::TimedOut);
        }
        while self.time_to_next_retry().is_zero()
            && let Some(Reverse((_, task))) = self.retry_times.pop()
        {
            self.schedule.retry(task);
        }
        self.go_wide_if_journal_is_slow();
        self.widths
            .widen_if_load_is_slow(&self.schedule, self.began.elapsed());

        let mut progress = self.tally.progress;
        let in_flight = self
            .context
            .bytes_sent_by_running_tasks
            .load(Ordering::Relaxed);
        progress.bytes_done = progress.bytes.min(progress.bytes_done + in_flight);
        (self.reporter.emit)(Event::Progress(progress));
    }

    fn next_job(&mut self) -> Option<Job<'a>> {
        if self.phase == Phase::Stopping {
            return None;
        }
        let mut limits = self.widths.limits();
        let width = limits.light;
        if self.tasks_to_run_alone > 0 {
            limits.all = 1;
        }
        let id = self.schedule.start(limits)?;
        let task = &self.plan.tasks[id];
        // A new journal records all before it as done, so after a failure none is made.
        if matches!(task, Task::CreateJournal(_)) && self.has_failed_task {
            self.end_task(id, AttemptEnd::Failed, TaskEnd::NotRun);
            return self.next_job();
        }

        let mut extent = Extent::Whole;
        if matches!(task, Task::CreateJournal(_)) {
            self.journal_starts(id);
        } else if matches!(self.opening, Opening::Slow { .. }) {
            extent = Extent::Definitions;
        }
        if self.plan.nodes[id].weight == Weight::Load {
            self.widths.load_starts(task.bytes(), self.began.elapsed());
        }
        log::trace!("task {} starts: {}", id.index(), task.describe());
        self.accounts_may_have_changed |= task.may_change_accounts();
        let attempts = self.attempts.entry(id).or_insert_with(|| Attempts {
            retries: 0,
            started: Instant::now(),
            state: first_state(task, self.past),
            committed_until: None,
            runs_alone: false,
            next_notice: FIRST_WAIT_NOTICE,
        });
        attempts.started = Instant::now();
        let later_tasks = self.plan.tasks.len() - id.index() - 1;
        Some(Job {
            id,
            task,
            extent,
            state: std::mem::take(&mut attempts.state),
            others_wanted: width.min(later_tasks).saturating_sub(1),
            results: self.options.report_results.then(Results::default),
        })
    }

    fn report_long_wait(&mut self, wait: &LongWait) {
        let id = TaskId::from_raw(wait.task);
        let Some(attempts) = self.attempts.get_mut(&id) else {
            return;
        };
        if wait.waited < attempts.next_notice {
            return;
        }
        attempts.next_notice = wait.waited + (wait.waited * 2).min(LONGEST_BETWEEN_NOTICES);
        let mut notice = format!(
            "waiting {} seconds so far for the server to {}",
            wait.waited.as_secs(),
            self.plan.tasks[id].describe()
        );
        if !wait.state.is_empty() {
            notice += &format!(" (the server says: {})", wait.state);
        }
        if let Some(holders) = lock_holders::describe(self.context.control, wait) {
            notice += &format!("; {holders}");
        }
        log::info!("{notice}");
    }

    fn take_outcome(&mut self, outcome: Outcome) {
        let id = outcome.id;
        if self.plan.nodes[id].weight == Weight::Load {
            self.widths.load_ends();
        }
        self.report_lost_statements();
        self.results.merge(outcome.results.unwrap_or_default());
        let Some(attempts) = self.attempts.get_mut(&id) else {
            return;
        };
        // A task that commits statement by statement gets further even by attempts that fail.
        if outcome.state.committed_until > attempts.committed_until {
            attempts.committed_until = outcome.state.committed_until;
            attempts.retries = 0;
            self.retry_budget.record_progress();
        }
        attempts.state = outcome.state;
        for table in std::mem::take(&mut attempts.state.tables_to_load_in_order) {
            self.schedule.run_in_order(&loads_of(table, id, self.plan));
        }
        let started = attempts.started.saturating_duration_since(self.began);
        let control = self.context.control;
        let was_cut_short =
            control.watchdog().has_stopped_pooled() || control.taken_over().is_some();
        match outcome.ending {
            Ending::Done(Completion::Defined) => self.rest_until_journal_is_there(id),
            Ending::Done(completion) => {
                self.measure_width(id, started, outcome.busy);
                self.retry_budget.record_progress();
                self.complete(id, &completion);
            }
            // What a signal or another restore has cut short did not fail.
            _ if was_cut_short => self.schedule.end(id, AttemptEnd::Resting),
            Ending::NoConnection(error) => self.handle_no_connection(id, error),
            Ending::Fault(Fault::Fatal(problem)) => self.fail(id, None, problem),
            Ending::Fault(Fault::Warned(warning)) => self.handle_warning(id, warning),
            Ending::Fault(Fault::Db(error, origin)) => {
                if error.class() == ErrorClass::Conflict {
                    let weight = self.plan.nodes[id].weight;
                    self.widths
                        .conflicted(weight, started, self.began.elapsed());
                }
                self.handle_error(id, error, origin);
            }
        }
    }

    /// A task says something about the best width only while more like it are waiting.
    fn measure_width(&mut self, id: TaskId, started: Duration, busy: Duration) {
        let now = self.began.elapsed();
        let weight = self.plan.nodes[id].weight;
        match &self.plan.tasks[id] {
            Task::CreateJournal(_) => self.widths.created_journal(busy, now),
            Task::CountRows(_) => {}
            // Its time is that of the rows alone.
            _ if self.attempts[&id].state.defined.is_some() => {}
            task if self.schedule.has_backlog(weight) => {
                let work = task.bytes();
                let sample = Sample {
                    started,
                    busy,
                    work,
                };
                self.widths.finished(weight, sample, now);
            }
            _ => {}
        }
    }

    /// A count that falls short lets other tables load. But it fails, so that nothing which waits for
    /// all earlier work to succeed goes on to destroy what the target held.
    fn complete(&mut self, id: TaskId, completion: &Completion) {
        let mut end = AttemptEnd::Done;
        if let Task::CountRows(counts) = &self.plan.tasks[id]
            && let Completion::Counted(all_counted) = completion
        {
            for (expected, counted) in counts.iter().zip(all_counted) {
                if shortfall(expected, counted).is_some() {
                    end = AttemptEnd::Failed;
                }
            }
        }
        self.end_task(id, end, TaskEnd::Done(completion));
    }

    fn end_task(&mut self, id: TaskId, attempt_end: AttemptEnd, task_end: TaskEnd) {
        if let Some(attempts) = self.attempts.remove(&id) {
            if attempts.runs_alone {
                self.tasks_to_run_alone -= 1;
            }
            if attempt_end == AttemptEnd::Failed && attempts.state.cannot_replay() {
                self.outlook = Outlook::CannotReplay;
            }
        }
        self.has_failed_task |= attempt_end == AttemptEnd::Failed;
        self.schedule.end(id, attempt_end);
        self.end_opening_with(id);
        self.tally.end_task(id, task_end, self.reporter);
        for skipped in self.schedule.take_skipped() {
            self.end_opening_with(skipped);
            self.tally.end_task(skipped, TaskEnd::NotRun, self.reporter);
        }
    }

    fn finish(mut self) -> Result<Outlook> {
        self.look_around();
        self.results.report(self.reporter);
        self.tally.close(self.reporter);
        let summary = &mut self.reporter.summary;
        (summary.width, summary.load_width) = self.widths.chosen();
        if self.phase == Phase::Running && !self.schedule.is_finished() {
            return Err(Problem::failed(
                "the scheduler stalled with work left; this is a bug in restow",
            ));
        }
        if self.lost_statements > 0 && self.schedule.is_finished() && !self.has_failed_task {
            return Ok(Outlook::LostStatements(self.lost_statements));
        }
        let mut cut_short = self.attempts.values();
        if cut_short.any(|attempts| attempts.state.cannot_replay()) {
            return Ok(Outlook::CannotReplay);
        }
        Ok(self.outlook)
    }
}

/// The tasks after `create` that load rows into its table.
fn loads_of(table: ReportLine, create: TaskId, plan: &Plan) -> Vec<TaskId> {
    let is_for_table = |rows: &RowsPart| {
        rows.part
            .subject
            .as_ref()
            .is_some_and(|subject| subject.line == table)
    };
    let mut loads = Vec::new();
    for (id, task) in plan.tasks.iter_enumerated().skip(create.index()) {
        if matches!(task, Task::LoadRows(load) if load.rows.iter().any(is_for_table)) {
            loads.push(id);
        }
    }
    loads
}

fn first_state(task: &Task, past: &Past) -> AttemptState {
    let mut state = AttemptState::default();
    if let Past::Interrupted(all_begun) = past {
        state.is_resumed = true;
        let Some(range) = task.range() else {
            return state;
        };
        let mut marks = all_begun
            .iter()
            .filter(|begun| range.contains(begun.range.start))
            .cloned();
        // A run that began such a range cannot be resumed at all. So any marks in it are from format 1,
        // which ran its parts as tasks of their own.
        if matches!(task, Task::SerialRange(serial) if serial.recovery == Recovery::Impossible) {
            state.parts_begun = marks.collect();
        } else {
            state.begun = marks.next();
        }
    }
    state
}
