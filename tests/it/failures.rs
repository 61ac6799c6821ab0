//! Statements that the server rejects.

use crate::harness::{Scratch, check_all, line_of, on_each_server};
use crate::samples::{gzip, small_tables};

/// `bad` cannot be created, which only the server can tell. Its rows and its view depend on it.
const SCRIPT: &str = "CREATE TABLE early (id INT);
INSERT INTO early VALUES (1);

-- Two columns of one name.
CREATE TABLE bad (
  id INT,
  id INT
);
INSERT INTO bad VALUES (1, 1);
CREATE VIEW on_bad AS SELECT * FROM bad;
CREATE TABLE late (id INT);
INSERT INTO late VALUES (1);
";

#[test]
fn the_first_failure_stops_new_work() {
    let scratch = Scratch::default();
    let file = scratch.write("nightly.sql.gz", gzip(SCRIPT.as_bytes()));
    on_each_server(|db| {
        let run = db
            .restore()
            .args(["-j", "1", "--json"])
            .arg(&file)
            .run()
            .exits(1);
        let run = run
            .points_at("nightly.sql.gz", line_of(SCRIPT, "TABLE bad"))
            .says("c.bad")
            .says("1060");
        let run = run
            .reports("early", "done")
            .reports("bad", "failed")
            .reports("late", "not_run");
        assert_eq!(
            [
                run.total("exit_code"),
                run.total("failed"),
                run.total("retries")
            ],
            [1, 1, 0],
            "{run}"
        );
        assert_eq!(db.count("c.early"), 1);
        assert!(!db.tables("c").contains(&"late".into()));
    });
}

#[test]
fn keep_going_runs_all_that_does_not_depend_on_a_failure() {
    let scratch = Scratch::default();
    let file = scratch.write("script.sql", SCRIPT);
    on_each_server(|db| {
        for width in ["1", "8"] {
            db.wipe();
            let run = db
                .restore()
                .args(["-j", width, "--json", "--keep-going"])
                .arg(&file)
                .run()
                .exits(1);
            let run = run
                .reports("bad", "failed")
                .reports("on_bad", "not_run")
                .reports("late", "done");
            assert_eq!(run.total("failed"), 1, "{run}");
            assert_eq!([db.count("c.early"), db.count("c.late")], [1, 1]);
        }
    });
}

#[test]
fn keep_going_reports_every_failure_and_loads_their_neighbours() {
    let scratch = Scratch::default();
    let script = small_tables(40)
        .replace("(2,'b7')", "(1,'twice')")
        .replace("(2,'b31')", "(NULL,'no key')");
    let file = scratch.write("two.sql", &script);
    on_each_server(|db| {
        let run = db
            .restore()
            .args(["-j", "2", "--json", "--keep-going"])
            .arg(&file)
            .run()
            .exits(1);
        let run = run
            .points_at("two.sql", line_of(&script, "twice"))
            .points_at("two.sql", line_of(&script, "no key"));
        assert_eq!(run.total("failed"), 2, "{run}");
        for table in (0..40).filter(|table| ![7, 31].contains(table)) {
            assert_eq!(db.count(&format!("c.t{table}")), 2, "t{table}");
        }
    });
}

#[test]
fn an_error_inside_a_batch_names_its_own_line() {
    let rows = |value: &str| -> String {
        let id = |n| {
            if n == 137 {
                "5 /* again */".into()
            } else {
                format!("{n}")
            }
        };
        (0..300)
            .map(|n| format!("INSERT INTO t VALUES ({}, {value});\n", id(n)))
            .collect()
    };
    let table = "CREATE TABLE t (id INT PRIMARY KEY, v INT)";
    let scripts = [
        ("plain", format!("{table};\n{}", rows("1"))),
        (
            "merged",
            format!(
                "{table};\n{}",
                rows("1").replace("5 /* again */, 1", "5,424242")
            ),
        ),
        ("myisam", format!("{table} ENGINE=MyISAM;\n{}", rows("1"))),
        (
            "span",
            format!(
                "{table};\nSET @v = (SELECT COUNT(*) FROM t);\n{}",
                rows("@v")
            ),
        ),
        (
            "transaction",
            format!("{table};\nBEGIN;\n{}ROLLBACK;\n", rows("1")),
        ),
    ];
    let scratch = Scratch::default();
    on_each_server(|db| {
        check_all(0..scripts.len(), |&case| {
            let (name, script) = &scripts[case];
            let line = line_of(script, if *name == "merged" { "424242" } else { "again" });
            db.wipe();
            let run = db.restore().arg(scratch.write(name, script)).run();
            run.exits(1).says("1062").points_at(name, line);
        });
    });
}

#[test]
fn an_error_after_a_result_set_is_not_lost() {
    let scratch = Scratch::default();
    let script = "DELIMITER //
        CREATE PROCEDURE p() BEGIN SELECT 1; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'too late'; END//
        DELIMITER ;
        CALL p();\n";
    let file = scratch.write("call.sql", script);
    on_each_server(|db| {
        db.restore()
            .arg(&file)
            .run()
            .exits(1)
            .says("too late")
            .points_at("call.sql", 4);
    });
}

#[test]
fn what_fails_in_the_client_fails_at_any_width() {
    let parent = "CREATE TABLE parent (id INT PRIMARY KEY);\n";
    let child = "CREATE TABLE child (p INT, FOREIGN KEY (p) REFERENCES parent (id));\n";
    let scripts = [
        format!(
            "{parent}{child}INSERT INTO child VALUES (1) /* here */;\nINSERT INTO parent VALUES (1);\n"
        ),
        format!(
            "{parent}SET time_zone = 'Nowhere/At_All' /* here */;\nINSERT INTO parent VALUES (1);\n"
        ),
        format!("{parent}SET no_such_variable = 1 /* here */;\n"),
        format!("{parent}SELECT no_such_column FROM parent /* here */;\n"),
        format!("{parent}INSERT INTO parent VALUES ('text') /* here */;\n"),
    ];
    let scratch = Scratch::default();
    on_each_server(|db| {
        check_all(&scripts, |script| {
            let file = scratch.write("wrong.sql", script);
            db.wipe();
            assert!(db.try_client_load(&file).is_err());
            for width in ["1", "8"] {
                db.wipe();
                let run = db.restore().args(["-j", width]).arg(&file).run();
                run.exits(1)
                    .points_at("wrong.sql", line_of(script, "here */"));
            }
        });
    });
}

#[test]
fn keep_going_past_a_failed_check_still_keeps_a_journal() {
    let scratch = Scratch::default();
    let script = small_tables(3) + "CREATE TABLE odd (v TEXT COLLATE utf8mb4_no_such_ci);\n";
    let file = scratch.write("script.sql", script);
    on_each_server(|db| {
        let run = db
            .restore()
            .args(["--keep-going", "--json"])
            .arg(&file)
            .run()
            .exits(1);
        assert_eq!(run.json("summary")[0]["resumable"], true, "{run}");
    });
}
