//! Where TiDB differs from MySQL in ways that could make a restore wrong. The target is MariaDB in the disguise
//! of `tidb_disguise.rs`.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crossbeam_channel::bounded;

use crate::fault_scripts::{Drops, small_tables};
use crate::harness::{Db, fresh_server, line_of};
use crate::interference::{error_at, once, wait_until};
use crate::proxy::{Action, Fault};
use crate::server::Flavor;
use crate::tidb_disguise::{
    DDL_JOBS, Tidb, UNPARSABLE, on_mariadb, restore_to_hosts, tidb, tidb_with,
};

const V7_1: Tidb = Tidb {
    version: (7, 1),
    ..Tidb::LATEST
};

#[test]
fn a_setting_is_in_force_before_the_text_that_needs_it_arrives() {
    let rows = "SET sql_mode = 'NO_BACKSLASH_ESCAPES';\nINSERT INTO t VALUES (1, 'C:\\new');
        SET NAMES latin1;\nINSERT INTO t VALUES (2, 'é');\n";
    on_mariadb(|db, scratch| {
        for before in ["", "SELECT RELEASE_LOCK('pins all to one connection');\n"] {
            let sql = format!("CREATE TABLE t (id INT PRIMARY KEY, v TEXT);\n{before}{rows}");
            let script = scratch.write("dump.sql", sql);
            db.assert_restores(tidb(db).restore().arg(&script), &db.reference(&script));
        }
    });
}

#[test]
fn a_parse_error_is_blamed_on_its_own_line() {
    let sql = format!(
        "CREATE TABLE t (id INT);\nSELECT RELEASE_LOCK('pins');\nINSERT INTO t VALUES (1);
         UPDATE t SET id = 2;\nUPDATE t SET {UNPARSABLE};\nINSERT INTO t VALUES (3);\n"
    );
    on_mariadb(|db, scratch| {
        let target = tidb(db);
        let run = target.restore().arg(scratch.write("dump.sql", &sql)).run();
        run.exits(1)
            .says("1064")
            .points_at("dump.sql", line_of(&sql, UNPARSABLE));
        assert_eq!(db.column("SELECT id FROM c.t"), ["2"]);
    });
}

#[test]
fn before_7_6_no_mark_shares_a_transaction_with_load_data() {
    on_mariadb(|db, scratch| {
        scratch.write("metadata", "");
        scratch.write("c.t-schema.sql", "CREATE TABLE t (id INT PRIMARY KEY);\n");
        scratch.write(
            "c.t.00000.sql",
            "LOAD DATA LOCAL INFILE 'c.t.00000.dat' INTO TABLE t;\n",
        );
        scratch.write("c.t.00000.dat", "1\n2\n3\n");
        // The statement commits what came before it, and the connection is lost before its rows arrive.
        let is_spent = AtomicBool::new(false);
        let target = V7_1.before(db, move |query| {
            if query.has("LOAD DATA") && !is_spent.swap(true, SeqCst) {
                return Action::Rewrite("COMMIT; KILL CONNECTION_ID()".into());
            }
            Action::Pass
        });
        let run = target
            .connected("restore")
            .arg("--json")
            .arg(scratch.path())
            .run()
            .succeeds();
        assert_eq!((db.count("c.t"), run.total("retries")), (3, 1), "{run}");
    });
}

fn counted_table(name: &str, id: impl Fn(usize) -> String) -> String {
    let mut sql = format!("CREATE TABLE `{name}` (id INT AUTO_INCREMENT PRIMARY KEY, v TEXT);\n");
    for row in 1..=100 {
        sql += &format!(
            "INSERT INTO `{name}` VALUES ({},'{}');\n",
            id(row),
            "x".repeat(60_000)
        );
    }
    sql
}

#[test]
fn rows_that_draw_ids_go_to_one_node_and_are_never_sent_twice() {
    let sql = counted_table("t", |row| {
        if row < 60 {
            row.to_string()
        } else {
            "NULL".into()
        }
    });
    on_mariadb(|db, scratch| {
        let script = scratch.write("dump.sql", sql);
        let nodes = [tidb(db), tidb(db)];
        let restore = restore_to_hosts(&[nodes[0].port, nodes[1].port]).arg(&script);
        db.assert_restores(restore, &db.reference(&script));
        let mut senders = HashSet::new();
        for node in &nodes {
            let traffic = node.traffic();
            senders.extend(
                traffic
                    .with("INSERT INTO `t`")
                    .map(|event| (node.port, event.query.connection)),
            );
        }
        assert_eq!(senders.len(), 1);

        db.wipe();
        let cut = tidb_with(
            db,
            once(|query| query.has("(NULL,").then_some(Fault::LoseReply)),
        );
        cut.restore()
            .arg(&script)
            .run()
            .exits(1)
            .says("cannot be replayed");
    });
}

#[test]
fn after_explicit_ids_over_several_connections_the_counter_is_reset() {
    let sql = counted_table("t", |row| row.to_string())
        + "CREATE TABLE small (id INT AUTO_INCREMENT PRIMARY KEY);\nINSERT INTO small VALUES (1);\n";
    on_mariadb(|db, scratch| {
        let (script, target) = (scratch.write("dump.sql", sql), tidb(db));
        db.assert_restores(target.restore().arg(&script), &db.reference(&script));
        let traffic = target.traffic();
        let resets: Vec<_> = traffic.with("AUTO_INCREMENT=0").collect();
        assert!(resets.len() == 1 && resets[0].query.has("`t`"));
        assert!(
            traffic
                .with("INSERT INTO `t`")
                .all(|rows| rows.ended < resets[0].sent)
        );
    });
}

#[test]
fn a_retry_waits_for_its_own_queued_ddl_and_for_no_other() {
    on_mariadb(|db, scratch| {
        db.execute(&format!(
            "CREATE DATABASE c_Mixed;
             CREATE OR REPLACE TABLE {DDL_JOBS} (DB_NAME VARBINARY(64), TABLE_NAME VARCHAR(64), STATE VARCHAR(20));
             INSERT INTO {DDL_JOBS} VALUES ('c_mixed', 't001', 'done'), ('c_mixed', 't001', 'synced'),
                 ('c_mixed', 't0010', 'running'), ('c_mixed', 't000,t001', 'queueing')"
        ));
        let script = scratch.write("dump.sql", small_tables(3, Drops::Without));
        let target = tidb_with(
            db,
            once(|query| error_at(query, "CREATE TABLE `t001`", 9005)),
        );
        let running = target
            .connected("restore")
            .args(["-D", "c_Mixed", "--retry-for", "20"])
            .arg(&script)
            .spawn();
        wait_until("it has asked a few times", || {
            target.traffic().with("DDL_JOBS").count() >= 3
        });
        assert_eq!(target.traffic().with("CREATE TABLE `t001`").count(), 1);
        db.execute(&format!("DELETE FROM {DDL_JOBS} WHERE STATE = 'queueing'"));
        running.wait().succeeds();
        db.execute(&format!("DROP TABLE {DDL_JOBS}"));
    });
}

#[test]
fn a_second_restore_exits_6_whatever_has_become_of_named_locks() {
    let lapsed = Tidb {
        locks_have_lapsed: true,
        ..Tidb::LATEST
    };
    on_mariadb(|db, scratch| {
        let script = scratch.write("dump.sql", small_tables(4, Drops::With));
        let expected = db.reference(&script);
        for (disguise, flags) in [
            (V7_1, &["--no-journal"][..]),
            (Tidb::LATEST, &["--no-journal"]),
            (lapsed, &[]),
        ] {
            db.wipe();
            let (release, released) = bounded::<()>(0);
            let released = Mutex::new(released);
            let target = disguise.before(db, move |query| {
                if query.has("row of t002") {
                    let _ = released.lock().unwrap().recv();
                }
                Action::Pass
            });
            let first = target.restore().args(flags).arg(&script).spawn();
            wait_until("the first is at work", || {
                target.traffic().with("row of t002").count() > 0
            });
            let second = target.restore().args(flags).arg(&script).run();
            second.exits(6).never_prints("connection 1,");
            drop(release);
            db.assert_state(&expected, first.wait().succeeds());
        }
    });
}

#[test]
fn a_host_of_another_cluster_is_noticed_before_7_3_too() {
    let Some(other) = fresh_server(Flavor::MariaDb, &[]) else {
        return;
    };
    on_mariadb(|db, scratch| {
        let script = scratch.write("dump.sql", small_tables(2, Drops::With));
        let [here, there] = [db, &Db::on(&other)].map(|db| V7_1.before(db, |_| Action::Pass));
        db.assert_untouched(restore_to_hosts(&[here.port, there.port]).arg(&script), 2)
            .says("not in the same");
    });
}

#[test]
fn a_full_text_index_that_it_does_not_make_is_no_difference() {
    let sql = "CREATE TABLE t (id INT PRIMARY KEY, `v` TEXT, FULLTEXT KEY `words` (`v`));\nINSERT INTO t VALUES (1, 'a');\n";
    on_mariadb(|db, scratch| {
        let (script, target) = (scratch.write("dump.sql", sql), tidb(db));
        target.restore().arg(&script).run().succeeds();
        target.verify().arg(&script).run().succeeds();
        db.verify().arg(&script).run().exits(5);
    });
}

#[test]
fn the_settings_of_a_skipped_trigger_are_not_checked() {
    let sql = "CREATE TABLE t (id INT);
/*!50003 SET @saved_col_connection = @@collation_connection */ ;
/*!50003 SET collation_connection = utf8mb4_no_such_ci */ ;
/*!50003 SET @saved_sql_mode = @@sql_mode */ ;
/*!50003 SET sql_mode = 'ANSI_QUOTES,NO_SUCH_MODE' */ ;
DELIMITER ;;
/*!50003 CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.id = 1 */;;
DELIMITER ;
/*!50003 SET sql_mode = @saved_sql_mode */ ;
/*!50003 SET collation_connection = @saved_col_connection */ ;
INSERT INTO t VALUES (7);
";
    on_mariadb(|db, scratch| {
        let (script, target) = (scratch.write("dump.sql", sql), tidb(db));
        target
            .restore()
            .arg("--skip-unsupported")
            .arg(&script)
            .run()
            .succeeds();
        assert_eq!(db.column("SELECT id FROM c.t"), ["7"]);
    });
}
