//! zip and tar, as the usual programs write them and as damage leaves them.

use std::fs;
use std::path::PathBuf;

use super::{plan, sh};
use crate::binary::Restow;
use crate::deep::assert_all_same;
use crate::harness::{Scratch, check_all, on_own_server};
use crate::samples::{gzip, shop_dump, small_tables};
use crate::server::Flavor;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT);\n";
const ROW: &str = "INSERT INTO t VALUES (1, 'a');\n";

/// Writes the files, and runs a command that makes `archive` of them.
fn packed(files: &[(&str, &str)], command: &str) -> (Scratch, PathBuf) {
    let scratch = Scratch::default();
    for (name, text) in files {
        scratch.write(name, text);
    }
    // zip adds an ending to a name that has none.
    sh(scratch.path(), command);
    sh(scratch.path(), "[ -e archive ] || mv archive.zip archive");
    let archive = scratch.path().join("archive");
    (scratch, archive)
}

fn rows_planned(plan: Restow) -> u64 {
    let run = plan.args(["--json", "--strict"]).run().succeeds();
    run.object("t")["rows"].as_u64().unwrap()
}

#[test]
fn a_dump_is_restored_from_any_archive_and_from_a_pipe() {
    on_own_server(Flavor::MariaDb, |db| {
        let scratch = Scratch::default();
        let dump = shop_dump(db, &scratch);
        let expected = db.reference(&dump);
        scratch.write("wrap/night/backup", fs::read(dump).unwrap());
        scratch.write("wrap/night/._backup", b"\0\x05\x16\x07");
        scratch.write("wrap/.DS_Store", b"\0\0\0\x01Bud1");
        scratch.write("__MACOSX/wrap/night/._backup", b"\0\x05\x16\x07");
        let commands = [
            "tar cf a.zip wrap __MACOSX",
            "tar czf a.zip --format=pax ./wrap",
            "tar cjPf a.zip $PWD/wrap",
            "zip -qr a.zip wrap __MACOSX",
            "zip -qr -0 -fz a.zip wrap",
            "zip -qr -Z bzip2 a.zip wrap",
            "cat wrap/night/backup | zip -q - - | cat > a.zip",
            "gzip < wrap/night/backup > b.gz; tar cf b.tar b.gz; zip -q a.zip b.tar",
        ];
        let archive = scratch.path().join("a.zip");
        check_all(commands, |command| {
            sh(scratch.path(), &format!("rm -f a.zip; {command}"));
            db.assert_restores(db.restore().arg(&archive), &expected);
            let pipe = db.restore().arg("-").piping(fs::read(&archive).unwrap());
            db.assert_restores(pipe, &expected);
        });

        // Both of these scan the pipe's bytes a second time.
        let bytes = fs::read(&archive).unwrap();
        let swap = db.restore().args(["--swap", "--verify", "-"]);
        db.assert_state(&expected, swap.piping(bytes.clone()).run().succeeds());
        let verify = db.verify().args(["--deep", "--json", "-"]);
        assert_all_same(&verify.piping(bytes).run());
    });
}

#[test]
fn scripts_read_the_archives_other_members_and_nothing_outside() {
    let load = "source parts/table.sql\nLOAD DATA LOCAL INFILE 'parts/rows.tsv' INTO TABLE t;\n";
    let files = [
        ("d/load.sql", load),
        ("d/parts/table.sql", "source ../parts/inner.sql\n"),
        ("d/parts/inner.sql", TABLE),
        ("d/parts/rows.tsv", "1\ta\n2\tb\n"),
        ("README", "Load it with mysql.\n"),
    ];
    on_own_server(Flavor::MariaDb, |db| {
        for command in ["tar cf archive d README", "zip -qr archive d README"] {
            let (_scratch, archive) = packed(&files, command);
            db.wipe();
            db.restore().arg(archive).run().succeeds();
            assert_eq!(db.column("SELECT v FROM c.t ORDER BY id"), ["a", "b"]);
        }
    });

    let files = [("load.sql", "source beside.sql\n"), ("beside.sql", TABLE)];
    let (scratch, archive) = packed(&files, "tar cf archive load.sql");
    let run = plan(&archive).current_dir(scratch.path()).run();
    run.exits(3)
        .says("missing")
        .points_at("archive:load.sql", 1);
}

#[test]
fn a_dumpers_directory_is_read_and_checked_inside_an_archive() {
    let metadata = "Started dump at: 1\n[`c`.`t`]\nrows = 3\nFinished dump at: 2\n";
    let files = [
        ("d/metadata", metadata),
        ("d/c-schema-create.sql", "CREATE DATABASE `c`;\n"),
        ("d/c.t-schema.sql", TABLE),
        ("d/c.t.0.sql", ROW),
        ("d/c.t.1.csv", "\"id\",\"v\"\n2,\"b\"\n3,\"c\"\n"),
    ];
    for pack in ["tar cf archive d", "zip -qr archive d"] {
        let (_scratch, archive) = packed(&files, &format!("gzip d/c.t.*; {pack}"));
        assert_eq!(rows_planned(plan(&archive)), 3);
        let (_scratch, archive) = packed(&files[..4], pack);
        let run = plan(&archive).run().exits(3).says("should have 3 rows");
        run.points_at("archive:d/metadata", 2);
    }
}

#[test]
fn archives_stand_among_other_inputs_and_keep_their_digests() {
    let files = [
        ("1.sql", TABLE),
        ("2.sql", ROW),
        ("3.sql", "INSERT INTO t VALUES (2, 'b');\n"),
    ];
    let command = "tar czf archive 2.sql; sha256sum archive > digest";
    let (scratch, archive) = packed(&files, command);
    let all = || {
        let plan = Restow::new("plan").current_dir(scratch.path());
        plan.args(["-D", "c", "1.sql", "archive", "3.sql"])
    };
    assert_eq!(rows_planned(all()), 2);

    let digest = fs::read_to_string(scratch.path().join("digest")).unwrap();
    let summary = all().arg("--json").run().json("summary").remove(0);
    assert_eq!(summary["inputs"].as_array().unwrap().len(), 3);
    assert_eq!(summary["inputs"][1]["sha256"], digest[..64]);
    let pipe = plan("-".as_ref()).piping(fs::read(archive).unwrap());
    let summary = pipe.arg("--json").run().json("summary").remove(0);
    assert_eq!(summary["inputs"][0]["sha256"], digest[..64]);
}

#[test]
fn an_archive_that_is_cut_anywhere_is_refused() {
    let script = small_tables(20);
    let files = [("1.sql", &*script), ("2.sql", TABLE)];
    for command in [
        "tar cf archive -b1 1.sql 2.sql",
        "tar czf archive 1.sql 2.sql",
        "zip -q archive 1.sql 2.sql",
    ] {
        let (scratch, archive) = packed(&files, command);
        plan(&archive).run().succeeds();
        let whole = fs::read(archive).unwrap();
        let mut ends: Vec<_> = (512..whole.len()).step_by(512).collect();
        ends.extend([100, whole.len() / 2, whole.len() - 1]);
        check_all(ends, |&end| {
            let cut = scratch.write("cut", &whole[..end]);
            plan(&cut).run().exits(3).says("cut");
        });
    }

    let (_scratch, archive) = packed(&files, "tar cf - -b1 1.sql 2.sql | head -c -1024 > archive");
    plan(&archive).run().exits(3).says("blocks that end a tar");
    let run = plan(&archive).arg("--allow-incomplete").run();
    run.succeeds().says("cut short");
}

#[test]
fn what_cannot_be_trusted_in_an_archive_is_named() {
    let files = [("1.sql", TABLE), ("2.sql", ROW)];
    let cases = [
        ("zip -q -P secret archive 1.sql", "1.sql is encrypted"),
        (
            "zip -q0 archive *.sql; sed -i s/INSERT/INSERt/ archive.zip",
            "archive:2.sql is damaged: its CRC",
        ),
        (
            "zip -q0 archive *.sql; sed -i s/2.sql/1.sql/g archive.zip",
            "twice",
        ),
        (
            "zip -q a 1.sql; zip -q b 2.sql; cat a.zip b.zip > archive",
            "two archives",
        ),
        (
            "ln -s 2.sql 3.sql; zip -qy archive *.sql",
            "3.sql is a symbolic link",
        ),
        (
            "ln -s 2.sql 3.sql; tar cf archive *.sql",
            "3.sql is a symbolic link",
        ),
        (
            "mkfifo 3.sql; tar cf archive *.sql",
            "3.sql is not a regular file",
        ),
        ("truncate -s 1M 2.sql; tar cSf archive *.sql", "sparse"),
        (
            "truncate -s 1M 2.sql; tar cSf archive --format=pax *.sql",
            "sparse",
        ),
        (
            "tar cf archive 1.sql; tar rf archive 1.sql",
            "1.sql is in it twice",
        ),
        (
            "tar cf a 1.sql; tar cf b 2.sql; cat a b > archive",
            "two archives",
        ),
        (
            "tar cf archive *.sql; sed -i s/2.sql/3.sql/ archive",
            "checksum",
        ),
        (
            "mkdir d; cd d; tar cPf ../archive ../1.sql",
            "has .. in its name",
        ),
        (
            "mkdir d; mv 2.sql d; tar cf archive 1.sql d",
            "archive:d/2.sql is not loaded",
        ),
        (
            "mv 2.sql rows; tar cf archive 1.sql rows",
            "archive:rows is not loaded",
        ),
        (
            "mv 2.sql 2.dump; zip -q archive 1.sql 2.dump",
            "archive:2.dump is not loaded",
        ),
        (
            "tar cf more 2.sql; mkdir d; mv 1.sql d; tar cf archive d more",
            "archive:more is not loaded",
        ),
        (
            "mv 2.sql .2.sql; tar cf archive 1.sql .2.sql",
            "archive:.2.sql is not loaded",
        ),
        (
            "mv 2.sql 2.bak; tar cf archive 1.sql 2.bak",
            "archive:2.bak is not loaded",
        ),
        (
            "mkdir -p a/b/c/d/e/f; mv 2.sql a/b/c/d/e/f; tar cf archive 1.sql a",
            "f/2.sql is not loaded",
        ),
        (
            "echo oops >> 2.sql; tar cf archive *.sql",
            "archive:2.sql:2",
        ),
        (
            "mkdir a b; mv 1.sql a; mv 2.sql b; tar cf archive a b",
            "holds no .sql files",
        ),
        (
            "cp 1.sql archive; for i in 1 2 3 4 5; do tar cf x archive; mv x archive; done",
            "nested",
        ),
    ];
    check_all(cases, |(command, cause)| {
        let (_scratch, archive) = packed(&files, command);
        plan(&archive).run().exits(3).says(cause);
    });
}

#[test]
fn a_zip_may_use_deflate64_and_backslashes_as_windows_does() {
    let script = [TABLE, &ROW.replace('a', &"a".repeat(100))].concat();
    let files = [
        ("d/1.sql", &*script),
        ("d/2.sql", "source 3.txt\n"),
        ("d/3.txt", ROW),
    ];
    let command = r"zip -q archive d/*; sed -i 's,d/\([123]\),d\\\1,g' archive.zip";
    let (scratch, archive) = packed(&files, command);
    let mut bytes = fs::read(archive).unwrap();
    assert!(memchr::memmem::find(&bytes, br"d\1.sql").is_some());
    // The two methods differ only in longer matches than this text has.
    let index = memchr::memmem::find(&bytes, b"PK\x01\x02").unwrap();
    for method in [8, index + 10] {
        assert_eq!(bytes[method], 8);
        bytes[method] = 9;
    }
    assert_eq!(rows_planned(plan(&scratch.write("windows", bytes))), 2);
}

#[test]
fn a_hard_link_is_the_file_that_it_links_to() {
    let files = [
        ("1.sql", "CREATE TABLE t (id INT, v TEXT);\n"),
        ("2.sql", ROW),
    ];
    let (_scratch, archive) = packed(&files, "ln 2.sql 3.sql; tar cf archive *.sql");
    assert_eq!(rows_planned(plan(&archive)), 2);
}

#[test]
fn sizes_that_a_header_only_claims_cost_no_memory() {
    let scratch = Scratch::default();
    for (kind, cause) in [
        (tar::EntryType::GNULongName, "header is too long"),
        (tar::EntryType::Regular, "cut short"),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_path("1.sql").unwrap();
        header.set_entry_type(kind);
        header.set_size(1 << 60);
        header.set_cksum();
        let mut bytes = header.as_bytes().to_vec();
        bytes.resize(18 << 20, b'x');
        let archive = scratch.write("archive", gzip(&bytes));
        plan(&archive).run().exits(3).says(cause);
    }
}

#[test]
fn a_name_that_is_damaged_in_a_zips_index_is_refused() {
    let (_scratch, zip) = packed(
        &[("one.sql", "DO 1;"), ("two.sql", "DO 2;")],
        "zip -q archive *.sql",
    );
    let mut bytes = fs::read(&zip).unwrap();
    let in_index = memchr::memmem::rfind(&bytes, b"two.sql").unwrap();
    bytes[in_index] = b'a';
    fs::write(&zip, bytes).unwrap();
    plan(&zip).run().exits(3).says("has another name too");
}
