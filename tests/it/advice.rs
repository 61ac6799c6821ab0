//! What a user is told when a restore fails or waits, and that following it works.

use std::time::Duration;

use crate::harness::{Db, Scratch, fresh_server, on_each_own_server, on_each_server};
use crate::interference::wait_until;
use crate::samples::small_tables;
use crate::server::Flavor;

const FINISHES: &str = "with --resume finishes";

#[test]
fn the_text_report_folds_what_was_not_run_and_ends_with_the_failure() {
    let scratch = Scratch::default();
    let file = scratch.write(
        "dump.sql",
        small_tables(2000).replace("(2,'b3')", "(1,'twice')"),
    );
    on_each_server(|db| {
        let run = db.restore().args(["-j", "1"]).arg(&file).run().exits(1);
        let lines: Vec<&str> = run.stdout.lines().collect();
        assert!(lines.len() < 100, "{run}");
        let is_folded = |line: &&str| line.starts_with("not run") && line.ends_with("to c.t1999");
        assert!(lines.iter().any(is_folded), "{run}");
        let last = lines.last().unwrap();
        assert!(
            last.contains("c.t3") && last.contains("dump.sql:") && last.contains("1062"),
            "{run}"
        );

        db.wipe();
        let run = db
            .restore()
            .args(["-j", "1", "--json"])
            .arg(&file)
            .run()
            .exits(1);
        assert_eq!(run.json("object").len(), 2000);
    });
}

#[test]
fn after_a_fault_in_the_dump_the_advice_for_the_mended_dump_works() {
    let scratch = Scratch::default();
    let plain = small_tables(8);
    let dropping = format!("DROP TABLE IF EXISTS t0,t1,t2,t3,t4,t5,t6,t7;\n{plain}");
    let cases: [(&str, &str, &[&str]); 2] = [
        (&plain, "--if-exists replace", &["--if-exists", "replace"]),
        (&dropping, "run the restore again", &["--resume"]),
    ];
    on_each_server(|db| {
        for (script, advice, flags) in cases {
            let mended = scratch.write("mended.sql", script);
            let expected = db.reference(&mended);
            let broken = scratch.write("broken.sql", script.replace("(2,'b5')", "(1,'twice')"));
            let run = db.restore().arg(&broken).run().exits(1);
            run.says(advice).never_prints(FINISHES);
            db.assert_state(
                &expected,
                db.restore().args(flags).arg(&mended).run().succeeds(),
            );
        }
    });
}

#[test]
fn rows_added_to_an_existing_table_are_named_as_what_must_be_undone() {
    let scratch = Scratch::default();
    let file = scratch.write(
        "rows.sql",
        "INSERT INTO t VALUES (1);\nINSERT INTO t VALUES (1);\n",
    );
    on_each_server(|db| {
        db.execute("CREATE TABLE c.t (id INT PRIMARY KEY)");
        let run = db.restore().arg(&file).run().exits(1);
        run.says("undo what this run has done to c.t")
            .never_prints("--if-exists");
    });
}

#[test]
fn a_script_that_is_not_safe_to_repeat_is_not_sent_back_to_its_start() {
    let cases = [
        "CALL p();",
        "DROP TABLE IF EXISTS bak; CREATE TABLE bak AS SELECT * FROM k; DROP TABLE k; CREATE TABLE k (a INT);",
    ];
    let scratch = Scratch::default();
    on_each_server(|db| {
        for case in cases {
            db.wipe();
            db.execute(
                "USE c; CREATE TABLE k (a INT); CREATE PROCEDURE p() INSERT INTO k VALUES (1)",
            );
            let sql = format!(
                "{case}\nCREATE TABLE n (a INT PRIMARY KEY);\nINSERT INTO n VALUES (1), (1);\n"
            );
            let run = db
                .restore()
                .arg(scratch.write("dump.sql", sql))
                .run()
                .exits(1);
            run.says("put the target back").never_prints("--if-exists");
        }
    });
}

#[test]
fn resume_is_not_offered_where_it_would_refuse() {
    let scratch = Scratch::default();
    let script = "CREATE TABLE t (id INT PRIMARY KEY);\nSELECT GET_LOCK('c_lock', 0);
        INSERT INTO t VALUES (1);\nINSERT INTO t VALUES (1);\n";
    let file = scratch.write("serial.sql", script);
    on_each_server(|db| {
        let run = db.restore().arg("--json").arg(&file).run().exits(1);
        assert_eq!(run.json("summary")[0]["resumable"], false, "{run}");
        run.says("cannot go on").never_prints("--resume");
        db.restore()
            .arg("--resume")
            .arg(&file)
            .run()
            .exits(1)
            .says("cannot resume");
    });
}

#[test]
fn after_a_limit_on_the_server_resume_finishes() {
    let scratch = Scratch::default();
    let rows: Vec<String> = (0..5000).map(|id| format!("({id}, 'row')")).collect();
    let script = format!(
        "CREATE TABLE a (id INT);\nINSERT INTO heap VALUES {};\n",
        rows.join(",")
    );
    let file = scratch.write("dump.sql", script);
    on_each_own_server(|db| {
        db.execute("SET max_heap_table_size = 16384; CREATE TABLE c.heap (id INT, v CHAR(100)) ENGINE=MEMORY");
        db.restore()
            .arg(&file)
            .run()
            .exits(1)
            .says("1114")
            .says(FINISHES);
        db.execute("SET max_heap_table_size = 16777216; ALTER TABLE c.heap ENGINE=MEMORY");
        db.restore().arg("--resume").arg(&file).run().succeeds();
        assert_eq!(db.count("c.heap"), 5000);
    });
}

#[test]
fn keep_going_finishes_the_views_that_stand_on_nothing_failed() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        db.execute(
            "USE c; CREATE TABLE customer (id INT PRIMARY KEY); INSERT INTO customer VALUES (777), (888);
             CREATE TABLE orders (id INT, customer INT); INSERT INTO orders VALUES (1, 5);
             CREATE VIEW on_customer AS SELECT id FROM customer;
             CREATE VIEW on_orders AS SELECT customer FROM orders;
             CREATE VIEW on_view AS SELECT * FROM on_orders",
        );
        let dump = String::from_utf8(db.dump(&["c"])).unwrap();
        let file = scratch.write("dump.sql", dump.replace("(888)", "(777)"));
        db.wipe();
        let run = db
            .restore()
            .args(["--keep-going", "--json"])
            .arg(&file)
            .run()
            .exits(1);
        run.reports("on_customer", "not_run")
            .reports("on_orders", "done")
            .reports("on_view", "done");
        assert_eq!(db.value("SELECT customer FROM c.on_view"), "5");
    });
}

#[test]
fn a_wait_for_a_metadata_lock_names_its_holder() {
    let scratch = Scratch::default();
    let file = scratch.write("dump.sql", "DROP TABLE t;\nCREATE TABLE t (id INT);\n");
    let holds = [
        (
            Flavor::MySql,
            "--performance-schema=1",
            "LOCK TABLES c.t READ",
            "is held by",
        ),
        (
            Flavor::MariaDb,
            "--performance-schema=0",
            "BEGIN; SELECT * FROM c.t",
            "is open in",
        ),
    ];
    std::thread::scope(|scope| {
        for (flavor, setting, hold, finding) in holds {
            let file = &file;
            scope.spawn(move || {
                let Some(server) = fresh_server(flavor, &[setting]) else {
                    return;
                };
                let db = Db::on(&server);
                db.execute("CREATE TABLE c.t (id INT)");
                let mut holder = db.connect();
                let id = holder.connection_id();
                mysql::prelude::Queryable::query_iter(&mut holder, hold).unwrap();
                let mut running = db.restore().arg(file).spawn();
                wait_until("the wait is reported", || {
                    std::thread::sleep(Duration::from_millis(100));
                    running.stderr_so_far().contains("seconds so far")
                });
                drop(holder);
                running
                    .wait()
                    .succeeds()
                    .says(&format!("{finding} connection {id} (root@"));
            });
        }
    });
}
