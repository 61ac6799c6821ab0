//! Scripts that change tables which the target held before. Their commits must fall as the client's do.

use crate::harness::{Db, Scratch, check_all, on_each_own_server};
use crate::interference::{Proxied, error_at, kill_before, once};
use crate::proxy::Fault;
use crate::state::State;

const TABLES: &str = "CREATE TABLE c.kept (id INT PRIMARY KEY, n INT);
    INSERT INTO c.kept VALUES (1,0),(2,0);
    CREATE TABLE c.log (id INT AUTO_INCREMENT PRIMARY KEY, n INT)";
const FAILS: &str = "CREATE TABLE bad (id INT, id INT);\n";

fn prepare(db: &Db) {
    db.wipe();
    db.execute(TABLES);
}

fn existing_tables(db: &Db) -> State {
    db.snapshot()
        .filtered(|heading| heading.contains("`kept`") || heading.contains("`log`"))
}

#[test]
fn a_failure_leaves_them_as_the_client_does() {
    let scripts = [
        format!("{FAILS}TRUNCATE kept;"),
        format!("{FAILS}DELETE FROM kept;"),
        format!("{FAILS}UPDATE kept SET n=1;"),
        format!("{FAILS}REPLACE INTO kept VALUES (1,1);"),
        format!("{FAILS}ALTER TABLE kept DROP n;"),
        format!("{FAILS}RENAME TABLE kept TO gone;"),
        format!("{FAILS}DROP DATABASE c; CREATE DATABASE c;"),
        format!("INSERT INTO kept VALUES (3,0); INSERT INTO log (n) VALUES (1);{FAILS}"),
        "INSERT INTO kept VALUES (3,0); INSERT INTO kept VALUES (1,0); INSERT INTO kept VALUES (4,0);".into(),
        "UPDATE kept SET n=1; UPDATE kept SET id=1; UPDATE kept SET n=2;".into(),
        "BEGIN; INSERT INTO kept VALUES (3,0); INSERT INTO kept VALUES (1,0); COMMIT;".into(),
        "SET autocommit=0; DELETE FROM kept; INSERT INTO kept VALUES (5,0),(5,0); COMMIT;".into(),
        "SET @n=(SELECT MAX(id) FROM kept); INSERT INTO kept VALUES (@n+1,0); INSERT INTO kept VALUES (@n,0);".into(),
        "LOCK TABLES kept READ; DELETE FROM kept; UNLOCK TABLES;".into(),
    ];
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        check_all(&scripts, |script| {
            let file = scratch.write("script.sql", script);
            prepare(db);
            assert!(db.try_client_load(&file).is_err(), "the client loads it");
            let expected = existing_tables(db);
            prepare(db);
            let run = db.restore().arg(&file).run().exits(1);
            assert_eq!(expected.diff(&existing_tables(db)), None, "{run}");
        });
    });
}

/// Each script fails, and later reaches what the target held by a way round.
#[test]
fn keep_going_destroys_nothing_that_depends_on_a_failure() {
    let before = "CREATE TABLE c.parent (id INT PRIMARY KEY); INSERT INTO c.parent VALUES (1);
        CREATE TABLE c.member (id INT) ENGINE=MyISAM; INSERT INTO c.member VALUES (1);
        CREATE TRIGGER c.on_log BEFORE INSERT ON c.log FOR EACH ROW SET NEW.n=1;
        CREATE DATABASE c_other;
        CREATE TABLE c_other.child (id INT, FOREIGN KEY (id) REFERENCES c.parent (id) ON DELETE CASCADE);
        INSERT INTO c_other.child VALUES (1)";
    let scripts = [
        format!(
            "{FAILS}SET foreign_key_checks=0; DROP TABLE parent; CREATE TABLE parent (id INT PRIMARY KEY);
            INSERT INTO parent VALUES (1); SET foreign_key_checks=1; DELETE FROM parent;"
        ),
        format!("{FAILS}CREATE TABLE merged (id INT) ENGINE=MERGE UNION=(`member`); DELETE FROM merged;"),
        format!("{FAILS}CREATE EVENT e ON SCHEDULE AT NOW() + INTERVAL 1 DAY DO DELETE FROM kept;"),
        format!("{FAILS}DROP TABLE log; CREATE TABLE log (id INT);"),
        "CREATE TABLE copy (id INT CHECK (id<2)); INSERT INTO copy SELECT id FROM kept;
        DROP TABLE kept; CREATE TABLE kept (id INT);"
            .into(),
    ];
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        check_all(&scripts, |script| {
            prepare(db);
            db.execute(before);
            let file = scratch.write("script.sql", script);
            let run = db.restore().arg("--keep-going").arg(file).run().exits(1);
            let counts = [
                "c.kept",
                "c.member",
                "c_other.child",
                "information_schema.TRIGGERS WHERE TRIGGER_SCHEMA='c'",
                "information_schema.EVENTS WHERE EVENT_SCHEMA='c'",
            ];
            assert_eq!(counts.map(|rows| db.count(rows)), [2, 1, 1, 1, 0], "{run}");
        });
    });
}

#[test]
fn inserts_go_on_from_the_one_that_failed() {
    let scratch = Scratch::default();
    let inserts = [7, 8, 2, 9].map(|id| format!("INSERT INTO kept VALUES ({id},1);\n"));
    let script = scratch.write("script.sql", inserts.concat());
    on_each_own_server(|db| {
        prepare(db);
        db.restore()
            .arg(&script)
            .run()
            .exits(1)
            .points_at("script.sql", 3);
        db.execute("DELETE FROM c.kept WHERE id=2");
        db.restore().arg("--resume").arg(&script).run().succeeds();
        let loaded = db.column("SELECT id FROM c.kept WHERE n=1 ORDER BY id");
        assert_eq!(loaded, ["2", "7", "8", "9"]);
    });
}

/// Each statement shows if it is lost or runs twice, and the inserts show an id that was used up.
const ONE_BY_ONE: &str = "UPDATE kept SET n=n+1;
UPDATE kept SET n=n+10;
UPDATE kept SET n=n+100;
INSERT INTO log (n) SELECT n FROM kept WHERE id=1;
INSERT INTO log (n) SELECT n+1 FROM kept WHERE id=1;
INSERT INTO log (n) SELECT n+2 FROM kept WHERE id=1;
";

#[test]
fn statements_that_commit_one_by_one_run_exactly_once() {
    let scratch = Scratch::default();
    let script = scratch.write("script.sql", ONE_BY_ONE);
    on_each_own_server(|db| {
        prepare(db);
        db.client_load(&script);
        let expected = db.snapshot();
        for text in ["n=n+100", "SELECT n+1"] {
            prepare(db);
            kill_before(db, text, |restore| restore.arg(&script));
            db.assert_state(
                &expected,
                db.restore().arg("--resume").arg(&script).run().succeeds(),
            );

            prepare(db);
            let target = Proxied::hooked(
                db,
                once(move |query| query.has(text).then_some(Fault::LoseReply)),
            );
            db.assert_state(&expected, target.restore().arg(&script).run().succeeds());

            for flags in [&[][..], &["--no-journal"]] {
                prepare(db);
                let target = Proxied::hooked(db, once(move |query| error_at(query, text, 1213)));
                let run = target.restore().args(flags).arg(&script).run();
                db.assert_state(&expected, run.succeeds());
                assert_eq!(target.traffic().faults().count(), 1);
            }
        }
    });
}
