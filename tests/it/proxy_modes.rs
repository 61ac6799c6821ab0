//! The proxy does what the other tests and the benchmark rely on. restow is not involved.

use std::time::Duration;

use crate::fault_scripts::{Drops, creates_table, rotation, small_tables};
use crate::harness::{Scratch, on_each_own_server};
use crate::interference::{Proxied, error_at, once, wait_until};
use crate::proxy::{Action, Fault, Owner, Query, Rules};
use crate::server::each_row;

const BATCH: &str = "INSERT INTO c.t VALUES (1)\n;SELECT * FROM c.t\n;INSERT INTO c.t VALUES (2)";

#[test]
fn the_client_loads_the_same_through_it() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        for (name, sql) in rotation() {
            let script = scratch.write(name, sql);
            let expected = db.reference(&script);
            let rules = Rules::default()
                .round_trip(Duration::from_millis(1))
                .owner(Owner::new(1, 1));
            Proxied::new(db, rules).client_load(&script);
            db.assert_state(&expected, name);
        }
    });
}

#[test]
fn it_sees_each_query_end_before_the_next_begins() {
    let scratch = Scratch::default();
    let script = scratch.write("small.sql", small_tables(5, Drops::With));
    on_each_own_server(|db| {
        let target = Proxied::watching(db);
        target.client_load(&script);
        let traffic = target.traffic();
        assert_eq!(
            traffic
                .events
                .iter()
                .filter(|event| creates_table(&event.query))
                .count(),
            5
        );
        assert_eq!((traffic.connections, traffic.peak(|_| true)), (1, 1));
        assert!(
            traffic
                .events
                .iter()
                .all(|event| event.ended == event.sent + 1)
        );
    });
}

#[test]
fn the_owner_is_charged_for_each_create_in_a_packet() {
    let sql = "CREATE TABLE a (v text)\n;SHOW CREATE TABLE a\n;INSERT INTO a VALUES ('CREATE TABLE')\n;\
               -- next\nCREATE TABLE b (v int)";
    assert_eq!(
        Query {
            connection: 0,
            sql: sql.into()
        }
        .creates(),
        2
    );
}

#[test]
fn each_cut_runs_as_much_as_it_says() {
    let joint = BATCH.rfind('\n').expect("a joint");
    let orphan = Fault::Orphan(Duration::from_secs(5));
    on_each_own_server(|db| {
        for (fault, rows) in [
            (Fault::CutBefore, 0),
            (Fault::CutAt(joint), 1),
            (Fault::LoseReply, 2),
            (orphan, 2),
        ] {
            db.execute("DROP TABLE IF EXISTS c.t; CREATE TABLE c.t (v int)");
            let target = Proxied::hooked(db, once(move |query| query.has("c.t").then_some(fault)));
            let outcome = each_row(&mut target.connect(), BATCH, |_| {
                panic!("{fault:?} let a row through")
            });
            assert!(outcome.is_err(), "{fault:?}");
            wait_until("the query ends", || {
                target
                    .traffic()
                    .with("c.t")
                    .all(|event| event.ended < u64::MAX)
            });
            assert_eq!(db.count("c.t"), rows, "{fault:?}");
        }
    });
}

#[test]
fn an_injected_error_rolls_back_and_keeps_the_connection() {
    on_each_own_server(|db| {
        db.execute("CREATE TABLE c.t (v int)");
        let target = Proxied::hooked(db, once(|query| error_at(query, "(2)", 9007)));
        let mut conn = target.connect();
        let outcome = each_row(&mut conn, &format!("START TRANSACTION\n;{BATCH}"), |_| ());
        assert!(matches!(outcome, Err(mysql::Error::MySqlError(error)) if error.code == 9007));
        each_row(&mut conn, BATCH, |_| ()).expect("the second try");
        assert_eq!(db.count("c.t"), 2);
    });
}

#[test]
fn it_rewrites_queries_and_carries_long_packets() {
    on_each_own_server(|db| {
        let rewrite = |query: &Query| {
            if query.has("old") {
                Action::Rewrite("SELECT 2".into())
            } else {
                Action::Pass
            }
        };
        let target = Proxied::hooked(db, rewrite);
        assert_eq!(target.value("SELECT 'old'"), "2");
        // With its length prefix this row fills a frame exactly, so an empty frame must follow.
        assert_eq!(
            target.value("SELECT REPEAT('x', 16777211)").len(),
            16_777_211
        );
    });
}
