//! Markdown for standard output.

use std::process::Command;
use std::{fs, thread};

use crate::dumps::FOLDER;
use crate::lab::Lab;
use crate::myloader::TUNINGS;

pub struct Table {
    text: String,
    notes: String,
}

impl Table {
    pub fn new(title: &str, columns: &[&str]) -> Table {
        let text = format!(
            "### {title}\n\n| {} |\n|{}\n",
            columns.join(" | "),
            "---|".repeat(columns.len())
        );
        Table {
            text,
            notes: String::new(),
        }
    }

    /// A row is also shown at once, for whoever is waiting.
    pub fn row<const N: usize>(&mut self, cells: [String; N]) {
        let line = format!("| {} |\n", cells.join(" | "));
        eprint!("{line}");
        self.text += &line;
    }

    pub fn note(&mut self, note: String) {
        self.notes += &format!("\n{note}\n");
    }

    pub fn print(self) {
        println!("{}{}", self.text, self.notes);
    }
}

/// Three significant digits or so; a dash for what was not run or failed.
pub fn figure(value: Option<f64>) -> String {
    match value {
        None => "–".into(),
        Some(value) if value >= 100.0 => format!("{value:.0}"),
        Some(value) if value >= 10.0 => format!("{value:.1}"),
        Some(value) => format!("{value:.2}"),
    }
}

pub fn ratio(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    Some(a? / b?)
}

#[derive(Clone, Copy)]
pub enum Limit {
    AtLeast(f64),
    AtMost(f64),
}

impl Limit {
    pub fn judge(self, value: Option<f64>) -> String {
        let (limit, met) = match (self, value) {
            (_, None) => return figure(None),
            (Limit::AtLeast(floor), Some(value)) => (format!("floor {floor}"), value >= floor),
            (Limit::AtMost(limit), Some(value)) => (format!("limit {limit}"), value <= limit),
        };
        format!(
            "{} ({limit}: {})",
            figure(value),
            if met { "met" } else { "**missed**" }
        )
    }
}

/// The hardware, the versions and the rules of this run.
pub fn method(lab: &Lab) {
    let field = |file, name: &str| {
        let text = fs::read_to_string(file).unwrap_or_default();
        let line = text.lines().find(|line| line.starts_with(name));
        line.and_then(|line| line.split(':').nth(1))
            .unwrap_or("unknown")
            .trim()
            .to_string()
    };
    let says = |command: &mut Command| {
        let stdout = command
            .output()
            .map(|output| output.stdout)
            .unwrap_or_default();
        String::from_utf8_lossy(&stdout)
            .lines()
            .last()
            .unwrap_or("unknown")
            .trim()
            .to_string()
    };
    let kibibytes = field("/proc/meminfo", "MemTotal")
        .trim_end_matches(" kB")
        .parse::<f64>()
        .ok();
    println!("### Set-up\n");
    println!(
        "- {} cores of {}, {} GiB, data on {}. Tools, proxy and servers share them.",
        thread::available_parallelism().map_or(1, usize::from),
        field("/proc/cpuinfo", "model name"),
        figure(kibibytes.map(|kibibytes| kibibytes / f64::from(1 << 20))),
        says(Command::new("df").args(["--output=fstype", FOLDER])),
    );
    for server in lab.started_servers() {
        let row = &server
            .rows("SELECT VERSION(), @@innodb_flush_log_at_trx_commit, IF(@@log_bin, 'on', 'off')")
            [0];
        println!(
            "- {} {}: 1 GB buffer pool, no TLS, and for every tool its defaults of \
             `innodb_flush_log_at_trx_commit={}` and binary log {}.",
            server.flavor, row[0], row[1], row[2]
        );
    }
    let extra: String = lab
        .options
        .restow_arg
        .iter()
        .map(|arg| format!(" {arg}"))
        .collect();
    println!(
        "- {}: the plain dump, connection flags and `--json{extra}`.",
        says(&mut lab.restow("--version"))
    );
    if let Some(myloader) = &lab.myloader {
        let tunings = TUNINGS
            .map(|threads| format!("`{}`", myloader.tuning(threads)))
            .join(" and ");
        println!(
            "- myloader {}: its own format. Tuned is the best of its defaults, {tunings}.",
            myloader.version
        );
    }
    println!(
        "- {} rounds, in which the tools take turns, each starting on an idle machine. Seconds are medians, and a ratio \
         is the median of the rounds' ratios. The client behind a proxy runs once, and so do myloader's defaults \
         unless they are its best setting. After each one's first run, every definition and row is compared with the \
         database that was dumped.",
        lab.options.runs
    );
    println!(
        "- The owner models are a proxy before MariaDB, not TiDB. Each CREATE TABLE waits 90 ms and then holds the \
         one owner 10 ms (slow), or 100 ms and 1 ms (fast)."
    );
    for problem in &lab.problems {
        println!("- **Problem:** {problem}");
    }
}
