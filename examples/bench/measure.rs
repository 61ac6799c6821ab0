//! Times one command.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// The unit of `/proc/PID/stat`, the same on every Linux.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Nothing,
    File(&'a Path),
    Pipe(&'a Path),
}

#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub seconds: f64,
    /// User and system seconds.
    pub cpu: f64,
    pub server_cpu: f64,
    pub peak_mib: f64,
    /// From restow's JSON summary.
    pub width: Option<u64>,
}

/// One tool's runs, one for each round.
#[derive(Clone, Default)]
pub struct Runs(pub Vec<Sample>);

impl Runs {
    pub fn median(&self) -> Option<Sample> {
        if self.0.is_empty() {
            return None;
        }
        Some(median(&self.0))
    }

    pub fn seconds(&self) -> Option<f64> {
        Some(self.median()?.seconds)
    }

    /// How many times as long these took as `others`: the median over the rounds, in each of which the two met the
    /// machine in the same minute.
    pub fn over(&self, others: &Runs) -> Option<f64> {
        let mut ratios = Vec::new();
        for (one, other) in self.0.iter().zip(&others.0) {
            ratios.push(one.seconds / other.seconds);
        }
        ratios.sort_by(f64::total_cmp);
        ratios.get(ratios.len().checked_sub(1)? / 2).copied()
    }
}

/// The run with the median time; of two middle ones, the faster.
pub fn median(samples: &[Sample]) -> Sample {
    let mut samples = samples.to_vec();
    samples.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    samples[(samples.len() - 1) / 2]
}

/// Runs the program and arguments of `command` under GNU time. A child of this process would inherit our own
/// peak memory as its starting figure.
pub fn measure(command: &Command, input: Input) -> Result<Sample, String> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let [usage, stdout, stderr] =
        ["usage", "stdout", "stderr"].map(|name| folder.path().join(name));
    let create = |path| File::create(path).expect("a file for the output");
    let open = |path| File::open(path).expect("the input");
    let mut timed = Command::new("/usr/bin/time");
    timed
        .args(["-f", "%U %S %M", "-o"])
        .arg(&usage)
        .arg(command.get_program())
        .args(command.get_args());
    timed
        .env_remove("MYSQL_PWD")
        .stdout(create(&stdout))
        .stderr(create(&stderr))
        .stdin(match input {
            Input::Nothing => Stdio::null(),
            Input::File(path) => open(path).into(),
            Input::Pipe(_) => Stdio::piped(),
        });

    if !wait_until_idle() {
        return Err("something else keeps the machine busy".into());
    }
    let start = Instant::now();
    let mut child = timed.spawn().expect("/usr/bin/time starts");
    if let (Input::Pipe(path), Some(mut pipe)) = (input, child.stdin.take()) {
        let mut file = open(path);
        thread::spawn(move || io::copy(&mut file, &mut pipe));
    }
    let status = child.wait().expect("the command's status");
    let seconds = start.elapsed().as_secs_f64();

    let read = |path| String::from_utf8_lossy(&fs::read(path).expect("the output")).into_owned();
    if !status.success() {
        return Err(format!("{status}: {:.2000}", read(&stderr).trim()));
    }
    let usage: Vec<f64> = read(&usage)
        .split_whitespace()
        .filter_map(|word| word.parse().ok())
        .collect();
    let summary = read(&stdout)
        .lines()
        .last()
        .and_then(|line| line.parse::<serde_json::Value>().ok());
    let width = summary.and_then(|summary| summary["width"].as_u64());
    Ok(Sample {
        seconds,
        cpu: usage[0] + usage[1],
        server_cpu: 0.0,
        peak_mib: usage[2] / 1024.0,
        width,
    })
}

/// Waits until the machine is idle, so that neither a test run nor the server's work left from the last run is
/// measured. False if that has not happened within two minutes.
fn wait_until_idle() -> bool {
    const GLANCE: Duration = Duration::from_millis(250);
    const MOST_BUSY_CORES: f64 = 0.25;
    let deadline = Instant::now() + Duration::from_secs(120);
    while Instant::now() < deadline {
        let before = busy_seconds();
        thread::sleep(GLANCE);
        if busy_seconds() - before <= MOST_BUSY_CORES * GLANCE.as_secs_f64() {
            return true;
        }
    }
    false
}

/// The user, nice and system seconds of all cores so far.
fn busy_seconds() -> f64 {
    let stat = fs::read_to_string("/proc/stat").expect("Linux's statistics");
    let fields = stat.split_whitespace().skip(1).take(3);
    let ticks: f64 = fields.filter_map(|field| field.parse::<f64>().ok()).sum();
    ticks / TICKS_PER_SECOND
}

/// The user and system seconds that a running process has used so far.
pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).expect("the server runs");
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let ticks = after_name
        .split_whitespace()
        .skip(11)
        .take(2)
        .filter_map(|field| field.parse::<f64>().ok());
    ticks.sum::<f64>() / TICKS_PER_SECOND
}
