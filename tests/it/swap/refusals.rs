//! What a swap refuses, and what a failure before the switch leaves.

use super::{RENAME, Refresh, live_state};
use crate::harness::{Scratch, check_all, on_each_own_server, on_each_server};
use crate::interference::Paused;
use crate::server::Flavor;

#[test]
fn what_cannot_be_swapped_is_refused_with_its_line_and_remedy() {
    let cases = [
        ("INSERT INTO review VALUES (2, 1);", "depends on c.review"),
        ("UPDATE review SET id = 2;", "depends on c.review"),
        ("ALTER TABLE review ADD x INT;", "depends on c.review"),
        (
            "INSERT INTO wishlist SELECT id FROM review;",
            "depends on c.review",
        ),
        (
            "CREATE TABLE IF NOT EXISTS review (id INT);",
            "--if-exists replace",
        ),
        ("PREPARE s FROM @sql; EXECUTE s;", "unknown effects"),
        ("CREATE USER nobody_at_all;", "changes accounts"),
        (
            "CREATE TABLE mysql.of_ours (id INT);",
            "--exclude 'mysql.*'",
        ),
        ("INSERT INTO audit SELECT 1, DATABASE();", "shadow's name"),
        (
            "CREATE TABLE _restow_swap (id INT);",
            "--exclude _restow_swap",
        ),
        ("DROP DATABASE c;", "drops the database c"),
    ];
    on_each_server(|db| {
        let refresh = Refresh::new(db);
        check_all(cases, |(statement, words)| {
            let swap = db.restore().arg("--swap").arg(refresh.dump_with(statement));
            db.assert_untouched(swap, 2)
                .says(words)
                .says("changed.sql:")
                .says("hint:");
        });
        let only_rows = db
            .restore()
            .args(["--swap", "--no-schema"])
            .arg(&refresh.dump);
        db.assert_untouched(only_rows, 2).says("does not create");
        let confined = db
            .restore()
            .args(["--swap", "--only-database", "c"])
            .arg(&refresh.dump);
        let run = confined.run().exits(2).says("refund_order");
        assert_eq!(refresh.yesterday.diff(&live_state(db)), None, "{run}");
    });
}

#[test]
fn a_failure_leaves_the_live_database_and_does_not_block_the_next_night() {
    let failures = [
        "INSERT INTO orders VALUES (1, 1, 1);",
        "CREATE VIEW broken AS SELECT absent FROM orders;",
        "CREATE TRIGGER broken BEFORE INSERT ON orders FOR EACH ROW SET NEW.absent = 1;",
        "CREATE PROCEDURE broken() SELEC 1;",
        // Its column would be named after the shadow.
        "CREATE TABLE sums AS SELECT c.orders.id + 1 FROM c.orders;",
        // The key of a table that stays would have no parent.
        "SET foreign_key_checks = 0; DROP TABLE orders; CREATE TABLE orders (other INT);",
    ];
    on_each_server(|db| {
        let refresh = Refresh::new(db);
        for failure in failures {
            let swap = db.restore().args(["--swap", "--resume", "--keep-going"]);
            let run = swap.arg(refresh.dump_with(failure)).run().exits(1);
            assert_eq!(refresh.yesterday.diff(&live_state(db)), None, "{run}");
            run.says("the live data was not touched");
        }
        let run = db
            .restore()
            .args(["--swap", "--resume"])
            .arg(&refresh.dump)
            .run();
        db.assert_state(&refresh.today, run.succeeds());
    });
}

#[test]
fn a_database_with_a_shadows_name_is_left_alone() {
    on_each_server(|db| {
        let refresh = Refresh::new(db);
        for name in ["c__restow_new", "c__restow_old"] {
            db.execute(&format!(
                "CREATE DATABASE {name}; CREATE TABLE {name}.precious (id INT)"
            ));
            let swap = db.restore().arg("--swap").arg(&refresh.dump);
            db.assert_untouched(swap, 1).says(name).says("not restow's");
            db.execute(&format!("DROP DATABASE {name}"));
        }
    });
}

#[test]
fn no_event_is_enabled_in_the_shadow_and_no_second_restore_gets_in() {
    on_each_server(|db| {
        let refresh = Refresh::new(db);
        let dump = refresh
            .dump_with("CREATE EVENT eager ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO 1;");
        let paused = Paused::at(db, RENAME, |restore| restore.arg("--swap").arg(&dump));
        let statuses =
            "SELECT status FROM information_schema.events WHERE event_schema = 'c__restow_new'";
        assert_eq!(db.column(statuses), ["DISABLED"; 2]);
        db.restore().arg("--swap").arg(&dump).run().exits(6);
        db.restore().arg(&dump).run().exits(6);
        paused.finish().succeeds();
    });
}

#[test]
fn the_grant_that_is_printed_for_missing_rights_is_enough() {
    on_each_own_server(|db| {
        let refresh = Refresh::new(db);
        // Only an account that may name any definer could put root's triggers back.
        db.execute(
            "DROP TRIGGER c.only_yesterday; DROP TRIGGER c.note_order; DROP DATABASE c_other",
        );
        if db.flavor == Flavor::MySql {
            // And only a system user may replace root's objects.
            db.execute("DROP VIEW c.spending, c.big_spenders; DROP FUNCTION c.with_tax; DROP PROCEDURE c.clear_audit; DROP EVENT c.nightly");
        }
        db.execute("DROP USER IF EXISTS swapper; CREATE USER swapper IDENTIFIED BY 'secret'; GRANT ALL ON c.* TO swapper");
        let swapper = db.via(db.as_user("swapper", "secret"));
        let swap = || {
            swapper
                .restore()
                .args(["--swap", "--skip-definer"])
                .arg(&refresh.dump)
        };

        let run = db
            .assert_untouched(swap(), 1)
            .says("may not")
            .says("GRANT ALL ON `c__restow_new`.*");
        let hint = run
            .stderr
            .lines()
            .find_map(|line| line.trim().strip_prefix("hint: "));
        db.execute(hint.unwrap());
        swap().run().succeeds();
        swap().run().succeeds();
        assert_eq!(db.count("c.orders"), 4);

        db.execute("REVOKE EVENT ON c.* FROM swapper");
        db.assert_untouched(swap(), 1).says("the events of c");
        db.execute("GRANT EVENT ON c.* TO swapper; CREATE TRIGGER c.roots BEFORE INSERT ON c.orders FOR EACH ROW DO 0");
        db.assert_untouched(swap(), 1)
            .says("could not put c.roots back");
        db.wipe();
        db.execute("DROP USER swapper");
    });
}

#[test]
fn a_failed_load_does_not_hold_on_to_live_rows() {
    let scratch = Scratch::default();
    let script = "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES c_other.parent (id));
        INSERT INTO child VALUES (1); INSERT INTO child SELECT 2;";
    let script = scratch.write("failing.sql", script);
    on_each_server(|db| {
        db.execute("CREATE DATABASE c_other; CREATE TABLE c_other.parent (id INT PRIMARY KEY); INSERT INTO c_other.parent VALUES (1)");
        db.assert_untouched(db.restore().arg("--swap").arg(&script), 1);
    });
}
