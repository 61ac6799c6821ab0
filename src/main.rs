//! The command line: raw flags to one validated configuration, and a result to an exit code.

mod cli;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use restow::{Exit, Stop, Summary};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use cli::output::Report;
use cli::{Command, Config, Request};

fn main() -> ExitCode {
    // A closed pipe is no reason to panic, so nothing here uses `println!`.
    let exit = match cli::parse(std::env::args_os().skip(1).collect()) {
        Ok(Request::Print(text)) => {
            let _ = std::io::stdout().write_all(text.as_bytes());
            Exit::Done
        }
        Ok(Request::Run(config)) => run(*config),
        Err(problem) => {
            let _ = writeln!(std::io::stderr(), "error: {problem}");
            problem.exit
        }
    };
    ExitCode::from(exit.code())
}

fn run(
    Config {
        command,
        options,
        style,
        warnings,
    }: Config,
) -> Exit {
    let report = Report::new(command, style);
    warnings.iter().for_each(|warning| log::warn!("{warning}"));
    if let Err(error) = stop_on_signals(options.stop.clone(), report.clone()) {
        log::warn!("cannot catch signals: {error}");
    }
    let on_event = |event| report.event(event);
    let summary = match command {
        Command::Restore => restow::restore(&options, on_event),
        Command::Plan => restow::plan(&options, on_event),
        Command::Verify => restow::verify(&options, on_event),
    };
    report.finish(&summary);
    summary.exit
}

/// The first signal asks the run to stop, and ends the process if the run does not. A second ends it at once.
fn stop_on_signals(stop: Stop, report: Arc<Report>) -> std::io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || {
        for (earlier, signal) in signals.forever().enumerate() {
            let exit = if signal == SIGINT {
                Exit::Interrupted
            } else {
                Exit::Terminated
            };
            if earlier > 0 {
                signal_hook::low_level::exit(exit.code().into());
            }
            stop.request(exit);
            // Before the first write there is nothing to wind down, and a read from a pipe cannot be interrupted.
            let wait = Duration::from_millis(if report.has_begun_writing() {
                5000
            } else {
                300
            });
            for (delay, reports) in [(wait, true), (wait + Duration::from_secs(1), false)] {
                let report = report.clone();
                // The second thread is for when the report itself is stuck on a full pipe.
                std::thread::spawn(move || {
                    std::thread::sleep(delay);
                    if reports {
                        let mut summary = Summary::default();
                        (summary.exit, summary.resumable) = (exit, report.has_begun_writing());
                        report.finish(&summary);
                    }
                    signal_hook::low_level::exit(exit.code().into());
                });
            }
        }
    })?;
    Ok(())
}
