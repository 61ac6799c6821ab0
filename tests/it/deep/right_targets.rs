//! What the client has loaded never differs, and is judged wherever the dump determines it.

use super::{assert_all_same, deep, every_type, note, objects_with};
use crate::harness::{Scratch, check_all, file_name, on_each_server, sql_files, test_file};
use crate::samples::shop;
use crate::server::Flavor;

#[test]
fn every_corpus_file_passes_after_the_clients_load() {
    on_each_server(|db| {
        let mut files = sql_files(&test_file("corpus"));
        files.extend(
            sql_files(&test_file("corpus/as-saved"))
                .into_iter()
                .filter(|file| !file_name(file).ends_with(".clean.sql")),
        );
        files.retain(|file| {
            db.flavor == Flavor::MariaDb || !file_name(file).ends_with(".mariadb.sql")
        });
        check_all(files, |file| {
            db.wipe();
            let clean = file.with_extension("clean.sql");
            db.client_load(if clean.exists() { &clean } else { file });
            let run = db.assert_untouched(db.verify().args(["--deep", "--json"]).arg(file), 0);
            // Its dynamic SQL could do anything, and so cannot be run again.
            if file_name(file) != "prepared-statements-and-call.sql" {
                assert_all_same(&run);
            }
        });
    });
}

#[test]
fn every_type_passes_as_written_by_hand_and_as_dumped() {
    let styles: [&[&str]; 5] = [
        &[],
        &["--hex-blob", "--complete-insert"],
        &["--skip-tz-utc", "--skip-extended-insert"],
        &["--default-character-set=latin1", "--hex-blob", "--replace"],
        &["--compact", "--hex-blob"],
    ];
    let scratch = Scratch::default();
    on_each_server(|db| {
        db.client_load(&every_type());
        assert_all_same(&deep(db, &every_type()));
        db.execute("DELETE FROM c.texts WHERE size + 0 = 0; DELETE FROM c.times WHERE id = 3");
        let dumps = styles.map(|style| db.dump(&[style, &["c"]].concat()));
        for dump in dumps {
            let dump = scratch.write("dump.sql", dump);
            db.wipe();
            let lenient = scratch.write(
                "lenient.sql",
                [&b"SET sql_mode='';\n"[..], &std::fs::read(&dump).unwrap()].concat(),
            );
            db.client_load(&lenient);
            assert_all_same(&deep(db, &lenient));
        }
    });
}

#[test]
fn what_the_dump_does_not_determine_is_not_judged_column_by_column() {
    let script = "SET time_zone = '+00:00';
        CREATE TABLE stamped (id INT PRIMARY KEY, name TEXT, made DATETIME(6), token CHAR(36));
        INSERT INTO stamped VALUES (1, 'a', NOW(6), UUID()), (2, 'b', NOW(6), UUID());
        CREATE TABLE defaulted (id INT AUTO_INCREMENT PRIMARY KEY, n INT DEFAULT 7, name TEXT,
            made TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6));
        INSERT INTO defaulted (name) VALUES ('a'), ('b');
        CREATE TABLE drawn (id INT PRIMARY KEY, lot DOUBLE);
        INSERT INTO drawn VALUES (1, RAND());
        CREATE TABLE copied AS SELECT id, UPPER(name) AS name FROM stamped;
        CREATE EVENT soon ON SCHEDULE EVERY 1 DAY STARTS NOW() + INTERVAL 1 DAY DO DO 1;
        CREATE EVENT past ON SCHEDULE AT '2001-01-01' DO DO 1;";
    let scratch = Scratch::default();
    let script = scratch.write("seed.sql", script);
    on_each_server(|db| {
        db.client_load(&script);
        db.execute("SET time_zone = '+00:00'; ALTER EVENT c.soon ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01'");
        let run = deep(db, &script).succeeds();
        assert_eq!(
            objects_with(&run, "not_judged"),
            ["stamped", "defaulted", "drawn", "past"],
            "{run}"
        );
        assert!(
            note(&run, "stamped").contains("columns made, token other values"),
            "{run}"
        );
        assert!(
            note(&run, "defaulted").contains("column made other values"),
            "{run}"
        );
        assert!(note(&run, "drawn").contains("column lot"), "{run}");

        db.execute("UPDATE c.stamped SET name = 'x' WHERE id = 2; UPDATE c.defaulted SET n = 8 WHERE id = 1");
        let run = deep(db, &script).exits(5);
        assert_eq!(
            objects_with(&run, "differs"),
            ["stamped", "defaulted"],
            "{run}"
        );
        assert!(
            note(&run, "stamped").contains("id=2 differs in column name"),
            "{run}"
        );
        assert!(
            note(&run, "defaulted").contains("id=1 differs in column n"),
            "{run}"
        );
    });
}

#[test]
fn rows_for_tables_that_the_dump_does_not_create_are_judged_if_they_are_all() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        db.client_load(&shop());
        db.execute("DROP TRIGGER c.note_order");
        let rows = scratch.write(
            "rows.sql",
            db.dump(&["--no-create-info", "c", "customer", "orders"]),
        );
        assert_all_same(&deep(db, &rows));
        db.execute("UPDATE c.orders SET total = 1 WHERE id = 3; INSERT INTO c.customer (name) VALUES ('earlier')");
        deep(db, &rows)
            .exits(5)
            .reports("orders", "differs")
            .reports("customer", "not_judged");
    });
}

#[test]
fn it_follows_new_names_filters_and_renamed_tables() {
    let script = "CREATE DATABASE c_prod; USE c_prod;
        CREATE TABLE draft (id INT PRIMARY KEY, v TEXT); INSERT INTO draft VALUES (1, 'a');
        RENAME TABLE draft TO kept;
        CREATE TABLE left_out (id INT); INSERT INTO left_out VALUES (1);
        CREATE FUNCTION f() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM c_prod.kept);
        CREATE VIEW v AS SELECT c_prod.f(), v FROM c_prod.kept;
        CREATE EVENT e ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO 1;";
    let flags = [
        "--rename",
        "c_prod=c_copy",
        "--exclude",
        "left_out",
        "--disable-events",
    ];
    let scratch = Scratch::default();
    let script = scratch.write("prod.sql", script);
    on_each_server(|db| {
        db.restore().args(flags).arg(&script).run().succeeds();
        let verify = || {
            db.verify()
                .args(["--deep", "--json"])
                .args(flags)
                .arg(&script)
                .run()
        };
        assert_all_same(&verify().reports("kept", "same"));
        db.execute("UPDATE c_copy.kept SET v = 'b'");
        let run = verify().exits(5);
        assert_eq!(objects_with(&run, "differs"), ["kept"], "{run}");

        // Only a dump that makes the whole database rules other tables out.
        db.wipe();
        db.client_load(&script);
        db.execute("CREATE TABLE c_prod.stray (id INT)");
        let run = deep(db, &script).exits(5);
        assert_eq!(note(&run, "c_prod"), "table stray is not in the dump");
    });
}

#[test]
fn rows_that_were_read_through_a_merge_table_are_the_same() {
    let script = "CREATE TABLE part (n INT) ENGINE=MyISAM;
        INSERT INTO part VALUES (1), (2);
        CREATE TABLE whole (n INT) ENGINE=MERGE UNION=(part);
        CREATE TABLE counted (n INT);
        INSERT INTO counted SELECT COUNT(*) FROM whole;";
    let scratch = Scratch::default();
    let script = scratch.write("merge.sql", script);
    on_each_server(|db| {
        db.client_load(&script);
        deep(db, &script).succeeds().reports("counted", "same");
    });
}
