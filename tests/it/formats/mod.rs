//! Archives, and the dumps whose rows are text files.

mod archives;
mod mydumper_files;
mod mydumper_stream;
mod shell;
mod shell_writer;
mod tab;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::binary::Restow;
use crate::deep::assert_all_same;
use crate::fault_scripts::kill_between_chunks;
use crate::harness::{Db, Scratch, file_name, test_file};
use crate::samples::shop;

/// Runs a shell command in a folder.
#[track_caller]
fn sh(folder: &Path, command: &str) {
    let mut shell = Command::new("sh");
    let output = shell.args(["-ec", command]).current_dir(folder).output();
    let output = output.expect("sh starts");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command}: {stderr}");
}

fn plan(input: &Path) -> Restow {
    Restow::new("plan").args(["-D", "c"]).arg(input)
}

/// The files of a folder, sorted.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// A copy of a flat folder, for a test to damage.
fn copy_of(folder: &Path) -> Scratch {
    let copy = Scratch::default();
    for file in files_in(folder) {
        copy.write(file_name(&file), fs::read(&file).unwrap());
    }
    copy
}

/// Fills `c` with one object of each kind, and with awkward values.
fn load_source(db: &Db) {
    db.wipe();
    db.client_load(&shop());
    db.client_load(&test_file("fixtures/awkward-values.sql"));
}

/// Fills `c` with one table whose rows take over 16 MiB as text.
fn load_large_source(db: &Db) {
    db.wipe();
    db.execute(
        "USE c; CREATE TABLE t (id INT PRIMARY KEY, v TEXT);
         INSERT INTO t SELECT seq, REPEAT(CONCAT(MD5(seq), '\t'), 100) FROM seq_1_to_5500",
    );
}

/// Checks that the one file of `load_large_source`'s rows is shared among tasks, and that a run which is
/// killed between them can be finished.
#[track_caller]
fn assert_is_split_and_resumed(db: &Db, dump: &Path) {
    let checksum = || db.rows("CHECKSUM TABLE c.t");
    let expected = checksum();
    let run = plan(dump).arg("-v").run().succeeds();
    let chunks = run.stdout.lines().filter(|line| line.contains("load rows"));
    assert!(chunks.count() >= 3, "{run}");

    db.wipe();
    kill_between_chunks(db, |restore| restore.arg(dump));
    assert!((1..5500).contains(&db.count("c.t")));
    db.restore().arg("--resume").arg(dump).run().succeeds();
    assert_eq!(checksum(), expected);
}

/// Checks `verify --deep`, `--swap`, `--rename` and a filter on a dump of `load_source` that has just been restored.
#[track_caller]
fn assert_takes_every_option(db: &Db, dump: &Path) {
    let expected = db.snapshot();
    let verify = || db.connected("verify").args(["--deep", "--json"]).arg(dump);
    assert_all_same(&verify().run());
    db.execute("UPDATE c.`we-ird.é` SET western = 'cafe' WHERE id = 0");
    verify().run().exits(5);
    let swap = db
        .connected("restore")
        .args(["--swap", "--verify", "--if-exists", "replace"]);
    db.assert_state(&expected, swap.arg(dump).run().succeeds());

    let some = ["--rename", "c=c_copy", "--include", "c.orders"];
    db.connected("restore")
        .args(some)
        .arg(dump)
        .run()
        .succeeds();
    assert_eq!(db.tables("c_copy"), ["orders"]);
    assert_eq!(db.count("c_copy.orders"), 4);
}

/// Replaces some text of a file, which must have it.
#[track_caller]
fn edit(file: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "{old} is not in {}", file.display());
    fs::write(file, text.replacen(old, new, 1)).unwrap();
}

/// Cuts a file before some text, which it must have.
#[track_caller]
fn cut_before(file: &Path, text: &str) {
    let bytes = fs::read(file).unwrap();
    let end = memchr::memmem::find(&bytes, text.as_bytes()).expect("the text is in the file");
    fs::write(file, &bytes[..end]).unwrap();
}
