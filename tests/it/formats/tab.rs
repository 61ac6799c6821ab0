//! `mysqldump --tab` and `mariadb-dump --dir`, from the real dumpers. The source database is the reference.

use std::fs;
use std::path::Path;

use super::{
    assert_is_split_and_resumed, assert_takes_every_option, copy_of, cut_before, load_large_source,
    load_source, plan, sh,
};
use crate::harness::{Db, Scratch, check_all, fresh_server, on_own_server};
use crate::server::{Build, Flavor};

const ONLY_ON_MARIADB: &str = "CREATE TABLE c.addresses (id UUID PRIMARY KEY, host INET6);
    INSERT INTO c.addresses VALUES ('123e4567-e89b-12d3-a456-426655440000', '2001:db8::1')";

/// Dumps `c` into a new folder. What the dumper prints is lost.
fn dumped(db: &Db, flags: &[&str]) -> Scratch {
    let dump = Scratch::default();
    db.dump(&[&["--tab", dump.path().to_str().unwrap(), "c"], flags].concat());
    dump
}

fn assert_round_trip(db: &Db, folder: &Path) {
    let expected = db.snapshot();
    let printed = db.dump(&[
        "--tab",
        folder.to_str().unwrap(),
        "--routines",
        "--events",
        "c",
    ]);
    fs::write(folder.join("printed.sql"), printed).unwrap();
    db.drop_databases();
    let run = db.connected("restore").arg(folder).run();
    db.assert_state(&expected, run.succeeds().says("no row counts"));
    assert_takes_every_option(db, folder);
}

#[test]
fn mariadb_tab_restores_its_source() {
    on_own_server(Flavor::MariaDb, |db| {
        load_source(db);
        db.execute(ONLY_ON_MARIADB);
        assert_round_trip(db, Scratch::default().path());
    });
}

#[test]
fn mysql_tab_restores_its_source() {
    let folder = Scratch::default();
    let flag = format!("--secure-file-priv={}", folder.path().display());
    let Some(server) = fresh_server(Build::MySql, &[&flag]) else {
        return;
    };
    let db = Db::on(&server);
    load_source(&db);
    db.execute("CREATE TABLE c.`.hidden` SELECT 1 AS id");
    assert_round_trip(&db, folder.path());
}

#[test]
fn mariadb_dir_restores_each_database_also_from_a_zip() {
    on_own_server(Build::MariaDb11, |db| {
        load_source(db);
        db.execute(ONLY_ON_MARIADB);
        db.execute(
            "USE c; DROP EVENT nightly; DROP FUNCTION with_tax; DROP PROCEDURE clear_audit;
             CREATE TABLE near (v VECTOR(2)); INSERT INTO near VALUES (VEC_FromText('[1,2]'));
             CREATE DATABASE `c_a-b`; CREATE TABLE `c_a-b`.t SELECT 1 AS id;
             CREATE VIEW `c_a-b`.z AS SELECT * FROM `c_a-b`.t; CREATE VIEW a AS SELECT * FROM `c_a-b`.z",
        );
        let (expected, scratch) = (db.snapshot(), Scratch::default());
        let folder = scratch.path().join("dump");
        fs::create_dir(&folder).unwrap();
        db.dump(&[
            "--dir",
            folder.to_str().unwrap(),
            "--databases",
            "c",
            "c_a-b",
        ]);
        sh(scratch.path(), "zip -qr dump.zip dump");
        for input in [folder, scratch.path().join("dump.zip")] {
            db.assert_restores(db.connected("restore").arg(input), &expected);
        }
    });
}

#[test]
fn the_dumpers_options_are_followed_or_asked_for() {
    on_own_server(Flavor::MariaDb, |db| {
        // Its values would be the same bytes if they were "é", converted to UTF-8.
        let source = "USE c; CREATE TABLE t (id INT, v TEXT, stamp TIMESTAMP NULL) CHARSET latin1;
            INSERT INTO t VALUES (1, 'Ã©,\"', '2021-01-01'), (2, NULL, NULL);
            CREATE TRIGGER doubled BEFORE INSERT ON t FOR EACH ROW SET NEW.id = 2 * NEW.id";
        db.execute(source);
        let expected = db.snapshot();
        let as_stored = ["--default-character-set", "binary"];
        let cases: [(&[&str], &str, &[&str]); 7] = [
            (&[], "does not say whether", &as_stored),
            (&["--compact"], "does not say whether", &as_stored),
            (
                &["--default-character-set=utf8mb4"],
                "does not say whether",
                &["--default-character-set", "utf8"],
            ),
            (
                &[
                    "--default-character-set=latin1",
                    "--skip-comments",
                    "--skip-tz-utc",
                ],
                "",
                &[],
            ),
            (
                &["--default-character-set=binary", "--add-drop-trigger"],
                "",
                &[],
            ),
            (
                &["--default-character-set=binary", "--fields-terminated-by=,"],
                "has 1 fields",
                &["--csv-separator", ","],
            ),
            (
                &[
                    "--default-character-set=binary",
                    "--fields-optionally-enclosed-by=\"",
                ],
                "seems to be in quotes",
                &["--csv-quote", "\""],
            ),
        ];
        let dumps = cases.map(|(dumper_flags, ..)| dumped(db, dumper_flags));
        let with_returns = dumped(db, &["--lines-terminated-by=0x0d0a"]);
        for ((_, doubt, flags), dump) in cases.iter().zip(&dumps) {
            if !doubt.is_empty() {
                plan(dump.path())
                    .run()
                    .exits(3)
                    .says(doubt)
                    .points_at("t.txt", 1);
            }
            db.assert_restores(db.restore().args(*flags).arg(dump.path()), &expected);
        }
        plan(with_returns.path()).run().exits(3).says("CRLF");

        db.wipe();
        db.execute("CREATE TABLE c.wide (v TEXT CHARSET utf16); INSERT INTO c.wide VALUES ('ऊ'); CREATE TABLE c.t SELECT 1 AS id");
        let dump = dumped(db, &[]);
        plan(dump.path()).run().exits(3).says("wide.txt:1");
        db.execute("CREATE DATABASE c_other");
        let restore = db
            .connected("restore")
            .args(["-D", "c_other", "--exclude", "*.wide"]);
        restore.arg(dump.path()).run().succeeds();
        assert_eq!(db.count("c_other.t"), 1);
    });
}

#[test]
fn a_dump_that_is_not_whole_is_refused() {
    on_own_server(Flavor::MariaDb, |db| {
        load_source(db);
        let whole = dumped(db, &[]);
        let commands = [
            ("rm orders.txt", "orders.txt is missing"),
            ("rm orders.sql", "orders.txt is not loaded"),
            ("truncate -s 0 orders.sql", "orders.sql"),
            ("truncate -s 0 spending.sql", "spending.sql"),
            ("truncate -s -1 orders.txt", "cut short"),
            ("gzip orders.txt; truncate -s -4 orders.txt.gz", "cut short"),
            ("gzip -k orders.txt", "in two forms"),
            ("echo 5 >> orders.txt", "orders.txt:5"),
        ];
        check_all(commands, |(command, cause)| {
            let dump = copy_of(whole.path());
            sh(dump.path(), command);
            plan(dump.path()).run().exits(3).says(cause);
        });
        let cuts = [
            ("orders.sql", "CREATE TABLE"),
            ("orders.sql", "/*!40103 SET TIME_ZONE=@OLD"),
            ("orders.sql", "DELIMITER ;;"),
            ("orders.sql", "END"),
            ("spending.sql", "/*!50001 CREATE"),
        ];
        check_all(cuts, |(name, text)| {
            let dump = copy_of(whole.path());
            cut_before(&dump.path().join(name), text);
            plan(dump.path()).run().exits(3).says(name);
        });
    });
}

#[test]
fn one_large_file_is_split_among_tasks_and_resumed() {
    on_own_server(Flavor::MariaDb, |db| {
        load_large_source(db);
        assert_is_split_and_resumed(db, dumped(db, &[]).path());
    });
}

#[test]
fn what_the_dumper_printed_goes_to_its_own_database() {
    on_own_server(Build::MariaDb11, |db| {
        db.execute(
            "CREATE DATABASE `c_a-b`; CREATE TABLE `c_a-b`.t SELECT 1 AS id; CREATE PROCEDURE `c_a-b`.p() DO 1;
             CREATE SEQUENCE `c_a-b`.s; CREATE TABLE c.t SELECT 2 AS id; CREATE PROCEDURE c.q() DO 2",
        );
        let expected = db.snapshot();
        let both = Scratch::default();
        let printed = db.dump(&[
            "--dir",
            both.path().to_str().unwrap(),
            "--routines",
            "--databases",
            "c",
            "c_a-b",
        ]);
        both.write("printed.sql", printed);
        db.assert_restores(db.connected("restore").arg(both.path()), &expected);

        // The folder in an archive is no database, and -D still counts.
        let scratch = Scratch::default();
        let folder = scratch.path().join("backup");
        fs::create_dir(&folder).unwrap();
        let printed = db.dump(&["--tab", folder.to_str().unwrap(), "--routines", "c_a-b"]);
        fs::write(folder.join("printed.sql"), printed).unwrap();
        sh(scratch.path(), "tar cf backup.tar backup");
        db.wipe();
        db.restore()
            .arg(scratch.path().join("backup.tar"))
            .run()
            .succeeds();
        assert_eq!(db.databases(), ["c"]);
        db.execute("CALL c.p(); DO NEXTVAL(c.s)");
    });
}

#[test]
fn a_cut_between_two_triggers_is_refused_and_a_whole_server_is_not() {
    on_own_server(Build::MariaDb11, |db| {
        db.execute(
            "USE c; CREATE TABLE t (id INT); CREATE TRIGGER one BEFORE INSERT ON t FOR EACH ROW DO 1;
             CREATE TRIGGER two AFTER INSERT ON t FOR EACH ROW DO 2",
        );
        let dump = dumped(db, &[]);
        plan(dump.path()).run().succeeds();
        let text = fs::read_to_string(dump.path().join("t.sql")).unwrap();
        dump.write(
            "t.sql",
            &text[..text.rfind("/*!50003 SET @saved_sql_mode").unwrap()],
        );
        plan(dump.path()).run().exits(3).says("t.sql is cut short");

        let server = Scratch::default();
        db.dump(&["--dir", server.path().to_str().unwrap(), "--all-databases"]);
        plan(server.path())
            .args(["--exclude", "mysql.*"])
            .run()
            .succeeds();
    });
}
