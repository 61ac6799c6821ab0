//! Faults within one run: every row lands exactly once, or the run says that it failed.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::binary::Run;
use crate::fault_scripts::{
    Drops, JOURNAL, builds_index, large_table, loads_rows, mixed, rotation, small_tables,
};
use crate::harness::{
    Db, Scratch, check_all, fresh_server, on_each_own_server, on_own_server, soak,
};
use crate::interference::{Paused, Proxied, error_at, first_seed, once, tally};
use crate::proxy::{Action, Dice, Fault, Query};
use crate::server::Flavor;
use crate::state::State;

const ORPHAN: Fault = Fault::Orphan(Duration::from_millis(300));

/// The restore must meet the fault that `choose` places, and still leave `expected`.
#[track_caller]
fn survives(
    db: &Db,
    script: &Path,
    expected: &State,
    choose: impl Fn(&Query) -> Option<Fault> + Send + Sync + 'static,
) -> Run {
    let target = Proxied::hooked(db, once(choose));
    let run = db.assert_restores(
        target.restore().args(["--json", "-j", "4"]).arg(script),
        expected,
    );
    assert_eq!(
        target.traffic().faults().count(),
        1,
        "the fault was never reached\n{run}"
    );
    run
}

#[track_caller]
fn assert_gave_up(run: &Run) {
    assert!([1, 4].contains(&run.code), "expected exit 1 or 4\n{run}");
}

/// Cuts one query in four, on any connection, from the first CREATE until `budget` cuts are made.
fn random_cuts(seed: u64, budget: usize) -> impl Fn(&Query) -> Action {
    let (dice, armed, made) = (Dice::new(seed), AtomicBool::new(false), AtomicUsize::new(0));
    move |query| {
        armed.fetch_or(query.creates() > 0, SeqCst);
        let strikes = armed.load(SeqCst) && dice.one_in(4) && made.fetch_add(1, SeqCst) < budget;
        if strikes {
            Action::Break(dice.cut(query))
        } else {
            Action::Pass
        }
    }
}

#[test]
fn seeded_cuts_leave_the_clients_end_state() {
    let scratch = Scratch::default();
    let scripts = rotation().map(|(name, sql)| scratch.write(name, sql));
    let wanted = if soak() { 1000 } else { 15 };
    on_each_own_server(|db| {
        let expected = scripts.each_ref().map(|script| db.reference(script));
        let (mut runs, mut cuts, mut lost_replies) = (0, 0, 0);
        while lost_replies < wanted || runs < 2 * scripts.len() {
            let (seed, which) = (first_seed() + runs as u64, runs % scripts.len());
            let width = ["1", "3", "8"][runs % 3];
            eprintln!("seed {seed}");
            let target = Proxied::hooked(db, random_cuts(seed, 10));
            db.assert_restores(
                target.restore().args(["-j", width]).arg(&scripts[which]),
                &expected[which],
            );
            for fault in target.traffic().faults() {
                cuts += 1;
                lost_replies += usize::from(matches!(fault, Fault::LoseReply | Fault::Orphan(_)));
            }
            runs += 1;
            assert!(runs < 10 * wanted, "the cuts are not reaching the restore");
        }
        tally(format!(
            "{}: {runs} restores survived {cuts} cuts, {lost_replies} of them lost replies",
            db.flavor
        ));
    });
}

#[test]
fn each_kind_of_statement_survives_a_cut_before_and_after_it() {
    let statements = [
        "CREATE TABLE `t_keyless`",
        "INSERT INTO `t_keyless`",
        "INSERT INTO `t_myisam`",
        "INSERT INTO `t_generated`",
        "ADD PRIMARY KEY",
        "ADD KEY (`v`)",
        "CREATE VIEW",
        "CREATE TRIGGER",
        "CREATE PROCEDURE",
    ];
    let scratch = Scratch::default();
    // With no DROPs, simply running things again is not enough.
    let sql = mixed(Drops::Without);
    // A key on a column that may be NULL is not folded into the CREATE.
    let sql = sql.replace("`t_altered` (`id` int NOT NULL", "`t_altered` (`id` int");
    let script = scratch.write("dump.sql", sql);
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        let cases = statements
            .into_iter()
            .flat_map(|text| ["before", "after", "reply"].map(|cut| (text, cut)));
        check_all(cases, |&(text, cut)| {
            survives(db, &script, &expected, move |query| {
                let start = query.statement_with(text)?;
                let end = query.joints().into_iter().find(|&joint| joint > start);
                Some(match (cut, end) {
                    ("before", _) => Fault::CutAt(start),
                    ("after", Some(end)) => Fault::CutAt(end),
                    _ => Fault::LoseReply,
                })
            });
        });
    });
}

#[test]
fn a_large_table_survives_faults_at_its_rows_commits_and_indexes() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", large_table("t", 20, Drops::Without));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        // The orphan keeps the chunk's transaction open, so the retry has to wait for it.
        survives(db, &script, &expected, |query| {
            loads_rows(query).then_some(ORPHAN)
        });
        survives(db, &script, &expected, |query| {
            builds_index(query).then_some(ORPHAN)
        });
        survives(db, &script, &expected, |query| {
            builds_index(query).then_some(Fault::LoseReply)
        });
        let loading = AtomicBool::new(false);
        survives(db, &script, &expected, move |query| {
            loading.fetch_or(loads_rows(query), SeqCst);
            (loading.load(SeqCst) && query.has("COMMIT")).then_some(Fault::LoseReply)
        });
    });
}

/// Galera has no named locks by which to end an abandoned session. Here the mark of such a session
/// arrives after the second attempt has looked for it, and that attempt drops the table with its rows.
#[test]
fn a_mark_that_an_abandoned_session_commits_late_does_not_stand() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(1, Drops::Without));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        let attempts = AtomicUsize::new(0);
        let server = db.clone();
        let target = Proxied::hooked(db, move |query| {
            if !query.has("row of t000") {
                return Action::Pass;
            }
            match attempts.fetch_add(1, SeqCst) {
                0 => return Action::Break(Fault::CutBefore),
                1 => {
                    let sql = String::from_utf8_lossy(&query.sql);
                    let mark = sql
                        .split(';')
                        .find(|statement| statement.contains("'done'"));
                    server.execute(mark.expect("the rows commit with their mark"));
                }
                _ => {}
            }
            Action::Pass
        });
        db.assert_restores(target.restore().arg(&script), &expected);
        assert_eq!(target.traffic().with("row of t000").count(), 3);
    });
}

#[test]
fn deadlocks_and_lock_timeouts_are_retried() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::Without));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        let cases = [
            (1213, "INSERT INTO `t_keyless`"),
            (1205, "INSERT INTO `t_parent`"),
            (1213, "CREATE TABLE `t_child`"),
        ];
        check_all(cases, |&(code, text)| {
            let run = survives(db, &script, &expected, move |query| {
                error_at(query, text, code)
            });
            assert!(run.total("retries") >= 1, "{run}");
        });
    });
}

#[test]
fn a_permanent_error_is_not_retried() {
    let scratch = Scratch::default();
    let bad = "CREATE TABLE `t_bad` (`twice` int, `twice` int);\n";
    let script = scratch.write("dump.sql", small_tables(3, Drops::With) + bad);
    on_each_own_server(|db| {
        let target = Proxied::watching(db);
        let run = target
            .restore()
            .arg("--json")
            .arg(&script)
            .run()
            .exits(1)
            .says("1060");
        assert_eq!((run.total("retries"), run.total("failed")), (0, 1), "{run}");
        assert_eq!(target.traffic().with("`twice` int").count(), 1);
    });
}

#[test]
fn losing_every_connection_at_once_is_survived() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::Without));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        let paused = Paused::at(db, "INSERT INTO `t_keyless`", |restore| {
            restore.arg("--json").arg(&script)
        });
        paused.target.proxy.cut_all();
        let run = paused.finish().succeeds();
        assert!(run.total("retries") >= 1, "{run}");
        db.assert_state(&expected, &run);
    });
}

/// Holds the last table's rows until all other work is done, and so all other connections are idle.
fn paused_with_idle_connections(db: &Db, script: &Path, retry_for: &str) -> Paused {
    let paused = Paused::at(db, "row of t039", |restore| {
        restore
            .args(["--json", "-j", "32", "--retry-for", retry_for])
            .arg(script)
    });
    paused.wait_for_quiet();
    paused
}

#[test]
fn idle_connections_that_died_too_do_not_use_up_the_time_for_retries() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(40, Drops::Without));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        let paused = paused_with_idle_connections(db, &script, "10");
        paused.target.proxy.cut_all();
        db.assert_state(&expected, paused.finish().succeeds());
    });
}

#[test]
fn a_server_that_stays_down_gives_exit_4_though_connections_were_idle() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(40, Drops::Without));
    let Some(server) = fresh_server(Flavor::MariaDb, &[]) else {
        return;
    };
    let paused = paused_with_idle_connections(&Db::on(&server), &script, "2");
    drop(server);
    paused.finish().exits(4).says("cannot connect");
}

#[test]
fn seeded_server_crashes_are_survived() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "dump.sql",
        mixed(Drops::Without) + &large_table("t_large", 20, Drops::Without),
    );
    for flavor in Flavor::ALL {
        let Some(mut server) = fresh_server(flavor, &[]) else {
            continue;
        };
        let db = Db::on(&server);
        let expected = db.reference(&script);
        let crashes = if soak() { 10 } else { 1 };
        for seed in first_seed()..first_seed() + crashes {
            db.wipe();
            let (nth, seen) = (
                fastrand::Rng::with_seed(seed).usize(..10),
                AtomicUsize::new(0),
            );
            let stop = move |query: &Query| loads_rows(query) && seen.fetch_add(1, SeqCst) == nth;
            let paused = Paused::try_at(&db, stop, |restore| {
                restore.args(["--json", "-j", "4"]).arg(&script)
            });
            let paused = paused
                .unwrap_or_else(|run| panic!("seed {seed}: too few loads to crash at\n{run}"));
            server.restart();
            let run = paused.finish().succeeds();
            assert!(run.total("retries") >= 1, "{run}");
            db.assert_state(&expected, format!("seed {seed}\n{run}"));
        }
        tally(format!(
            "{flavor}: restores survived {crashes} kills of the server"
        ));
    }
}

#[test]
fn retries_end_when_nothing_progresses_and_the_run_can_be_resumed() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(6, Drops::Without));
    on_own_server(Flavor::MariaDb, |db| {
        let expected = db.reference(&script);
        let text = "CREATE TABLE `t003`";
        let target = Proxied::hooked(db, |query| {
            if query.has(text) {
                Action::Break(Fault::CutBefore)
            } else {
                Action::Pass
            }
        });
        assert_gave_up(
            &target
                .restore()
                .args(["--retry-for", "3"])
                .arg(&script)
                .run()
                .says("t003"),
        );
        assert!(target.traffic().with(text).count() > 1);
        db.assert_state(
            &expected,
            db.restore().arg("--resume").arg(&script).run().succeeds(),
        );
    });
}

#[test]
fn a_reply_that_never_comes_is_noticed_and_settled() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::Without));
    on_own_server(Flavor::MariaDb, |db| {
        let choose = |query: &Query| {
            query
                .has("INSERT INTO `t_keyless`")
                .then_some(Fault::BlackHole)
        };
        survives(db, &script, &db.reference(&script), choose);
    });
}

#[test]
fn a_server_that_goes_silent_ends_the_run() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::Without));
    on_own_server(Flavor::MariaDb, |db| {
        let expected = db.reference(&script);
        let target = Proxied::hooked(
            db,
            once(|query| query.has("`t_keyless` VALUES").then_some(Fault::Silence)),
        );
        assert_gave_up(
            &target
                .restore()
                .args(["--retry-for", "3"])
                .arg(&script)
                .run(),
        );
        drop(target);
        db.assert_state(
            &expected,
            db.restore().arg("--resume").arg(&script).run().succeeds(),
        );
    });
}

#[test]
fn a_span_that_cannot_be_replayed_stops_and_says_so() {
    let sql = "CREATE TEMPORARY TABLE `scratch` (`v` int);
INSERT INTO `scratch` VALUES (1), (2);
SET @total = (SELECT SUM(`v`) FROM `scratch`);
CREATE TABLE `t` (`v` int);
INSERT INTO `t` SELECT `v` + @total FROM `scratch`;
";
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", sql);
    on_each_own_server(|db| {
        let target = Proxied::hooked(
            db,
            once(|query| query.has("+ @total").then_some(Fault::LoseReply)),
        );
        target.restore().arg(&script).run().exits(1).says("replay");
        assert_eq!(db.column("SELECT v FROM c.t"), ["4", "5"]);
    });
}

#[test]
fn no_journal_leaves_no_trace() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::With));
    on_each_own_server(|db| {
        let (expected, target) = (db.reference(&script), Proxied::watching(db));
        db.assert_restores(target.restore().arg("--no-journal").arg(&script), &expected)
            .says("journal");
        let traffic = target.traffic();
        assert!(
            !traffic
                .with(JOURNAL)
                .any(|event| event.query.creates() > 0 || event.query.has("INSERT"))
        );
    });
}

#[test]
fn no_journal_never_doubles_rows_after_a_lost_reply() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::Without));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        let target = Proxied::hooked(
            db,
            once(|query| query.has("`t_keyless` VALUES").then_some(Fault::LoseReply)),
        );
        let run = target.restore().arg("--no-journal").arg(&script).run();
        assert_eq!(target.traffic().faults().count(), 1);
        if run.code == 0 {
            db.assert_state(&expected, &run);
        } else {
            let run = run.exits(1).says("journal");
            assert!(db.count("c.t_keyless") <= 60, "{run}");
        }
    });
}

#[test]
fn a_server_whose_named_locks_give_null_is_taken_to_have_none() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(3, Drops::With));
    on_each_own_server(|db| {
        let target = Proxied::hooked(db, |query| {
            let sql = String::from_utf8_lossy(&query.sql);
            Action::Rewrite(sql.replace("GET_LOCK(", "CONCAT(NULL,").into())
        });
        db.assert_restores(target.restore().arg(&script), &db.reference(&script))
            .says("no named locks");
    });
}
