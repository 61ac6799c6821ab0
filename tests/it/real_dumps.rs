//! Other people's dumps and scripts, which the repository does not hold.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::binary::Restow;
use crate::deep::assert_all_same;
use crate::harness::{Db, Scratch, on_each_build, on_each_server, skip, skip_optional, variable};

pub fn dumps() -> Option<PathBuf> {
    let folder = variable("RESTOW_DUMPS").map(PathBuf::from);
    if folder.is_none() {
        skip_optional("RESTOW_DUMPS is not set");
    }
    folder
}

#[track_caller]
fn assert_verifies(db: &Db, files: &[PathBuf]) {
    assert_all_same(&db.verify().args(["--deep", "--json"]).args(files).run());
}

/// Restores `files` as published, then as the server's dumper writes the result.
fn as_published_and_dumped_again(db: &Db, files: &[PathBuf], database: &str) {
    let scratch = Scratch::default();
    let joined: Vec<_> = files
        .iter()
        .flat_map(|file| fs::read(file).unwrap())
        .collect();
    db.client_load(&scratch.write("joined.sql", joined));
    let expected = db.snapshot();
    assert_verifies(db, files);
    db.assert_restores(db.restore().args(files), &expected);

    let dump = scratch.write(
        "again.sql",
        db.dump(&["--routines", "--events", "--databases", database]),
    );
    db.wipe();
    db.client_load(&dump);
    let expected = db.snapshot();
    assert_verifies(db, std::slice::from_ref(&dump));
    db.assert_restores(db.restore().args(["-j", "8"]).arg(&dump), &expected);
    let swap = db
        .restore()
        .args(["--swap", "--verify", "--strict"])
        .arg(&dump);
    db.assert_state(&expected, swap.run().succeeds());

    let plan = Restow::new("plan")
        .arg("--json")
        .arg(&dump)
        .run()
        .succeeds();
    assert!(
        plan.total("parallel_bytes") > 20 * plan.total("serial_bytes"),
        "mostly serial\n{plan}"
    );
}

#[test]
fn sakila() {
    let Some(dumps) = dumps() else { return };
    let files = ["schema", "data"].map(|part| dumps.join(format!("sakila/sakila-mv-{part}.sql")));
    on_each_build(|db| {
        as_published_and_dumped_again(db, &files, "sakila");
        assert_eq!(db.count("sakila.film_text"), 1000);
    });
}

#[test]
fn chinook() {
    let Some(dumps) = dumps() else { return };
    let files = [dumps.join("chinook/Chinook_MySql_AutoIncrementPKs.sql")];
    on_each_build(|db| as_published_and_dumped_again(db, &files, "Chinook_AutoIncrement"));
}

/// Restores one of TiDB Lightning's directories, which have no `metadata`, and checks queries on the result.
fn lightning(name: &str, flags: &[&str], checks: &[(&str, &str)]) {
    let Some(dumps) = dumps() else { return };
    on_each_build(|db| {
        let directory = dumps.join("lightning").join(name);
        let restore = db.connected("restore").args(flags).arg(&directory);
        restore.run().succeeds();
        let verify = db.connected("verify").args(["--deep", "--json"]);
        assert_all_same(&verify.args(flags).arg(&directory).run());
        for (query, expected) in checks {
            assert_eq!(db.value(&format!("SELECT {query}")), *expected, "{query}");
        }
    });
}

#[test]
fn lightning_views_across_databases() {
    // The views' definer does not exist here, so with it they could not be read.
    lightning(
        "view",
        &["--skip-definer"],
        &[("SUM(i) FROM db1.v1", "6"), ("s FROM db0.v2", "test1")],
    );
}

#[test]
fn lightning_various_types() {
    let checks = [
        ("COUNT(*) FROM vt.`bit`", "16"),
        (
            "CONCAT(COUNT(*), ' ', SUM(pk)) FROM vt.`decimal`",
            "50 -9.9123",
        ),
        ("COUNT(*) FROM vt.`double`", "41"),
        ("COUNT(*) FROM vt.`datetime`", "70"),
        ("COUNT(*) FROM vt.`char`", "50"),
        ("COUNT(*) > 0 FROM vt.`enum-set`", "1"),
    ];
    // MySQL rejects one of the JSON numbers as too big, whoever sends it.
    lightning("various_types", &["--exclude", "vt.json"], &checks);
}

#[test]
fn lightning_empty_and_missing_data_files() {
    let tables = "COUNT(*) FROM information_schema.tables WHERE table_schema = 'qyjc'";
    lightning(
        "tool_241",
        &[],
        &[("COUNT(*) FROM qyjc.q_fish_event", "84"), (tables, "10")],
    );
}

#[test]
fn zabbix_install_scripts() {
    let Some(folder) = variable("RESTOW_ZABBIX") else {
        return skip("RESTOW_ZABBIX is not set");
    };
    let files =
        ["schema", "images", "data"].map(|part| Path::new(&folder).join(format!("{part}.sql.gz")));
    let scratch = Scratch::default();
    let mut script = b"ALTER DATABASE c CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;\n".to_vec();
    let collation = scratch.write("collation.sql", &script);
    for file in &files {
        flate2::read::MultiGzDecoder::new(fs::File::open(file).unwrap())
            .read_to_end(&mut script)
            .unwrap();
    }
    let joined = scratch.write("joined.sql", script);
    on_each_server(|db| {
        db.client_load(&joined);
        let expected = db.snapshot();
        assert_verifies(db, &files);
        db.wipe();
        db.client_load(&collation);
        let run = db.restore().args(&files).run().succeeds();
        db.assert_state(&expected, run);
    });
}
