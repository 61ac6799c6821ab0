//! Before exit 0, the tables that a restore made are counted.

use std::path::Path;

use crate::binary::Run;
use crate::harness::{Db, Scratch, on_each_own_server};
use crate::interference::Paused;
use crate::samples::small_tables;
use crate::server::Endpoint;

/// Restores `script`, and runs `change` between its last row and its count.
fn restore_with_change(db: &Db, script: &Path, change: &str) -> Run {
    let paused = Paused::at(db, "SELECT COUNT(*) FROM `c`.`t1`", |restore| {
        restore.arg("--json").arg(script)
    });
    db.execute(change);
    paused.finish()
}

#[test]
fn too_few_rows_are_exit_5() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(3));
    on_each_own_server(|db| {
        for change in ["DELETE FROM c.t1 WHERE id=2", "DROP TABLE c.t1"] {
            db.wipe();
            let run = restore_with_change(db, &script, change).exits(5);
            let run = run.reports("t1", "differs").reports("t0", "done");
            run.reports("t2", "done").points_at("dump.sql", 3);
        }
    });
}

#[test]
fn too_many_rows_are_a_warning() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(3));
    on_each_own_server(|db| {
        let run = restore_with_change(db, &script, "INSERT INTO c.t1 VALUES (3,'new')");
        run.succeeds().reports("t1", "done").says("more rows");
    });
}

#[test]
fn a_short_count_keeps_what_the_script_would_go_on_to_drop() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(3) + "DROP TABLE old;\n");
    on_each_own_server(|db| {
        db.execute("CREATE TABLE c.old (id INT)");
        let run = restore_with_change(db, &script, "DELETE FROM c.t1");
        run.exits(5).reports("old", "not_run");
        assert!(db.tables("c").contains(&"old".into()));
    });
}

#[test]
fn an_account_that_may_not_read_still_restores() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(3));
    on_each_own_server(|root| {
        let expected = root.reference(&script);
        root.execute(
            "CREATE USER IF NOT EXISTS writer; GRANT CREATE, DROP, INSERT ON c.* TO writer",
        );
        let writer = root.via(Endpoint {
            user: "writer".into(),
            ..Endpoint::clone(root)
        });
        let run = writer.restore().arg(&script).run();
        root.execute("DROP USER writer");
        root.assert_state(&expected, run.succeeds().says("cannot count"));
    });
}
