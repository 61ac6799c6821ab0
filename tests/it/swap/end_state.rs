//! A swap leaves what the client leaves.

use std::path::Path;

use super::{RENAME, Refresh, live_state};
use crate::harness::{Db, Scratch, check_all, file_name, on_each_server, sql_files, test_file};
use crate::interference::Paused;
use crate::samples::{gzip, zstd};
use crate::server::Flavor;

/// `before` makes the live databases.
#[track_caller]
fn assert_swaps_as_client(db: &Db, before: &str, script: &Path) {
    let prepare = || {
        db.wipe();
        db.execute(&format!("USE c; {before}"));
    };
    prepare();
    db.client_load(script);
    let expected = db.snapshot();
    prepare();
    let run = db.restore().arg("--swap").arg(script).run().succeeds();
    db.assert_state(&expected, run);
}

#[test]
fn a_refresh_ends_as_with_the_client() {
    on_each_server(|db| {
        let refresh = Refresh::new(db);
        let command = db.restore().args(["--swap", "--json"]).arg(&refresh.dump);
        let run = command.run().succeeds().reports("orders", "done");
        db.assert_state(&refresh.today, &run);
        assert_eq!(run.object("orders")["database"], "c");
        assert!(run.json("summary")[0]["switch_seconds"].is_f64(), "{run}");

        // The keys of the tables that stayed work, and so does the new trigger.
        db.execute("DELETE FROM c.orders WHERE id = 1; INSERT INTO c.orders VALUES (9, 1, 1)");
        assert_eq!(db.count("c_other.refund"), 0);
        assert_eq!(db.count("c.audit"), 3);
    });
}

#[test]
fn every_corpus_file_is_swapped_in_or_refused() {
    // They have statements whose effects are unknown.
    let refused = [
        "prepared-statements-and-call.sql",
        "no-backslash-escapes.sql",
    ];
    on_each_server(|db| {
        let mut files = sql_files(&test_file("corpus"));
        files.retain(|file| {
            db.flavor == Flavor::MariaDb || !file_name(file).ends_with(".mariadb.sql")
        });
        check_all(files, |file| {
            let expected = db.reference(file);
            let swap = || db.restore().arg("--swap").arg(file);
            if refused.contains(&file_name(file)) {
                db.assert_untouched(swap(), 2)
                    .says(file_name(file))
                    .says("hint:");
                return;
            }
            db.assert_restores(swap(), &expected);
            let again = swap().args(["--if-exists", "replace"]).run().succeeds();
            db.assert_state(&expected, again);
        });
    });
}

#[test]
fn what_changes_its_kind_or_goes_ends_as_with_the_client() {
    let scratch = Scratch::default();
    let cases = [
        // A view becomes a table, and a table a view.
        (
            "CREATE TABLE a (x INT); CREATE VIEW b AS SELECT x FROM a; CREATE TRIGGER g BEFORE INSERT ON a FOR EACH ROW SET NEW.x = 1",
            "DROP VIEW b; DROP TABLE a; CREATE TABLE b (x INT); CREATE VIEW a AS SELECT x FROM b;
             CREATE TRIGGER g BEFORE INSERT ON b FOR EACH ROW SET NEW.x = 2;",
        ),
        // Dropping the database takes all that it held, and its options.
        (
            "CREATE TABLE a (x INT); CREATE VIEW v AS SELECT 1; CREATE PROCEDURE p() DO 1;
             CREATE EVENT e ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO 1",
            "DROP DATABASE c; CREATE DATABASE c CHARACTER SET latin2; USE c; CREATE TABLE b (t TEXT);
             CREATE TRIGGER g BEFORE INSERT ON b FOR EACH ROW SET NEW.t = 'x';",
        ),
        // New objects name those that stay.
        (
            "CREATE TABLE parent (id INT PRIMARY KEY); CREATE VIEW kept AS SELECT id FROM parent;
             CREATE FUNCTION twice(n INT) RETURNS INT DETERMINISTIC RETURN 2 * n",
            "SET foreign_key_checks = 0;
             CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id) ON UPDATE CASCADE);
             INSERT INTO child VALUES (1);
             CREATE VIEW v AS SELECT twice(id) AS n FROM kept;
             CREATE TRIGGER g AFTER INSERT ON parent FOR EACH ROW INSERT INTO child VALUES (NEW.id);",
        ),
        // A table that goes is needed first.
        (
            "CREATE TABLE a (x INT)",
            "CREATE TABLE b LIKE a; CREATE TRIGGER g BEFORE INSERT ON a FOR EACH ROW DO 1; DROP TABLE a;",
        ),
        // The text of these no longer makes what they are.
        (
            "DO 0",
            "CREATE TABLE a (x INT); CREATE VIEW v AS SELECT * FROM a; ALTER TABLE a ADD y INT;
             CREATE TABLE draft (x INT);
             CREATE TRIGGER first_one BEFORE INSERT ON draft FOR EACH ROW SET NEW.x = 1;
             CREATE TRIGGER second_one BEFORE INSERT ON draft FOR EACH ROW PRECEDES first_one SET NEW.x = 2;
             RENAME TABLE draft TO final;
             CREATE PROCEDURE p() DO 1; ALTER PROCEDURE p COMMENT 'later';",
        ),
        // The database is new, and an event is enabled only once it is live.
        (
            "DO 0",
            "CREATE DATABASE c_new COLLATE utf8mb4_bin; USE c_new; CREATE TABLE t (x INT);
             CREATE EVENT e ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM c_new.t;",
        ),
    ];
    on_each_server(|db| {
        check_all(cases, |(before, script)| {
            assert_swaps_as_client(db, before, &scratch.write("case.sql", script));
        });
    });
}

#[test]
fn sequence_defaults_name_the_live_database() {
    let scratch = Scratch::default();
    let script =
        "DROP TABLE IF EXISTS t; DROP SEQUENCE IF EXISTS s; CREATE SEQUENCE s START WITH 100;
        CREATE TABLE t (id INT DEFAULT NEXTVAL(s), twice INT DEFAULT (2 * NEXTVAL(s)), x INT);
        INSERT INTO t (x) VALUES (1);
        CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.x = 7;";
    let script = scratch.write("sequence.sql", script);
    on_each_server(|db| {
        if db.flavor == Flavor::MariaDb {
            assert_swaps_as_client(db, "DO 0", &script);
            let before = "CREATE SEQUENCE s; CREATE TABLE t (id INT DEFAULT NEXTVAL(s))";
            assert_swaps_as_client(db, before, &script);
            db.execute("INSERT INTO c.t (x) VALUES (2)");
        }
    });
}

#[test]
fn it_works_with_a_new_name_and_with_filters() {
    let flag_sets: [&[&str]; 4] = [
        &["--rename", "c_prod=c"],
        &["--rename", "c_prod=c", "--include", "c_prod.orders"],
        &[
            "--rename",
            "c_prod=c",
            "--exclude",
            "c.customer",
            "--only-database",
            "c",
            "--only-database",
            "c_other",
        ],
        &[
            "--rename",
            "c_prod=c",
            "--no-data",
            "--skip-definer",
            "--disable-events",
        ],
    ];
    on_each_server(|db| {
        let refresh = Refresh::new(db);
        db.execute("CREATE DATABASE c_prod");
        db.connected("restore")
            .args(["-D", "c_prod"])
            .arg(&refresh.dump)
            .run()
            .succeeds();
        let dump = db.dump(&["--routines", "--events", "--databases", "c_prod"]);
        let dump = refresh.scratch.write("prod.sql", dump);
        check_all(flag_sets, |flags| {
            refresh.reset();
            db.connected("restore")
                .args(*flags)
                .arg(&dump)
                .run()
                .succeeds();
            let expected = db.snapshot();
            refresh.reset();
            let run = db
                .connected("restore")
                .arg("--swap")
                .args(*flags)
                .arg(&dump)
                .run();
            db.assert_state(&expected, run.succeeds());
        });
    });
}

#[test]
fn it_works_with_compressed_files_pipes_and_directories() {
    on_each_server(|db| {
        let refresh = Refresh::new(db);
        let bytes = std::fs::read(&refresh.dump).unwrap();
        let swap = || db.restore().arg("--swap");
        let commands = [
            swap().arg(refresh.scratch.write("dump.sql.gz", gzip(&bytes))),
            swap().arg("-").piping(zstd(&bytes)),
        ];
        for command in commands {
            refresh.reset();
            db.assert_state(&refresh.today, command.run().succeeds());
        }

        let scratch = Scratch::default();
        scratch.write(
            "metadata",
            "Started dump at: 2026-01-01 00:00:00\nFinished dump at: 2026-01-01 00:00:01\n",
        );
        scratch.write("c-schema-create.sql", "CREATE DATABASE `c`;\n");
        scratch.write(
            "c.a-schema.sql",
            "CREATE TABLE `a` (id INT PRIMARY KEY, v TEXT);\n",
        );
        scratch.write("c.a.000000000.csv", "\"id\",\"v\"\n1,\"one\"\n2,\\N\n");
        scratch.write(
            "c.wishlist-schema.sql",
            "CREATE TABLE `wishlist` (id INT PRIMARY KEY);\n",
        );
        scratch.write(
            "c.wishlist.000000000.sql",
            "INSERT INTO `wishlist` VALUES (1),(2);\n",
        );
        let restore = || {
            db.connected("restore")
                .args(["--if-exists", "replace"])
                .arg(scratch.path())
        };
        refresh.reset();
        restore().run().succeeds();
        let expected = db.snapshot();
        refresh.reset();
        db.assert_state(&expected, restore().arg("--swap").run().succeeds());
    });
}

#[test]
fn the_old_tables_are_kept_until_the_next_swap_and_can_be_swapped_back() {
    on_each_server(|db| {
        let refresh = Refresh::new(db);
        let swap = || db.restore().arg("--swap").arg(&refresh.dump);
        let run = swap().arg("--keep-old").run().succeeds();
        assert_eq!(refresh.today.diff(&live_state(db)), None, "{run}");
        assert_eq!(db.count("c__restow_old.orders"), 6);

        // This is the way back that the manual gives.
        let old = refresh
            .scratch
            .write("old.sql", db.dump(&["--databases", "c__restow_old"]));
        let back =
            db.connected("restore")
                .args(["--swap", "--keep-old", "--rename", "c__restow_old=c"]);
        let run = back
            .args(["--exclude", "_restow_swap"])
            .arg(old)
            .run()
            .succeeds();
        let is_of_table = |heading: &str| {
            ["table", "rows", "trigger order"]
                .iter()
                .any(|kind| heading.starts_with(kind))
        };
        let expected = refresh.yesterday.clone().filtered(is_of_table);
        assert_eq!(
            expected.diff(&live_state(db).filtered(is_of_table)),
            None,
            "{run}"
        );
        assert_eq!(db.count("c__restow_old.orders"), 4);

        db.assert_state(&refresh.today, swap().run().succeeds());
    });
}

#[test]
fn kept_tables_do_not_hold_on_to_live_rows() {
    let scratch = Scratch::default();
    let script = "SET foreign_key_checks = 0; DROP TABLE IF EXISTS child;
        CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id));";
    let script = scratch.write("child.sql", script);
    on_each_server(|db| {
        db.execute("CREATE TABLE c.parent (id INT PRIMARY KEY); INSERT INTO c.parent VALUES (1)");
        db.client_load(&script);
        db.execute("INSERT INTO c.child VALUES (1)");
        db.restore()
            .args(["--swap", "--keep-old"])
            .arg(&script)
            .run()
            .succeeds();
        db.execute("DELETE FROM c.parent");
        assert_eq!(db.count("c__restow_old.child"), 1);
    });
}

#[test]
fn events_are_created_disabled_on_request() {
    let scratch = Scratch::default();
    let script = "DROP EVENT IF EXISTS plain; DROP EVENT IF EXISTS enabled; DROP EVENT IF EXISTS altered;
        CREATE EVENT plain ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' COMMENT 'ENABLE' DO DO 1;
        /*!50106 CREATE*/ /*!50106 EVENT enabled ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' ENABLE DO DO 1 */;
        CREATE EVENT altered ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DISABLE DO DO 1;
        ALTER EVENT altered ENABLE;";
    let script = scratch.write("events.sql", script);
    let cases: [(&[&str], &str); 3] = [
        (&["--disable-events"], "DISABLED"),
        (&["--swap"], "ENABLED"),
        (&["--swap", "--disable-events"], "DISABLED"),
    ];
    on_each_server(|db| {
        for (flags, status) in cases {
            db.restore().args(flags).arg(&script).run().succeeds();
            let statuses =
                db.column("SELECT status FROM information_schema.events WHERE event_schema = 'c'");
            assert_eq!(statuses, [status; 3], "{flags:?}");
        }
    });
}

#[test]
fn views_over_views_may_have_definers_that_do_not_exist() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        db.execute(
            "USE c; CREATE TABLE t (id INT); CREATE VIEW z AS SELECT id FROM t;
             CREATE VIEW m AS SELECT id * 2 AS n FROM z; CREATE VIEW b AS SELECT n FROM m",
        );
        let dump = String::from_utf8(db.dump(&["c"])).unwrap();
        let dump = scratch.write(
            "dump.sql",
            dump.replace(&format!("DEFINER=`{}`", db.user), "DEFINER=`gone`"),
        );
        let expected = db.reference(&dump);
        for _night in 0..2 {
            let run = db.restore().args(["--swap", "--verify"]).arg(&dump).run();
            db.assert_state(&expected, run.succeeds());
        }
    });
}

#[test]
fn a_default_may_name_a_sequence_that_stays_but_not_draw_from_it() {
    let scratch = Scratch::default();
    let table = "DROP TABLE IF EXISTS t; CREATE TABLE t (id INT DEFAULT NEXTVAL(s), x INT);";
    on_each_server(|db| {
        if db.flavor == Flavor::MariaDb {
            let given = scratch.write("given.sql", format!("{table} INSERT INTO t VALUES (1, 1);"));
            assert_swaps_as_client(db, "CREATE SEQUENCE s; DO NEXTVAL(s)", &given);
            let before = live_state(db);
            let drawn = scratch.write(
                "drawn.sql",
                format!("{table} INSERT INTO t (x) VALUES (1);"),
            );
            let run = db
                .restore()
                .arg("--swap")
                .arg(drawn)
                .run()
                .exits(1)
                .says("draw from c.s");
            assert_eq!(before.diff(&live_state(db)), None, "{run}");
        }
    });
}

#[test]
fn a_foreign_key_that_is_added_at_the_last_moment_points_at_the_new_table() {
    let scratch = Scratch::default();
    let script = "SET foreign_key_checks = 0; DROP TABLE IF EXISTS parent; CREATE TABLE parent (id INT PRIMARY KEY);";
    let script = scratch.write("parent.sql", script);
    let child = "CREATE TABLE c.child (id INT, FOREIGN KEY (id) REFERENCES c.parent (id))";
    on_each_server(|db| {
        db.client_load(&script);
        db.execute(child);
        let expected = db.snapshot();
        for flags in [&["--swap"][..], &["--swap", "--keep-old"]] {
            db.execute("DROP TABLE c.child");
            let paused = Paused::at(db, RENAME, |restore| restore.args(flags).arg(&script));
            db.execute(child);
            let run = paused.finish().succeeds();
            assert_eq!(expected.diff(&live_state(db)), None, "{run}");
        }
    });
}
