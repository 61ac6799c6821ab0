//! Text that the client or the server reads in a way of its own: restow must read it in the same way.

use crate::harness::{Scratch, check_all, on_each_server, on_own_server, test_file};
use crate::server::Flavor;

const WIDTHS: [&str; 2] = ["1", "8"];

/// INSERTs of at least this many bytes in all, for a table `t (id, s)`. The ids start at 1.
fn rows(bytes: usize) -> Vec<u8> {
    let mut script = Vec::new();
    let mut id = 0;
    while script.len() < bytes {
        let mut rows = Vec::new();
        for _ in 0..50 {
            id += 1;
            rows.push(format!("({id},'{}')", "row ".repeat(20)));
        }
        script.extend(format!("INSERT INTO t VALUES {};\n", rows.join(",")).bytes());
    }
    script
}

#[test]
fn a_backslash_that_ends_a_line_is_dropped_as_the_client_drops_it() {
    const EVERYWHERE: &str = "CREATE TABLE t (id int, \\\n s text);\\\n\
        INSERT INTO t VALUES (1, 'escaped\\\\\n'), \\\n\\\n(2, 'before a return\\\r\n');\n\
        INSERT INTO t VALUES (3, '') /*!50000 , \\\n(4, '') */ \\\n;\n\
        SET sql_mode = 'NO_BACKSLASH_ESCAPES';\n\
        INSERT INTO t VALUES (5, 'no escape\\\n\\'), \\\n(6, '');\n\
        SET sql_mode = '';\n\
        CREATE TABLE u (`quoted\\\nname` int);\n\
        \\\nDELIMITER //\n\
        CREATE PROCEDURE p() BEGIN \\\n DO 1; -- line\\\n /* block\\\n */ SELECT /*+ hint\\\n */ 1 /*M! , \\\n2 */ ; END\\\n//\n\
        INSERT INTO t VALUES (7, '');\\\n//\n\
        INSERT INTO t VALUES (8, '') \\";
    // MariaDB's client overruns its buffer on this one, so it can be no reference.
    const IN_A_STRING: &str = "CREATE TABLE t (s text); INSERT INTO t VALUES ('a\\\nb');\n\
        CREATE PROCEDURE p() DO 'a\\\nb';";
    let scratch = Scratch::default();
    let everywhere = scratch.write("everywhere.sql", EVERYWHERE);
    let in_a_string = scratch.write("string.sql", IN_A_STRING);
    on_each_server(|db| {
        db.assert_same_as_client(
            &test_file("cases/equal/backslash-at-the-end-of-a-line.sql"),
            &WIDTHS,
        );
        db.assert_same_as_client(&everywhere, &WIDTHS);
        if db.flavor == Flavor::MySql {
            db.assert_same_as_client(&in_a_string, &WIDTHS);
        }
        db.wipe();
        db.restore().arg(&in_a_string).run().succeeds();
        assert_eq!(db.value("SELECT s FROM c.t"), "a\nb");
    });
}

#[test]
fn a_backslash_before_a_carriage_return_fails_as_in_the_client() {
    let scratch = Scratch::default();
    let script = scratch.write("crlf.sql", "CREATE TABLE t (a int, \\\r\n b int);\r\n");
    on_each_server(|db| {
        db.wipe();
        assert!(db.try_client_load(&script).is_err());
        db.restore().arg(&script).run().exits(1);
        assert!(!db.tables("c").contains(&"t".into()));
    });
}

#[test]
fn a_statement_behind_a_programs_body_runs_in_its_place() {
    const PROGRAMS: [&str; 6] = [
        "CREATE PROCEDURE p() IF 1 THEN DO 1; END IF",
        "CREATE PROCEDURE p() COMMENT 'x' l: WHILE 0 DO DO 1; END WHILE l",
        "CREATE PROCEDURE p() SELECT begin x FROM t",
        "CREATE FUNCTION f() RETURNS INT NO SQL CASE WHEN 1 THEN RETURN 1; END CASE",
        "CREATE TRIGGER g BEFORE UPDATE ON other FOR EACH ROW REPEAT DO 1; UNTIL 1 END REPEAT",
        "CREATE EVENT e ON SCHEDULE AT '2037-01-01' DISABLE DO IF 1 THEN DO 1; END IF",
    ];
    let scratch = Scratch::default();
    let tables = b"CREATE TABLE other (a int); CREATE TABLE t (id int PRIMARY KEY, s text);\n";
    let rows = rows(600_000);
    on_each_server(|db| {
        check_all(PROGRAMS, |program| {
            let last = format!("DELIMITER //\n{program}; DELETE FROM t WHERE id > 1//\n");
            let script = scratch.write("two.sql", [tables, &rows[..], last.as_bytes()].concat());
            db.assert_same_as_client(&script, &["8"]);
            assert_eq!(db.count("c.t"), 1);
        });
    });
}

/// There are enough rows for restow to send them with LOAD DATA, if it thinks that it may.
#[test]
fn text_that_is_not_well_formed_fares_as_in_an_insert() {
    const CASES: [(&str, &[u8]); 8] = [
        ("utf8mb4", b"hello\xE0"),
        ("utf8mb4", b"caf\xE9 au lait"),
        ("utf8mb4", "\\é 😀".as_bytes()),
        ("utf8mb3", b"hello\xE0"),
        ("utf8mb3", "😀".as_bytes()),
        ("binary", b"hello\xE0"),
        ("binary", "é 😀".as_bytes()),
        ("latin1", b"\x81\xFF\\\xE9 hello\xE0"),
    ];
    let scratch = Scratch::default();
    let rows = rows(300_000);
    on_own_server(Flavor::MySql, |db| {
        check_all(CASES, |(charset, text)| {
            for mode in ["", "STRICT_ALL_TABLES"] {
                let start = format!(
                    "SET NAMES {charset}; SET sql_mode = '{mode}';\n\
                     CREATE TABLE t (id int PRIMARY KEY, s text) CHARSET utf8mb4;\n"
                );
                let parts = [
                    start.as_bytes(),
                    &rows,
                    b"INSERT INTO t VALUES (0,'",
                    text,
                    b"');\n",
                ];
                let script = scratch.write("text.sql", parts.concat());
                db.wipe();
                if db.try_client_load(&script).is_ok() {
                    let expected = db.snapshot();
                    db.assert_restores(db.restore().arg(&script), &expected);
                } else {
                    db.wipe();
                    db.restore().arg(&script).run().exits(1);
                }
            }
        });
    });
}
