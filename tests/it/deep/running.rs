//! What a deep comparison needs and writes, and its place in a restore.

use super::{assert_all_same, deep, note};
use crate::harness::{Scratch, on_each_own_server, on_each_server};
use crate::interference::{Paused, Proxied};
use crate::proxy::{Action, Fault};
use crate::samples::{shop, shop_dump};
use crate::swap::live_state;

#[test]
fn a_dumpers_file_needs_no_write_and_the_report_says_what_was_compared() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        db.client_load(&dump);
        let watched = Proxied::watching(db);
        let run = deep(&watched, &dump);
        assert_all_same(&run);
        let writes = |event: &&crate::proxy::Event| {
            event.query.has("CREATE ") && !event.query.has("SHOW CREATE")
        };
        assert_eq!(watched.traffic().events.iter().filter(writes).count(), 0);
        let compared = &run.json("summary")[0]["compared"];
        assert_eq!(
            *compared,
            serde_json::json!([
                "objects",
                "row_counts",
                "indexes",
                "definitions",
                "row_contents"
            ])
        );

        db.execute("UPDATE c.orders SET total = 0");
        let run = db.verify().arg(&dump).run().succeeds();
        assert!(
            run.stdout.contains("compared only row counts and indexes"),
            "{run}"
        );
    });
}

#[test]
fn an_account_that_may_only_read_is_told_what_it_lacks() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        db.client_load(&shop());
        let dump = scratch.write(
            "tables.sql",
            db.dump(&["--skip-triggers", "c", "customer", "orders"]),
        );
        db.execute("DROP USER IF EXISTS auditor; CREATE USER auditor IDENTIFIED BY 'secret'; GRANT SELECT ON c.* TO auditor");
        let auditor = db.via(db.as_user("auditor", "secret"));
        assert_all_same(&deep(&auditor, &dump));

        db.execute("UPDATE c.orders SET total = 0 WHERE id = 2");
        let run = deep(&auditor, &dump)
            .exits(1)
            .reports("orders", "not_judged")
            .reports("customer", "same");
        db.execute(
            run.json("summary")[0]["errors"][0]["hint"]
                .as_str()
                .unwrap(),
        );
        let run = deep(&auditor, &dump).exits(5);
        assert!(
            note(&run, "orders").ends_with("id=2 differs in column total"),
            "{run}"
        );
        db.execute("DROP USER auditor");
    });
}

#[test]
fn a_reference_is_dropped_only_if_it_is_restows_own() {
    on_each_server(|db| {
        db.client_load(&shop());
        let expected = db.snapshot();
        let paused = Paused::at(db, "`c__restow_ref`.`orders`", |restore| {
            db.wipe();
            restore.arg("--verify").arg(shop())
        });
        db.verify().arg("--deep").arg(shop()).run().exits(6);
        paused.kill(Action::Break(Fault::CutBefore)).0.exits(-9);
        assert_all_same(&deep(db, &shop()));
        db.assert_state(&expected, "after a killed comparison and a whole one");

        db.execute("CREATE DATABASE c__restow_ref; CREATE TABLE c__restow_ref.precious (id INT)");
        db.assert_untouched(db.verify().arg("--deep").arg(shop()), 1)
            .says("not restow's");
    });
}

#[test]
fn a_restore_that_verifies_fails_on_a_changed_value_and_then_does_not_switch() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        let expected = db.reference(&dump);
        for script in [&dump, &shop()] {
            for flags in [&["--verify"][..], &["--verify", "--swap"]] {
                db.wipe();
                let run = db.restore().args(flags).arg(script).run().succeeds();
                assert!(
                    run.stdout
                        .contains("verified definitions and the contents of rows"),
                    "{run}"
                );
                run.never_prints("not judged");
            }
        }

        // Only the load is spoiled, as by faulty memory on the way.
        let faulty = Proxied::hooked(db, |query| {
            match memchr::memmem::find(&query.sql, b"99.99") {
                Some(at) if !query.has("_restow_rows") => {
                    Action::Rewrite([&query.sql[..at], b"99.98", &query.sql[at + 5..]].concat())
                }
                _ => Action::Pass,
            }
        });
        db.wipe();
        db.client_load(&dump);
        let run = faulty
            .restore()
            .args(["--swap", "--verify", "--resume"])
            .arg(&dump)
            .run()
            .exits(5);
        assert_eq!(expected.diff(&live_state(db)), None, "{run}");
        assert_eq!(db.databases(), ["c"]);
        run.says("table c.orders differs")
            .says("id=3 differs in column total");
        faulty
            .restore()
            .arg("--verify")
            .arg(&dump)
            .run()
            .exits(5)
            .says("id=3");
    });
}

#[test]
fn a_restore_that_verifies_knows_what_the_target_held() {
    let script = "CREATE TABLE IF NOT EXISTS kept (id INT); INSERT INTO kept VALUES (2);
        CREATE TABLE added (id INT); INSERT INTO added VALUES ('3');";
    let scratch = Scratch::default();
    let script = scratch.write("seed.sql", script);
    on_each_server(|db| {
        db.execute("CREATE TABLE c.kept (id BIGINT); INSERT INTO c.kept VALUES (1)");
        let run = db
            .restore()
            .args(["--verify", "--json"])
            .arg(&script)
            .run()
            .succeeds();
        assert_eq!(run.total("not_judged"), 1);
        run.says("table c.kept is not judged");
    });
}

#[test]
fn what_an_account_cannot_see_is_not_called_missing() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        let dump = shop_dump(db, &scratch);
        db.client_load(&dump);
        db.execute("DROP USER IF EXISTS auditor; CREATE USER auditor IDENTIFIED BY 'secret'; GRANT SELECT ON c.* TO auditor");
        let auditor = db.via(db.as_user("auditor", "secret"));
        auditor
            .verify()
            .arg(&dump)
            .run()
            .exits(1)
            .says("may not see");
        let run = deep(&auditor, &dump)
            .exits(1)
            .reports("note_order", "not_judged")
            .reports("orders", "same");
        db.execute(
            run.json("summary")[0]["errors"][0]["hint"]
                .as_str()
                .unwrap(),
        );
        assert_all_same(&deep(&auditor, &dump));
        db.execute("DROP USER auditor");
    });
}
