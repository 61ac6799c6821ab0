//! Restores MySQL, MariaDB and TiDB dumps in parallel, and leaves what `mysql < dump.sql` would have left.
//!
//! Options go in, events come out, and a summary is returned. `examples/library.rs` is a whole program.
//!
//! ```no_run
//! let mut options = restow::Options::default();
//! options.inputs.push("dump.sql.gz".into());
//! options.connection.hosts.push(("127.0.0.1".into(), 3306));
//! options.connection.user = "root".into();
//! let summary = restow::restore(&options, |event| println!("{event:?}"));
//! assert_eq!(summary.exit, restow::Exit::Done);
//! ```
#![warn(missing_docs)]

// A module imports only from those before it in this order: error, options, sql, event, input,
// target, script, plan, db, journal, control, execute, command.
// `docs/architecture.md` says what each does.
mod command;
mod control;
mod db;
mod error;
mod event;
mod execute;
mod input;
mod journal;
mod options;
mod plan;
mod script;
mod sql;
mod target;

pub use error::{Exit, Location, Problem, ServerError};
pub use event::{
    Aspect, ChangeReport, ChangeStatus, Event, InputDigest, ObjectReport, Progress, Provenance,
    RISK, ResultSet, SerialReport, ServerWarning, Status, Summary, TargetIdentity, TaskReport,
};
pub use options::{
    Connection, CsvEscapes, CsvHeader, IfExists, JournalMode, Options, Password, Placement,
    Selection, SslMode, Stop,
};
pub use sql::edit::translate::Fidelity;
pub use sql::names::ObjectKind;

use event::Reporter;

/// Restores the inputs into the target.
pub fn restore(options: &Options, mut on_event: impl FnMut(Event)) -> Summary {
    command(command::restore, options, &mut on_event)
}

/// Checks the inputs and reports what a restore would run. It needs no server.
pub fn plan(options: &Options, mut on_event: impl FnMut(Event)) -> Summary {
    command(command::plan, options, &mut on_event)
}

/// Compares the target with the inputs. It writes nothing to the target's databases. With
/// `Options::verify_deep` it may make temporary tables, and databases of its own that it drops again.
pub fn verify(options: &Options, mut on_event: impl FnMut(Event)) -> Summary {
    // What the dump means is found by loading it, and no statement may be lost there.
    let options = Options {
        force: false,
        ..options.clone()
    };
    command(command::verify, &options, &mut on_event)
}

/// Writes the selected, renamed and translated statements of the inputs as one script for the client. It needs no
/// server. Nothing is written unless the whole input is accepted.
pub fn extract(
    options: &Options,
    output: &mut dyn std::io::Write,
    mut on_event: impl FnMut(Event),
) -> Summary {
    let run =
        |options: &Options, reporter: &mut Reporter| command::extract(options, output, reporter);
    command(run, options, &mut on_event)
}

fn command(
    run: impl FnOnce(&Options, &mut Reporter) -> error::Result<()>,
    options: &Options,
    emit: &mut dyn FnMut(Event),
) -> Summary {
    let started = std::time::Instant::now();
    let mut reporter = Reporter {
        emit,
        summary: Summary::default(),
    };
    if let Err(problem) = run(options, &mut reporter) {
        reporter.problem(problem);
    }
    Summary {
        elapsed: started.elapsed(),
        ..reporter.summary
    }
}
