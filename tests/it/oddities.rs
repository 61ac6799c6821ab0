//! Small scripts at the edges of what the planner understands.

use crate::harness::{Db, Scratch, check_all, fresh_server, on_each_own_server, on_each_server};
use crate::interference::kill_before;
use crate::server::Flavor;

const SCRIPTS: [&str; 8] = [
    "CREATE TABLE t (id int); ALTER TABLE t ADD COLUMN engine varchar(20); ALTER TABLE t CHANGE engine motor int;",
    "CREATE TABLE t (s varchar(9));\nDELIMITER /*!*/;\n/*!\\C latin1 *//*!*/;\nINSERT INTO t VALUES ('é')/*!*/;\n",
    "DELIMITER $$\nCREATE PROCEDURE p() BEGIN SELECT end, begin FROM t; END; CREATE TABLE u (a int)$$\nDROP TABLE IF EXISTS u$$",
    "DELIMITER $$\nCREATE PROCEDURE p() BEGIN DO CASE WHEN 1 THEN REPEAT('a',2) END; END; CREATE TABLE u (a int)$$\n\
     INSERT INTO u VALUES (1)$$",
    "SET @d='2037-01-01'; CREATE EVENT e ON SCHEDULE AT @d DISABLE DO SET @a=1;",
    "CREATE EVENT e ON SCHEDULE AT '2037-01-01' DISABLE DO SET @a=1; ALTER EVENT e RENAME TO f; DROP EVENT IF EXISTS f;",
    "CREATE TABLE seen (s varchar(64)); USE information_schema; \
     INSERT INTO c.seen SELECT table_name FROM tables WHERE table_schema='c';",
    "CREATE DATABASE c_a; USE c_a; CREATE DATABASE c_b; USE c; CREATE TABLE a (s text); \
     ALTER DATABASE c COLLATE utf8mb4_bin; CREATE TABLE b (s text); CREATE TABLE d (s text);",
];

#[test]
fn each_ends_as_with_the_client() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        check_all(SCRIPTS, |script| {
            drop(db.assert_same_as_client(&scratch.write("odd.sql", script), &["1", "8"]))
        });
    });
}

#[test]
fn a_failed_alter_is_run_again_after_the_user_has_repaired_the_table() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "keys.sql",
        "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE k (p bigint);\n\
         ALTER TABLE k ADD CONSTRAINT link FOREIGN KEY (p) REFERENCES p (id);",
    );
    on_each_server(|db| {
        db.wipe();
        db.restore()
            .arg(&script)
            .run()
            .exits(1)
            .points_at("keys.sql", 2);
        db.execute("ALTER TABLE c.k MODIFY p int");
        db.restore().arg("--resume").arg(&script).run().succeeds();
        assert!(db.rows("SHOW CREATE TABLE c.k")[0][1].contains("CONSTRAINT `link`"));
    });
}

#[test]
fn a_table_that_a_crash_left_without_its_files_is_made_again() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "half.sql",
        "CREATE TABLE m (a int) ENGINE=MyISAM; INSERT INTO m VALUES (1);",
    );
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        db.wipe();
        kill_before(db, "CREATE TABLE m", |restore| restore.arg(&script));
        db.execute("CREATE TABLE c.m (a int) ENGINE=MyISAM; FLUSH TABLES");
        std::fs::remove_file(db.value("SELECT @@datadir") + "c/m.MYI").expect("the index file");
        db.assert_state(
            &expected,
            db.restore().arg("--resume").arg(&script).run().succeeds(),
        );
    });
}

#[test]
fn a_statement_that_is_left_out_still_commits() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        for rest in [
            "CREATE TABLE u (a int); LOCK TABLES t WRITE; INSERT INTO t VALUES (1); UNLOCK TABLES;",
            "INSERT INTO t VALUES (1); CREATE TABLE u (a int); INSERT INTO t VALUES (2); ROLLBACK;",
        ] {
            db.wipe();
            let script = scratch.write(
                "commits.sql",
                format!("CREATE TABLE t (a int); SET autocommit=0; {rest}"),
            );
            db.restore()
                .args(["--exclude", "c.u"])
                .arg(script)
                .run()
                .succeeds();
            assert_eq!(db.rows("SELECT a FROM c.t"), [["1"]], "{rest}");
        }
    });
}

#[test]
fn an_alias_does_not_get_past_the_selection() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "alias.sql",
        "CREATE TABLE t (a int); CREATE TABLE u (a int); UPDATE t x SET x.a=2;",
    );
    on_each_server(|db| {
        for flags in [["--exclude", "c.t"], ["--if-exists", "skip"]] {
            db.wipe();
            db.execute("CREATE TABLE c.t AS SELECT 1 AS a");
            db.restore().args(flags).arg(&script).run().succeeds();
            assert_eq!(db.rows("SELECT a FROM c.t"), [["1"]], "{flags:?}");
        }
    });
}

#[test]
fn a_rename_across_the_selection_is_refused() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "swap.sql",
        "CREATE TABLE fresh (a int); DROP TABLE IF EXISTS t;\nRENAME TABLE fresh TO t;",
    );
    on_each_server(|db| {
        db.wipe();
        db.assert_untouched(db.restore().args(["--include", "c.t"]).arg(&script), 2)
            .points_at("swap.sql", 2);
    });
}

#[test]
fn an_enforced_engine_is_not_trusted_to_roll_back() {
    let scratch = Scratch::default();
    // The warning would make restow roll joined INSERTs back and send them again.
    let script = scratch.write(
        "script.sql",
        "SET sql_mode='';
        CREATE TABLE t (v CHAR(1)) ENGINE=InnoDB;
        INSERT INTO t VALUES ('a');
        INSERT INTO t VALUES ('too long');",
    );
    let Some(server) = fresh_server(Flavor::MariaDb, &["--enforce-storage-engine=MyISAM"]) else {
        return;
    };
    Db::on(&server).assert_same_as_client(&script, &["4"]);
}
