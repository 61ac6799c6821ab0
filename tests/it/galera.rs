//! Restores into a real Galera cluster. One cluster serves all of these tests, one at a time.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::thread;

use crate::cluster::Cluster;
use crate::fault_scripts::{Drops, JOURNAL, builds_index, large_table, small_tables};
use crate::harness::{Scratch, skip_optional, soak, variable};
use crate::interference::{Paused, Proxied, error_at, once, wait_until};
use crate::proxy::{Action, Fault};
use crate::samples::shop;

fn on_cluster(test: impl FnOnce(&mut Cluster, &Scratch)) {
    static SHARED: Mutex<Option<Cluster>> = Mutex::new(None);
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    // A test that fails takes its cluster with it.
    if let Some(mut cluster) = shared.take().or_else(Cluster::start) {
        cluster.node(0).wipe();
        test(&mut cluster, &Scratch::default());
        *shared = Some(cluster);
    }
}

#[track_caller]
fn assert_same_as_client(cluster: &Cluster, script: &Path) {
    let node = cluster.node(0);
    let expected = node.reference(script);
    let run = node.restore().arg(script).run().succeeds();
    cluster.assert_all_hold(&expected, &run);
    run.never_prints("trying again")
        .never_prints("does not replicate");
}

#[test]
fn three_hundred_tables_reach_every_node_and_can_be_restored_over() {
    on_cluster(|cluster, scratch| {
        let script = scratch.write("dump.sql", small_tables(300, Drops::With));
        assert_same_as_client(cluster, &script);
        let expected = cluster.node(0).snapshot();
        let run = cluster.node(1).restore().arg(&script).run().succeeds();
        cluster.node(2).verify().arg(&script).run().succeeds();
        cluster.assert_all_hold(&expected, run);
    });
}

#[test]
fn a_verified_swap_reaches_every_node() {
    on_cluster(|cluster, scratch| {
        // An event is left out, since the other nodes would have it disabled.
        cluster.node(0).client_load(&shop());
        let dump = scratch.write("dump.sql", cluster.node(0).dump(&["--routines", "c"]));
        let expected = cluster.node(0).reference(&dump);
        for node in 0..3 {
            let swap = cluster.node(node).restore().args(["--swap", "--verify"]);
            cluster.assert_all_hold(&expected, swap.arg(&dump).run().succeeds());
        }

        cluster.node(0).wipe();
        cluster.node(0).client_load(&shop());
        cluster
            .node(1)
            .verify()
            .arg("--deep")
            .arg(shop())
            .run()
            .succeeds();
    });
}

#[test]
fn sakila_reaches_every_node() {
    let Some(dumps) = variable("RESTOW_DUMPS").map(PathBuf::from) else {
        return skip_optional("RESTOW_DUMPS is not set");
    };
    on_cluster(|cluster, scratch| {
        let read =
            |part| std::fs::read(dumps.join(format!("sakila/sakila-mv-{part}.sql"))).unwrap();
        let published = scratch.write("sakila.sql", [read("schema"), read("data")].concat());
        assert_same_as_client(cluster, &published);
        let dump = cluster
            .node(0)
            .dump(&["--routines", "--databases", "sakila"]);
        assert_same_as_client(cluster, &scratch.write("again.sql", dump));
    });
}

#[test]
fn a_restore_whose_node_dies_is_resumed_on_another() {
    let mut moments = vec!["row of t040"];
    if soak() {
        moments.extend([
            "CREATE TABLE `t000`",
            "row of t001",
            "CREATE TABLE `t_large`",
            "row of t079",
            "COUNT(*) FROM `c`",
        ]);
    }
    on_cluster(|cluster, scratch| {
        let sql = large_table("t_large", 10, Drops::Without) + &small_tables(80, Drops::Without);
        let script = scratch.write("dump.sql", sql);
        let expected = cluster.node(0).reference(&script);
        for moment in moments {
            cluster.node(0).wipe();
            let paused = Paused::at(&cluster.node(2), moment, |restore| {
                restore.args(["--retry-for", "2"]).arg(&script)
            });
            cluster.kill(2);
            paused.finish().exits(4).says("--resume");
            let run = cluster
                .node(1)
                .restore()
                .args(["--resume", "--json"])
                .arg(&script)
                .run();
            let run = run.succeeds().says("resuming");
            cluster.rejoin(2);
            cluster.assert_all_hold(&expected, run);
        }
    });
}

#[test]
fn transactions_stay_under_the_clusters_limits() {
    on_cluster(|cluster, scratch| {
        let mut sql =
            small_tables(3, Drops::With) + "CREATE TABLE t_rows (id INT PRIMARY KEY, v TEXT);\n";
        for statement in 0..40 {
            let row = |n| format!("({},'{}')", statement * 100 + n, "x".repeat(300));
            sql += &format!(
                "INSERT INTO t_rows VALUES {};\n",
                (0..100).map(row).collect::<Vec<_>>().join(",")
            );
        }
        let script = scratch.write("dump.sql", sql);
        for (limit, value, default) in [
            ("wsrep_max_ws_rows", 110, 0),
            // This leaves no room for the journal's mark.
            ("wsrep_max_ws_rows", 100, 0),
            ("wsrep_max_ws_size", 100_000, i32::MAX),
        ] {
            cluster.set_everywhere(&format!("{limit} = {value}"));
            assert_same_as_client(cluster, &script);
            cluster.set_everywhere(&format!("{limit} = {default}"));
        }
    });
}

#[test]
fn a_statement_that_leaves_no_room_for_its_mark_is_never_loaded_twice() {
    on_cluster(|cluster, scratch| {
        let node = cluster.node(0);
        let insert = |text: &str, rows| {
            format!(
                "INSERT INTO t VALUES {};\n",
                vec![format!("('{text}')"); rows].join(",")
            )
        };
        node.execute("CREATE TABLE c.t (v TEXT)");
        let sql = insert("first", 20) + &insert("second", 20) + &insert("third", 21);
        let script = scratch.write("rows.sql", sql);
        cluster.set_everywhere("wsrep_max_ws_rows = 20");
        node.restore()
            .arg(&script)
            .run()
            .exits(1)
            .points_at("rows.sql", 3);
        assert_eq!(node.count("c.t"), 40);
        cluster.set_everywhere("wsrep_max_ws_rows = 0");
        node.restore().arg("--resume").arg(&script).run().succeeds();
        assert_eq!(node.count("c.t"), 61);

        node.execute("TRUNCATE c.t");
        cluster.set_everywhere("wsrep_max_ws_rows = 20");
        // The first COMMIT behind these rows is the one without a mark.
        let has_sent_rows = AtomicBool::new(false);
        let target = Proxied::hooked(
            &node,
            once(move |query| {
                has_sent_rows.fetch_or(query.statement_with("'second'").is_some(), SeqCst);
                let is_commit = query.statement_with("COMMIT").is_some();
                (is_commit && has_sent_rows.load(SeqCst)).then_some(Fault::LoseReply)
            }),
        );
        target
            .restore()
            .arg(&script)
            .run()
            .exits(1)
            .says("cannot be replayed");
        cluster.set_everywhere("wsrep_max_ws_rows = 0");
        node.restore().arg("--resume").arg(&script).run().exits(1);
        assert_eq!(node.count("c.t"), 40);
    });
}

#[test]
fn rows_from_csv_stay_under_the_row_limit() {
    on_cluster(|cluster, scratch| {
        scratch.write(
            "c.t-schema.sql",
            "CREATE TABLE `t` (`id` int PRIMARY KEY);\n",
        );
        let rows: String = (0..500).map(|id| format!("{id}\n")).collect();
        scratch.write("c.t.0.csv", rows);
        cluster.set_everywhere("wsrep_max_ws_rows = 50");
        let run = cluster.node(0).restore().arg(scratch.path()).run();
        cluster.set_everywhere("wsrep_max_ws_rows = 0");
        run.succeeds();
        assert_eq!(cluster.node(0).count("c.t"), 500);
    });
}

#[test]
fn rows_that_never_get_through_together_go_statement_by_statement() {
    on_cluster(|cluster, scratch| {
        let node = cluster.node(0);
        node.execute("CREATE TABLE c.t (id INT PRIMARY KEY)");
        let rows: String = (1..=50)
            .map(|id| format!("INSERT INTO t VALUES ({id});\n"))
            .collect();
        let script = scratch.write("rows.sql", rows);
        // Every transaction with more than one of the rows meets a conflict, and so does every tenth other.
        let (rows_sent, commits) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let target = Proxied::hooked(&node, move |query| {
            let sql = String::from_utf8_lossy(&query.sql);
            if sql.contains("INSERT INTO t ") {
                rows_sent.fetch_add(sql.matches('(').count(), SeqCst);
            }
            if !sql.starts_with("COMMIT") {
                return Action::Pass;
            }
            if rows_sent.swap(0, SeqCst) > 1 || commits.fetch_add(1, SeqCst) % 10 == 9 {
                return error_at(query, "COMMIT", 1213).map_or(Action::Pass, Action::Break);
            }
            Action::Pass
        });
        target
            .restore()
            .args(["--retry-for", "10"])
            .arg(&script)
            .run()
            .succeeds();
        assert_eq!(node.count("c.t"), 50);
    });
}

#[test]
fn conflicts_with_writers_on_another_node_are_retried() {
    on_cluster(|cluster, scratch| {
        let (node, rival) = (cluster.node(0), cluster.node(1));
        node.execute("CREATE TABLE c.t (id INT PRIMARY KEY, v TEXT)");
        let rows: String = (1..=50)
            .map(|id| format!("INSERT INTO t VALUES ({id},'dump');\n"))
            .collect();
        let script = scratch.write("rows.sql", rows);
        // Between the rows and their COMMIT, the other node writes one of the same keys and takes it back.
        let has_interfered = AtomicBool::new(false);
        let target = Proxied::hooked(&node, move |query| {
            if let Some(at) = query.statement_with("VALUES (50,")
                && !has_interfered.swap(true, SeqCst)
            {
                let rival = rival.clone();
                thread::spawn(move || {
                    rival.execute("DO SLEEP(0.5); BEGIN; INSERT INTO c.t VALUES (1,'rival'); DELETE FROM c.t; COMMIT");
                });
                let (before, after) = query.sql.split_at(at);
                let sql = String::from_utf8_lossy(after).replacen(
                    "'dump'",
                    "IF(SLEEP(5),'dump','dump')",
                    1,
                );
                return Action::Rewrite([before, sql.as_bytes()].concat());
            }
            Action::Pass
        });
        let run = target.restore().arg("--json").arg(&script).run().succeeds();
        assert!(run.total("retries") >= 1, "{run}");
        assert_eq!(
            node.value("SELECT COUNT(*) FROM c.t WHERE v = 'dump'"),
            "50"
        );
        cluster.assert_all_hold(&node.snapshot(), run);
    });
}

#[test]
fn a_second_restore_through_another_node_exits_6() {
    on_cluster(|cluster, scratch| {
        let script = scratch.write("dump.sql", small_tables(6, Drops::With));
        let expected = cluster.node(0).reference(&script);
        let first = Paused::at(&cluster.node(0), "row of t003", |restore| {
            restore.args(["-j", "1"]).arg(&script)
        });
        for args in [&[][..], &["--resume"], &["--no-journal"]] {
            let second = cluster.node(1).restore().args(args).arg(&script);
            second.run().exits(6).says(JOURNAL).says("not touched");
        }
        cluster.assert_all_hold(&expected, first.finish().succeeds());
    });
}

#[test]
fn of_two_restores_that_start_together_only_one_writes() {
    on_cluster(|cluster, scratch| {
        cluster.node(0).execute("CREATE TABLE c.t (id INT, v TEXT)");
        let script = scratch.write("rows.sql", "INSERT INTO t VALUES (1,'once');\n");
        // Both have looked, and found no journal.
        let late = Paused::at(&cluster.node(1), "CREATE TABLE", |restore| {
            restore.arg(&script)
        });
        let early = Paused::at(&cluster.node(0), "'once'", |restore| restore.arg(&script));
        late.finish().exits(6);
        early.finish().succeeds();
        assert_eq!(cluster.node(0).count("c.t"), 1);
    });
}

#[test]
fn a_restore_that_was_frozen_and_replaced_stops_when_it_wakes() {
    on_cluster(|cluster, scratch| {
        let script = scratch.write("dump.sql", small_tables(6, Drops::With));
        let expected = cluster.node(0).reference(&script);
        let mut first = Paused::at(&cluster.node(0), "row of t003", |restore| {
            restore.args(["-j", "1"]).arg(&script)
        });
        first.running.signal("STOP");
        let second = Paused::at(&cluster.node(1), "row of t005", |restore| {
            restore.args(["-j", "1", "--resume"]).arg(&script)
        });
        first.running.signal("CONT");
        first.abandon().exits(6);
        cluster.assert_all_hold(&expected, second.finish().succeeds());
    });
}

#[test]
fn a_restore_that_wakes_after_another_has_finished_its_work_stops() {
    on_cluster(|cluster, scratch| {
        let script = scratch.write("dump.sql", small_tables(6, Drops::With));
        let expected = cluster.node(0).reference(&script);
        let mut first = Paused::at(&cluster.node(0), "CREATE TABLE `t003`", |restore| {
            restore.args(["-j", "1"]).arg(&script)
        });
        first.running.signal("STOP");
        let second = cluster
            .node(1)
            .restore()
            .arg("--resume")
            .arg(&script)
            .run()
            .succeeds();
        first.running.signal("CONT");
        first.finish().exits(6).never_prints("--resume");
        cluster.assert_all_hold(&expected, second);
    });
}

#[test]
fn an_account_that_cannot_renew_its_lease_is_warned() {
    on_cluster(|cluster, scratch| {
        let node = cluster.node(0);
        node.execute("CREATE OR REPLACE USER loader@'%' IDENTIFIED BY 'pw'; GRANT SELECT, INSERT, DELETE, CREATE, DROP ON c.* TO loader@'%'");
        let sql = "CREATE TABLE t (id INT PRIMARY KEY);\nINSERT INTO t SELECT SLEEP(3);\n";
        let restore = node.via(node.as_user("loader", "pw")).restore();
        restore
            .arg(scratch.write("dump.sql", sql))
            .run()
            .succeeds()
            .says("cannot renew the lease");
    });
}

#[test]
fn tables_that_it_will_not_replicate_are_named() {
    on_cluster(|cluster, scratch| {
        let sql =
            "CREATE TABLE kept (id INT PRIMARY KEY);\nCREATE TABLE local (id INT) ENGINE=MyISAM;
            INSERT INTO kept VALUES (1);\nINSERT INTO local VALUES (1);\n";
        let run = cluster
            .node(0)
            .restore()
            .arg(scratch.write("dump.sql", sql))
            .run()
            .succeeds();
        let run = run
            .says("does not replicate")
            .says("c.local")
            .points_at("dump.sql", 2);
        assert!(!run.stderr.contains("c.kept"), "{run}");
        let counts =
            "SET wsrep_sync_wait = 1; SELECT COUNT(*) FROM c.kept; SELECT COUNT(*) FROM c.local";
        assert_eq!(cluster.node(1).column(counts), ["1", "0"]);
    });
}

#[test]
fn no_index_build_holds_up_the_cluster() {
    on_cluster(|cluster, scratch| {
        let script = scratch.write("dump.sql", large_table("t", 10, Drops::With));
        let target = Proxied::watching(&cluster.node(0));
        let run = target.restore().arg(&script).run().succeeds();
        assert_eq!(target.traffic().peak(builds_index), 0);
        cluster.assert_all_hold(&cluster.node(0).snapshot(), run);
    });
}

/// DDL that fails on one node and not on the others would make the cluster vote that node out.
#[test]
fn the_checks_of_a_limited_account_leave_the_cluster_whole() {
    on_cluster(|cluster, scratch| {
        let node = cluster.node(0);
        node.execute("CREATE OR REPLACE USER limited@'%' IDENTIFIED BY 'pw'; GRANT ALL ON c.* TO limited@'%'; CREATE TABLE c.t (id INT)");
        let sql = "DROP TABLE IF EXISTS t;\nCREATE TABLE t (id INT PRIMARY KEY, KEY (absent));
            CREATE TABLE child (p BIGINT, FOREIGN KEY (p) REFERENCES parent (id));\nCREATE TABLE parent (id INT PRIMARY KEY);
            CREATE DEFINER=root@localhost VIEW v AS SELECT 1;
            CREATE DEFINER=root@localhost TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.id = 1;
            CREATE DEFINER=root@localhost FUNCTION f() RETURNS INT RETURN 1;\n";
        let script = scratch.write("dump.sql", format!("SET foreign_key_checks = 0;\n{sql}"));
        let before = node.snapshot();
        let run = node
            .via(node.as_user("limited", "pw"))
            .restore()
            .arg(&script)
            .run();
        cluster.assert_all_hold(&before, run.exits(1).says("--skip-definer").says("absent"));
        assert_eq!(
            node.rows("SHOW STATUS LIKE 'wsrep_cluster_size'")[0][1],
            "3"
        );
    });
}

/// DDL on the node rolls back each open transaction that is in its way, at whatever point that has reached.
#[test]
fn transactions_that_ddl_keeps_rolling_back_lose_no_rows() {
    on_cluster(|cluster, scratch| {
        let node = cluster.node(0);
        node.execute("CREATE TABLE c.t (id INT PRIMARY KEY, v TEXT)");
        let mut sql = String::new();
        for statement in 0..if soak() { 4000 } else { 400 } {
            let row = |n| format!("({},'{}')", statement * 20 + n, "x".repeat(20));
            let rows = (0..20).map(row).collect::<Vec<_>>().join(",");
            sql += &format!("INSERT INTO t VALUES {rows};\n");
            // Each of these ends a task, so that a transaction is short enough to get through.
            if statement % 20 == 0 {
                sql += "UPDATE t SET v = 'first' WHERE id = 0;\n";
            }
        }
        let rows = 20 * sql.matches("INSERT").count() as u64;
        let script = scratch.write("rows.sql", sql);
        // Where a rollback strikes is left to chance, so this goes on until enough have.
        let mut retries = 0;
        wait_until("enough transactions have been rolled back", || {
            node.execute("TRUNCATE c.t");
            let mut running = node.restore().arg("--json").arg(&script).spawn();
            // A table that is being altered can be missing from the server's list of tables.
            wait_until("the restore has looked at the target", || {
                running.is_finished() || node.tables("c").iter().any(|name| name == JOURNAL)
            });
            for _ in 0..100 {
                if !running.is_finished() {
                    node.execute("ALTER TABLE c.t COMMENT 'in the way'; DO SLEEP(0.02)");
                }
            }
            let run = running.wait().succeeds();
            assert_eq!(node.count("c.t"), rows, "{run}");
            cluster.assert_all_hold(&node.snapshot(), &run);
            retries += run.total("retries");
            retries >= 20
        });
    });
}
