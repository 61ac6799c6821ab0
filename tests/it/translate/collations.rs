//! The mapping of collations, and the keys that it makes equal.

use std::collections::BTreeSet;

use super::{changes, translating};
use crate::harness::{Db, Scratch, on_each_build, on_each_own_server, on_own_server};
use crate::server::{Build, Flavor};

fn collations_of(db: &Db) -> BTreeSet<String> {
    let query = match db.flavor {
        Flavor::MySql => "SELECT collation_name FROM information_schema.collations",
        Flavor::MariaDb => {
            "SELECT full_collation_name FROM information_schema.collation_character_set_applicability"
        }
    };
    db.column(query).into_iter().collect()
}

#[test]
fn every_servers_collations_become_ones_that_the_others_have() {
    let mut all = BTreeSet::new();
    on_each_build(|db| all.extend(collations_of(db)));
    let mut script = String::new();
    for (number, names) in Vec::from_iter(&all).chunks(200).enumerate() {
        let column = |name: &&String| {
            let charset = name.split('_').next().unwrap();
            format!("`{name}` CHAR(1) CHARACTER SET {charset} COLLATE `{name}`")
        };
        let columns = Vec::from_iter(names.iter().map(column)).join(",\n");
        script += &format!("CREATE TABLE t{number} ({columns}) ENGINE=MyISAM;\n");
    }
    let scratch = Scratch::default();
    let script = scratch.write("all.sql", script);
    on_each_build(|db| {
        translating(db)
            .arg("--skip-unsupported")
            .arg(&script)
            .run()
            .succeeds();
        let own = collations_of(db);
        let columns = "SELECT column_name, collation_name FROM information_schema.columns WHERE table_schema = 'c'";
        let pads = |name: &str| !name.contains("nopad") && !name.contains("0900");
        for row in db.rows(columns) {
            let (dumped, given) = (&row[0], &row[1]);
            if dumped != "binary" {
                assert_eq!(
                    dumped == given,
                    own.contains(dumped),
                    "{dumped} became {given}"
                );
            }
            if dumped.starts_with("utf8mb4_") && dumped.ends_with("_ai_ci") {
                let has_no_other = dumped.contains("persian") || dumped.contains("sinhala");
                assert!(
                    pads(dumped) == pads(given) || has_no_other,
                    "{dumped} became {given}"
                );
            }
        }
    });
}

#[test]
fn keys_that_collide_fail_however_the_rows_are_written() {
    let scratch = Scratch::default();
    on_each_own_server(|db| {
        for (before, verb) in [
            ("", "INSERT"),
            ("", "INSERT IGNORE"),
            ("", "REPLACE"),
            ("SET @a=RAND();", "INSERT"),
        ] {
            let script = scratch.write(
                "dump.sql",
                format!(
                    "{before}SET unique_checks=0, foreign_key_checks=0;\n\
                     CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), UNIQUE (v)) CHARSET=utf8mb4 COLLATE=utf8mb4_bin;\n\
                     {verb} INTO t VALUES (1,'a'),(2,'A');\nDO @a;\n"
                ),
            );
            db.wipe();
            let collation = ["--collation", "UTF8MB4_BIN=utf8mb4_general_ci"];
            let run = translating(db).args(collation).arg(&script).run();
            run.exits(1).says("1062").points_at("dump.sql", 3);
        }
    });
}

#[test]
fn rows_are_loaded_with_unique_checks_on_once_a_collation_has_changed() {
    let scratch = Scratch::default();
    let script = scratch.write(
        "dump.sql",
        "SET unique_checks=0;\nCREATE TABLE t (checks INT) CHARSET=latin1 COLLATE=latin1_bin;\n\
         INSERT INTO t VALUES (@@unique_checks);\n",
    );
    on_each_own_server(|db| {
        translating(db).arg(&script).run().succeeds();
        assert_eq!(db.value("SELECT checks FROM c.t"), "0");

        db.wipe();
        let run = translating(db)
            .args(["--collation", "latin1_bin=utf8mb4_bin"])
            .arg(&script)
            .run()
            .succeeds();
        assert_eq!(changes(&run, "collation")[0]["exact"], false);
        assert_eq!(db.value("SELECT checks FROM c.t"), "1");
        assert!(
            db.rows("SHOW CREATE TABLE c.t")[0][1].contains("CHARSET=utf8mb4 COLLATE=utf8mb4_bin")
        );
    });
}

#[test]
fn an_override_needs_the_flag_and_two_names() {
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", "DO 1;\n");
    let plan = || crate::binary::Restow::new("plan").arg(&script);
    plan()
        .args(["--collation", "a=b"])
        .run()
        .exits(2)
        .says("--translate");
    plan()
        .args(["--translate", "--collation", "a=b;DROP"])
        .run()
        .exits(2);
}

#[test]
fn a_name_of_mysqls_that_mariadb_only_borrows_counts_as_another_collation() {
    let scratch = Scratch::default();
    let table = "CREATE TABLE t (id INT, v CHAR(1) UNIQUE) COLLATE utf8mb4_0900_ai_ci;\n";
    on_own_server(Build::MariaDb11, |db| {
        // MySQL tells these Georgian letters apart.
        let dump = scratch.write(
            "dump.sql",
            format!("{table}REPLACE INTO t VALUES (1,'Ა'),(2,'ა');\n"),
        );
        translating(db)
            .arg(dump)
            .run()
            .exits(1)
            .says("1062")
            .says("--collation");

        db.wipe();
        let upsert =
            format!("{table}INSERT INTO t VALUES (1,'a');\nREPLACE INTO t VALUES (2,'a');\n");
        translating(db)
            .arg(scratch.write("upsert.sql", upsert))
            .run()
            .succeeds();
        assert_eq!(db.value("SELECT id FROM c.t"), "2");
    });
}
