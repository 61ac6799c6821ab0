//! Random scripts: the client against restow.
//!
//! A seed decides everything about a case. One that fails is named on standard error with its cause, and keeps
//! its scripts in a folder under `target/tmp`. `RESTOW_SEED=N RESTOW_SCRIPTS=1` runs it again, and with
//! `RESTOW_SHRINK=1` also looks for a shorter script that fails in the same way.

mod case;
mod failed_run;

use std::io::Write;
use std::ops::Range;
use std::thread;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use crate::binary::Restow;
use crate::generator::{Generator, Style, Target};
use crate::harness::{Db, Scratch, fresh_server, on_each_server, soak, variable};
use crate::server::{Build, Flavor};
use case::{Case, Tally};

fn number(name: &str) -> Option<u64> {
    let value = variable(name)?;
    Some(
        value
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a number")),
    )
}

/// The quick run always takes the same seeds, so that it fails only when the code changes.
fn seeds(build: Build) -> Range<u64> {
    let mut first = 0;
    let mut count = match build {
        Build::MariaDb => 210,
        Build::MySql | Build::MariaDb11 => 63,
    };
    if soak() {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        first = now.expect("a clock").as_secs() * 1000;
        count = match build {
            Build::MariaDb => 5000,
            Build::MySql | Build::MariaDb11 => 1000,
        };
    }
    let first = number("RESTOW_SEED").unwrap_or(first);
    first..first + number("RESTOW_SCRIPTS").unwrap_or(count)
}

fn builds() -> Vec<Build> {
    match variable("RESTOW_FLAVOR").as_deref() {
        None => Build::ALL.to_vec(),
        Some("mariadb") => vec![Build::MariaDb],
        Some("mariadb-11.8") => vec![Build::MariaDb11],
        Some("mysql") => vec![Build::MySql],
        Some(other) => panic!("RESTOW_FLAVOR must be mariadb, mariadb-11.8 or mysql, not {other}"),
    }
}

/// Unlike `eprintln!`, this gets past the test runner's capture, so that a long run can be watched.
fn report(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

#[test]
fn seeded_scripts_end_as_with_the_client() {
    if variable("RESTOW_TEST_URL").is_some() {
        return on_each_server(|db| run_seeds(db, |_| {}));
    }
    // Each server has a thread. The scope waits for all, and fails if any does.
    thread::scope(|scope| {
        for build in builds() {
            scope.spawn(move || run_seeds_on_own_server(build));
        }
    });
}

fn run_seeds_on_own_server(build: Build) {
    let mut args = vec!["--innodb-flush-log-at-trx-commit=0".to_string()];
    if build == Build::MySql {
        // A handshake for each of a case's connections would take a good part of its time.
        args.push("--tls-version=".into());
    } else {
        // So does a file for each table. MySQL cannot partition a table without one.
        args.push("--innodb-file-per-table=0".into());
        if build == Build::MariaDb
            && let Some(plugins) = variable("RESTOW_MARIADB_PLUGINS")
        {
            args.push(format!("--plugin-dir={plugins}"));
            args.push("--plugin-load-add=ha_blackhole".into());
        }
    }
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    let Some(server) = fresh_server(build, &args) else {
        return;
    };
    let db = Db::on(&server);
    run_seeds(&db, |case| {
        db.execute(&format!("SET GLOBAL local_infile = {}", case.local_infile));
    });
}

/// Runs every seed, even after one fails. `configure` may change the server's settings for a case.
fn run_seeds(db: &Db, configure: impl Fn(&Case)) {
    const PROGRESS_EVERY: usize = 500;
    let build = db.build;
    let engines = db.column("SELECT engine FROM information_schema.engines WHERE support = 'YES'");
    let target = Target {
        flavor: db.flavor,
        has_blackhole: engines.iter().any(|engine| engine == "BLACKHOLE"),
    };
    let seeds = seeds(build);
    let started = Instant::now();
    let mut tally = Tally::default();
    let mut failed = Vec::new();
    for (done, seed) in seeds.clone().enumerate() {
        if done > 0 && done % PROGRESS_EVERY == 0 {
            report(&format!(
                "{build}: {done} scripts so far, {} failed",
                failed.len()
            ));
        }
        let case = Case::new(db, target, seed);
        configure(&case);
        if let Err(cause) = case.run(&mut tally) {
            report(&format!("FAILED {cause}"));
            failed.push(seed);
        }
    }
    report(&format!(
        "{build}: {} scripts from seed {} in {:.0?}, {} failed; {tally}",
        seeds.end - seeds.start,
        seeds.start,
        started.elapsed(),
        failed.len()
    ));
    assert!(failed.is_empty(), "failed on {build}: seeds {failed:?}");
    assert!(
        tally.statements < 1000 || tally.rejected_statements * 10 < tally.statements,
        "the generator writes too many statements that {build} rejects"
    );
}

/// How `plan` divides the statements of some scripts.
#[derive(Debug, Default)]
struct Division {
    parallel_statements: u64,
    serial_statements: u64,
    /// At most single statements run alone in these, and no stretch needs one connection.
    scripts_without_a_span: u64,
}

const PLANNED_SCRIPTS: u64 = 40;

fn plan_scripts(style: Style) -> Division {
    let scratch = Scratch::default();
    let target = Target {
        flavor: Flavor::MySql,
        has_blackhole: true,
    };
    let mut division = Division::default();
    for seed in 0..PLANNED_SCRIPTS {
        let script = Generator::new(seed, target).script(style);
        let file = scratch.write("random.sql", script.bytes());
        let run = Restow::new("plan")
            .args(["--json", "-D", "c"])
            .arg(file)
            .run()
            .succeeds();
        division.parallel_statements += run.total("parallel_statements");
        division.serial_statements += run.total("serial_statements");
        if run
            .json("serial")
            .iter()
            .all(|part| part["mode"] == "barrier")
        {
            division.scripts_without_a_span += 1;
        }
    }
    division
}

/// A planner that ran everything in file order would pass the comparisons, and prove nothing.
#[test]
fn dump_like_scripts_are_mostly_planned_in_parallel() {
    let division = plan_scripts(Style::Dump);
    assert!(
        division.parallel_statements > 2 * division.serial_statements,
        "{division:?}"
    );
    assert!(
        division.scripts_without_a_span > PLANNED_SCRIPTS * 3 / 4,
        "{division:?}"
    );
}

/// These have the most dependencies, which only the parallel path can miss.
#[test]
fn most_migration_scripts_need_no_single_connection() {
    let division = plan_scripts(Style::Migration);
    assert!(
        division.scripts_without_a_span > PLANNED_SCRIPTS / 2,
        "{division:?}"
    );
}
