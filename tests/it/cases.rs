//! The scripts in `tests/cases`; its README gives the right results.

use std::path::{Path, PathBuf};

use crate::harness::{Db, check_all, file_name, on_each_server, sql_files, test_file};
use crate::server::Flavor;

const WIDTHS: [&str; 2] = ["1", "8"];

fn cases(db: &Db, folder: &str) -> Vec<PathBuf> {
    let other_server = match db.flavor {
        Flavor::MariaDb => ".mysql.",
        Flavor::MySql => ".mariadb.",
    };
    let mut files = sql_files(&test_file("cases").join(folder));
    files.retain(|file| !file_name(file).ends_with(".before.sql"));
    files.retain(|file| !file_name(file).contains(other_server));
    files
}

/// Leaves on the target only what the case's `NAME.before.sql` makes.
fn prepare_target(db: &Db, case: &Path) {
    db.wipe();
    let name = file_name(case).split('.').next().expect("a name");
    let before = case.with_file_name(format!("{name}.before.sql"));
    if before.exists() {
        db.client_load(&before);
    }
}

#[test]
fn what_the_client_loads_ends_the_same() {
    on_each_server(|db| {
        check_all(cases(db, "equal"), |case| {
            prepare_target(db, case);
            db.client_load(case);
            let expected = db.snapshot();
            for width in WIDTHS {
                prepare_target(db, case);
                let run = db.restore().args(["-j", width]).arg(case).run();
                db.assert_state(&expected, run.succeeds());
            }
        });
    });
}

#[test]
fn what_fails_in_the_client_leaves_existing_tables_the_same() {
    on_each_server(|db| {
        check_all(cases(db, "fails"), |case| {
            prepare_target(db, case);
            let existing = db.tables("c");
            let is_existing = |heading: &str| {
                existing
                    .iter()
                    .any(|table| heading.contains(&format!("`{table}`")))
            };
            assert!(db.try_client_load(case).is_err(), "the client loads it");
            let expected = db.snapshot().filtered(is_existing);
            for width in WIDTHS {
                prepare_target(db, case);
                let run = db.restore().args(["-j", width]).arg(case).run().exits(1);
                let difference = expected.diff(&db.snapshot().filtered(is_existing));
                assert_eq!(difference, None, "{run}");
            }
        });
    });
}

#[test]
fn a_dump_that_does_not_end_as_its_dumper_ends_one_is_refused() {
    on_each_server(|db| {
        check_all(cases(db, "cut"), |case| {
            db.assert_untouched(db.restore().arg(case), 3)
                .says("no trailer")
                .says(file_name(case));
        });
    });
}

#[test]
fn what_the_server_would_refuse_is_found_before_any_table_is_dropped() {
    on_each_server(|db| {
        check_all(cases(db, "unacceptable"), |case| {
            db.wipe();
            let script = std::fs::read_to_string(case).expect("the case");
            for line in script.lines() {
                if let Some(table) = line.strip_prefix("DROP TABLE IF EXISTS ") {
                    let table = table.trim_end_matches(';');
                    db.execute(&format!(
                        "CREATE TABLE c.{table} (old INT); INSERT INTO c.{table} VALUES (7)"
                    ));
                }
            }
            db.assert_untouched(db.restore().arg(case), 1)
                .says(file_name(case))
                .says("hint:")
                .says("the target was not touched");
            assert!(db.try_client_load(case).is_err(), "the client loads it");
        });
    });
}
