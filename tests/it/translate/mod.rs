//! `--translate`, judged by real servers.

mod collations;
mod old_servers;
mod round_trips;
mod unsupported;

use std::path::PathBuf;

use serde_json::Value;

use crate::binary::{Restow, Run};
use crate::harness::{Db, test_file};

fn fixture(name: &str) -> PathBuf {
    test_file(&format!("fixtures/translate/{name}.sql"))
}

fn translating(db: &Db) -> Restow {
    db.restore().args(["--translate", "--json"])
}

/// The changes that one rule has reported.
fn changes(run: &Run, rule: &str) -> Vec<Value> {
    let mut all = run.json("change");
    all.retain(|change| change["rule"] == rule);
    all
}
