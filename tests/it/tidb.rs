//! What restow decides when its target says that it is TiDB. The target here is MariaDB in the disguise of
//! `tidb_disguise.rs`, so these tests show restow's decisions, not how TiDB takes them.

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::fault_scripts::{Drops, builds_index, creates_table, large_table, mixed, small_tables};
use crate::harness::{Scratch, check_all, on_each_own_server};
use crate::interference::{Proxied, error_at, gather, once};
use crate::proxy::{Action, Event, Fault};
use crate::tidb_disguise::{FAST_CREATE, Tidb, on_mariadb, restore_to_hosts, tidb, tidb_with};

fn with_stored_programs() -> String {
    mixed(Drops::With)
        + "CREATE EVENT `nightly` ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM `t000`;\n"
}

#[test]
fn unsupported_objects_are_listed_before_any_write() {
    on_mariadb(|db, scratch| {
        let (script, target) = (scratch.write("dump.sql", with_stored_programs()), tidb(db));
        let run = db.assert_untouched(target.restore().arg(&script), 1);
        run.says("doubled")
            .says("clear")
            .says("nightly")
            .says("--skip-unsupported");
        assert_eq!(target.traffic().peak(|query| query.creates() > 0), 0);
    });
}

#[test]
fn skip_unsupported_restores_all_the_rest() {
    on_mariadb(|db, scratch| {
        let (script, target) = (scratch.write("dump.sql", with_stored_programs()), tidb(db));
        let is_program = |heading: &str| {
            ["trigger", "procedure", "event"]
                .iter()
                .any(|k| heading.starts_with(k))
        };
        let expected = db
            .reference(&script)
            .filtered(|heading| !is_program(heading));
        let run = db.assert_restores(
            target
                .restore()
                .args(["--skip-unsupported", "--json"])
                .arg(&script),
            &expected,
        );
        run.reports("doubled", "skipped")
            .reports("clear", "skipped")
            .reports("nightly", "skipped");
    });
}

#[test]
fn a_version_comment_counts_whatever_its_number() {
    on_mariadb(|db, scratch| {
        let trigger = "/*!99999 CREATE TRIGGER `future` BEFORE INSERT ON `t000` FOR EACH ROW SET NEW.`v` = '' */;\n";
        let script = scratch.write("dump.sql", small_tables(1, Drops::With) + trigger);
        db.assert_untouched(tidb(db).restore().arg(&script), 1)
            .says("future");
    });
}

#[test]
fn indexes_are_not_deferred() {
    on_mariadb(|db, scratch| {
        let (script, target) = (
            scratch.write("dump.sql", large_table("t", 20, Drops::With)),
            tidb(db),
        );
        db.assert_restores(target.restore().arg(&script), &db.reference(&script));
        let traffic = target.traffic();
        assert_eq!(traffic.peak(builds_index), 0);
        assert!(
            traffic
                .with("KEY `b_a`")
                .any(|event| creates_table(&event.query))
        );
    });
}

#[test]
fn auto_random_values_are_allowed_first_and_rebased_afterwards() {
    let sql = "CREATE TABLE `t_random` (
  `id` bigint NOT NULL /*T![auto_rand] AUTO_RANDOM(5) */,
  PRIMARY KEY (`id`) /*T![clustered_index] CLUSTERED */
);
INSERT INTO `t_random` VALUES (1152921504606846978),(4899916394579099651);
";
    on_mariadb(|db, scratch| {
        let (script, target) = (
            scratch.write("dump.sql", small_tables(2, Drops::With) + sql),
            tidb(db),
        );
        db.assert_restores(target.restore().arg(&script), &db.reference(&script));

        let traffic = target.traffic();
        // Where a statement stands among all that were sent, and on which connection.
        let places = |text| {
            let place = |e: &Event| ((e.sent, e.query.statement_with(text)), e.query.connection);
            traffic.with(text).map(place).collect::<Vec<_>>()
        };
        let (rows, connection) = places("INSERT INTO `t_random`")[0];
        let allowed = places("allow_auto_random_explicit_insert");
        assert!(
            allowed
                .iter()
                .any(|&(place, on)| on == connection && place < rows)
        );
        let rebases = places("AUTO_RANDOM_BASE=0");
        assert!(
            rebases.len() == 1 && rebases[0].0 > rows,
            "one rebase, after the rows"
        );
        assert!(
            traffic
                .with("AUTO_RANDOM_BASE=0")
                .all(|event| event.query.has("t_random"))
        );
    });
}

#[test]
fn its_retryable_errors_are_retried() {
    on_mariadb(|db, scratch| {
        let script = scratch.write("dump.sql", small_tables(4, Drops::Without));
        let expected = db.reference(&script);
        check_all(
            [
                1205, 1213, 8005, 8022, 8027, 8028, 9001, 9002, 9003, 9004, 9005, 9007, 9008, 9010,
                9011,
            ],
            |&code| {
                let target = tidb_with(db, once(move |query| error_at(query, "row of t002", code)));
                let run =
                    db.assert_restores(target.restore().arg("--json").arg(&script), &expected);
                assert!(run.total("retries") >= 1, "{run}");
            },
        );
    });
}

#[test]
fn an_entry_too_large_is_not_retried() {
    on_mariadb(|db, scratch| {
        let script = scratch.write("dump.sql", small_tables(4, Drops::Without));
        let target = tidb_with(db, once(|query| error_at(query, "row of t002", 8025)));
        target
            .restore()
            .arg("--json")
            .arg(&script)
            .run()
            .exits(1)
            .says("8025")
            .reports("t002", "failed");
    });
}

#[test]
fn a_failed_create_is_tried_again_alone() {
    const CREATE: &str = "CREATE TABLE `t003`";
    on_mariadb(|db, scratch| {
        let script = scratch.write("dump.sql", small_tables(24, Drops::Without));
        // Fast create fails a whole merged job with the error of one of its tables.
        let target = tidb_with(db, once(|query| error_at(query, CREATE, 1071)));
        db.assert_restores(
            target.restore().args(["-j", "8"]).arg(&script),
            &db.reference(&script),
        );

        let traffic = target.traffic();
        let retry = traffic.with(CREATE).nth(1).expect("a second try");
        let beside = traffic
            .with("CREATE TABLE `t")
            .filter(|e| e.sent < retry.ended && retry.sent < e.ended);
        assert_eq!((beside.count(), retry.query.creates()), (1, 1));
    });
}

#[test]
fn a_create_that_also_fails_alone_fails_the_run() {
    on_mariadb(|db, scratch| {
        let bad = "CREATE TABLE `t_bad` (`twice` int, `twice` int);\n";
        let (script, target) = (
            scratch.write("dump.sql", small_tables(8, Drops::With) + bad),
            tidb(db),
        );
        target
            .restore()
            .arg("--json")
            .arg(&script)
            .run()
            .exits(1)
            .says("1060")
            .reports("t_bad", "failed");
        assert_eq!(target.traffic().with("`twice` int").count(), 2);
    });
}

#[test]
fn the_fast_create_hint_comes_only_when_it_is_off() {
    on_mariadb(|db, scratch| {
        let script = scratch.write("dump.sql", small_tables(120, Drops::With));
        let off = Tidb {
            fast_create: "OFF",
            ..Tidb::LATEST
        }
        .before(db, |_| Action::Pass);
        off.restore()
            .arg(&script)
            .run()
            .succeeds()
            .says(FAST_CREATE);
        tidb(db)
            .restore()
            .arg(&script)
            .run()
            .succeeds()
            .never_prints(FAST_CREATE);
    });
}

#[test]
fn work_is_spread_over_the_nodes_that_are_up() {
    on_mariadb(|db, scratch| {
        let script = scratch.write("dump.sql", small_tables(24, Drops::Without));
        let all_six = Arc::new(gather(6, creates_table));
        let nodes = [all_six.clone(), all_six].map(|hook| tidb_with(db, move |query| hook(query)));
        // The near end of an open connection: a port that refuses callers, and that nobody else can take.
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let held = listener
            .local_addr()
            .and_then(TcpStream::connect)
            .expect("a connection");
        let down = held.local_addr().expect("its address").port();

        let restore = restore_to_hosts(&[down, nodes[0].port, nodes[1].port]).arg(&script);
        db.assert_restores(restore, &db.reference(&script));
        assert!(
            nodes
                .iter()
                .all(|node| node.traffic().peak(creates_table) > 0)
        );
    });
}

#[test]
fn a_node_that_dies_midway_is_left_for_the_others() {
    on_mariadb(|db, scratch| {
        let script = scratch.write("dump.sql", small_tables(24, Drops::Without));
        let dead = AtomicBool::new(false);
        let dying = tidb_with(db, move |query| {
            dead.fetch_or(creates_table(query), SeqCst);
            if dead.load(SeqCst) {
                Action::Break(Fault::CutBefore)
            } else {
                Action::Pass
            }
        });
        let healthy = tidb(db);
        db.assert_restores(
            restore_to_hosts(&[dying.port, healthy.port]).arg(&script),
            &db.reference(&script),
        );
        assert!(dying.traffic().faults().count() > 0);
    });
}

#[test]
fn several_hosts_are_refused_for_other_servers() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(2, Drops::With));
    on_each_own_server(|db| {
        let second = Proxied::watching(db);
        db.assert_untouched(restore_to_hosts(&[db.port, second.port]).arg(&script), 2)
            .says("TiDB");
    });
}
