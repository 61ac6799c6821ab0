use std::fs;
use std::path::{Path, PathBuf};

use super::mentions::{Mentions, Traits};
use super::set::Expr;
use super::table::{Definition, Extent, Table};
use super::{Body, Class, Control, Create, Statement, classify, is_cut, mentions};
use crate::sql::fixtures::{mariadb, mysql, split};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Lexer;
use crate::sql::split::{Scanned, trim_end};

fn statement(sql: &str) -> Statement {
    classify(sql.as_bytes(), mariadb())
}

fn is_unknown(sql: &str) -> bool {
    statement(sql) == Statement::Other(Class::Unknown, None)
}

fn table(rest: &str) -> Box<Table> {
    match statement(&format!("CREATE TABLE t {rest}")) {
        Statement::Create(Create {
            body: Body::Table(Definition::Parts(table)),
            ..
        }) => table,
        other => panic!("{rest}: {other:?}"),
    }
}

fn procedure(rest: &str) -> Mentions {
    match statement(&format!("CREATE PROCEDURE p{rest}")) {
        Statement::Create(Create {
            body: Body::Code(mentions),
            ..
        }) => mentions,
        other => panic!("{rest}: {other:?}"),
    }
}

#[test]
fn only_self_contained_inserts_count_as_rows() {
    let rows = |sql: &str| match classify(sql.as_bytes(), mysql()) {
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
fn only_positive_whole_numbers_are_surely_not_zero() {
    for rows in ["(1,'2',-1,0,1.5,NULL)", "(1,'2',-1,0,1.5,NOW())"] {
        let Statement::Insert(_, values) = statement(&format!("INSERT t VALUES {rows}")) else {
            panic!("{rows}");
        };
        let maybe_zero = [0, 1, 2, 3, 4, 5].map(|position| values.maybe_zero.has(position));
        assert_eq!(maybe_zero, [false, false, true, true, true, true]);
    }
}

#[test]
fn delayed_rows_and_half_statements_are_not_followed() {
    for (sql, expected) in [
        ("INSERT DELAYED t VALUES (1)", Class::Insert),
        ("REPLACE DELAYED INTO t VALUES (1)", Class::Delete),
        ("UPDATE t", Class::Update),
        ("DELETE t", Class::Delete),
        ("DELETE IGNORE FROM t", Class::Delete),
    ] {
        assert!(
            matches!(statement(sql), Statement::Other(class, Some(_)) if class == expected),
            "{sql}"
        );
    }
    assert!(matches!(
        statement("DELETE QUICK FROM t"),
        Statement::Clear(_)
    ));
}

#[test]
fn what_may_be_left_out_is_understood_to_its_end() {
    for sql in [
        "USE d",
        "BEGIN WORK",
        "START TRANSACTION",
        "COMMIT",
        "ROLLBACK",
        "UNLOCK TABLES",
        "DROP TABLE a, b CASCADE",
        "DROP DATABASE d",
        "TRUNCATE t",
        "SET @a = 1",
        "SET @a = @b",
        "SET NAMES utf8",
        "ALTER TABLE t DISABLE KEYS",
    ] {
        assert!(!is_unknown(sql), "{sql}");
        assert!(is_unknown(&format!("{sql} junk")), "{sql}");
    }
    for sql in [
        "DROP DATABASE a, b",
        "DROP DATABASE a.b",
        "DROP EVENT e CASCADE",
        "SET @a =",
        "SET NAMES @a",
    ] {
        assert!(is_unknown(sql), "{sql}");
    }
    for sql in [
        "SET @a = 1 DIV 2",
        "SET @a = DATE '2020-01-01'",
        "SET @a = NOT b",
        "SET @a = '+' 'b'",
    ] {
        assert!(
            matches!(statement(sql), Statement::Set(all) if all[0].value == Expr::Unknown),
            "{sql}"
        );
    }
}

#[test]
fn savepoints_are_told_from_rollbacks() {
    assert_eq!(
        statement("ROLLBACK WORK"),
        Statement::Control(Control::Rollback)
    );
    for sql in [
        "SAVEPOINT s",
        "RELEASE SAVEPOINT s",
        "ROLLBACK TO s",
        "ROLLBACK WORK TO SAVEPOINT s",
    ] {
        assert_eq!(statement(sql), Statement::Control(Control::Savepoint));
    }
    assert!(is_unknown("ROLLBACK AND CHAIN"));
}

#[test]
fn only_a_write_lock_without_an_alias_is_plain() {
    let plain_writes = |list: &str| match statement(&format!("LOCK TABLES {list}")) {
        Statement::LockTables(locks) => locks
            .iter()
            .map(|lock| lock.is_plain_write)
            .collect::<Vec<_>>(),
        other => panic!("{other:?}"),
    };
    assert_eq!(plain_writes("a WRITE, d.b LOW_PRIORITY WRITE"), [true; 2]);
    assert_eq!(
        plain_writes("a x WRITE, a AS y WRITE, b READ LOCAL, c WRITE CONCURRENT"),
        [false; 4]
    );
    assert!(plain_writes("a WRITE NOWAIT").is_empty());
}

#[test]
fn a_bare_word_is_no_constant() {
    let is_constant = |value: &str| match statement(&format!("SET @a = {value}")) {
        Statement::Set(all) => matches!(
            all[0].value,
            Expr::Literal {
                is_constant: true,
                ..
            }
        ),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        ["'x'", "1", "0x1F", "1e3", "null", "TRUE"].map(is_constant),
        [true; 6]
    );
    assert_eq!(["nosuch", "`x`", "1x", "ON"].map(is_constant), [false; 4]);
}

#[test]
fn qualified_names_say_whether_they_must_name_a_database() {
    for (sql, expected) in [
        ("SELECT t.a, x.b FROM D.t JOIN u x", "d.t! t.a x.b"),
        ("SELECT d.t.c, d.f(1), d FROM d", "d.f()! d.t!"),
        ("INSERT INTO d.t (a) VALUES (NEW.a)", "d.t! new.a"),
        ("CALL d.p", "d.p()!"),
        ("SELECT 1.5, 1.e3, .5e3, 2.5e3, t.* FROM d.5e3", "d.5e3!"),
    ] {
        let mut found = Vec::new();
        for name in mentions(sql.as_bytes(), mysql()).qualified {
            let call = if name.is_call { "()" } else { "" };
            let database = if name.must_be_database { "!" } else { "" };
            found.push(format!("{}.{}{call}{database}", name.qualifier, name.name));
        }
        assert_eq!(found.join(" "), expected, "{sql}");
    }
}

#[test]
fn each_kind_of_session_history_is_a_trait_of_its_own() {
    let check = |set_trait: fn(&mut Traits), texts: &[&str]| {
        let mut expected = Traits::default();
        set_trait(&mut expected);
        for text in texts {
            let mut traits = mentions(text.as_bytes(), mariadb()).traits;
            traits.reads_environment = false;
            assert_eq!(traits, expected, "{text}");
        }
    };
    check(
        |_| {},
        &["row_count, found_rows, warnings, 'identity', @@sql_mode"],
    );
    check(
        |t| t.reads_last_insert_id = true,
        &[
            "`last_insert_id`()",
            "@@session.identity",
            "@@`insert_id`",
            "'LAST_INSERT_ID ()'",
        ],
    );
    check(
        |t| t.reads_found_rows = true,
        &["FOUND_ROWS()", "'found_rows()'"],
    );
    check(
        |t| t.reads_sequence_history = true,
        &["LASTVAL(s)", "PREVIOUS VALUE FOR s", "s.currval"],
    );
    check(
        |t| t.reads_previous_statement = true,
        &[
            "ROW_COUNT()",
            "GET DIAGNOSTICS",
            "SHOW ERRORS",
            "@@warning_count",
        ],
    );
    check(
        |t| t.reads_connection_id = true,
        &["CONNECTION_ID()", "@@pseudo_thread_id"],
    );
    check(
        |t| t.changes_session = true,
        &["GET_LOCK('a', 1)", "@@autocommit"],
    );
    check(
        |t| t.uses_sequence = true,
        &["NEXT VALUE FOR s", "s.nextval", "SETVAL(s, 1)"],
    );
    check(
        |t| t.reads_information_schema = true,
        &["`information_schema`.tables"],
    );
    check(|t| t.runs_dynamic_sql = true, &["EXECUTE IMMEDIATE @a"]);
}

#[test]
fn an_assignment_to_a_name_that_is_not_in_scope_changes_the_session() {
    for rest in [
        "(IN a INT, b DECIMAL(5,2)) SET a = 1, b = 2, @c = 3",
        "() BEGIN DECLARE a, b SET('x') CHARACTER SET utf8; BEGIN SET b = IF(a, 1, 2); END; END",
        "() BEGIN UPDATE t SET a = 1, b = 2; INSERT t SET a = TRUNCATE(1, 0); SET NEW.a = 1; END",
    ] {
        assert!(!procedure(rest).traits.changes_session, "{rest}");
    }
    for rest in [
        "(a INT) SET a = 1, timestamp = 1",
        "() BEGIN BEGIN DECLARE timestamp INT; END; SET timestamp = 1; END",
        "() BEGIN DECLARE EXIT HANDLER FOR NOT FOUND SET timestamp = 1; END",
        "(session INT) SET SESSION timestamp = 1",
        "() SET @@timestamp = 1",
        "() BEGIN timestamp := 1; END",
        "() IF 1 THEN TRUNCATE t; END IF",
        "() COMMIT",
    ] {
        assert!(procedure(rest).traits.changes_session, "{rest}");
    }
}

#[test]
fn a_tables_engine_may_come_from_its_partitions() {
    for partitions in [
        "HASH (engine) (PARTITION p ENGINE = MyISAM, PARTITION engine COMMENT 'x')",
        "RANGE (a) SUBPARTITION BY HASH (a) (PARTITION p VALUES LESS THAN (1) (SUBPARTITION s STORAGE ENGINE MyISAM))",
    ] {
        let table = table(&format!("(a int) PARTITION BY {partitions}"));
        assert_eq!(table.engine.as_deref(), Some("myisam"));
    }
    assert_eq!(
        table("(engine int) PARTITION BY HASH (engine DIV 2)").engine,
        None
    );
}

#[test]
fn versioning_unnamed_constraints_and_history_are_seen_in_a_table() {
    assert!(table("(a int) WITH SYSTEM VERSIONING").versioned);
    assert!(table("(a int WITH SYSTEM VERSIONING)").versioned);
    assert!(table("(a timestamp(6) AS ROW START)").versioned);
    assert!(!table("(a int WITHOUT SYSTEM VERSIONING)").versioned);
    for item in [
        "CHECK (a)",
        "b int CHECK (b)",
        "b int REFERENCES p (a)",
        "CONSTRAINT FOREIGN KEY (a) REFERENCES p (a)",
    ] {
        assert!(
            table(&format!("(a int, {item})")).unnamed_constraints,
            "{item}"
        );
    }
    for item in [
        "CONSTRAINT c CHECK (a)",
        "b int CONSTRAINT c CHECK (b)",
        "CONSTRAINT c FOREIGN KEY (a) REFERENCES p (a)",
    ] {
        assert!(
            !table(&format!("(a int, {item})")).unnamed_constraints,
            "{item}"
        );
    }
    for default in [
        "(LAST_INSERT_ID())",
        "connection_id()",
        "PREVIOUS VALUE FOR s",
        "(@a)",
    ] {
        assert!(
            is_unknown(&format!("CREATE TABLE t (a int DEFAULT {default})")),
            "{default}"
        );
    }
}

#[test]
fn an_alter_goes_as_far_as_its_furthest_clause() {
    for (clauses, expected) in [
        ("ADD KEY (a), ENGINE = InnoDB", Extent::Keys),
        ("ADD KEY (a), ADD b int", Extent::Columns),
        ("ADD SYSTEM VERSIONING", Extent::Columns),
        ("ADD PARTITION (PARTITION p VALUES IN (1))", Extent::Columns),
        ("DROP KEY k, DROP CONSTRAINT IF EXISTS c", Extent::Drops),
        ("ALGORITHM = COPY, TRUNCATE PARTITION p", Extent::Rows),
        ("COMMENT 'x' DROP PARTITION p", Extent::Rows),
        ("DISCARD TABLESPACE", Extent::Rows),
        ("DROP SYSTEM VERSIONING", Extent::Rows),
        ("ENGINE = BLACKHOLE", Extent::Rows),
    ] {
        let found = statement(&format!("ALTER TABLE t {clauses}"));
        assert!(
            matches!(found, Statement::Alter(_, _, extent) if extent == expected),
            "{clauses}: {found:?}"
        );
    }
}

#[test]
fn a_second_statement_is_told_from_a_programs_body() {
    const HEADERS: [&str; 6] = [
        "CREATE PROCEDURE p()",
        "CREATE PROCEDURE p(a DECIMAL(5,2)) COMMENT 'x' NOT DETERMINISTIC READS SQL DATA SQL SECURITY INVOKER",
        "CREATE FUNCTION f(a INT) RETURNS CHAR(1) CHARSET utf8 NO SQL",
        "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW FOLLOWS h",
        "CREATE EVENT e ON SCHEDULE EVERY (1) DAY DO",
        "ALTER EVENT e DO",
    ];
    const BODIES: [&str; 15] = [
        "RETURN CASE WHEN a THEN 1 END",
        "BEGIN END",
        "IF 1 THEN DO 1; END IF",
        "IF (a) THEN DO 1; ELSEIF b THEN BEGIN DO 2; END; ELSE IF c THEN DO 3; END IF; END IF",
        "IF CASE WHEN end THEN begin ELSE t.case END THEN DO 1; END IF",
        "CASE a WHEN 1 THEN DO 1; WHEN 2 THEN DO 2; ELSE DO 3; END CASE",
        "CASE WHEN a IS NULL THEN DO CASE WHEN 1 THEN REPEAT('a',2) END; END CASE",
        "comment: LOOP LEAVE comment; END LOOP comment",
        "WHILE do < 1 DO DO 1; END WHILE",
        "REPEAT DO 1; UNTIL CASE WHEN a THEN 1 END END REPEAT",
        "FOR i IN 1..3 DO DO i; END FOR",
        "BEGIN end: BEGIN SELECT t.end, end, begin x FROM t FOR UPDATE; END end; END",
        "BEGIN DECLARE EXIT HANDLER FOR NOT FOUND, SQLSTATE VALUE '1', 1062 IF a THEN DO 1; END IF; DO 2; END",
        "BEGIN DECLARE CONTINUE HANDLER FOR c BEGIN END; DROP TABLE IF EXISTS t; END",
        "/*!50003 BEGIN DO 1; END */",
    ];
    for header in HEADERS {
        for body in BODIES {
            let program = format!("{header} {body}");
            assert!(!is_unknown(&program), "{program}");
            for second in ["DELETE FROM t", "IF 1 THEN DO 1; END IF", "END", &program] {
                assert!(
                    is_unknown(&format!("{program}; {second}")),
                    "{program}; {second}"
                );
            }
        }
    }
    assert!(is_unknown(
        "CREATE PROCEDURE p() SELECT begin x FROM t; DELETE FROM t"
    ));
    assert!(is_unknown("CREATE PROCEDURE p() BEGIN DO 1; DO 2"));
    assert!(is_unknown("ALTER EVENT e DISABLE; DO 1"));
    assert!(!is_unknown("ALTER EVENT e DISABLE"));
    assert!(is_unknown(&format!(
        "CREATE PROCEDURE p() {}",
        "BEGIN ".repeat(100_000)
    )));
}

#[test]
fn the_programs_of_real_dumps_are_recognised() {
    let mut folders = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus")];
    if let Some(dumps) = std::env::var_os("RESTOW_DUMPS") {
        folders.push(PathBuf::from(dumps).join("sakila"));
    }
    let mut programs = 0;
    for entry in folders
        .iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap())
    {
        let file = entry.unwrap().path();
        if file.extension().is_none_or(|extension| extension != "sql") {
            continue;
        }
        let script = fs::read(&file).unwrap();
        for (found, text) in split(&script, script.len(), mariadb()) {
            let keywords: Vec<_> = Lexer::new(&text, mariadb())
                .take(8)
                .filter_map(|token| token.keyword)
                .collect();
            let kinds = [
                Keyword::Procedure,
                Keyword::Function,
                Keyword::Trigger,
                Keyword::Event,
            ];
            if matches!(found, Scanned::Statement(_))
                && keywords.first() == Some(&Keyword::Create)
                && kinds.iter().any(|kind| keywords.contains(kind))
            {
                let is_create =
                    matches!(classify(trim_end(&text), mariadb()), Statement::Create(_));
                assert!(is_create, "{}: {}", file.display(), text.escape_ascii());
                programs += 1;
            }
        }
    }
    assert!(programs > 5, "only {programs} programs");
}

#[test]
fn a_last_statement_is_cut_if_it_stops_where_none_can() {
    for sql in [
        "DROP",
        "INSERT INTO t",
        "INSERT INTO t VALUES (1),",
        "DO (1",
        "DO 'a",
        "DROP TABLE \\\n",
    ] {
        assert!(is_cut(sql.as_bytes(), mysql()), "{sql}");
    }
    for sql in [
        "COMMIT",
        "COMMIT \\",
        "INSERT INTO t VALUES (1)",
        "/*!99999 x */",
    ] {
        assert!(!is_cut(sql.as_bytes(), mysql()), "{sql}");
    }
}
