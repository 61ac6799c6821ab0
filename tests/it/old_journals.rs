//! Every released journal format must still resume.
//!
//! Each `target.sql` is a dump of the database, journal included, as a run of that release left it when it
//! was killed. Never make one again: a change that breaks these tests needs a migration.
//!
//! Beside it are the dump that the run was restoring and, if the target was not empty, a `before.sql` that
//! makes what it held. Format 1 records a hash of `SHOW CREATE TABLE` before an ALTER. The two servers word
//! that differently, so such a row is there twice, each in a comment that only its own server runs.
//! Where the ALTER had run, MariaDB's hash alone may stand for both.
//!
//! The targets under `journal-v2` are from runs of the same dumps.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::binary::Run;
use crate::harness::{Db, Scratch, on_each_own_server, on_each_server, test_file};
use crate::interference::Proxied;
use crate::proxy::Traffic;

/// A killed run under `fixtures/journal-v1`, and what resuming it must leave alone.
///
/// Every dump starts with a table `early`, which the run had finished, and drops nothing.
struct KilledRun {
    folder: &'static str,
    /// The other tables that the run had finished.
    finished_tables: &'static [&'static str],
    /// The tables that hold committed rows and still lack something.
    unfinished_tables: &'static [&'static str],
    /// Text from statements that had taken effect.
    not_sent_again: &'static [&'static str],
}

impl KilledRun {
    fn assert_resumes(&self) {
        self.assert_resumes_from(&format!("journal-v1/{}/target.sql", self.folder));
    }

    /// `killed` is a target under `fixtures` that a run of this folder's dump has left.
    fn assert_resumes_from(&self, killed: &str) {
        let folder = test_file("fixtures/journal-v1").join(self.folder);
        let scratch = Scratch::default();
        let dump = plain_dump(&folder, &scratch);
        on_each_own_server(|db| {
            let before = folder.join("before.sql");
            if before.exists() {
                db.client_load(&before);
            }
            db.client_load(&dump);
            let expected = db.snapshot();

            db.wipe();
            db.client_load(&test_file("fixtures").join(killed));
            let target = Proxied::watching(db);
            let resume = target.restore().args(["--resume", "--json"]).arg(&dump);
            let run = resume.run().succeeds();

            db.assert_state(&expected, &run);
            assert_keys_are_enabled(db);
            self.assert_work_was_kept(&target.traffic(), &run);
            self.assert_statuses(run);
        });
    }

    /// The proxy does not record the rows of a LOAD DATA. They could be loaded again and still leave the
    /// right end state only if the table was emptied first, so this looks for that too.
    fn assert_work_was_kept(&self, traffic: &Traffic, run: &Run) {
        for text in ["'early 1'"].iter().chain(self.not_sent_again) {
            assert_eq!(traffic.with(text).count(), 0, "{text} was sent\n{run}");
        }
        let kept_tables = [&["early"], self.finished_tables, self.unfinished_tables].concat();
        for event in &traffic.events {
            for statement in String::from_utf8_lossy(&event.query.sql).split(';') {
                let removes_rows = ["DROP TABLE", "TRUNCATE", "DELETE"]
                    .iter()
                    .any(|verb| statement.trim_start().starts_with(verb));
                let names_kept_table = kept_tables
                    .iter()
                    .any(|table| statement.contains(&format!("`{table}`")));
                assert!(
                    !(removes_rows && names_kept_table),
                    "finished work was undone by {statement}\n{run}"
                );
            }
        }
    }

    fn assert_statuses(&self, mut run: Run) {
        run = run.reports("early", "already_done");
        for table in self.finished_tables {
            run = run.reports(table, "already_done");
        }
        for table in self.unfinished_tables {
            // Where only the mark in the journal was missing, either word is true.
            let status = &run.object(table)["status"];
            assert!(
                status == "done" || status == "already_done",
                "{table} is {status}\n{run}"
            );
        }
    }
}

/// The folder's dump. A large one is stored compressed, and the client needs it plain.
fn plain_dump(folder: &Path, scratch: &Scratch) -> PathBuf {
    let Ok(compressed) = File::open(folder.join("dump.sql.zst")) else {
        return folder.join("dump.sql");
    };
    let path = scratch.path().join("dump.sql");
    fs::write(&path, zstd::decode_all(compressed).expect("a zstd file")).expect("a writable file");
    path
}

/// A definition does not show whether `DISABLE KEYS` is still in force.
fn assert_keys_are_enabled(db: &Db) {
    let disabled = db.column(
        "SELECT table_name FROM information_schema.statistics \
         WHERE table_schema = 'c' AND comment = 'disabled'",
    );
    assert!(disabled.is_empty(), "keys are disabled on {disabled:?}");
}

#[test]
fn a_journal_of_format_1_is_resumed() {
    let dump = test_file("fixtures/journal-v1/dump.sql");
    on_each_server(|db| {
        let expected = db.reference(&dump);
        db.wipe();
        db.client_load(&test_file("fixtures/journal-v1/target.sql"));
        let run = db
            .restore()
            .args(["--resume", "--json"])
            .arg(&dump)
            .run()
            .succeeds();
        db.assert_state(
            &expected,
            run.reports("keyless", "already_done")
                .reports("late", "done"),
        );
    });
}

/// The first and third of four chunks had committed, and the indexes were still owed.
#[test]
fn format_1_resumes_a_table_with_a_gap_between_its_chunks() {
    KilledRun {
        folder: "chunks-with-a-gap",
        finished_tables: &["late"],
        unfinished_tables: &["big"],
        not_sent_again: &["'big 1'", "'big 80'", "'big 161'", "'big 240'"],
    }
    .assert_resumes();
}

/// The first of two chunks had committed, and no key would refuse its rows a second time.
#[test]
fn format_1_resumes_the_chunks_of_a_table_without_a_key() {
    KilledRun {
        folder: "chunks-without-a-key",
        finished_tables: &[],
        unfinished_tables: &["big"],
        not_sent_again: &["'big 1'", "'big 80'"],
    }
    .assert_resumes();
}

/// All the rows were in, and the journal says nothing of the indexes that were left out of the CREATE.
#[test]
fn format_1_resumes_before_a_deferred_index_was_begun() {
    KilledRun {
        folder: "index-not-begun",
        finished_tables: &[],
        unfinished_tables: &["big"],
        not_sent_again: &["'big 1'", "'big 100'"],
    }
    .assert_resumes();
}

/// The journal says that the indexes were begun, but their ALTER never reached the server.
#[test]
fn format_1_resumes_a_deferred_index_that_was_begun_and_not_built() {
    KilledRun {
        folder: "index-not-built",
        finished_tables: &[],
        unfinished_tables: &["big"],
        not_sent_again: &["'big 1'", "'big 100'"],
    }
    .assert_resumes();
}

#[test]
fn format_1_resumes_a_deferred_index_that_was_built_and_not_marked_done() {
    KilledRun {
        folder: "index-not-marked",
        finished_tables: &[],
        unfinished_tables: &["big"],
        not_sent_again: &["'big 1'", "'big 100'", "KEY `word`", "KEY `word_id`"],
    }
    .assert_resumes();
}

/// Each group of four tables was one task. The first was done, and the second had made two empty tables,
/// of which the journal says nothing.
#[test]
fn format_1_resumes_among_the_creates_of_a_foreign_key_group() {
    KilledRun {
        folder: "foreign-key-group",
        finished_tables: &["author", "author_a", "author_b", "author_c"],
        unfinished_tables: &[],
        not_sent_again: &["'author 1'", "'author_c 2'"],
    }
    .assert_resumes();
}

/// One load had stopped between two statements, with its keys disabled, and the other within a statement.
#[test]
fn format_1_resumes_myisam_loads_from_their_next_rows() {
    KilledRun {
        folder: "myisam-rows",
        finished_tables: &["late"],
        unfinished_tables: &["between", "within"],
        not_sent_again: &["'between 1'", "'between 6'", "'within 1'", "'within 5'"],
    }
    .assert_resumes();
}

/// One span had committed. The next was rolled back after it had used up two ids of each table.
#[test]
fn format_1_resumes_a_serial_span_with_the_same_ids() {
    KilledRun {
        folder: "serial-span",
        finished_tables: &[],
        unfinished_tables: &["invoice", "item"],
        not_sent_again: &["'invoice 1'", "'item 1'", "'early 3'"],
    }
    .assert_resumes();
}

/// The journal says that the second of three ALTERs was begun, but it never reached the server.
#[test]
fn format_1_resumes_an_alter_that_was_begun_and_not_applied() {
    KilledRun {
        folder: "alter-not-applied",
        finished_tables: &[],
        unfinished_tables: &["altered"],
        not_sent_again: &["'altered 1'", "ADD PRIMARY KEY"],
    }
    .assert_resumes();
}

/// Sent again, the second ALTER would quietly add another index.
#[test]
fn format_1_resumes_an_alter_that_was_applied_and_not_marked_done() {
    KilledRun {
        folder: "alter-not-marked",
        finished_tables: &[],
        unfinished_tables: &["altered"],
        not_sent_again: &["'altered 1'", "ADD PRIMARY KEY", "ADD KEY (`word`)"],
    }
    .assert_resumes();
}

/// The table had rows of its own and a counter beyond them. Two new rows had committed, and two more were
/// rolled back with their ids used up.
#[test]
fn format_1_resumes_generated_ids_in_a_table_that_existed() {
    KilledRun {
        folder: "generated-ids",
        finished_tables: &[],
        unfinished_tables: &["account"],
        not_sent_again: &["'account 1'", "ADD KEY (`word`)"],
    }
    .assert_resumes();
}

/// An ALTER, a MyISAM load and a load with generated ids had run, each on the second of three like
/// tables that existed. By what it holds, each mark could as well be that of the first or the third.
#[test]
fn format_1_resumes_marks_that_only_their_numbers_tell_apart() {
    KilledRun {
        folder: "look-alike-marks",
        finished_tables: &[],
        unfinished_tables: &["altered2", "myisam2"],
        not_sent_again: &["ALTER TABLE `altered2`", "'myisam2 1'"],
    }
    .assert_resumes();
}

/// A trigger calls a function in another database. Format 1 overlooked that, and ran in parallel what is
/// one serial range now. Without marks, it had dropped one table, made another, and left out a DROP.
#[test]
fn format_1_resumes_tasks_that_are_one_serial_range_now() {
    KilledRun {
        folder: "serial-range-now",
        finished_tables: &["finished"],
        unfinished_tables: &["unmarked"],
        not_sent_again: &["'finished 1'", "'kept 1'"],
    }
    .assert_resumes();
}

/// Its planner dissolved a lock that is sent as written now. Three MyISAM loads under it were begun. The
/// journal is as recorded, and the rows are set to where a kill inside two of those loads leaves them.
#[test]
fn format_1_resumes_rows_that_landed_in_what_is_a_serial_range_now() {
    KilledRun {
        folder: "rows-in-a-serial-range",
        finished_tables: &[],
        unfinished_tables: &["first", "second"],
        not_sent_again: &["'first 1'", "'first 3'", "'second 1'"],
    }
    .assert_resumes();
}

/// Its ENABLE KEYS was left out and has no mark. That is no reason to count it under its old name.
#[test]
fn format_1_resumes_after_a_finished_table_was_renamed() {
    KilledRun {
        folder: "renamed",
        finished_tables: &[],
        unfinished_tables: &[],
        not_sent_again: &["'staged 1'", "RENAME TABLE"],
    }
    .assert_resumes();
}

/// The first of two chunks had committed.
#[test]
fn format_2_resumes_a_table_that_is_owed_its_indexes() {
    KilledRun {
        folder: "index-not-begun",
        finished_tables: &[],
        unfinished_tables: &["big"],
        not_sent_again: &["'big 1'", "'big 80'"],
    }
    .assert_resumes_from("journal-v2/owed-indexes.sql");
}

#[test]
fn format_2_resumes_a_myisam_load_from_its_next_row() {
    KilledRun {
        folder: "myisam-rows",
        finished_tables: &[],
        unfinished_tables: &["between"],
        not_sent_again: &["'between 1'", "'between 6'"],
    }
    .assert_resumes_from("journal-v2/myisam-rows.sql");
}

/// Two new rows were rolled back with their ids used up.
#[test]
fn format_2_resumes_generated_ids_in_a_table_that_existed() {
    KilledRun {
        folder: "generated-ids",
        finished_tables: &[],
        unfinished_tables: &["account"],
        not_sent_again: &["'account 1'", "ADD KEY (`word`)"],
    }
    .assert_resumes_from("journal-v2/generated-ids.sql");
}

/// The dump has been changed since, so the journal is of no use but for the survey in it.
#[test]
fn format_1_that_is_discarded_still_gets_its_indexes_built() {
    let folder = test_file("fixtures/journal-v1/index-not-begun");
    let scratch = Scratch::default();
    let changed = fs::read_to_string(plain_dump(&folder, &scratch))
        .expect("a text file")
        .replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS")
        .replace("INSERT INTO `big`", "REPLACE INTO `big`");
    let dump = scratch.write("changed.sql", changed);
    on_each_server(|db| {
        let is_big = |heading: &str| heading.contains("`big`");
        let expected = db.reference(&dump).filtered(is_big);
        db.client_load(&folder.join("target.sql"));
        let run = db.restore().arg(&dump).run().succeeds();
        assert_eq!(
            expected.diff(&db.snapshot().filtered(is_big)),
            None,
            "{run}"
        );
    });
}
