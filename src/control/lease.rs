//! Keeps a second restore out by a lease in the journal, on servers whose named locks cannot.
//!
//! The run that is at work changes the lease every second. A newcomer watches it for a while, and takes it
//! only if it stands still. A run that finds its lease taken stops.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::{Control, Timeout};
use crate::db::codes;
use crate::db::connection::Connection;
use crate::db::error::{DbError, unless_refused};
use crate::db::inspect;
use crate::error::Result;
use crate::journal::Journal;

const BEAT: Duration = Duration::from_secs(1);
/// A lease that has not changed for this long is a dead run's.
const LAPSE: Duration = Duration::from_secs(6);
/// A run trusts its own lease for this long after a renewal.
pub const SURELY_LASTS: Duration = Duration::from_secs(4);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Takes the lease of a journal that is on the target already, or fails with `Exit::Busy`.
pub fn claim(control: &Control, journal: &Journal) -> Result<()> {
    // The journal may go meanwhile, as when the other run finishes.
    let read = || {
        control.with_retries("read the journal", Timeout::Long, |connection| {
            Ok(unless_refused(journal.lease(connection))?.flatten())
        })
    };
    let first = read()?;
    let began = Instant::now();
    let mut latest = first.clone();
    while latest.is_some() && latest == first && began.elapsed() < LAPSE {
        std::thread::sleep(POLL_INTERVAL);
        control.check_stop()?;
        latest = read()?;
    }
    if latest.is_none() || latest == first {
        control.with_retries("write to the journal", Timeout::Long, |connection| {
            unless_refused(journal.claim_lease(connection, latest.as_ref(), control.run_id))
        })?;
        latest = read()?;
    }
    match latest {
        Some(lease) if !lease.is_of(control.run_id) => Err(control.give_way(at_work(journal))),
        _ => {
            control.hold_lease(journal);
            Ok(())
        }
    }
}

pub fn at_work(journal: &Journal) -> String {
    format!(
        "another restore is at work, as its journal {} shows",
        journal.shown()
    )
}

/// Renews the run's leases until `done` disconnects.
///
/// It has a connection of its own, without a timeout. On Galera a write waits for any DDL that is running,
/// which on the control connection would pass for a server that has gone silent.
pub fn keep(control: &Control, done: &Receiver<()>) {
    let mut slot = None;
    let mut beat = 0;
    while done.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) && !control.is_solo() {
        beat += 1;
        for journal in control.leases() {
            // After an error the next beat tries again. A journal that is gone belongs to nobody.
            if let Err(error) = renew(control, &mut slot, &journal, beat)
                && error.is(codes::TABLEACCESS_DENIED_ERROR)
            {
                log::warn!(
                    "cannot renew the lease in {} ({error}); a second restore would take over from this one",
                    journal.shown()
                );
                return;
            }
        }
    }
}

fn renew(
    control: &Control,
    slot: &mut Option<Connection>,
    journal: &Journal,
    beat: u64,
) -> Result<(), DbError> {
    slot.take_if(|connection| connection.is_broken());
    let connection = match slot {
        Some(connection) => connection,
        None => {
            let connection = slot.insert(control.connector.open()?);
            inspect::apply_own_settings(connection, &control.server)?;
            connection
        }
    };
    let began = Instant::now();
    journal.renew_lease(connection, control.run_id, beat)?;
    match journal.lease(connection)? {
        Some(lease) if lease.is_of(control.run_id) => control.note_lease_renewed(began),
        Some(_) => drop(control.give_way(at_work(journal))),
        None => {}
    }
    Ok(())
}

/// Spares the next run the wait. If it fails, the lease lapses.
pub fn release(control: &Control) {
    for journal in control.leases() {
        control.if_connected(|connection| journal.release_lease(connection, control.run_id));
    }
}
