//! Across runs: after kill -9, `--resume` finishes the job, and never believes a journal blindly.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::fault_scripts::{
    Drops, JOURNAL, builds_index, large_table, loads_rows, mixed, rotation, small_tables,
};
use crate::harness::{Db, Scratch, check_all, on_each_own_server, soak};
use crate::interference::{Paused, Proxied, first_seed, kill_before, tally};
use crate::proxy::{Action, Dice, Fault, Query, Traffic};
use crate::server::Endpoint;
use crate::state::State;

const WIDTHS: [&str; 4] = ["1", "2", "5", "16"];
const MIDWAY: &str = "CREATE TABLE `t004`";

fn row_packets(traffic: &Traffic) -> usize {
    traffic
        .events
        .iter()
        .filter(|event| loads_rows(&event.query))
        .count()
}

fn drops_journal(query: &Query) -> bool {
    let sql = String::from_utf8_lossy(&query.sql);
    sql.split(';')
        .any(|statement| statement.contains("DROP TABLE") && statement.contains(JOURNAL))
}

/// Kills a restore up to three times over, each at a random query and width, and then lets it finish.
/// Returns the number of kills that hit a running restore.
fn kill_and_resume(db: &Db, script: &Path, expected: &State, queries: usize, seed: u64) -> usize {
    let (mut rng, dice) = (fastrand::Rng::with_seed(seed), Dice::new(seed));
    let mut kills = 0;
    db.wipe();
    loop {
        let nth = if kills < 3 {
            rng.usize(..queries)
        } else {
            usize::MAX
        };
        let (seen, width) = (AtomicUsize::new(0), WIDTHS[rng.usize(..WIDTHS.len())]);
        let stop = move |_: &Query| seen.fetch_add(1, SeqCst) == nth;
        let paused = match Paused::try_at(db, stop, |restore| {
            restore.args(["--resume", "-j", width]).arg(script)
        }) {
            Ok(paused) => paused,
            Err(run) => {
                db.assert_state(expected, run.succeeds());
                return kills;
            }
        };
        let fate = dice.cut(&paused.query);
        let (run, traffic) = paused.kill(Action::Break(fate));
        kills += usize::from(run.code == -9);
        // Once the journal is dropped the job is done, and a further run would be a new restore.
        let cleaned_up = traffic
            .events
            .iter()
            .any(|event| drops_journal(&event.query));
        if cleaned_up && expected.diff(&db.snapshot()).is_none() {
            return kills;
        }
        run.exits(-9);
    }
}

#[test]
fn seeded_kills_are_resumed_to_the_clients_end_state() {
    let scratch = Scratch::default();
    let scripts = rotation().map(|(name, sql)| scratch.write(name, sql));
    let wanted = if soak() { 200 } else { 12 };
    on_each_own_server(|db| {
        // An undisturbed run shows how many queries there are to choose from.
        let baselines = scripts.each_ref().map(|script| {
            let (expected, target) = (db.reference(script), Proxied::watching(db));
            db.assert_restores(target.restore().args(["-j", "2"]).arg(script), &expected);
            (expected, target.traffic().events.len())
        });
        let (mut jobs, mut kills) = (0, 0);
        while kills < wanted || jobs < scripts.len() {
            let (seed, which) = (first_seed() + jobs as u64, jobs % scripts.len());
            eprintln!("seed {seed}");
            kills += kill_and_resume(
                db,
                &scripts[which],
                &baselines[which].0,
                baselines[which].1,
                seed,
            );
            jobs += 1;
            assert!(jobs < 10 * wanted, "the kills are not reaching the restore");
        }
        tally(format!(
            "{}: {jobs} restores were finished after {kills} kills while running",
            db.flavor
        ));
    });
}

#[test]
fn finished_tables_are_reported_and_not_sent_again() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        for drops in Drops::BOTH {
            let script = scratch.write("dump.sql", small_tables(8, drops));
            let expected = db.reference(&script);
            kill_before(db, MIDWAY, |restore| restore.arg(&script));
            assert!(db.tables("c").contains(&JOURNAL.into()));

            let target = Proxied::watching(db);
            let run = target
                .restore()
                .args(["--resume", "--json", "-j", "8"])
                .arg(&script)
                .run()
                .succeeds();
            db.assert_state(
                &expected,
                run.reports("t000", "already_done").reports("t007", "done"),
            );
            assert_eq!(target.traffic().with("row of t000").count(), 0);
        }
    });
}

#[test]
fn a_large_table_keeps_its_finished_chunks_and_still_gets_its_indexes() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", large_table("t", 40, Drops::With));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        let resend_after_kill = |stop: Box<dyn Fn(&Query) -> bool + Send + Sync>| {
            db.wipe();
            let args = ["-j", "2", "--load-concurrency", "1"];
            let paused = Paused::try_at(db, stop, |restore| restore.args(args).arg(&script));
            let paused =
                paused.unwrap_or_else(|run| panic!("the moment to kill never came\n{run}"));
            let (_, before) = paused.kill(Action::Break(Fault::CutBefore));
            assert!(db.count("c.t") > 0);
            let target = Proxied::watching(db);
            db.assert_state(
                &expected,
                target
                    .restore()
                    .arg("--resume")
                    .arg(&script)
                    .run()
                    .succeeds(),
            );
            (row_packets(&before), row_packets(&target.traffic()))
        };

        let (all, resent) = resend_after_kill(Box::new(builds_index));
        assert_eq!(resent, 0);

        let (loading, committed) = (AtomicBool::new(false), AtomicBool::new(false));
        let (_, resent) = resend_after_kill(Box::new(move |query| {
            let in_second_chunk = loads_rows(query) && committed.load(SeqCst);
            loading.fetch_or(loads_rows(query), SeqCst);
            committed.fetch_or(loading.load(SeqCst) && query.has("COMMIT"), SeqCst);
            in_second_chunk
        }));
        assert!(
            0 < resent && resent < all,
            "{resent} of {all} packets of rows were sent on resuming"
        );
    });
}

#[test]
fn resume_with_no_journal_starts_afresh() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::With));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        // The same cron line on two nights.
        for _ in 0..2 {
            let run = db
                .restore()
                .args(["--resume", "--json"])
                .arg(&script)
                .run()
                .succeeds();
            assert_eq!(run.total("already_done"), 0);
            db.assert_state(&expected, &run);
            db.execute("DELETE FROM c.t000");
        }
    });
}

#[test]
fn a_changed_input_starts_afresh_or_is_refused() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        for drops in Drops::BOTH {
            // The same name and size, and a change only in a table that is already loaded.
            let changed = small_tables(8, drops).replace("row of t000", "ROW OF T000");
            let expected = db.reference(&scratch.write("dump.sql", &changed));
            let script = scratch.write("dump.sql", small_tables(8, drops));
            kill_before(db, MIDWAY, |restore| restore.arg(&script));
            let resume = db
                .restore()
                .arg("--resume")
                .arg(scratch.write("dump.sql", &changed));
            match drops {
                Drops::With => db.assert_state(&expected, resume.run().succeeds()),
                Drops::Without => drop(db.assert_untouched(resume, 1).says("input")),
            }
        }
    });
}

#[test]
fn changed_options_start_afresh_or_are_refused() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        for drops in Drops::BOTH {
            let script = scratch.write("dump.sql", small_tables(8, drops));
            let expected = db.reference(&script);
            kill_before(db, MIDWAY, |restore| restore.arg("--no-data").arg(&script));
            let resume = db.restore().arg("--resume").arg(&script);
            match drops {
                Drops::With => db.assert_state(&expected, resume.run().succeeds()),
                Drops::Without => drop(
                    db.assert_untouched(resume, 1)
                        .says_any(&["option", "--no-data"]),
                ),
            }
        }
    });
}

#[test]
fn a_changed_target_never_ends_in_success_with_something_missing() {
    let changes = [
        "DROP DATABASE c; CREATE DATABASE c",
        "DROP TABLE c.t000",
        "TRUNCATE TABLE c.t000",
        "DELETE FROM c.t001 WHERE id = 3",
    ];
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        check_all(
            Drops::BOTH
                .into_iter()
                .flat_map(|drops| changes.map(|sql| (drops, sql))),
            |&(drops, change)| {
                let script = scratch.write("dump.sql", small_tables(8, drops));
                let expected = db.reference(&script);
                kill_before(db, MIDWAY, |restore| restore.arg(&script));
                db.execute(change);
                let run = db.restore().arg("--resume").arg(&script).run();
                let may_refuse = drops == Drops::Without && !change.contains("DATABASE");
                if may_refuse && run.code != 0 {
                    run.exits(1).says("t00");
                } else {
                    db.assert_state(&expected, run.succeeds());
                }
            },
        );
    });
}

#[test]
fn an_account_with_rights_on_one_database_can_resume() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", mixed(Drops::Without));
    on_each_own_server(|root| {
        root.execute("CREATE USER IF NOT EXISTS resumer; GRANT ALL ON c.* TO resumer");
        let db = root.via(Endpoint {
            user: "resumer".into(),
            ..Endpoint::clone(root)
        });
        let expected = db.reference(&script);
        kill_before(&db, "INSERT INTO `t_myisam`", |restore| {
            restore.arg(&script)
        });
        let run = db
            .restore()
            .args(["--resume", "--json"])
            .arg(&script)
            .run()
            .succeeds();
        assert!(run.total("already_done") > 0, "{run}");
        db.assert_state(&expected, &run);
        root.execute("DROP USER resumer");
    });
}

#[test]
fn rows_that_an_interrupted_alter_removed_are_not_missed() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "script.sql",
        "CREATE TABLE t (a INT) PARTITION BY HASH (a) PARTITIONS 2;
        INSERT INTO t VALUES (1),(2),(3);
        ALTER TABLE t TRUNCATE PARTITION p0;",
    );
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        kill_before(db, "TRUNCATE PARTITION", |restore| restore.arg(&script));
        db.execute("ALTER TABLE c.t TRUNCATE PARTITION p0");
        db.assert_state(
            &expected,
            db.restore().arg("--resume").arg(&script).run().succeeds(),
        );
    });
}

/// No count can tell how far such rows got, so they are all sent again. Some collide on a second key.
#[test]
fn myisam_rows_that_replace_or_are_ignored_are_sent_again_from_the_start() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        for verb in ["REPLACE", "INSERT IGNORE"] {
            let script = scratch.write(
                "script.sql",
                format!(
                    "CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, word TEXT) ENGINE=MyISAM;
                    {verb} INTO t VALUES (1,1,'first'),(2,2,'first'),(1,3,'second'),(3,2,'second');
                    {verb} INTO t VALUES (4,3,'third'),(2,5,'third');"
                ),
            );
            let rows = "SELECT CONCAT_WS(' ', id, u, word) FROM c.t ORDER BY id";
            db.wipe();
            db.client_load(&script);
            let expected = db.column(rows);
            db.wipe();
            kill_before(db, "'third'", |restore| restore.arg(&script));
            assert_eq!(db.column("SELECT COUNT(*) FROM c.t"), ["2"]);
            let run = db.restore().arg("--resume").arg(&script).run().succeeds();
            assert_eq!(db.column(rows), expected, "{run}");
        }
    });
}
