//! A large table's indexes are built after its rows. No failure in between may lose them.

use std::path::PathBuf;

use crate::fault_scripts::{Drops, JOURNAL, large_table};
use crate::harness::{Db, Scratch, on_each_own_server};

const BAD_ROW: &str = "REPLACE INTO `t` VALUES (NULL,1,1,'bad');\n";

/// A dump that keeps its table if it exists, and that can be loaded twice.
fn reloadable() -> String {
    large_table("t", 9, Drops::Without)
        .replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS")
        .replace("INSERT INTO", "REPLACE INTO")
}

/// Leaves the target as a restore does that fails on its last row, and gives the mended dump.
fn fail_on_a_row(db: &Db, scratch: &Scratch, flags: &[&str]) -> PathBuf {
    db.wipe();
    let broken = scratch.write("dump.sql", reloadable() + BAD_ROW);
    db.restore().args(flags).arg(broken).run().exits(1);
    scratch.write("dump.sql", reloadable())
}

fn secondary_indexes(db: &Db) -> Vec<String> {
    db.column(
        "SELECT DISTINCT INDEX_NAME FROM information_schema.STATISTICS \
         WHERE TABLE_SCHEMA='c' AND TABLE_NAME='t' AND INDEX_NAME<>'PRIMARY' ORDER BY 1",
    )
}

#[test]
fn a_run_that_discards_a_journal_builds_what_it_owes() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        let expected = db.reference(&scratch.write("dump.sql", reloadable()));
        for flags in [&[][..], &["--no-journal"]] {
            let mended = fail_on_a_row(db, &scratch, &[]);
            assert!(secondary_indexes(db).is_empty(), "the indexes did not wait");
            let run = db.restore().args(flags).arg(mended).run();
            db.assert_state(&expected, run.succeeds());
        }
    });
}

#[test]
fn a_journal_that_cannot_be_resumed_still_gets_its_indexes() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        let mended = fail_on_a_row(db, &scratch, &[]);
        let run = db.restore().arg("--resume").arg(mended).run();
        run.exits(1)
            .says("the input differs")
            .never_prints("not touched");
        assert_eq!(secondary_indexes(db), ["a", "b_a"]);
        assert!(db.tables("c").contains(&JOURNAL.into()));
    });
}

#[test]
fn without_a_journal_a_table_that_may_be_kept_has_its_indexes_from_the_start() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        fail_on_a_row(db, &scratch, &["--no-journal"]);
        assert_eq!(secondary_indexes(db), ["a", "b_a"]);
    });
}
