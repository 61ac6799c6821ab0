//! Ends a run on SIGINT and SIGTERM.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use restow::{Exit, Stop, Summary};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::output::Report;

/// How long a run that is writing gets to cancel its statements and report.
const GRACE_WHILE_WRITING: Duration = Duration::from_secs(5);
/// Before the first write there is nothing to wind down, and a read from a pipe cannot be interrupted.
const GRACE_BEFORE_WRITING: Duration = Duration::from_millis(300);
/// How much longer the last lines of the report get. They can be stuck on a full pipe.
const GRACE_FOR_REPORT: Duration = Duration::from_secs(1);

/// The first signal asks the run to stop, and ends the process if the run has not done so in time. A
/// second signal ends the process at once.
pub fn stop_on_signals(stop: Stop, report: Arc<Report>) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::Builder::new().spawn(move || {
        let mut received = signals.forever();
        if let Some(first) = received.next() {
            stop.request(exit_for(first));
            exit_after_grace(exit_for(first), report);
        }
        if let Some(second) = received.next() {
            exit_now(exit_for(second));
        }
    })?;
    Ok(())
}

fn exit_for(signal: i32) -> Exit {
    if signal == SIGINT {
        Exit::Interrupted
    } else {
        Exit::Terminated
    }
}

/// Returns at once. If the run ends in time, the process exits before these threads wake.
fn exit_after_grace(exit: Exit, report: Arc<Report>) {
    let grace = if report.has_begun_writing() {
        GRACE_WHILE_WRITING
    } else {
        GRACE_BEFORE_WRITING
    };
    // If these threads cannot start, the run ends in its own time, or on a second signal.
    let _ = thread::Builder::new().spawn(move || {
        thread::sleep(grace);
        let mut summary = Summary::default();
        summary.exit = exit;
        summary.resumable = report.has_begun_writing();
        report.finish(&summary);
        exit_now(exit);
    });
    let _ = thread::Builder::new().spawn(move || {
        thread::sleep(grace + GRACE_FOR_REPORT);
        exit_now(exit);
    });
}

fn exit_now(exit: Exit) -> ! {
    signal_hook::low_level::exit(exit.code().into())
}
