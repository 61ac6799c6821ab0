//! `verify --deep` and `restore --verify`.

mod changes;
mod right_targets;
mod running;

use std::path::{Path, PathBuf};

use crate::binary::Run;
use crate::harness::{Db, test_file};

fn every_type() -> PathBuf {
    test_file("fixtures/every-type.sql")
}

fn deep(db: &Db, script: &Path) -> Run {
    db.verify().args(["--deep", "--json"]).arg(script).run()
}

/// The names of the objects with this status. Statements that stand for themselves are never judged.
pub fn objects_with(run: &Run, status: &str) -> Vec<String> {
    let mut objects = run.json("object");
    objects.retain(|object| object["status"] == status && object["kind"] != "statement");
    Vec::from_iter(
        objects
            .iter()
            .map(|object| object["name"].as_str().unwrap().to_owned()),
    )
}

#[track_caller]
pub fn assert_all_same(run: &Run) {
    let is_same = run.code == 0 && objects_with(run, "not_judged").is_empty();
    assert!(is_same && !objects_with(run, "same").is_empty(), "{run}");
}

#[track_caller]
fn note(run: &Run, name: &str) -> String {
    run.object(name)["note"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}
