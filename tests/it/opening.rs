//! Where the journal is slow to create, the first tables are created beside it.

use crate::fault_scripts::{Drops, JOURNAL, creates_table, loads_rows, small_tables};
use crate::harness::{Scratch, on_each_own_server};
use crate::interference::{Paused, wait_until};
use crate::proxy::{Action, Fault};

const TABLES: usize = 40;
const CREATES_JOURNAL: &str = "restow: an unfinished restore";

#[test]
fn tables_are_created_meanwhile_and_their_rows_wait() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(TABLES, Drops::With));
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        for is_killed in [false, true] {
            db.wipe();
            let paused = Paused::at(db, CREATES_JOURNAL, |restore| restore.arg(&script));
            wait_until("all tables exist", || db.tables("c").len() == TABLES);
            paused.wait_for_quiet();
            assert_eq!(paused.target.traffic().peak(loads_rows), 0);
            let run = if is_killed {
                paused.kill(Action::Break(Fault::CutBefore));
                assert!(!db.tables("c").contains(&JOURNAL.into()));
                db.restore().arg("--resume").arg(&script).run()
            } else {
                paused.finish()
            };
            db.assert_state(&expected, run.succeeds());
        }
    });
}

#[test]
fn a_table_that_another_run_would_find_in_its_way_waits_for_the_journal() {
    let scratch = Scratch::default();
    let in_new_database = format!(
        "CREATE DATABASE c_new;\nUSE c_new;\n{}",
        small_tables(4, Drops::With)
    );
    on_each_own_server(|db| {
        for sql in [&small_tables(4, Drops::Without), &in_new_database] {
            let script = scratch.write("dump.sql", sql);
            let expected = db.reference(&script);
            let paused = Paused::at(db, CREATES_JOURNAL, |restore| restore.arg(&script));
            paused.wait_for_quiet();
            assert_eq!(paused.target.traffic().peak(creates_table), 0);
            db.assert_state(&expected, paused.finish().succeeds());
        }
    });
}
