//! Any one change to a value or a definition is found, and is laid at its own object.

use std::path::PathBuf;

use super::{assert_all_same, deep, every_type, note, objects_with};
use crate::harness::{Db, Scratch, check_all, on_each_server, soak};
use crate::interference::first_seed;
use crate::samples::{shop, shop_dump};
use crate::server::Flavor;

/// The smallest change that a type allows, as an expression of the column `?`.
fn smallest_changes(data_type: &str) -> &'static [&'static str] {
    match data_type {
        "tinyint" | "int" | "bigint" | "bit" => &["? + 1"],
        "year" => &["1999"],
        "decimal" => &["? + 0.01"],
        "float" => &["? + GREATEST(ABS(?) * 1.5e-7, IF(? = ROUND(?, 2), 0.01, 0))"],
        "double" => &["? * (1 + 3e-16)"],
        "date" => &["IFNULL(? + INTERVAL 1 DAY, '2000-01-01')"],
        "datetime" | "timestamp" => &["? + INTERVAL 1000 MICROSECOND"],
        "time" => &["ADDTIME(?, '0:0:0.1')"],
        "char" | "varchar" | "text" | "mediumtext" => {
            &["CONCAT(?, 'x')", "IF(LENGTH(?) = 0, 'x', SUBSTRING(?, 2))"]
        }
        "varbinary" | "longblob" | "blob" => &["CONCAT(?, 0x00)", "CONCAT(?, ' ')"],
        "enum" => &["IF(? + 0 = 3, 1, 3)"],
        "set" => &["? ^ 2"],
        "json" | "longtext" => &["JSON_ARRAY(?)"],
        "point" => &["POINT(ST_X(?), ST_Y(?) + 1)"],
        other => panic!("no change for {other}"),
    }
}

/// Changes one value that is not a key's, and gives its table and column.
fn change_one_value(db: &Db, rng: &mut fastrand::Rng) -> (String, String) {
    let columns = db.rows(
        "SELECT table_name, column_name, data_type FROM information_schema.columns \
         WHERE table_schema = 'c' AND column_key <> 'PRI' AND extra NOT LIKE '%GENERATED%' ORDER BY 1, 2",
    );
    let [table, column, data_type] = &rng.choice(&columns).unwrap()[..] else {
        unreachable!("three columns were asked for");
    };
    let change = if rng.u8(..5) == 0 {
        "NULL"
    } else {
        rng.choice(smallest_changes(data_type)).unwrap()
    };
    db.execute(&format!(
        "SET sql_mode = ''; UPDATE c.{table} SET `{column}` = {} WHERE `{column}` IS NOT NULL ORDER BY RAND({}) LIMIT 1",
        change.replace('?', &format!("`{column}`")),
        rng.u32(..)
    ));
    (table.clone(), column.clone())
}

#[test]
fn seeded_changes_to_one_value_are_found() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        db.client_load(&every_type());
        let scripts = [every_type(), scratch.write("dump.sql", db.dump(&["c"]))];
        let seeds = first_seed()..first_seed() + if soak() { 600 } else { 16 };
        check_all(seeds, |&seed| {
            let script = &scripts[seed as usize % 2];
            db.wipe();
            db.client_load(script);
            let before = db.snapshot();
            let (table, column) = change_one_value(db, &mut fastrand::Rng::with_seed(seed));
            assert!(
                before != db.snapshot(),
                "nothing changed in {table}.{column}"
            );
            let run = deep(db, script).exits(5);
            assert_eq!(objects_with(&run, "differs"), [table.as_str()], "{run}");
            let expected = format!(" in column {column}");
            assert!(note(&run, &table).contains(&expected), "{run}");
        });
    });
}

/// Each with its object, and words of the note.
const DEFINITION_CHANGES: [(&str, &str, &str); 21] = [
    (
        "customer",
        "ALTER TABLE customer DROP photo",
        "column `photo` blob",
    ),
    (
        "customer",
        "ALTER TABLE customer MODIFY name VARCHAR(61) NOT NULL",
        "varchar(61)",
    ),
    (
        "customer",
        "ALTER TABLE customer MODIFY name VARCHAR(60) COLLATE utf8mb4_bin NOT NULL",
        "utf8mb4_bin",
    ),
    (
        "customer",
        "ALTER TABLE customer AUTO_INCREMENT = 90",
        "AUTO_INCREMENT is 90",
    ),
    (
        "customer",
        "ALTER TABLE customer DROP KEY by_name, ADD UNIQUE KEY by_name (name(50))",
        "(50)",
    ),
    (
        "orders",
        "ALTER TABLE orders ALTER total SET DEFAULT 1",
        "DEFAULT",
    ),
    (
        "orders",
        "ALTER TABLE orders DROP FOREIGN KEY orders_customer",
        "orders_customer",
    ),
    (
        "orders",
        "ALTER TABLE orders ADD CONSTRAINT positive CHECK (total > 0)",
        "positive",
    ),
    (
        "audit",
        "ALTER TABLE audit MODIFY note VARCHAR(40) FIRST",
        "another order",
    ),
    ("audit", "ALTER TABLE audit ENGINE = MyISAM", "MyISAM"),
    (
        "wishlist",
        "ALTER TABLE wishlist ADD extra INT",
        "is not in the dump",
    ),
    (
        "wishlist",
        "ALTER TABLE wishlist COMMENT 'changed'",
        "COMMENT",
    ),
    (
        "wishlist",
        "ALTER TABLE wishlist PARTITION BY HASH (id) PARTITIONS 2",
        "PARTITION",
    ),
    (
        "wishlist",
        "CREATE TRIGGER stray BEFORE INSERT ON wishlist FOR EACH ROW DO 1",
        "trigger stray",
    ),
    (
        "big_spenders",
        "ALTER VIEW big_spenders AS SELECT customer_id FROM spending WHERE spent > 11",
        "definition",
    ),
    (
        "big_spenders",
        "ALTER SQL SECURITY INVOKER VIEW big_spenders AS SELECT customer_id FROM spending WHERE spent > 10",
        "definition",
    ),
    (
        "clear_audit",
        "DROP PROCEDURE clear_audit; CREATE PROCEDURE clear_audit() BEGIN DELETE FROM orders; END",
        "definition",
    ),
    (
        "with_tax",
        "ALTER FUNCTION with_tax SQL SECURITY INVOKER",
        "definition",
    ),
    (
        "note_order",
        "DROP TRIGGER note_order; CREATE TRIGGER note_order AFTER INSERT ON orders FOR EACH ROW \
        BEGIN INSERT INTO audit VALUES (NEW.id, 'Placed'); END",
        "definition",
    ),
    (
        "nightly",
        "ALTER EVENT nightly ENABLE",
        "enabled on the target",
    ),
    (
        "nightly",
        "ALTER EVENT nightly ON SCHEDULE EVERY 2 DAY STARTS '2037-01-01 03:00:00'",
        "definition",
    ),
];

#[test]
fn a_change_to_any_part_of_a_definition_is_found() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let scripts: [PathBuf; 2] = [shop(), shop_dump(db, &scratch)];
        let mut cases = Vec::new();
        for (number, change) in DEFINITION_CHANGES.iter().enumerate() {
            for (which, script) in scripts.iter().enumerate() {
                if soak() || (number + which + first_seed() as usize).is_multiple_of(2) {
                    cases.push((script, change));
                }
            }
        }
        check_all(cases, |(script, (name, change, words))| {
            db.wipe();
            db.client_load(script);
            db.execute(&format!("USE c; {change}"));
            let run = deep(db, script).exits(5);
            assert_eq!(objects_with(&run, "differs"), [*name], "{run}");
            assert!(note(&run, name).contains(words), "{run}");
        });
    });
}

#[test]
fn the_settings_definer_and_order_of_programs_count() {
    let script = "SET sql_mode = 'TRADITIONAL'; CREATE TABLE t (x INT);
        CREATE DEFINER = someone@localhost PROCEDURE p() DO 1;
        CREATE PROCEDURE q() DO 1;
        CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW SET NEW.x = 1;
        CREATE TRIGGER b BEFORE INSERT ON t FOR EACH ROW SET NEW.x = 2;";
    let changes = "USE c; SET sql_mode = 'TRADITIONAL';
        DROP PROCEDURE p; CREATE PROCEDURE p() DO 1;
        DROP TRIGGER a; CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW SET NEW.x = 1;
        SET sql_mode = ''; DROP PROCEDURE q; CREATE PROCEDURE q() DO 1";
    let scratch = Scratch::default();
    let script = scratch.write("programs.sql", script);
    on_each_server(|db| {
        db.client_load(&script);
        assert_all_same(&deep(db, &script));
        db.execute(changes);
        let run = deep(db, &script).exits(5);
        assert!(
            note(&run, "p").contains("someone@localhost in the dump"),
            "{run}"
        );
        assert!(note(&run, "q").contains("sql_mode"), "{run}");
        assert_eq!(note(&run, "a"), "it fires in another order");
    });
}

#[test]
fn the_first_few_keys_are_named_among_many_rows() {
    let mut script =
        String::from("CREATE TABLE t (id INT PRIMARY KEY, paid DECIMAL(8,2), note TEXT);\n");
    for statement in 0..21 {
        let rows = Vec::from_iter(
            (0..10_000).map(|row| format!("({},1.00,'n')", statement * 10_000 + row - 500)),
        );
        script += &format!("INSERT INTO t VALUES {};\n", rows.join(","));
    }
    let scratch = Scratch::default();
    let script = scratch.write("many-rows.sql", script);
    on_each_server(|db| {
        db.client_load(&script);
        assert_all_same(&deep(db, &script));
        db.execute(
            "UPDATE c.t SET paid = 2 WHERE id = 123456; UPDATE c.t SET id = 999999 WHERE id = 17",
        );
        let expected = "rows differ: id=17 is missing; id=123456 differs in column paid; \
                        id=999999 is not in the dump";
        assert_eq!(note(&deep(db, &script).exits(5), "t"), expected);

        db.execute("UPDATE c.t SET note = 'm' WHERE id % 2 = 0");
        let note = note(&deep(db, &script).exits(5), "t");
        assert!(
            note.starts_with("rows differ in columns id, paid, note: id="),
            "{note}"
        );
        assert!(note.ends_with("; and more"), "{note}");
    });
}

/// Each is a script for an object `t`, and a change after which `t` still looks much as the script has it.
const SUBTLE_CHANGES: [(&str, &str); 14] = [
    (
        "CREATE TABLE t (a INT, b INT); INSERT INTO t VALUES (1, 2); ALTER TABLE t MODIFY b INT FIRST;",
        "UPDATE t SET a = 2, b = 1",
    ),
    (
        "CREATE TABLE t (a DECIMAL(5,1)); INSERT INTO t VALUES (1.25); ALTER TABLE t MODIFY a DECIMAL(5,2);",
        "UPDATE t SET a = 1.25",
    ),
    (
        "CREATE TABLE a (id INT AUTO_INCREMENT PRIMARY KEY); CREATE TABLE t (id INT);
         INSERT INTO a VALUES (NULL); INSERT INTO t VALUES (LAST_INSERT_ID());",
        "UPDATE t SET id = 0",
    ),
    (
        "CREATE TABLE a (x INT); CREATE TABLE t (n INT); INSERT INTO a VALUES (3), (4); INSERT INTO t VALUES (ROW_COUNT());",
        "UPDATE t SET n = 0",
    ),
    (
        "CREATE TABLE t (id INT, lot DOUBLE); INSERT INTO t VALUES (1, RAND()), (2, 3);",
        "UPDATE t SET id = 7 WHERE id = 2",
    ),
    (
        "CREATE TABLE t (id INT, lot DOUBLE); INSERT INTO t VALUES (1, RAND());",
        "DELETE FROM t",
    ),
    (
        "CREATE TABLE t (a VARCHAR(9) CHARSET cp932); INSERT INTO t VALUES ('≒');",
        "UPDATE t SET a = _cp932 0x8790",
    ),
    (
        "CREATE TABLE t (a SET('', 'x')); INSERT INTO t VALUES ('');",
        "UPDATE t SET a = 1",
    ),
    (
        "CREATE TABLE a (x INT); CREATE TABLE t AS SELECT c.a.x + 1 FROM c.a;",
        "ALTER TABLE t ADD y INT",
    ),
    (
        "CREATE PROCEDURE t() SELECT `NULL` FROM a;",
        "DROP PROCEDURE t; CREATE PROCEDURE t() SELECT NULL FROM a",
    ),
    (
        "SET NAMES latin1; CREATE PROCEDURE t() SELECT 1;",
        "DROP PROCEDURE t; CREATE PROCEDURE t() SELECT 1",
    ),
    (
        "CREATE EVENT t ON SCHEDULE EVERY 1 DAY STARTS '2036-01-01' ENDS '2037-01-01' DO DO 1;",
        "ALTER EVENT t DISABLE",
    ),
    (
        "CREATE EVENT t ON SCHEDULE AT '2037-01-01' DO DO 1;",
        "DROP EVENT t",
    ),
    (
        "CREATE TABLE a (x INT); CREATE DEFINER = gone@localhost VIEW t AS SELECT x FROM a;",
        "ALTER DEFINER = gone@localhost VIEW t AS SELECT x FROM a WHERE x",
    ),
];

const SUBTLE_CHANGES_ON_MARIADB: [(&str, &str); 3] = [
    (
        "CREATE TABLE t (a INT) WITH SYSTEM VERSIONING; INSERT INTO t VALUES (1); UPDATE t SET a = 5;",
        "DELETE FROM t; DELETE HISTORY FROM t; INSERT INTO t VALUES (5); UPDATE t SET a = 1",
    ),
    (
        "CREATE TABLE t (a INT) WITH SYSTEM VERSIONING; INSERT INTO t VALUES (1); UPDATE t SET a = 5;",
        "DELETE HISTORY FROM t",
    ),
    (
        "CREATE SEQUENCE t; CREATE TABLE a (id INT DEFAULT NEXTVAL(t), x INT); INSERT INTO a (x) VALUES (1);",
        "ALTER SEQUENCE t RESTART 1",
    ),
];

#[test]
fn subtle_changes_are_found() {
    let scratch = Scratch::default();
    on_each_server(|db| {
        let mut cases = SUBTLE_CHANGES.to_vec();
        if db.flavor == Flavor::MariaDb {
            cases.extend(SUBTLE_CHANGES_ON_MARIADB);
        }
        check_all(cases, |(script, change)| {
            let script = scratch.write("case.sql", script);
            db.wipe();
            db.client_load(&script);
            deep(db, &script).succeeds();
            db.execute(&format!("USE c; SET NAMES utf8mb4; {change}"));
            let run = deep(db, &script).exits(5);
            assert_eq!(objects_with(&run, "differs"), ["t"], "{run}");
        });
    });
}
