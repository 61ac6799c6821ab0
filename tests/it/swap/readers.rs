//! What the application sees during a swap.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use mysql::prelude::Queryable;

use super::{Refresh, live_state};
use crate::harness::{on_each_own_server, on_each_server};
use crate::interference::wait_until;
use crate::server::{Flavor, each_row};

/// Stops the threads of a test, even one that has failed.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn a_reader_sees_the_old_rows_and_then_the_new() {
    const QUERY: &str = "SELECT (SELECT COUNT(*) FROM c.orders), (SELECT COUNT(*) FROM c.audit), \
        (SELECT CAST(SUM(spent) AS SIGNED) FROM c.spending)";
    on_each_server(|db| {
        let refresh = Refresh::new(db);
        let has_ended = AtomicBool::new(false);
        let poll = || {
            let mut connection = db.connect();
            let mut seen = Vec::new();
            loop {
                let is_last = has_ended.load(SeqCst);
                let answer: Option<(u32, u32, u32)> = connection.query_first(QUERY).unwrap();
                if seen.last() != answer.as_ref() {
                    seen.extend(answer);
                }
                if is_last {
                    return seen;
                }
            }
        };
        thread::scope(|scope| {
            let ending = Ending(&has_ended);
            let readers = [scope.spawn(poll), scope.spawn(poll)];
            db.restore()
                .arg("--swap")
                .arg(&refresh.dump)
                .run()
                .succeeds();
            drop(ending);
            for reader in readers {
                assert_eq!(reader.join().unwrap(), [(6, 4, 1215), (4, 2, 115)]);
            }
        });
    });
}

#[test]
fn on_mysql_no_write_misses_its_trigger() {
    on_each_server(|db| {
        if db.flavor != Flavor::MySql {
            return;
        }
        let refresh = Refresh::new(db);
        let has_ended = AtomicBool::new(false);
        let write = || {
            let mut connection = db.connect();
            while !has_ended.load(SeqCst) {
                each_row(
                    &mut connection,
                    "INSERT INTO c.orders VALUES (NULL, 1, 1)",
                    drop,
                )
                .unwrap();
            }
        };
        thread::scope(|scope| {
            let _ending = Ending(&has_ended);
            scope.spawn(write);
            db.restore()
                .args(["--swap", "--keep-old"])
                .arg(&refresh.dump)
                .run()
                .succeeds();
        });
        for database in ["c", "c__restow_old"] {
            let [orders, notes] =
                ["orders", "audit"].map(|table| db.count(&format!("{database}.{table}")));
            assert!(
                orders > 6 && orders == notes + 2,
                "{database}: {orders} orders, {notes} notes"
            );
        }
    });
}

#[test]
fn an_open_transaction_is_named_and_holds_up_only_the_swap() {
    on_each_server(|db| {
        let refresh = Refresh::new(db);
        let mut holder = db.connect();
        each_row(&mut holder, "USE c; BEGIN; SELECT * FROM wishlist", drop).unwrap();
        let name = format!("connection {} (", holder.connection_id());
        let swap = || db.restore().args(["--swap", "--resume"]).arg(&refresh.dump);

        let run = swap()
            .args(["--retry-for", "0"])
            .run()
            .exits(1)
            .says(&name)
            .says("--resume");
        assert_eq!(refresh.yesterday.diff(&live_state(db)), None, "{run}");

        let mut running = swap().spawn();
        wait_until("the holder is named", || {
            running.stderr_so_far().contains(&name)
        });
        // With a swap that never let go, this would time out.
        db.execute("SET lock_wait_timeout = 20; INSERT INTO c.orders VALUES (7, 1, 1); SELECT * FROM c.wishlist");
        assert_eq!(db.count("c.audit"), 5);
        each_row(&mut holder, "COMMIT", drop).unwrap();
        let run = running.wait().succeeds().says("which is loaded");
        db.assert_state(&refresh.today, run);
    });
}

#[test]
fn a_reader_of_the_kept_tables_is_named() {
    on_each_own_server(|db| {
        let refresh = Refresh::new(db);
        let swap = || {
            db.restore()
                .args(["--swap", "--keep-old"])
                .arg(&refresh.dump)
        };
        swap().run().succeeds();
        let mut holder = db.connect();
        each_row(
            &mut holder,
            "BEGIN; SELECT * FROM c__restow_old.audit",
            drop,
        )
        .unwrap();
        let name = format!("connection {} (", holder.connection_id());
        swap().args(["--retry-for", "0"]).run().exits(1).says(&name);
    });
}
