//! What the target has no equivalent of.

use std::path::PathBuf;

use super::{changes, translating};
use crate::harness::{Db, Scratch, line_of, on_own_server};
use crate::server::Build;

const OF_MARIADB: &str = "
CREATE SEQUENCE numbers;
CREATE TABLE ticket (id INT DEFAULT NEXTVAL(numbers), token UUID, address INET6, body TEXT, UNIQUE (body));
INSERT INTO ticket VALUES (1, '6ccd780c-baba-1026-9564-5b8c656024db', '::1', 'text');
CREATE TABLE history (id INT PRIMARY KEY, skipped INT WITHOUT SYSTEM VERSIONING) WITH SYSTEM VERSIONING;
INSERT INTO history VALUES (1, 2);
CREATE TABLE booking (room INT, since DATE, till DATE, PERIOD FOR stay (since, till), UNIQUE (room, stay WITHOUT OVERLAPS));
CREATE TABLE point (v VECTOR(2) NOT NULL, VECTOR KEY (v));
INSERT INTO point VALUES (VEC_FromText('[1,2]'));
CREATE VIEW a_next AS SELECT NEXTVAL(numbers) AS n;
CREATE VIEW b_next AS SELECT n FROM a_next;
CREATE FUNCTION plain() RETURNS INT DETERMINISTIC RETURN 1;
SET sql_mode = ORACLE;
DELIMITER //
CREATE FUNCTION oracles RETURN NUMBER DETERMINISTIC AS BEGIN RETURN 1; END//
CREATE PACKAGE parcel AS PROCEDURE p; END//
";

const OF_MYSQL: &str = "
CREATE TABLE article (
  id INT PRIMARY KEY, title VARCHAR(20) CHARSET gb18030, body TEXT COLLATE utf8mb4_ja_0900_as_cs, tags JSON,
  token BINARY(16) DEFAULT (UUID_TO_BIN(UUID(), 1)),
  UNIQUE KEY ((LOWER(title))), KEY ((CAST(tags AS UNSIGNED ARRAY))), FULLTEXT (body) WITH PARSER ngram
);
INSERT INTO article (id, title, body, tags) VALUES (1, '汉', 'は', '[1]');
CREATE VIEW a_json AS SELECT CAST(id AS JSON) AS j FROM article;
CREATE VIEW b_json AS SELECT j FROM a_json;
CREATE FUNCTION first_tag(j JSON) RETURNS INT DETERMINISTIC RETURN 1 MEMBER OF (j);
CREATE FUNCTION plain() RETURNS INT DETERMINISTIC RETURN 1;
";

fn dump_of(source: Build, script: &str, scratch: &Scratch) -> Option<PathBuf> {
    let mut dump = None;
    on_own_server(source, |db| {
        db.client_load(&scratch.write("source.sql", script));
        dump = Some(scratch.write("dump.sql", db.dump(&["--routines", "c"])));
    });
    dump
}

/// Each of `marks` must be on a line that is listed.
fn assert_listed_and_then_skipped(db: &Db, dump: &PathBuf, marks: &[&str]) {
    let text = String::from_utf8_lossy(&std::fs::read(dump).unwrap()).into_owned();
    let refused = db
        .assert_untouched(translating(db).arg(dump), 1)
        .says("--skip-unsupported");
    let listed = refused.lines_named("dump.sql");
    for mark in marks {
        assert!(
            listed.contains(&line_of(&text, mark)),
            "{mark} is not listed: {refused}"
        );
    }

    let skipping = ["--translate", "--skip-unsupported", "--json"];
    let run = db.restore().args(skipping).arg(dump).run().succeeds();
    assert_eq!(
        changes(&run, "dependent-view")[0]["fidelity"],
        "unsupported"
    );
    assert_eq!(
        db.column(
            "SELECT routine_name FROM information_schema.routines WHERE routine_schema = 'c'"
        ),
        ["plain"]
    );
    let expected = db.snapshot();
    db.verify()
        .args(skipping)
        .arg("--deep")
        .arg(dump)
        .run()
        .succeeds();
    let swapped = db
        .restore()
        .args(skipping)
        .arg("--swap")
        .arg(dump)
        .run()
        .succeeds();
    db.assert_state(&expected, swapped);
}

#[test]
fn what_mysql_lacks_is_listed_first_and_no_row_goes_with_it() {
    let scratch = Scratch::default();
    let Some(dump) = dump_of(Build::MariaDb11, OF_MARIADB, &scratch) else {
        return;
    };
    on_own_server(Build::MySql, |db| {
        let marks = [
            "`token` uuid",
            "USING HASH",
            "SYSTEM VERSIONING",
            "PERIOD FOR",
            "FUNCTION \"oracles\"",
        ];
        assert_listed_and_then_skipped(db, &dump, &marks);
        assert_eq!(db.tables("c"), ["booking", "history", "point", "ticket"]);
        assert_eq!(
            db.rows("SELECT * FROM c.ticket"),
            [["1", "6ccd780c-baba-1026-9564-5b8c656024db", "::1", "text"]]
        );
        assert_eq!(db.value("SELECT HEX(v) FROM c.point"), "0000803F00000040");
        assert_eq!(db.count("c.history"), 1);
    });
}

#[test]
fn what_mariadb_lacks_is_listed_first_and_no_row_goes_with_it() {
    let scratch = Scratch::default();
    let Some(dump) = dump_of(Build::MySql, OF_MYSQL, &scratch) else {
        return;
    };
    for target in [Build::MariaDb, Build::MariaDb11] {
        on_own_server(target, |db| {
            let marks = [
                "gb18030",
                "_ja_",
                "uuid_to_bin",
                "UNIQUE KEY",
                "ngram",
                "as json)",
                "MEMBER OF",
            ];
            assert_listed_and_then_skipped(db, &dump, &marks);
            assert_eq!(db.tables("c"), ["article"]);
            assert_eq!(
                db.rows("SELECT title, body, tags FROM c.article"),
                [["汉", "は", "[1]"]]
            );

            // What is not restored is not held against the dump.
            db.wipe();
            translating(db)
                .args(["--include", "c.plain"])
                .arg(&dump)
                .run()
                .succeeds();
        });
    }
}
