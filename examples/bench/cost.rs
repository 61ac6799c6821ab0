//! The sections that measure restow's own time and memory, and how they grow.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cases::{self, MEDIUM, Workload};
use crate::dumps::{DATABASE, Dump, generated, gzipped, wipe};
use crate::generate::{self, BIG_ROWS, MANY_ROWS};
use crate::lab::{Lab, Tool};
use crate::measure::{Input, Runs, Sample, measure, median};
use crate::report::{Limit, Table, figure, ratio};
use crate::server::Flavor;
use crate::shapes::{SHAPES, Shape};

const RESTOW: Tool = Tool::Restow(None);

pub fn cpu(lab: &mut Lab) {
    let mut table = Table::new(
        "CPU seconds",
        &["Workload", "restow", "Server", "restow, % of the server"],
    );
    for case in lab
        .options
        .cases()
        .into_iter()
        .filter(|case| case.workload == Workload::Big)
    {
        let sample = lab.time_in_turns(case, [RESTOW]).map(|[sample]| sample);
        let (own, server) = (
            sample.map(|sample| sample.cpu),
            sample.map(|sample| sample.server_cpu),
        );
        let share = Limit::AtMost(10.0).judge(ratio(own, server).map(|share| share * 100.0));
        table.row([case.title.into(), figure(own), figure(server), share]);
    }
    table.print();
}

pub fn scan(lab: &mut Lab) {
    let mut table = Table::new(
        "Scanning a plain dump with `restow plan`",
        &["Dump", "MB", "MB/s on one core", "MB/s on all"],
    );
    let server = lab.server(Flavor::MariaDb);
    for case in [cases::named("big-mariadb"), &MEDIUM[1]] {
        let script = Dump::of(case.workload, &server).script;
        let megabytes = fs::metadata(&script).expect("the dump").len() as f64 / 1e6;
        let mut on_one_core = Command::new("taskset");
        on_one_core
            .args(["-c", "0"])
            .arg(lab.restow("plan").get_program())
            .arg("plan")
            .arg(&script);
        let seconds = repeated(lab, case.name, &on_one_core).map(|sample| sample.seconds);
        let on_all_cores = planned(lab, case.name, &script).map(|sample| sample.seconds);
        let title = if case.workload == Workload::Big {
            "big"
        } else {
            case.title
        };
        let speed = Limit::AtLeast(500.0).judge(ratio(Some(megabytes), seconds));
        table.row([
            title.into(),
            figure(Some(megabytes)),
            speed,
            figure(ratio(Some(megabytes), on_all_cores)),
        ]);
    }
    table.print();
}

pub fn gzip(lab: &mut Lab) {
    let mut table = Table::new(
        "Reading big as gzip",
        &["Seconds, `gzip -t`", "Seconds, `restow plan`", "Ratio"],
    );
    let file = gzipped(&Dump::of(Workload::Big, &lab.server(Flavor::MariaDb)).script);
    let mut commands = [Command::new("gzip"), lab.restow("plan")];
    commands[0].arg("-t").arg(&file);
    commands[1].arg(&file);
    let mut all_runs = [Runs::default(), Runs::default()];
    for _ in 0..lab.options.runs {
        for (which, tool) in [Tool::Gzip, RESTOW].into_iter().enumerate() {
            let outcome = measure(&commands[which], Input::Nothing);
            all_runs[which].0.extend(lab.note("gzip", tool, outcome));
        }
    }
    let [gzip, plan] = &all_runs;
    table.row([
        figure(gzip.seconds()),
        figure(plan.seconds()),
        Limit::AtMost(0.6).judge(plan.over(gzip)),
    ]);
    table.print();
}

pub fn plan(lab: &mut Lab) {
    plan_many_tables(lab);
    plan_repeated_shapes(lab);
}

fn plan_many_tables(lab: &mut Lab) {
    let mut table = Table::new(
        "Planning many tables",
        &["Tables", "Seconds", "× 10,000", "Peak MiB"],
    );
    let [few, many] =
        [10_000, 100_000].map(|count| planned(lab, &format!("plan {count}"), &many_script(count)));
    let (seconds, peak) = (
        |s: Option<Sample>| s.map(|s| s.seconds),
        |s: Option<Sample>| s.map(|s| s.peak_mib),
    );
    table.row([
        "10,000".into(),
        figure(seconds(few)),
        figure(Some(1.0)),
        figure(peak(few)),
    ]);
    table.row([
        "100,000".into(),
        figure(seconds(many)),
        Limit::AtMost(13.0).judge(ratio(seconds(many), seconds(few))),
        Limit::AtMost(200.0).judge(peak(many)),
    ]);
    table.note("The scripts are **many** at these sizes, generated in mysqldump's layout.".into());
    table.print();
}

fn plan_repeated_shapes(lab: &mut Lab) {
    let mut table = Table::new(
        "Planning scripts that repeat one pattern",
        &[
            "Pattern",
            "Seconds, 6,000 times",
            "Seconds, 60,000 times",
            "Ratio",
        ],
    );
    for shape in &SHAPES {
        let few = seconds_to_plan(lab, shape, 6_000);
        let many = seconds_to_plan(lab, shape, 60_000);
        table.row([
            shape.title.into(),
            figure(few),
            figure(many),
            Limit::AtMost(15.0).judge(ratio(many, few)),
        ]);
    }
    table.note("Time in proportion to the script gives a ratio of 10, and its square 100.".into());
    table.print();
}

fn seconds_to_plan(lab: &mut Lab, shape: &Shape, repeats: usize) -> Option<f64> {
    let name = format!("{}-{repeats}", shape.name);
    let script = generated(&format!("{name}.sql"), |out| (shape.write)(out, repeats));
    Some(planned(lab, &name, &script)?.seconds)
}

pub fn tables(lab: &mut Lab) {
    let mut table = Table::new(
        "Restoring many tables, local MariaDB, one run each",
        &[
            "Tables",
            "Seconds",
            "restow's CPU per table, µs",
            "Peak MiB",
        ],
    );
    for (title, count) in [("2,000", 2000), ("20,000", 20_000)] {
        let script = many_script(count);
        let last = format!("t{:06}", count - 1);
        let sample = restored(
            lab,
            &format!("{count} tables"),
            Input::File(&script),
            (count, &last, MANY_ROWS),
        );
        table.row([
            title.into(),
            figure(sample.map(|sample| sample.seconds)),
            figure(sample.map(|sample| sample.cpu * 1e6 / count as f64)),
            figure(sample.map(|sample| sample.peak_mib)),
        ]);
    }
    table.print();
}

pub fn memory(lab: &mut Lab) {
    let mut table = Table::new(
        "Peak memory in MiB, local MariaDB, one run each",
        &["Dump", "File", "Pipe"],
    );
    let big = Dump::of(Workload::Big, &lab.server(Flavor::MariaDb)).script;
    let tenfold = generated("big-tenfold.sql", |out| {
        generate::big(out, 10 * BIG_ROWS, false)
    });
    for (title, script, rows) in [
        ("big", &big, BIG_ROWS),
        ("ten times big", &tenfold, 10 * BIG_ROWS),
    ] {
        let [file, pipe] = [Input::File(script), Input::Pipe(script)].map(|input| {
            Limit::AtMost(100.0)
                .judge(restored(lab, title, input, (1, "big", rows)).map(|sample| sample.peak_mib))
        });
        table.row([title.into(), file, pipe]);
    }
    table.note(
        "Ten times big is generated in mysqldump's layout, without the secondary indexes: building them takes the \
         server minutes and restow nothing."
            .into(),
    );
    table.print();
}

fn many_script(tables: usize) -> PathBuf {
    generated(&format!("many-{tables}.sql"), |out| {
        generate::many(out, tables)
    })
}

fn planned(lab: &mut Lab, what: &str, script: &Path) -> Option<Sample> {
    let mut command = lab.restow("plan");
    command.arg(script);
    repeated(lab, what, &command)
}

fn repeated(lab: &mut Lab, what: &str, command: &Command) -> Option<Sample> {
    let runs = lab.options.runs;
    let run = |_| lab.note(what, RESTOW, measure(command, Input::Nothing));
    (0..runs)
        .map(run)
        .collect::<Option<Vec<_>>>()
        .as_deref()
        .map(median)
}

/// One restore that must leave this many tables, and in the one named this many rows.
fn restored(
    lab: &mut Lab,
    what: &str,
    input: Input,
    (tables, name, rows): (usize, &str, usize),
) -> Option<Sample> {
    let server = lab.server(Flavor::MariaDb);
    wipe(&server, Workload::Many);
    let outcome = match input {
        Input::File(script) => measure(&lab.restore(&server, script), Input::Nothing),
        _ => measure(&lab.restore(&server, Path::new("-")), input),
    };
    let checked = outcome.and_then(|sample| {
        let whole = server.column(&format!("SHOW TABLES FROM {DATABASE}")).len() == tables
            && server.count(&format!("{DATABASE}.{name}")) == rows as u64;
        if whole {
            Ok(sample)
        } else {
            Err("tables or rows are missing".into())
        }
    });
    lab.note(what, RESTOW, checked)
}
