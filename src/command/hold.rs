//! A run's hold on its databases: their locks, and the threads that keep those alive and watch the connections.

use std::time::Duration;

use crossbeam_channel::Receiver;

use crate::control::monitor::{self, LongWait};
use crate::control::{Control, lease};
use crate::db::cancel::CancelReason;
use crate::db::locks::{MAX_CONNECTIONS, SessionLocks};
use crate::db::pool::Pool;
use crate::db::threads::{cannot_start_thread, connections_that_fit};
use crate::error::Result;
use crate::journal::lease::Exclusion;
use crate::options::Options;
use crate::target::session::READ_LATEST;

/// The widest that `--ddl-concurrency auto` goes.
const AUTO_LIMIT: usize = 128;

pub struct Hold<'a> {
    pub control: &'a Control<'a>,
    session_locks: SessionLocks,
    pub pool_size: usize,
    pub long_waits: &'a Receiver<LongWait>,
}

/// Locks the databases, and keeps them locked while `work` runs. A command calls it at most once.
pub fn while_holding<T>(
    control: &Control,
    options: &Options,
    databases: &[&str],
    work: impl FnOnce(&Hold) -> Result<T>,
) -> Result<T> {
    let session_locks = control.lock_target(databases)?;
    let (keep_monitoring, monitoring_ends) = crossbeam_channel::bounded(0);
    let (long_wait_sender, long_waits) = crossbeam_channel::bounded(MAX_CONNECTIONS);
    let hold = Hold {
        control,
        session_locks,
        pool_size: pool_size(options, control.spare_connections),
        long_waits: &long_waits,
    };
    std::thread::scope(|scope| {
        let keep_monitoring = keep_monitoring;
        // A wait that finds the channel full is reported again a second later.
        let report = |wait| drop(long_wait_sender.try_send(wait));
        let monitoring_ends = &monitoring_ends;
        let watch = move || monitor::watch(control, monitoring_ends, report);
        let mut threads = Vec::new();
        let thread = std::thread::Builder::new().spawn_scoped(scope, watch);
        threads.push(thread.map_err(cannot_start_thread)?);
        if control.exclusion() == Exclusion::Lease {
            let keep = move || lease::keep(control, monitoring_ends);
            let thread = std::thread::Builder::new().spawn_scoped(scope, keep);
            threads.push(thread.map_err(cannot_start_thread)?);
        }

        let result = work(&hold);
        drop(keep_monitoring);
        // The threads may be waiting for a server that has gone silent.
        while !threads.iter().all(|thread| thread.is_finished()) {
            control.watchdog().cancel_waiting(CancelReason::Stopped);
            std::thread::sleep(Duration::from_millis(1));
        }
        lease::release(control);
        result
    })
}

impl Hold<'_> {
    /// `more_settings` are assignments that every session needs. The pools of one hold share their session locks,
    /// so only one of them may have connections open.
    pub fn new_pool(&self, options: &Options, more_settings: &[&str]) -> Result<Pool> {
        // A connection may idle for as long as a barrier takes.
        let mut settings = vec!["wait_timeout=86400"];
        if options.selection.skip_binlog {
            settings.push("sql_log_bin=0");
        }
        if self.control.server.is_galera() {
            settings.push(READ_LATEST);
        }
        settings.extend(more_settings);
        Pool::new(
            self.control.connector.clone(),
            &self.control.server,
            self.pool_size,
            settings.join(","),
            self.session_locks.clone(),
        )
    }
}

/// The most connections that work at once.
fn pool_size(options: &Options, spare_connections: Option<usize>) -> usize {
    let most = MAX_CONNECTIONS.min(connections_that_fit());
    if let Some(asked) = options.ddl_concurrency {
        if asked.get() > most {
            log::warn!("going on with {most} connections, the most that restow can use here");
        }
        return asked.get().min(most);
    }
    let most = most.min(AUTO_LIMIT);
    match spare_connections {
        // A tenth of the free connections, and at least one, stay free for others.
        Some(spare) => (spare - spare.div_ceil(10)).clamp(1, most),
        None => most,
    }
}
