//! `--force` loses the statements that the client loses, and no others.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{as_client, real_client};
use crate::binary::{Restow, Run};
use crate::generator::{Generator, Style, Target};
use crate::harness::{
    Db, Scratch, check_all, file_name, line_of, on_each_server, on_own_server, soak,
};
use crate::proxy::{Action, Fault, Rules};
use crate::samples::{shop_dump, small_tables};
use crate::server::Flavor;

/// What the target holds before each script.
const BEFORE: &str =
    "CREATE TABLE c.old (id INT PRIMARY KEY, v TEXT); INSERT INTO c.old VALUES (1,'kept');
    CREATE TABLE c.child (id INT, FOREIGN KEY (id) REFERENCES c.old (id))";

const SCRIPTS: [(&str, &str); 7] = [
    (
        "definitions and their dependants",
        "CREATE TABLE bad (id INT, id INT);
INSERT INTO bad VALUES (1,1);
CREATE TABLE copy LIKE bad;
CREATE TABLE t (id INT PRIMARY KEY, v INT);
CREATE VIEW on_bad AS SELECT * FROM bad;
CREATE VIEW on_view AS SELECT * FROM on_bad;
CREATE VIEW on_t AS SELECT * FROM t;
CREATE TRIGGER broken BEFORE INSERT ON t FOR EACH ROW SET NEW.missing = 1;
CREATE TRIGGER doubles BEFORE INSERT ON t FOR EACH ROW SET NEW.v = NEW.v * 2;
CREATE TABLE latin (v TEXT) COLLATE no_such_collation;
INSERT INTO t VALUES (1,1);
ALTER TABLE t ADD KEY (missing);
ALTER TABLE t ADD KEY (v);
",
    ),
    (
        "objects that exist",
        "CREATE TABLE old (id INT PRIMARY KEY, v TEXT, KEY (v(3)));
INSERT INTO old VALUES (2,'new');
INSERT INTO old VALUES (3,'lost'),(1,'clash');
DROP TABLE old;
CREATE TABLE old (id INT);
INSERT INTO old VALUES (4,'still the old shape');
CREATE DATABASE c;
DROP TABLE absent;
",
    ),
    (
        "transactions",
        "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT UNIQUE);
START TRANSACTION;
INSERT INTO t (v) VALUES (1);
INSERT INTO t (v) VALUES (2),(1);
INSERT INTO t (v) VALUES (3);
ROLLBACK TO SAVEPOINT never_made;
COMMIT;
START TRANSACTION;
INSERT INTO t (v) VALUES (4);
CREATE TABLE t (commits_though_it_fails INT);
ROLLBACK;
INSERT INTO t (v) VALUES (3);
INSERT INTO old VALUES (ROW_COUNT(), LAST_INSERT_ID());
SET autocommit=0;
INSERT INTO t (v) VALUES (5);
",
    ),
    (
        "locks",
        "CREATE TABLE t (id INT PRIMARY KEY) ENGINE=MyISAM;
LOCK TABLES t WRITE;
INSERT INTO old VALUES (2,'not locked');
INSERT INTO t VALUES (1),(2),(1),(3);
INSERT INTO t VALUES (4);
UNLOCK TABLES;
LOCK TABLES absent WRITE;
INSERT INTO old VALUES (3,'no lock is held');
UNLOCK TABLES;
",
    ),
    (
        "settings and databases",
        "CREATE TABLE t (at TIMESTAMP NULL, v VARCHAR(2));
SET time_zone='+03:00';
SET time_zone='Nowhere';
SET sql_mode='', no_such_setting=1;
SET sql_mode='NO_SUCH_MODE';
INSERT INTO t VALUES ('2020-01-01 12:00:00','ok');
INSERT INTO t VALUES ('2020-01-01 13:00:00','too long');
USE c_absent;
CREATE TABLE stays_here (id INT);
CREATE DATABASE c_other;
USE c_other;
CREATE TABLE moves (id INT);
",
    ),
    (
        "text that is not SQL",
        "Notice: undefined index;
CREATE TABLE t (id INT);
INSERT INTO t VALUES (1);
<b>Warning</b> on line 3
INSERT INTO t VALUES (2);
INSERT INTO t VALUES (3;
INSERT INTO t VALUES (4);
",
    ),
    (
        "stored code",
        "CREATE TABLE t (id INT PRIMARY KEY);
CREATE PROCEDURE cut_at_its_semicolon() BEGIN INSERT INTO t VALUES (7);
INSERT INTO t VALUES (8);
END;
DELIMITER //
CREATE PROCEDURE p() BEGIN INSERT INTO t VALUES (1); SELECT 1; INSERT INTO t VALUES (1); END//
INSERT INTO t VALUES (2); INSERT INTO t VALUES (2); INSERT INTO t VALUES (3)//
DELIMITER ;
CALL p();
CALL absent();
INSERT INTO t VALUES (4);
",
    ),
];

/// Runs the client and then restow, each on a target that holds `BEFORE`. They must leave the same, and fail at the
/// same lines.
#[track_caller]
fn assert_loses_the_same(db: &Db, script: &Path, command: Restow, file: &str) -> Run {
    db.wipe();
    db.execute(BEFORE);
    let complaints = real_client(db, &["--force"], script).stderr;
    let mut lines = Vec::new();
    for complaint in String::from_utf8_lossy(&complaints).lines() {
        if complaint.starts_with("ERROR") {
            let (_, rest) = complaint.split_once(" at line ").unwrap();
            lines.push(rest.split(':').next().unwrap().parse::<usize>().unwrap());
        }
    }
    let expected = db.snapshot();

    db.wipe();
    db.execute(BEFORE);
    let run = command.run().exits(if lines.is_empty() { 0 } else { 1 });
    db.assert_state(&expected, &run);
    assert_eq!(run.lines_named(file), lines, "{run}");
    run
}

#[test]
fn each_kind_of_failure_leaves_what_the_client_leaves() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        check_all(SCRIPTS, |(_, sql)| {
            let script = scratch.write("forced.sql", sql);
            let command = as_client(db, &["-f"], &script);
            assert_loses_the_same(db, &script, command, "forced.sql")
                .exits(1)
                .says("all others have run");
        });
    });
}

/// Random scripts that lack some of their definitions, so that many other statements fail.
#[test]
fn seeded_scripts_with_gaps_end_as_with_the_client() {
    const STYLES: [Style; 3] = [Style::Dump, Style::Migration, Style::Stateful];
    let scratch = Scratch::default();
    on_each_server(|db| {
        let target = Target {
            flavor: db.flavor,
            has_blackhole: false,
        };
        let mut failing_scripts = 0;
        check_all(0..if soak() { 150 } else { 6 }, |&seed| {
            let mut script =
                Generator::new(seed, target).script(STYLES[seed as usize % STYLES.len()]);
            let mut random = fastrand::Rng::with_seed(seed);
            script.statements.retain(|statement| {
                // A MERGE table that lacks one of its parts could not be compared.
                let may_go = statement.contains("CREATE") && !statement.contains("MyISAM");
                !may_go || random.u8(..4) > 0
            });
            // Where no SELECT has succeeded, this gives what another session has left behind.
            script
                .statements
                .retain(|statement| !statement.contains("FOUND_ROWS"));
            let script = scratch.write("gaps.sql", script.bytes());

            db.wipe();
            let complaints = real_client(db, &["--force"], &script).stderr;
            let failures = String::from_utf8_lossy(&complaints)
                .lines()
                .filter(|line| line.starts_with("ERROR"))
                .count();
            let expected = db.snapshot();
            db.wipe();
            let run = as_client(db, &["--force"], &script).run();
            db.assert_state(&expected, &run);
            assert_eq!(
                run.lines_named(&format!("at {}", script.display())).len(),
                failures,
                "{run}"
            );
            failing_scripts += run.exits(i32::from(failures > 0)).code;
        });
        assert!(failing_scripts > 0);
    });
}

#[test]
fn a_duplicate_in_a_large_table_loses_one_insert() {
    const STATEMENTS: usize = 30;
    const ROWS: usize = 100;
    // Over 8 MiB, which without --force is loaded in chunks and gets its index later.
    let mut sql = String::from(
        "CREATE TABLE big (id INT PRIMARY KEY, n INT, v TEXT, KEY (n));\nLOCK TABLES big WRITE;\n",
    );
    let text = "x".repeat(3000);
    for statement in 0..STATEMENTS {
        let mut ids = Vec::from_iter(statement * ROWS..(statement + 1) * ROWS);
        if statement == STATEMENTS / 2 {
            ids[ROWS / 2] = 7;
        }
        let rows = Vec::from_iter(ids.iter().map(|id| format!("({id},{id},'{text}')")));
        sql += &format!("INSERT INTO big VALUES {};\n", rows.join(","));
    }
    sql += "UNLOCK TABLES;\n";
    let scratch = Scratch::default();
    let script = scratch.write("big.sql", sql + &small_tables(2));
    on_each_server(|db| {
        let command = db.restore().args(["--force", "--json"]).arg(&script);
        let run = assert_loses_the_same(db, &script, command, "big.sql")
            .reports("big", "failed")
            .reports("t1", "done");
        assert_eq!(run.object("big")["rows"], (STATEMENTS - 1) * ROWS);
        assert_eq!(run.json("summary")[0]["errors"][0]["server_code"], 1062);
    });
}

#[test]
fn a_dump_that_loses_nothing_exits_0() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        let command = as_client(db, &["--force"], &dump);
        let run = assert_loses_the_same(db, &dump, command, "shop-dump.sql").succeeds();
        assert_eq!([&run.stdout, &run.stderr], ["", ""]);
    });
}

#[test]
fn what_force_does_not_cover_leaves_the_target_untouched() {
    let scratch = Scratch::default();
    let script = scratch.write("tables.sql", small_tables(2));
    let cut = scratch.write("cut.sql", small_tables(2) + "INSERT INTO t1 VALUES (3,'c");
    on_own_server(Flavor::MariaDb, |db| {
        let forced = || db.restore().arg("--force");
        db.assert_untouched(forced().arg(&cut), 3).says("cut short");
        db.assert_untouched(forced().arg("-Dc_absent").arg(&script), 1)
            .says("c_absent does not exist");
        db.assert_untouched(forced().arg("--init-command=SET nothing=1").arg(&script), 1)
            .points_at("--init-command", 1);
        db.assert_untouched(
            forced().arg("--default-character-set=klingon").arg(&script),
            1,
        );
        let too_long = "x".repeat(db.value("SELECT @@max_allowed_packet").parse().unwrap());
        let oversized = format!(
            "{}INSERT INTO t0 VALUES (3,'{too_long}');\n",
            small_tables(1)
        );
        db.assert_untouched(forced().arg("-").piping(oversized), 1)
            .says("max_allowed_packet");
        for flag in [
            "--resume",
            "--swap",
            "--verify",
            "--strict",
            "--only-database=c",
            "--if-exists=skip",
        ] {
            db.assert_untouched(forced().arg(flag).arg(&script), 2)
                .says(flag.split('=').next().unwrap());
        }
    });
}

#[test]
fn it_stops_where_later_statements_would_be_misread() {
    let scratch = Scratch::default();
    let escapes = "CREATE TABLE t (v TEXT);
SET sql_mode='NO_BACKSLASH_ESCAPES', no_such_setting=1;
INSERT INTO t VALUES ('plain');
INSERT INTO t VALUES ('C:\\new');
";
    let excluded =
        "USE c_absent;\nDROP TABLE child;\nCREATE TABLE c.t (id INT);\nDROP TABLE c.old;\n";
    on_each_server(|db| {
        let forced = || db.restore().args(["--force", "--keep-going"]);
        forced()
            .arg(scratch.write("escapes.sql", escapes))
            .run()
            .exits(1)
            .points_at("escapes.sql", line_of(escapes, "C:"))
            .says("unfinished");
        assert_eq!(db.column("SELECT v FROM c.t"), ["plain"]);

        // The client would drop `child` in `c`, which the pattern is there to protect.
        db.wipe();
        db.execute(BEFORE);
        let command = forced().args(["--exclude", "c.{child,old}"]);
        db.assert_untouched(command.arg(scratch.write("use.sql", excluded)), 1)
            .points_at("use.sql", 1);
    });
}

#[test]
fn a_lost_connection_ends_the_run_and_repeats_nothing() {
    let scratch = Scratch::default();
    let sql = "CREATE TABLE t (id INT);\nbad;\nINSERT INTO t VALUES (1);\nINSERT INTO t VALUES (2);\nINSERT INTO t VALUES (3);\n";
    let script = scratch.write("cut.sql", sql);
    on_own_server(Flavor::MariaDb, |db| {
        let has_cut = AtomicBool::new(false);
        let proxy = Rules::default()
            .on_query(move |query| {
                if query.has("VALUES (2)") && !has_cut.swap(true, Ordering::Relaxed) {
                    return Action::Break(Fault::LoseReply);
                }
                Action::Pass
            })
            .start(db.port);
        as_client(&db.via(db.through(proxy.port())), &["-f"], &script)
            .run()
            .exits(1)
            .points_at(file_name(&script), 2)
            .says("cannot be replayed")
            .never_prints("all others have run");
        assert_eq!(db.column("SELECT id FROM c.t ORDER BY id"), ["1", "2"]);
    });
}

#[test]
fn plan_shows_one_span() {
    let run = Restow::new("plan")
        .args(["--no-defaults", "--force", "--json", "-"])
        .piping(small_tables(3))
        .run()
        .succeeds();
    assert_eq!(run.total("serial_statements"), 6);
    assert_eq!(run.json("serial").len(), 1);
}
