//! The servers and the programs under test, and how one is run against another.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use crate::cases::{Case, Route, Workload};
use crate::dumps::{DATABASE, Dump, FOLDER, client, wipe};
use crate::measure::{Input, Runs, Sample, cpu_seconds, measure};
use crate::myloader::Myloader;
use crate::options::Options;
use crate::server::{Endpoint, Flavor, Server};
use crate::{nodes, zabbix};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Client,
    /// With this many threads, or at its defaults.
    Myloader(Option<usize>),
    /// At this width, or at its default.
    Restow(Option<usize>),
    /// With this `--load-concurrency`.
    Loaders(usize),
    /// Another build of restow, at its default width.
    Baseline,
    /// restow with `--swap`, at its default width.
    Swap,
    /// It restores nothing, and is only timed against `restow plan`.
    Gzip,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Tool::Client => write!(f, "client"),
            Tool::Myloader(None) => write!(f, "myloader"),
            Tool::Myloader(Some(threads)) => write!(f, "myloader -t {threads}"),
            Tool::Restow(None) => write!(f, "restow"),
            Tool::Restow(Some(width)) => write!(f, "restow -j {width}"),
            Tool::Loaders(width) => write!(f, "restow, {width} loaders"),
            Tool::Baseline => write!(f, "baseline"),
            Tool::Gzip => write!(f, "gzip -t"),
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
    /// Galera's nodes, while they are needed. They are never quite idle.
    pub nodes: Vec<Server>,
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
            nodes: Vec::new(),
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
            let mut args = vec!["--innodb-buffer-pool-size=1G", "--max-connections=500"];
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
                "{what:>16}  {:<19}{:8.2} s  cpu {:.2} s  server cpu {:.2} s  {:.0} MiB{}",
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
        self.restow_failed |= matches!(tool, Tool::Restow(_) | Tool::Loaders(_) | Tool::Swap);
    }

    /// The runs of tools that take turns, in an order that is reversed each round. A tool that has failed has none.
    pub fn run_in_turns(&mut self, case: &Case, tools: &[Tool], rounds: usize) -> Vec<Runs> {
        let mut all_runs = vec![Runs::default(); tools.len()];
        let mut order: Vec<usize> = (0..tools.len()).collect();
        for _ in 0..rounds {
            for which in order.clone() {
                let Runs(samples) = &mut all_runs[which];
                if self.add_run(case, tools[which], samples).is_none() {
                    samples.clear();
                    order.retain(|&other| other != which);
                }
            }
            order.reverse();
        }
        all_runs
    }

    /// The medians of tools that take turns, or `None` if a run failed.
    pub fn time_in_turns<const N: usize>(
        &mut self,
        case: &Case,
        tools: [Tool; N],
    ) -> Option<[Sample; N]> {
        let all_runs = self.run_in_turns(case, &tools, self.options.runs);
        let medians: Option<Vec<Sample>> = all_runs.iter().map(Runs::median).collect();
        medians?.try_into().ok()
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
        let mut server = self.server(case.flavor);
        let dump = Dump::of(case.workload, &server);
        let mut directory = PathBuf::new();
        if let (Tool::Myloader(_), Some(myloader)) = (tool, &self.myloader) {
            directory = dump.directory(&server, myloader);
        }
        if case.flavor == Flavor::MySql {
            let is_on = case.route == Route::LocalInfile;
            server.execute(&format!("SET GLOBAL local_infile = {is_on}"));
        }
        let mut nodes = Vec::from_iter(&self.servers[case.flavor as usize]);
        if case.route == Route::Galera {
            nodes = self.nodes.iter().collect();
            server = nodes[0].endpoint().clone();
        }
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
                command = myloader.load(&target, &directory, threads);
            }
            Tool::Restow(width) => {
                command = self.restore(&target, &dump.script);
                command.args(width.map(|width| format!("--ddl-concurrency={width}")));
            }
            Tool::Loaders(width) => {
                command = self.restore(&target, &dump.script);
                command.arg(format!("--load-concurrency={width}"));
            }
            Tool::Swap => {
                command = self.restore(&target, &dump.script);
                command.arg("--swap");
            }
            Tool::Gzip => return Err("it cannot restore".into()),
            Tool::Baseline => {
                let program = self.baseline.as_ref().expect("a baseline was named");
                command = self.restore_with(program, &target, &dump.script);
            }
        }
        if self.before == Before::Nothing {
            wipe(&server, case.workload);
        }

        let server_cpu = || {
            nodes
                .iter()
                .map(|node| cpu_seconds(node.pid()))
                .sum::<f64>()
        };
        let (logged, busy) = (binary_log_bytes(&server), server_cpu());
        let mut sample = measure(&command, input)?;
        sample.server_cpu = server_cpu() - busy;

        // An honest load of any workload logs well over a quarter of its dump's size.
        let least = fs::metadata(&dump.script).expect("the dump").len() / 4;
        if logged
            .zip(binary_log_bytes(&server))
            .is_some_and(|(before, after)| after - before < least)
        {
            return Err("it kept its work out of the binary log".into());
        }
        let mut checked = Ok(());
        for node in nodes {
            if case.route == Route::Galera {
                nodes::catch_up(node);
            }
            if check {
                checked = checked.and(dump.check(node));
            }
        }
        match checked {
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
