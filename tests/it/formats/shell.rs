//! MySQL Shell's dumps: a real one of version 1.0, and ones of 2.0 that the tests write from a server's rows.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::shell_writer::{self, DEFAULT, Style};
use super::{
    assert_is_split_and_resumed, assert_takes_every_option, copy_of, cut_before, edit,
    load_large_source, load_source, plan, sh,
};
use crate::harness::{Db, Scratch, check_all, on_each_own_server, on_own_server};
use crate::real_dumps::dumps;
use crate::server::Flavor;
use crate::state::quote_name;

const PLAIN: Style = Style {
    extension: "tsv",
    ..DEFAULT
};

fn dumped(db: &Db, style: Style) -> Scratch {
    let dump = Scratch::default();
    shell_writer::write(db, dump.path(), style);
    dump
}

fn edit_json(file: &Path, change: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    change(&mut value);
    fs::write(file, value.to_string()).unwrap();
}

#[test]
fn a_dump_restores_its_source_without_local_infile() {
    on_each_own_server(|db| {
        load_source(db);
        let (expected, dump) = (db.snapshot(), dumped(db, DEFAULT));
        // Shell's loader does not add to tables that exist either.
        db.assert_untouched(db.connected("restore").arg(dump.path()), 1);

        db.drop_databases();
        db.execute("SET GLOBAL local_infile = 0");
        let run = db.connected("restore").arg(dump.path()).run();
        db.execute("SET GLOBAL local_infile = 1");
        db.assert_state(&expected, run.succeeds().says("accounts and grants"));
        assert_eq!(db.count("mysql.user WHERE user = 'c_nobody'"), 0);
        assert_takes_every_option(db, dump.path());
    });
}

#[test]
fn every_dialect_restores_its_source() {
    let csv = Style {
        field_end: ",",
        quote: "\"",
        line_end: "\r\n",
        extension: "csv.gz",
        ..DEFAULT
    };
    let styles = [
        csv,
        Style {
            field_end: "\t",
            extension: "tsv",
            rows_in_chunk: None,
            ..csv
        },
        Style {
            line_end: "\n",
            has_multifile_ddl: true,
            ..csv
        },
        Style {
            line_end: "\n",
            escape: "",
            ..csv
        },
        Style {
            field_end: "|;",
            line_end: "<end>",
            escape: "^",
            extension: "txt",
            decoder: "UNHEX",
            ..DEFAULT
        },
    ];
    on_own_server(Flavor::MariaDb, |db| {
        load_source(db);
        let expected = db.snapshot();
        let dumps = styles.map(|style| dumped(db, style));
        for dump in &dumps {
            db.assert_restores(db.connected("restore").arg(dump.path()), &expected);
        }

        db.wipe();
        db.execute(
            "CREATE TABLE c.t (v TEXT CHARSET utf8mb4); INSERT INTO c.t VALUES ('表示\\\\')",
        );
        let expected = db.snapshot();
        let dump = dumped(
            db,
            Style {
                charset: "sjis",
                ..DEFAULT
            },
        );
        sh(dump.path(), "tar czf .dump.tgz *");
        db.assert_restores(
            db.connected("restore").arg(dump.path().join(".dump.tgz")),
            &expected,
        );
    });
}

#[test]
fn events_and_triggers_come_after_all_rows() {
    on_own_server(Flavor::MariaDb, |db| {
        load_source(db);
        for has_multifile_ddl in [false, true] {
            let dump = dumped(
                db,
                Style {
                    has_multifile_ddl,
                    ..DEFAULT
                },
            );
            let objects = plan(dump.path())
                .arg("--json")
                .run()
                .succeeds()
                .json("object");
            let mut kinds = Vec::from_iter(
                objects
                    .iter()
                    .map(|object| object["kind"].as_str().unwrap()),
            );
            kinds.dedup();
            assert!(
                kinds.ends_with(&["table", "view", "trigger", "event"]),
                "{kinds:?}"
            );
        }
    });
}

#[test]
fn a_dump_of_tables_alone_goes_into_the_database_that_is_named() {
    on_own_server(Flavor::MariaDb, |db| {
        db.execute("CREATE TABLE c.t (id INT); INSERT INTO c.t VALUES (1), (2), (3)");
        let dump = dumped(db, DEFAULT);
        edit_json(&dump.path().join("@.json"), |json| {
            json["tableOnly"] = true.into()
        });
        fs::remove_file(dump.path().join("c.sql")).unwrap();
        db.drop_databases();
        db.execute("CREATE DATABASE c_other");
        let restore = db.connected("restore").args(["-D", "c_other"]);
        restore.arg(dump.path()).run().succeeds();
        assert_eq!(db.databases(), ["c_other"]);
        assert_eq!(db.count("c_other.t"), 3);
        db.connected("restore").arg(dump.path()).run().succeeds();
        assert_eq!(db.count("c.t"), 3);
    });
}

#[test]
fn rows_alone_go_into_the_targets_tables_and_must_fit_them() {
    on_own_server(Flavor::MariaDb, |db| {
        db.execute("CREATE TABLE c.t (id INT, v TEXT); INSERT INTO c.t VALUES (1, 'long')");
        let dump = dumped(db, DEFAULT);
        for name in ["c", "c@t"] {
            let json = dump.path().join(format!("{name}.json"));
            edit_json(&json, |json| json["includesDdl"] = false.into());
            fs::remove_file(json.with_extension("sql")).unwrap();
        }
        db.execute("TRUNCATE c.t");
        db.restore().arg(dump.path()).run().succeeds();
        assert_eq!(db.rows("SELECT * FROM c.t"), [["1", "long"]]);
        db.execute("TRUNCATE c.t; ALTER TABLE c.t MODIFY v CHAR(2)");
        let run = db.restore().arg(dump.path()).run().exits(1);
        run.says("unchanged").points_at("c@t@@0.tsv.zst", 1);
    });
}

#[test]
fn a_dump_that_is_not_whole_or_not_understood_is_refused() {
    on_own_server(Flavor::MariaDb, |db| {
        load_source(db);
        let whole = dumped(db, PLAIN);
        let refused = |damage: &dyn Fn(&Path), cause: &str| {
            let dump = copy_of(whole.path());
            damage(dump.path());
            plan(dump.path()).run().exits(3).says(cause);
        };
        let needed = [
            "@.json",
            "@.done.json",
            "c.json",
            "c.sql",
            "c@orders.json",
            "c@orders.sql",
            "c@orders.triggers.sql",
            "c@spending.sql",
            "c@spending.pre.sql",
        ];
        check_all(needed, |name| {
            refused(&|dump| fs::remove_file(dump.join(name)).unwrap(), name)
        });
        let commands = [
            (
                "rm c@orders@0.tsv",
                "c@orders.tsv, or its first chunk, is missing",
            ),
            ("rm c@orders@@1.tsv", "chunk 1 of c@orders.tsv is missing"),
            ("rm c@parted@p2@@0.tsv", "c@parted@p2.tsv"),
            (
                "cp c@orders@0.tsv c@orders@7.tsv",
                "c@orders@7.tsv is not loaded",
            ),
            ("cp c@orders.sql c@other.sql", "c@other.sql is not loaded"),
            ("sed -i 2d c@orders@0.tsv", "cut short"),
            ("truncate -s -2 c@orders@0.tsv", "cut short"),
            ("sed -i 2p c@orders@0.tsv", "the dump records"),
            ("sed -i 2s/4.25/4x25/ c@orders@0.tsv", "c@orders@0.tsv:2"),
            ("sed -i '2s/\t/ /' c@orders@0.tsv", "has 2 fields"),
            ("sed -i s/AP8n/AP_n/ c@customer@0.tsv", "is not Base64"),
            ("truncate -s 40 c@orders.json", "cut short"),
            ("echo '[[[' > c.json", "not the JSON"),
        ];
        check_all(commands, |(command, cause)| {
            refused(&|dump| sh(dump, command), cause)
        });
        let cuts = [
            ("c.sql", "/*!50106 CREATE"),
            ("c.sql", "CREATE DEFINER=`root`@`localhost` PROCEDURE"),
            ("c.sql", "  DELETE FROM"),
            ("c@orders.sql", "CREATE"),
            ("c@orders.triggers.sql", "DELIMITER"),
            ("c@spending.sql", "CREATE"),
        ];
        check_all(cuts, |(name, text)| {
            refused(&|dump| cut_before(&dump.join(name), text), name)
        });
        let edits = [
            ("@.json", "2.0.1", "3.0.0", "version 3.0.0"),
            (
                "@.json",
                "partition_awareness",
                "innodb_vector_store",
                "innodb_vector_store",
            ),
            (
                "@.json",
                "\"tzUtc\"",
                "\"redirectedDumpDir\": \"real\", \"tzUtc\"",
                "folder real",
            ),
            (
                "@.json",
                "utf8mb4",
                "utf8; DROP DATABASE c",
                "not the name of a character set",
            ),
            (
                "c.json",
                "\"c@orders\"",
                "\"../c@orders\"",
                "../c@orders.json is missing",
            ),
            ("c@customer.json", "FROM_BASE64", "SLEEP", "does not run"),
            ("c@customer.json", "\"\\n\"", "\"\"", "terminators"),
        ];
        check_all(edits, |(name, old, new, cause)| {
            refused(&|dump| edit(&dump.join(name), old, new), cause)
        });
        let numbers = [
            ("tableRows", 3, "3 rows"),
            ("tableRows", 5, "5 rows"),
            ("tableDataBytes", 9, "9 bytes"),
        ];
        check_all(numbers, |(field, number, cause)| {
            let change = |json: &mut Value| json[field]["c"]["orders"] = json!(number);
            refused(&|dump| edit_json(&dump.join("@.done.json"), change), cause);
        });

        // Version 1.0.0 records only each table's bytes, and each file's in its index.
        for (command, cause) in [("true", "cut short"), ("rm *.idx", "bytes of rows")] {
            let as_first_version = |dump: &Path| {
                edit_json(&dump.join("@.done.json"), |json| {
                    *json = json!({"tableDataBytes": json["tableDataBytes"]});
                });
                sh(dump, command);
                plan(dump).run().succeeds();
                sh(dump, "sed -i 2d c@orders@0.tsv");
            };
            refused(&as_first_version, cause);
        }
    });
}

#[test]
fn one_large_file_is_split_among_tasks_and_resumed() {
    on_own_server(Flavor::MariaDb, |db| {
        load_large_source(db);
        let dump = dumped(
            db,
            Style {
                rows_in_chunk: None,
                ..DEFAULT
            },
        );
        assert_is_split_and_resumed(db, dump.path());
    });
}

#[test]
fn an_instance_that_shell_8_0_21_dumped() {
    let Some(dumps) = dumps() else { return };
    let counts = fs::read_to_string(dumps.join("shell/rows.tsv")).unwrap();
    on_each_own_server(|db| {
        db.drop_databases();
        let restore = db
            .connected("restore")
            .arg("--translate")
            .arg(dumps.join("shell/instance-8.0.21.tar.gz"));
        restore.run().succeeds().says("accounts and grants");
        for line in counts.lines() {
            let fields = Vec::from_iter(line.split('\t'));
            let name = |field| quote_name(&serde_json::from_str::<String>(field).unwrap());
            let table = format!("{}.{}", name(fields[0]), name(fields[1]));
            assert_eq!(db.count(&table).to_string(), fields[2], "{table}");
        }
        assert_eq!(
            db.count("information_schema.views WHERE table_schema NOT IN ('mysql', 'sys')"),
            14
        );
        assert_eq!(
            db.count("information_schema.triggers WHERE trigger_schema <> 'sys'"),
            17
        );
        assert_eq!(
            db.value("SELECT HEX(MAX(c2 + 0)) FROM xtest.t_bit"),
            "FFFFFFFFFFFFFFFF"
        );
        assert_eq!(
            db.value("SELECT Name FROM world.City WHERE ID = 206"),
            "São Paulo"
        );
    });
}
