use super::dialect::{Charset, Comment, Dialect, Flavour, Lexing};
use super::edit::Rewriter;
use super::edit::load_data;
use super::names::{quote_name, quote_text};
use super::parse::table::Definition;
use super::parse::{Body, Class, Statement, classify, is_cut, label, mentions};
use super::split::{Delimiter, Fault, Found, Splitter};

fn lexing(version: &str, charset: Charset, mode: &str) -> Lexing {
    Lexing::new(Dialect::from_version(version), charset, mode)
}

fn plain() -> Lexing {
    lexing("8.4.2", Charset::Utf8, "")
}

/// Feeds the splitter `step` more bytes whenever it asks.
fn split(text: &[u8], step: usize, lexing: Lexing) -> Vec<(Found, Vec<u8>)> {
    let (mut splitter, mut items) = (Splitter::new(Delimiter::SEMICOLON), Vec::new());
    let (mut start, mut at, mut filled) = (0, 0, 0);
    loop {
        let (used, found) = splitter.scan(&text[at..filled], filled == text.len(), lexing);
        at += used;
        match found {
            None => {
                assert!(filled < text.len(), "it asks for more after the end");
                filled = text.len().min(filled + step);
                continue;
            }
            Some(Found::End) => return items,
            Some(Found::Nothing) => {}
            Some(Found::Statement(end)) => {
                items.push((Found::Statement(end), text[start..at - end].to_vec()))
            }
            Some(other) => items.push((other, text[start..at].to_vec())),
        }
        assert!(at > start, "it makes no progress");
        start = at;
    }
}

fn statements(text: &str) -> Vec<String> {
    let items = split(text.as_bytes(), 7, plain())
        .into_iter()
        .filter(|(found, _)| matches!(found, Found::Statement(_)));
    items
        .map(|(_, text)| String::from_utf8(text).unwrap())
        .collect()
}

const PIECES: &str = "'~\"~`~\\~\\'~;~;~;\n~\n~\r\n~ ~ ~ ~--~-- ~#~/*~*/~/*!40101 ~/*!99999 ~/*M!100100 ~/*T![x] ~//~$$~\
    \nDELIMITER //\n~\ndelimiter ;\n~\nDELIMITER $$\n~use c~source x~(~(~)~)~,~,~.~=~@~@@~@a~1~0x1F~-1e5~NULL~_binary ~t~c.t~é~\
    INSERT INTO t VALUES ~INSERT INTO t (a,b) VALUES (1,'x')~CREATE TABLE t (~CREATE TABLE t (a int, KEY k (a)~KEY ~\
    PRIMARY KEY ~CONSTRAINT ~FOREIGN KEY (a) REFERENCES ~ALTER TABLE t ~ADD ~RENAME ~TO ~SET ~SET NAMES ~CONCAT(~IF(~\
    CREATE TRIGGER g ~ON ~BEGIN ~END ~DEFINER=~CREATE ~VIEW ~DROP TABLE ~LOAD DATA LOCAL INFILE 'f' INTO TABLE t ~\
    IGNORE ~DO SETVAL(~SELECT ~FROM ~COLLATE ~ENGINE";

fn noise(rng: &mut fastrand::Rng, pieces: usize) -> Vec<u8> {
    let all: Vec<&str> = PIECES.split('~').collect();
    let mut text = Vec::new();
    for _ in 0..pieces {
        match rng.u8(..20) {
            0 => text.push(rng.u8(..)),
            _ => text.extend(all[rng.usize(..all.len())].as_bytes()),
        }
    }
    text
}

fn any_lexing(rng: &mut fastrand::Rng) -> Lexing {
    let version = ["8.4.2", "10.11.6-MariaDB", "8.0.11-TiDB-v8.5.0"][rng.usize(..3)];
    let charset = [Charset::Utf8, Charset::Latin1, Charset::Sjis, Charset::Gbk][rng.usize(..4)];
    lexing(
        version,
        charset,
        ["", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES"][rng.usize(..3)],
    )
}

fn rounds(quick: u64) -> u64 {
    if std::env::var_os("RESTOW_SOAK").is_some() {
        quick * 200
    } else {
        quick
    }
}

#[test]
fn seeded_splitting_is_the_same_for_any_buffer_size() {
    for seed in 0..rounds(100) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (text, lexing) = (noise(rng, 2500), any_lexing(rng));
        let whole = split(&text, text.len(), lexing);
        for step in [1, 2, 63, rng.usize(3..5000)] {
            assert_eq!(
                split(&text, step, lexing),
                whole,
                "seed {seed}, step {step}"
            );
        }
    }
}

#[test]
fn seeded_noise_never_panics_or_hangs_the_parsers() {
    let rewriter = Rewriter {
        renames: vec![("c".into(), "d".into())],
        skip_definer: true,
        folds_case: false,
    };
    let mut understood = 0;
    for seed in 0..rounds(30_000) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let pieces = rng.usize(1..12);
        let (text, lexing) = (noise(rng, pieces), any_lexing(rng));
        let _ = (
            is_cut(&text, lexing),
            label(&text, lexing),
            mentions(&text, lexing),
            rewriter.apply(&text, lexing),
        );
        let statement = classify(&text, lexing);
        if let Statement::Insert(head, values) = &statement {
            assert_eq!(
                head.row_ranges(&text, lexing).len() as u64,
                values.rows,
                "seed {seed}"
            );
        }
        understood += u64::from(!matches!(
            statement,
            Statement::NotSql | Statement::Other(Class::Unknown, _)
        ));
    }
    assert!(understood > 500, "the noise hardly reaches the parsers");
}

#[test]
fn statements_end_where_the_client_ends_them() {
    assert_eq!(
        statements("a ';' -- ;\n /*;*/ b;; # c;\nd \"\\\";\" `;\\`;5--2"),
        ["a ';' -- ;\n /*;*/ b", "d \"\\\";\" `;\\`", "5--2"]
    );
    assert_eq!(
        statements("DELIMITER //\na; b//\ndelimiter ;\nc\ndelimiter d;"),
        ["a; b", "c\ndelimiter d"]
    );
    assert_eq!(
        statements("use db\n/*!40101 a */;/*M!100100 b */;"),
        ["use db", "/*!40101 a */"]
    );
    assert_eq!(
        split(b"a '\x83\\';", 1, lexing("8.4", Charset::Sjis, ""))[0].0,
        Found::Statement(1)
    );
    assert_eq!(
        split(b"a '\x83\\';", 1, plain())[0].0,
        Found::Fault(Fault::OpenQuote(b'\''))
    );
    assert_eq!(
        split(b"DELIMITER //\ra//\r", 1, plain())[0].0,
        Found::Fault(Fault::BareReturn)
    );
    assert_eq!(
        split(b"a; \\! ls", 1, plain())[1].0,
        Found::Fault(Fault::ShellEscape)
    );
}

#[test]
fn version_comments_follow_the_targets_rule() {
    let servers =
        ["8.4.2", "5.5.5-10.11.6-MariaDB-log", "8.0.11-TiDB-v8.5.0"].map(Dialect::from_version);
    assert_eq!(
        servers.map(|server| (server.flavour, server.version)),
        [
            (Flavour::MySql, 80402),
            (Flavour::MariaDb, 101106),
            (Flavour::TiDb, 80500)
        ]
    );
    for (comment, expected) in [
        ("! x", [true, true, true]),
        ("!50699 x", [true, true, true]),
        ("!80000 x", [true, false, true]),
        ("!99999 x", [false, false, true]),
        ("!100100 x", [false, true, true]),
        ("M!80000 x", [false, true, false]),
        ("M!999999 x", [false, false, false]),
        ("T![auto_rand] x", [false, false, true]),
        (" x", [false, false, false]),
    ] {
        assert_eq!(
            servers.map(|server| matches!(server.comment(comment.as_bytes()), Comment::Runs(_))),
            expected,
            "{comment}"
        );
    }
}

#[test]
fn only_self_contained_inserts_count_as_rows() {
    let rows = |sql: &str| match classify(sql.as_bytes(), plain()) {
        Statement::Insert(_, values) => Some(values.rows),
        _ => None,
    };
    assert_eq!(
        rows("INSERT INTO t VALUES (1,'),(',NULL),(-2.5e3,_binary 'a''b',0xFF)"),
        Some(2)
    );
    assert_eq!(
        rows("insert t (a) value (CONVERT(\"x\" USING utf8mb4)), (/*!50705 1 */), (DEFAULT)"),
        Some(3)
    );
    for tail in [
        "(@a)",
        "(f(1))",
        "(d.NOW())",
        "((SELECT 1))",
        "(LAST_INSERT_ID())",
        "(NEXT VALUE FOR s)",
        "(1) ON DUPLICATE KEY UPDATE a=2",
        "(1); DO 1",
    ] {
        assert_eq!(
            rows(&format!("INSERT INTO t VALUES {tail}")),
            None,
            "{tail}"
        );
    }
}

#[test]
fn a_second_statement_is_told_from_a_programs_body() {
    let is_create = |body: &str| {
        matches!(
            classify(format!("CREATE PROCEDURE p() {body}").as_bytes(), plain()),
            Statement::Create(_)
        )
    };
    assert!(is_create(
        "BEGIN IF a THEN SET b=IF(c,1,2); END IF; l: LOOP LEAVE l; END LOOP; SELECT CASE a WHEN 1 THEN 2 END; END"
    ));
    assert!(is_create(
        "BEGIN SELECT t.end, end, begin FROM t; REPEAT DO 1; UNTIL a END REPEAT; END"
    ));
    assert!(is_create(
        "BEGIN DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END; CASE a WHEN 1 THEN DO 1; END CASE; DO 2; END"
    ));
    assert!(is_create("IF a THEN DO 1; DO 2; END IF"));
    assert!(!is_create("BEGIN DO 1; END; DROP TABLE t"));
    assert!(!is_create("DO 1; DROP TABLE t"));
}

#[test]
fn renaming_changes_databases_and_nothing_else() {
    let rewriter = Rewriter {
        renames: vec![("shop".into(), "new".into())],
        skip_definer: true,
        folds_case: false,
    };
    for (before, after) in [
        ("USE shop", "USE `new`"),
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
            String::from_utf8_lossy(&rewriter.apply(before.as_bytes(), plain())),
            after
        );
    }
}

#[test]
fn rows_are_recast_only_where_the_server_would_store_the_same() {
    let Statement::Create(create) = classify(
        b"CREATE TABLE t (i int NOT NULL, d double, s text)",
        plain(),
    ) else {
        panic!()
    };
    let Body::Table(Definition::Parts(table)) = create.body else {
        panic!()
    };
    let lines = |rows: &str| {
        let mut output = Vec::new();
        load_data::as_lines(rows.as_bytes(), plain(), &table.columns, &mut output)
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
fn text_stays_text() {
    assert_eq!(quote_name("a`; DROP"), "`a``; DROP`");
    assert_eq!(
        [quote_text("a b"), quote_text("'\\")],
        ["'a b'", "_utf8mb4 X'275C'"]
    );
    assert_eq!(label(b"SET PASSWORD='x'", plain()), "SET PASSWORD");
}
