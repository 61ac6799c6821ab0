//! Before exit 0, the tables that a restore made are counted.

use std::path::Path;

use crate::binary::Run;
use crate::fault_scripts::{self, Drops, large_table};
use crate::harness::{Db, Scratch, on_each_own_server, on_own_server};
use crate::interference::{Paused, Proxied, wait_until};
use crate::proxy::{Action, Fault, Query};
use crate::samples::small_tables;
use crate::server::{Endpoint, Flavor};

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
fn a_resumed_run_counts_a_table_whose_last_statement_was_done_earlier() {
    let scratch = Scratch::default();
    // The first table's ENABLE KEYS is left out, and is marked as done together with the second table.
    let script =
        large_table("t", 1, Drops::Without) + &fault_scripts::small_tables(1, Drops::Without);
    let script = scratch.write("dump.sql", script);
    on_each_own_server(|db| {
        let is_load = |query: &Query| query.has("INSERT INTO `t` ") || query.has("LOAD DATA");
        let paused = Paused::try_at(db, is_load, |restore| {
            restore.args(["-j", "2"]).arg(&script)
        });
        let paused = paused.unwrap_or_else(|run| panic!("the moment to kill never came\n{run}"));
        wait_until("the second table is in", || {
            db.tables("c").contains(&"t000".into()) && db.count("c.t000") > 0
        });
        paused.kill(Action::Break(Fault::CutBefore));

        let target = Proxied::watching(db);
        target
            .restore()
            .arg("--resume")
            .arg(&script)
            .run()
            .succeeds();
        let events = target.traffic().events;
        let mut after_load = events.iter().skip_while(|event| !is_load(&event.query));
        assert!(after_load.any(|event| event.query.has("SELECT COUNT(*) FROM `c`.`t`")));
    });
}

#[test]
fn a_table_that_an_event_of_the_target_may_change_is_not_counted() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", small_tables(2));
    // MySQL runs events by default.
    on_own_server(Flavor::MySql, |db| {
        for (status, counts) in [("ENABLE", 0), ("DISABLE", 1)] {
            db.wipe();
            db.execute(&format!(
                "CREATE EVENT c.tidy ON SCHEDULE AT NOW() + INTERVAL 1 DAY {status} DO DELETE FROM c.t1"
            ));
            let target = Proxied::watching(db);
            target.restore().arg(&script).run().succeeds();
            assert_eq!(
                target.traffic().with("COUNT(*) FROM `c`.`t1`").count(),
                counts
            );
        }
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

#[test]
fn a_table_that_goes_with_its_database_is_not_counted() {
    let scratch = Scratch::default();
    let sql = "CREATE DATABASE c_z; CREATE TABLE c_z.gone (a INT); INSERT INTO c_z.gone VALUES (1);
        DROP DATABASE c_z; CREATE DATABASE c_z; CREATE TABLE c_z.t (a INT); CREATE TABLE c_z.u (a INT);
        /*M! CREATE OR REPLACE DATABASE c_z */; CREATE TABLE IF NOT EXISTS c_z.t (a INT);\n";
    let script = scratch.write("dump.sql", sql);
    on_each_own_server(|db| {
        let expected = db.reference(&script);
        db.assert_restores(db.restore().arg(&script), &expected);
    });
}
