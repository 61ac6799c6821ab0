//! Threads read ahead of the scan, and change nothing: on one core there are none to compare with.

use std::path::Path;
use std::process::Command;

use crate::binary::{Restow, Run, binary_path};
use crate::harness::{Scratch, on_each_own_server, skip};
use crate::samples::{gzip, zstd};
use crate::server::find_program;

/// Statements that are long enough for another thread to take, with `last_value` in the last row of each.
fn long_inserts(table: &str, last_value: &[u8]) -> Vec<u8> {
    let mut sql = Vec::new();
    for statement in 0..40 {
        sql.extend(format!("-- rows\nINSERT INTO `{table}` VALUES\n").bytes());
        for id in statement * 100 + 1..statement * 100 + 100 {
            sql.extend(format!("({id},'{}; it''s'),\n", "x".repeat(100)).bytes());
        }
        sql.extend(format!("({},", statement * 100 + 100).bytes());
        sql.extend([last_value, b");\n"].concat());
    }
    sql
}

/// A directory in which the rules for quotes change, within files and between them.
fn write_directory(scratch: &Scratch) {
    let with =
        |start: &str, rows: Vec<u8>, end: &str| [start.as_bytes(), &rows, end.as_bytes()].concat();
    let files = [
        (
            "a",
            "sql",
            long_inserts("a", br"'quote\'); INSERT INTO a VALUES (0,\''"),
        ),
        ("b", "sql.gz", gzip(&long_inserts("b", b"NULL"))),
        (
            "c",
            "sql.zst",
            zstd(&with(
                "SET sql_mode='NO_BACKSLASH_ESCAPES';\n",
                long_inserts("c", br"'D:\'"),
                "SET sql_mode='';\n",
            )),
        ),
        (
            "d",
            "sql",
            with(
                "SET NAMES gbk;\n",
                long_inserts("d", b"'\x81\x5C'"),
                "SET NAMES utf8mb4;\n",
            ),
        ),
        ("e", "sql", long_inserts("e", b"CONCAT('a','b')")),
    ];
    for (table, suffix, rows) in files {
        let create =
            format!("CREATE TABLE `{table}` (id INT PRIMARY KEY, v TEXT) CHARSET=utf8mb4;\n");
        scratch.write(&format!("dump/c.{table}-schema.sql"), create);
        scratch.write(&format!("dump/c.{table}.00000.{suffix}"), rows);
    }
}

/// `plan -v` on all cores and on one. `None` after a loud skip.
fn plans(input: &Path) -> Option<[Run; 2]> {
    if find_program("taskset").is_none() {
        skip("taskset is not installed");
        return None;
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, cores) = status.split_once("Cpus_allowed_list:").unwrap();
    let first_core = cores.trim_start().split([',', '-', '\n']).next().unwrap();
    let mut on_one_core = Command::new("taskset");
    on_one_core
        .args(["-c", first_core])
        .arg(binary_path())
        .arg("plan");
    let commands = [Restow::new("plan"), Restow::from_command(on_one_core)];
    Some(commands.map(|plan| plan.args(["--no-defaults", "-v"]).arg(input).run()))
}

#[test]
fn a_directory_is_planned_and_restored_as_by_one_thread() {
    let scratch = Scratch::default();
    write_directory(&scratch);
    let directory = scratch.path().join("dump");
    let Some([parallel, serial]) = plans(&directory) else {
        return;
    };
    let parallel = tasks(parallel);
    assert_eq!(
        parallel.matches("must hold 4000 rows").count(),
        5,
        "{parallel}"
    );
    assert_eq!(parallel, tasks(serial));
    on_each_own_server(|db| {
        db.connected("restore").arg(&directory).run().succeeds();
        let last_value =
            |table: &str| db.value(&format!("SELECT v FROM c.{table} WHERE id = 4000"));
        assert_eq!(
            ["a", "b", "c", "d", "e"].map(last_value),
            [
                "quote'); INSERT INTO a VALUES (0,'",
                "NULL",
                r"D:\",
                "乗",
                "ab"
            ]
        );
    });
}

#[test]
fn the_first_damage_is_reported_whichever_thread_meets_it() {
    let whole = gzip(&long_inserts("b", b"NULL"));
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    for damaged in [flipped, whole[..whole.len() / 2].to_vec()] {
        let scratch = Scratch::default();
        write_directory(&scratch);
        scratch.write("dump/c.b.00000.sql.gz", damaged);
        scratch.write(
            "dump/c.c.00000.sql.zst",
            &zstd(&long_inserts("c", b"1"))[..50],
        );
        let Some([parallel, serial]) = plans(&scratch.path().join("dump")) else {
            return;
        };
        let parallel = parallel.exits(3).says("c.b.00000.sql.gz");
        assert_eq!(parallel.stderr, serial.stderr);
    }
}

#[test]
fn a_plain_file_is_planned_as_by_one_thread_wherever_its_slices_start() {
    // Inside these strings, whole statements seem to start.
    let decoy = format!("'x;\nINSERT INTO t VALUES (0,\"{}\");\n'", "y".repeat(9000));
    let mut sql = b"CREATE TABLE t (id INT, v TEXT);\n".to_vec();
    let mut rng = fastrand::Rng::with_seed(5);
    let mut rows = 0;
    while sql.len() < 50 << 20 {
        let (start, value, end) = match rng.u8(..12) {
            0 => (
                "SET sql_mode='NO_BACKSLASH_ESCAPES';\r\n",
                r"'D:\'",
                "SET sql_mode='';\n",
            ),
            1..6 => ("", &*decoy, ""),
            _ => ("", r"'it\'s'", ""),
        };
        sql.extend(
            [
                start.as_bytes(),
                &long_inserts("t", value.as_bytes()),
                end.as_bytes(),
            ]
            .concat(),
        );
        rows += 4000;
    }
    let scratch = Scratch::default();
    let Some([parallel, serial]) = plans(&scratch.write("dump.sql", sql)) else {
        return;
    };
    let parallel = tasks(parallel);
    assert!(
        parallel.contains(&format!("must hold {rows} rows")),
        "{parallel}"
    );
    assert_eq!(parallel, tasks(serial));
}

fn tasks(run: Run) -> String {
    let stdout = run.succeeds().stdout;
    let lines = stdout
        .lines()
        .filter(|line| line.starts_with("task ") || line.starts_with("  "));
    lines.collect::<Vec<_>>().join("\n")
}
