//! The command line: arguments to one validated configuration, and a result to an exit code.

mod cli;

use std::io::{self, Write};
use std::process::ExitCode;

use restow::Exit;

use cli::command::Command;
use cli::config::{self, Config, Request};
use cli::output::Report;
use cli::signals;

fn main() -> ExitCode {
    // `println!` panics when its pipe is closed, so nothing in the binary uses it.
    let exit = match config::parse(std::env::args_os().skip(1).collect()) {
        Ok(Request::Print(text)) => {
            let _ = io::stdout().write_all(text.as_bytes());
            Exit::Done
        }
        Ok(Request::Run(config)) => run(&config),
        Err(problem) => {
            let _ = writeln!(io::stderr(), "error: {problem}");
            problem.exit
        }
    };
    ExitCode::from(exit.code())
}

fn run(config: &Config) -> Exit {
    let options = &config.options;
    let report = Report::new(config.command, config.style);
    for warning in &config.warnings {
        log::warn!("{warning}");
    }
    if let Err(error) = signals::stop_on_signals(options.stop.clone(), report.clone()) {
        log::warn!("cannot catch signals: {error}");
    }
    let on_event = |event| report.event(event);
    let summary = match config.command {
        Command::Restore => restow::restore(options, on_event),
        Command::Plan => restow::plan(options, on_event),
        Command::Verify => restow::verify(options, on_event),
        Command::Extract => restow::extract(options, &mut io::stdout(), on_event),
    };
    report.finish(&summary);
    summary.exit
}
