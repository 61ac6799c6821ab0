//! Signals, and the lock that keeps two restores apart.

use crate::fault_scripts::{Drops, mixed, small_tables};
use crate::harness::{Scratch, on_each_own_server, on_own_server};
use crate::interference::{Paused, Proxied, once, wait_until};
use crate::proxy::Fault;
use crate::server::Flavor;

const MIDWAY: &str = "INSERT INTO `t_keyless`";

#[test]
fn a_signal_ends_stuck_work_and_the_run_can_be_resumed() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::Without));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        for (signal, code) in [("INT", 130), ("TERM", 143)] {
            db.wipe();
            let mut paused = Paused::at(db, MIDWAY, |restore| {
                restore.args(["--json", "-j", "1"]).arg(&script)
            });
            paused.running.signal(signal);
            let run = paused.abandon().exits(code).says("--resume");
            assert_eq!(run.total("exit_code"), code as u64);
            assert!(run.total("not_run") > 0, "{run}");
            assert!(
                !db.tables("c").contains(&"t_altered".into()),
                "new work began after the signal"
            );
            db.assert_state(
                &expected,
                db.restore().arg("--resume").arg(&script).run().succeeds(),
            );
        }
    });
}

#[test]
fn a_second_signal_ends_a_run_whose_server_is_silent() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::Without));
    on_own_server(Flavor::MariaDb, |db| {
        let target = Proxied::hooked(
            db,
            once(|query| query.has(MIDWAY).then_some(Fault::Silence)),
        );
        let mut running = target
            .restore()
            .args(["--retry-for", "3600"])
            .arg(&script)
            .spawn();
        wait_until("the server goes silent", || {
            target.traffic().faults().count() == 1
        });
        // Two of one kind could be delivered as one.
        running.signal("INT");
        running.signal("TERM");
        let run = running.wait();
        assert!([130, 143].contains(&run.code), "{run}");
    });
}

#[test]
fn a_second_restore_exits_6_and_harms_nothing() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::With));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        let first = Paused::at(db, MIDWAY, |restore| restore.args(["-j", "1"]).arg(&script));
        let holder = first.running.pid().to_string();
        for args in [&[][..], &["--resume"], &["--no-journal"]] {
            db.assert_untouched(db.restore().args(args).arg(&script), 6)
                .says_any(&[&holder, "root@"]);
        }
        db.assert_state(&expected, first.finish().succeeds());
    });
}

#[test]
fn restores_into_different_databases_run_side_by_side() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(6, Drops::With));
    on_each_own_server(|db| {
        db.execute("CREATE DATABASE c_other");
        let first = Paused::at(db, "row of t003", |restore| restore.arg(&script));
        db.connected("restore")
            .args(["-D", "c_other"])
            .arg(&script)
            .run()
            .succeeds();
        first.finish().succeeds();
        assert_eq!(db.tables("c").len(), 6);
        assert_eq!(db.tables("c"), db.tables("c_other"));
    });
}

#[test]
fn a_run_that_reconnects_takes_its_lock_again() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::With));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        let first = Paused::at(db, MIDWAY, |restore| restore.args(["-j", "1"]).arg(&script));
        let old_connections = first.target.traffic().connections;
        first.target.proxy.cut_all();
        wait_until("the rows are sent again", || {
            first.target.traffic().with(MIDWAY).count() > 1
        });
        wait_until("the lock is taken again", || {
            let traffic = first.target.traffic();
            traffic
                .with("GET_LOCK")
                .any(|event| event.query.connection >= old_connections && event.ended < u64::MAX)
        });
        db.restore().arg(&script).run().exits(6);
        db.assert_state(&expected, first.finish().succeeds());
    });
}
