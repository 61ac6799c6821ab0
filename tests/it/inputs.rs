//! Compression, pipes, several files, and input that is damaged or is not SQL.

use std::fs;
use std::io::Write;
use std::process::Command;

use crate::binary::{Restow, binary_path};
use crate::harness::{Scratch, check_all, on_each_server, skip};
use crate::samples::{gzip, shop_dump, small_tables, zstd};
use crate::server::find_program;

type Compressor = fn(&[u8]) -> Vec<u8>;

/// What a compressor's command line makes of the bytes.
fn through(program: &str, flags: &str, bytes: &[u8]) -> Vec<u8> {
    let scratch = Scratch::default();
    let output = Command::new(program)
        .arg(flags)
        .arg(scratch.write("plain", bytes))
        .output()
        .unwrap();
    assert!(output.status.success());
    output.stdout
}

fn compressors() -> Vec<(&'static str, Compressor)> {
    let mut all: Vec<(_, Compressor)> = vec![("gzip", gzip), ("zstd", zstd)];
    let programs: [(_, Compressor); 3] = [
        ("xz", |bytes| through("xz", "-1c", bytes)),
        ("bzip2", |bytes| through("bzip2", "-1c", bytes)),
        ("lz4", |bytes| through("lz4", "-1c", bytes)),
    ];
    for (name, compress) in programs {
        match find_program(name) {
            Some(_) => all.push((name, compress)),
            None => skip(&format!("{name} is not installed")),
        }
    }
    all
}

/// Megabytes that hardly compress, so that they must reach the spool.
fn noisy_script() -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut script = String::from("CREATE TABLE noise (id INT PRIMARY KEY, v MEDIUMTEXT);\n");
    for id in 0..60 {
        let text: String = (0..100_000).map(|_| rng.alphanumeric()).collect();
        script += &format!("INSERT INTO noise VALUES ({id},'{text}');\n");
    }
    script
}

#[test]
fn compression_is_recognised_by_content_in_files_and_pipes() {
    let (scratch, compressors) = (Scratch::default(), compressors());
    on_each_server(|db| {
        let dump = shop_dump(db, &scratch);
        let (expected, plain) = (db.reference(&dump), fs::read(&dump).unwrap());
        db.assert_restores(db.restore().arg("-").piping(plain.clone()), &expected);
        db.assert_restores(
            db.restore().arg("-").stdin(fs::File::open(&dump).unwrap()),
            &expected,
        );
        db.assert_restores(
            db.restore().arg("/dev/stdin").piping(plain.clone()),
            &expected,
        );
        db.assert_restores(
            db.restore().arg(scratch.write("plain.sql.gz", &plain)),
            &expected,
        );
        for (name, compress) in &compressors {
            // Several members, cut wherever the cuts fall, as parallel compressors write.
            let members: Vec<_> = plain.chunks(plain.len() / 3).flat_map(compress).collect();
            db.assert_restores(
                db.restore()
                    .arg(scratch.write(&format!("{name}.sql"), &members)),
                &expected,
            );
            db.assert_restores(db.restore().arg("-").piping(compress(&plain)), &expected);
        }
    });
}

#[test]
fn cut_and_corrupt_compressed_streams_are_refused() {
    let (scratch, compressors) = (Scratch::default(), compressors());
    let script = small_tables(200);
    on_each_server(|db| {
        for (name, compress) in &compressors {
            let whole = compress(script.as_bytes());
            // Without its last byte a stream may still give every statement.
            for end in [whole.len() / 2, whole.len() - 1] {
                let file = scratch.write(&format!("cut.{name}"), &whole[..end]);
                db.assert_untouched(db.restore().arg(file), 3)
                    .says(&format!("cut.{name}"));
                db.assert_untouched(db.restore().arg("-").piping(&whole[..end]), 3);
            }
        }
        let mut corrupt = gzip(script.as_bytes());
        let checksum = corrupt.len() - 6;
        corrupt[checksum] ^= 1;
        db.assert_untouched(db.restore().arg(scratch.write("corrupt.gz", corrupt)), 3);
    });
}

#[test]
fn lz4_is_read_in_its_legacy_frame_and_refused_when_cut_between_blocks() {
    let (scratch, script) = (Scratch::default(), small_tables(3));
    let plan = |bytes: &[u8]| {
        let plan = Restow::new("plan").args(["-D", "c", "--json"]);
        plan.arg(scratch.write("dump", bytes)).run()
    };
    let legacy = plan(&through("lz4", "-lc", script.as_bytes())).succeeds();
    assert_eq!(legacy.object("t2")["rows"], 2);
    // The end mark and the checksum take four bytes each.
    let frame = through("lz4", "-c", script.as_bytes());
    plan(&frame[..frame.len() - 8]).exits(3).says("cut short");
}

#[test]
fn a_dumper_that_dies_half_way_leaves_the_target_untouched() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let file = shop_dump(db, &scratch);
        db.client_load(&file); // the dump starts by dropping these tables
        let dump = fs::read(file).unwrap();
        let after = |text: &str| memchr::memmem::find(&dump, text.as_bytes()).unwrap() + text.len();
        check_all(
            [
                "Zo",
                "UNLOCK TABLES;\n",
                "CREATE TABLE `orders` (",
                "DELIMITER ;;\n",
            ],
            |cut| {
                db.assert_untouched(db.restore().arg("-").piping(&dump[..after(cut)]), 3);
            },
        );
    });
}

#[test]
fn allow_incomplete_loads_the_whole_statements() {
    let scratch = Scratch::default();
    let whole = format!(
        "-- MySQL dump 10.13  Distrib 8.4.3, for Linux (x86_64)\n/*!40101 SET NAMES utf8mb4 */;\n{}",
        small_tables(3)
    );
    let cut = format!("{whole}INSERT INTO t2 VALUES (3,'c'),(4,'cut he");
    // Two members: the whole statements, then one that ends early.
    let stream = [
        gzip(whole.as_bytes()),
        gzip(b"INSERT INTO t2 VALUES (3,'c');\n")[..16].to_vec(),
    ]
    .concat();
    on_each_server(|db| {
        let expected = db.reference(&scratch.write("whole.sql", &whole));
        for bytes in [whole.as_bytes(), cut.as_bytes(), &stream] {
            let file = scratch.write("incomplete.sql", bytes);
            db.wipe();
            db.assert_untouched(db.restore().arg(&file), 3);
            db.assert_restores(db.restore().arg("--allow-incomplete").arg(&file), &expected);
        }
    });
}

#[test]
fn the_spool_lives_in_tmpdir_and_never_outlives_the_process() {
    let (scratch, spool) = (Scratch::default(), Scratch::default());
    let script = noisy_script();
    let leftovers = || fs::read_dir(spool.path()).unwrap().count();
    on_each_server(|db| {
        let file = scratch.write("noise.sql", &script);
        let expected = db.reference(&file);
        db.assert_restores(
            db.restore()
                .arg("-")
                .env("TMPDIR", spool.path())
                .piping(script.clone()),
            &expected,
        );
        assert_eq!(leftovers(), 0);

        // The write returns only when nearly all of it has been read.
        let (reader, mut writer) = std::io::pipe().unwrap();
        let mut running = db
            .restore()
            .arg("-")
            .env("TMPDIR", spool.path())
            .stdin(reader)
            .spawn();
        writer.write_all(script.as_bytes()).unwrap();
        running.signal("KILL");
        running.wait().exits(-9);
        assert_eq!(leftovers(), 0);

        let missing = scratch.path().join("no-such-folder");
        db.assert_restores(db.restore().arg(&file).env("TMPDIR", &missing), &expected);
        db.wipe();
        let run = db
            .restore()
            .arg("-")
            .env("TMPDIR", &missing)
            .piping(script.clone())
            .run();
        assert!(matches!(run.code, 1 | 3), "{run}");
        run.says_any(&["no-such-folder", "TMPDIR"]);
        assert_eq!(db.tables("c"), [""; 0]);
    });
}

#[test]
fn a_spool_that_cannot_grow_is_a_clear_error() {
    on_each_server(|db| {
        // A limit on file size fails writes as a full disk does, and needs no privileges.
        let mut shell = Command::new("sh");
        shell
            .args(["-c", r#"trap '' XFSZ; ulimit -f 200; exec "$0" "$@""#])
            .arg(binary_path());
        let command = Restow::from_command(shell)
            .args(["restore", "--no-defaults"])
            .args(db.flags());
        let run = command.args(["-D", "c", "-"]).piping(noisy_script()).run();
        assert!(matches!(run.code, 1 | 3), "{run}");
        run.says_any(&["TMPDIR", "temporary", "spool"]);
        assert_eq!(db.tables("c"), [""; 0]);
    });
}

#[test]
fn several_files_are_one_script() {
    // Settings, the default database, the delimiter and even a statement carry over to the next file.
    let parts = [
        "SET time_zone = '+05:00'; SET @n = 7; CREATE DATABASE c_other;\nUSE c_other;\n",
        "CREATE TABLE t (n INT, at TIMESTAMP NULL);\nDELIMITER //\n",
        "",
        "INSERT INTO t VALUES (@n, '2020-01-01 00:00:00')//\nINSERT INTO t VALUES\n",
        "(8, NULL)//\n",
    ];
    let scratch = Scratch::default();
    let mut files: Vec<_> = (0..)
        .zip(parts)
        .map(|(n, part)| scratch.write(&format!("{}.sql", 9 - n), part))
        .collect();
    files[1] = scratch.write("packed.gz", gzip(parts[1].as_bytes()));
    on_each_server(|db| {
        let expected = db.reference(&scratch.write("joined.sql", parts.concat()));
        db.assert_restores(db.restore().args(&files), &expected);
    });
}

#[test]
fn damage_in_the_last_file_stops_the_first() {
    let scratch = Scratch::default();
    let good = scratch.write("good.sql", small_tables(2));
    let bad = scratch.write("bad.sql", "SELECT 1;\nINSERT INTO t0 VALUES (3,'open");
    on_each_server(|db| {
        db.assert_untouched(db.restore().arg(&good).arg(&bad), 3)
            .points_at("bad.sql", 2);
        db.assert_untouched(
            db.restore()
                .arg(&good)
                .arg(scratch.path().join("absent.sql")),
            3,
        )
        .says("absent.sql");
    });
}

#[test]
fn a_plain_directory_runs_in_natural_order() {
    let scratch = Scratch::default();
    scratch.write(
        "V1_create.sql",
        "CREATE TABLE step (id INT AUTO_INCREMENT PRIMARY KEY, file INT);\n",
    );
    for number in [10, 2, 100, 9] {
        scratch.write(
            &format!("V{number}_add.sql"),
            format!("INSERT INTO step (file) VALUES ({number});\n"),
        );
    }
    scratch.write("README.txt", "Not SQL.");
    on_each_server(|db| {
        db.restore().arg(scratch.path()).run().succeeds();
        assert_eq!(
            db.column("SELECT file FROM c.step ORDER BY id"),
            ["2", "9", "10", "100"]
        );
    });
}

#[test]
fn formats_that_are_not_read_are_named() {
    let scratch = Scratch::default();
    scratch.write("one/c.t.0.parquet", "PAR1");
    scratch.write("one/c.t-schema.sql", "CREATE TABLE t (id INT);\n");
    scratch.write("two/backupmeta", b"\x08\x01\x12\x00");
    scratch.write("two/1_2_3_write.sst", b"\x00\x01");
    scratch.write("three", b"7z\xBC\xAF\x27\x1C\x00\x04");
    scratch.write("four", b"\n-- metadata\nStarted dump at: 1\n");
    scratch.write("five", gzip(b"XBSTCK01\0E"));
    scratch.write("six", b"PGDMP\x01\x0e\x00\x04\x08\x01\x01");
    let cases: [(&str, &[&str]); 6] = [
        ("one", &["Parquet"]),
        ("two", &["BR backup", " BR "]),
        ("three", &["7-Zip"]),
        ("four", &["mydumper stream"]),
        ("five", &["xbstream"]),
        ("six", &["PostgreSQL", "pg_dump"]),
    ];
    check_all(cases, |(input, names)| {
        Restow::new("plan")
            .current_dir(scratch.path())
            .arg(input)
            .run()
            .exits(3)
            .says_any(names);
    });
}

#[test]
fn zeros_after_a_gzip_file_are_padding_and_zeros_inside_it_are_damage() {
    let member = gzip(small_tables(2).as_bytes());
    let plan = |bytes: Vec<u8>| {
        Restow::new("plan")
            .args(["-D", "c", "--json", "-"])
            .piping(bytes)
            .run()
    };
    for zeros in [1, 512, 200_000] {
        let padded = [member.clone(), vec![0; zeros]].concat();
        assert_eq!(plan(padded.clone()).succeeds().total("rows"), 4);
        plan([padded, member.clone()].concat())
            .exits(3)
            .says("damaged");
    }
}

#[test]
fn utf16_is_read_strictly_and_never_sent_as_another_character_set() {
    let utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let script = "\u{FEFF}SET NAMES latin1;\nCREATE TABLE t (v TEXT CHARSET utf8mb4);\nINSERT INTO t VALUES ('café 📦');\n";
    let scratch = Scratch::default();
    on_each_server(|db| {
        let restore = |bytes: &[u8]| db.restore().arg(scratch.write("saved.sql", bytes));
        db.assert_untouched(restore(&utf16(script)), 3)
            .says("UTF-16")
            .points_at("saved.sql", 3);

        let whole = utf16(&script.replace("latin1", "utf8mb4"));
        db.assert_untouched(restore(&whole[..whole.len() - 1]), 3)
            .says("cut short");
        let mut unpaired = whole.clone();
        unpaired[whole.len() - 9] = 0;
        db.assert_untouched(restore(&unpaired), 3)
            .says("invalid UTF-16");

        for (bytes, value) in [
            (whole, "café 📦"),
            (utf16(&script.replace("é 📦", "e")), "cafe"),
        ] {
            db.wipe();
            restore(&bytes).run().succeeds();
            assert_eq!(db.value("SELECT v FROM c.t"), value);
        }
    });
}
