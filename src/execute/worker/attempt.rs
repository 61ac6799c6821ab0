//! One attempt at a task: getting a connection ready, and leaving it fit for the next task.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use index_vec::IndexVec;

use super::{Counted, Worker};
use crate::db::codes;
use crate::db::connection::Connection;
use crate::db::error::{DbError, ErrorClass};
use crate::db::inspect;
use crate::db::locks::SessionLock;
use crate::db::pool::{Liveness, PooledConnection, Wanted};
use crate::error::Problem;
use crate::execute::batch::{Acknowledged, Batch};
use crate::execute::context::Context;
use crate::execute::fault::{Fault, Origin, PartIndex};
use crate::execute::results::Results;
use crate::journal::Journal;
use crate::journal::before_image::BeforeImage;
use crate::journal::record::Begun;
use crate::plan::graph::TaskId;
use crate::plan::task::{ByteRange, Offset, Recovery, ReportLine, Task, Verb};
use crate::sql::names::ObjectKind;
use crate::target::session::Session;

pub struct Job<'a> {
    pub id: TaskId,
    pub task: &'a Task,
    pub extent: Extent,
    pub state: AttemptState,
    /// How many other connections the tasks after this one can use.
    pub others_wanted: usize,
    /// Where to keep what the script's queries return, if that is wanted.
    pub results: Option<Results>,
}

/// How much of a task an attempt does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// It only creates the task's tables, since the journal is not there yet.
    Definitions,
}

/// What one attempt at a task passes on to the next.
#[derive(Clone, Debug, Default)]
pub struct AttemptState {
    /// An attempt of this run has failed.
    pub has_failed: bool,
    /// An earlier run may have begun the task.
    pub is_resumed: bool,
    /// The mark that an earlier attempt wrote before it began, or would have written with a journal.
    pub begun: Option<Begun>,
    /// For a serial range: the marks of statements in it that format 1 began as tasks of their own.
    pub parts_begun: Vec<Begun>,
    /// The task's statements before this offset are committed.
    pub committed_until: Option<Offset>,
    /// A COMMIT was sent, and its answer was lost.
    pub has_lost_commit: bool,
    pub grouping: Grouping,
    /// The server's replies to an attempt that has only created the tables.
    pub defined: Option<IndexVec<PartIndex, Acknowledged>>,
    /// Sessions that may still be working on the task.
    pub abandoned_sessions: Vec<SessionLock>,
    /// Tables that had to be created with their full-text indexes, though the plan counts on their absence.
    pub tables_to_load_in_order: Vec<ReportLine>,
}

/// What one of the task's transactions holds. Each step down is nearer to what the client sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    #[default]
    AsPlanned,
    StatementAndMark,
    /// The server's limit leaves no room for the mark, which is then written afterwards.
    StatementAlone,
}

impl AttemptState {
    /// Whether some of the task may have been done already.
    pub fn is_in_doubt(&self) -> bool {
        self.has_failed || self.is_resumed
    }

    pub fn cannot_replay(&self) -> bool {
        matches!(&self.begun, Some(begun) if begun.before == BeforeImage::Unknown)
    }
}

pub struct Outcome {
    pub id: TaskId,
    pub ending: Ending,
    pub state: AttemptState,
    pub results: Option<Results>,
    /// Time spent with a connection in hand.
    pub busy: Duration,
}

pub enum Ending {
    Done(Completion),
    NoConnection(DbError),
    Fault(Fault),
}

pub enum Completion {
    /// With what the server acknowledged for each part.
    Acknowledged(IndexVec<PartIndex, Acknowledged>),
    /// An earlier attempt did some or all of it, and the server's replies to that are lost.
    Unobserved,
    /// All that `Extent::Definitions` asks. Another attempt does the rest.
    Defined,
    /// With the answer for each table that the task counts.
    Counted(Vec<Counted>),
}

/// Makes one attempt. It always gives an outcome, or the coordinator would wait for ever.
pub fn run(context: &Context, mut job: Job) -> Outcome {
    let mut busy = Duration::ZERO;
    let wanted = match job.task {
        Task::SerialRange(_) => Wanted::Resettable,
        _ => Wanted::Any,
    };
    // A restart cuts the idle connections too. Finding that out one retry at a time could use up `--retry-for`.
    let liveness = if job.state.has_failed {
        Liveness::Tested
    } else {
        Liveness::Assumed
    };
    let result = context.pool.with(wanted, liveness, |pooled| {
        let started = Instant::now();
        pooled.connection.set_task(job.id.raw());
        let result = catch_unwind(AssertUnwindSafe(|| attempt(context, pooled, &mut job)));
        busy = started.elapsed();
        result.unwrap_or_else(|_| {
            // Its transaction may be open, and the connection's next task would commit that.
            job.state.abandoned_sessions.extend(pooled.abandon());
            Err(Problem::failed("a worker panicked; this is a bug in restow").into())
        })
    });
    let ending = match result {
        Ok(Ok(completion)) => Ending::Done(completion),
        Ok(Err(fault)) => Ending::Fault(fault),
        Err(error) => Ending::NoConnection(error),
    };
    Outcome {
        id: job.id,
        ending,
        state: job.state,
        results: job.results,
        busy,
    }
}

fn attempt(
    context: &Context,
    pooled: &mut PooledConnection,
    job: &mut Job,
) -> Result<Completion, Fault> {
    let others_wanted = job.others_wanted;
    if job.task.may_change_accounts() {
        // Sessions that are open outlive a change of password.
        context.pool.fill(others_wanted);
    }
    let journal = context.control.journal();
    let was_begun = job.state.begun.is_some();
    let result = std::thread::scope(|scope| {
        if matches!(job.task, Task::CreateJournal(_)) {
            // All else waits for the journal, so the other connections open meanwhile. If this thread
            // cannot start, they open when they are needed.
            let open_others = move || context.pool.fill(others_wanted);
            let _ = std::thread::Builder::new().spawn_scoped(scope, open_others);
        }
        prepare(context, pooled, job)?;
        run_task(context, pooled, job, journal.as_ref())
    });
    let Err(fault) = &result else {
        return result;
    };

    job.state.has_failed = true;
    job.state.defined = None;
    if pooled.connection.is_broken() || pooled.reset().is_err() {
        job.state.abandoned_sessions.extend(pooled.abandon());
    } else if context.control.check_lease(&mut pooled.connection).is_err() {
        // The failure may be another run's doing, and the journal is that run's now.
    } else if left_no_trace(fault, &job.state, was_begun)
        && let Some(begun) = job.state.begun.take()
        && let Some(journal) = &journal
    {
        // A resumed run would otherwise take the user's repair for the statement's effect. If this fails
        // too, the mark stays, as it would after a kill.
        let unmark = journal.unmark_begun(begun.range.start);
        pooled.mark_used();
        let _ = pooled.connection.query_in(&journal.session(), &unmark);
    }
    result
}

/// Gets the connection, and the server, ready for this attempt.
fn prepare(context: &Context, pooled: &mut PooledConnection, job: &mut Job) -> Result<(), DbError> {
    let control = context.control;
    let state = &mut job.state;
    if matches!(job.task, Task::SerialRange(_)) && !pooled.is_fresh() {
        pooled.reset()?;
    }
    let has_lost_connection =
        (pooled.is_fresh() && state.has_failed) || !state.abandoned_sessions.is_empty();
    if control.is_solo() && pooled.is_fresh() {
        control.take_locks(&mut pooled.connection)?;
    } else if !control.is_solo() && has_lost_connection {
        // Whatever broke this task's connection may have taken the locks on the target too.
        control.ping()?;
    }
    pooled.mark_used();
    control.check_lease(&mut pooled.connection)?;
    context
        .pool
        .end_abandoned_sessions(&mut pooled.connection, &mut state.abandoned_sessions)?;

    if control.server.queues_ddl() && state.has_failed {
        wait_for_queued_ddl(&mut pooled.connection, job.task)?;
    }
    Ok(())
}

/// The other tasks' DDL is in the same queue, so only that on this task's objects counts.
fn wait_for_queued_ddl(connection: &mut Connection, task: &Task) -> Result<(), DbError> {
    let mut checked = HashSet::new();
    for part in task.parts() {
        let Some(subject) = &part.subject else {
            continue;
        };
        if part.verb == Verb::LoadRows || !checked.insert(subject.line) {
            continue;
        }
        let name = &subject.name;
        let (database, table) = match name.namespace {
            ObjectKind::Table => (&*name.database, Some(&*name.name)),
            ObjectKind::Database => (&*name.name, None),
            _ => (&*name.database, None),
        };
        inspect::check_ddl_queue_is_empty(connection, database, table)?;
    }
    Ok(())
}

fn run_task(
    context: &Context,
    pooled: &mut PooledConnection,
    job: &mut Job,
    journal: Option<&Journal>,
) -> Result<Completion, Fault> {
    let own_session = journal.map_or_else(Session::plain, Journal::session);
    let mut worker = Worker {
        context,
        task: job.task,
        batch: Batch::new(context, &mut pooled.connection, job.task.parts().len()),
        journal,
        own_session: &own_session,
        state: &mut job.state,
        reader: None,
        server_escapes: None,
        continues_earlier_attempt: false,
    };
    worker.batch.results = job.results.take();
    let result = match (job.task, job.extent) {
        (Task::Create(create), Extent::Definitions) => worker.define(create),
        _ => worker.run(),
    };
    job.results = worker.batch.results.take();
    let script_had_session = worker.batch.script_has_session();
    worker.state.committed_until = worker
        .state
        .committed_until
        .max(worker.batch.committed_until);
    if let Err(fault) = &result {
        worker.state.has_lost_commit |= worker.batch.awaits_commit && !is_definite_answer(fault);
    }
    drop(worker);
    let completion = result?;

    // The script has changed the session in unknown ways. The client would now disconnect.
    if script_had_session && let Task::SerialRange(serial) = job.task {
        pooled.reset()?;
        if let Some(journal) = journal
            && !matches!(serial.recovery, Recovery::RollBack { .. })
        {
            mark_serial_range(context, pooled, journal, serial.range)?;
        }
    }
    Ok(completion)
}

/// A range that has the script's own commits is marked once its session has ended.
fn mark_serial_range(
    context: &Context,
    pooled: &mut PooledConnection,
    journal: &Journal,
    range: ByteRange,
) -> Result<(), Fault> {
    pooled.mark_used();
    match pooled
        .connection
        .query_in(&journal.session(), &journal.mark_done(range))
    {
        Ok(_) => Ok(()),
        // A statement that was not understood has dropped the journal's database.
        Err(error) if error.is_any(&[codes::NO_SUCH_TABLE, codes::BAD_DB_ERROR]) => {
            context.control.take_journal();
            Ok(())
        }
        Err(error) => Err(Fault::Db(error, Origin::Mark)),
    }
}

/// Whether the server itself said that the statement failed, so that nothing after it has run.
pub(super) fn is_definite_answer(fault: &Fault) -> bool {
    match fault {
        Fault::Db(error, _) => error.code().is_some() && error.class() != ErrorClass::Unknown,
        Fault::Warned(_) | Fault::Fatal(_) => true,
    }
}

/// Whether the work under the task's `begun` mark is known to have had no effect.
fn left_no_trace(fault: &Fault, state: &AttemptState, was_begun_before: bool) -> bool {
    let statement_failed = matches!(fault, Fault::Db(_, origin) if origin.place().is_some());
    if !statement_failed || !is_definite_answer(fault) {
        return false;
    }
    match state.begun.as_ref().map(|begun| &begun.before) {
        Some(BeforeImage::Definitions { .. }) => true,
        Some(BeforeImage::Repeatable) => !was_begun_before,
        _ => false,
    }
}
