//! `restore`, phase by phase: read and plan, lock, look at the target, check, run, clean up.
//! Nothing is written before the checks have passed.

use std::sync::atomic::AtomicU64;
use std::time::Instant;

use crossbeam_channel::Receiver;

use super::preflight;
use super::resume::{self, Start};
use crate::db::cancel::CancelReason;
use crate::db::inspect;
use crate::db::kill;
use crate::db::locks::{MAX_CONNECTIONS, SessionLocks};
use crate::db::pool::Pool;
use crate::error::{Exit, Problem, Result};
use crate::event::Reporter;
use crate::execute::concurrency::Width;
use crate::execute::context::{Context, Input, Opened};
use crate::execute::control::{Control, Timeout};
use crate::execute::coordinator;
use crate::execute::journal::Journal;
use crate::execute::monitor::{self, LongWait};
use crate::options::{JournalMode, Options};
use crate::plan::Plan;
use crate::plan::task::{Op, Recovery};
use crate::target::{Profile, Survey};

/// The widest that `auto` goes.
const AUTO_LIMIT: usize = 128;

pub fn restore(options: &Options, reporter: &mut Reporter) -> Result<()> {
    let (started, opened) = (Instant::now(), Opened::new(options)?);
    let control = Control::connect(options)?;
    let mut input = opened.read(&control.profile, options)?;
    reporter.summary.planning = started.elapsed();
    let seats = control.lock_target(&input.scan.written_databases())?;
    let ((alive, done), (noticed, waits)) = (
        crossbeam_channel::bounded(0),
        crossbeam_channel::bounded(MAX_CONNECTIONS),
    );
    std::thread::scope(|scope| {
        let _alive = alive;
        scope.spawn(|| monitor::watch(&control, &done, |wait| drop(noticed.try_send(wait))));
        let result = restore_claimed(&mut input, &control, seats, &waits, options, reporter);
        // The monitor may be waiting for a server that has gone silent.
        control.watchdog().cancel_waiting(CancelReason::Stopped);
        result
    })
}

fn restore_claimed(
    input: &mut Input,
    control: &Control,
    seats: SessionLocks,
    waits: &Receiver<LongWait>,
    options: &Options,
    reporter: &mut Reporter,
) -> Result<()> {
    let profile = &control.profile;
    let (width, size) = width(options, control.spare_connections);
    let new_pool = |auto_random| {
        Pool::new(
            control.connector.clone(),
            size,
            session_settings(options, profile, auto_random),
            seats.clone(),
        )
    };
    let (survey, name) = (
        survey(input, control)?,
        Journal::name_for(&input.scan.objects),
    );
    let Start {
        plan,
        survey,
        marks,
        journal,
        stale,
    } = resume::start(input, survey, &name, control, &|| new_pool(false), options)?;
    let input = &*input;
    input.summarise(&plan, &mut reporter.summary);

    let problems = preflight::check(input, &plan, control, options, !stale.is_empty())?;
    if options.keep_going {
        problems.iter().for_each(|problem| log::warn!("{problem}"));
    }
    // A setting is sent only with the work under it, and a refused one would otherwise pass unnoticed.
    if let Some(problem) = problems.first().filter(|_| options.keep_going) {
        reporter.problem(Problem::new(
            problem.exit,
            format!(
                "the checks found {} problems; going on because of --keep-going",
                problems.len()
            ),
        ));
    } else if !problems.is_empty() {
        problems
            .into_iter()
            .for_each(|problem| reporter.problem(problem));
        return Ok(());
    }
    advise(input, &plan, profile, options);
    control.check_stop()?;

    let unlogged = is_unlogged(input, &plan, profile, options);
    for old in stale {
        control.with_retries("remove the old journal", Timeout::Long, |link| {
            Journal {
                unlogged,
                ..old.clone()
            }
            .remove(link)
        })?;
    }
    let mut new_journal = None;
    if let Some(journal) = journal.map(|journal| Journal {
        unlogged,
        ..journal
    }) {
        control.with_retries("write to the journal", Timeout::Short, |link| {
            journal.adopt(link, control.run_id)
        })?;
        control.set_journal(journal);
    } else if let Some((_, home)) = plan.journal {
        let journal = Journal {
            database: input.scan.objects[home].name.to_string(),
            name,
            unlogged,
        };
        new_journal = Some((journal, resume::header(input, &plan, options)));
    }

    let pool = new_pool(plan.findings.auto_random);
    control.forget_reconnections();
    let context = Context {
        options,
        input,
        plan: &plan,
        survey: &survey,
        control,
        pool: &pool,
        new_journal,
        bytes_in_flight: AtomicU64::new(0),
    };
    let threads = size.min(plan.tasks.len().max(2));
    let ran = coordinator::run(&context, (width, threads), marks.as_ref(), waits, reporter);
    reporter.summary.resumable = control.journal().is_some() && control.taken_over().is_none();
    ran?;
    finish(&context, reporter)
}

/// Whether all that the restore writes stays out of the binary log by its own doing. Administration
/// does not count: a dump switches the log off only after its first `SET GLOBAL`.
fn is_unlogged(input: &Input, plan: &Plan, profile: &Profile, options: &Options) -> bool {
    let logged = |op: &Op| {
        input.scan.sessions[input.scan.steps[op.step].session].is_on("sql_log_bin", profile)
    };
    let tasks = plan
        .tasks
        .iter()
        .filter(|task| task.recovery != Recovery::Admin);
    let mut writes = tasks
        .flat_map(|task| &task.ops)
        .filter(|op| op.object.is_some())
        .peekable();
    options.selection.skip_binlog
        || (!profile.is_off("sql_log_bin") && writes.peek().is_some() && !writes.any(logged))
}

fn survey(input: &Input, control: &Control) -> Result<Survey> {
    control.with_retries("look at the target", Timeout::Long, |link| {
        inspect::survey(link, &input.scan.databases(), &control.profile)
    })
}

/// The width to start with, and the size of both pools.
fn width(options: &Options, room: Option<usize>) -> (Width, usize) {
    let Some(asked) = options.ddl_concurrency.map(std::num::NonZeroUsize::get) else {
        // A tenth of the free connections, and at least one, stay free for others.
        let limit = room
            .map_or(AUTO_LIMIT, |room| room - room.div_ceil(10))
            .clamp(1, AUTO_LIMIT);
        return (Width::auto(limit), limit);
    };
    if asked > MAX_CONNECTIONS {
        log::warn!("going on with {MAX_CONNECTIONS} connections, the most that restow uses");
    }
    (
        Width::fixed(asked.min(MAX_CONNECTIONS)),
        asked.min(MAX_CONNECTIONS),
    )
}

fn session_settings(options: &Options, profile: &Profile, auto_random: bool) -> String {
    // A connection may idle for as long as a barrier takes.
    let mut settings = vec!["wait_timeout=86400"];
    settings.extend(options.selection.skip_binlog.then_some("sql_log_bin=0"));
    let explicit =
        profile.is_tidb() && (auto_random || profile.is_off("allow_auto_random_explicit_insert"));
    settings.extend(explicit.then_some("allow_auto_random_explicit_insert=1"));
    settings.join(",")
}

fn advise(input: &Input, plan: &Plan, profile: &Profile, options: &Options) {
    input.warn_of_rollback(plan);
    if options.journal == JournalMode::Off {
        log::info!(
            "without a journal this run cannot be resumed, and a lost answer to a COMMIT ends it"
        );
    } else if let Some(at) = plan
        .findings
        .reads_catalog
        .and_then(|step| input.locate(step))
    {
        log::info!(
            "no journal is kept, because {at} reads information_schema and would see it; this run cannot be resumed"
        );
    }
    if profile.is_off("tidb_enable_fast_create_table") {
        log::info!(
            "SET GLOBAL tidb_enable_fast_create_table=ON would let TiDB create tables faster"
        );
    }
    let (objects, written) = (&input.scan.objects, input.scan.written_databases());
    if let Some(unused) = input
        .scan
        .default_database
        .map(|id| &*objects[id].name)
        .filter(|name| !written.is_empty() && !written.contains(name))
    {
        log::warn!(
            "the dump names its own databases ({}), so nothing goes into {unused}; --rename OLD=NEW redirects one",
            written[0]
        );
    }
    for serial in &plan.serial {
        input
            .locate(serial.cause)
            .iter()
            .for_each(|at| log::debug!("{at} is serial: {}", serial.reason));
    }
}

fn finish(context: &Context, reporter: &mut Reporter) -> Result<()> {
    let Context {
        input,
        plan,
        control,
        pool,
        ..
    } = *context;
    pool.close_idle();
    if reporter.summary.exit != Exit::Done {
        if control.watchdog().has_stopped_pooled() && control.taken_over().is_none() {
            // The server would otherwise go on with an index build that nobody waits for.
            let _ = control.try_once(Timeout::Short, |link| {
                kill::end_all_sessions(link, pool.session_locks())
            });
        }
        return Ok(());
    }
    let solo = control.is_solo();
    control.leave_solo();
    control.with_retries("lock the target", Timeout::Short, |link| {
        control.take_locks(link)
    })?;

    // A crash can take back what the server had acknowledged: MEMORY tables, or commits that it did not flush.
    if control.has_reconnected() && (!solo || reporter.summary.retries > 0) {
        let lost = resume::audit(
            input,
            plan,
            &|_| true,
            &survey(input, control)?,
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
        control.with_retries("remove the journal", Timeout::Short, |link| {
            journal.remove(link)
        })?;
    }
    reporter.summary.resumable = false;
    Ok(())
}
