//! `make bench`: times restow, the mysql client and myloader on throwaway servers, and measures what restow costs.
//!
//! Tables go to standard output as Markdown, and single runs to standard error as they finish. The exit code is 1
//! if restow failed or left a wrong end state; a missed floor is only reported.

// Public, because the tests use parts of them that the benchmark does not.
#[path = "../support/nodes.rs"]
pub mod nodes;
#[path = "../support/proxy/mod.rs"]
pub mod proxy;
#[path = "../support/server/mod.rs"]
pub mod server;
#[path = "../support/state.rs"]
pub mod state;

mod baseline;
mod cases;
mod chart;
mod cost;
mod dumps;
mod generate;
mod lab;
mod measure;
mod myloader;
mod options;
mod refresh;
mod report;
mod sakila;
mod shapes;
mod speed;
mod widths;
mod zabbix;

use std::process::ExitCode;

use lab::Lab;

type Section = fn(&mut Lab);

const SECTIONS: [(&str, Section); 15] = [
    ("compare", speed::compare),
    ("baseline", baseline::baseline),
    ("replace", baseline::replace),
    ("swap", refresh::swap),
    ("verify", refresh::verify),
    ("widths", widths::widths),
    ("galera", speed::galera),
    ("auto", widths::auto),
    ("one-row", widths::one_row),
    ("cpu", cost::cpu),
    ("scan", cost::scan),
    ("gzip", cost::gzip),
    ("plan", cost::plan),
    ("tables", cost::tables),
    ("memory", cost::memory),
];

fn main() -> ExitCode {
    let options: options::Options = argh::from_env();
    if let Err(problem) = options.validate(&SECTIONS.map(|(name, _)| name)) {
        eprintln!("{problem}");
        return ExitCode::from(2);
    }
    let mut lab = Lab::new(options);
    for (name, section) in SECTIONS {
        if lab.options.wants_section(name) {
            section(&mut lab);
        }
    }
    report::method(&lab);
    if lab.restow_failed() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}
