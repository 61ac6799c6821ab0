//! Runs one task on one connection. It knows nothing of other tasks, and always gives an outcome.

use std::panic::{AssertUnwindSafe, catch_unwind};

use std::time::{Duration, Instant};

use super::batch::{Batch, Fault, Origin, Results, Tally};
use super::context::Context;

use super::journal::Journal;
use super::recover::Memory;
use crate::db::error::{DbError, ErrorClass};
use crate::db::inspect;
use crate::db::pool::PooledConnection;

use crate::error::Problem;
use crate::input::reader::Reader;
use crate::plan::graph::TaskId;
use crate::plan::session::Session;
use crate::plan::task::{Mode, Op, Recovery, SpanSetup, Task};
use crate::sql::dialect::Flavour;
use crate::sql::names::quote_text;

mod send;

pub enum Ending {
    /// With what the server acknowledged for each op; `None` if only the journal says that it is done.
    Done(Option<Vec<Tally>>),
    NoConnection(DbError),
    Fault(Fault),
}

pub struct Outcome {
    pub task: TaskId,
    pub ending: Ending,
    pub memory: Memory,
    /// Time spent with a connection in hand.
    pub busy: Duration,
}

pub fn run(context: &Context, task: TaskId, mut memory: Memory, width: usize) -> Outcome {
    let mut busy = Duration::ZERO;
    let attempt = AssertUnwindSafe(|| {
        context.pool.with(|seated| {
            let started = Instant::now();
            seated.connection.set_task(task as u32);
            let result = attempt(context, seated, task, &mut memory, width);
            busy = started.elapsed();
            result
        })
    });
    let ending = match catch_unwind(attempt) {
        Ok(Ok(Ok(tallies))) => Ending::Done(tallies),
        Ok(Ok(Err(fault))) => Ending::Fault(fault),
        Ok(Err(error)) => Ending::NoConnection(error),
        Err(_) => {
            Ending::Fault(Problem::failed("a worker panicked; this is a bug in restow").into())
        }
    };
    Outcome {
        task,
        ending,
        memory,
        busy,
    }
}

fn attempt(
    context: &Context,
    seated: &mut PooledConnection,
    id: TaskId,
    memory: &mut Memory,
    width: usize,
) -> Result<Option<Vec<Tally>>, Fault> {
    let (task, control) = (&context.plan.tasks[id], context.control);
    let journal = control
        .journal()
        .filter(|_| context.plan.journal.is_some_and(|(first, _)| id > first));
    if task.changes_accounts {
        // Open sessions outlive a change of password.
        context.pool.fill(width - 1);
    }
    let result = prepare(context, seated, task, memory)
        .map_err(Fault::from)
        .and_then(|()| {
            let mut worker = Worker::new(context, seated, id, journal.as_ref(), memory);
            let done = std::thread::scope(|scope| {
                // All else waits for the journal, so the other connections open meanwhile.
                if task.mode == Mode::Journal {
                    let wanted = width
                        .min(context.plan.tasks.len() - id - 1)
                        .saturating_sub(1);
                    let _ = std::thread::Builder::new()
                        .spawn_scoped(scope, move || context.pool.fill(wanted));
                }
                worker.run()
            })?;
            Ok(done.then(|| std::mem::take(&mut worker.batch.tallies)))
        });
    let result = result.and_then(|tallies| {
        finish_span(context, seated, id, journal.as_ref(), tallies.is_some()).map(|()| tallies)
    });
    if let Err(fault) = &result {
        let answered = matches!(fault, Fault::Db(error, _) if error.code().is_some() && error.class() != ErrorClass::Unknown);
        memory.commit_sent &= !answered;
        memory.tried = true;
        let in_body = matches!(fault, Fault::Db(_, Origin::Op(..)));
        let left_nothing = match task.recovery {
            Recovery::Witness(_) => in_body,
            Recovery::Admin => in_body && !memory.found_started,
            _ => false,
        };
        if seated.connection.is_broken() || seated.reset().is_err() {
            memory.zombies.extend(seated.abandon());
        } else if let Some(journal) = journal.filter(|_| answered && left_nothing) {
            // Otherwise a resumed run would take this error, or the user's repair, for the statement's effect.
            let mut batch = Batch::new(context, &mut seated.connection, 0);
            let _ = batch
                .enter(&own_session(context, task), Origin::Own)
                .and_then(|()| batch.ask(&journal.unmark_started(id)));
            memory.witness = None;
        }
    }
    result
}

/// Gets the connection, and the server, ready for this attempt.
fn prepare(
    context: &Context,
    seated: &mut PooledConnection,
    task: &Task,
    memory: &mut Memory,
) -> Result<(), DbError> {
    let control = context.control;
    if matches!(task.mode, Mode::Span(_)) && !seated.is_fresh() {
        seated.reset()?;
    }
    if control.is_solo() && seated.is_fresh() {
        control.take_locks(&mut seated.connection)?;
    } else if !control.is_solo()
        && (seated.is_fresh() && memory.tried || !memory.zombies.is_empty())
    {
        // Whatever broke this task's connection may have taken the locks too.
        control.ping()?;
    }
    seated.mark_used();
    context
        .pool
        .end_abandoned_sessions(&mut seated.connection, &mut memory.zombies)?;
    let database = task
        .ops
        .iter()
        .find_map(|op| op.object)
        .map(|object| context.input.scan.objects.database_name(object));
    if let Some(database) = database.filter(|_| control.profile.is_tidb() && memory.in_doubt())
        && inspect::has_queued_ddl(&mut seated.connection, database)?
    {
        return Err(DbError::Network(
            "TiDB is still working on earlier DDL".into(),
        ));
    }
    Ok(())
}

/// A span's session is unknown by now, so it is made new, as the client's would be by disconnecting.
fn finish_span(
    context: &Context,
    seated: &mut PooledConnection,
    id: TaskId,
    journal: Option<&Journal>,
    ran: bool,
) -> Result<(), Fault> {
    let task = &context.plan.tasks[id];
    if !matches!(task.mode, Mode::Span(_)) {
        return Ok(());
    }
    seated.reset()?;
    let Some(journal) = journal.filter(|_| ran && !matches!(task.recovery, Recovery::Atomic(_)))
    else {
        return Ok(());
    };
    let mut batch = Batch::new(context, &mut seated.connection, 0);
    batch.enter(&own_session(context, task), Origin::Own)?;
    batch.push_own(&journal.mark_done(id, &task.statements), Origin::Mark)?;
    batch.flush()
}

/// The session for restow's own statements about a task: plain, but logged as the task is.
pub(super) fn own_session(context: &Context, task: &Task) -> Session {
    let mut session = Session::default()
        .with("autocommit", "1")
        .with("sql_mode", "''")
        .with("foreign_key_checks", "0");
    let scan = &context.input.scan;
    let logging = task
        .ops
        .first()
        .and_then(|op| scan.sessions[scan.steps[op.step].session].get("sql_log_bin"));
    logging
        .into_iter()
        .for_each(|setting| session.set(setting.clone()));
    let unlogged = context
        .control
        .journal()
        .is_some_and(|journal| journal.unlogged);
    if unlogged {
        session.with("sql_log_bin", "0")
    } else {
        session
    }
}

pub(super) struct Worker<'a> {
    pub context: &'a Context<'a>,
    pub batch: Batch<'a>,
    pub id: TaskId,
    pub task: &'a Task,
    pub journal: Option<&'a Journal>,
    pub memory: &'a mut Memory,
    reader: Option<Reader>,
    /// Rows at the start of the body that an earlier attempt has loaded.
    pub rows_to_skip: u64,
    /// Statements have been joined or recast, so an error or a warning may not be what the client would get.
    took_liberties: bool,
    /// Whether the server takes backslash escapes, after a statement that may have changed that.
    escapes: Option<bool>,
}

impl<'a> Worker<'a> {
    fn new(
        context: &'a Context<'a>,
        seated: &'a mut PooledConnection,
        id: TaskId,
        journal: Option<&'a Journal>,
        memory: &'a mut Memory,
    ) -> Self {
        let task = &context.plan.tasks[id];
        let batch = Batch::new(context, &mut seated.connection, task.ops.len());
        Worker {
            context,
            batch,
            id,
            task,
            journal,
            memory,
            reader: None,
            rows_to_skip: 0,
            took_liberties: false,
            escapes: None,
        }
    }

    /// `false` if the journal says that an earlier attempt finished it.
    fn run(&mut self) -> Result<bool, Fault> {
        let task = self.task;
        if task.mode == Mode::Journal {
            return self.create_journal().map(|()| true);
        }
        if self.is_marked_done()? {
            return Ok(false);
        }
        for index in 0..task.lead {
            self.send_op(index, false)?;
        }
        let must_run = self.settle()?;
        if let Mode::Span(setup) = &task.mode {
            self.open_span(setup)?;
        }
        match &task.recovery {
            Recovery::Atomic(_) => self.run_atomic()?,
            _ if must_run => {
                (task.lead..task.ops.len()).try_for_each(|index| self.send_op(index, false))?
            }
            _ => {}
        }
        match (&task.mode, &task.recovery, self.journal) {
            (_, Recovery::Atomic(_), _) => {}
            (Mode::Span(setup), ..) if !setup.to_end => {
                self.batch.push_own("COMMIT", Origin::Own)?
            }
            (Mode::Span(_), ..) | (.., None) => {}
            (.., Some(journal)) => {
                if task.recovery == Recovery::Admin {
                    self.batch
                        .enter(&own_session(self.context, task), Origin::Own)?;
                }
                self.batch
                    .push_own(&journal.mark_done(self.id, &task.statements), Origin::Mark)?
            }
        }
        self.batch.flush().map(|()| true)
    }

    fn create_journal(&mut self) -> Result<(), Fault> {
        let Some((journal, header)) = &self.context.new_journal else {
            return Ok(());
        };
        let session = Session::default().with("autocommit", "1");
        self.batch.enter(
            &if journal.unlogged {
                session.with("sql_log_bin", "0")
            } else {
                session
            },
            Origin::Own,
        )?;
        self.batch.flush()?;
        match journal.create(
            self.batch.link,
            header,
            self.context.survey,
            self.context.control.run_id,
        ) {
            Ok(()) => self.context.control.set_journal(journal.clone()),
            // The client would go on, so a target that refuses the journal is no reason to stop.
            Err(error) if error.code().is_some() && error.class() == ErrorClass::Permanent => {
                let _ = self
                    .batch
                    .link
                    .run("ROLLBACK")
                    .and_then(|()| journal.remove(self.batch.link));
                log::warn!(
                    "cannot keep a journal in {} ({error}); this run cannot be resumed",
                    journal.shown()
                );
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// The session in which an op runs.
    fn session(&self, op: &Op) -> Session {
        let scan = &self.context.input.scan;
        let mut session = scan.sessions[scan.steps[op.step].session].clone();
        session.database.take_if(|_| !op.in_database);
        if !matches!(&self.task.mode, Mode::Span(setup) if setup.verbatim) {
            session = session.with("autocommit", "1");
        }
        // With both checks off, MariaDB loads an empty table in bulk. That locks the table, and a duplicate
        // key then rolls back the whole transaction without an error.
        if self.context.control.profile.dialect.flavour == Flavour::MariaDb
            && matches!(self.task.recovery, Recovery::Atomic(_))
        {
            session = session.with("unique_checks", "1");
        }
        session
    }

    fn open_span(&mut self, setup: &SpanSetup) -> Result<(), Fault> {
        let (scan, survey) = (&self.context.input.scan, self.context.survey);
        for &import in &setup.imports {
            let definition = &scan.variables.definitions[import];
            let mut session = scan.sessions[definition.session].clone();
            session.database = None;
            self.batch.enter(&session, Origin::Own)?;
            let sql = definition
                .sql(|name| quote_text(survey.globals.get(name).map_or("", String::as_str)));
            self.batch.push(&sql, Origin::Own, Results::One)?;
        }
        self.enter(0)?;
        self.batch.pinned = true;
        Ok(())
    }

    fn enter(&mut self, index: usize) -> Result<(), Fault> {
        let op = &self.task.ops[index];
        let origin = Origin::Op(index, self.context.input.scan.steps[op.step].at);
        if self.batch.pinned {
            Ok(())
        } else {
            self.batch.enter(&self.session(op), origin)
        }
    }

    /// Runs the body in one transaction. If joining or recasting its statements draws any complaint, that
    /// is rolled back and they run as they are, so that errors and warnings are exactly the client's.
    fn run_atomic(&mut self) -> Result<(), Fault> {
        let (task, lead) = (self.task, self.task.lead);
        let quick = self.transact(task.liberties.recast.is_some());
        let in_body = |origin| matches!(origin, Origin::Op(index, _) if index >= lead);
        let redo = self.took_liberties
            && match &quick {
                Ok(()) => (lead..task.ops.len()).any(|index| {
                    let (tally, rows) = (
                        self.batch.tallies[index],
                        self.context.input.rows(&task.ops[index]),
                    );
                    tally.warnings > 0
                        || rows.is_some_and(|rows| {
                            rows.expected()
                                .is_some_and(|expected| expected != tally.rows)
                        })
                }),
                Err(Fault::Db(error, origin)) => {
                    in_body(*origin)
                        && error.code().is_some()
                        && error.class() == ErrorClass::Permanent
                }
                Err(Fault::Fatal(_)) => false,
            };
        if redo {
            log::debug!(
                "task {} runs again with its statements as they are",
                self.id
            );
            self.batch.tallies.fill(Tally::default());
            self.batch.push_own("ROLLBACK", Origin::Own)?;
            self.transact(false)?;
        } else {
            quick?;
        }
        if self.journal.is_none() && lead == 0 {
            // Without a mark only a lost COMMIT is in doubt, so keep that moment short.
            self.batch.flush()?;
        }
        self.memory.commit_sent = true;
        self.batch.push_own("COMMIT", Origin::Own)
    }

    /// The mark goes first: a second attempt then waits for the first one's session, if that lives on.
    fn transact(&mut self, liberties: bool) -> Result<(), Fault> {
        let task = self.task;
        self.enter(task.lead)?;
        self.batch.push_own("START TRANSACTION", Origin::Own)?;
        if let Some(journal) = self.journal {
            self.batch
                .push_own(&journal.mark_done(self.id, &task.statements), Origin::Mark)?;
        }
        (task.lead..task.ops.len()).try_for_each(|index| self.send_op(index, liberties))?;
        if liberties && self.took_liberties {
            self.batch.flush()
        } else {
            Ok(())
        }
    }
}
