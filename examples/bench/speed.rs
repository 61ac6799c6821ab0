//! The sections that time whole restores.

use std::fs;
use std::path::Path;

use crate::cases::{self, MEDIUM, Route, Workload};
use crate::dumps::FOLDER;
use crate::lab::{Lab, Tool};
use crate::myloader::TUNINGS;
use crate::report::{Limit, Table, figure, ratio};
use crate::{chart, zabbix};

/// A myloader that takes this many times as long as restow counts as slow, and is run as seldom as the client.
pub const DISTANT: f64 = 3.0;

/// restow against the client and myloader.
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
    let (runs, slow_runs) = (lab.options.runs, lab.options.slow_runs);
    let mut groups = Vec::new();
    for case in lab.options.cases() {
        let seconds =
            |lab: &mut Lab, tool, runs| lab.time(case, tool, runs).map(|sample| sample.seconds);
        let client = lab
            .options
            .wants_tool("client")
            .then(|| seconds(lab, Tool::Client, slow_runs))
            .flatten();

        let mut best = None;
        let has_myloader = lab.myloader.is_some() && case.workload != Workload::Zabbix;
        if has_myloader {
            let tools = [None]
                .into_iter()
                .chain(TUNINGS.map(Some))
                .map(Tool::Myloader);
            let timed = tools.filter_map(|tool| Some((seconds(lab, tool, slow_runs)?, tool)));
            best = timed
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map(|(_, tool)| tool);
        }
        // The two take turns, so that a noisy minute hits both. A distant rival is not worth the wait.
        let (mut restow, mut tuned) = (None, None);
        for round in 1..=runs {
            if lab.options.wants_tool("restow") {
                restow = seconds(lab, Tool::Restow(None), round);
            }
            if ratio(tuned, restow).is_none_or(|lead| lead < DISTANT) {
                tuned = best.and_then(|tool| seconds(lab, tool, round));
            }
        }
        let default = has_myloader
            .then(|| seconds(lab, Tool::Myloader(None), slow_runs))
            .flatten();

        let estimated = case.workload == Workload::Zabbix && client.is_some();
        if estimated {
            let slice = zabbix::SLICE;
            table.note(format!(
                "The client's Zabbix time is extrapolated: it ran the whole schema and the first {slice} INSERTs. \
                 myloader cannot load these scripts."
            ));
        }
        let setting = match best {
            Some(Tool::Myloader(Some(threads))) => format!(" (-t {threads})"),
            Some(_) => " (defaults)".into(),
            None => String::new(),
        };
        let judge = |rival, floor: Option<f64>| {
            floor.map_or(figure(None), |floor| {
                Limit::AtLeast(floor).judge(ratio(rival, restow))
            })
        };
        table.row([
            case.title.into(),
            figure(client) + if estimated { " (extrapolated)" } else { "" },
            figure(default),
            figure(tuned) + &setting,
            figure(restow),
            judge(client, case.floors[0]),
            judge(tuned, case.floors[1]),
        ]);
        groups.push(chart::Group {
            title: case.title,
            seconds: [client, default, tuned, restow],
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

/// BR's experiment: 300 small tables behind one slow DDL owner, at growing widths.
pub fn widths(lab: &mut Lab) {
    let mut table = Table::new(
        "Width, on small behind the slow owner model",
        &[
            "Connections",
            "Seconds",
            "× width 1",
            "BR on TiDB, × width 1",
        ],
    );
    let mut serial = None;
    for (width, floor, br_seconds) in [
        (1, None, 621.0),
        (4, Some(3.7), 153.0),
        (8, Some(6.9), 89.0),
        (16, Some(9.0), 63.0),
    ] {
        let sample = lab.time(
            cases::named("small-slow"),
            Tool::Restow(Some(width)),
            lab.options.slow_runs,
        );
        let seconds = sample.map(|sample| sample.seconds);
        if width == 1 {
            serial = seconds;
        }
        let gain = ratio(serial, seconds);
        let gain = floor.map_or(figure(gain), |floor| Limit::AtLeast(floor).judge(gain));
        table.row([
            width.to_string(),
            figure(seconds),
            gain,
            figure(Some(621.0 / br_seconds)),
        ]);
    }
    table.note(
        "The model's ceiling is 10×. BR's column is its published measurement, not one made here."
            .into(),
    );
    table.print();
}

/// The default width against fixed ones.
pub fn auto(lab: &mut Lab) {
    let mut table = Table::new(
        "Automatic against fixed widths",
        &[
            "Workload",
            "Seconds at fixed widths",
            "Seconds at auto",
            "Width chosen",
            "auto ÷ best fixed",
        ],
    );
    for case in lab.options.cases() {
        let widths = match (&lab.options.width[..], case.route) {
            ([], Route::Direct) => vec![4, 16, 64],
            ([], _) => vec![16, 64, 128],
            (chosen, _) => chosen.to_vec(),
        };
        let auto = lab.time(case, Tool::Restow(None), lab.options.runs);
        let time = |&width: &usize| {
            Some(
                lab.time(case, Tool::Restow(Some(width)), lab.options.slow_runs)?
                    .seconds,
            )
        };
        let fixed: Vec<_> = widths.iter().map(time).collect();
        let cells: Vec<_> = widths
            .iter()
            .zip(&fixed)
            .map(|(width, &seconds)| format!("{width}: {}", figure(seconds)))
            .collect();
        let (seconds, best) = (
            auto.map(|auto| auto.seconds),
            fixed.into_iter().flatten().reduce(f64::min),
        );
        table.row([
            case.title.into(),
            cells.join(", "),
            figure(seconds),
            auto.and_then(|auto| auto.width)
                .map_or(figure(None), |width| width.to_string()),
            Limit::AtMost(1.15).judge(ratio(seconds, best)),
        ]);
    }
    table.print();
}

/// A dump made with `--skip-extended-insert` against an ordinary one.
pub fn one_row(lab: &mut Lab) {
    let mut table = Table::new(
        "One-row INSERTs, on a fifth of big, local MariaDB",
        &["Seconds, extended", "Seconds, one row each", "Ratio"],
    );
    let mut seconds = [None; 2];
    for round in 1..=lab.options.runs {
        seconds = MEDIUM
            .each_ref()
            .map(|case| Some(lab.time(case, Tool::Restow(None), round)?.seconds));
    }
    table.row([
        figure(seconds[0]),
        figure(seconds[1]),
        figure(ratio(seconds[1], seconds[0])),
    ]);
    table.print();
}
