use super::{Rewriter, fields};
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::fixtures::{lexing, mariadb, mysql};
use crate::sql::parse::table::{Column, Definition};
use crate::sql::parse::{Body, Create, Statement, classify};

fn columns_of(definition: &str) -> Vec<Column> {
    match classify(definition.as_bytes(), mysql()) {
        Statement::Create(Create {
            body: Body::Table(Definition::Parts(table)),
            ..
        }) => table.columns,
        other => panic!("{other:?}"),
    }
}

fn sent(text: &str, lexing: Lexing) -> String {
    String::from_utf8(
        Rewriter::default()
            .apply(text.as_bytes(), lexing)
            .into_owned(),
    )
    .unwrap()
}

#[test]
fn renaming_changes_databases_and_nothing_else() {
    let rewriter = Rewriter {
        renames: vec![("shop".into(), "new".into())],
        skip_definer: true,
        ..Rewriter::default()
    };
    for (before, after) in [
        ("USE shop", "USE `new`"),
        ("USE \\\nshop", "USE \n`new`"),
        (
            "UPDATE LOW_PRIORITY shop.t SET shop=2",
            "UPDATE LOW_PRIORITY `new`.t SET shop=2",
        ),
        (
            "DO 1; USE shop; DROP DATABASE IF EXISTS shop",
            "DO 1; USE `new`; DROP DATABASE IF EXISTS `new`",
        ),
        ("DROP VIEW shop, shop.v", "DROP VIEW shop, `new`.v"),
        (
            "DELETE shop.*, shop.t FROM shop JOIN shop.t",
            "DELETE shop.*, `new`.t FROM shop JOIN `new`.t",
        ),
        (
            "GRANT SELECT (shop) ON shop.t TO u",
            "GRANT SELECT (shop) ON `new`.t TO u",
        ),
        (
            "CREATE TABLE m (shop INT) UNION=(shop.a,shop.b)",
            "CREATE TABLE m (shop INT) UNION=(`new`.a,`new`.b)",
        ),
        (
            "SELECT EXTRACT(DAY FROM shop.opened) FROM shop",
            "SELECT EXTRACT(DAY FROM shop.opened) FROM shop",
        ),
        ("SHOW TABLES FROM shop", "SHOW TABLES FROM `new`"),
        (
            "ALTER TABLE shop.a RENAME AS shop.shop",
            "ALTER TABLE `new`.a RENAME AS `new`.shop",
        ),
        (
            "CREATE DATABASE /*!32312 IF NOT EXISTS*/ `shop`",
            "CREATE DATABASE /*!32312 IF NOT EXISTS*/ `new`",
        ),
        (
            "INSERT INTO shop.t VALUES ('shop.t')",
            "INSERT INTO `new`.t VALUES ('shop.t')",
        ),
        (
            "SELECT shop.id, shop.f(1), shop.shop.id FROM a, shop.shop",
            "SELECT shop.id, `new`.f(1), `new`.shop.id FROM a, `new`.shop",
        ),
        (
            "UPDATE shop JOIN shop.b ON shop.id=b.id SET shop.x=1",
            "UPDATE shop JOIN `new`.b ON shop.id=b.id SET shop.x=1",
        ),
        (
            "/*!50017 CREATE DEFINER=`a`@`%`*/ TRIGGER g AFTER INSERT ON shop.shop",
            "/*!50017 CREATE */ TRIGGER g AFTER INSERT ON `new`.shop",
        ),
        (
            "CREATE DEFINER = CURRENT_USER() SQL SECURITY DEFINER VIEW v",
            "CREATE  SQL SECURITY DEFINER VIEW v",
        ),
    ] {
        assert_eq!(
            String::from_utf8_lossy(&rewriter.apply(before.as_bytes(), mysql())),
            after
        );
    }
}

#[test]
fn rows_become_lines_only_where_the_server_would_store_the_same() {
    let columns = columns_of("CREATE TABLE t (i int NOT NULL, d double, s text)");
    let lines = |rows: &str| {
        let mut output = Vec::new();
        fields::as_lines(rows.as_bytes(), mysql(), &columns, &mut output)
            .then(|| String::from_utf8(output).unwrap())
    };
    assert_eq!(
        lines("(1,-0.5,'a''b\\N\\%\t\\n'),('2',NULL,'NULL')").as_deref(),
        Some("1\t-0.5\ta'bN\\\\%\\t\\n\n2\t\\N\tNULL\n")
    );
    for rows in [
        "(NULL,1,'')",
        "(1.5,1,'')",
        "(1,1e3,'')",
        "(1,-0,'')",
        "(1,1,007)",
        "(1,1,0x41)",
        "(1,1)",
        "(1,1,'',1)",
        "(1,1),(1)",
    ] {
        assert_eq!(lines(rows), None, "{rows}");
    }
}

#[test]
fn only_well_formed_text_becomes_lines() {
    let columns = columns_of("CREATE TABLE t (s text)");
    let all = ["utf8mb4", "utf8", "binary", "latin1", "euckr"];
    for (text, expected) in [
        (&b"plain"[..], &all[..]),
        ("café".as_bytes(), &all[..4]),
        ("😀".as_bytes(), &["utf8mb4", "binary", "latin1"]),
        (b"hello\xE0", &["latin1"]),
        (b"\xC3\\\xA9", &["latin1"]),
        (b"\xED\xA0\x80", &["latin1"]),
    ] {
        let rows = [b"('first'),('", text, b"')"].concat();
        for charset in all {
            let lexing = lexing("8.4.2", Charset::named(charset), "");
            let mut output = Vec::new();
            let is_written = fields::as_lines(&rows, lexing, &columns, &mut output);
            assert_eq!(
                is_written,
                expected.contains(&charset),
                "{charset} {}",
                text.escape_ascii()
            );
            assert_eq!(output.is_empty(), !is_written);
        }
    }
    let mut output = Vec::new();
    assert!(fields::as_lines(
        "('\\é')".as_bytes(),
        mysql(),
        &columns,
        &mut output
    ));
    assert_eq!(output, "é\n".as_bytes());
}

#[test]
fn a_backslash_that_ends_a_line_is_dropped_where_the_client_drops_it() {
    for lexing in [mysql(), mariadb()] {
        for (before, after) in [
            ("DO 1, \\\n\\\n2", "DO 1, \n\n2"),
            ("DO 'a\\\nb', \"\\\\\\\n\"", "DO 'a\nb', \"\\\\\n\""),
            ("DO '\\'#', \\\n2", "DO '\\'#', \n2"),
            ("DO `\\`, \\\n2", "DO `\\`, \n2"),
            ("DO 1 /*!99999 ,\\\n2 */", "DO 1 /*!99999 ,\n2 */"),
            ("DO 1 /* ' */, \\\n2", "DO 1 /* ' */, \n2"),
            ("DO 1; \\", "DO 1"),
        ] {
            assert_eq!(sent(before, lexing), after);
        }
        for kept in [
            "DO 'a\\\\\nb'",
            "DO 1 /* a\\\nb */",
            "DO 1 -- a\\\n,2 # b\\",
            "DO 'a\\\r\nb', \\\r\n2",
        ] {
            assert_eq!(sent(kept, lexing), kept);
        }
    }
    let disputed = "SELECT /*+ \\\n*/ 1 `\\\n` /*M! \\\n*/";
    assert_eq!(
        sent(disputed, mysql()),
        "SELECT /*+ \n*/ 1 `\n` /*M! \\\n*/"
    );
    assert_eq!(
        sent(disputed, mariadb()),
        "SELECT /*+ \\\n*/ 1 `\\\n` /*M! \n*/"
    );
    let without_escapes = lexing("8.4.2", Charset::Utf8, "NO_BACKSLASH_ESCAPES");
    assert_eq!(
        sent("DO 'a\\\n\\', \\\n2", without_escapes),
        "DO 'a\\\n\\', \n2"
    );
    let wide_character = b"DO '\x83\\\n'";
    let sjis = lexing("8.4.2", Charset::Sjis, "");
    assert_eq!(
        *Rewriter::default().apply(wide_character, sjis),
        *wide_character
    );
}

#[test]
fn no_event_is_left_enabled() {
    let rewriter = Rewriter {
        disable_events: true,
        ..Rewriter::default()
    };
    for (before, after) in [
        (
            "CREATE EVENT enable ON SCHEDULE EVERY 1 DAY DO DO 1",
            "CREATE EVENT enable ON SCHEDULE EVERY 1 DAY  DISABLE DO DO 1",
        ),
        (
            "CREATE EVENT d.comment ON SCHEDULE AT NOW() COMMENT 'enable' DO DO 1",
            "CREATE EVENT d.comment ON SCHEDULE AT NOW()  DISABLE COMMENT 'enable' DO DO 1",
        ),
        (
            "/*!50106 CREATE*/ /*!50117 DEFINER=`a`@`b`*/ /*!50106 EVENT e ON SCHEDULE EVERY 1 DAY ENABLE DO DO 1 */",
            "/*!50106 CREATE*/ /*!50117 DEFINER=`a`@`b`*/ /*!50106 EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO DO 1 */",
        ),
        (
            "ALTER EVENT e RENAME TO enable ENABLE",
            "ALTER EVENT e RENAME TO enable DISABLE",
        ),
        ("ALTER EVENT e COMMENT 'x'", "ALTER EVENT e COMMENT 'x'"),
        (
            "CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE ON SLAVE DO ALTER TABLE t ENABLE KEYS",
            "CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE ON SLAVE DO ALTER TABLE t ENABLE KEYS",
        ),
        (
            "ALTER TABLE event ENABLE KEYS",
            "ALTER TABLE event ENABLE KEYS",
        ),
    ] {
        let sent = rewriter.apply(before.as_bytes(), mysql());
        assert_eq!(String::from_utf8_lossy(&sent), after);
    }
}
