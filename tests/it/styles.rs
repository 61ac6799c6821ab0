//! Exports in the styles of other tools: they load right, and their boilerplate costs no parallelism.

use std::fs;

use crate::binary::Restow;
use crate::harness::{check_all, on_each_own_server, on_each_server, sql_files, test_file};
use crate::server::Flavor;

#[test]
fn every_style_ends_as_the_client_leaves_it() {
    on_each_server(|db| {
        check_all(sql_files(&test_file("fixtures/styles")), |file| {
            db.assert_same_as_client(file, &["1", "8"]);
        });
    });
}

#[test]
fn every_style_is_planned_in_parallel() {
    let files = ["fixtures/styles", "fixtures/replication"]
        .map(|folder| sql_files(&test_file(folder)))
        .concat();
    check_all(files, |file| {
        let script = fs::read_to_string(file).unwrap();
        let starts = [
            "CREATE TABLE",
            "CREATE INDEX",
            "ALTER TABLE",
            "INSERT",
            "REPLACE",
        ];
        let is_table_work = |line: &str| starts.iter().any(|start| line.starts_with(start));

        let run = Restow::new("plan").arg("--json").arg(file).run().succeeds();
        for serial in run.json("serial") {
            let line = script
                .lines()
                .nth(serial["line"].as_u64().unwrap() as usize - 1)
                .unwrap();
            assert!(!is_table_work(line), "{line:?} is serial\n{run}");
        }
        // A span is listed only by its first line, so count what is left outside the spans too.
        let table_work = script.lines().filter(|line| is_table_work(line)).count() as u64;
        assert!(
            run.total("parallel_statements") >= table_work,
            "expected {table_work} in parallel\n{run}"
        );
    });
}

#[test]
fn gtid_and_replication_lines_take_effect() {
    on_each_own_server(|db| {
        let (file, position, wanted, reset) = match db.flavor {
            Flavor::MariaDb => (
                "mariadb.sql",
                "SELECT @@gtid_slave_pos",
                "0-1-42",
                "RESET SLAVE ALL; SET GLOBAL gtid_slave_pos = ''",
            ),
            Flavor::MySql => (
                "mysql.sql",
                "SELECT @@gtid_purged",
                "5555:1-42",
                match db.value("SELECT VERSION()").starts_with("8.0") {
                    true => "RESET REPLICA ALL; RESET MASTER",
                    false => "RESET REPLICA ALL; RESET BINARY LOGS AND GTIDS",
                },
            ),
        };
        let file = test_file("fixtures/replication").join(file);
        let expected = db.reference(&file);
        db.execute(reset);

        db.assert_restores(
            db.restore().arg("--skip-replication-state").arg(&file),
            &expected,
        );
        assert_eq!(db.value(position), "");

        db.assert_restores(db.restore().arg(&file), &expected);
        let found = db.value(position);
        db.execute(reset);
        assert!(found.contains(wanted), "the position is {found:?}");
    });
}
