//! Scripts for the test that kills the released binary. All but one drop nothing, so a resumed run cannot
//! get by with starting afresh.

use crate::fault_scripts::rotation;

pub struct UpgradeScript {
    pub name: &'static str,
    /// Makes what the target holds before the restore.
    pub before: String,
    pub sql: String,
}

impl UpgradeScript {
    fn for_empty_target(name: &'static str, sql: String) -> UpgradeScript {
        UpgradeScript {
            name,
            before: String::new(),
            sql,
        }
    }
}

pub fn upgrade_scripts() -> Vec<UpgradeScript> {
    let mut scripts = vec![
        UpgradeScript::for_empty_target("myisam-and-ids.sql", myisam_and_generated_ids()),
        UpgradeScript::for_empty_target("phpmyadmin.sql", phpmyadmin_layout()),
        UpgradeScript::for_empty_target("last-insert-id.sql", last_insert_id_spans()),
        UpgradeScript::for_empty_target("databases.sql", several_databases()),
        UpgradeScript::for_empty_target("not-replayable.sql", not_replayable()),
        migration(),
        ids_in_old_and_new_tables(),
    ];
    for (name, sql) in rotation() {
        scripts.push(UpgradeScript::for_empty_target(name, sql));
    }
    scripts
}

/// One INSERT of the rows `(n, 'word n')` for ten numbers from `first`.
pub fn ten_rows(target: &str, first: usize) -> String {
    let rows: Vec<_> = (first..first + 10)
        .map(|n| format!("({n},'word {n}')"))
        .collect();
    format!("INSERT INTO {target} VALUES {};\n", rows.join(","))
}

/// Tables that load side by side. A rollback gives back neither their rows nor their ids.
fn myisam_and_generated_ids() -> String {
    let columns = "(`id` int NOT NULL AUTO_INCREMENT PRIMARY KEY, `n` int, `word` varchar(20))";
    let mut sql = String::new();
    let mut tables = Vec::new();
    for number in 0..3 {
        sql += &format!(
            "CREATE TABLE `keyless{number}` (`n` int, `word` varchar(20)) ENGINE=MyISAM;
CREATE TABLE `myisam{number}` {columns} ENGINE=MyISAM;
CREATE TABLE `innodb{number}` {columns} ENGINE=InnoDB;\n"
        );
        for kind in ["keyless", "myisam", "innodb"] {
            tables.push(format!("`{kind}{number}` (`n`, `word`)"));
        }
    }
    // Each table is come back to, so that some loads begin on rows that are already there.
    for first in [1, 21] {
        for table in &tables {
            sql += &ten_rows(table, first);
            sql += &ten_rows(table, first + 10);
        }
    }
    sql
}

/// Bare tables and their rows, and at the end the keys, the counters and the foreign keys.
fn phpmyadmin_layout() -> String {
    let mut tables = String::new();
    let mut keys = String::new();
    let mut counters = String::new();
    let mut foreign_keys = String::new();
    for number in 0..4 {
        let table = format!("`t{number}`");
        tables += &format!(
            "CREATE TABLE {table} (\n  `id` int NOT NULL,\n  `word` varchar(20) NOT NULL\n) ENGINE=InnoDB;\n"
        );
        tables += &ten_rows(&format!("{table} (`id`, `word`)"), 1);
        keys += &format!(
            "ALTER TABLE {table}\n  ADD PRIMARY KEY (`id`),\n  ADD KEY `word` (`word`);\n"
        );
        counters += &format!(
            "ALTER TABLE {table}\n  MODIFY `id` int NOT NULL AUTO_INCREMENT, AUTO_INCREMENT=40;\n"
        );
        if number > 0 {
            foreign_keys += &format!(
                "ALTER TABLE {table}\n  ADD CONSTRAINT `t{number}_ibfk_1` FOREIGN KEY (`id`) REFERENCES `t0` (`id`);\n"
            );
        }
    }
    format!(
        "SET SQL_MODE = \"NO_AUTO_VALUE_ON_ZERO\";
START TRANSACTION;
SET time_zone = \"+00:00\";
/*!40101 SET NAMES utf8mb4 */;
{tables}{keys}{counters}{foreign_keys}COMMIT;\n"
    )
}

/// Rows that take their parent's id from the session, with ordinary tables between them.
fn last_insert_id_spans() -> String {
    let mut sql = String::from(
        "CREATE TABLE `invoice` (`id` int NOT NULL AUTO_INCREMENT PRIMARY KEY, `n` int);
CREATE TABLE `item` (`id` int NOT NULL AUTO_INCREMENT PRIMARY KEY, `invoice` int, `label` varchar(20));\n",
    );
    for number in 0..4 {
        sql += &format!(
            "SET @label = 'label {number}';
INSERT INTO `invoice` (`n`) VALUES ({number});
SET @invoice = LAST_INSERT_ID();
INSERT INTO `item` (`invoice`, `label`) VALUES (@invoice, @label), (@invoice, 'second');
INSERT INTO `item` (`invoice`, `label`) VALUES (@invoice, LAST_INSERT_ID());
CREATE TABLE `plain{number}` (`n` int, `word` varchar(20));\n"
        );
        sql += &ten_rows(&format!("`plain{number}`"), 1);
    }
    sql
}

/// Nothing goes into the default database, so the journal has to wait for the first of these.
fn several_databases() -> String {
    let mut sql = String::new();
    for database in ["c_one", "c_two", "c_three"] {
        sql += &format!(
            "CREATE DATABASE `{database}`;
USE `{database}`;
CREATE TABLE `keyless` (`n` int, `word` varchar(20)) ENGINE=InnoDB;
{}CREATE TABLE `myisam` (`n` int, `word` varchar(20)) ENGINE=MyISAM;
{}CREATE VIEW `first_words` AS SELECT `word` FROM `c_one`.`keyless`;\n",
            ten_rows("`keyless`", 1),
            ten_rows("`myisam`", 1),
        );
    }
    sql
}

/// Work that the released binary refuses to take up again once it has begun.
fn not_replayable() -> String {
    let mut sql =
        String::from("CREATE TABLE `myisam` (`n` int, `word` varchar(20)) ENGINE=MyISAM;\n");
    sql += &ten_rows("`myisam`", 1);
    sql += "UPDATE `myisam` SET `n` = `n` + 100;
CREATE TEMPORARY TABLE `scratch` (`n` int, `word` varchar(20));\n";
    sql += &ten_rows("`scratch`", 1);
    sql += "CREATE TABLE `copy` (`n` int, `word` varchar(20));
INSERT INTO `copy` SELECT * FROM `scratch`;
UPDATE `myisam` SET `n` = `n` * 2;\n";
    sql
}

/// Changes to tables that exist, each of which shows if it is made twice.
fn migration() -> UpgradeScript {
    let before = [
        "CREATE TABLE `account` (`id` int NOT NULL AUTO_INCREMENT PRIMARY KEY, `n` int, `word` varchar(20));
CREATE TABLE `history` (`n` int, `word` varchar(20)) ENGINE=InnoDB;
CREATE TABLE `visits` (`n` int, `word` varchar(20)) ENGINE=MyISAM;\n",
        &ten_rows("`account` (`n`, `word`)", 1),
        &ten_rows("`history`", 1),
        &ten_rows("`visits`", 1),
        "DELETE FROM `account` WHERE `id` > 8;\n",
    ];
    let sql = [
        "ALTER TABLE `account` ADD COLUMN `balance` int NOT NULL DEFAULT 5;
UPDATE `account` SET `balance` = `balance` + `n`;\n",
        &ten_rows("`account` (`n`, `word`)", 11),
        &ten_rows("`history`", 11),
        &ten_rows("`visits`", 11),
        "ALTER TABLE `history` ADD KEY (`n`);
DELETE FROM `history` ORDER BY `n` LIMIT 3;
CREATE TABLE `summary` (`total` int);
INSERT INTO `summary` SELECT SUM(`balance`) FROM `account`;
RENAME TABLE `history` TO `archive`;
UPDATE `account` SET `balance` = `balance` * 2;\n",
        &ten_rows("`account` (`n`, `word`)", 21),
        &ten_rows("`visits`", 21),
    ];
    UpgradeScript {
        name: "migration.sql",
        before: before.concat(),
        sql: sql.concat(),
    }
}

/// Loads whose marks look alike, since all hold a counter. The script cannot start over.
fn ids_in_old_and_new_tables() -> UpgradeScript {
    let columns = "(`id` int NOT NULL AUTO_INCREMENT PRIMARY KEY, `n` int, `word` mediumtext)";
    let large_rows = |table: &str| {
        let word = "x".repeat(150_000);
        let insert =
            |n| format!("INSERT INTO `{table}` (`n`, `word`) VALUES ({n},'{word}'),(0,'');\n");
        (0..3).map(insert).collect::<String>()
    };
    let mut before = String::new();
    let mut sql = String::new();
    for number in 0..2 {
        before += &format!("CREATE TABLE `old{number}` {columns};\n");
        sql += &format!("CREATE TABLE `new{number}` {columns};\n");
        sql += &large_rows(&format!("new{number}"));
        sql += &large_rows(&format!("old{number}"));
    }
    UpgradeScript {
        name: "old-and-new.sql",
        before,
        sql,
    }
}
