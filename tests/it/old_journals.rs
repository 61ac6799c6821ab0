//! Every released journal format must still resume.
//!
//! Each `target.sql` is a dump of the database, journal included, as a run of that release left it when it
//! was killed. Never make one again: a change that breaks this test needs a migration.

use crate::harness::{on_each_server, test_file};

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
