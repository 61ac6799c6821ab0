//! `restow verify`.

use crate::harness::{Scratch, check_all, on_each_server};
use crate::samples::shop_dump;

#[test]
fn a_target_that_the_client_loaded_is_the_same() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        db.client_load(&dump);
        let run = db.assert_untouched(db.verify().arg("--json").arg(&dump), 0);
        assert_eq!(run.total("exit_code"), 0);
        let names = [
            "customer",
            "orders",
            "audit",
            "wishlist",
            "spending",
            "note_order",
            "with_tax",
            "nightly",
        ];
        names
            .iter()
            .fold(run, |run, name| run.reports(name, "same"));
    });
}

#[test]
fn each_kind_of_difference_is_found_and_left_alone() {
    let scratch = Scratch::default();
    let cases = [
        ("orders", "DELETE FROM orders WHERE id = 4"),
        ("audit", "INSERT INTO audit VALUES (9, 'extra')"),
        ("wishlist", "INSERT INTO wishlist VALUES (1)"),
        ("wishlist", "DROP TABLE wishlist"),
        ("customer", "DROP INDEX by_name ON customer"),
        ("big_spenders", "DROP VIEW big_spenders"),
        ("note_order", "DROP TRIGGER note_order"),
        ("with_tax", "DROP FUNCTION with_tax"),
        ("nightly", "DROP EVENT nightly"),
    ];
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        check_all(cases, |(name, change)| {
            db.client_load(&dump);
            db.execute(&format!("USE c; {change}"));
            let run = db
                .assert_untouched(db.verify().arg("--json").arg(&dump), 5)
                .reports(name, "differs");
            let differing = run
                .json("object")
                .iter()
                .filter(|object| object["status"] == "differs")
                .count();
            assert_eq!((differing, run.total("exit_code")), (1, 5), "{run}");
        });
    });
}

#[test]
fn rows_made_by_triggers_or_upserts_are_not_judged() {
    let scratch = Scratch::default();
    let script = "CREATE TABLE plain (id INT PRIMARY KEY);
        CREATE TABLE logged (id INT);
        CREATE TABLE merged (id INT PRIMARY KEY, n INT);
        CREATE TRIGGER g AFTER INSERT ON plain FOR EACH ROW INSERT INTO logged VALUES (NEW.id);
        INSERT INTO plain VALUES (1), (2);
        INSERT INTO merged VALUES (1, 1), (1, 1) ON DUPLICATE KEY UPDATE n = n + 1;\n";
    let script = scratch.write("seed.sql", script);
    on_each_server(|db| {
        db.client_load(&script);
        let run = db.verify().arg("--json").arg(&script).run().succeeds();
        run.reports("plain", "same")
            .reports("logged", "not_judged")
            .reports("merged", "not_judged");
    });
}

#[test]
fn verify_follows_the_selection_and_the_new_name() {
    let scratch = Scratch::default();
    let script = "CREATE DATABASE c_prod;\nUSE c_prod;
        CREATE TABLE kept (id INT);\nCREATE TABLE left_out (id INT);\n";
    let script = scratch.write("prod.sql", script);
    let (rename, exclude) = (
        ["--rename", "c_prod=c_staging"],
        ["--exclude", "*.left_out"],
    );
    on_each_server(|db| {
        db.restore()
            .args(rename)
            .args(exclude)
            .arg(&script)
            .run()
            .succeeds();
        db.verify()
            .args(rename)
            .args(exclude)
            .arg(&script)
            .run()
            .succeeds();
        let run = db.verify().args(rename).arg(&script).run().exits(5);
        assert!(run.stdout.contains("left_out"), "{run}");
        db.verify().arg(&script).run().exits(5);
    });
}
