//! The server's warnings in the report, and what `--strict` makes of them.

use crate::binary::Run;
use crate::harness::{Scratch, check_all, line_of, on_each_own_server, on_each_server};
use crate::samples::shop;
use crate::server::Flavor;

const CUT_VALUES: &str = "SET sql_mode = '';
CREATE TABLE cut (id INT PRIMARY KEY, v CHAR(3));
CREATE TABLE whole (v CHAR(9));
INSERT INTO cut VALUES (1, 'ok');
INSERT INTO cut VALUES (2, 'abcdefgh');
INSERT INTO cut VALUES (3, 'ok');
INSERT INTO cut VALUES (4, 'long'), (5, 'ok'), (6, 'longer');
INSERT INTO whole VALUES ('long');
";

/// The line and code of each warning that the report gives for an object.
fn warnings_of(run: &Run, name: &str) -> Vec<(usize, u64)> {
    let mut found = Vec::new();
    for warning in run.object(name)["first_warnings"].as_array().unwrap() {
        let line = warning["line"].as_u64().unwrap() as usize;
        found.push((line, warning["server_code"].as_u64().unwrap()));
    }
    found
}

#[test]
fn each_warning_is_shown_at_its_line_however_the_rows_are_sent() {
    let scratch = Scratch::default();
    let scripts = [
        CUT_VALUES.to_owned(),
        CUT_VALUES.replace("CHAR(3))", "CHAR(3)) ENGINE=MyISAM"),
        CUT_VALUES.replace(
            "SET sql_mode = '';",
            "SET sql_mode = ''; SELECT GET_LOCK('c_lock', 0);",
        ),
    ];
    on_each_server(|db| {
        check_all(&scripts, |script| {
            let file = scratch.write("warnings.sql", script);
            let expected = db.reference(&file);
            let run = db.assert_restores(db.restore().arg("--json").arg(&file), &expected);
            assert_eq!(warnings_of(&run, "cut"), [(5, 1265), (7, 1265), (7, 1265)]);
            assert_eq!(warnings_of(&run, "whole"), []);
            assert_eq!(run.total("warnings"), 3);

            let run = db.assert_restores(db.restore().arg(&file), &expected);
            let line = "warnings.sql:5: 1265 Data truncated for column 'v' at row 1";
            assert!(run.stdout.contains(line), "{run}");

            let run = db.assert_restores(db.restore().arg("--quiet").arg(&file), &expected);
            assert!(run.stdout.is_empty() && run.stderr.is_empty(), "{run}");
        });
    });
}

#[test]
fn only_the_first_few_are_shown_and_all_are_counted() {
    let mut script =
        String::from("SET sql_mode = '';\nCREATE TABLE t (id INT PRIMARY KEY, v CHAR(1));\n");
    for id in 0..3000 {
        script += &format!(
            "INSERT INTO t VALUES ({id}, 'too long, {}');\n",
            "x".repeat(200)
        );
    }
    let scratch = Scratch::default();
    let file = scratch.write("many.sql", script);
    on_each_server(|db| {
        let run = db.restore().arg("--json").arg(&file).run().succeeds();
        assert_eq!(run.object("t")["warnings"], 3000);
        assert_eq!(
            warnings_of(&run, "t"),
            [3, 4, 5, 6, 7].map(|line| (line, 1265))
        );
    });
}

#[test]
fn strict_fails_on_every_kind_of_change_and_again_when_resumed() {
    let changes = [
        "INSERT INTO t (v) VALUES ('abcdefgh')",
        "INSERT INTO t (d) VALUES (1.005)",
        "INSERT INTO t (l) VALUES ('Жук')",
        "INSERT IGNORE INTO t (id) VALUES (7), (7)",
        "INSERT INTO plain VALUES ('abcdefgh')",
        "UPDATE t SET v = 'abcdefgh'",
        "ALTER TABLE t MODIFY v VARCHAR(1)",
        "CREATE TABLE other (id INT) ENGINE=NoSuchEngine",
        "CREATE TABLE other (v VARCHAR(70000))",
    ];
    let scratch = Scratch::default();
    on_each_server(|db| {
        check_all(changes, |change| {
            let script = format!(
                "SET sql_mode = '';
CREATE TABLE t (id INT UNIQUE, v VARCHAR(3), d DECIMAL(5,2), l CHAR(3) CHARACTER SET latin1);
CREATE TABLE plain (v VARCHAR(3)) ENGINE=MyISAM;
INSERT INTO t (v) VALUES ('abc');
{change};
INSERT INTO t (v) VALUES ('z');\n"
            );
            let file = scratch.write("change.sql", &script);
            let expected = db.reference(&file);
            let strict = || db.restore().args(["--strict", "--quiet"]).arg(&file);
            let run = strict().run().exits(1).says("server said").says("--strict");
            run.points_at("change.sql", line_of(&script, change));
            let again = strict().arg("--resume").run().exits(1);

            // Where the change has been rolled back, the restore can go on without the flag.
            if again.stderr.contains("server said") {
                let run = db.restore().arg("--resume").arg(&file).run().succeeds();
                db.assert_state(&expected, run);
            } else {
                assert!(
                    change.contains("plain") || change.contains("ALTER"),
                    "{again}"
                );
                again.says("cannot resume");
            }
        });
    });
}

#[test]
fn strict_sees_changes_that_are_easy_to_miss() {
    let mut crowded =
        b"SET sql_mode = '';\nCREATE TABLE t (b BLOB, v VARCHAR(3));\nINSERT INTO t VALUES "
            .to_vec();
    crowded.extend(b"('\xFF',''),".repeat(66_000));
    crowded.extend(b"('','too long');\n");
    let scratch = Scratch::default();
    let crowded = scratch.write("crowded.sql", crowded);
    let past = scratch.write(
        "past.sql",
        "CREATE EVENT e ON SCHEDULE AT '2001-01-01' DO DO 1;\n",
    );
    let comment = scratch.write("comment.sql", "CREATE TABLE t (a INT COMMENT '😀');\n");
    on_each_server(|db| {
        for file in [&crowded, &past, &comment] {
            db.wipe();
            // MariaDB says nothing of the comment.
            if file != &comment || db.flavor == Flavor::MySql {
                db.restore()
                    .arg("--strict")
                    .arg(file)
                    .run()
                    .exits(1)
                    .says("server said");
            }
        }
    });
}

#[test]
fn strict_needs_no_global_privilege() {
    let scratch = Scratch::default();
    let sql = "SET sql_mode = '';\nCREATE TABLE t (v VARCHAR(3));\nINSERT INTO t VALUES ('abc');\n";
    let whole = scratch.write("whole.sql", sql);
    let cut = scratch.write("cut.sql", sql.replace("abc", "abcd"));
    on_each_own_server(|db| {
        db.execute("DROP USER IF EXISTS strict; CREATE USER strict IDENTIFIED BY 'pw'; GRANT ALL ON c.* TO strict");
        let limited = db.via(db.as_user("strict", "pw"));
        limited
            .restore()
            .arg("--strict")
            .arg(&whole)
            .run()
            .succeeds();
        db.wipe();
        limited
            .restore()
            .arg("--strict")
            .arg(&cut)
            .run()
            .exits(1)
            .says("1265");
    });
}

#[test]
fn strict_passes_what_changes_nothing() {
    let mut script = b"DROP TABLE IF EXISTS t;
SET sql_mode = '';
CREATE TABLE t (id INT(11) ZEROFILL, f FLOAT(7,2), v VARCHAR(9), b BLOB, KEY (id), KEY again (id)) CHARSET=utf8;
CREATE TABLE IF NOT EXISTS t (id INT);
ALTER TABLE t DISABLE KEYS;
INSERT INTO t VALUES (0, 0, '', '')"
        .to_vec();
    for _ in 0..2000 {
        script.extend(b",(1, 1.5, 'a', '\xFF\xFE')");
    }
    script.extend(b";\nALTER TABLE t ENABLE KEYS;\nALTER TABLE t ADD FULLTEXT (v);\n");
    let scratch = Scratch::default();
    let harmless = scratch.write("harmless.sql", script);
    on_each_server(|db| {
        db.client_load(&shop());
        let dumped = scratch.write("dumped.sql", db.dump(&["--routines", "--events", "c"]));
        for file in [&harmless, &dumped] {
            let expected = db.reference(file);
            let strict = db.restore().args(["--strict", "--quiet"]).arg(file);
            let run = db.assert_restores(strict, &expected);
            assert!(run.stdout.is_empty() && run.stderr.is_empty(), "{run}");
        }
    });
}

#[test]
fn asking_for_warnings_never_changes_what_the_next_statement_sees() {
    let script = "SET sql_mode = '';
CREATE TABLE t (v CHAR(1));
CREATE TABLE seen (n INT);
INSERT INTO t VALUES ('ab'), ('c');
INSERT INTO seen VALUES (ROW_COUNT());
PREPARE note FROM 'INSERT INTO seen VALUES (ROW_COUNT())';
INSERT INTO t VALUES ('d'), ('e'), ('f');
EXECUTE note;
";
    let scratch = Scratch::default();
    let file = scratch.write("looks-back.sql", script);
    on_each_server(|db| {
        let expected = db.reference(&file);
        let run = db.assert_restores(db.restore().arg("--json").arg(&file), &expected);
        assert_eq!(warnings_of(&run, "t"), [(4, 0)]);
        db.wipe();
        let run = db.restore().arg("--strict").arg(&file).run().exits(1);
        run.says("could not be read").points_at("looks-back.sql", 4);
    });
}
