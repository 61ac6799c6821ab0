//! `extract`: the client must make of its output what a restore with the same options makes of the input.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::binary::Restow;
use crate::harness::{
    Db, Scratch, check_all, file_name, on_each_own_server, on_each_server, sql_files, test_file,
};
use crate::samples::{gzip, shop, shop_dump};

pub fn extracted(input: &Path, options: &[&str], scratch: &Scratch) -> PathBuf {
    let output = scratch.path().join("extracted.sql");
    let command = Restow::new("extract").args(options).arg(input);
    command
        .stdout(File::create(&output).unwrap())
        .run()
        .succeeds();
    output
}

/// `prepare` fills the target before each of the two.
#[track_caller]
fn assert_loads_as_restored(db: &Db, input: &Path, options: &[&str], prepare: impl Fn()) {
    let scratch = Scratch::default();
    db.wipe();
    prepare();
    db.restore().args(options).arg(input).run().succeeds();
    let expected = db.snapshot();
    db.wipe();
    prepare();
    let version = db.value("SELECT VERSION()");
    let options = [options, &["-D", "c", "--target-version", &version]].concat();
    db.client_load(&extracted(input, &options, &scratch));
    db.assert_state(&expected, format!("{options:?} {}", input.display()));
}

#[test]
fn the_corpus_comes_through_unchanged() {
    on_each_server(|db| {
        let mut files = sql_files(&test_file("corpus"));
        files.retain(|file| {
            !file_name(file).contains(".mariadb.") && !file_name(file).contains(".mysql.")
        });
        check_all(files, |file| assert_loads_as_restored(db, file, &[], || {}));
    });
}

#[test]
fn every_selection_applies() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        db.client_load(&shop());
        let dump = db.dump(&[
            "--routines",
            "--events",
            "--add-drop-database",
            "--add-drop-trigger",
            "--databases",
            "c",
        ]);
        let dump = scratch.write("dump.sql.gz", gzip(&dump));
        let live = || {
            db.client_load(&shop());
            db.execute("INSERT INTO c.wishlist VALUES (5); DELETE FROM c.orders WHERE id = 1");
        };
        for options in [
            &["--include", "c.orders"][..],
            &[
                "--exclude",
                "wishlist",
                "--no-data-for",
                "audit",
                "--disable-events",
                "--skip-definer",
            ],
            &["--include", "orders", "--rename", "c.orders=c.earlier"],
        ] {
            assert_loads_as_restored(db, &dump, options, live);
        }
        assert_loads_as_restored(
            db,
            &dump,
            &["--rename", "c=c_copy", "--create-database"],
            || {},
        );
    });
}

#[test]
fn without_a_target_the_dumps_own_version_comments_stay() {
    let scratch = Scratch::default();
    let script = "-- Server version\t10.11.2-MariaDB\n/*M!110400 SET @a=1 */;\nDO 1 -- why\n;\n";
    let output = extracted(&scratch.write("dump.sql", script), &[], &scratch);
    let output = std::fs::read_to_string(output).unwrap();
    assert!(
        output.ends_with("/*M!110400 SET @a=1 */;\nDO 1 -- why\n;\n"),
        "{output}"
    );
}

#[test]
fn a_cut_dump_gives_no_output() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let dump = std::fs::read(shop_dump(db, &scratch)).unwrap();
        let run = Restow::new("extract")
            .arg("-")
            .piping(&dump[..dump.len() / 2])
            .run()
            .exits(3);
        assert_eq!(run.stdout, "");
    });
}

#[test]
fn an_output_that_cannot_be_written_fails() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    Restow::new("extract")
        .arg(shop())
        .stdout(full)
        .run()
        .exits(1)
        .says("incomplete");
    Restow::new("extract")
        .arg("--translate")
        .arg(shop())
        .run()
        .exits(2)
        .says("--target-version");
}

#[test]
fn a_scripts_own_file_is_named_by_its_whole_path() {
    let (folder, elsewhere) = (Scratch::default(), Scratch::default());
    folder.write("it's/rows.tsv", "1\n2\n");
    let script = folder.write(
        "it's/load.sql",
        "CREATE TABLE t (id INT);\nLOAD DATA LOCAL INFILE 'rows.tsv' INTO TABLE t;\n",
    );
    let output = extracted(&script, &[], &elsewhere);
    on_each_own_server(|db| {
        let mut client = db.client();
        client
            .args(["--local-infile=1", "c"])
            .stdin(File::open(&output).unwrap());
        assert!(client.status().unwrap().success());
        assert_eq!(db.count("c.t"), 2);
    });
}
