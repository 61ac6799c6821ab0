//! What each rule writes. `tests/it/translate` has real servers judge the results.

use std::fmt::Write;

use super::rules::{GENERATED_VALUES, HIDDEN_COLLISION, NON_UNIQUE_PARENT, RULES};
use super::{Circumstances, Fate, Translator};
use crate::sql::dialect::{Charset, Dialect, Lexing};
use crate::sql::edit::apply_edits;

const MYSQL: &str = "8.4.0";
const MARIADB: &str = "10.11.0-MariaDB";
const MARIADB_11: &str = "11.8.0-MariaDB";
const TIDB: &str = "8.0.11-TiDB-v8.5.0";

/// Each line of `script` is a statement, and so is each of the result, where `-` stands for one that is left out.
fn translated(source: Option<&str>, target: &str, script: &str) -> String {
    let target = Dialect::from_version(target);
    let lexing = Lexing::new(target, Charset::Utf8, "");
    let circumstances = Circumstances {
        lexing,
        source: source.map(Dialect::from_version),
        database: "d",
        forbids_zero_dates: false,
    };
    let mut translator = Translator::new(target, &[]);
    let mut result = String::new();
    for statement in script.lines() {
        let translation = translator.translate(statement.as_bytes(), circumstances);
        let mut text = apply_edits(statement.as_bytes(), translation.edits);
        if let Some(generated) = translation.generated {
            text = apply_edits(&text, generated.edits(&text, lexing));
        }
        if translation.fate == Fate::Omitted {
            text = b"-".into();
        }
        writeln!(result, "{}", String::from_utf8_lossy(&text)).unwrap();
    }
    result.trim_end().into()
}

#[track_caller]
fn assert_pairs(source: Option<&str>, target: &str, pairs: &[(&str, &str)]) {
    for (script, expected) in pairs {
        assert_eq!(translated(source, target, script), *expected);
    }
}

#[test]
fn what_the_target_takes_and_what_is_in_strings_stays() {
    let script = "\
        CREATE TABLE t (type int, engine int, `invisible` int COMMENT 'COLLATE utf8mb4_0900_ai_ci', KEY type (type))\n\
        INSERT INTO t VALUES ('ENGINE=Aria COLLATE utf8mb4_0900_ai_ci utf8mb4_uca1400_ai_ci TYPE=MyISAM')\n\
        UPDATE t SET sql_mode='NO_AUTO_CREATE_USER', charset='utf8mb4', t.collate='utf8mb4_0900_ai_ci'\n\
        SET @sql_mode='NO_AUTO_CREATE_USER,TIME_TRUNCATE_FRACTIONAL', @query_cache_size=1\n\
        ALTER TABLE t DROP type, ADD a int AFTER persistent, RENAME COLUMN engine TO visible\n\
        CREATE TABLE u (a int DEFAULT -1.5e-3, b datetime(3) DEFAULT now(3), c bit DEFAULT b'1', d text DEFAULT NULL)";
    for target in [MYSQL, MARIADB, MARIADB_11, TIDB] {
        for source in [None, Some("5.7.44"), Some(MYSQL), Some(MARIADB_11)] {
            assert_eq!(translated(source, target, script), script);
        }
    }
}

#[test]
#[rustfmt::skip]
fn lists_keep_their_commas_and_comments_their_ends() {
    assert_pairs(None, MARIADB, &[
        ("CREATE TABLE t (KEY ((a+1)), KEY ((a+2)), a int, KEY ((a+3)))", "CREATE TABLE t (   a int )"),
        ("CREATE TABLE t (a int, CHECK (a>0) /*!80016 NOT ENFORCED */, KEY (a) /*!80000 INVISIBLE */)",
         "CREATE TABLE t (a int  /*!80016 NOT ENFORCED */, KEY (a) IGNORED /*!80000 INVISIBLE */)"),
        ("ALTER TABLE t COMPRESSION='zlib', ADD b int, ADD KEY ((b+1))", "ALTER TABLE t  ADD b int"),
        ("CREATE TABLE t (a int) ENGINE=InnoDB /*!50100 COMPRESSION='lz4'*/COMMENT 'x'",
         "CREATE TABLE t (a int) ENGINE=InnoDB /*!50100 */COMMENT 'x'"),
        ("CREATE INDEX i ON t ((a+1))", "-"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_character_set_alone_gets_the_sources_collation_only_if_that_is_known() {
    let table = "CREATE TABLE t (a text CHARSET utf8mb4, b char CHARSET utf8mb4 BINARY, c text CHARSET latin1) CHARSET=utf8mb4";
    assert_pairs(None, MYSQL, &[(table, table)]);
    assert_pairs(Some("5.7.44"), MARIADB, &[(table, table)]);
    assert_pairs(Some("5.7.44"), MYSQL, &[
        (table, "CREATE TABLE t (a text CHARSET utf8mb4 COLLATE utf8mb4_general_ci, b char CHARSET utf8mb4 BINARY, \
                 c text CHARSET latin1) CHARSET=utf8mb4 COLLATE utf8mb4_general_ci"),
        ("ALTER TABLE t COLLATE=utf8mb4_bin, DEFAULT CHARSET=utf8mb4", "ALTER TABLE t COLLATE=utf8mb4_bin, DEFAULT CHARSET=utf8mb4"),
        ("SELECT convert(a using utf8mb4), cast(a as char(3) charset utf8mb4) collate utf8mb4_bin",
         "SELECT convert(a using utf8mb4) COLLATE utf8mb4_general_ci, cast(a as char(3) charset utf8mb4) collate utf8mb4_bin"),
    ]);
}

#[test]
#[rustfmt::skip]
fn dead_modes_leave_what_they_stood_for() {
    assert_pairs(None, MYSQL, &[
        ("/*!50003 SET sql_mode = 'STRICT_TRANS_TABLES,NO_AUTO_CREATE_USER' */", "/*!50003 SET sql_mode = 'STRICT_TRANS_TABLES' */"),
        ("SET @a=@@sql_mode, @@SESSION.sql_mode=mysql40", "SET @a=@@sql_mode, @@SESSION.sql_mode='HIGH_NOT_PRECEDENCE'"),
        ("SET sql_mode=CONCAT(@@sql_mode, ',POSTGRESQL')", "SET sql_mode=CONCAT(@@sql_mode, ',PIPES_AS_CONCAT,ANSI_QUOTES,IGNORE_SPACE')"),
        ("SET sql_mode='EMPTY_STRING_IS_NULL'\nDROP VIEW v\nCREATE VIEW v AS SELECT ''\nSET sql_mode=@old\nDO 1",
         "SET sql_mode=''\nDROP VIEW v\n-\nSET sql_mode=@old\nDO 1"),
        ("SET SESSION query_cache_type=0, sql_mode=''", "SET  sql_mode=''"),
        ("SET GLOBAL query_cache_size=0, query_cache_type=0", "-"),
        ("SET GLOBAL query_cache_size=0, max_connections=9", "SET GLOBAL query_cache_size=0, max_connections=9"),
    ]);
}

#[test]
#[rustfmt::skip]
fn only_a_column_that_is_surely_generated_loses_its_values() {
    let table = "CREATE TABLE t (a int, h int INVISIBLE, g int AS (a+1), b text)";
    for (between, rows, expected) in [
        ("DO 0", "VALUES (1,2,'x,)'),(3,(4),'y'),(5,6)", "VALUES (1,DEFAULT,'x,)'),(3,DEFAULT,'y'),(5,6)"),
        ("DO 0", "(G,h) VALUES (NULL,2) ON DUPLICATE KEY UPDATE h=1", "(G,h) VALUES (DEFAULT,2) ON DUPLICATE KEY UPDATE h=1"),
        ("ALTER TABLE t MODIFY b text FIRST", "VALUES ('x',1,2)", "VALUES ('x',1,DEFAULT)"),
        ("ALTER TABLE t CHANGE g g int", "VALUES (1,2,'x')", "VALUES (1,2,'x')"),
        ("ALTER TABLE t DROP g, ADD c int AFTER a", "VALUES (1,2,'x')", "VALUES (1,2,'x')"),
        ("RENAME TABLE t TO old, u TO t", "VALUES (1,2,'x')", "VALUES (1,2,'x')"),
        ("ALTER TABLE u RENAME TO t", "VALUES (1,2,'x')", "VALUES (1,2,'x')"),
        ("DO 1; ALTER TABLE t MODIFY g int", "VALUES (1,2,'x')", "VALUES (1,2,'x')"),
        ("CALL remake()", "VALUES (1,2,'x')", "VALUES (1,2,'x')"),
        ("CREATE TEMPORARY TABLE t LIKE u", "VALUES (1,2,'x')", "VALUES (1,2,'x')"),
    ] {
        let result = translated(None, MYSQL, &format!("{table}\n{between}\nINSERT INTO d.t {rows}"));
        assert_eq!(result, format!("{table}\n{between}\nINSERT INTO d.t {expected}"));
    }
}

#[test]
#[rustfmt::skip]
fn a_renamed_constraint_keeps_its_new_name_until_its_table_goes() {
    assert_pairs(None, MYSQL, &[(
        "CREATE TABLE a (x int, CONSTRAINT c CHECK (x))\nCREATE TABLE b (x int, CONSTRAINT C CHECK (x))\n\
         ALTER TABLE b DROP CONSTRAINT c\nDROP TABLE a\nCREATE TABLE e (x int, CONSTRAINT c CHECK (x))",
        "CREATE TABLE a (x int, CONSTRAINT c CHECK (x))\nCREATE TABLE b (x int, CONSTRAINT `b_C` CHECK (x))\n\
         ALTER TABLE b DROP CONSTRAINT `b_C`\nDROP TABLE a\nCREATE TABLE e (x int, CONSTRAINT c CHECK (x))",
    )]);
}

/// No TiDB has judged these. They follow its documentation.
#[test]
#[rustfmt::skip]
fn tidb_gets_its_own_few_collations() {
    assert_pairs(None, TIDB, &[
        ("CREATE TABLE t (a text COLLATE utf8mb4_unicode_520_ci, b text CHARSET utf8mb3 COLLATE utf8mb3_bin) CHARSET=latin1",
         "CREATE TABLE t (a text COLLATE utf8mb4_unicode_ci, b text CHARSET utf8 COLLATE utf8_bin) CHARSET=utf8mb4 COLLATE utf8mb4_general_ci"),
        ("CREATE TABLE t (a point, b text, FULLTEXT (b)) CHARSET=utf8mb4 COLLATE=utf8mb4_uca1400_nopad_ai_ci",
         "CREATE TABLE t (a longblob, b text ) CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci"),
        ("CREATE DATABASE d CHARACTER SET utf8mb4", "CREATE DATABASE d CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci"),
        ("CREATE DEFINER=a@b TRIGGER x BEFORE INSERT ON t FOR EACH ROW DO 1\nCREATE SEQUENCE s", "-\nCREATE SEQUENCE s"),
    ]);
}

#[test]
fn no_sequence_of_words_makes_a_rule_panic() {
    const STARTS: [&str; 9] = [
        "",
        "CREATE TABLE t (",
        "CREATE TABLE t (a int)",
        "ALTER TABLE t",
        "SET",
        "CREATE DATABASE",
        "GRANT",
        "CREATE VIEW v AS",
        "INSERT INTO t VALUES (",
    ];
    const WORDS: &str = "( ) ( ) , , . = ; a `a` 'Y' 1 t ADD MODIFY CHANGE DROP ALTER COLUMN CONSTRAINT CHECK KEY INDEX \
        UNIQUE FOREIGN PRIMARY DEFAULT NOT NULL AS AFTER FIRST text varchar vector enum CHARSET CHARACTER SET COLLATE \
        utf8mb4 uca1400_ai_ci uca1400_é utf8mb4_0900_ai_ci USING CONVERT regexp_like uuid_to_bin GROUP BY DESC TO IDENTIFIED \
        sql_mode ORACLE GLOBAL query_cache_size ROW_FORMAT COMPACT FIXED TYPE ENGINE PARTITION WITH SYSTEM VERSIONING \
        /*!80023 /*!50100 */ INVISIBLE ENFORCED ENCRYPTION IF EXISTS - > _binary '\''' timestamp(14) AUTO_INCREMENT Aria";
    let words = Vec::from_iter(WORDS.split(' '));
    let mut random = fastrand::Rng::with_seed(1);
    for target in [MYSQL, MARIADB, TIDB] {
        let mut script = String::new();
        for _ in 0..20_000 {
            script += STARTS[random.usize(..STARTS.len())];
            for _ in 0..random.usize(..12) {
                write!(script, " {}", words[random.usize(..words.len())]).unwrap();
            }
            script += [")\n", "\n"][random.usize(..2)];
        }
        assert_ne!(translated(Some("5.7.44"), target, &script), script);
    }
}

#[test]
fn the_manual_names_every_rule() {
    let manual = include_str!("../../../../docs/translation.md");
    for rule in RULES
        .iter()
        .chain([&GENERATED_VALUES, &HIDDEN_COLLISION, &NON_UNIQUE_PARENT])
    {
        assert!(manual.contains(&format!("`{}`", rule.id)), "{}", rule.id);
    }
}

#[test]
#[rustfmt::skip]
fn another_servers_mysql_schema_is_left_out_whole() {
    assert_pairs(Some(MARIADB), MYSQL, &[("DROP DATABASE IF EXISTS mysql\nDROP DATABASE d", "-\nDROP DATABASE d")]);
    assert_pairs(Some(MYSQL), MYSQL, &[("DROP DATABASE mysql", "DROP DATABASE mysql")]);
}
