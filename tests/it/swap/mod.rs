//! `restore --swap`.

mod end_state;
mod interrupted;
mod readers;
mod refusals;

use std::path::PathBuf;

use crate::harness::{Db, Scratch};
use crate::samples::shop_dump;
use crate::state::State;

/// Only the statement that moves the tables has this.
const RENAME: &str = "TO `c__restow_new`.`_restow_switched`";

/// What makes the shop yesterday's: other rows and bodies, and objects that the dump does not name.
const YESTERDAY: &str = "USE c;
    INSERT INTO orders VALUES (5, 3, 500), (6, 3, 600);
    ALTER TABLE wishlist ADD gone INT;
    CREATE OR REPLACE VIEW big_spenders AS SELECT customer_id FROM spending WHERE spent > 1000;
    DROP FUNCTION with_tax;
    CREATE FUNCTION with_tax(amount DECIMAL(8,2)) RETURNS DECIMAL(8,2) DETERMINISTIC RETURN amount;
    CREATE TABLE review (id INT PRIMARY KEY, customer_id INT, FOREIGN KEY (customer_id) REFERENCES customer (id));
    INSERT INTO review VALUES (1, 2);
    CREATE VIEW reviewers AS SELECT name FROM review JOIN customer ON customer.id = customer_id;
    CREATE DATABASE c_other;
    CREATE TABLE c_other.refund (order_id INT,
        CONSTRAINT refund_order FOREIGN KEY (order_id) REFERENCES c.orders (id) ON DELETE CASCADE);
    INSERT INTO c_other.refund VALUES (1)";
/// It goes alone, or MariaDB would keep the semicolon after it.
const YESTERDAYS_TRIGGER: &str = "USE c;
    CREATE TRIGGER only_yesterday AFTER INSERT ON orders FOR EACH ROW PRECEDES note_order SET @seen = 1";

/// A nightly refresh of the shop.
struct Refresh<'a> {
    db: &'a Db,
    dump: PathBuf,
    yesterday: State,
    /// What the client makes of yesterday's.
    today: State,
    scratch: Scratch,
}

impl Refresh<'_> {
    /// The target is left as yesterday's.
    fn new(db: &Db) -> Refresh<'_> {
        let scratch = Scratch::default();
        let mut refresh = Refresh {
            db,
            dump: shop_dump(db, &scratch),
            yesterday: State::default(),
            today: State::default(),
            scratch,
        };
        refresh.reset();
        db.client_load(&refresh.dump);
        refresh.today = db.snapshot();
        refresh.reset();
        refresh.yesterday = db.snapshot();
        refresh
    }

    fn reset(&self) {
        self.db.wipe();
        self.db.client_load(&self.dump);
        self.db.execute(YESTERDAY);
        self.db.execute(YESTERDAYS_TRIGGER);
    }

    /// The dump with more statements before its trailer.
    fn dump_with(&self, statements: &str) -> PathBuf {
        let mut bytes = std::fs::read(&self.dump).unwrap();
        let trailer = memchr::memmem::rfind(&bytes, b"-- Dump completed").unwrap();
        bytes.splice(trailer..trailer, format!("{statements}\n").into_bytes());
        self.scratch.write("changed.sql", bytes)
    }
}

/// All but restow's own databases.
pub fn live_state(db: &Db) -> State {
    let mut databases = db.databases();
    databases.retain(|name| !name.contains("__restow_"));
    State::capture(db, &databases)
}
