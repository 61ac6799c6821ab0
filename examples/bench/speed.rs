//! The sections that time restow against the client and myloader.

use std::fs;
use std::path::Path;

use crate::cases::{Case, GALERA, Workload};
use crate::dumps::FOLDER;
use crate::lab::{Lab, Tool};
use crate::measure::Runs;
use crate::myloader::TUNINGS;
use crate::report::{Limit, Table, figure, ratio};
use crate::{chart, nodes, zabbix};

/// What the other tools and restow took on one case.
struct Race {
    client: Runs,
    /// At its defaults: one run, or the median of the rounds if they are its best setting.
    myloader: Option<f64>,
    best_myloader: Option<Tool>,
    tuned: Runs,
    /// For each way in which it was run.
    restow: Vec<Runs>,
}

impl Race {
    /// One run of each setting finds myloader's best. The tools then take turns.
    fn run(lab: &mut Lab, case: &Case, restow: &[Tool]) -> Race {
        let mut settings = Vec::new();
        if lab.myloader.is_some() && case.workload != Workload::Zabbix {
            settings.push(Tool::Myloader(None));
            settings.extend(TUNINGS.map(|threads| Tool::Myloader(Some(threads))));
        }
        let trials = lab.run_in_turns(case, &settings, 1);
        let mut timed = Vec::new();
        for (&tool, runs) in settings.iter().zip(&trials) {
            timed.extend(runs.seconds().map(|seconds| (seconds, tool)));
        }
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let best_myloader = timed.first().map(|&(_, tool)| tool);

        // Behind a proxy the client's time is the proxy's delays, which do not drift.
        let wants_client = lab.options.wants_tool("client");
        let client_takes_turns = wants_client && case.route.rules().is_none();
        let mut client = Runs::default();
        if wants_client && !client_takes_turns {
            client = lab.run_in_turns(case, &[Tool::Client], 1).remove(0);
        }
        let mut tools = Vec::from_iter(best_myloader);
        if lab.options.wants_tool("restow") {
            tools.extend(restow);
        }
        if client_takes_turns {
            tools.push(Tool::Client);
        }
        let all_runs = lab.run_in_turns(case, &tools, lab.options.runs);
        let runs_of = |wanted: Tool| match tools.iter().position(|&tool| tool == wanted) {
            Some(position) => all_runs[position].clone(),
            None => Runs::default(),
        };
        if client_takes_turns {
            client = runs_of(Tool::Client);
        }
        let tuned = best_myloader.map(runs_of).unwrap_or_default();
        let myloader = if best_myloader == Some(Tool::Myloader(None)) {
            tuned.seconds()
        } else {
            trials.first().and_then(Runs::seconds)
        };
        Race {
            client,
            myloader,
            best_myloader,
            tuned,
            restow: restow.iter().copied().map(runs_of).collect(),
        }
    }

    fn lead_over_client(&self, runs: &Runs) -> Option<f64> {
        if self.client.0.len() == runs.0.len() {
            self.client.over(runs)
        } else {
            ratio(self.client.seconds(), runs.seconds())
        }
    }

    fn tuning(&self) -> String {
        match self.best_myloader {
            Some(Tool::Myloader(Some(threads))) => format!(" (-t {threads})"),
            Some(_) => " (defaults)".into(),
            None => String::new(),
        }
    }
}

pub fn compare(lab: &mut Lab) {
    let mut table = Table::new(
        "Seconds to restore",
        &[
            "Workload",
            "Client",
            "myloader",
            "myloader tuned",
            "restow",
            "× client",
            "× tuned myloader",
        ],
    );
    let mut groups = Vec::new();
    for case in lab.options.cases() {
        let race = Race::run(lab, case, &[Tool::Restow(None)]);
        let (client, tuned, restow) = (&race.client, &race.tuned, &race.restow[0]);
        let estimated = case.workload == Workload::Zabbix && client.seconds().is_some();
        if estimated {
            let slice = zabbix::SLICE;
            table.note(format!(
                "The client's Zabbix time is extrapolated: it ran the whole schema and the first {slice} INSERTs. \
                 myloader cannot load these scripts."
            ));
        }
        let judge = |lead, floor: Option<f64>| match floor {
            Some(floor) => Limit::AtLeast(floor).judge(lead),
            None => figure(lead),
        };
        table.row([
            case.title.into(),
            figure(client.seconds()) + if estimated { " (extrapolated)" } else { "" },
            figure(race.myloader),
            figure(tuned.seconds()) + &race.tuning(),
            figure(restow.seconds()),
            judge(race.lead_over_client(restow), case.floors[0]),
            judge(tuned.over(restow), case.floors[1]),
        ]);
        groups.push(chart::Group {
            title: case.title,
            seconds: [
                client.seconds(),
                race.myloader,
                tuned.seconds(),
                restow.seconds(),
            ],
            estimated,
        });
    }
    table.print();

    let rival = lab
        .myloader
        .as_ref()
        .map_or(String::new(), |myloader| format!(" {}", myloader.version));
    let path = Path::new(FOLDER).join("compare.svg");
    fs::write(&path, chart::draw(&groups, &rival)).expect("the chart is written");
    eprintln!("chart: {}", path.display());
}

/// BR's experiment on a real cluster, in which all nodes run every DDL statement in one order.
pub fn galera(lab: &mut Lab) {
    let Some(nodes) = nodes::start_nodes(Path::new(FOLDER)) else {
        eprintln!("skipping galera: Galera, its scripts or rsync are not installed");
        return;
    };
    lab.nodes = nodes;
    let widths = [Some(1), Some(4), Some(8), Some(16), None].map(Tool::Restow);
    let race = Race::run(lab, &GALERA[0], &widths);
    lab.nodes.clear();

    let mut table = Table::new(
        "Small, on three-node Galera",
        &["Tool", "Seconds", "× client", "× tuned myloader"],
    );
    let mut rows = vec![
        ("client".to_owned(), &race.client),
        (format!("myloader{}", race.tuning()), &race.tuned),
    ];
    rows.extend(widths.iter().map(Tool::to_string).zip(&race.restow));
    for (tool, runs) in rows {
        table.row([
            tool,
            figure(runs.seconds()),
            figure(race.lead_over_client(runs)),
            figure(race.tuned.over(runs)),
        ]);
    }
    table.print();
}
