//! The benchmark's command line.

use argh::FromArgs;

use crate::cases::{CASES, Case, MEDIUM, SAKILA};

const TOOLS: [&str; 3] = ["client", "myloader", "restow"];

/// Times restow against the mysql client and myloader. RESTOW and MYLOADER name the programs to time.
/// RESTOW_BASELINE names another build of restow, for the sections baseline and replace.
#[derive(FromArgs)]
pub struct Options {
    /// any of compare, baseline, replace, swap, verify, widths, galera, auto, one-row, cpu, scan, gzip, plan, tables, memory (default: all)
    #[argh(positional)]
    sections: Vec<String>,
    /// for compare, baseline, replace, swap, verify, auto and cpu, a comma-separated list of small-slow, small-fast, small-link,
    /// many-mariadb, many-mysql, big-mariadb, big-mysql, big-infile, wide, search-mariadb, search-mysql,
    /// export-mariadb, export-mysql, zabbix, for baseline also extended, one-row, for swap also
    /// sakila-mariadb, sakila-mysql, or of their beginnings, such as small (default: all)
    #[argh(option, short = 'w')]
    workloads: Option<String>,
    /// for compare and galera, a comma-separated list of client, myloader, restow (default: all)
    #[argh(option, short = 't')]
    tools: Option<String>,
    /// rounds, in each of which every tool runs once (default: 3)
    #[argh(option, short = 'n', default = "3")]
    pub runs: usize,
    /// for auto, a fixed width to try; may be repeated (default: 16, 64, 128 by proxy, else 4, 16, 64)
    #[argh(option, short = 'j')]
    pub width: Vec<usize>,
    /// an extra argument for `restow restore`; may be repeated
    #[argh(option)]
    pub restow_arg: Vec<String>,
}

impl Options {
    pub fn validate(&self, sections: &[&str]) -> Result<(), String> {
        let is_workload = |name: &&str| {
            CASES
                .iter()
                .chain(&MEDIUM)
                .chain(&SAKILA)
                .any(|case| case.name.starts_with(name))
        };
        let unknown = (self
            .sections
            .iter()
            .map(String::as_str)
            .find(|name| !sections.contains(name)))
        .or(items(&self.workloads).find(|name| !is_workload(name)))
        .or(items(&self.tools).find(|name| !TOOLS.contains(name)));
        match unknown {
            Some(name) => Err(format!("unknown name {name:?}: see --help")),
            None if self.runs == 0 => Err("there must be at least one round".into()),
            None => Ok(()),
        }
    }

    pub fn wants_section(&self, name: &str) -> bool {
        self.sections.is_empty() || self.sections.iter().any(|section| section == name)
    }

    pub fn wants_tool(&self, name: &str) -> bool {
        self.tools.is_none() || items(&self.tools).any(|tool| tool == name)
    }

    /// The chosen cases that this machine can run.
    pub fn cases(&self) -> Vec<&'static Case> {
        self.chosen_among(&CASES)
    }

    /// As `cases`, with the two dumps of the section one-row.
    pub fn baseline_cases(&self) -> Vec<&'static Case> {
        [self.cases(), self.chosen_among(&MEDIUM)].concat()
    }

    pub fn chosen_among(&self, cases: &'static [Case]) -> Vec<&'static Case> {
        let chosen = |case: &&Case| {
            self.workloads.is_none()
                || items(&self.workloads).any(|name| case.name.starts_with(name))
        };
        cases
            .iter()
            .filter(chosen)
            .filter(|case| case.can_run())
            .collect()
    }
}

fn items(list: &Option<String>) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|list| list.split(','))
}
