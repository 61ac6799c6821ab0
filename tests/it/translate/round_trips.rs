//! Dumps of each server, made by its own dumper, on each of the others.

use std::path::Path;

use super::{fixture, translating};
use crate::binary::Restow;
use crate::deep::assert_all_same;
use crate::fault_scripts::kill_between_chunks;
use crate::harness::{Db, Scratch, on_own_server};
use crate::server::{Build, Flavor, each_row};

/// Each is asked of the source and then of the target, in this order. A refusal is an answer too.
const OF_BOTH: &[&str] = &[
    "SELECT id, name, western, note, HEX(photo), flags + 0, born, seen, score, ratio FROM person ORDER BY id",
    "SELECT * FROM names",
    "SELECT * FROM matches ORDER BY id",
    "SELECT id_of('ZOE'), id_of('emile'), id_of('nobody')",
    "CALL after_letter('b')",
    "INSERT INTO person (name) VALUES ('zoe')",
    "INSERT INTO person (id, name) VALUES (9, 'new'); SELECT * FROM log",
    "SELECT event_name, starts FROM information_schema.events WHERE event_schema = 'c'",
    "SELECT a FROM special FORCE INDEX (hidden)",
    "SELECT secret, code = 'a', cased = 'a' FROM special ORDER BY a",
    "SELECT a FROM special ORDER BY cased",
    "SELECT a FROM special ORDER BY swedish",
];
const OF_MYSQL: &[&str] = &[
    "SELECT * FROM special ORDER BY a",
    "INSERT INTO special (a, needed, code) VALUES (-5, 5, 'e'); SELECT twice, HEX(token) FROM special WHERE a = -5",
    "INSERT INTO special (a, code) VALUES (6, 'f')",
    "INSERT INTO special (a, needed, code) VALUES (7, 7, '7')",
    "SELECT cut(), first_of('[\"a\"]')",
    "INSERT INTO escapes (a) VALUES ('3'); SELECT * FROM escapes ORDER BY a",
    "INSERT INTO escapes (a) VALUES ('ddd')",
    "INSERT INTO escapes (a) VALUES ('o''b')",
];
const OF_MARIADB: &[&str] = &[
    "SELECT * FROM special ORDER BY a",
    "SELECT a FROM special WHERE padded = 'x' ORDER BY a",
    "INSERT INTO special (a) VALUES (5); \
     SELECT twice, label, words, nothing, LENGTH(token), day IS NULL FROM special WHERE a = 5",
    "INSERT INTO special (a) VALUES (0)",
    "INSERT INTO special (a, details) VALUES (6, '{')",
    "SELECT * FROM child ORDER BY a",
    "INSERT INTO child (a) VALUES (77)",
    "INSERT INTO thing VALUES (1)",
    "SELECT * FROM crash_safe",
    "INSERT INTO grouped (a, most) VALUES (1, 0)",
    "INSERT INTO grouped (a) VALUES (2); SELECT * FROM grouped ORDER BY a, id",
];

fn answers(db: &Db, source: Flavor) -> Vec<String> {
    let own = if source == Flavor::MySql {
        OF_MYSQL
    } else {
        OF_MARIADB
    };
    let mut answers = Vec::new();
    for query in OF_BOTH.iter().chain(own) {
        let mut answer = format!("{query}:");
        let result = each_row(&mut db.connect(), &format!("USE c; {query}"), |row| {
            for value in row {
                answer += &value.map_or(" NULL".into(), |bytes| {
                    format!(" '{}'", bytes.escape_ascii())
                });
            }
        });
        match result {
            Err(error) if query.starts_with("INSERT") || query.contains("FORCE") => {
                assert!(matches!(error, mysql::Error::MySqlError(_)), "{error}");
                answer += " refused";
            }
            other => other.unwrap_or_else(|error| panic!("{query}: {error}")),
        }
        answers.push(answer);
    }
    answers
}

fn assert_round_trips(source: Build) {
    let scratch = Scratch::default();
    let mut made = None;
    on_own_server(source, |db| {
        db.client_load(&fixture("both"));
        db.client_load(&fixture(if db.flavor == Flavor::MySql {
            "mysql"
        } else {
            "mariadb"
        }));
        let dump = scratch.write(
            "dump.sql",
            db.dump(&["--routines", "--events", "--databases", "c"]),
        );
        made = Some((dump, answers(db, source.flavor())));
    });
    let Some((dump, expected)) = made else { return };
    for target in Build::ALL {
        on_own_server(target, |db| {
            db.drop_databases();
            let run = translating(db)
                .args(["--create-database", "--strict"])
                .arg(&dump)
                .run()
                .succeeds();
            if target == source {
                assert_eq!(run.json("change"), [] as [serde_json::Value; 0]);
            }
            assert_all_same(
                &db.verify()
                    .args(["--deep", "--translate", "--json"])
                    .arg(&dump)
                    .run(),
            );
            if target.flavor() != source.flavor() {
                assert_other_ways_agree(db, &dump, &scratch);
            }
            for (answer, expected) in answers(db, source.flavor()).iter().zip(&expected) {
                assert_eq!(answer, expected, "from {source} to {target}");
            }
        });
    }
}

/// The target holds a translated restore of the dump, and does again afterwards.
fn assert_other_ways_agree(db: &Db, dump: &Path, scratch: &Scratch) {
    let expected = db.snapshot();
    db.assert_untouched(db.restore().arg(dump), 1)
        .says("--translate");
    let swapped = translating(db)
        .args(["--swap", "--verify"])
        .arg(dump)
        .run()
        .succeeds();
    db.assert_state(&expected, swapped);

    let extracted = scratch.path().join("extracted.sql");
    Restow::new("extract")
        .args([
            "--translate",
            "--target-version",
            &db.value("SELECT VERSION()"),
        ])
        .arg(dump)
        .stdout(std::fs::File::create(&extracted).unwrap())
        .run()
        .succeeds();
    db.execute("SET foreign_key_checks = 0; DROP TABLE c.person, c.special; DROP FUNCTION c.id_of");
    db.client_load(&extracted);
    db.assert_state(&expected, "extract");
}

#[test]
fn a_dump_of_mysql_gives_the_same_answers_everywhere() {
    assert_round_trips(Build::MySql);
}

#[test]
fn a_dump_of_mariadb_10_gives_the_same_answers_everywhere() {
    assert_round_trips(Build::MariaDb);
}

#[test]
fn a_dump_of_mariadb_11_gives_the_same_answers_everywhere() {
    assert_round_trips(Build::MariaDb11);
}

#[test]
fn a_translated_restore_is_resumed_in_the_middle_of_its_rows() {
    let mut script = String::new();
    for table in ["t1", "t2"] {
        script += &format!(
            "CREATE TABLE {table} (id INT PRIMARY KEY, v TEXT, n INT AS (LENGTH(v)) PERSISTENT, \
             CONSTRAINT CONSTRAINT_1 CHECK (id > 0)) COLLATE utf8mb4_uca1400_ai_ci;\n"
        );
    }
    for id in 1..=2000 {
        script += &format!(
            "INSERT INTO `t2` VALUES ({id},'{}',9000);\n",
            "x".repeat(9000)
        );
    }
    let scratch = Scratch::default();
    let script = scratch.write("dump.sql", script);
    on_own_server(Build::MySql, |db| {
        let command = |restore: Restow| restore.arg("--translate").arg(&script);
        kill_between_chunks(db, command);
        assert!((1..2000).contains(&db.count("c.t2")));
        command(db.restore().args(["--resume", "--verify"]))
            .run()
            .succeeds();
        assert_eq!(db.count("c.t2 WHERE n = 9000"), 2000);
    });
}

#[test]
fn values_are_not_left_out_for_a_column_that_the_target_stores() {
    let scratch = Scratch::default();
    let script = "CREATE TABLE IF NOT EXISTS t (a INT, twice INT AS (a * 2) STORED);\nINSERT INTO t VALUES (1,2);\n";
    let script = scratch.write("dump.sql", script);
    on_own_server(Build::MySql, |db| {
        db.execute("CREATE TABLE c.t (a INT, twice INT)");
        for flag in ["--no-schema", "--force"] {
            db.assert_untouched(translating(db).arg(flag).arg(&script), 1)
                .points_at("dump.sql", 2);
        }

        db.wipe();
        for flag in ["--no-data", "--no-schema"] {
            translating(db).arg(flag).arg(&script).run().succeeds();
        }
        assert_eq!(db.rows("SELECT * FROM c.t"), [["1", "2"]]);
    });
}
