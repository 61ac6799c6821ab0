//! Inputs that several test modules use.

use std::io::Write;
use std::path::PathBuf;

use crate::binary::{Restow, Run};
use crate::harness::{Db, Scratch, test_file};

/// Tables `customer`, `orders`, `audit` and `wishlist`, two views, and one of each stored program.
pub fn shop() -> PathBuf {
    test_file("fixtures/shop.sql")
}

/// The shop as the server's own dumper writes it, with no CREATE DATABASE or USE. The target is left wiped.
pub fn shop_dump(db: &Db, scratch: &Scratch) -> PathBuf {
    db.wipe();
    db.client_load(&shop());
    let dump = db.dump(&["--routines", "--events", "c"]);
    db.wipe();
    scratch.write("shop-dump.sql", dump)
}

/// Independent tables `t0`, `t1`, ... of two rows each. Every statement has a line of its own.
pub fn small_tables(count: usize) -> String {
    let table = |n| {
        format!(
            "CREATE TABLE t{n} (id INT PRIMARY KEY, v TEXT);\nINSERT INTO t{n} VALUES (1,'a{n}'),(2,'b{n}');\n"
        )
    };
    (0..count).map(table).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

/// Runs `command` on a small script in a wiped `c`, and checks which account it came in as.
#[track_caller]
pub fn assert_logs_in(db: &Db, command: Restow, user: &str) -> Run {
    db.wipe();
    let script = format!(
        "{}CREATE TABLE who AS SELECT CURRENT_USER() AS account;\n",
        small_tables(4)
    );
    let run = command.arg("-").piping(script).run().succeeds();
    assert_eq!(
        db.value("SELECT SUBSTRING_INDEX(account, '@', 1) FROM c.who"),
        user,
        "{run}"
    );
    run
}
