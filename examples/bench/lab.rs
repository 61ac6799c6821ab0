//! The servers, the programs under test, and every run so far. Sections share runs instead of repeating them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use crate::cases::{Case, Workload};
use crate::dumps::{DATABASE, Dump, FOLDER, client, wipe};
use crate::measure::{Input, Sample, cpu_seconds, measure, median};
use crate::myloader::Myloader;
use crate::options::Options;
use crate::server::{Endpoint, Flavor, Server};
use crate::zabbix;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tool {
    Client,
    /// With this many threads, or at its defaults.
    Myloader(Option<usize>),
    /// At this width, or at its default.
    Restow(Option<usize>),
    /// Another build of restow, at its default width.
    Baseline,
    /// restow with `--swap`, at its default width.
    Swap,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Tool::Client => write!(f, "client"),
            Tool::Myloader(None) => write!(f, "myloader"),
            Tool::Myloader(Some(threads)) => write!(f, "myloader -t {threads}"),
            Tool::Restow(None) => write!(f, "restow"),
            Tool::Restow(Some(width)) => write!(f, "restow -j {width}"),
            Tool::Baseline => write!(f, "baseline"),
            Tool::Swap => write!(f, "restow --swap"),
        }
    }
}

/// What a run finds on the target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Before {
    Nothing,
    /// What the run before it has left.
    EarlierRestore,
}

pub struct Lab {
    pub options: Options,
    pub myloader: Option<Myloader>,
    pub baseline: Option<PathBuf>,
    pub before: Before,
    /// Failures and wrong end states, for the report.
    pub problems: Vec<String>,
    restow: PathBuf,
    restow_failed: bool,
    servers: [Option<Server>; 2],
    /// `None` once a tool has failed on a case.
    samples: HashMap<(&'static str, Tool), Option<Vec<Sample>>>,
}

impl Lab {
    pub fn new(options: Options) -> Lab {
        fs::create_dir_all(FOLDER).expect("the benchmark's folder");
        Lab {
            myloader: options
                .wants_tool("myloader")
                .then(Myloader::find)
                .flatten(),
            options,
            baseline: env::var_os("RESTOW_BASELINE")
                .filter(|path| !path.is_empty())
                .map(PathBuf::from),
            before: Before::Nothing,
            problems: Vec::new(),
            restow: env::var_os("RESTOW").map_or("target/release/restow".into(), PathBuf::from),
            restow_failed: false,
            servers: [None, None],
            samples: HashMap::new(),
        }
    }

    pub fn restow_failed(&self) -> bool {
        self.restow_failed
    }

    pub fn started_servers(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter().flatten()
    }

    pub fn server(&mut self, flavor: Flavor) -> Endpoint {
        let start = || {
            let mut args = vec![
                "--innodb-buffer-pool-size=1G",
                "--local-infile=1",
                "--max-connections=500",
            ];
            if flavor == Flavor::MySql {
                args.push("--tls-version="); // else some tools would pay for TLS and others not
            }
            Server::start(flavor, Path::new(FOLDER), &args)
        };
        self.servers[flavor as usize]
            .get_or_insert_with(start)
            .endpoint()
            .clone()
    }

    pub fn restow(&self, word: &str) -> Command {
        let mut command = Command::new(&self.restow);
        command.arg(word);
        command
    }

    pub fn restore(&self, target: &Endpoint, input: &Path) -> Command {
        self.restore_with(&self.restow, target, input)
    }

    fn restore_with(&self, program: &Path, target: &Endpoint, input: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .arg("restore")
            .arg("--no-defaults")
            .args(target.flags())
            .args(["-D", DATABASE, "--json"]);
        command.args(&self.options.restow_arg).arg(input);
        command
    }

    /// Logs the outcome of one run, and remembers a failure.
    pub fn note(
        &mut self,
        what: &str,
        tool: Tool,
        outcome: Result<Sample, String>,
    ) -> Option<Sample> {
        match &outcome {
            Ok(sample) => eprintln!(
                "{what:>16}  {:<15}{:8.2} s  cpu {:.2} s  server cpu {:.2} s  {:.0} MiB{}",
                tool.to_string(),
                sample.seconds,
                sample.cpu,
                sample.server_cpu,
                sample.peak_mib,
                sample
                    .width
                    .map_or(String::new(), |width| format!("  width {width}")),
            ),
            Err(problem) => self.problem(what, tool, problem),
        }
        outcome.ok()
    }

    fn problem(&mut self, what: &str, tool: Tool, problem: &str) {
        eprintln!("{what:>16}  {tool}: {problem}");
        self.problems.push(format!(
            "{tool} on {what}: {}",
            problem.lines().next().unwrap_or_default()
        ));
        self.restow_failed |= matches!(tool, Tool::Restow(_) | Tool::Swap);
    }

    /// The median of at least `runs` runs, or `None` if one failed.
    pub fn time(&mut self, case: &Case, tool: Tool, runs: usize) -> Option<Sample> {
        let mut samples = self
            .samples
            .remove(&(case.name, tool))
            .unwrap_or(Some(Vec::new()));
        while let Some(so_far) = samples.as_mut().filter(|so_far| so_far.len() < runs) {
            if self.add_run(case, tool, so_far).is_none() {
                samples = None;
            }
        }
        let median = samples.as_deref().map(median);
        self.samples.insert((case.name, tool), samples);
        median
    }

    /// The medians of two tools that take turns to go first, or `None` if a run failed. Runs from other sections
    /// are not used: they met the machine at another time.
    pub fn time_in_turns(&mut self, case: &Case, tools: [Tool; 2]) -> Option<[Sample; 2]> {
        let mut samples = [Vec::new(), Vec::new()];
        for round in 0..self.options.runs {
            for which in [round % 2, 1 - round % 2] {
                self.add_run(case, tools[which], &mut samples[which])?;
            }
        }
        Some(samples.map(|samples| median(&samples)))
    }

    /// Runs once more and adds the run to `samples`, or gives `None` if it failed. The end state of the
    /// first run is checked.
    pub fn add_run(
        &mut self,
        case: &Case,
        tool: Tool,
        samples: &mut Vec<Sample>,
    ) -> Option<Sample> {
        let outcome = self.trial(case, tool, samples.is_empty());
        let sample = self.note(case.name, tool, outcome)?;
        samples.push(sample);
        Some(sample)
    }

    fn trial(&mut self, case: &Case, tool: Tool, check: bool) -> Result<Sample, String> {
        let server = self.server(case.flavor);
        let dump = Dump::of(case.workload, &server);
        let proxy = case.route.rules().map(|rules| rules.start(server.port));
        let target = proxy
            .as_ref()
            .map_or(server.clone(), |proxy| server.through(proxy.port()));
        let (mut command, mut input) = (client(&target), Input::Nothing);
        match tool {
            Tool::Client if case.workload == Workload::Zabbix => {
                wipe(&server, case.workload);
                return zabbix::estimate_client(&target);
            }
            Tool::Client => input = Input::File(&dump.script),
            Tool::Myloader(threads) => {
                let myloader = self.myloader.as_ref().expect("myloader was found");
                command = myloader.load(&target, &dump.directory(&server, myloader), threads);
            }
            Tool::Restow(width) => {
                command = self.restore(&target, &dump.script);
                command.args(width.map(|width| format!("--ddl-concurrency={width}")));
            }
            Tool::Swap => {
                command = self.restore(&target, &dump.script);
                command.arg("--swap");
            }
            Tool::Baseline => {
                let program = self.baseline.as_ref().expect("a baseline was named");
                command = self.restore_with(program, &target, &dump.script);
            }
        }
        if self.before == Before::Nothing {
            wipe(&server, case.workload);
        }

        let pid = self.servers[case.flavor as usize]
            .as_ref()
            .expect("the server was started")
            .pid();
        let (logged, busy) = (binary_log_bytes(&server), cpu_seconds(pid));
        let mut sample = measure(&command, input)?;
        sample.server_cpu = cpu_seconds(pid) - busy;

        // An honest load of any workload logs well over a quarter of its dump's size.
        let least = fs::metadata(&dump.script).expect("the dump").len() / 4;
        if logged
            .zip(binary_log_bytes(&server))
            .is_some_and(|(before, after)| after - before < least)
        {
            return Err("it kept its work out of the binary log".into());
        }
        match if check { dump.check(&server) } else { Ok(()) } {
            // A rival's time still counts: leaving it out would flatter restow.
            Err(difference) if matches!(tool, Tool::Myloader(_)) => {
                self.problem(case.name, tool, &difference)
            }
            checked => checked?,
        }
        Ok(sample)
    }
}

/// `None` if the server keeps no binary log.
fn binary_log_bytes(server: &Endpoint) -> Option<u64> {
    let size = |row: &Vec<String>| row[1].parse::<u64>().expect("a size");
    (server.value("SELECT @@log_bin") == "1")
        .then(|| server.rows("SHOW BINARY LOGS").iter().map(size).sum())
}
